"""The run's evidence, in the order in which it came."""

from typing import NamedTuple

from markupsafe import Markup

from loopwright.app.decide.plans import budget_text
from loopwright.app.watch import isolation
from loopwright.board.pages.highlight import snippet
from loopwright.board.pages.lanes import Mark
from loopwright.core import events as e
from loopwright.core.failures import setback
from loopwright.core.findings import listed
from loopwright.core.history import History
from loopwright.core.outside.events import (
    Audited,
    LoopInit,
    PieceCreated,
    PieceExamined,
    VerdictAdded,
)
from loopwright.core.state import Run
from loopwright.core.text import count, one_line, some

# Each is followed by an event that says more.
_SILENT = (
    *(e.CheckStarted, e.GuardStarted, e.TrialStarted, e.LandingStarted),
    *(e.AgentStarted, e.PiecePrepared),
)


class Item(NamedTuple):
    mark: Mark
    text: str
    # What was written, and what was printed.
    prose: str = ""
    output: str = ""
    images: tuple[str, ...] = ()
    code: Markup | None = None


def entries(history: History, only: str) -> list[e.Entry]:
    found = (entry for entry in history.entries if not isinstance(entry.event, _SILENT))
    return [entry for entry in found if not only or getattr(entry.event, "piece_id", None) == only]


def item(run: Run, entry: e.Entry) -> Item:
    event = entry.event
    if run.settings.outside and (told := _of_a_lead(event)):
        return told
    return _of_work(event) or _of_decisions(event) or _of_the_run(run, event)


def _of_a_lead(event: e.Event) -> Item | None:
    match event:
        case LoopInit():
            return Item("fact", f"The lead named the work: {one_line(event.name)}")
        case PieceCreated():
            return Item("fact", f"The lead set the piece out: {one_line(event.title)}")
        case e.AttemptFinished():
            return Item("fact", f"Attempt {event.n} ended", event.summary)
        case VerdictAdded():
            told = some([f"{name} {result}ed" for name, result in event.criteria.items()], 20)
            mark: Mark = "told-fail" if "fail" in event.criteria.values() else "told-pass"
            return Item(mark, f"{event.agent} reports of attempt {event.n}: {told}", event.notes)
        case PieceExamined():
            findings = event.scrutiny.findings if event.scrutiny else ()
            failed = any(not verdict.passed for verdict in event.verdicts)
            seen = f"examined the checkout, as {event.work.commit[:7]}"
            text = f"loop {seen if event.work.commit else 'has no files to examine'}"
            return Item(
                "fail" if failed else "you" if findings else "fact", text, output=listed(findings)
            )
        case e.PiecePassed():
            return Item("told-pass", "Passed")
        case Audited():
            code = snippet(event.code, event.language) if event.code else None
            text = f"{event.agent}: {one_line(event.label) or event.kind}"
            return Item(
                "fact", text, event.text, images=(event.image,) * bool(event.image), code=code
            )
        case e.RunFinished():
            return Item("fact", "The lead finished", event.summary)
        case e.RunResumed():
            return Item("fact", "The lead may go on")
    return None


def _of_work(event: e.Event) -> Item | None:
    match event:
        case e.AttemptStarted():
            return Item("fact", f"Attempt {event.n} began, by {event.agent}")
        case e.AttemptPaused():
            return Item("paused", f"Attempt {event.n} paused", output=event.detail)
        case e.AttemptFinished():
            how = "" if event.ending == "done" else f" ({event.ending})"
            text = f"Attempt {event.n} ended{how}, with {count(event.work.files, 'file')} changed"
            return Item(
                "fail" if event.ending == "failed" else "fact", text, event.summary, event.detail
            )
        case e.CheckFinished(verdict=verdict) | e.VerdictGiven(verdict=verdict):
            where = "the base" if event.piece_id is None else verdict.commit[:7]
            text = f"{verdict.criterion} {verdict.result}ed on {where}"
            if verdict.judge == "check":
                return Item(verdict.result, f"The check {text}", output=verdict.excerpt)
            return Item(
                verdict.result, f"Critic: {text}", verdict.excerpt, images=verdict.attachments
            )
        case e.GuardFinished(scrutiny=found):
            text = f"The guard has {count(len(found.findings), 'finding')}"
            if found.findings:
                return Item("you", text, output=listed(found.findings))
            return Item("pass", "The guard found no check weakened")
        case e.PiecePassed():
            return Item("pass", "Passed")
        case e.PieceLanded():
            return Item("pass", f"Landed as {event.commit[:7]}")
        case e.PieceReturned():
            return Item("fail", f"Sent back: {setback(event)}")
        case e.SetupStarted():
            return Item("fact", "The set-up ran", output=event.command)
        case e.ServiceStarted():
            return Item("fact", f"The service {event.name} started")
        case e.CheckIsolated():
            return Item("fact", f"Learnt: {isolation.learnt(event)}")
        case e.AgentLimited():
            return Item("paused", f"{event.agent} was held up", output=event.detail)
    return None


def _of_decisions(event: e.Event) -> Item | None:
    match event:
        case e.DraftRequested():
            return Item("fact", "The lead was asked for a draft", event.why)
        case e.PlanProposed():
            return Item("you", f"Revision {event.revision} was proposed", event.plan.reason)
        case e.PlanRatified():
            return Item("pass", f"Revision {event.revision} was ratified")
        case e.PlanDeclined():
            return Item("fail", f"Revision {event.revision} was declined", event.why)
        case e.GateRaised():
            return Item(
                "you", f"Gate {event.gate_id} ({event.kind}) was raised", output=event.detail
            )
        case e.GateResolved():
            grants = event.limits and event.action in ("continue", "adjust")
            limits = (
                f"The limits are now {budget_text(event.limits)}."
                if event.limits and grants
                else ""
            )
            return Item("pass", f"Gate {event.gate_id} was resolved: {event.action}", limits)
        case e.NoteAdded(place=place):
            about = (
                f"{place.path}:{place.line}" if place else event.crit_id or "the bar" * event.bar
            )
            return Item("fact", f"A note on {about}" if about else "A note", event.text)
        case e.PieceAdded():
            return Item("fact", f"Piece {event.spec.piece_id} was added", event.spec.title)
        case e.PieceReleased():
            return Item("fact", "Started")
        case e.PieceScoped():
            return Item("fact", f"Now owns {some(event.owns)}")
        case e.PieceCancelled():
            return Item("off", "Cancelled")
        case e.PieceAdopted():
            return Item("fact", f"Adopted {event.source}")
        case e.FailuresExcused():
            return Item("fact", f"These may go on failing: {some(event.tests)}")
        case e.CompanionGiven():
            return Item(
                "fact", f"The companion: {event.source or 'it could not be had'}", event.fault
            )
        case e.PieceHandedOver():
            return Item("fact", f"{event.agent} takes over", event.why)
        case e.ClockMoved():
            return Item("fact", f"The clock moved by {event.seconds:,.0f} s, which is not charged")
        case e.Confined():
            return Item("fact", f"The sandbox: {event.fault or 'bubblewrap'}")
        case e.RunResettled():
            where = f"workers at {event.workers.address}" if event.workers else "this machine"
            return Item(
                "fact", f"The work is now on {where}, with the sandbox {event.sandbox.mode}"
            )
        case e.BuilderChosen():
            return Item("fact", f"The builder is now {event.builder}")
    return None


def _of_the_run(run: Run, event: e.Event) -> Item:
    match event:
        case e.RunCreated():
            return Item("fact", f"The run was created at {event.base[:7]}")
        case e.RunResumed():
            return Item("fact", "A supervisor took the run up")
        case e.RunPaused():
            return Item(
                "paused", "The supervisor put the run down", output=run.disclosed_error(event.error)
            )
        case e.RunStopped():
            return Item("fail", "The run was stopped", output=event.reason)
        case e.RunFinished():
            return Item("pass", "The run passed")
        case e.RunMerged():
            return Item("pass", f"Merged into {event.branch}, as {event.commit[:7]}")
        case e.RunPublished():
            return Item("fact", f"{event.commit[:7]} was pushed to {event.url}")
        case e.RunReopened():
            return Item(
                "fact", f"The run was reopened: {event.spec.title}", output=event.spec.brief
            )
        case e.Surveyed():
            return Item("fact", "Its findings", event.findings)
        case e.RunApplied():
            return Item("pass", f"{event.commit[:7]} was applied to the checkout")
    return Item("off", "The run's branch and worktrees were removed")
