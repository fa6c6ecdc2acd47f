"""Stop a run, clean up after it, or delete it."""

from pathlib import Path

from loopwright.app.control.remembering import caught_up
from loopwright.app.deliver.claims import holds_unclaimed_work
from loopwright.app.project import Project, leased
from loopwright.core.errors import Refused, Unready, need
from loopwright.core.events import RunCleaned, RunStopped
from loopwright.core.state import Run, private_ref
from loopwright.engine.context import Context
from loopwright.engine.landing import users_checkouts
from loopwright.engine.piece_tree import rescue_ignored
from loopwright.engine.recovery import free_worktrees, loose_ends, reconcile, recover
from loopwright.git.disk import delete
from loopwright.store.runs import RunLog
from loopwright.workspace.pool import workspaces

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
    stop = RunStopped("`loop stop` stopped it.")
    log.decide(lambda run: [stop] * (run.resumable and not run.stopped), "user")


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


def clean(project: Project, log: RunLog, *, abandon: bool) -> Path | None:
    """Remove the run's worktrees, branch and snapshots. Returns where ignored files were put."""
    context = Context(project.repo_of(log), log)
    with context.repo.locked(), leased(log):
        _clean(context, abandon=abandon)
    return context.left if context.left.exists() else None


def delete_run(project: Project, log: RunLog, *, abandon: bool) -> None:
    """Its note and its lessons stay."""
    caught_up(project.folder)
    context = Context(project.repo_of(log), log)
    with context.repo.locked(), leased(log):
        _clean(context, abandon=abandon)
        if context.left.exists() and not abandon:
            raise Refused(
                f"the builder left ignored files, which are now in {context.left}.",
                "Take what you need, then add --abandon.",
            )
        delete(log.folder)
        project.store.delete(log.state.name)


def _clean(context: Context, *, abandon: bool) -> None:
    repo, name = context.repo, context.run.name
    if context.run.delivery.cleaned:
        return
    need(
        not context.log.preview_lease.held, f"a preview of run {name} is running.", "End it first."
    )
    recover(context)
    for space in workspaces(context.for_previews):  # of one that was killed
        space.remove()
    if places := users_checkouts(context):
        cause = f"{context.run.created.branch} is checked out in {places[0]}."
        raise Refused(cause, "Switch that checkout to another branch first.")
    if not abandon and holds_unclaimed_work(context):
        flag = "" if context.run.passed else " --unverified"
        raise Refused(
            f"the work of run {name} is neither applied nor merged: "
            "no checkout or branch has all of it now.",
            f"Take it with `loop apply {name}{flag}`, or add --abandon to throw it away.",
        )
    for space in workspaces(context):
        if not abandon and space.path.name.startswith("piece-"):
            rescue_ignored(context, space)
        space.remove()
    delete(context.trees)
    delete(context.folder / "companion")
    repo.delete_refs(sorted({*repo.refs(private_ref(name)), *repo.refs(context.run.ref)}))
    context.log.append(RunCleaned())
