"""Attempts over time, the chain that set the run's length, and the waits for a person."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import pairwise, takewhile
from typing import NamedTuple

from loopwright.core.state import WHOLE, Run
from loopwright.views.history import History, Span

Stretch = tuple[float, float]
# A pause in which nothing works is drawn no longer than this share of all the work.
LONGEST_PAUSE = 0.2
TICKS = 4


class Bar(NamedTuple):
    span: Span
    seconds: float
    # In percent.
    x: float
    width: float


class Row(NamedTuple):
    piece_id: str
    # Racers work at the same time, so each has a row.
    candidate: int
    bars: list[Bar]
    critical: bool
    # So do the critics of a panel. Each after the first has a row, numbered from 2.
    critic: int = 1

    @property
    def name(self) -> str:
        name = self.piece_id or "The run"
        if self.candidate:
            name += f", candidate {self.candidate}"
        if self.critic > 1:
            name += f", critic {self.critic}"
        return name


class Timeline:
    def __init__(self, run: Run, history: History, now: float, supervised: bool) -> None:
        spans = [(s, history.end_of(s, now, supervised)) for s in history.spans]
        spans = [(span, end) for span, end in spans if span.is_agent or end - span.start > 0.01]
        work = merged((s.start, end) for s, end in spans if s.kind != "person")
        self.working = length(work)
        self.waiting = length(merged((s.start, end) for s, end in spans if s.kind == "person"))
        ends = [run.created_at, max([run.created_at + 1, *(end for _, end in spans)])]
        self._scale(sorted([*ends, *(at for stretch in work for at in stretch)]), set(work))

        bars = defaultdict[tuple[str, int, int], list[Bar]](list)
        panels = defaultdict[str, list[float]](list)
        finished: dict[str, float] = {}
        for span, end in spans:
            x = self._place(span.start)
            bar = Bar(
                span, end - span.start, round(x, 2), round(max(self._place(end) - x, 0.25), 2)
            )
            seat = _seat(panels[span.key], span.start, end) if span.kind == "critic" else 1
            bars[span.piece_id, span.candidate, seat].append(bar)
            finished[span.piece_id] = max(end, finished.get(span.piece_id, 0))
        self.critical = _critical_path(run, finished) if len(run.pieces) > 1 else []
        began = {span.piece_id: span.start for span, _ in reversed(spans)}
        order = sorted(bars, key=lambda row: (row[0] != WHOLE, began[row[0]], row))
        self.rows = []
        for piece_id, candidate, seat in order:
            own = bars[piece_id, candidate, seat]
            self.rows.append(Row(piece_id, candidate, own, piece_id in self.critical, seat))

    def _scale(self, moments: list[float], work: set[Stretch]) -> None:
        """Else one night's wait at a gate would squeeze all the work into a sliver."""
        longest = max(1.0, self.working * LONGEST_PAUSE)
        self._moments = moments
        self._drawn = [0.0]
        for start, end in pairwise(moments):
            drawn = end - start if (start, end) in work else min(end - start, longest)
            self._drawn.append(self._drawn[-1] + drawn)
        self.squeezed = self._drawn[-1] < moments[-1] - moments[0] - 1
        places = (self._drawn[-1] * n / TICKS for n in range(TICKS + 1))
        self.ticks = [_between(place, self._drawn, moments) for place in places]

    def _place(self, at: float) -> float:
        return 100 * _between(at, self._moments, self._drawn) / self._drawn[-1]


def _seat(taken_until: list[float], start: float, end: float) -> int:
    """Take the first seat of a panel that is free at `start`, and return its number, from 1."""
    for index, until in enumerate(taken_until):
        if until <= start:
            taken_until[index] = end
            return index + 1
    taken_until.append(end)
    return len(taken_until)


def _between(value: float, known: list[float], gives: list[float]) -> float:
    n = min(max(bisect_right(known, value), 1), len(known) - 1)
    share = (value - known[n - 1]) / (known[n] - known[n - 1] or 1)
    return gives[n - 1] + share * (gives[n] - gives[n - 1])


def _critical_path(run: Run, finished: dict[str, float]) -> list[str]:
    """Back from the piece that ended last, each time to the dependency that it waited for."""
    path: list[str] = []
    choices = [name for name in finished if name in run.pieces]
    while choices:
        path.append(max(choices, key=finished.__getitem__))
        piece = run.pieces[path[-1]]
        # A repair waits for all that came before it.
        needs = takewhile(piece.id.__ne__, run.pieces) if piece.repairs else piece.spec.deps
        choices = [name for name in needs if name in finished and name not in path]
    return path[::-1]


def merged(stretches: Iterable[Stretch]) -> list[Stretch]:
    found: list[Stretch] = []
    for start, end in sorted(stretches):
        if found and start <= found[-1][1]:
            found[-1] = found[-1][0], max(end, found[-1][1])
        else:
            found.append((start, end))
    return found


def length(stretches: Iterable[Stretch]) -> float:
    return sum(end - start for start, end in stretches)
