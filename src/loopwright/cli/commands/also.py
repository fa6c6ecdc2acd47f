"""`loop also`."""

from pathlib import Path

import click

from loopwright.app.caller_identity import require_a_person
from loopwright.app.decide.takeover import is_in_the_shell
from loopwright.app.project import Project
from loopwright.app.run.create import Started
from loopwright.app.run.follow_up import Also
from loopwright.app.run.resume import add_follow_up
from loopwright.cli import ask, options
from loopwright.cli.foreground import acknowledge
from loopwright.cli.supervise import announce, board, detach, open_board, wait, work
from loopwright.errors import Exit


@click.command()
@click.argument("text")
@options.run_option
@click.option("--check", "checks", multiple=True, metavar="CMD", help="Must pass. Repeatable.")
@wait
@detach
@board
@options.common
def also(
    text: str,
    name: str | None,
    checks: tuple[str, ...],
    wait: bool,
    detach: bool,
    board: bool,
    folder: Path,
    as_json: bool,
) -> Exit:
    """Ask for one more change to a run, even one that has passed.

    It must meet the run's bar, and a criterion of its own: your --check, or else the critic's
    verdict. With neither, it is reported as unjudged. After a merge it starts from your branch.
    """
    require_a_person("also")
    project = Project.at(folder)
    log = project.run(name)
    is_ours = add_follow_up(project, log, Also(text, checks), ask.picker())
    if not is_ours or is_in_the_shell():
        log.lease.release()
        acknowledge(project, log, f"Added the follow-up {next(reversed(log.state.pieces))}.")
        return Exit.DONE
    announce(Started(project, log, []))
    open_board(project, log, board, unasked=False)
    return work(project, log, wait=wait, detach=detach, yes=False)
