"""Merge the pieces that have passed, check them as one, and bisect when that fails."""

from typing import NamedTuple

from msgspec.structs import replace

from loopwright.checks.check import Checker
from loopwright.core import events as e
from loopwright.core.commit_messages import landing_message
from loopwright.core.conflicts import waits_for
from loopwright.core.piece import Piece
from loopwright.core.schedule import ready_to_land
from loopwright.core.state import WHOLE
from loopwright.core.tasklist import ticked
from loopwright.core.verdict import Verdict
from loopwright.engine import run_branch
from loopwright.engine.context import Context
from loopwright.engine.jobs.check import Judging, Subject
from loopwright.engine.piece_moves import move
from loopwright.engine.piece_worktree import PieceTree
from loopwright.engine.recovery import free_piece_tree
from loopwright.formats.text import decode, escape_invalid_utf8
from loopwright.git.merge import Merged, merge
from loopwright.git.trees import Tree
from loopwright.workspace.config import CancelToken, Halted


class Step(NamedTuple):
    """A piece as one commit, on top of those before it in the batch."""

    piece: Piece
    commit: str
    tree: str


def land_passed(context: Context, checker: Checker, halt: CancelToken) -> None:
    """One batch. What it leaves out is scheduled again."""
    run = context.run
    if run.integration.landing:
        return run_branch.move_branch(context, run.integration.landing)
    steps = _stacked(context, ready_to_land(run))
    # The longest prefix known to pass, and the shortest known to fail. All of it is tried first.
    good = 0
    bad = len(steps) + 1
    size = len(steps)
    failures: tuple[Verdict, ...] = ()
    while good + 1 < bad:
        if found := _failures(context, checker, steps[:size], halt):
            bad = size
            failures = found
        else:
            good = size
        size = (good + bad) // 2
    if good:
        last = steps[good - 1]
        names = [step.piece.id for step in steps[:good]]
        run_branch.land(
            context, e.LandingStarted(names[0], last.commit, last.tree, run.head, tuple(names[1:]))
        )
        for name in names:
            with context.tree_lock(name):
                if context.log.refresh().pieces[name].landed:
                    free_piece_tree(PieceTree(context, name), context)
    if failures:
        culprit = steps[good]
        _send_back(
            context,
            culprit.piece,
            e.PieceReturned(culprit.piece.id, "clash", None, failures),
            culprit.tree,
        )
    return None


def _stacked(context: Context, passed: list[Piece]) -> list[Step]:
    """A piece that cannot go on the head goes back. One that only meets a batch-mate waits."""
    repo = context.repo
    run = context.run
    steps: list[Step] = []
    for piece in passed:
        if (work := piece.candidate) is None:
            raise Halted
        if waits_for(context.run, piece):  # one that was just sent back has the turn
            continue
        parent, below = steps[-1][1:] if steps else (run.head, run.integration.tree)
        merged = (
            Merged(work.tree, [])
            if work.onto == parent
            else merge(repo, work.onto, below or repo.tree_of(parent), work.tree)
        )
        looked_at = any(verdict.judge != "check" for verdict in piece.current.verdicts)
        stale = []
        if looked_at and work.onto != parent:
            stale = sorted(
                set(repo.changed(work.onto, work.commit)) & set(repo.changed(work.onto, parent))
            )
        if not merged.conflicts and not stale:
            tree = _with_its_task_ticked(context, piece, merged.tree)
            commit = repo.commit(tree, parent, landing_message(run, piece), as_user=True)
            steps.append(Step(piece, commit, tree))
        elif not steps:
            paths = tuple(map(escape_invalid_utf8, merged.conflicts or stale))
            _send_back(
                context,
                piece,
                e.PieceReturned(
                    piece.id, "conflict" if merged.conflicts else "stale", None, (), paths
                ),
                merged.tree,
            )
    return steps


def _with_its_task_ticked(context: Context, piece: Piece, tree: str) -> str:
    """Before the batch is checked, so that what lands is still what was verified."""
    repo = context.repo
    path = f"{context.run.settings.change}/tasks.md"
    if not context.run.settings.change or (data := repo.read(tree, path)) is None:
        return tree
    done = {path: ticked(data, decode(data), piece.spec.title)}
    return repo.tree_of(Tree(repo, repo.commit(tree, None, "A batch")).altered(done, "A tick"))


def _failures(
    context: Context, checker: Checker, steps: list[Step], halt: CancelToken
) -> tuple[Verdict, ...]:
    run, (_, commit, tree) = context.run, steps[-1]
    pieces = [step.piece for step in steps]
    own = [verdict for piece in pieces for verdict in piece.current.verdicts]
    passes = (v for v in (*run.integration.verdicts, *own) if v.passed and run.stands(v))
    proved = {verdict.criterion for verdict in passes if verdict.tree == tree}
    due = [criterion for criterion in run.checks_to_land(pieces) if criterion.id not in proved]
    subject = Subject(
        commit, tree, run.head, 0, run.revision, due, tuple(piece.id for piece in pieces)
    )
    return tuple(v for v in Judging(context, WHOLE, subject, halt).run(checker) if not v.passed)


def _send_back(context: Context, piece: Piece, event: e.PieceReturned, tree: str) -> None:
    """Its next worktree holds its work on the new head, with any conflict marked."""
    if (
        context.log.refresh().pieces[piece.id].candidate != piece.candidate
    ):  # a person has stepped in meanwhile
        raise Halted
    with context.tree_lock(piece.id):
        move(context, piece.id, tree, context.run.head, lambda work: replace(event, work=work))
