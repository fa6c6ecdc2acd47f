"""Learn from access times what a set-up read, as its result holds only while that is the same."""

import hashlib
import os
import re
import stat
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from loopwright.core.plan import covers
from loopwright.process.output import ends_of
from loopwright.project.built.node import local_copies

MAX_READ_FILES = 500
MAX_READ_BYTES = 256 * 1024
TOP = "."
_WORD = re.compile(r"[\w-]+")
# These take files, or their names, from the repository, and so leave no trace in the tree.
_READS_THROUGH_GIT = re.compile(
    r"\bgit\b[^\n;&|]{0,100}?[\s'\"]"
    r"(archive|show|cat-file|checkout-index|ls-files|ls-tree|grep|diff|worktree"
    r"|clone\b[^\n;&|]{0,100}?\s\"?(\./?|\$PWD))(?![\w./-])"
)
_PROSE = (".md", ".rst", ".txt")


class Inputs(NamedTuple):
    files: list[str]
    # The folders in which it matters what files there are.
    folders: list[str]
    # All that it listed. In these it matters only what packages it could find.
    searched: list[str]


class SetupWatch:
    """Make it just before the set-up runs."""

    def __init__(self, tree: Path, git_dir: Path, tracked: list[str]) -> None:
        self._tree = tree
        self._head = git_dir / "HEAD"
        self._tracked = tracked
        self._entries = _entries_by_folder(tracked)
        # We have listed these too, and a disk may record only the first access after a change.
        for path in (tree / folder for folder in self._entries):
            with suppress(OSError):
                os.utime(path, ns=(0, path.lstat().st_mtime_ns), follow_symlinks=False)

    def inputs(self, command: str, witness: Path, list_made: Callable[[], list[str]]) -> Inputs:
        """Return what it read. `list_made` lists the files that it wrote, except dependencies.

        `witness` is a file on the same disk. If reading it leaves no trace, all may have been read.
        """
        listed = [folder for folder in self._entries if _accessed_at(self._tree / folder)]
        files = self._files_read()
        witness.read_bytes()
        if not _was_read(witness) or self._reads_through_git(command, files):
            return Inputs(self._tracked, [TOP], listed)
        made = list_made()
        files += self._taken_unread(files, made)
        # Python and most installers list folders in passing. A listing that counts is written down.
        is_a_listing = bool(listed) and self._names_most_of_a_kind(listed, self._words_in(made))
        return Inputs(files, listed if is_a_listing else [], listed)

    def _files_read(self) -> list[str]:
        """Those that it linked into `node_modules` count too."""
        linked = set(local_copies(self._tree, self._tracked).values())
        return [
            path
            for path in self._tracked
            if (_was_read(self._tree / path) and not _is_read_by_git(path))
            or any(covers(source, path) for source in linked)
        ]

    def _taken_unread(self, read: list[str], made: list[str]) -> list[str]:
        """Return those that it moved, hard-linked or copied by sharing their blocks."""
        unread = self._statuses(set(self._tracked).difference(read))
        sizes = _sizes(unread)
        made_sizes = _sizes(self._statuses(made))
        shared_sizes = set(sizes.values()) & set(made_sizes.values())
        copies = {self._digest(path) for path, size in made_sizes.items() if size in shared_sizes}

        def was_taken(path: str) -> bool:
            status = unread[path]
            if status is None or (stat.S_ISREG(status.st_mode) and status.st_nlink > 1):
                return True
            return sizes.get(path) in shared_sizes and self._digest(path) in copies

        return sorted(filter(was_taken, unread))

    def _statuses(self, paths: Iterable[str]) -> dict[str, os.stat_result | None]:
        return {path: _status(self._tree / path) for path in paths}

    def _digest(self, path: str) -> bytes:
        with suppress(OSError), (self._tree / path).open("rb") as file:
            return hashlib.file_digest(file, "sha256").digest()
        return b""

    def _reads_through_git(self, command: str, files: list[str]) -> bool:
        if not _was_read(self._head):  # no git command ran
            return False
        scripts = (self._text_of(path) for path in files if not path.endswith(_PROSE))
        return any(map(_READS_THROUGH_GIT.search, chain([command], scripts)))

    def _names_most_of_a_kind(self, folders: list[str], words: set[str]) -> bool:
        kinds = defaultdict(set)
        for folder in folders:
            for name in self._entries[folder]:
                kinds[folder, os.path.splitext(name)[1]].add(_stem(name))
        return any(2 * len(stems & words) > len(stems) for stems in kinds.values())

    def _words_in(self, made: list[str]) -> set[str]:
        """Return those in the files' names and text. A link's text is where it leads."""
        words = {_stem(os.path.basename(path)) for path in made}
        for path in sorted(made, key=lambda path: path.count("/"))[:MAX_READ_FILES]:
            words.update(_WORD.findall(self._text_of(path)))
        return words

    def _text_of(self, path: str) -> str:
        file = self._tree / path
        with suppress(OSError):
            if file.is_symlink():
                return os.readlink(file)
            if file.is_file():
                return ends_of(file, MAX_READ_BYTES)[0]
        return ""


def folders_above(path: str) -> Iterator[str]:
    return map(str, PurePosixPath(path).parents)


def _entries_by_folder(paths: Iterable[str]) -> dict[str, set[str]]:
    entries: dict[str, set[str]] = defaultdict(set)
    for path in paths:
        while path:
            path, _, name = path.rpartition("/")
            entries[path or TOP].add(name)
    return entries


def _stem(name: str) -> str:
    return name.lstrip(".").partition(".")[0]


def _is_read_by_git(path: str) -> bool:
    return path.rpartition("/")[2] in (".gitignore", ".gitattributes", ".gitmodules")


def _was_read(file: Path) -> bool:
    with suppress(OSError):
        status = file.stat()
        return status.st_atime_ns > status.st_mtime_ns and not file.is_dir()
    return False


def _sizes(statuses: dict[str, os.stat_result | None]) -> dict[str, int]:
    """Return the size of each plain file that is not empty."""
    return {
        path: status.st_size
        for path, status in statuses.items()
        if status and stat.S_ISREG(status.st_mode) and status.st_size
    }


def _accessed_at(path: Path) -> int:
    status = _status(path)
    return status.st_atime_ns if status else 0


def _status(path: Path) -> os.stat_result | None:
    with suppress(OSError):
        return path.lstat()
    return None
