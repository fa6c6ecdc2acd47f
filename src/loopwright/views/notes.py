"""What has become of a person's notes."""

from typing import NamedTuple

from loopwright.core import notes
from loopwright.core.events import NoteAdded
from loopwright.core.state import Run
from loopwright.formats.text import join_truncated


class NoteView(NamedTuple):
    note: NoteAdded
    # Who has read it, and who has yet to.
    fate: str


def note_views(run: Run) -> list[NoteView]:
    unread = {
        piece.id: notes.unread_by(run, piece) for piece in run.pieces.values() if not piece.done
    }
    return [NoteView(note, _fate(run, n, unread)) for n, note in enumerate(run.notes)]


def what_follows(run: Run) -> str:
    """Say what will come of the run's latest note."""
    note = run.notes[-1]
    if run.driver.reports_work or note.to_lead or (run.drafts.requests and not run.ratified):
        return f"The lead of run {run.name} will get the note."
    if run.all_landed:
        return f"Every piece of run {run.name} has landed, so the note becomes a follow-up."
    if note.now and any(notes.is_for(note, piece.id) for piece in run.building):
        return f"The attempt under way ends. The next attempt of run {run.name} will get the note."
    text = f"The next attempt of run {run.name} will get the note, and no work passes before that."
    gates = [gate.id for gate in run.open_gates if notes.is_for(note, gate.raised.piece_id)]
    return f"{text} Gate {join_truncated(gates)} still waits for you." if gates else text


def _fate(run: Run, index: int, unread: dict[str, list[NoteAdded]]) -> str:
    note = run.notes[index]
    if index in run.drafts.dropped_notes:
        return "dropped, as the bar was kept"
    if run.driver.reports_work or note.to_lead:
        return "for the lead"
    first: dict[str, int] = {}
    for piece, attempt in notes.readers(run, index):
        first.setdefault(piece.id, attempt.n)
    if len(run.pieces) == 1:
        readers = [f"attempt {n}" for n in first.values()]
    else:
        readers = [f"attempt {n} of {name}" for name, n in first.items()]
    if not readers:
        return "read by no builder yet" if run.resumable else "read by no builder"
    waiting = [name for name, left in unread.items() if note in left and name not in first]
    told = f"read by {join_truncated(readers)}"
    return f"{told}; not yet for {join_truncated(waiting)}" if waiting and run.resumable else told
