"""Fleet: every run of the machine, those that need a person first."""

import time
from collections.abc import Mapping
from datetime import date, timedelta
from enum import IntEnum
from typing import NamedTuple
from urllib.parse import urlencode

import msgspec

from loopwright.board.links import path_of
from loopwright.board.pages.address import Number, Paged, link
from loopwright.board.pages.lanes import Progress, progress
from loopwright.board.pages.run import project_name
from loopwright.board.run_cache import RunSnapshot
from loopwright.core.spending import Total, spent_by
from loopwright.core.state import Run
from loopwright.formats.text import join_truncated
from loopwright.views.attention import waits_to_be_taken, why_halted
from loopwright.views.queue import QueueView
from loopwright.views.summary import seconds


class Group(IntEnum):
    NEEDS_YOU = 0
    RUNNING = 1
    TO_TAKE = 2
    NOT_RUNNING = 3
    ENDED = 4


HEADINGS = {
    Group.NEEDS_YOU: "Needs you",
    Group.RUNNING: "Running",
    Group.TO_TAKE: "Passed, and not yet taken",
    Group.NOT_RUNNING: "Not running",
    Group.ENDED: "Ended",
}


class Filters(msgspec.Struct, frozen=True, omit_defaults=True):
    project: str = ""
    agent: str = ""
    model: str = ""
    status: str = ""
    q: str = ""
    page: Number = 1


class Row(NamedTuple):
    run: Run
    path: str
    project_name: str
    status: str
    supervised: bool
    # Why it stands still, if an error or a kill halted it.
    halted: str
    # The values that each filter matches.
    facets: dict[str, set[str]]

    @property
    def decisions(self) -> int:
        """A run that a person has stopped asks nothing, until they resume it."""
        if self.run.stopped:
            return 0
        return self.run.decisions + bool(self.halted)

    @property
    def group(self) -> Group:
        if self.decisions:
            return Group.NEEDS_YOU
        if waits_to_be_taken(self.run):
            return Group.TO_TAKE
        if self.run.ended:
            return Group.ENDED
        return Group.RUNNING if self.status == "running" else Group.NOT_RUNNING

    @property
    def progress(self) -> Progress:
        return progress(self.run)

    @property
    def spent(self) -> Total:
        return spent_by(self.run)

    @property
    def seconds(self) -> float:
        return seconds(self.run, self.supervised)

    @property
    def asks(self) -> str:
        run = self.run
        asks = [self.halted] if self.halted else []
        if run.drafts.pending:
            asks.append(f"ratify revision {run.drafts.pending.revision}")
        if run.lacks_a_plan and run.driver.plans_pieces:
            asks.append("write the next revision")
        asks += [f"{gate.raised.kind} gate" for gate in run.open_gates]
        asks += [f"start {piece.id}" for piece in run.held]
        asks += [f"hand back {piece.id}" for piece in run.taken_over]
        return join_truncated(asks, 2)


class FleetPage:
    headings = HEADINGS
    path_of = staticmethod(path_of)

    def __init__(
        self,
        snapshots: list[RunSnapshot],
        faults: list[str],
        filters: Filters,
        queues: Mapping[str, QueueView],
        today: date,
    ) -> None:
        rows = sorted(map(_row, snapshots), key=lambda row: (row.group, -row.run.created_at))
        self.filters = filters
        self.faults = faults
        self.total = len(rows)
        self.decisions = sum(row.decisions for row in rows)
        self.running = sum(row.status == "running" for row in rows)
        self.to_take = sum(row.group == Group.TO_TAKE for row in rows)
        matching = [row for row in rows if self._matches(row)]
        self.paged = Paged(matching, filters.page)
        self.groups: dict[Group, list[Row]] = {group: [] for group in Group}
        for row in self.paged.items:
            self.groups[row.group].append(row)
        monday = today - timedelta(days=today.weekday())
        self.spending = {
            "Today": _spent_since(matching, _midnight(today)),
            "This week": _spent_since(matching, _midnight(monday)),
            "In all": _spent_since(matching, 0),
        }
        checkouts = {snapshot.project: snapshot.run.created.checkout for snapshot in snapshots}
        names = {snapshot.project: project_name(snapshot) for snapshot in snapshots}
        twins = list(names.values())
        labels = {
            key: checkouts[key] if twins.count(name) > 1 else name for key, name in names.items()
        }
        # A project that has only tickets is known by its folder, which ends in a key.
        labels = {project: project.rpartition("-")[0] for project in queues} | labels
        self.queues = [
            (project, labels[project], view)
            for project, view in queues.items()
            if filters.project in ("", project)
        ]
        self.choices = {}
        for facet in ("project", "agent", "model", "status"):
            values = {getattr(filters, facet)}.union(*(row.facets[facet] for row in rows)) - {""}
            self.choices[facet] = [(value, labels.get(value, value)) for value in sorted(values)]

    @property
    def start_link(self) -> str:
        if not self.filters.project:
            return "/start"
        return f"/start?{urlencode({'project': self.filters.project})}"

    def link(self, **changes: object) -> str:
        return link("/", self.filters, **changes)

    def _matches(self, row: Row) -> bool:
        text = f"{row.project_name} {row.run.name} {row.run.plan.goal[:2000]}".casefold()
        return all(word in text for word in self.filters.q.casefold().split()) and all(
            getattr(self.filters, facet) in ("", *values) for facet, values in row.facets.items()
        )


def _row(snapshot: RunSnapshot) -> Row:
    project, run, supervised = snapshot
    status = run.status(supervised)
    cast = [spec for spec in msgspec.structs.astuple(run.cast) if spec]
    facets = {
        "project": {project},
        "agent": {spec.name for spec in cast},
        "model": {spec.model for spec in cast},
        "status": {status},
    }
    path = path_of(project, run.name)
    halted = why_halted(run, supervised)
    return Row(run, path, project_name(snapshot), status, supervised, halted, facets)


def _midnight(day: date) -> float:
    """Return the start of that day, in this machine's time zone."""
    return time.mktime(day.timetuple())


def _spent_since(rows: list[Row], since: float) -> Total | None:
    """Return None if no agent of these runs has worked since."""
    totals = (spent_by(row.run, since) for row in rows)
    total = sum(totals, Total())
    return None if total == Total() else total
