"""The plan: criteria, a budget and pieces. Its JSON form is public and is stored."""

from collections.abc import Iterable

from msgspec import Struct

MAX_GOAL_BYTES = 2 * 1024 * 1024
MAX_CRITERIA = 200


class Record(Struct, frozen=True, rename="camel"):
    """An immutable value whose JSON keys are in camel case."""


class Criterion(Record, frozen=True):
    id: str
    command: str
    label: str = ""
    timeout: float | None = None
    report: str | None = None
    hidden: bool = False

    @property
    def shown(self) -> str:
        """The command, for wherever an agent might read it."""
        return "(hidden)" if self.hidden else self.command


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


class Criteria(Record, frozen=True):
    items: tuple[Criterion, ...] = ()


class Pieces(Record, frozen=True):
    items: tuple[PieceSpec, ...] = (PieceSpec("main"),)


class Setup(Record, frozen=True):
    command: str = ""


class Sections(Record, frozen=True):
    criteria: Criteria = Criteria()
    budget: Budget = Budget()
    setup: Setup = Setup()
    pieces: Pieces = Pieces()


class Plan(Record, frozen=True):
    goal: str = ""
    sections: Sections = Sections()

    @property
    def criteria(self) -> tuple[Criterion, ...]:
        return self.sections.criteria.items


def covers(owned: str, path: str) -> bool:
    """`src/api` covers `src/api/x` and not `src/apix`; `.` covers everything."""
    return owned in (".", path) or path.startswith(owned + "/")


def overlaps(ours: Iterable[str], theirs: Iterable[str]) -> bool:
    claimed = list(theirs)
    return any(covers(a, b) or covers(b, a) for a in ours for b in claimed)
