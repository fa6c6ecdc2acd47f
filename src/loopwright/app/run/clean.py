"""Remove a run's worktrees and branch, or delete the run."""

from pathlib import Path

from loopwright.app.deliver.unclaimed_work import holds_unclaimed_work
from loopwright.app.project import Project, leased
from loopwright.app.run_note import caught_up, unlink_logs
from loopwright.core.events import RunCleaned
from loopwright.core.state import private_ref
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import rescue_ignored
from loopwright.engine.recovery import recover
from loopwright.engine.run_branch import users_checkouts
from loopwright.errors import Refused, require
from loopwright.git.disk import delete
from loopwright.store.runs import RunLog
from loopwright.workspace.pool import workspaces


class Unclaimed(Refused):
    """The work would be lost."""


def clean(project: Project, log: RunLog, *, abandon: bool) -> Path | None:
    """Remove the run's worktrees, branch and snapshots. Returns where ignored files were put."""
    context = Context(project.repo_of(log), log)
    with context.repo.locked(), leased(log):
        _clean(context, abandon=abandon)
    return context.left if context.left.exists() else None


def delete_run(project: Project, log: RunLog, *, abandon: bool) -> None:
    """Delete a run from the store. Its wiki note and its lessons stay."""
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
    unlink_logs(log)


def _clean(context: Context, *, abandon: bool) -> None:
    repo = context.repo
    name = context.run.name
    if context.run.delivery.cleaned:
        return
    require(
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
        raise Unclaimed(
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
