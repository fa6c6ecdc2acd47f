"""A piece whose builder says that it needs no change, such as the step "run the tests"."""

from typing import TYPE_CHECKING

from loopwright.core.findings import UNCHANGED
from loopwright.core.piece import Piece

if TYPE_CHECKING:
    from loopwright.core.state import Run


def is_claimed(piece: Piece) -> bool:
    """Whether the work to judge is no change at all."""
    return piece.candidate is not None and not piece.candidate.files


def is_open_to(run: "Run", piece: Piece) -> bool:
    """Whether the piece could pass with no change. Some other piece must make one."""
    if run.metric_of(piece):
        return False
    return piece.may_be_unchanged and (run.queue.unfinished > 1 or has_changed_enough(run))


def is_in_vain(run: "Run", piece: Piece) -> bool:
    """Whether the claim is not worth judging, as the run would then have changed nothing."""
    return is_claimed(piece) and not is_open_to(run, piece)


def lacks_consent(run: "Run", piece: Piece) -> bool:
    """Whether a critic has yet to agree with the claim, or has refused to."""
    if not is_claimed(piece):
        return False
    agrees = piece.current.critic_agrees(UNCHANGED)
    return agrees is False or (agrees is None and run.settings.critic is not None)


def has_changed_enough(run: "Run") -> bool:
    """Whether the run may pass as it is. In a queue, a list's other tasks are other runs."""
    return run.settings.is_a_step or _has_landed_a_change(run)


def passed_without_a_change(run: "Run") -> bool:
    return run.passed and run.settings.is_a_step and not _has_landed_a_change(run)


def _has_landed_a_change(run: "Run") -> bool:
    landed = (piece.attempts[n - 1] for piece in run.pieces.values() for n in piece.landings)
    return any(not attempt.why_unchanged for attempt in landed)


def passed_pieces(run: "Run") -> list[Piece]:
    """Return the pieces that passed with no change."""
    passed = (piece for piece in run.pieces.values() if piece.passed and not piece.cancelled)
    return [piece for piece in passed if piece.last and piece.last.why_unchanged]


def unjudged_pieces(run: "Run") -> list[Piece]:
    """Return those of them for which there is only the builder's word."""
    return [piece for piece in passed_pieces(run) if not piece.current.critic_agrees(UNCHANGED)]
