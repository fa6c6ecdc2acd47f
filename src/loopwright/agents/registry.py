"""Find adapters by name. Ours register in the same entry-point group as anyone's."""

import re
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from msgspec.structs import replace

from loopwright.agents.base import Agent
from loopwright.agents.command import AnyCommand
from loopwright.core.settings import AgentOption, AgentSpec
from loopwright.errors import Refused, Unready, require
from loopwright.formats.text import nearest
from loopwright.project import shell_words
from loopwright.project.agent_files import AgentFiles

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

ALIASES = {"claudecode": "claude", "claude-code": "claude"}
# Known without reading the entry points, which is slow.
_OURS = frozenset(("claude", "codex", "gemini", "opencode", "aider"))


@cache
def _registered() -> dict[str, "EntryPoint"]:
    from importlib.metadata import entry_points

    return {point.name: point for point in entry_points(group="loopwright.agents")}


def names() -> list[str]:
    """The agents that a name alone can start. `acp` is nothing without its command."""
    return sorted(_registered().keys() - {"acp"})


def named(text: str, model: str = "") -> AgentSpec:
    """Read `claude`, `claude:sonnet`, or a list with commas. `model` is that of the first."""
    # A command for ACP may hold commas, so it takes the rest of the list.
    listed, acp, command = text.partition("acp:")
    parts = [part for part in [*listed.split(","), acp + command] if part.strip()] or [text]
    return replace(_one(parts[0], model), then=tuple(_one(part, "") for part in parts[1:]))


def _one(text: str, model: str) -> AgentSpec:
    name, _, inline_model = text.strip().partition(":")
    name = ALIASES.get(name.lower(), name.lower())
    if name not in _registered():
        raise Refused(
            f"there is no agent named {name!r}.{nearest(name, names())}",
            f"Choose from {', '.join(names())} or acp:COMMAND, "
            "or run any command with --agent-cmd.",
        )
    if name == "acp" and model:
        raise Refused(
            "an ACP agent takes no model from `loop`.",
            'Put its own option in its command, as in "acp:gemini --acp --model NAME".',
        )
    return AgentSpec(name, model=model or inline_model)


def load(spec: AgentSpec, files: AgentFiles | None = None) -> Agent:
    agent = AnyCommand(spec) if spec.command else _adapter(spec)
    agent.files = files or AgentFiles()
    return agent


def _adapter(spec: AgentSpec) -> Agent:
    try:
        agent: Agent = _registered()[spec.name].load()(spec)
    except (KeyError, ImportError, AttributeError) as error:
        cause = f"the adapter for {spec.name} cannot be loaded: {error!r}."
        raise Unready(cause, "Install it again, or choose another --agent.") from error
    return agent


def check_options(options: Iterable[AgentOption]) -> None:
    """Refuse one for an agent that there is not, or that does not take it."""
    for option in options:
        place = f"[agents.{option.agent}] in the config"
        require(
            option.agent in _registered(),
            f"{place} names no agent.{nearest(option.agent, _registered())}",
            f"Choose from {', '.join(sorted(_registered()))}.",
        )
        agent = load(AgentSpec(option.agent))
        taken = agent.options
        require(
            option.key != "effort" or not agent.efforts or set(option.values) <= set(agent.efforts),
            f"{place} sets an unknown effort, {''.join(option.values)!r}.",
            f"Choose from {', '.join(agent.efforts)}.",
        )
        require(
            option.key in taken,
            f"{place} sets `{option.key}`, which that agent does not take.",
            f"It takes: {', '.join(taken)}.",
        )


def with_wrapped(agent: Agent) -> list[Agent]:
    """Return the agent, and each of ours that its command names."""
    words = _OURS.intersection(re.findall(r"\w+", agent.unknown_command))
    return [agent, *(load(AgentSpec(word), agent.files) for word in sorted(words))]


def state_of(agent: Agent, env: Mapping[str, str]) -> list[Path]:
    """Return what it must write for its login."""
    paths = [path for one in with_wrapped(agent) for path in one.state_paths(env)]
    for folder in (path for path in paths if not path.suffix):
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
    return paths


def is_installed(agent: Agent, env: Mapping[str, str]) -> bool:
    return not agent.program or bool(shutil.which(agent.program, path=env.get("PATH")))


def require_installed(agent: Agent, env: Mapping[str, str]) -> None:
    if not is_installed(agent, env):
        if explained := shell_words.explain(agent.program, "", env):
            cause = f"{agent.title} cannot start: {agent.program} {explained.cause}."
            raise Unready(cause, explained.advice)
        raise Unready(
            f"{agent.title} cannot start: {agent.program} is not on PATH.",
            f"Install it with `{agent.how_to_install}`, or choose another --agent.",
        )
    agent.check(env)


def obstacle(agent: Agent, env: Mapping[str, str]) -> str | None:
    """Why the agent is not ready and what to do about it, or None if it is."""
    if not is_installed(agent, env):
        if explained := shell_words.explain(agent.program, "", env):
            return f"it {explained.cause}. {explained.advice}"
        return f"not installed. Run `{agent.how_to_install}`."
    try:
        agent.check(env)
        return None if agent.logged_in(env) else f"not logged in. {agent.how_to_log_in}"
    except Unready as error:
        return str(error).replace("\n", " ")
