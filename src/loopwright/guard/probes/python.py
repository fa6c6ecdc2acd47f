"""Record what pytest or unittest runs, also under tox or nox.

The worktree's `sitecustomize` executes this file. It runs in the project's Python, which may be
older than ours and cannot import us.
"""

from __future__ import annotations

import os
import sys

# Taken now, as tests may replace them.
from os import close, write
from os import open as open_file

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HANDED_ON = (
    *("LOOP_INVENTORY", "LOOP_ONLY", "LOOP_FORGIVE", "LOOP_TREE"),
    *("LOOP_PYTHON_PROBE", "LOOP_PYTHON_HOOK", "LOOP_CARGO_TARGET"),
)


class Report:
    """Written line by line, so that a process that exits early still tells how far it got."""

    def __init__(self, folder: str) -> None:
        import json

        self.dumps = json.dumps
        self.root = os.path.realpath(os.environ["LOOP_TREE"])
        self.file = os.path.join(folder, os.urandom(6).hex() + ".jsonl")
        close(open_file(self.file, os.O_WRONLY | os.O_CREAT))
        self.unwritten = b""
        self.forgive = bool(os.environ.get("LOOP_FORGIVE"))
        self.only = None
        if os.environ.get("LOOP_ONLY"):
            with open(os.environ["LOOP_ONLY"], encoding="ascii") as file:
                self.only = {row["id"] for row in json.load(file)}

    def add(self, file: str, names: list[str], outcome: str) -> None:
        self.write({"file": file, "names": names, "outcome": outcome})

    def write(self, row: dict[str, Any]) -> None:
        """Open the file anew each time, as a test may close every descriptor."""
        self.unwritten += self.dumps(row).encode() + b"\n"
        try:
            fd = open_file(self.file, os.O_WRONLY | os.O_APPEND)
        except OSError:  # a test has used up the descriptors, or given up its rights
            return
        write(fd, self.unwritten)
        self.unwritten = b""
        close(fd)

    def wants(self, file: str, names: list[str]) -> bool:
        return self.only is None or "::".join([file, *names]) in self.only


def claim() -> Report | None:
    """Return the report to write to, if this runner is the one to write it.

    Only the outermost runner reports: tests may run pytest or unittest themselves.
    """
    folder = os.environ.pop("LOOP_INVENTORY", "")
    try:
        return Report(folder) if folder else None
    except (OSError, KeyError):  # it runs as another user, or was handed only some variables
        return None


class Plugin:
    def __init__(self, report: Report, config: Any) -> None:
        self.report = report
        self.config = config
        self.outcomes: dict[str, str] = {}
        self.failures = 0

    def place(self, node_id: str) -> tuple[str, list[str]]:
        path, bracket, parameters = node_id.partition("[")
        file, *names = path.split("::")
        if names:
            names[-1] += bracket + parameters
        # `rootpath` came with pytest 6.1, and `rootdir` goes with `-p no:legacypath`.
        root = getattr(self.config, "rootpath", None) or self.config.rootdir
        return os.path.relpath(os.path.join(str(root), file), self.report.root), names

    def withdraw_if_no_session(self) -> None:
        """A report with no ending counts as a crash, and these options start no session."""
        options = ("help", "version", "markers")
        if any(getattr(self.config.option, name, None) for name in options):
            os.unlink(self.report.file)

    def pytest_sessionstart(self) -> None:
        if self.report.forgive or self.report.only:
            self.config.option.maxfail = 0
            self.config.option.continue_on_collection_errors = True
        if self.report.only:  # workers would not know which tests to leave out
            self.config.option.dist = "no"

    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        items[:] = [item for item in items if self.report.wants(*self.place(item.nodeid))]

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.failures += 1
            self.report.add(*self.place(report.nodeid), "fail")

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.failures += report.failed
        outcome = (
            "fail"
            if report.failed or report.outcome == "rerun"
            else "skip"
            if report.skipped
            else "pass"
        )
        if self.outcomes.get(report.nodeid, "pass") == "pass":
            self.outcomes[report.nodeid] = outcome
        if report.when == "teardown":
            self.report.add(*self.place(report.nodeid), self.outcomes.pop(report.nodeid))

    def pytest_sessionfinish(self, session: Any) -> None:
        # A plugin, such as coverage's, counts a failure that is no test's.
        tests_alone = session.exitstatus == 1 and session.testsfailed <= self.failures
        self.report.write({"exit": 0 if session.exitstatus == 5 else int(session.exitstatus)})
        if self.report.forgive and tests_alone:
            session.exitstatus = 0


def watch_pytest(module: Any) -> None:
    create = module.get_config

    def get_config(*args: Any, **kwargs: Any) -> Any:
        config = create(*args, **kwargs)
        if report := claim():
            plugin = Plugin(report, config)
            config.pluginmanager.register(plugin, "loopwright")
            config.add_cleanup(plugin.withdraw_if_no_session)
        return config

    module.get_config = get_config


def watch_unittest(module: Any) -> None:
    run = module.TextTestRunner.run

    def run_and_report(runner: Any, suite: Any) -> Any:
        if (report := claim()) is None:
            return run(runner, suite)
        if report.only:
            suite = type(suite)(
                t
                for t in leaves(suite)
                if report.wants(*place_of(t, report)) or "_FailedTest" in repr(t)
            )
        runner.failfast = runner.failfast and not report.forgive
        make = runner._makeResult
        runner._makeResult = lambda: recording(make(), report)
        result = run(runner, suite)
        report.write({"exit": int(not result.wasSuccessful())})
        if report.forgive:
            result.wasSuccessful = lambda: True
        return result

    module.TextTestRunner.run = run_and_report


def leaves(suite: Any) -> list[Any]:
    return [leaf for t in suite for leaf in leaves(t)] if hasattr(suite, "__iter__") else [suite]


def place_of(test: Any, report: Report) -> tuple[str, list[str]]:
    test = getattr(test, "test_case", test)
    module = type(test).__module__
    file = getattr(sys.modules.get(module), "__file__", None)
    if not file or module.startswith(("unittest", "doctest")):
        return "", [test.id()]
    return os.path.relpath(os.path.realpath(file), report.root), [
        type(test).__name__,
        test.id().rpartition(".")[2],
    ]


def recording(result: Any, report: Report) -> Any:
    def wrap(method: str, outcome: str) -> None:
        original = getattr(result, method)

        def record(test: Any, *details: Any) -> Any:
            if method != "addSubTest" or details[1] is not None:
                file, names = place_of(test, report)
                if method == "addSubTest":
                    names[-1] += f"[subtest{details[0].id()[len(test.id()) :]}]"
                report.add(file, names, outcome)
            return original(test, *details)

        setattr(result, method, record)

    wrap("addSuccess", "pass")
    for method in ("addSkip", "addExpectedFailure"):
        wrap(method, "skip")
    for method in ("addFailure", "addError", "addUnexpectedSuccess", "addSubTest"):
        wrap(method, "fail")
    return result


def follow_commands(_: Any) -> None:
    """Hand the probe on to the commands of tox or nox, which make up their environments."""
    import subprocess

    popen: Any = subprocess.Popen
    start = popen.__init__

    def start_probed(process: Any, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("env") is not None and "LOOP_INVENTORY" in os.environ:
            kwargs["env"] = with_probe(kwargs["env"])
        start(process, *args, **kwargs)

    popen.__init__ = start_probed


def with_probe(env: Any) -> dict[str, str]:
    probed = {name: os.environ[name] for name in HANDED_ON if name in os.environ}
    probed.update(env)
    # This hook redirects no import, so the tests still get the package as it was installed.
    hook = os.environ["LOOP_PYTHON_HOOK"]
    paths = probed["PYTHONPATH"].split(os.pathsep) if probed.get("PYTHONPATH") else []
    if not any(os.path.basename(path) == os.path.basename(hook) for path in paths):
        probed["PYTHONPATH"] = os.pathsep.join([hook, *paths])
    return probed


class AfterImport:
    """Patches a runner once it is imported, so that other programs pay nothing."""

    def __init__(self) -> None:
        self.waiting = {
            "_pytest.config": watch_pytest,
            "unittest.runner": watch_unittest,
            "tox.session": follow_commands,
            "nox.command": follow_commands,
        }

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> Any:
        if (patch := self.waiting.pop(name, None)) is None:
            return None
        from importlib.util import find_spec

        spec: Any = find_spec(name)
        if spec is not None and spec.loader is not None:
            load = spec.loader.exec_module

            def load_and_patch(module: Any) -> None:
                load(module)
                patch(module)

            spec.loader.exec_module = load_and_patch
        return spec


if __name__ == "loopwright_probe":
    sys.meta_path.insert(0, AfterImport())
