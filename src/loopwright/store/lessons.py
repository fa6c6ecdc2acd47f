"""Every project's lessons, and which runs have been taken in. One file, as some are shared."""

import time
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from loopwright.store.database import Database
from loopwright.store.home import make

# In place of a project: a lesson for them all.
EVERYWHERE = "*"
MAX_RANKED = 5000
MIGRATIONS: list[tuple[str, ...]] = [
    (
        # A deleted lesson keeps its row with no text, so that its attempt does not bring it back.
        """CREATE TABLE lessons (
            id INTEGER PRIMARY KEY AUTOINCREMENT, project TEXT NOT NULL, run TEXT NOT NULL,
            text TEXT NOT NULL, about TEXT NOT NULL, at REAL NOT NULL,
            origin TEXT NOT NULL UNIQUE, touched INTEGER NOT NULL DEFAULT 0
        )""",
        "CREATE INDEX by_project ON lessons (project)",
        "CREATE VIRTUAL TABLE words USING fts5(text, about, tokenize='porter unicode61')",
        """CREATE TABLE noted (
            project TEXT NOT NULL, run INTEGER NOT NULL, cursor INTEGER NOT NULL,
            note TEXT NOT NULL, digest INTEGER NOT NULL, PRIMARY KEY (project, run)
        )""",
    ),
    ("ALTER TABLE noted ADD COLUMN run_created_at REAL",),
]
_COLUMNS = "id, project, run, lessons.text, lessons.about, at"


class Lesson(NamedTuple):
    id: int
    project: str
    run: str
    text: str
    # The goal and the files of the attempt that taught it.
    about: str
    at: float


class Noted(NamedTuple):
    """How far a run's note goes, and a digest of it as we left it."""

    cursor: int
    # Empty once the note was deleted and its name went to another run's.
    note: str
    digest: int
    run_created_at: float | None = None


class Lessons:
    FILE = "lessons.db"

    def __init__(self, project_folder: Path) -> None:
        self.project = project_folder.name
        self._database = Database(make(project_folder.parents[1]) / self.FILE, MIGRATIONS)

    def record(self, run: str, key: int, taught: dict[str, tuple[str, str]], noted: Noted) -> None:
        """Store a run's lessons.

        `taught` has each attempt's text and what it was about. A person's edit stands.
        """
        with self._database.writing():
            for origin, (text, about) in taught.items():
                for (number,) in self._database.query(
                    """INSERT INTO lessons (project, run, text, about, at, origin)
                    VALUES (?1, ?2, ?3, ?4, ?5, ?6) ON CONFLICT (origin) DO UPDATE
                    SET text = ?3, about = ?4 WHERE NOT touched AND (text, about) != (?3, ?4)
                    RETURNING id""",
                    *(
                        self.project,
                        run,
                        text,
                        about,
                        time.time(),
                        f"{self.project}/{key}/{origin}",
                    ),
                ):
                    self._index(number)
            self._database.query(
                "UPDATE noted SET note = '' WHERE project = ? AND note = ?",
                *(self.project, noted.note),
            )
            self._database.query(
                "REPLACE INTO noted VALUES (?, ?, ?, ?, ?, ?)", self.project, key, *noted
            )

    def noted(self) -> dict[int, Noted]:
        sql = "SELECT run, cursor, note, digest, run_created_at FROM noted WHERE project = ?"
        return {key: Noted(*rest) for key, *rest in self._database.query(sql, self.project)}

    def listed(self) -> list[Lesson]:
        sql = f"SELECT {_COLUMNS} FROM lessons WHERE project IN (?, ?) AND text != '' ORDER BY id"
        return [Lesson(*row) for row in self._database.query(sql, self.project, EVERYWHERE)]

    def matching(self, words: list[str], but_run: int, most: int) -> Iterator[tuple[Lesson, str]]:
        """The best first, each with its text and subject with every match between \\1 and \\2.

        `but_run` is a run's key, as a deleted run may have had its name.
        """
        query = self._database.query
        phrases = [f'"{word}"' for word in words]
        # Ranking costs by the row, and the commonest words say least, so they are left out of it.
        sql = "SELECT count(*) FROM words WHERE words MATCH ?"
        counts = sorted((n, phrase) for phrase in phrases if (n := query(sql, phrase)[0][0]))
        totals = accumulate(n for n, _ in counts)
        rarest = [p for (n, p), sum_ in zip(counts, totals, strict=True) if sum_ - n < MAX_RANKED]
        best = f"""SELECT {_COLUMNS} FROM words CROSS JOIN lessons ON id = words.rowid
            WHERE words MATCH ? AND project IN (?, ?)
            AND NOT (project = ?2 AND instr(origin, ?) = 1)
            ORDER BY bm25(words), id DESC LIMIT ?"""
        mark = """SELECT highlight(words, 0, char(1), char(2)) || ' ' ||
            highlight(words, 1, char(1), char(2)) FROM words WHERE words MATCH ? AND rowid = ?"""
        ours = (self.project, EVERYWHERE, f"{self.project}/{but_run}/")
        for row in query(best, " OR ".join(rarest), *ours, most) if rarest else ():
            yield from (
                (Lesson(*row), text) for (text,) in query(mark, " OR ".join(phrases), row[0])
            )

    def change(self, number: int, *, text: str | None = None, project: str | None = None) -> None:
        with self._database.writing():
            self._database.query(
                """UPDATE lessons SET text = coalesce(?, text), project = coalesce(?, project),
                about = CASE ?1 WHEN '' THEN '' ELSE about END, touched = 1 WHERE id = ?""",
                *(text, project, number),
            )
            self._index(number)

    def _index(self, number: int) -> None:
        self._database.query("DELETE FROM words WHERE rowid = ?", number)
        self._database.query(
            """INSERT INTO words (rowid, text, about)
            SELECT id, text, about FROM lessons WHERE id = ? AND text != ''""",
            number,
        )
