"""How a state takes in what an outside lead reports. Nothing is scheduled, and nothing lands."""

from typing import Any

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.outside.admit import ANY_TIME, met_by_others
from loopwright.core.outside.events import LoopInit, PieceCreated, PieceExamined, VerdictAdded
from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import Pieces, PieceSpec, Plan, Sections
from loopwright.core.state import WHOLE, Run
from loopwright.core.updates import (
    seeded,
    with_attempt,
    with_clock_running,
    with_integration,
    with_outside,
    with_piece,
    withdrawing,
)
from loopwright.core.verdict import Verdict, Work

# The work of an attempt that `loop` has not looked at.
UNSEEN = Work("", "", "")


def fold(run: Run, entry: e.Entry) -> Run | None:
    """Return the state after an outside lead's event, or None if it folds as in any run."""
    match event := entry.event:
        case e.AgentStatus():
            begun = run.piece(event.piece_id).attempts
            return with_attempt(run, event.piece_id, step=event.text) if begun else run
        case LoopInit():
            seed = Plan(
                event.name,
                Sections(budget=event.budget or run.drafts.seed.sections.budget, pieces=Pieces(())),
            )
            return seeded(run, seed)
        case PieceCreated():
            return _created(run, event)
        case e.AttemptStarted():
            return _started(run, event)
        case e.AttemptFinished():
            work = _work_of(run.pieces[event.piece_id].attempts[event.n - 1])
            return _edited(run, event.piece_id, event.n, result=replace(event, work=work), step="")
        case VerdictAdded():
            return _judged(run, event)
        case PieceExamined():
            return _examined(run, event)
        case e.PiecePassed():
            return _passed(run, run.pieces[event.piece_id], entry.at)
        case e.RunFinished():
            return with_outside(run, finished=event)
    return None


def standing(run: Run, before: Run, entry: e.Entry) -> Run:
    """Work out whether it has passed and whether its clock runs, which no one event says."""
    event = entry.event
    if isinstance(event, ANY_TIME):
        return run
    if isinstance(event, e.RunResumed):
        run = with_outside(run, finished=None)
    if isinstance(event, e.GateResolved):
        run = _granted(run, before, event)
    run = replace(run, passed=_has_passed(run, event), started=run.ratified)
    return with_clock_running(run, None if run.ended or run.waiting else entry.at)


def _has_passed(run: Run, event: e.Event) -> bool:
    # One push may hold thousands of these, so they look at no other piece if they need not.
    if isinstance(event, VerdictAdded | e.AttemptStarted | PieceCreated):
        piece = run.pieces[event.piece_id]
        if not (piece.passed or piece.cancelled):
            return False
        if run.passed:
            return True
    pieces = [piece for piece in run.pieces.values() if not piece.cancelled]
    if not pieces or not all(piece.passed for piece in pieces):
        return False
    return met_by_others(run, None).issuperset(criterion.id for criterion in run.plan.criteria)


def _granted(run: Run, before: Run, event: e.GateResolved) -> Run:
    """Give the attempts that a gate granted to its piece, or to all if it is on the whole."""
    usual = before.limits.max_attempts_per_piece
    more = run.limits.max_attempts_per_piece
    if next(g for g in run.gates if g.id == event.gate_id).raised.piece_id != WHOLE:
        return replace(run, limits=replace(run.limits, max_attempts_per_piece=usual))
    pieces = {n: replace(p, granted=p.granted + more - usual) for n, p in run.pieces.items()}
    return replace(run, pieces=pieces)


def _created(run: Run, event: PieceCreated) -> Run:
    granted = run.limits.max_attempts_per_piece - run.outside.forfeits.count(event.piece_id)
    new = Piece(PieceSpec(event.piece_id), granted)
    piece = run.pieces.get(event.piece_id, new)
    deps = piece.spec.deps if event.deps is None else event.deps
    piece = replace(piece, spec=replace(piece.spec, title=event.title, deps=deps))
    if piece.id not in run.pieces:
        run = with_outside(run, finished=None)
    return replace(run, pieces={**run.pieces, piece.id: piece})


def _started(run: Run, event: e.AttemptStarted) -> Run:
    run = _without_our_gates(_ended(run, event.piece_id), event.piece_id)
    attempts = (*run.pieces[event.piece_id].attempts, Attempt(event.n, event.agent, reported=True))
    run = with_piece(run, event.piece_id, attempts=attempts, passed_at=None)
    return with_outside(run, finished=None)


def _judged(run: Run, event: VerdictAdded) -> Run:
    piece = run.pieces[event.piece_id]
    told = Verdict("", "fail", "", "", run.revision, f"was judged by {event.agent}")
    told = replace(told, judge="reported", agent=event.agent, excerpt=event.notes[:8000])
    told = replace(told, fingerprint=event.notes[:200])
    more = (replace(told, criterion=name, result=result) for name, result in event.criteria.items())
    verdicts = (*piece.attempts[event.n - 1].verdicts, *more)
    run = _edited(run, piece.id, event.n, verdicts=verdicts)
    is_refuted = event.n == len(piece.attempts) and "fail" in event.criteria.values()
    return with_piece(run, piece.id, passed_at=None) if is_refuted else run


def _examined(run: Run, event: PieceExamined) -> Run:
    if len(run.piece(event.piece_id).attempts) != event.n:
        return run if all(v.passed for v in event.verdicts) else _forfeited(run, event.piece_id)
    run = _ended(run, event.piece_id)
    last = run.pieces[event.piece_id].current
    assert last.result
    kept = (v for v in last.verdicts if v.judge == "reported" or not v.passed)
    run = with_attempt(
        run,
        event.piece_id,
        result=replace(last.result, work=event.work),
        verdicts=(*kept, *filter(run.is_current, event.verdicts)),
        scrutiny=event.scrutiny,
    )
    run = with_piece(run, event.piece_id, approved_findings=approved(run), passed_at=None)
    return with_piece(run, event.piece_id, work=event.work) if event.work.commit else run


def _forfeited(run: Run, piece_id: str) -> Run:
    """Charge an attempt for a claim that failed, though its push was never written."""
    if piece_id in run.pieces:
        return with_piece(run, piece_id, granted=run.pieces[piece_id].granted - 1)
    return with_outside(run, forfeits=(*run.outside.forfeits, piece_id))


def approved(run: Run) -> tuple[str, ...]:
    """Return the approved findings. The pieces share a checkout, so they share these."""
    gates = (g.raised for g in run.gates if g.answer == "approve" and g.raised.kind != "review")
    return tuple(finding for gate in gates for finding in gate.paths)


def _passed(run: Run, piece: Piece, at: float) -> Run:
    run = with_piece(_without_our_gates(run, piece.id), piece.id, passed_at=at)
    if not (work := _work_of(piece.current)).commit:
        return run
    trials = tuple(verdict for verdict in run.integration.verdicts if verdict.tree == work.tree)
    return with_integration(replace(run, head=work.commit), tree=work.tree, verdicts=trials)


def _without_our_gates(run: Run, piece_id: str) -> Run:
    """Withdraw the gates that `loop` raised about the piece's earlier work or budget."""
    whose = (piece_id, WHOLE)
    return withdrawing(
        run, lambda g: g.gate_id.startswith(run.driver.gate_prefix) and g.piece_id in whose
    )


def _ended(run: Run, piece_id: str) -> Run:
    piece = run.pieces[piece_id]
    if not piece.building:
        return run
    result = e.AttemptFinished(piece_id, len(piece.attempts), UNSEEN, "done")
    return with_attempt(run, piece_id, result=result, step="")


def _work_of(attempt: Attempt) -> Work:
    return attempt.result.work if attempt.result else UNSEEN


def _edited(run: Run, piece_id: str, n: int, **changes: Any) -> Run:
    attempts = list(run.pieces[piece_id].attempts)
    attempts[n - 1] = replace(attempts[n - 1], **changes)
    return with_piece(run, piece_id, attempts=tuple(attempts))
