"""Who listens on the machine's TCP ports."""

import socket
import struct
import sys
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import psutil

_LISTENING = b" 0A "
# See sock_diag(7).
_NETLINK_SOCK_DIAG = 4
_SOCK_DIAG_BY_FAMILY = 20
_DUMP_REQUEST = 0x301
_DONE = 3
_TCP_LISTEN = 10
_HEADER = struct.Struct("=IHH8x")
_INODE = slice(68, 72)


class Listener(NamedTuple):
    address: str
    port: int
    # These are empty for a process of another user.
    program: str = ""
    cwd: str = ""
    argv: tuple[str, ...] = ()
    env: Mapping[str, str] = {}


def listeners() -> list[Listener]:
    if sys.platform != "linux":
        return list(_of_our_processes())
    return _of_the_machine(frozenset(_listening_sockets()))


@cache
def random_ports() -> range:
    """Return the ports that the system hands to a server that asks for any."""
    with suppress(OSError):
        first, last = Path("/proc/sys/net/ipv4/ip_local_port_range").read_text().split()
        return range(int(first), int(last) + 1)
    return range(49152, 65536)


def _listening_sockets() -> Iterator[bytes]:
    """Yield their inodes. That is far cheaper than finding their owners."""
    try:
        yield from [*_from_netlink(socket.AF_INET), *_from_netlink(socket.AF_INET6)]
    except OSError:  # some containers lack it
        yield from _from_proc()


def _from_netlink(family: int) -> Iterator[bytes]:
    """Ask for listeners alone. Reading /proc walks the kernel's whole table, for milliseconds."""
    request = struct.pack("=BBxxI48x", family, socket.IPPROTO_TCP, 1 << _TCP_LISTEN)
    header = _HEADER.pack(_HEADER.size + len(request), _SOCK_DIAG_BY_FAMILY, _DUMP_REQUEST)
    with socket.socket(socket.AF_NETLINK, socket.SOCK_DGRAM, _NETLINK_SOCK_DIAG) as link:
        link.send(header + request)
        while data := link.recv(1 << 16):
            while data:
                size, kind, _ = _HEADER.unpack_from(data)
                body = data[_HEADER.size : size]
                if kind == _DONE and not any(body[:4]):
                    return
                if kind != _SOCK_DIAG_BY_FAMILY:
                    raise OSError("the kernel does not list its sockets")
                yield body[_INODE]
                data = data[size:]


def _from_proc() -> Iterator[bytes]:
    for table in ("/proc/net/tcp", "/proc/net/tcp6"):
        with suppress(OSError):
            rows = Path(table).read_bytes().splitlines()
            yield from (row.split()[9] for row in rows if _LISTENING in row)


@lru_cache(maxsize=1)
def _of_the_machine(sockets: frozenset[bytes]) -> list[Listener]:
    found = []
    for link in psutil.net_connections("tcp") if sockets else ():
        if link.status == psutil.CONN_LISTEN and link.laddr:
            with suppress(psutil.NoSuchProcess):
                found.append(_described(*link.laddr, link.pid))
    return found


def _of_our_processes() -> Iterator[Listener]:
    """On macOS only root may list the machine's sockets."""
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            for link in process.net_connections("tcp"):
                if link.status == psutil.CONN_LISTEN:
                    yield _described(*link.laddr, process.pid)


def _described(address: str, port: int, pid: int | None) -> Listener:
    if pid is None:
        return Listener(address, port)
    facts = psutil.Process(pid).as_dict(["name", "cwd", "cmdline", "environ"])
    argv = tuple(facts["cmdline"] or ())
    return Listener(address, port, facts["name"], facts["cwd"] or "", argv, facts["environ"] or {})
