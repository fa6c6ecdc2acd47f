"""`loop also`: one more change."""

import pytest

from support.project import FIX, KEEP_PROMPT, answering, held
from support.team import critic, pieces

pytestmark = pytest.mark.slow
BUILDER = f"""{KEEP_PROMPT}
case $LOOP_PIECE in
main) {FIX}; {answering(summary="Set the answer.")};;
*) touch "$LOOP_PIECE"; test $LOOP_ATTEMPT = 1 || touch c.txt;;
esac"""


def also(project, *args):
    return project.person("also", "Also create c.txt. It may be empty.", "--json", *args)


def test_a_follow_up_is_held_to_its_own_check(project):
    project.run(BUILDER).expect(0)
    run = also(project, "--check", "test -e c.txt").expect(0).json
    first, added = run["pieces"]
    assert (run["plan"]["revision"], len(first["attempts"]), len(added["attempts"])) == (2, 1, 2)
    assert (added["title"], added["followUp"], run["unjudged"]) == ("create c.txt", True, [])
    assert project.git("log", "-1", "--format=%s", run["head"]) == "create c.txt"
    prompt = project.note("also-2-1")
    for told in ("It may be empty.", "What was done before", "Set the answer.", "changed: answer"):
        assert told in prompt
    assert "leave their work to them" not in prompt


@pytest.mark.parametrize("words", [("also",), ("resume", "--findings")])
def test_without_a_check_the_critic_judges_it(project, words):
    judge = f'cat > "$NOTES/critic"; {critic("test -e c.txt")}'
    project.run(BUILDER, "--critic-cmd", judge).expect(0)
    call = project.person if words == ("also",) else project.loop
    run = call(*words, "also create c.txt", "--json").expect(0).json
    assert ("c.txt" in project.files(run["head"]), run["unjudged"]) == (True, [])
    assert "also create c.txt" in project.note("critic")


def test_with_neither_it_is_said_to_be_unjudged(project):
    project.run(BUILDER).expect(0)
    done = also(project).expect(0)
    assert done.json["unjudged"] == ["also-2"]
    for said in (done.err, project.loop("status").out, project.loop("report").out):
        assert "also-2 unjudged" in said
    assert also(project, "--check", "test -e c.txt").expect(0).json["unjudged"] == ["also-2"]


@pytest.mark.parametrize("how", ["loop merge", "loop merge --squash", "git merge --squash"])
def test_after_a_merge_it_starts_from_the_persons_branch(project, how):
    project.run(BUILDER).expect(0)
    if how.startswith("git"):
        project.git("merge", "--squash", "loop/fix-it")
    else:
        project.loop(*how.split()[1:]).expect(0)
    tip = project.commit({"mine": "since the merge\n"})
    run = also(project, "--check", "test -e mine").expect(0).json
    assert (run["base"], project.git("rev-parse", "loop/fix-it^")) == (tip, tip)
    project.loop("merge").expect(0)
    assert project.git("diff", "--name-only", tip, "HEAD") == "also-2"
    project.loop("clean").expect(0)


def test_a_merge_that_was_undone_loses_no_work(project):
    project.run(BUILDER).expect(0)
    project.loop("merge").expect(0)
    project.git("reset", "-q", "--hard", "HEAD^")
    assert project.show(also(project).expect(0).json, "answer") == "42"


def test_while_the_run_is_going_it_comes_after_the_rest(project):
    process = project.spawn(*project.run_args(f"{BUILDER}; {held('build')}"))
    project.reach("build")
    assert pieces(also(project, "--check", "test -e c.txt").expect(0).json)["also-2"]["deps"]
    project.release("build")
    project.finish(process).expect(0)
    assert project.calls == ["main", "also-2", "also-2"]


def test_a_follow_up_in_place_works_in_the_checkout(project):
    project.run(BUILDER, "--in-place").expect(0)
    also(project, "--check", "test -e c.txt").expect(0)
    assert project.read("c.txt") == ""


def test_it_is_a_persons_and_each_refusal_on_a_passed_run_names_it(project):
    project.run(BUILDER).expect(0)
    assert "only a person" in project.loop("also", "more").expect(2).err
    for words in (
        ["note", "more"],
        ["piece", "add", "more"],
        ["piece", "scope", "main", "."],
        ["ratify"],
        ["ratify", "--keep"],
        ["decline", "--why", "no"],
        ["resolve", "g1", "continue"],
        ["handback"],
    ):
        assert "loop also" in project.person(*words).expect(2).err, words
    assert "loop also" in project.loop("resume").out
