"""`admit`: refuse an event that the run's state does not allow. Every writer passes here."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import (
    follow_ups,
    metrics,
    notes,
    races,
    revisions,
    stacks,
    test_changes,
    unchanged,
)
from loopwright.core.budget import MAX_GRANT, is_next_attempt_free, used_up
from loopwright.core.outside import admit as outside_admit
from loopwright.core.piece import Piece
from loopwright.core.plan import MAX_CRITERIA, JudgedBy, PieceSpec, overlaps
from loopwright.core.plan_validation import chain_lengths, check_judges, check_pieces, check_plan
from loopwright.core.state import (
    WHOLE,
    Run,
    one_more_change,
    piece_named,
    require_own_pieces,
    require_resumable,
    unjudged,
)
from loopwright.core.verdict import Footing
from loopwright.errors import Refused, require
from loopwright.formats.text import join_truncated

PERSONS_EVENTS = (
    *(e.PlanRatified, e.PlanDeclined, e.GateResolved, e.NoteAdded, e.DraftRequested),
    *(e.FailuresExcused, e.RunReopened, e.RunResettled, e.BarKept, e.BaseMoved),
    *(e.AgentOptionsChanged, e.CandidateChosen),
    *(e.PieceTakenOver, e.PieceHandedBack, e.RedTestsTrusted),
    *(e.PieceReleased, e.PieceScoped, e.PieceCancelled, e.PieceAdopted),
)
AGENTS_EVENTS = (e.AgentStatus, e.BudgetSpent)


class TooLate(Refused):
    """The event was right when its job began, and the run has moved on since."""


def admit(run: Run, entry: e.Entry) -> None:
    event = entry.event
    if isinstance(event, PERSONS_EVENTS):
        require(entry.origin == "user", "only a person may decide this.")
    require(
        isinstance(event, e.RunCreated) == (run.cursor == 0), "a log starts with its run, once."
    )
    if run.driver.reports_work:
        if outside_admit.admit(run, entry):
            return
    elif entry.origin == "agent" or isinstance(event, outside_admit.ONLY_OUTSIDE):
        require(
            isinstance(event, AGENTS_EVENTS), "an agent may report only its steps and spending."
        )

    match event:
        case e.PlanProposed() | e.PlanRatified() | e.PlanDeclined():
            _admit_plan(run, event)
        case e.RunResumed() | e.DraftRequested() | e.FailuresExcused() | e.RedTestsTrusted():
            require_resumable(run)
        case e.BarKept():
            require_resumable(run)
            require(run.ratified, "no plan is ratified, so there is no bar to keep.")
            require(run.is_being_revised, f"no revision of run {run.name} is open.")
        case e.RunReopened():
            _admit_follow_up(run, event)
        case e.NotesFollowedUp():
            unread = notes.unread_by_any(run)
            _require_current(bool(unread) and event == follow_ups.for_notes(run, unread))
            _require_current(run.all_landed and not run.ended and not run.drafts.pending)
        case e.BaseMoved():
            require(run.verified and not run.settings.in_place, f"run {run.name} has not passed.")
        case e.CommitsArrived() | e.HistoryJoined():
            _admit_incoming(run, event)
        case e.PieceTakenOver() | e.PieceHandedBack():
            _admit_takeover(run, event)
        case e.PieceMoved():
            piece = piece_named(run, event.piece_id)
            _may_work(run, piece)
            _require_current(not piece.building and not piece.passed)
        case e.RunStopped():
            require_resumable(run)
        case e.RunFinished():
            _active(run)
            require(
                run.all_landed and not run.drafts.pending and not run.drafts.requests,
                "work or a plan is open.",
            )
            _require_current(not notes.unread_by_any(run))
            passes = [verdict for verdict in run.on_head if verdict.passed]
            require(not unjudged(run.plan.criteria, passes), "the head does not meet the bar.")
            require(unchanged.has_changed_enough(run), "no piece changed anything.")
        case e.BudgetSpent():
            amounts = (event.tokens, event.cost_usd, event.cache_reads)
            require(all(a is None or a >= 0 for a in amounts), "spending cannot be negative.")
        case (
            e.PieceAdded()
            | e.PieceReleased()
            | e.PieceScoped()
            | e.PieceCancelled()
            | e.PieceAdopted()
        ):
            _admit_piece_change(run, event)
        case e.PieceHandedOver():
            require(not piece_named(run, event.piece_id).building, "its builder is at work.")
            require(event.turn < len(run.builder.choices), "the run has no such builder.")
        case e.PiecePrepared():
            piece = piece_named(run, event.piece_id)
            if piece.is_taken_over:
                _require_current(event.for_a_person and not piece.building)
            else:
                _may_work(run, piece)
        case e.AttemptStarted():
            _admit_attempt(run, event, entry.at)
        case e.AgentStatus() | e.AgentStarted() if event.piece_id != WHOLE:
            require(bool(_at_work(run, event.piece_id).own_attempts), "no attempt has begun.")
        case e.AttemptPaused() | e.AttemptFinished():
            piece = _at_work(run, event.piece_id)
            is_open = piece.building and not piece.race and event.n == len(piece.attempts)
            require(is_open, "it is not under way.")
        case e.RaceStarted() | e.RacersCompared() | e.RaceDecided():
            _admit_race(run, event, entry.at)
        case e.CandidateChosen():
            _admit_choice(run, event)
        case e.WorkDiscarded() | e.BestTaken():
            _admit_going_back(run, event, entry.at)
        case e.CheckStarted() | e.CheckFinished() | e.VerdictGiven():
            _admit_verdict(run, event)
        case e.ChecksWidened():
            piece = _at_work(run, event.piece_id)
            _require_current(event.n == len(piece.attempts) and run.has_a_partial_verdict(piece))
        case e.GuardStarted() | e.GuardFinished():
            _admit_guard(run, event)
        case e.PiecePassed():
            _active(run)
            piece = piece_named(run, event.piece_id)
            require(run.meets_the_bar(piece), "not every criterion passed on the last attempt.")
            require(not piece.passed and not piece.cancelled, "the piece is past judging.")
            _require_nothing_unread(run, piece)
        case e.PieceReturned():
            _admit_return(run, event)
        case e.PieceStacked():
            piece = piece_named(run, event.piece_id)
            _require_current(not piece.done and not piece.building)
            told = Footing(event.footing.head, event.footing.works)
            _require_current(told == stacks.needed(run, piece))
        case e.OpinionGiven():
            piece = _at_work(run, event.piece_id)
            _require_current(piece.candidate is not None and piece.candidate.commit == event.commit)
            asked = test_changes.questions_for_a_critic(run, piece)
            _require_current(event.opinion.question in asked)
        case e.LandingStarted():
            _admit_landing(run, event)
        case e.PieceLanded():
            landing = run.integration.landing
            piece = piece_named(run, event.piece_id)
            intended = landing and landing.commit == event.commit and piece.id in landing.batch
            require(bool(intended) and not piece.landed, "that commit is not the one being landed.")
        case e.GateRaised():
            _require_current(run.verified if event.kind == "push" else not run.ended)
            require(
                event.piece_id == WHOLE or event.piece_id in run.pieces, "there is no such piece."
            )
            require(all(gate.id != event.gate_id for gate in run.gates), "that gate exists.")
        case e.GateResolved():
            _admit_answer(run, event)
        case e.NoteAdded():
            _admit_note(run, event)


def _at_work(run: Run, key: str) -> Piece:
    """Return the piece, or the racer, whose work an event is about."""
    racer = run.racer(key)
    if racer is None or racer.entrant is None:
        return piece_named(run, key)
    _require_current(not racer.entrant.is_over)
    return racer


def _admit_race(
    run: Run, event: e.RaceStarted | e.RacersCompared | e.RaceDecided, now: float
) -> None:
    piece = piece_named(run, event.piece_id)
    if isinstance(event, e.RaceStarted):
        _require_current(races.is_due(run, piece) and event.size == run.settings.race)
        _may_build(run, piece, now, is_free=is_next_attempt_free(run, piece))
        return
    numbers = {racer.racer for racer in piece.racers}
    if isinstance(event, e.RacersCompared):
        _require_current(bool(numbers) and numbers.issuperset(event.ranking))
    else:
        _require_current(event.winner in numbers and not piece.builders and not piece.cancelled)
        # Another may have done better since the winner was picked.
        standings = [races.standing(run, racer) for racer in piece.racers]
        _require_current(standings[event.winner - 1] == min(standings))


def _admit_choice(run: Run, event: e.CandidateChosen) -> None:
    piece = piece_named(run, event.piece_id)
    require_a_choice(run, piece, event.racer)
    require(not _is_landing(run, piece), f"piece {piece.id} is landing.", "Try again in a moment.")
    _require_current(bool(event.undone) == (piece.landed_n > piece.races[-1].after))


def require_a_choice(run: Run, piece: Piece, racer: int) -> None:
    _require_open_to_more(run)
    see = f"`loop piece show {piece.id}` lists its attempts."
    why = races.why_no_choice(run, piece)
    require(not why, f"no candidate of piece {piece.id} can be chosen: {why}.", see)
    require(racer != piece.current.racer, f"piece {piece.id} has candidate {racer} already.", see)
    others = [str(one.racer) for one in races.choosable(run, piece)]
    require(
        str(racer) in others,
        f"piece {piece.id} has no candidate {racer} that finished and has not failed.",
        f"Choose from: {', '.join(others)}." if others else see,
    )


def _admit_going_back(run: Run, event: e.WorkDiscarded | e.BestTaken, now: float) -> None:
    _active(run)
    piece = piece_named(run, event.piece_id)
    is_at_rest = not (piece.building or piece.passed or piece.done or piece.is_taken_over)
    _require_current(is_at_rest and bool(piece.attempts) and piece.id not in run.gated)
    if isinstance(event, e.BestTaken):
        _require_current(metrics.is_over(run, piece, now))
    elif not event.is_fresh_start:
        _require_current(metrics.is_a_loss(piece) or metrics.is_over(run, piece, now))


def _admit_return(run: Run, event: e.PieceReturned) -> None:
    piece = piece_named(run, event.piece_id)
    if event.reason == "revision":
        _require_current(piece.landed)
    elif piece.passed:
        _require_current(not piece.done)
    else:
        _require_current(event.reason in ("conflict", "stale") and piece.id in stacks.parked(run))
    require(run.integration.landing is None, "a batch is landing.")


def _admit_note(run: Run, event: e.NoteAdded) -> None:
    require(bool(event.text.strip()), "the note is empty.", "Say what the builder should do.")
    require_resumable(run)
    if event.piece_id is not None:
        piece = piece_named(run, event.piece_id)
        require(
            not piece.done and not _is_landing(run, piece),
            "no attempt at that piece is due.",
            "Leave out --piece, or ask for one more change with `loop also`.",
        )
    require(
        not event.now or not (run.driver.reports_work or event.to_lead),
        "this note is for a lead, which `loop` cannot interrupt.",
        "Leave out --now.",
    )
    names = [criterion.id for criterion in run.latest_plan.criteria]
    require(
        event.crit_id in (None, *names),
        f"there is no criterion {event.crit_id!r}.",
        f"The bar has: {join_truncated(names, 20)}.",
    )


def _require_nothing_unread(run: Run, piece: Piece) -> None:
    _require_current(not notes.is_owed_an_attempt(run, piece))


def _is_landing(run: Run, piece: Piece) -> bool:
    return run.integration.landing is not None and piece.id in run.integration.landing.batch


def _require_open_to_more(run: Run) -> None:
    """Refuse a run that a person can no longer add to. One that has passed is still open."""
    require(not run.delivery.cleaned, f"run {run.name} was cleaned.", "Start a new run.")
    require_own_pieces(run)
    if not run.passed:
        require_resumable(run)
    require(run.ratified, "the plan is not ratified.", "Ratify it, or edit it: loop ratify --edit")


def _admit_follow_up(run: Run, event: e.RunReopened) -> None:
    _require_open_to_more(run)
    require(
        not run.is_being_revised,
        f"a revision of run {run.name} is open.",
        "Ratify it, or drop it with `loop ratify --keep`.",
    )
    check_pieces([*(PieceSpec(name) for name in run.pieces), event.spec], ())
    room = MAX_CRITERIA - len(run.plan.criteria)
    require(len(event.criteria) <= room, f"a plan holds at most {MAX_CRITERIA} criteria.")


def _admit_incoming(run: Run, event: e.CommitsArrived | e.HistoryJoined) -> None:
    _require_open_to_more(run)
    require(run.verified and not run.settings.in_place, f"run {run.name} has not passed.")
    if isinstance(event, e.HistoryJoined):
        require(event.tree == run.integration.tree, "that tree was not verified.")
    else:
        _require_current(event.spec.piece_id not in run.pieces and event.work.onto == run.head)


def _admit_takeover(run: Run, event: e.PieceTakenOver | e.PieceHandedBack) -> None:
    _require_open_to_more(run)
    piece = piece_named(run, event.piece_id)
    require(not piece.cancelled, f"piece {piece.id} was cancelled.")
    if isinstance(event, e.PieceHandedBack):
        require(piece.is_taken_over, f"piece {piece.id} is not taken over.", "See `loop status`.")
        require(not piece.building, f"the builder of {piece.id} has yet to stop.", "Try again.")
        return
    require(not _is_landing(run, piece), f"piece {piece.id} is landing.", "Try again in a moment.")
    _require_current(not piece.is_taken_over and piece.landed == (event.work is not None))
    awaited = [] if piece.attempts else run.awaited_by(piece)
    require(
        not awaited,
        f"piece {piece.id} comes after {join_truncated(awaited)}.",
        "Take it over once that has landed.",
    )


def _admit_plan(run: Run, event: e.PlanProposed | e.PlanRatified | e.PlanDeclined) -> None:
    require_resumable(run)
    if isinstance(event, e.PlanProposed):
        _require_current(event.revision == len(run.drafts.proposals) + 1)
        check_plan(event.plan)
        check_judges(event.plan, run.plan)
        if any(criterion.metric for criterion in event.plan.criteria):
            cause = "a metric needs a run that `loop` drives in worktrees, to discard each loss."
            is_ours = run.driver.plans_pieces and not run.settings.in_place
            require(is_ours, cause, "Use `loop run`, without --in-place.")
        if not run.driver.plans_pieces:  # its pieces may come later, one by one
            is_red = any(spec.red for spec in event.plan.pieces)
            cause = "only a run that `loop` drives can have a red piece."
            require(not is_red, cause, "Leave out `red`, or use `loop run --plan`.")
            return
        require(bool(event.plan.pieces), "the plan has no pieces.", "Mend the plan.")
        alone = len(event.plan.pieces) == 1 or not run.settings.in_place
        require(alone, "several pieces cannot work in place.", "Leave out --in-place.")
        return
    if run.drafts.pending is None:
        fate = (
            "ratified" if run.ratified and run.revision == len(run.drafts.proposals) else "declined"
        )
        last = f" Revision {len(run.drafts.proposals)} was {fate}." if run.drafts.proposals else ""
        raise Refused(
            f"no plan of run {run.name} waits for a decision.{last}", "See `loop status`."
        )
    latest = run.drafts.pending.revision
    require(
        event.revision == latest,
        f"revision {event.revision} has been overtaken by {latest}.",
        "Read that one.",
    )
    if isinstance(event, e.PlanRatified) and run.ratified:
        require(run.integration.landing is None, "a batch is landing.", "Try again in a moment.")
        specs = {name: piece.spec for name, piece in run.pieces.items()}
        specs |= {spec.piece_id: spec for spec in run.drafts.pending.plan.pieces}
        chain_lengths(specs.values())
        owned = [piece.spec.owns for piece in revisions.ratified(run).building]
        apart = not any(
            overlaps(ours, theirs) for n, ours in enumerate(owned) for theirs in owned[:n]
        )
        require(
            apart,
            "it gives the same paths to pieces that are at work.",
            "Wait for one, or stop the run.",
        )


def _admit_piece_change(
    run: Run,
    event: e.PieceAdded | e.PieceReleased | e.PieceScoped | e.PieceCancelled | e.PieceAdopted,
) -> None:
    require(run.ratified, "the plan is not ratified.", "Ratify it, or edit it: loop ratify --edit")
    require_resumable(run)
    if isinstance(event, e.PieceAdded):
        require(bool(event.repairs) or not run.settings.in_place, "a run in place has one piece.")
        specs = [replace(piece.spec, criteria=None) for piece in run.pieces.values()]
        check_pieces([*specs, event.spec], [criterion.id for criterion in run.plan.criteria])
        gone = [dep for dep in event.spec.deps if run.pieces[dep].cancelled]
        return require(not gone, f"piece {join_truncated(gone)} was cancelled.")
    piece = piece_named(run, event.piece_id)
    is_over = piece.done or _is_landing(run, piece)
    require(not is_over, f"piece {piece.id} has landed or was cancelled.")
    others = [p for p in run.pieces.values() if not p.done and p is not piece]
    if isinstance(event, e.PieceCancelled):
        if mend := piece.open_mend:
            advice = f"To merge it by hand, as it passed: git merge {mend.passed.commit[:10]}"
            raise Refused(f"piece {piece.id} holds all the work of run {run.name}.", advice)
        if event.skipped:
            require_own_pieces(run)
        waiting = [other.id for other in others if piece.id in other.spec.deps]
        require(
            event.skipped or not waiting,
            f"{join_truncated(waiting)} cannot be built without {piece.id}.",
            f"Cancel that first, or let it go on: loop piece skip {piece.id}",
        )
    elif isinstance(event, e.PieceScoped):
        require(not piece.passed, f"piece {piece.id} has passed.")
        at_work = (other for other in run.building if other is not piece)
        rivals = [other.id for other in at_work if overlaps(event.owns, other.spec.owns)]
        require(
            not (piece.building and rivals),
            f"{join_truncated(rivals)} is at work on those paths.",
            "Wait for it.",
        )
    elif isinstance(event, e.PieceReleased):
        require(
            piece.held, f"piece {piece.id} does not wait to be started.", "See `loop piece list`."
        )
    elif isinstance(event, e.PieceAdopted):
        is_busy = piece.building or piece.is_taken_over
        require(not is_busy and not piece.passed, f"piece {piece.id} is at work, or has passed.")
    return None


def _may_work(run: Run, piece: Piece) -> None:
    _active(run)
    free = piece.id in run.queue.active or piece.id in run.ready
    _require_current(not piece.is_taken_over)
    if run.awaited_by(piece):
        _require_current(not stacks.is_blocked(run, piece, stacks.parked(run)))
    _require_current(
        free and not piece.done and piece.id not in run.gated and not run.budget_gate_open
    )


def _admit_attempt(run: Run, event: e.AttemptStarted, now: float) -> None:
    piece = _at_work(run, event.piece_id)
    _require_current(event.n == piece.next_n and (event.notes_seen or 0) <= len(run.notes))
    _may_build(run, piece, now, is_free=event.is_free)


def _may_build(run: Run, piece: Piece, now: float, *, is_free: bool) -> None:
    _may_work(run, piece)
    _require_current(not piece.building and not piece.passed and not piece.wants_a_fresh_start)
    _require_current(not metrics.is_base_due(run))
    short = set(used_up(run, piece, now))
    if is_free:
        _require_current(is_next_attempt_free(run, piece))
        short.discard("attempts")
    _require_current(not short)
    if piece.entrant:  # its race has the slot and the paths
        return _require_current(not races.has_tried(piece))
    busy = run.building
    claimed = [path for p in busy for path in p.spec.owns]
    return _require_current(
        len(busy) < run.limits.max_parallel and not overlaps(piece.spec.owns, claimed)
    )


def _admit_verdict(run: Run, event: e.CheckStarted | e.CheckFinished | e.VerdictGiven) -> None:
    require(run.ratified, "the plan is not ratified.")
    verdict = None if isinstance(event, e.CheckStarted) else event.verdict
    _require_current(
        verdict is None or (run.is_current(verdict) and verdict.revision <= run.revision)
    )
    bar = list(run.plan.criteria)
    verdicts = run.baseline.verdicts
    commit = run.created.base
    if verdict and event.piece_id == WHOLE:
        verdicts = ()
        commit = verdict.commit
    elif event.piece_id is not None:
        piece = _at_work(run, event.piece_id)
        if piece.candidate is None or piece.done:
            raise TooLate("that attempt is not the one to judge.")
        _require_current(verdict is None or not piece.was_briefed_after(verdict))
        bar = run.bar_of(piece)
        verdicts = piece.current.verdicts
        commit = piece.candidate.commit
    name = event.criterion if isinstance(event, e.CheckStarted) else event.verdict.criterion
    # A critic can never stand in for a check, nor anything but a gate for a person.
    by: JudgedBy = "metric" if any(c.metric and c.id == name for c in bar) else "check"
    if verdict and verdict.judge != "check":
        by = "critic"
    _require_current(any(criterion.id == name for criterion in unjudged(bar, verdicts, by)))
    _require_current(verdict is None or verdict.commit == commit)
    if verdict and verdict.is_partial:
        is_a_failed_attempts = bool(event.piece_id) and not verdict.passed
        require(is_a_failed_attempts, "a part of a check can only fail an attempt.")
    if verdict and verdict.passed and by == "metric":
        require(verdict.measurement is not None, "a metric passes only on a reading.")


def _admit_guard(run: Run, event: e.GuardStarted | e.GuardFinished) -> None:
    piece = _at_work(run, event.piece_id)
    work = piece.candidate
    last = piece.last
    if work is None or last is None or event.n != last.n or last.scrutiny or piece.done:
        raise TooLate("that attempt is not the one to guard.")
    if isinstance(event, e.GuardFinished):  # it may start beside the checks
        _require_current(not unjudged(run.bar_of(piece), last.verdicts, "check"))
        _require_current(event.commit == work.commit)


def _admit_landing(run: Run, event: e.LandingStarted) -> None:
    _active(run)
    batch = [piece_named(run, name) for name in event.batch]
    _require_current(
        run.integration.landing is None and all(piece.passed and not piece.done for piece in batch)
    )
    _require_current(stacks.is_whole(run, batch))
    for piece in batch:
        _require_nothing_unread(run, piece)
    require(event.parent == run.head, "the run's branch has moved.")
    own = [verdict for piece in batch for verdict in piece.current.verdicts]
    passes = (
        v
        for v in (*run.integration.verdicts, *own)
        if v.passed and v.tree == event.tree and run.stands(v)
    )
    _require_current(not unjudged(run.checks_to_land(batch), passes))


def _admit_answer(run: Run, event: e.GateResolved) -> None:
    gate = next((gate for gate in run.gates if gate.id == event.gate_id), None)
    if gate is None or gate.answer is not None:
        state = "does not exist" if gate is None else f"is already resolved ({gate.answer})"
        still = ", ".join(gate.id for gate in run.open_gates) or "none"
        advice = one_more_change(run) if run.verified else f"Open gates: {still}."
        raise Refused(f"gate {event.gate_id} of run {run.name} {state}.", advice)
    require_resumable(run)
    require(
        event.action in gate.answers,
        f"a {gate.raised.kind} gate does not take `{event.action}`.",
        f"Answer with one of: {', '.join(gate.answers)}.",
    )
    if event.limits:
        more = event.limits.max_attempts_per_piece - run.piece(gate.raised.piece_id).granted
        require(
            more <= MAX_GRANT, f"at most {MAX_GRANT} attempts are granted at a time, not {more}."
        )


def _active(run: Run) -> None:
    require(run.ratified, "the plan is not ratified.")
    _require_current(not run.ended)


def _require_current(condition: bool) -> None:
    if not condition:
        raise TooLate("the run does not allow that now.", "See `loop status`.")
