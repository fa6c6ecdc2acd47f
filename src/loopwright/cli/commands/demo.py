"""`loop demo`."""

from pathlib import Path

import click

from loopwright.app.project import take_lease
from loopwright.cli import options
from loopwright.cli.foreground import in_foreground
from loopwright.cli.supervise import announce, board, open_board
from loopwright.errors import Exit


@click.command()
@click.option("--team", is_flag=True, help="With a lead, three pieces and a critic.")
@board
@options.common
def demo(team: bool, board: bool, folder: Path, as_json: bool) -> Exit:
    """Watch a scripted agent fail, cheat, and then pass honestly."""
    from loopwright.app.demo import start_demo

    project, log, _ = announce(start_demo(as_team=team))
    take_lease(log)
    open_board(project, log, board, unasked=False)
    return in_foreground(project, log, wait=False, yes=True)
