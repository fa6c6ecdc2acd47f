"""A diff, parsed and highlighted, with a bound on how much of it one page holds."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Annotated, Literal, NamedTuple

import msgspec
from markupsafe import Markup

from loopwright.board.pages.address import Candidate, Number
from loopwright.board.pages.highlight import highlighted
from loopwright.core.events import NoteAdded
from loopwright.core.state import Run
from loopwright.errors import Missing
from loopwright.formats.masking import Masker
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.repo import FileStat, Repo
from loopwright.views import attempts

MAX_LINES, MAX_REPORT_LINES, MAX_FILE_LINES = 1500, 20_000, 5000
MAX_FILES, MAX_OPEN_FILES = 1000, 100
MAX_FILE_BYTES = 2 * 1024 * 1024
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")
_FACTS = ("new file mode", "deleted file mode", "old mode", "new mode")


class Asked(msgspec.Struct, frozen=True, omit_defaults=True):
    """With no piece, all that the run has changed. With `file`, only the file at that place."""

    piece: str = ""
    attempt: Number = 1
    candidate: Candidate = 0
    file: Annotated[int, msgspec.Meta(ge=0)] | None = None


class Line(NamedTuple):
    kind: Literal["add", "del", "same", "hunk"]
    old: int | None
    new: int | None
    html: Markup


class File(NamedTuple):
    number: int
    change: FileStat
    # None until it is asked for by itself.
    lines: list[Line] | None
    facts: str = ""
    cut: bool = False

    @property
    def path(self) -> str:
        return escape_invalid_utf8(self.change.path)


class Diff(NamedTuple):
    asked: Asked
    commit: str
    files: list[File]
    total: int
    notes: dict[tuple[str, int, bool], list[NoteAdded]]


def diff_for(
    repo: Repo, run: Run, asked: Asked, room: int = MAX_LINES, mask: Masker | None = None
) -> Diff:
    old, new = _ends(run, asked)
    if not (repo.resolve(old) and repo.resolve(new)):
        raise Missing(f"git no longer has these commits of run {run.name}.", "It was cleaned.")
    changes = list(enumerate(repo.changes(old, new)))
    listed = changes[:MAX_FILES] if asked.file is None else changes[asked.file : asked.file + 1]
    opened: list[str] = []
    for _, change in listed:
        size = (change.added or 0) + (change.removed or 0) + 10
        if asked.file is not None or (size <= room and len(opened) < MAX_OPEN_FILES):
            room -= size
            opened.append(change.path)
    texts = repo.patches(old, new, opened, MAX_FILE_BYTES) if opened else []
    patches = dict(zip(opened, map(mask.in_bytes, texts) if mask else texts, strict=True))
    files = [
        File(n, change, *_parsed(change.path, patches[change.path]))
        if change.path in patches
        else File(n, change, None)
        for n, change in listed
    ]
    notes: dict[tuple[str, int, bool], list[NoteAdded]] = {}
    for note in run.notes:
        if (place := note.place) and place.commit == new:
            notes.setdefault((place.path, place.line, place.removed), []).append(note)
    return Diff(asked, new, files, len(changes), notes)


def _ends(run: Run, asked: Asked) -> tuple[str, str]:
    if not asked.piece:
        return run.created.base, run.result
    attempt = attempts.find(run.piece(asked.piece), asked.attempt, asked.candidate)
    ended = (attempt.result or attempt.pause) if attempt else None
    if ended and ended.work.commit:
        return ended.work.onto, ended.work.commit
    raise Missing("that attempt has no diff yet.")


@lru_cache(maxsize=200)
def _parsed(path: str, patch: bytes) -> tuple[list[Line], str, bool]:
    header, *hunks = re.split(r"\n(?=@@ -)", patch.decode(errors="replace"))
    facts = [line for line in header.split("\n") if line.startswith(_FACTS)]
    if "\nBinary files " in header:
        facts += ["not shown, as it is binary or over 2 MB"]
    lines: list[Line] = []
    for hunk in hunks:
        lines += _hunk(path, hunk.split("\n")[: MAX_FILE_LINES + 1 - len(lines)])
        if len(lines) > MAX_FILE_LINES:
            break
    return lines, ", ".join(facts).replace(" mode 100644", ""), len(lines) > MAX_FILE_LINES


def _hunk(path: str, lines: list[str]) -> Iterator[Line]:
    match = _HUNK.match(lines[0])
    assert match
    old = int(match[1])
    new = int(match[2])
    yield Line("hunk", None, None, highlighted("", lines[:1])[0])
    # A change of type has the header of a second part, which is no part of this one.
    body = [line for line in lines[1:] if line[:1] in ("+", "-", " ", "d")]
    body = body[: next((n for n, line in enumerate(body) if line[0] == "d"), None)]
    # Each side is valid source by itself, which the two together are not.
    before, after = (
        iter(highlighted(path, [line[1:] for line in body if line[0] != other])) for other in "+-"
    )
    for line in body:
        if line[0] == "-":
            yield Line("del", old, None, next(before))
        elif line[0] == "+":
            yield Line("add", None, new, next(after))
        else:
            next(before)
            yield Line("same", old, new, next(after))
        old = old + (line[0] != "+")
        new = new + (line[0] != "-")
