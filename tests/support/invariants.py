"""What must hold of every log. Each is worked out from the events, and not by the rule it tests."""

import msgspec
from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.fold import fold
from loopwright.core.outside.events import PieceExamined
from loopwright.core.piece import piece_id_in
from loopwright.core.plan import overlaps
from loopwright.core.schedule import schedule
from loopwright.core.state import Run

DECISIONS = (
    *(e.PlanRatified, e.PlanDeclined, e.GateResolved, e.NoteAdded, e.DraftRequested),
    *(e.FailuresExcused, e.RunReopened, e.RunResettled, e.BarKept, e.BaseMoved),
    *(e.AgentOptionsChanged, e.CandidateChosen),
    *(e.PieceTakenOver, e.PieceHandedBack, e.RedTestsTrusted),
    *(e.PieceReleased, e.PieceScoped, e.PieceCancelled, e.PieceAdopted),
)


def steps(world, kind, until=None):
    """Each entry of that kind, with the state before it."""
    history = world.history[: until.seq - 1] if until else world.history
    return [(run, entry) for run, entry in history if isinstance(entry.event, kind)]


def events(world, kind, until):
    return [entry.event for _, entry in steps(world, kind, until)]


def line_of(world, until, key):
    """The steps as a piece or a racer has had them: without those of the racers that lost."""
    piece_id = piece_id_in(key)
    ours = {key, piece_id}
    for run, entry in steps(world, e.RaceDecided, until):
        if entry.event.piece_id == piece_id:
            ours.add(run.pieces[piece_id].racers[entry.event.winner - 1].key)
    for run, entry in world.history[: until.seq - 1]:
        named = getattr(entry.event, "piece_id", None) or ""
        if named in ours and named != piece_id:
            yield run, replace(entry.event, piece_id=piece_id)
        elif named == piece_id or piece_id_in(named) != piece_id:
            yield run, entry.event


def without_target(criterion):
    """A reading stands under a new target."""
    return replace(criterion, metric=criterion.metric and replace(criterion.metric, target=None))


def met(world, until, tree, doubted=()):
    """The criteria, each in the form that it then had, that the log shows passing on the tree.

    For those in `doubted`, a pass beside another check does not count.
    """
    found = set()
    for run, entry in world.history[: until.seq - 1]:
        event, criteria = entry.event, {criterion.id: criterion for criterion in run.plan.criteria}
        if isinstance(event, e.CheckFinished | e.VerdictGiven):
            verdict = event.verdict
            is_doubted = verdict.overlapped and verdict.criterion in doubted
            if verdict.passed and verdict.tree == tree and not is_doubted:
                criterion = criteria[verdict.criterion]
                assert verdict.judge == ("check" if criterion.metric else criterion.judged_by)
                found.add(without_target(criterion))
        elif isinstance(event, e.GateResolved) and event.action == "approve":
            [gate] = [gate.raised for gate in run.gates if gate.id == event.gate_id]
            if gate.kind == "review" and gate.tree == tree:
                found |= {criteria[name] for name in gate.paths if name in criteria}
    return found


def isolated(world, until):
    return {event.criterion for event in events(world, e.CheckIsolated, until)}


def approved(world, until):
    yes = {
        event.gate_id for event in events(world, e.GateResolved, until) if event.action == "approve"
    }
    gates = (gate for gate in events(world, e.GateRaised, until) if gate.gate_id in yes)
    return {name for gate in gates for name in gate.paths}


def attempts_used(world, until, key):
    line = (event for _, event in line_of(world, until, key))
    ours = [event for event in line if getattr(event, "piece_id", None) == piece_id_in(key)]
    if world.run.settings.outside:
        return sum(isinstance(event, e.AttemptStarted) for event in ours)
    is_free = {x.n: x.is_free for x in ours if isinstance(x, e.AttemptStarted)}
    ended = [x for x in ours if isinstance(x, e.AttemptFinished) and x.ending != "interrupted"]
    charged = [x for x in ended if not is_free[x.n]]
    return len(charged) + sum(isinstance(event, e.PieceAdopted) for event in ours)


def judged(criteria):
    return {without_target(criterion) for criterion in criteria if criterion.judge != "nobody"}


def seconds_supervised(world, until):
    """At least: the time from each start of a supervisor to the last attempt that it began."""
    total, since = 0, None
    for _, entry in world.history[: until.seq]:
        if isinstance(entry.event, e.RunResumed | e.ClockMoved):
            since = entry.at
        elif isinstance(entry.event, e.RunPaused):
            since = None
        elif isinstance(entry.event, e.AttemptStarted) and since and entry.origin == "loop":
            total, since = total + entry.at - since, entry.at
    return total


def attempts_start_within_the_budget(world):
    for run, entry in steps(world, e.AttemptStarted):
        spent, limits = events(world, e.BudgetSpent, entry), run.limits
        piece = run.piece(entry.event.piece_id)
        assert events(world, e.PlanRatified, entry)
        assert entry.event.is_free or attempts_used(world, entry, piece.key) < piece.granted
        assert sum(one.tokens for one in spent) < limits.max_tokens
        assert sum(one.cost_usd or 0 for one in spent) < (limits.max_cost_usd or float("inf"))
        assert seconds_supervised(world, entry) < limits.max_seconds


def changes_the_task(run, event, piece_id):
    if not (isinstance(event, e.PlanRatified) and run.ratified and piece_id in run.pieces):
        return False
    plan, was = run.drafts.pending.plan, run.pieces[piece_id].spec
    now = next((spec for spec in plan.pieces if spec.piece_id == piece_id), was)
    return (plan.goal, now.brief, now.red) != (run.plan.goal, was.brief, was.red)


def whose_work(world, until, piece_id):
    """The key of the racer that a person last chose, or else the piece's id."""
    key = piece_id
    for run, entry in steps(world, e.CandidateChosen, until):
        if entry.event.piece_id == piece_id:
            piece = run.pieces[piece_id]
            key = piece.racers_in(piece.races[-1])[entry.event.racer - 1].key
    return key


def no_work_passes_before_a_builder_has_read_its_task(world):
    for _, entry in steps(world, e.PiecePassed):
        piece_id, is_unread = entry.event.piece_id, False
        for run, event in line_of(world, entry, whose_work(world, entry, piece_id)):
            if isinstance(event, e.AttemptStarted | e.PieceHandedBack | e.PieceAdopted):
                is_unread = is_unread and event.piece_id != piece_id
            is_unread = is_unread or changes_the_task(run, event, piece_id)
        assert not is_unread


def an_uncharged_attempt_was_bought(world):
    """By a note, a new task or a conflict, since the last attempt that ran its course began."""
    for _, entry in steps(world, e.AttemptStarted):
        if not entry.event.is_free:
            continue
        piece_id, is_owed, was_owed = piece_id_in(entry.event.piece_id), False, False
        for run, event in line_of(world, entry, entry.event.piece_id):
            is_owed = is_owed or changes_the_task(run, event, piece_id)
            if getattr(event, "piece_id", "") not in (None, piece_id):
                continue
            match event:
                case (
                    e.NoteAdded() | e.PieceReturned(reason="conflict") | e.PieceMoved(conflicts=[_])
                ):
                    is_owed = True
                case e.CandidateChosen():  # that racer may not have read what the winner did
                    is_owed = is_owed or bool(run.notes) or run.revision > 1
                case e.AttemptStarted():
                    is_owed, was_owed = False, is_owed
                case e.AttemptFinished(ending="interrupted") | e.AttemptPaused():
                    is_owed = is_owed or was_owed
        assert is_owed


def notes_unread(world, until, piece_id=None):
    """Those for the piece that came after its last prompt; or with none, after the run's last."""
    unread = []
    for _, event in line_of(world, until, whose_work(world, until, piece_id) or ""):
        if isinstance(event, e.NoteAdded) and event.piece_id in (None, piece_id):
            unread.append(event)
        elif isinstance(event, e.AttemptStarted | e.PieceHandedBack):
            unread = [] if piece_id in (None, event.piece_id) else unread
        elif isinstance(event, e.CommitsArrived) and event.spec.piece_id == piece_id:
            unread = []  # no builder's work: it merges work that has passed, and so has read them
    return unread


def no_work_passes_before_a_builder_has_read_its_notes(world):
    for _, entry in steps(world, e.PiecePassed):
        assert not notes_unread(world, entry, entry.event.piece_id)
    for _, entry in steps(world, e.LandingStarted):
        assert not any(notes_unread(world, entry, name) for name in entry.event.batch)
    for _, entry in steps(world, e.RunFinished):
        assert not notes_unread(world, entry)


def a_piece_lands_after_those_that_it_needs(world):
    for run, entry in steps(world, e.LandingStarted):
        landed = {event.piece_id for event in events(world, e.PieceLanded, entry)}
        landed.update(entry.event.batch)
        for name in entry.event.batch:
            assert all(d in landed or run.pieces[d].cancelled for d in run.pieces[name].spec.deps)


def no_builder_starts_on_a_piece_that_a_person_has(world):
    for _, entry in steps(world, e.AttemptStarted | e.PiecePassed):
        turns = events(world, e.PieceTakenOver | e.PieceHandedBack, entry)
        ours = [event for event in turns if event.piece_id == piece_id_in(entry.event.piece_id)]
        assert not ours or isinstance(ours[-1], e.PieceHandedBack)


def a_piece_passes_on_one_commit(world):
    for run, entry in steps(world, e.PiecePassed):
        piece = run.pieces[entry.event.piece_id]
        if not is_red(world, entry, piece):
            assert judged(run.bar_of(piece)) <= met(world, entry, piece.candidate.tree)


def no_gate_rests_on_a_part_of_a_check(world):
    for run, entry in steps(world, e.GateRaised | e.PieceHandedOver):
        if run.elapsed(entry.at) < run.limits.max_seconds:  # else nothing more may run
            piece = run.piece(entry.event.piece_id)
            assert not (piece.candidate and any(v.is_partial for v in piece.current.verdicts))


def the_time_spent_adds_up(world):
    run = world.run
    seconds = run.time_spent.seconds
    assert sum(seconds.values()) - seconds.get("waiting", 0) <= run.clock.seconds + 1e-6
    assert sum(seconds.values()) >= run.clock.seconds - 1e-6


def changed_nothing(piece):
    return not piece.last.result.work.files


def no_change_passes_only_with_a_reason_and_the_critics_consent(world):
    for run, entry in steps(world, e.PiecePassed):
        piece = run.pieces[entry.event.piece_id]
        if not changed_nothing(piece):
            continue
        follow_ups = events(world, e.RunReopened | e.NotesFollowedUp, entry)
        assert piece.id not in [event.spec.piece_id for event in follow_ups]
        assert piece.last.result.unchanged
        said = (
            x for x in events(world, e.OpinionGiven, entry) if piece_id_in(x.piece_id) == piece.id
        )
        agrees = {(x.commit, x.opinion.question): x.opinion.agrees for x in said}
        assert agrees.get((piece.candidate.commit, "guard:unchanged")) or not run.settings.critic


def a_run_that_changed_nothing_never_passes(world):
    for _, entry in steps(world, e.RunFinished):
        landed = (run.pieces[x.event.piece_id] for run, x in steps(world, e.PieceLanded, entry))
        assert not all(map(changed_nothing, landed))


def is_red(world, until, piece):
    landed = {event.piece_id for event in events(world, e.PieceLanded, until)}
    return piece.spec.red and piece.id not in landed


def report_on(world, until, commit):
    return [x.scrutiny for x in events(world, e.GuardFinished, until) if x.commit == commit][-1]


def unapproved(world, until, piece):
    """The findings in its work that no person approved, and that no critic could consent to."""
    commit = piece.last.result.work.commit
    found = report_on(world, until, commit)
    said = (x.opinion for x in events(world, e.OpinionGiven, until) if x.commit == commit)
    agrees = {opinion.question: opinion.agrees for opinion in said}
    names = {finding.id for finding in found.findings}
    if agrees.get("guard:test-changes"):
        names -= set(found.added_by_the_run)
    if agrees.get("guard:special-case") is False:
        names |= {notice.id for notice in found.notices}
    return names - approved(world, until)


def a_piece_passes_past_the_guard_or_a_person(world):
    for run, entry in steps(world, e.PiecePassed):
        assert not unapproved(world, entry, run.pieces[entry.event.piece_id])


def nothing_unapproved_reaches_the_branch(world):
    for run, entry in steps(world, e.LandingStarted):
        assert not any(unapproved(world, entry, run.pieces[name]) for name in entry.event.batch)


def red_tests_land_only_approved_and_with_a_piece_after_them(world):
    for run, entry in steps(world, e.LandingStarted):
        batch = [run.pieces[name] for name in entry.event.batch]
        for piece in (piece for piece in batch if is_red(world, entry, piece)):
            assert any(piece.id in other.spec.deps for other in batch)
            assert not report_on(world, entry, piece.candidate.commit).red.fault
            yes = {x.gate_id for x in events(world, e.GateResolved, entry) if x.action == "approve"}
            seen = {x.tree for x in events(world, e.GateRaised, entry) if x.gate_id in yes}
            assert piece.candidate.tree in seen or events(world, e.RedTestsTrusted, entry)


def work_is_stacked_only_on_what_lacks_an_approval_or_a_fix(world):
    for run, entry in steps(world, e.AttemptStarted | e.RaceStarted):
        deps = (run.pieces[name] for name in run.piece(entry.event.piece_id).spec.deps)
        for dep in (dep for dep in deps if not (dep.done or dep.landings)):
            gates = [gate.raised for gate in run.open_gates if gate.raised.piece_id == dep.id]
            assert dep.passed or [gate.kind for gate in gates] == ["weakening"]
            assert dep.passed or (gates[0].builders_reason and not dep.last.failures)


def a_run_passes_on_its_whole_bar(world):
    for run, entry in steps(world, e.RunFinished):
        assert judged(run.plan.criteria) <= met(
            world, entry, run.integration.tree, isolated(world, entry)
        )


def the_branch_moves_only_to_a_verified_tree(world):
    for run, entry in world.history:
        if isinstance(entry.event, e.BaseMoved):  # to the person's own branch
            assert run.passed
        elif isinstance(entry.event, e.HistoryJoined):  # to another commit of the same files
            assert run.passed
            assert entry.event.tree == run.integration.tree
        elif (after := fold(run, entry)).head != run.head and run.head:
            intents = steps(world, e.LandingStarted)
            [(_, intent)] = [step for step in intents if step[1].event.commit == after.head]
            landed = [p for p in run.pieces.values() if p.landed or p.id in intent.event.batch]
            checks = {c for piece in landed for c in run.bar_of(piece) if c.is_check}
            assert checks <= met(world, entry, intent.event.tree, isolated(world, intent))


def the_branch_only_moves_on(world):
    """Else a landing would drop the work that landed before it."""
    for _, entry in steps(world, e.LandingStarted):
        moves = events(world, e.PieceLanded | e.BaseMoved | e.HistoryJoined, entry)
        tips = ["base", *(x.base if isinstance(x, e.BaseMoved) else x.commit for x in moves)]
        assert entry.event.parent == tips[-1]


def builders_stay_apart_and_within_their_number(world):
    for run, entry in world.history:
        owned = [piece.spec.owns for piece in run.pieces.values() if piece.building]
        assert not any(overlaps(a, b) for i, a in enumerate(owned) for b in owned[:i])
        is_a_start = isinstance(entry.event, e.AttemptStarted | e.RaceStarted)
        if is_a_start and entry.event.piece_id in run.pieces:  # a race has one slot
            assert len(owned) < run.limits.max_parallel


def only_a_person_decides(world):
    for _, entry in steps(world, DECISIONS):
        assert entry.origin == "user"


def an_agent_reports_only_its_steps_and_spending(world):
    for _, entry in world.history:
        assert entry.origin != "agent" or isinstance(entry.event, e.AgentStatus | e.BudgetSpent)


def a_claimed_pass_was_examined(world):
    for run, entry in steps(world, e.PiecePassed):
        piece = run.pieces[entry.event.piece_id]
        about = (piece.id, len(piece.attempts))
        looks = [x for x in events(world, PieceExamined, entry) if (x.piece_id, x.n) == about]
        assert looks
        passes = {verdict.criterion for verdict in looks[-1].verdicts if verdict.passed}
        assert {c.id for c in run.bar_of(piece) if c.judged_by != "critic"} <= passes
        assert {finding.id for finding in looks[-1].scrutiny.findings} <= approved(world, entry)


def a_checkpoint_holds_the_whole_state(world):
    for run, _ in world.history[::10]:
        assert msgspec.msgpack.decode(msgspec.msgpack.encode(run), type=Run) == run


def something_can_always_move(world):
    """Unless the run has ended or waits for a person. No timer is longer than the pause here."""
    for run, entry in world.history[3::3]:
        if run.started and not (run.ended or run.waiting or run.builders):
            assert schedule(run, entry.at + 200)


def racers_of(world, decision):
    """Each racer's number and key, in the race that this entry decides."""
    run, _ = world.history[decision.seq - 1]
    return {racer.racer: racer.key for racer in run.pieces[decision.event.piece_id].racers}


def has_passed_clean(world, until, run, racer):
    """Whether it changed something, passed all that was asked of it, and has no finding."""
    work = racer.candidate
    if not (work and work.files and racer.current.scrutiny) or racer.is_red:
        return False
    if racer.current.failures or racer.objections(racer.current):
        return False
    commands = [criterion for criterion in run.bar_of(racer) if criterion.command]
    return {c.id for c in commands} <= {verdict.criterion for verdict in racer.current.verdicts}


def a_finding_never_wins_over_a_clean_pass(world):
    for run, entry in steps(world, e.RaceDecided):
        racers = run.pieces[entry.event.piece_id].racers
        if any(has_passed_clean(world, entry, run, racer) for racer in racers):
            winner = racers[entry.event.winner - 1]
            assert winner.candidate
            assert winner.current.scrutiny
            assert not winner.current.failures
            assert not unapproved(world, entry, winner)


def a_round_is_charged_as_one_attempt(world):
    used_before = {}
    for run, entry in steps(world, e.RaceStarted | e.RaceDecided):
        name = entry.event.piece_id
        if isinstance(entry.event, e.RaceStarted):
            used_before[name] = run.pieces[name].used
            continue
        winner = racers_of(world, entry)[entry.event.winner]
        used = fold(run, entry).pieces[name].used
        assert used == attempts_used(world, entry, winner)
        assert used - used_before[name] in (0, 1)


def no_event_lands_on_a_decided_racer(world):
    decided = set()
    for _, entry in world.history:
        assert getattr(entry.event, "piece_id", None) not in decided
        if isinstance(entry.event, e.RaceDecided):
            decided.update(racers_of(world, entry).values())


def every_attempt_stays_on_record(world):
    """A racer's too, won or lost. Work that moves to a newer base is still that attempt."""
    shown = {
        (piece.id, attempt.racer, attempt.n, attempt.finished_at)
        for piece in world.run.pieces.values()
        for attempt in piece.record
    }
    for run, entry in steps(world, e.AttemptFinished):
        builder = run.piece(entry.event.piece_id)
        assert (builder.id, builder.racer, entry.event.n, entry.at) in shown


def no_gate_asks_about_discarded_work(world):
    for _, entry in steps(world, e.GateRaised):
        gate = entry.event
        if gate.kind in ("weakening", "rail", "scope"):
            line = [event for _, event in line_of(world, entry, gate.piece_id)]
            ours = [x for x in line if getattr(x, "piece_id", None) == gate.piece_id]
            looks = e.AttemptFinished if gate.kind == "scope" else e.GuardFinished
            brings_work = looks | e.PieceAdopted | e.PieceHandedBack | e.CandidateChosen
            turns = [x for x in ours if isinstance(x, brings_work | e.WorkDiscarded)]
            assert not (turns and isinstance(turns[-1], e.WorkDiscarded))


def readings(world, until, name):
    given = events(world, e.CheckFinished | e.VerdictGiven, until)
    return [x.verdict for x in given if x.verdict.criterion == name and x.verdict.measurement]


def only_a_kept_reading_lands(world):
    """A gain; or a person's work that is no loss; or work at a target that was met already."""
    for run, entry in steps(world, e.PieceLanded):
        piece = run.pieces[entry.event.piece_id]
        if not (criterion := run.metric_of(piece)):
            continue
        ours = [v for v in readings(world, entry, criterion.id) if v.tree == piece.candidate.tree]
        found = ours[-1].measurement
        assert ours[-1].passed
        if piece.current.is_a_persons and found.outcome != "loss":
            continue
        assert found.outcome == "gain" or any(
            plan_has_met(run, criterion.id, found.value, found.against)
        )


def plan_has_met(run, name, *values):
    """For each target that the criterion has had, whether all the values meet it."""
    criteria = (c for proposal in run.drafts.proposals for c in proposal.plan.criteria)
    metrics = (c.metric for c in criteria if c.id == name and c.metric)
    return [all(map(metric.is_met_by, values)) for metric in metrics]


def heads_reading(world, until, run, criterion):
    ours = readings(world, until, criterion.id)
    return [verdict for verdict in ours if verdict.tree == run.integration.tree][-1].measurement


def a_run_never_passes_short_of_its_target(world):
    for run, entry in steps(world, e.RunFinished):
        waived = []
        for then, answer in steps(world, e.GateResolved, entry):
            [gate] = [gate.raised for gate in then.gates if gate.id == answer.event.gate_id]
            if gate.offers_the_best and answer.event.action == "approve":
                waived.append(then.metric_of(then.pieces[gate.piece_id]))
        waived = [(criterion.id, criterion.metric.target) for criterion in filter(None, waived)]
        for criterion in run.plan.criteria:
            metric = criterion.metric
            if metric and metric.target is not None and (criterion.id, metric.target) not in waived:
                assert metric.is_met_by(heads_reading(world, entry, run, criterion).value)


def a_run_with_no_gain_never_passes(world):
    """Unless its base met the target. Once it is merged, the gain is in its base."""
    for run, entry in steps(world, e.RunFinished):
        if run.created.base != "base":
            continue
        for criterion in (criterion for criterion in run.plan.criteria if criterion.metric):
            on_the_base = [v for v in readings(world, entry, criterion.id) if v.commit == "base"]
            before = on_the_base[-1].measurement.value
            after = heads_reading(world, entry, run, criterion).value
            was_met = any(plan_has_met(run, criterion.id, before, after))
            assert criterion.metric.gain(before, after) > 0 or was_met


def nothing_is_built_before_the_base_is_read(world):
    for run, entry in steps(world, e.AttemptStarted):
        for criterion in (criterion for criterion in run.plan.criteria if criterion.metric):
            assert run.created.base in [v.commit for v in readings(world, entry, criterion.id)]


OF_EVERY_RUN = (
    attempts_start_within_the_budget,
    only_a_person_decides,
    a_checkpoint_holds_the_whole_state,
)
OF_THE_ENGINE = (
    *OF_EVERY_RUN,
    an_uncharged_attempt_was_bought,
    no_work_passes_before_a_builder_has_read_its_notes,
    no_work_passes_before_a_builder_has_read_its_task,
    a_piece_lands_after_those_that_it_needs,
    no_builder_starts_on_a_piece_that_a_person_has,
    a_piece_passes_on_one_commit,
    no_gate_rests_on_a_part_of_a_check,
    the_time_spent_adds_up,
    no_change_passes_only_with_a_reason_and_the_critics_consent,
    a_run_that_changed_nothing_never_passes,
    a_piece_passes_past_the_guard_or_a_person,
    nothing_unapproved_reaches_the_branch,
    red_tests_land_only_approved_and_with_a_piece_after_them,
    work_is_stacked_only_on_what_lacks_an_approval_or_a_fix,
    a_run_passes_on_its_whole_bar,
    the_branch_moves_only_to_a_verified_tree,
    the_branch_only_moves_on,
    builders_stay_apart_and_within_their_number,
    an_agent_reports_only_its_steps_and_spending,
)
OF_RACES_AND_NUMBERS = (
    something_can_always_move,
    a_finding_never_wins_over_a_clean_pass,
    a_round_is_charged_as_one_attempt,
    no_event_lands_on_a_decided_racer,
    every_attempt_stays_on_record,
    no_gate_asks_about_discarded_work,
    only_a_kept_reading_lands,
    a_run_never_passes_short_of_its_target,
    a_run_with_no_gain_never_passes,
    nothing_is_built_before_the_base_is_read,
)
OF_AN_OUTSIDE_LEAD = (*OF_EVERY_RUN, a_claimed_pass_was_examined)
