"""What is known of a run, and the questions that the rules ask of it."""

from typing import Literal

from msgspec.structs import replace

from loopwright.core.events import (
    AgentSpec,
    Answer,
    AttemptFinished,
    AttemptPaused,
    BudgetSpent,
    GateRaised,
    LandingStarted,
    NoteAdded,
    RunCreated,
    RunStopped,
    Settings,
    Verdict,
    Work,
)
from loopwright.core.findings import Finding, Scrutiny
from loopwright.core.plan import Budget, PieceSpec, Plan, Record

Status = Literal["proposed", "running", "waiting", "interrupted", "passed", "stopped"]


def private_ref(run: str, *names: str) -> str:
    """Where a run's commits are kept from garbage collection, out of the user's way."""
    return "/".join(["refs/loopwright", run, *names])


class Attempt(Record, frozen=True):
    n: int
    agent: str
    log: str = ""
    step: str = ""
    pause: AttemptPaused | None = None
    result: AttemptFinished | None = None
    checking: str | None = None
    verdicts: tuple[Verdict, ...] = ()
    scrutiny: Scrutiny | None = None

    @property
    def building(self) -> bool:
        return self.result is None and self.pause is None

    @property
    def counts(self) -> bool:
        return self.result is not None and self.result.ending != "interrupted"

    @property
    def failures(self) -> list[Verdict]:
        return [verdict for verdict in self.verdicts if not verdict.passed]


class Piece(Record, frozen=True):
    spec: PieceSpec
    granted: int
    attempts: tuple[Attempt, ...] = ()
    work: Work | None = None
    prepared: bool = False
    passed: bool = False
    landing: LandingStarted | None = None
    landed: bool = False
    # What a person let through: paths outside `owns`, findings, and tests that may fail.
    approved: tuple[str, ...] = ()
    allowed: tuple[str, ...] = ()
    excused: tuple[str, ...] = ()
    # A person has answered for the attempts up to this number.
    settled: int = 0
    # The last pause, kept until an attempt ends or a person answers, to lengthen the next wait.
    hindered: AttemptPaused | None = None

    @property
    def id(self) -> str:
        return self.spec.piece_id

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def building(self) -> bool:
        return self.last is not None and self.last.building

    @property
    def next_n(self) -> int:
        return len(self.attempts) + (0 if self.last and self.last.pause else 1)

    @property
    def used(self) -> int:
        return sum(attempt.counts for attempt in self.attempts)

    @property
    def last_n(self) -> int:
        """The number of the last attempt that the budget allows."""
        return self.granted + sum(bool(a.result) and not a.counts for a in self.attempts)

    def strays(self, attempt: Attempt) -> list[str]:
        outside = attempt.result.work.outside if attempt.result else ()
        return [path for path in outside if path not in self.approved]

    def objections(self, attempt: Attempt) -> list[Finding]:
        """The guard's findings that no person has approved."""
        findings = attempt.scrutiny.findings if attempt.scrutiny else ()
        return [finding for finding in findings if finding.id not in self.allowed]

    @property
    def candidate(self) -> Work | None:
        """The last attempt's work, if it is fit to be judged."""
        if not self.last or not (result := self.last.result):
            return None
        fit = result.ending == "done" and result.work.files and not self.strays(self.last)
        return result.work if fit else None


class Gate(Record, frozen=True):
    raised: GateRaised
    answer: Answer | None = None

    @property
    def id(self) -> str:
        return self.raised.gate_id

    @property
    def answers(self) -> tuple[Answer, ...]:
        if self.raised.kind in ("scope", "weakening"):
            return ("approve", "reject", "stop")
        return ("continue", "adjust", *(("approve", "reject") if self.raised.paths else ()), "stop")


class Run(Record, frozen=True):
    created: RunCreated = RunCreated("", "", "", "")
    created_at: float = 0
    cursor: int = 0
    head: str = ""
    builder: AgentSpec = AgentSpec("")
    plan: Plan = Plan()
    revision: int = 0
    ratified: bool = False
    limits: Budget = Budget()
    pieces: dict[str, Piece] = {}  # noqa: RUF012 - msgspec copies an empty default
    gates: tuple[Gate, ...] = ()
    notes: tuple[NoteAdded, ...] = ()
    baseline: tuple[Verdict, ...] = ()
    baseline_began: float | None = None
    spent: BudgetSpent = BudgetSpent()
    seconds: float = 0
    # When `seconds` was last brought up to date; None while the clock stands.
    clock: float | None = None
    started: bool = False
    error: str = ""
    stopped: RunStopped | None = None
    passed: bool = False
    applied: str = ""
    cleaned: bool = False

    @property
    def name(self) -> str:
        return self.created.name

    @property
    def settings(self) -> Settings:
        return self.created.settings

    @property
    def ref(self) -> str:
        """The ref of the run's branch. A run in place has a private one."""
        branch = self.created.branch
        return branch if self.settings.in_place else f"refs/heads/{branch}"

    @property
    def shown_error(self) -> str:
        hides = any(c.hidden and c.command.split()[0] in self.error for c in self.plan.criteria)
        return "a hidden check cannot start." if hides else self.error

    @property
    def ended(self) -> bool:
        return self.passed or self.stopped is not None

    @property
    def resumable(self) -> bool:
        return not (self.passed or self.cleaned or (self.stopped and self.stopped.final))

    @property
    def open_gates(self) -> list[Gate]:
        return [gate for gate in self.gates if gate.answer is None]

    @property
    def workable(self) -> list[Piece]:
        """The pieces that wait for neither a dependency nor a person."""
        gated = {gate.raised.piece_id for gate in self.open_gates}
        return [
            piece
            for piece in self.pieces.values()
            if not piece.landed
            and piece.id not in gated
            and all(self.pieces[dep].landed for dep in piece.spec.deps)
        ]

    @property
    def waiting(self) -> bool:
        return bool(self.open_gates) and not self.workable

    @property
    def result(self) -> str:
        """The commit that holds the run's work: the verified head, or else the last snapshot."""
        snapshots = [p.work.commit for p in self.pieces.values() if p.work and not p.landed]
        return snapshots[-1] if snapshots else self.head

    def elapsed(self, now: float) -> float:
        return self.seconds + (0 if self.clock is None else max(0, now - self.clock))

    def disclosed(self, verdict: Verdict) -> Verdict:
        """Without the names of a hidden check's tests."""
        if not any(c.hidden and c.id == verdict.criterion for c in self.plan.criteria):
            return verdict
        return replace(
            verdict, failed=(), excused=(), flaky=(verdict.criterion,) * bool(verdict.flaky)
        )

    def unjudged(self, verdicts: tuple[Verdict, ...]) -> list[str]:
        judged = {v.criterion for v in verdicts if v.revision == self.revision}
        return [c.id for c in self.plan.criteria if c.id not in judged]

    def meets_the_bar(self, piece: Piece) -> bool:
        """Whether every criterion passed on the candidate, under this plan, unweakened."""
        work, attempt = piece.candidate, piece.last
        if work is None or attempt is None or work.onto != self.head:
            return False
        on_it = tuple(v for v in attempt.verdicts if v.commit == work.commit)
        guarded = attempt.scrutiny is not None and not piece.objections(attempt)
        return guarded and not self.unjudged(on_it) and not attempt.failures

    def status(self, supervised: bool) -> Status:
        """Liveness is an argument: it comes from the run's lock, never from the log."""
        if self.passed:
            return "passed"
        if self.stopped:
            return "stopped"
        if self.waiting:
            return "waiting"
        if supervised:
            return "running"
        return "interrupted" if self.started else "proposed"
