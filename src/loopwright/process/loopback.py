"""A loopback that only one tree's processes share. `pasta` gives it the rest of the network."""

import os
import re
import shutil
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Self

from loopwright.errors import Unready
from loopwright.formats.text import one_line
from loopwright.process.relay import Relay
from loopwright.system import (
    kill_group,
)

_PYTHON = (sys.executable, "-I", "-S")
_HOLDER = str(Path(__file__).with_name("loopback_holder.py"))
# Pasta would answer on both 127.0.0.1 and ::1 for a server that listens on one, and so break
# `localhost`. It therefore forwards no port, and `Relay` does.
_PASTA = (
    *("--quiet", "--foreground", "--config-net", "--no-map-gw"),
    *("-t", "none", "-u", "none", "-T", "none", "-U", "none"),
)
PATIENCE = 20


class Loopback:
    """Creating one starts it. `connect` waits for it, so other work can be done in between."""

    def __init__(self, *, online: bool) -> None:
        self.is_online = online
        self._channel, theirs = socket.socketpair()
        self._channel.settimeout(PATIENCE)
        self._asking = threading.Lock()
        self._relay = Relay()
        self._name_relay = Relay()
        # Its user and network namespaces, and its counters.
        self._files: list[int] = []
        with theirs:
            self._holder = subprocess.Popen(
                [*_launcher(online=online), *_PYTHON, _HOLDER],
                cwd="/",
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=subprocess.PIPE,
                start_new_session=True,
            )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._relay.close()
        self._name_relay.close()
        self._channel.close()
        for descriptor in self._files:
            os.close(descriptor)
        # The kernel takes a while to remove a namespace, and nobody need wait for that.
        if self._holder.returncode is None:
            threading.Thread(target=self._holder.communicate, daemon=True).start()

    def reset(self) -> bool:
        """Stop forwarding, and return whether it is as good as new.

        It is not once it has had a connection, whose port stays taken for a minute.
        """
        if not self._files or self._holder.poll() is not None or self._has_had_connections():
            return False
        self._relay.close()
        self._relay.wait()
        self._relay = Relay()
        return True

    def connect(self) -> None:
        if self._files:
            return
        with suppress(OSError):
            self._files = self._receive()
        if not self._files:
            raise Unready(f"no private loopback can be made here ({self._last_words()}).")
        for address in _local_name_servers() if self.is_online else ():
            with suppress(OSError):
                self._name_relay.datagrams(self._bound(address, 53, socket.SOCK_DGRAM))

    @property
    def entry(self) -> list[str]:
        """The words to put before a command, for it to run there as the same user."""
        users, network = (f"/proc/{os.getpid()}/fd/{descriptor}" for descriptor in self._files[:2])
        enter = [_util_linux("nsenter") or "nsenter", f"--net={network}"]
        if os.path.samefile(users, "/proc/self/ns/user"):
            return [*enter, "--"]
        # There we are root, which PostgreSQL refuses and which would pass a test of permissions.
        ids = [f"--map-user={os.geteuid()}", f"--map-group={os.getegid()}"]
        as_ourselves = [_util_linux("unshare") or "unshare", "--user", *ids, "--"]
        return [*enter, f"--user={users}", "--preserve-credentials", "--", *as_ourselves]

    def new_socket(self, family: int, kind: int = socket.SOCK_STREAM) -> socket.socket:
        """Return a socket that belongs to this loopback."""
        with self._asking:
            self._channel.send(bytes([family, kind]))
            for descriptor in self._receive():
                return socket.socket(fileno=descriptor)
        raise OSError("it has no sockets of that family")

    def forward(self, address: str, port: int, *, both_families: bool) -> None:
        """Let its processes reach the machine's listener, unless one of them has that port."""
        with suppress(OSError):
            listener = self._bound(address, port, socket.SOCK_STREAM, both_families=both_families)
            listener.listen(socket.SOMAXCONN)
            self._relay.connections(listener)

    def take_used_ports(self) -> set[int]:
        """Return the machine's ports that were connected to since the last call."""
        used = self._relay.used_ports
        self._relay.used_ports = set()
        return used

    def _bound(
        self, address: str, port: int, kind: int, *, both_families: bool = False
    ) -> socket.socket:
        made = self.new_socket(socket.AF_INET6 if ":" in address else socket.AF_INET, kind)
        try:
            if ":" in address:
                made.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_V6ONLY, not both_families)
            made.bind((address, port))
        except OSError:
            made.close()
            raise
        return made

    def _has_had_connections(self) -> bool:
        rows = os.pread(self._files[2], 1 << 16, 0).splitlines()
        names, counts = (row.split() for row in rows if row.startswith(b"Tcp:"))
        return any(counts[names.index(name)] != b"0" for name in (b"ActiveOpens", b"PassiveOpens"))

    def _receive(self) -> list[int]:
        return socket.recv_fds(self._channel, 1, 3)[1]

    def _last_words(self) -> str:
        kill_group(self._holder.pid)
        said = self._holder.communicate()[1].decode(errors="replace")
        lines = [line for line in said.splitlines() if "syslog" not in line]
        return one_line(lines[-1] if lines else "no answer", 200).rstrip(".")


def can_enter() -> bool:
    return bool(_util_linux("nsenter"))


@cache
def _util_linux(program: str) -> str | None:
    return shutil.which(program, path=os.defpath) or shutil.which(program)


def _launcher(*, online: bool) -> list[str]:
    is_root = os.geteuid() == 0
    if online:
        return ["pasta", *_PASTA, *(["--netns-only", "--runas", "0"] if is_root else []), "--"]
    as_root = [] if is_root else ["--unshare-user", "--uid", "0", "--gid", "0"]
    return ["bwrap", "--unshare-net", *as_root, "--bind", "/", "/", "--"]


def _local_name_servers() -> list[str]:
    """Return the resolvers on the machine's own loopback, as systemd and Docker have."""
    try:
        text = Path("/etc/resolv.conf").read_text(errors="replace")
    except OSError:
        return []
    return re.findall(r"(?m)^nameserver\s+(127\.[\d.]+|::1)\s*$", text)
