"""Find where the results of two runs would conflict with each other. No checkout is needed."""

from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from loopwright.core.state import Run
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.merge import merge
from loopwright.git.repo import Repo


class _Footprint(NamedTuple):
    """What a run's own work touches."""

    paths: frozenset[str]
    # Every folder above those paths, and above the deleted ones alone.
    folders: frozenset[str]
    thinned_folders: frozenset[str]


def conflicting_paths(repo: Repo, first: Run, second: Run) -> list[str]:
    """Return the files in which the results of two passed runs conflict.

    Each run's paths are read once for a `repo`, so a pair that shares none costs no call of git.
    """
    if first.delivery.cleaned or second.delivery.cleaned:
        return []
    ours = _footprint(repo, first.created.base, first.head)
    theirs = _footprint(repo, second.created.base, second.head)
    if not (_may_disturb(ours, theirs) or _may_disturb(theirs, ours)):
        return []
    if _began_after_the_merge(repo, first, second) or _began_after_the_merge(repo, second, first):
        return []
    if not (fork := repo.git.maybe("merge-base", first.head, second.head)):
        return []
    conflicts = merge(repo, fork, repo.tree_of(first.head), repo.tree_of(second.head)).conflicts
    # A conflict with what lies under one of the runs is not with that run's work.
    inherited = _inherited(repo, fork, first) | _inherited(repo, fork, second)
    return sorted(escape_invalid_utf8(path) for path in conflicts if path not in inherited)


@lru_cache(maxsize=1024)
def _footprint(repo: Repo, base: str, head: str) -> _Footprint:
    paths = repo.changed(base, head)
    deleted = repo.changed(base, head, "D")
    return _Footprint(frozenset(paths), _folders_above(paths), _folders_above(deleted))


def _folders_above(paths: list[str]) -> frozenset[str]:
    return frozenset(str(folder) for path in paths for folder in PurePosixPath(path).parents[:-1])


def _may_disturb(one: _Footprint, other: _Footprint) -> bool:
    """Whether `one` changes a path of the other's, or may have replaced or renamed its folder."""
    return bool(
        one.paths & other.paths or one.paths & other.folders or one.thinned_folders & other.folders
    )


def _inherited(repo: Repo, fork: str, run: Run) -> set[str]:
    """Return the paths that changed between the fork and the run's base, and not in the run."""
    base = run.created.base
    return set(repo.changed(fork, base)) - _footprint(repo, base, run.head).paths


def _began_after_the_merge(repo: Repo, run: Run, other: Run) -> bool:
    merged = other.delivery.merged
    return merged is not None and repo.holds(run.created.base, merged.commit)
