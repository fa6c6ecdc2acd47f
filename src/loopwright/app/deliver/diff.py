"""Find what a run changed."""

from collections.abc import Iterable
from typing import NamedTuple

from loopwright.app.project import Project
from loopwright.core.outcome import title_of
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import WHOLE, Run, piece_named, require_own_pieces
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.errors import Missing, Refused, require
from loopwright.formats.text import join_truncated
from loopwright.git.changes import FileChange, file_changes
from loopwright.git.merge import merge
from loopwright.git.repo import FileStat, Repo
from loopwright.store.runs import RunLog
from loopwright.views import attempts


class Difference(NamedTuple):
    repo: Repo
    base: str
    # Either end is a commit, or a tree that no commit holds.
    head: str
    # The pieces whose work is in it and has not landed, and those whose work would not fit in.
    unlanded: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()
    # Each piece whose race is open, with the number of the candidate that stands for it.
    candidates: tuple[tuple[str, int], ...] = ()

    @property
    def changes(self) -> list[FileStat]:
        """Each changed path. A renamed file has two."""
        return self.repo.changes(self.base, self.head)

    @property
    def files(self) -> list[FileChange]:
        return file_changes(self.repo, self.base, self.head)

    def patch(self, *, binary: bool) -> bytes:
        return self.repo.patch(self.base, self.head, binary=binary, renames=True)

    @property
    def remarks(self) -> list[str]:
        """What a reader must know beside the lines."""
        said = []
        if self.unlanded:
            said.append(
                f"It includes work that has not landed, of {join_truncated(self.unlanded)}."
            )
        if self.left_out:
            names = join_truncated(self.left_out)
            said.append(f"It lacks the work of {names}, which conflicts with the rest.")
        for piece_id, number in self.candidates:
            said.append(f"The race for {piece_id} is open. This shows only candidate {number}.")
        return said


def difference(project: Project, log: RunLog) -> Difference:
    """Return what has landed or, of a lone piece, all of its work so far."""
    run = log.state
    repo = project.repo_of(log)
    _require_commits(repo, run, {run.created.base, run.result})
    head = run.result
    lone = list(run.pieces.values()) if len(run.pieces) == 1 else []
    at_work = [p.id for p in lone if not p.landed and (p.building or not run.settings.in_place)]
    for piece_id in [WHOLE] if not run.driver.lands_work and not run.ended else at_work:
        tree = _tree_now(Context(repo, log), piece_id)
        head = tree if tree and tree != repo.tree_of(head) else head
    return Difference(repo, run.created.base, head)


def whole_difference(project: Project, log: RunLog) -> Difference:
    """Return all of the run's work, landed or not, as its worktrees have it now."""
    found = difference(project, log)
    context = Context(found.repo, log)
    pieces = list(context.run.pieces.values())
    if len(pieces) == 1 and pieces[0].race:
        found = found._replace(head=_tree_now(context, shown_builder(pieces[0]).key) or found.head)
    for piece in _unlanded(context.run):
        if tree := _tree_now(context, piece.key):
            found = _with_work(found, piece.id, _built_on(context.run, piece), tree)
        elif piece.work:
            found = _with_work(found, piece.id, piece.work.onto, piece.work.tree)
    return found._replace(candidates=_candidates(pieces))


def recorded_difference(repo: Repo, run: Run) -> Difference:
    """Return all of the run's work, landed or not, as of each piece's last attempt."""
    _require_commits(repo, run, {run.created.base, run.result})
    found = Difference(repo, run.created.base, run.result)
    for piece in _unlanded(run):
        if piece.work:
            found = _with_work(found, piece.id, piece.work.onto, piece.work.tree)
    return found._replace(candidates=_candidates(run.pieces.values()))


def shown_builder(piece: Piece) -> Piece:
    """Return the piece or, while its race is open, the first racer that has work to show."""
    if not piece.race:
        return piece
    with_work = (racer for racer in piece.racers if racer.work and not racer.done)
    return next(with_work, piece.racers[0])


def _tree_now(context: Context, key: str) -> str | None:
    """Return the files of a builder's worktree as a tree, if it has one, without disturbing it."""
    snapshot = PieceTree(context, key).look(aside=True)
    return snapshot.tree if snapshot else None


def _candidates(pieces: Iterable[Piece]) -> tuple[tuple[str, int], ...]:
    racing = (piece for piece in pieces if piece.race and not piece.done)
    return tuple((piece.id, shown_builder(piece).racer) for piece in racing)


def _unlanded(run: Run) -> list[Piece]:
    """Return the pieces whose work the run's result lacks."""
    if len(run.pieces) == 1 or not run.driver.lands_work or run.open_mend:
        return []
    begun = (piece for piece in run.pieces.values() if piece.attempts or piece.race)
    return [shown_builder(piece) for piece in begun if not piece.done]


def _built_on(run: Run, piece: Piece) -> str:
    """Return the commit under the files of its worktree. The run's head may have moved on since."""
    if piece.work and (piece.work.files or not piece.building):
        return piece.work.onto
    return piece.last.parent if piece.last else run.base_for(piece)


def _with_work(found: Difference, piece_id: str, onto: str, tree: str) -> Difference:
    repo = found.repo
    if not (repo.has(onto) and repo.has(tree)) or tree == repo.tree_of(onto):
        return found
    merged = merge(repo, onto, repo.tree_of(found.head), tree)
    if merged.conflicts:
        return found._replace(left_out=(*found.left_out, piece_id))
    return found._replace(head=merged.tree, unlanded=(*found.unlanded, piece_id))


def piece_difference(repo: Repo, run: Run, piece_id: str) -> Difference:
    """Return one piece's own change, as of its last attempt, whether or not it has landed."""
    require_own_pieces(run)
    piece = piece_named(run, piece_id)
    found = _own_difference(repo, run, shown_builder(piece))
    return found._replace(candidates=_candidates([piece]))


def live_piece_difference(project: Project, log: RunLog, piece_id: str) -> Difference:
    """Return one piece's own change, with what its builder has done in an unfinished attempt."""
    run = log.state
    found = piece_difference(project.repo_of(log), run, piece_id)
    builder = shown_builder(piece_named(run, piece_id))
    if not builder.building or attempts.gains(builder):
        return found
    tree = _tree_now(Context(found.repo, log), builder.key)
    return found._replace(base=_built_on(run, builder), head=tree) if tree else found


def _own_difference(repo: Repo, run: Run, piece: Piece) -> Difference:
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
        cause = f"the gains of piece {piece.id} cannot be told apart from the work between them."
        require(not merged.conflicts, cause, "Read each with --attempt N.")
        head = merged.tree
    return Difference(repo, works[0].onto, head)


def attempt_difference(
    project: Project,
    log: RunLog,
    piece_id: str | None,
    n: int | None,
    candidate: int | None,
    against: int | None = None,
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
    if attempt.building:
        builder = piece.racers[attempt.racer - 1] if piece.race else piece
        tree = _tree_now(Context(repo, log), builder.key)
        found = Difference(repo, _built_on(run, builder), tree or attempt.parent)
    else:
        found = ended_difference(repo, run, attempt)
    return since(found, run, _attempt_named(piece, against, None)) if against else found


def ended_difference(repo: Repo, run: Run, attempt: Attempt) -> Difference:
    ended = attempt.result or attempt.pause
    if not (ended and ended.work.commit):
        raise Missing(f"attempt {attempt.n} has no diff yet.")
    _require_commits(repo, run, {ended.work.commit})
    return Difference(repo, ended.work.onto, ended.work.commit)


def since(found: Difference, run: Run, earlier: Attempt) -> Difference:
    """Return what an attempt changed of an earlier one, without what landed between the two."""
    repo = found.repo
    before = ended_difference(repo, run, earlier)
    if before.base == found.base:
        return found._replace(base=before.head)
    moved = merge(repo, before.base, repo.tree_of(found.base), repo.tree_of(before.head))
    return found._replace(base=before.head if moved.conflicts else moved.tree)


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
        raise Missing(f"git no longer has the commits of run {run.name}.", "It was cleaned.")
