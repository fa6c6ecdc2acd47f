"""The steps by which a candidate is judged, be it a piece's or a racer's."""

from loopwright.core import events as e
from loopwright.core import gates, notes, test_changes, unchanged
from loopwright.core.actions import Action, Append, Critique, Guard, Judge
from loopwright.core.piece import Piece
from loopwright.core.state import Run, unjudged

# The base's checks start first. A builder waits only until a missing program would have shown.
BASE_LEADS_BUILD = 0.1
# A quick suite ends on the base before work is judged, so one tree serves both.
BASE_LEADS_VERDICT = 2.0


def is_to_be_judged(run: Run, piece: Piece) -> bool:
    if piece.candidate is None or unchanged.is_in_vain(run, piece):
        return False
    return not notes.is_interrupted(run, piece)


def has_time(run: Run, now: float) -> bool:
    """Checks cost no tokens, so finished work is judged for as long as there is time."""
    return run.elapsed(now) < run.limits.max_seconds


def next_check(run: Run, piece: Piece) -> Action | None:
    """The checks and then the guard; or nothing, while they wait for the base's checks."""
    base_known = not is_base_due(run)
    if unjudged(run.bar_of(piece), piece.current.verdicts, "check"):
        return Judge(piece.key) if base_known or not run.settings.known_failures else None
    # A green is measured against the base. A failure need not wait to go back.
    goes_back = piece.current.failures and not piece.is_red
    return Guard(piece.key) if base_known or goes_back else None


def next_verdict(run: Run, piece: Piece) -> Action | None:
    """A critic, a person or the pass; or nothing, if the work has failed."""
    work = piece.candidate
    last = piece.current
    if test_changes.questions_for_a_critic(run, piece):
        return Critique(piece.key)
    if run.meets_the_bar(piece):
        return Append(e.PiecePassed(piece.id))
    if work is None or last.scrutiny is None or piece.objections(last):
        return None
    if unchanged.lacks_consent(run, piece):
        return None
    if piece.is_red:
        gate = gates.red_tests(run, piece)
        return Append(gate) if gate else None
    if review := gates.review(run, piece, run.bar_of(piece), last.verdicts, work.commit, work.tree):
        return Append(review)
    return None if last.failures else Critique(piece.key)


def is_base_due(run: Run) -> bool:
    return bool(unjudged(run.plan.criteria, run.baseline.verdicts, "check"))


def base_has_had(seconds: float, run: Run, now: float) -> bool:
    began = run.baseline.started_at
    return (began is not None and now >= began + seconds) or not is_base_due(run)
