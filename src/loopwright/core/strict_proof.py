"""With `--prove strict`, mutants that survive go back to the builder, once."""

from loopwright.core import test_changes
from loopwright.core.budget import blocking
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import Run


def sends_survivors_back(run: Run, piece: Piece, now: float) -> bool:
    """Whether the candidate gets one more attempt. A survivor never raises a gate."""
    last = piece.current
    if run.settings.prove != "strict" or last.is_a_persons or not _has_survivors(last):
        return False
    if last.failures or any(map(_has_survivors, piece.attempts[piece.line_start : -1])):
        return False
    if last.n <= piece.attempts_answered:  # a person has approved it as it is
        return False
    if piece.objections(last) and not test_changes.are_explained(piece, last):
        return False
    return not blocking(run, piece, now)


def _has_survivors(attempt: Attempt) -> bool:
    return attempt.scrutiny is not None and bool(attempt.scrutiny.survivors)
