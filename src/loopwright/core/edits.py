"""Small changes to a state, from which `fold` is made."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from loopwright.core.events import GateRaised
from loopwright.core.piece import Attempt
from loopwright.core.queue import Queue
from loopwright.core.settings import Cast
from loopwright.core.state import Run
from loopwright.core.work import Verdict


def with_piece(run: Run, piece_id: str, **changes: Any) -> Run:
    pieces = run.pieces.copy()
    pieces[piece_id] = replace(pieces[piece_id], **changes)
    return replace(run, pieces=pieces)


def with_attempt(run: Run, piece_id: str, **changes: Any) -> Run:
    *earlier, last = run.pieces[piece_id].attempts
    return with_piece(run, piece_id, attempts=(*earlier, replace(last, **changes)))


def superseding(attempt: Attempt, stale: Callable[[Verdict], bool]) -> Attempt:
    kept = tuple(verdict for verdict in attempt.verdicts if not stale(verdict))
    return replace(
        attempt, verdicts=kept, superseded=(*attempt.superseded, *filter(stale, attempt.verdicts))
    )


def withdrawing(run: Run, moot: Callable[[GateRaised], bool]) -> Run:
    """Close gates without an answer. Whatever still needs a person is raised again."""
    gates = (
        replace(g, answer="withdrawn") if g.answer is None and moot(g.raised) else g
        for g in run.gates
    )
    return replace(run, gates=tuple(gates))


def reordered(run: Run) -> Run:
    """After a change to the pieces themselves."""
    run = withdrawing(run, lambda gate: run.piece(gate.piece_id).cancelled)
    landed = [piece.spec for piece in run.pieces.values() if piece.landed]
    upheld = frozenset(c.id for c in run.plan.criteria if any(s.answers_to(c.id) for s in landed))
    recheck = tuple(name for name in run.recheck if name in upheld)
    return replace(run, queue=Queue.of(run.pieces), upheld=upheld, recheck=recheck)


def recast(run: Run, cast: Cast) -> Run:
    """What held up another agent does not hold up these."""
    settings = replace(run.settings, lead=cast.lead, critic=cast.critic)
    return replace(
        run,
        created=replace(run.created, settings=settings),
        builder=cast.builder,
        pieces={name: replace(piece, hindered=None, turn=0) for name, piece in run.pieces.items()},
        requests=run.requests if cast.lead else (),
        limited={},
    )


def with_clock_moved(run: Run, seconds: float) -> Run:
    run = replace(run, clock=None if run.clock is None else run.clock + seconds)
    if seconds > 0:
        return run
    # Set back, the clock would lengthen every wait by as much.
    pieces = {name: replace(piece, hindered=None) for name, piece in run.pieces.items()}
    return replace(run, pieces=pieces, limited={}, baseline_began=run.baseline_began and 1)
