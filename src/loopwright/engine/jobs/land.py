"""Merge the pieces that have passed, check them as one, and bisect when that fails."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import NamedTuple

from loopwright.checks.check import Checker
from loopwright.core import events as e
from loopwright.core import metrics
from loopwright.core.conflicts import waits_for
from loopwright.core.piece import Piece
from loopwright.core.schedule import ready_to_land
from loopwright.core.stacks import is_whole
from loopwright.core.state import WHOLE
from loopwright.core.tasklist import ticked
from loopwright.core.verdict import Verdict
from loopwright.engine import run_branch
from loopwright.engine.context import Context
from loopwright.engine.incoming import commit_to_land
from loopwright.engine.jobs.check import Judging, Subject
from loopwright.engine.piece_moves import merged_onto, send_back
from loopwright.engine.piece_worktree import PieceTree
from loopwright.engine.recovery import free_piece_tree
from loopwright.formats.text import decode
from loopwright.git.trees import Tree
from loopwright.workspace.config import CancelToken
from loopwright.workspace.workspace import REMOVERS


class Step(NamedTuple):
    """A commit on top of those before it in the batch: a piece, with red tests that it mends."""

    pieces: list[Piece]
    commit: str
    tree: str
    # What the last of the pieces was put on.
    below: str


def land_passed(context: Context, checker: Checker, halt: CancelToken) -> None:
    """One batch. What it leaves out is scheduled again."""
    run = context.run
    if run.integration.landing:
        return run_branch.move_branch(context, run.integration.landing)
    steps = _steps(context, ready_to_land(run))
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
        names = [piece.id for step in steps[:good] for piece in step.pieces]
        # A piece that goes on gets a new worktree as it lands, so its old one must go first.
        for name in (name for name in names if metrics.goes_on(run, run.pieces[name])):
            with context.tree_lock(name):
                free_piece_tree(PieceTree(context, name), context)
        run_branch.land(
            context, e.LandingStarted(names[0], last.commit, last.tree, run.head, tuple(names[1:]))
        )
        with ThreadPoolExecutor(REMOVERS) as threads:
            list(threads.map(partial(_free_if_landed, context), names))
    if failures:
        step = steps[good]
        culprit = step.pieces[-1]
        clash = e.PieceReturned(culprit.id, "clash", None, failures)
        send_back(context, culprit, clash, step.tree, step.below)
    return None


def _free_if_landed(context: Context, name: str) -> None:
    with context.tree_lock(name):
        if context.log.refresh().pieces[name].landed:
            free_piece_tree(PieceTree(context, name), context)


def _steps(context: Context, passed: list[Piece]) -> list[Step]:
    """A piece that cannot go on the head goes back. One that only meets a batch-mate waits."""
    repo = context.repo
    run = context.run
    steps: list[Step] = []
    batch: list[Piece] = []
    # The tip of the steps, and the same with the pieces that cannot be a commit by themselves.
    parent = below = run.head
    in_steps = 0
    for piece in passed:
        has_its_deps = set(run.awaited_by(piece)) <= {other.id for other in batch}
        if not has_its_deps or waits_for(context.run, piece):  # one just sent back has the turn
            continue
        tree, setback = merged_onto(context, piece, below)
        if setback:
            if not steps:
                send_back(context, piece, setback, tree, below)
            if len(batch) > in_steps:  # red tests must not ride along with another piece
                break
            continue
        tree = _with_its_task_ticked(context, piece, tree)
        batch.append(piece)
        if not is_whole(run, batch):
            below = repo.commit(tree, below, f"The work of {piece.id}, which has not landed")
            continue
        commit = _commit_of(context, batch[in_steps:], tree, parent)
        steps.append(Step(batch[in_steps:], commit, tree, below))
        parent = below = commit
        in_steps = len(batch)
    return steps


def _commit_of(context: Context, pieces: list[Piece], tree: str, parent: str) -> str:
    """The last piece that changed something gives the message. With no change, there is none."""
    changers = [piece for piece in pieces if not piece.current.why_unchanged]
    if not changers and tree == context.repo.tree_of(parent):
        return parent
    return commit_to_land(context.repo, context.run, (changers or pieces)[-1], tree, parent)


def _with_its_task_ticked(context: Context, piece: Piece, tree: str) -> str:
    """Before the batch is checked, so that what lands is still what was verified."""
    repo = context.repo
    path = f"{context.run.settings.change}/tasks.md"
    if piece.is_red or not context.run.settings.change:
        return tree
    if (data := repo.read(tree, path)) is None:
        return tree
    done = {path: ticked(data, decode(data), piece.spec.title)}
    return repo.tree_of(Tree(repo, repo.commit(tree, None, "A batch")).altered(done, "A tick"))


def _failures(
    context: Context, checker: Checker, steps: list[Step], halt: CancelToken
) -> tuple[Verdict, ...]:
    run = context.run
    commit = steps[-1].commit
    tree = steps[-1].tree
    pieces = [piece for step in steps for piece in step.pieces]
    own = [verdict for piece in pieces for verdict in piece.current.verdicts]
    passes = (v for v in (*run.integration.verdicts, *own) if v.passed and run.stands(v))
    proved = {verdict.criterion for verdict in passes if verdict.tree == tree}
    due = [criterion for criterion in run.checks_to_land(pieces) if criterion.id not in proved]
    subject = Subject(
        commit, tree, run.head, 0, run.revision, due, tuple(piece.id for piece in pieces)
    )
    return tuple(v for v in Judging(context, WHOLE, subject, halt).run(checker) if not v.passed)
