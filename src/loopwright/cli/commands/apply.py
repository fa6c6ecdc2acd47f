"""`loop apply`."""

from functools import partial
from pathlib import Path

import click

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.deliver import apply as use_case
from loopwright.app.next_steps import workable_steps
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.views.delivery import applied_lines


@click.command()
@options.run_argument
@click.option("--unverified", is_flag=True, help="Even if the run has not passed.")
@options.common
def apply(name: str | None, unverified: bool, folder: Path, as_json: bool) -> None:
    """Put a run's work in the checkout, uncommitted. Your edits stay.

    A clash with them is exit 1, and changes nothing.
    """
    project = Project.at(folder)
    refuse_own_agents(project, "apply")
    log = project.run(name)
    tell = partial(output.say, colour="dim")
    paths, staged = use_case.apply(project, log, tell, unverified=unverified)
    for line in applied_lines(log.state.name, paths, staged):
        output.say(line)
    steps = workable_steps(project, log.state, False)
    output.commands([step for step in steps if step[0].startswith("loop clean ")])
    if as_json:
        verified = log.state.verified and log.state.delivery.applied == log.state.head
        output.json(
            {"run": log.state.name, "applied": paths, "staged": staged, "verified": verified}
        )
