"""Tell whether what a set-up made of one commit holds for another."""

import os

from loopwright.git.disk import is_folder
from loopwright.git.repo import Repo
from loopwright.guard.file_kinds import role_of
from loopwright.project import dependencies
from loopwright.project.manifests import PYTHON_PROJECTS, is_native, manifests
from loopwright.workspace.setup_inputs import TOP, folders_above
from loopwright.workspace.setup_record import SetupRecord
from loopwright.workspace.site import Site


def is_outdated(record: SetupRecord, site: Site, commit: str, *, strictly: bool) -> bool:
    """Whether `commit` needs other dependencies; or strictly, any other result of set-up."""
    workspace_config = site.workspace_config
    repo = workspace_config.repo
    if not record.commit or record.setup != workspace_config.setup:
        return True
    if strictly and record.products != [one.name for one in workspace_config.carried.products]:
        return True  # the user has built or deleted something since
    if record.commit == commit:
        return False
    changed = repo.changed(record.commit, commit)
    submodule_moved = any(is_folder(site.path / path) for path in changed)
    has_binaries = any(map(dependencies.is_binary, record.made))
    if manifests(changed) or submodule_moved or (has_binaries and is_native(changed)):
        return True
    # Of a product that was built here we know what it read, and need not guess.
    guessed = (one for one in workspace_config.carried.products if one.name not in record.rebuilt)
    if any(product.is_fed_by(path) for product in guessed for path in changed):
        return True
    return strictly and _has_other_inputs(record, site, commit, changed)


def _has_other_inputs(record: SetupRecord, site: Site, commit: str, changed: list[str]) -> bool:
    config = site.workspace_config
    if changed and config.setup and not config.settings.reuses:
        return True
    inputs = set(record.inputs)
    if inputs.intersection(changed):
        return True
    if record.listed or record.searched:
        added_or_deleted = config.repo.changed(record.commit, commit, "AD")
        listed = set(record.listed)
        if any(listed.intersection(folders_above(path)) for path in added_or_deleted):
            return True
        if _finds_other_packages(record, config.repo, commit, added_or_deleted):
            return True
    sources = inputs.difference(manifests(inputs))
    if not sources:
        return False
    return _would_be_read(config.repo.changed(record.commit, commit, "A"), sources)


def _finds_other_packages(
    record: SetupRecord, repo: Repo, commit: str, added_or_deleted: list[str]
) -> bool:
    """Whether a folder that the set-up listed has gained or lost a folder, or a Python package."""
    searched = set(record.searched)
    if not (searched and added_or_deleted):
        return False
    folders = repo.folders(record.commit) ^ repo.folders(commit)
    if any(_parent(folder) in searched for folder in folders):
        return True
    projects = {_parent(path) for path in record.inputs if path.endswith(PYTHON_PROJECTS)}

    def is_discovered(path: str) -> bool:
        if os.path.basename(path) == "__init__.py":
            return _parent(_parent(path)) in searched
        is_a_module = path.endswith(".py") and role_of(path) == "source"
        return is_a_module and _parent(path) in projects & searched

    return any(map(is_discovered, added_or_deleted))


def _parent(path: str) -> str:
    return os.path.dirname(path) or TOP


def _would_be_read(new: list[str], sources: set[str]) -> bool:
    """Whether a new file is beside one that the set-up read, or is of the same kind as one."""
    folders = set(map(os.path.dirname, sources))
    kinds = {kind for kind in map(_kind, sources) if kind[0]}
    # A set-up that walks a folder finds the tests in it too.
    tops = {(path.partition("/")[0], _kind(path)[0]) for path in sources}
    return any(
        os.path.dirname(path) in folders
        or _kind(path) in kinds
        or (path.partition("/")[0], _kind(path)[0]) in tops
        for path in new
    )


def _kind(path: str) -> tuple[str, bool]:
    return os.path.splitext(path)[1], role_of(path) == "test"
