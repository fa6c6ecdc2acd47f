"""Taking a run's work from the board, over plain HTTP."""

import os
import signal

import psutil
import pytest

from support.board import request
from support.forges import forge_for
from support.merging import builder, standing, subjects, with_an_identity
from support.project import CHECK, FIX, held, until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def identity(project):
    with_an_identity(project)


def test_a_squash_has_its_message_and_the_run_is_then_cleaned(project, board):
    before = project.git("rev-parse", "HEAD")
    project.run(FIX).expect(0)
    assert "pull request" not in board.ways_to_take
    assert "the message is empty" in board.take("squash", message=" ").lower()
    assert "Merged fix-it into trunk" in board.take("squash", message="Say 42\r\n\r\nAs asked.")
    assert subjects(project, before) == ["Say 42"]
    assert "\r" not in project.git("log", "-1", "--format=%B")
    assert "Cleaned run fix-it" in board.take("clean")
    assert project.git("branch", "--list", "loop/*") == ""


def test_a_conflict_is_refused_in_place_and_a_builder_mends_it(project, board):
    project.run(builder(FIX, mend=FIX)).expect(0)
    project.commit({"answer": "41\n"})
    before = standing(project)
    refused = board.take("merge")
    assert "conflicts with trunk in answer" in refused
    assert "Have a builder mend it</button>" in refused
    assert "loop merge" not in refused
    assert "A builder is mending" in board.take("squash", message="In my words", mend=True)
    until(lambda: project.state()["verified"])
    assert "In my words</textarea>" in board.ways_to_take
    assert standing(project) == before
    assert "Merged fix-it" in board.take("merge")
    assert project.read("answer") == "42\n"


@pytest.mark.parametrize("ending", ["called off", "cut off"])
def test_a_merge_shows_its_progress_and_changes_nothing_if_it_does_not_end(project, board, ending):
    project.run(FIX, check=f"if test -e moved; then {held('check')}; fi; {CHECK}").expect(0)
    project.commit({"moved": ""})
    before = standing(project)
    form = {"do": "merge", "head": project.state()["head"], "branch": "trunk"}
    request(f"{board.url}/take", board.person, form).expect(200)
    project.reach("check")
    assert "runs on the merged tree" in board.ways_to_take
    assert "being taken already" in request(f"{board.url}/take", board.person, form).text
    if ending == "called off":
        request(f"{board.url}/take", board.person, {"do": "cancel"}).expect(200)
    else:
        server = psutil.Process(project.loop("board", "--json").json["pid"])
        os.kill(server.children()[0].pid, signal.SIGKILL)
    until(lambda: ending in board.ways_to_take)
    assert standing(project) == before
    project.release("check")
    assert "Merged fix-it" in board.take("merge")


def test_what_the_page_showed_is_what_is_taken(project, board):
    project.run(FIX).expect(0)
    before = standing(project)
    assert "has changed since" in board.take("merge", head="0" * 40)
    project.git("switch", "-qc", "other")
    assert "is now on other" in board.take("merge", branch="trunk")
    assert standing(project) == before


def test_each_risk_takes_its_own_consent(project, board):
    project.write({"private": "mine"})
    project.run(FIX).expect(0)
    assert "Throw the work away</button>" in board.take("clean")
    refused = board.take("merge")
    assert ("private" in refused, "Include those files</button>" in refused) == (True, True)
    assert "Merged" in board.take("merge", include=True)
    assert "private" in project.files("HEAD")


def test_work_that_has_not_passed_is_applied_only_as_unverified(project, board):
    project.run("echo 1 > answer", "--attempts", "1").expect(6)
    assert "Merge into" not in board.ways_to_take
    refused = board.take("apply")
    assert ("Apply it unverified</button>" in refused, "--unv" in refused) == (True, False)
    assert "Applied 1 file" in board.take("apply", unverified=True)
    assert project.read("answer") == "1\n"


def test_no_pull_request_is_offered_for_a_remote_that_is_no_forge(project, board):
    project.git("remote", "add", "origin", str(project.notes / "mirror.git"))
    assert "loop pr" not in project.run(FIX).expect(0).text
    assert "Merge into trunk" in board.ways_to_take
    assert "pull request" not in board.ways_to_take


def test_a_pull_request_is_opened(project, board):
    with forge_for(project, "github") as forge:
        project.run(FIX).expect(0)
        assert "Opened http" in board.take("pr")
        assert forge.head("loop/fix-it") == project.state()["head"]
        assert "Update the pull request" in board.ways_to_take
