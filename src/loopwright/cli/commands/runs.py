"""`loop runs`."""

import sys
import time
from pathlib import Path

import click

from loopwright.app.project import HOW_TO_START, Project
from loopwright.cli import options, output
from loopwright.formats.text import title
from loopwright.git.repo import Repo
from loopwright.views.json import run_json


@click.group(invoke_without_command=True)
@options.common
def runs(folder: Path, as_json: bool) -> None:
    """List the project's runs, newest first."""
    if click.get_current_context().invoked_subcommand:
        return
    project = Project(repo) if (repo := Repo.find(folder)) else None
    found = [project.store.open(name).snapshot() for name in project.names()] if project else []
    if as_json:
        output.json([run_json(run, supervised) for run, supervised in found])
    elif not found:
        output.say(f"No runs yet. {HOW_TO_START}")
    width = max((len(run.name) for run, _ in found), default=0)
    for run, supervised in [] if as_json else found:
        word = run.status(supervised)
        began = time.strftime("%Y-%m-%d %H:%M", time.localtime(run.created_at))
        cells = [run.name.ljust(width), output.styled(word.ljust(11), output.COLOURS.get(word))]
        output.write(sys.stdout, "  ".join([*cells, began, title(run.plan.goal, 50)]) + "\n")


@runs.command()
@click.argument("name", type=options.RunName(), metavar="RUN")
@click.option("--abandon", is_flag=True, help="Even if its work is neither applied nor merged.")
@options.common
def delete(name: str, abandon: bool, folder: Path, as_json: bool) -> None:
    """Delete a run: its branch, its logs and its record."""
    from loopwright.app.caller_identity import refuse_own_agents
    from loopwright.app.run.clean import delete_run

    project = Project.at(folder)
    refuse_own_agents(project, "runs delete")
    log = project.run(name)
    delete_run(project, log, abandon=abandon)
    output.say(f"Deleted run {log.state.name}.")
    if as_json:
        output.json({"run": log.state.name, "deleted": True})
