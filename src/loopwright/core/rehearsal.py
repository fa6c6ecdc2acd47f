"""Try events on a state in memory, so that a use case can refuse before it has written anything."""

from collections.abc import Iterable

from loopwright.core.admit import admit
from loopwright.core.events import Entry, Event
from loopwright.core.fold import fold
from loopwright.core.state import Run


def rehearsed(run: Run, decisions: Iterable[Event]) -> Run:
    """Return the state after these events of a person's. Raise as the store would."""
    for event in decisions:
        entry = Entry(run.cursor + 1, run.updated_at, "user", event)
        admit(run, entry)
        run = fold(run, entry)
    return run
