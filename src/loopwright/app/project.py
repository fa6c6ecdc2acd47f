"""Find a project and its runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from loopwright.errors import Refused
from loopwright.formats.text import join_truncated, nearest
from loopwright.git.repo import Repo
from loopwright.store.home import make, project_folder
from loopwright.store.lease import PATIENCE
from loopwright.store.runs import DATABASE, RunLog, Store

HOW_TO_START = 'Start one: loop "GOAL" --check "COMMAND"'
# How long a supervisor may take to remove an ended run's worktrees, and then to let go of the run.
TIDYING_PATIENCE = 600
EXIT_PATIENCE = 10


class Project:
    def __init__(self, repo: Repo) -> None:
        self.repo = repo.project
        self.folder = project_folder(self.repo.common_dir)

    @classmethod
    def at(cls, folder: Path) -> "Project":
        if (repo := Repo.find(folder)) is None:
            raise Refused(f"{folder} is in no git repository, so it has no runs.", HOW_TO_START)
        return cls(repo)

    @cached_property
    def store(self) -> Store:
        return Store(make(self.folder))

    def names(self, most: int = -1) -> list[str]:
        """Return the names of the runs, newest first, without creating a store."""
        return self.store.names(most) if (self.folder / DATABASE).exists() else []

    def has(self, name: str) -> bool:
        return (self.folder / DATABASE).exists() and self.store.has(name)

    def run(self, name: str | None) -> RunLog:
        """Open a run by its name or a unique prefix; with neither, the latest."""
        if name is not None:
            self._refuse_a_queued_ticket(name.strip().lower())
        if not (names := self.names(50)):
            raise Refused(f"{self.repo.root} has no runs.", HOW_TO_START)
        if name is None:
            # What an automation only looked at is not what a person was last working on.
            logs = map(self.store.open, names)
            theirs = (log for log in logs if log.state.ratified or not log.state.settings.surveys)
            return next(theirs, None) or self.store.open(names[0])
        if self.has(wanted := name.strip().lower()):
            return self.store.open(wanted)
        names = self.names()
        found = [n for n in names if n.startswith(wanted)]
        if len(found) > 1:
            raise Refused(f"{name!r} could be {join_truncated(found)}.", "Give more of the name.")
        if not found or not wanted:
            cause = f"there is no run named {name!r}.{nearest(wanted, names)}"
            raise Refused(cause, "`loop runs` lists them.")
        return self.store.open(found[0])

    def _refuse_a_queued_ticket(self, wanted: str) -> None:
        """A ticket's whole name must not be taken for a prefix of another ticket's run."""
        if not wanted or not (self.folder / DATABASE).exists() or self.has(wanted):
            return
        queued = [name for name in self.store.tickets.reserved_names() if name.startswith(wanted)]
        if wanted in queued:
            queued = [wanted]
        elif len(queued) != 1 or any(name.startswith(wanted) for name in self.names()):
            return
        raise Refused(
            f"ticket {queued[0]} is queued, and has no run yet.",
            f"`loop queue run` starts it, and `loop queue remove {queued[0]}` drops it.",
        )

    def repo_of(self, log: RunLog) -> Repo:
        """The checkout that the run started in, whichever worktree we were called from."""
        checkout = Path(log.state.created.checkout)
        repo = Repo.find(checkout) if checkout != self.repo.root and checkout.is_dir() else None
        return repo if repo and repo.common_dir == self.repo.common_dir else self.repo


def take_lease(log: RunLog, patience: float = PATIENCE) -> None:
    """Refuse a run that is held, but wait for a supervisor that is only tidying up."""
    if log.supervisor_lease.held and not log.refresh().resumable:
        log.supervisor_lease.take(TIDYING_PATIENCE)
        log.supervisor_lease.release()
        patience = max(patience, EXIT_PATIENCE)
    if not log.lease.take(patience):
        name = log.state.name
        raise Refused(
            f"run {name} is in the hands of another `loop`.",
            f"Watch it with `loop logs {name} --follow`, or end it with `loop stop {name}`.",
        )
    log.refresh()


@contextmanager
def leased(log: RunLog) -> Iterator[None]:
    take_lease(log)
    try:
        yield
    finally:
        log.lease.release()
