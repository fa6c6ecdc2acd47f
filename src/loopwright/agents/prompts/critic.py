"""What a critic is told. It is never told what the builder said."""

from collections.abc import Sequence

from loopwright.agents.prompts.sections import described, document, notes_for
from loopwright.core.findings import listed
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.formats.text import fenced

MAX_PATCH = 60_000

_VERDICT = """\
Judge the work in this folder as it really is: read it, and run it where that helps. The folder is
a throwaway copy, so change nothing that you mean to keep. Pass only what you have seen to hold.

Answer with one JSON object. It must give a verdict and evidence for every criterion above.

{"criteria": {"ID": "pass" or "fail"}, "evidence": {"ID": "what you saw, and where"},
 "notes": "what the builder should do next", "screenshots": ["paths of images, if any"]}"""


def critic_prompt(
    run: Run, piece: Piece, criteria: Sequence[Criterion], concern: str, patch: str
) -> str:
    """Return the prompt for a critic of these criteria.

    With no concern of its own among several, this critic looks at how they hold together.
    """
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
