"""`loop merge`."""

from functools import partial
from pathlib import Path

import click

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.deliver.merge import merge_run
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.delivery_options import confirmer, include
from loopwright.cli.foreground import interrupts
from loopwright.git.checkout_update import UNCHANGED
from loopwright.workspace.config import Halted


@click.command()
@options.run_argument
@click.option("--squash", is_flag=True, help="As one commit.")
@include
@options.common
def merge(name: str | None, squash: bool, include: bool, folder: Path, as_json: bool) -> None:
    """Merge a passed run into your branch. It never pushes."""
    refuse_own_agents(project := Project.at(folder), "merge")
    log = project.run(name)
    confirm = confirmer(include)
    tell = partial(output.say, colour="dim")
    try:
        branch, commit, moved = merge_run(project, log, confirm, tell, interrupts, squash=squash)
    except Halted:
        output.say(UNCHANGED)
        raise click.Abort from None
    name = log.state.name
    if moved:
        output.say(f"Merged {name} into {branch}, at {commit[:10]}.")
    else:
        output.say(f"{branch} has all of {name} already.")
    output.commands([(f"loop clean {name}", "remove its branch and snapshots")])
    if as_json:
        output.json({"run": name, "branch": branch, "commit": commit, "merged": moved})
