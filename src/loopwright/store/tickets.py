"""A project's queue: the tickets that are to become runs, in order."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from loopwright.store.database import Database


class Ticket(NamedTuple):
    name: str
    title: str
    # The names of the tickets whose results it starts from.
    after: tuple[str, ...] = ()
    # The issue or the task that it is for, by which none is taken twice.
    source: str | None = None
    is_started: bool = False
    # False again once its run is deleted.
    has_run: bool = False
    # Its run's status, if that was noted and the run has had no event since.
    noted_status: str = ""
    # Why its run could not be created.
    error: str = ""

    @property
    def is_deleted(self) -> bool:
        return self.is_started and not self.has_run


class Tickets:
    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[Ticket]:
        sql = """
            SELECT name, title, after, source, status != '', run IS NOT NULL,
                CASE cursor WHEN (SELECT max(seq) FROM events WHERE events.run = tickets.run)
                    THEN status ELSE '' END,
                error
            FROM tickets ORDER BY id
        """
        return [
            Ticket(name, title, tuple(after.split()), source, bool(started), bool(has_run), *rest)
            for name, title, after, source, started, has_run, *rest in self._database.query(sql)
        ]

    def reserved_names(self) -> list[str]:
        rows = self._database.query("SELECT name FROM tickets WHERE status = ''")
        return [name for (name,) in rows]

    def recipe(self, name: str) -> bytes | None:
        """Return what the ticket's run is made from, unless it was removed."""
        rows = self._database.query("SELECT recipe FROM tickets WHERE name = ?", name)
        return next((recipe for (recipe,) in rows), None)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """What is read and written in the block is one transaction."""
        with self._database.writing():
            yield

    def add(self, ticket: Ticket, recipe: bytes) -> None:
        sql = "INSERT INTO tickets (name, title, after, source, recipe) VALUES (?, ?, ?, ?, ?)"
        after = " ".join(ticket.after)
        self._database.query(sql, ticket.name, ticket.title, after, ticket.source, recipe)

    def remove(self, names: Sequence[str]) -> None:
        for name in names:
            self._database.query("DELETE FROM tickets WHERE name = ?", name)
        for ticket in self.all():
            if set(ticket.after) & set(names):
                after = " ".join(name for name in ticket.after if name not in names)
                sql = "UPDATE tickets SET after = ? WHERE name = ?"
                self._database.query(sql, after, ticket.name)

    def link(self, name: str) -> None:
        """Mark as started the ticket of this new run's name. It is part of creating the run."""
        sql = """
            UPDATE tickets SET run = (SELECT id FROM runs WHERE name = ?1), status = 'proposed',
                error = ''
            WHERE name = ?1 AND status = ''
        """
        self._database.query(sql, name)

    def unlink(self, name: str) -> None:
        """Queue the ticket again, as its run could not be given a branch."""
        sql = "UPDATE tickets SET status = '' WHERE run = (SELECT id FROM runs WHERE name = ?)"
        with self.changing():
            self._database.query(sql, name)

    def note_statuses(self, statuses: Iterable[tuple[str, str, int]]) -> None:
        """Keep each run's status at a cursor, so that a long list need not read every log."""
        sql = "UPDATE tickets SET status = ?, cursor = ? WHERE name = ? AND run IS NOT NULL"
        with self.changing():
            for name, status, cursor in statuses:
                self._database.query(sql, status, cursor, name)

    def note_error(self, name: str, error: str) -> None:
        with self.changing():
            self._database.query("UPDATE tickets SET error = ? WHERE name = ?", error, name)
