"""`loop board`."""

from pathlib import Path

import click

from loopwright.app.project import Project
from loopwright.board import links
from loopwright.cli import options
from loopwright.cli.open_board import server_options, stop_server, visit
from loopwright.git.repo import Repo


@click.command()
@options.run_argument
@server_options
def board(
    name: str | None, no_open: bool, port: int | None, stop: bool, folder: Path, as_json: bool
) -> None:
    """Watch and steer a run in the browser."""
    if stop:
        return stop_server()
    repo = Repo.find(folder)
    if name is None and not (repo and Project(repo).names()):
        return visit("/", folder, port, no_open)
    project = Project.at(folder)
    path = links.path_of(project.folder.name, project.run(name).state.name)
    return visit(path, folder, port, no_open)
