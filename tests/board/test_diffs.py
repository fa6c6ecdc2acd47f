"""The files and lines of a change, with no server."""

import html
import re

import pytest

from loopwright.board.pages import diffs
from loopwright.board.pages.file_tree import tree_of
from loopwright.core import events as e
from loopwright.core.state import Run
from loopwright.errors import Missing
from loopwright.git.repo import Repo

from support.project import PNG

LONG = "".join(f"line {n}\n" for n in range(1, 301))


def text_of(markup):
    return html.unescape(re.sub("<[^>]+>", "", markup)).strip()


def change_of(project, change):
    base = project.git("rev-parse", "HEAD")
    change()
    run = Run(e.RunCreated("r", "", "", base), head=project.commit())
    return diffs.diff_for(Repo.find(project.root), run, diffs.Asked())


def diff_of(project, change):
    return {file.path: file for file in change_of(project, change).first_files()}


def changed(file):
    return [(line.kind, line.html) for line in file.lines if line.kind in ("add", "del")]


def test_a_diff_has_each_files_own_lines_whatever_they_are(project):
    project.commit({"a.py": "one\ntwo\nthree\n", "link": "text\n", "was-file": "x\n"})
    files = {
        "a.py": "one\r\n\x0cdiff --git a b\n@@ -1 +1 @@\nthree",
        'q"\n é.txt': "\u202eturned\n",
        "binary": b"\0\1",
        "huge": "x" * 3_000_000,
        "was-file": None,
        "was-file/inside": "y\n",
        "link": None,
    }

    def change():
        project.write(files)
        (project.root / "link").symlink_to("a.py")

    found = diff_of(project, change)
    added = {
        path: [(line.new, text_of(line.html)) for line in file.lines if line.kind == "add"]
        for path, file in found.items()
    }
    assert added == {
        "a.py": [(1, "one"), (2, "<U+000C>diff --git a b"), (3, "@@ -1 +1 @@"), (4, "three")],
        'q"\n é.txt': [(1, "<U+202E>turned")],
        "was-file/inside": [(1, "y")],
        "link": [(1, "a.py")],
        **{path: [] for path in ("binary", "huge", "was-file")},
    }
    assert "binary" in found["binary"].facts[0]
    assert "2 MB" in found["huge"].facts[0]


def test_a_long_file_waits_to_be_asked_for_and_is_then_cut(project):
    diff = change_of(project, lambda: project.write({"a": "x\n" * 9000, "b": "y\n"}))
    long, short = diff.first_files()
    assert (long.lines, len(short.lines)) == (None, 1)
    [long] = diff.with_lines([long])
    assert (long.cut, len(long.lines)) == (True, diffs.MAX_FILE_LINES + 1)


def test_a_moved_file_shows_only_its_edited_word(project):
    project.commit({"old/a.txt": LONG})
    moved = {"old/a.txt": None, "new/a.txt": LONG.replace("line 150", "row 150")}
    [file] = diff_of(project, lambda: project.write(moved)).values()
    assert (file.status, file.renamed_from, file.path) == ("renamed", "old/a.txt", "new/a.txt")
    assert changed(file) == [("del", "<mark>line</mark> 150"), ("add", "<mark>row</mark> 150")]


def test_line_endings_and_modes_are_said_and_do_not_bury_an_edit(project):
    project.commit({"all": LONG, "one": "a\nb\n", "only": "a\n", "run.sh": "true\n"})

    def change():
        converted = LONG.replace("line 9\n", "nine\n").replace("\n", "\r\n")
        project.write({"all": converted, "one": "a\r\nb\n", "only": "a\r\n"})
        (project.root / "run.sh").chmod(0o755)

    found = diff_of(project, change)
    assert "from LF to CRLF" in found["all"].facts[0]
    assert found["all"].facts[1] == "Other edits are below."
    assert found["only"].facts[1] == "Nothing else did."
    assert [text_of(text) for _, text in changed(found["all"])] == ["line 9", "nine"]
    assert [line.shows_cr for line in found["one"].lines] == [False, True, False]
    assert found["run.sh"].mode == "plain file → executable"


@pytest.mark.parametrize(
    ("gap", "wanted", "rows"),
    [
        (range(1, 147), range(127, 147), [(1, 126), *((n, 0) for n in range(127, 147))]),
        (range(1, 127), range(1, 127), [(n, 0) for n in range(1, 127)]),
        (range(174, 301), range(174, 176), [(174, 0), (175, 0), (176, 125)]),
    ],
)
def test_a_gap_opens_into_lines_and_what_is_left_of_it(project, gap, wanted, rows):
    project.commit({"a": LONG})
    diff = change_of(project, lambda: project.write({"a": LONG.replace("line 150", "x")}))
    opened = diff.inside_gap(diff.file(0), gap, wanted)
    assert [(line.new, line.hides) for line in opened.lines] == rows


def test_only_an_image_is_served_as_one(project):
    diff = change_of(project, lambda: project.write({"a.png": PNG, "b.png": b"\0<script>"}))
    assert diff.image(diff.file(0), old=False) == (PNG, "png")
    for number, old in ((0, True), (1, False)):
        with pytest.raises(Missing):
            diff.image(diff.file(number), old=old)


def test_the_tree_joins_lone_folders_and_adds_up_their_lines(project):
    files = {"src/app/a": "1\n2\n", "src/app/deep/b": "1\n", "top": "1\n", "answer": None}
    root = tree_of(change_of(project, lambda: project.write(files)).files)
    [app] = root.folders
    assert (root.added, root.removed, app.name, app.added) == (4, 1, "src/app", 3)
    assert [name for name, _ in (*root.files, *app.files)] == ["answer", "top", "a"]
