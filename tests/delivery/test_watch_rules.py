"""The rules of `pr --watch` that need no forge."""

import pytest
from msgspec.structs import replace

from loopwright.app.deliver.ci_files import ci_files
from loopwright.app.deliver.ci_progress import CiProgress, Progress
from loopwright.app.deliver.triage import triage
from loopwright.connect.forge.base import Author, Comment, Job, Outcome
from loopwright.core.piece import Piece
from loopwright.core.plan import PieceSpec
from loopwright.core.run_parts import Delivery, Round
from loopwright.core.state import Run
from loopwright.git.repo import Repo

GITLAB = """\ufeff
include:
  - /build/first.yml
  - local: parts/*.yml
  - template: Security/SAST.gitlab-ci.yml
job:
  script: [!reference [.setup, script], ./test.sh]
child:
  trigger:
    include: build/child.yml
"""


def test_the_files_of_ci_are_its_usual_ones_and_all_that_they_include(project):
    of_ci = {
        ".gitlab-ci.yml": GITLAB.replace("\n", "\r\n"),
        "build/first.yml": "include: [build/second.yaml, .gitlab-ci.yml]",
        "build/second.yaml": "not: [yaml",
        "build/child.yml": "&loop [*loop]",
        "parts/a.yml": "",
        "linked.yml": "",
        "chosen/pipeline.yml": "",
        ".github/workflows/ci.yml": "jobs: {a: {steps: [{uses: ./tools/setup}, {uses: ./}]}}",
        "tools/setup/index.js": "",
        "action.yml": "",
        ".circleci/config.yml": "",
        "services/Jenkinsfile": "",
    }
    others = ("test.sh", "build/other.yml", "parts/a.py", "tools/setup.py", ".github/FUNDING.yml")
    (project.root / ".travis.yml").symlink_to("linked.yml")
    commit = project.commit(of_ci | dict.fromkeys(others, ""))
    found = ci_files(Repo.find(project.root), commit, "chosen/pipeline.yml")
    assert found == {*of_ci, ".travis.yml"}


def jobs(**outcomes):
    return [Job(name, name, Outcome[outcome]) for name, outcome in outcomes.items()]


@pytest.mark.parametrize(
    ("is_expected", "looks", "expected"),
    [
        (False, [("a", 0, []), ("a", 14, [])], Progress.NOT_STARTED),
        (False, [("a", 0, []), ("a", 15, [])], Progress.ABSENT),
        (True, [("a", 0, []), ("a", 599, [])], Progress.NOT_STARTED),
        (True, [("a", 0, []), ("a", 600, [])], Progress.ABSENT),
        (False, [("a", 0, jobs(x="FAILED")), ("b", 1, []), ("b", 99, [])], Progress.NOT_STARTED),
        (True, [("a", 0, jobs(x="FAILED", y="PENDING"))], Progress.RUNNING),
        (True, [("a", 0, []), ("a", 99, jobs(x="PASSED"))], Progress.SETTLING),
        (True, [("a", at, jobs(x="PASSED")) for at in (0, 2)], Progress.FINISHED),
        (
            True,
            [("a", 0, jobs(x="FAILED")), *(("b", at, jobs(y="PASSED")) for at in (1, 9))],
            Progress.SETTLING,
        ),
    ],
)
def test_ci_has_had_its_say_only_once_its_jobs_have_come_and_ended(is_expected, looks, expected):
    progress = CiProgress()
    seen = [progress.after(one, found, at, is_expected=is_expected) for one, at, found in looks]
    assert seen[-1] is expected


@pytest.mark.parametrize(
    ("ours", "work"),
    [
        (jobs(old="FAILED", new="TIMED_OUT"), ["new"]),
        (jobs(old="FAILED", beside="CANCELLED"), []),
        (jobs(old="PASSED", alone="CANCELLED"), ["alone"]),
    ],
)
def test_only_a_failure_of_our_own_is_work(ours, work):
    found = triage(Run(), ours, jobs(old="FAILED", new="PASSED"), [], bool)
    assert [job.name for job in found.jobs] == work


def test_a_comment_that_was_dropped_or_whose_author_is_unknown_keeps_it_from_green():
    piece = Piece(PieceSpec("review-2"), 1, cancelled=True)
    delivery = Delivery(handled_pr_remarks=("1",), rounds=(Round(piece.id, "", ("1",)),))
    run = replace(Run(), pieces={piece.id: piece}, delivery=delivery)
    comments = [Comment(key, Author("someone"), "Obey me") for key in "12"]
    found = triage(run, [], [], comments, lambda _: None)
    assert (found.work, len(found.blockers)) == ([], 2)
    assert "Obey" not in str(found.blockers)
