"""A piece that improves a number: which attempts it keeps, and when it has done.

Each gain lands as a commit of its own, so the best so far is always the run's head. Any other
attempt is discarded, and the next starts from the head again.
"""

from msgspec.structs import replace

from loopwright.core import notes, test_changes
from loopwright.core.budget import blocking, exhausted_shared, lacking
from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import Criterion
from loopwright.core.state import Run, unjudged
from loopwright.core.updates import reordered, with_attempt, with_numbers, with_piece
from loopwright.core.verdict import Measurement, Verdict


def is_base_due(run: Run) -> bool:
    return bool(unjudged(run.plan.criteria, run.baseline.verdicts, "metric"))


def is_due(run: Run, piece: Piece) -> bool:
    """Whether the candidate is to be measured: it is green, and no finding rules it out."""
    criterion = run.metric_of(piece)
    if criterion is None or piece.candidate is None or not piece.candidate.files:
        return False
    last = piece.current
    if last.scrutiny is None or last.failures or not unjudged([criterion], last.verdicts):
        return False
    return test_changes.may_be_let_through(run, piece)


def is_kept(criterion: Criterion, found: Measurement, *, needs_a_gain: bool) -> bool:
    """Whether work that measured so may stay."""
    if found.outcome == "gain":
        return True
    if found.outcome == "holdout" or criterion.metric is None or found.against is None:
        return False
    # Noise alone could carry a reading over the target, so the best must be there already.
    if criterion.metric.is_met_by(found.value) and criterion.metric.is_met_by(found.against):
        return True
    return not needs_a_gain and found.outcome != "loss"


def passes(run: Run, criterion: Criterion, verdict: Verdict, piece: Piece | None) -> bool:
    """Whether the verdict's reading is a pass: of the piece's candidate, or else of the head."""
    found = verdict.measurement
    if found is None:
        return False
    if piece:
        return is_kept(criterion, found, needs_a_gain=not piece.current.is_a_persons)
    needs_a_gain = not has_base_moved(run, criterion)
    return is_kept(criterion, found, needs_a_gain=needs_a_gain) and not run.falls_short(verdict)


def holds_for_the_run(run: Run, verdict: Verdict) -> bool:
    """Whether the verdict on work that is about to land will do as the new head's.

    A reading compares the work with the head, where other work may have lost more than it gains.
    """
    found = verdict.measurement
    criterion = next((c for c in run.plan.criteria if c.id == verdict.criterion), None)
    if found is None or criterion is None or criterion.metric is None:
        return True
    if found.outcome == "gain" and criterion.metric.is_met_by(found.value):
        return True
    if run.head == run.created.base:
        return is_kept(criterion, found, needs_a_gain=not has_base_moved(run, criterion))
    on_the_head = (v for v in run.integration.verdicts if v.tree == run.integration.tree)
    return any(v.passed and v.criterion == criterion.id for v in on_the_head)


def has_base_moved(run: Run, criterion: Criterion) -> bool:
    """Whether the run has passed once, so that its base may hold its gains by now."""
    first = run.numbers.first.get(criterion.id)
    return first is not None and first.commit != run.created.base


def starts_at_the_target(run: Run, criterion: Criterion) -> bool:
    """Whether nothing has landed, and the base meets the target, so that no gain is needed."""
    if criterion.metric is None or run.head != run.created.base:
        return False
    bases = (one.measurement for one in run.baseline.verdicts if one.criterion == criterion.id)
    base = next(bases, None)
    return base is not None and criterion.metric.is_met_by(base.value)


def best_of(piece: Piece) -> Attempt | None:
    """Return the last attempt that it has landed, if any of those was a gain."""
    kept = [one for one in piece.attempts if one.fate == "kept" and not one.restates]
    has_gain = any(one.measurement and one.measurement.outcome == "gain" for one in kept)
    return kept[-1] if has_gain else None


def goes_on(run: Run, piece: Piece) -> bool:
    """Whether the piece stays open once its candidate has landed."""
    criterion = run.metric_of(piece)
    return criterion is not None and not _meets_the_target(criterion, piece.current)


def is_over(run: Run, piece: Piece, now: float) -> bool:
    """Whether the piece is to end with the gains that it has."""
    criterion = run.metric_of(piece)
    best = best_of(piece)
    if criterion is None or best is None:
        return False
    if notes.is_owed_an_attempt(run, piece) and not exhausted_shared(run, now):
        return False
    if run.is_waived(criterion) or _meets_the_target(criterion, best):
        return True
    if piece.current.is_a_persons and not piece.current.fate:  # they decide what becomes of it
        return False
    is_used_up = bool(lacking(run, piece, blocking(run, piece, now)))
    return is_used_up and run.target_of(criterion) is None


def is_a_loss(piece: Piece) -> bool:
    """Whether the last attempt has had its chance, and will not be kept."""
    last = piece.last
    if last is None or last.result is None or last.fate or last.returned or last.is_a_persons:
        return False
    if last.result.ending != "done":
        return last.result.ending == "failed"
    return bool(test_changes.has_failed(last) or piece.objections(last) or piece.strays(last))


def may_gain_if_approved(run: Run, piece: Piece) -> bool:
    """Whether only findings that a person may let through stand in the candidate's way."""
    if piece.candidate is None or not piece.objections(piece.current):
        return False
    has_failed = test_changes.has_failed(piece.current)
    return test_changes.may_be_let_through(run, piece) and not has_failed


def _meets_the_target(criterion: Criterion, attempt: Attempt) -> bool:
    verdicts = (verdict for verdict in attempt.verdicts if verdict.criterion == criterion.id)
    found = next((verdict.measurement for verdict in verdicts), None)
    return bool(found and criterion.metric and criterion.metric.is_met_by(found.value))


def with_base_read(run: Run, verdict: Verdict) -> Run:
    first = run.numbers.first.get(verdict.criterion)
    if verdict.measurement is None or (first and run.is_current(first)):
        return run
    return with_numbers(run, first={**run.numbers.first, verdict.criterion: verdict})


def gain_kept(run: Run, piece_id: str, *, goes_on: bool) -> Run:
    run = with_attempt(run, piece_id, fate="kept")
    if not goes_on:
        return with_piece(run, piece_id, has_optimized=True)
    generation = run.pieces[piece_id].generation + 1
    return with_piece(run, piece_id, landed=False, passed_at=None, work=None, generation=generation)


def target_waived(run: Run, piece_id: str) -> Run:
    criterion = run.metric_of(run.pieces[piece_id])
    if criterion is None or criterion.metric is None:
        return run
    return with_numbers(run, waived={**run.numbers.waived, criterion.id: criterion.metric.target})


def best_taken(run: Run, piece_id: str, at: float) -> Run:
    """A piece that has landed is known by its last attempt, so the best is restated as that."""
    piece = run.pieces[piece_id]
    best = piece.attempts[piece.landed_n - 1]
    attempts = piece.attempts
    if best.n != len(attempts):
        attempts += (replace(best, n=len(attempts) + 1, restates=best.n),)
    run = with_piece(
        run,
        piece_id,
        attempts=attempts,
        landings=(*piece.landings[:-1], len(attempts)),
        work=best.result.work if best.result else None,
        landed=True,
        passed_at=at,
        has_optimized=True,
    )
    return reordered(run)
