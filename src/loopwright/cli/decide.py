"""Commands for a person only."""

from functools import partial
from pathlib import Path
from typing import Any, get_args

import click

from loopwright.app.control.ending import settle_if_idle
from loopwright.app.decide import plans, steering
from loopwright.app.decide.callers import need_a_person
from loopwright.app.decide.ratifying import Changes, ratify_with
from loopwright.app.project import Project
from loopwright.app.watch.views import run_json
from loopwright.cli import options, output
from loopwright.cli.foreground import acknowledge
from loopwright.cli.prompts import edited_plan
from loopwright.core.events import Answer


@click.command()
@options.run_argument
@click.option("--edit", is_flag=True, help="Edit it in $EDITOR first.")
@click.option(
    "--plan", "file", type=click.Path(path_type=Path), help="Ratify this as the next revision."
)
@click.option("--drop", multiple=True, metavar="ID", help="Without this criterion. Repeatable.")
@click.option(
    "--known", multiple=True, metavar="ID", help="This check's failures on the base may stay."
)
@options.common
def ratify(
    name: str | None,
    edit: bool,
    file: Path | None,
    drop: tuple[str, ...],
    known: tuple[str, ...],
    folder: Path,
    as_json: bool,
) -> None:
    """Accept the proposed plan, or a revision of your own."""
    need_a_person("ratify")
    project = Project.at(folder)
    log = project.run(name)
    changes = Changes(known, drop, file, partial(edited_plan, log) if edit else None)
    proposed = ratify_with(log, changes)
    if changes.only_excuse:
        return acknowledge(project, log, "The tests that fail on the base may go on failing.")
    output.rows(plans.proposal(proposed))
    return acknowledge(
        project, log, f"Ratified revision {log.state.revision} of run {log.state.name}."
    )


@click.command()
@options.run_argument
@click.option("--why", required=True, metavar="TEXT", help="What the next revision should mend.")
@options.common
def decline(name: str | None, why: str, folder: Path, as_json: bool) -> None:
    """Refuse the proposed plan. A lead answers with the next revision."""
    need_a_person("decline")
    project = Project.at(folder)
    log = project.run(name)
    plans.decline(log, why)
    acknowledge(project, log, f"Declined the plan of run {log.state.name}.")


@click.command()
@click.argument("gate")
@click.argument("action", type=click.Choice(get_args(Answer), case_sensitive=False))
@options.run_option
@click.option("--note", default="", metavar="TEXT", help="For the builder: a hint or an answer.")
@options.budget
@options.common
def resolve(
    gate: str, action: Answer, name: str | None, note: str, folder: Path, as_json: bool, **rest: Any
) -> None:
    """Answer a gate.

    `continue` grants the plan's amount again of what ran out, or as much more as the options say,
    and at most 10 attempts at a time. With `adjust` the options are the new limits. `approve` lets
    the change through with no new attempt, and `reject` sends it back with your note. `stop` ends
    the run for good, and its work stays.
    """
    need_a_person("resolve")
    project = Project.at(folder)
    log = project.run(name)
    steering.resolve(log, gate, action, options.take_amounts(rest), note)
    settle_if_idle(project, log)
    acknowledge(project, log, f"Gate {gate} of run {log.state.name}: {action}.")


@click.command()
@click.argument("text")
@options.run_option
@click.option("--piece", metavar="ID", help="Only for this piece's builder.")
@click.option("--criterion", metavar="ID", help="On this criterion. A lead revises the plan.")
@click.option("--bar", is_flag=True, help="On the bar. A lead revises the plan.")
@options.common
def note(
    text: str,
    name: str | None,
    piece: str | None,
    criterion: str | None,
    bar: bool,
    folder: Path,
    as_json: bool,
) -> None:
    """Tell the builder something, from its next attempt on."""
    need_a_person("note")
    log = Project.at(folder).run(name)
    steering.add_note(log, text, piece, criterion, bar=bar)
    output.say(f"The {log.state.note_reader} of run {log.state.name} will get the note.")
    if as_json:
        output.json(run_json(*log.glance()))
