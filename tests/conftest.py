import os
import signal
from collections import Counter

import pytest
from hypothesis import HealthCheck, settings

from support import programs
from support.board import Board
from support.halves import half_of
from support.project import PATIENCE, Project

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")
# Under `nohup`, children would inherit a hang-up that is ignored, and `loop` honours that.
signal.signal(signal.SIGHUP, signal.SIG_DFL)


def pytest_addoption(parser):
    parser.addoption("--all-faults", action="store_true", help="Every kill, and not a slice.")
    parser.addoption("--half", metavar="SEED", help="Half of the rows of each slow test.")
    parser.addoption("--record", action="store_true", help="Bring generated files up to date.")


def pytest_collection_modifyitems(config, items):
    if (seed := config.getoption("half")) is not None:
        kept = half_of(items, seed)
        config.hook.pytest_deselected(items=list(set(items) - set(kept)))
        items[:] = kept


def pytest_terminal_summary(terminalreporter):
    reports = (r for r in terminalreporter.stats.get("", ()) if r.when == "teardown")
    counts = (Counter(dict(report.user_properties).get("tally")) for report in reports)
    for what, count in sorted(sum(counts, Counter()).items()):
        terminalreporter.write_line(f"{count:5} {what}")


@pytest.fixture(scope="session")
def basics(tmp_path_factory):
    return programs.fill(tmp_path_factory.mktemp("basics"))


@pytest.fixture(scope="session")
def index_settings():
    """How this machine reaches its package indexes, for the tests that install."""
    prefixes = ("PIP_", "NPM_CONFIG_", "SSL_CERT", "NODE_EXTRA_CA", "REQUESTS_CA")
    return {k: v for k, v in os.environ.items() if k.upper().startswith(prefixes)}


@pytest.fixture(autouse=True)
def env(tmp_path, basics, index_settings):
    """Every test has a home of its own, and sees no login, config or agent of this machine."""
    folders = {name: tmp_path / name for name in ("home", "bin", "notes")}
    for folder in folders.values():
        folder.mkdir()
    scrubbed = {
        "HOME": str(folders["home"]),
        "LOOP_HOME": str(tmp_path / "state"),
        "NOTES": str(folders["notes"]),
        # Which the sandbox lets agents and checks write.
        "XDG_CACHE_HOME": str(folders["notes"]),
        "PATH": f"{folders['bin']}:{basics}",
        "LANG": "C.UTF-8",
        "GIT_CONFIG_NOSYSTEM": "1",
        "GIT_CEILING_DIRECTORIES": str(tmp_path),
    }
    with pytest.MonkeyPatch.context() as patch:
        for name in [name for name in os.environ if name not in ("CI", "PYTEST_CURRENT_TEST")]:
            patch.delenv(name)
        for name, value in scrubbed.items():
            patch.setenv(name, value)
        yield scrubbed


@pytest.fixture
def folder(tmp_path, env):
    """A project with no repository yet."""
    (tmp_path / "shop").mkdir()
    project = Project(tmp_path / "shop", env)
    yield project
    project.close()


@pytest.fixture
def repo(folder):
    folder.git("init", "-q", "--template=", "--initial-branch=trunk")
    return folder


@pytest.fixture
def project(repo):
    repo.commit({"answer": "0\n"})
    return repo


@pytest.fixture(scope="session")
def go_cache(tmp_path_factory):
    return tmp_path_factory.mktemp("go-cache")


@pytest.fixture
def unconfined(env):
    """For what must hold with no sandbox, where the sandbox would pass the test for it."""
    env["LOOP_SANDBOX"] = "off"


@pytest.fixture(params=["off", "auto"])
def either_way(env, request):
    env["LOOP_SANDBOX"] = request.param


@pytest.fixture
def board(project):
    """Its server starts when it is first used."""
    board = Board(project)
    yield board
    board.close()


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=PATIENCE * 1000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=programs.chromium())


@pytest.fixture
def page(chromium):
    """A script's error, or anything that the CSP blocks, fails the test."""
    faults = []
    with chromium.new_context(viewport={"width": 1280, "height": 800}) as context:
        context.set_default_timeout(PATIENCE * 1000)
        context.on("weberror", lambda error: faults.append(error.error))
        context.on("console", lambda m: "Security Policy" in m.text and faults.append(m.text))
        yield context.new_page()
    assert faults == []
