"""The SQLite file: its schema, its migrations, and one writer at a time."""

import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from loopwright.errors import Unready
from loopwright.system import (
    try_lock,
    wait_for_lock,
)

# The schema's version is the number of these that have run. Only ever append.
MIGRATIONS: list[tuple[str, ...]] = [
    (
        "CREATE TABLE runs (id INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL UNIQUE)",
        """CREATE TABLE events (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            seq INTEGER NOT NULL,
            entry BLOB NOT NULL,
            PRIMARY KEY (run, seq)
        )""",
    ),
    (
        """CREATE TABLE receipts (
            run INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
            key TEXT NOT NULL,
            answer INTEGER NOT NULL,
            PRIMARY KEY (run, key)
        ) WITHOUT ROWID""",
    ),
    (
        # `status` is empty until its run is created. See `Tickets`.
        """CREATE TABLE tickets (
            id INTEGER PRIMARY KEY AUTOINCREMENT,
            name TEXT NOT NULL UNIQUE,
            source TEXT UNIQUE,
            title TEXT NOT NULL,
            after TEXT NOT NULL,
            run INTEGER REFERENCES runs ON DELETE SET NULL,
            status TEXT NOT NULL DEFAULT '',
            cursor INTEGER NOT NULL DEFAULT 0,
            error TEXT NOT NULL DEFAULT '',
            recipe BLOB NOT NULL
        )""",
    ),
]
BUSY_SECONDS = 15


class Database:
    """Safe to share between threads."""

    def __init__(self, path: Path, migrations: list[tuple[str, ...]] | None = None) -> None:
        self.path = path
        self._migrations = migrations or MIGRATIONS
        self.lock = threading.RLock()
        self._patience: float = BUSY_SECONDS
        with self._explained():
            self._connection = sqlite3.connect(
                path, timeout=BUSY_SECONDS, isolation_level=None, check_same_thread=False
            )
        self.query("PRAGMA synchronous = FULL")
        # On macOS a plain sync leaves the data in the drive's cache.
        self.query("PRAGMA fullfsync = ON")
        self.query("PRAGMA foreign_keys = ON")
        if self._version() < len(self._migrations):
            self._migrate()

    def query(self, sql: str, *values: object) -> list[Any]:
        with self.lock, self._explained():
            return self._connection.execute(sql, values).fetchall()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """A transaction: all of it is on disk when the block ends, or none of it."""
        with self._turn():
            self.query("BEGIN IMMEDIATE")
            try:
                yield
                self.query("COMMIT")
            finally:
                if self._connection.in_transaction:
                    self._connection.rollback()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        """Hold the writers' lock for the block."""
        # `flock` queues writers. SQLite's own waiting and filelock both poll, which can starve one.
        with self.lock, self._explained(), self.path.with_suffix(".lock").open("ab") as queue:
            if not _locked(queue.fileno(), self._patience):
                raise TimeoutError("it is locked by a `loop` that does not go on")
            yield

    def _version(self) -> int:
        [(version,)] = self.query("PRAGMA user_version")
        if version > len(self._migrations):
            raise Unready(
                f"the store {self.path} was written by a newer Loopwright.",
                "Upgrade Loopwright. The store is unharmed.",
            )
        return int(version)

    def _migrate(self) -> None:
        with self._turn():
            self.query("PRAGMA journal_mode = WAL")
        with self.writing():
            for migration in self._migrations[self._version() :]:
                for statement in migration:
                    self.query(statement)
            self.query(f"PRAGMA user_version = {len(self._migrations)}")

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.DatabaseError, OSError) as error:
            if isinstance(error, sqlite3.ProgrammingError | sqlite3.IntegrityError):
                raise
            if "locked" in str(error):  # the writes that follow need not each wait as long
                self._patience = 1
                self._connection.execute("PRAGMA busy_timeout = 1000")
            raise Unready(
                f"cannot use the store {self.path}: {error}.",
                "See that it is intact and writable and that the disk has room, "
                "or set LOOP_HOME to another folder.",
            ) from error


def _locked(fd: int, patience: float) -> bool:
    """Lock the file, waiting up to `patience` seconds. Return whether that succeeded."""
    if try_lock(fd):
        return True

    # `flock` has no time-out, so a thread waits. If it gets the lock too late, it lets go.
    def wait(twin: int) -> None:
        wait_for_lock(twin)
        os.close(twin)

    waiter = threading.Thread(target=wait, args=[os.dup(fd)], daemon=True)
    waiter.start()
    waiter.join(patience)
    return not waiter.is_alive()
