"""List a project's tickets, and take some off the queue."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple

from loopwright.app.project import Project
from loopwright.errors import LoopError, Missing, Refused, require
from loopwright.formats.text import join_truncated, nearest
from loopwright.store.runs import DATABASE, Store
from loopwright.store.shifts import Shifts
from loopwright.store.tickets import Ticket

QUEUED = "queued"
# These change only with an event. The others also depend on whether a supervisor lives.
_LASTING = ("passed", "stopped", "waiting")


class Listed(NamedTuple):
    ticket: Ticket
    status: str


def tickets_of(project: Project) -> list[Ticket]:
    """Return them in order, without creating a store."""
    return project.store.tickets.all() if (project.folder / DATABASE).exists() else []


def listed(project: Project) -> list[Listed]:
    """Return each ticket with its run's status. One whose run was deleted is left out."""
    found = []
    to_note = []
    for ticket in tickets_of(project):
        status = ticket.noted_status if ticket.is_started else QUEUED
        if ticket.is_deleted:
            continue
        if not status:
            run, supervised = project.store.open(ticket.name).snapshot()
            status = run.status(supervised)
            if status in _LASTING:
                to_note.append((ticket.name, status, run.cursor))
        found.append(Listed(ticket, status))
    if to_note:
        with suppress(LoopError):  # it only spares the next reader some time
            project.store.tickets.note_statuses(to_note)
    return found


def is_in_a_shift(store: Store, name: str) -> bool:
    """Whether the run is a ticket of a queue that is running."""
    return Shifts(store.folder).lease.held and store.tickets.recipe(name) is not None


def ticket_named(project: Project, name: str) -> Ticket:
    """Find a ticket by its name or a unique prefix."""
    tickets = {ticket.name: ticket for ticket in tickets_of(project)}
    wanted = name.strip().lower()
    found = [wanted] if wanted in tickets else [n for n in tickets if n.startswith(wanted)]
    if not found or not wanted:
        cause = f"there is no ticket named {name!r}.{nearest(wanted, tickets)}"
        raise Missing(cause, "`loop queue list` lists them.")
    require(len(found) == 1, f"{name!r} could be {join_truncated(found)}.", "Give more of it.")
    return tickets[found[0]]


def remove(project: Project, names: Sequence[str]) -> list[Ticket]:
    """Take tickets off the queue. Their runs stay as they are."""
    going = {ticket.name: ticket for ticket in (ticket_named(project, name) for name in names)}
    tickets = project.store.tickets
    with tickets.changing():
        _refuse_to_strand(tickets.all(), going)
        tickets.remove(list(going))
    return list(going.values())


def _refuse_to_strand(tickets: Sequence[Ticket], going: Mapping[str, Ticket]) -> None:
    """Refuse if a queued ticket needs one that goes, and name all that must go with it."""
    needed = {name for name, ticket in going.items() if not ticket.is_deleted}
    stranded: dict[str, str] = {}
    for ticket in tickets:  # each comes after those that it needs
        lost = [name for name in ticket.after if name in needed]
        if lost and not ticket.is_started and ticket.name not in going:
            stranded[ticket.name] = lost[0]
            needed.add(ticket.name)
    if stranded:
        first = next(iter(stranded))
        raise Refused(
            f"ticket {first} is to start from the result of {stranded[first]}.",
            f"Remove it too: loop queue remove {' '.join([*going, *stranded])}",
        )
