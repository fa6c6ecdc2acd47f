"""Give a new worktree what git does not carry. Always copies: an agent may write to them."""

import glob
import os
import re
import shutil
import stat
import sys
from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path

from loopwright.git.disk import names_in
from loopwright.git.repo import Repo
from loopwright.system import (
    share_blocks,
)

_BINARY = re.compile(r"\.(so(\.\d+)*|dylib)$")
_BUILD_FOLDERS = ("build", "dist", "target", ".next")
# What else an editable install builds into the source folder.
_METADATA = (".egg-info", "/_version.py", "/version.py", "/__version__.py")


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
    return [path for path in found if os.path.isdir(checkout / path)]


def is_binary(path: str) -> bool:
    return bool(_BINARY.search(path))


def is_built(path: str) -> bool:
    """Return whether an install builds such a file into the source folder."""
    return is_binary(path) or f"/{path}".endswith(_METADATA)


def is_build_output(root: Path, path: str) -> bool:
    """Return whether an untracked path of a checkout holds what was built from its source."""
    if path.rpartition("/")[2] not in _BUILD_FOLDERS:
        return False
    # An editable install by Meson or scikit-build imports from there. That is a product's affair.
    return not any(name.startswith("cp3") for name in names_in(root / path))


def is_carried(path: str) -> bool:
    """Return whether a worktree has its own of this untracked path, with no `copy` setting."""
    return is_built(path) or path.rpartition("/")[2] == "node_modules"


def only_in_checkout(output: str, repo: Repo, tree: Path) -> str | None:
    """An ignored file that a failure names, which the checkout has and the worktree lacks."""
    for word in re.findall(r"[\w.@/+-]{3,}", output.replace(f"{tree}/", ""))[-500:]:
        path = os.path.normpath(word.rstrip(".")[:250])
        if not path.startswith(("/", "..")) and os.path.isfile(repo.root / path):
            real = (repo.root / path).resolve()
            if not os.path.lexists(tree / path) and real.is_relative_to(repo.root):
                name = str(real.relative_to(repo.root))
                if repo.ignores(name):
                    return name
    return None


def carry(paths: Iterable[str], checkout: Path, tree: Path) -> None:
    """Copy each path, but never over what the worktree has, or through a link that leaves it."""
    copier = _Copier(checkout, tree)
    for path in paths:
        source = checkout / path
        target = tree / path
        if os.path.exists(source) and target.parent.resolve().is_relative_to(tree):
            target.parent.mkdir(parents=True, exist_ok=True)
            copier.copy(str(source.resolve()), str(target))


class _Copier:
    """`node_modules` holds tens of thousands of files, so each gets few system calls."""

    def __init__(self, checkout: Path, tree: Path) -> None:
        self._checkout = checkout
        self._tree = tree
        self._can_share_blocks = sys.platform == "linux"

    def copy(self, source: str, target: str) -> None:
        # What the user cannot read, their own checks cannot either.
        with suppress(FileExistsError, PermissionError):
            status = os.lstat(source)
            if stat.S_ISLNK(status.st_mode):
                os.symlink(self._relinked(source), target)
            elif stat.S_ISREG(status.st_mode):
                self._file(source, target, status)
            elif stat.S_ISDIR(status.st_mode) and not os.path.islink(target):
                os.makedirs(target, exist_ok=True)
                for name in os.listdir(source):
                    self.copy(f"{source}/{name}", f"{target}/{name}")

    def _file(self, source: str, target: str, status: os.stat_result) -> None:
        with open(source, "rb", buffering=0) as old, open(target, "xb") as new:
            if self._can_share_blocks:
                self._can_share_blocks = share_blocks(old.fileno(), new.fileno())
            if not self._can_share_blocks:
                shutil.copyfileobj(old, new)
                new.flush()
            os.fchmod(new.fileno(), stat.S_IMODE(status.st_mode))
            os.utime(new.fileno(), ns=(status.st_atime_ns, status.st_mtime_ns))

    def _relinked(self, link: str) -> str:
        """A link to a workspace package must lead to the worktree's copy of it."""
        written = os.readlink(link)
        leads_to = Path(os.path.normpath(os.path.join(os.path.dirname(link), written)))
        if not os.path.isabs(written) and "node_modules" in leads_to.parts:
            return written
        real = leads_to.parent.resolve() / leads_to.name
        inside = real.is_relative_to(self._checkout)
        return str(self._tree / real.relative_to(self._checkout) if inside else leads_to)
