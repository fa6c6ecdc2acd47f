"""The morning's report, and the notification that sums it up."""

import itertools
from collections.abc import Iterator

from loopwright.app.deliver.overlaps import conflicting_paths
from loopwright.app.notifications import approved_channels
from loopwright.app.project import Project
from loopwright.app.queue.listing import listed, tickets_of
from loopwright.connect.notify import send
from loopwright.core.shift import Conflict, has_work_to_take
from loopwright.core.state import Run
from loopwright.formats.text import one_line
from loopwright.project import config as configs
from loopwright.store.shifts import Shifts
from loopwright.views.queue import QueueView

# Each pair costs a look, so the oldest are left out.
MAX_COMPARED = 100


def report(project: Project, *, compares: bool = True) -> QueueView:
    """Unless it `compares` the results afresh, the conflicts are those that the shift found."""
    tickets = tickets_of(project)
    shifts = Shifts(project.folder)
    shift = shifts.last()
    names = {one.name for one in tickets if one.has_run}
    if shift:  # what it spent on a ticket counts even once that is removed
        names.update(filter(project.has, shift.spent_before.keys() - names))
    runs = {name: project.store.open(name).snapshot() for name in names}
    conflicts = conflicts_among(project) if compares else None
    return QueueView(tickets, runs, shift, shifts.lease.held, conflicts)


def conflicts_among(project: Project) -> tuple[Conflict, ...]:
    """Return the pairs of passed and untaken results that conflict with each other."""
    passed = [one.ticket.name for one in listed(project) if one.status == "passed"]
    runs = (project.store.open(name).state for name in reversed(passed))
    untaken = (run for run in runs if has_work_to_take(run))
    compared: list[Run] = list(itertools.islice(untaken, MAX_COMPARED))[::-1]
    found = []
    for first, second in itertools.combinations(compared, 2):
        if paths := conflicting_paths(project.repo, first, second):
            found.append(Conflict((first.name, second.name), tuple(paths)))
    return tuple(found)


def notify(project: Project, view: QueueView) -> Iterator[str]:
    """Send the shift's one notification, and yield what went wrong."""
    facts = {
        "LOOP_TITLE": f"loop: the queue of {project.repo.root.name}",
        "LOOP_MESSAGE": one_line(view.in_a_paragraph(), 1000),
        "LOOP_EVENT": view.outcome,
        "LOOP_RUN": "",
        "LOOP_PROJECT": str(project.repo.root),
    }
    root = project.repo.root
    yield from send(approved_channels(project, configs.load(root)), root, facts)
