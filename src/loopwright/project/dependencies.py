"""Give a new worktree what git does not carry. Always copies: an agent may write to them."""

import fcntl
import glob
import os
import shutil
import sys
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

FICLONE = 0x40049409
# What an editable install builds into the source folder.
_BUILT = (".so", ".dylib", ".egg-info", "/_version.py", "/version.py", "/__version__.py")


def named_files(checkout: Path, patterns: Iterable[str]) -> list[str]:
    """What the `copy` setting matches in the checkout."""
    found = []
    for pattern in patterns:
        literal = os.path.lexists(checkout / pattern)
        matches = glob.iglob(pattern, root_dir=checkout, recursive=True, include_hidden=True)
        found += [pattern] if literal else sorted(matches)
    return [path.rstrip("/") for path in found if path.split("/")[0] != ".git"]


def is_named(path: str, patterns: Iterable[str]) -> bool:
    """Whether the `copy` setting covers the path."""
    parts = path.rstrip("/").split("/")
    places = ["/".join(parts[: depth + 1]) for depth in range(len(parts))]
    return any(
        place == pattern or fnmatchcase(place, pattern) or fnmatchcase(f"/{place}", pattern)
        for pattern in patterns
        for place in places
        if "**" in pattern or place.count("/") == pattern.count("/")
    )


def node_modules(checkout: Path, tracked: Sequence[str]) -> list[str]:
    manifests = (path.rpartition("/") for path in tracked)
    folders = {"", *(folder + slash for folder, slash, name in manifests if name == "package.json")}
    found = (folder + "node_modules" for folder in sorted(folders))
    return [path for path in found if (checkout / path).is_dir()]


def built_files(extras: Iterable[str]) -> list[str]:
    return [path for path in extras if f"/{path}".endswith(_BUILT)]


def carry(paths: Iterable[str], checkout: Path, tree: Path) -> None:
    """Copy each path, but never over what the worktree has, or through a link that leaves it."""
    for path in paths:
        source, target = checkout / path, tree / path
        if source.exists() and target.parent.resolve().is_relative_to(tree):
            target.parent.mkdir(parents=True, exist_ok=True)
            _copy(str(source.resolve()), str(target), checkout, tree)


def _copy(source: str, target: str, checkout: Path, tree: Path) -> None:
    if os.path.isdir(source) and not os.path.islink(source):
        if os.path.islink(target) or os.path.isfile(target):
            return
        os.makedirs(target, exist_ok=True)
        for name in os.listdir(source):
            _copy(os.path.join(source, name), os.path.join(target, name), checkout, tree)
    elif os.path.lexists(target):
        return
    elif os.path.islink(source):
        os.symlink(_relinked(source, checkout, tree), target)
    elif os.path.isfile(source):
        _clone(source, target)


def _relinked(link: str, checkout: Path, tree: Path) -> str:
    """A link to a workspace package must lead to the worktree's copy of it."""
    written = os.readlink(link)
    leads_to = Path(os.path.normpath(os.path.join(os.path.dirname(link), written)))
    if not os.path.isabs(written) and "node_modules" in leads_to.parts:
        return written
    real = leads_to.parent.resolve() / leads_to.name
    return str(tree / real.relative_to(checkout) if real.is_relative_to(checkout) else leads_to)


def _clone(source: str, target: str) -> None:
    """Share the blocks on a disk that can."""
    try:
        if sys.platform != "linux":
            raise OSError
        with open(source, "rb") as old, open(target, "wb") as new:
            fcntl.ioctl(new, FICLONE, old.fileno())
    except OSError:
        shutil.copyfile(source, target)
    shutil.copystat(source, target)
