"""A real Temporal dev server on loopback, and workers with a clone and a home each."""

import asyncio
import ssl
import subprocess
import threading
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from loopwright.process.run import free_port

from support.programs import temporal
from support.project import Project, until


class Cluster:
    def __init__(self, project):
        self.project, self.top, self.workers = project, project.root.parent, []
        self.port = free_port()
        self.address = f"127.0.0.1:{self.port}"
        project.git("clone", "-q", "--bare", ".", self.top / "remote.git")
        project.git("remote", "add", "origin", self.top / "remote.git")
        self.start_server()

    def start_server(self):
        flags = [
            "--headless",
            "--ip",
            "127.0.0.1",
            "--port",
            str(self.port),
            "--log-level",
            "never",
        ]
        self.server = subprocess.Popen(
            [temporal(), "server", "start-dev", *flags, "--db-filename", self.top / "temporal.db"],
            env=self.project.env,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        until(
            lambda: self.ask("operator", "namespace", "describe", "-n", "default").returncode == 0
        )

    def ask(self, *args):
        argv = [temporal(), *args, "--address", self.address]
        return subprocess.run(argv, env=self.project.env, capture_output=True, text=True)

    def kill_server(self):
        self.server.kill()
        self.server.wait()

    def add_worker(self, *args, address=None):
        """It knows its own name as WORKER."""
        name = f"worker-{len(self.workers) + 1}"
        home = Path(self.top, name)
        self.project.git("clone", "-q", self.top / "remote.git", home / "clone")
        own = {"HOME": str(home), "LOOP_HOME": str(home / "state"), "WORKER": name}
        machine = Project(home / "clone", self.project.env | own)
        with (home / "log").open("w") as log:
            machine.process = machine.spawn(
                "worker", address or self.address, *args, stdout=log, stderr=log
            )
        self.workers.append(machine)
        until(
            lambda: (
                "Working for" in (home / "log").read_text() or machine.process.poll() is not None
            )
        )
        assert machine.process.poll() is None, (home / "log").read_text()
        return machine

    @contextmanager
    def behind_tls(self, certificate, key):
        """The address of a front that asks clients for that same certificate."""
        tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH, cafile=certificate)
        tls.load_cert_chain(certificate, key)
        tls.verify_mode = ssl.CERT_REQUIRED
        tls.set_alpn_protocols(["h2"])

        async def copy(reader, writer):
            with suppress(OSError), closing(writer):
                while data := await reader.read(1 << 16):
                    writer.write(data)

        async def relay(reader, writer):
            behind = await asyncio.open_connection("127.0.0.1", self.port)
            await asyncio.gather(copy(reader, behind[1]), copy(behind[0], writer))

        loop = asyncio.new_event_loop()
        front = loop.run_until_complete(asyncio.start_server(relay, "127.0.0.1", 0, ssl=tls))
        threading.Thread(target=loop.run_forever, daemon=True).start()
        yield f"127.0.0.1:{front.sockets[0].getsockname()[1]}"
        loop.call_soon_threadsafe(front.close)

    def close(self):
        for worker in self.workers:
            worker.close()
        self.kill_server()
