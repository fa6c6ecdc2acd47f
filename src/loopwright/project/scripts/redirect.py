"""Send imports that would reach the user's checkout to the worktree instead.

A copy of this is the worktree's `sitecustomize`, with a call to `install` at its end.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False  # this runs at every start of Python, where `typing` is too dear
if TYPE_CHECKING:
    from importlib.machinery import ModuleSpec
    from typing import Any


class Redirect:
    """Editable installs work in many ways. This looks only at where they would lead."""

    def __init__(self, roots: list[str], tree: str, spared: list[str], refused: list[str]) -> None:
        # The longest first, as one checkout may be inside another.
        self.roots = sorted(roots, key=len, reverse=True)
        self.tree = tree
        # Modules that were installed as copies, and the worktree's source of each.
        self.copies: dict[str, str] = {}
        every = [tree, *spared, sys.prefix, sys.base_prefix]
        self.spared = {
            root: tuple(path + "/" for path in every if path.startswith(root + "/"))
            for root in roots
        }
        self.refused = tuple(path + "/" for path in refused)

    def move(self, path: str) -> str:
        if "site-packages" in path or not os.path.isabs(path):
            return path
        real = os.path.realpath(path) + "/"
        for root in self.roots:
            if real.startswith(root + "/"):
                if real.startswith(self.spared[root]):
                    return path
                return self.tree + real[len(root) : -1]
        return path

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name in self.copies:
            return self.find_in_worktree(name, self.copies[name])
        spec = self.find_elsewhere(name, path, target)
        if spec is None:
            return None
        if not spec.has_location:
            folders = list(spec.submodule_search_locations or ())
            if any(self.move(folder) != folder for folder in folders):
                spec.submodule_search_locations = [self.move(folder) for folder in folders]
            return spec
        moved = self.move(spec.origin or "")
        if moved == spec.origin:
            return spec
        return self.find_in_worktree(name, moved)

    def find_elsewhere(self, name: str, path: Any, target: Any) -> ModuleSpec | None:
        """Ask the other finders, and pass over a build that the worktree's source has outdated."""
        outdated = False
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec and f"{spec.origin}/".startswith(self.refused):
                outdated = True
                if self.move(spec.origin or "") != spec.origin:
                    return spec
            elif spec:
                return spec
        if outdated:
            raise ModuleNotFoundError(f"{name!r} was built from other source", name=name)
        return None

    def find_in_worktree(self, name: str, file: str) -> ModuleSpec | None:
        from importlib.machinery import PathFinder
        from importlib.util import spec_from_file_location

        if os.path.exists(file):
            return spec_from_file_location(name, file)
        # A module may have become a package, or the reverse. If it is gone, it stays gone.
        folder = os.path.dirname(file.rpartition("/__init__.")[0] or file)
        if spec := PathFinder.find_spec(name, [folder]):
            return spec
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def install(roots: list[str], tree: str, spared: list[str], refused: list[str]) -> None:
    here = os.path.dirname(__file__)
    redirect = Redirect(roots, tree, spared, refused)
    sys.path[:] = [redirect.move(path) for path in sys.path if path != here]
    if os.path.exists(os.path.join(here, "copies")):
        with open(os.path.join(here, "copies"), encoding="utf-8") as file:
            redirect.copies = dict(line.rstrip("\n").split(" ", 1) for line in file)
    sys.meta_path.insert(0, redirect)
    if os.environ.get("LOOP_INVENTORY") and os.environ.get("LOOP_PYTHON_PROBE"):
        with open(os.environ["LOOP_PYTHON_PROBE"], encoding="utf-8") as file:
            exec(compile(file.read(), file.name, "exec"), {"__name__": "loopwright_probe"})
    # We have taken the place of any `sitecustomize` that this Python already had.
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError:
        sys.modules["sitecustomize"] = ours
