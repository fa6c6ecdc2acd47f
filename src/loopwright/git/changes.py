"""A change as a person reviews it: file by file, with renames, and line by line."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from loopwright.git.call import Git
from loopwright.git.repo import Repo

SUBMODULE = "160000"
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


class Version(NamedTuple):
    """A file on one side of a change."""

    path: str
    mode: str
    id: str


class FileChange(NamedTuple):
    """A new file has no `old`, a deleted one no `new`, and a binary one no line counts."""

    old: Version | None
    new: Version | None
    added: int | None
    removed: int | None

    @property
    def path(self) -> str:
        version = self.new or self.old
        assert version
        return version.path

    @property
    def renamed_from(self) -> str:
        return self.old.path if self.old and self.old.path != self.path else ""

    @property
    def name(self) -> str:
        """Its path, or both paths if it was renamed."""
        return f"{self.renamed_from} => {self.path}" if self.renamed_from else self.path

    @property
    def size(self) -> str:
        return "binary" if self.added is None else f"+{self.added} -{self.removed}"


class Edit(NamedTuple):
    """Lines that were replaced by others. They are counted from 0, and either may be empty."""

    old: range
    new: range


def file_changes(repo: Repo, old: str, new: str, largest: int = 1 << 29) -> list[FileChange]:
    """Compare two trees. A file over `largest` bytes counts as binary."""
    git = Git(repo.root, f"core.bigFileThreshold={largest}")
    fields = iter(git.fields("diff-tree", "-r", "--find-renames", "--raw", "--numstat", old, new))
    # Git lists every file's versions, and then every file's counts.
    versions = []
    counts = []
    for field in fields:
        if field.startswith(":"):
            old_mode, new_mode, old_id, new_id, status = field[1:].split()
            before = Version(next(fields), old_mode, old_id)
            after = Version(next(fields) if status[0] == "R" else before.path, new_mode, new_id)
            versions.append((None if status == "A" else before, None if status == "D" else after))
            continue
        added, removed, path = field.split("\t", 2)
        if not path:  # the two paths of a rename follow
            next(fields)
            next(fields)
        counts.append((None, None) if added == "-" else (int(added), int(removed)))
    return [FileChange(*both, *count) for both, count in zip(versions, counts, strict=True)]


def contents(repo: Repo, versions: Iterable[Version]) -> dict[str, bytes]:
    """Return, by id, what each holds. A submodule holds one line, which names its commit."""
    modes = {version.id: version.mode for version in versions}
    found = {id_: f"commit {id_}\n".encode() for id_, mode in modes.items() if mode == SUBMODULE}
    return found | repo.blobs([id_ for id_ in modes if id_ not in found])


def edits(repo: Repo, old_id: str, new_id: str, *, ignores_cr: bool = False) -> list[Edit]:
    """Compare two blobs line by line."""
    flags = ["--no-ext-diff", "--no-textconv", "--no-color", "--text"]
    flags += ["--unified=0", "--inter-hunk-context=0"]
    if ignores_cr:
        flags.append("--ignore-cr-at-eol")
    hunks = _HUNK.findall(repo.git.raw("diff", *flags, old_id, new_id))
    return [Edit(_lines(*hunk[:2]), _lines(*hunk[2:])) for hunk in hunks]


def line_after(number: int, made: list[Edit]) -> int | None:
    """Return the number that a line has after these edits, or None if they replaced it."""
    shift = 0
    for edit in made:
        if number - 1 in edit.old:
            return None
        if edit.old.stop < number:
            shift = edit.new.stop - edit.old.stop
    return number + shift


def _lines(first: bytes, count: bytes) -> range:
    """Where a side has no lines, git names the line before the place."""
    size = int(count or 1)
    start = int(first) - 1 if size else int(first)
    return range(start, start + size)
