"""A run's numbers: where each began, its best so far, and every attempt at it."""

from typing import Any, Literal, NamedTuple

from loopwright.core.outcome import value_text
from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import Criterion, Metric
from loopwright.core.state import Run
from loopwright.core.verdict import Measurement, Verdict
from loopwright.formats.numbers import show_change, show_number
from loopwright.formats.text import count, one_line
from loopwright.views.attempts import is_own, label_of

# "undecided" has passed, and waits for a critic, a person or the end of its race.
Fate = Literal["kept", "dropped", "undecided", "not measured"]
MAX_IN_A_LINE = 8


class Point(NamedTuple):
    piece: Piece
    attempt: Attempt
    # None if it failed, or was refused, before a number was read.
    measurement: Measurement | None

    @property
    def is_kept(self) -> bool:
        return self.attempt.fate == "kept"

    @property
    def fate(self) -> Fate:
        if self.is_kept:
            return "kept"
        if self.measurement is None:
            return "not measured"
        race = self.piece.race
        is_racing = race is not None and self.attempt.n > race.after
        is_in_hand = is_racing or is_own(self.piece, self.attempt)
        if is_in_hand and not (self.attempt.fate or self.attempt.failures):
            return "undecided"
        return "dropped"

    @property
    def result(self) -> str:
        """Its fate; or, if it has no reading, why not."""
        if self.fate != "not measured":
            return self.fate
        ended = self.attempt.result
        if self.piece.objections(self.attempt) or self.piece.strays(self.attempt):
            return "refused"
        if self.attempt.failures or (ended and ended.ending == "failed"):
            return "failed"
        if ended and ended.ending == "done" and not ended.work.files:
            return "no change"
        return self.fate

    @property
    def label(self) -> str:
        return label_of(self.attempt)


class Trend(NamedTuple):
    criterion: Criterion
    base: Measurement | None
    # What the run's head reads.
    best: Measurement | None
    points: list[Point]
    # The line of the base's output that the number was read from.
    source: str

    @property
    def metric(self) -> Metric:
        assert self.criterion.metric
        return self.criterion.metric

    @property
    def unit(self) -> str:
        return self.base.unit if self.base else ""

    @property
    def has_moved(self) -> bool:
        return self.best is not None and self.best is not self.base


def trends(run: Run) -> list[Trend]:
    return [_trend(run, criterion) for criterion in run.plan.criteria if criterion.metric]


def _trend(run: Run, criterion: Criterion) -> Trend:
    first = run.numbers.first.get(criterion.id)
    base = first.measurement if first and run.is_current(first) else None
    points = [
        Point(piece, attempt, _measurement_of(run, attempt, criterion))
        for piece in run.pieces.values()
        if _is_for(run, piece, criterion)
        for attempt in piece.record
        if attempt.counts
    ]
    kept = [point.measurement for point in points if point.is_kept]
    on_head = [v.measurement for v in run.on_head if v.criterion == criterion.id]
    best = next(filter(None, reversed([base, *kept, *on_head])), None)
    return Trend(criterion, base, best, points, first.excerpt if first and base else "")


def _is_for(run: Run, piece: Piece, criterion: Criterion) -> bool:
    verdicts = (v for attempt in piece.record for v in (*attempt.verdicts, *attempt.superseded))
    return run.metric_of(piece) == criterion or any(v.criterion == criterion.id for v in verdicts)


def _measurement_of(run: Run, attempt: Attempt, criterion: Criterion) -> Measurement | None:
    verdicts = (*attempt.verdicts, *reversed(attempt.superseded))
    ours = (v for v in verdicts if v.criterion == criterion.id and run.is_current(v))
    return next((verdict.measurement for verdict in ours), None)


def is_a_metric(run: Run, criterion_id: str) -> bool:
    return any(c.metric and c.id == criterion_id for c in run.plan.criteria)


def target_text(metric: Metric, unit: str = "") -> str:
    return "" if metric.target is None else show_number(metric.target, unit, digits=10)


def aim_text(metric: Metric) -> str:
    """Say which way the number is to go, and how far."""
    if metric.target is None:
        return f"{metric.goal}, with no target"
    side = "less" if metric.goal == "minimize" else "more"
    return f"{metric.goal}, to {target_text(metric)} or {side}"


def figure(run: Run, trend: Trend) -> str:
    """Say how far the number has come. It reads on from the criterion's id."""
    base = trend.base
    best = trend.best
    if base is None or best is None:
        return "has not been read yet"
    if trend.has_moved:
        change = show_change(base.value, best.value, base.unit)
        text = f"went from {value_text(base)} to {value_text(best)} ({change})"
    else:
        text = f"reads {value_text(base)} on the base"
        if trend.points:
            text += ", and no gain is kept"
    parts = [text, _against_the_target(run, trend, best)]
    failed = (v for v in run.on_head if v.criterion == trend.criterion.id and not v.passed)
    parts += [f"it fails on the head, where it {verdict.detail}" for verdict in failed]
    return "; ".join(filter(None, parts))


def figures(run: Run) -> list[str]:
    return [f"{trend.criterion.id} {figure(run, trend)}" for trend in trends(run)]


def _against_the_target(run: Run, trend: Trend, best: Measurement) -> str:
    if trend.metric.target is None:
        return ""
    target = f"the target, {target_text(trend.metric, trend.unit)},"
    if trend.metric.is_met_by(best.value):
        return f"{target} is met"
    return f"{target} was waived" if run.is_waived(trend.criterion) else f"{target} is not met"


def in_a_line(trend: Trend) -> str:
    """Return the last few attempts, such as `#1 80 kept | #2 90 | #3 refused`."""
    parts = []
    if earlier := len(trend.points[:-MAX_IN_A_LINE]):
        parts.append(f"{earlier} earlier")
    for point in trend.points[-MAX_IN_A_LINE:]:
        found = point.measurement
        value = show_number(found.value, found.unit) if found else point.result
        parts.append(f"#{point.label} {value}{' kept' if point.is_kept else ''}")
    return " | ".join(parts)


def about_the_base(run: Run, verdict: Verdict) -> list[str]:
    """Return what shows a person at once whether the right number was read."""
    found = verdict.measurement
    if found is None:
        return []
    noise = "it is steady"
    if found.noise:
        noise = f"the noise is that of {count(len(found.readings), 'reading')}"
    lines = [f"read from the line `{one_line(verdict.excerpt, 200)}`; {noise}"]
    for criterion in run.plan.criteria:
        metric = criterion.metric
        if metric and criterion.id == verdict.criterion and metric.is_met_by(found.value):
            lines.append(f"the base meets the target, {target_text(metric, found.unit)}, already")
    return lines


def metrics_json(run: Run) -> list[dict[str, Any]]:
    return [_trend_json(run, trend) for trend in trends(run)]


def _trend_json(run: Run, trend: Trend) -> dict[str, Any]:
    metric = trend.metric
    return {
        "criterion": trend.criterion.id,
        "goal": metric.goal,
        "target": metric.target,
        "targetWaived": metric.target is not None and run.is_waived(trend.criterion),
        "unit": trend.unit or None,
        "base": trend.base.value if trend.base else None,
        "best": trend.best.value if trend.best else None,
        "noise": trend.base.noise if trend.base else None,
        "history": [_point_json(point) for point in trend.points],
    }


def _point_json(point: Point) -> dict[str, Any]:
    attempt = point.attempt
    found = point.measurement
    return {
        "pieceId": point.piece.id,
        "n": attempt.n,
        "candidate": attempt.racer or None,
        "commit": attempt.result.work.commit if attempt.result else None,
        "kept": point.is_kept,
        "value": found.value if found else None,
        "noise": found.noise if found else None,
        "outcome": found.outcome if found else None,
        "readings": list(found.readings) if found else [],
        "against": found.against if found else None,
    }
