"""How a person and their project have set Claude Code up: its login, and its instructions."""

import json
import os
import posixpath
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from loopwright.agents.base import Json, home, part_of
from loopwright.agents.clouds import BEDROCK, FOUNDRY, VERTEX, Cloud
from loopwright.project.agent_files import AgentFiles, text_or_nothing

SHARED = ".claude/settings.json"
LOCAL = ".claude/settings.local.json"
CLOUDS = {
    "CLAUDE_CODE_USE_BEDROCK": BEDROCK,
    "CLAUDE_CODE_USE_MANTLE": BEDROCK,
    "CLAUDE_CODE_USE_ANTHROPIC_AWS": BEDROCK._replace(payer="your AWS account"),
    "CLAUDE_CODE_USE_VERTEX": VERTEX,
    "CLAUDE_CODE_USE_FOUNDRY": FOUNDRY,
}
_MANAGED = ("/etc/claude-code", "/Library/Application Support/ClaudeCode")
LOGIN_COMMANDS = ("apiKeyHelper", "awsAuthRefresh", "awsCredentialExport", "gcpAuthRefresh")
# A word of a command that may be a path from the project's root.
WORD = re.compile(
    r"""(?<![^\s"';&|(])(?:\$\{?CLAUDE_PROJECT_DIR\}?/|\./)?(?P<path>[\w.][\w./-]*)"""
)
_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
_IMPORT = re.compile(r"(?<!\S)@([\w~./-]*\w)")
MAX_INSTRUCTION_FILES = 100


def config_folder(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home(env) / ".claude")


def state_file(env: Mapping[str, str]) -> Path:
    return Path(env.get("CLAUDE_CONFIG_DIR") or home(env), ".claude.json")


def projects_login(files: AgentFiles) -> Json:
    """Return the project's settings that bear on logging in. Its hooks are not among them."""
    return _login_in([files.shared(SHARED), files.shared(LOCAL), files.personal(LOCAL)], {})


def login(files: AgentFiles, env: Mapping[str, str], *, only_own: bool = False) -> Json:
    """Return how it will log in, by all its settings. Their `env` lies over the process's."""
    return _login_in(_all_settings(files, env, only_own=only_own), env)


def rules_to_ask_about(files: AgentFiles, env: Mapping[str, str]) -> list[str]:
    """Return the permission rules for which a person wants to be asked."""
    permissions = (part_of(_object(text), "permissions") for text in _all_settings(files, env))
    lists = (one["ask"] for one in permissions if isinstance(one.get("ask"), list))
    return [rule for rules in lists for rule in rules if isinstance(rule, str)]


def _all_settings(
    files: AgentFiles, env: Mapping[str, str], *, only_own: bool = False
) -> list[str]:
    """Return the text of each file. A later one wins."""
    shared = [] if only_own else [files.shared(SHARED), files.shared(LOCAL)]
    managed = [Path(folder, "managed-settings.json") for folder in _MANAGED]
    texts = [text_or_nothing(config_folder(env) / "settings.json"), *shared, files.personal(LOCAL)]
    return [*texts, *map(text_or_nothing, managed)]


def cloud_of(settings: Json) -> Cloud | None:
    for name, cloud in CLOUDS.items():
        if str(settings["env"].get(name)).lower() in ("1", "true", "yes", "on"):
            return cloud
    return None


def servers_of_the_checkout(files: AgentFiles, env: Mapping[str, str]) -> Json:
    """Return the MCP servers that were added for the checkout's path, which no worktree has."""
    projects = part_of(_object(text_or_nothing(state_file(env))), "projects")
    return part_of(part_of(projects, str(files.root)), "mcpServers")


def bases_instructions(files: AgentFiles) -> str:
    """Return what Claude Code would load at the root of the base."""
    paths = [path for path in ("CLAUDE.md", ".claude/CLAUDE.md") if files.shared(path)]
    rules = [path for path in files.shared_under(".claude/rules") if path.endswith(".md")]
    return "\n\n".join(_with_imports([*(paths or ["AGENTS.md"]), *rules], files.shared))


def personal_instructions(files: AgentFiles) -> str:
    def read(path: str) -> str:
        return files.personal(os.path.expanduser(path)) or files.shared(path)

    if not files.personal("CLAUDE.local.md"):
        return ""
    return "\n\n".join(_with_imports(["CLAUDE.local.md"], read))


def _with_imports(paths: list[str], read: Callable[[str], str]) -> Iterator[str]:
    """Yield each file under a heading, and then those that they name as `@PATH`."""
    found = 0
    for path in paths:
        if found < MAX_INSTRUCTION_FILES and (text := read(path).strip()):
            found += 1
            yield f"# The project's instructions, from {path}\n\n{text}"
            for name in _IMPORT.findall(_CODE.sub("", text)):
                if not name.startswith("~"):
                    name = posixpath.normpath(posixpath.join(path, "..", name))
                if name not in paths:
                    paths.append(name)


def _login_in(texts: list[str], env: Mapping[str, str]) -> Json:
    merged: Json = {"env": dict(env)}
    for settings in map(_object, texts):
        merged |= {
            key: settings[key] for key in LOGIN_COMMANDS if isinstance(settings.get(key), str)
        }
        merged["env"] |= part_of(settings, "env")
    return merged


def _object(text: str) -> Json:
    """Claude Code ignores a file that it cannot read, so we do."""
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(text), dict):
            return value
    return {}
