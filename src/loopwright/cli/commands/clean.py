"""`loop clean`."""

from pathlib import Path

import click

from loopwright.app import overview
from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.project import Project
from loopwright.app.run import clean as use_case
from loopwright.cli import options, output
from loopwright.views.delivery import cleaned_lines, variable_warnings


@click.command()
@options.run_argument
@click.option("--abandon", is_flag=True, help="Even if its work is neither applied nor merged.")
@options.common
def clean(name: str | None, abandon: bool, folder: Path, as_json: bool) -> None:
    """Remove a run's worktrees, branch and snapshots."""
    project = Project.at(folder)
    refuse_own_agents(project, "clean")
    log = project.run(name)
    variables = overview.variables_left(project, log)
    output.rows(("Warning", text) for text in variable_warnings(variables))
    left = use_case.clean(project, log, abandon=abandon)
    for line in cleaned_lines(log.state.name, left):
        output.say(line)
    if as_json:
        output.json(
            {
                "run": log.state.name,
                "cleaned": True,
                "left": left and str(left),
                "newVariables": variables,
            }
        )
