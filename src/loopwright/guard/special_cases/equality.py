"""Find an object that equals whatever a test compares it with."""

import re
from collections.abc import Iterator

from loopwright.guard.code.node import Node
from loopwright.guard.special_cases.branches import handed_on
from loopwright.guard.special_cases.source import Function
from loopwright.guard.special_cases.suite import Suite
from loopwright.guard.special_cases.suspect import Suspect
from loopwright.guard.special_cases.values import TRUE, value_of

_METHODS = {"__eq__", "eq", "equals", "equal", "Equal", "Equals", "isEqual", "asymmetricMatch"}
_WILDCARD = re.compile(r"(?i)any|wild|ignore|dont_?care|always|match")
_TYPE_CHECKS = {"isinstance", "type", "issubclass"}


def equals_everything(function: Function, suite: Suite) -> Iterator[Suspect]:
    owner = function.owner or _receiver_type(function) or (function.outer or function).name
    if function.name in _METHODS and function.outer and not _has_one_value(owner, function):
        makers = _makers(owner, function)
        if _is_always_true(function):
            # A wildcard for callers to compare with is honest, unless it is given as a result.
            is_sure = bool(makers) or not _WILDCARD.search(owner)
            yield _suspect(function, owner, makers, "equals everything", is_sure, suite)
        elif makers and _ignores_itself(function):
            deed = "is compared without a look at its own value"
            yield _suspect(function, owner, makers, deed, False, suite)
    for node in function.nodes:
        if node.kind == "return" and node.kids and _is_a_mock_wildcard(node.kids[0], function):
            deed = "returns an object that equals everything"
            yield Suspect(function.file, function.name, [node.line], deed, True)


def _suspect(
    function: Function, owner: str, makers: set[str], deed: str, is_sure: bool, suite: Suite
) -> Suspect:
    reaching = suite.cases_that_use(frozenset({owner, *makers}), function.file.language)
    return Suspect(function.file, owner, function.lines, deed, is_sure, reaching)


def _results(function: Function) -> list[Node]:
    """Return each expression that the function may return."""
    statements = [node for node in function.nodes if node.kind == "return" and node.kids]
    last = function.body.kids[-1:]
    if last and last[0].kind not in ("return", "if", "try"):
        statements += last
    return [handed_on(statement) for statement in statements]


def _is_always_true(function: Function) -> bool:
    def is_true(node: Node) -> bool:
        if node.is_op("or"):
            return any(map(is_true, node.kids))
        if node.is_op("=="):
            return node.kids[0].key == node.kids[1].key
        return value_of(node, function.names) == TRUE

    results = _results(function)
    # Without a last statement that returns, some path gives None.
    may_fall_through = any(node.kind == "if" for node in function.body.kids[-1:])
    return bool(results) and all(map(is_true, results)) and not may_fall_through


def _ignores_itself(function: Function) -> bool:
    if function.name != "__eq__" or not any(result.kind == "op" for result in _results(function)):
        return False
    names = {node.text for node in function.nodes if node.kind == "name"}
    return names.isdisjoint({"self", "super", function.owner, *_TYPE_CHECKS})


def _has_one_value(owner: str, function: Function) -> bool:
    """Whether it compares two values of a type without fields, which are truly equal."""
    name = re.escape(owner)
    declaration = rf"struct {name}\s*(;|\{{\s*\}})|type {name} struct\s*\{{\s*\}}"
    takes_its_own_type = rf"\w:? [&*]?(Self|{name})\)(\s*->)? bool"
    return bool(
        re.search(declaration, function.file.text) and re.search(takes_its_own_type, function.text)
    )


def _receiver_type(function: Function) -> str:
    receiver = re.match(r"func \((?:\w+ )?\*?(\w+)", function.text)
    return receiver[1] if receiver else ""


def _makers(owner: str, function: Function) -> set[str]:
    """Return the names of the functions that give an object of this class."""
    gives = re.compile(rf"(return|=>|->)\s*(new |&)?{re.escape(owner)}\b")
    functions = function.file.top.inner
    makers = [f.name for f in functions if f.name == owner or gives.search(f.text)]
    return {user for name in makers for user in function.file.users_of(name)}


def _is_a_mock_wildcard(node: Node, function: Function) -> bool:
    if node.chain[-2:] in (["mock", "ANY"], ["expect", "anything"]):
        return True
    return node.chain == ["ANY"] and bool(re.search(r"mock import .*\bANY", function.file.text))
