"""Say in one line how an attempt went."""

from loopwright.core.events import PieceReturned
from loopwright.core.findings import UNCHANGED
from loopwright.core.piece import Attempt, Piece, deciding
from loopwright.formats.text import count, join_truncated, one_line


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
    changed = f"{count(result.work.files, 'file')} changed" if result.work.files else "no change"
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
    told = [f"{name} {v.result}ed" for name, v in deciding(attempt.verdicts).items()]
    if attempt.red:
        told = [one_line(attempt.red.fault, 160) or "its tests are red"]
    if attempt.critic_agrees(UNCHANGED) is False:
        told.append("the critic disagrees")
    if found := piece.objections(attempt):
        told.append(f"the guard has {count(len(found), 'finding')}")
    return f"{changed}; {', '.join(told)}"
