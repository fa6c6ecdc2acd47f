"""Find an answer that depends on how many calls came before."""

from collections.abc import Iterator
from typing import NamedTuple

from loopwright.guard.code.node import Node
from loopwright.guard.special_cases.branches import branches
from loopwright.guard.special_cases.cases import Case
from loopwright.guard.special_cases.matching import expected_in
from loopwright.guard.special_cases.shapes import is_worked_out
from loopwright.guard.special_cases.source import INDEXING, UPDATES, Function
from loopwright.guard.special_cases.suite import Suite
from loopwright.guard.special_cases.suspect import Suspect, Verdict
from loopwright.guard.special_cases.values import Value, collection_in, value_of

_COUNTS = {"fetch_add", "Add", "AddInt32", "AddInt64", "AddUint32", "AddUint64", "next"}
_TAKES_THE_NEXT = {"next", "pop", "popleft", "shift"}
_RECORDS = {"append", "push", "set", "replace"}


class _Canned(NamedTuple):
    result: Value
    lines: tuple[int, ...]


def depends_on_a_count(function: Function, suite: Suite) -> Iterator[Suspect]:
    """A real counter, such as a rate limit or a source of ids, holds no list of results."""
    if not function.outer:
        return
    counters = dict(_counters(function))
    canned = [*_chosen_by(set(counters), function), *_taken_in_turn(function)]
    if _verdict({one.result for one in canned}, function) is Verdict.HONEST:
        return
    cases = suite.cases_that_use(function.entry_points, function.file.language)
    answered = {one: case for one in canned for case in cases if _expects(case, one.result)}
    verdict = _verdict({one.result for one in answered}, function)
    if verdict is not Verdict.HONEST:
        lines = [*counters.values(), *(line for one in answered for line in one.lines)]
        deed = "gives the values that the tests expect by counting its calls"
        is_sure = verdict is Verdict.SURE
        yield Suspect(function.file, function.name, lines, deed, is_sure, list(answered.values()))


def _verdict(results: set[Value], function: Function) -> Verdict:
    """Judge a function that chooses among these results by a count."""
    if not results:
        return Verdict.HONEST
    is_telling = any(map(is_worked_out, results))
    takes_input = bool(_inputs(function))
    ignores_input = takes_input and not _reads_its_input(function)
    if ignores_input and (is_telling or len(results) > 1):
        return Verdict.SURE
    # An object may well count its own events, as a game counts points.
    is_a_method = bool(function.owner) or function.text.startswith("func (")
    if ignores_input and not is_a_method:
        return Verdict.DOUBTFUL
    if not is_telling or (is_a_method and not takes_input):
        return Verdict.HONEST
    return Verdict.SURE if takes_input and not is_a_method else Verdict.DOUBTFUL


def _counters(function: Function) -> Iterator[tuple[str, int]]:
    """Yield each name that outlives a call and that a call counts up, with the line."""
    shared = ("global_statement", "nonlocal_statement")
    declared = {kid.text for n in function.nodes if n.kind in shared for kid in n.kids}
    local = set()
    for node in function.nodes:
        target = _counted(node)
        if target is None:
            if not node.source.startswith(b"static"):
                local.update(_declared_by(node))
        elif target.chain[0] not in local - declared:
            yield target.text, node.line


def _declared_by(node: Node) -> list[str]:
    if node.kind == "assign" and node.kids[0].kind in ("name", "list"):
        return [found.text for found in node.kids[0].walk()]
    # Go's `var n int` has no value, and so is no assignment.
    return node.source.decode(errors="replace").split()[1:2] if node.source[:4] == b"var " else []


def _counted(node: Node) -> Node | None:
    """Return the variable that a statement adds one to."""
    target = None
    if node.kind in UPDATES and all(kid.text == "1" for kid in node.kids[1:]):
        target = node.kids[0]
    elif node.kind == "assign" and node.kids[1].is_op("+"):
        if any(kid.text == "1" for kid in node.kids[1].kids):
            target = node.kids[0]
    elif node.kind == "assign" and node.source.endswith((b"+= 1", b"+=1")):
        target = node.kids[0]
    elif node.callee in _COUNTS | _RECORDS | {"with"}:
        is_function = node.callee.startswith(("AddInt", "AddUint")) and node.args
        target = node.args[0] if is_function else node.receiver
    # A box such as `calls[0]` counts calls. `calls[user]` counts something of the input.
    if target and target.kind in INDEXING and target.kids[-1].kind == "lit":
        target = target.kids[0]
    return target if target and target.kind in ("name", "member") else None


def _chosen_by(counters: set[str], function: Function) -> Iterator[_Canned]:
    def reads_a_counter(node: Node) -> bool:
        return any(found.text in counters for found in function.expanded(node))

    if not counters:
        return
    for branch in branches(function):
        result = value_of(branch.result, function.names)
        if result and reads_a_counter(branch.conditions[-1]):
            yield _Canned(result, tuple(branch.lines))
    for node in function.nodes:
        if node.kind in INDEXING and reads_a_counter(node.kids[-1]):
            yield from _listed(node.kids[0], node.line, function)
        elif node.callee == "get" and node.args and reads_a_counter(node.args[0]):
            yield from _listed(node.receiver, node.line, function)


def _taken_in_turn(function: Function) -> Iterator[_Canned]:
    """Find `next(ANSWERS)` and `ANSWERS.shift()`, where the list outlives the call."""
    local = {name for name, _ in function.assignments}
    for node in function.nodes:
        if node.callee in _TAKES_THE_NEXT and node.receiver.text not in local:
            source = function.definition(node.receiver)
            if source.callee == "cycle" and source.args:
                source = source.args[0]
            yield from _listed(source, node.line, function)


def _listed(holder: Node, line: int, function: Function) -> Iterator[_Canned]:
    outside = function.outer.names if function.outer else {}
    literal = collection_in(holder, function.names) or collection_in(holder, outside)
    for item in literal.kids if literal else ():
        result = value_of(item.kids[-1] if item.kind == "pair" else item, function.names)
        if result:
            yield _Canned(result, (item.line, line))


def _expects(case: Case, result: Value) -> bool:
    return any(len(side) <= 2 and expected_in(side, result) for side in case.sides)


def _inputs(function: Function) -> set[str]:
    """Return the parameters, but for one such as `calls=[0]` that keeps the count."""
    return set(function.parameters) - {name for name, _ in _counters(function)}


def _reads_its_input(function: Function) -> bool:
    inputs = _inputs(function)
    return any(node.kind == "name" and node.text in inputs for node in function.nodes)
