"""A worktree, furnished with the project's dependencies."""

import os
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, nullcontext, suppress
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from loopwright.core.plan import covers
from loopwright.errors import Unready
from loopwright.git.disk import delete, is_folder, stamp
from loopwright.git.junk import Untracked, is_cache
from loopwright.git.trees import Tree
from loopwright.git.worktree import Worktree
from loopwright.process.run import Command
from loopwright.project import dependencies
from loopwright.project.build_caches import BuildCaches, cargo_products, cargo_targets
from loopwright.project.built.product import Product
from loopwright.project.python import Overlay, interpreter
from loopwright.project.python_managers import has_active_environment, installs_by_a_manager
from loopwright.store.home import home
from loopwright.workspace import leftovers
from loopwright.workspace.checkout_view import tree_mount
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.run_setup import with_its_scripts
from loopwright.workspace.sandbox_policy import NO_MORE, Access, confine
from loopwright.workspace.service_files import ServiceFiles, discard, last_changed
from loopwright.workspace.setup_record import SetupRecord, Stamp
from loopwright.workspace.site import Site
from loopwright.workspace.staleness import is_outdated

# How many trees are removed at once. That mostly waits for the disk.
REMOVERS = 4
# Made all at once, trees would be ready only all at once, and no agent could start before that.
_CREATING = threading.Semaphore(max(2, os.cpu_count() or 2))


class Workspace(Site):
    def __init__(self, workspace_config: WorkspaceConfig, name: str) -> None:
        super().__init__(workspace_config, workspace_config.trees / name)
        self.own = workspace_config.trees / f"{name}.own"
        self.files = Worktree(workspace_config.repo, self.path, self.own)
        self.caches = BuildCaches(self.path, self.own)
        self.record_file = self.own / "furnishing.json"
        # It exists while a service starts or stops.
        self.before_services = self.own / "before-services.json"
        self._views = self.own / "views"
        # The tree's repository as set-up left it.
        self._saved_git = self.own / "git-after-setup"
        # Only a builder's files become a commit, so only other trees may differ from theirs.
        self.is_a_builders = name.startswith("piece-")
        self._prepared_for = ""
        # When `create` made it, until anything has run there.
        self.born: int | None = None

    @cached_property
    def overlay(self) -> Overlay:
        return Overlay(
            self.workspace_config.env, self.workspace_config.repo.root, self.path, self.own
        )

    @property
    def setup_record(self) -> SetupRecord | None:
        """None unless the worktree is there, and was made ready."""
        return SetupRecord.load(self.record_file) if self.files.exists else None

    def env(self, folder: str = "", ports: Mapping[str, str] | None = None) -> dict[str, str]:
        env = super().env(folder, ports)
        for checkout in self.workspace_config.checkouts:
            env = checkout.moved_env(env, self.path, every=bool(self.workspace_config.unconfined))
        env["LOOP_CARGO_TARGET"] = str(self.caches.cargo)
        # mise trusts its file by its path, so the checkout's trust does not reach a tree.
        trusted = (env.get("MISE_TRUSTED_CONFIG_PATHS"), str(self.path))
        env["MISE_TRUSTED_CONFIG_PATHS"] = os.pathsep.join(filter(None, trusted))
        return self.overlay.with_hook(env) | self.caches.variables(env, folder)

    def command(
        self, line: str, env: Mapping[str, str], timeout: float, folder: str = ""
    ) -> Command:
        for checkout in self.workspace_config.checkouts if self.workspace_config.unconfined else ():
            line = checkout.moved_text(line, self.path)
        return super().command(line, env, timeout, folder)

    def confined(self, command: Command, access: Access = NO_MORE) -> Command:
        ours = [] if access.only_looks else [self.path, *self.writable_beside()]
        access = access._replace(
            write=(*ours, *access.write), read=(self.path, self.own, *access.read)
        )
        return confine(self.workspace_config, command, access, self.path, self._views)

    def writable_beside(self) -> list[Path]:
        self.caches.folder.mkdir(exist_ok=True)
        folders = (self.overlay.venv, self.caches.folder, self.files.private.git_dir)
        return [one for one in folders if one.is_dir() and not one.is_relative_to(self.path)]

    def furnished_by_us(self) -> Callable[[str], bool]:
        """Whether an untracked path is ours, and so belongs in no commit."""
        ours = self.setup_record or SetupRecord()
        workspace_config = self.workspace_config
        kept = {path.rstrip("/") for path in ours.kept}
        of_services = set(ours.service_files)

        def is_ours(path: str) -> bool:
            if of_services and not of_services.isdisjoint([path, *map(str, Path(path).parents)]):
                return True
            if dependencies.is_named(path, workspace_config.settings.copy):
                return path in ours.made or os.path.lexists(workspace_config.repo.root / path)
            if path in ours.made:
                return ours.made[path] == self.stamp_of(path)
            return path in kept and is_folder(self.path / path)

        return is_ours

    @contextmanager
    def as_service_files(self) -> Iterator[None]:
        if not self.is_a_builders:
            yield
            return
        before = ServiceFiles.note(self.files, self.before_services)
        try:
            yield
        finally:
            self._add_service_files(before.made_since)

    def recover_service_files(self, until: float) -> None:
        """Finish what a kill cut short. A file that has changed since `until` is a person's."""
        if before := ServiceFiles.noted(self.files, self.before_services):
            self._add_service_files(
                lambda: {p for p in before.made_since() if last_changed(self.path / p) <= until}
            )

    def _add_service_files(self, find: Callable[[], set[str]]) -> None:
        if ours := self.setup_record:
            replace(ours, service_files=sorted({*ours.service_files, *find()})).save(
                self.record_file
            )
        self.before_services.unlink(missing_ok=True)

    @contextmanager
    def without_leftovers(
        self, command: Command, access: Access
    ) -> Iterator[tuple[Command, Access]]:
        workspace_config = self.workspace_config
        ours = self.setup_record or SetupRecord()
        leftovers.empty_node_caches(self.path, ours.kept, keep=ours.node_caches)
        if workspace_config.unconfined:  # a sandbox has a temp folder of its own
            with tempfile.TemporaryDirectory(prefix="loop-", ignore_cleanup_errors=True) as temp:
                yield command._replace(env={**command.env, "TMPDIR": temp}), access
            return
        record = workspace_config.folder / "known-caches.json"
        is_of_the_base = self._prepared_for == workspace_config.base
        with leftovers.new_in_the_users_cache(
            command.env, record, is_of_the_base=is_of_the_base
        ) as new:
            yield command, access._replace(emptied=tuple(new))

    def discard_service_files(self) -> None:
        """Let the services start from nothing, as they do for checks."""
        if (ours := self.setup_record) and ours.service_files:
            discard(
                self.files, self.workspace_config.checkouts[0].untracked_among(ours.service_files)
            )
            replace(ours, service_files=[]).save(self.record_file)

    def is_stale(self, commit: str, *, strictly: bool = False) -> bool:
        """Whether `commit` needs other dependencies; or strictly, any other result of set-up."""
        ours = self.setup_record
        return ours is None or is_outdated(ours, self, commit, strictly=strictly)

    def has_generated_files(self) -> bool:
        """Whether it holds more than its commit, what set-up made, and tools' caches."""
        kept = set((self.setup_record or SetupRecord()).kept)
        new = [path for path in self.files.extras() if path not in kept and not is_cache(path)]
        return bool(new)

    def create(self, commit: str, head: str | None = None) -> None:
        """Check the commit out afresh, with copies of what git does not carry."""
        with _CREATING if self.is_a_builders else nullcontext():
            self._create(commit, head)

    def _create(self, commit: str, head: str | None) -> None:
        workspace_config = self.workspace_config
        checkout = self.workspace_config.checkouts[0]
        with self._keeping_cargos_builds():
            self.remove()
            self.own.mkdir(parents=True)
            self.born = self.own.stat().st_mtime_ns
            self.check_out(commit, head)
        carried = workspace_config.look_at_the_checkout()
        outdated = carried.outdated(commit, self.own / "checkout-index")
        carried.copy_to(self.path, outdated)
        names = (".py", "pyproject.toml", "requirements.txt")
        wanted = (
            any(path.endswith(names) for path in checkout.tracked)
            or "pip" in workspace_config.setup
        )
        self.write_python_hook(outdated)
        self.overlay.create(carried.extras, wanted=wanted, bare_python=self._bare_python(commit))
        SetupRecord(products=_names(carried.products), outdated=_names(outdated)).save(
            self.record_file
        )

    def _bare_python(self, commit: str) -> Path | None:
        """Return the Python of the empty virtualenv that a package manager is to fill, if any."""
        config = self.workspace_config
        if has_active_environment(config.env):
            return None
        scripts = config.setup and with_its_scripts(config.setup, Tree(config.repo, commit))
        if not installs_by_a_manager(f"{scripts}\n{config.setup_and_checks}"):
            return None
        theirs = config.managers_venv
        return (theirs / "bin" / "python").resolve() if theirs else interpreter(config.env)

    def check_out(self, commit: str, head: str | None = None) -> None:
        self.files.check_out(commit, head, sparse=self.is_a_builders)
        self._move_links(commit)

    def restore(self, commit: str) -> None:
        """Undo what a process did to the tracked files."""
        self.files.restore(commit)
        self._move_links(commit)

    def unbuilt(self) -> list[Product]:
        """Return what the checkout has built, and this tree has no build of for its commit."""
        ours = self.setup_record or SetupRecord()
        if not ours.outdated:
            return []
        outdated = [
            product
            for product in self.workspace_config.carried.products
            if product.name in ours.outdated
        ]
        return [product for product in outdated if not product.is_built(self.path, ours.rebuilt)]

    def remove(self) -> None:
        self.files.remove()
        delete(self.own)

    def reset(self, commit: str) -> bool:
        """Go to the commit and keep what set-up made, if that holds. Return whether it did."""
        self._prepared_for = commit
        ours = self.setup_record
        if ours is None or not self._saved_git.is_dir() or self.is_stale(commit, strictly=True):
            return False
        self.files.private.restore(self._saved_git)
        self.check_out(commit)
        delete(self.caches.per_commit)
        extras = self.files.extras()
        targets = cargo_targets(self.path, extras)
        for file in set(self._cargo_products(extras)).difference(ours.cargo_products):
            delete(Path(file))
        self.files.clean(extras, keep=[*ours.kept, *targets])
        if any(path.endswith("/") for path in ours.kept):
            for path in self.files.loose():
                if path not in ours.made and not any(covers(one, path) for one in targets):
                    self.files.discard(path)
        return all(self.stamp_of(path) == made for path, made in ours.made.items())

    def _inherited_env(self, folder: str) -> dict[str, str]:
        return self.overlay.applied_to(self.workspace_config.env, folder)

    def write_python_hook(self, outdated: list[Product]) -> None:
        refused = [place for product in outdated for place in product.imported_from]
        spared = [str(home())]
        for checkout in self.workspace_config.checkouts:
            data = set(checkout.extras) - checkout.builds
            spared += [str(checkout.root / p) for p in data if not dependencies.is_binary(p)]
        roots = [*self.workspace_config.checkout_roots, tree_mount(self._views)]
        self.overlay.write_hook(roots, spared, refused)

    def _move_links(self, commit: str) -> None:
        """With no sandbox, a tracked link into the checkout would show the checkout's code."""
        if self.workspace_config.unconfined and not self.is_a_builders:
            paths = {*self.workspace_config.checkouts[0].links, *self.changed_since_base(commit)}
            moved = [
                path
                for checkout in self.workspace_config.checkouts
                for path in checkout.move_links(paths, self.path)
            ]
            self.files.hide_changes(moved)

    @contextmanager
    def _keeping_cargos_builds(self) -> Iterator[None]:
        """The fresh files are all newer, so Cargo builds the project again, and no dependency."""
        aside = self.path.with_name(f"{self.path.name}.aside")
        delete(aside)
        places = [self.caches.cargo] if is_folder(self.caches.cargo) else []
        if self.setup_record:
            with suppress(Unready):  # its index may be torn
                places += [self.path / p for p in cargo_targets(self.path, self.files.extras())]
        for n, place in enumerate(places):
            aside.mkdir(exist_ok=True)
            place.rename(aside / str(n))
        try:
            yield
            for n, place in enumerate(places):
                self.caches.folder.mkdir(exist_ok=True)
                is_safe = place.parent.is_dir() and place.parent.resolve() == place.parent
                if is_safe and not os.path.lexists(place):
                    (aside / str(n)).rename(place)
                    for file in cargo_products(place):
                        delete(file)
        finally:
            delete(aside)

    def _cargo_products(self, extras: list[str]) -> list[str]:
        targets = [self.caches.cargo, *(self.path / p for p in cargo_targets(self.path, extras))]
        return [str(file) for target in targets for file in cargo_products(target)]

    def changed_since_base(self, commit: str) -> list[str]:
        base = self.workspace_config.base
        return [] if commit == base else self.workspace_config.repo.changed(base, commit)

    def take_stock(self, record: SetupRecord) -> None:
        """Save the record of a set-up that has ended, with the files that it left."""
        extras = self.files.extras()
        made = {path: self.stamp_of(path) for path in Untracked(self.path, extras).files}
        kept = [path for path in extras if "__pycache__" not in path]
        if not self.is_a_builders:
            self.files.private.save(self._saved_git)
        record = replace(
            record,
            cargo_products=self._cargo_products(extras),
            node_caches=leftovers.node_caches(self.path, extras),
        )
        replace(record, kept=kept, made=made, setup=self.workspace_config.setup).save(
            self.record_file
        )

    def stamp_of(self, path: str) -> Stamp:
        found = stamp(self.path / path)
        return (0, 0) if path.endswith("/") and found != (-1, -1) else found


def _names(products: list[Product]) -> list[str]:
    return [product.name for product in products]
