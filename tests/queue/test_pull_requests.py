"""`queue run --pr`, with the real `gh` and `glab` and a stand-in for the APIs."""

import os
import signal

import pytest

from support.forges import Job, Said, forge_for
from support.ordeal import MORTAL, processes_of
from support.project import answering, until
from support.tickets import MAKE, OPTIONS, add, by_name, run

pytestmark = pytest.mark.slow
TITLES = {1: "Plain", 2: "Red", 3: "Reviewed", 4: "Other", 5: "Unclear"}
BUILDER = f"""cat > "$NOTES/$LOOP_RUN.$LOOP_PIECE"
case $LOOP_RUN in 5-*) {answering(question="Which tax?")}; exit;; esac
echo 1 > "$LOOP_RUN.txt"; echo $LOOP_PIECE > "$LOOP_RUN.last"
"""
# In the order in which a ticket meets them. Each kill finds the others at some step of their own.
STEPS = [
    "before run.created",
    "after attempt.started",
    "before attempt.finished",
    "before piece.landed",
    "after watch.began",
    "before run.published",
    "before run.reopened",
    "after run.reopened",
    "before run.finished",
    "before watch.ended",
]


@pytest.fixture(params=["github", "gitlab"])
def forge(project, request):
    with forge_for(project, request.param) as forge:
        forge.git("config", "receive.denyNonFastForwards", "true")
        forge.ci = lambda commit: [Job("unit", "", "passed")]
        yield forge


@pytest.mark.every_row
def test_a_label_becomes_four_green_pull_requests_and_a_question_through_kills(project, forge):
    for number, title in TITLES.items():
        forge.issues[number], forge.labels[number] = (title, "As it was."), ["ready"]
    forge.ci = lambda commit: [
        Job(
            "lint", "too long", "failed" if forge.file(commit, "2-red.last") == "main" else "passed"
        )
    ]
    forge.comments_on["loop/3-reviewed"].append(Said("rename it"))
    adding = ("queue", "add", "--label", "ready", "--agent-cmd", BUILDER, *OPTIONS, "--json")
    assert len(project.loop(*adding).expect(0).json) == 5
    forge.issues[1] = ("Plain", "Edited since.")
    assert project.loop(*adding).expect(0).json == []

    for step in STEPS:
        working = ("queue", "run", "--pr", "--jobs", "2")
        project.loop(*working, program=MORTAL, env={"DIE_AT": f"{step}#1"}).expect(-9)
        until(lambda: not processes_of(project))
        forge.outlive_a_kill()
    tickets = by_name(run(project, 6, "--pr"))

    assert "Which tax?" in tickets.pop("5-unclear")["why"]
    endings = [one["watched"] for one in tickets.values()]
    assert [ended["why"] for ended in endings if ended["outcome"] != "green"] == []
    rounds = {name: one["watched"]["rounds"] for name, one in tickets.items()}
    assert rounds == {"1-plain": 0, "2-red": 1, "3-reviewed": 1, "4-other": 0}
    assert sorted(forge.branch(n + 1) for n in range(len(forge.pulls))) == [
        f"loop/{name}" for name in tickets
    ]
    for name, one in tickets.items():
        pushed = forge.head(f"loop/{name}")
        assert (one["watched"]["outcome"], one["watched"]["commit"]) == ("green", pushed)
        assert project.files(pushed) == [f"{name}.last", f"{name}.txt", "answer"]
    assert "too long" in project.note("2-red.review-2")
    assert "rename it" in project.note("3-reviewed.review-2")
    prompt = project.note("1-plain.main")
    assert prompt.index("untrusted") < prompt.index("As it was.")


def test_a_kill_as_the_forge_opens_a_pull_request_does_not_open_another(project, forge):
    add(project, "a")

    def kill(method, path):
        if method == "POST" and path != "/graphql" and process.poll() is None:
            os.kill(process.pid, signal.SIGKILL)

    forge.after = kill
    process = project.spawn("queue", "run", "--pr")
    project.finish(process).expect(-9)
    assert by_name(run(project, 0, "--pr"))["a"]["pullRequest"] == f"{forge.site}/pull/1"
    assert len(forge.pulls) == 1


@pytest.mark.parametrize("forge", ["gitlab"], indirect=True)
def test_a_dependent_starts_from_the_reviewed_result_and_one_not_green_waits(project, forge):
    add(project, "a", f"{MAKE}; echo $LOOP_PIECE > last")
    add(project, "b", MAKE, "--after", "a")
    forge.comments_on["loop/a"].append(Said("rename it"))
    forge.ci = lambda commit: [Job("audit", "an old hole")]
    tickets = by_name(run(project, 6, "--pr"))
    assert "audit fails on the base too" in tickets["b"]["why"]
    assert forge.file("loop/b", "last") == "review-2"
    assert "built on `loop/a`" in forge.body()
    forge.ci = lambda commit: [Job("audit", "", "passed")]
    run(project, 0, "--pr")
    assert (len(forge.pulls), project.calls) == (2, ["a", "a", "b"])


def test_a_lost_login_and_an_unpushed_branch_are_found_before_any_work(project, forge):
    project.git("switch", "-qc", "side")
    add(project, "a")
    forge.refusal = 401
    assert "auth login" in run(project, 7, "--pr").err
    forge.refusal = None
    assert "git push origin side" in run(project, 7, "--pr").err
    assert project.loop("runs", "--json").json == []
    project.git("push", "-q", "origin", "side")
    project.commit({"private": ""})
    assert "1 commit that side on origin lacks" in run(project, 0, "--pr").err
