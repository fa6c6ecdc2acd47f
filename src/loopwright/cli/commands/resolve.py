"""`loop resolve`."""

from pathlib import Path
from typing import Any, get_args

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.decide import resolve as use_case
from loopwright.app.project import Project
from loopwright.app.run.stop import settle_if_idle
from loopwright.cli import options
from loopwright.cli.foreground import acknowledge
from loopwright.core.events import Answer


@click.command()
@click.argument("gate")
@click.argument("action", type=click.Choice(get_args(Answer), case_sensitive=False))
@options.run_option
@click.option("--note", metavar="TEXT", help="For the builder: a hint or an answer.")
@options.grants
@options.common
def resolve(
    gate: str,
    action: Answer,
    name: str | None,
    note: str | None,
    folder: Path,
    as_json: bool,
    **rest: Any,
) -> None:
    """Answer a gate.

    `continue` grants the plan's amount again of what ran out, or as much more as the options say,
    and at most 10 attempts at a time. With `adjust` the options are the new limits. `approve` lets
    the change through with no new attempt, and `reject` sends it back with your note. `stop` ends
    the run for good, and its work stays. A note binds as `loop note` does, so one that goes with
    `approve` is given to a builder before the work can pass. `skip` goes on without a piece that
    is stuck, and `fresh` starts it clean from the head. On a number that is short of its target,
    `approve` takes the best so far.
    """
    require_a_person("resolve")
    project = Project.at(folder)
    log = project.run(name)
    use_case.resolve(log, gate, action, options.take_amounts(rest), note)
    settle_if_idle(project, log)
    acknowledge(project, log, f"Gate {gate} of run {log.state.name}: {action}.")
