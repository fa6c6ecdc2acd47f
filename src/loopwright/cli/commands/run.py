"""`loop run`."""

from pathlib import Path
from typing import Any

import click

from loopwright.app.project import take_lease
from loopwright.app.run.start import start
from loopwright.cli import ask, options
from loopwright.cli.foreground import conclude
from loopwright.cli.run_options import describing_a_run, take_request
from loopwright.cli.supervise import announce, board, detach, open_board, wait, work, yes
from loopwright.errors import Exit, require


@click.command()
@describing_a_run
@click.option("--issue", metavar="ID", help="The goal, from a GitHub or GitLab issue.")
@yes
@click.option("--dry-run", is_flag=True, help="Record the plan and exit 0. `resume` starts it.")
@wait
@detach
@board
@options.common
def run(
    issue: str | None,
    wait: bool,
    detach: bool,
    board: bool,
    yes: bool,
    folder: Path,
    as_json: bool,
    **rest: Any,
) -> Exit:
    """Have an agent work until the checks pass.

    `loop "GOAL"` is short for it. A goal of one bare word needs `loop run WORD`, so that a mistyped
    command never starts an agent. With no goal, it reads stdin.
    """
    if issue is not None:
        from loopwright.app.run.issue import goal_from_issue

        require(
            not (rest["words"] or rest["file"] or rest["objective"]),
            "the goal is given twice.",
            "Add to an issue with `loop note`.",
        )
        rest["objective"] = goal_from_issue(folder, issue)
    request = take_request(rest, needs_a_goal=not rest["plan"])
    project, log, _ = announce(start(request, folder, ask.picker(), ask.asker()))
    if request.dry_run:
        open_board(project, log, board, unasked=False)
        conclude(project, log)
        return Exit.DONE
    take_lease(log)
    open_board(project, log, board, unasked=True)
    return work(project, log, wait=wait, detach=detach, yes=yes)
