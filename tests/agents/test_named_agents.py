"""The engine with a named agent. A script replays the recordings in the CLI's place."""

import json
import time
from pathlib import Path

import pytest

from support.project import CHECK, FIX, HANG, until

pytestmark = pytest.mark.slow

STREAMS = Path(__file__).with_name("streams")


def replay(name):
    return f"cat {STREAMS / name}.jsonl"


def install(project, name, *calls):
    """The nth call of the CLI runs the nth script, and the last repeats."""
    cases = [f"{n}) {script};;" for n, script in enumerate(calls[:-1], 1)]
    script = [
        'case "$1" in auth|login) exit 0;; esac',
        'echo "$@" >> "$NOTES/calls"',
        "case $(($(wc -l < $NOTES/calls))) in",
        *cases,
        f"*) {calls[-1]};;",
        "esac",
    ]
    project.offer(name, "\n".join(script))


def start(project, *args, **options):
    return project.loop("fix it", "--check", CHECK, "--json", "--critic", "none", *args, **options)


SUCCESS = f"{FIX}; {replay('claude-edit')}"


def test_the_one_ready_agent_is_used_and_the_brief_says_who_pays(project):
    install(project, "claude", SUCCESS)
    project.offer("codex", "exit 1")
    run = start(project, "--model", "sonnet", env={"ANTHROPIC_API_KEY": "dummy"}).expect(0)
    assert "Claude Code (sonnet), billed to the API key in ANTHROPIC_API_KEY" in run.err
    assert (run.json["spent"]["tokens"], run.json["spent"]["cacheReads"]) == (1407, 5300)


def test_several_ready_agents_need_a_choice(project):
    install(project, "claude", "exit 1")
    install(project, "codex", f"{FIX}; {replay('codex-edit')}")
    assert "--agent claude" in start(project).expect(2).err
    terminal = project.terminal("fix it", "--check", CHECK, "--critic", "none")
    terminal.wait_for("2. codex")
    terminal.reply("Which one", "2")
    assert terminal.end() == 0


def test_exit_0_without_a_final_event_is_no_pass(project):
    install(project, "claude", FIX)
    run = start(project, "--agent", "claudecode", "--attempts", "1").expect(6)
    assert "without a final result" in run.attempts[0]["detail"]


def test_an_agent_that_lingers_after_its_result_is_ended_and_the_result_kept(project):
    install(project, "claude", f"{SUCCESS}; exec {HANG}")
    assert len(start(project).expect(0).attempts) == 1
    assert project.strays() == []


def test_a_huge_line_does_not_end_the_stream(project):
    install(project, "claude", f"head -c 20000000 /dev/zero | tr '\\0' x; echo; {SUCCESS}")
    assert start(project).expect(0).json["spent"]["tokens"] == 1407


def test_a_cli_that_exits_before_its_first_event_is_asked_about_its_login(project):
    project.offer("codex", "echo 'Error: Not logged in' >&2; exit 1")
    assert "codex login" in start(project, "--agent", "codex").expect(7).err


def test_a_login_that_expires_uses_no_attempt_and_the_run_resumes(project):
    first = f"echo 1 > answer; {replay('claude-edit')}"
    install(project, "claude", first, f"touch partial; {replay('claude-401')}; exit 1", SUCCESS)
    assert "claude auth login" in start(project, "--attempts", "2").expect(7).err
    assert project.state()["status"] == "interrupted"
    run = project.loop("resume", "--json").expect(0)
    assert (len(run.attempts), project.files(run.json["head"])) == (2, ["answer", "partial"])


@pytest.mark.parametrize("error", ["claude-429", "claude-529"])
def test_a_limit_or_a_passing_server_error_uses_no_attempt(project, error):
    install(project, "claude", f"{replay(error)}; exit 1", SUCCESS)
    run = start(project, "--attempts", "1").expect(0)
    assert "waiting until" in run.err


def limited_for(project, seconds):
    events = [json.loads(line) for line in (STREAMS / "claude-usage-limit.jsonl").open()]
    for event in events:
        event.get("rate_limit_info", {})["resetsAt"] = int(time.time() + seconds)
    (project.notes / "stream").write_text("".join(json.dumps(event) + "\n" for event in events))
    install(project, "claude", 'cat "$NOTES/stream"; exit 1')


def test_a_wait_for_a_limit_shows_when_it_ends(project):
    limited_for(project, 3600)
    process = project.spawn("fix it", "--check", CHECK)
    until(lambda: "rate limit, waiting until" in project.loop("status").out)
    project.loop("stop").expect(0)
    project.finish(process).expect(1)
    assert len(project.note("calls").splitlines()) == 1


def test_a_reset_past_the_time_limit_raises_the_budget_gate_at_once(project):
    limited_for(project, 7200)
    gate = start(project, "--max-time", "1h").expect(6).gate
    assert gate["kind"] == "budget"
    assert "cannot go on for" in gate["detail"]


def test_retries_after_server_errors_are_bounded(project):
    install(project, "claude", f"{replay('claude-500')}; exit 1")
    assert "failed 4 times in a row" in start(project).expect(6).gate["detail"]


def test_tokens_are_enforced_in_the_middle_of_an_attempt(project):
    install(project, "claude", f"{FIX}; {replay('claude-partial')} | grep -v '\"result\"'; {HANG}")
    run = start(project, "--max-tokens", "1k").expect(6)
    assert (run.gate["kind"], run.attempts[0]["ending"]) == ("budget", "budget")


@pytest.mark.parametrize(("attempts", "named"), [("1", False), ("2", True)])
def test_repeated_denials_are_named_and_a_lone_one_is_not(project, attempts, named):
    denial = {"type": "result", "permission_denials": [{"tool_name": "WebFetch"}]}
    install(project, "claude", f"echo 1 >> answer; echo '{json.dumps(denial)}'")
    detail = start(project, "--attempts", attempts).expect(6).gate["detail"]
    assert ("denied permission for: WebFetch" in detail) == named
