"""Pair the files that a change removed with the files that it added."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product

from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.renames.mapping import stem_of, words_in

MIN_LIKENESS = 0.5
# Past this many pairs, only files of one name are compared.
MAX_PAIRS = 10_000


def moved_files(edits: list[Edit]) -> dict[str, str]:
    """Return the new path of each removed file that an added one resembles."""
    gone = {e.path: words_in(e.old_text) for e in edits if e.old and not e.new_id}
    come = {e.path: words_in(e.new_text) for e in edits if e.new and not e.old_id}
    are_few = len(gone) * len(come) <= MAX_PAIRS
    ranked = []
    for old, new in product(gone, come):
        same_name = posixpath.basename(old) == posixpath.basename(new)
        if language_of(old) == language_of(new) and (are_few or same_name):
            score = likeness(Counter(gone[old]), Counter(come[new]))
            if score >= MIN_LIKENESS:
                near = likeness(Counter(old.split("/")), Counter(new.split("/")))
                ranked.append((-score - near / 2, old, new))
    moved: dict[str, str] = {}
    for _, old, new in sorted(ranked):
        if old not in moved and new not in moved.values():
            moved[old] = new
    return moved


def moved_folders(change: TreeDiff, moved: Mapping[str, str]) -> dict[str, str]:
    """Return the new path of each folder that is gone because its files moved."""
    remaining = {folder for path in change.new.entries for folder in _folders_of(path)}
    folders = {}
    for old, new in moved.items():
        for was, now in zip(_folders_of(old), _folders_of(new), strict=False):
            if was not in remaining:
                folders[was] = now
            if posixpath.basename(was) != posixpath.basename(now):
                break
    return folders


def carried_along(change: TreeDiff, folders: Mapping[str, str]) -> dict[str, str]:
    """Return the new path of each file that went with its folder."""
    carried = {}
    for path in change.paths:
        folder = next((folder for folder in _folders_of(path) if folder in folders), None)
        if folder is None:
            continue
        new = folders[folder] + path.removeprefix(folder)
        is_added = new in change.new.entries and new not in change.old.entries
        if is_added and change.role(new) == change.role(path):
            carried[path] = new
    return carried


def module_names(paths: Mapping[str, str]) -> Iterator[tuple[str, str]]:
    """Yield the old and the new name of each file or folder whose name changed."""
    for old, new in paths.items():
        if stem_of(old) != stem_of(new):
            yield stem_of(old), stem_of(new)


def language_of(path: str) -> str | None:
    grammar = grammar_of(path)
    return "javascript" if grammar in ("typescript", "tsx") else grammar


def likeness(old: Counter[str], new: Counter[str]) -> float:
    """Return the share of their items that the two have in common, from 0 to 1."""
    total = old.total() + new.total()
    return 2 * (old & new).total() / total if total else 1.0


def _folders_of(path: str) -> Iterator[str]:
    """Yield the folders above a path, from the nearest."""
    while path := posixpath.dirname(path):
        yield path
