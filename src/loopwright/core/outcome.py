"""Say in one line how an attempt went."""

from loopwright.core.events import PieceReturned
from loopwright.core.findings import UNCHANGED
from loopwright.core.metrics import best_of
from loopwright.core.piece import Attempt, Piece, deciding
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.verdict import Measurement, Outcome, Verdict
from loopwright.formats.numbers import show_change, show_number
from loopwright.formats.text import count, join_truncated, one_line

_OUTCOMES: dict[Outcome, str] = {
    "gain": "a gain",
    "same": "within the noise",
    "loss": "a loss",
    "unconfirmed": "a gain that a second run did not confirm",
    "holdout": "a gain that does not hold on the held-out measure",
}


def setback(returned: PieceReturned, other_work: str = "the landed work") -> str:
    failed = join_truncated([verdict.criterion for verdict in returned.verdicts])
    if returned.reason == "stale" and not returned.paths:
        return "the work that it is stacked on has changed"
    return {
        "conflict": f"conflicts with {other_work} in {join_truncated(returned.paths)}",
        "clash": f"together with {other_work} it fails {failed}",
        "stale": f"landed work changed {join_truncated(returned.paths)} after the critic looked",
        "note": "a note or a new task came before it landed",
        "revision": f"under the revised bar it fails {failed}",
    }[returned.reason]


def outcome(piece: Piece, attempt: Attempt) -> str:
    """How the attempt went, in a line."""
    result = attempt.result
    if attempt.pause:
        return f"paused: {one_line(attempt.pause.detail)}"
    if result is None:
        return "not finished"
    changed = f"{result.work.files_text} changed" if result.work.files else "no change"
    if attempt.why_unchanged:
        changed = "no change needed, its builder says"
    if not result.work.commit:
        changed = "as reported"
    if result.ending == "asked":
        return f"{changed}; the builder asked: {one_line(result.detail)}"
    if result.ending != "done":
        return f"{changed}; {one_line(result.detail.partition(chr(10))[0], 160)}"
    if attempt.returned:
        return f"{changed}; passed, but {setback(attempt.returned)}"
    if strays := piece.strays(attempt):
        return f"{changed}; outside its paths: {join_truncated(strays)}"
    if not attempt.verdicts:
        return f"{changed}; not checked"
    told = [_result_of(verdict) for verdict in deciding(attempt.verdicts).values()]
    if attempt.red:
        told = [one_line(attempt.red.fault, 160) or "its tests are red"]
    if attempt.critic_agrees(UNCHANGED) is False:
        told.append("the critic disagrees")
    if found := piece.objections(attempt):
        told.append(f"the guard has {count(len(found), 'finding')}")
    return f"{changed}; {', '.join(told)}"


def _result_of(verdict: Verdict) -> str:
    if verdict.measurement:
        return f"{verdict.criterion} {reading_text(verdict.measurement)}"
    if verdict.is_partial:
        return f"{verdict.criterion} failed (only the tests that failed before were run)"
    return f"{verdict.criterion} {verdict.result}ed"


def title_of(attempt: Attempt) -> str:
    title = f"Attempt {attempt.n}"
    return f"{title}, candidate {attempt.racer}" if attempt.racer else title


def value_text(found: Measurement) -> str:
    """Such as `1.2 s ± 0.03`."""
    value = show_number(found.value, found.unit)
    return f"{value} ± {show_number(found.noise, digits=2)}" if found.noise else value


def reading_text(found: Measurement) -> str:
    """Say what was read, and how that compares. It reads on from the criterion's id."""
    if found.against is None:
        return f"reads {value_text(found)}"
    if found.value == found.against:
        return f"reads {value_text(found)}, as before"
    change = show_change(found.against, found.value, found.unit)
    before = show_number(found.against, found.unit)
    return f"reads {value_text(found)} ({change} on {before}): {_OUTCOMES[found.outcome]}"


def number_so_far(run: Run, piece: Piece, criterion: Criterion) -> str:
    """Say in a sentence or two how far a piece has brought its number."""
    best = best_of(piece)
    first = run.numbers.first.get(criterion.id)
    if best is None or best.measurement is None or first is None or first.measurement is None:
        return f"No attempt has made a confirmed gain on {criterion.id}."
    found = best.measurement
    base = show_number(first.measurement.value, found.unit)
    text = f"The best so far is {value_text(found)}, of attempt {best.n}, from {base} on the base."
    if (target := run.target_of(criterion)) is not None:
        text += f" The target is {show_number(target, found.unit, digits=10)}."
    return text
