"""`loop automation`."""

from pathlib import Path
from typing import Any

import click
import msgspec

from loopwright.app.automations import Automation, Automations, QueueTurn, run_checks
from loopwright.app.caller_identity import refuse_any_agent, refuse_own_agents, require_a_person
from loopwright.app.project import Project, leased, take_lease
from loopwright.app.queue.shift import chosen_options
from loopwright.app.run import clean
from loopwright.app.run.location import check_name
from loopwright.app.run_note import remember
from loopwright.cli import options, output
from loopwright.cli.foreground import conclude, in_foreground, interrupts, notified
from loopwright.cli.queue_shift import work_a_shift
from loopwright.connect import schedulers
from loopwright.errors import Exit, require
from loopwright.formats.text import count, escape_invalid_utf8, one_line
from loopwright.store.runs import RunLog
from loopwright.views.json import run_json
from loopwright.workspace.config import Halted

name_argument = click.argument("name")


@click.group()
def automation() -> None:
    """Run a prompt or a check on a schedule."""


@automation.command()
@name_argument
@click.option(
    "--schedule", required=True, metavar="WHEN", help="hourly, daily, weekly, 07:30 or cron fields."
)
@click.option("--prompt", default="", metavar="TEXT", help="What an agent is to look for.")
@click.option("--check", "checks", multiple=True, metavar="CMD", help="What to run. Repeatable.")
@click.option("--write", is_flag=True, help="Build the prompt against the checks, once approved.")
@click.option("--queue", is_flag=True, help="Run the queue, once approved.")
@click.option("--label", "labels", multiple=True, metavar="L", help="Queue its issues first.")
@click.option("--pr", is_flag=True, help="As `queue run --pr` does.")
@click.option(
    "--scheduler", type=click.Choice(schedulers.NAMES), help="If not this machine's usual one."
)
@options.builder
@options.budget(attempts="3", tokens="200k", time="1h")
@options.common
def add(
    name: str,
    schedule: str,
    prompt: str,
    checks: tuple[str, ...],
    write: bool,
    queue: bool,
    labels: tuple[str, ...],
    pr: bool,
    scheduler: str | None,
    folder: Path,
    as_json: bool,
    **rest: Any,
) -> None:
    """Add one, or change the one of that name."""
    refuse_any_agent("automation add")
    check_name(name, "the name", "automation")
    store = Automations(Project.at(folder))
    amounts = options.take_amounts(rest)
    when = schedulers.schedule_of(schedule)
    scheduler = scheduler or schedulers.usual()
    agent = {key: escape_invalid_utf8(text) for key, text in rest.items()}
    goal = escape_invalid_utf8(prompt).strip()
    require(queue or not (labels or pr), "--label and --pr are for the queue.", "Add --queue.")
    turn = QueueTurn(tuple(map(escape_invalid_utf8, labels)), pr) if queue else None
    write = write or queue
    added = Automation(
        name, when, scheduler, goal, checks, amounts=amounts, writes=write, queue=turn, **agent
    )
    store.add(added)
    output.say(f"Added {name}, at `{when}`. Its scheduler is {scheduler}.")
    if write and not store.is_approved(added):
        output.commands([(f"loop automation approve {name}", "let it write")])
    if as_json:
        output.json(_json(store, added))


@automation.command("list")
@options.common
def list_(folder: Path, as_json: bool) -> None:
    """List the project's automations."""
    store = Automations(Project.at(folder))
    found = store.listed()
    if as_json:
        return output.json([_json(store, one) for one in found])
    for one in found:
        writes = "writes" if store.is_approved(one) else "not approved"
        what = "the queue" if one.queue else one_line(one.prompt or "; ".join(one.checks), 60)
        output.say(f"{one.name}  {one.when}  {writes if one.writes else 'read-only'}  {what}")
    return None if found else output.say("There are none. `loop automation add` makes one.")


@automation.command()
@name_argument
@options.common
def approve(name: str, folder: Path, as_json: bool) -> None:
    """Let one write, for as long as its definition stays the same."""
    require_a_person("automation approve")
    store = Automations(Project.at(folder))
    store.approve(found := store.named(name))
    output.say(f"{msgspec.json.format(msgspec.json.encode(found)).decode()}\nApproved {name}.")
    if as_json:
        output.json(_json(store, found))


@automation.command()
@name_argument
@options.common
def run(name: str, folder: Path, as_json: bool) -> Exit:
    """Run one now, as its scheduler would."""
    refuse_own_agents(project := Project.at(folder), "automation run")
    store = Automations(project)
    found = store.named(name)
    if found.queue:
        return _run_the_queue(project, store, found, found.queue)
    with store.firing(found) as (project, log, remarks):
        output.rows(("Warning", remark) for remark in remarks)
        if found.prompt:
            take_lease(log)
            code = in_foreground(project, log, wait=False)
        else:
            code = _check(project, log)
        if log.state.survey_text:
            output.say(log.state.survey_text)
        if log.state.stopped and log.state.stopped.nothing_to_do:
            clean.clean(project, log, abandon=True)
            remember(log, project.repo)
            return Exit.DONE
    return code


def _run_the_queue(
    project: Project, store: Automations, found: Automation, turn: QueueTurn
) -> Exit:
    store.require_approved(found)
    if turn.labels:
        added = store.fill_the_queue(found, turn.labels)
        output.say(f"Queued {count(len(added.tickets), 'ticket')}.")
    chosen = chosen_options(None, found.amounts, opens_pulls=turn.opens_pulls, yes=False)
    return work_a_shift(project, chosen, detach=False, lease=None)


def _check(project: Project, log: RunLog) -> Exit:
    """Checks that pass are no news, so nobody is notified of them."""
    try:
        with interrupts() as interrupted, leased(log):
            run_checks(project, log, interrupted)
    except Halted:  # no check has failed, so there is nothing to propose
        clean.clean(project, log, abandon=True)
        return Exit.INTERRUPTED
    if not log.state.stopped:
        with notified(log, yes=False):
            return conclude(project, log)
    output.say("Nothing to do: the checks pass.")
    if output.Mode.json:
        output.json(run_json(log.state, False))
    return Exit.DONE


@automation.command()
@name_argument
@options.common
def remove(name: str, folder: Path, as_json: bool) -> None:
    """Take one off its schedule. Its notes stay."""
    refuse_any_agent("automation remove")
    Automations(Project.at(folder)).remove(name)
    output.say(f"Removed {name}.")
    if as_json:
        output.json({"name": name, "removed": True})


def _json(store: Automations, one: Automation) -> dict[str, object]:
    return {**msgspec.to_builtins(one), "approved": store.is_approved(one)}
