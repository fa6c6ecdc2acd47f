"""The drawer: one attempt of a piece or, with no piece, what concerns the whole run."""

from typing import NamedTuple

from loopwright.app.logs import DistinctTitles, is_hidden, title_of
from loopwright.board.pages import lanes
from loopwright.core.events import AttemptStarted, Entry, SetupStarted
from loopwright.core.outside.events import Audited
from loopwright.core.piece import Attempt, Piece
from loopwright.core.state import WHOLE, Run
from loopwright.core.verdict import Verdict
from loopwright.views import attempts, races
from loopwright.views.findings import remarks
from loopwright.views.history import History, Span
from loopwright.views.notes import NoteView, note_views
from loopwright.views.proof import NO_PROOF


class Output(NamedTuple):
    """One process's log. `seq` is the event that began it."""

    seq: int
    title: str
    live: bool
    hidden: bool


def attempt_to_show(piece: Piece, n: int | None, candidate: int) -> Attempt | None:
    """Return the attempt that an address names, or else the nearest that there is."""
    if n and (named := attempts.find(piece, n, candidate)):
        return named
    if theirs := [attempt for attempt in piece.record if candidate and attempt.racer == candidate]:
        return theirs[-1]
    if begun := [racer.current for racer in piece.racers if racer.own_attempts]:
        return begun[0]
    return attempts.find(piece, len(piece.attempts))


class Drawer:
    def __init__(
        self,
        run: Run,
        history: History,
        supervised: bool,
        piece_id: str,
        n: int | None,
        candidate: int = 0,
    ) -> None:
        self._run = run
        self._history = history
        self._supervised = supervised
        self._spans = {span.source.log: span for span in history.spans if span.source}
        self.piece = piece = run.pieces.get(piece_id)
        self.lane = lanes.lane(run, piece, supervised) if piece else None
        self.attempt = attempt = attempt_to_show(piece, n, candidate) if piece else None
        self.race = races.race_of(piece, attempt) if piece and attempt else None
        verdicts = run.on_head if piece is None else attempt.verdicts if attempt else ()
        # A piece that has done with its number answers to it no more, but its attempts did.
        measured = {verdict.criterion for verdict in verdicts if verdict.measurement}
        bar = run.bar_of(piece) if piece else list(run.plan.criteria)
        bar += [c for c in run.plan.criteria if c.id in measured and c not in bar]
        has_lost = self.race is not None and bool(self.race.winner) and not self._is_own
        checking = attempt.checking if attempt and supervised and not has_lost else None
        self.cells = lanes.cells(bar, bar, verdicts, checking)
        # Those that sent it back, and those that a revision or landed work overtook.
        self.others: list[tuple[str, Verdict]] = []
        if attempt:
            returned = attempt.returned.verdicts if attempt.returned else ()
            self.others += [("with the landed work", verdict) for verdict in returned]
            shown = [id(cell.verdict) for cell in self.cells]
            self.others += [("also", v) for v in attempt.verdicts if id(v) not in shown]
            self.others += [("overtaken", verdict) for verdict in attempt.superseded]
        elif piece is None:
            self.others += [("on the base", verdict) for verdict in run.baseline.verdicts]

    @property
    def _is_own(self) -> bool:
        if self.piece is None or self.attempt is None:
            return True
        return attempts.is_own(self.piece, self.attempt)

    @property
    def remarks(self) -> list[tuple[str, str]]:
        """What the guard said beside its findings. On a number, the reading is the proof."""
        found = self.attempt.scrutiny if self.attempt else None
        has_a_number = any(criterion.metric for criterion in self._run.plan.criteria)
        said = remarks(found) if found else ()
        return [row for row in said if not (has_a_number and row[1] == NO_PROOF)]

    @property
    def outputs(self) -> list[Output]:
        """All but those that a verdict shows."""
        verdicts = [*(cell.verdict for cell in self.cells), *(v for _, v in self.others)]
        shown = {verdict.log for verdict in verdicts if verdict}
        whose = self.piece.id if self.piece else WHOLE
        n = self.attempt.n if self.attempt else 0
        spans = (s for log, s in self._spans.items() if log and log not in shown)
        # Once a race is decided, what is done to the winner's work is in the piece's name.
        racer = self.attempt.racer if self.attempt else 0
        names = (racer, 0) if self._is_own else (racer,)
        ours = (s for s in spans if s.piece_id == whose and s.n == n and s.candidate in names)
        titles = DistinctTitles()
        outputs = map(self._output, ours)
        return [one._replace(title=titles.of(one.seq, one.title)) for one in outputs][-100:]

    @property
    def audits(self) -> list[Entry]:
        """What an outside lead put on record while this attempt was the piece's latest."""
        whose = self.piece.id if self.piece else WHOLE
        n = 1
        found = []
        for entry in self._history.entries if self._run.driver.reports_work else ():
            event = entry.event
            if isinstance(event, AttemptStarted) and event.piece_id == whose:
                n = event.n
            is_shown = self.attempt is None or n == self.attempt.n
            if isinstance(event, Audited) and event.piece_id == whose and is_shown:
                found.append(entry)
        return found[-20:]

    @property
    def notes(self) -> list[NoteView]:
        views = note_views(self._run)
        return [view for view in views if self.piece and view.note.piece_id == self.piece.id]

    def output_of(self, verdict: Verdict) -> Output | None:
        span = self._spans.get(verdict.log) if verdict.log else None
        return self._output(span) if span else None

    def _output(self, span: Span) -> Output:
        assert span.source
        live = span.end is None and self._supervised
        title = title_of(span.source).removeprefix(f"attempt {span.n}: ")
        title = f"builder: {title}" if span.kind == "builder" else title
        if isinstance(span.source, SetupStarted) and span.source.tree:
            title = f"{title} in {span.source.tree}"
        return Output(span.seq, title, live, is_hidden(span.source))
