"""What is known of a run, and the questions that the rules ask of it."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import notes, old_logs, stacks, unchanged
from loopwright.core.driver import ENGINE, OUTSIDE_LEAD, Driver
from loopwright.core.mend import Mend
from loopwright.core.piece import RACER_MARK, Piece, piece_id_in
from loopwright.core.plan import Budget, Criterion, JudgedBy, PieceSpec, Plan, Record
from loopwright.core.queue import Queue
from loopwright.core.run_parts import (
    Baseline,
    Clock,
    Conditions,
    Delivery,
    Drafts,
    Integration,
    Numbers,
    OutsideLead,
    Period,
)
from loopwright.core.settings import AgentSpec, Cast, Settings
from loopwright.core.time_spent import TimeSpent
from loopwright.core.verdict import Verdict
from loopwright.errors import Refused, require
from loopwright.formats.text import nearest

Status = Literal["proposed", "running", "waiting", "interrupted", "passed", "stopped"]
# In place of a piece's id: what concerns the run as a whole, its plan or its head.
WHOLE = ""


def private_ref(run: str, *names: str) -> str:
    """Where a run's commits are kept from garbage collection, out of the user's way."""
    return "/".join(["refs/loopwright", run, *names])


def unjudged(
    criteria: Iterable[Criterion], verdicts: Iterable[Verdict], by: JudgedBy | None = None
) -> list[Criterion]:
    """Return the criteria that still wait for a verdict: from `by`, or from any judge."""
    judged = {verdict.criterion for verdict in verdicts}
    due = (c for c in criteria if c.id not in judged and c.judged_by != "nobody")
    return [criterion for criterion in due if by in (None, criterion.judged_by)]


class Gate(Record, frozen=True):
    raised: e.GateRaised
    # A gate is withdrawn when what it asked about has gone. No person answered it.
    answer: e.Answer | Literal["withdrawn"] | None = None
    by: str = ""

    @property
    def id(self) -> str:
        return self.raised.gate_id

    @property
    def answers(self) -> tuple[e.Answer, ...]:
        if self.raised.kind in ("scope", "weakening", "review", "rail", "push"):
            return ("approve", "reject", "stop")
        on_tests: tuple[e.Answer, ...] = ("approve", "reject") if self.raised.paths else ()
        skip: tuple[e.Answer, ...] = ("skip",) if self.raised.can_skip else ()
        best: tuple[e.Answer, ...] = ("approve",) if self.raised.offers_the_best else ()
        fresh: tuple[e.Answer, ...] = ("fresh",) if self.raised.can_start_fresh else ()
        return ("continue", "adjust", *on_tests, *best, "stop", *skip, *fresh)


class Run(Record, frozen=True):
    """A run's state: the fold of its events."""

    created: e.RunCreated = e.RunCreated("", "", "", "")
    created_at: float = 0
    updated_at: float = 0
    cursor: int = 0
    builder: AgentSpec = AgentSpec("")

    # The ratified plan; until there is one, the latest draft.
    plan: Plan = Plan()
    revision: int = 0
    ratified: bool = False
    ratified_by: str = ""
    # The revision in which each criterion took its present form.
    criterion_revision: Mapping[str, int] = {}
    drafts: Drafts = Drafts()

    pieces: dict[str, Piece] = {}  # noqa: RUF012 - msgspec copies an empty default
    queue: Queue = Queue()
    head: str = ""
    integration: Integration = Integration()
    baseline: Baseline = Baseline()
    numbers: Numbers = Numbers()
    conditions: Conditions = Conditions()
    # What the lead, or a critic of the head, is doing.
    step: str = ""

    gates: tuple[Gate, ...] = ()
    notes: tuple[e.NoteAdded, ...] = ()

    limits: Budget = Budget()
    spent: e.BudgetSpent = e.BudgetSpent()
    periods: tuple[Period, ...] = ()
    clock: Clock = Clock()
    time_spent: TimeSpent = TimeSpent()

    started: bool = False
    paused: e.RunPaused | None = None
    stopped: e.RunStopped | None = None
    passed: bool = False
    # A person has approved the tests of red pieces in advance.
    trusts_red_tests: bool = False
    outside: OutsideLead = OutsideLead()
    # What an automation's lead found.
    survey_text: str = ""
    delivery: Delivery = Delivery()

    @property
    def name(self) -> str:
        return self.created.name

    @property
    def settings(self) -> Settings:
        return self.created.settings

    @property
    def driver(self) -> Driver:
        return OUTSIDE_LEAD if self.settings.outside else ENGINE

    @property
    def cast(self) -> Cast:
        return Cast(self.settings.lead, self.builder, self.settings.critic)

    @property
    def latest_plan(self) -> Plan:
        """The plan to show and to edit. A declined revision does not replace a ratified one."""
        return self.drafts.pending.plan if self.drafts.pending else self.plan

    @property
    def unjudged_criteria(self) -> list[Criterion]:
        """Those of follow-ups that have neither a check nor a critic."""
        return [criterion for criterion in self.plan.criteria if criterion.judged_by == "nobody"]

    @property
    def unjudged_names(self) -> list[str]:
        """Those criteria, and the pieces that passed with no change and no critic."""
        criteria = [criterion.id for criterion in self.unjudged_criteria]
        return criteria + [piece.id for piece in unchanged.unjudged_pieces(self)]

    @property
    def skipped(self) -> list[Piece]:
        return [piece for piece in self.pieces.values() if piece.skipped]

    @property
    def is_being_revised(self) -> bool:
        return self.ratified and bool(self.drafts.pending or self.drafts.requests)

    @property
    def is_taken(self) -> bool:
        """Whether its work, as it now is, has been applied or merged."""
        is_in_place = self.passed and self.settings.in_place
        return bool(self.delivery.merged) or self.delivery.applied == self.result or is_in_place

    @property
    def open_mend(self) -> Mend | None:
        """While there is one, the run's work is that piece's, and not on the run's branch."""
        return next((piece.mend for piece in self.pieces.values() if piece.open_mend), None)

    @property
    def is_being_mended(self) -> bool:
        """Whether it has yet to pass again, and a mend is the reason."""
        is_the_latest = any(piece.mend for piece in list(self.pieces.values())[-1:])
        return self.resumable and (is_the_latest or self.open_mend is not None)

    @property
    def held(self) -> list[Piece]:
        """The pieces that wait to be started."""
        return [piece for piece in self.pieces.values() if piece.held and not piece.done]

    @property
    def taken_over(self) -> list[Piece]:
        pieces = (self.pieces[name] for name in self.queue.active)
        return [piece for piece in pieces if piece.is_taken_over]

    @property
    def decisions(self) -> int:
        """How many things a person is asked for."""
        plan = bool(self.drafts.pending) or (self.lacks_a_plan and self.driver.plans_pieces)
        pieces = len(self.held) + len(self.taken_over)
        return len(self.open_gates) + pieces + plan if self.resumable else 0

    @property
    def lacks_a_plan(self) -> bool:
        """None is ratified, proposed or being drafted."""
        return not (self.ratified or self.drafts.pending or self.drafts.requests)

    @property
    def ref(self) -> str:
        """The ref of the run's branch. A run in place has a private one."""
        branch = self.created.branch
        return branch if self.settings.in_place else f"refs/heads/{branch}"

    @property
    def error(self) -> str:
        """What last paused the run. It may name a hidden check."""
        return self.paused.error if self.paused else ""

    @property
    def shown_error(self) -> str:
        return self.disclosed_error(self.paused) if self.paused else ""

    def disclosed_error(self, pause: e.RunPaused) -> str:
        criteria = (c for proposal in self.drafts.proposals for c in proposal.plan.criteria)
        if old_logs.names_a_hidden_check(pause, criteria):
            return "a hidden check cannot start."
        return pause.error

    @property
    def ended(self) -> bool:
        return self.passed or self.stopped is not None or self.outside.finished is not None

    @property
    def takes_decisions(self) -> bool:
        return not self.ended if self.driver.plans_pieces else self.resumable

    @property
    def verified(self) -> bool:
        return self.passed and not self.driver.reports_work

    @property
    def resumable(self) -> bool:
        """An outside lead may add to a run that has passed."""
        done = self.passed and self.driver.plans_pieces
        return not (done or self.delivery.cleaned or (self.stopped and self.stopped.final))

    @property
    def open_gates(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.answer is None]

    @property
    def gated(self) -> set[str]:
        return {gate.raised.piece_id for gate in self.open_gates}

    @property
    def budget_gate_open(self) -> bool:
        """Whether a gate on the shared budget keeps anything new from starting."""
        return any(gate.raised.shared for gate in self.open_gates)

    @property
    def under_way(self) -> list[Piece]:
        """The pieces that have begun, and wait for no person and no other piece."""
        gated = self.gated
        frozen = self.budget_gate_open
        landable = stacks.can_land(self)
        parked = stacks.parked(self)

        def can_move(piece: Piece) -> bool:
            if piece.is_taken_over:  # until its builder has gone and its worktree is ready
                return piece.building or not piece.prepared
            if piece.id in gated:
                return False
            if piece.building or piece.id in landable:
                return True
            if piece.passed:
                return notes.is_owed_an_attempt(self, piece) or stacks.is_abandoned(self, piece)
            return not frozen and not stacks.is_blocked(self, piece, parked)

        pieces = (self.pieces[name] for name in self.queue.active if self.ratified)
        return list(filter(can_move, pieces))

    @property
    def ready(self) -> list[str]:
        """The pieces that have not begun, and may."""
        return [*self.queue.ready, *stacks.ready_to_stack(self)]

    def awaited_by(self, piece: Piece) -> list[str]:
        """Return the pieces that it comes after, and whose work has yet to land."""
        deps = (self.pieces[name] for name in piece.spec.deps)
        return [dep.id for dep in deps if not (dep.done or dep.landed_n)]

    @property
    def building(self) -> list[Piece]:
        """The pieces whose builders are at work. Each holds its paths and a slot."""
        pieces = (self.pieces[name] for name in (*self.queue.active, *self.queue.leaving))
        return [piece for piece in pieces if piece.building]

    @property
    def builders(self) -> list[Piece]:
        """The pieces and the racers that have an attempt open."""
        return [builder for piece in self.pieces.values() for builder in piece.builders]

    @property
    def all_landed(self) -> bool:
        return self.ratified and not self.queue.unfinished

    @property
    def waiting(self) -> bool:
        """Whether nothing can move until a person does."""
        if not self.driver.has_supervisor:
            return not self.ratified or bool(self.open_gates)
        whole = WHOLE not in self.gated and not self.budget_gate_open
        if self.under_way or (whole and self.drafts.requests):
            return False
        if not self.ratified or self.budget_gate_open:
            return True
        final = self.all_landed and not self.drafts.pending
        if self.ready or stacks.outdated(self) or stacks.deadlocked(self):
            return False
        return not (whole and (final or self.integration.recheck))

    @property
    def on_head(self) -> tuple[Verdict, ...]:
        """The verdicts that count for the head. A pass of some of the goal does not."""
        on_it = (v for v in self.integration.verdicts if v.tree == self.integration.tree)
        standing = (v for v in on_it if self.stands(v) and not (v.passed and v.share))
        return tuple(v for v in standing if not (v.passed and self.falls_short(v)))

    def falls_short(self, verdict: Verdict) -> bool:
        """Whether it read a number that misses a target which still binds."""
        if verdict.measurement is None:
            return False
        named = (c for c in self.plan.criteria if c.id == verdict.criterion)
        metrics = (c.metric for c in named if c.metric and self.target_of(c) is not None)
        return any(not metric.is_met_by(verdict.measurement.value) for metric in metrics)

    def target_of(self, criterion: Criterion) -> float | None:
        """Return the metric's target, unless a person has waived it."""
        if criterion.metric is None or self.is_waived(criterion):
            return None
        return criterion.metric.target

    def is_waived(self, criterion: Criterion) -> bool:
        target = criterion.metric.target if criterion.metric else None
        return (criterion.id, target) in self.numbers.waived.items()

    @property
    def result(self) -> str:
        """The commit that holds the run's work: what has landed, or a lone piece's snapshot."""
        if mends := [p.work.commit for p in self.pieces.values() if p.open_mend and p.work]:
            return mends[0]
        if len(self.pieces) != 1:
            return self.head
        (piece,) = self.pieces.values()
        works = (one.work for one in (*piece.racers, piece) if one.work and not one.done)
        return next((work.commit for work in works), self.head)

    @property
    def inherited_failures(self) -> list[Verdict]:
        """Of detected checks that fail on the base, and that no attempt has mended yet."""
        detected = {criterion.id for criterion in self.plan.criteria if criterion.source}
        lasts = (piece.last for piece in self.pieces.values() if piece.last)
        detected -= {v.criterion for last in lasts for v in last.verdicts if v.passed}
        excused = {test for piece in self.pieces.values() for test in piece.excused_tests}
        failing = (v for v in self.baseline.verdicts if v.criterion in detected and not v.passed)
        return [
            v for v in failing if self.resumable and not (v.failed and excused >= set(v.failed))
        ]

    def piece(self, key: str) -> Piece:
        """Return the piece of that id, or the racer of that key.

        For WHOLE, a piece with no attempts, so that the shared budget alone speaks.
        """
        if found := self.pieces.get(key) or self.racer(key):
            return found
        return Piece(PieceSpec(WHOLE), self.limits.max_attempts_per_piece)

    def racer(self, key: str) -> Piece | None:
        piece = self.pieces.get(piece_id_in(key)) if RACER_MARK in key else None
        for race in reversed(piece.races) if piece else ():
            if piece and key.startswith(f"{piece.id}{RACER_MARK}{race.generation}."):
                return next((one for one in piece.racers_in(race) if one.key == key), None)
        return None

    @property
    def cost_left(self) -> float | None:
        limit = self.limits.max_cost_usd
        return None if limit is None else limit - (self.spent.cost_usd or 0)

    def free_at(self, agent: AgentSpec) -> float:
        return (
            self.conditions.limited[agent.name].until
            if agent.name in self.conditions.limited
            else 0
        )

    def first_free(self, agents: AgentSpec, now: float, skip: int = 0) -> AgentSpec:
        """Return the first of the agents that no rate limit holds up, or else the soonest."""
        return min(agents.choices[skip:], key=lambda agent: max(now, self.free_at(agent)))

    def builder_for(self, piece: Piece, now: float) -> AgentSpec:
        """Return who makes its next attempt. Racers take the run's builders in turn."""
        skip = (piece.racer - 1) % len(self.builder.choices) if piece.racer else piece.builder_index
        return self.first_free(self.builder, now, skip)

    def start_for(self, piece: Piece) -> str:
        """Return the commit that its next attempt begins from: its work so far, or its base."""
        return piece.work.commit if piece.work and piece.work.files else self.base_for(piece)

    def base_for(self, piece: Piece) -> str:
        """Return the commit to build it on: the head, with any work that it is stacked on."""
        if piece.footing and piece.footing.commit and self.awaited_by(piece):
            return piece.footing.commit
        return self.head

    def bar_of(self, piece: Piece) -> list[Criterion]:
        bar = [criterion for criterion in self.plan.criteria if piece.spec.answers_to(criterion.id)]
        if piece.spec.red:  # tests alone can meet nothing else
            return [criterion for criterion in bar if criterion.is_check and not criterion.hidden]
        return [c for c in bar if c.metric is None or c == self.metric_of(piece)]

    def metric_of(self, piece: Piece) -> Criterion | None:
        """Return the number that the piece is to improve: one that it names, or a lone piece's.

        Any other is judged on the final head, as a piece may have no bearing on it.
        """
        spec = piece.spec
        named = [c for c in self.plan.criteria if c.metric and spec.answers_to(c.id)]
        if not named or spec.red or piece.is_follow_up or piece.has_optimized:
            return None
        planned = [other.piece_id for other in self.plan.pieces if not other.red]
        return named[0] if spec.criteria is not None or planned == [piece.id] else None

    def elapsed(self, now: float) -> float:
        return self.clock.elapsed(now)

    def is_current(self, verdict: Verdict) -> bool:
        """Whether its criterion is still what it was."""
        return verdict.revision >= self.criterion_revision.get(
            verdict.criterion, verdict.revision + 1
        )

    def stands(self, verdict: Verdict) -> bool:
        """Whether it still counts: a pass beside another check falls once that must run alone."""
        return not (
            verdict.passed and verdict.overlapped and verdict.criterion in self.conditions.isolated
        )

    def disclosed(self, verdict: Verdict) -> Verdict:
        """Return the verdict without the names of a hidden check's tests."""
        plans = (proposal.plan for proposal in self.drafts.proposals)
        if not any(c.hidden and c.id == verdict.criterion for plan in plans for c in plan.criteria):
            return verdict
        flaky = (verdict.criterion,) if verdict.flaky else ()
        return replace(verdict, failed=(), excused=(), flaky=flaky, skipped=())

    def meets_the_bar(self, piece: Piece) -> bool:
        """Whether every criterion passed on the candidate, under this plan, unweakened."""
        work = piece.candidate
        attempt = piece.last
        if work is None or attempt is None or attempt.scrutiny is None or attempt.failures:
            return False
        if (piece.is_red or attempt.red) and not self.has_approved_red_tests(piece):
            return False
        if unchanged.lacks_consent(self, piece):
            return False
        on_it = (verdict for verdict in attempt.verdicts if verdict.commit == work.commit)
        return not piece.objections(attempt) and not unjudged(self.bar_of(piece), on_it)

    def has_a_partial_verdict(self, piece: Piece) -> bool:
        """Whether its candidate has failed a check of its bar that ran only in part."""
        if piece.candidate is None:
            return False
        partial = {verdict.criterion for verdict in piece.current.verdicts if verdict.is_partial}
        return bool(partial) and any(c.is_check and c.id in partial for c in self.bar_of(piece))

    def has_approved_red_tests(self, piece: Piece) -> bool:
        red = piece.current.red
        if red is None or red.fault or not piece.is_red:
            return False
        return self.trusts_red_tests or red.id == piece.approved_tests

    def checks_to_land(self, pieces: Iterable[Piece]) -> list[Criterion]:
        """Return the checks that a batch must pass: its own, and those of all that has landed."""
        own = (criterion.id for piece in pieces for criterion in self.bar_of(piece))
        due = self.integration.landed_criteria.union(own)
        return [c for c in self.plan.criteria if c.is_check and c.id in due]

    def status(self, supervised: bool) -> Status:
        """Liveness is an argument: it comes from the run's lock, never from the log."""
        if self.passed:
            return "passed"
        if self.ended:
            return "stopped"
        if self.waiting:
            return "waiting" if self.ratified or self.open_gates else "proposed"
        if supervised or not self.driver.has_supervisor:
            return "running"
        return "interrupted" if self.started else "proposed"


def require_resumable(run: Run) -> None:
    """Refuse a run that has ended for good, and say how to get more done."""
    if run.resumable:
        return
    if run.verified and not run.delivery.cleaned:
        raise Refused(f"run {run.name} has ended: it passed.", one_more_change(run))
    advice = "Start a new run. `loop also` adds only to one that is going or has passed."
    raise Refused(f"run {run.name} has ended for good.", advice)


def one_more_change(run: Run) -> str:
    return f'For one more change: loop also "CHANGE" --run {run.name}'


def require_own_pieces(run: Run) -> None:
    cause = f"the pieces of run {run.name} are its lead's to set."
    require(run.driver.plans_pieces, cause, "Tell the lead, with `loop note`.")


def piece_named(run: Run, piece_id: str) -> Piece:
    if piece_id not in run.pieces:
        cause = f"run {run.name} has no piece {piece_id!r}.{nearest(piece_id, run.pieces)}"
        raise Refused(cause, "`loop piece list` shows them.")
    return run.pieces[piece_id]
