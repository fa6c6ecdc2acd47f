"""See a run through: supervise it, and get its gates answered."""

import os
import sys
import time
from collections.abc import Callable, Mapping

from loopwright.app.decide import ratify
from loopwright.app.project import Project
from loopwright.core.events import Event, RedTestsTrusted
from loopwright.core.state import Run
from loopwright.engine.context import Context
from loopwright.engine.outer_budget import OuterBudget
from loopwright.engine.recovery import free_worktrees
from loopwright.engine.supervisor import POLL, supervise
from loopwright.process.call import detach
from loopwright.project.environment import keep_search_paths
from loopwright.store.runs import RunLog

Interrupted = Callable[[], bool]
# Tries to get the open gates answered, and returns when it has or when it gives up.
Attendant = Callable[[RunLog, Interrupted], None]


def drive(
    project: Project,
    log: RunLog,
    attend: Attendant,
    interrupted: Interrupted,
    *,
    yes: bool = False,
    outer: OuterBudget | None = None,
    killed_by: Callable[[], str] = lambda: "",
) -> Run:
    """The caller holds the run's lease. `yes` covers the first plan and red tests, and no more."""
    context = Context(project.repo_of(log), log, yes=yes, outer=outer)
    keep_search_paths(log.folder)
    log.supervisor_lease.take()
    try:
        while True:
            if yes:
                log.decide(_trust_in_red_tests, "user")
            run = supervise(context, interrupted, killed_by)
            if run.waiting and not run.ended and not interrupted():
                if not (yes and _ratify_first_plan(log)):
                    attend(log, interrupted)
                run = log.refresh()
            if run.ended or run.waiting or interrupted() or context.outer_budget.is_used_up():
                break
        if not run.resumable:
            free_worktrees(context)
    finally:
        log.supervisor_lease.release()
    return run


def await_answer(log: RunLog, interrupted: Interrupted) -> None:
    """An attendant that leaves the answering to another process."""
    while log.refresh().waiting and not log.state.ended and not interrupted():
        time.sleep(POLL)


def in_background(
    project: Project, log: RunLog, *, wait: bool, yes: bool, env: Mapping[str, str] | None = None
) -> None:
    """Hand the run and its lease to a new process, so that it is never without a supervisor."""
    if yes:  # now, so that the caller does not tell the person to ratify it
        _ratify_first_plan(log)
    lease = log.lease.fd
    assert lease is not None
    argv = [sys.executable, "-P", "-m", "loopwright", "resume", log.state.name]
    if wait:
        argv.append("--wait")
    if yes:
        argv.append("--yes")
    argv += ["--dir", os.fspath(project.repo.root), "--lease", str(lease)]
    detach(argv, project.repo.root, log.folder / "supervisor.log", [lease], env)


def _trust_in_red_tests(run: Run) -> list[Event]:
    is_due = run.ratified and run.resumable and not run.trusts_red_tests
    return [RedTestsTrusted()] if is_due and any(spec.red for spec in run.plan.pieces) else []


def _ratify_first_plan(log: RunLog) -> bool:
    """Return whether one was waiting."""
    if not log.state.drafts.pending or log.state.ratified:
        return False
    ratify.ratify_unseen(log)
    return True
