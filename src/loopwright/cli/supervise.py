"""What the commands that drive a run share: their options, and setting a supervisor to work."""

import os

import click

from loopwright.app.project import Project
from loopwright.app.run import supervise
from loopwright.app.run.create import Started
from loopwright.app.run.preamble import brief
from loopwright.cli import output
from loopwright.cli.foreground import acknowledge, conclude, in_foreground
from loopwright.errors import Exit
from loopwright.store.runs import RunLog

wait = click.option("--wait", is_flag=True, help="Stay up for gates when there is no terminal.")
yes = click.option(
    "--yes",
    is_flag=True,
    help="Ratify the first plan, and approve the repository's commands. Never answers a gate.",
)
board = click.option("--board", is_flag=True, help="Open the board in a browser.")
detach = click.option("--detach", is_flag=True, help="Work in the background.")


def open_board(project: Project, log: RunLog, asked: bool, *, unasked: bool) -> None:
    if asked or (unasked and os.isatty(0)):
        from loopwright.cli.open_board import open_for

        open_for(project, log.state.name, asked=asked)


def work(project: Project, log: RunLog, *, wait: bool, detach: bool, yes: bool) -> Exit:
    if not detach:
        return in_foreground(project, log, wait=wait, yes=yes)
    supervise.in_background(project, log, wait=wait, yes=yes)
    log.lease.release()
    conclude(project, log)
    return Exit.DONE


def go_on(
    project: Project, log: RunLog, text: str, *, wait: bool = False, detach: bool = False
) -> Exit:
    """Confirm a decision. A live supervisor takes it from here; if there is none, we become it."""
    if not log.lease.take():
        acknowledge(project, log, text)
        return Exit.DONE
    output.say(text)
    return work(project, log, wait=wait, detach=detach, yes=False)


def announce(started: Started) -> Started:
    project, log, remarks = started
    output.say(f"Run {log.state.name}", bold=True)
    output.rows(brief(log.state, project.repo_of(log)))
    output.rows(("Note", remark) for remark in remarks)
    output.say()
    return started
