"""A note's life beside its run's, its links, and the order of a search."""

import html
import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from loopwright.board.render import linked_markdown
from loopwright.memory.wiki import Note, Wiki
from loopwright.store import wiki_index
from loopwright.store.database import Database

from support.board import request
from support.project import CHECK, FIX, answering

slow = pytest.mark.slow


def run(project, goal, agent=FIX, *args):
    return project.loop(goal, "--check", CHECK, "--agent-cmd", agent, *args)


def notes(project):
    listed = project.loop("wiki", "list", "--json").expect(0).json
    return {note["name"]: Path(note["path"]) for note in listed}


def links(reply):
    """By label."""
    found = re.findall(r'<a [^>]*?href="([^"]*)"[^>]*>(.*?)</a>', reply.expect(200).text)
    return {re.sub("<.*?>", "", label): html.unescape(href) for href, label in found}


def wiki_tab(board):
    return board.get("/" + links(board.get())["Wiki"])


@slow
@pytest.mark.parametrize("how", ["command", "board", "file"])
def test_a_deleted_note_stays_deleted_and_its_run_still_teaches(project, board, how):
    run(project, "Round totals", f"{FIX}; {answering(lesson='Floats drift')}", "--dry-run")
    file = notes(project)["round-totals"]
    if how == "command":
        project.loop("wiki", "delete", "round-totals").expect(0)
    elif how == "board":
        address = f"{board.origin}/wiki/{file.parents[1].name}/decide"
        request(address, board.person, {"note": "round-totals"}).expect(200)
    else:
        file.unlink()
    for command in ("resume", "apply", "clean"):
        project.loop(command, "round-totals").expect(0)
        assert notes(project) == {}, command
    assert "Floats drift" in project.loop("lessons").out
    assert "There is no note of run round-totals" in wiki_tab(board).text


@slow
def test_a_renamed_note_goes_on_and_its_links_lead_to_the_logs_from_its_folder(project, board):
    run(project, "Round totals", FIX, "--dry-run").expect(0)
    old = notes(project)["round-totals"]
    (old.parent / "money").mkdir()
    file = old.rename(old.parent / "money/rounding.md")
    project.loop("resume").expect(0)
    assert notes(project) == {"money/rounding": file}
    [*_, check] = re.findall(r"\]\((.*?)\)", file.read_text())
    assert (file.parent / check).read_text() == "42\n"
    assert "Open the run" in links(wiki_tab(board))


@slow
@pytest.mark.parametrize("shelf", ["", "done"])
def test_a_new_run_with_a_deleted_runs_name_has_a_note_of_its_own(project, board, shelf):
    run(project, "Round totals", f"{FIX}; {answering(lesson='Floats drift')}").expect(0)
    project.loop("runs", "delete", "round-totals", "--abandon").expect(0)
    old = notes(project)["round-totals"]
    (old.parent / shelf).mkdir(exist_ok=True)
    old = old.rename(old.parent / shelf / old.name)
    before = old.read_text()
    assert "The run was deleted" in before
    assert "/logs/" not in before

    run(project, "Round totals", f'cat > "$NOTES/prompt"; {FIX}').expect(0)
    assert "Floats drift" in project.note("prompt")
    page = wiki_tab(board)
    assert 'id="note-round-totals-2"' in page.text
    earlier = board.get("/" + links(page)[str(Path(shelf, "round-totals"))])
    assert "its run was deleted" in earlier.text
    assert not any("/p/" in address for address in links(earlier).values())
    if not shelf:
        assert "loop wiki read round-totals-2" in project.loop("wiki", "read", "round-totals").out

    project.loop("wiki", "delete", "round-totals-2").expect(0)
    project.loop("apply").expect(0)
    assert [file.read_text() for file in notes(project).values()] == [before]


@slow
def test_a_run_does_not_write_in_the_note_that_took_its_deleted_notes_name(project):
    run(project, "Round totals").expect(0)
    project.loop("runs", "delete", "round-totals", "--abandon").expect(0)
    run(project, "Round totals").expect(0)
    project.loop("wiki", "delete", "round-totals-2").expect(0)
    run(project, "Something else", FIX, "--name", "round-totals-2").expect(0)
    project.loop("apply", "round-totals").expect(0)
    assert "# Round totals" not in notes(project)["round-totals-2"].read_text()


@slow
def test_a_project_whose_store_was_deleted_gets_notes_again(project):
    run(project, "Round totals", FIX, "--dry-run").expect(0)
    shutil.rmtree(notes(project)["round-totals"].parents[1])
    run(project, "Round prices", FIX, "--dry-run").expect(0)
    assert list(notes(project)) == ["round-prices"]


@slow
def test_evidence_and_related_lead_somewhere_and_related_knows_later_runs(project, board):
    run(project, "Round totals", f"echo Thinking; {FIX}").expect(0)
    project_name = notes(project)["round-totals"].parents[1].name
    run(project, "Another goal").expect(0)
    page = board.get(f"//wiki/{project_name}?note=round-totals")
    found = links(page)
    assert board.get("/" + found["builder"]).expect(200).text == "Thinking\n"
    assert board.get("/" + found["cat"]).expect(200).text == "42\n"
    assert "The whole run" in board.get("/" + found["all logs"]).expect(200).text
    assert found["another-goal"].endswith("?note=another-goal")
    assert "None" not in page.text.partition("<b>Related")[2]
    printed = project.loop("wiki", "read", "round-totals").out
    assert printed.endswith("## Related\n\n- [[another-goal]]: `also changed answer`\n")

    project.loop("wiki", "delete", "round-totals").expect(0)
    assert project.loop("wiki", "read", "another-goal").out.endswith("## Related\n\nNone.\n")


@pytest.mark.parametrize(
    ("source", "shown"),
    [
        ("[[a]] [[a#part|<b>]]", '<a href="/a">a</a> <a href="/a">&lt;b&gt;</a>'),
        ("[`x`](a.md)", '<a href="/a"><code>x</code></a>'),
        ("[label](gone)", "label"),
        ("[[unknown]] [x](https://example.com)", "[[unknown]] [x](https://example.com)"),
        ("[x](javascript:alert) ![x](s.png)", "[x](javascript:alert) ![x](s.png)"),
        ("`[[a]] f[0](gone)`", "<code>[[a]] f[0](gone)</code>"),
    ],
)
def test_only_what_the_board_knows_becomes_a_link(source, shown):
    assert linked_markdown(source, {"a.md": "/a", "gone": ""}.get) == f"<p>{shown}</p>\n"


def test_only_our_own_lines_under_related_are_brought_up_to_date():
    goal = "## Goal\n\n```\n## Related\n\nNone.\n```\n\n"
    text = f"{goal}## Related\n\nNone.\nMy own thought\n"
    note = Note("a", text, {}, text).with_related({"b": "linked"})
    assert note.text == f"{goal}## Related\n\n- [[b]]: `linked`\nMy own thought\n"


@pytest.mark.parametrize("spaced", [" invoice ", "請求"])
def test_the_best_match_is_first_however_old_and_long(tmp_path, spaced):
    word = spaced.strip()
    (tmp_path / "wiki").mkdir()
    texts = {
        "best": f"# Round the{spaced}totals\n" + "more words " * 500,
        "older": f"# Avatars\nNot{spaced}work.",
        "newer": f"# Uploads\nNot{spaced}work.",
        "other": "# Something else",
    }
    for day, (name, text) in enumerate(texts.items(), 1):
        (tmp_path / f"wiki/{name}.md").write_text(f"---\ndate: 2026-01-0{day}\n---\n{text}")
    wiki = Wiki(tmp_path)
    assert [card.name for card, _ in wiki.search(word)] == ["best", "newer", "older"]
    assert [card.name for card, _ in wiki.search(word, 1)] == ["best"]


def test_an_index_without_titles_is_built_again(tmp_path):
    (tmp_path / "wiki/.index").mkdir(parents=True)
    file = tmp_path / "wiki/a.md"
    file.write_text("# Zebras")
    index = tmp_path / "wiki/.index/index.db"
    Database(index, wiki_index.SCHEMA[:1])
    with closing(sqlite3.connect(index, isolation_level=None)) as old:
        stamp = str(file.stat().st_ctime_ns)
        old.execute("INSERT INTO notes VALUES (1, 'a', ?, 'Zebras', '', '')", [stamp])
    assert [card.name for card, _ in Wiki(tmp_path).search("zebra")] == ["a"]
