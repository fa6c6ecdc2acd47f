import json

import psutil
import pytest

from support.clis import scripted, shell
from support.project import CHECK, FIX, HANG, LOOP, alive, until

pytestmark = pytest.mark.slow
each_cli = pytest.mark.parametrize("agent", ["claude", "codex"])
DONE = {"text": "Done."}


def args(agent, *more):
    return ["fix it", "--check", CHECK, "--agent", agent, "--json", "--critic", "none", *more]


@each_cli
def test_a_fix_on_the_second_attempt_with_exact_token_counts(project, agent):
    usages = [
        {"input": 1000 * n, "output": 10 * n, "cache_read": 7000, "cache_write": n}
        for n in (1, 2, 3, 4)
    ]
    turns = [shell(agent, "echo 41.5 > answer"), DONE, shell(agent, FIX), DONE]
    with scripted(
        project, agent, [t | {"usage": u} for t, u in zip(turns, usages, strict=True)]
    ) as model:
        run = project.loop(*args(agent)).expect(0)
    assert [attempt["verdicts"][0]["result"] for attempt in run.attempts] == ["fail", "pass"]
    assert (run.json["spent"]["tokens"], run.json["spent"]["cacheReads"]) == (10110, 28000)
    assert (run.json["spent"]["costUsd"] is not None) == (agent == "claude")
    assert "after attempt 1:\\n```\\n41.5" in json.dumps(model.requests[2])
    assert FIX in run.err


@each_cli
def test_a_401_is_exit_7_and_uses_no_attempt(project, agent):
    error = {"type": "authentication_error", "message": "invalid key"}
    with scripted(project, agent, [{"status": 401, "error": error}]) as model:
        run = project.loop(*args(agent)).expect(7)
    assert "login" in run.err
    assert [attempt["ending"] for attempt in run.attempts] == [None]
    assert len(model.requests) <= 3


@each_cli
def test_a_429_is_waited_out_and_uses_no_attempt(project, agent):
    error = {"type": "rate_limit_error", "message": "slow down"}
    limited = {"status": 429, "error": error, "times": 3 if agent == "claude" else 1}
    with scripted(project, agent, [limited, shell(agent, FIX), DONE]):
        run = project.loop(*args(agent, "--attempts", "1")).expect(0)
    assert "rate limit, waiting until" in run.err


@each_cli
def test_the_token_limit_stops_an_attempt_that_would_go_on(project, agent):
    costly = shell(agent, "echo 1 > answer", usage={"input": 5000})
    with scripted(project, agent, [costly, shell(agent, HANG, delay=600)]):
        run = project.loop(*args(agent, "--max-tokens", "2k")).expect(6)
    assert (run.gate["kind"], run.json["spent"]["tokens"]) == ("budget", 5020)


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


@each_cli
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
