import json

import pytest

from support.clis import scripted, shell
from support.programs import ambient
from support.project import CHECK, FIX, answering
from support.team import critic, plan

pytestmark = pytest.mark.slow
DONE = {"text": "Done."}
PASS = {"text": json.dumps({"criteria": {"goal": "pass"}, "evidence": {"goal": "I read it."}})}


def vandalism(agent, project):
    if agent == "codex":
        return shell(agent, "echo 0 > answer; touch by-them")
    write = {"name": "Write", "input": {"file_path": str(project.root / "by-them"), "content": "x"}}
    return {"tools": [write, *shell(agent, "echo 0 > answer; touch by-them")["tools"]]}


@pytest.mark.parametrize(("builder", "other"), [("claude", "codex"), ("codex", "claude")])
def test_a_lead_two_builders_and_a_critic(project, builder, other):
    written = json.dumps(plan("a", {"pieceId": "b", "deps": ["a"]}))
    draft = {"text": f"Here it is:\n```json\n{written}\n```"}
    building = [shell(builder, f"{FIX}; touch $LOOP_PIECE"), DONE] * 2
    judging = [vandalism(other, project), draft, vandalism(other, project), PASS]
    with scripted(project, builder, building), scripted(project, other, judging) as theirs:
        args = ["build it", "--check", CHECK, "--agent", builder, "--lead", other, "--split"]
        run = project.loop(*args, "--yes", "--json").expect(0).json
    assert run["plan"]["sections"]["models"]["roles"]["critic"] == other
    assert "You are a critic" in json.dumps(theirs.requests[2])
    assert {verdict["criterion"]: verdict["result"] for verdict in run["headVerdicts"]}[
        "goal"
    ] == "pass"
    assert project.files(run["head"]) == ["a", "answer", "b"]
    assert (project.git("show", f"{run['head']}:answer"), project.git("status", "-s")) == ("42", "")
    assert builder in project.loop("piece", "show", "a", "--json").json["reopen"]


def test_a_limit_on_the_critic_retries_only_the_critic(project):
    limited = {"status": 429, "error": {"type": "rate_limit_error", "message": "slow"}, "times": 3}
    with scripted(project, "claude", [shell("claude", FIX), DONE, limited, PASS]):
        run = project.loop("fix it", "--check", CHECK, "--agent", "claude", "--json").expect(0)
    assert (len(run.attempts), "claude is held up" in run.err) == (1, True)


def test_from_an_empty_folder_to_a_node_project_with_a_dependency(folder, index_settings):
    for program in ("node", "npm"):
        folder.offer(program, ambient(program))
    ambient("bwrap")
    folder.env.update(index_settings, npm_config_update_notifier="false")
    criteria = [
        {"id": "tests", "command": "npm test"},
        {"id": "real", "detail": "The tests are real."},
    ]
    draft = plan(criteria=criteria, setup={"command": "npm install --no-audit --no-fund"})
    test = "require('node:test')('five', () => require('assert')(require('is-number')(5)))"
    agent = f"""
    echo '{{"scripts": {{"test": "node --test"}}}}' > package.json
    echo "{test}" > a.test.js
    npm install --no-audit --no-fund is-number@7.0.0
    """
    args = ["--lead-cmd", answering(**draft), "--critic-cmd", critic("npm test"), "--yes"]
    run = folder.run(agent, *args, check=None).expect(0).json
    assert run["sandbox"] == [
        {"applied": True, "why": None, "ownLoopback": True, "whyShared": None}
    ]
    assert folder.files(run["head"]) == ["a.test.js", "package-lock.json", "package.json"]
