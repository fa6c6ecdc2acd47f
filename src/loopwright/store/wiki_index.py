"""The wiki's index. All of it is derived from the notes, so a damaged one is thrown away."""

from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from loopwright.store.database import Database

SCHEMA: list[tuple[str, ...]] = [
    (
        """CREATE TABLE notes (
            id INTEGER PRIMARY KEY, name TEXT NOT NULL UNIQUE, stamp TEXT NOT NULL,
            title TEXT NOT NULL, status TEXT NOT NULL, date TEXT NOT NULL
        )""",
        "CREATE INDEX by_date ON notes (date)",
        "CREATE VIRTUAL TABLE words USING fts5(body)",
        # Notes that share a key are linked: a goal, a file, or the name of one of them.
        """CREATE TABLE keys (
            key TEXT NOT NULL, note INTEGER NOT NULL REFERENCES notes ON DELETE CASCADE,
            PRIMARY KEY (key, note)
        ) WITHOUT ROWID""",
        "CREATE INDEX by_note ON keys (note)",
        "CREATE TABLE whole (digest INTEGER NOT NULL)",
    ),
    (
        "DROP TABLE words",
        "CREATE VIRTUAL TABLE words USING fts5(title, body)",
        "DELETE FROM notes",
        "DELETE FROM whole",
    ),
]
_CARD = "SELECT name, title, status, date FROM notes"
_NEWEST = "ORDER BY date DESC, id DESC"
# So heavy that a long note with the words in its title beats a short one that repeats them.
_RANK = "bm25(words, 100, 1)"


class Card(NamedTuple):
    name: str
    title: str
    status: str
    date: str


class Indexed(NamedTuple):
    card: Card
    stamp: str
    text: str
    keys: set[str]


class Index:
    def __init__(self, path: Path) -> None:
        self._database = Database(path, SCHEMA)
        self._query = self._database.query

    @property
    def digest(self) -> int | None:
        return next((digest for (digest,) in self._query("SELECT digest FROM whole")), None)

    def stamps(self) -> dict[str, str]:
        return dict(self._query("SELECT name, stamp FROM notes"))

    def update(self, gone: Iterable[str], fresh: Iterable[Indexed], digest: int) -> None:
        with self._database.writing():
            for name in gone:
                self._remove(name)
            for card, stamp, text, keys in fresh:
                name, *facts = card
                self._remove(name)
                sql = "INSERT INTO notes VALUES (NULL, ?, ?, ?, ?, ?) RETURNING id"
                [(number,)] = self._query(sql, name, stamp, *facts)
                sql = "INSERT INTO words (rowid, title, body) VALUES (?, ?, ?)"
                self._query(sql, number, f"{name}\n{card.title}", text)
                for key in keys:
                    self._query("INSERT INTO keys VALUES (?, ?)", key, number)
            self._query("DELETE FROM whole")
            self._query("INSERT INTO whole VALUES (?)", digest)

    def cards(self) -> list[Card]:
        return [Card(*row) for row in self._query(f"{_CARD} {_NEWEST}")]

    def search(self, words: list[str], most: int) -> list[Card]:
        """The notes with all these words, or words that begin so. The best match is first."""
        query = " ".join('"{}"*'.format(word.replace('"', '""')) for word in words)
        rows = self._ranked("words MATCH ?1", _RANK, [query], most)
        # Chinese and Japanese have no spaces to find words by, and signs are no words.
        if not rows and not all(word.isascii() and word.isalnum() for word in words):
            places = range(1, len(words) + 1)
            has_all = " AND ".join(f"instr(words.title || ' ' || body, ?{n})" for n in places)
            not_in_title = " + ".join(f"(instr(words.title, ?{n}) = 0)" for n in places)
            rows = self._ranked(has_all, not_in_title, words, most)
        return rows

    def _ranked(self, condition: str, rank: str, values: list[str], most: int) -> list[Card]:
        """The notes that meet the condition: the lowest rank first, and of equals the newest."""
        sql = f"""SELECT name, notes.title, status, date
            FROM words CROSS JOIN notes ON id = words.rowid WHERE {condition}
            ORDER BY {rank}, date DESC, id DESC LIMIT ?"""
        return [Card(*row) for row in self._query(sql, *values, most)]

    def sharing(self, keys: Iterable[str], most: int) -> dict[str, list[str]]:
        """The latest notes that have any of these keys, each with those that it has."""
        found: dict[str, list[str]] = {}
        sql = (
            "SELECT name FROM keys JOIN notes ON id = note WHERE key = ? ORDER BY note DESC LIMIT ?"
        )
        for key in keys:
            for (name,) in self._query(sql, key, most):
                found.setdefault(name, []).append(key)
        return found

    def keys_of(self, name: str) -> set[str]:
        sql = "SELECT key FROM keys JOIN notes ON id = note WHERE name = ?"
        return {key for (key,) in self._query(sql, name)}

    def _remove(self, name: str) -> None:
        for (number,) in self._query("DELETE FROM notes WHERE name = ? RETURNING id", name):
            self._query("DELETE FROM words WHERE rowid = ?", number)
