"""`loop resume`."""

from pathlib import Path
from typing import Any

import click

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.decide.takeover import is_in_the_shell
from loopwright.app.project import Project, take_lease
from loopwright.app.run import resume as resuming
from loopwright.app.run.create import Started
from loopwright.cli import ask, options, output
from loopwright.cli.foreground import acknowledge, conclude
from loopwright.cli.supervise import announce, board, detach, open_board, wait, work, yes
from loopwright.errors import Exit, require


@click.command()
@options.run_argument
@options.builder
@options.placement
@yes
@wait
@detach
@board
@click.option("--from-pr", is_flag=True, help="Fix what its pull request's CI and comments found.")
@click.option("--findings", metavar="TEXT", help="Fix what you found in a run that passed.")
@click.option("--lease", type=int, hidden=True)
@options.common
def resume(
    name: str | None,
    wait: bool,
    detach: bool,
    board: bool,
    yes: bool,
    from_pr: bool,
    findings: str | None,
    lease: int | None,
    folder: Path,
    as_json: bool,
    **rest: Any,
) -> Exit:
    """Go on with a run, from the work that it has.

    It is refused while a supervisor lives. --from-pr and --findings reopen a run that passed.
    """
    project = Project.at(folder)
    refuse_own_agents(project, "resume")
    require(not is_in_the_shell(), "this shell is fitted to one worktree.", "Leave it with `exit`.")
    log = project.run(name)
    if not log.state.driver.has_supervisor:
        resuming.lift_stop(log)
        acknowledge(project, log, f"The lead of run {log.state.name} may go on.")
        return Exit.DONE
    workers = options.take_workers(rest)
    changes = resuming.Changes(workers=workers, from_pr=from_pr, findings=findings, **rest)
    if lease is None:
        take_lease(log)
    else:
        log.lease.inherit(lease)
    for remark in resuming.prepare(project, log, changes, ask.picker()):
        output.say(remark)
    if not log.state.resumable:
        log.lease.release()
        return conclude(project, log)
    announce(Started(project, log, []))
    open_board(project, log, board, unasked=False)
    return work(project, log, wait=wait, detach=detach, yes=yes)
