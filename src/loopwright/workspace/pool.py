"""Trees for checks, which no builder writes to."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.workspace import Workspace


class Pool:
    """There are only ever as many trees as were once in use together."""

    def __init__(self, workspace_config: WorkspaceConfig) -> None:
        self._workspace_config = workspace_config
        self._lock = threading.Lock()
        self._taken: set[int] = set()

    @contextmanager
    def borrowed(self) -> Iterator[Workspace]:
        """Give a tree as its last user left it."""
        with self._lock:
            slot = next(n for n in itertools.count(1) if n not in self._taken)
            self._taken.add(slot)
        try:
            yield Workspace(self._workspace_config, f"check-{slot}")
        finally:
            with self._lock:
                self._taken.remove(slot)


def workspaces(workspace_config: WorkspaceConfig) -> list[Workspace]:
    """Return every tree, also a stored run's linked worktree that only git still lists."""
    places = [*workspace_config.trees.glob("*.own"), *workspace_config.repo.worktrees()]
    names = {
        place.name.removesuffix(".own")
        for place in places
        if place.parent == workspace_config.trees
    }
    return [Workspace(workspace_config, name) for name in sorted(names)]


def remove_check_trees(workspace_config: WorkspaceConfig) -> None:
    for space in workspaces(workspace_config):
        if space.path.name.startswith("check-"):
            space.remove()
