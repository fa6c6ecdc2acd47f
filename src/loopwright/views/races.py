"""A race's candidates: who each is, what it is doing, and how it came out."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from loopwright.core import races
from loopwright.core.outcome import outcome
from loopwright.core.piece import Attempt, Piece, Race
from loopwright.core.races import Standing
from loopwright.core.state import Run
from loopwright.views import attempts
from loopwright.views.activity import work_in_hand


class Candidate(NamedTuple):
    number: int
    # Its last attempt, once it has begun.
    attempt: Attempt | None
    standing: Standing
    is_at_work: bool
    # What it is doing, or how it came out.
    text: str
    # Such as "won". It is empty for the others.
    honour: str
    can_be_chosen: bool

    @property
    def agent(self) -> str:
        return attempts.agent_of(self.attempt) if self.attempt else ""

    @property
    def line(self) -> str:
        agent = f" ({self.agent})" if self.agent else ""
        honour = f" {self.honour}" if self.honour else ""
        return f"candidate {self.number}{agent}{honour}: {self.text}"


class RaceView(NamedTuple):
    piece: Piece
    race: Race
    candidates: list[Candidate]

    @property
    def n(self) -> int:
        """The number of the attempt that it is."""
        begun = (one.attempt.n for one in self.candidates if one.attempt)
        return max(begun, default=self.race.after + 1)


def race_view(run: Run, piece: Piece, race: Race, supervised: bool) -> RaceView:
    choices = choosable(run, piece) if race is piece.races[-1] else []
    candidates = []
    for racer in piece.racers_in(race):
        number = racer.racer
        standing = races.standing(run, racer)
        attempt = racer.current if racer.own_attempts else None
        if attempt and number == race.winner:  # it has been judged further since
            attempt = piece.attempts[attempt.n - 1]
        doing = _doing(run, racer, standing) if supervised and not race.winner else ""
        text = doing or (outcome(piece, attempt) if attempt else "did not begin")
        honour = _honour(piece, race, number, standing)
        candidates.append(
            Candidate(number, attempt, standing, bool(doing), text, honour, number in choices)
        )
    return RaceView(piece, race, candidates)


def race_views(run: Run, piece: Piece, supervised: bool) -> list[RaceView]:
    return [race_view(run, piece, race, supervised) for race in piece.races]


def race_of(piece: Piece, attempt: Attempt) -> Race | None:
    """Return the race that the attempt was made in, or was chosen from."""
    if not attempt.racer:
        return None
    return next((race for race in reversed(piece.races) if race.after < attempt.n), None)


def choosable(run: Run, piece: Piece) -> list[int]:
    """Return the numbers of the candidates that a person may take in place of the winner."""
    is_open = run.resumable or (run.verified and not run.delivery.cleaned)
    return [racer.racer for racer in races.choosable(run, piece)] if is_open else []


def _doing(run: Run, racer: Piece, standing: Standing) -> str:
    if not racer.own_attempts:
        return "is yet to begin"
    if doing := work_in_hand(run, racer.current) or racer.current.step:
        return doing
    if standing != Standing.UNJUDGED or not (racer.candidate and racer.candidate.files):
        return ""
    return "waits to be measured" if racer.current.scrutiny else "judging"


def _honour(piece: Piece, race: Race, number: int, standing: Standing) -> str:
    choices = [one for one in piece.attempts if one.chosen and race_of(piece, one) is race]
    if choices and choices[-1].racer == number:
        return "was chosen by a person"
    if number != race.winner:
        return ""
    honour = "won" if standing <= Standing.NEEDS_APPROVAL else "came nearest"
    return f"{honour}, and was replaced" if choices else honour


def race_rows(view: RaceView, *, with_piece: bool = False) -> Iterator[tuple[str, str]]:
    whose = f"{view.piece.id}, " if with_piece else ""
    lines = [f"{whose}attempt {view.n}", *(one.line for one in view.candidates)]
    yield "Race", "\n".join(lines)
    if view.race.critics_view:
        yield "Compared", view.race.critics_view


def races_json(run: Run, piece: Piece, supervised: bool) -> list[dict[str, Any]]:
    return [
        {
            "n": view.n,
            "winner": view.race.winner or None,
            "ranking": list(view.race.ranking),
            "criticsView": view.race.critics_view or None,
            "candidates": [_candidate_json(one) for one in view.candidates],
        }
        for view in race_views(run, piece, supervised)
    ]


def _candidate_json(one: Candidate) -> dict[str, Any]:
    return {
        "candidate": one.number,
        "agent": one.attempt.agent if one.attempt else None,
        "model": one.attempt.model or None if one.attempt else None,
        "standing": one.standing.name.lower().replace("_", "-"),
        "activity": one.text,
        "choosable": one.can_be_chosen,
    }
