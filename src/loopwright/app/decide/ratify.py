"""Ratify the proposed plan, with any changes of the person's own, or decline it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.app.decide import revise
from loopwright.app.trusted_commands import approve
from loopwright.core import events as e
from loopwright.core.persons_edits import above_the_default
from loopwright.core.plan import Budget
from loopwright.core.rehearsal import rehearsed
from loopwright.core.state import Run, require_resumable
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8
from loopwright.project.files import read_text
from loopwright.project.plans import with_budget
from loopwright.store.runs import RunLog


def ratify(log: RunLog, revision: int | None = None) -> Run:
    """Ratify the proposed plan; with `revision`, only if that is still the one proposed."""
    run = log.decide(lambda run: [e.PlanRatified(revision or len(run.drafts.proposals))], "user")
    approve(log.folder.parents[1], run)
    return run


def ratify_unseen(log: RunLog) -> Run:
    """Ratify a first plan that no person has read. It gets no more than the default budget."""

    def events(run: Run) -> Iterator[e.Event]:
        revision = len(run.drafts.proposals)
        pending = run.drafts.pending
        if pending and (fields := above_the_default(run, pending.plan)):
            usual = {field: getattr(Budget(), field) for field in fields}
            plan = with_budget(pending.plan, replace(pending.plan.sections.budget, **usual))
            reason = "the lead's plan with the default budget, as only a person can allow more"
            revision += 1
            yield replace(pending, revision=revision, plan=replace(plan, reason=reason))
        yield e.PlanRatified(revision)

    run = log.decide(events, "user")
    approve(log.folder.parents[1], run)
    return run


def keep_the_bar(log: RunLog) -> Run:
    return log.append(e.BarKept(), origin="user")


def excuse(log: RunLog, criterion: str) -> Run:
    return log.decide(lambda run: [excusing(run, criterion)], "user")


def excusing(run: Run, criterion: str) -> e.FailuresExcused:
    """Mark as known the tests of that check that fail on the base."""
    failed = [v for v in run.baseline.verdicts if v.criterion == criterion and not v.passed]
    require(bool(failed), f"no check {criterion!r} has failed on the base.", "See `loop status`.")
    cause = f"{criterion} gave no list of failing tests, so none can be marked."
    require(bool(failed[0].failed), cause, "Drop the check instead.")
    return e.FailuresExcused(failed[0].failed)


def decline(log: RunLog, why: str, revision: int | None = None) -> Run:
    require(bool(why.strip()), "a decline needs a reason.", "Say what is wrong.")

    def events(run: Run) -> Iterator[e.Event]:
        yield e.PlanDeclined(revision or len(run.drafts.proposals), escape_invalid_utf8(why))
        if run.settings.lead:
            yield e.DraftRequested(
                f"The person declined revision {len(run.drafts.proposals)}: "
                f"{escape_invalid_utf8(why)}"
            )

    return log.decide(events, "user")


class Changes(NamedTuple):
    # Checks whose failures on the base may stay, and criteria to leave out.
    known: Sequence[str] = ()
    drop: Sequence[str] = ()
    file: Path | None = None
    # Lets the person edit the latest plan of that state, and proposes the result.
    edit: Callable[[Run], e.PlanProposed] | None = None

    @property
    def only_excuse(self) -> bool:
        return bool(self.known) and not (self.drop or self.file or self.edit)


def ratify_with(log: RunLog, changes: Changes) -> Run:
    """Return the run as it was just before the ratification, with the revision still proposed."""
    began = run = log.refresh()
    require_resumable(run)
    events: list[e.Event] = []

    def take(event: e.Event) -> Run:
        events.append(event)
        return rehearsed(run, [event])

    for criterion in changes.known:
        run = take(excusing(run, criterion))
    if changes.drop:
        run = take(revise.without(run, changes.drop))
    if changes.file:
        text = read_text(changes.file, "the plan")
        run = take(revise.from_text(run, text, changes.file.suffix.lower()))
    if changes.edit:
        run = take(changes.edit(run))
    if changes.only_excuse:
        return log.append(*events, origin="user")

    def decisions(now: Run) -> list[e.Event]:
        require(
            now.drafts.proposals == began.drafts.proposals,
            "the plan was revised meanwhile.",
            "Read it first.",
        )
        return [*events, e.PlanRatified(len(run.drafts.proposals))]

    approve(log.folder.parents[1], log.decide(decisions, "user"))
    return run
