"""`schedule`: what should be under way, given the state and the time."""

from collections.abc import Iterator

from msgspec.structs import replace

from loopwright.core import conflicts, follow_ups, gates, judging, metrics, notes, stacks, unchanged
from loopwright.core import events as e
from loopwright.core.actions import (
    Action,
    Append,
    Build,
    Compare,
    Critique,
    Decide,
    Discard,
    Draft,
    Guard,
    Job,
    Judge,
    Land,
    Measure,
    Prepare,
    Restack,
    Spending,
    StopBuilder,
)
from loopwright.core.budget import exhausted_shared
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion, PieceSpec, overlaps
from loopwright.core.race_schedule import next_in_race
from loopwright.core.settings import AgentSpec
from loopwright.core.state import WHOLE, Run, unjudged
from loopwright.core.strict_proof import sends_survivors_back
from loopwright.core.verdict import Verdict

# A piece that has passed waits a little for those that ended with it, to share one batch check.
TOGETHER, BATCH_PATIENCE = 2.0, 5.0


def schedule(run: Run, now: float) -> list[Action]:
    """A job is listed until its result is in the log, so a restart needs no other memory."""
    if run.ended or run.waiting:
        return []
    pieces = run.under_way
    actions: list[Action] = []
    for piece in pieces:
        if piece.race:
            actions += next_in_race(run, piece, now)
        elif action := _next(run, piece, now):
            actions.append(action)
    if action := _next_for_the_whole(run, now):
        actions.append(action)
    passed = ready_to_land(run)
    if passed and _may_land(run, passed, pieces, now):
        actions.append(Land())
    if run.ratified and not run.budget_gate_open:
        actions += _newcomers(run, pieces)
        # Last of all, or each landing would cost a new look at the whole stack.
        if not pieces and not run.ready:
            actions += _for_parked_work(run)
    spending = [a for a in actions if isinstance(a, Spending)]
    spending = [action for action in spending if not run.piece(action.piece_id).is_taken_over]
    if spending and exhausted_shared(run, now):
        actions = [action for action in actions if action not in spending]
        # What is already paid for is judged first.
        if not any(isinstance(action, Judge | Guard | Measure | StopBuilder) for action in actions):
            actions.append(Append(gates.out_of_budget(run, run.piece(spending[0].piece_id), now)))
    for action in actions:
        if isinstance(action, Append):  # it changes the state that the rest was drawn from
            return [action]
    if run.ratified and metrics.is_base_due(run):
        actions = [action for action in actions if not _waits_for_the_bases_number(run, action)]
    if run.ratified and judging.is_base_due(run):
        actions.append(Judge(None))
    elif run.ratified and metrics.is_base_due(run):
        actions.append(Measure(None))
    return list(_within_limits(run, actions, now))


def without_spending(run: Run, actions: list[Action]) -> list[Action]:
    """Return those that cost no tokens, and a stop for each builder that is at work."""
    free = [a for a in actions if not isinstance(a, Spending)]
    return [*(StopBuilder(builder.key, over_budget=False) for builder in run.builders), *free]


def ready_to_land(run: Run) -> list[Piece]:
    """Return the pieces that may land, the first to pass first, each after those under it."""
    passed = list(stacks.can_land(run).values())
    if not run.integration.landing:
        passed = list(stacks.can_land(run, but=conflicts.out_of_turn(run, passed)).values())
    tops = sorted((p for p in passed if not p.is_red), key=lambda piece: piece.passed_at or 0)
    return list({one.id: one for top in tops for one in (*stacks.under(run, top), top)}.values())


def is_overtaken(run: Run, job: Job) -> bool:
    """Whether a person has made a job that is under way pointless."""
    if isinstance(job, Draft):
        return not run.drafts.requests
    piece = run.piece(job.piece_id or WHOLE)
    if piece.cancelled or (piece.is_taken_over and not isinstance(job, Prepare | Decide)):
        return True
    if piece.entrant and piece.entrant.is_over:
        return True
    if isinstance(job, Compare):
        return piece.race is None
    return isinstance(job, Judge | Guard | Measure | Critique) and notes.is_interrupted(run, piece)


def _waits_for_the_bases_number(run: Run, action: Action) -> bool:
    """Nothing is spent before the command gives a number, and nothing disturbs the reading."""
    if isinstance(action, Prepare):
        return not run.pieces[action.piece_id].is_taken_over
    return isinstance(action, Build | Measure)


def _next(run: Run, piece: Piece, now: float) -> Action | None:
    if piece.building:
        if piece.is_taken_over or notes.is_interrupted(run, piece):
            return StopBuilder(piece.id, over_budget=False)
        return StopBuilder(piece.id) if exhausted_shared(run, now, waits=False) else None
    if piece.is_taken_over:
        return Prepare(piece.id)
    if piece.passed:
        if notes.is_owed_an_attempt(run, piece) and not run.integration.landing:
            return Append(e.PieceReturned(piece.id, "note", piece.work))
        return Append(gates.abandoned(run, piece)) if stacks.is_abandoned(run, piece) else None
    if piece.wants_a_fresh_start:
        return Discard(piece.id, is_fresh_start=True)
    if piece.attempts and not judging.base_has_had(judging.BASE_LEADS_VERDICT, run, now):
        return None
    if judging.is_to_be_judged(run, piece):
        if piece.current.scrutiny is None and judging.has_time(run, now):
            return judging.next_check(run, piece)
        if action := _next_once_checked(run, piece, now):
            return action
    stop = gates.stop_for(run, piece, now)
    is_about_to_stop = run.has_a_partial_verdict(piece) and (stop or exhausted_shared(run, now))
    if is_about_to_stop and judging.has_time(run, now):
        return Append(e.ChecksWidened(piece.id, len(piece.attempts)))
    if run.metric_of(piece) and (action := _next_for_a_number(run, piece, stop, now)):
        return action
    if stop:
        return _before_giving_up(run, piece, stop) or Append(stop)
    pause = piece.hindered  # a rate limit holds for all pieces, and is applied later
    if pause and pause.hindrance == "outage" and now < pause.until:
        return None
    return Build(piece.id)


def _next_once_checked(run: Run, piece: Piece, now: float) -> Action | None:
    if metrics.is_due(run, piece):
        return Measure(piece.id) if judging.has_time(run, now) else None
    if sends_survivors_back(run, piece, now):
        return Build(piece.id)
    if notes.is_owed_an_attempt(run, piece):
        return None
    return judging.next_verdict(run, piece)


def _next_for_a_number(
    run: Run, piece: Piece, stop: gates.Stop | None, now: float
) -> Action | None:
    """Go back to the best so far, and end there once the piece has done."""
    kind = stop.kind if isinstance(stop, e.GateRaised) else "budget"
    has_work = bool(piece.work and piece.work.files)
    if metrics.is_over(run, piece, now) and not _awaits_a_person(run, piece, kind):
        return Discard(piece.id) if has_work else Append(e.BestTaken(piece.id))
    if kind == "budget" and has_work and metrics.is_a_loss(piece):
        return Discard(piece.id)
    return None


def _awaits_a_person(run: Run, piece: Piece, gate_kind: e.GateKind) -> bool:
    """Whether the last attempt may yet be a gain, given an answer at that gate."""
    if gate_kind in ("weakening", "rail"):
        return metrics.may_gain_if_approved(run, piece)
    return gate_kind == "question"


def _before_giving_up(run: Run, piece: Piece, stop: gates.Stop) -> Action | None:
    """The next builder of the list, and then a fresh start, if the settings allow those."""
    if handed_over := gates.handing_over(run, piece, stop):
        return Append(handed_over)
    is_stuck = isinstance(stop, e.GateRaised) and stop.kind == "stuck" and stop.can_start_fresh
    if is_stuck and run.settings.on_stuck == "fresh" and not piece.fresh_starts:
        return Discard(piece.id, is_fresh_start=True)
    return None


def _next_for_the_whole(run: Run, now: float) -> Action | None:
    """The lead's draft; then the head: after a revision for what has landed, and at the end."""
    if WHOLE in run.gated or run.budget_gate_open:
        return None
    if run.drafts.requests:
        return Draft()
    final = run.all_landed and not run.drafts.pending
    if run.integration.landing or not (final or run.integration.recheck):
        return None
    if not run.integration.tree:
        how = "cancelled or skipped" if run.skipped else "cancelled"
        return Append(e.RunStopped(f"Every piece was {how}.", final=True))
    if final and not unchanged.has_changed_enough(run):
        return Append(e.RunStopped("No piece changed anything.", final=True))
    has_a_failure = any(not verdict.passed for verdict in run.on_head)  # a repair will read them
    if final and not has_a_failure and (unread := notes.unread_by_any(run)):
        return Append(follow_ups.for_notes(run, unread))
    bar = head_bar(run)
    verdicts = [verdict for verdict in run.on_head if any(c.id == verdict.criterion for c in bar)]
    if unjudged(bar, verdicts, "check"):
        return Judge(WHOLE)
    if unjudged(bar, verdicts, "metric") and all(verdict.passed for verdict in verdicts):
        return Measure(WHOLE)
    if review := gates.review(run, run.piece(WHOLE), bar, verdicts, run.head, run.integration.tree):
        return Append(review)
    failures = tuple(verdict for verdict in verdicts if not verdict.passed)
    if failures and run.integration.recheck:
        return Append(_reopening(run, failures))
    if failures:
        return Append(e.PieceAdded(_repair(run, failures), repairs=failures))
    return Critique(WHOLE) if unjudged(bar, verdicts) else Append(e.RunFinished())


def head_bar(run: Run) -> list[Criterion]:
    return [
        c
        for c in run.plan.criteria
        if c.id in run.integration.recheck or not run.integration.recheck
    ]


def _reopening(run: Run, failures: tuple[Verdict, ...]) -> e.PieceReturned:
    landed = [piece for piece in run.pieces.values() if piece.landed]
    # A new brief is the likeliest to be unmet, and a piece of tests alone the least.
    landed.sort(key=lambda piece: (piece.spec.red, -piece.briefed_in))
    piece = next(p for p in landed if any(p.spec.answers_to(v.criterion) for v in failures))
    theirs = tuple(verdict for verdict in failures if piece.spec.answers_to(verdict.criterion))
    return e.PieceReturned(piece.id, "revision", None, theirs)


def _repair(run: Run, failures: tuple[Verdict, ...]) -> PieceSpec:
    n = 1
    while f"repair-{n}" in run.pieces:
        n += 1
    brief = "All the pieces have landed, and together they do not meet the bar. Mend that."
    spec = PieceSpec(f"repair-{n}", "Repair the whole", owns=run.settings.owns, brief=brief)
    failed = {verdict.criterion for verdict in failures}
    if not any(c.metric and c.id in failed for c in run.plan.criteria):
        return spec
    # It improves a number only if it names it.
    names = tuple(c.id for c in run.plan.criteria if c.metric is None or c.id in failed)
    return replace(spec, criteria=names)


def _may_land(run: Run, passed: list[Piece], pieces: list[Piece], now: float) -> bool:
    if run.integration.landing:
        return True
    if run.integration.recheck and WHOLE not in run.gated and not run.budget_gate_open:
        return False
    first = next(piece for piece in passed if not piece.is_red)
    ended = first.current.finished_at
    judged = (p.current for p in pieces if p.candidate and not p.passed)
    company = any(not a.failures and abs(a.finished_at - ended) < TOGETHER for a in judged)
    return not company or now > (first.passed_at or 0) + BATCH_PATIENCE


def _newcomers(run: Run, pieces: list[Piece]) -> Iterator[Prepare]:
    """Longest chain first. A piece keeps its paths until it lands, and its slot until it passes."""
    slots = run.limits.max_parallel - sum(not piece.passed for piece in pieces)
    claimed = [path for piece in pieces for path in piece.spec.owns]
    gated = run.gated
    for name in run.ready:
        if slots <= 0:
            return
        owns = run.pieces[name].spec.owns
        if name not in gated and not overlaps(owns, claimed):
            claimed += owns
            slots -= 1
            yield Prepare(name)


def _for_parked_work(run: Run) -> Iterator[Action]:
    if piece := stacks.outdated(run):
        yield Restack(piece.id)
    elif piece := stacks.deadlocked(run):
        yield Append(gates.deadlocked(run, piece))


def _within_limits(run: Run, actions: list[Action], now: float) -> Iterator[Action]:
    """Pieces that come back from a gate can outnumber the slots, or want the same paths."""
    busy = run.building
    claimed = [path for piece in busy for path in piece.spec.owns]
    slots = run.limits.max_parallel - len(busy)
    for action in actions:
        if (
            run.conditions.limited
            and (agent := _agent_for(run, action, now))
            and now < run.free_at(agent)
        ):
            continue
        # A racer has the slot and the paths of its piece.
        if isinstance(action, Build) and (piece := run.pieces.get(action.piece_id)):
            if slots <= 0 or overlaps(piece.spec.owns, claimed):
                continue
            if piece.conflict and conflicts.waits_for(run, piece):
                continue
            if not (
                run.settings.is_ticket or judging.base_has_had(judging.BASE_LEADS_BUILD, run, now)
            ):
                continue
            claimed += piece.spec.owns
            slots -= 1
        yield action


def _agent_for(run: Run, action: Action, now: float) -> AgentSpec | None:
    if isinstance(action, Build):
        return run.builder_for(run.piece(action.piece_id), now)
    roles = {Critique: run.settings.critic, Compare: run.settings.critic, Draft: run.settings.lead}
    agents = roles.get(type(action))
    return run.first_free(agents, now) if agents else None
