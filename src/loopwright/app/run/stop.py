"""Stop a run, and put in order what a crash left."""

from loopwright.app.project import Project, leased
from loopwright.core.events import Event, RunStopped, Watched
from loopwright.core.state import Run
from loopwright.engine.context import Context
from loopwright.engine.recovery import free_worktrees, loose_ends, reconcile, recover
from loopwright.errors import Unready
from loopwright.store.runs import RunLog

STOP_PATIENCE = 30


def stop(project: Project, log: RunLog) -> Run:
    """Returns once its processes are gone and its work is saved. It can be resumed."""
    tell_to_stop(log)
    if not settle_if_idle(project, log, STOP_PATIENCE):
        raise Unready(
            f"run {log.state.name} was told to stop, but its supervisor has not answered.",
            "If that `loop` is suspended, continue it or kill it. Its agents end with it.",
        )
    return log.state


def tell_to_stop(log: RunLog) -> None:
    reason = "`loop stop` stopped it."

    def events(run: Run) -> list[Event]:
        stops: list[Event] = [RunStopped(reason)] if run.resumable and not run.stopped else []
        return [*stops, Watched("stopped", run.head, reason)] if run.delivery.is_watching else stops

    log.decide(events, "user")


def settle_if_idle(project: Project, log: RunLog, patience: float = 0) -> bool:
    """Do what a supervisor does on its way out, unless there is one to do it."""
    if not log.state.driver.has_supervisor:
        return True
    if not log.lease.take(patience):
        return False
    try:
        log.refresh()
        context = Context(project.repo_of(log), log)
        recover(context)
        if not context.run.resumable and not context.run.delivery.cleaned:
            free_worktrees(context)
    finally:
        log.lease.release()
    return True


def recover_run(project: Project, log: RunLog, *, apply: bool) -> list[str]:
    """What a crash left to reconcile. A live supervisor leaves nothing."""
    context = Context(project.repo_of(log), log)
    if not log.state.driver.has_supervisor:
        return []
    if not apply:
        return [] if log.lease.held else loose_ends(context)
    with leased(log):
        found = loose_ends(context)
        reconcile(context)
    return found
