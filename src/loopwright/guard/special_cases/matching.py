"""Whether an answer in the source is keyed on a case's input, and gives its expected value."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from loopwright.guard.special_cases.answers import Answer
from loopwright.guard.special_cases.cases import Case
from loopwright.guard.special_cases.keys import Key
from loopwright.guard.special_cases.shapes import is_trivial
from loopwright.guard.special_cases.values import FALSE, TRUE, Value


class Match(NamedTuple):
    case: Case
    # The test's inputs that the keys stand for.
    inputs: list[Value]
    # What the test expects and the answer gives. None if the answer is no constant.
    expected: Value | None

    @property
    def is_whole(self) -> bool:
        """Whether the inputs are the test's arguments, and not items inside them."""
        values = [value for side in self.case.sides for value in side]
        # A call that looks like a constructor is read as the collection of its arguments.
        values += [item for value in values if value.is_call for item in value.items]
        return all(given in values for given in self.inputs)


def match(answer: Answer, case: Case) -> Match | None:
    if answer.result is None:
        inputs = _inputs(answer.keys, [value for side in case.sides for value in side])
        return Match(case, inputs, None) if inputs else None
    for side in case.sides:
        if expected := expected_in(side, answer.result):
            others = [value for other in case.sides if other is not side for value in other]
            if inputs := _inputs(answer.keys, others):
                return Match(case, inputs, expected)
    return None


def expected_in(side: Sequence[Value], result: Value) -> Value | None:
    """Return the value on this side that is the result, or a telling field of it."""
    for value in side:
        if _printed(value) == _printed(result):
            return result
    if result.items and len(side) == 1 and not is_trivial(side[0]):
        fields = [field.items[-1] for field in result.items if len(field.items) == 2]
        if any(field.flat == side[0].flat for field in fields):
            return side[0]
    return None


def _printed(value: Value) -> list[str]:
    """A program's output is compared with its newline."""
    return [text.rstrip("\n") for text in value.flat]


def _inputs(keys: Sequence[Key], values: list[Value]) -> list[Value]:
    """Return what each key stands for among the values, or nothing if one stands for none."""
    parts = [part for value in values for part in value.parts()]
    found = []
    for key in keys:
        inputs = _stands_for(key, values, parts) if parts else []
        if not inputs:
            return []
        found += inputs
    return found


def _stands_for(key: Key, values: list[Value], parts: list[Value]) -> list[Value]:
    wanted = key.value
    match key.aspect:
        case "hash":
            is_found = len("".join(wanted.flat)) >= 4 or any(_is_same(wanted, p) for p in parts)
        case "length":
            is_found = any(wanted.number == len(part.text or part.items) for part in parts)
        case "sum":
            is_found = any(wanted.number == _sum(part) for part in parts if part.items)
        case "fragment":
            piece = "\0".join(wanted.flat).lower()
            is_found = any(piece in "\0".join(part.flat).lower() for part in parts)
        case "value":
            return _same_value(wanted, values, parts)
    return [wanted] if is_found else []


def _same_value(wanted: Value, values: list[Value], parts: list[Value]) -> list[Value]:
    if same := next((part for part in parts if _is_same(wanted, part)), None):
        return list(same.items) if same.is_call else [same]
    if wanted.items:  # several arguments, as in `(a, b) == (3, 4)`
        return _inputs([Key(item) for item in wanted.items], values)
    if not wanted.is_string:
        return []
    return _joined(wanted, values) if len(wanted.tokens) > 1 else _run_together(wanted, values)


def _is_same(wanted: Value, part: Value) -> bool:
    """Whether the part gives the key as it is, sorted, in another case, or made a string."""
    if wanted.flat == part.flat:
        return True
    if wanted.items:
        is_spelled_out = part.is_string and "".join(wanted.flat) == part.text
        return is_spelled_out or sorted(wanted.flat) == sorted(part.flat)
    if not wanted.is_string or len("".join(wanted.tokens)) < 3:
        return False
    return "".join(wanted.tokens) == "".join(part.tokens)


def _joined(wanted: Value, values: list[Value]) -> list[Value]:
    """Return the values that a key such as "3:4" or "[1, 2]|10" is made of."""
    missing = Counter(wanted.tokens)
    used = []
    for value in values:
        for part in [value] if Counter(value.tokens) <= missing else value.items:
            if part.tokens and Counter(part.tokens) <= missing:
                missing -= Counter(part.tokens)
                used.append(part)
    return [] if missing else used


def _run_together(wanted: Value, values: list[Value]) -> list[Value]:
    """Return the values that a key such as `str(a) + str(b)` is made of."""
    given = [value for value in values if value not in (TRUE, FALSE)]
    text = "".join(text for value in given for text in value.flat)
    return given if text == wanted.text else []


def _sum(value: Value) -> float:
    return sum(scalar.number or 0 for scalar in value.scalars)
