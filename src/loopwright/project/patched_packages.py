"""Find edits to the packages that the user has installed, which every worktree gets."""

import base64
import hashlib
import json
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from urllib.parse import unquote, urlsplit

from loopwright.git.disk import is_folder, names_in
from loopwright.project.python import site_packages

# In an editable project, a folder whose name starts so holds none of its code.
_NOT_SOURCE = (".", "node_modules")
# Any other hidden folder at the top of `node_modules` is some tool's cache.
_NODE_STORES = (".pnpm", ".store", ".bun")


def patched_packages(env: Mapping[str, str], since: float) -> dict[str, str]:
    """Files changed since then that no installer put there, each with a digest of its content."""
    found: dict[str, str] = {}
    for site in site_packages(env):
        if fresh := [file.path for file in _python_files(site) if _changed_at(file) > since]:
            records = "".join(
                r.read_text(errors="replace") for r in site.glob("*.dist-info/RECORD")
            )
            installed = set(re.findall(r"sha256=([\w-]+)", records))
            digests = {path: _digest(path) for path in fresh}
            found |= {path: digest for path, digest in digests.items() if digest not in installed}
    return found


def last_edit(
    env: Mapping[str, str], node_modules: Sequence[Path], checkouts: Sequence[Path]
) -> float:
    """Return when a package's code last changed, be it installed or linked from another project."""

    def is_elsewhere(folder: Path) -> bool:
        return not any(map(folder.is_relative_to, checkouts))

    sites = site_packages(env)
    editables = filter(is_elsewhere, chain.from_iterable(map(_editable_projects, sites)))
    linked = filter(is_elsewhere, chain.from_iterable(map(_linked_projects, node_modules)))
    files = chain(
        *map(_python_files, sites),
        *(_python_files(folder, skips=_NOT_SOURCE) for folder in editables),
        *map(_node_files, node_modules),
        *(_files(folder, skips=_NOT_SOURCE) for folder in linked),
    )
    return max(map(_changed_at, files), default=0)


def _editable_projects(site: Path) -> Iterator[Path]:
    for record in site.glob("*.dist-info/direct_url.json"):
        origin = json.loads(record.read_bytes())
        if origin.get("dir_info", {}).get("editable"):
            folder = Path(unquote(urlsplit(origin["url"]).path))
            if folder.is_dir():
                yield folder.resolve()


def _linked_projects(node_modules: Path) -> Iterator[Path]:
    for package in chain(node_modules.glob("*"), node_modules.glob("@*/*")):
        if package.is_symlink() and package.is_dir():
            yield package.resolve()


def _python_files(folder: Path, skips: tuple[str, ...] = ()) -> Iterator[os.DirEntry[str]]:
    files = _files(folder, skips=("__pycache__", *skips))
    return (file for file in files if file.name.endswith((".py", ".pth")))


def _node_files(node_modules: Path) -> Iterator[os.DirEntry[str]]:
    for name in names_in(node_modules):
        is_a_cache = name.startswith(".") and name not in _NODE_STORES
        if not is_a_cache and is_folder(node_modules / name):
            yield from _files(node_modules / name)


def _files(folder: Path | str, skips: tuple[str, ...] = ()) -> Iterator[os.DirEntry[str]]:
    with suppress(OSError), os.scandir(folder) as entries:
        for entry in entries:
            if not entry.is_dir(follow_symlinks=False):
                if entry.is_file():
                    yield entry
            elif not entry.name.startswith(skips):
                yield from _files(entry.path, skips)


def _changed_at(file: os.DirEntry[str]) -> float:
    """Unlike the time of modification, this cannot be set back."""
    with suppress(OSError):
        return file.stat().st_ctime
    return 0


def _digest(path: str) -> str:
    digest = hashlib.sha256(Path(path).read_bytes()).digest()
    return base64.urlsafe_b64encode(digest).decode().rstrip("=")
