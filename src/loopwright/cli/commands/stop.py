"""`loop stop`."""

from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.app.run import stop as use_case
from loopwright.cli import options, output
from loopwright.views import summary
from loopwright.views.json import run_json
from loopwright.views.next_steps import next_steps


@click.command()
@options.run_argument
@options.common
def stop(name: str | None, folder: Path, as_json: bool) -> None:
    """End a run's processes and save its work. It can be resumed."""
    project = Project.at(folder)
    run = use_case.stop(project, project.run(name))
    output.headline(summary.headline(run, False))
    output.commands(next_steps(run, False, options.elsewhere(project)))
    if as_json:
        output.json(run_json(run, False))
