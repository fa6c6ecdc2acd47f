"""A broken set-up is named by `doctor` and by a run, before a token is spent."""

import json
import subprocess
from pathlib import Path

import pytest

from support.clis import DONE, args, scripted, shell, tool
from support.programs import ambient, oldest_tool
from support.project import CHECK, FIX, until

pytestmark = pytest.mark.slow
CONFIG = "../home/.config/loopwright/config.toml"


def findings(project, code):
    found = project.loop("doctor", "--json").expect(code).json["findings"]
    return {finding["subject"]: f"{finding['status']}: {finding['detail']}" for finding in found}


def with_no_namespaces(project):
    """As in Docker, or under AppArmor."""
    outer = ["--unshare-user", "--disable-userns", "--uid", "1000", "--dev-bind", "/", "/", "--"]
    project.prefix = [ambient("bwrap"), *outer]


def test_doctor_starts_each_agent_and_gives_the_payer_the_limit_and_the_disk(project):
    with scripted(project, "claude", [DONE]) as claude, scripted(project, "codex", [DONE]) as codex:
        found = findings(project, 0)
    assert claude.served == codex.served == 0
    assert found["claude"].startswith("ok: ready, billed to the API key in ANTHROPIC_API_KEY")
    assert ("version 2." in found["claude"], "reports no cost" in found["codex"]) == (True, True)
    assert "no cost limit" in found["budget"]
    assert "the store takes 0 MB" in found["disk"]
    project.write({"loop.toml": '[budget]\ncost = "$5"', "../state/big": b"x" * (3 << 20)})
    found = findings(project, 0)
    assert (found["budget"][:3], "takes 3 MB" in found["disk"]) == ("ok:", True)
    assert project.git("status", "--short") == "?? loop.toml"


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_an_agent_that_dies_at_start_up_is_exit_7_and_uses_no_attempt(project, agent):
    project.write({CONFIG: f'agent = "{agent}"\n[agents.{agent}]\nargs = "--bogus"'})
    with scripted(project, agent, [shell(agent, FIX), DONE]) as model:
        assert "--bogus" in findings(project, 7)[agent]
        run = project.loop(*args(agent)).expect(7)
        assert "died at start-up" in run.json["error"]
        assert "'--bogus'" in run.json["error"]
        assert ([attempt["ending"] for attempt in run.attempts], model.served) == ([None], 0)
        project.write({CONFIG: ""})
        assert len(project.loop("resume", "--json").expect(0).attempts) == 1


@pytest.mark.parametrize(
    ("files", "unset", "said"),
    [
        ({CONFIG: '[agents.codex]\nargs = "--search"'}, "", "unexpected argument '--search'"),
        ({}, "SCRIPTED_KEY", "needs SCRIPTED_KEY"),
        (
            {CONFIG: '[agents.codex]\nargs = "--ephemeral"', "../home/.codex/config.toml": ""},
            "",
            "is not logged in",
        ),
    ],
)
def test_a_critic_that_is_wrongly_set_up_is_found_first(project, files, unset, said):
    with scripted(project, "codex", [DONE]):
        project.write(files)
        project.env.pop(unset, None)
        assert said in findings(project, 7)["codex"]
        assert said in project.run(FIX, "--critic", "codex").expect(7).err
    assert project.loop("runs", "--json").json == []


def test_a_damaged_state_file_of_claudes_uses_no_attempt(project):
    project.write({"../home/.claude.json": "{broken"})
    with scripted(project, "claude", [DONE]):
        assert "Fix the JSON" in findings(project, 7)["claude"]
        run = project.loop(*args("claude")).expect(7)
    assert ("Fix the JSON" in run.err, run.attempts[0]["ending"]) == (True, None)


@pytest.mark.parametrize(
    ("agent", "refused", "subject"),
    [
        ("codex", shell("codex", "rm -rf build"), "'rm -rf build'"),
        ("gemini", tool("read_file", file_path="/etc/hostname"), "/etc/hostname"),
    ],
)
def test_other_agents_denials_are_reported_on_a_pass(project, agent, refused, subject):
    with scripted(project, agent, [refused, shell(agent, FIX), DONE]):
        denials = project.loop(*args(agent)).expect(0).json["denials"]
    assert [denial["subject"] for denial in denials] == [subject]


@pytest.mark.parametrize("role", ["--critic", "--lead"])
def test_a_critic_or_lead_that_cannot_start_is_found_before_the_builder_works(project, role):
    project.offer("gemini", "echo 'SyntaxError: Invalid regular expression flags' >&2; exit 1")
    project.env["GEMINI_API_KEY"] = "dummy"
    said = project.run('touch "$NOTES/built"', role, "gemini", "--yes").expect(7).err
    assert "Invalid regular expression flags" in said
    assert "Invalid regular expression flags" in findings(project, 7)["gemini"]
    assert not (project.notes / "built").exists()


def test_doctor_says_when_only_the_sandbox_keeps_an_agent_from_starting(project):
    project.write({"../home/.ssh/needed": ""})
    project.offer("opencode", "cat ~/.ssh/needed && echo 1.0.0")
    assert "cannot start in the sandbox" in findings(project, 7)["opencode"]
    project.write({CONFIG: '[sandbox]\nread = ["~/.ssh/needed"]'})
    assert "the oldest that is known to work is 1.19.5" in findings(project, 0)["opencode"]


@pytest.mark.parametrize("is_oldest", [False, True])
def test_where_no_sandbox_can_run_codex_is_refused_with_a_remedy_that_works(project, is_oldest):
    with_no_namespaces(project)
    if is_oldest:
        project.offer("codex", oldest_tool("codex"))
    with scripted(project, "codex", [shell("codex", FIX), DONE]) as model:
        for said in (findings(project, 7)["codex"], project.loop(*args("codex")).expect(7).err):
            assert "cannot run a command in its own sandbox" in said
            assert "user namespaces" in said
        assert model.served == 0
        project.write({CONFIG: "[agents.codex]\n" + said[said.index("args = ") :].rstrip(".\n")})
        project.loop(*args("codex")).expect(0)


def test_a_codex_that_cannot_work_is_not_made_the_critic_unasked(project):
    with_no_namespaces(project)
    with scripted(project, "claude", [DONE]), scripted(project, "codex", [DONE]):
        said = project.loop("fix it", "--check", CHECK, "--agent", "claude", "--dry-run").expect(0)
    assert "by Claude Code" in said.text


def test_a_login_in_the_keyring_is_named_as_out_of_the_sandboxs_reach(project, runtime):
    project.env["DBUS_SESSION_BUS_ADDRESS"] = f"unix:path={runtime}/bus"
    address = f"--address={project.env['DBUS_SESSION_BUS_ADDRESS']}"
    project.spawn("--session", address, program=[ambient("dbus-daemon")])
    until((runtime / "bus").exists, "the bus")
    keyring = project.spawn(
        *("--foreground", "--unlock", "--components=secrets"),
        program=[ambient("gnome-keyring-daemon")],
        stdin=subprocess.PIPE,
    )
    keyring.stdin.write(b"dummy")
    keyring.stdin.close()
    ask = f"{ambient('dbus-send')} --print-reply --dest=org.freedesktop.DBus / org.freedesktop.DBus"
    until(lambda: "org.freedesktop.secrets" in project.sh(f"{ask}.ListNames").out, "the keyring")
    with scripted(project, "codex", [DONE]) as model:
        config = f'openai_base_url = "{model.url}/v1"\ncli_auth_credentials_store = "keyring"'
        project.write({"../home/.codex/config.toml": config})
        project.sh("echo dummy | codex login --with-api-key && codex login status").expect(0)
        for said in (findings(project, 7)["codex"], project.loop(*args("codex")).expect(7).err):
            assert "the sandbox hides its login" in said
            assert 'cli_auth_credentials_store = "file"' in said
    assert model.served == 0


def test_an_acp_agent_with_no_adapter_finds_its_login(project):
    """Gemini CLI under another name, behind a script that needs both kinds of login."""
    home = Path(project.env["HOME"])
    project.write({"../home/.codex/auth.json": "{}", "../home/.config/wren/login": "dummy"})
    needs = "test -s ~/.codex/auth.json && touch ~/.config/wren/refreshed || exit 1"
    project.offer("wren-acp", f"{needs}\nGEMINI_CLI_HOME=~/.config/wren exec gemini --acp")
    project.write({CONFIG: 'agent = "acp:wren-acp"'})
    with scripted(project, "gemini", [shell("gemini", FIX), DONE]) as model:
        (home / ".gemini").rename(home / ".config/wren/.gemini")
        project.env |= {"GEMINI_CLI_TRUST_WORKSPACE": "true", "GEMINI_CLI_NO_RELAUNCH": "true"}
        assert (findings(project, 0)["acp"], model.served) == ("ok: ready", 0)
        project.loop(*args("acp:wren-acp")).expect(0)
    (home / ".config/wren/login").unlink()
    (home / ".codex/auth.json").unlink()
    assert "cannot open a session" in findings(project, 7)["acp"]


@pytest.mark.parametrize(
    ("error", "reason", "said"),
    [
        ("usage_limit_reached", "workspace_owner_credits_depleted", "out of credits"),
        ("usage_limit_reached", "workspace_member_usage_limit_reached", "spend cap"),
        ("usage_not_included", "", "To use Codex with your ChatGPT plan"),
    ],
)
def test_codex_with_nothing_left_to_spend_uses_no_attempt(project, error, reason, said):
    headers = {"x-codex-rate-limit-reached-type": reason}
    with scripted(
        project, "codex", [{"status": 429, "error": {"type": error}, "headers": headers}]
    ):
        run = project.loop(*args("codex")).expect(7)
    assert said in run.json["error"]
    assert [attempt["ending"] for attempt in run.attempts] == [None]


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_effort_and_arguments_reach_the_model_and_a_repositorys_need_approval(project, agent):
    toml = f'[agents.{agent}]\neffort = "low"\nargs = ["--model", "claude-opus-4-6"]'
    project.commit({"loop.toml": toml})
    with scripted(project, agent, [shell(agent, FIX), DONE]) as model:
        said = project.loop(*args(agent)).expect(6).err
        assert (f"{agent} with the args --model claude-opus-4-6" in said, model.served) == (True, 0)
        project.loop("resume", "--yes").expect(0)
    sent = json.dumps([request["body"] for request in model.requests])
    assert ('"effort": "low"' in sent, '"model": "claude-opus-4-6"' in sent) == (True, True)


def test_an_agent_that_is_only_an_alias_is_named_as_one(project):
    project.write({"../home/.bashrc": "alias claude=~/.claude/local/claude\n"})
    assert "claude is an alias" in project.loop(*args("claude")).expect(7).err
    assert "it is an alias" in findings(project, 7)["claude"]
