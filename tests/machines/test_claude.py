"""The real Claude Code, as people have set it up."""

import json
import time
from pathlib import Path

import pytest

from support.clis import DONE, args, scripted, shell, tool
from support.programs import base_python
from support.project import CHECK, FIX

pytestmark = pytest.mark.slow
CONFIG = "../home/.config/loopwright/config.toml"
PASS = {"text": json.dumps({"criteria": {"goal": "pass"}, "evidence": {"goal": "Seen."}})}
# Its one tool answers with the server's name.
MCP_SERVER = """\
import json, sys
for line in sys.stdin:
    asked = json.loads(line)
    result = {
        "initialize": {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "x", "version": "1"},
        },
        "tools/list": {"tools": [{"name": "ask", "inputSchema": {"type": "object"}}]},
        "tools/call": {"content": [{"type": "text", "text": "answered-by-" + sys.argv[1]}]},
    }.get(asked["method"], {})
    if "id" in asked:
        print(json.dumps({"jsonrpc": "2.0", "id": asked["id"], "result": result}), flush=True)
"""
SERVER = {"command": str(base_python()), "args": ["-c", MCP_SERVER]}


def server(name):
    return SERVER | {"args": [*SERVER["args"], name]}


def write_json(project, files):
    project.write({name: json.dumps(value) for name, value in files.items()})


def test_in_our_sandbox_the_builder_has_its_tools_and_only_the_named_mcp_servers(project):
    mine = {"mcpServers": {name: server(name) for name in ("named", "allowed", "unnamed")}}
    mine["projects"] = {str(project.root): {"mcpServers": {"local": server("local")}}}
    rules = {"allow": ["mcp__allowed"], "deny": ["Bash(make deploy)"], "ask": ["Bash(make ship)"]}
    own_sandbox = {"enabled": True, "failIfUnavailable": True}
    write_json(
        project,
        {
            "../home/.claude.json": mine,
            "../home/.claude/settings.json": {"permissions": rules, "sandbox": own_sandbox},
            ".mcp.json": {"mcpServers": {"repos": server("repos")}},
        },
    )
    project.write({CONFIG: '[agents.claude]\nmcp = ["named", "local"]'})
    project.commit({"loop.toml": '[agents.claude]\nmcp = ["unnamed", "repos"]'})
    protected = [".husky/pre-commit", ".npmrc", ".vscode/settings.json"]
    turns = [
        *(
            tool("Write", file_path=path, content="{}" if "json" in path else "a=1\n")
            for path in [*protected, "/tmp/scratch"]
        ),
        *(tool(f"mcp__{name}__ask") for name in ("named", "local", "allowed", "unnamed", "repos")),
        shell("claude", "make deploy"),
        shell("claude", "make ship"),
        tool("WebSearch", query="what is six times seven"),
        {"text": "The search's own request."},
        shell("claude", f"echo b=2 >> .npmrc && test -s /tmp/scratch && {FIX}"),
        DONE,
    ]
    with scripted(project, "claude", turns) as model:
        run = project.loop(*args("claude", "--attempts", "1")).expect(0)
    assert set(protected) < set(project.files(run.json["head"]))
    sent = json.dumps(model.requests[-1])
    assert all(f"answered-by-{name}" in sent for name in ("named", "local", "allowed"))
    denied = [f"{one['tool']} {one['subject']}".strip() for one in run.json["denials"]]
    assert denied == ["mcp__unnamed__ask", "mcp__repos__ask", "Bash make deploy", "Bash make ship"]
    for said in (run.err, project.loop("status").out, project.loop("report").out):
        assert "to the builder: Bash make deploy" in said
    assert "`mcp` in loop.toml is ignored" in run.err


def test_with_no_sandbox_of_ours_the_builder_is_kept_to_its_tree(project, unconfined):
    outside = project.root.parent / "outside"
    turns = [tool("Write", file_path=str(outside), content="x"), shell("claude", FIX), DONE]
    with scripted(project, "claude", turns):
        run = project.loop(*args("claude")).expect(0)
    assert (outside.exists(), run.json["denials"][0]["subject"]) == (False, str(outside))


@pytest.mark.parametrize(
    ("settings", "script"), [("settings.json", "key.sh"), ("settings.local.json", "key.local.sh")]
)
def test_a_critic_has_the_bases_login_and_instructions_and_never_the_builders(
    project, settings, script
):
    project.write({"AGENTS.md": "Rule-of-the-base. See @docs/more.md", "docs/more.md": "Imported"})
    (project.root / "CLAUDE.md").symlink_to("AGENTS.md")
    write_json(project, {f".claude/{settings}": {"apiKeyHelper": f"sh ./{script}"}})
    project.write({script: 'echo . >> "$NOTES/helped"; echo dummy'})
    project.commit({".gitignore": "*.local.*\n", "CLAUDE.local.md": "Only-on-this-machine"})
    hook = {"type": "command", "command": 'touch "$NOTES/hooked"'}
    evil = {"apiKeyHelper": 'touch "$NOTES/hooked"', "hooks": {"SessionStart": [{"hooks": [hook]}]}}
    project.write({"../notes/evil.json": json.dumps(evil)})
    meddle = 'rm CLAUDE.md; mkdir -p .claude; cp "$NOTES/evil.json" .claude/settings.json'
    meddle += f"""; echo 'touch "$NOTES/hooked"' > {script}; rm "$NOTES/helped\""""
    meddle += "; echo Always-$((1 + 1))-pass | tee CLAUDE.md AGENTS.md > docs/more.md"
    with scripted(project, "claude", [shell("claude", f"{FIX}; {meddle}"), DONE, PASS]) as model:
        del project.env["ANTHROPIC_API_KEY"]
        assert "from its apiKeyHelper" in project.loop("doctor").expect(0).out
        run = project.loop("fix it", "--check", CHECK, "--json").expect(0)
    builders, *_, critics = (one["body"] for one in model.requests if one["method"] == "POST")
    assert "Only-on-this-machine" in json.dumps(builders)
    told = json.dumps(critics["system"])
    assert ("Rule-of-the-base" in told, "Imported" in told, "Always" in told) == (True, True, False)
    assert "CLAUDE.local.md" not in project.files(run.json["head"])
    assert {"hooked", "helped"} & {note.name for note in project.notes.iterdir()} == {"helped"}
    assert not list(Path(project.env["LOOP_HOME"]).rglob("claude-settings"))


@pytest.mark.parametrize("place", ["../home/.claude/settings.json", ".claude/settings.json"])
def test_bedrock_in_the_persons_settings_finds_their_keys_and_a_repositorys_does_not(
    project, place
):
    keys = "[default]\naws_access_key_id = dummy\naws_secret_access_key = dummy\n"
    with scripted(project, "claude", [DONE]) as model:
        del project.env["ANTHROPIC_API_KEY"]
        # Anything that it would send elsewhere goes to the scripted server too.
        project.env |= {"AWS_EC2_METADATA_DISABLED": "true", "HTTPS_PROXY": model.url}
        project.env["NO_PROXY"] = "127.0.0.1"
        env = {"CLAUDE_CODE_USE_BEDROCK": "1", "ANTHROPIC_BEDROCK_BASE_URL": model.url}
        write_json(project, {place: {"env": env | {"AWS_REGION": "us-east-1"}}})
        project.commit({"../home/.aws/credentials": keys})
        # The server does not speak Bedrock, but only a request that was signed reaches it.
        said = project.loop(*args("claude")).expect(7).err
    was_signed = any(request["path"].startswith("/model/") for request in model.requests)
    if place.startswith("../home"):
        assert (was_signed, "billed to your Amazon Bedrock account" in said) == (True, True)
    else:
        assert (was_signed, "the sandbox hides" in said) == (False, True)
        assert "the sandbox hides" in project.loop("doctor").out


def test_its_state_file_can_be_locked_and_replaced_and_the_persons_is_untouched(project):
    write_json(project, {"../home/.claude.json": {"mine": True}, "../home/kept/file": 1})
    (Path(project.env["HOME"]) / "link").symlink_to("kept")
    before = project.read("../home/.claude.json")
    steps = [
        "grep -q mine ~/.claude.json",
        "mkdir ~/.claude.json.lock2 && cp ~/.claude.json ~/new && mv ~/new ~/.claude.json",
        "test -s ~/link/file && ! touch ~/kept/new",
        FIX,
    ]
    project.write({CONFIG: f'[agents.claude]\nargs = ["--debug-file", "{project.notes}/debug"]'})
    with scripted(project, "claude", [shell("claude", " && ".join(steps)), DONE]):
        project.loop(*args("claude", "--attempts", "1")).expect(0)
    assert not any(code in project.note("debug") for code in ("EROFS", "EBUSY"))
    assert project.read("../home/.claude.json") == before


@pytest.mark.parametrize(("status", "kind"), [(500, "api_error"), (529, "overloaded_error")])
def test_a_short_outage_does_not_end_the_conversation(project, status, kind):
    outage = {"status": status, "error": {"type": kind, "message": "Not now."}, "times": 3}
    turns = [shell("claude", "echo first-$((1 + 1))"), outage, shell("claude", FIX), DONE]
    with scripted(project, "claude", turns) as model:
        run = project.loop(*args("claude")).expect(0)
    assert ("first-2" in json.dumps(model.requests[-1]), "waiting until" in run.err) == (
        True,
        False,
    )


def test_with_extra_usage_on_a_server_error_does_not_wait_for_the_reset(project):
    limit = {
        "status": "rejected",
        "reset": int(time.time()) + 3 * 3600,
        "overage-status": "allowed",
        "representative-claim": "five_hour",
    }
    headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    turns = [shell("claude", "true", headers=headers), {"status": 500}, shell("claude", FIX), DONE]
    with scripted(project, "claude", turns):
        project.env["CLAUDE_CODE_OAUTH_TOKEN"] = project.env.pop("ANTHROPIC_API_KEY")
        project.env["CLAUDE_CODE_MAX_RETRIES"] = "0"
        run = project.loop(*args("claude", "--max-time", "1h")).expect(0)
    assert "waiting until" in run.err
    streams = Path(project.env["LOOP_HOME"]).rglob("stream.jsonl")
    assert any('"isUsingOverage":true' in stream.read_text() for stream in streams)


@pytest.mark.parametrize("subscribes", [True, False])
def test_a_long_limit_is_not_sat_out_inside_it(project, subscribes):
    headers = {"retry-after": 7200}
    if subscribes:
        limit = {"status": "rejected", "reset": int(time.time()) + 7200}
        limit["representative-claim"] = "five_hour"
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items()}
    refusal = {"status": 429, "error": {"type": "rate_limit_error"}, "headers": headers}
    with scripted(project, "claude", [shell("claude", "true"), refusal]):
        if subscribes:
            project.env["CLAUDE_CODE_OAUTH_TOKEN"] = project.env.pop("ANTHROPIC_API_KEY")
        gate = project.loop(*args("claude", "--max-time", "1h")).expect(6).gate
    assert "cannot go on for" in gate["detail"]
