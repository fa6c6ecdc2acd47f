"""The parts that the prompts of several roles share."""

from collections.abc import Sequence

from loopwright.core.events import NoteAdded
from loopwright.core.findings import Mutant
from loopwright.core.notes import is_for
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.formats.text import code, fenced, indent, one_line

MAX_PIECES = 50
MAX_BRIEF = 2000


def described(criterion: Criterion) -> str:
    lines = [f"- {criterion.id}: {criterion.label}".rstrip(": ")]
    if criterion.detail.strip().rstrip(".") != criterion.label:
        lines.append(indent(criterion.detail, "  "))
    lines += [f"  - {point}" for point in criterion.checks]
    if criterion.evidence:
        lines.append(f"  Evidence: {criterion.evidence}")
    return "\n".join(filter(None, lines))


def pieces_listed(heading: str, pieces: Sequence[Piece], *, with_briefs: bool = False) -> str:
    lines = []
    for piece in pieces[:MAX_PIECES]:
        lines.append(f"- {piece.id}: {one_line(piece.spec.title)}".rstrip(": "))
        if with_briefs and piece.spec.brief.strip().rstrip(".") != piece.spec.title:
            lines.append(indent(piece.spec.brief[:MAX_BRIEF], "  "))
    return "\n".join(filter(None, [heading, *lines])) if pieces else ""


def skipped_pieces(run: Run) -> str:
    heading = "The person has skipped these pieces, so their work is no longer part of the goal:"
    return pieces_listed(heading, run.skipped)


def mutants_listed(mutants: Sequence[Mutant]) -> str:
    return fenced("\n\n".join(map(str, mutants)))


def is_a_share(run: Run, piece: Piece) -> bool:
    """Whether the piece is only a part of the goal, with others for the rest."""
    if not piece.id or piece.repairs or piece.is_follow_up:
        return False
    planned = (one for one in run.pieces.values() if not (one.is_follow_up or one.repairs))
    return sum(not one.spec.red for one in planned) > 1


def document(opening: str, sections: dict[str, str]) -> str:
    parts = (f"# {heading}\n\n{body}" for heading, body in sections.items() if body)
    return "\n\n".join([opening, *parts]) + "\n"


def notes_for(run: Run, piece_id: str) -> str:
    return "\n".join(note_line(note) for note in run.notes if is_for(note, piece_id))


def note_line(note: NoteAdded, remark: str = "") -> str:
    """Return it as one item of a list. The remark follows its first line."""
    first, _, rest = note.text.partition("\n")
    item = f"- {_subject_of(note)}{first}"
    if remark:
        item += f" ({remark})"
    return f"{item}\n{indent(rest, '  ')}" if rest else item


def _subject_of(note: NoteAdded) -> str:
    if place := note.place:
        kind = "removed line" if place.removed else "line"
        quoted = code(place.text) if place.text.strip() else "which is blank"
        return f"On {kind} {place.line} of {place.path}, {quoted}: "
    return f"On {note.crit_id}: " if note.crit_id else ""


def services_of(run: Run) -> str:
    lines = [f"- {one.name}, on port ${one.port_variable}" for one in run.settings.services]
    if not lines:
        return ""
    opening = "`loop` has started these for this folder, and starts them afresh for the checks:"
    return "\n".join([opening, *lines])
