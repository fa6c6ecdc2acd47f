"""These are stored: never rename a tag, and give new fields defaults."""

from typing import Literal

from loopwright.core.findings import GuardReport
from loopwright.core.plan import Budget, Record
from loopwright.core.verdict import Verdict, Work


class LoopInit(Record, frozen=True, tag="loop.init"):
    """An outside lead's name for the work, and the budget for a plan that has none."""

    name: str
    budget: Budget | None = None


class Metrics(Record, frozen=True, tag="metrics"):
    """Deltas for the stats. They are not charged to the budget."""

    agent: str = ""
    piece_id: str = ""
    model: str = ""
    tokens: int | None = None
    tool_calls: int | None = None
    duration_s: float | None = None


class PieceCreated(Record, frozen=True, tag="piece.created"):
    piece_id: str
    title: str
    deps: tuple[str, ...] | None = None


class VerdictAdded(Record, frozen=True, tag="verdict.added"):
    piece_id: str
    n: int
    agent: str
    criteria: dict[str, Literal["pass", "fail"]]
    notes: str = ""


class PieceExamined(Record, frozen=True, tag="piece.examined"):
    """What `loop` found for itself when an outside lead said that a piece had passed."""

    piece_id: str
    n: int
    work: Work
    verdicts: tuple[Verdict, ...] = ()
    scrutiny: GuardReport | None = None


class Audited(Record, frozen=True, tag="audit"):
    agent: str
    kind: Literal["text", "code", "screenshot"]
    piece_id: str = ""
    text: str = ""
    code: str = ""
    language: str = ""
    label: str = ""
    # Where the lead had the screenshot, and the run's own copy.
    path: str = ""
    image: str = ""


OutsideEvent = LoopInit | Metrics | PieceCreated | VerdictAdded | PieceExamined | Audited
