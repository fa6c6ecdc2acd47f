"""The grid: a lane for each piece, and a cell for each criterion."""

from collections.abc import Sequence
from typing import NamedTuple

from loopwright.board.pages import dependency_graph
from loopwright.board.pages.address import Paged
from loopwright.core.piece import Attempt, Piece, deciding
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict
from loopwright.formats.text import count
from loopwright.views import attempts
from loopwright.views.activity import activity
from loopwright.views.events import Mark
from loopwright.views.json import piece_status

WORDS: dict[Mark, str] = {
    "pass": "passed",
    "fail": "failed",
    "busy": "under way",
    "you": "held back",
    "idle": "not judged",
    "paused": "cut short",
    "off": "cancelled",
}
# With more criteria than this, a lane lists its own instead.
MAX_COLUMNS = 8
_MARKS: dict[str, Mark] = {
    "landed": "pass",
    "passed": "pass",
    "building": "busy",
    "checking": "busy",
    "needs you": "you",
    "pending": "idle",
    "cancelled": "off",
    "skipped": "off",
}


class Cell(NamedTuple):
    criterion: Criterion
    mark: Mark
    word: str
    verdict: Verdict | None = None


class Round(NamedTuple):
    """An attempt of the piece. For a race that is open, it is one of the racers'."""

    attempt: Attempt
    mark: Mark

    @property
    def word(self) -> str:
        return "set aside" if self.mark == "off" else WORDS[self.mark]


class Lane(NamedTuple):
    piece: Piece
    mark: Mark
    status: str
    activity: str
    cells: list[Cell]
    attempts: list[Round]


class Progress(NamedTuple):
    done: int
    total: int
    # What has landed of the pieces that still improve a number.
    gains: int

    @property
    def counts_pieces(self) -> bool:
        """For a lone piece with gains, "0 / 1" would say that nothing has landed."""
        return self.total > 1 or (self.total == 1 and not self.gains)

    @property
    def gains_text(self) -> str:
        return count(self.gains, "gain")


class Grid:
    def __init__(self, run: Run, supervised: bool, page: int, size: int) -> None:
        self.columns = run.plan.criteria if len(run.plan.criteria) <= MAX_COLUMNS else ()
        self.rail = dependency_graph.layout(tuple((p.id, p.spec.deps) for p in run.pieces.values()))
        self.paged = Paged(self.rail.rows, page, size)
        self.lanes = [
            (lane(run, run.pieces[row.piece_id], supervised, self.columns), row)
            for row in self.paged.items
        ]
        checks = [criterion for criterion in run.plan.criteria if criterion.command]
        self.base = cells(self.columns or checks, checks, run.baseline.verdicts)
        self.head = cells(self.columns or run.plan.criteria, run.plan.criteria, run.on_head)


def progress(run: Run) -> Progress:
    pieces = [piece for piece in run.pieces.values() if not piece.cancelled]
    done = sum(piece.landed if run.driver.lands_work else piece.passed for piece in pieces)
    gains = sum(len(attempts.gains(piece)) for piece in pieces if not piece.landed)
    return Progress(done, len(pieces), gains)


def lane(run: Run, piece: Piece, supervised: bool, columns: Sequence[Criterion] = ()) -> Lane:
    status = piece_status(run, piece, supervised)
    doing = activity(run, piece)
    if (
        run.resumable
        and not piece.done
        and (piece.id in run.gated or piece.held or piece.is_taken_over)
    ):
        status = "needs you"
        doing = "waits to be started" if piece.held else doing
    elif piece.done or doing == status or run.ended or (not supervised and piece.attempts):
        doing = ""
    last = None if piece.race else attempts.latest(piece)
    bar = run.bar_of(piece)
    checking = last.checking if last and supervised else None
    found = cells(columns or bar, bar, last.verdicts if last else (), checking)
    mark = _MARKS.get(status, "paused")
    return Lane(piece, mark, status, doing, found, _rounds(piece, supervised))


def _rounds(piece: Piece, supervised: bool) -> list[Round]:
    own = piece.attempts[: piece.race.after] if piece.race else piece.attempts
    rounds = [Round(one, attempt_mark(piece, one, supervised)) for one in own if not one.restates]
    begun = [racer.current for racer in piece.racers if racer.own_attempts]
    if begun:
        rounds.append(Round(begun[0], "busy" if supervised else "paused"))
    return rounds


def cells(
    shown: Sequence[Criterion],
    due: Sequence[Criterion],
    verdicts: Sequence[Verdict],
    checking: str | None = None,
) -> list[Cell]:
    given = deciding(verdicts)
    asked = {criterion.id for criterion in due}

    def cell(criterion: Criterion) -> Cell:
        if verdict := given.get(criterion.id):
            if verdict.judge == "nobody":
                return Cell(criterion, "you", "no verdict", verdict)
            told = ", as reported" if verdict.judge == "reported" else ""
            return Cell(criterion, mark_of(verdict), word_for(verdict) + told, verdict)
        if criterion.id not in asked:
            return Cell(criterion, "off", "does not apply")
        if criterion.judged_by == "nobody":
            return Cell(criterion, "idle", "unjudged")
        busy = criterion.id == checking
        return Cell(criterion, "busy", "running") if busy else Cell(criterion, "idle", "not judged")

    return [cell(criterion) for criterion in shown]


def word_for(verdict: Verdict) -> str:
    return verdict.detail if verdict.measurement else f"{verdict.result}ed"


def mark_of(verdict: Verdict) -> Mark:
    """What `loop` saw is solid. What it was told is an outline."""
    if verdict.measurement and verdict.measurement.outcome == "base":
        return "fact"
    if verdict.judge == "reported":
        return "told-pass" if verdict.passed else "told-fail"
    return verdict.result


def attempt_mark(piece: Piece, attempt: Attempt, supervised: bool) -> Mark:
    ending = attempt.result.ending if attempt.result else None
    if attempt.pause or ending in ("interrupted", "budget"):
        return "paused"
    if attempt.fate == "kept":
        return "pass"
    if attempt.racer and not attempts.is_own(piece, attempt):
        return _racers_mark(piece, attempt, supervised)
    later = piece.attempts[attempt.n : attempt.n + 1]
    if later and later[0].chosen and not attempt.failures:
        return "off"
    if attempt.fate == "discarded":
        return "fail"
    if ending == "done" and not attempt.failures and any(one.is_free for one in later):
        return "paused"  # it was overtaken, and did not fail
    if attempt.n in piece.landings and not attempt.returned:
        return "pass"
    if ending == "failed" or attempt.failures or attempt.returned:
        return "fail"
    if ending == "asked" or piece.objections(attempt) or piece.strays(attempt):
        return "you"
    empty = attempt.result and not attempt.result.work.files and not attempt.reported
    if attempt is not piece.last or (empty and not (piece.passed or piece.candidate)):
        return "fail"
    return "pass" if piece.passed else "busy" if supervised and not piece.done else "idle"


def _racers_mark(piece: Piece, attempt: Attempt, supervised: bool) -> Mark:
    """Of a racer that has lost, or whose race is open."""
    result = attempt.result
    if result and (result.ending == "failed" or attempt.failures):
        return "fail"
    if result and (result.ending == "asked" or piece.objections(attempt) or piece.strays(attempt)):
        return "you"
    if piece.race is None or attempt.n <= piece.race.after:
        return "off"
    return "busy" if supervised else "idle"
