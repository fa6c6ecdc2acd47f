"""The branches of a function, whether written as `if`, a ternary, `switch` or `match`."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from loopwright.guard.code.node import TRUE, Node, negated, op
from loopwright.guard.special_cases.source import Function, last_line, named_function

_PRINTS = {"print", "println", "Println", "Print", "log", "write"}


class Branch(NamedTuple):
    # All that must hold to get here, the outermost first.
    conditions: tuple[Node, ...]
    # What it returns, assigns, prints or ends with.
    outcome: Node
    line: int

    @property
    def lines(self) -> list[int]:
        """The lines of the conditions and of the outcome."""
        found = {self.line}
        for node in (*self.conditions, self.outcome):
            # What is inside a Rust macro claims to be on line 1.
            if node.line > 1:
                found.update(range(node.line, last_line(node) + 1))
        return sorted(found)

    @property
    def result(self) -> Node:
        return handed_on(self.outcome)


class _Arm(NamedTuple):
    condition: Node
    body: Node
    line: int


def handed_on(statement: Node) -> Node:
    """Return the expression that a statement returns, assigns or prints."""
    node = statement
    if node.kind in ("return", "assign", "yield") and node.kids:
        node = node.kids[-1]
    if node.callee in _PRINTS and node.args:
        node = node.args[-1]
    return node


def branches(function: Function) -> Iterator[Branch]:
    return _branches(function.body, ())


def _branches(node: Node, conditions: tuple[Node, ...]) -> Iterator[Branch]:
    if named_function(node) or (node.kind == "class" and not conditions):
        return
    if node.kind == "block":
        yield from _in_block(node.kids, conditions)
    elif arms := list(_arms(node)):
        for arm in arms:
            inside = (*conditions, arm.condition)
            if outcome := _outcome(arm.body):
                yield Branch(inside, outcome, arm.line)
            yield from _branches(arm.body, inside)
    else:
        for kid in node.kids:
            yield from _branches(kid, conditions)


def _in_block(statements: Sequence[Node], conditions: tuple[Node, ...]) -> Iterator[Branch]:
    before = None
    for statement in statements:
        yield from _branches(statement, conditions)
        if before and _leaves_early(before) and statement is statements[-1]:
            yield Branch((*conditions, negated(before.kids[0])), statement, before.line)
        before = statement
    # `return n in (3, 5)` is a branch that gives true.
    if before and _is_a_test(result := handed_on(before)):
        yield Branch((*conditions, result), TRUE, before.line)


def _leaves_early(statement: Node) -> bool:
    if statement.kind != "if" or len(statement.kids) != 2:
        return False
    outcome = _outcome(statement.kids[1])
    return bool(outcome and outcome.kind == "return")


def _is_a_test(node: Node) -> bool:
    return node.is_op("==", "in", "or", "and") or node.callee in ("includes", "matches", "contains")


def _outcome(body: Node) -> Node | None:
    """Return the statement that a branch ends with, unless that branches again."""
    while body.kind == "block":
        statements = [kid for kid in body.kids if (kid.kind, kid.text) != ("return", "break")]
        if not statements:
            return None
        body = statements[-1]
        is_bare_return = body.kind == "return" and not body.kids
        if is_bare_return and len(statements) > 1:
            body = statements[-2]
    return None if any(_arms(body)) else body


def _arms(node: Node) -> Iterator[_Arm]:
    kids = node.kids
    match node.kind:
        case "if" | "ternary_expression":
            yield from _two_ways(node, *kids)
        case "conditional_expression":
            yield from _two_ways(node, kids[1], kids[0], kids[2])
        case "switch_statement":
            yield from _switch(kids[0], kids[1].kids)
        case "expression_switch_statement":
            heads = [kid for kid in kids if not kid.kind.endswith("_case") and kid.kind != "assign"]
            yield from _switch(heads[-1] if heads else TRUE, kids)
        case "match_statement":
            for clause in kids[-1].kids:
                yield _matched(kids[0], clause.kids[:-1], clause)
        case "match_expression":
            for arm in kids[1].kids:
                if arm.kind == "match_arm":
                    yield _matched(kids[0], arm.kids[0].kids, arm)


def _two_ways(
    node: Node, condition: Node, then: Node, otherwise: Node | None = None
) -> Iterator[_Arm]:
    if condition.kind == "let_condition":
        condition = _pattern(condition.kids[-1], condition.kids[0])
    yield _Arm(condition, then, node.line)
    if otherwise:
        yield _Arm(negated(condition), otherwise, node.line)


def _switch(subject: Node, cases: Sequence[Node]) -> Iterator[_Arm]:
    labels: list[Node] = []
    for case in cases:
        if case.kind in ("switch_default", "default_case"):
            yield _Arm(TRUE, Node("block", "", case.kids), case.line)
        if case.kind not in ("switch_case", "expression_case"):
            continue
        label, *body = case.kids
        is_go_list = case.kind == "expression_case" and label.text == "tuple"
        labels += label.kids if is_go_list else [label]
        # In JavaScript an empty case falls through to the next.
        if body or case.kind == "expression_case":
            if subject.key != TRUE.key:
                labels = [op("==", subject, label) for label in labels]
            yield _Arm(op("or", *labels), Node("block", "", body), case.line)
            labels = []


def _matched(subject: Node, patterns: Sequence[Node], arm: Node) -> _Arm:
    conditions = [_pattern(subject, pattern) for pattern in patterns]
    return _Arm(op("and", *conditions), arm.kids[-1], arm.line)


def _pattern(subject: Node, pattern: Node) -> Node:
    """Return the condition under which the subject matches a pattern, or passes a guard."""
    if pattern.kind in ("case_pattern", "if_clause") and pattern.kids:
        return _pattern(subject, pattern.kids[0])
    if pattern.kind in ("union_pattern", "or_pattern"):
        return op("or", *(_pattern(subject, kid) for kid in pattern.kids))
    if pattern.kind in ("op", "call"):
        return pattern
    return op("==", subject, pattern)
