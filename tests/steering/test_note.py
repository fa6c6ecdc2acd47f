"""`loop note`: a note binds."""

import pytest

from support.project import FIX, HANG, KEEP_PROMPT, answering, by_attempt, held, until
from support.team import MAKE, by_piece, critic, plan, team_args, tries

GREET = 'grep -q bonjour "$LOOP_PROMPT_FILE" && echo bonjour > word || echo hello > word'
TASTE = {"id": "taste", "label": "It reads well", "detail": "Plain words.", "judge": "person"}


def first_held(script=GREET):
    return f"{KEEP_PROMPT}; {FIX}; {script}; {by_attempt(held('build'), ':')}"


def test_a_note_during_an_attempt_that_would_pass_buys_another(project):
    process = project.spawn(*project.run_args(first_held(), "--attempts", "1"))
    project.reach("build")
    project.person("note", "Write bonjour, not hello").expect(0)
    assert "read by no builder yet" in project.loop("status").out
    project.release("build")
    run = project.finish(process).expect(0)
    assert project.show(run.json, "word") == "bonjour"
    assert [attempt["charged"] for attempt in run.attempts] == [True, False]
    assert run.json["notes"][0]["readBy"] == [{"pieceId": "main", "n": 2}]
    assert "attempt 2 of 2" in project.note("main-2")
    for command in (["status"], ["report"], ["report", "--html"]):
        assert "read by attempt 2" in project.loop(*command).expect(0).out


def test_the_attempt_that_a_note_buys_needs_tokens(project):
    spend = answering(usage={"tokens": 2000})
    process = project.spawn(*project.run_args(first_held(spend), "--max-tokens", "1000"))
    project.reach("build")
    project.person("note", "Write bonjour").expect(0)
    project.release("build")
    run = project.finish(process).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("budget", 1)


def test_a_note_buys_one_attempt_and_no_more(project):
    agent = first_held("echo $LOOP_ATTEMPT > answer")
    process = project.spawn(*project.run_args(agent, "--attempts", "1"))
    project.reach("build")
    project.person("note", "Try harder").expect(0)
    project.release("build")
    run = project.finish(process).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("budget", 2)


def test_now_ends_the_attempt_and_keeps_its_files(project):
    agent = by_attempt(f'echo kept > begun; echo . > "$NOTES/at-build"; {HANG}', f"{FIX}; {GREET}")
    process = project.spawn(*project.run_args(agent, "--attempts", "1"))
    project.reach("build")
    assert "under way ends" in project.person("note", "Write bonjour", "--now").expect(0).out
    run = project.finish(process).expect(0)
    assert [attempt["ending"] for attempt in run.attempts] == ["interrupted", "done"]
    assert [project.show(run.json, path) for path in ("begun", "word")] == ["kept", "bonjour"]


def test_now_does_not_wait_for_a_slow_check(project):
    check = f'grep -q hello word && {{ echo . > "$NOTES/at-check"; {HANG}; }}; test -s word'
    process = project.spawn(*project.run_args(GREET, check=check))
    project.reach("check")
    project.person("note", "Write bonjour", "--now").expect(0)
    assert len(project.finish(process).expect(0).attempts) == 2


def test_a_note_with_an_approval_reaches_a_builder_and_is_not_asked_about_twice(project):
    data = plan({"pieceId": "a", "criteria": ["taste"]}, criteria=[TASTE])
    project.loop(*team_args(project, data, f"{KEEP_PROMPT}; touch a")).expect(6)
    project.person("resolve", "g1", "approve", "--note", "Mind the commas").expect(0)
    run = project.loop("resume", "--json").expect(0).json
    assert (tries(run), len(run["gates"])) == ({"a": 2}, 1)
    assert "Mind the commas (new)" in project.note("a-2")


def test_a_note_to_the_run_binds_each_piece_that_has_not_landed(project):
    first = {name: by_attempt(held(name), ":") for name in "bc"}
    process = project.spawn(*team_args(project, plan("a", "b", "c"), by_piece(**first)))
    project.reach("b"), project.reach("c")
    until(lambda: project.state()["pieces"][0]["status"] == "landed")
    project.person("note", "Use tabs").expect(0)
    project.release("b"), project.release("c")
    run = project.finish(process).expect(0).json
    assert tries(run) == {"a": 1, "b": 2, "c": 2}
    assert [reader["pieceId"] for reader in run["notes"][0]["readBy"]] == ["b", "c"]


def test_a_note_reaches_a_piece_that_has_passed_and_is_being_merged(project):
    both = {"id": "both", "command": f"if test -e a -a -e b; then {held('merge')}; fi"}
    specs = [{"pieceId": name, "criteria": ["both"]} for name in "ab"]
    waits = by_piece(b=f"{held('b')}")
    process = project.spawn(*team_args(project, plan(*specs, criteria=[both]), waits))
    project.reach("b")
    until(lambda: project.state()["pieces"][0]["status"] == "landed")
    project.release("b")
    project.reach("merge")
    project.person("note", "Once more", "--piece", "b").expect(0)
    project.release("merge")
    run = project.finish(process).expect(0).json
    assert (tries(run), project.show(run, "b")) == ({"a": 1, "b": 2}, "2")


def test_a_note_after_the_last_landing_becomes_a_follow_up(project):
    last = {"id": "last", "command": f"if test -e a; then {held('head')}; fi"}
    agent = f"{KEEP_PROMPT}; {MAKE}"
    process = project.spawn(*team_args(project, plan("a", criteria=[last]), agent))
    project.reach("head")
    assert "follow-up" in project.person("note", "Add a changelog").expect(0).out
    project.release("head")
    run = project.finish(process).expect(0).json
    assert run["notes"][0]["readBy"] == [{"pieceId": "note-2", "n": 1}]
    assert (run["pieces"][1]["title"], run["unjudged"]) == ("Add a changelog", ["note-2"])


def test_no_critic_is_paid_for_work_that_a_note_has_overtaken(project):
    judge = f"{KEEP_PROMPT.replace('$LOOP_PIECE', 'critic')}; {critic()}"
    data = plan({"pieceId": "a", "criteria": ["t"]}, criteria=[{"id": "t", "detail": "Tidy."}])
    process = project.spawn(*team_args(project, data, first_held(), "--critic-cmd", judge))
    project.reach("build")
    project.person("note", "Write bonjour").expect(0)
    project.release("build")
    project.finish(process).expect(0)
    assert project.calls == ["a", "a", "critic"]
    assert "Write bonjour" in project.note("critic-2")


@pytest.mark.parametrize("blank", ["", " \t\n"])
def test_an_answer_of_blanks_leaves_the_question_open(project, blank):
    project.run(answering(question="Which colour?")).expect(6)
    assert "blank" in project.person("resolve", "g1", "continue", "--note", blank).expect(2).err
    assert project.state()["gates"][0]["status"] == "open"
