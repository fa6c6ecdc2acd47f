"""Find our processes by a mark in their environment, for when no shim is left to end them.

A mark is a path: the run's folder, then a token for the one process. A sweep of the folder
takes the whole run.
"""

import os
from collections.abc import Iterator
from contextlib import suppress

import psutil

MARK = "LOOP_MARK"
SWEEPS = 20


def sweep(mark: str) -> None:
    spared = {os.getpid(), *(parent.pid for parent in psutil.Process().parents())}
    for _ in range(SWEEPS):  # one may fork while we kill the rest
        marked = [
            process
            for process in psutil.process_iter()
            if process.pid not in spared and (_mark_of(process) + "/").startswith(mark + "/")
        ]
        if not marked:
            return
        for process in marked:
            with suppress(psutil.Error):
                process.kill()


def inherited() -> Iterator[str]:
    """The marks of this process and its ancestors. Unsetting a variable does not hide these."""
    us = psutil.Process()
    return filter(None, map(_mark_of, [us, *us.parents()]))


def _mark_of(process: psutil.Process) -> str:
    try:
        return process.environ().get(MARK, "")
    except (psutil.Error, OSError):
        return ""


if __name__ == "__main__":
    sweep(os.environ[MARK])
