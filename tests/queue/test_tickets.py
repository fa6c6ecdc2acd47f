"""What goes into the queue, and what comes out of each ticket."""

import json

import pytest

from support.project import FIX, LOOP, answering, held, until
from support.tickets import HAS_ITS_FILE, MAKE, OPTIONS, add, by_name, run, statuses

pytestmark = pytest.mark.slow


def test_a_gate_holds_up_only_its_ticket_and_each_result_merges_alone(project):
    asks_once = f'test -e "$NOTES/answered" && {{ {MAKE}; }} || {answering(question="Which?")}'
    add(project, "a")
    add(project, "asks", asks_once)
    add(project, "later", f"test -e asks.txt && {{ {MAKE}; }}", "--after", "asks")
    project.write({"answer": "uncommitted"})
    assert "lack your uncommitted work" in add(project, "b").out
    assert project.loop("queue", "list", "--json").json[0] | {"title": ""} == {
        "ticket": "a",
        "run": None,
        "status": "queued",
        "title": "",
        "after": [],
        "source": None,
    }
    assert project.loop("runs", "--json").json == []
    tip = project.commit({"answer": "committed since"})
    project.write({"answer": "uncommitted"})

    first = run(project, 6)
    assert first.err.startswith("  Budget   $25")
    assert statuses(project) == {"a": "passed", "asks": "waiting", "later": "queued", "b": "passed"}
    tickets = by_name(first)
    assert "Which?" in tickets["asks"]["why"]
    assert "comes after asks" in tickets["later"]["why"]
    assert "went from red to green" in tickets["a"]["proof"]
    assert (project.state("b")["base"], project.state("b")["uncommitted"]) == (tip, [])
    project.git("checkout", "answer")
    project.loop("merge", "b").expect(0)
    assert project.files("HEAD") == ["answer", "b.txt"]

    (project.notes / "answered").touch()
    project.person("resolve", "g1", "continue", "--run", "asks", "--note", "This.").expect(0)
    run(project, 0)
    assert project.state("later")["base"] == project.state("asks")["head"]
    assert sorted(project.calls) == ["a", "asks", "b", "later"]
    run(project, 0)
    assert len(project.calls) == 4


def test_a_ticket_starts_from_all_that_it_comes_after_and_not_from_what_failed(project):
    for name in ("a", "b"):
        add(project, name)
    add(project, "both", f"cat a.txt b.txt && {{ {MAKE}; }}", "--after", "a", "--after", "b")
    project.commit({"loop.toml": 'on_exhausted = "stop"'})
    add(project, "fails", "echo 1 > other", "--attempts", "1")
    add(project, "never", MAKE, "--after", "fails")
    tickets = by_name(run(project, 1))
    assert (tickets["both"]["status"], tickets["never"]["status"]) == ("passed", "queued")
    assert "fails, which failed" in tickets["never"]["why"]
    assert "Remove it too" in project.loop("queue", "remove", "fails").expect(2).err
    project.loop("queue", "remove", "fails", "never").expect(0)
    assert (list(statuses(project)), project.state("fails")["status"]) == (
        ["a", "b", "both"],
        "stopped",
    )


def test_the_report_and_one_notification_name_the_results_that_conflict(project):
    project.write({"../home/.config/loopwright/config.toml": NOTIFY})
    add(project, "a", f"{MAKE}; echo a > answer")
    add(project, "b", f"{MAKE}; echo b > answer")
    add(project, "c")
    assert run(project, 0).json["conflicts"] == [{"runs": ["a", "b"], "paths": ["answer"]}]
    [told] = project.note("told").splitlines()
    assert told.startswith("passed Queue: 3 passed.")
    for said in (told, project.loop("queue", "report").out):
        assert "a and b conflict in answer" in said
    project.loop("merge", "a").expect(0)
    assert project.loop("queue", "report", "--json").json["conflicts"] == []


NOTIFY = """[notify]\ncommand = 'echo "$LOOP_EVENT $LOOP_MESSAGE" >> "$NOTES/told"'"""


def test_a_task_list_gives_a_ticket_for_each_task_and_none_twice(project):
    project.commit({"todo.md": "# Shop\n- [ ] One\n- [x] Done\n- [ ] Two\n"})
    agent = f'cat > "$NOTES/$LOOP_RUN"; {MAKE}'
    args = ["queue", "add", "--plan", "todo.md", "--agent-cmd", agent, *OPTIONS, "--json"]
    added = project.loop(*args).expect(0).json
    assert [(one["ticket"], one["after"]) for one in added] == [("one", []), ("two", ["one"])]
    project.commit({"todo.md": "# Shop\n- [x] One\n- [ ] Two\n- [ ] Three\n"})
    assert [one["ticket"] for one in project.loop(*args, "--parallel").expect(0).json] == ["three"]
    run(project, 0)
    assert ("todo.md" in project.note("two"), "Three" in project.note("two")) == (True, False)
    assert project.files("loop/two") == ["answer", "one.txt", "todo.md", "two.txt"]
    assert project.files("loop/three") == ["answer", "three.txt", "todo.md"]


def test_a_step_that_needs_no_change_passes_and_holds_up_no_merge(project):
    project.commit({"todo.md": "- [ ] One\n- [ ] Run the tests\n- [ ] Two\n"})
    no_change = answering(unchanged="They pass.")
    agent = f"case $LOOP_RUN in run-*) {no_change};; *) {MAKE};; esac"
    project.loop(
        "queue", "add", "--plan", "todo.md", "--agent-cmd", agent, "--check", "test -e one.txt"
    )
    add(project, "no-step", no_change, "--check", "true")
    done = run(project, 6)
    assert "unchanged on the builder's word" in by_name(done)["run-the-tests"]["proof"]
    assert statuses(project)["no-step"] == "waiting"
    assert "loop merge one two " in done.err
    project.loop("merge", "one", "two").expect(0)
    assert project.files("HEAD") == ["answer", "one.txt", "todo.md", "two.txt"]


def test_commands_that_nobody_ratified_wait_and_those_ratified_at_the_terminal_do_not(project):
    project.commit({"loop.toml": f"[checks]\nmine = {json.dumps(HAS_ITS_FILE)}"})
    args = ["queue", "add", "make it", "--agent-cmd", MAKE, "--name"]
    assert "will wait for you to ratify" in project.loop(*args, "unseen").expect(0).out
    terminal = project.terminal(*args, "seen")
    terminal.wait_for(HAS_ITS_FILE)
    terminal.reply("Ratify that", "y")
    assert terminal.end() == 0
    run(project, 6, "--jobs", "1")
    assert (statuses(project), project.calls) == (
        {"unseen": "proposed", "seen": "passed"},
        ["seen"],
    )


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["--name", "taken"], "already a run or a ticket named taken"),
        (["--in-place"], "Leave out --in-place"),
        (["--after", "takn"], "Did you mean `taken`"),
        (["--from", "nowhere"], "no commit 'nowhere'"),
        (["--label", "ready"], "given twice"),
    ],
)
def test_a_refused_ticket_is_not_recorded(project, args, said):
    add(project, "taken")
    refused = project.loop("queue", "add", "do it", "--agent-cmd", MAKE, *OPTIONS, *args)
    assert said in refused.expect(2).err
    assert list(statuses(project)) == ["taken"]


def test_no_other_run_takes_a_tickets_name_and_a_deleted_run_is_not_started_again(project):
    add(project, "fix-it")
    assert project.run(FIX).expect(0).json["run"] == "fix-it-2"
    run(project, 0)
    project.loop("runs", "delete", "fix-it", "--abandon").expect(0)
    run(project, 0)
    assert (statuses(project), project.calls) == ({}, ["fix-it"])


def test_a_runs_own_agent_can_neither_add_nor_run(project, unconfined):
    tries = f"{LOOP} queue add more --agent-cmd true --check true; {LOOP} queue run"
    add(project, "a", f'(cd {project.root}; {tries}) > "$NOTES/said" 2>&1; {MAKE}')
    run(project, 0)
    assert project.note("said").count("may not use `loop queue") == 2


def test_a_detached_queue_takes_new_tickets_refuses_a_second_and_can_be_stopped(project):
    add(project, "slow", f"{MAKE}; {held('slow')}")
    project.loop("queue", "run", "--detach").expect(0)
    project.reach("slow")
    assert "running already" in project.loop("queue", "run").expect(2).err
    add(project, "late")
    until(lambda: statuses(project)["late"] == "passed")
    project.loop("queue", "stop").expect(0)
    assert (statuses(project)["slow"], project.strays()) == ("interrupted", [])
    project.release("slow")
    run(project, 0)


def test_the_machine_is_kept_awake_until_the_queue_is_killed(project):
    inhibit = 'echo "$1" > "$NOTES/awake"; shift 3; "$@"; echo . > "$NOTES/asleep"'
    project.offer("systemd-inhibit", inhibit)
    add(project, "slow", held("slow"))
    process = project.spawn("queue", "run")
    project.reach("slow")
    assert (project.note("awake"), (project.notes / "asleep").exists()) == (
        "--what=idle:sleep",
        False,
    )
    process.kill()
    project.note("asleep")


def test_an_automation_runs_the_queue_once_it_is_approved(project):
    add(project, "a")
    schedule = ["--schedule", "daily", "--scheduler", "none", "--max-cost", "3"]
    project.loop("automation", "add", "night", "--queue", *schedule).expect(0)
    project.loop("automation", "run", "night").expect(6)
    assert statuses(project) == {"a": "queued"}
    project.person("automation", "approve", "night").expect(0)
    assert "$3.00" in project.loop("automation", "run", "night").expect(0).out
    assert statuses(project) == {"a": "passed"}


def test_the_name_of_a_queued_ticket_never_opens_another_run(project):
    add(project, "tax-docs")
    assert "ticket tax-docs is queued" in project.loop("status", "tax").expect(2).err
    run(project, 0)
    add(project, "tax")
    for command in ("status", "diff", "stop", "merge"):
        assert "ticket tax is queued" in project.loop(command, "tax").expect(2).err
    assert "tax-docs" in project.loop("status", "ta").expect(0).out


def test_a_ticket_is_left_to_the_queue_while_that_runs(project):
    add(project, "asks", answering(question="Which?"))
    add(project, "slow", f"{held('slow')}; {MAKE}")
    process = project.spawn("queue", "run", "--jobs", "1")
    project.reach("slow")
    status = project.loop("status", "asks").expect(0).out
    answered = project.person("resolve", "g1", "continue", "--run", "asks", "--note", "This.")
    for said in (status, answered.expect(0).out):
        assert "loop queue report" in said
        assert "loop resume" not in said
    project.release("slow")
    project.finish(process).expect(6)
    assert "loop resume asks" in project.loop("status", "asks").expect(0).out


def test_a_refused_removal_names_the_whole_chain(project):
    add(project, "a")
    add(project, "b", MAKE, "--after", "a")
    add(project, "c", MAKE, "--after", "b")
    assert "loop queue remove a b c" in project.loop("queue", "remove", "a").expect(2).err
    project.loop("queue", "remove", "a", "b", "c").expect(0)


@pytest.mark.parametrize("more", [(), ("--yes",)])
def test_adding_a_task_file_shows_the_commands_that_it_brings(project, more):
    plan = "# Plan\n\n## Validation Commands\n- `test -e taxed`\n\n### Task 1: Tax\n- [ ] add it\n"
    project.write({"plan.md": plan})
    added = project.loop("queue", "add", "--plan", "plan.md", "--agent-cmd", MAKE, *more)
    assert "test -e taxed" in added.expect(0).out


def test_the_tickets_after_a_skipped_one_go_on_from_those_before_it(project):
    add(project, "a")
    add(project, "b", f"echo 1 > half; {answering(blocked='No way.')}", "--after", "a")
    add(project, "c", MAKE, "--after", "b")
    run(project, 6)
    skipped = project.person("piece", "skip", "main", "--run", "b").expect(0)
    assert "repair piece" not in skipped.out
    assert "a person skipped it" in by_name(run(project, 1))["b"]["why"]
    assert statuses(project) == {"a": "passed", "b": "stopped", "c": "passed"}
    project.loop("merge", "c", "a").expect(0)
    assert project.files("HEAD") == ["a.txt", "answer", "c.txt"]
