"""`loop stop`."""

from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.app.run import stop as use_case
from loopwright.cli import options, output
from loopwright.cli.next_steps import show_next_steps
from loopwright.views import summary
from loopwright.views.json import run_json


@click.command()
@options.run_argument
@options.common
def stop(name: str | None, folder: Path, as_json: bool) -> None:
    """End a run's processes and save its work. It can be resumed."""
    project = Project.at(folder)
    run = use_case.stop(project, project.run(name))
    output.headline(summary.headline(run, False))
    show_next_steps(project, run, False)
    if as_json:
        output.json(run_json(run, False))
