"""`loop demo`."""

from pathlib import Path

import click

from loopwright.app.project import take_lease
from loopwright.cli import options
from loopwright.cli.foreground import in_foreground
from loopwright.cli.suggestions import Typed
from loopwright.cli.supervise import announce, board, open_board
from loopwright.errors import Exit, require


@click.command()
@click.option("--team", is_flag=True, help="With a lead, three pieces and a critic.")
@click.option(
    "--optimize", is_flag=True, help="With a goal that is a number: a gain, a loss and a cheat."
)
@board
@options.common
def demo(team: bool, optimize: bool, board: bool, folder: Path, as_json: bool) -> Exit:
    """Watch a scripted agent fail, cheat, and then pass honestly."""
    from loopwright.app.demo import start_demo, start_optimize_demo, start_team_demo

    require(not (team and optimize), "--team and --optimize cannot go together.", "Choose one.")
    start = start_demo
    if team:
        start = start_team_demo
    elif optimize:
        start = start_optimize_demo
    project, log, _ = announce(start())
    Typed.folder = project.repo.root
    take_lease(log)
    open_board(project, log, board, unasked=False)
    return in_foreground(project, log, wait=False, yes=True)
