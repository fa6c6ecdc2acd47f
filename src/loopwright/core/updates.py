"""Small changes to a state, from which `fold` is made."""

from collections.abc import Callable
from typing import Any

from msgspec.structs import replace

from loopwright.core.events import GateRaised
from loopwright.core.piece import Attempt, Piece, Racer
from loopwright.core.plan import Plan
from loopwright.core.queue import Queue
from loopwright.core.run_parts import Clock
from loopwright.core.settings import Cast
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict


def with_drafts(run: Run, **changes: Any) -> Run:
    return replace(run, drafts=replace(run.drafts, **changes))


def with_baseline(run: Run, **changes: Any) -> Run:
    return replace(run, baseline=replace(run.baseline, **changes))


def with_integration(run: Run, **changes: Any) -> Run:
    return replace(run, integration=replace(run.integration, **changes))


def with_conditions(run: Run, **changes: Any) -> Run:
    return replace(run, conditions=replace(run.conditions, **changes))


def with_delivery(run: Run, **changes: Any) -> Run:
    return replace(run, delivery=replace(run.delivery, **changes))


def with_outside(run: Run, **changes: Any) -> Run:
    return replace(run, outside=replace(run.outside, **changes))


def with_clock_running(run: Run, since: float | None) -> Run:
    return replace(run, clock=Clock(run.clock.seconds, running_since=since))


def with_numbers(run: Run, **changes: Any) -> Run:
    return replace(run, numbers=replace(run.numbers, **changes))


def with_piece(run: Run, key: str, **changes: Any) -> Run:
    """Change a piece, or one of its racers."""
    pieces = run.pieces.copy()
    if racer := run.racer(key):
        pieces[racer.id] = with_racer(pieces[racer.id], replace(racer, **changes))
    else:
        pieces[key] = replace(pieces[key], **changes)
    return replace(run, pieces=pieces)


def with_racer(piece: Piece, racer: Piece) -> Piece:
    """Return the piece with what that racer of its present race has to itself."""
    racers = list(piece.races[-1].racers)
    racers[racer.racer - 1] = Racer(racer.work, racer.own_attempts, racer.hindered)
    return with_race(piece, racers=tuple(racers))


def with_race(piece: Piece, **changes: Any) -> Piece:
    *earlier, race = piece.races
    return replace(piece, races=(*earlier, replace(race, **changes)))


def with_attempt(run: Run, key: str, **changes: Any) -> Run:
    *earlier, last = run.piece(key).attempts
    return with_piece(run, key, attempts=(*earlier, replace(last, **changes)))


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
    """Rebuild the queue and the head's criteria, after a change to the pieces themselves."""
    run = withdrawing(run, lambda gate: run.piece(gate.piece_id).cancelled)
    run = _in_order_without_the_skipped(run)
    landed = (piece for piece in run.pieces.values() if piece.landed)
    upheld = frozenset(criterion.id for piece in landed for criterion in run.bar_of(piece))
    recheck = tuple(name for name in run.integration.recheck if name in upheld)
    run = with_integration(run, landed_criteria=upheld, recheck=recheck)
    return replace(run, queue=Queue.of(run.pieces))


def _in_order_without_the_skipped(run: Run) -> Run:
    """What came after a skipped piece still comes after all that it waited for."""
    for skipped in run.skipped:
        before = (run.pieces[name] for name in run.pieces[skipped.id].spec.deps)
        awaited = [dep.id for dep in before if dep.skipped or not dep.done]
        for piece in list(run.pieces.values()):
            if skipped.id in piece.spec.deps and not piece.landed:
                deps = tuple(dict.fromkeys([*piece.spec.deps, *awaited]))
                run = with_piece(run, piece.id, spec=replace(piece.spec, deps=deps))
    return run


def seeded(run: Run, seed: Plan) -> Run:
    """Record what a draft must keep. It stands for the plan until one is proposed."""
    run = with_drafts(run, seed=seed)
    if run.drafts.proposals:
        return run
    return replace(run, plan=seed, limits=seed.sections.budget)


def recast(run: Run, cast: Cast) -> Run:
    """Change the agents, and forget the rate limits and pauses of the old ones."""
    settings = replace(run.settings, lead=cast.lead, critic=cast.critic)
    pieces = {n: replace(_unhindered(p), builder_index=0) for n, p in run.pieces.items()}
    if cast.lead is None:
        run = with_drafts(run, requests=())
    run = with_conditions(run, limited={})
    created = replace(run.created, settings=settings)
    return replace(run, created=created, builder=cast.builder, pieces=pieces)


def _unhindered(piece: Piece) -> Piece:
    for racer in piece.racers:
        piece = with_racer(piece, replace(racer, hindered=None))
    return replace(piece, hindered=None)


def with_clock_moved(run: Run, seconds: float) -> Run:
    """Take in a jump of the machine's clock, which is no time spent."""
    if run.clock.running_since is not None:
        moved = replace(run.clock, running_since=run.clock.running_since + seconds)
        run = replace(run, clock=moved)
    if seconds > 0:
        return run
    # Set back, the clock would lengthen every wait by as much.
    pieces = {name: _unhindered(piece) for name, piece in run.pieces.items()}
    run = with_baseline(run, started_at=run.baseline.started_at and 1)
    return with_conditions(replace(run, pieces=pieces), limited={})
