"""The calls that only POSIX has. A port to another system starts here, and in `process/`."""

import fcntl
import os
import signal
import termios
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_FICLONE = 0x40049409


def shell(command: str) -> list[str]:
    """Return the arguments that run a command line in the system's shell."""
    return ["/bin/sh", "-c", command]


def kill_group(leader: int) -> None:
    """Kill the process group that `leader` began, if any of it is left."""
    with suppress(OSError):
        os.killpg(leader, signal.SIGKILL)


def suspend_process() -> None:
    """Stop this process until it is continued."""
    signal.raise_signal(signal.SIGSTOP)


def try_lock(file: int | BinaryIO, *, shared: bool = False) -> bool:
    """Lock an open file if that needs no wait. The lock goes when the file is closed."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(file, kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def wait_for_lock(file: int) -> None:
    """Lock an open file exclusively, however long that takes."""
    fcntl.flock(file, fcntl.LOCK_EX)


def share_blocks(source: int, target: int) -> bool:
    """Give `target` the content of `source` without copying, if the disk can do that."""
    try:
        fcntl.ioctl(target, _FICLONE, source)
    except OSError:
        return False
    return True


def sync_to_disk(file: int) -> None:
    """Wait until an open file would survive a power cut. On macOS `fsync` does not."""
    try:
        fcntl.fcntl(file, getattr(fcntl, "F_FULLFSYNC"))  # noqa: B009 - only macOS has it
    except (AttributeError, OSError):
        os.fsync(file)


def make_named_pipe(path: Path) -> None:
    os.mkfifo(path, 0o600)


def discard_typed_input() -> None:
    """Drop what was typed at the terminal and is not read yet."""
    with suppress(termios.error):
        termios.tcflush(0, termios.TCIFLUSH)
