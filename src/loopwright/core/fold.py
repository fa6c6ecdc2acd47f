"""`fold`: the state after an event. It records what happened and applies no policy."""

from typing import assert_never

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import (
    follow_ups,
    metrics,
    old_logs,
    piece_moves,
    pull_requests,
    races,
    revisions,
    spending,
    time_spent,
)
from loopwright.core.outside import fold as outside_fold
from loopwright.core.outside.events import (
    Audited,
    LoopInit,
    Metrics,
    PieceCreated,
    PieceExamined,
    VerdictAdded,
)
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import WHOLE, Gate, Run
from loopwright.core.updates import (
    recast,
    reordered,
    seeded,
    superseding,
    with_attempt,
    with_baseline,
    with_clock_moved,
    with_clock_running,
    with_conditions,
    with_delivery,
    with_drafts,
    with_integration,
    with_piece,
    withdrawing,
)
from loopwright.core.verdict import Verdict

_ANY_TIME = (e.RunResumed, e.RunStopped, e.RunApplied, e.RunCleaned, e.RunMerged, e.RunPublished)


def fold(run: Run, entry: e.Entry) -> Run:
    before = run
    run = replace(run, cursor=entry.seq, updated_at=entry.at)
    if isinstance(entry.event, e.ClockMoved):
        run = with_clock_moved(run, entry.event.seconds)
    if run.delivery.watched and isinstance(entry.event, pull_requests.MOVES_ON):
        run = with_delivery(run, watched=None)
    if not run.driver.has_supervisor or shows_a_live_supervisor(entry):
        run = replace(run, clock=run.clock.at(entry.at))
    run = spending.fold(run, entry)
    if run.driver.reports_work:
        return outside_fold.standing(outside_fold.fold(run, entry) or _fold(run, entry), run, entry)
    return _with_time_spent(_fold(run, entry), before, entry)


def _with_time_spent(run: Run, before: Run, entry: e.Entry) -> Run:
    spent = before.time_spent
    if before.clock.running_since is not None:
        spent = time_spent.passed(spent, entry, run.clock.seconds - before.clock.seconds)
    elif before.started and before.resumable and before.waiting:
        spent = time_spent.added(spent, "waiting", entry.at - before.updated_at)
    return replace(run, time_spent=time_spent.after(spent, entry.event))


def _fold(run: Run, entry: e.Entry) -> Run:
    match event := entry.event:
        case e.AgentStatus():
            return _step(run, event.piece_id, event.text)
        case e.BudgetSpent() | e.AgentFinished():
            return run
        case e.ClockCaughtUp():
            return replace(run, clock=replace(run.clock.at(event.until), is_abandoned=True))
        case e.RunCreated():
            run = replace(run, created=event, created_at=entry.at)
            return replace(run, head=event.base, builder=event.settings.builder)
        case e.BuilderChosen():
            return recast(run, replace(run.cast, builder=event.builder))
        case e.RunResettled():
            settings = replace(run.settings, sandbox=event.sandbox, workers=event.workers)
            return replace(run, created=replace(run.created, settings=settings))
        case e.AgentOptionsChanged():
            settings = replace(run.settings, agent_options=event.options)
            return replace(run, created=replace(run.created, settings=settings))
        case e.Confined():
            return with_conditions(run, confinements=(*run.conditions.confinements, event))
        case e.RunResumed():
            run = replace(run, started=True, stopped=None, paused=None)
            return with_clock_running(run, entry.at)
        case e.RunPaused():
            return with_clock_running(replace(run, paused=event), None)
        case e.RunStopped():
            return replace(run, stopped=old_logs.with_its_outcome(event))
        case e.RunFinished():
            return replace(run, passed=True)
        case e.RunApplied():
            return with_delivery(run, applied=event.commit)
        case e.RunMerged():
            return with_delivery(run, merged=event, unmerged=())
        case e.RunPublished():
            return with_delivery(run, published=event, remote_head=event.commit)
        case e.WatchBegan():
            return with_delivery(run, last_watch=event, is_watching=True)
        case e.Watched():
            return pull_requests.watched(run, event)
        case e.CommitsArrived():
            return pull_requests.arrived(run, event)
        case e.HistoryJoined():
            return pull_requests.joined(run, event)
        case e.Surveyed():
            return with_drafts(replace(run, survey_text=event.findings, step=""), requests=())
        case e.RunReopened():
            handled = run.delivery.handled_pr_remarks + event.answers
            run = with_delivery(pull_requests.with_round(run, event), handled_pr_remarks=handled)
            run = follow_ups.added(run, event.spec, event.criteria)
            return piece_moves.mending(run, event.spec.piece_id, event.mend) if event.mend else run
        case e.NotesFollowedUp():
            return follow_ups.added(run, event.spec, event.criteria)
        case e.BaseMoved():
            return piece_moves.base_moved(run, event)
        case e.RunCleaned():
            return with_delivery(run, cleaned=True)
        case e.DraftRequested():
            set_amounts = event.set_amounts or run.drafts.set_amounts
            requests = (*run.drafts.requests, event.why)
            run = with_drafts(run, requests=requests, set_amounts=set_amounts)
            return seeded(run, event.seed or run.drafts.seed)
        case e.PlanProposed():
            return revisions.proposed(run, event, entry.origin)
        case e.PlanRatified():
            cast = run.drafts.pending and run.drafts.pending.cast
            run = with_drafts(replace(run, ratified_by=entry.by), settled_notes=len(run.notes))
            return revisions.ratified(recast(run, cast) if cast else run)
        case e.PlanDeclined():
            return revisions.declined(run)
        case e.BarKept():
            return revisions.kept(run)
        case e.CheckIsolated():
            return with_conditions(
                run, isolated={**run.conditions.isolated, event.criterion: event}
            )
        case e.SetupStarted() | e.ServiceStarted() | e.SetupFinished():
            return run
        case e.SetupCopied() | e.TrialStarted() | e.ClockMoved():
            return run
        case e.AgentStarted():
            return _step(run, event.piece_id, f"the {event.role} is starting")
        case e.AgentDenied():
            return with_conditions(run, denied=(*run.conditions.denied, event))
        case e.AgentLimited():
            return with_conditions(run, limited={**run.conditions.limited, event.agent: event})
        case e.PieceAdded():
            granted = run.plan.sections.budget.max_attempts_per_piece
            piece = Piece(event.spec, granted, held=event.held, repairs=event.repairs)
            return reordered(replace(run, pieces={**run.pieces, piece.id: piece}))
        case e.PieceHandedOver():
            ended = run.pieces[event.piece_id].last_ended_n
            return with_piece(
                run,
                event.piece_id,
                builder_index=event.turn,
                attempts_answered=ended,
                hindered=None,
            )
        case e.PieceReleased():
            return reordered(with_piece(run, event.piece_id, held=False))
        case e.PieceScoped():
            spec = replace(run.pieces[event.piece_id].spec, owns=event.owns)
            run = withdrawing(
                run, lambda gate: gate.piece_id == spec.piece_id and gate.kind == "scope"
            )
            return with_piece(run, spec.piece_id, spec=spec)
        case e.PieceCancelled():
            run = pull_requests.without_its_base(run, event.piece_id)
            return reordered(with_piece(run, event.piece_id, cancelled=True, skipped=event.skipped))
        case e.PieceAdopted():
            return piece_moves.adopted(run, event)
        case e.PieceMoved():
            return piece_moves.moved(run, event)
        case e.PieceTakenOver():
            return piece_moves.taken_over(run, event)
        case e.PieceHandedBack():
            return piece_moves.handed_back(run, event, entry.at)
        case e.PiecePrepared():
            run = replace(run, queue=run.queue.started(event.piece_id))
            return with_piece(run, event.piece_id, prepared=True)
        case e.AttemptStarted():
            return _attempt_started(run, event, entry.at)
        case e.AttemptPaused():
            if event.hindrance == "limit":
                agent = run.piece(event.piece_id).current.agent
                limit = e.AgentLimited(agent, event.until, event.detail, event.streak)
                run = with_conditions(run, limited={**run.conditions.limited, limit.agent: limit})
            run = with_piece(run, event.piece_id, work=event.work, hindered=event)
            return with_attempt(run, event.piece_id, pause=event, step="")
        case e.AttemptFinished():
            return _attempt_finished(run, event, entry.at)
        case e.CheckStarted():
            if event.piece_id is None:
                return with_baseline(run, started_at=run.baseline.started_at or entry.at)
            return with_attempt(run, event.piece_id, checking=event.criterion)
        case e.ChecksWidened():
            return _widened(run, run.piece(event.piece_id))
        case e.CheckFinished():
            if event.piece_id is None:
                run = metrics.with_base_read(run, event.verdict)
                return with_baseline(run, verdicts=(*run.baseline.verdicts, event.verdict))
            return _judged(run, event.piece_id, event.verdict)
        case e.VerdictGiven():
            return _judged(run, event.piece_id, event.verdict)
        case e.GuardStarted():
            return _step(run, event.piece_id, f"running {event.purpose}")
        case e.GuardFinished():
            return with_attempt(
                run,
                event.piece_id,
                scrutiny=event.scrutiny,
                opinions=(),
                step="",
                guarded_at=entry.at,
            )
        case e.OpinionGiven():
            opinions = (*run.piece(event.piece_id).current.opinions, event.opinion)
            return with_attempt(run, event.piece_id, opinions=opinions, step="")
        case e.RedTestsTrusted():
            run = withdrawing(run, lambda gate: _is_about_red_tests(run, gate))
            return replace(run, trusts_red_tests=True)
        case e.PieceStacked():
            return with_piece(run, event.piece_id, footing=event.footing)
        case e.RaceStarted():
            return races.started(run, event)
        case e.RacersCompared():
            return races.compared(run, event)
        case e.RaceDecided():
            return races.decided(run, event)
        case e.CandidateChosen():
            return races.chosen(run, event, entry.at)
        case e.WorkDiscarded():
            return piece_moves.discarded(run, event)
        case e.BestTaken():
            return metrics.best_taken(run, event.piece_id, entry.at)
        case e.PiecePassed():
            return with_piece(run, event.piece_id, passed_at=entry.at)
        case e.PieceReturned():
            return piece_moves.returned(run, event)
        case e.LandingStarted():
            return with_integration(run, landing=event)
        case e.PieceLanded():
            return _landed(run, event)
        case e.GateRaised():
            if event.kind == "push":  # the run passes again once it is answered
                run = replace(run, passed=False)
            return replace(run, gates=(*run.gates, Gate(old_logs.with_its_parts(event))))
        case e.GateResolved():
            return _resolve(run, event, entry.by)
        case e.FailuresExcused():
            run = withdrawing(
                run, lambda gate: gate.kind in ("stuck", "budget") and not gate.shared
            )
            for piece in (p for p in run.pieces.values() if not p.done):
                run = _excused(run, piece, event.tests)
            return run
        case e.CompanionGiven():
            return with_conditions(run, companion=event)
        case e.NoteAdded():
            note = old_logs.with_its_reader(
                event, has_lead=bool(run.settings.lead), is_drafting=bool(run.drafts.requests)
            )
            return replace(run, notes=(*run.notes, note))
        case LoopInit() | Metrics() | PieceCreated() | VerdictAdded() | PieceExamined() | Audited():
            return run
        case _:
            assert_never(event)


def shows_a_live_supervisor(entry: e.Entry) -> bool:
    """Return whether a supervisor wrote it. The time after one was killed is not charged."""
    return entry.origin != "user" and not isinstance(entry.event, _ANY_TIME) and not _late(entry)


def _late(entry: e.Entry) -> bool:
    """Return whether recovery wrote it, long after the supervisor died."""
    if isinstance(event := entry.event, e.AttemptFinished):
        return event.ending == "interrupted" and not event.was_seen_to_end
    return isinstance(event, e.ClockCaughtUp)


def _attempt_started(run: Run, event: e.AttemptStarted, at: float) -> Run:
    piece = run.piece(event.piece_id)
    attempt = Attempt(
        event.n,
        event.agent,
        event.log,
        parent=event.parent or run.start_for(piece),
        notes_seen=len(run.notes) if event.notes_seen is None else event.notes_seen,
        revision=run.revision if event.revision is None else event.revision,
        is_free=event.is_free,
        model=event.model,
        started_at=at,
        racer=piece.racer,
    )
    run = replace(run, queue=run.queue.started(piece.id))
    # An attempt that was paused starts again under its number.
    return with_piece(run, piece.key, attempts=(*piece.attempts[: event.n - 1], attempt))


def _attempt_finished(run: Run, event: e.AttemptFinished, at: float) -> Run:
    piece = run.piece(event.piece_id)
    # A person who approved with a note is not asked again about the very same commit.
    before = piece.attempts[-2].verdicts if piece.current.is_free and event.n > 1 else ()
    approved = tuple(
        v for v in before if v.judge == "person" and v.passed and v.commit == event.work.commit
    )
    run = with_piece(run, piece.key, work=event.work, hindered=None)
    return with_attempt(run, piece.key, result=event, step="", finished_at=at, verdicts=approved)


def _step(run: Run, piece_id: str, text: str) -> Run:
    return replace(run, step=text) if piece_id == WHOLE else with_attempt(run, piece_id, step=text)


def _judged(run: Run, piece_id: str, verdict: Verdict) -> Run:
    """Record a verdict, in place of an earlier one on the same criterion and tree."""

    def same(other: Verdict) -> bool:
        return other.criterion == verdict.criterion and (
            piece_id != WHOLE or other.tree == verdict.tree
        )

    if piece_id != WHOLE:
        last = superseding(run.piece(piece_id).current, same)
        return with_attempt(
            run,
            piece_id,
            verdicts=(*last.verdicts, verdict),
            superseded=last.superseded,
            checking=None,
            step="",
        )
    others = (other for other in run.integration.verdicts if not same(other))
    run = with_integration(replace(run, step=""), verdicts=(*others, verdict))
    if (
        verdict.criterion in run.integration.recheck
        and verdict.tree == run.integration.tree
        and verdict.passed
    ):
        for piece in run.pieces.values():
            if piece.landed and piece.spec.answers_to(verdict.criterion):
                run = _judged(run, piece.id, verdict)
        return with_integration(
            run,
            recheck=tuple(name for name in run.integration.recheck if name != verdict.criterion),
        )
    return run


def _widened(run: Run, piece: Piece) -> Run:
    """The checks before a partial one run again too, as it may need what they generate."""
    partial = {verdict.criterion for verdict in piece.current.verdicts if verdict.is_partial}
    checks = [criterion.id for criterion in run.bar_of(piece) if criterion.is_check]
    due = checks[: max(n for n, name in enumerate(checks, 1) if name in partial)]
    last = superseding(piece.current, lambda verdict: verdict.criterion in due)
    return with_attempt(
        run, piece.key, verdicts=last.verdicts, superseded=last.superseded, scrutiny=None
    )


def _landed(run: Run, event: e.PieceLanded) -> Run:
    piece = run.pieces[event.piece_id]
    landings = (*piece.landings, len(piece.attempts))
    run = with_piece(run, piece.id, landed=True, landings=landings, conflict=None, footing=None)
    run = with_delivery(run, unmerged=(*run.delivery.unmerged, piece.id))
    landing = run.integration.landing
    tree = landing.tree if landing else run.integration.tree
    own = (v for v in piece.current.verdicts if not v.share and metrics.holds_for_the_run(run, v))
    trials = {
        v.criterion: v
        for v in (*run.integration.verdicts, *own)
        if v.tree == tree and run.stands(v) and v.criterion not in run.integration.recheck
    }
    finished = landing is None or piece.id == landing.batch[-1]
    run = with_integration(
        run,
        tree=tree,
        verdicts=tuple(trials.values()),
        landing=None if finished else landing,
        landed_criteria=run.integration.landed_criteria.union(
            criterion.id for criterion in run.bar_of(piece)
        ),
    )
    run = replace(run, head=event.commit)
    if run.metric_of(piece):
        run = metrics.gain_kept(run, piece.id, goes_on=event.goes_on)
    if event.goes_on:
        return run
    return replace(run, queue=run.queue.landed(piece.id, run.pieces))


def _resolve(run: Run, event: e.GateResolved, by: str) -> Run:
    gate = next(gate for gate in run.gates if gate.id == event.gate_id)
    gates = tuple(replace(g, answer=event.action, by=by) if g is gate else g for g in run.gates)
    run = replace(run, gates=gates, limits=event.limits or run.limits)
    raised = gate.raised
    if _is_about_red_tests(run, raised):
        run = _red_tests_judged(run, raised, event.action)
    elif raised.kind == "review" and event.action != "stop":
        for name in raised.paths:
            verdict = Verdict(
                name,
                "pass" if event.action == "approve" else "fail",
                raised.commit,
                raised.tree,
                run.revision,
            )
            run = _judged(
                run,
                raised.piece_id,
                replace(verdict, judge="person", detail="was judged by a person"),
            )
    elif event.action == "approve" and raised.offers_the_best:
        run = metrics.target_waived(run, raised.piece_id)
    elif event.action == "fresh":
        run = with_piece(run, raised.piece_id, wants_a_fresh_start=True)
    elif event.action == "approve" and raised.piece_id != WHOLE and raised.paths:
        run = _approve(run, raised)
    if raised.piece_id == WHOLE:
        return run
    piece = run.pieces[raised.piece_id]
    return with_piece(
        run,
        piece.id,
        granted=event.limits.max_attempts_per_piece if event.limits else piece.granted,
        attempts_answered=piece.last_ended_n,
        footing=piece.footing if piece.footing and piece.footing.commit else None,
        # A rate limit outlasts the answer; a count of server errors starts afresh.
        hindered=piece.hindered if piece.hindered and piece.hindered.hindrance == "limit" else None,
    )


def _is_about_red_tests(run: Run, gate: e.GateRaised) -> bool:
    return gate.kind == "review" and run.piece(gate.piece_id).is_red


def _red_tests_judged(run: Run, gate: e.GateRaised, answer: e.Answer) -> Run:
    found = run.pieces[gate.piece_id].current.scrutiny
    if found is None or found.red is None or answer == "stop":
        return run
    if answer == "approve":
        return with_piece(run, gate.piece_id, approved_tests=found.red.id)
    rejected = replace(found.red, fault="a person rejected the tests")
    return with_attempt(run, gate.piece_id, scrutiny=replace(found, red=rejected))


def _approve(run: Run, gate: e.GateRaised) -> Run:
    piece = run.pieces[gate.piece_id]
    if gate.kind == "scope":
        return with_piece(run, piece.id, approved_paths=piece.approved_paths + gate.paths)
    if gate.kind in ("weakening", "rail"):
        return with_piece(run, piece.id, approved_findings=piece.approved_findings + gate.paths)
    return _excused(run, piece, gate.paths)


def _excused(run: Run, piece: Piece, tests: tuple[str, ...]) -> Run:
    """Let these tests fail. The checks run again, as the tests may have hidden another failure."""
    for one in (piece, *piece.racers):
        if one.own_attempts and one.current.failures:
            passes = tuple(verdict for verdict in one.current.verdicts if verdict.passed)
            run = with_attempt(run, one.key, verdicts=passes, scrutiny=None)
    return with_piece(run, piece.id, excused_tests=piece.excused_tests + tests)
