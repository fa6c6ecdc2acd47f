"""Every shell block of the docs, as written, with the real Claude Code and the scripted model."""

import json
import re
from contextlib import closing
from pathlib import Path

import pytest

from loopwright.process.run import free_port

from support.clis import scripted, shell
from support.cluster import Cluster
from support.forges import Job, forge_for
from support.manual import Reader, commands_of
from support.programs import ROOT
from support.project import LOOP, answering
from support.shop import FILES, FIXED, with_python_tools, writing
from support.team import MAKE, plan

pytestmark = pytest.mark.slow
DONE = {"text": "Done."}
FIXING = [shell("claude", writing({"shop.py": FIXED})), DONE]
MAKING = [shell("claude", f"{writing({'shop.py': FIXED})}\ntouch $LOOP_PIECE"), DONE]


def passing(*criteria):
    answer = {
        "criteria": dict.fromkeys(criteria, "pass"),
        "evidence": dict.fromkeys(criteria, "ok"),
    }
    return {"text": json.dumps(answer)}


def drafting(name):
    return {"text": json.dumps(plan(name))}


@pytest.fixture
def shop(project, board):
    project.commit(FILES | {".gitignore": "__pycache__\n.pytest_cache\n"})
    project.offer("loop", Path(LOOP))
    return with_python_tools(project)


@pytest.fixture
def reader(shop, request):
    """On the page that the test is named after."""
    page = request.node.name.removeprefix("test_").replace("_", "-")
    reader = Reader(shop, "README.md" if page == "readme" else f"docs/{page}.md")
    yield reader
    assert reader.left == []


def test_no_page_is_left_out():
    pages = (page.relative_to(ROOT) for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
    names = {f"test_{page.stem.lower().replace('-', '_')}" for page in pages if commands_of(page)}
    # Those are run in test_forges.py and test_jobs.py.
    assert names - set(globals()) == {"test_delivery", "test_jobs"}


def test_readme(shop, reader):
    del reader.left[:4]  # the install and the demo, which tests/slow/test_install.py runs
    also = [shell("claude", "touch receipt"), DONE, passing("goal", "also-2")]
    turns = [*FIXING, passing("goal"), *also, drafting("billing"), *MAKING, passing("goal")]
    with scripted(shop, "claude", turns):
        reader.type("Passed", ratify=True)
        reader.type("http://127.0.0.1")
        reader.type("100 - discount")
        reader.type("Passed")
        reader.type()
        assert shop.read("shop.py") == FIXED
        reader.type("Passed", ratify=True)


def test_getting_started(shop, reader):
    asking = shell("claude", answering(question="Round up or down?"))
    with scripted(shop, "claude", [asking, DONE, *FIXING, passing("goal")]) as model:
        (terminal := reader.begin()).reply("or later?", "later")
        assert terminal.end() == 6
        reader.type()
        reader.type("Passed")
    assert "Round half up" in json.dumps(model.requests)


def test_plans(shop, reader):
    [written] = re.findall(r"(?s)```yaml\n(.*?)```", (ROOT / "docs/plans.md").read_text())
    shop.write({"plan.yaml": written, "test_shop.py": None})
    turns = [drafting("site"), *MAKING, passing("goal"), drafting("bills"), *MAKING]
    with scripted(shop, "claude", [*turns, passing("goal")]):
        reader.type("Passed", ratify=True)
        shop.write(FILES)
        reader.type("Passed", ratify=True)
        with scripted(shop, "codex", [DONE]):
            (terminal := reader.begin()).reply("or later?", "later")
    assert terminal.end() == 6
    assert [piece["pieceId"] for piece in shop.state()["plan"]["sections"]["pieces"]["items"]] == [
        "api",
        "ui",
    ]


def test_guard(shop, reader):
    shop.git("branch", "main")
    shop.commit({"shop.py": FIXED})
    reader.type()
    shop.commit({"test_shop.py": "def test_nothing():\n    pass\n"})
    reader.type("test_discount", code=1)


def test_changing_tests(shop, reader):
    checks = "import price\n\n\ndef test_price():\n    assert price.shown(5) == '{}'\n"
    source = "def shown(cents):\n    return f'{{cents:{}}}'\n"
    shop.commit(
        {
            "shop.py": FIXED,
            "price.py": source.format("d"),
            "tests/test_format.py": checks.format("5"),
            "conftest.py": "",
        }
    )
    decimals = writing(
        {"price.py": source.format(".2f"), "tests/test_format.py": checks.format("5.00")}
    )
    tests = writing(
        {"test_tax.py": "from tax import tax\n\n\ndef test_tax():\n    assert tax(200) == 20\n"}
    )
    tax = writing({"tax.py": "def tax(cents):\n    return cents // 10\n"})
    turns = [shell("claude", decimals), DONE, passing("goal"), shell("claude", tests), DONE]
    with scripted(shop, "claude", [*turns, shell("claude", tax), DONE, passing("goal")]):
        reader.type("approved in advance", ratify=True)
        terminal = reader.begin()
        terminal.reply("ratify, edit, decline or", "ratify")
        terminal.reply("approve, reject, stop or later?", "approve")
        assert terminal.end() == 0, terminal.screen
    assert "the tests noticed" in terminal.screen


def test_board(shop, reader):
    shop.commit({"loop.toml": f"agent_cmd = '{MAKE}'\n[checks]\nmade = 'test -e main'"})
    shop.loop("first run", "--yes").expect(0)
    reader.type("/first-run")
    reader.type("http://127.0.0.1")
    assert "http://127.0.0.1" in reader.type("Passed", GOAL="make it")
    reader.type()


def test_memory(shop, reader):
    reader.type()
    reader.type()
    assert "reversible" in shop.loop("rails", "for", "db/migrations/1.sql").expect(0).out


def test_unattended(shop, reader):
    shop.offer("crontab", '[ "$1" = -l ] && exec cat "$NOTES/cron"; cat > "$NOTES/cron"')
    shop.offer("npm", "true")
    (shop.notes / "cron").touch()
    with scripted(shop, "claude", [{"text": json.dumps({"findings": "None fails at random."})}]):
        reader.type()
        reader.type()
        reader.type()
    assert len(shop.note("cron").splitlines()) == 2
    assert "None fails at random." in shop.loop("wiki", "read").expect(0).out


def test_queue(shop, reader):
    shop.commit({"run-tests": "test -e made", "loop.toml": "agent_cmd = 'touch made'"})
    with forge_for(shop, "github") as forge:
        forge.issues[7], forge.labels[7] = ("Show the tax", ""), ["ready"]
        forge.ci = lambda commit: [Job("unit", "", "passed")]
        for _ in range(2):
            (terminal := reader.begin()).reply("Ratify that for them?", "y")
            assert terminal.end() == 0, terminal.screen
        reader.type("$20.00")
        reader.type("Queue: 2 passed.")
    assert len(forge.pulls) == 2


def test_numbers(shop, reader):
    config = """agent_cmd = "sed -i 's/ - /-/' shop.py" """
    shop.commit({"run-tests": "python -c 'import shop'", "loop.toml": config})
    reader.type("Passed", ratify=True)
    assert [point["kept"] for point in shop.state()["metrics"][0]["history"]] == [True, False]


def test_races(shop, reader):
    shop.commit({"run-tests": "test -e made", "loop.toml": "agent_cmd = 'touch made'"})
    reader.type("Passed", ratify=True)
    assert shop.state()["pieces"][0]["attempts"][-1]["candidate"] in (1, 2)


def test_chat(shop, reader):
    with scripted(shop, "claude", [DONE]), scripted(shop, "codex", [DONE]):
        reader.type("loopwright", PATH=ROOT)
        reader.type("loopwright", PATH=ROOT)


def test_hosting(shop, reader):
    url = f"http://127.0.0.1:{(port := free_port())}"
    (server := reader.begin(**{"loop serve": f"loop serve --port {port}"})).wait_for("Serving")
    reader.type()
    reader.type(NAME="reader")
    reader.type("reader")
    [*_, person] = shop.loop("serve", "credentials", "--json").expect(0).json
    reader.type(ID=person["id"])
    (shop.root / "shop.lead").rename(Path(shop.env["HOME"], "shop.lead"))
    reader.types(2, shows="/billing", **{"https://loop.example.com": url})
    assert server.process.poll() is None


def test_workers(shop, reader):
    assert reader.left.pop(0).startswith("pip install '.[workers]'")  # the tests' venv has it
    shop.write({"../home/.config/loopwright/config.toml": f"agent_cmd = '{MAKE}'"})
    shop.commit({"plan.yaml": json.dumps(plan("a", "b"))})
    with closing(Cluster(shop)) as cluster:
        server = {"temporal.internal:7233": cluster.address}
        reader.project = type(shop)(shop.root, shop.env | {"LOOP_HOME": f"{shop.root}-worker"})
        with closing(reader.project):
            reader.begin(**server).wait_for("Working for")
            reader.project = shop
            reader.type("Passed", ratify=True, **server)
