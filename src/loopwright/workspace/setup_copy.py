"""A copy of what a set-up wrote in one tree, which gives another tree the same."""

import mmap
import os
import re
import shutil
import stat
import time
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from loopwright.git.disk import delete, names_in

MAX_TEXT_BYTES = 32 * 1024 * 1024
_GIT = ".own/git/"
# What a set-up may change in the tree's repository, as one that installs hooks does.
_GITS_SETTINGS = re.compile(r"\.own/git/(config|hooks|info)(/|$)")


class Unshareable(Exception):
    """Its argument says why every tree must run the set-up for itself."""


class Entry(NamedTuple):
    mode: int
    size: int
    modified: int
    # Unlike the time of modification, this cannot be set back.
    changed: int


# By what follows the tree's path, such as `/node_modules/x` or `.own/venv`. Parents come first.
Listing = dict[str, Entry]


class Made(NamedTuple):
    """What a set-up has just done in a tree that nothing else has run in."""

    tree: Path
    # When the tree was made, in nanoseconds.
    born: int
    before: Listing
    after: Listing
    seconds: float


def listing(tree: Path, places: Iterable[Path]) -> Listing:
    """Return all that is at or under those places. Links are not followed."""
    found = {}
    pending = [str(place) for place in places]
    while pending:
        path = pending.pop()
        if os.path.basename(path) == "__pycache__" or not os.path.lexists(path):
            continue  # bytecode names its source's path, and Python makes it again
        status = os.lstat(path)
        entry = Entry(status.st_mode, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        if stat.S_ISDIR(status.st_mode):
            entry = Entry(status.st_mode, 0, 0, 0)
            pending += [f"{path}/{name}" for name in names_in(path)]
        found[path.removeprefix(str(tree))] = entry
    return found


class SetupCopy:
    def __init__(self, folder: Path, made: Made) -> None:
        tree, born, before, after, _ = made
        self._place = folder / "tree"
        self._source = tree
        self._mention = re.compile(
            rb"(trees\\?/)" + re.escape(tree.name.encode()) + rb"(?![\w-]|\.\d)"
        )
        written = {name: entry for name, entry in after.items() if before.get(name) != entry}
        written.pop(f"{_GIT}index", None)
        self._written = written
        self._deleted = [name for name in before if name not in after]
        # What it found there. Only a copy from the checkout has the same stamp in every tree.
        self._found = {
            name: entry if entry.modified < born else None
            for name, entry in after.items()
            if name not in written and not name.startswith(_GIT)
        }
        self._naming_the_tree: set[str] = set()
        self._sealed: Listing = {}

    def save(self, own_files: Collection[str], deadline: float) -> None:
        """Make the copy, or raise Unshareable. `own_files` are those in no dependency's folder."""
        self._place.mkdir(parents=True)
        for name, entry in self._written.items():
            if name.startswith(_GIT) and not _GITS_SETTINGS.match(name):
                raise Unshareable("it works in the tree's repository")
            if time.monotonic() > deadline:
                raise Unshareable("that is quicker than copying its result")
            source = f"{self._source}{name}"
            if stat.S_ISLNK(entry.mode):
                self._note_mentions(name, os.fsencode(os.readlink(source)), is_own=True)
            elif stat.S_ISREG(entry.mode) and entry.size:
                self._scan(name, source, is_own=name[1:] in own_files)
            elif not (stat.S_ISREG(entry.mode) or stat.S_ISDIR(entry.mode)):
                continue
            os.makedirs(os.path.dirname(f"{self._place}{name}"), exist_ok=True)
            if not stat.S_ISDIR(entry.mode):
                shutil.copyfile(source, f"{self._place}{name}", follow_symlinks=False)
        self._sealed = self._as_it_is()

    def fits(self, tree: Path) -> bool:
        """Whether the copy is untouched, and the tree has all that the set-up found and left."""
        if self._as_it_is() != self._sealed:
            return False
        # A link would lead our writes out of the tree.
        folders = {os.path.dirname(f"{tree}{name}") for name in (*self._written, *self._deleted)}
        if any(os.path.realpath(folder) != folder for folder in folders):
            return False
        return all(_is_like(f"{tree}{name}", entry) for name, entry in self._found.items())

    def put_in(self, tree: Path) -> None:
        for name in self._deleted:
            delete(Path(f"{tree}{name}"))
        # One time for all, later than the checkout's, so that `make` finds nothing to do again.
        now = time.time_ns()
        for name, entry in self._written.items():
            target = f"{tree}{name}"
            if stat.S_ISDIR(entry.mode):
                if os.path.isfile(target):
                    os.unlink(target)
                os.makedirs(target, exist_ok=True)
            elif stat.S_ISLNK(entry.mode) or stat.S_ISREG(entry.mode):
                delete(Path(target))
                os.makedirs(os.path.dirname(target), exist_ok=True)
                self._put(name, target, tree.name)
                os.utime(target, ns=(now, now), follow_symlinks=False)

    def _put(self, name: str, target: str, tree_name: str) -> None:
        def renamed(data: bytes) -> bytes:
            return self._mention.sub(lambda found: found[1] + tree_name.encode(), data)

        source = f"{self._place}{name}"
        mode = self._written[name].mode
        if stat.S_ISLNK(mode):
            os.symlink(renamed(os.fsencode(os.readlink(source))), target)
            return
        if name in self._naming_the_tree:
            Path(target).write_bytes(renamed(Path(source).read_bytes()))
        else:
            shutil.copyfile(source, target)
        os.chmod(target, stat.S_IMODE(mode))

    def _scan(self, name: str, source: str, *, is_own: bool) -> None:
        with (
            open(source, "rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data,
        ):
            if data.find(self._source.name.encode()) < 0:
                return
            if len(data) <= MAX_TEXT_BYTES and data.find(b"\0") < 0:
                self._note_mentions(name, data[:], is_own=is_own)
            elif is_own or self._mention.search(data):
                raise Unshareable(f"{_shown(name)} is not text, and names its tree")

    def _note_mentions(self, name: str, text: bytes, *, is_own: bool) -> None:
        """The tree's path can be rewritten. Its bare name may be that of a database, say."""
        rest, mentions = self._mention.subn(b"", text)
        if is_own and self._source.name.encode() in rest:
            raise Unshareable(f"{_shown(name)} holds the name of its tree")
        if mentions:
            self._naming_the_tree.add(name)

    def _as_it_is(self) -> Listing:
        return listing(self._place.parent, [self._place.parent])


def _is_like(path: str, entry: Entry | None) -> bool:
    try:
        status = os.lstat(path)
    except OSError:
        return False
    if entry is None or stat.S_ISDIR(entry.mode):
        return True
    return (status.st_size, status.st_mtime_ns) == (entry.size, entry.modified)


def _shown(name: str) -> str:
    return name.partition("/")[2]
