import re

import click

from loopwright.cli.main import loop
from loopwright.cli.menu import SECTIONS

from support.commands import every_context, reference
from support.programs import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


def test_the_reference_is_what_the_commands_say(pytestconfig):
    if pytestconfig.getoption("record"):
        (ROOT / "docs/commands.md").write_text(reference())
    assert (ROOT / "docs/commands.md").read_text() == reference(), "run `make format`"


def test_every_option_is_explained():
    options = ((c.command_path, p) for c in every_context() for p in c.command.params)
    shown = ((path, p) for path, p in options if isinstance(p, click.Option) and not p.hidden)
    bare = ((path, p.name) for path, p in shown if not p.help)
    assert list(bare) == []


def test_links_lead_somewhere():
    def leads(page, file, anchor):
        if not (target := page.parent / (file or page.name)).exists():
            return False
        headings = re.findall(r"(?m)^#+ (.*)", target.read_text()) if anchor else []
        return not anchor or anchor in (
            re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings
        )

    pattern = r"\]\(([^)#:]*)#?([^):]*)\)"
    links = [(page, *link) for page in PAGES for link in re.findall(pattern, page.read_text())]
    assert links
    assert [link for link in links if not leads(*link)] == []


def test_every_page_is_listed_in_the_readme():
    readme = (ROOT / "README.md").read_text()
    assert [p.name for p in ROOT.glob("docs/*.md") if f"(docs/{p.name})" not in readme] == []


def test_the_menu_says_what_each_command_says_of_itself():
    rows = {name: said for section in SECTIONS.values() for name, said in section.items()}
    assert rows == {name: loop.get_command(None, name).get_short_help_str(66) for name in rows}


def test_the_commands_and_options_that_the_pages_name_exist():
    known = {c.command_path: {o for p in c.command.params for o in p.opts} for c in every_context()}
    pages = (page for page in PAGES if page.name != "coming-from.md")  # it quotes other tools
    quoted = {q for page in pages for q in re.findall(r"`(loop [a-z][^`]*)`", page.read_text())}
    assert len(quoted) > 50
    for words in map(str.split, quoted):
        path = next(filter(known.__contains__, (" ".join(words[:n]) for n in (3, 2))), None)
        assert path, words
        assert {word for word in words if word.startswith("--")} <= {*known[path], "--help"}, words


def test_the_readmes_pictures_exist_and_the_recording_stands_alone():
    sources = re.findall(r'<img src="([^"]*)"', (ROOT / "README.md").read_text())
    assert sources == ["docs/demo.svg", "docs/board.png"]
    assert all((ROOT / source).exists() for source in sources)
    recording = (ROOT / "docs/demo.svg").read_text()
    assert "Passed: demo" in recording
    assert not re.search(r'/(tmp|var|home|root|Users)/|<script|href="[^#]', recording)


def test_every_shell_block_is_marked_as_one():
    """A block with another label, or with none, would escape `test_examples.py`."""
    labels = {m for page in PAGES for m in re.findall(r"(?ms)^```(\w*)\n.*?^```", page.read_text())}
    assert labels.isdisjoint({"", "bash", "shell", "console"})
