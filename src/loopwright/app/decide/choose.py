"""A person chooses another candidate of a race, in place of the winner."""

from loopwright.app.decide.takeover import STOP_PATIENCE
from loopwright.app.project import Project, take_lease
from loopwright.app.run.follow_up import after_a_merge, branch_following
from loopwright.core import events as e
from loopwright.core.admit import require_a_choice
from loopwright.core.piece import Piece
from loopwright.core.rehearsal import rehearsed
from loopwright.core.state import Run, piece_named
from loopwright.core.verdict import Work
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.errors import require
from loopwright.formats.text import join_truncated
from loopwright.git.merge import merge
from loopwright.git.repo import Repo
from loopwright.store.runs import RunLog


def choose(project: Project, log: RunLog, piece_id: str, candidate: int) -> Run:
    """Make the candidate's work the piece's next attempt. Work that has landed is undone in it."""
    run = log.refresh()
    piece = piece_named(run, piece_id)
    require_a_choice(run, piece, candidate)
    repo = project.repo_of(log)
    if not run.passed:
        return _record(repo, log, piece, candidate, [])
    take_lease(log, STOP_PATIENCE)  # its supervisor may be on its way out
    try:
        return _record(repo, log, piece, candidate, after_a_merge(repo, run))
    finally:
        log.lease.release()


def _record(repo: Repo, log: RunLog, piece: Piece, candidate: int, before: list[e.Event]) -> Run:
    piece_tree = PieceTree(Context(repo, log), piece.id, piece.generation + 1)
    work = _work_of(piece, candidate)
    undone = ""
    if piece.landed_n > piece.races[-1].after:
        head = rehearsed(log.state, before).head
        landed = _work_of(piece, piece.attempts[piece.landed_n - 1].racer)
        undone = _changed(repo, head, landed.commit, landed.onto)
        commit = _changed(repo, undone, work.onto, work.commit)
        work = piece_tree.described(commit, repo.tree_of(commit), head, piece.spec.owns)
        cause = f"candidate {candidate} made the same change as the one that has landed."
        require(bool(work.files), cause, "There is nothing to do.")
    events = [*before, e.CandidateChosen(piece.id, candidate, work, undone)]
    with branch_following(repo, log, events):
        # The ref comes first, so that the log never names a commit that nothing holds.
        repo.set_ref(piece_tree.ref, work.commit)
        return log.append(*events, origin="user")


def _work_of(piece: Piece, candidate: int) -> Work:
    work = piece.races[-1].racers[candidate - 1].work
    assert work
    return work


def _changed(repo: Repo, commit: str, before: str, after: str) -> str:
    """Return a commit on top of `commit`, with the change from `before` to `after`."""
    merged = merge(repo, before, repo.tree_of(commit), repo.tree_of(after))
    require(
        not merged.conflicts,
        f"other work has changed the same lines since, in {join_truncated(merged.conflicts)}.",
        "Ask for the change with `loop also`.",
    )
    return repo.commit(merged.tree, commit, "A step towards another candidate")
