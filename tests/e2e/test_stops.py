import pytest

from support.project import CHECK, FIX, HANG, KEEP_PROMPT, answering, by_attempt, held, until
from support.shop import FILES, PYTEST, with_python_tools

COUNTING = "echo $LOOP_ATTEMPT > answer"


def test_the_same_failure_twice_is_stuck_whatever_its_timings_and_temp_paths(project):
    check = 'echo "boom at 0x7f$$00 in /tmp/t$$/x after 0.$$s"; false'
    run = project.run(COUNTING, check=check).expect(6)
    assert (run.json["status"], run.gate["kind"], len(run.attempts)) == ("waiting", "stuck", 2)
    for part in ("Attempt 1:", "Attempt 2:", "common to attempts 1, 2", "boom", "What to try"):
        assert part in run.gate["detail"]
    assert "loop resolve g1 continue --run fix-it" in run.err


def test_a_prompt_says_that_its_failure_is_of_older_work(project):
    agent = by_attempt("echo 1 > answer", "echo 2 > answer; exit 1", FIX)
    project.run(f"{KEEP_PROMPT}; {agent}").expect(0)
    said = ["The work has changed since then" in project.note(f"main-{n}") for n in (2, 3)]
    assert said == [False, True]


def test_a_failed_test_is_named_though_the_output_ends_with_other_things(project):
    with_python_tools(project).commit(FILES)
    check = f"python -m {PYTEST} || {{ seq 20; false; }}"
    run = project.run("touch work", "--attempts", "1", check=check).expect(6)
    before_the_gate = run.err.partition("Waiting:")[0].partition("gate g1")[0]
    assert "These tests fail: test_shop.py::test_discount" in before_the_gate


def test_different_failures_go_on_to_the_budget(project):
    run = project.run(COUNTING).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("budget", 5)


def test_no_change_is_no_pass_even_on_a_green_base_and_the_last_message_is_shown(project):
    run = project.run("echo 'Which file do you mean?'", check="true").expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("stuck", 1)
    assert "Which file do you mean?" in run.gate["detail"]


def test_a_pass_on_a_green_base_says_that_it_shows_little(project):
    assert "Nothing shows that the goal was met" in project.run(FIX, check="true").expect(0).err


@pytest.mark.parametrize("key", ["question", "blocked"])
def test_a_builder_that_asks_stops_the_run_and_gets_the_answer(project, key):
    asks = f"{FIX}; {answering(**{key: 'Round up or down?'})}"
    run = project.run(by_attempt(asks, 'cat > "$NOTES/prompt"')).expect(6)
    assert run.gate["kind"] == "question"
    assert "Round up or down?" in run.gate["detail"]
    project.loop("resume").expect(6)
    project.person("resolve", "g1", "continue", "--note", "Always down").expect(0)
    assert project.loop("resume", "--json").expect(0).gate["status"] == "resolved"
    assert "Always down" in project.note("prompt")


@pytest.mark.parametrize(
    ("usage", "limit", "words"),
    [
        ({"tokens": 600}, ("--max-tokens", "1k"), "1,200 of 1,000"),
        ({"costUsd": 0.75}, ("--max-cost", "$1"), "$1.50 of $1.00"),
    ],
)
def test_spending_is_limited(project, usage, limit, words):
    run = project.run(f"{COUNTING}; {answering(usage=usage)}", *limit).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("budget", 2)
    assert words in run.gate["detail"]


def test_time_is_enforced_in_the_middle_of_an_attempt(project):
    run = project.run(f"echo 1 > answer; {HANG}", "--max-time", "3s").expect(6)
    assert (run.gate["kind"], run.attempts[0]["ending"]) == ("budget", "budget")
    assert project.git("show", f"{run.attempts[0]['commit']}:answer") == "1"


@pytest.mark.parametrize(
    ("answer", "total"),
    [(["continue"], 4), (["continue", "--attempts", "1"], 3), (["adjust", "--attempts", "5"], 5)],
)
def test_what_an_answer_grants(project, answer, total):
    project.run(COUNTING, "--attempts", "2").expect(6)
    project.person("resolve", "g1", *answer).expect(0)
    assert len(project.loop("resume", "--json").expect(6).attempts) == total


def test_a_bad_answer_is_refused_and_nothing_is_written(project):
    cursor = project.run(COUNTING, "--attempts", "1").expect(6).json["cursor"]
    for args, words in [
        (["g1", "continue", "--attempts", "11", "--note", "x"], "at most 10"),
        (["g1", "adjust"], "needs a new limit"),
        (["g1", "approve"], "continue, adjust, stop"),
        (["g9", "continue"], "Open gates: g1"),
    ]:
        assert words in project.person("resolve", *args).expect(2).err
    assert project.state()["cursor"] == cursor


def test_stop_at_a_gate_is_for_good_and_keeps_the_work(project):
    project.run(COUNTING, "--attempts", "1").expect(6)
    project.person("resolve", "g1", "stop").expect(0)
    assert project.loop("resume", "--json").expect(1).json["status"] == "stopped"
    assert "+1" in project.loop("diff").out
    assert project.worktrees() == []


def test_on_exhausted_stop_ends_the_run_without_a_gate(project):
    project.write({"loop.toml": 'on_exhausted = "stop"\n[budget]\nattempts = 1\n'})
    run = project.run(COUNTING).expect(1).json
    assert (run["status"], run["gates"]) == ("stopped", [])


def test_yes_never_answers_a_gate(project):
    assert project.run("true", "--yes").expect(6).gate["status"] == "open"


def test_at_a_terminal_the_gate_is_asked_in_place(project):
    agent = f"grep -q 'It is 42' && {FIX} || echo 1 > answer"
    terminal = project.terminal("fix it", "--check", CHECK, "--agent-cmd", agent)
    terminal.reply("continue, adjust, stop, fresh or later?", "what")
    terminal.reply("continue, adjust, stop, fresh or later?", "c")
    terminal.reply("A note", "It is 42")
    assert terminal.end() == 0
    assert "attempt 3 of 6, not charged" in terminal.screen


def test_a_gate_can_be_left_for_later(project):
    terminal = project.terminal("fix it", "--check", CHECK, "--agent-cmd", "true")
    terminal.reply("or later?", "later")
    assert terminal.end() == 6


def test_wait_stays_up_for_an_answer_from_elsewhere(project):
    process = project.spawn(*project.run_args(by_attempt(held("first"), FIX), "--wait"))
    project.reach("first")
    project.release("first")
    until(lambda: project.state()["status"] == "waiting")
    project.person("resolve", "g1", "continue").expect(0)
    project.finish(process).expect(0)


def test_a_note_reaches_the_next_attempt_of_a_live_run(project):
    project.sh('mkfifo "$NOTES/go"')
    first = 'echo 1 > "$NOTES/began"; cat "$NOTES/go" > answer'
    process = project.spawn(*project.run_args(by_attempt(first, f"grep 'Use 42' && {FIX}")))
    project.note("began")
    project.person("note", "Use 42").expect(0)
    (project.notes / "go").write_text("1")
    run = project.finish(process).expect(0)
    assert (len(run.attempts), run.json["notes"][0]["text"]) == (2, "Use 42")


@pytest.mark.parametrize("command", [["resolve", "g1", "continue"], ["note", "hello"]])
def test_only_a_person_decides(project, command):
    cursor = project.run("true").expect(6).json["cursor"]
    assert "not a terminal" in project.loop(*command).expect(2).err
    for marker in ("LOOP_ROLE", "CLAUDECODE", "CODEX_THREAD_ID"):
        assert marker in project.person(*command, env={marker: "1"}).expect(2).err
    assert project.state()["cursor"] == cursor


def test_work_outside_the_owned_paths_goes_back_once_and_then_to_a_person(project):
    project.commit({"src/a": "", "srcx/b": ""})
    run = project.run(f'cat > "$NOTES/prompt"; {FIX}; echo 1 > srcx/b', "--owns", "src").expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("scope", 2)
    assert "out of bounds: answer, srcx/b" in project.note("prompt")
    project.person("resolve", "g1", "approve").expect(0)
    assert len(project.loop("resume", "--json").expect(0).attempts) == 2
