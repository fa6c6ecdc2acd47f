"""What the conformance suite does not ask of every adapter."""

import json

import psutil
import pytest

from support.clis import DONE, args, scripted, shell
from support.project import CHECK, FIX, HANG, LOOP, alive, until

pytestmark = pytest.mark.slow
each_cli = pytest.mark.parametrize("agent", ["claude", "codex"])
each_with_tools = pytest.mark.parametrize("agent", ["claude", "codex", "gemini", "opencode"])


@each_with_tools
def test_the_token_limit_stops_an_attempt_that_would_go_on(project, agent):
    costly = shell(agent, "echo 1 > answer", usage={"input": 5000})
    with scripted(project, agent, [costly, shell(agent, HANG, delay=600)]):
        run = project.loop(*args(agent, "--max-tokens", "2k")).expect(6)
    assert (run.gate["kind"], run.json["spent"]["tokens"]) == ("budget", 5020)


@each_cli
def test_cache_writes_count_and_steps_are_shown(project, agent):
    usage = {"input": 1000, "output": 10, "cache_read": 7000, "cache_write": 3}
    with scripted(project, agent, [shell(agent, FIX, usage=usage), DONE | {"usage": usage}]):
        run = project.loop(*args(agent)).expect(0)
    assert (run.json["spent"]["tokens"], FIX in run.err) == (2026, True)


def test_claudes_cost_limit_is_a_budget_stop(project):
    with scripted(project, "claude", [shell("claude", "echo 1 >> answer", usage={"input": 50000})]):
        run = project.loop(*args("claude", "--max-cost", "0.01")).expect(6)
    assert (run.gate["kind"], run.attempts[0]["ending"]) == ("budget", "budget")


@each_cli
def test_kill_9_leaves_nothing_of_the_agent(project, agent):
    with scripted(project, agent, [shell(agent, f"touch began; {HANG}"), DONE | {"delay": 600}]):
        process = project.spawn(*args(agent))
        until(lambda: list(project.root.parent.glob("state/*/*/runs/*/trees/*/began")))
        family = [child.pid for child in psutil.Process(process.pid).children(recursive=True)]
        process.kill()
        process.wait()
        until(lambda: not any(map(alive, family)), "the agent to end")
    assert len(family) >= 3


@each_cli
def test_a_goal_of_1_mb_reaches_the_model_whole(project, agent):
    goal = " ".join(f"w{n:06}" for n in range(125_001))
    with scripted(project, agent, [shell(agent, FIX), DONE]) as model:
        project.loop(*args(agent)[1:], "--model", "sonnet[1m]", stdin=goal.encode()).expect(0)
    assert goal in json.dumps(model.requests[0])


@each_with_tools
def test_a_builder_can_ask_through_the_result_file(project, agent):
    ask = shell(agent, 'echo \'{"question": "Why?"}\' > "$LOOP_RESULT_FILE"')
    with scripted(project, agent, [ask, DONE]):
        assert project.loop(*args(agent)).expect(6).gate["kind"] == "question"


def test_loop_works_from_inside_claude_code(project):
    inner = f"{LOOP} 'fix it' --check 'grep 42 answer' --agent claude --critic none"
    with scripted(project, "claude", [shell("claude", inner), shell("claude", FIX), DONE]):
        project.sh("echo go | claude -p --allowedTools Bash").expect(0)
    assert project.state()["status"] == "passed"


@each_cli
def test_a_logged_out_cli_is_exit_7(project, agent):
    with scripted(project, agent, [{"status": 401}]) as model:
        project.env.pop("ANTHROPIC_API_KEY", None)
        project.write({"../home/.codex/config.toml": f'openai_base_url = "{model.url}/v1"'})
        assert f"{agent}: not logged in" in project.loop("fix it", "--check", CHECK).expect(7).err
        assert "login" in project.loop(*args(agent)).expect(7).err


def test_a_note_interrupts_claude_and_its_conversation_reopens_from_a_takeover(project):
    def begun(name):
        return lambda: list(project.root.parent.glob(f"state/*/*/runs/*/trees/*/{name}"))

    turns = [shell("claude", f"touch {name}; {HANG}") for name in ("first", "second")]
    with scripted(project, "claude", [*turns, {"text": "I was on the second."}]) as model:
        process = project.spawn(*args("claude"))
        until(begun("first"))
        project.person("note", "Write bonjour", "--now").expect(0)
        until(begun("second"))
        assert "Write bonjour" in json.dumps(model.requests[-1])
        project.person("takeover", "--json").expect(0)
        reopen = project.loop("piece", "show", "main", "--json").json["reopen"].rpartition("&& ")[2]
        project.finish(process).expect(6)
        project.offer("myshell", f"echo 'Where were you?' | {reopen} -p; {FIX}")
        said = project.person("takeover", env={"SHELL": "myshell"}).expect(0).out
        assert (reopen in said, "I was on the second." in said) == (True, True)
        assert "touch second" in json.dumps(model.requests[-1])
        run = project.person("handback", "--json").expect(0)
    assert [attempt["ending"] for attempt in run.attempts] == ["interrupted", "interrupted", "done"]
    assert project.files(run.json["head"]) == ["answer", "first", "second"]
