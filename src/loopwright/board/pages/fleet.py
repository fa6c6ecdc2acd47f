"""Fleet: every run of the machine, those that need a person first."""

from collections.abc import Mapping
from typing import NamedTuple

import msgspec

from loopwright.board.links import path_of
from loopwright.board.pages.address import Number, Paged, link
from loopwright.board.pages.lanes import progress
from loopwright.board.pages.run import project_name
from loopwright.board.run_cache import RunSnapshot
from loopwright.core.state import Run
from loopwright.formats.text import join_truncated
from loopwright.views.queue import QueueView
from loopwright.views.summary import seconds

GROUPS = ("Needs you", "Running", "Not running", "Ended")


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
    group: int
    supervised: bool
    # The values that each filter matches.
    facets: dict[str, set[str]]

    @property
    def progress(self) -> tuple[int, int]:
        return progress(self.run)

    @property
    def seconds(self) -> float:
        return seconds(self.run, self.supervised)

    @property
    def asks(self) -> str:
        run = self.run
        plan = [f"ratify revision {run.drafts.pending.revision}"] if run.drafts.pending else []
        if run.lacks_a_plan and run.driver.plans_pieces:
            plan += ["write the next revision"]
        gates = [f"{gate.raised.kind} gate" for gate in run.open_gates]
        return join_truncated([*plan, *gates, *(f"start {piece.id}" for piece in run.held)], 2)


class FleetPage:
    groups = GROUPS
    path_of = staticmethod(path_of)

    def __init__(
        self,
        snapshots: list[RunSnapshot],
        faults: list[str],
        filters: Filters,
        queues: Mapping[str, QueueView],
    ) -> None:
        rows = sorted(map(_row, snapshots), key=lambda row: (row.group, -row.run.created_at))
        self.filters = filters
        self.faults = faults
        self.total = len(rows)
        self.decisions = sum(row.run.decisions for row in rows)
        self.running = sum(row.status == "running" for row in rows)
        self.paged = Paged([row for row in rows if self._matches(row)], filters.page)
        checkouts = {snapshot.project: snapshot.run.created.checkout for snapshot in snapshots}
        names = {snapshot.project: project_name(snapshot) for snapshot in snapshots}
        twins = list(names.values())
        labels = {
            key: checkouts[key] if twins.count(name) > 1 else name for key, name in names.items()
        }
        # A project that has only tickets is known by its folder, which ends in a key.
        self.queues = [
            (project, labels.get(project) or project.rpartition("-")[0], view)
            for project, view in queues.items()
            if filters.project in ("", project)
        ]
        self.choices = {}
        for facet in ("project", "agent", "model", "status"):
            values = {getattr(filters, facet)}.union(*(row.facets[facet] for row in rows)) - {""}
            self.choices[facet] = [(value, labels.get(value, value)) for value in sorted(values)]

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
    group = 0 if run.decisions else 3 if run.ended else 1 if status == "running" else 2
    cast = [spec for spec in msgspec.structs.astuple(run.cast) if spec]
    facets = {
        "project": {project},
        "agent": {spec.name for spec in cast},
        "model": {spec.model for spec in cast},
        "status": {status},
    }
    return Row(
        run, path_of(project, run.name), project_name(snapshot), status, group, supervised, facets
    )
