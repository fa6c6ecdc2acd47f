"""The output of a run's agents, checks and set-up, in the order in which they started."""

import codecs
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from loopwright.app.caller_identity import why_not_a_person
from loopwright.core import events as e
from loopwright.core.piece import piece_id_in
from loopwright.formats.masking import Masker
from loopwright.store.runs import RunLog
from loopwright.views.attempts import candidate_in, name_of
from loopwright.views.history import Start

CHUNK = 1 << 16
POLL = 0.1


class Source(NamedTuple):
    title: str
    path: Path


class DistinctTitles:
    """Numbers the logs that would otherwise share a title, from the second on."""

    def __init__(self) -> None:
        self._uses = Counter[str]()
        self._given: dict[object, str] = {}

    def of(self, log: object, title: str) -> str:
        """`log` is anything that identifies it. Asked again, it gets the same title."""
        if log not in self._given:
            self._uses[title] += 1
            uses = self._uses[title]
            self._given[log] = title if uses == 1 else f"{title} ({uses})"
        return self._given[log]


def sources(
    log: RunLog, after: int = 0, piece_id: str | None = None, candidate: int | None = None
) -> list[Source]:
    entries = (entry for entry in log.entries(after) if entry.seq <= log.state.cursor)
    entries = (entry for entry in entries if _is_of(entry.event, piece_id, candidate))
    return list(filter(None, (_source(log, entry.event) for entry in entries)))


def _is_of(event: e.Event, piece_id: str | None, candidate: int | None) -> bool:
    key = getattr(event, "piece_id", None) or ""
    return piece_id in (None, piece_id_in(key)) and candidate in (None, candidate_in(key))


def read(
    log: RunLog, *, follow: bool, piece_id: str | None = None, candidate: int | None = None
) -> Iterator[tuple[Source, str]]:
    """Text as it comes. With `follow`, until no supervisor is left to write more."""
    readers: list[Reader] = []
    cursor = 0
    while True:
        # Asked first, so that one more pass takes in the supervisor's last words.
        live = follow and log.lease.held
        log.refresh()
        readers += map(Reader, sources(log, cursor, piece_id, candidate))
        cursor = log.state.cursor
        for reader in readers:
            yield from ((reader.source, text) for text in reader.more())
        if not live:
            return
        time.sleep(POLL)


class Reader:
    def __init__(self, source: Source) -> None:
        self.source = source
        self._offset: int | None = None
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")

    def more(self) -> Iterator[str]:
        if self._offset is None:
            self._offset = 0
            yield ""  # a process that printed nothing is still listed
        try:
            file = self.source.path.open("rb")
        except FileNotFoundError:
            return
        with file:
            file.seek(self._offset)
            # To a line's end where there is one, so that an escape code is seen whole.
            while chunk := file.read(CHUNK) + file.readline(CHUNK):
                self._offset += len(chunk)
                yield self._decoder.decode(Masker().in_bytes(chunk))


def _source(log: RunLog, event: e.Event) -> Source | None:
    if not isinstance(event, Start) or not event.log or (is_hidden(event) and why_not_a_person()):
        return None
    title = title_of(event)
    key = getattr(event, "piece_id", None) or ""
    if whose := name_of(key, with_piece=len(log.state.pieces) > 1):
        title = f"{whose}, {title}"
    return Source(title, log.folder / "logs" / event.log)


def is_hidden(event: Start) -> bool:
    """A hidden check's output is kept apart from the rest."""
    return event.log.startswith("..")


def title_of(event: Start) -> str:
    match event:
        case e.SetupStarted():
            return "set-up"
        case e.ServiceStarted():
            return f"service {event.name} in {event.tree}"
        case e.AttemptStarted():
            return f"attempt {event.n}: {event.agent}"
        case e.CheckStarted(is_partial=True):
            title = f"attempt {event.n}: check {event.criterion}, the tests that failed before"
            return f"{title}, on {event.earlier_commit[:7]}" if event.earlier_commit else title
        case e.CheckStarted():
            return f"{f'attempt {event.n}' if event.piece_id else 'base'}: check {event.criterion}"
        case e.AgentStarted():
            return f"{event.role}: {event.agent}"
        case e.TrialStarted():
            return f"{', '.join(event.pieces) or 'head'}: check {event.criterion}"
        case e.GuardStarted():
            return f"attempt {event.n}: check {event.criterion}, {event.purpose}"
