"""Tell what tools leave behind from new work, in a project whose `.gitignore` does not say."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from loopwright.git.disk import is_folder, names_in

# Nobody gives these names to a file of their own.
_CACHE = re.compile(
    r"__pycache__|.*\.pyc|\.(pytest|mypy|ruff)_cache|\.hypothesis|\.nyc_output|\.eslintcache"
    r"|.*\.tsbuildinfo|\.DS_Store|\.aider\.tags\.cache\.v.*|\.coverage(\..*\.(pid)?\d+\.X?\w+)?"
)
# A tool makes these beside a project's manifest. Anywhere else they are someone's fixture or docs.
_TOOL_FOLDER = re.compile(
    r"node_modules|__pypackages__|.*\.egg-info"
    r"|\.(npm|pnpm-store|next|nuxt|turbo|parcel-cache|gradle|cache|eggs|venv|tox|nox)"
)
_MANIFESTS = {
    *("package.json", "pyproject.toml", "setup.py", "setup.cfg", "tox.ini", "requirements.txt"),
    *("build.gradle", "build.gradle.kts", "settings.gradle", "settings.gradle.kts"),
}
_YARN = (".yarn/cache", ".yarn/unplugged", ".yarn/install-state.gz")
# A folder that holds all of one of these was filled by a tool, whatever it is called.
_SIGNS = (
    *({"pyvenv.cfg", "bin"}, {"pyvenv.cfg", "Scripts"}, {".rustc_info.json"}, {".loopwright-home"}),
    *({".package-lock.json"}, {".modules.yaml"}, {".yarn-state.yml"}, {".yarn-integrity"}),
)
# Many tools mark a cache with this, and a fixture may hold one too.
_CACHE_TAG = "CACHEDIR.TAG"


def is_cache(path: str) -> bool:
    """Return whether the name alone shows that a tool made it."""
    return bool(_CACHE.fullmatch(path.rstrip("/").rpartition("/")[2]))


class Untracked:
    """Untracked paths, sorted into possible work and junk.

    It starts from what `git ls-files --others --directory` lists. A folder with a tracked file
    is never listed whole, so the name of such a folder makes nothing in it junk.
    """

    def __init__(self, root: Path, listed: Iterable[str]) -> None:
        self._root = root
        # A nested repository is one path that ends in a slash.
        self.files: list[str] = []
        self.junk: list[str] = []
        # The junk that only its name speaks against. A person is told that it was left out.
        self.doubtful: list[str] = []
        paths = [path.rstrip("/") for path in listed]
        # A tool may fill a folder around a tracked file, such as a `.gitkeep`.
        filled = tuple(f"{folder}/" for folder in _filled_folders(paths))
        for path in paths:
            if path.startswith(filled):
                self.junk.append(path)
            else:
                self._sort(path)

    def _sort(self, path: str) -> None:
        place = f"{self._root}/{path}"
        inside = names_in(place) if is_folder(place) else None
        if is_cache(path) or f"/{path}".endswith(_YARN) or _shows_a_tool(inside or ()):
            self.junk.append(path)
        elif self._is_tool_folder(path) or _CACHE_TAG in (inside or ()):
            self.junk.append(path)
            if inside and "PKG-INFO" not in inside:
                self.doubtful.append(path)
        elif inside is None:
            self.files.append(path)
        elif ".git" in inside:
            self.files.append(f"{path}/")
        else:
            for name in inside:
                self._sort(f"{path}/{name}")

    def _is_tool_folder(self, path: str) -> bool:
        parent, _, name = path.rpartition("/")
        if not _TOOL_FOLDER.fullmatch(name):
            return False
        if not parent or os.path.exists(self._root / path / "PKG-INFO"):
            return True
        return not _MANIFESTS.isdisjoint(names_in(self._root / parent))


def _shows_a_tool(names: Iterable[str]) -> bool:
    present = set(names)
    return any(sign <= present for sign in _SIGNS)


def _filled_folders(paths: list[str]) -> list[str]:
    names: dict[str, list[str]] = {}
    for folder, _, name in (path.rpartition("/") for path in paths):
        names.setdefault(folder, []).append(name)
    return [folder for folder in names if folder and _shows_a_tool(names[folder])]
