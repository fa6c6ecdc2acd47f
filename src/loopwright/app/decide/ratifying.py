"""`loop ratify`, with a person's own changes: all of them are recorded, or none."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from loopwright.app.decide import plans, revising
from loopwright.app.decide.approval import approve
from loopwright.core import events as e
from loopwright.core.errors import need
from loopwright.core.rehearsal import rehearsed
from loopwright.core.state import Run
from loopwright.project.files import read_text
from loopwright.store.runs import RunLog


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
    events: list[e.Event] = []

    def take(event: e.Event) -> Run:
        events.append(event)
        return rehearsed(run, [event])

    for criterion in changes.known:
        run = take(plans.excusing(run, criterion))
    if changes.drop:
        run = take(revising.without(run, changes.drop))
    if changes.file:
        text = read_text(changes.file, "the plan")
        run = take(revising.from_text(run, text, changes.file.suffix.lower()))
    if changes.edit:
        run = take(changes.edit(run))
    if changes.only_excuse:
        return log.append(*events, origin="user")

    def decisions(now: Run) -> list[e.Event]:
        need(
            now.drafts.proposals == began.drafts.proposals,
            "the plan was revised meanwhile.",
            "Read it first.",
        )
        return [*events, e.PlanRatified(len(run.drafts.proposals))]

    approve(log.folder.parents[1], log.decide(decisions, "user"))
    return run
