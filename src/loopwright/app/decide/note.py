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
) -> Run:
    """A lead answers a note on the bar, or on a criterion, with the next revision."""
    note = replace(note_event(text, piece_id), crit_id=criterion, bar=bar, place=place)
    request = e.DraftRequested(f"A note on {criterion or 'the bar'}: {note.text}")
    revises = log.state.settings.lead and (bar or criterion)
    return log.append(note, *([request] if revises else []), origin="user")


def note_event(text: str, piece_id: str | None) -> e.NoteAdded:
    if len((text := escape_invalid_utf8(text).strip()).encode()) > MAX_GOAL_BYTES:
        raise Refused("the note is over the limit of 2 MB.", "Shorten it.")
    return e.NoteAdded(text, piece_id)
