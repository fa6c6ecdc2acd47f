"""Constant values, in a form that is the same in every language and in data files."""

import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property

from loopwright.guard.code.node import Node

Names = Mapping[str, Node]

MAX_DEPTH = 12
MAX_STEPS = 3000
# Calls that hand on their argument or receiver in another type.
_CONVERSION = re.compile(
    r"[A-Z]\w*|new|from|of|from_\w+|to_\w+|as_\w+|into\w*|toString|clone|copy|collect|iter|unwrap"
    r"|list|tuple|set|frozenset|dict|str|string|bytes?|u?int\d*|float\d*|array|date|datetime"
    r"|approx|param|resolve|freeze|stringify|dumps|repr|format|items|entries|enumerate"
)
_WRAPPERS = {
    "case_pattern",
    "computed_property_name",
    "dotted_name",
    "kw",
    "type_cast_expression",
}
_TYPED_LITERALS = {"struct_expression", "type_conversion_expression", "tuple_struct_pattern"}
_ARITHMETIC = {"+": operator.add, "-": operator.sub, "*": operator.mul}


@dataclass(frozen=True)
class Value:
    """A scalar, which has `text`, or a collection, which has `items`."""

    text: str | None = None
    items: tuple["Value", ...] = ()
    is_string: bool = False
    # The items are the arguments of a call, such as `Point(1, 2)`.
    is_call: bool = False

    @cached_property
    def scalars(self) -> tuple["Value", ...]:
        if self.text is not None:
            return (self,)
        return tuple(scalar for item in self.items for scalar in item.scalars)

    @cached_property
    def flat(self) -> tuple[str, ...]:
        """The scalars' texts, so that a list equals a tuple and `Some(3)` equals 3."""
        return tuple(scalar.text or "" for scalar in self.scalars)

    @cached_property
    def tokens(self) -> tuple[str, ...]:
        """The runs of letters and digits: what is left however the value is made a string."""
        return tuple(re.findall(r"[^\W_]+", " ".join(self.flat).lower()))

    @property
    def number(self) -> float | None:
        if self.is_string or not re.fullmatch(r"-?[\d.]+(e[+-]?\d+)?", self.text or ""):
            return None
        try:
            return float(self.text or "")
        except ValueError:
            return None

    def parts(self) -> Iterator["Value"]:
        """Yield this value and each one inside it."""
        yield self
        for item in self.items:
            yield from item.parts()


TRUE = Value("true")
FALSE = Value("false")


def collection(items: Iterable[Value]) -> Value:
    return Value(items=tuple(items))


def from_data(data: object) -> Value:
    """Return the value of what a JSON, YAML or TOML parser gave."""
    if isinstance(data, dict):
        return _record(collection(map(from_data, pair)) for pair in data.items())
    if isinstance(data, list | tuple):
        return collection(map(from_data, data))
    if isinstance(data, str):
        return Value(data, is_string=True)
    return Value(str(data).lower().removesuffix(".0"))


def value_of(node: Node, names: Names) -> Value | None:
    """Return what an expression always gives, or None if that depends on the run."""
    return _Evaluator(names).value(node, 0)


class _Evaluator:
    def __init__(self, names: Names) -> None:
        self._names = names
        # Constants that hold each other many times over could stand for endless data.
        self._steps_left = MAX_STEPS

    def value(self, node: Node, depth: int) -> Value | None:
        self._steps_left -= 1
        if depth > MAX_DEPTH or self._steps_left < 0:
            return None
        if definition := definition_of(node, self._names):
            return self.value(definition, depth + 1)
        if node.kind in _WRAPPERS and node.kids:
            return self.value(node.kids[0], depth + 1)
        if node.kind in _TYPED_LITERALS:
            return self.value(node.kids[-1], depth + 1)
        if node.kind == "call":
            return self._converted(node, depth)
        if node.kind not in ("list", "dict", "pair", "op"):
            return _scalar(node)
        items = self._values(node.kids, depth)
        if items is None:
            return None
        if node.kind == "op":
            return _calculated(node.text, items)
        return _record(items) if node.kind == "dict" else collection(items)

    def _values(self, nodes: Iterable[Node], depth: int) -> list[Value] | None:
        values = []
        for node in nodes:
            value = self.value(node, depth + 1)
            if value is None:
                return None
            values.append(value)
        return values

    def _converted(self, call: Node, depth: int) -> Value | None:
        if not _CONVERSION.fullmatch(call.callee):
            return None
        values = self._values(_operands(call), depth)
        if not values:
            return None
        return values[0] if len(values) == 1 else Value(items=tuple(values), is_call=True)


def definition_of(node: Node, names: Names) -> Node | None:
    """Return the expression that a name, or a constant such as `self.LIMIT`, stands for."""
    if node.kind == "name" or (node.kind == "member" and node.text.lstrip("_")[:1].isupper()):
        return names.get(node.text)
    if node.kind == "member" and node.kids[0].text in ("self", "this", "cls"):
        return names.get(node.text)
    return None


def collection_in(node: Node, names: Names) -> Node | None:
    """Return the list or dict literal behind an expression such as `Object.entries(CASES)`."""
    for _ in range(MAX_DEPTH):
        if node.kind in ("list", "dict"):
            return node
        if definition := definition_of(node, names):
            node = definition
        elif _CONVERSION.fullmatch(node.callee) and (operands := _operands(node)):
            node = operands[0]
        else:
            break
    return None


def _scalar(node: Node) -> Value | None:
    if node.string is not None:
        return Value(node.string, is_string=True)
    if node.kind == "lit":
        return Value(node.text.replace("undefined", "none"))
    if node.kind in ("char_literal", "rune_literal"):
        return Value(node.text.removeprefix("b")[1:-1], is_string=True)
    if node.kind == "negative_literal":
        return Value(f"-{node.kids[0].text}")
    return None


def _operands(call: Node) -> list[Node]:
    """Return a call's arguments or, if it has none, its receiver."""
    callee, *arguments = call.kids
    if not arguments and callee.kind == "member":
        return [callee.kids[0]]
    return arguments


def _record(pairs: Iterable[Value]) -> Value:
    return collection(sorted(pairs, key=lambda pair: pair.flat))


def _calculated(sign: str, operands: list[Value]) -> Value | None:
    if len(operands) != 2 or sign not in _ARITHMETIC:
        return None
    left, right = operands
    if left.number is not None and right.number is not None:
        return from_data(_ARITHMETIC[sign](left.number, right.number))
    if sign == "+" and left.is_string and right.is_string:
        return from_data(f"{left.text}{right.text}"[:10_000])
    return None
