"""The difference between two commits, as the rules want to read it."""

from collections import Counter
from collections.abc import Iterable, Sequence
from functools import cached_property

from loopwright.formats.text import decode
from loopwright.git.trees import Tree
from loopwright.guard.config.scripts import Scripts
from loopwright.guard.file_kinds import Role, grammar_of, is_code, role_of, shadows_a_tool

MAX_FILE_BYTES = 2 * 1024 * 1024


class Edit:
    """One file, before and after the change.

    A side is None where the file is absent, binary or too large. Its id is "" if absent.
    """

    def __init__(
        self, path: str, ids: tuple[str, str], old: bytes | None, new: bytes | None
    ) -> None:
        self.path = path
        self.old_id, self.new_id = ids
        self.old = _as_utf8(old)
        self.new = _as_utf8(new)

    @cached_property
    def old_text(self) -> str:
        return (self.old or b"").decode()

    @cached_property
    def new_text(self) -> str:
        return (self.new or b"").decode()

    @cached_property
    def added_lines(self) -> list[tuple[int, str]]:
        return _only_in(self.new_text, self.old_text)

    @cached_property
    def removed_lines(self) -> list[tuple[int, str]]:
        return _only_in(self.old_text, self.new_text)


class TreeDiff:
    def __init__(
        self, old: Tree, new: Tree, commands: Sequence[str] = (), test_files: Iterable[str] = ()
    ) -> None:
        """`commands` are the checks, and `test_files` is where their runners found tests."""
        self.old = old
        self.new = new
        self.commands = commands
        self._test_files = set(test_files)
        self.paths = sorted({path for path, _ in old.entries.items() ^ new.entries.items()})

    def since(self, old: Tree) -> "TreeDiff":
        """Return the same change, measured from another base."""
        return TreeDiff(old, self.new, self.commands, self._test_files)

    @cached_property
    def scripts(self) -> tuple[Scripts, Scripts]:
        return Scripts(self.old), Scripts(self.new)

    @cached_property
    def check_scripts(self) -> set[str]:
        return {
            path for side in self.scripts for c in self.commands for path in side.files_behind(c)
        }

    def role(self, path: str) -> Role:
        role = role_of(path)
        if role == "source" and path in self._test_files:
            return "test"
        if (tool := shadows_a_tool(path)) and not any(
            shadows_a_tool(p) == tool for p in self.old.entries
        ):
            return "config"
        return "script" if role in ("source", "data") and path in self.check_scripts else role

    @cached_property
    def edits(self) -> list[Edit]:
        """Return an edit for each changed file that some rule reads."""
        paths = [path for path in self.paths if is_code(path) or self.role(path) != "source"]
        old, new = (tree.read(paths, MAX_FILE_BYTES) for tree in (self.old, self.new))
        return [
            Edit(p, (self.old.id_of(p), self.new.id_of(p)), old.get(p), new.get(p)) for p in paths
        ]

    def edit_of(self, path: str) -> Edit:
        """Return the edit of any changed file, also of one that no rule reads otherwise."""
        old = self.old.read([path], MAX_FILE_BYTES).get(path)
        new = self.new.read([path], MAX_FILE_BYTES).get(path)
        return Edit(path, (self.old.id_of(path), self.new.id_of(path)), old, new)

    def of_role(self, *roles: Role) -> list[Edit]:
        return [edit for edit in self.edits if self.role(edit.path) in roles]

    @cached_property
    def untouched_tests(self) -> dict[str, bytes]:
        changed = set(self.paths)
        paths = [
            p
            for p in self.new.entries
            if grammar_of(p) and p not in changed and role_of(p) == "test"
        ]
        return self.new.read(paths, MAX_FILE_BYTES)


def _as_utf8(data: bytes | None) -> bytes | None:
    """Return a file's content as UTF-8, or None if it is absent or not text."""
    if data is None:
        return None
    try:
        return decode(data, strict=False).encode()
    except ValueError:
        return None


def _only_in(text: str, other: str) -> list[tuple[int, str]]:
    """Return the numbered lines of `text` that `other` lacks, at any place or indentation."""
    spare = Counter(line.strip() for line in other.split("\n"))
    found = []
    for number, line in enumerate(text.split("\n"), 1):
        spare[line.strip()] -= 1
        if spare[line.strip()] < 0 and line.strip():
            found.append((number, line))
    return found
