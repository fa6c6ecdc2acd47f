"""Leave a note for a builder or a lead."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.plan import MAX_GOAL_BYTES
from loopwright.core.state import Run
from loopwright.core.verdict import DiffLine
from loopwright.errors import Refused
from loopwright.formats.text import escape_invalid_utf8
from loopwright.store.runs import RunLog


def add_note(
    log: RunLog,
    text: str,
    piece_id: str | None = None,
    criterion: str | None = None,
    *,
    bar: bool = False,
    place: DiffLine | None = None,
    now: bool = False,
) -> Run:
    """A lead answers a note on the bar, or on a criterion, with the next revision."""
    to_lead = bool(log.state.settings.lead and (bar or criterion))
    note = note_event(text, piece_id, to_lead=to_lead)
    note = replace(note, crit_id=criterion, bar=bar, place=place, now=now)
    if not to_lead:
        return log.append(note, origin="user")
    request = e.DraftRequested(f"A note on {criterion or 'the bar'}: {note.text}")
    return log.append(note, request, origin="user")


def note_event(text: str, piece_id: str | None, *, to_lead: bool) -> e.NoteAdded:
    if len((text := escape_invalid_utf8(text).strip()).encode()) > MAX_GOAL_BYTES:
        raise Refused("the note is over the limit of 2 MB.", "Shorten it.")
    return e.NoteAdded(text, piece_id, to_lead=to_lead)
