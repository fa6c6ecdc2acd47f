"""The real agent CLIs, with a fresh home, a dummy key and the scripted model."""

import json
from contextlib import contextmanager
from pathlib import Path

from loopwright.conformance.model_server import serve

from support.programs import ROOT, ambient, missing, node_tool
from support.project import CHECK

CODEX_CONFIG = """\
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
[model_providers.scripted]
name = "scripted"
base_url = "{url}/v1"
env_key = "SCRIPTED_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
SHELLS = {
    "claude": ("Bash", "command"),
    "codex": ("exec_command", "cmd"),
    "gemini": ("run_shell_command", "command"),
    "opencode": ("bash", "command"),
}


DONE = {"text": "Done."}


def args(agent, *more):
    return ["fix it", "--check", CHECK, "--agent", agent, "--json", "--critic", "none", *more]


def tool(name, **arguments):
    return {"tools": [{"name": name, "input": arguments}]}


def shell(agent, command, **turn):
    """A turn in which the model runs a command."""
    name, key = SHELLS[agent]
    return tool(name, **{key: command}) | turn


def programs(agent):
    if agent != "aider":
        return {agent: node_tool(agent), "node": ambient("node")}
    path = ROOT / ".tools/aider/bin/aider"
    return {agent: path if path.exists() else missing("aider (make tools)")}


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content))


def connect(agent, url, home):
    """Returns the variables. Telemetry, update checks and downloads are turned off."""
    match agent:
        case "claude":
            return {
                "ANTHROPIC_BASE_URL": url,
                "ANTHROPIC_API_KEY": "dummy",
                "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
                "DISABLE_TELEMETRY": "1",
                "DISABLE_AUTOUPDATER": "1",
            }
        case "codex":
            put(home / ".codex/config.toml", CODEX_CONFIG.format(url=url))
            return {"SCRIPTED_KEY": "dummy"}
        case "gemini":
            settings = {
                "security": {"auth": {"selectedType": "gemini-api-key"}},
                "privacy": {"usageStatisticsEnabled": False},
                "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
                # By default it asks one model which other to use.
                "model": {"name": "gemini-2.5-pro"},
            }
            put(home / ".gemini/settings.json", settings)
            return {"GOOGLE_GEMINI_BASE_URL": url, "GEMINI_API_KEY": "dummy"}
        case "opencode":
            provider = {"anthropic": {"options": {"baseURL": f"{url}/v1", "apiKey": "dummy"}}}
            config = {"model": "anthropic/claude-sonnet-4-5", "provider": provider}
            return {
                "OPENCODE_CONFIG_CONTENT": json.dumps(config),
                "OPENCODE_DISABLE_MODELS_FETCH": "1",
                "OPENCODE_DISABLE_AUTOUPDATE": "1",
                "OPENCODE_DISABLE_LSP_DOWNLOAD": "1",
                "npm_config_offline": "true",
            }
        case "aider":
            # It downloads a price list unless it has a fresh one that is not empty.
            put(home / ".aider/caches/model_prices_and_context_window.json", {"none": {}})
            return {
                "OPENAI_API_BASE": f"{url}/v1",
                "OPENAI_API_KEY": "dummy",
                "AIDER_MODEL": "openai/gpt-4o",
                "AIDER_EDIT_FORMAT": "whole",
                "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            }


@contextmanager
def scripted(project, agent, turns):
    for name, path in programs(agent).items():
        if not (project.root.parent / "bin" / name).exists():
            project.offer(name, path)
    with serve({"turns": turns}) as server:
        project.env.update(connect(agent, server.url, Path(project.env["HOME"])))
        yield server
