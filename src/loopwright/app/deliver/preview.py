"""Run the project's dev server on a run's work."""

import errno
import http.client
import math
import socket
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

import psutil

from loopwright.app.project import Project
from loopwright.core.state import Run, piece_named
from loopwright.engine.context import Context
from loopwright.errors import LoopError, Refused, Unready, require
from loopwright.formats.amounts import show_seconds
from loopwright.formats.text import indent, last_lines
from loopwright.process.output import Log, ends_of
from loopwright.process.run import free_port, watch
from loopwright.project import config as configs
from loopwright.project.detect.fill_config import with_detected
from loopwright.project.files import ProjectFiles
from loopwright.store import change_signal
from loopwright.store.runs import RunLog
from loopwright.workspace.sandbox_policy import Access
from loopwright.workspace.services import Services
from loopwright.workspace.tree_setup import prepare
from loopwright.workspace.workspace import Workspace

POLL = 0.1
# How long an error from a port that we did not give may be a debugger's, and not the app's.
GRACE = 5


class Preview:
    def __init__(
        self, project: Project, log: RunLog, piece_id: str | None, port: int | None, patience: float
    ) -> None:
        repo = project.repo_of(log)
        run = log.state
        require(not run.delivery.cleaned, f"run {run.name} was cleaned, so its work is gone.")
        self._log = log
        self._piece_id = piece_id
        self._patience = patience
        self.command = run.settings.dev
        if not self.command:
            config = configs.load(repo.root)
            self.command = with_detected(config, ProjectFiles(repo.root), to_run=False).dev
        if not self.command:
            cause = "the project has no dev server that `loop` knows."
            raise Refused(cause, "Set `dev` in loop.toml.")
        self._workspace_config = Context(repo, log).for_previews
        self._port = port or free_port()
        self._wanted = port
        self._commit(run)

    def serve(
        self, announce: Callable[[str, str], object], interrupted: Callable[[], bool]
    ) -> None:
        """Until interrupted. It starts again whenever the work moves on."""
        lease = self._log.preview_lease
        if not lease.take():
            where = self._log.preview or "the moment"
            raise Refused(f"a preview is running at {where}.", "End that one first.")
        space = Workspace(self._workspace_config, "preview")
        try:
            while not interrupted():
                commit = self._commit(self._log.refresh())
                prepare(space, commit, interrupted)
                with Services(space, None) as services:
                    services.start(interrupted)
                    self._run(services, commit, announce, interrupted)
                self._publish("")
        finally:
            self._publish("")
            space.remove()
            lease.release()

    def _commit(self, run: Run) -> str:
        if self._piece_id is None:
            return run.head
        if (work := piece_named(run, self._piece_id).work) is None:
            raise Refused(f"piece {self._piece_id} has no work yet.", "Wait for its first attempt.")
        return work.commit

    def _run(
        self,
        services: Services,
        commit: str,
        announce: Callable[[str, str], object],
        interrupted: Callable[[], bool],
    ) -> None:
        self._claim_port()
        file = self._workspace_config.log_folder("dev") / "dev.log"
        space = services.site
        env = space.env(ports=services.ports) | {
            "PORT": str(self._port),
            "LOOP_PORT": str(self._port),
            "BROWSER": "none",
        }
        command = space.command(self.command, env, math.inf)
        command = space.confined(command, Access(online=True))
        with Log(file, self._workspace_config.mask) as out, ThreadPoolExecutor(1) as thread:
            over = threading.Event()
            server = thread.submit(watch, command, over.is_set, out.write)

            def is_wanted() -> bool:
                return not interrupted() and self._commit(self._log.refresh()) == commit

            try:
                url = self._address(services, lambda: is_wanted() and not server.done())
                if url:
                    self._publish(url)
                    announce(url, commit)
                while url and is_wanted() and not server.done():
                    time.sleep(POLL)
                died = server.done()
            finally:
                over.set()
        if is_wanted():
            silent = f"did not answer in {show_seconds(self._patience)}"
            how = server.result().describe(command) if died else silent
            said = indent(last_lines(ends_of(file, 8000)[0]))
            raise LoopError(f"the dev server `{self.command}` {how}:\n{said}", f"Its log is {file}")

    def _claim_port(self) -> None:
        try:
            socket.create_server(("127.0.0.1", self._port)).close()
        except OSError as error:
            if self._wanted:
                why = "is taken" if error.errno == errno.EADDRINUSE else "cannot be used"
                advice = "Leave out --port, or choose another."
                raise Unready(f"port {self._port} {why}.", advice) from error
            self._port = free_port()

    def _address(self, services: Services, is_going: Callable[[], bool]) -> str | None:
        deadline = time.monotonic() + self._patience
        doubtful = None
        while is_going():
            for url, is_sure in _answering(self._port, set(map(int, services.ports.values()))):
                if is_sure:
                    return url
                doubtful = doubtful or url
                deadline = min(deadline, time.monotonic() + GRACE)
            if time.monotonic() > deadline:
                return doubtful
            time.sleep(POLL)
        return None

    def _publish(self, url: str) -> None:
        Path(self._log.folder, "preview.url").write_text(url, encoding="ascii")
        change_signal.ring(self._log.folder)


def _answering(wanted: int, of_services: set[int]) -> Iterator[tuple[str, bool]]:
    """Each address that answers, and whether it is surely the app's.

    Many servers choose their own port. Only one that our own processes hold is ever asked.
    """
    places = []
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            links = child.net_connections("tcp")
            places += [link.laddr for link in links if link.status == psutil.CONN_LISTEN]
    places = [place for place in places if place[1] not in of_services]
    for address, port in sorted(places, key=lambda place: place[1] != wanted):
        host = "[::1]" if address == "::1" else "127.0.0.1"
        with (
            suppress(OSError, http.client.HTTPException),
            closing(http.client.HTTPConnection(f"{host}:{port}", timeout=5)) as link,
        ):
            link.request("GET", "/")
            status = link.getresponse().status
            yield f"http://{host}:{port}/", port == wanted or status < 400
