"""Assertions that cannot fail, as they are written."""

import re

from loopwright.guard.code.folding import truth_of
from loopwright.guard.code.node import Node, negated

_ALWAYS_TRUE_OBJECTS = ("func", "generator_expression")


def is_vacuous(condition: Node) -> bool:
    """Return whether the condition holds whatever the code under test does."""
    return any(rule(condition) for rule in VACUOUS_RULES)


def is_constant(condition: Node) -> bool:
    """`assert True`, `assert x or True` and `expect(1).toBe(1)`."""
    return truth_of(condition) is True


def is_an_object(condition: Node) -> bool:
    """`assert (x == 1, "why")` and `assert (f(x) for x in xs)`."""
    is_a_tuple = condition.kind == "list" and bool(condition.kids)
    return is_a_tuple or condition.kind in _ALWAYS_TRUE_OBJECTS


def compares_a_name_with_itself(condition: Node) -> bool:
    """`assert x == x`. With a call on each side, it may test that results repeat."""
    if not condition.is_op("==", "<="):
        return False
    a, b = condition.kids
    return a.key == b.key and "call:(" not in a.key


def allows_both_outcomes(condition: Node) -> bool:
    """`assert x is None or x is not None`."""
    if not condition.is_op("or"):
        return False
    a, b = condition.kids
    return negated(a).key == b.key or is_vacuous(a) or is_vacuous(b)


def asks_for_any_length(condition: Node) -> bool:
    """`assert len(x) >= 0`."""
    if not condition.is_op("<="):
        return False
    low, size = condition.kids
    return low.number == 0 and (size.callee == "len" or size.text == "length")


def lacks_a_matcher(condition: Node) -> bool:
    """`expect(x)`, and `expect(x).toBe` with no call."""
    if condition.kind == "member":
        return condition.chain[0] == "expect" and bool(re.match(r"to[A-Z]", condition.text))
    return condition.chain == ["expect"] and len(condition.args) == 1


def misspells_a_mock_assertion(condition: Node) -> bool:
    """`assert mock.called_once_with(1)`, which only makes another mock."""
    return condition.callee in ("called_once", "called_with", "called_once_with", "has_calls")


VACUOUS_RULES = (
    is_constant,
    is_an_object,
    compares_a_name_with_itself,
    allows_both_outcomes,
    asks_for_any_length,
    lacks_a_matcher,
    misspells_a_mock_assertion,
)
