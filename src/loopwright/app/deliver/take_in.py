"""Take in commits that others pushed to a run's branch, or to its base. Nothing is rewritten."""

from collections.abc import Callable

from msgspec.structs import replace

from loopwright.app.deliver.pull_request import PUSH_PATIENCE
from loopwright.app.run.follow_up import branch_following
from loopwright.connect.forge.api import Down, outage_in
from loopwright.core import events as e
from loopwright.core.follow_ups import free_name
from loopwright.core.mend import Mend
from loopwright.core.plan import PieceSpec
from loopwright.core.state import Run, private_ref
from loopwright.engine.context import Context
from loopwright.engine.incoming import joining_commit
from loopwright.engine.piece_worktree import PieceTree
from loopwright.engine.run_branch import users_checkouts
from loopwright.errors import Unready
from loopwright.formats.text import escape_invalid_utf8, indent, last_lines
from loopwright.git.as_user import run_as_user
from loopwright.git.merge import Merged, merge
from loopwright.git.repo import Repo
from loopwright.store.runs import RunLog

# No ref of the person's moves, not even the remote's own.
_FETCH = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--refmap=")


def remote_tip(repo: Repo, remote: str, branch: str, halted: Callable[[], bool]) -> str:
    """Return the commit of a remote's branch, once it is here; or nothing if there is none."""

    def git(*args: str) -> str:
        reply = run_as_user(repo, *args, "--", remote, ref, halted=halted, timeout=PUSH_PATIENCE)
        if reply.code:
            said = indent(last_lines(reply.err.decode(errors="replace"), 12))
            kind = outage_in(said) or Unready
            raise kind(f"cannot read {branch} from {remote}:\n{said}", "Mend that and try again.")
        return reply.out.decode(errors="replace")

    ref = f"refs/heads/{branch}"
    rows = (row.partition("\t") for row in git("ls-remote").splitlines())
    tip = next((commit for commit, _, name in rows if name == ref), "")
    if tip and not repo.resolve(tip):
        git("fetch", *_FETCH)
        if not repo.resolve(tip):
            raise Down(f"{branch} was rewritten while it was fetched.", "Try again.")
    return tip


def target_tip(repo: Repo, remote: str, branch: str, halted: Callable[[], bool]) -> str:
    """Return the commit of the branch that a pull request is to go into."""
    if tip := remote_tip(repo, remote, branch, halted):
        return tip
    cause = f"{remote} has no branch {branch} for a pull request to go into."
    raise Unready(cause, f"Push that first: git push {remote} {branch}")


def has_news(repo: Repo, run: Run, tip: str) -> bool:
    """Return whether someone else has pushed to the run's remote branch, perhaps by force."""
    known = run.delivery.remote_head
    if not tip or tip == run.head:
        return False
    if not known:  # another's branch of the same name is not ours to take in
        return repo.holds(tip, run.head)
    return not (repo.holds(run.head, tip) and repo.holds(tip, known))


def was_declined(run: Run, commit: str) -> bool:
    """Return whether a person cancelled the piece that would take it in."""
    return any(
        p.cancelled and p.incoming and p.incoming.commit == commit for p in run.pieces.values()
    )


def fork_point(repo: Repo, run: Run, branch: str, tip: str) -> str:
    if fork := repo.git.maybe("merge-base", run.head, tip):
        return fork
    cause = f"{branch} on the remote has no history in common with run {run.name}."
    raise Unready(cause, "If this clone is shallow, run `git fetch --unshallow`.")


def merged_with(repo: Repo, run: Run, incoming: e.Incoming) -> Merged:
    known = run.delivery.remote_head
    is_rewritten = not incoming.is_base and known and not repo.holds(incoming.commit, known)
    # What they changed is the difference from what they replaced, so what they dropped stays out.
    if is_rewritten and repo.holds(run.head, known):
        since = known
    else:
        since = fork_point(repo, run, incoming.branch, incoming.commit)
    return merge(repo, since, repo.tree_of(incoming.commit), repo.tree_of(run.head))


def take_in(repo: Repo, log: RunLog, incoming: e.Incoming, merged: Merged) -> None:
    """Add a follow-up that checks, guards and lands the merge; or join it, if no file changes."""
    run = log.state
    context = Context(repo, log)
    repo.set_ref(private_ref(run.name, "incoming", incoming.commit), incoming.commit)
    title = f"Merge what others pushed to {incoming.branch}"
    if incoming.is_base:
        title = f"Merge branch '{incoming.branch}' into {run.created.branch}"
    if merged.conflicts or merged.tree != repo.tree_of(run.head):
        log.append(_follow_up(context, incoming, merged, title))
        return
    if places := users_checkouts(context):
        cause = f"{run.created.branch} must move, and is checked out in {places[0]}."
        raise Unready(cause, "Switch that checkout to another branch.")
    commit = joining_commit(repo, run, incoming, merged.tree, run.head, title)
    joined = e.HistoryJoined(incoming, commit, merged.tree)
    with branch_following(repo, log, [joined]):
        log.append(joined)


def _follow_up(context: Context, incoming: e.Incoming, merged: Merged, title: str) -> e.Event:
    run = context.run
    brief = (
        f"The files hold the run's work, merged with what others pushed to {incoming.branch} "
        f"(commit {incoming.commit}). Make the two work together, and undo neither."
    )
    # Critics judge the head again once it has landed.
    checks = tuple(criterion.id for criterion in run.plan.criteria if criterion.is_check)
    spec = PieceSpec(free_name(run, "take-in"), title, (), run.settings.owns, brief, checks)
    tree = PieceTree(context, spec.piece_id, 1)
    begun = tree.begin_with(merged.tree, run.head)
    work = tree.described(begun.commit, begun.tree, run.head, spec.owns)
    conflicts = tuple(map(escape_invalid_utf8, merged.conflicts))
    if incoming.is_base:
        mend = Mend(
            incoming.branch,
            passed=tree.described(run.head, run.integration.tree, run.created.base, ()),
            merged=work,
            conflicts=conflicts,
            on_the_work=tuple(verdict for verdict in run.on_head if verdict.judge == "check"),
            on_its_base=run.baseline.verdicts,
        )
        incoming = replace(incoming, merge=mend)
    return e.CommitsArrived(incoming, spec, work, conflicts, (*work.outside, *work.fenced))
