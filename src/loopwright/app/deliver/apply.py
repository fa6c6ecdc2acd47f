"""Put a run's work in the checkout, uncommitted."""

import os
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from loopwright.app.deliver.diff import difference
from loopwright.app.deliver.prerequisites import require_in_the_checkout
from loopwright.app.project import Project, leased
from loopwright.core.events import RunApplied
from loopwright.core.state import Run
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.engine.recovery import recover
from loopwright.errors import LoopError, Refused, require
from loopwright.formats.text import join_truncated
from loopwright.git.checkout_update import updating
from loopwright.git.merge import merge
from loopwright.git.repo import Repo
from loopwright.git.snapshot import checkout_files
from loopwright.store.runs import RunLog

WAITING = "Waiting for another `loop`, which is changing this checkout."


class Unverified(Refused):
    """No check has passed on the work that would be applied."""


class Applied(NamedTuple):
    paths: list[str]
    # Those that git would not show as changed in the files alone: outside a sparse checkout, or
    # a submodule's pointer.
    staged: list[str]


def apply(
    project: Project, log: RunLog, tell: Callable[[str], object], *, unverified: bool
) -> Applied:
    """Merge the work into the checkout's files: all of it, or none."""
    with project.repo.locked(lambda: tell(WAITING)):
        log.refresh()
        return _apply(project, log, unverified=unverified)


def _apply(project: Project, log: RunLog, *, unverified: bool) -> Applied:
    run = log.state
    repo = project.repo
    if run.settings.in_place:
        raise Refused(f"run {run.name} worked in place.", "Its work is in the checkout already.")
    if not run.passed and not unverified:
        raise Unverified(
            f"run {run.name} has not passed, so its work is not verified.",
            f"Look with `loop diff {run.name}`. To take it as it is, add --unverified.",
        )
    if operation := repo.unfinished():
        raise Refused(f"the checkout is in the middle of a {operation}.", "Finish or abort it.")
    with leased(log), tempfile.TemporaryDirectory(dir=log.folder) as scratch:
        context = Context(project.repo_of(log), log)
        recover(context)
        if len(run.pieces) == 1 and run.head == run.created.base and not run.delivery.cleaned:
            work = PieceTree(context, next(iter(run.pieces))).save().work.commit
        else:
            work = difference(project, log).head
        if theirs := persons_commits(repo, run):
            if not unverified:
                raise Unverified(
                    f"{run.created.branch} has commits that no check has seen.",
                    f"`loop merge {run.name}` checks and merges them. "
                    "To take them as they are, add --unverified.",
                )
            work = theirs if work == run.head else work
        files = checkout_files(repo, Path(scratch, "index"))
        ours = files.snapshot().tree
        require_in_the_checkout(project, run, ours)
        # What we applied before is no edit of the user's.
        since = run.delivery.applied if is_still_applied(repo, run, ours) else run.created.base
        merged = merge(repo, since, ours, repo.tree_of(work))
        if clashes := merged.conflicts or in_the_way(repo, ours, merged.tree):
            raise LoopError(
                f"your own changes to {join_truncated(clashes)} clash with the run's. "
                "Nothing was changed.",
                f"Set yours aside, or merge by hand: loop diff {run.name} | git apply --reject",
            )
        with updating(repo, files, ours, merged.tree) as update:
            staged = update.leave_uncommitted()
        log.append(RunApplied(work))
    return Applied(repo.changed(ours, merged.tree), staged)


def is_still_applied(repo: Repo, run: Run, files: str) -> bool:
    """Return whether this tree of the checkout holds all that an earlier `apply` put there."""
    applied = run.delivery.applied
    if not applied:
        return False
    return merge(repo, run.created.base, files, repo.tree_of(applied)) == (files, [])


def persons_commits(repo: Repo, run: Run) -> str:
    """Return the tip of the run's branch if someone has committed on top of the work there."""
    tip = repo.resolve(run.ref)
    if tip is None or run.integration.landing or repo.holds(run.head, tip):
        return ""
    branch = run.created.branch
    require(
        repo.holds(tip, run.head),
        f"{branch} was rewritten, and no longer holds the work that was checked.",
        f"Merge it as it is with `git merge {branch}`, or set it aside: git branch -m {branch} NEW",
    )
    return tip


def in_the_way(repo: Repo, ours: str, merged: str) -> list[str]:
    """Git would overwrite an ignored file, such as `.env`, without a word."""
    removed = set(repo.changed(ours, merged, "D"))
    found = []
    for path in repo.changed(ours, merged, "A"):
        place = repo.root / path
        inside = [Path(top, name) for top, _, names in os.walk(place) for name in names]
        for other in (*inside, place, *place.parents[: path.count("/")]):
            if os.path.islink(other) or os.path.isfile(other):
                found.append(str(other.relative_to(repo.root)))
    return [path for path in dict.fromkeys(found) if path not in removed]
