"""The full page of a change: which change it shows, and which others it offers."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import msgspec

from loopwright.board.pages.address import link
from loopwright.board.pages.diffs import Asked, version_of
from loopwright.core.outcome import outcome
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import Run
from loopwright.views import attempts

MAX_LISTED_ATTEMPTS = 60


class Layout(msgspec.Struct, frozen=True):
    layout: Literal["unified", "split"] = "unified"


class Choice(NamedTuple):
    label: str
    href: str
    is_shown: bool
    is_an_attempt: bool = False
    detail: str = ""


class Review:
    def __init__(self, run: Run, path: str, asked: Asked, layout: Layout) -> None:
        self.asked = asked
        self.is_split = layout.layout == "split"
        self.version = version_of(run, asked)
        self._run = run
        self._path = path

    @property
    def title(self) -> str:
        asked = self.asked
        if not asked.piece:
            return "All of the work"
        if not asked.attempt:
            return f"Piece {asked.piece}"
        candidate = f", candidate {asked.candidate}" if asked.candidate else ""
        return f"{asked.piece}, attempt {asked.attempt}{candidate}"

    @property
    def files_source(self) -> str:
        return link(f"{self._path}/review/files", self.asked)

    def link(self, asked: Asked | None = None, *, split: bool | None = None) -> str:
        is_split = self.is_split if split is None else split
        layout = {"layout": "split"} if is_split else {}
        return link(f"{self._path}/review", asked or self.asked, layout)

    def against(self, n: int | None) -> str:
        return self.link(msgspec.structs.replace(self.asked, against=n))

    @property
    def attempt_before(self) -> int | None:
        """The number of the attempt that this one is compared with, or could be."""
        asked = self.asked
        if not (asked.piece and asked.attempt) or asked.against:
            return asked.against
        made = attempts.rounds(self._run.pieces[asked.piece])
        return max(
            (one.n for one in made if one.n < asked.attempt and _has_work(one)), default=None
        )

    @property
    def choices(self) -> Iterator[Choice]:
        """All of the work, each piece, and the attempts: of every piece, if they are few."""
        pieces = [piece for piece in self._run.pieces.values() if piece.record]
        are_few = sum(len(piece.record) for piece in pieces) <= MAX_LISTED_ATTEMPTS
        yield self._choice("All of the work", Asked())
        for piece in pieces:
            if len(self._run.pieces) > 1:
                yield self._choice(piece.id, Asked(piece.id))._replace(detail=piece.spec.title)
            if are_few or len(pieces) == 1 or piece.id == self.asked.piece:
                yield from self._attempts_of(piece)

    def _attempts_of(self, piece: Piece) -> Iterator[Choice]:
        for attempt in filter(_has_work, piece.record):
            label = f"Attempt {attempts.number_of(attempt)}"
            choice = self._choice(label, asked_for(piece.id, attempt))
            yield choice._replace(is_an_attempt=True, detail=outcome(piece, attempt))

    def _choice(self, label: str, asked: Asked) -> Choice:
        is_shown = asked == msgspec.structs.replace(self.asked, against=None)
        return Choice(label, self.link(asked), is_shown)


def asked_for(piece_id: str, attempt: Attempt | None) -> Asked:
    return Asked(piece_id, attempt.n, attempt.racer) if attempt else Asked(piece_id)


def _has_work(attempt: Attempt) -> bool:
    ended = attempt.result or attempt.pause
    return bool(ended and ended.work.commit)
