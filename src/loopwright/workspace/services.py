"""Start a tree's services, wait until they are ready, and end them."""

import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import NamedTuple, Self

from loopwright.core.settings import AgentSpec, Service
from loopwright.errors import Unready
from loopwright.formats.amounts import show_seconds
from loopwright.formats.text import indent, last_lines
from loopwright.process.loopback import Loopback
from loopwright.process.output import add_remark, ends_of
from loopwright.process.run import Command, Ended, watch
from loopwright.workspace.config import Halted, execute
from loopwright.workspace.sandbox_policy import Access
from loopwright.workspace.site import Site, service_ports

POLL = 0.05
READY_POLL = 0.2


class ServiceFailed(Unready):
    def __init__(self, service: str, how: str, log: Path) -> None:
        self.service = service
        self.how = how
        self.log = log
        self.fact = f"the service `{service}` {how}"
        said = indent(last_lines(ends_of(log, 8192)[0]))
        super().__init__(
            f"{self.fact}.\n{said}".rstrip(),
            f"Its log is {log}. It is under [services] in loop.toml.",
        )


class _Running(NamedTuple):
    service: Service
    command: Command
    log: Path
    stop: threading.Event
    ended: Future[Ended]


class Services:
    """The block's processes get `ports`, and run in `loopback` if there is one."""

    def __init__(self, site: Site, loopback: Loopback | None) -> None:
        self.site = site
        self._loopback = loopback
        self._running: list[_Running] = []
        self._threads = ThreadPoolExecutor(len(site.workspace_config.settings.services) or 1)
        self.ports = service_ports(site.workspace_config)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._running:
            with self.site.as_service_files():
                for running in reversed(self._running):
                    running.stop.set()
                    running.ended.exception()
        self._threads.shutdown()

    def start(self, halted: Callable[[], bool]) -> None:
        """Start each when those before it are ready."""
        for service in self.site.workspace_config.settings.services:
            with self.site.as_service_files():
                running = self._start(service)
                try:
                    self._await(running, halted)
                finally:
                    self.site.workspace_config.announce_end_of_setup(running.log)

    @property
    def have_died(self) -> bool:
        return any(running.ended.done() for running in self._running)

    @property
    def fault(self) -> str:
        """How the first that has ended did so, with its log, or nothing."""
        try:
            self.require_alive()
        except ServiceFailed as failure:
            return f"{failure.fact}. Its log is {failure.log}"
        return ""

    def require_alive(self) -> None:
        for running in self._running:
            if running.ended.done():
                raise ServiceFailed(running.service.name, _how_it_ended(running), running.log)

    def placed(self, command: Command, access: Access) -> Command:
        """Return the command as it runs in the sandbox, where it can reach the services."""
        if self._loopback is None:
            return self.site.confined(command, access)
        confined = self.site.confined(command, access._replace(online=True))
        return confined._replace(loopback=self._loopback.entry)

    def _start(self, service: Service) -> _Running:
        workspace_config = self.site.workspace_config
        log = (
            workspace_config.log_folder("service", service.name, self.site.path.name)
            / "service.log"
        )
        workspace_config.announce_service(service, self.site.path, log)
        command = self._command(service, service.command, math.inf)
        stop = threading.Event()
        ended = self._threads.submit(execute, command, log, stop.is_set, workspace_config.mask)
        self._running.append(_Running(service, command, log, stop, ended))
        return self._running[-1]

    def _command(self, service: Service, line: str, timeout: float) -> Command:
        env = self.site.env(service.dir, self.ports) | {"PORT": self.ports[service.port_variable]}
        return self.placed(self.site.command(line, env, timeout, service.dir), Access(online=True))

    def _await(self, running: _Running, halted: Callable[[], bool]) -> None:
        service = running.service
        deadline = time.monotonic() + service.timeout
        while True:
            why_not = self._why_not_ready(service, deadline, lambda: halted() or self.have_died)
            if halted():
                raise Halted
            self.require_alive()
            if not why_not:
                return
            if time.monotonic() >= deadline:
                running.stop.set()
                running.ended.exception()
                add_remark(running.log, self.site.workspace_config.mask(why_not))
                self.require_alive()
            time.sleep(READY_POLL if service.ready else POLL)

    def _why_not_ready(self, service: Service, deadline: float, halted: Callable[[], bool]) -> str:
        port = int(self.ports[service.port_variable])
        if not service.ready:
            return "" if self._answers(port) else f"nothing listens on its $PORT, which is {port}"
        command = self._command(service, service.ready, max(1.0, deadline - time.monotonic()))
        said = bytearray()
        ended = watch(command, halted, lambda chunk: said.extend(chunk[: 4096 - len(said)]))
        if ended.ok:
            return ""
        told = last_lines(said.decode(errors="replace"), 5)
        return f"`{service.ready}` {ended.describe(command)}\n{told}".strip()

    def _answers(self, port: int) -> bool:
        new_socket = self._loopback.new_socket if self._loopback else socket.socket
        for family, address in ((socket.AF_INET, "127.0.0.1"), (socket.AF_INET6, "::1")):
            with suppress(OSError), new_socket(family) as probe:
                probe.settimeout(1)
                probe.connect((address, port))
                return bool(probe.getsockname() != probe.getpeername())  # it can connect to itself
        return False


@contextmanager
def agents_services(site: Site, agent: AgentSpec) -> Iterator[Services]:
    """An agent is on the machine's loopback, unless it is a command that has no network."""
    workspace_config = site.workspace_config
    loopback = None
    with ExitStack() as stack:
        if workspace_config.settings.services:
            site.discard_service_files()
            if workspace_config.is_offline and agent.command:
                loopback = stack.enter_context(Loopback(online=False))
                loopback.connect()
        yield stack.enter_context(Services(site, loopback))


def _how_it_ended(running: _Running) -> str:
    if running.stop.is_set():
        return f"was not ready in {show_seconds(running.service.timeout)}"
    ended = running.ended.result()
    how = ended.describe(running.command)
    return f"{how}, and a service must stay in the foreground" if ended.ok else how
