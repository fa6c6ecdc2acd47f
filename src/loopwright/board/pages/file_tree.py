"""The files of a change as a tree, each folder with its totals."""

from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from loopwright.board.pages.diffs import File

# Below this, a path is shown whole. It bounds the recursion, here and in the template.
MAX_DEPTH = 12


class Folder(NamedTuple):
    name: str
    folders: list["Folder"]
    # Each after its path from this folder.
    files: list[tuple[str, File]]
    added: int
    removed: int


def tree_of(files: Sequence[File]) -> Folder:
    """Return the root. The files are in the order of a tree."""
    return _folder("", [(file.path, file) for file in files], 0)


def _folder(name: str, inside: list[tuple[str, File]], depth: int) -> Folder:
    folders = []
    files: list[tuple[str, File]] = []
    for first, group in groupby(inside, lambda entry: _first_folder(entry[0])):
        if first and depth < MAX_DEPTH:
            below = [(path.removeprefix(f"{first}/"), file) for path, file in group]
            folders.append(_folder(first, below, depth + 1))
        else:
            files.extend(group)
    if name and len(folders) == 1 and not files:
        return folders[0]._replace(name=f"{name}/{folders[0].name}")
    added = sum(file.change.added or 0 for _, file in inside)
    removed = sum(file.change.removed or 0 for _, file in inside)
    return Folder(name, folders, files, added, removed)


def _first_folder(path: str) -> str:
    return path.partition("/")[0] if "/" in path else ""
