"""Which note of the wiki is a run's. Names do not say: a note outlives its run, and can move."""

import time
from itertools import count

from loopwright.core.state import Run
from loopwright.memory.wiki import Note, Wiki
from loopwright.store.lessons import Lessons, Noted
from loopwright.store.runs import RunLog, Store


def date_of(run: Run) -> str:
    """Return the `date` of the run's note."""
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.localtime(run.created_at))


def last_noted(noted: dict[int, Noted], log: RunLog) -> Noted | None:
    """Return the record of the run's note, or None if it never had one."""
    last = noted.get(log.key)
    # Keys start again at 1 in a project whose folder was deleted.
    if last and last.run_created_at not in (None, log.state.created_at):
        return None
    return last


def unused_name(wiki: Wiki, run: Run) -> str:
    """Return a name for the run's first note, which no note in any folder has."""
    names = (run.name if n == 1 else f"{run.name}-{n}" for n in count(1))
    return next(name for name in names if not wiki.whereabouts(name))


def note_of(wiki: Wiki, log: RunLog) -> str | None:
    """Return the present name of the run's note, or None if it has none."""
    noted = Lessons(wiki.folder.parent).noted()
    last = last_noted(noted, log)
    if last is None or not last.note:
        return None
    if name := wiki.whereabouts(last.note):
        return name
    # If it was renamed, its front matter still tells.
    taken = {one.note for one in noted.values()}
    date = date_of(log.state)
    for card in wiki.cards():
        is_candidate = card.date == date and card.name not in taken
        if is_candidate and wiki.find(card.name).run_name == log.state.name:
            return card.name
    return None


def run_of(wiki: Wiki, store: Store, note: Note) -> RunLog | None:
    """Return the run that left this note, unless that run was deleted."""
    if note.run_name not in store.names():
        return None
    log = store.open(note.run_name)
    return log if note_of(wiki, log) == note.name else None
