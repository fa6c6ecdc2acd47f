"""The parts that the prompts of several roles share."""

from loopwright.core.events import NoteAdded
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.formats.text import code


def described(criterion: Criterion) -> str:
    lines = [f"- {criterion.id}: {criterion.label} {criterion.detail}".strip()]
    lines += [f"  - {point}" for point in criterion.checks]
    return "\n".join(
        [*lines, *([f"  Evidence: {criterion.evidence}"] if criterion.evidence else [])]
    )


def document(opening: str, sections: dict[str, str]) -> str:
    parts = (f"# {heading}\n\n{body}" for heading, body in sections.items() if body)
    return "\n\n".join([opening, *parts]) + "\n"


def notes_for(run: Run, piece_id: str) -> str:
    return "\n".join(note_line(note) for note in run.notes if note.piece_id in (None, piece_id))


def note_line(note: NoteAdded) -> str:
    if place := note.place:
        line = f"{'removed ' * place.removed}line {place.line} of {place.path}"
        return f"- On {line}, {code(place.text)}: {note.text}"
    return f"- {f'On {note.crit_id}: ' if note.crit_id else ''}{note.text}"


def services_of(run: Run) -> str:
    lines = [f"- {one.name}, on port ${one.port_variable}" for one in run.settings.services]
    if not lines:
        return ""
    opening = "`loop` has started these for this folder, and starts them afresh for the checks:"
    return "\n".join([opening, *lines])
