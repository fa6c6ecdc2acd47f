"""What a person may do to one piece."""

from collections.abc import Sequence

from msgspec.structs import replace

from loopwright.app.project import Project
from loopwright.core import events as e
from loopwright.core import stacks
from loopwright.core.piece import Piece
from loopwright.core.plan import PieceSpec
from loopwright.core.rehearsal import rehearsed
from loopwright.core.state import Run, piece_named
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.errors import Refused, require
from loopwright.formats.text import escape_invalid_utf8, join_truncated
from loopwright.git.merge import merge
from loopwright.project.files import inside_path
from loopwright.project.plans import without_criteria
from loopwright.store.runs import RunLog


def spec_of(
    piece_id: str,
    title: str,
    brief: str,
    deps: Sequence[str],
    owns: Sequence[str],
    criteria: Sequence[str],
) -> PieceSpec:
    return PieceSpec(
        escape_invalid_utf8(piece_id),
        escape_invalid_utf8(title),
        tuple(deps),
        _paths(owns),
        escape_invalid_utf8(brief),
        tuple(criteria) or None,
    )


def add(log: RunLog, spec: PieceSpec) -> Run:
    return log.append(e.PieceAdded(spec, held=True), origin="user")


def start(log: RunLog, piece_id: str) -> Run:
    return log.append(e.PieceReleased(piece_id), origin="user")


def scope(log: RunLog, piece_id: str, owns: Sequence[str]) -> Run:
    require(bool(owns), "no path is named.", "Name the paths, or `.` for the whole repository.")
    return log.append(e.PieceScoped(piece_id, _paths(owns)), origin="user")


def cancel(log: RunLog, piece_id: str) -> Run:
    return log.append(e.PieceCancelled(piece_id), origin="user")


def skip(log: RunLog, piece_id: str) -> Run:
    return log.decide(lambda run: skip_events(run, piece_id), "user")


def skip_events(run: Run, piece_id: str) -> list[e.Event]:
    """Return the events that skip a piece, and the red tests that only it was to make pass."""
    piece = piece_named(run, piece_id)
    names = [piece.id]
    for red in reversed(stacks.red_under(run, piece)):
        if all(other.id in names for other in stacks.fixes_for(run, red)):
            names.append(red.id)
    skips = [e.PieceCancelled(name, skipped=True) for name in names]
    return [*skips, *_without_its_own_criterion(run, piece)]


def _without_its_own_criterion(run: Run, piece: Piece) -> list[e.Event]:
    """Revise the bar, or a repair would build what was skipped. A check is never dropped."""
    is_in_words = any(c.id == piece.id and not c.command for c in run.bar_of(piece))
    others = (other for other in run.pieces.values() if other is not piece and not other.cancelled)
    is_shared = any(piece.id in (other.spec.criteria or ()) for other in others)
    if not is_in_words or is_shared or len(run.plan.criteria) == 1:
        return []
    require(
        not run.is_being_revised,
        f"a revision of run {run.name} is open.",
        "Ratify it, or drop it with `loop ratify --keep`.",
    )
    plan = replace(without_criteria(run.plan, [piece.id]), reason=f"{piece.id} is skipped")
    revision = len(run.drafts.proposals) + 1
    return [e.PlanProposed(revision, replace(plan, changed=())), e.PlanRatified(revision)]


def orphaned(run: Run, piece_id: str) -> list[str]:
    """The criteria that only this piece answered to."""
    others = [piece.spec for piece in run.pieces.values() if not piece.cancelled]
    return [
        c.id
        for c in run.bar_of(run.pieces[piece_id])
        if not any(s.answers_to(c.id) for s in others)
    ]


def adopt(project: Project, log: RunLog, spec: PieceSpec, branch: str) -> Run:
    """The branch's work becomes an attempt of that piece, which is added if it is new."""
    context = Context(project.repo_of(log), log)
    repo = context.repo
    run = log.state
    if (commit := repo.resolve(branch)) is None:
        raise Refused(f"there is no branch or commit {branch!r}.", "See `git branch`.")
    onto = repo.git.maybe("merge-base", run.head, commit) or commit
    require(
        bool(repo.changed(onto, commit)),
        f"{branch} has nothing that the run's branch lacks, or is unrelated to it.",
    )
    piece = run.pieces.get(spec.piece_id)
    require(
        not piece or spec == PieceSpec(spec.piece_id),
        f"piece {spec.piece_id} is described already.",
        "Leave out the options that describe one.",
    )
    spec = piece.spec if piece else spec
    waits = [dep for dep in spec.deps if not piece_named(run, dep).done]
    require(
        not waits,
        f"piece {spec.piece_id} comes after {join_truncated(waits)}.",
        "Adopt it once that has landed.",
    )
    if onto != run.head:
        merged = merge(repo, onto, repo.tree_of(run.head), repo.tree_of(commit))
        require(
            not merged.conflicts,
            f"{branch} conflicts with the landed work in {join_truncated(merged.conflicts)}.",
            f"Rebase it on {run.created.branch}.",
        )
        commit = repo.commit(merged.tree, run.head, f"{branch}, on the landed work")
    piece_tree = PieceTree(context, spec.piece_id, (piece.generation if piece else 0) + 1)
    work = piece_tree.described(commit, repo.tree_of(commit), run.head, spec.owns)
    added = [] if piece else [e.PieceAdded(spec, held=True)]
    events: list[e.Event] = [
        *added,
        e.PieceAdopted(spec.piece_id, escape_invalid_utf8(branch), work),
    ]
    rehearsed(run, events)
    # The ref comes first, so that the log never names a commit that nothing holds.
    repo.set_ref(piece_tree.ref, commit)
    return log.append(*events, origin="user")


def worktree(project: Project, log: RunLog, piece_id: str) -> str | None:
    path = PieceTree(Context(project.repo_of(log), log), piece_id).path
    return str(path) if path.is_dir() else None


def reopening_command(piece: Piece) -> str:
    """Return what reopens its last builder's conversation, when typed in its worktree."""
    results = (attempt.result for attempt in reversed(piece.attempts) if attempt.result)
    return next((result.reopen for result in results if result.reopen), "")


def _paths(owns: Sequence[str]) -> tuple[str, ...]:
    return tuple(inside_path(escape_invalid_utf8(path), "the piece's scope") for path in owns)
