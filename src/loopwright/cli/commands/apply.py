"""`loop apply`."""

from functools import partial
from pathlib import Path

import click

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.deliver import apply as use_case
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.formats.text import count, join_truncated
from loopwright.views.next_steps import next_steps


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
    if paths:
        output.say(f"Applied {count(len(paths), 'file')}, uncommitted: {join_truncated(paths, 8)}")
    else:
        output.say(f"The checkout already has all that run {log.state.name} changed.")
    if staged:
        output.say(
            f"Also staged, as git would not see the change otherwise: {join_truncated(staged, 8)}"
        )
    output.commands(next_steps(log.state, False, options.elsewhere(project))[-1:])
    if as_json:
        verified = log.state.verified and log.state.delivery.applied == log.state.head
        output.json(
            {"run": log.state.name, "applied": paths, "staged": staged, "verified": verified}
        )
