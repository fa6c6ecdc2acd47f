"""A named pipe by which writers tell the board which run has changed. It never makes them wait."""

import os
from contextlib import suppress
from pathlib import Path

from loopwright.store.home import board_folder
from loopwright.system import (
    make_named_pipe,
)


def ring(run_folder: Path) -> None:
    with suppress(OSError):  # nobody listens, or is behind and will find the change itself
        fd = os.open(board_folder(run_folder.parents[3]) / "bell", os.O_WRONLY | os.O_NONBLOCK)
        try:
            os.write(fd, os.fsencode(f"{run_folder.parent.parent.name}/{run_folder.name}\n"))
        finally:
            os.close(fd)


def listen(root: Path) -> int | None:
    """A descriptor that gives a line `PROJECT/RUN` for each ring. None on a disk without pipes."""
    path = board_folder(root) / "bell"
    try:
        if not path.is_fifo():
            make_named_pipe(path)
        # Open for writing too, or it would read as ended between two writers.
        return os.open(path, os.O_RDWR | os.O_NONBLOCK)
    except OSError:
        return None
