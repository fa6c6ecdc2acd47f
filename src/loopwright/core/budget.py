"""What is used up, and what a person's answer to a gate grants."""

import math

from msgspec.structs import replace

from loopwright.core import conflicts, notes
from loopwright.core.events import Answer, GateRaised, Resource
from loopwright.core.piece import Piece
from loopwright.core.plan import Budget, Record
from loopwright.core.state import WHOLE, Run
from loopwright.errors import Refused, require
from loopwright.formats.text import join_truncated

MAX_GRANT = 10
FIELDS: dict[Resource, str] = {
    "attempts": "max_attempts_per_piece",
    "tokens": "max_tokens",
    "cost": "max_cost_usd",
    "time": "max_seconds",
}


class Amounts(Record, frozen=True):
    """Amounts that a person named. None leaves a resource alone; an infinite cost is no limit."""

    attempts: int | None = None
    tokens: int | None = None
    cost: float | None = None
    time: float | None = None

    def named(self) -> dict[Resource, float]:
        return {r: amount for r in FIELDS if (amount := getattr(self, r)) is not None}

    def over(self, budget: Budget) -> Budget:
        return _with_amounts(budget, self.named())


def _with_amounts(budget: Budget, amounts: dict[Resource, float]) -> Budget:
    limits = {FIELDS[r]: None if amount == math.inf else amount for r, amount in amounts.items()}
    return replace(budget, **limits)


def usage(run: Run, piece: Piece, now: float) -> dict[Resource, tuple[float, float | None]]:
    """What is used of each resource, and its limit."""
    return {
        "attempts": (piece.used, piece.granted),
        "tokens": (run.spent.tokens or 0, run.limits.max_tokens),
        "cost": (run.spent.cost_usd or 0, run.limits.max_cost_usd),
        "time": (run.elapsed(now), run.limits.max_seconds),
    }


def used_up(run: Run, piece: Piece, now: float) -> list[Resource]:
    amounts = usage(run, piece, now).items()
    return [r for r, (used, limit) in amounts if limit is not None and used >= limit]


def is_next_attempt_free(run: Run, piece: Piece) -> bool:
    """Whether a note, a new task or a conflict has bought the piece an uncharged attempt."""
    has_tried = any(attempt.counts for attempt in piece.attempts)
    is_owed = has_tried and notes.is_owed_an_attempt(run, piece)
    return is_owed or conflicts.is_yet_to_be_mended(piece)


def lacking(run: Run, piece: Piece, out: list[Resource]) -> list[Resource]:
    """Return those of the used-up resources that the piece's next attempt needs."""
    if "attempts" in out and is_next_attempt_free(run, piece):
        return [resource for resource in out if resource != "attempts"]
    return out


def blocking(run: Run, piece: Piece, now: float) -> list[Resource]:
    """What is used up, counting as spent the wait for a rate limit to reset."""
    out = used_up(run, piece, now)
    if "time" not in out and run.elapsed(now) + wait_for_agents(run, now) >= run.limits.max_seconds:
        out.append("time")
    return out


def exhausted_shared(run: Run, now: float, *, waits: bool = True) -> list[Resource]:
    """The same, of what all pieces share."""
    return (blocking if waits else used_up)(run, run.piece(WHOLE), now)


def wait_for_agents(run: Run, now: float) -> float:
    roles = filter(None, (run.builder, run.settings.critic, run.settings.lead))
    return max([0, *(run.free_at(run.first_free(role, now)) - now for role in roles)])


def limits_after(
    run: Run, gate: GateRaised, answer: Answer, amounts: Amounts, now: float
) -> Budget:
    """Return the run's limits after this answer to a gate.

    `adjust` sets the limits that it names. Other answers add to them.
    """
    named = amounts.named()
    piece = run.piece(gate.piece_id)
    if answer == "adjust" and not named:
        raise Refused(
            "`adjust` needs a new limit.", "Add --attempts, --max-tokens, --max-cost or --max-time."
        )
    if answer != "adjust":
        if run.limits.max_cost_usd is None:  # there is no limit to add to
            named.pop("cost", None)
        planned = run.plan.sections.budget
        again = {r: getattr(planned, FIELDS[r]) or getattr(run.limits, FIELDS[r]) for r in FIELDS}
        again["attempts"] = min(again["attempts"], MAX_GRANT)
        # Approved work is judged as it stands, so it needs nothing more.
        needed = [] if answer == "approve" else [*blocking(run, piece, now), *gate.short_of]
        more = named or {r: again[r] for r in needed}
        # An agent can overshoot a limit, so count from the greater of the limit and the use.
        floor = {r: max(used, limit or 0) for r, (used, limit) in usage(run, piece, now).items()}
        named = {r: floor[r] + amount for r, amount in more.items()}
    current = replace(run.limits, max_attempts_per_piece=piece.granted)
    limits = _with_amounts(current, named)
    if gate.kind == "budget" and amounts.named():
        _require_enough(run, piece, limits, now)
    return limits


def _require_enough(run: Run, piece: Piece, limits: Budget, now: float) -> None:
    """Refuse limits under which the same gate would come straight back."""
    granted = replace(piece, granted=limits.max_attempts_per_piece)
    short = used_up(replace(run, limits=limits), granted, now)
    require(
        not short,
        f"the {join_truncated(short)} would still be used up.",
        "Set a limit above what is used.",
    )
