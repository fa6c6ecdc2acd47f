"""Give each tree its own of the build caches that are keyed by path or time.

Shared, such a cache answers for one tree with what another built. Those that are keyed by
content, such as Go's, pip's and ccache, stay shared.
"""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from loopwright.formats.limits import load_toml
from loopwright.git.disk import names_in

# These hold what is worth keeping from one commit to the next: Cargo sees every changed file.
_CARGO = ("CARGO_TARGET_DIR", "CARGO_BUILD_TARGET_DIR", "CARGO_BUILD_BUILD_DIR")
_CARGOS_OWN = re.compile(r"^\.|-[0-9a-f]{16}\b")
_CARGO_KEYS = {"target-dir": "CARGO_TARGET_DIR", "build-dir": "CARGO_BUILD_BUILD_DIR"}
# These are emptied for each commit, as they miss an edit of the same size in the same second.
_PER_COMMIT = ("PYTHONPYCACHEPREFIX", "MYPY_CACHE_DIR", "RUFF_CACHE_DIR")
# These hold an installed project, and last as long as the tree's other dependencies.
_PER_TREE = ("UV_PROJECT_ENVIRONMENT", "TOX_WORK_DIR", "MIX_BUILD_ROOT", "MIX_BUILD_PATH")


class BuildCaches:
    def __init__(self, tree: Path, own: Path) -> None:
        self._tree = tree
        self.folder = own / "caches"
        self.cargo = self.folder / "cargo"
        self.per_commit = self.folder / "commit"

    def variables(self, env: Mapping[str, str], folder: str) -> dict[str, str]:
        """Return a place of the tree's own for each cache that would be outside it."""
        chosen = _from_cargo_config(env, self._tree / folder) | dict(env)
        places = dict.fromkeys(_CARGO, self.cargo)
        places |= {name: self.per_commit / name.lower() for name in _PER_COMMIT}
        places |= {name: self.folder / name.lower() for name in _PER_TREE}
        return {
            name: str(place)
            for name, place in places.items()
            if chosen.get(name) and self._is_outside(chosen[name], folder)
        }

    def _is_outside(self, value: str, folder: str) -> bool:
        return not Path(os.path.normpath(self._tree / folder / value)).is_relative_to(self._tree)


def cargo_targets(tree: Path, extras: Iterable[str]) -> list[str]:
    """Return those of a tree's untracked folders that Cargo builds in."""
    folders = (path.rstrip("/") for path in extras if path.endswith("/"))
    return [
        path
        for path in folders
        if os.path.exists((tree / path).with_name("Cargo.toml"))
        and (
            path.rpartition("/")[2] == "target" or os.path.exists(tree / path / ".rustc_info.json")
        )
    ]


def cargo_products(target: Path) -> list[Path]:
    """Return the programs and libraries that Cargo has put under their plain names.

    It never deletes one that the source no longer builds, and puts a fresh one back at once.
    """
    locks = (*target.glob("*/.cargo-lock"), *target.glob("*/*/.cargo-lock"))
    folders = [folder for lock in locks for folder in (lock.parent, lock.with_name("examples"))]
    files = (folder / name for folder in folders for name in names_in(folder))
    return [file for file in files if file.is_file() and not _CARGOS_OWN.search(file.name)]


def _from_cargo_config(env: Mapping[str, str], cwd: Path) -> dict[str, str]:
    """Return the folders that Cargo's config files choose. The nearest file wins."""
    home = Path(env.get("CARGO_HOME") or Path(env.get("HOME", "/"), ".cargo"))
    found = {}
    for folder in (home, *(place / ".cargo" for place in reversed((cwd, *cwd.parents)))):
        for file in (folder / "config.toml", folder / "config"):
            with suppress(OSError, ValueError, RecursionError, AttributeError, TypeError):
                build = load_toml(file.read_text(encoding="utf-8-sig")).get("build", {})
                for key in _CARGO_KEYS.keys() & build.keys():
                    # A template such as {cargo-cache-home} is outside, wherever the file is.
                    place = "/" if build[key].startswith("{cargo") else folder.parent / build[key]
                    found[_CARGO_KEYS[key]] = str(place)
    return found
