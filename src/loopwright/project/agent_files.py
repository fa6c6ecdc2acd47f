"""The files by which a project sets up its agents, from where no builder has changed them."""

import posixpath
from contextlib import suppress
from pathlib import Path

from loopwright.errors import Refused
from loopwright.git.trees import Tree
from loopwright.project.files import read_text

_LINK = "120000"


class AgentFiles:
    """A file that is missing, or cannot be read, is empty."""

    def __init__(self, root: Path | None = None, base: Tree | None = None) -> None:
        self.root = root
        self._base = base
        # Each is read once, before a builder in place could change it.
        self._read: dict[str, str] = {}

    def shared(self, path: str) -> str:
        """Return the text of a file of the base, or of the file that it links to."""
        if self._base is None:
            return self._on_disk(path)
        entry = self._base.entries.get(path)
        if entry and entry.mode == _LINK:
            path = posixpath.normpath(posixpath.join(path, "..", self._base.text(path)))
        return self._base.text(path)

    def personal(self, path: str) -> str:
        """Return the text of a file that only the person's checkout has."""
        is_shared = self._base is not None and path in self._base.entries
        return "" if is_shared else self._on_disk(path)

    def shared_under(self, folder: str) -> list[str]:
        paths = self._base.entries if self._base else ()
        return [path for path in paths if path.startswith(f"{folder}/")]

    def _on_disk(self, path: str) -> str:
        if self.root and path not in self._read:
            self._read[path] = text_or_nothing(self.root / path)
        return self._read.get(path, "")


def text_or_nothing(file: Path) -> str:
    with suppress(Refused, OSError):
        return read_text(file, "the file", limit=1 << 26) if file.is_file() else ""
    return ""
