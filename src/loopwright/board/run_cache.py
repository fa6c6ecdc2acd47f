"""Every project of this machine, kept open for a reader that looks again and again."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.app.project import Project
from loopwright.core.state import Run
from loopwright.errors import LoopError, Missing, Refused
from loopwright.formats.text import join_truncated
from loopwright.git.repo import Repo
from loopwright.store.home import home, make
from loopwright.store.runs import DATABASE, RunLog, Store
from loopwright.store.shifts import Shifts
from loopwright.views.history import History
from loopwright.views.queue import QueueView

MAX_HISTORIES = 16
BATCH = 500
NO_FILES = "a hosted board has none of the run's files."


class RunSnapshot(NamedTuple):
    """A run at one moment. `project` is the name of its folder in the store."""

    project: str
    run: Run
    supervised: bool


class Followed:
    def __init__(self, log: RunLog) -> None:
        self.log = log
        self.lock = threading.Lock()
        self.history: History | None = None
        self.supervised = False


class RunCache:
    """Safe to share between threads."""

    def __init__(self, root: Path | None = None) -> None:
        self._folder = (root or home()) / "projects"
        self._lock = threading.RLock()
        self._stores: dict[str, tuple[int, Store]] = {}
        # The most recently studied come last.
        self._runs: dict[tuple[str, str], Followed] = {}
        self._written: dict[str, int] = {}

    def projects(self) -> list[str]:
        return sorted(path.parent.name for path in self._folder.glob(f"*/{DATABASE}"))

    def fleet(self, projects: list[str]) -> tuple[list[RunSnapshot], list[str]]:
        """Every run, and what kept some from being read."""
        found = []
        faults = []
        for project in projects:
            try:
                keys = self.store(project).keys()
            except LoopError as error:
                faults.append(str(error))
                continue
            for name, key in keys.items():
                try:
                    found.append(self._snapshot(project, self._followed(project, name, key)))
                except LoopError as error:
                    faults.append(str(error))
        return found, faults

    def queues(self, projects: list[str], snapshots: list[RunSnapshot]) -> dict[str, QueueView]:
        """Return, by project, each queue that has something to show."""
        found = {}
        for project in projects:
            with suppress(LoopError):
                if tickets := self.store(project).tickets.all():
                    ours = (one for one in snapshots if one.project == project)
                    runs = {one.run.name: (one.run, one.supervised) for one in ours}
                    shifts = Shifts(self._folder / project)
                    found[project] = QueueView(tickets, runs, shifts.last(), shifts.lease.held)
        return {project: view for project, view in found.items() if view.tickets}

    def find(self, name: str, projects: list[str]) -> RunSnapshot:
        """Find a run by its name or a unique prefix, in any of these projects."""
        runs = [(p, run) for p in projects for run in self._names(p) if run.startswith(name)]
        runs = [(project, run) for project, run in runs if run == name] or runs
        if not runs:
            raise Missing(f"there is no run named {name!r}.", "Fleet lists them.")
        if len(runs) > 1:
            choices = join_truncated([f"loop={run}&project={project}" for project, run in runs])
            raise Refused(f"{name!r} could be several runs.", f"Ask for one of: {choices}.")
        return self._snapshot(runs[0][0], self._followed(*runs[0]))

    @contextmanager
    def with_history(self, project: str, name: str) -> Iterator[tuple[RunSnapshot, History]]:
        """The run with its history, which holds still until the block ends."""
        followed = self._followed(project, name)
        with self._lock:
            self._runs.pop((project, name), None)
            self._runs[project, name] = followed
            for stale in [f for f in self._runs.values() if f.history][:-MAX_HISTORIES]:
                stale.history = None
        with followed.lock:
            snapshot = self._snapshot(project, followed)
            history = followed.history = followed.history or History()
            while entries := followed.log.entries(
                history.cursor, min(BATCH, snapshot.run.cursor - history.cursor)
            ):
                for entry in entries:
                    history.add(entry)
            history.settle(snapshot.run)
            yield snapshot, history

    def open(self, project: str, name: str) -> RunLog:
        """A log of the caller's own, to write with."""
        self._followed(project, name)
        return self.store(project).open(name)

    def found(self, project: str) -> Store:
        """A hosted project's store, which its first run creates. A credential gives the name."""
        if project not in self.projects():
            Store(make(self._folder / project))
        return self.store(project)

    def folder_of(self, project: str, name: str) -> Path:
        return self._followed(project, name).log.folder

    def keep_open(self, project: str) -> None:
        """The last to close a store has to sync all of it, which would slow every push."""
        if project not in self._stores:
            with suppress(LoopError):
                self.store(project)

    def changes(self) -> list[str]:
        """What changed unannounced: `PROJECT/RUN`, or `PROJECT/` for any of its runs."""
        written = {}
        with suppress(OSError):
            for project in os.listdir(self._folder):
                with suppress(OSError):
                    written[project] = os.stat(
                        f"{self._folder}/{project}/{DATABASE}-wal"
                    ).st_mtime_ns
        found = [f"{project}/" for project, _ in written.items() ^ self._written.items()]
        self._written = written
        for (project, name), followed in self._runs.copy().items():
            if followed.supervised and not followed.log.lease.held:
                followed.supervised = False
                found.append(f"{project}/{name}")
        return found

    def _snapshot(self, project: str, followed: Followed) -> RunSnapshot:
        run, driven = followed.log.snapshot()
        followed.supervised = driven and run.driver.has_supervisor
        return RunSnapshot(project, run, driven)

    def _names(self, project: str) -> list[str]:
        with suppress(LoopError):
            return self.store(project).names()
        return []

    def _followed(self, project: str, name: str, key: int | None = None) -> Followed:
        store = self.store(project)
        key = key or store.keys().get(name)
        known = self._runs.get((project, name))
        if known and known.log.key == key:
            return known
        with self._lock:
            self._runs.pop((project, name), None)
        if key is None:
            raise Missing(f"there is no run named {name!r}.", "It may have been deleted.")
        followed = Followed(store.open(name))
        with self._lock:
            return self._runs.setdefault((project, name), followed)

    def store(self, project: str) -> Store:
        """The folder is looked up, never built from the name, which may come from a request."""
        with self._lock:
            if project in self._stores or project in self.projects():
                with suppress(OSError):
                    # A project's folder may have been deleted, and made again.
                    identity = (self._folder / project / DATABASE).stat().st_ino
                    if self._stores.get(project, [None])[0] != identity:
                        self._runs = {k: run for k, run in self._runs.items() if k[0] != project}
                        self._stores[project] = identity, Store(self._folder / project)
                    return self._stores[project][1]
        raise Missing(f"there is no project {project!r}.", "Fleet lists them.")


def require_files(run: Run, advice: str = "") -> None:
    if not run.created.checkout:
        raise Missing(NO_FILES, advice)


def project_of(run: Run, folder_name: str) -> Project:
    """Open the run's project, for a request that needs git as well as the log."""
    require_files(run)
    checkout = Path(run.created.checkout)
    repo = Repo.find(checkout) if checkout.is_dir() else None
    if repo is None or (project := Project(repo)).folder.name != folder_name:
        raise Missing(f"the repository is no longer at {checkout}.", "Move it back there.")
    return project
