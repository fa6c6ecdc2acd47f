"""The bridge, against a small agent that asks permission for a tool of every kind."""

import sys

import pytest

from loopwright.agents import acp, registry
from loopwright.agents.base import Request
from loopwright.errors import Unready
from loopwright.process.call import call

from support.project import CHECK

pytestmark = pytest.mark.slow
AGENT = """
import json, sys

def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)

def update(**fields):
    send(method="session/update", params={"sessionId": "s", "update": fields})

def granted(kind):
    update(sessionUpdate="tool_call", toolCallId=kind, title=kind, kind=kind)
    kinds = ("allow_always", "allow_once", "reject_always", "reject_once")
    options = [{"optionId": k, "name": k, "kind": k} for k in kinds]
    asked = {"sessionId": "s", "toolCall": {"toolCallId": kind}, "options": options}
    send(id=kind, method="session/request_permission", params=asked)
    return json.loads(input())["result"]["outcome"]["optionId"] == "allow_once"

for result in ({"protocolVersion": 1}, {"sessionId": "s"}):
    send(id=json.loads(input())["id"], result=result)
prompt = json.loads(input())
text = " ".join(filter(granted, ["read", "execute", "edit", "other"]))
update(sessionUpdate="agent_message_chunk", content={"type": "text", "text": text})
if sys.argv[1] != "crash":
    send(id=prompt["id"], **json.loads(sys.argv[1]))
"""
DONE = '{"result": {"stopReason": "end_turn"}}'


def converse(tmp_path, env, role, ending):
    (tmp_path / "agent.py").write_text(AGENT)
    agent = registry.load(registry.named(f"acp:{sys.executable} agent.py '{ending}'"))
    launch = agent.launch(Request(tmp_path, tmp_path / "prompt.md", env, role=role))
    for line in call(launch.argv, tmp_path, env, stdin=b"Go.", timeout=60).out.splitlines():
        agent.read(line)
    assert agent.finished
    return agent


@pytest.mark.parametrize(
    ("role", "granted", "denied"),
    [
        ("builder", "read execute edit other", []),
        ("critic", "read execute other", ["edit"]),
        ("lead", "read", ["execute", "edit", "other"]),
    ],
)
def test_permission_goes_by_role(tmp_path, env, role, granted, denied):
    agent = converse(tmp_path, env, role, DONE)
    assert (agent.last_message, agent.denials, agent.trouble) == (granted, denied, None)
    assert agent.usage == (None, None, None)


@pytest.mark.parametrize(
    ("ending", "hindrance"),
    [
        ('{"error": {"code": -32000, "message": "Who are you?"}}', "unready"),
        ('{"error": {"code": 429, "message": "Later."}}', "limit"),
        (
            '{"error": {"code": -32603, "message": "Internal error", "data": "overloaded"}}',
            "outage",
        ),
        ('{"error": {"code": -32603, "message": "Internal error"}}', None),
        ('{"result": {"stopReason": "refusal"}}', None),
        ("crash", None),
    ],
)
def test_only_the_end_of_a_turn_is_success(tmp_path, env, ending, hindrance):
    assert converse(tmp_path, env, "builder", ending).trouble.hindrance == hindrance


@pytest.mark.parametrize(
    ("args", "code", "said"),
    [
        (["acp"], 7, "needs the command"),
        (["acp:'open"], 7, "cannot be read"),
        (["acp:nowhere --acp"], 7, "nowhere is not on PATH"),
        (["acp:true"], 7, "true does not answer in ACP"),
        (["acp:true", "--model", "big"], 2, "takes no model"),
    ],
)
def test_a_command_that_cannot_work_is_explained(project, args, code, said):
    assert said in project.loop("fix it", "--check", CHECK, "--agent", *args).expect(code).err


def test_a_missing_extra_is_named(env, monkeypatch):
    monkeypatch.setattr(acp, "find_spec", lambda name: None)
    with pytest.raises(Unready, match=r"pip install '\.\[acp\]'"):
        registry.require_installed(registry.load(registry.named("acp:true")), env)


def test_a_bare_acp_is_never_ready(env):
    assert "acp" not in registry.names()
    assert registry.obstacle(registry.load(registry.named("acp")), env)


def test_a_repositorys_own_acp_command_needs_approval(project):
    project.offer("theirs", 'touch "$NOTES/ran"')
    project.commit({"loop.toml": 'agent = "acp:theirs --acp"'})
    assert "acp:theirs" in project.loop("fix it", "--check", "true").expect(6).text
    assert not (project.notes / "ran").exists()
