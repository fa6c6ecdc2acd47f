"""A run's numbers: where each began, its best so far, and every attempt at it."""

from typing import Any, NamedTuple

from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.verdict import Measurement


class Point(NamedTuple):
    piece: Piece
    attempt: Attempt
    # None if it failed, or was refused, before a number was read.
    measurement: Measurement | None

    @property
    def is_kept(self) -> bool:
        return self.attempt.fate == "kept"


class Trend(NamedTuple):
    criterion: Criterion
    base: Measurement | None
    # What the run's head reads.
    best: Measurement | None
    points: list[Point]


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
    return Trend(criterion, base, best, points)


def _is_for(run: Run, piece: Piece, criterion: Criterion) -> bool:
    verdicts = (v for attempt in piece.attempts for v in (*attempt.verdicts, *attempt.superseded))
    return run.metric_of(piece) == criterion or any(v.criterion == criterion.id for v in verdicts)


def _measurement_of(run: Run, attempt: Attempt, criterion: Criterion) -> Measurement | None:
    ours = (v for v in attempt.verdicts if v.criterion == criterion.id and run.is_current(v))
    return next((verdict.measurement for verdict in ours), None)


def metrics_json(run: Run) -> list[dict[str, Any]]:
    return [_trend_json(run, trend) for trend in trends(run)]


def _trend_json(run: Run, trend: Trend) -> dict[str, Any]:
    metric = trend.criterion.metric
    assert metric
    return {
        "criterion": trend.criterion.id,
        "goal": metric.goal,
        "target": metric.target,
        "targetWaived": metric.target is not None and run.is_waived(trend.criterion),
        "unit": trend.base.unit or None if trend.base else None,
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
