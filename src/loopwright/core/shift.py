"""A shift: one `queue run`, with the budget over all that it starts. It is stored."""

from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec.structs import replace

from loopwright.core.events import BudgetSpent, Resource
from loopwright.core.plan import Record
from loopwright.core.spending import Total, charged_to
from loopwright.core.state import Run
from loopwright.core.unchanged import passed_without_a_change

Halt = Literal["", "budget", "agent", "stopped"]


class Limits(Record, frozen=True):
    max_cost_usd: float | None = 25
    max_tokens: int = 5_000_000
    max_seconds: float = 8 * 3600


class Conflict(Record, frozen=True):
    """Two passed runs that cannot both be merged as they are."""

    runs: tuple[str, str]
    paths: tuple[str, ...]


class Shift(Record, frozen=True):
    limits: Limits = Limits()
    seconds: float = 0
    # By the name of each run that it has driven, what that had spent before.
    spent_before: Mapping[str, BudgetSpent] = {}
    # False after a kill, and the next `queue run` then goes on with it.
    has_ended: bool = False
    # Why it started no more tickets, and that in words.
    halt: Halt = ""
    why: str = ""
    conflicts: tuple[Conflict, ...] = ()


def total_of(runs: Iterable[Run], before: Mapping[str, BudgetSpent]) -> Total:
    """Return what the runs have spent since `before`."""
    total = Total()
    for run in runs:
        total += replace(charged_to(run), spent=run.spent - before.get(run.name, BudgetSpent()))
    return total


def used_up(limits: Limits, total: Total, seconds: float) -> list[Resource]:
    amounts: dict[Resource, tuple[float, float | None]] = {
        "cost": (total.cost_usd or 0, limits.max_cost_usd),
        "tokens": (total.tokens or 0, limits.max_tokens),
        "time": (seconds, limits.max_seconds),
    }
    return [name for name, (used, limit) in amounts.items() if limit is not None and used >= limit]


def has_work_to_take(run: Run) -> bool:
    """Whether it has passed, with a change that is neither taken nor thrown away."""
    is_done_with = run.is_taken or run.delivery.cleaned or passed_without_a_change(run)
    return run.passed and not is_done_with


def was_skipped(run: Run) -> bool:
    """Whether it ended because a person skipped all its pieces, so that later tickets go on."""
    return bool(run.stopped and run.skipped) and len(run.skipped) == len(run.pieces)
