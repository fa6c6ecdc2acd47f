"""What a builder is told of the attempts before its own, and of the number that they moved."""

from loopwright.core.metrics import best_of, starts_at_the_target
from loopwright.core.outcome import outcome, title_of, value_text
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import Run
from loopwright.formats.numbers import show_number
from loopwright.formats.text import fenced, join_truncated, one_line

MAX_ATTEMPTS = 10
# Of a number's attempts all are told, and all but the last ten in short.
MAX_IDEAS = 200
MAX_DIFF = 20_000


def earlier_attempts(run: Run, piece: Piece) -> str:
    """List them with how each went. Those of a racer's present rivals are not among them."""
    told_in_full = MAX_ATTEMPTS * run.settings.race
    attempts = [attempt for attempt in _before(run, piece) if attempt.result]
    attempts = attempts[-(MAX_IDEAS if run.metric_of(piece) else told_in_full) :]
    lines = []
    for age, attempt in zip(range(len(attempts), 0, -1), attempts, strict=True):
        lines.append(f"- {_title(piece, attempt)}: {outcome(piece, attempt)}")
        if said := _said_by(run, piece, attempt):
            lines.append(
                f"  Its builder said: {one_line(said, 1000 if age <= told_in_full else 200)}"
            )
        if attempt.fate == "discarded" or _has_lost_a_race(piece, attempt):
            lines += _faults(run, piece, attempt)
    return "\n".join(lines)


def _has_lost_a_race(piece: Piece, attempt: Attempt) -> bool:
    return bool(attempt.racer) and attempt not in piece.attempts


def _faults(run: Run, piece: Piece, attempt: Attempt) -> list[str]:
    """Say in short what was wrong with work that is gone, so that nobody does the same again."""
    lines = []
    tests = [test for verdict in attempt.failures for test in run.disclosed(verdict).failed]
    if tests:
        lines.append(f"  These tests failed: {one_line(join_truncated(tests, 3), 300)}")
    if findings := piece.objections(attempt):
        lines.append(f"  The guard said: {one_line(findings[0].message, 300)}")
    return lines


def _before(run: Run, piece: Piece) -> list[Attempt]:
    whole = run.pieces[piece.id]
    rivals = [attempt for racer in whole.racers for attempt in racer.own_attempts]
    earlier = [attempt for attempt in whole.record if attempt not in rivals]
    return [*earlier, *piece.own_attempts] if piece.racer else earlier


def _title(piece: Piece, attempt: Attempt) -> str:
    title = title_of(attempt)
    if attempt.fate:
        return f"{title} ({attempt.fate})"
    if attempt.is_a_persons:
        return f"{title}, by the person, whose edits you should keep"
    if _has_lost_a_race(piece, attempt):
        return f"{title} (not in this folder)"
    return title


def _said_by(run: Run, piece: Piece, attempt: Attempt) -> str:
    result = attempt.result
    if result is None:
        return ""
    if run.metric_of(piece) or attempt.racer:  # what was tried matters as much as what was learnt
        idea = result.summary or result.commit_message
        return " ".join(filter(None, [idea, result.lesson]))
    return result.lesson or result.summary


def number_to_improve(run: Run, piece: Piece) -> str:
    criterion = run.metric_of(piece)
    if criterion is None or criterion.metric is None:
        return ""
    metric = criterion.metric
    picked = f"that the pattern `{metric.pattern}` picks from" if metric.pattern else "printed by"
    way = "down" if metric.goal == "minimize" else "up"
    lines = [f"Bring {way} the number {picked} this command:", fenced(criterion.command_from_root)]
    bases = (one.measurement for one in run.baseline.verdicts if one.criterion == criterion.id)
    if base := next(bases, None):
        best = best_of(piece)
        now = f"On the base it reads {value_text(base)}."
        if best and best.measurement:
            now += f" The best so far is in this folder, and reads {value_text(best.measurement)}."
        if (target := run.target_of(criterion)) is not None:
            now += f" The target is {show_number(target, base.unit, digits=10)}."
        lines.append(now)
    if starts_at_the_target(run, criterion):
        lines.append(
            "The base meets the target already. Do what the goal asks: `loop` takes the readings "
            "itself, and keeps your change if it still meets the target."
        )
    else:
        lines.append(
            "Try one idea that has not been tried, and name it in your summary. `loop` takes the "
            "readings itself, in turns with the best so far. It keeps your change if the gain "
            "stands clear of the noise, and else discards it."
        )
    lines.append(
        "The gain must be real. Do not change what the command runs to take the measure, and do "
        "not remember, precompute or special-case the answers to its inputs."
    )
    if metric.holdout:
        lines.append("The gain must also hold on a measure that you cannot see.")
    return "\n".join(lines)


def discarded_diff(attempt: Attempt, patch: str) -> str:
    cut = "\nThe rest is left out, for its length." if len(patch) > MAX_DIFF else ""
    opening = (
        f"This is the change of attempt {attempt.n}, which is not in this folder. Take from it "
        "what is of use, or nothing."
    )
    return f"{opening}\n{fenced(patch[:MAX_DIFF])}{cut}"
