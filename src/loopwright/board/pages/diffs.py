"""A change, file by file, with a bound on how much of it one page holds."""

import hashlib
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import msgspec

from loopwright.app.deliver import diff as use_case
from loopwright.app.deliver.diff import Difference
from loopwright.board.pages.address import Candidate, Number, link
from loopwright.board.pages.annotations import (
    AT_THE_TOP,
    Annotation,
    Spot,
    annotations_of,
    spot_of,
)
from loopwright.board.pages.diff_lines import (
    CONTEXT,
    MAX_FILE_LINES,
    Line,
    Source,
    lines_of,
    side_by_side,
)
from loopwright.core.events import NoteAdded
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import Run
from loopwright.errors import Missing
from loopwright.formats.masking import Masker
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.changes import (
    SUBMODULE,
    Edit,
    FileChange,
    Version,
    contents,
    edits,
    file_changes,
    line_after,
)
from loopwright.git.repo import Repo
from loopwright.store import images
from loopwright.views import attempts

MAX_LINES, MAX_REPORT_LINES = 1500, 20_000
MAX_FILES, MAX_OPEN_FILES = 3000, 100
# How far above a hunk its colours are worked out from.
LOOKBACK = 400
MAX_FILE_BYTES = 2 * 1024 * 1024
_MODES = {"100644": "plain file", "100755": "executable", "120000": "symbolic link"}
_IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class Asked(msgspec.Struct, frozen=True, omit_defaults=True):
    """With no piece, all of the run's work. With no attempt, all of that piece's."""

    piece: str = ""
    attempt: Number | None = None
    candidate: Candidate = 0
    # The earlier attempt to compare it with.
    against: Number | None = None


class File(NamedTuple):
    number: int
    change: FileChange
    annotations: list[Annotation]
    # None until it is asked for by itself.
    lines: list[Line] | None = None
    # What its lines do not show.
    facts: Sequence[str] = ()
    placed: dict[Spot, list[Annotation]] | None = None

    @property
    def path(self) -> str:
        return escape_invalid_utf8(self.change.path)

    @property
    def renamed_from(self) -> str:
        return escape_invalid_utf8(self.change.renamed_from)

    @property
    def status(self) -> str:
        if not self.change.old:
            return "added"
        if not self.change.new:
            return "deleted"
        return "renamed" if self.change.renamed_from else "changed"

    @property
    def mode(self) -> str:
        """Empty for a plain file that stays one."""
        versions = filter(None, (self.change.old, self.change.new))
        modes = dict.fromkeys(_MODES.get(version.mode, "submodule") for version in versions)
        is_news = len(modes) > 1 or (self.status == "added" and "plain file" not in modes)
        return " → ".join(modes) if is_news else ""

    @property
    def size(self) -> int:
        return (self.change.added or 0) + (self.change.removed or 0)

    @property
    def is_an_image(self) -> bool:
        return self.change.added is None and self.path.lower().endswith(_IMAGES)

    @property
    def content(self) -> str:
        """What a reader has seen, once they have seen it."""
        versions = filter(None, (self.change.old, self.change.new))
        return "-".join(version.id[:10] + version.mode for version in versions)

    @property
    def cut(self) -> bool:
        return len(self.lines or ()) > MAX_FILE_LINES

    @property
    def pairs(self) -> Iterator[tuple[Line | None, Line | None]]:
        return side_by_side(self.lines or [])


class Diff:
    """One version of a change. It never changes, so threads may share it."""

    def __init__(self, run: Run, asked: Asked, found: Difference) -> None:
        self.asked = asked
        self.found = found
        self.commit = found.head
        self._annotations = list(annotations_of(_attempts_in(run, asked)))
        self.notes: dict[tuple[str, int, bool], list[NoteAdded]] = {}
        for note in run.notes:
            if (place := note.place) and place.commit == found.head:
                self.notes.setdefault((place.path, place.line, place.removed), []).append(note)
        self.version = version_of(run, asked)

    @cached_property
    def all_files(self) -> list[File]:
        """In the order of a tree: a folder's folders, and then its files."""
        found = self.found
        changes = file_changes(found.repo, found.base, found.head, MAX_FILE_BYTES)
        by_path: dict[str, list[Annotation]] = {}
        for annotation in self._annotations:
            by_path.setdefault(annotation.said.path, []).append(annotation)
        files = []
        for number, change in enumerate(sorted(changes, key=_in_a_tree)):
            paths = filter(None, (change.path, change.renamed_from))
            said = [one for path in paths for one in by_path.get(escape_invalid_utf8(path), ())]
            files.append(File(number, change, said))
        return files

    @property
    def files(self) -> list[File]:
        return self.all_files[:MAX_FILES]

    @property
    def elsewhere(self) -> list[Annotation]:
        """The findings that are about no file of the change."""
        shown = {id(annotation) for file in self.files for annotation in file.annotations}
        return [one for one in self._annotations if one.fate and id(one) not in shown]

    def source(self, path: str, file: File) -> str:
        """Return the address of a file of this version."""
        return link(path, self.asked, {"v": self.version, "file": file.number})

    def file(self, number: int) -> File:
        if number >= len(self.all_files):
            raise Missing("the change has no such file.")
        return self.all_files[number]

    def first_files(self, room: int = MAX_LINES, mask: Masker | None = None) -> list[File]:
        """Return the files, with the lines of those that fit."""
        chosen: list[File] = []
        for file in self.files:
            if file.size + 10 <= room and len(chosen) < MAX_OPEN_FILES:
                room -= file.size + 10
                chosen.append(file)
        opened = {file.number: file for file in self.with_lines(chosen, mask=mask)}
        return [opened.get(file.number, file) for file in self.files]

    def with_lines(
        self,
        files: list[File],
        wanted: Collection[int] = (),
        lookback: int = 0,
        mask: Masker | None = None,
    ) -> list[File]:
        repo = self.found.repo
        blobs = contents(repo, (one for file in files for one in _texts_of(file.change)))
        if mask:
            blobs = {name: mask.in_bytes(data, keeps_lines=True) for name, data in blobs.items()}

        def source(version: Version | None) -> Source:
            if version is None:
                return Source("", b"", lookback)
            return Source(version.path, blobs.get(version.id, b""), lookback)

        opened = []
        for file in files:
            noted = (
                line for path, line, removed in self.notes if path == file.path and not removed
            )
            old = source(file.change.old)
            new = source(file.change.new)
            opened.append(_opened(repo, file, old, new, {*wanted, *noted}))
        return opened

    def inside_gap(self, file: File, gap: range, wanted: range) -> File:
        """Return the file with only the rows that replace a gap, once `wanted` lines are shown."""
        borders = (gap.start - 1, gap.stop)
        [opened] = self.with_lines([file], {*borders, *wanted}, LOOKBACK)
        rows = [line for line in opened.lines or () if line.new and line.new in gap]
        return opened._replace(lines=rows)

    def image(self, file: File, *, old: bool) -> tuple[bytes, str]:
        """Return one side of a file that is an image by its content, and its kind."""
        repo = self.found.repo
        version = file.change.old if old else file.change.new
        if version and file.is_an_image and repo.size_of(version.id) <= images.MAX_BYTES:
            data = repo.blobs([version.id])[version.id]
            if kind := images.image_kind(data):
                return data, kind
        raise Missing("that is no PNG, JPEG, GIF or WebP image of up to 20 MB.")


class Shown(NamedTuple):
    """A change as a list of its files, the first of which have their lines."""

    diff: Diff
    files: list[File]


def version_of(run: Run, asked: Asked) -> str:
    """Return a word that changes when the change does, or what is said of it. It needs no git."""
    made = _attempts_in(run, asked)
    ends = [(one.result or one.pause, one.scrutiny) for _, one in made]
    works = [
        (end and end.work.tree, scrutiny and len(scrutiny.survivors)) for end, scrutiny in ends
    ]
    fates = [annotation.fate for annotation in annotations_of(made)]
    notes = sum(note.place is not None for note in run.notes)
    whole = None if asked.piece else (run.created.base, run.result)
    said = (run.created_at, asked, whole, works, fates, notes)
    return hashlib.sha256(ascii(said).encode()).hexdigest()[:16]


def diff_for(repo: Repo, run: Run, asked: Asked) -> Diff:
    if not asked.piece:
        return Diff(run, asked, use_case.recorded_difference(repo, run))
    piece = _piece(run, asked.piece)
    if not asked.attempt:
        return Diff(run, asked, use_case.piece_difference(repo, run, piece.id))
    found = use_case.ended_difference(repo, run, _attempt(piece, asked.attempt, asked.candidate))
    if asked.against:
        found = use_case.since(found, run, _attempt(piece, asked.against, 0))
    return Diff(run, asked, found)


def _piece(run: Run, piece_id: str) -> Piece:
    if piece_id not in run.pieces:
        raise Missing(f"run {run.name} has no piece {piece_id!r}.")
    return run.pieces[piece_id]


def _attempt(piece: Piece, n: int, candidate: int) -> Attempt:
    if attempt := attempts.find(piece, n, candidate):
        return attempt
    raise Missing(f"piece {piece.id} has no such attempt.")


def _attempts_in(run: Run, asked: Asked) -> list[tuple[Piece, Attempt]]:
    pieces = [piece for piece in run.pieces.values() if not piece.cancelled]
    if asked.piece:
        pieces = [_piece(run, asked.piece)]
    if asked.piece and asked.attempt:
        return [(pieces[0], _attempt(pieces[0], asked.attempt, asked.candidate))]
    builders = map(use_case.shown_builder, pieces)
    return [(piece, attempt) for piece in builders for attempt in _with_work(piece)]


def _with_work(piece: Piece) -> list[Attempt]:
    """Return the attempts that make up its work. One under way has yet to replace the last."""
    made = attempts.in_the_result(piece)
    if made and not (made[-1].result or made[-1].pause):
        ended = [one for one in piece.attempts if one.result and not one.fate]
        return [*made[:-1], *ended[-1:]]
    return made


def _in_a_tree(change: FileChange) -> list[tuple[bool, str]]:
    *folders, name = change.path.split("/")
    return [*((False, folder) for folder in folders), (True, name)]


def _texts_of(change: FileChange) -> list[Version]:
    """Return the versions that must be read to show its lines."""
    is_same = change.old and change.new and change.old.id == change.new.id
    if change.added is None or is_same:
        return []
    return [version for version in (change.old, change.new) if version]


def _opened(repo: Repo, file: File, old: Source, new: Source, wanted: Collection[int]) -> File:
    change = file.change
    made = [Edit(range(len(old.lines)), range(len(new.lines)))]
    # If every ending has changed, every line has, and the real edits would be lost among them.
    has_new_endings = bool(old.ending and new.ending) and old.ending != new.ending
    versions = _texts_of(change)
    if len(versions) == 2 and all(version.mode != SUBMODULE for version in versions):
        made = edits(repo, versions[0].id, versions[1].id, ignores_cr=has_new_endings)
    placed: dict[Spot, list[Annotation]] = {}
    for annotation in file.annotations:
        number, is_old = spot_of(repo, change, annotation) if versions else AT_THE_TOP
        kept_as = line_after(number, made) if is_old else None
        placed.setdefault((kept_as, False) if kept_as else (number, is_old), []).append(annotation)
    marked = (number for number, is_old in placed if number and not is_old)
    near = {number + step for number in marked for step in range(-CONTEXT, CONTEXT + 1)}
    lines = lines_of(old, new, made, near.union(wanted))
    shown = {(line.new or line.old, not line.new) for line in lines if line.kind != "gap"}
    for spot in sorted(placed.keys() - shown - {AT_THE_TOP}):
        placed.setdefault(AT_THE_TOP, []).extend(placed.pop(spot))
    facts = list(_facts(file, old, new, has_edits=bool(made)))
    return file._replace(lines=lines, facts=facts, placed=placed)


def _facts(file: File, old: Source, new: Source, *, has_edits: bool) -> Iterator[str]:
    change = file.change
    if change.old and change.new and change.old.id == change.new.id:
        yield "Its content is the same."
    elif file.is_an_image:
        yield "It is an image."
    elif change.added is None:
        yield "It is binary, or over 2 MB, so its lines are not shown."
    elif not old.lines and not new.lines:
        yield "It is empty."
    if old.ending and new.ending and old.ending != new.ending:
        yield f"Every line ending changed from {old.ending} to {new.ending}."
        yield "Other edits are below." if has_edits else "Nothing else did."
    elif new.ending == "CRLF" and not old.lines:
        yield "Its lines end in CRLF."
    if new.lacks_a_newline and not old.lacks_a_newline and "symbolic" not in file.mode:
        yield "It now has no newline at its end."
    elif old.lacks_a_newline and new.lines and not new.lacks_a_newline:
        yield "It now has a newline at its end."
