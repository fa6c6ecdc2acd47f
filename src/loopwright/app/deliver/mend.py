"""Have a builder mend a merge, as a follow-up that starts on the person's branch."""

from msgspec.structs import replace

from loopwright.app.deliver.merge import NeedsMending
from loopwright.app.project import EXIT_PATIENCE, Project, take_lease
from loopwright.app.run.follow_up import branch_following
from loopwright.core import events as e
from loopwright.core.budget import exhausted_shared
from loopwright.core.follow_ups import follow_up
from loopwright.core.mend import Mend
from loopwright.core.rehearsal import rehearsed
from loopwright.core.state import private_ref
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.errors import LoopError, require
from loopwright.formats.text import escape_invalid_utf8, join_truncated
from loopwright.store.runs import RunLog

_BRIEF = (
    "The work passed, but {branch} has moved since, and {trouble}. The two are merged in this "
    "folder. Make them work together: keep what each side meant and the tests of both, and change "
    "nothing else."
)


def add_mend(project: Project, log: RunLog, need: NeedsMending) -> None:
    """Record the follow-up. Neither the checkout nor the person's branch changes."""
    take_lease(log, EXIT_PATIENCE)
    try:
        context = Context(project.repo_of(log), log)
        _require_mendable(context, need)
        events = _events(context, need)
        with branch_following(context.repo, log, events):
            log.append(*events, origin="user")
    finally:
        log.lease.release()


def _require_mendable(context: Context, need: NeedsMending) -> None:
    run = context.run
    if not run.verified or not context.repo.holds(need.target.work, run.head):
        raise LoopError(f"run {run.name} moved meanwhile.", "Merge again.")
    require(
        run.ref not in context.repo.worktrees().values(),
        f"{run.created.branch} is checked out, and must move to {need.target.branch}.",
        "Switch that checkout to another branch.",
    )
    used_up = exhausted_shared(run, context.log.now())
    require(
        not used_up or run.settings.on_exhausted == "ask",
        f"run {run.name} has no {join_truncated(used_up)} left for a mend, and may ask for none.",
        f"Merge it by hand: git merge {run.created.branch}",
    )


def _events(context: Context, need: NeedsMending) -> list[e.Event]:
    repo = context.repo
    run = context.run
    target = need.target
    trouble = "the two conflict" if need.merged.conflicts else "together they fail a check"
    brief = _BRIEF.format(branch=target.branch, trouble=trouble)
    moved = e.BaseMoved(target.head, repo.tree_of(target.head), target.branch)
    # It needs no criterion of its own: the run's whole bar is what it must meet.
    added = e.RunReopened(
        follow_up(run, "mend", f"Mend the merge into {target.branch}", brief).spec
    )
    rehearsed(run, [moved, added])
    repo.set_ref(private_ref(run.name, "bases", target.work), target.work)
    piece_tree = PieceTree(context, added.spec.piece_id)
    start = piece_tree.begin_with(need.merged.tree, target.head)
    mend = Mend(
        target.branch,
        passed=piece_tree.described(target.work, repo.tree_of(target.work), target.fork, ()),
        merged=piece_tree.described(start.commit, start.tree, start.onto, added.spec.owns),
        conflicts=tuple(map(escape_invalid_utf8, need.merged.conflicts)),
        failures=need.failures,
        keeps_history=not target.has_foreign_history,
        carried=run.delivery.unmerged,
        on_the_work=tuple(verdict for verdict in run.on_head if verdict.judge == "check"),
        on_its_base=run.baseline.verdicts,
    )
    return [moved, replace(added, mend=mend)]
