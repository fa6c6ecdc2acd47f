"""Exclusive file locks, by which processes take turns."""

from contextlib import AbstractContextManager
from pathlib import Path


def exclusive_lock(path: Path) -> AbstractContextManager[object]:
    """Return a context manager that waits for the lock on `path`, and holds it for the block."""
    # At the top of the file, this import would make `loop status` take half as long again.
    from filelock import FileLock

    # An older `loop` may be waiting on the same file, so it must stay in place.
    return FileLock(path, preserve_lock_file=True, poll_interval=0.01)
