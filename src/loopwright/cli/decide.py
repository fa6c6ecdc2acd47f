"""Commands for a person only."""

from pathlib import Path
from typing import Any, get_args

import click

from loopwright.app import decide, summary
from loopwright.app.callers import need_a_person
from loopwright.app.control import settle_if_idle
from loopwright.app.project import Project
from loopwright.app.views import run_json
from loopwright.cli import options, output
from loopwright.core.errors import Refused
from loopwright.core.events import Answer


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

    `continue` grants the plan's amount again, or as much more as the options say. With `adjust`
    the options are the new limits. `stop` ends the run for good.
    """
    need_a_person("resolve")
    project = Project.at(folder)
    log = project.run(name)
    if not log.state.gates:
        raise Refused(f"run {log.state.name} has no gate.", "For another run, add --run NAME.")
    decide.resolve(log, gate.strip().lower(), action, options.take_amounts(rest), note)
    settle_if_idle(project, log)
    run, supervised = log.glance()
    output.say(f"Gate {gate} of run {run.name}: {action}.")
    output.commands(summary.next_steps(run, supervised, options.elsewhere(project)))
    if as_json:
        output.json(run_json(run, supervised))


@click.command()
@click.argument("text")
@options.run_option
@click.option("--piece", metavar="ID", help="Only for this piece's builder.")
@options.common
def note(text: str, name: str | None, piece: str | None, folder: Path, as_json: bool) -> None:
    """Tell the builder something, from its next attempt on."""
    need_a_person("note")
    log = Project.at(folder).run(name)
    decide.add_note(log, text, piece)
    output.say(f"The next attempt of run {log.state.name} will get the note.")
    if as_json:
        output.json(run_json(*log.glance()))
