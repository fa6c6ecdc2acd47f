"""A project's runs, each an append-only log of events."""

import re
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec

from loopwright.core.admit import admit
from loopwright.core.events import AgentStatus, ClockCaughtUp, ClockMoved, Entry, Event, Origin
from loopwright.core.fold import fold
from loopwright.core.state import Run
from loopwright.errors import Refused, Unready
from loopwright.formats.text import escape_invalid_utf8
from loopwright.store import change_signal, checkpoint
from loopwright.store.database import Database
from loopwright.store.lease import Lease
from loopwright.store.locks import exclusive_lock
from loopwright.store.tickets import Tickets

DATABASE = "events.db"
MAX_DRIFT = 5.0
# How often a supervisor shows that it is alive, in seconds.
HEARTBEAT = 1.0
# Agents' steps are written at most this often, all that have come in one transaction.
STEPS_EVERY = 0.5
Listener = Callable[[Run, Entry], object]
_decode = msgspec.json.Decoder(Entry).decode


class _Batch(msgspec.Struct):
    """What a transaction has appended so far. Nobody hears of it before it is committed."""

    state: Run
    for_listeners: list[tuple[Run, Entry]] = []


class RunLog:
    """One run's events, and the state that they fold to. Safe to share between threads."""

    def __init__(self, database: Database, key: int, folder: Path) -> None:
        self._database = database
        self.key = key
        self.folder = folder
        self.lease = Lease(folder / "lease")
        self.preview_lease = Lease(folder / "preview.lease")
        # Held beside `lease` by a supervisor, and not by a merge or a watch.
        self.supervisor_lease = Lease(folder / "supervisor.lease")
        self.state = Run()
        self._saved = 0
        self._skew = time.time() - time.monotonic()
        # Whose name goes on the decisions that are written here.
        self.person = ""
        # Told of each new entry, in order, under the store's lock: they must not block.
        self.listeners: list[Listener] = []
        self._steps: list[AgentStatus] = []
        self._steps_due = 0.0

    @property
    def preview(self) -> str:
        return preview_of(self.folder)

    def entries(self, after: int = 0, most: int = -1) -> list[Entry]:
        sql = "SELECT entry FROM events WHERE run = ? AND seq > ? ORDER BY seq LIMIT ?"
        try:
            return [_decode(row) for (row,) in self._database.query(sql, self.key, after, most)]
        except msgspec.DecodeError as error:
            raise Unready(
                f"run {self.folder.name} holds an event that this version cannot read, as if from "
                f"a newer Loopwright: {error}.",
                "Upgrade Loopwright. The store is unharmed.",
            ) from error

    def refresh(self) -> Run:
        """Take in what other processes have appended."""
        with self._database.lock:
            self._caught_up()
            self._keep_checkpoint()
            return self.state

    def _caught_up(self) -> Run:
        if not self.state.cursor and not self.listeners:
            self.state = self._restored()
        for entry in self.entries(self.state.cursor):
            self._publish(fold(self.state, entry), entry)
        return self.state

    def _keep_checkpoint(self) -> None:
        if self.state.cursor >= self._saved + checkpoint.EVERY:
            checkpoint.save(self.folder, self.state)
            self._saved = self.state.cursor

    def _restored(self) -> Run:
        """Return the checkpoint's state, if the checkpoint was made from this log."""
        state = checkpoint.load(self.folder)
        last = self.entries(state.cursor - 1, 1) if state else []
        if state is None or [entry.at for entry in last] != [state.updated_at]:
            return Run()
        self._saved = state.cursor
        return state

    @contextmanager
    def between_writes(self) -> Iterator[None]:
        """Keep this process's other threads out of the store during the block."""
        with self._database.lock:
            yield

    def snapshot(self) -> tuple[Run, bool]:
        """Return the run's latest state, and whether anything drives it."""
        supervised = self.lease.held
        run = self.refresh()
        if not run.driver.has_supervisor:
            return run, not run.ended
        if not supervised and (until := self.alive_until(run)):
            run = fold(run, Entry(run.cursor, run.updated_at, "loop", ClockCaughtUp(until)))
        return run, supervised

    def alive_until(self, run: Run) -> float | None:
        """Return the time of the supervisor's last heartbeat, if that is after its last event."""
        if run.clock.running_since is None:
            return None
        unrecorded = self.lease.last_beat - run.clock.seconds
        return run.clock.running_since + unrecorded if unrecorded >= HEARTBEAT else None

    def append(self, *events: Event, origin: Origin = "loop") -> Run:
        return self.decide(lambda _: events, origin)

    def add_step(self, step: AgentStatus) -> None:
        """Append it soon: with the next write, or by `write_steps`. A kill may lose it."""
        with self._database.lock:
            self._steps.append(step)
            self.write_steps()

    def write_steps(self) -> None:
        with self._database.lock:
            if self._steps and time.monotonic() >= self._steps_due:
                self._steps_due = time.monotonic() + STEPS_EVERY
                self.append()

    def decide(self, choose: Callable[[Run], Iterable[Event]], origin: Origin = "loop") -> Run:
        """Append the events chosen from the latest state: all, or none if one is refused."""
        with self._database.lock:
            self.write(lambda run: ((origin, event) for event in choose(run)))
            return self.state

    def write(
        self,
        choose: Callable[[Run], Iterable[tuple[Origin, Event]]],
        key: str = "",
        answer: Callable[[Run], int] = lambda run: run.cursor,
    ) -> int:
        """Append the events that `choose` picks, and return `answer` of the new state.

        A second write with the same `key` adds nothing, and gets the first one's answer.
        """
        with self._database.lock:
            with self._database.writing():
                if not self._database.query("SELECT 1 FROM runs WHERE id = ?", self.key):
                    raise Refused(f"run {self.folder.name} has been deleted.")
                if (earlier := self.receipt(key)) is not None:
                    return earlier
                moved = self._clock_moved()
                batch = _Batch(self._caught_up())
                self._insert(moved, batch)
                while self._steps:
                    with suppress(Refused):  # its attempt is over
                        self._insert([("agent", self._steps.pop(0))], batch)
                self._insert(choose(batch.state), batch)
                given = answer(batch.state)
                if key:
                    self._database.query(
                        "INSERT INTO receipts VALUES (?, ?, ?)", self.key, key, given
                    )
            self._skew += sum(event.seconds for _, event in moved)
            for state, entry in batch.for_listeners:
                self._publish(state, entry)
            if batch.state.cursor > self.state.cursor:
                self.state = batch.state
            change_signal.ring(self.folder)
            self._keep_checkpoint()
            return given

    def now(self) -> float:
        """Return the time, after recording any jump of the clock."""
        now = time.time()
        with self._database.lock:
            if self._clock_moved():
                self.append()
                now = time.time()
        return now

    def _clock_moved(self) -> list[tuple[Origin, ClockMoved]]:
        """Return an event for a jump of the clock, if there was one and we supervise the run."""
        # A monotonic clock stands still while the machine sleeps.
        jump = time.time() - time.monotonic() - self._skew
        if (
            self.lease.fd is None
            or self.state.clock.running_since is None
            or not self.state.driver.has_supervisor
        ):
            self._skew += jump
            return []
        return [("loop", ClockMoved(jump))] if abs(jump) > MAX_DRIFT else []

    def receipt(self, key: str) -> int | None:
        sql = "SELECT answer FROM receipts WHERE run = ? AND key = ?"
        return (
            next((row[0] for row in self._database.query(sql, self.key, key)), None)
            if key
            else None
        )

    def _insert(self, events: Iterable[tuple[Origin, Event]], batch: _Batch) -> None:
        for origin, event in events:
            by = self.person if origin == "user" else ""
            entry = Entry(batch.state.cursor + 1, time.time(), origin, event, by)
            stored = msgspec.json.encode(entry)
            # Fold what a reader will decode, so that an unreadable event is never written.
            entry = _decode(stored)
            admit(batch.state, entry)
            batch.state = fold(batch.state, entry)
            self._database.query("INSERT INTO events VALUES (?, ?, ?)", self.key, entry.seq, stored)
            if self.listeners:  # else thousands of states would fill the memory for nothing
                batch.for_listeners.append((batch.state, entry))

    def _publish(self, state: Run, entry: Entry) -> None:
        self.state = state
        for listener in self.listeners:
            listener(state, entry)


def preview_of(run_folder: Path) -> str:
    """The address of the run's preview, if one is up. An agent could write the file."""
    with suppress(OSError, ValueError):
        url = (run_folder / "preview.url").read_text(encoding="ascii")
        if (
            re.fullmatch(r"http://(127\.0\.0\.1|\[::1\]):\d+/", url)
            and Lease(run_folder / "preview.lease").held
        ):
            return url
    return ""


class Store:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._database = Database(folder / DATABASE)
        self.tickets = Tickets(self._database)

    def names(self, most: int = -1) -> list[str]:
        """Return the runs' names, newest first."""
        rows = self._database.query("SELECT name FROM runs ORDER BY id DESC LIMIT ?", most)
        return [name for (name,) in rows]

    def has(self, name: str) -> bool:
        return bool(
            self._database.query("SELECT 1 FROM runs WHERE name = ?", escape_invalid_utf8(name))
        )

    def keys(self) -> dict[str, int]:
        """Return each run's key by its name. Unlike a name, a key is never used again."""
        return dict(self._database.query("SELECT name, id FROM runs ORDER BY id DESC"))

    def cursors(self) -> list[tuple[int, str, int]]:
        """Return each run's key, name and number of events."""
        sql = "SELECT id, name, (SELECT max(seq) FROM events WHERE run = id) FROM runs ORDER BY id"
        return self._database.query(sql)

    def live(self) -> list[str]:
        return [name for name in self.names() if Lease(self.run_folder(name) / "lease").held]

    @contextmanager
    def naming(self) -> Iterator[None]:
        """Hold the lock on run names, so that runs that start together get different ones."""
        with exclusive_lock(self.folder / "naming.lock"):
            yield

    def open(self, name: str) -> RunLog:
        log = self._log(name)
        log.refresh()
        return log

    def create(self, name: str, events: Iterable[tuple[Origin, Event]]) -> RunLog:
        with self._database.writing():
            if self.has(name):
                raise Refused(f"there is already a run named {name}.", "Choose another --name.")
            self._database.query("INSERT INTO runs (name) VALUES (?)", name)
            self._log(name)._insert(events, _Batch(Run()))
            self.tickets.link(name)
            self.run_folder(name).mkdir(parents=True, exist_ok=True)
        change_signal.ring(self.run_folder(name))
        return self.open(name)

    def delete(self, name: str) -> None:
        with self._database.writing():
            self._database.query("DELETE FROM runs WHERE name = ?", name)
        change_signal.ring(self.run_folder(name))

    def run_folder(self, name: str) -> Path:
        return self.folder / "runs" / name

    def _log(self, name: str) -> RunLog:
        for (key,) in self._database.query("SELECT id FROM runs WHERE name = ?", name):
            return RunLog(self._database, key, self.run_folder(name))
        raise Refused(f"there is no run named {name}.", "`loop runs` lists them.")
