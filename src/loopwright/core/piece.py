"""What is known of one piece and its attempts."""

from collections.abc import Iterable
from typing import Literal

from msgspec.structs import replace

from loopwright.core.events import (
    AttemptFinished,
    AttemptPaused,
    CandidateChosen,
    Incoming,
    PieceReturned,
)
from loopwright.core.findings import (
    SPECIAL_CASE,
    TEST_CHANGES,
    Finding,
    GuardReport,
    Opinion,
    RedTests,
)
from loopwright.core.mend import Mend
from loopwright.core.plan import PieceSpec, Record, covers
from loopwright.core.verdict import Footing, Measurement, Verdict, Work

# "option" is a person too, in advance.
Approver = Literal["person", "option", "critic"]
# Between a piece's id and the rest of a racer's key. No id holds it.
RACER_MARK = "~"


def piece_id_in(key: str) -> str:
    """Return the id of the piece that an event's key names, itself or through one of its racers."""
    return key.partition(RACER_MARK)[0]


def deciding(verdicts: Iterable[Verdict]) -> dict[str, Verdict]:
    """Return the verdict that counts for each criterion.

    For each criterion: a fail over a pass, then what `loop` saw over what it was told.
    """
    found: dict[str, Verdict] = {}
    for verdict in verdicts:
        both = (verdict, found.get(verdict.criterion, verdict))
        found[verdict.criterion] = min(both, key=lambda v: (v.passed, v.judge == "reported"))
    return found


class Attempt(Record, frozen=True):
    n: int
    agent: str
    log: str = ""
    # The commit that it began from.
    parent: str = ""
    step: str = ""
    pause: AttemptPaused | None = None
    result: AttemptFinished | None = None
    finished_at: float = 0
    checking: str | None = None
    verdicts: tuple[Verdict, ...] = ()
    # Verdicts that a revision or landed work has overtaken. They stay on record.
    superseded: tuple[Verdict, ...] = ()
    scrutiny: GuardReport | None = None
    opinions: tuple[Opinion, ...] = ()
    # It passed, and then could not land or stay landed.
    returned: PieceReturned | None = None
    # An outside lead made it. It counts from its start, as its end may never be reported.
    reported: bool = False
    # How many notes the run had when its prompt was written, or when a person handed it back.
    notes_seen: int = 0
    # The plan's revision at that time.
    revision: int = 0
    is_free: bool = False
    is_a_persons: bool = False
    model: str = ""
    started_at: float = 0
    guarded_at: float = 0
    # Its number in a race, from 1.
    racer: int = 0
    # Set once the piece has gone on without it: "kept" is a gain that has landed.
    fate: Literal["", "kept", "discarded"] = ""
    # It is no attempt, but a copy of the kept one of that number, so that the piece ends on that.
    restates: int = 0
    # No builder made it: a person chose that racer's work.
    chosen: CandidateChosen | None = None

    @property
    def building(self) -> bool:
        return self.result is None and self.pause is None

    @property
    def counts(self) -> bool:
        if self.restates:
            return False
        return self.reported or (self.result is not None and self.result.ending != "interrupted")

    @property
    def is_charged(self) -> bool:
        return self.counts and not self.is_free

    @property
    def why_unchanged(self) -> str:
        """Its builder's reason for changing nothing, if it gave one and did change nothing."""
        result = self.result
        if result is None or result.ending != "done" or result.work.files:
            return ""
        return result.unchanged

    @property
    def measurement(self) -> Measurement | None:
        verdicts = reversed((*self.superseded, *self.verdicts))
        return next((verdict.measurement for verdict in verdicts if verdict.measurement), None)

    @property
    def red(self) -> RedTests | None:
        return self.scrutiny.red if self.scrutiny else None

    @property
    def failures(self) -> list[Verdict]:
        """What it failed. Tests that were meant to be red are no failure."""
        own = () if self.red and not self.red.fault else self.verdicts
        later = self.returned.verdicts if self.returned else ()
        return [verdict for verdict in (*own, *later) if not verdict.passed]

    def opinion_on(self, question: str) -> Opinion | None:
        return next((one for one in self.opinions if one.question == question), None)

    def critic_agrees(self, question: str) -> bool | None:
        """None if no critic has answered."""
        opinion = self.opinion_on(question)
        return opinion.agrees if opinion else None


class Conflict(Record, frozen=True):
    """A piece's work has met landed work on the same lines. It is kept until the piece lands."""

    # The work before it was marked, and the tree with the marks.
    unmarked: Work
    marked_tree: str
    # All that have been in conflict so far.
    paths: tuple[str, ...]
    # The number of the last attempt before it.
    after_attempt: int
    # Where in the log it first arose, which is its place in the line.
    since: int


class Racer(Record, frozen=True):
    """What one builder of a race has to itself. It makes one attempt that counts."""

    work: Work | None = None
    attempts: tuple[Attempt, ...] = ()
    hindered: AttemptPaused | None = None


class Race(Record, frozen=True):
    """One round, in which several builders go on from the same work."""

    # The piece's generation, and how many attempts it had.
    generation: int
    after: int
    racers: tuple[Racer, ...]
    # The numbers of the racers that a critic compared, the best first, and what it said.
    ranking: tuple[int, ...] = ()
    critics_view: str = ""
    winner: int = 0


class Entrant(Record, frozen=True):
    """Marks a piece as one racer sees it: with that racer's attempts after the piece's own."""

    number: int
    after: int
    is_over: bool


class Piece(Record, frozen=True):
    spec: PieceSpec
    granted: int
    attempts: tuple[Attempt, ...] = ()
    work: Work | None = None
    # How often its work has moved to a new base. Each gets a worktree and a ref of its own.
    generation: int = 0
    held: bool = False
    cancelled: bool = False
    # It is cancelled, and the pieces after it go on.
    skipped: bool = False
    prepared: bool = False
    passed_at: float | None = None
    landed: bool = False
    # For a repair piece, what failed on the final head.
    repairs: tuple[Verdict, ...] = ()
    # What a person let through: paths outside `owns`, findings, and tests that may fail.
    approved_paths: tuple[str, ...] = ()
    approved_findings: tuple[str, ...] = ()
    excused_tests: tuple[str, ...] = ()
    # A person has answered for the attempts up to this number.
    attempts_answered: int = 0
    # How many of the run's builders have been stuck on it.
    builder_index: int = 0
    # The last pause, kept until an attempt ends or a person answers, to lengthen the next wait.
    hindered: AttemptPaused | None = None
    conflict: Conflict | None = None
    is_follow_up: bool = False
    mend: Mend | None = None
    # Others' commits that it takes in.
    incoming: Incoming | None = None
    is_taken_over: bool = False
    # The numbers of the attempts that have landed. A piece that is reopened lands again.
    landings: tuple[int, ...] = ()
    # The revision that last changed its title or its brief.
    briefed_in: int = 0
    # The revision that last changed what its builder is to do: its brief, or the goal.
    tasked_in: int = 0
    footing: Footing | None = None
    # The id of the red tests that a person approved.
    approved_tests: str = ""
    races: tuple[Race, ...] = ()
    entrant: Entrant | None = None
    # A person has asked for a fresh start, which has yet to be made; and how many there have been.
    wants_a_fresh_start: bool = False
    fresh_starts: int = 0
    # It has landed for good, so later work on it need be no gain.
    has_optimized: bool = False

    @property
    def id(self) -> str:
        return self.spec.piece_id

    @property
    def key(self) -> str:
        """What events and jobs call it: its id or, for a racer, such as `main~0.2`."""
        if self.entrant is None:
            return self.id
        return f"{self.id}{RACER_MARK}{self.generation}.{self.entrant.number}"

    @property
    def racer(self) -> int:
        return self.entrant.number if self.entrant else 0

    @property
    def race(self) -> Race | None:
        """The race that is under way."""
        return self.races[-1] if self.races and not self.races[-1].winner else None

    @property
    def racers(self) -> "list[Piece]":
        """Those of the race that is under way."""
        return self.racers_in(self.race) if self.race else []

    def racers_in(self, race: Race) -> "list[Piece]":
        """Return the piece as each racer sees it, so that every rule for a piece serves a racer."""
        return [
            replace(
                self,
                attempts=(*self.attempts[: race.after], *racer.attempts),
                work=racer.work,
                hindered=racer.hindered,
                generation=race.generation,
                passed_at=None,
                landed=False,
                landings=tuple(n for n in self.landings if n <= race.after),
                races=(),
                entrant=Entrant(number, race.after, is_over=bool(race.winner)),
            )
            for number, racer in enumerate(race.racers, 1)
        ]

    @property
    def own_attempts(self) -> tuple[Attempt, ...]:
        """For a racer, those that it has made itself."""
        return self.attempts[self.entrant.after :] if self.entrant else self.attempts

    @property
    def record(self) -> list[Attempt]:
        """Every attempt that was made, racers' too. In each round the winner's come last."""
        made: list[Attempt] = []
        listed = 0
        for race in self.races:
            made += self.attempts[listed : race.after]
            listed = race.after
            for number, racer in enumerate(race.racers, 1):
                if number != race.winner:
                    made += racer.attempts
        return [one for one in (*made, *self.attempts[listed:]) if not one.restates]

    @property
    def builders(self) -> "list[Piece]":
        """Itself or its racers, where their builders are at work."""
        return [one for one in self.racers or [self] if one.building]

    @property
    def passed(self) -> bool:
        return self.passed_at is not None

    @property
    def done(self) -> bool:
        return self.landed or self.cancelled

    @property
    def is_red(self) -> bool:
        """Whether its tests must fail. Once they have landed, they must pass like any other."""
        return self.spec.red and not self.landings

    @property
    def open_mend(self) -> Mend | None:
        """The merge that it mends. Once that has landed, it is a piece like any other."""
        return None if self.landings else self.mend

    @property
    def merge_with_the_base(self) -> Mend | None:
        """The merge with its pull request's moved base, until that has landed."""
        return self.incoming.merge if self.incoming and not self.landings else None

    @property
    def may_be_unchanged(self) -> bool:
        """Not if it is there because something is known to be missing."""
        return not (
            self.is_follow_up or self.mend or self.repairs or self.spec.red or self.landings
        )

    @property
    def landed_n(self) -> int:
        """The number of the attempt that last landed, or 0."""
        return self.landings[-1] if self.landings else 0

    @property
    def line_start(self) -> int:
        """How many attempts came before its present work: those that landed, or were set aside."""
        before_a_choice = (attempt.n - 1 for attempt in self.attempts if attempt.chosen)
        return max(self.landed_n, self.discarded.n if self.discarded else 0, *before_a_choice)

    @property
    def discarded(self) -> Attempt | None:
        """The last attempt whose work was discarded."""
        return next((one for one in reversed(self.attempts) if one.fate == "discarded"), None)

    @property
    def last(self) -> Attempt | None:
        return self.attempts[-1] if self.attempts else None

    @property
    def current(self) -> Attempt:
        """The attempt that is under way, or whose work is the one to judge and to land."""
        return self.attempts[-1]

    @property
    def building(self) -> bool:
        """Whether it holds a slot and its paths. A race does until it is decided."""
        if self.race:
            return not self.cancelled or bool(self.builders)
        return self.last is not None and self.last.building

    @property
    def next_n(self) -> int:
        return len(self.attempts) + (0 if self.last and self.last.pause else 1)

    @property
    def last_ended_n(self) -> int:
        """The number of the last attempt that has ended. An adoption may leave one paused."""
        return max((attempt.n for attempt in self.attempts if attempt.result), default=0)

    @property
    def used(self) -> int:
        return sum(attempt.is_charged for attempt in self.attempts)

    @property
    def last_n(self) -> int:
        """The number of the last attempt that the budget allows."""
        over = self.attempts[: self.last_ended_n]
        under_way = self.attempts[self.last_ended_n :]
        free = sum(not one.is_charged for one in over) + sum(one.is_free for one in under_way)
        return self.granted + free

    def was_briefed_after(self, verdict: Verdict) -> bool:
        """Whether the verdict was given against a brief that has changed since."""
        return verdict.judge != "check" and verdict.revision < self.briefed_in

    def strays(self, attempt: Attempt) -> list[str]:
        outside = attempt.result.work.outside if attempt.result else ()
        owned = self.spec.owns or (".",)
        astray = (path for path in outside if not any(covers(own, path) for own in owned))
        fenced = attempt.result.work.fenced if attempt.result else ()
        return [
            path for path in dict.fromkeys([*astray, *fenced]) if path not in self.approved_paths
        ]

    def objections(self, attempt: Attempt) -> list[Finding]:
        """The guard's findings that still need a person, with the doubts that a critic shares."""
        if attempt.scrutiny is None:
            return []
        findings = list(attempt.scrutiny.findings)
        if attempt.critic_agrees(SPECIAL_CASE) is False:
            findings += attempt.scrutiny.doubts
        return [finding for finding in findings if not self.let_through_by(attempt, finding)]

    def let_through(self, attempt: Attempt) -> dict[Finding, Approver]:
        """Return the attempt's findings and doubts that are approved, each with by whom."""
        findings = attempt.scrutiny.approvable if attempt.scrutiny else ()
        return {one: by for one in findings if (by := self.let_through_by(attempt, one))}

    def let_through_by(self, attempt: Attempt, finding: Finding) -> Approver | None:
        found = attempt.scrutiny or GuardReport()
        finding_id = finding.id  # a hash, worked out on each use
        if finding_id in self.approved_findings:
            return "person"
        if finding_id in found.allowed:
            return "option"
        if finding_id in found.added_by_the_run and attempt.critic_agrees(TEST_CHANGES):
            return "critic"
        return None

    @property
    def candidate(self) -> Work | None:
        """The last attempt's work, if it is fit to be judged."""
        if self.is_taken_over or not self.last or self.last.returned or not self.last.result:
            return None
        if self.race or not self.own_attempts or (self.last.fate and not self.landed):
            return None
        result = self.last.result
        is_work = result.work.files or (self.last.why_unchanged and self.may_be_unchanged)
        fit = result.ending == "done" and is_work and not self.strays(self.last)
        return result.work if fit else None
