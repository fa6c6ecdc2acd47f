"""Let a project's checks run side by side or alone, across all of its runs."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from loopwright.store.home import make
from loopwright.system import (
    try_lock,
)
from loopwright.workspace.config import Halted

POLL = 0.02


class Turn:
    def __init__(self, latest: Path | None = None, *, had_company: bool = False) -> None:
        self._latest = latest
        self._had_company = had_company
        self._token = os.urandom(8)
        if latest:
            latest.write_bytes(self._token)

    @property
    def overlapped(self) -> bool:
        """Whether another check was running when this one began, or has begun since."""
        if self._latest is None:
            return False
        return self._had_company or self._latest.read_bytes() != self._token


@contextmanager
def turn(folder: Path | None, halted: Callable[[], bool], *, alone: bool) -> Iterator[Turn]:
    """Wait for a turn. The kernel drops these locks with their holder, so none goes stale."""
    if folder is None:
        yield Turn()
        return
    turns = make(folder / "turns")
    with (turns / "running.lock").open("ab") as running:
        # One that waits to be alone keeps the door, so that newcomers cannot starve it.
        with (turns / "door.lock").open("ab") as door:
            await_lock(door, halted)
            had_company = not try_lock(running)
            if alone:
                await_lock(running, halted)
                had_company = False
            elif not try_lock(running, shared=True):  # one that runs alone has it
                await_lock(running, halted)
                try_lock(running, shared=True)
                had_company = False
            ours = Turn(turns / "latest", had_company=had_company)
        yield ours


def await_lock(file: BinaryIO, halted: Callable[[], bool]) -> None:
    while not try_lock(file):
        if halted():
            raise Halted
        time.sleep(POLL)
