"""Choose the agent for each role."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from msgspec.structs import replace

from loopwright.agents import registry
from loopwright.app.run.readiness import Readiness
from loopwright.core.settings import AgentSpec
from loopwright.errors import Refused, Unready
from loopwright.formats.text import escape_invalid_utf8, indent
from loopwright.project.agent_files import AgentFiles
from loopwright.project.config import Config
from loopwright.project.environment import outside_agents

# Given the names of several agents that are ready, returns one.
Picker = Callable[[Sequence[str]], str]
# No other is made a critic unasked, or a builder while one of these is ready.
FIRST = ("claude", "codex")


def named_builder(agent: str, command: str, model: str, config: Config) -> AgentSpec | None:
    """The builder that the flags name, or else the config."""
    if agent and command:
        raise Refused("--agent and --agent-cmd each name the builder.", "Give one of them.")
    if not agent and not command:
        agent = config.agent
        command = config.agent_cmd
        model = model or config.model
    elif not model and ":" not in agent and agent == config.agent and not command:
        model = config.model
    if command:
        if not command.strip() or escape_invalid_utf8(command) != command:
            raise Refused("the agent's command is blank, or is not UTF-8.", "Mend --agent-cmd.")
        return AgentSpec("command", command, model)
    return registry.named(agent, model) if agent else None


def rechosen(own: AgentSpec, agent: str, command: str, model: str) -> AgentSpec | None:
    """The builder of a run that goes on. What is not named stays as it was."""
    if agent or command:
        return named_builder(agent, command, model, Config(agent=own.name, model=own.model))
    return replace(own, model=model or own.model) if own.name else None


def named_role(role: str, agent: str, command: str, model: str, otherwise: str) -> AgentSpec | None:
    if agent and command:
        raise Refused(f"--{role} and --{role}-cmd each name the {role}.", "Give one of them.")
    if command:
        return AgentSpec(f"{role} command", escape_invalid_utf8(command), model)
    name = agent or otherwise
    return registry.named(name, model) if name.lower() not in ("", "none") else None


def critic_for(
    builder: AgentSpec, agent: str, command: str, model: str, otherwise: str, readiness: Readiness
) -> AgentSpec | None:
    """Choose the critic.

    By default another vendor's agent if one is ready, as it shares fewer blind spots.
    """
    if agent or command or otherwise or builder.command or not builder.name:
        return named_role("critic", agent, command, model, otherwise)
    if builder.then:
        return replace(
            builder.then[0],
            model=model or builder.then[0].model,
            then=(*builder.then[1:], builder.choices[0]),
        )
    for name in FIRST:
        is_ready = name != builder.name and obstacle(name, readiness.agent_files) is None
        if is_ready and readiness.can_be("critic", name):
            return AgentSpec(name, model=model)
    return AgentSpec(builder.name, model=model or builder.model)


def obstacle(name: str, files: AgentFiles | None) -> str | None:
    """Return what keeps the agent from being ready, or None."""
    try:
        return registry.obstacle(registry.load(AgentSpec(name), files), outside_agents())
    except Unready as error:
        return str(error).replace("\n", " ")


def ready_builder(model: str, pick: Picker | None, readiness: Readiness | None = None) -> AgentSpec:
    files = readiness.agent_files if readiness else None
    names = registry.names()
    with ThreadPoolExecutor() as threads:
        found = dict(zip(names, threads.map(partial(obstacle, files=files), names), strict=True))
    ready = [name for name, why in found.items() if why is None]
    ready = [name for name in ready if name in FIRST] or ready
    if readiness and len(ready) > 1:  # of one alone, its own error says more
        ready = [name for name in ready if readiness.can_be("builder", name)] or ready[:1]
    if not ready:
        reasons = indent("\n".join(f"{name}: {why}" for name, why in found.items()), "  ")
        raise Unready(
            f"no coding agent is ready.\n{reasons}",
            "Set one up, or name any command with --agent-cmd. `loop demo` needs neither.",
        )
    if len(ready) == 1:
        return AgentSpec(ready[0], model=model)
    if pick is None:
        raise Refused(
            f"several agents are ready ({', '.join(ready)}), and there is no terminal to ask at.",
            f"Choose with --agent {ready[0]}, or set `agent` in loop.toml.",
        )
    return AgentSpec(pick(ready), model=model)
