"""Read the files that people write."""

import os
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from loopwright.core.plan import MAX_GOAL_BYTES
from loopwright.errors import Refused
from loopwright.formats.text import decode

if TYPE_CHECKING:
    from loopwright.git.trees import Tree

STDIN = Path("-")


def read_text(path: Path, what: str, limit: int = MAX_GOAL_BYTES) -> str:
    """Return the text of a file that a person named.

    `-` is stdin. Reading stops just past the limit, so an endless file is refused at once.
    """
    source = "on stdin" if path == STDIN else f"in {path}"
    try:
        with open(
            sys.stdin.fileno() if path == STDIN else path, "rb", closefd=path != STDIN
        ) as file:
            data = file.read(limit + 1)
    except (OSError, AttributeError) as error:
        reason = getattr(error, "strerror", "it is closed")
        raise Refused(f"cannot read {what} {source}: {reason}.", "Check the path.") from error
    if len(data) > limit:
        size = f"{limit >> 20} MB" if limit >> 20 else f"{limit >> 10} KB"
        raise Refused(f"{what} {source} is over the limit of {size}.", "Shorten it.")
    try:
        return decode(data)
    except ValueError as error:
        raise Refused(f"cannot read {what} {source}: {error}.", "Save it as UTF-8.") from error


def find_file(folder: Path, name: str) -> Path | None:
    """The file of that name, in any letter case."""
    try:
        found = sorted(path for path in folder.iterdir() if path.name.lower() == name)
    except OSError:
        return None
    if len(found) > 1:
        names = " and ".join(path.name for path in found)
        raise Refused(f"{folder} holds both {names}.", "Keep one of them.")
    return found[0] if found else None


def inside_path(text: str, what: str) -> str:
    """A path within the repository, in the form that git gives it."""
    parts = [part for part in text.strip().split("/") if part not in ("", ".")]
    outside = text.strip().startswith(("/", "~")) or {"..", ".git"} & set(parts)
    if outside or not text.strip() or "\0" in text:
        raise Refused(
            f"{what}: {text!r} is not a path inside the repository.",
            "Give it from the repository's root, such as src/api.",
        )
    return "/".join(parts) or "."


def inside_folder(text: str, what: str) -> str:
    """The same for a folder to work in. The root is the empty string."""
    folder = inside_path(text.replace("\\", "/"), what) if text.strip() else "."
    return "" if folder == "." else folder


class ProjectFiles:
    """A project's files, in any letter case: as a commit has them, or else as the checkout does."""

    def __init__(self, root: Path, tree: "Tree | None" = None, folder: str = "") -> None:
        """With `folder`, paths are from that folder of the project."""
        self.root = root / folder
        self._tree = tree
        prefix = f"{folder}/" if folder else ""
        inside = (path for path in (tree.entries if tree else ()) if path.startswith(prefix))
        self._committed = {path.removeprefix(prefix).lower(): path for path in inside}

    def under(self, folder: str) -> "ProjectFiles":
        return ProjectFiles(self.root, self._tree, folder)

    def has(self, *paths: str) -> bool:
        return any(path.lower() in self._committed or self._on_disk(path) for path in paths)

    def names_in(self, folder: str) -> list[str]:
        prefix = f"{folder}/".lstrip("/")
        committed = (
            p.removeprefix(prefix).partition("/")[0]
            for p in self._committed
            if p.startswith(prefix)
        )
        place = self._on_disk(folder) if folder else self.root
        listed = os.listdir(place) if place and place.is_dir() and not self._tree else ()
        return sorted({*committed, *(name.lower() for name in listed)})

    def text(self, path: str) -> str:
        """Return a file's text, or nothing if there is no such file."""
        if self._tree and (name := self._committed.get(path.lower())):
            try:
                return decode(self._tree.read([name], MAX_GOAL_BYTES).get(name, b"\0"))
            except ValueError as error:
                cause = f"cannot read {name} in the base: it is over 2 MB, or {error}."
                raise Refused(cause, "Save it as UTF-8.") from error
        file = self._on_disk(path)
        return read_text(file, "the config") if file else ""

    def hint(self, path: str) -> str:
        """Return a file's text, or nothing if it cannot be read, as it only informs a guess."""
        with suppress(Refused):
            return self.text(path)
        return ""

    def _on_disk(self, path: str) -> Path | None:
        place: Path | None = self.root
        for part in path.lower().split("/"):
            place = place and find_file(place, part)
        return place
