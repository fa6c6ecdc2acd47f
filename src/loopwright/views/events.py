"""An event in words, for the terminal, the board and the HTML report."""

from typing import Literal, NamedTuple

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import races, stacks
from loopwright.core.findings import listed, opinion_text
from loopwright.core.outcome import outcome, setback
from loopwright.core.outside import events as outside
from loopwright.core.state import Run
from loopwright.formats.text import count, join_truncated, last_lines, one_line
from loopwright.views import isolation, metrics, plan, summary
from loopwright.views.activity import pause, until
from loopwright.views.proof import mutants_text

# The terminal gives each a colour, and the board an icon.
Mark = Literal[
    "pass", "fail", "busy", "you", "idle", "paused", "off", "fact", "told-pass", "told-fail"
]
FAILURE_LINES = 8


class Description(NamedTuple):
    mark: Mark
    text: str
    # What someone wrote, and what a process printed.
    prose: str = ""
    output: str = ""
    images: tuple[str, ...] = ()
    source_code: str = ""
    language: str = ""
    # The attempt that it is part of, where the text does not say.
    within: str = ""
    # Whether it is worth a line while the run goes on, and the lines that follow it then.
    is_news: bool = False
    more_news: tuple[str, ...] = ()
    # The same for a list of all events, where no heading above it says which commit is meant.
    with_commit: str = ""


def describe(run: Run, event: e.Event) -> Description:
    """Describe an event. `run` is the state just after it, or any later one."""
    topics = [
        _of_attempts,
        _of_races,
        _of_checks,
        _of_the_plan,
        _of_pieces,
        _of_the_machine,
        _of_the_run,
    ]
    if run.driver.reports_work:
        topics.insert(0, _of_an_outside_lead)
    return next(filter(None, (topic(run, event) for topic in topics)))


def is_passing_news(event: e.Event) -> bool:
    """Return whether a later event says more, so that a history can leave this one out."""
    starts = (e.CheckStarted, e.GuardStarted, e.TrialStarted, e.LandingStarted, e.AgentStarted)
    ends = (e.AgentFinished, e.SetupFinished)
    return isinstance(event, (*starts, *ends, e.PiecePrepared))


def _news(
    mark: Mark, text: str, *more: str, prose: str = "", output: str = "", within: str = ""
) -> Description:
    return Description(mark, text, prose, output, within=within, is_news=True, more_news=more)


def _of_attempts(run: Run, event: e.Event) -> Description | None:
    match event:
        case e.AttemptStarted():
            agent = f"{event.agent}:{event.model}" if event.model else event.agent
            by = f", by {agent}" if run.builder.then or run.driver.reports_work else ""
            free = ", not charged" if event.is_free else ""
            last_n = run.piece(event.piece_id).last_n
            return _news("busy", f"attempt {event.n} of {last_n}{by}{free}")
        case e.AgentStarted(role="lead"):
            return _news("busy", "the lead is drafting the plan")
        case e.AgentStarted():
            return _news("busy", "a critic is judging", within="the work")
        case e.AgentFinished():
            return Description("fact", f"the {event.role} has ended")
        case e.AgentStatus():
            return _news("idle", event.text, within=event.agent)
        case e.AgentDenied():
            denied = join_truncated([str(denial) for denial in event.denials])
            return _news("idle", f"the {event.role} was denied: {denied}")
        case e.AgentLimited():
            text = f"{event.agent} is held up, {until(event.until)}"
            return _news("paused", text, output=event.detail)
        case e.AttemptPaused():
            return _news("paused", pause(event), output=event.detail, within=f"attempt {event.n}")
        case e.AttemptFinished():
            return _attempts_end(run, event)
        case e.PieceHandedOver():
            return _news("paused", f"{event.why} {event.agent} takes over.", within="the work")
        case e.BudgetSpent():
            return Description("fact", f"{count(event.tokens or 0, 'token')} spent")
    return None


def _of_races(run: Run, event: e.Event) -> Description | None:
    match event:
        case e.RaceStarted():
            return _news("busy", f"{event.size} builders race")
        case e.RacersCompared():
            order = ", ".join(map(str, event.ranking))
            text = f"the candidates are ranked: {order}"
            return _news("fact", text, *event.said.splitlines()[:FAILURE_LINES], prose=event.said)
        case e.CandidateChosen():
            return _news("you", f"a person has chosen candidate {event.racer}")
        case e.RaceDecided():
            return _news("fact", _races_end(run, event))
    return None


def _races_end(run: Run, event: e.RaceDecided) -> str:
    piece = run.pieces[event.piece_id]
    winner = piece.racers_in(piece.races[-1])[event.winner - 1]
    if races.standing(run, winner) <= races.Standing.NEEDS_APPROVAL:
        return f"candidate {event.winner} is the best of the round"
    return f"no candidate has passed; candidate {event.winner} came nearest"


def _attempts_end(run: Run, event: e.AttemptFinished) -> Description:
    piece = run.piece(event.piece_id)
    text = outcome(piece, piece.attempts[event.n - 1]).removesuffix("; not checked")
    marks: dict[e.Ending, Mark] = {"done": "fact", "failed": "fail", "asked": "you"}
    spent = []
    if run.spent.tokens or run.spent.cost_usd:
        spent.append(f"spent so far: {summary.spending(run, False)}")
    return _news(
        marks.get(event.ending, "paused"),
        text,
        *spent,
        prose=event.summary,
        output=event.detail,
        within=f"attempt {event.n}",
    )


def _of_checks(run: Run, event: e.Event) -> Description | None:
    match event:
        case e.SetupStarted():
            return _news("idle", f"set-up: {one_line(event.command)}")
        case e.ServiceStarted():
            return _news("idle", f"starting the service {event.name} in {event.tree}")
        case e.SetupFinished():
            return Description("fact", "the set-up has ended")
        case e.SetupCopied():
            return Description("fact", f"the set-up's result was copied, for {event.tree}")
        case e.CheckIsolated():
            return _news("paused", f"learnt: {isolation.learnt(event)}")
        case e.CheckStarted() if metrics.is_a_metric(run, event.criterion):
            if event.piece_id is None:
                return _news("idle", f"measuring {event.criterion} on the base")
            return _news("idle", f"measuring {event.criterion}", within=f"attempt {event.n}")
        case e.CheckStarted():
            return Description("idle", f"check {event.criterion} began")
        case e.ChecksWidened():
            return _news(
                "idle", "running the whole check, before stopping", within=f"attempt {event.n}"
            )
        case e.TrialStarted():
            on = f"{', '.join(event.pieces)} with the landed work" if event.pieces else "the head"
            return _news("idle", f"checking {on}: {event.criterion}")
        case e.CheckFinished() | e.VerdictGiven():
            return _verdict(run, event)
        case e.GuardStarted():
            return _news("idle", f"guard: running {event.purpose}", within=f"attempt {event.n}")
        case e.GuardFinished():
            return _guards_word(run, event)
        case e.OpinionGiven():
            return _opinion(event)
    return None


def _verdict(run: Run, event: e.CheckFinished | e.VerdictGiven) -> Description:
    verdict = event.verdict
    if verdict.measurement:
        return _reading(run, event)
    judge = "metric" if metrics.is_a_metric(run, verdict.criterion) else verdict.judge
    text = f"{judge} {verdict.criterion} {summary.verdict_text(verdict)}"
    if event.piece_id is None:
        advice = []
        if verdict in run.inherited_failures:
            known = f", or --known {verdict.criterion}" if verdict.failed else ""
            drop = f"loop ratify {run.name} --drop {verdict.criterion}"
            advice.append(f"If the goal is not to mend that: {drop}{known}")
        return _news("fact", f"on the base, {text}", *advice, output=verdict.excerpt)
    with_commit = f"{judge} {verdict.criterion} {verdict.result}ed on {verdict.commit[:7]}"
    told = _news(verdict.result, text, within=verdict.commit[:7])._replace(with_commit=with_commit)
    if verdict.judge != "check":
        prose = f"{verdict.excerpt}\n\n{verdict.notes}".strip()
        return told._replace(prose=prose, images=verdict.attachments)
    ending = last_lines(verdict.excerpt, FAILURE_LINES).splitlines()
    # A runner may end with its totals, or with a table of coverage.
    failed = run.disclosed(verdict).failed
    if failed and not verdict.passed and failed[0] not in "\n".join(ending):
        ending.append(f"These tests fail: {one_line(join_truncated(failed), 400)}")
    return told._replace(output=verdict.excerpt, more_news=tuple(ending))


def _reading(run: Run, event: e.CheckFinished | e.VerdictGiven) -> Description:
    verdict = event.verdict
    text = f"{verdict.criterion} {verdict.detail}"
    if event.piece_id is None:
        lines = metrics.about_the_base(run, verdict)
        return _news("fact", f"on the base, {text}", *lines, output="\n".join(lines))
    return _news(verdict.result, text, within=verdict.commit[:7])


def _guards_word(run: Run, event: e.GuardFinished) -> Description:
    piece = run.piece(event.piece_id)
    attempt = replace(piece.attempts[event.n - 1], scrutiny=event.scrutiny, opinions=())
    findings = event.scrutiny.findings
    within = f"attempt {event.n}"
    red = event.scrutiny.red
    if red and not findings:
        if red.fault:
            return _news("fail", f"the tests are not accepted: {red.fault}", within=within)
        text = f"red, as they should be: {join_truncated(red.failing)}"
        return _news("pass", text, output=red.diff, within=within)
    if not findings:
        proof = event.scrutiny.proof
        if proof and proof.mutants:
            survivors = "\n\n".join(map(str, proof.mutants.survived))
            text = f"the guard found no check weakened, and {mutants_text(proof.mutants)}"
            return _news("pass", text, output=survivors, within=within)
        return Description("pass", "the guard found no check weakened", within=within)
    unapproved = piece.objections(attempt)
    why = "the guard refuses this work:"
    if all(finding.is_rail for finding in unapproved or findings):
        why = "a rail holds this work back:"
    elif not unapproved or (attempt.result and attempt.result.test_changes):
        why = "the work changes existing tests:"
    elif all(finding.id in event.scrutiny.added_by_the_run for finding in unapproved):
        why = "the work changes tests that this run added:"
    lines = listed(unapproved).splitlines()
    told = _news("you", why, *lines, output=listed(findings), within=within)
    return told._replace(is_news=bool(unapproved))


def _opinion(event: e.OpinionGiven) -> Description:
    opinion = event.opinion
    if opinion.agrees is None:
        return Description("fact", opinion_text(opinion))
    mark: Mark = "pass" if opinion.agrees else "fail"
    return _news(mark, opinion_text(opinion), prose=opinion.said, within=event.commit[:7])


def _footing(run: Run, event: e.PieceStacked) -> Description:
    footing = event.footing
    if not footing.commit:
        text = f"the work that it needs conflicts in {join_truncated(footing.conflicts)}"
        return _news("paused", text, within="the work")
    lower = [piece.id for piece in stacks.under(run, run.piece(event.piece_id))]
    if not footing.works:
        return Description("idle", f"compared with the head, {footing.head[:7]}")
    return Description("idle", f"stacked on {join_truncated(lower) or 'unlanded work'}")


def _of_the_plan(run: Run, event: e.Event) -> Description | None:
    match event:
        case e.DraftRequested():
            return Description("fact", "the lead was asked for a draft", event.why)
        case e.PlanProposed():
            return Description(
                "you", f"plan revision {event.revision} is proposed", event.plan.reason
            )
        case e.PlanRatified():
            rows = [*plan.new_tasks(run), *plan.in_brief(run)]
            shown = (f"{heading:<8} {text}" for heading, text in rows)
            return _news("pass", f"plan revision {event.revision} is ratified", *shown)
        case e.PlanDeclined():
            return Description("fail", f"plan revision {event.revision} is declined", event.why)
        case e.RedTestsTrusted():
            return Description("fact", "red tests are approved in advance, by --yes")
        case e.BarKept():
            return _news("fact", "the bar stays as it is")
        case e.GateRaised():
            text = f"gate {event.gate_id} ({event.kind}) waits for you"
            # If all waits, the gate itself is shown next.
            more = () if run.waiting else ("other work goes on",)
            return _news("you", text, *more, output=event.detail)._replace(is_news=not run.waiting)
        case e.GateResolved():
            limits = ""
            if event.limits and event.action in ("continue", "adjust"):
                limits = f"The limits are now {plan.budget_text(event.limits)}."
            return Description("pass", f"gate {event.gate_id} is resolved: {event.action}", limits)
        case e.NoteAdded():
            text = f"note {_subject_of(event)}: {one_line(event.text)}"
            is_cut = one_line(event.text) != event.text
            return _news("fact", text, prose=event.text if is_cut else "")
        case e.FailuresExcused():
            return Description("fact", f"these may go on failing: {join_truncated(event.tests)}")
    return None


def _subject_of(note: e.NoteAdded) -> str:
    if note.place:
        return f"on {note.place.path}:{note.place.line}"
    if note.crit_id or note.bar:
        return f"on {note.crit_id or 'the bar'}"
    return "for the next attempt"


def _of_pieces(run: Run, event: e.Event) -> Description | None:
    match event:
        case e.PieceAdded():
            return _news("busy", f"new piece {event.spec.piece_id}: {event.spec.title}")
        case e.PieceReleased():
            return Description("fact", "started")
        case e.PiecePrepared():
            return Description("idle", "its worktree is ready")
        case e.PieceScoped():
            return Description("fact", f"now owns {join_truncated(event.owns)}")
        case e.PieceCancelled():
            return Description("off", "skipped" if event.skipped else "cancelled")
        case e.PieceAdopted():
            return Description("fact", f"adopted {event.source}")
        case e.WorkDiscarded(is_fresh_start=True):
            return _news("paused", "a fresh start, from the head", within="the work")
        case e.WorkDiscarded():
            return _news("off", "discarded, and left on record", within="the work")
        case e.BestTaken():
            return _news("pass", "ends with the best so far", within="the work")
        case e.PiecePassed():
            return Description("pass", "passed")
        case e.PieceReturned():
            return _news("paused", f"goes back: {setback(event)}", within="the work")
        case e.PieceMoved() if event.conflicts:
            text = f"conflicts with the landed work in {join_truncated(event.conflicts)}"
            return _news("paused", text, within="the work")
        case e.PieceMoved():
            return _news(
                "idle", f"moved onto the latest work, {event.work.onto[:7]}", within="the work"
            )
        case e.PieceStacked():
            return _footing(run, event)
        case e.PieceTakenOver():
            return _news("you", "a person has taken it over")
        case e.PieceHandedBack():
            return _news("fact", f"handed back, with {event.work.files_text} changed")
        case e.LandingStarted():
            return Description("idle", f"landing as {event.commit[:7]}")
        case e.PieceLanded(goes_on=True):
            return _news("pass", f"kept as {event.commit[:7]}", within="the work")
        case e.PieceLanded() if run.piece(event.piece_id).current.why_unchanged:
            return _news("pass", "passed with no change")
        case e.PieceLanded():
            return Description("pass", f"landed as {event.commit[:7]}", is_news=len(run.pieces) > 1)
    return None


def _of_the_machine(run: Run, event: e.Event) -> Description | None:
    match event:
        case e.BuilderChosen():
            return Description("fact", f"the builder is now {event.builder}")
        case e.CompanionGiven():
            source = event.source or "it could not be had"
            return Description("fact", f"the companion: {source}", event.fault)
        case e.ClockMoved():
            text = f"the clock moved by {event.seconds:,.0f} s, which is not charged"
            return Description("fact", text)
        case e.ClockCaughtUp():
            return Description("fact", "the time until the supervisor died is charged")
        case e.AgentOptionsChanged():
            return Description("you", "the agents' options were read again")
        case e.Confined():
            return Description("fact", f"the sandbox: {summary.confinement(run, event.fault)}")
        case e.RunResettled():
            where = f"workers at {event.workers.address}" if event.workers else "this machine"
            text = f"the work is now on {where}, with the sandbox {event.sandbox.mode}"
            return Description("fact", text)
    return None


def _of_the_run(run: Run, event: e.Event) -> Description | None:
    match event:
        case e.RunCreated():
            return Description("fact", f"the run was created at {event.base[:7]}")
        case e.RunResumed():
            return Description("fact", "a supervisor took the run up")
        case e.RunPaused():
            error = run.disclosed_error(event) or event.killed_by
            return Description("paused", "the supervisor put the run down", output=error)
        case e.RunStopped():
            return Description("fail", "the run was stopped", output=event.reason)
        case e.RunFinished():
            return Description("pass", "the run passed")
        case e.RunReopened() | e.NotesFollowedUp():
            text = f"follow-up {event.spec.piece_id}: {one_line(event.spec.title)}"
            return _news("busy", text, output=event.spec.brief)
        case e.BaseMoved():
            return Description("fact", f"the run goes on from {event.branch}, at {event.base[:7]}")
        case e.Surveyed():
            return Description("fact", "its findings", event.findings)
        case e.RunApplied():
            return Description("pass", f"{event.commit[:7]} was applied to the checkout")
        case e.RunMerged():
            return Description("pass", f"merged into {event.branch}, as {event.commit[:7]}")
        case e.RunPublished():
            return Description("fact", f"{event.commit[:7]} was pushed to {event.url}")
        case e.WatchBegan():
            return Description("fact", "`loop` began to watch the pull request")
        case e.Watched():
            text = f"the watch ended: {event.outcome}"
            said = "\n".join([event.why, *event.left_open])
            return Description("pass" if event.is_done else "you", text, output=said)
        case e.CommitsArrived():
            text = f"follow-up {event.spec.piece_id}: {one_line(event.spec.title)}"
            return Description("busy", text, output="\n".join(event.conflicts))
        case e.HistoryJoined():
            text = f"{event.incoming.commit[:7]} was taken in, and changed no file"
            return Description("fact", text)
        case e.RunCleaned():
            return Description("off", "the run's branch and worktrees were removed")
    return None


def _of_an_outside_lead(run: Run, event: e.Event) -> Description | None:
    match event:
        case outside.LoopInit():
            return Description("fact", f"the lead named the work: {one_line(event.name)}")
        case outside.Metrics():
            return Description("fact", f"{event.agent or 'the lead'} reported its use")
        case outside.PieceCreated():
            return Description("fact", f"the lead set the piece out: {one_line(event.title)}")
        case e.AttemptFinished():
            return Description("fact", f"attempt {event.n} ended", event.summary)
        case outside.VerdictAdded():
            told = join_truncated(
                [f"{name} {result}ed" for name, result in event.criteria.items()], 20
            )
            mark: Mark = "told-fail" if "fail" in event.criteria.values() else "told-pass"
            text = f"{event.agent} reports of attempt {event.n}: {told}"
            return Description(mark, text, event.notes)
        case outside.PieceExamined():
            return _examination(event)
        case e.PiecePassed():
            return Description("told-pass", "passed")
        case outside.Audited():
            return Description(
                "fact",
                f"{event.agent}: {one_line(event.label) or event.kind}",
                event.text,
                images=(event.image,) if event.image else (),
                source_code=event.code,
                language=event.language,
            )
        case e.RunFinished():
            return Description("fact", "the lead finished", event.summary)
        case e.RunResumed():
            return Description("fact", "the lead may go on")
    return None


def _examination(event: outside.PieceExamined) -> Description:
    findings = event.scrutiny.findings if event.scrutiny else ()
    text = "loop has no files to examine"
    if event.work.commit:
        text = f"loop examined the checkout, as {event.work.commit[:7]}"
    if any(not verdict.passed for verdict in event.verdicts):
        return Description("fail", text, output=listed(findings))
    return Description("you" if findings else "fact", text, output=listed(findings))
