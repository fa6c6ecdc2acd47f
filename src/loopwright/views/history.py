"""What a run's state leaves out: when things happened, who did them, and what each cost."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from loopwright.core import events as e
from loopwright.core.fold import shows_a_live_supervisor
from loopwright.core.outside.events import Audited, Metrics, PieceExamined
from loopwright.core.piece import piece_id_in
from loopwright.core.state import WHOLE, Run
from loopwright.views.attempts import candidate_in

Kind = Literal["builder", "critic", "lead", "setup", "check", "person"]
# The events that begin a process, and name its log.
Start = (
    e.SetupStarted
    | e.ServiceStarted
    | e.AttemptStarted
    | e.CheckStarted
    | e.AgentStarted
    | e.TrialStarted
    | e.GuardStarted
)
PLAN, HELD, GUARD, HANDBACK = "the plan", "its start", "the guard", "the handback"


class Span(Struct):
    """A stretch of work, or of waiting for a person."""

    kind: Kind
    # A piece's id, or a racer's key.
    key: str
    # The agent, the criterion or the gate.
    name: str
    n: int
    start: float
    seq: int
    source: Start | None = None
    end: float | None = None
    step: str = ""
    # Whether its agent has said what it spent.
    told_tokens: bool = False
    told_cost: bool = False

    @property
    def piece_id(self) -> str:
        return piece_id_in(self.key)

    @property
    def candidate(self) -> int:
        return candidate_in(self.key)

    @property
    def is_agent(self) -> bool:
        return self.kind in ("builder", "critic", "lead")


class History:
    """Unlike a state it grows in place, as no rule reads it."""

    def __init__(self) -> None:
        self.cursor = 0
        self.outside = False
        self.spans: list[Span] = []
        self.open: list[Span] = []
        # Every entry but the agents' steps and spending, which are most of a log.
        self.entries: list[e.Entry] = []
        # By agent, role and piece. A racer's spending is its piece's.
        self.ledger: dict[tuple[str, str, str], e.BudgetSpent] = defaultdict(e.BudgetSpent)
        # Each screenshot's file, and its number.
        self.images: dict[str, int] = {}
        # From an outside lead: each agent's last word, and its totals by agent, model and piece.
        self.voices: dict[str, tuple[e.AgentStatus, float]] = {}
        self.metrics: dict[tuple[str, str, str], Counter[str]] = defaultdict(Counter)
        self._attempts: dict[str, int] = {}
        self._by_log: dict[str, Span] = {}
        # When the supervisor, or an outside lead, was last known to be alive.
        self._heard = 0.0
        self._is_abandoned = False

    def add(self, entry: e.Entry) -> None:
        self.cursor = entry.seq
        event = entry.event
        if shows_a_live_supervisor(entry) and not self._is_abandoned:
            self._heard = entry.at
        if isinstance(event, e.AgentStatus):
            if span := self._at_work(event.agent, event.piece_id):
                span.step = event.text
            else:
                self.voices[event.agent] = event, entry.at
        elif isinstance(event, Metrics):
            self._measure(event)
        elif isinstance(event, e.BudgetSpent):
            self._charge(event)
        else:
            self.entries.append(entry)
            self._finish(entry)
            self._begin(entry)
        if isinstance(event, e.RunResumed):
            self._heard = entry.at
            self._is_abandoned = False

    def settle(self, run: Run) -> None:
        """End the waits at gates that went away with no answer. `run` is at the same cursor."""
        # A killed supervisor's heartbeat may be later than its last event.
        self._heard = max(self._heard, run.clock.running_since or 0)
        asked = {PLAN, HELD, HANDBACK, *(gate.id for gate in run.open_gates)}
        for span in [s for s in self.open if s.kind == "person" and s.name not in asked]:
            later = self.entries[bisect_right(self.entries, span.seq, key=lambda x: x.seq) :]
            ends = (x.at for x in later if _may_withdraw(x.event, span.piece_id))
            self._close(next(ends, run.updated_at), lambda other: other is span)  # noqa: B023
        if run.outside.finished or run.passed:
            self._close(self._heard, lambda span: span.kind != "person")
        if not run.resumable:
            self._close(run.updated_at, lambda _: True)

    def end_of(self, span: Span, now: float, supervised: bool) -> float:
        """Work that a dead supervisor left open ended when it was last heard of."""
        going_on = now if supervised or span.kind == "person" else self._heard
        return max(span.start, going_on if span.end is None else span.end)

    def _at_work(self, agent: str, key: str) -> Span | None:
        for span in reversed(self.open):
            if span.key == key and span.name == agent and span.is_agent:
                return span
        return None

    def _charge(self, spent: e.BudgetSpent) -> None:
        who = (spent.agent, spent.role, piece_id_in(spent.piece_id or WHOLE))
        if (
            not spent.agent
            and not self.outside
            and len(busy := [span for span in self.open if span.is_agent]) == 1
        ):
            who = (busy[0].name, busy[0].kind, busy[0].piece_id)
        self.ledger[who] += spent
        for span in self.open:
            if (span.name, span.kind, span.piece_id) == who and spent.piece_id in (None, span.key):
                span.told_tokens |= spent.tokens is not None
                span.told_cost |= spent.cost_usd is not None

    def _measure(self, metrics: Metrics) -> None:
        took = None if metrics.duration_s is None else round(metrics.duration_s * 1000)
        amounts = {"tokens": metrics.tokens, "calls": metrics.tool_calls, "ms": took}
        known = {name: amount for name, amount in amounts.items() if amount is not None}
        self.metrics[metrics.agent, metrics.model, metrics.piece_id].update(known)

    def _begin(self, entry: e.Entry) -> None:
        kind: Kind
        match event := entry.event:
            case e.AttemptStarted():
                self._attempts[event.piece_id] = event.n
                kind = "builder"
                name = event.agent
            case e.AgentStarted():
                kind = event.role
                name = event.agent
            case e.CheckStarted() | e.TrialStarted():
                kind = "check"
                name = event.criterion
            case e.GuardStarted():
                kind = "check"
                name = GUARD
            case e.SetupStarted() | e.ServiceStarted():
                kind = "setup"
                name = event.name if isinstance(event, e.ServiceStarted) else ""
            case e.GateRaised():
                kind = "person"
                name = event.gate_id
            case e.PlanProposed():
                kind = "person"
                name = PLAN
            case e.PieceAdded(held=True):
                kind = "person"
                name = HELD
            case e.PieceTakenOver():
                kind = "person"
                name = HANDBACK
            case _:
                return
        piece_id = getattr(getattr(event, "spec", event), "piece_id", None) or WHOLE
        n = getattr(event, "n", self._attempts.get(piece_id, 0))
        source = event if isinstance(event, Start) else None
        self.spans.append(span := Span(kind, piece_id, name, n, entry.at, entry.seq, source))
        if source:
            self._by_log[source.log] = span
        if isinstance(event, e.SetupStarted | e.ServiceStarted) and not event.is_timed:
            span.end = entry.at  # no event marks its end
        else:
            self.open.append(span)

    def _finish(self, entry: e.Entry) -> None:
        def close(piece_id: str | None, *kinds: Kind, name: str = "", at: float = entry.at) -> None:
            self._close(
                at,
                lambda s: (
                    (piece_id or WHOLE) in (s.key, s.piece_id)
                    and s.kind in kinds
                    and name in ("", s.name)
                ),
            )

        match event := entry.event:
            case e.AttemptFinished() | e.AttemptPaused():
                # Recovery closes an attempt long after it died.
                close(event.piece_id, "builder", at=self._heard)
            case e.AgentFinished() | e.SetupFinished():
                self._end_process(event, entry.at)
            case e.ClockCaughtUp():
                self._heard = max(self._heard, event.until)
                self._is_abandoned = True
            case e.ClockMoved():
                self._skip(event.seconds)
            case e.CheckFinished() | e.VerdictGiven():
                if event.verdict.judge == "check":
                    close(event.piece_id, "check", name=event.verdict.criterion)
                else:
                    close(event.piece_id, "critic")
                for name in event.verdict.attachments:
                    self.images.setdefault(name, len(self.images))
            case e.CheckStarted():  # after a part of it, or after a run that settled nothing
                close(event.piece_id, "check", name=event.criterion)
            case e.GuardStarted() | e.GuardFinished():
                close(event.piece_id, "check", name=GUARD)
            case e.AttemptStarted() | e.PieceCancelled() | e.PiecePassed() | e.PieceAdopted():
                close(event.piece_id, "check", "critic")
                if entry.origin == "agent":  # an outside lead need not say that an attempt ended
                    close(event.piece_id, "builder")
                close(event.piece_id, "person", name=HELD)
                close(event.piece_id, "person", name=HANDBACK)
                if isinstance(event, e.PieceAdopted):
                    self._attempts[event.piece_id] = self._attempts.get(event.piece_id, 0) + 1
            case e.RacersCompared() | e.RaceDecided() | e.WorkDiscarded() | e.CandidateChosen():
                self._end_round(event, entry.at)
            case e.PieceTakenOver():
                close(event.piece_id, "check", "critic")
                close(event.piece_id, "person", name=HELD)
            case e.PieceHandedBack():
                close(event.piece_id, "person")
                self._attempts[event.piece_id] = self._attempts.get(event.piece_id, 0) + 1
            case e.BarKept():
                close(WHOLE, "person", name=PLAN)
                close(WHOLE, "lead")
            case e.PlanProposed() | e.PlanRatified() | e.PlanDeclined():
                close(WHOLE, "person", name=PLAN)
                if entry.origin == "loop":
                    close(WHOLE, "lead")
            case e.GateRaised(piece_id="") | e.AgentStarted(role="lead"):
                close(WHOLE, "lead")
            case PieceExamined():
                close(WHOLE, "check")
            case Audited() if event.image:
                self.images.setdefault(event.image, len(self.images))
            case e.PieceReleased():
                close(event.piece_id, "person", name=HELD)
            case e.RunCreated():
                self.outside = event.settings.outside
            case e.GateResolved():
                self._close(entry.at, lambda s: s.kind == "person" and s.name == event.gate_id)
            case e.AgentLimited():
                self._close(entry.at, lambda s: s.kind != "builder" and s.name == event.agent)
            case e.RunPaused() | e.RunResumed():
                self._close(self._heard, lambda span: span.kind != "person")

    def _end_process(self, event: e.AgentFinished | e.SetupFinished, at: float) -> None:
        """Its own end overrules any that was inferred from other events."""
        span = self._by_log.get(event.log)
        if span is None:
            return
        span.end = max(at, span.start)
        self.open = [other for other in self.open if other is not span]
        if isinstance(event, e.AgentFinished):
            span.told_tokens = event.told_tokens
            span.told_cost = event.told_cost

    def _skip(self, seconds: float) -> None:
        """Leave a jump of the clock, or the machine's sleep, out of the work under way."""
        for span in self.open:
            if span.kind != "person":
                span.start += seconds

    def _end_round(
        self,
        event: e.RacersCompared | e.RaceDecided | e.WorkDiscarded | e.CandidateChosen,
        at: float,
    ) -> None:
        """No verdict ends a comparison, or the judging of work that is no longer wanted."""
        piece_id = event.piece_id
        kinds = ("critic",) if isinstance(event, e.RacersCompared) else ("critic", "check")
        self._close(at, lambda span: span.piece_id == piece_id and span.kind in kinds)
        if isinstance(event, e.RaceDecided):
            ours = (span for span in reversed(self.spans) if span.piece_id == piece_id)
            winners = (span.n for span in ours if span.candidate == event.winner)
            self._attempts[piece_id] = next(winners, 0)
        elif isinstance(event, e.CandidateChosen):
            self._attempts[piece_id] = self._attempts.get(piece_id, 0) + 1

    def _close(self, at: float, chosen: Callable[[Span], bool]) -> None:
        for span in filter(chosen, self.open):
            span.end = max(at, span.start)
        self.open = [span for span in self.open if span.end is None]


def _may_withdraw(event: e.Event, piece_id: str) -> bool:
    moves = (e.PieceCancelled, e.PieceScoped, e.PieceAdopted, e.CandidateChosen)
    kinds = (*moves, e.AttemptStarted, e.RaceStarted, e.PiecePassed)
    about_it = isinstance(event, kinds) and piece_id in (event.piece_id, WHOLE)
    return about_it or isinstance(event, e.PlanRatified | e.BarKept | e.PieceHandedBack)
