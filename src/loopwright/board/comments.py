"""A review's comments, as one note or one follow-up."""

from collections.abc import Sequence

import msgspec

from loopwright.agents.prompts.sections import note_line
from loopwright.core.events import NoteAdded
from loopwright.core.state import Run
from loopwright.core.verdict import DiffLine
from loopwright.errors import require
from loopwright.formats.text import join_truncated


class Comment(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    place: DiffLine
    text: str


def reader_of_comments(run: Run, piece_id: str) -> str | None:
    """Return the piece whose next attempt reads them, "" for an outside lead, or None.

    None means that no attempt at the work is due, so they need a follow-up.
    """
    pieces = [piece for piece in run.pieces.values() if piece_id in ("", piece.id)]
    is_due = len(pieces) == 1 and not pieces[0].done and run.resumable
    if is_due:
        return pieces[0].id
    return None if run.driver.has_supervisor else ""


def review_text(summary: str, comments: Sequence[Comment]) -> str:
    """Return it all as one text. Its first line becomes the follow-up's title."""
    said = [comment for comment in comments if comment.text.strip()]
    require(
        bool(said or summary.strip()),
        "there is no comment to send.",
        "Press a line's number to comment on it, or write one on the whole change.",
    )
    said.sort(key=lambda comment: (comment.place.path, comment.place.line))
    if not said:
        return summary.strip()
    # Beside comments on lines, a summary is often no title: "Nearly there."
    names = dict.fromkeys(comment.place.path.rpartition("/")[2] for comment in said)
    title = f"Address the review of {join_truncated(list(names), 2)}"
    items = "\n".join(note_line(NoteAdded(one.text.strip(), place=one.place)) for one in said)
    return "\n\n".join(filter(None, [title, summary.strip(), items]))
