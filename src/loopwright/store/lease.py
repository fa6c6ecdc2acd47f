"""One supervisor a run. The kernel drops the lock when its holder dies, so it cannot go stale."""

import os
import time
from contextlib import suppress
from pathlib import Path

from loopwright.system import (
    try_lock,
)

# Whoever asks `held` takes the lock for an instant, so a taker tries for a little while.
PATIENCE = 0.5
# Each heartbeat is this many digits, so that it overwrites all of the last.
HEARTBEAT_SIZE = 16


class Lease:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.fd: int | None = None

    @property
    def held(self) -> bool:
        """Whether any process holds it, this one included."""
        try:
            with self._path.open("rb") as file:
                return not try_lock(file, shared=True)
        except FileNotFoundError:
            return False

    def take(self, patience: float = PATIENCE) -> bool:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + patience
        while not try_lock(fd):
            if time.monotonic() >= deadline:
                os.close(fd)
                return False
            time.sleep(0.02)
        self.fd = fd
        return True

    def beat(self, seconds: float) -> None:
        """Leave the run's elapsed time in the file, where it outlasts a holder that is killed."""
        if self.fd is not None:
            with suppress(OSError):
                os.pwrite(self.fd, b"%0*d" % (HEARTBEAT_SIZE, seconds * 1000), 0)

    @property
    def last_beat(self) -> float:
        """The run's elapsed time at the last heartbeat, or 0."""
        with suppress(OSError, ValueError), self._path.open("rb") as file:
            return int(file.read(HEARTBEAT_SIZE)) / 1000
        return 0

    def inherit(self, fd: int) -> None:
        """Take over the lock from the process that started this one."""
        os.set_inheritable(fd, False)
        self.fd = fd

    def release(self) -> None:
        """Close, and do not unlock: a detached supervisor may have inherited the lock."""
        if self.fd is not None:
            os.close(self.fd)
            self.fd = None
