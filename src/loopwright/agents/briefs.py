"""What a lead and a critic are told. A critic is never told what the builder said."""

from collections.abc import Sequence

import msgspec

from loopwright.core.events import NoteAdded
from loopwright.core.findings import listed
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion, Plan
from loopwright.core.state import Run
from loopwright.core.text import code, fenced

MAX_PATCH = 60_000

_VERDICT = """\
Judge the work in this folder as it really is: read it, and run it where that helps. The folder is
a throwaway copy, so change nothing that you mean to keep. Pass only what you have seen to hold.

Answer with one JSON object. It must give a verdict and evidence for every criterion above.

{"criteria": {"ID": "pass" or "fail"}, "evidence": {"ID": "what you saw, and where"},
 "notes": "what the builder should do next", "screenshots": ["paths of images, if any"]}"""

_PLAN = """\
Read the project in this folder, and change nothing. Then answer with one JSON object:

{"reason": "why this draft", "sections": {
  "criteria": {"items": [
    {"id": "tests", "label": "Tests pass", "command": "a shell command, run at the root"},
    {"id": "errors", "label": "...", "detail": "what it means", "checks": ["points to test"],
     "evidence": "what would show it", "concern": "ux"}]},
  "setup": {"command": "installs the dependencies in a new checkout"},
  "budget": {"maxAttemptsPerPiece": 5},
  "pieces": {"items": [
    {"pieceId": "api", "title": "...", "brief": "...", "deps": [], "owns": ["src/api"],
     "criteria": ["tests"]}]}}}

- A criterion with a command is a check. Prefer those. Without one, a critic judges it.
- A check may have a "dir" to run in, and "exclusive": true if it cannot run beside another.
- Give each piece only criteria that it can meet alone, once its deps have landed. Every criterion
  is judged again on the whole at the end.
- `owns` holds literal paths. Pieces that own the same paths take turns.
- Only if the goal is too vague to judge whether it was met, answer {"questions": ["..."]}
  instead, with at most five. Never ask about a clear goal, or what the project's files can tell."""


_SURVEY = """
- This is a scheduled look, and nobody can answer a question. Add "findings": what you found, in
  Markdown. Give a plan only if there is work worth doing; otherwise answer {"findings": "..."}."""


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
    return "\n".join(_note(note) for note in run.notes if note.piece_id in (None, piece_id))


def _note(note: NoteAdded) -> str:
    if place := note.place:
        line = f"{'removed ' * place.removed}line {place.line} of {place.path}"
        return f"- On {line}, {code(place.text)}: {note.text}"
    return f"- {f'On {note.crit_id}: ' if note.crit_id else ''}{note.text}"


def critic_prompt(
    run: Run, piece: Piece, criteria: Sequence[Criterion], concern: str, patch: str
) -> str:
    """With no concern of its own among several, this critic looks at how they hold together."""
    found = piece.last.scrutiny if piece.last else None
    share = "Judge only this piece's share of the goal. Others build the rest.\n\n"
    cut = "\nThe rest is in the files." if len(patch) > MAX_PATCH else ""
    sections = {
        "Goal": run.plan.goal,
        "The piece": share + f"{piece.spec.title}\n{piece.spec.brief}"
        if is_a_share(run, piece)
        else "",
        "Criteria": "\n".join(map(described, criteria)),
        "Notes from the person": notes_for(run, piece.id),
        "The change": fenced(patch[:MAX_PATCH]) + cut,
        "What the guard noticed": listed(found.notices) if found else "",
        "Your answer": _VERDICT,
    }
    return document(f"You are a critic. {concern}".strip(), sections)


def is_a_share(run: Run, piece: Piece) -> bool:
    return bool(piece.id) and len(run.pieces) > 1 and not piece.repairs


def lead_prompt(run: Run) -> str:
    several = run.settings.split and not run.settings.in_place
    size = (
        "Split the work into pieces that can be built side by side."
        if several
        else "Use one piece, unless the work is too large for one builder."
    )
    landed = [piece.id for piece in run.pieces.values() if piece.landed]
    sections = {
        "Goal": run.drafts.seed.goal or run.plan.goal,
        "What the person has set": _shown(run.drafts.seed) if run.drafts.seed.goal else "",
        "The last revision": _shown(run.drafts.proposals[-1].plan) if run.drafts.proposals else "",
        "Pieces that have landed": ", ".join(landed),
        "What to answer now": "\n".join(f"- {why}" for why in run.drafts.requests),
        "Notes from the person": "\n".join(map(_note, run.notes)),
        "Your answer": f"{_PLAN}\n- {size}" + _SURVEY * run.settings.surveys,
    }
    return document("You are the lead. Draft the plan that a person will ratify.", sections)


def _shown(plan: Plan) -> str:
    sections = msgspec.to_builtins(plan.sections)
    items = sections["criteria"]["items"]
    sections["criteria"]["items"] = [
        {k: v for k, v in c.items() if v} for c in items if not c["hidden"]
    ]
    return fenced(msgspec.json.encode(sections).decode())


def services_of(run: Run) -> str:
    lines = [f"- {one.name}, on port ${one.port_variable}" for one in run.settings.services]
    if not lines:
        return ""
    opening = "`loop` has started these for this folder, and starts them afresh for the checks:"
    return "\n".join([opening, *lines])
