"""What a sandbox shows at the path of the user's checkout.

A path of the source shows the tree's file, or nothing, so no link, variable or script that names
the checkout can reach the checkout's code. Ignored data stays readable.
"""

import hashlib
import os
import tempfile
import zlib
from collections.abc import Collection
from pathlib import Path

from loopwright.git.disk import is_folder, names_in
from loopwright.git.junk import is_cache
from loopwright.project.checkout import Checkout
from loopwright.project.dependencies import is_carried

# Each mount slows every start. Further folders are links, which only `realpath` can tell.
MAX_MOUNTS = 100
_FOLDER, _FILE = "a folder", "a file"


def tree_mount(views: Path) -> Path:
    """Where the links lead. It is read-only, so a write to a path of the checkout is denied."""
    return views / "tree"


class CheckoutView:
    """A folder of links, to mount over the checkout, and the mounts that those lead to."""

    def __init__(self, checkout: Checkout, tree: Path, views: Path) -> None:
        self._checkout = checkout
        self._root = checkout.root
        self._tree = tree
        self._views = views
        self._real = views / f"checkout-{zlib.crc32(os.fsencode(checkout.root)):08x}"

    def mounts(self, others: Collection[Path]) -> dict[Path, Path]:
        """Return what to show at each place. Further mounts will follow at the `others`."""
        data = [path for path in (".git", *self._checkout.extras) if self._is_data(path)]
        folders = sorted((path for path in data if is_folder(self._root / path)), key=_depth)
        asked = {str(path.relative_to(self._root)) for path in others if self._root in path.parents}
        bound = {*folders[:MAX_MOUNTS], *_holders(asked, set(data))}
        found = {tree_mount(self._views): self._tree, self._real: self._root}
        for place in found:
            place.mkdir(parents=True, exist_ok=True)
        found[self._root] = self._made(self._layout({*data, *bound}, bound))
        return found | {self._root / path: self._root / path for path in bound}

    def second_places(self, paths: Collection[Path]) -> list[tuple[Path, Path]]:
        """Pair each of these paths that is in the checkout with the other place that shows it."""
        inside = (path for path in paths if self._root in path.parents)
        return [(path, self._real / path.relative_to(self._root)) for path in inside]

    def _is_data(self, path: str) -> bool:
        """What a tree gets a copy of was built from the source, or holds links to it."""
        is_code = is_cache(path) or is_carried(path) or path in self._checkout.builds
        return not is_code and os.path.lexists(self._root / path)

    def _layout(self, places: set[str], bound: set[str]) -> dict[str, str]:
        """Return what each path is: a folder, a file to mount on, or a link to that target."""
        parents = {str(parent) for path in places for parent in Path(path).parents} | {"."}
        layout = {}
        for parent in parents:
            for name in names_in(self._tree / parent):
                path = os.path.normpath(f"{parent}/{name}")
                layout[path] = str(tree_mount(self._views) / path)
        for path in self._checkout.builds:  # a check may be about to build the tree's
            if str(Path(path).parent) in parents:
                layout[path] = str(tree_mount(self._views) / path)
        for path in places:
            if path in bound:
                layout[path] = _FOLDER if (self._root / path).is_dir() else _FILE
            elif (self._root / path).is_symlink():
                layout[path] = os.path.join(".", os.readlink(self._root / path))
            else:
                layout[path] = str(self._real / path)
        return layout | dict.fromkeys(parents, _FOLDER)

    def _made(self, layout: dict[str, str]) -> Path:
        """A process may be using an earlier layout, so each has a folder of its own."""
        entries = sorted(layout.items())
        folder = self._views / hashlib.sha256(ascii(entries).encode()).hexdigest()[:16]
        if not folder.exists():
            draft = Path(tempfile.mkdtemp(dir=self._views))
            for path, kind in entries:
                if kind == _FOLDER:
                    (draft / path).mkdir(exist_ok=True)
                elif kind == _FILE:
                    (draft / path).touch()
                else:
                    (draft / path).symlink_to(kind)
            draft.replace(folder)
        return folder


def _holders(asked: set[str], data: set[str]) -> set[str]:
    """Return what must be real, and no link, for the asked paths to be mounted on."""
    found = set()
    for path in asked:
        above = (str(parent) for parent in Path(path).parents if str(parent) in data)
        found.add(next(above, path))
    return found


def _depth(path: str) -> int:
    return path.count("/")
