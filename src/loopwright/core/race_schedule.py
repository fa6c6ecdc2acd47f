"""What should be under way in a race."""

from loopwright.core import judging, metrics, notes, races, stacks
from loopwright.core.actions import Action, Build, Compare, Critique, Decide, Measure, StopBuilder
from loopwright.core.budget import exhausted_shared, lacking, used_up
from loopwright.core.gates import OUTAGE_RETRIES
from loopwright.core.piece import Piece
from loopwright.core.races import Standing
from loopwright.core.state import Run

# With a critic, the first to pass waits for others: half of its own time, within these.
SHORTEST_WAIT, LONGEST_WAIT = 10.0, 120.0


def next_in_race(run: Run, piece: Piece, now: float) -> list[Action]:
    racers = races.ranked(run, piece)
    decide = Decide(piece.id, racers[0].racer)
    if piece.is_taken_over:
        return [decide]
    at_work = [racer for racer in racers if _is_at_work(run, racer, racers, now)]
    steps = [step for racer in at_work if (step := _step(run, racer, now))]
    passed = [racer for racer in racers if races.standing(run, racer) == Standing.PASSED]
    if run.metric_of(piece):
        # Readings wait for a quiet machine, and the best cannot be known before all are in.
        if at_work:
            return steps
        unread = [racer for racer in piece.racers if metrics.is_due(run, racer)]
        if unread and judging.has_time(run, now):
            return [Measure(unread[0].key)]
    if not passed:
        return steps if at_work else [decide]
    if not run.settings.critic or not _may_spend(run, now):
        return [decide]
    if at_work and now < _end_of_the_wait(passed):
        return steps
    critics = _for_the_critic(run, piece, passed)
    return [critics, *steps] if critics else [decide]


def _for_the_critic(run: Run, piece: Piece, passed: list[Piece]) -> Action | None:
    """Ask which is the best, and then whether it meets the bar. If not, ask of the next."""
    in_time = [one for one in passed if one.current.guarded_at <= _end_of_the_wait(passed)]
    numbers = sorted(racer.racer for racer in in_time)
    trees = {racer.work.tree for racer in in_time if racer.work}
    is_compared = set(numbers) <= set(piece.races[-1].ranking)
    if len(trees) > 1 and not is_compared and not run.metric_of(piece):
        return Compare(piece.id, tuple(numbers))
    if notes.is_owed_an_attempt(run, passed[0]):
        return None
    action = judging.next_verdict(run, passed[0])
    return action if isinstance(action, Critique) else None


def _end_of_the_wait(passed: list[Piece]) -> float:
    first = min((racer.current for racer in passed), key=lambda attempt: attempt.guarded_at)
    took = first.guarded_at - first.started_at
    return first.guarded_at + min(max(took / 2, SHORTEST_WAIT), LONGEST_WAIT)


def _is_at_work(run: Run, racer: Piece, racers: list[Piece], now: float) -> bool:
    """Whether the round has more to wait for from this racer, short of readings and critics."""
    if racer.building:
        return True
    if races.has_tried(racer):
        is_unguarded = judging.is_to_be_judged(run, racer) and racer.current.scrutiny is None
        return is_unguarded and judging.has_time(run, now)
    pause = racer.hindered
    if pause and pause.hindrance == "outage" and pause.streak > OUTAGE_RETRIES:
        return False
    if lacking(run, racer, used_up(run, racer, now)):  # a revision has taken its attempt away
        return False
    if stacks.is_blocked(run, racer, stacks.parked(run)):
        return False
    # A rate limit may last for hours, which the others' results need not wait.
    is_held_up = now < max(run.free_at(run.builder_for(racer, now)), _outages_end(racer))
    return _may_spend(run, now) and not (is_held_up and any(map(races.has_tried, racers)))


def _step(run: Run, racer: Piece, now: float) -> Action | None:
    if racer.building:
        if notes.is_interrupted(run, racer):
            return StopBuilder(racer.key, over_budget=False)
        return StopBuilder(racer.key) if exhausted_shared(run, now, waits=False) else None
    if not races.has_tried(racer):
        return Build(racer.key) if now >= _outages_end(racer) else None
    if not judging.base_has_had(judging.BASE_LEADS_VERDICT, run, now):
        return None
    return judging.next_check(run, racer)


def _outages_end(racer: Piece) -> float:
    pause = racer.hindered
    return pause.until if pause and pause.hindrance == "outage" else 0


def _may_spend(run: Run, now: float) -> bool:
    return not run.budget_gate_open and not exhausted_shared(run, now)
