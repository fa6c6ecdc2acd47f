"""`loop queue`."""

import sys
from pathlib import Path
from typing import Any

import click

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.project import Project
from loopwright.app.queue import listing
from loopwright.cli import options, output
from loopwright.cli.run_options import describing_a_run, take_request
from loopwright.errors import Exit
from loopwright.formats.text import count, join_truncated, one_line, strip_controls

# `queue list` is called often, so each other command imports what it needs.
MAX_SHOWN = 50


@click.group()
def queue() -> None:
    """Leave a backlog of tickets, each of which becomes a run."""


@queue.command()
@describing_a_run
@click.option("--issue", "issues", multiple=True, metavar="ID", help="An issue. Repeatable.")
@click.option(
    "--label", "labels", multiple=True, metavar="L", help="Each open issue with it. Repeatable."
)
@click.option("--after", multiple=True, metavar="TICKET", help="Start from its result. Repeatable.")
@click.option("--yes", is_flag=True, help="Ratify each first plan, as `run --yes` does.")
@options.common
def add(
    issues: tuple[str, ...],
    labels: tuple[str, ...],
    after: tuple[str, ...],
    yes: bool,
    folder: Path,
    as_json: bool,
    **rest: Any,
) -> None:
    """Record tickets, and start nothing.

    It takes the options of `run`. A task file gives a ticket for each task, and a label one for
    each issue. What the queue has had already is skipped.
    """
    from loopwright.app.queue.add import Wanted, add
    from loopwright.cli import ask
    from loopwright.views.plan import budget_text, rows

    request = take_request(rest, needs_a_goal=not (rest["plan"] or issues or labels))
    added = add(request, Wanted(issues, labels, after, yes), folder, ask.picker(), ask.ratifier())
    output.say(f"Queued {count(len(added.tickets), 'ticket')}.", bold=True)
    for ticket in added.tickets[:MAX_SHOWN]:
        after_text = f" (after {join_truncated(ticket.after)})" if ticket.after else ""
        output.rows([("Ticket", f"{ticket.name}: {one_line(ticket.title)}{after_text}")])
    if added.preview and added.tickets:
        typed = added.preview.sources.typed
        output.rows(rows(typed, in_full=False))
        output.rows(("Runs", strip_controls(command)) for command in added.more_commands)
        output.rows([("Each", budget_text(typed.sections.budget))])
    if added.skipped:
        names = join_truncated([ticket.name for ticket in added.skipped], 10)
        output.rows([("Skipped", f"already taken: {names}. `loop queue remove` forgets one.")])
    output.rows(("Note", remark) for remark in added.remarks)
    if added.will_wait and added.tickets:
        warning = "each will wait for you to ratify its plan, unless `queue run` is given --yes."
        output.rows([("Warning", warning)])
    if added.tickets:
        output.commands([("loop queue run", "work through the queue")])
    if as_json:
        output.json([_json(listing.Listed(one, listing.QUEUED)) for one in added.tickets])


@queue.command()
@click.option("--jobs", type=options.COUNT, help="Tickets at once (3).")
@click.option("--max-cost", type=options.COST_LIMIT, help="Dollars in all (25), or `none`.")
@click.option("--max-tokens", type=options.COUNT, help="Tokens in all (5M).")
@click.option("--max-time", type=options.TIME, help="Time in all (8h).")
@click.option("--pr", is_flag=True, help="Push each pass, and watch its pull request until green.")
@click.option("--yes", is_flag=True, help="Ratify each first plan, as `run --yes` does.")
@click.option("--detach", is_flag=True, help="Work in the background.")
@click.option("--lease", type=int, hidden=True)
@options.common
def run(
    jobs: int | None,
    max_cost: float | None,
    max_tokens: int | None,
    max_time: float | None,
    pr: bool,
    yes: bool,
    detach: bool,
    lease: int | None,
    folder: Path,
    as_json: bool,
) -> Exit:
    """Work through the queue, under one budget.

    Exit 0 if all passed, 6 if any waits for a person or for budget, and else 1.
    """
    from loopwright.app.queue.shift import chosen_options
    from loopwright.cli.queue_shift import work_a_shift
    from loopwright.core.budget import Amounts

    refuse_own_agents(project := Project.at(folder), "queue run")
    amounts = Amounts(tokens=max_tokens, cost=max_cost, time=max_time)
    chosen = chosen_options(jobs, amounts, opens_pulls=pr, yes=yes)
    return work_a_shift(project, chosen, detach=detach, lease=lease)


@queue.command("list")
@options.common
def list_(folder: Path, as_json: bool) -> None:
    """List the tickets, in order."""
    found = listing.listed(Project.at(folder))
    if as_json:
        return output.json([_json(one) for one in found])
    width = max((len(one.ticket.name) for one in found), default=0)
    lines = []
    for ticket, status in found:
        word = output.styled(status.ljust(11), output.COLOURS.get(status))
        lines.append(f"{ticket.name.ljust(width)}  {word}  {one_line(ticket.title, 60)}\n")
    output.write(sys.stdout, "".join(lines) or "The queue is empty. `loop queue add` fills it.\n")
    return None


@queue.command()
@click.argument("names", nargs=-1, required=True, metavar="TICKET...")
@options.common
def remove(names: tuple[str, ...], folder: Path, as_json: bool) -> None:
    """Take tickets off the queue. Their runs stay."""
    refuse_own_agents(project := Project.at(folder), "queue remove")
    removed = listing.remove(project, names)
    for ticket in removed:
        output.say(f"Removed {ticket.name}." + (" Its run stays." if ticket.has_run else ""))
    with_runs = [ticket.name for ticket in removed if ticket.has_run]
    at_work = [name for name in with_runs if project.store.open(name).lease.held]
    output.commands([(f"loop stop {name}", "stop it, as it is still at work") for name in at_work])
    if as_json:
        output.json([{"ticket": ticket.name, "removed": True} for ticket in removed])


@queue.command()
@options.common
def report(folder: Path, as_json: bool) -> None:
    """Say what passed, what waits, what it cost, and which results conflict."""
    from loopwright.app.queue.report import report
    from loopwright.cli.queue_shift import show_report

    show_report(project := Project.at(folder), report(project))


@queue.command()
@options.common
def stop(folder: Path, as_json: bool) -> None:
    """Stop the queue, and save the work. `queue run` goes on with it."""
    from loopwright.app.queue.shift import stop_shift

    refuse_own_agents(project := Project.at(folder), "queue stop")
    was_running = stop_shift(project)
    output.say("Stopped. The work is kept." if was_running else "The queue is not running.")
    if as_json:
        output.json({"stopped": was_running})


def _json(one: listing.Listed) -> dict[str, object]:
    ticket = one.ticket
    return {
        "ticket": ticket.name,
        "run": ticket.name if ticket.has_run else None,
        "status": one.status,
        "title": ticket.title,
        "after": ticket.after,
        "source": ticket.source,
    }
