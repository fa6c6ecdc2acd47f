"""Tell, from one look after another, whether CI has had its say on a commit."""

from collections.abc import Sequence
from enum import Enum, auto

from loopwright.connect.forge.base import Job, Outcome

# In seconds. How long the first job may take to appear: with a sign of CI, and with none.
START_PATIENCE = 600
NO_CI_PATIENCE = 15
# Jobs appear one by one, so a green must last. Longer, if a job of an earlier commit is missing.
SETTLING = 1
MISSING_JOB_PATIENCE = 15


class Progress(Enum):
    NOT_STARTED = auto()
    RUNNING = auto()
    # All that have appeared have passed.
    SETTLING = auto()
    FINISHED = auto()
    ABSENT = auto()


class CiProgress:
    def __init__(self) -> None:
        self._seen: tuple[str, frozenset[str]] = ("", frozenset())
        self._unchanged_since = 0.0
        self._names: set[str] = set()

    def after(self, commit: str, jobs: Sequence[Job], now: float, *, is_expected: bool) -> Progress:
        """Take in a look at the commit's jobs. `is_expected` says that the project has CI."""
        seen = (commit, frozenset(f"{job.key} {job.outcome}" for job in jobs))
        if seen != self._seen:
            self._seen = seen
            self._unchanged_since = now
        quiet = now - self._unchanged_since
        if not jobs:
            patience = START_PATIENCE if is_expected or self._names else NO_CI_PATIENCE
            return Progress.ABSENT if quiet >= patience else Progress.NOT_STARTED
        if any(job.outcome is Outcome.PENDING for job in jobs):
            return Progress.RUNNING
        names = {job.name for job in jobs}
        is_green = all(job.outcome is Outcome.PASSED for job in jobs)
        if is_green and quiet < (SETTLING if names >= self._names else MISSING_JOB_PATIENCE):
            return Progress.SETTLING
        self._names = names
        return Progress.FINISHED
