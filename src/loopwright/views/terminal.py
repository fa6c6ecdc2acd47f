"""A run as rows for a terminal."""

from collections.abc import Iterator, Sequence

from loopwright.core.outcome import outcome
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import Gate, Run
from loopwright.formats.text import count, indent, join_truncated, one_line, title
from loopwright.git.changes import FileChange
from loopwright.views import attempts, metrics, races
from loopwright.views.activity import activity
from loopwright.views.model import RunView
from loopwright.views.watch import watch_rows

Rows = Iterator[tuple[str, str]]
MAX_NOTES = 20


def status_rows(view: RunView) -> Rows:
    run = view.run
    yield "Goal", title(run.plan.goal, 200)
    if len(run.pieces) == 1 and not run.open_gates:
        [piece] = run.pieces.values()
        for attempt in piece.attempts:
            if attempt.result and not attempt.restates:
                yield _attempt_row(piece, attempt)
    yield from _pieces(view)
    yield from _results(view)
    if run.error and not view.supervised:
        yield "Error", run.shown_error
    yield from _why_stopped(view)


def ending_rows(view: RunView, changes: Sequence[FileChange]) -> Rows:
    yield from _pieces(view)
    yield "Changed", _changed(changes)
    yield from _results(view)
    yield from _why_stopped(view)


def attempt_rows(run: Run, piece: Piece, supervised: bool) -> Rows:
    """Yield all of a piece's attempts in order, each race with its candidates."""
    left = races.race_views(run, piece, supervised)
    for attempt in piece.attempts:
        while left and left[0].race.after < attempt.n:
            yield from races.race_rows(left.pop(0))
        if not attempt.restates:
            yield _attempt_row(piece, attempt)
    for view in left:
        yield from races.race_rows(view)


def _attempt_row(piece: Piece, attempt: Attempt) -> tuple[str, str]:
    text = outcome(piece, attempt) + attempts.fate_text(attempt)
    return "Attempt", f"{attempts.number_of(attempt)}: {text}"


def gate_text(gate: Gate) -> str:
    return f"Gate {gate.id} ({gate.raised.kind})\n{indent(gate.raised.detail, '  ')}"


def _pieces(view: RunView) -> Rows:
    run = view.run
    for piece in run.pieces.values():
        if len(run.pieces) > 1:
            yield "Piece", f"{piece.id}: {activity(run, piece)}"
        elif piece.is_taken_over or (view.supervised and not run.ended and not run.waiting):
            yield "Now", activity(run, piece)
        if piece.race or (piece.races and len(run.pieces) == 1):
            race = races.race_view(run, piece, piece.races[-1], view.supervised)
            yield from races.race_rows(race, with_piece=len(run.pieces) > 1)


def _results(view: RunView) -> Rows:
    trends = {trend.criterion.id: trend for trend in view.trends if trend.points}
    for criterion, heading, text in view.criteria:
        yield heading, text
        if criterion.id in trends:
            yield "Trend", metrics.in_a_line(trends[criterion.id])
    yield from view.remarks_on()
    for note, fate in view.notes[-MAX_NOTES:]:
        yield "Note", f"{one_line(note.text)} ({fate})"
    yield "Spent", view.spending
    if view.time_text and not view.supervised:
        yield "Time", view.time_text
    yield from watch_rows(view.run)


def _why_stopped(view: RunView) -> Rows:
    if view.run.stopped and not view.run.passed:
        yield "Why", view.run.stopped.reason


def _changed(changes: Sequence[FileChange]) -> str:
    if not changes:
        return "nothing"
    added = sum(change.added or 0 for change in changes)
    removed = sum(change.removed or 0 for change in changes)
    names = join_truncated([one_line(change.name) for change in changes], 8)
    return f"{count(len(changes), 'file')} (+{added} -{removed}): {names}"
