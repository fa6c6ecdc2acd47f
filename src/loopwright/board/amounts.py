"""The amounts of a budget, as a person types them into a form."""

from collections.abc import Callable
from typing import TypeVar

from loopwright.core.budget import Amounts
from loopwright.errors import Refused
from loopwright.formats.amounts import parse_cost_limit, parse_count, parse_seconds

T = TypeVar("T")


def typed_amounts(attempts: str, tokens: str, cost: str, time: str) -> Amounts:
    """A blank field names no amount."""
    return Amounts(
        _read("Attempts", parse_count, attempts),
        _read("Tokens", parse_count, tokens),
        _read("Cost", parse_cost_limit, cost),
        _read("Time", parse_seconds, time),
    )


def _read(label: str, parse: Callable[[str], T], text: str) -> T | None:
    try:
        return parse(text) if text.strip() else None
    except ValueError as error:
        raise Refused(f"{label}: {error}.") from error
