"""The examples of docs/jobs.md, with scripted agents. Each must print what the page shows."""

import json
import shlex
from pathlib import Path

import pytest

from support.manual import Reader, commands_of, is_shown_in, outputs_of, section_of
from support.project import LOOP, answering, by_attempt
from support.shop import FILES, FIXED, with_python_tools, writing

pytestmark = pytest.mark.slow
PAGE = "docs/jobs.md"
JOBS = ("Fix a bug", "Build a feature", "Improve a number", "Work through a backlog")


class Example:
    """One section of the page, typed into a small shop whose agent is a script."""

    def __init__(self, shop, heading, agent):
        self.reader = Reader(shop, PAGE, heading)
        self.reader.env["TERM"] = "dumb"  # plain lines, with no live panel between them
        self.outputs = outputs_of(section_of(PAGE, heading))
        config = f"agent_cmd = {json.dumps(agent)}"
        shop.write({"../home/.config/loopwright/config.toml": config})

    def prints_what_is_shown(self, **options):
        screen = self.reader.type(**options)
        shown = self.outputs.pop(0)
        assert is_shown_in(shown, screen), screen

    @property
    def is_done(self):
        return not self.reader.left and not self.outputs


@pytest.fixture
def shop(project):
    project.commit(FILES | {".gitignore": "__pycache__\n.pytest_cache\n"})
    project.offer("loop", Path(LOOP))
    project.git("config", "user.name", "Reader")
    project.git("config", "user.email", "reader@example.com")
    project.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    return with_python_tools(project)


def adding_a_module_named_by(variable):
    return f"""
    echo '"To be filled in."' > {variable}.py
    printf 'import %s\\n' {variable} > test_{variable}.py
    """


def test_no_example_is_left_out():
    assert sum(len(commands_of(PAGE, heading)) for heading in JOBS) == len(commands_of(PAGE))


def test_fix(shop):
    wrong = FIXED.replace("(100 - discount)", "discount")
    agent = by_attempt(writing({"shop.py": wrong}), writing({"shop.py": FIXED}))
    example = Example(shop, "Fix a bug", agent)
    example.prints_what_is_shown()
    assert shop.git("status", "--porcelain") == ""
    example.prints_what_is_shown()
    assert shop.read("shop.py") == FIXED
    assert example.is_done


def test_feature(shop):
    shop.commit({"shop.py": FIXED})
    pieces = [
        {"pieceId": "tax", "title": "Work out the tax"},
        {"pieceId": "receipt", "title": "Print a receipt", "deps": ["tax"]},
    ]
    criteria = [{"id": "pytest", "command": "pytest -q"}]
    lead = answering(sections={"criteria": criteria, "pieces": pieces})
    example = Example(shop, "Build a feature", adding_a_module_named_by("$LOOP_PIECE"))
    with_a_lead = {"--split": f"--split --lead-cmd {shlex.quote(lead)}"}
    example.prints_what_is_shown(ratify=True, **with_a_lead)
    example.prints_what_is_shown()
    assert shop.git("log", "-2", "--format=%s").splitlines() == [
        "Print a receipt",
        "Work out the tax",
    ]
    assert example.is_done


def test_number(shop):
    page = "<!-- The shop's front page -->\n<main>\n    <h1>Shop</h1>\n</main>\n"
    test = 'def test_title():\n    assert "<h1>Shop</h1>" in open("page.html").read()\n'
    shop.commit({"shop.py": FIXED, "page.html": page, "test_page.py": test})
    agent = by_attempt(
        "sed -i 1d page.html", "sed -i /h1/d page.html", "sed -i 's/^ *//' page.html"
    )
    example = Example(shop, "Improve a number", agent)
    example.prints_what_is_shown()
    assert shop.show(shop.state(), "page.html") == "<main>\n<h1>Shop</h1>\n</main>"
    assert example.is_done


def test_backlog(shop):
    shop.commit({"shop.py": FIXED})
    example = Example(shop, "Work through a backlog", adding_a_module_named_by("$LOOP_RUN"))
    example.reader.type()
    example.reader.type()
    example.prints_what_is_shown()
    example.prints_what_is_shown()
    assert {"shipping.py", "gifts.py"} <= set(shop.files("trunk"))
    assert example.is_done
