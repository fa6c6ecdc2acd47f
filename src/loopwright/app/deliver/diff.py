"""Find what a run changed."""

from typing import NamedTuple

from loopwright.app.project import Project
from loopwright.core.outcome import title_of
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import WHOLE, Run, piece_named, require_own_pieces
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.errors import Refused, require
from loopwright.formats.text import join_truncated
from loopwright.git.merge import merge
from loopwright.git.repo import FileStat, Repo
from loopwright.store.runs import RunLog
from loopwright.views import attempts


class Difference(NamedTuple):
    repo: Repo
    base: str
    # A commit or, while an attempt is under way, a tree.
    head: str

    @property
    def changes(self) -> list[FileStat]:
        return self.repo.changes(self.base, self.head)

    def patch(self, *, binary: bool) -> bytes:
        return self.repo.patch(self.base, self.head, binary=binary)


def difference(project: Project, log: RunLog) -> Difference:
    """Return all that the run has changed, with an unfinished attempt's work so far."""
    run = log.state
    repo = project.repo_of(log)
    _require_commits(repo, run, {run.created.base, run.result})
    head = run.result
    lone = list(run.pieces.values()) if len(run.pieces) == 1 else []
    at_work = [p.id for p in lone if not p.landed and (p.building or not run.settings.in_place)]
    for piece_id in [WHOLE] if not run.driver.lands_work and not run.ended else at_work:
        snapshot = PieceTree(Context(repo, log), piece_id).look(aside=True)
        head = snapshot.tree if snapshot and snapshot.tree != repo.tree_of(head) else head
    return Difference(repo, run.created.base, head)


def piece_difference(project: Project, log: RunLog, piece_id: str) -> Difference:
    """Return one piece's own change, as of its last attempt, whether or not it has landed."""
    run = log.state
    require_own_pieces(run)
    piece = piece_named(run, piece_id)
    repo = project.repo_of(log)
    works = [one.result.work for one in attempts.gains(piece) if one.result]
    if piece.work and piece.work not in works:
        works.append(piece.work)
    if not works:
        return Difference(repo, run.head, run.head)
    _require_commits(repo, run, {work.commit for work in works})
    # Other pieces may have landed between two gains, so each is laid on those before it.
    head = works[0].commit
    for work in works[1:]:
        merged = merge(repo, work.onto, repo.tree_of(head), work.tree)
        cause = f"the gains of piece {piece_id} cannot be told apart from the work between them."
        require(not merged.conflicts, cause, "Read each with --attempt N.")
        head = merged.tree
    return Difference(repo, works[0].onto, head)


def attempt_difference(
    project: Project, log: RunLog, piece_id: str | None, n: int | None, candidate: int | None
) -> Difference:
    """Return the work of one attempt, whatever became of it. With no `n`, the candidate's last."""
    run = log.state
    require_own_pieces(run)
    if piece_id is None:
        names = join_truncated(list(run.pieces), 20)
        require(bool(run.pieces), f"run {run.name} has made no attempt.")
        require(len(run.pieces) == 1, "say which piece, with --piece.", f"It has: {names}.")
    piece = piece_named(run, piece_id or next(iter(run.pieces)))
    attempt = _attempt_named(piece, n, candidate)
    repo = project.repo_of(log)
    if ended := attempt.result or attempt.pause:
        _require_commits(repo, run, {ended.work.commit})
        return Difference(repo, ended.work.onto, ended.work.commit)
    builder = piece.racers[attempt.racer - 1] if piece.race else piece
    onto = builder.work.onto if builder.work else attempt.parent
    snapshot = PieceTree(Context(repo, log), builder.key).look(aside=True)
    return Difference(repo, onto, snapshot.tree if snapshot else attempt.parent)


def _attempt_named(piece: Piece, n: int | None, candidate: int | None) -> Attempt:
    if n is None:
        n = max((one.n for one in piece.record if one.racer == candidate), default=0)
    if attempt := attempts.find(piece, n, candidate or 0):
        return attempt
    if not candidate and any(one.n == n for one in piece.record):
        raise Refused(f"attempt {n} is a race with no winner.", "Add --candidate K.")
    asked = [f"attempt {n}"] if n else []
    if candidate:
        asked.append(f"candidate {candidate}")
    known = "; ".join(title_of(one).lower() for one in piece.record[-8:])
    advice = f"Its latest are: {known}." if known else "It has had no attempt yet."
    raise Refused(f"piece {piece.id} has no {', '.join(asked)}.", advice)


def _require_commits(repo: Repo, run: Run, commits: set[str]) -> None:
    if not all(map(repo.resolve, commits)):
        raise Refused(f"git no longer has the commits of run {run.name}.", "It was cleaned.")
