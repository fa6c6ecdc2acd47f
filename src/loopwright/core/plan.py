"""The plan: criteria, a budget and pieces. Its JSON form is public and is stored."""

import shlex
from collections.abc import Iterable
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

MAX_GOAL_BYTES = 2 * 1024 * 1024
MAX_CRITERIA = 200
MAX_PIECES = 1000
GOAL = "goal"
HIDDEN = "(hidden)"

# "nobody" is for a follow-up that has neither a check nor a critic.
Judge = Literal["check", "critic", "person", "nobody"]
JudgedBy = Literal[Judge, "metric"]


class Record(Struct, frozen=True, rename="camel"):
    """An immutable value whose JSON keys are in camel case."""


class Metric(Record, frozen=True):
    """Makes a criterion's command a measure: the number that it prints is to go down, or up."""

    goal: Literal["minimize", "maximize"]
    target: float | None = None
    # A regular expression that picks the number. With none, it is the last one printed.
    pattern: str = ""
    # A second measure that no agent sees, on which a gain must hold too.
    holdout: str = ""

    def gain(self, before: float, after: float) -> float:
        """Return by how much `after` is the better. A loss is negative."""
        return before - after if self.goal == "minimize" else after - before

    def is_met_by(self, value: float) -> bool:
        return self.target is not None and self.gain(self.target, value) >= 0


class Criterion(Record, frozen=True):
    id: str
    command: str = ""
    label: str = ""
    timeout: float | None = None
    report: str | None = None
    hidden: bool = False
    detail: str = ""
    # Prose: the points that a critic must test.
    checks: tuple[str, ...] = ()
    evidence: str = ""
    concern: str = ""
    judge: Judge | None = None
    # The file in which a check was detected.
    source: str = ""
    # The folder that the command runs in, from the repository's root.
    dir: str = ""
    # It never runs beside another check of the project.
    exclusive: bool = False
    metric: Metric | None = None

    @property
    def is_check(self) -> bool:
        """Whether its command's exit code is its verdict."""
        return bool(self.command) and self.metric is None

    @property
    def holdout(self) -> "Criterion | None":
        """Its held-out measure, as a hidden criterion."""
        if self.metric is None or not self.metric.holdout:
            return None
        return replace(
            self,
            id=f"{self.id}.holdout",
            command=self.metric.holdout,
            hidden=True,
            metric=Metric(self.metric.goal, pattern=self.metric.pattern),
        )

    @property
    def judged_by(self) -> JudgedBy:
        if self.command:
            return "metric" if self.metric else "check"
        return self.judge if self.judge in ("person", "nobody") else "critic"

    @property
    def is_defined(self) -> bool:
        return bool(self.command or self.detail or self.checks or self.evidence)

    @property
    def shown(self) -> str:
        """What it asks, for wherever an agent might read it."""
        return HIDDEN if self.hidden else self.command_from_root or self.label or self.id

    @property
    def command_from_root(self) -> str:
        """The command as one would type it at the repository's root."""
        if not self.dir or not self.command:
            return self.command
        return f"cd {shlex.quote(self.dir)} && {self.command}"


class Budget(Record, frozen=True):
    max_attempts_per_piece: int = 5
    max_tokens: int = 500_000
    max_cost_usd: float | None = None
    max_seconds: float = 8 * 3600
    max_parallel: int = 3


class PieceSpec(Record, frozen=True):
    piece_id: str
    title: str = ""
    deps: tuple[str, ...] = ()
    owns: tuple[str, ...] = ()
    brief: str = ""
    # None stands for all.
    criteria: tuple[str, ...] | None = None
    # Its builder writes only tests, which must fail. A piece after it makes them pass.
    red: bool = False

    def answers_to(self, criterion: str) -> bool:
        return self.criteria is None or criterion in self.criteria


class Criteria(Record, frozen=True):
    items: tuple[Criterion, ...] = ()


class Pieces(Record, frozen=True):
    items: tuple[PieceSpec, ...] = (PieceSpec("main"),)


class Setup(Record, frozen=True):
    command: str = ""


class Roles(Record, frozen=True):
    """Each is an agent's name, with a model after a colon."""

    lead: str = ""
    builder: str = ""
    critic: str = ""


class Models(Record, frozen=True):
    roles: Roles = Roles()
    available: tuple[str, ...] = ()


class Sections(Record, frozen=True):
    criteria: Criteria = Criteria()
    budget: Budget = Budget()
    setup: Setup = Setup()
    pieces: Pieces = Pieces()
    models: Models = Models()


class Plan(Record, frozen=True):
    goal: str = ""
    sections: Sections = Sections()
    reason: str = ""
    changed: tuple[str, ...] = ()

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.sections.criteria.items

    @property
    def pieces(self) -> tuple[PieceSpec, ...]:
        return self.sections.pieces.items


def concealed(plan: Plan) -> Plan:
    """Return the plan without the commands that no agent may read."""

    def shown(criterion: Criterion) -> Criterion:
        if criterion.metric and criterion.metric.holdout:
            return replace(criterion, metric=replace(criterion.metric, holdout=HIDDEN))
        return replace(criterion, command=HIDDEN) if criterion.hidden else criterion

    criteria = Criteria(tuple(map(shown, plan.criteria)))
    return replace(plan, sections=replace(plan.sections, criteria=criteria))


def with_holdouts(criteria: Iterable[Criterion]) -> list[Criterion]:
    """Return the criteria, each followed by its held-out measure if it has one."""
    return [one for criterion in criteria for one in (criterion, criterion.holdout) if one]


def covers(owned: str, path: str) -> bool:
    """Return whether `path` is `owned` or lies under it.

    `src/api` covers `src/api/x` and not `src/apix`; `.` covers everything.
    """
    return owned in (".", path) or path.startswith(owned + "/")


def overlaps(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    claimed = list(theirs)
    return any(covers(a, b) or covers(b, a) for a in ours for b in claimed)
