"""Open the board from the terminal."""

import os
from pathlib import Path

import click

from loopwright.app.caller_identity import is_own_agent, why_not_a_person
from loopwright.app.known_projects import remember_project
from loopwright.app.project import Project
from loopwright.board import launch, links
from loopwright.cli import options, output
from loopwright.errors import LoopError, Refused
from loopwright.git.repo import Repo
from loopwright.store.home import board_folder, make


def server_options(function: options.F) -> options.F:
    return options.together(
        click.option("--no-open", is_flag=True, help="Print the link, and open no browser."),
        click.option("--port", type=click.IntRange(1, 65535), help="Serve here from now on."),
        click.option("--stop", is_flag=True, help="End the server. Runs go on."),
        options.common,
    )(function)


def open_for(project: Project, name: str, *, asked: bool) -> None:
    """Open the board for a run that is starting. A fault here is only a warning."""
    try:
        if asked or (_is_watched() and (launch.is_up() or _accepts_the_offer())):
            server, _ = launch.ensure()
            _show(server.url + links.path_of(project.folder.name, name), no_open=False)
            output.say()
    except (LoopError, OSError) as error:
        output.rows([("Warning", f"no board: {error}")])


def _is_watched() -> bool:
    from loopwright.cli.ask import can_ask

    return (os.isatty(1) or os.isatty(2)) and can_ask()


def _accepts_the_offer() -> bool:
    from loopwright.cli.ask import offer

    if (offered := make(board_folder()) / "offered").exists():
        return False
    offered.touch()
    if offer("Start the board, to watch and steer runs in a browser?"):
        return True
    output.say("You will not be asked again. `loop board` starts it at any time.\n", "dim")
    return False


def visit(path: str, folder: Path, port: int | None, no_open: bool) -> None:
    """Open the board. From then on it can start runs in the project that `folder` is in."""
    if not is_own_agent() and (repo := Repo.find(folder)):
        remember_project(Project(repo))
    server, started = launch.ensure(port)
    link, opened = _show(server.url + path, no_open=no_open)
    if output.Mode.json:
        facts = {"started": started, "opened": opened, "pid": server.pid, "port": server.port}
        output.json({"url": link, **facts})


def _show(url: str, *, no_open: bool) -> tuple[str, bool]:
    opened = not no_open and not is_own_agent() and links.open_browser(url)
    if why_not_a_person():
        link = links.to_view(url)
        use = "This link only views. To decide, run `loop board` in a terminal."
    else:
        link = links.to_decide(url)
        use = "This link works once, and lets that browser decide."
    output.rows([("Board", f"{link}\n{'It is open in your browser. ' * opened}{use}")])
    return link, opened


def stop_server() -> None:
    if is_own_agent():
        raise Refused("a run's own agents and checks may not stop the board.", "Leave it be.")
    stopped = launch.stop()
    output.say("The board is stopped. Runs go on." if stopped else "The board is not running.")
    if output.Mode.json:
        output.json({"stopped": stopped})
