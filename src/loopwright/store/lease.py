"""One supervisor a run. The kernel drops the lock when its holder dies, so it cannot go stale."""

import fcntl
import os
import time
from pathlib import Path

# Whoever asks `held` takes the lock for an instant, so a taker tries for a little while.
PATIENCE = 0.5


class Lease:
    def __init__(self, path: Path) -> None:
        self._path = path
        self.fd: int | None = None

    @property
    def held(self) -> bool:
        """By anyone, this process included."""
        try:
            with self._path.open("rb") as file:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        except FileNotFoundError:
            pass
        return False

    def take(self, patience: float = PATIENCE) -> bool:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        fd = os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600)
        deadline = time.monotonic() + patience
        while True:
            try:
                fcntl.flock(fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    os.close(fd)
                    return False
                time.sleep(0.02)
            else:
                self.fd = fd
                return True

    def inherit(self, fd: int) -> None:
        """Take over the lock from the process that started this one."""
        os.set_inheritable(fd, False)
        self.fd = fd

    def release(self) -> None:
        """Close, and do not unlock: a detached supervisor may have inherited the lock."""
        if self.fd is not None:
            os.close(self.fd)
            self.fd = None
