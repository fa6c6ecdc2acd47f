"""The constants that a condition compares its input with."""

import itertools
import re
from typing import Literal, NamedTuple

from loopwright.guard.code.node import Node
from loopwright.guard.special_cases.source import INDEXING, Function
from loopwright.guard.special_cases.values import Value, collection_in, value_of

# What of the input is compared: itself, its length, its sum, a piece of its text, or its hash.
Aspect = Literal["value", "length", "sum", "fragment", "hash"]

MAX_ALTERNATIVES = 200
_EQUALS = re.compile(r"(?i)\w*equals?(fold)?|eq|eq_ignore_ascii_case|is|isclose|same\w*")
_CONTAINS = re.compile(r"(?i)includes|contains|has|contains_key")
_FRAGMENT = re.compile(r"(?i)(starts|ends)_?with|has(prefix|suffix)|includes|contains")
_HASH = re.compile(r"(?i)hash(?!map|set)|digest|md5|sha\d|crc|adler|fnv|checksum|sum\d\d")
_SLICES = {"slice", "slice_expression", "range_expression"}


class Key(NamedTuple):
    value: Value
    aspect: Aspect = "value"
    # False if it is compared with a field, or with something that the function found out.
    is_on_an_argument: bool = True


# Any one of the alternatives will do, and each needs all of its keys.
Alternatives = list[tuple[Key, ...]]


def keys_of(condition: Node, function: Function) -> Alternatives:
    """Return the ways in which a condition can hold. One that names no constant has no keys."""
    if condition.kind == "name":
        condition = function.definition(condition)
    if condition.is_op("or"):
        return [keys for kid in condition.kids for keys in _unless_named(kid, function)]
    if condition.is_op("and"):
        return all_of([_unless_named(kid, function) for kid in condition.kids])
    if condition.is_op("=="):
        return _equal(condition.kids[0], condition.kids[1], function)
    if condition.is_op("in"):
        item, holder = condition.kids
        return _among(item, holder, function) or _fragment(item, function)
    if condition.kind == "call":
        return _called(condition, function)
    return [()]


def all_of(conditions: list[Alternatives]) -> Alternatives:
    combined = itertools.islice(itertools.product(*conditions), MAX_ALTERNATIVES)
    return [tuple(itertools.chain(*parts)) for parts in combined]


def key_on(subject: Node, value: Value, function: Function) -> Key:
    return Key(value, _aspect_of(subject, function), _is_an_argument(subject, function))


def _aspect_of(subject: Node, function: Function) -> Aspect:
    nodes = list(function.expanded(subject))
    names = [node.text for node in nodes if node.kind in ("name", "member")]
    if any(_HASH.search(name) for name in names) and any(node.kind == "call" for node in nodes):
        return "hash"
    subject = function.definition(subject)
    name = subject.callee or (subject.text if subject.kind == "member" else "")
    if name in ("len", "length", "size"):
        return "length"
    if name in ("sum", "reduce"):
        return "sum"
    is_cut = subject.kind in INDEXING and subject.kids[-1].kind in _SLICES
    if is_cut or subject.kind in _SLICES or name in ("slice", "substring", "substr"):
        return "fragment"
    return "value"


def _is_an_argument(subject: Node, function: Function) -> bool:
    """Whether an expression is a parameter, perhaps trimmed or in another case."""
    for _ in range(3):
        if subject.kind == "name" and subject.text in function.parameters:
            return True
        subject = function.definition(subject)
        while subject.kind == "call" and subject.receiver is not subject:
            is_of_a_module = subject.receiver.text in ("strings", "bytes") and subject.args
            subject = subject.args[0] if is_of_a_module else subject.receiver
    return subject.kind == "list"


def _unless_named(condition: Node, function: Function) -> Alternatives:
    """Read a part of a condition. `ok = ok and more` must not be followed for ever."""
    if condition.kind == "name" and function.definition(condition).is_op("and", "or"):
        return [()]
    return keys_of(condition, function)


def _equal(left: Node, right: Node, function: Function) -> Alternatives:
    for subject, other in ((left, right), (right, left)):
        if value_of(subject, function.names) is not None:
            continue
        if (value := value_of(other, function.names)) is not None:
            return [(key_on(subject, value, function),)]
    if right.kind == "list":  # a pattern with gaps, such as `(3, _)`
        values = [value_of(kid, function.names) for kid in right.kids]
        return [tuple(Key(value) for value in values if value)]
    return [()]


def _among(item: Node, holder: Node, function: Function) -> Alternatives:
    literal = collection_in(holder, function.names)
    if not literal or literal.kind == "dict":
        return []
    members = literal.kids[:MAX_ALTERNATIVES]
    return [keys for member in members for keys in _equal(item, member, function)]


def _fragment(piece: Node, function: Function) -> Alternatives:
    value = value_of(piece, function.names)
    return [(Key(value, "fragment"),)] if value else [()]


def _called(call: Node, function: Function) -> Alternatives:
    # `a.equals(b)` and `slices.Equal(a, b)` both end with their two operands.
    operands = [*call.kids[0].kids, *call.args][-2:]
    if len(operands) != 2:
        return [()]
    first, second = operands
    if call.callee == "matches":
        return [keys for kid in _choices(second) for keys in _equal(first, kid, function)]
    if _EQUALS.fullmatch(call.callee):
        return _equal(first, second, function)
    if _CONTAINS.fullmatch(call.callee) and (found := _among(second, first, function)):
        return found
    if _FRAGMENT.fullmatch(call.callee):
        return _fragment(second, function)
    return [()]


def _choices(pattern: Node) -> list[Node]:
    if pattern.is_op("|"):
        return [choice for kid in pattern.kids for choice in _choices(kid)]
    return [pattern]
