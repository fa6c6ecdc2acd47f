"""Set a worktree up for a commit: by running the set-up, or from another tree's result."""

import os
import time
from collections.abc import Callable

from msgspec.structs import replace

from loopwright.git.trees import Tree
from loopwright.project.built.node import share_files
from loopwright.project.built.product import Product
from loopwright.project.manifests import install_command, manifests
from loopwright.workspace.config import Halted
from loopwright.workspace.run_setup import Installer, SetupFailed
from loopwright.workspace.setup_copy import Listing, listing
from loopwright.workspace.setup_inputs import SetupWatch
from loopwright.workspace.setup_record import SetupRecord
from loopwright.workspace.shared_setups import Installed, Shared, SharedSetups
from loopwright.workspace.staleness import is_outdated
from loopwright.workspace.workspace import Workspace


def prepare(
    space: Workspace, commit: str, halted: Callable[[], bool], *, shares: bool = True
) -> None:
    """Make the tree hold just the commit, and what set-up makes of that."""
    # Else from scratch, so that a dependency that the commit dropped is really gone.
    if not space.reset(commit):
        space.create(commit)
        set_up(space, commit, halted, shares=shares)


def set_up(
    space: Workspace, commit: str, halted: Callable[[], bool], *, shares: bool = True
) -> None:
    """Run `setup`, or else install what the manifests gained; and build what is outdated.

    It takes a copy instead, if another tree has done just that. With `shares`, it leaves one.
    """
    _TreeSetup(space, commit, halted).run(shares=shares)


def set_up_for_a_builder(
    space: Workspace, commit: str, head: str, halted: Callable[[], bool]
) -> None:
    try:
        set_up(space, commit, halted)
    except SetupFailed:
        if commit == head:
            raise  # otherwise the work broke it, and the builder is the one to mend it


class _TreeSetup:
    def __init__(self, space: Workspace, commit: str, halted: Callable[[], bool]) -> None:
        self._space = space
        self._config = space.workspace_config
        self._commit = commit
        self._halted = halted
        self._born = space.born
        self._changed = space.changed_since_base(commit)
        self._before = space.setup_record or SetupRecord()
        self._outdated = self._find_outdated()
        self._command = self._choose_command()
        self._record = SetupRecord(
            products=self._before.products,
            outdated=[product.name for product in self._outdated],
            service_files=self._before.service_files,
        )

    def run(self, *, shares: bool) -> None:
        space = self._space
        space.born = None
        if not self._command and not self._outdated:
            space.take_stock(replace(self._record, commit=self._commit))
            return
        self._drop_outdated()
        if self._config.setups is None or space.files.private.is_sparse:
            self._install()
        else:
            self._take_or_make(self._config.setups, self._born if shares else None)

    def _find_outdated(self) -> list[Product]:
        """A builder's tree lives on, so a product may have held when the tree was made."""
        earlier = self._before.outdated
        if not self._changed and not earlier:
            return []
        products = self._config.carried.products
        return [p for p in products if p.name in earlier or any(map(p.is_fed_by, self._changed))]

    def _choose_command(self) -> str:
        config = self._config
        command = config.setup or install_command(
            self._changed,
            self._space.path,
            lambda path: config.repo.read(config.base, path),
            is_rebuilt=any(not product.is_nodes for product in self._outdated),
        )
        if command and (config.has_manifest or manifests(config.repo.paths(self._commit))):
            return command
        return ""

    def _drop_outdated(self) -> None:
        """A builder's tree may still have its copies. `node_modules` is mended in place."""
        for product in (product for product in self._outdated if not product.is_nodes):
            for path in product.carried:
                self._space.files.discard(path)
        self._space.write_python_hook(self._outdated)

    def _take_or_make(self, setups: SharedSetups, born: int | None) -> None:
        """Only a tree that has a `born` leaves a copy for others."""
        path = self._space.path
        tree = Tree(self._config.repo, self._commit)
        declared = {manifest: tree.id_of(manifest) for manifest in manifests(self._changed)}
        key = (self._command, *self._record.outdated, *declared.items())
        with setups.after_the_first(key, self._halted, can_be_first=born is not None):
            if self._halted():
                raise Halted
            began = time.monotonic()
            if setups.lend(key, self._take):
                self._config.announce_copy_of_setup(path, time.monotonic() - began)
            elif born is None:
                self._install()
            elif copying := setups.make(key, path, born, self._untracked_files, self._install):
                self._config.announce_copy_of_setup(path, copying)

    def _install(self) -> Installed:
        space = self._space
        record = self._record
        installer = Installer(space, self._commit, self._halted)
        tracked = self._config.repo.paths(self._commit)
        watch = SetupWatch(space.path, space.files.private.git_dir, tracked)
        try:
            # Else a set-up that asks git for the version would seem to depend on every file.
            with space.files.private.trusting_the_index():
                installer.install(self._command, self._outdated)
            inputs = watch.inputs(self._command, space.record_file, space.files.loose)
            record = replace(record, commit=self._commit, inputs=inputs.files)
            record = replace(record, listed=inputs.folders, searched=inputs.searched)
        finally:
            record = replace(record, rebuilt=installer.rebuilt, failed_rebuild=installer.failed_log)
            self._finish(record)
        return Installed(space.setup_record or record, installer.last_log)

    def _take(self, shared: Shared) -> bool:
        """Put in the result of another tree's set-up, if ours would have the same inputs."""
        space = self._space
        theirs = shared.record
        if is_outdated(theirs, space, self._commit, strictly=True):
            return False
        if not shared.copy.fits(space.path) or self._would_replace_a_builders_file(theirs):
            return False
        shared.copy.put_in(space.path)
        record = replace(self._record, commit=self._commit, rebuilt=theirs.rebuilt)
        self._finish(
            replace(record, inputs=theirs.inputs, listed=theirs.listed, searched=theirs.searched)
        )
        return True

    def _would_replace_a_builders_file(self, theirs: SetupRecord) -> bool:
        """Such a file is for the set-up itself to keep or to replace."""
        if self._born is not None:
            return False
        space = self._space
        present = (path for path in theirs.made if os.path.lexists(space.path / path))
        return any(self._before.made.get(path) != space.stamp_of(path) for path in present)

    def _finish(self, record: SetupRecord) -> None:
        space = self._space
        # An installer may rewrite a lock file. That is not the builder's work.
        space.restore(self._commit)
        if space.is_a_builders:
            share_files(space.path, self._config.repo.paths(self._commit))
        space.take_stock(record)

    def _untracked_files(self) -> Listing:
        space = self._space
        beside = [space.own / "venv", space.caches.folder, space.files.private.git_dir]
        return listing(space.path, [*(space.path / path for path in space.files.extras()), *beside])
