"""Which paths of a user's checkout are the project's source, and which are only theirs."""

import os
import re
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from loopwright.errors import LoopError
from loopwright.git.repo import Repo
from loopwright.git.snapshot import checkout_extras, checkout_submodules
from loopwright.git.trees import Tree
from loopwright.project.dependencies import is_build_output

_SEARCH_PATH = re.compile(r"\w*PATH|PERL5LIB|RUBYLIB")
_NEVER_MOVED = re.compile(r"HOME|PWD|OLDPWD|_|(LOOP|GIT|DIRENV|XDG)_\w+")
# All that a folder of ignored data tracks.
_PLACEHOLDER = re.compile(r"\..*|readme.*", re.IGNORECASE)


class Checkout:
    def __init__(self, repo: Repo, base: str) -> None:
        self.repo = repo
        self.root = repo.root
        self.base = base
        self.first_seen_at = time.time_ns()

    @cached_property
    def tracked(self) -> list[str]:
        return self.repo.paths(self.base)

    @cached_property
    def extras(self) -> list[str]:
        """What it had when first asked, and no commit has: ignored data, packages, builds."""
        return self.extras_now()

    @cached_property
    def builds(self) -> set[str]:
        """Those of the extras that are as much the checkout's code as its source is."""
        return {path for path in self.extras if is_build_output(self.root, path)}

    def extras_now(self) -> list[str]:
        """What the base has is left out, so that a builder's deletion of it holds."""
        found = [path.rstrip("/") for path in checkout_extras(self.repo)]
        return self.untracked_among([*found, *_submodule_extras(self.repo)])

    def untracked_among(self, paths: Iterable[str]) -> list[str]:
        """Return the paths that neither are in the base nor hold a file of it."""
        return [path for path in paths if path not in self._tracked_places]

    @cached_property
    def links(self) -> list[str]:
        entries = Tree(self.repo, self.base).entries
        return [path for path, entry in entries.items() if entry.mode == "120000"]

    def counterpart(self, path: str, tree: Path) -> Path | None:
        """Return the tree's place for an absolute path, if that is source in this checkout."""
        if (inside := self._inside(path)) is None:
            return None
        is_source = inside == "." or (
            not self._is_extra(inside) and not self._holds_only_ignored_data(inside)
        )
        return tree / inside if is_source else None

    def moved_text(self, text: str, tree: Path) -> str:
        """Point the paths in a command or a value that name this checkout's source at the tree."""

        def move(match: re.Match[str]) -> str:
            if self.counterpart(match[0], tree) is None:
                return match[0]
            return f"{tree}{match[1] or ''}"

        rest = r"""(/[^\s:;,'"|&<>()`]*)?(?![\w.-])"""
        return re.sub(rf"(?<![\w.-]){re.escape(str(self.root))}{rest}", move, text)

    def move_links(self, paths: Iterable[str], tree: Path) -> list[str]:
        """Point the tree's links into this checkout's source at the tree. Return those moved."""
        moved = []
        for path in (path for path in paths if os.path.islink(tree / path)):
            link = tree / path
            target = os.path.normpath(link.parent / os.readlink(link))
            there = None if Path(target).is_relative_to(tree) else self.counterpart(target, tree)
            if there:
                link.unlink()
                link.symlink_to(there)
                moved.append(path)
        return moved

    def moved_env(self, env: Mapping[str, str], tree: Path, *, every: bool) -> dict[str, str]:
        """Point search paths at the tree; with `every`, any variable that names the source."""
        moved = dict(env)
        for name, value in env.items():
            if _SEARCH_PATH.fullmatch(name):
                moved[name] = ":".join(
                    self._moved_entry(one, name, tree) for one in value.split(":")
                )
            elif every and str(self.root) in value and not _NEVER_MOVED.fullmatch(name):
                moved[name] = self.moved_text(value, tree)
        return moved

    def _moved_entry(self, entry: str, variable: str, tree: Path) -> str:
        inside = self._inside(entry)
        if inside is None or Path(entry).is_relative_to(tree.parent):
            return entry
        if there := self.counterpart(entry, tree):
            return str(there)
        # A worktree's virtualenv is put first elsewhere. And DATA_PATH is one file, not a list.
        is_list = variable in ("PATH", "PYTHONPATH", "NODE_PATH", "LD_LIBRARY_PATH", "CLASSPATH")
        if not is_list or os.path.exists((self.root / inside).parent / "pyvenv.cfg"):
            return entry
        if "node_modules" in inside and (tree / inside).exists():
            return str(tree / inside)
        # What the tree builds there must win over what the checkout once built.
        return f"{tree / inside}:{entry}"

    def _inside(self, path: str) -> str | None:
        if not os.path.isabs(path):
            return None
        for spelling in (os.path.normpath(path), os.path.realpath(path)):
            if Path(spelling).is_relative_to(self.root):
                return str(Path(spelling).relative_to(self.root))
        return None

    def _is_extra(self, path: str) -> bool:
        places = {path, *map(str, Path(path).parents)}
        return ".git" in places or not (places - self.builds).isdisjoint(self.extras)

    def _holds_only_ignored_data(self, folder: str) -> bool:
        if not any(path.startswith(f"{folder}/") for path in self.extras):
            return False
        inside = (path for path in self.tracked if path.startswith(f"{folder}/"))
        return all(_PLACEHOLDER.fullmatch(os.path.basename(path)) for path in inside)

    @cached_property
    def _tracked_places(self) -> set[str]:
        places = set(self.tracked)
        for path in self.tracked:
            while (path := path.rpartition("/")[0]) and path not in places:
                places.add(path)
        return places


def checkouts_of(repo: Repo, base: str) -> list[Checkout]:
    """Return this checkout, and the main one if this is a linked worktree.

    An editable install or a link that was made in the main checkout still leads there.
    """
    found = [Checkout(repo, base)]
    if repo.git_dir != repo.common_dir and repo.common_dir.name == ".git":
        with suppress(LoopError):
            if main := Repo.find(repo.common_dir.parent):
                found.append(Checkout(main, base))
    return found


def _submodule_extras(repo: Repo) -> list[str]:
    found = []
    for path in checkout_submodules(repo):
        if submodule := repo.submodule(path):
            inside = [*checkout_extras(submodule), *_submodule_extras(submodule)]
            found += [f"{path}/{one.rstrip('/')}" for one in inside]
    return found
