"""The set-ups that a run has made, so that each distinct one is made once."""

import itertools
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from loopwright.git.disk import delete
from loopwright.process.output import add_remark
from loopwright.workspace.setup_copy import Listing, Made, SetupCopy, Unshareable
from loopwright.workspace.setup_record import SetupRecord

MAX_KEPT = 4
POLL = 0.1
# Copying may take this long, or twice as long as the set-up did.
MIN_PATIENCE = 5.0


class Shared(NamedTuple):
    # The same for all commits with the same command and manifests.
    key: Hashable
    record: SetupRecord
    copy: SetupCopy
    folder: Path


class Installed(NamedTuple):
    record: SetupRecord
    log: Path | None


class SharedSetups:
    """They last as long as one supervisor, so a run that is resumed sets up afresh."""

    def __init__(self, trees: Path) -> None:
        # So named, it is removed with the trees for checks.
        self._folder = trees / "check-setups.own"
        self._numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._kept: list[Shared] = []
        self._in_use: list[Shared] = []
        self._first_ended: dict[Hashable, threading.Event] = {}
        self._unshareable: set[Hashable] = set()

    @contextmanager
    def after_the_first(
        self, key: Hashable, halted: Callable[[], bool], *, can_be_first: bool
    ) -> Iterator[None]:
        """Wait for the first set-up with this key, unless the block is that one."""
        ours = threading.Event()
        with self._lock:
            if can_be_first:
                self._first_ended.setdefault(key, ours)
            first = self._first_ended.get(key, ours)
        while first is not ours and not first.wait(POLL) and not halted():
            pass
        try:
            yield
        finally:
            ours.set()

    def lend(self, key: Hashable, take: Callable[[Shared], bool]) -> bool:
        """Offer those with this key until one is taken, and return whether one was."""
        with self._lock:
            found = [one for one in self._kept if one.key == key]
            self._in_use += found
        try:
            return any(map(take, found))
        finally:
            with self._lock:
                for one in found:
                    self._in_use.remove(one)

    def make(
        self,
        key: Hashable,
        tree: Path,
        born: int,
        look: Callable[[], Listing],
        install: Callable[[], Installed],
    ) -> float:
        """Install in a tree that nothing has run in, and keep a copy if it can serve another.

        Return how long the copying took.
        """
        if key in self._unshareable:
            install()
            return 0
        began = time.monotonic()
        before = look()
        record, log = install()
        if record.failed_rebuild:
            return 0
        ended = time.monotonic()
        why_not = self._keep(key, record, Made(tree, born, before, look(), ended - began))
        if why_not and log:
            add_remark(log, f"each tree runs this set-up, as {why_not}.")
        return time.monotonic() - ended

    def _keep(self, key: Hashable, record: SetupRecord, made: Made) -> str:
        """Keep a copy, or return why not."""
        folder = self._folder / str(next(self._numbers))
        delete(folder)
        copy = SetupCopy(folder, made)
        try:
            copy.save(record.made, time.monotonic() + max(MIN_PATIENCE, 2 * made.seconds))
        except (Unshareable, OSError) as error:
            self._unshareable.add(key)
            delete(folder)
            return str(error)
        with self._lock:
            self._kept.append(Shared(key, record, copy, folder))
            # The first is the base's, which most trees need.
            spare = [one for one in self._kept[1 : 1 - MAX_KEPT] if one not in self._in_use]
            self._kept = [one for one in self._kept if one not in spare]
        for one in spare:
            delete(one.folder)
        return ""
