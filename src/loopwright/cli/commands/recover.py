"""`loop recover`."""

from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.app.run import stop
from loopwright.cli import options, output


@click.command()
@options.run_argument
@click.option("--apply", "act", is_flag=True, help="Do it. Nothing is started.")
@options.common
def recover(name: str | None, act: bool, folder: Path, as_json: bool) -> None:
    """Say what a crash left to put in order."""
    project = Project.at(folder)
    log = project.run(name)
    steps = stop.recover_run(project, log, apply=act)
    output.rows(("Did" if act else "Would", step) for step in steps)
    if not steps:
        output.say(f"Run {log.state.name} has nothing to reconcile.")
    elif not act:
        output.commands([(f"loop recover {log.state.name} --apply", "do it")])
    if as_json:
        output.json({"run": log.state.name, "applied": act, "steps": steps})
