"""Whether a run's work can be seen somewhere else, so that deleting the run loses nothing."""

import os
import tempfile
from pathlib import Path

from loopwright.core.state import Run, private_ref
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.git.merge import merge
from loopwright.git.repo import Repo
from loopwright.git.snapshot import checkout_files
from loopwright.workspace.pool import workspaces

# How many of the branch's commits are searched for work that was applied and changed since.
MAX_COMMITS = 50


def holds_unclaimed_work(context: Context) -> bool:
    if context.run.settings.in_place:
        return False
    if _has_work_that_no_snapshot_holds(context):
        return True
    return not all(_is_claimed(context, commit) for commit in _commits_with_work(context))


def is_merged(repo: Repo, run: Run, commit: str, *, pushed_counts: bool = True) -> bool:
    own = () if pushed_counts else (f"/{run.created.branch}",)
    if any(ref != run.ref and not ref.endswith(own) for ref in repo.holders(commit)):
        return True
    # After a squash or a rebase no branch holds the commit, but merging it would add nothing.
    head = repo.resolve("HEAD")
    return head is not None and _adds_nothing(repo, run, commit, repo.tree_of(head))


def _has_work_that_no_snapshot_holds(context: Context) -> bool:
    current = [PieceTree(context, name) for name in context.run.pieces]
    paths = {piece_tree.space.path for piece_tree in current}
    for space in workspaces(context):
        # An earlier worktree of a piece is kept only because someone edited it.
        if space.path.name.startswith("piece-") and space.setup_record and space.path not in paths:
            return True
    return any(tree.space.setup_record and tree.save().fault for tree in current)


def _commits_with_work(context: Context) -> set[str]:
    repo = context.repo
    run = context.run
    # A person may have committed on the branch too.
    commits = {run.head, repo.resolve(run.ref) or run.head}
    commits.update(ref.rpartition("/")[2] for ref in repo.refs(private_ref(run.name, "displaced")))
    for piece in run.pieces.values():
        piece_tree = PieceTree(context, piece.id)
        if piece_tree.space.setup_record or (piece.work and not piece.done):
            work = piece_tree.save().work
            if work.files:
                commits.add(work.commit)
    return commits


def _is_claimed(context: Context, commit: str) -> bool:
    repo = context.repo
    run = context.run
    if repo.tree_of(commit) == repo.tree_of(run.created.base):
        return True
    return (
        is_merged(repo, run, commit)
        or _was_merged_by_us(repo, run, commit)
        or _is_in_a_checkout(context, commit)
        or _is_in_the_history_of_a_branch(repo, run, commit)
    )


def _was_merged_by_us(repo: Repo, run: Run, commit: str) -> bool:
    """The commit that `merge` made must still be on a branch."""
    for ref in repo.refs(private_ref(run.name, "merges")):
        work, _, made = ref.rpartition("/")[2].partition("-")
        if repo.holds(work, commit) and any(one != run.ref for one in repo.holders(made)):
            return True
    return False


def _is_in_a_checkout(context: Context, commit: str) -> bool:
    run = context.run
    added = context.repo.changed(run.created.base, commit, "A")
    for place in context.repo.worktrees():
        is_theirs = os.path.isdir(place) and not place.is_relative_to(context.folder)
        if is_theirs and os.path.exists(place / ".git") and (repo := Repo.find(place)):
            with tempfile.TemporaryDirectory(dir=context.folder) as scratch:
                files = checkout_files(repo, Path(scratch, "index"))
                # The checkout's own rules may ignore a file that the work added.
                files.add([path for path in added if os.path.isfile(place / path)])
                if _adds_nothing(repo, run, commit, files.snapshot().tree):
                    return True
    return False


def _is_in_the_history_of_a_branch(repo: Repo, run: Run, commit: str) -> bool:
    """It was applied or squashed, committed, and may have been built upon since."""
    paths = repo.changed(run.created.base, commit)[:20]
    branches = [f"--exclude={run.created.branch}", "--branches", "--remotes"]
    since = f"--since={int(run.created_at) - 1}"
    found = repo.git("rev-list", "--reverse", since, *branches, "--", *paths).split()
    return any(_adds_nothing(repo, run, commit, repo.tree_of(one)) for one in found[:MAX_COMMITS])


def _adds_nothing(repo: Repo, run: Run, commit: str, tree: str) -> bool:
    merged = merge(repo, run.created.base, tree, repo.tree_of(commit))
    return merged.tree == tree and not merged.conflicts
