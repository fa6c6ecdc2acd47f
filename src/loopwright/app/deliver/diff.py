"""Find what a run changed."""

from typing import NamedTuple

from loopwright.app.project import Project
from loopwright.core.state import WHOLE, Run, piece_named, require_own_pieces
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.errors import Refused
from loopwright.git.repo import FileStat, Repo
from loopwright.store.runs import RunLog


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
    work = piece_named(run, piece_id).work
    repo = project.repo_of(log)
    if work is None:
        return Difference(repo, run.head, run.head)
    _require_commits(repo, run, {work.commit})
    return Difference(repo, work.onto, work.commit)


def _require_commits(repo: Repo, run: Run, commits: set[str]) -> None:
    if not all(map(repo.resolve, commits)):
        raise Refused(f"git no longer has the commits of run {run.name}.", "It was cleaned.")
