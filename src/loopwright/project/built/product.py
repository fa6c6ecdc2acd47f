"""Something that was built from the project's source."""

import re
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

_PROSE = re.compile(
    r"\.(md|rst|adoc|png|jpe?g|gif|ico)$"
    r"|(^|/)(docs?|\.github|\.vscode)/"
    r"|(^|/)((readme|licen[cs]e|changes|changelog|news|authors)(\.txt)?|\.gitignore|loop\.toml)$",
    re.IGNORECASE,
)


class Product(NamedTuple):
    # For messages, and to tell it from the others.
    name: str
    # What a worktree gets a copy of, while that holds.
    carried: tuple[str, ...]
    # Whether a change to this path could change it. In doubt, it could.
    is_fed_by: Callable[[str], bool]
    # When it was built, in nanoseconds, and the sources that have been written since.
    built_at: int
    newer_sources: tuple[str, ...]
    # The commands to try in turn to build it again, at a tree's root. We may know none.
    rebuilds: tuple[str, ...]
    # Whether a tree has it. None if only the command's exit can tell.
    is_in: Callable[[Path], bool] | None
    # The set-up may need it, as it may need `node_modules`.
    precedes_setup: bool = False
    # Where Python could import the old one from, outside the tree.
    imported_from: tuple[str, ...] = ()

    @property
    def is_nodes(self) -> bool:
        """Whether an install by npm, pnpm or Yarn builds it."""
        return not self.imported_from

    def is_built(self, tree: Path, rebuilt: Collection[str]) -> bool:
        return self.is_in(tree) if self.is_in else self.name in rebuilt


def is_prose(path: str) -> bool:
    """Return whether no build reads it."""
    return bool(_PROSE.search(path))
