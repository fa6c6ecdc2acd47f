"""`schedule`: what should be under way, given the state and the time."""

from collections.abc import Iterator

from loopwright.core import conflicts, follow_ups, gates, notes, stacks, test_changes, unchanged
from loopwright.core import events as e
from loopwright.core.budget import exhausted_shared
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion, PieceSpec, Record, overlaps
from loopwright.core.state import WHOLE, Run, unjudged
from loopwright.core.strict_proof import sends_survivors_back
from loopwright.core.verdict import Verdict

# The base's checks start first. A builder waits only until a missing program would have shown.
BASE_LEADS_BUILD = 0.1
# A quick suite ends on the base before work is judged, so one tree serves both.
BASE_LEADS_VERDICT = 3.0
# A piece that has passed waits a little for those that ended with it, to share one batch check.
TOGETHER, BATCH_PATIENCE = 2.0, 5.0


class Draft(Record, frozen=True):
    piece_id: str = WHOLE


class Prepare(Record, frozen=True):
    piece_id: str


class Build(Record, frozen=True):
    piece_id: str


class Judge(Record, frozen=True):
    """Run the checks on a piece's candidate, on the head (WHOLE) or on the base (None)."""

    piece_id: str | None


class Guard(Record, frozen=True):
    piece_id: str


class Critique(Record, frozen=True):
    piece_id: str


class Land(Record, frozen=True):
    piece_id: str = WHOLE


class Restack(Record, frozen=True):
    """Bring a parked piece up to date, so that an approval is all that it needs to land."""

    piece_id: str


class StopBuilder(Record, frozen=True):
    """End the piece's builder: the budget has run out, or a person has stepped in."""

    piece_id: str
    over_budget: bool = True


class Append(Record, frozen=True):
    """A conclusion that follows from the state alone."""

    event: e.Event


Job = Draft | Prepare | Build | Judge | Guard | Critique | Land | Restack
Action = Job | StopBuilder | Append


def schedule(run: Run, now: float) -> list[Action]:
    """A job is listed until its result is in the log, so a restart needs no other memory."""
    if run.ended or run.waiting:
        return []
    pieces = run.under_way
    wanted = [*(_next(run, piece, now) for piece in pieces), _next_for_the_whole(run, now)]
    actions = [action for action in wanted if action]
    passed = ready_to_land(run)
    if passed and _may_land(run, passed, pieces, now):
        actions.append(Land())
    if run.ratified and not run.budget_gate_open:
        actions += _newcomers(run, pieces)
        # Last of all, or each landing would cost a new look at the whole stack.
        if not pieces and not run.ready:
            actions += _for_parked_work(run)
    spending = [a for a in actions if isinstance(a, Draft | Prepare | Build | Critique)]
    spending = [action for action in spending if not run.piece(action.piece_id).is_taken_over]
    if spending and exhausted_shared(run, now):
        actions = [action for action in actions if action not in spending]
        # What is already paid for is judged first.
        if not any(isinstance(action, Judge | Guard | StopBuilder) for action in actions):
            actions.append(Append(gates.out_of_budget(run, run.piece(spending[0].piece_id), now)))
    for action in actions:
        if isinstance(action, Append):  # it changes the state that the rest was drawn from
            return [action]
    if run.ratified and _base_is_due(run):
        actions.append(Judge(None))
    return list(_within_limits(run, actions, now))


def without_spending(run: Run, actions: list[Action]) -> list[Action]:
    """Return those that cost no tokens, and a stop for each builder that is at work."""
    free = [a for a in actions if not isinstance(a, Draft | Prepare | Build | Critique)]
    return [*(StopBuilder(piece.id, over_budget=False) for piece in run.building), *free]


def ready_to_land(run: Run) -> list[Piece]:
    """Return the pieces that may land, the first to pass first, each after those under it."""
    passed = list(stacks.can_land(run).values())
    if not run.integration.landing:
        out_of_turn = [piece.id for piece in passed if conflicts.waits_for(run, piece)]
        passed = list(stacks.can_land(run, but=out_of_turn).values())
    tops = sorted((p for p in passed if not p.is_red), key=lambda piece: piece.passed_at or 0)
    return list({one.id: one for top in tops for one in (*stacks.under(run, top), top)}.values())


def is_overtaken(run: Run, job: Job) -> bool:
    """Whether a person has made a job that is under way pointless."""
    if isinstance(job, Draft):
        return not run.drafts.requests
    piece = run.piece(job.piece_id or WHOLE)
    if piece.cancelled or (piece.is_taken_over and not isinstance(job, Prepare)):
        return True
    return isinstance(job, Judge | Guard | Critique) and notes.is_interrupted(run, piece)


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
    if piece.attempts and not _base_has_had(BASE_LEADS_VERDICT, run, now):
        return None
    is_to_be_judged = piece.candidate and not unchanged.is_in_vain(run, piece)
    if is_to_be_judged and not notes.is_interrupted(run, piece):
        # Checks cost no tokens, so finished work is judged for as long as there is time.
        if piece.current.scrutiny is None and run.elapsed(now) < run.limits.max_seconds:
            return _next_check(run, piece)
        if sends_survivors_back(run, piece, now):
            return _build(run, piece)
        if not notes.is_owed_an_attempt(run, piece) and (action := _next_verdict(run, piece)):
            return action
    if stop := gates.stop_for(run, piece, now):
        return Append(gates.handing_over(run, piece, stop) or stop)
    pause = piece.hindered  # a rate limit holds for all pieces, and is applied later
    if pause and pause.hindrance == "outage" and now < pause.until:
        return None
    return _build(run, piece)


def _build(run: Run, piece: Piece) -> Build | None:
    return None if piece.conflict and conflicts.waits_for(run, piece) else Build(piece.id)


def _next_check(run: Run, piece: Piece) -> Action | None:
    """The checks and then the guard; or nothing, while they wait for the base's checks."""
    base_known = not _base_is_due(run)
    if unjudged(run.bar_of(piece), piece.current.verdicts, "check"):
        return Judge(piece.id) if base_known or not run.settings.known_failures else None
    # A green is measured against the base. A failure need not wait to go back.
    goes_back = piece.current.failures and not piece.is_red
    return Guard(piece.id) if base_known or goes_back else None


def _next_verdict(run: Run, piece: Piece) -> Action | None:
    """A critic, a person or the pass; or nothing, if the work has failed."""
    work = piece.candidate
    last = piece.current
    if test_changes.questions_for_a_critic(run, piece):
        return Critique(piece.id)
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
    return None if last.failures else Critique(piece.id)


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
    has_failed = any(not verdict.passed for verdict in run.on_head)  # a repair will read them
    if final and not has_failed and (unread := notes.unread_by_any(run)):
        return Append(follow_ups.for_notes(run, unread))
    bar = head_bar(run)
    verdicts = [verdict for verdict in run.on_head if any(c.id == verdict.criterion for c in bar)]
    if unjudged(bar, verdicts, "check"):
        return Judge(WHOLE)
    if review := gates.review(run, run.piece(WHOLE), bar, verdicts, run.head, run.integration.tree):
        return Append(review)
    failures = tuple(verdict for verdict in verdicts if not verdict.passed)
    if failures and run.integration.recheck:
        return Append(_reopening(run, failures))
    if failures:
        return Append(e.PieceAdded(_repair(run), repairs=failures))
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


def _repair(run: Run) -> PieceSpec:
    n = 1
    while f"repair-{n}" in run.pieces:
        n += 1
    brief = "All the pieces have landed, and together they do not meet the bar. Mend that."
    return PieceSpec(f"repair-{n}", "Repair the whole", owns=run.settings.owns, brief=brief)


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
    agents = {Build: run.builder, Critique: run.settings.critic, Draft: run.settings.lead}
    for action in actions:
        agent = agents.get(type(action))
        skip = run.pieces[action.piece_id].builder_index if isinstance(action, Build) else 0
        if agent and run.conditions.limited and now < run.free_at(run.first_free(agent, now, skip)):
            continue
        if isinstance(action, Build):
            owns = run.pieces[action.piece_id].spec.owns
            if (
                slots <= 0
                or overlaps(owns, claimed)
                or not _base_has_had(BASE_LEADS_BUILD, run, now)
            ):
                continue
            claimed += owns
            slots -= 1
        yield action


def _base_is_due(run: Run) -> bool:
    return bool(unjudged(run.plan.criteria, run.baseline.verdicts, "check"))


def _base_has_had(seconds: float, run: Run, now: float) -> bool:
    began = run.baseline.started_at
    return (began is not None and now >= began + seconds) or not _base_is_due(run)
