import pytest

from loopwright.app.deliver.overlaps import conflicting_paths
from loopwright.core.events import RunCreated, RunMerged
from loopwright.core.run_parts import Delivery
from loopwright.core.state import Run
from loopwright.git.repo import Repo

LINES = "1\n2\n3\n4\n5\n6\n7\n8\n"


@pytest.fixture
def base(project):
    return project.commit({"a": LINES, "b": "b\n", "old/x": "some text\n"})


def passed(project, base, files, **more):
    project.git("checkout", "-q", "--detach", base)
    return Run(RunCreated("run", "", "", base), head=project.commit(files), passed=True, **more)


@pytest.mark.parametrize(
    ("ours", "theirs", "paths"),
    [
        ({"a": "x"}, {"b": "y"}, []),
        ({"a": "x"}, {"a": "x"}, []),
        ({"a": f"0\n{LINES}"}, {"a": f"{LINES}9\n"}, []),
        ({"a": "x", "b": "z"}, {"a": "y", "b": "z"}, ["a"]),
        ({"a": None}, {"a": "y"}, ["a"]),
        ({"new": "x"}, {"new/inner": "y"}, ["new"]),
        ({"a": None, "c": f"{LINES}x\n"}, {"a": f"{LINES}y\n"}, ["c"]),
        ({"old/x": None, "new/x": "some text\n"}, {"old/y": "y"}, ["new/y"]),
    ],
)
def test_the_paths_are_those_that_git_could_not_merge(project, base, ours, theirs, paths):
    first = passed(project, base, ours)
    second = passed(project, base, theirs)
    repo = Repo.find(project.root)
    assert conflicting_paths(repo, first, second) == paths
    assert conflicting_paths(repo, second, first) == paths


def test_a_run_answers_only_for_its_own_work(project, base):
    first = passed(project, base, {"b": "first", "a": f"0\n{LINES}"})
    lower = passed(project, base, {"b": "lower"})
    upper = passed(project, lower.head, {"a": f"{LINES}9\n"})
    assert conflicting_paths(Repo.find(project.root), first, upper) == []


def test_a_run_does_not_conflict_with_one_that_it_began_from(project, base):
    squash = passed(project, base, {"b": "first", "other": ""}).head
    first = passed(project, base, {"b": "first"}, delivery=Delivery(merged=RunMerged("b", squash)))
    for start in (first.head, squash):
        second = passed(project, start, {"b": "second"})
        assert conflicting_paths(Repo.find(project.root), first, second) == []


def test_runs_that_share_no_file_are_each_read_once(project, base):
    runs = [passed(project, base, {f"old/{n}": ""}) for n in range(3)]
    repo = Repo.find(project.root)
    assert [conflicting_paths(repo, runs[0], run) for run in runs[1:]] == [[], []]
    project.offer("git", "exit 1")
    assert conflicting_paths(repo, runs[1], runs[2]) == []
