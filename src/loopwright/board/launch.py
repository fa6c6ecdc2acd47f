"""Find, start and stop the machine's one server. It imports nothing of the server itself."""

import os
import socket
import sys
import time
import zlib
from contextlib import AbstractContextManager, closing, suppress

import msgspec

from loopwright.core.plan import Record
from loopwright.errors import Refused, Unready
from loopwright.process.call import detach
from loopwright.project.environment import outside_agents
from loopwright.store.credentials import Credentials
from loopwright.store.home import board_folder, build_stamp, home, make, write_whole
from loopwright.store.lease import Lease
from loopwright.store.locks import exclusive_lock

HOST = "127.0.0.1"
ANSWER_PATIENCE, START_PATIENCE, STOP_PATIENCE = 5.0, 30.0, 2.0


class Server(Record, frozen=True):
    """What `server.json` says of the last one started."""

    port: int
    pid: int = 0

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}"


class Health(Record, frozen=True):
    pid: int
    build: int
    browsers: int = 0


def lease() -> Lease:
    return Lease(board_folder() / "lease")


def is_up() -> bool:
    return lease().held


def ensure(port: int | None = None) -> tuple[Server, bool]:
    """Return the server, and whether it had to be started. A hung or old one is replaced."""
    with _taking_turns():
        last = recorded()
        if last and is_up() and port in (None, last.port):
            found = health(last)
            if found and found.build == build_stamp():
                return last, False
        # A port that was asked for is taken first, so that a refusal leaves the old server be.
        listener = _listen(port) if port and not (last and last.port == port) else None
        _end(last)
        with listener or (_listen(port) if port else _listen_as_before(last)) as bound:
            return _start(bound), True


def stop() -> bool:
    """Stop the server. Return whether one was running."""
    if not board_folder().is_dir():
        return False
    with _taking_turns():
        return _end(recorded())


def recorded() -> Server | None:
    with suppress(OSError, msgspec.DecodeError):
        return msgspec.json.decode((board_folder() / "server.json").read_bytes(), type=Server)
    return None


def health(server: Server, patience: float = ANSWER_PATIENCE) -> Health | None:
    """Ask the server how it is. Return None if it gives no valid answer in time."""
    # Imported here because most commands that load this module never call the server.
    from http.client import HTTPConnection, HTTPException

    headers = {"Authorization": f"Bearer {Credentials().view_token()}"}
    connection = HTTPConnection(HOST, server.port, timeout=patience)
    with suppress(OSError, HTTPException, msgspec.DecodeError), closing(connection):
        connection.request("GET", "/api/health", headers=headers)
        with connection.getresponse() as reply:
            return msgspec.json.decode(reply.read(1 << 16), type=Health)
    return None


def record(server: Server) -> None:
    write_whole(board_folder() / "server.json", msgspec.json.encode(server))


def _start(listener: socket.socket) -> Server:
    """Start the server's process, and wait until it answers."""
    # The child inherits the socket and the lease, so neither is ever free for another.
    held = lease()
    log = board_folder() / "server.log"
    if not held.take() or held.fd is None:
        raise Unready("the last board's server will not end.", f"See who holds {log.parent}/lease.")
    server = Server(listener.getsockname()[1])
    log.write_bytes(b"")
    try:
        fds = [listener.fileno(), held.fd]
        argv = [sys.executable, "-P", "-m", "loopwright.board.server", *map(str, fds)]
        exited = detach(argv, log.parent, log, fds, outside_agents() | {"LOOP_HOME": str(home())})
    finally:
        held.release()
        listener.close()
    deadline = time.monotonic() + START_PATIENCE
    while exited() is None and time.monotonic() < deadline:
        if found := health(server):
            return Server(server.port, found.pid)
        time.sleep(0.02)
    raise Unready("the board's server did not start.", f"Its log is {log}. Runs go on without it.")


def _end(server: Server | None) -> bool:
    if not is_up():
        return False
    import psutil

    with suppress(psutil.Error, ValueError):
        process = psutil.Process(server.pid if server else 0)
        if "loopwright.board.server" in process.cmdline():  # pids are used again
            for end in (process.terminate, process.kill):
                end()
                deadline = time.monotonic() + STOP_PATIENCE
                while is_up() and time.monotonic() < deadline:
                    time.sleep(0.02)
                if not is_up():
                    break
    if is_up():
        raise Unready("the board's server will not end.", f"See who holds {board_folder()}/lease.")
    return True


def _listen_as_before(last: Server | None) -> socket.socket:
    """Listen on the last server's port, which open tabs know, or failing that on any."""
    # The first port ever used is below the range that the kernel hands out.
    port = last.port if last else 20_000 + zlib.crc32(os.fsencode(home())) % 10_000
    for _ in range(5):  # a dying server may hold it a moment longer than its lease
        with suppress(Refused):
            return _listen(port)
        time.sleep(0.05)
    return _listen(0)


def _listen(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, port))
    except OSError as error:
        cause = f"the board cannot listen on port {port}: {os.strerror(error.errno or 0)}."
        raise Refused(cause, "Choose another with --port.") from error


def _taking_turns() -> AbstractContextManager[object]:
    return exclusive_lock(make(board_folder()) / "launch.lock")
