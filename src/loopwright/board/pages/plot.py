"""Where each attempt at a number is drawn. Across is in percent, and down is in pixels."""

import math
from typing import NamedTuple

from loopwright.core.outcome import reading_text, title_of, value_text
from loopwright.formats.numbers import show_number
from loopwright.views.metrics import Point, Trend, target_text

HEIGHT = 236
# The readings lie between the first two. Attempts with none have a row of their own.
TOP, BOTTOM, UNMEASURED, LABELS = 18, 178, 204, 230
MAX_POINTS, MAX_LABELS, TICKS = 200, 6, 4


class Dot(NamedTuple):
    point: Point
    x: float
    y: float
    # Half the height of its noise.
    spread: float
    title: str
    is_labelled: bool


class Level(NamedTuple):
    name: str
    y: float
    text: str


class Step(NamedTuple):
    """A straight part of the line of the best so far."""

    x1: float
    y1: float
    x2: float
    y2: float


class Plot:
    height = HEIGHT
    labels_y = LABELS

    def __init__(self, trend: Trend, *, names_pieces: bool) -> None:
        assert trend.base
        base = trend.base
        points = trend.points[-MAX_POINTS:]
        self.left_out = len(trend.points) - len(points)
        # What is left out may have been the best when the plot begins.
        earlier = [point.measurement for point in trend.points[: self.left_out] if point.is_kept]
        start = next(filter(None, reversed(earlier)), base)
        read = [base, start, *filter(None, (point.measurement for point in points))]
        values = [one.value + side * one.noise for one in read for side in (-1, 1)]
        target = trend.metric.target
        if target is not None:
            values.append(target)
        self._low = min(values)
        self._high = max(values)

        self.levels = [Level("base", self._y(base.value), f"base {value_text(base)}")]
        if target is not None:
            text = f"target {target_text(trend.metric, trend.unit)}"
            self.levels.append(Level("target", self._y(target), text))
        self.base_spread = self._spread(base.noise)
        self.ticks = [(self._y(value), show_number(value, digits=6)) for value in self._ticks()]

        every = math.ceil(len(points) / MAX_LABELS)
        self.dots = [
            self._dot(point, 100 * (n + 0.5) / len(points), n % every == 0, names_pieces)
            for n, point in enumerate(points)
        ]
        self.steps = self._steps(self._y(start.value))

    def _y(self, value: float) -> float:
        if self._high == self._low:
            return (TOP + BOTTOM) / 2
        return round(BOTTOM - (BOTTOM - TOP) * (value - self._low) / (self._high - self._low), 1)

    def _spread(self, noise: float) -> float:
        return round(self._y(self._low) - self._y(self._low + noise), 1)

    def _ticks(self) -> list[float]:
        """Return a few round numbers within the range."""
        rough = (self._high - self._low) / TICKS
        if rough < 1e-300:
            return [self._low]
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * times for times in (1, 2, 5, 10) if power * times >= rough)
        first = math.ceil(self._low / step)
        return [n * step for n in range(first, math.floor(self._high / step) + 1)]

    def _dot(self, point: Point, x: float, is_labelled: bool, names_pieces: bool) -> Dot:
        title = title_of(point.attempt)
        if names_pieces:
            title = f"{point.piece.id}: {title}"
        found = point.measurement
        if found is None:
            return Dot(point, round(x, 2), UNMEASURED, 0, f"{title}: {point.result}", is_labelled)
        title = f"{title} {reading_text(found)}; {point.fate}"
        y = self._y(found.value)
        return Dot(point, round(x, 2), y, self._spread(found.noise), title, is_labelled)

    def _steps(self, y: float) -> list[Step]:
        steps = []
        x = 0.0
        for dot in self.dots:
            if dot.point.is_kept and dot.point.measurement:
                steps += [Step(x, y, dot.x, y), Step(dot.x, y, dot.x, dot.y)]
                x = dot.x
                y = dot.y
        return [*steps, Step(x, y, 100, y)]
