"""Which builders a person's note or new task binds, and which have read it."""

from typing import TYPE_CHECKING

from loopwright.core.events import NoteAdded
from loopwright.core.piece import Attempt, Piece

if TYPE_CHECKING:
    from loopwright.core.state import Run


def is_for(note: NoteAdded, piece_id: str) -> bool:
    """Whether the piece's agents get the note. A request for a revision is the lead's alone."""
    asks_for_a_revision = note.to_lead and (note.bar or note.crit_id)
    return note.piece_id in (None, piece_id) and not asks_for_a_revision


def is_owed_an_attempt(run: "Run", piece: Piece) -> bool:
    """Whether the piece cannot pass, as its builder has yet to get what the person last said."""
    return bool(unread_by(run, piece)) or has_a_new_task(run, piece)


def has_a_new_task(run: "Run", piece: Piece) -> bool:
    """Whether the goal or the piece's brief has changed since its last attempt began."""
    if run.driver.reports_work or not piece.tasked_in:
        return False
    seen = (attempt.revision for attempt in _whole_attempts(piece))
    return max(seen, default=piece.tasked_in) < piece.tasked_in


def unread_by(run: "Run", piece: Piece) -> list[NoteAdded]:
    """Return the notes that keep the piece from passing, as its builder has yet to get them."""
    if run.driver.reports_work or not run.notes:
        return []
    later = run.notes[_seen_by(piece) :]
    return [note for note in later if is_for(note, piece.id) and not note.to_lead]


def is_interrupted(run: "Run", piece: Piece) -> bool:
    """Whether a note wants what is under way on the piece ended."""
    return bool(piece.attempts) and any(note.now for note in unread_by(run, piece))


def unread_by_any(run: "Run") -> list[NoteAdded]:
    """Return the notes to the whole run that no work on the run's branch has taken in."""
    if run.driver.reports_work:
        return []
    kept = (piece for piece in run.pieces.values() if not piece.cancelled)
    seen = max(map(_seen_by, kept), default=0)
    return [note for note in run.notes[seen:] if note.piece_id is None and not note.to_lead]


def readers(run: "Run", index: int) -> list[tuple[Piece, Attempt]]:
    """Return the attempts whose prompts held the note at that place in `run.notes`."""
    pieces = (piece for piece in run.pieces.values() if is_for(run.notes[index], piece.id))
    return [
        (piece, attempt)
        for piece in pieces
        for attempt in piece.record
        if attempt.notes_seen > index and not attempt.is_a_persons
    ]


def _seen_by(piece: Piece) -> int:
    return max((attempt.notes_seen for attempt in _whole_attempts(piece)), default=0)


def _whole_attempts(piece: Piece) -> list[Attempt]:
    """A builder that was interrupted or held up had no chance to act on what it read."""
    return [attempt for attempt in piece.attempts if attempt.counts or attempt.building]
