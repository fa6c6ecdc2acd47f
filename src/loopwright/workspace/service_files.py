"""Tell the files that a builder's services make from the builder's own."""

import json
from contextlib import suppress
from pathlib import Path

from loopwright.git.disk import names_in
from loopwright.git.worktree import Worktree

# A folder that holds one of these is a database's, with all that is written there later.
_DATABASE_FILES = {"PG_VERSION", "WiredTiger", "ibdata1", "appendonlydir", "CURRENT", ".minio.sys"}


class ServiceFiles:
    """A tree's untracked files, as they were when this was made."""

    def __init__(self, files: Worktree, extras: list[str], loose: list[str]) -> None:
        self._files = files
        self._extras = set(extras)
        self._loose = set(loose)

    @classmethod
    def note(cls, files: Worktree, record: Path) -> "ServiceFiles":
        """Look at the tree, and keep the answer in case this process is killed."""
        found = (list(files.extras()), list(files.loose()))
        record.write_text(json.dumps(found), encoding="ascii")
        return cls(files, *found)

    @classmethod
    def noted(cls, files: Worktree, record: Path) -> "ServiceFiles | None":
        with suppress(OSError, ValueError):
            return cls(files, *json.loads(record.read_bytes()))
        return None

    def made_since(self) -> set[str]:
        """Return the new files, and the new folders in which no builder would put work."""
        files = self._files
        new = set(files.loose()) - self._loose
        committable = {
            str(parent) for path in files.untracked().files for parent in Path(path).parents
        }
        folders = {path.rstrip("/") for path in set(files.extras()) - self._extras} - committable
        parents = {str(Path(path).parent) for path in new} - {"."}
        folders |= {
            one for one in parents if _DATABASE_FILES.intersection(names_in(files.path / one))
        }
        return folders | {path for path in new if folders.isdisjoint(map(str, Path(path).parents))}


def last_changed(path: Path) -> float:
    with suppress(OSError):
        return path.lstat().st_ctime
    return 0


def discard(files: Worktree, paths: list[str]) -> None:
    """Delete these, and the folders that they leave empty."""
    for path in paths:
        files.discard(path)
        with suppress(OSError):
            for parent in Path(path).parents[:-1]:
                (files.path / parent).rmdir()
