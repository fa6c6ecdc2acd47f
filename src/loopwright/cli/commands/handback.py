"""`loop handback`."""

import os
from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.decide.takeover import SHELL_MARK, hand_back, is_in_the_shell
from loopwright.app.project import Project
from loopwright.cli import options, output
from loopwright.cli.supervise import detach, go_on, wait
from loopwright.errors import Exit
from loopwright.views.json import run_json


@click.command()
@options.run_option
@click.option("--piece", "piece_id", metavar="ID", help="The piece, if you have several.")
@click.option("-m", "--message", default="", metavar="TEXT", help="The message of its commit.")
@wait
@detach
@options.common
def handback(
    name: str | None,
    piece_id: str | None,
    message: str,
    wait: bool,
    detach: bool,
    folder: Path,
    as_json: bool,
) -> Exit:
    """Have your edits judged as an attempt, and go on with the run.

    They go through the checks, the guard and the critic, with no builder, and use up no attempt.
    If they fail, the builder goes on from them.
    """
    require_a_person("handback")
    project = Project.at(folder)
    log = project.run(name or os.getenv(SHELL_MARK))
    piece = hand_back(project, log, piece_id, message)
    text = f"Piece {piece.id} is handed back."
    if is_in_the_shell():
        output.say(f"{text} Leave this shell with `exit`, and the run goes on.")
        if as_json:
            output.json(run_json(*log.snapshot()))
        return Exit.DONE
    os.chdir(project.repo.root)  # this may be typed in the worktree, which goes when it lands
    return go_on(project, log, text, wait=wait, detach=detach)
