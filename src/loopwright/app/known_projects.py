"""The projects in which a run can be started from afar: where each is, and with what programs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from loopwright.app.project import Project
from loopwright.errors import LoopError
from loopwright.project.environment import keep_search_paths, kept_at, recalled
from loopwright.store.home import home, make, write_whole
from loopwright.store.runs import DATABASE, Store

_CHECKOUT = "checkout"


def remember_project(project: Project) -> None:
    """Keep where it is, and where this shell finds programs, even before it has a run."""
    write_whole(make(project.folder) / _CHECKOUT, os.fsencode(project.repo.root))
    keep_search_paths(project.folder)


def known_checkouts() -> dict[str, Path]:
    """Return, by the name of its folder in the store, each project's checkout that still exists."""
    found = {}
    for folder in sorted(home().glob("projects/*/")):
        with suppress(LoopError):
            if checkout := next((one for one in _checkouts(folder) if one.is_dir()), None):
                found[folder.name] = checkout
    return found


def environment_of(project: Project) -> dict[str, str]:
    """Return the environment that `resume` would get, of the person's last run or visit there."""
    folders = [project.folder]
    if project.names(1):
        folders.append(project.run(None).folder)
    return recalled(max(folders, key=kept_at))


def _checkouts(folder: Path) -> Iterator[Path]:
    with suppress(OSError):
        yield Path(os.fsdecode((folder / _CHECKOUT).read_bytes()))
    if (folder / DATABASE).exists():
        store = Store(folder)
        for name in store.names(3):
            if checkout := store.open(name).state.created.checkout:
                yield Path(checkout)
