"""`fold`: the state after an event. It records what happened and applies no policy."""

from typing import Any, TypeVar, assert_never

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.state import Attempt, Gate, Piece, Run

Number = TypeVar("Number", int, float)


def fold(run: Run, entry: e.Entry) -> Run:
    run = replace(run, cursor=entry.seq)
    if run.clock is not None and _shows_a_live_supervisor(entry):
        run = replace(run, seconds=run.elapsed(entry.at), clock=entry.at)

    match event := entry.event:
        case e.AgentStatus():
            return _attempt(run, event.piece_id, step=event.text)
        case e.BudgetSpent():
            spent = e.BudgetSpent(
                _add(run.spent.tokens, event.tokens),
                _add(run.spent.cost_usd, event.cost_usd),
                _add(run.spent.cache_reads, event.cache_reads),
            )
            return replace(run, spent=spent)
        case e.RunCreated():
            builder = event.settings.builder
            return replace(
                run, created=event, created_at=entry.at, head=event.base, builder=builder
            )
        case e.BuilderChosen():
            # What held up another agent does not hold up this one.
            pieces = {name: replace(piece, hindered=None) for name, piece in run.pieces.items()}
            return replace(run, builder=event.builder, pieces=pieces)
        case e.RunResumed():
            return replace(run, started=True, stopped=None, error="", clock=entry.at)
        case e.RunPaused():
            return replace(run, error=event.error, clock=None)
        case e.RunStopped():
            return replace(run, stopped=event)
        case e.RunFinished():
            return replace(run, passed=True)
        case e.RunApplied():
            return replace(run, applied=event.commit)
        case e.RunCleaned():
            return replace(run, cleaned=True)
        case e.PlanProposed():
            budget, specs = event.plan.sections.budget, event.plan.sections.pieces.items
            pieces = {s.piece_id: Piece(s, budget.max_attempts_per_piece) for s in specs}
            return replace(
                run, plan=event.plan, revision=event.revision, limits=budget, pieces=pieces
            )
        case e.PlanRatified():
            return replace(run, ratified=True)
        case e.SetupStarted():
            return run
        case e.PiecePrepared():
            return _piece(run, event.piece_id, prepared=True)
        case e.AttemptStarted():
            earlier = run.pieces[event.piece_id].attempts[: event.n - 1]
            attempts = (*earlier, Attempt(event.n, event.agent, event.log))
            return _piece(run, event.piece_id, attempts=attempts)
        case e.AttemptPaused():
            run = _piece(run, event.piece_id, work=event.work, hindered=event)
            return _attempt(run, event.piece_id, pause=event, step="")
        case e.AttemptFinished():
            run = _piece(run, event.piece_id, work=event.work, hindered=None)
            return _attempt(run, event.piece_id, result=event, step="")
        case e.CheckStarted():
            if event.piece_id is None:
                return replace(run, baseline_began=run.baseline_began or entry.at)
            return _attempt(run, event.piece_id, checking=event.criterion)
        case e.CheckFinished():
            if event.piece_id is None:
                return replace(run, baseline=(*run.baseline, event.verdict))
            verdicts = (*run.pieces[event.piece_id].attempts[-1].verdicts, event.verdict)
            return _attempt(run, event.piece_id, verdicts=verdicts, checking=None)
        case e.GuardStarted():
            return _attempt(run, event.piece_id, step=f"running {event.purpose}")
        case e.GuardFinished():
            return _attempt(run, event.piece_id, scrutiny=event.scrutiny, step="")
        case e.PiecePassed():
            return _piece(run, event.piece_id, passed=True)
        case e.LandingStarted():
            return _piece(run, event.piece_id, landing=event)
        case e.PieceLanded():
            return _piece(replace(run, head=event.commit), event.piece_id, landed=True)
        case e.GateRaised():
            return replace(run, gates=(*run.gates, Gate(event)))
        case e.GateResolved():
            return _resolve(run, event)
        case e.NoteAdded():
            return replace(run, notes=(*run.notes, event))
        case _:
            assert_never(event)


def _shows_a_live_supervisor(entry: e.Entry) -> bool:
    """The time after a supervisor was killed is not charged, whoever writes next."""
    outside = (e.RunResumed, e.RunStopped, e.RunApplied, e.RunCleaned)
    return entry.origin != "user" and not isinstance(entry.event, outside) and not _late(entry)


def _late(entry: e.Entry) -> bool:
    """Recovery closes an attempt long after it died."""
    return isinstance(entry.event, e.AttemptFinished) and entry.event.ending == "interrupted"


def _resolve(run: Run, event: e.GateResolved) -> Run:
    gate = next(gate for gate in run.gates if gate.id == event.gate_id)
    gates = tuple(replace(g, answer=event.action) if g is gate else g for g in run.gates)
    run = replace(run, gates=gates, limits=event.limits or run.limits)
    if event.action == "approve":
        run = _approve(run, gate.raised)
    piece = run.pieces[gate.raised.piece_id]
    return _piece(
        run,
        piece.id,
        granted=event.limits.max_attempts_per_piece if event.limits else piece.granted,
        settled=sum(attempt.result is not None for attempt in piece.attempts),
        # A rate limit outlasts the answer; a count of server errors starts afresh.
        hindered=piece.hindered if piece.hindered and piece.hindered.hindrance == "limit" else None,
    )


def _approve(run: Run, gate: e.GateRaised) -> Run:
    piece = run.pieces[gate.piece_id]
    if gate.kind == "scope":
        return _piece(run, piece.id, approved=piece.approved + gate.paths)
    if gate.kind == "weakening":
        return _piece(run, piece.id, allowed=piece.allowed + gate.paths)
    # The checks run again, as those tests may have hidden another failure.
    passes = tuple(verdict for verdict in piece.attempts[-1].verdicts if verdict.passed)
    run = _attempt(run, piece.id, verdicts=passes, scrutiny=None)
    return _piece(run, piece.id, excused=piece.excused + gate.paths)


def _piece(run: Run, piece_id: str, **changes: Any) -> Run:
    return replace(run, pieces={**run.pieces, piece_id: replace(run.pieces[piece_id], **changes)})


def _attempt(run: Run, piece_id: str, **changes: Any) -> Run:
    *earlier, last = run.pieces[piece_id].attempts
    return _piece(run, piece_id, attempts=(*earlier, replace(last, **changes)))


def _add(total: Number | None, more: Number | None) -> Number | None:
    return total if more is None else (total or 0) + more
