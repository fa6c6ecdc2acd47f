"""`loop decline`."""

from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.decide import ratify
from loopwright.app.project import Project
from loopwright.cli import options
from loopwright.cli.foreground import acknowledge


@click.command()
@options.run_argument
@click.option("--why", required=True, metavar="TEXT", help="What the next revision should change.")
@options.common
def decline(name: str | None, why: str, folder: Path, as_json: bool) -> None:
    """Refuse the proposed plan. A lead answers with the next revision."""
    require_a_person("decline")
    project = Project.at(folder)
    log = project.run(name)
    ratify.decline(log, why)
    acknowledge(project, log, f"Declined the plan of run {log.state.name}.")
