"""Decide what a new worktree may take from the checkout, and what must be built again."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from loopwright.git.disk import is_folder, names_in, stamp
from loopwright.git.snapshot import checkout_files
from loopwright.project import dependencies
from loopwright.project.built.extensions import extensions
from loopwright.project.built.node import node_products, share_files
from loopwright.project.built.product import Product
from loopwright.project.checkout import Checkout
from loopwright.workspace.setup_copy import listing

# Setuptools rounds the time of a build down to a whole second. In nanoseconds.
_STAMP_SLACK = 10**9


class Carried:
    """What the checkout has now, beside what git tracks."""

    def __init__(
        self, checkout: Checkout, copy: Sequence[str], setup: str, env: Mapping[str, str]
    ) -> None:
        self._checkout = checkout
        self.extras = extras = checkout.extras_now()
        self._named = checkout.untracked_among(dependencies.named_files(checkout.root, copy))
        self._built = list(filter(dependencies.is_built, extras))
        self._node_modules = []
        if "npm ci" not in setup:  # it starts by deleting them
            found = dependencies.node_modules(checkout.root, checkout.tracked)
            self._node_modules = checkout.untracked_among(found)
        self.products = [
            *node_products(checkout, self._node_modules),
            *extensions(checkout, extras, copy, env),
        ]

    @property
    def node_modules(self) -> list[Path]:
        """The checkout's folders of that name, of which each tree gets a copy."""
        return [self._checkout.root / folder for folder in self._node_modules]

    def outdated(self, commit: str, scratch_index: Path) -> list[Product]:
        """Return the products that may have been built from other source than the commit's."""
        if not self.products:
            return []
        repo = self._checkout.repo
        base = self._checkout.base
        changed = repo.changed(base, commit)
        # The checkout may be on another commit than the base, or have been edited since.
        elsewhere = repo.changed(base, checkout_files(repo, scratch_index).snapshot().tree)

        def is_outdated(product: Product) -> bool:
            # Only an edit made while we watched is known to have come after the build.
            since = max(product.built_at + _STAMP_SLACK, self._checkout.first_seen_at)
            built_in = [p for p in elsewhere if stamp(repo.root / p)[1] <= since]
            return any(map(product.is_fed_by, [*changed, *built_in, *product.newer_sources]))

        return list(filter(is_outdated, self.products))

    def copy_to(self, tree: Path, outdated: list[Product]) -> None:
        root = self._checkout.root
        tracked = self._checkout.tracked
        stale = {path for product in outdated for path in product.carried}
        wanted = [*self._built, *self._node_modules, *self._named]
        dependencies.carry([path for path in wanted if path not in stale], root, tree)
        if self._node_modules:
            share_files(tree, tracked)

    def stamps(self) -> dict[str, tuple[int, int]]:
        """Return what changes if the user edits, builds or installs any of it."""
        root = self._checkout.root
        files = listing(root, ((root / path).resolve() for path in (*self._built, *self._named)))
        found = {name: (entry.size, entry.modified) for name, entry in files.items()}
        # A package manager records its work at the top, and tools keep their caches there.
        for folder in self._node_modules:
            for name in names_in(root / folder):
                path = f"{folder}/{name}"
                if not (name.startswith(".") and is_folder(root / path)):
                    found[path] = stamp(root / path)
        return found
