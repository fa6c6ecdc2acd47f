"""The real agent CLIs, with a fresh home, a dummy key and the scripted model."""

from contextlib import contextmanager

from support.model_server import serve
from support.programs import ambient, node_tool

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


def shell(agent, command, **turn):
    """A turn in which the model runs a command."""
    name, key = ("Bash", "command") if agent == "claude" else ("exec_command", "cmd")
    return {"tools": [{"name": name, "input": {key: command}}], **turn}


@contextmanager
def scripted(project, agent, turns):
    project.offer(agent, node_tool(agent))
    if not (project.root.parent / "bin/node").exists():
        project.offer("node", ambient("node"))
    with serve({"turns": turns}) as server:
        if agent == "codex":
            project.write({"../home/.codex/config.toml": CODEX_CONFIG.format(url=server.url)})
            project.env["SCRIPTED_KEY"] = "dummy"
        else:
            project.env.update(
                ANTHROPIC_BASE_URL=server.url,
                ANTHROPIC_API_KEY="dummy",
                CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC="1",
                DISABLE_TELEMETRY="1",
                DISABLE_AUTOUPDATER="1",
            )
        yield server
