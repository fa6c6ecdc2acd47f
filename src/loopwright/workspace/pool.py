"""Trees for checks, which no builder writes to."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from loopwright.workspace.config import Grounds
from loopwright.workspace.workspace import Workspace


class Pool:
    """There are only ever as many trees as were once in use together."""

    def __init__(self, grounds: Grounds) -> None:
        self._grounds = grounds
        self._lock = threading.Lock()
        self._taken: set[int] = set()

    @contextmanager
    def borrowed(self) -> Iterator[Workspace]:
        """Give a tree as its last user left it."""
        with self._lock:
            slot = next(n for n in itertools.count(1) if n not in self._taken)
            self._taken.add(slot)
        try:
            yield Workspace(self._grounds, f"check-{slot}")
        finally:
            with self._lock:
                self._taken.remove(slot)


def workspaces(grounds: Grounds) -> list[Workspace]:
    """Return every tree, also a stored run's linked worktree that only git still lists."""
    places = [*grounds.trees.glob("*.own"), *grounds.repo.worktrees()]
    names = {place.name.removesuffix(".own") for place in places if place.parent == grounds.trees}
    return [Workspace(grounds, name) for name in sorted(names)]


def remove_check_trees(grounds: Grounds) -> None:
    for space in workspaces(grounds):
        if space.path.name.startswith("check-"):
            space.remove()
