"""Where processes work: a worktree of ours, or the user's checkout as it is."""

import os
import shlex
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from string import Template

from loopwright.process.run import Command, free_port
from loopwright.project.python import activated
from loopwright.system import (
    shell,
)
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.sandbox_policy import NO_MORE, Access, confine


class Site(ABC):
    def __init__(self, workspace_config: WorkspaceConfig, path: Path) -> None:
        self.workspace_config = workspace_config
        self.path = path

    def env(self, folder: str = "", ports: Mapping[str, str] | None = None) -> dict[str, str]:
        """Return the variables for a process in that folder. `ports` are those of services."""
        if ports is None:
            ports = service_ports(self.workspace_config)
        env = self._inherited_env(folder) | {**ports, "LOOP_PORT": str(free_port())}
        for name, value in self.workspace_config.declared_env:
            env[name] = Template(os.path.expanduser(value)).safe_substitute(env)
        return env

    def command(
        self, line: str, env: Mapping[str, str], timeout: float, folder: str = ""
    ) -> Command:
        if not (self.path / folder).is_dir():  # the shell then says so, and fails
            line = f"cd {shlex.quote(f'./{folder}')}"
            folder = ""
        return Command(shell(line), self.path / folder, env, self.workspace_config.folder, timeout)

    @abstractmethod
    def confined(self, command: Command, access: Access = NO_MORE) -> Command:
        """Return the command as it runs in the sandbox, if there is one."""

    def writable_beside(self) -> list[Path]:
        """Return the folders outside it that its processes write to."""
        return []

    @contextmanager
    def as_service_files(self) -> Iterator[None]:
        """Keep the files that appear during the block out of every commit."""
        yield

    @contextmanager
    def without_leftovers(
        self, command: Command, access: Access
    ) -> Iterator[tuple[Command, Access]]:
        """Give a reading's command and access, such that no earlier process can answer for it."""
        yield command, access

    def discard_service_files(self) -> None:
        """Let the services start from nothing. The user's own checkout is left as it is."""
        return

    @abstractmethod
    def _inherited_env(self, folder: str) -> dict[str, str]: ...


class CheckoutSite(Site):
    """For `loop check`, and for the builder of a run in place."""

    def confined(self, command: Command, access: Access = NO_MORE) -> Command:
        return confine(
            self.workspace_config, command, access._replace(write=(self.path, *access.write))
        )

    def _inherited_env(self, folder: str) -> dict[str, str]:
        return activated(self.workspace_config.env, self.path / folder)


def service_ports(workspace_config: WorkspaceConfig) -> dict[str, str]:
    """Return a free port for each service, by the variable that names it."""
    ports: dict[str, str] = {}
    for service in workspace_config.settings.services:
        while (port := str(free_port())) in ports.values():
            pass
        ports[service.port_variable] = port
    return ports
