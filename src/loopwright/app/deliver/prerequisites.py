"""A run that began from the results of others is delivered only where those are."""

from collections.abc import Callable, Collection
from typing import NamedTuple

from loopwright.app.deliver.earlier_merges import merged_before
from loopwright.app.project import Project
from loopwright.core.state import Run
from loopwright.errors import Refused
from loopwright.formats.text import join_truncated
from loopwright.git.merge import merge
from loopwright.git.repo import Repo

# How many of the branch's commits are searched for work that was squashed elsewhere.
MAX_COMMITS = 50


def require_merged(project: Project, run: Run, head: str, given: Collection[str] = ()) -> None:
    """Refuse a run with a prerequisite that is neither in this history nor among `given`."""
    if names := to_merge_first(project, run, head, given):
        command = " ".join(["loop merge", *names, *(given or [run.name])])
        raise _refusal(project, run, names, "your branch", f"Merge them in turn: {command}")


def to_merge_first(project: Project, run: Run, head: str, given: Collection[str] = ()) -> list[str]:
    """Return the prerequisites that are neither in this history nor among `given`, in order."""

    def lacking(one: Run) -> list[str]:
        return [name for name in _unmerged(project, one, head) if name not in given]

    return _with_their_own(project, run, lacking)


def require_in_the_checkout(project: Project, run: Run, files: str) -> None:
    """Refuse a run with a prerequisite that is neither merged nor in this tree of the checkout."""
    repo = project.repo

    def is_applied(name: str) -> bool:
        other = _stored(project, name)
        if other is None or not other.passed or not repo.resolve(other.head):
            return False
        return _adds_nothing(repo, other.created.base, other.head, files)

    def lacking(one: Run) -> list[str]:
        head = repo.resolve("HEAD")
        unmerged = _unmerged(project, one, head) if head else one.settings.after
        return [name for name in unmerged if not is_applied(name)]

    if run.settings.after and (names := _with_their_own(project, run, lacking)):
        commands = " && ".join(f"loop apply {name}" for name in (*names, run.name))
        raise _refusal(project, run, names, "your checkout", f"Apply them in turn: {commands}")


def _with_their_own(project: Project, run: Run, lacking: Callable[[Run], list[str]]) -> list[str]:
    """Return the prerequisites that are lacking, each after those that it lacks itself."""
    seen = {run.name}
    names = []

    def visit(one: Run) -> None:
        for name in lacking(one):
            if name not in seen:
                seen.add(name)
                if (other := _stored(project, name)) and not other.delivery.cleaned:
                    visit(other)
                names.append(name)

    visit(run)
    return names


def _refusal(project: Project, run: Run, names: list[str], place: str, advice: str) -> Refused:
    cause = f"run {run.name} is built on the work of {join_truncated(names)}, which {place} lacks."
    for name in names:
        other = _stored(project, name)
        if other is None or other.delivery.cleaned:
            advice = f"Run {name} is gone. To take the work of both: git merge {run.created.branch}"
            return Refused(cause, advice)
        if not other.passed:
            return Refused(
                cause, f"Run {name} must pass first: see `loop status {name}`.\n{advice}"
            )
    return Refused(cause, advice)


def _stored(project: Project, name: str) -> Run | None:
    return project.store.open(name).state if project.has(name) else None


def _unmerged(project: Project, run: Run, head: str) -> list[str]:
    """Return the run's direct prerequisites whose work this history lacks."""
    repo = project.repo
    if not run.settings.after or repo.holds(head, run.created.base):
        return []
    return [name for name in run.settings.after if not _is_merged(project, run, name, head)]


def _is_merged(project: Project, run: Run, name: str, head: str) -> bool:
    repo = project.repo
    if (other := _stored(project, name)) is None:  # only its commits can speak for it
        trailer = f"--grep=^Loop-Run: {name}$"
        return bool(repo.git("rev-list", "-1", trailer, head, "--not", run.created.base))
    case = _Case(repo, other, run.created.base, head)
    return any(sign(case) for sign in _SIGNS_OF_A_MERGE)


class _Case(NamedTuple):
    repo: Repo
    prerequisite: Run
    # The dependent's base, and the tip of the person's branch.
    base: str
    head: str


def _all_of_it_was_merged_by_us(case: _Case) -> bool:
    merged = case.prerequisite.delivery.merged
    return merged is not None and case.repo.holds(case.head, merged.commit)


def _what_the_dependent_has_was_merged_by_us(case: _Case) -> bool:
    """It has gone on since, with work that the dependent does not need."""
    repo = case.repo
    work = merged_before(repo, case.prerequisite, case.head)
    shared = _shared_commit(case) if work else ""
    return bool(shared) and (repo.holds(work, shared) or repo.holds(case.head, shared))


def _what_the_dependent_has_was_merged_by_hand(case: _Case) -> bool:
    start = case.prerequisite.created.base
    shared = _shared_commit(case)
    is_its_work = bool(shared) and not case.repo.holds(start, shared)
    return is_its_work and _was_taken_in(case, start, shared)


def _all_of_it_was_merged_by_hand(case: _Case) -> bool:
    run = case.prerequisite
    is_there = run.passed and bool(case.repo.resolve(run.head))
    return is_there and _was_taken_in(case, run.created.base, run.head)


def _the_branch_has_all_that_the_dependent_began_with(case: _Case) -> bool:
    fork = case.repo.git.maybe("merge-base", case.head, case.base)
    return fork is not None and _was_taken_in(case, fork, case.base)


# Any one will do. The cheapest come first.
_SIGNS_OF_A_MERGE = (
    _all_of_it_was_merged_by_us,
    _what_the_dependent_has_was_merged_by_us,
    _what_the_dependent_has_was_merged_by_hand,
    _all_of_it_was_merged_by_hand,
    _the_branch_has_all_that_the_dependent_began_with,
)


def _was_taken_in(case: _Case, start: str, work: str) -> bool:
    """Whether the branch got that change, even squashed, and even if it has changed it since."""
    repo = case.repo
    if repo.holds(case.head, work):
        return True
    paths = repo.changed(start, work)[:20]
    commits = repo.git("rev-list", "--reverse", case.head, "--not", start, "--", *paths).split()
    trees = map(repo.tree_of, [case.head, *commits[:MAX_COMMITS]])
    return any(_adds_nothing(repo, start, work, tree) for tree in trees)


def _shared_commit(case: _Case) -> str:
    """Return the last commit of the prerequisite's that the dependent's base holds."""
    mend = case.prerequisite.open_mend
    work = mend.passed.commit if mend else case.prerequisite.head
    return case.repo.git.maybe("merge-base", case.base, work) or ""


def _adds_nothing(repo: Repo, base: str, work: str, tree: str) -> bool:
    return merge(repo, base, tree, repo.tree_of(work)) == (tree, [])
