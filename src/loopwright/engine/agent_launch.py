"""What an agent's process is given. A real turn and a self-test get the same."""

import os
from collections.abc import Mapping
from pathlib import Path

from loopwright.agents import registry
from loopwright.agents.base import Agent, Request
from loopwright.project import home_paths
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.sandbox_policy import Access


def completed(request: Request, agent: Agent, workspace_config: WorkspaceConfig) -> Request:
    """Return the request, with what the machine and the config add to it."""
    options = {
        option.key: option.values
        for option in workspace_config.agent_options
        if option.agent == agent.spec.name
    }
    return request._replace(
        confined=not workspace_config.unconfined,
        caches=tuple(filter(os.path.isdir, home_paths.caches(request.env))),
        effort="".join(options.get("effort", ())),
        args=options.get("args", ()),
        mcp=options.get("mcp", ()),
    )


def access_for(agent: Agent, env: Mapping[str, str], results: Path, *read: Path) -> Access:
    """Return what it may reach in the sandbox: its login, its model, and these folders."""
    copied = (file for one in registry.with_wrapped(agent) for file in one.private_copies(env))
    return Access(
        write=(results, *registry.state_of(agent, env)),
        read=read,
        copied=tuple(copied),
        online=not agent.spec.command,
        any_login=bool(agent.unknown_command),
    )
