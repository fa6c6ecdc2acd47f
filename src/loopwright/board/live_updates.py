"""Tell browsers which runs have changed. Each then asks for the page that it shows."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from starlette.exceptions import HTTPException

from loopwright.board.access import Visitor
from loopwright.board.run_cache import RunCache
from loopwright.store import change_signal
from loopwright.store.credentials import Credentials
from loopwright.store.home import board_folder, build_stamp

# The bell tells of events at once. A supervisor that is killed cannot ring it.
PATROL = 1.0
KEEP_ALIVE = 20.0


class Listener:
    def __init__(self, sees: Callable[[str], bool], browser: bool) -> None:
        self.sees = sees
        self.browser = browser
        # A set, so that a browser that is slow to read costs no memory.
        self.changed: set[str] = set()
        self.ready = asyncio.Event()


class News:
    def __init__(self, machine: RunCache, root: Path) -> None:
        self._machine = machine
        self._root = root
        self.build = build_stamp()
        self.over = False
        self._listeners: set[Listener] = set()
        self._woken = asyncio.Event()
        self._loop: asyncio.AbstractEventLoop | None = None

    def browsers(self, project: str) -> int:
        return sum(listener.browser and listener.sees(project) for listener in self._listeners)

    @contextmanager
    def listening(self, sees: Callable[[str], bool], *, browser: bool) -> Iterator[Listener]:
        self._listeners.add(listener := Listener(sees, browser))
        try:
            yield listener
        finally:
            self._listeners.remove(listener)

    async def watch(self, told_to_end: Callable[[], bool]) -> None:
        """Until told to end, or the store is deleted."""
        self._loop = asyncio.get_running_loop()
        if (pipe := change_signal.listen(self._root)) is not None:
            self._loop.add_reader(pipe, self._hear, pipe)
        folder = board_folder(self._root)
        credentials = Credentials(self._root)
        last_stamp = credentials.stamp()
        while not told_to_end() and folder.is_dir():
            self._tell(self._machine.changes())
            stamp = credentials.stamp()
            if stamp != last_stamp:  # each stream then checks that its own is not revoked
                last_stamp = stamp
                self._wake_listeners()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._woken.wait(), PATROL)
        self.over = True
        self._wake_listeners()

    def _wake_listeners(self) -> None:
        for listener in self._listeners:
            listener.ready.set()

    def wake(self) -> None:
        """Safe in a signal's handler."""
        if self._loop and not self._loop.is_closed():
            self._loop.call_soon_threadsafe(self._woken.set)

    async def stream(self, visitor: Visitor) -> AsyncIterator[str]:
        """Server-sent events. A browser that gets `hello` has missed an unknown number."""
        with self.listening(visitor.sees, browser=True) as listener, suppress(HTTPException):
            yield f"retry: 500\nevent: hello\ndata: {self.build}\n\n"
            while not self.over:
                with suppress(TimeoutError):
                    await asyncio.wait_for(listener.ready.wait(), KEEP_ALIVE)
                listener.ready.clear()
                visitor.confirm()
                changed = listener.changed
                listener.changed = set()
                yield "".join(f"data: {name}\n\n" for name in changed) or ":\n\n"

    def _hear(self, pipe: int) -> None:
        with suppress(BlockingIOError):
            changed = os.read(pipe, 1 << 16).decode("ascii", "replace").split()
            self._tell(changed)
            for project in {name.partition("/")[0] for name in changed}:
                self._machine.keep_open(project)

    def _tell(self, changed: list[str]) -> None:
        for listener in self._listeners:
            if theirs := [name for name in changed if listener.sees(name.partition("/")[0])]:
                listener.changed.update(theirs)
                listener.ready.set()
