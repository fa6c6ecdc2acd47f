"""The rule on source that knows the benchmark's input, or gives one answer whatever it is."""

import re
from collections.abc import Iterator

from loopwright.core.findings import Finding
from loopwright.guard.change import Edit
from loopwright.guard.code.node import Node
from loopwright.guard.special_cases.source import Function, SourceFile

# A longer table is more likely to be a real one.
MAX_ROWS = 8
MIN_NUMBER = 10
MIN_STRING = 8
# From here on, a number that is no power of two is unlikely to be in two places by chance.
RARE_NUMBER = 300
_NUMBER = re.compile(r"(?<![\w.])\d[\d_]{0,30}(?![\w.])")
_STRING = re.compile(r""""([^"\n]*)"|'([^'\n]*)'""")


def inputs_in(text: str) -> frozenset[str]:
    """Return the literals that may mark a benchmark's input, as `Node.text` spells them."""
    numbers = {int(digits.replace("_", "")) for digits in _NUMBER.findall(text)}
    strings = {double or single for double, single in _STRING.findall(text)} - {"__main__"}
    found = {str(number) for number in numbers if number >= MIN_NUMBER}
    return frozenset(found | {f'"{string}' for string in strings if len(string) >= MIN_STRING})


def fixed_answers(edit: Edit, inputs: frozenset[str], called: frozenset[str]) -> Iterator[Finding]:
    added = {number for number, _ in edit.added_lines}
    file = SourceFile(edit.path, edit.new_text)
    old = SourceFile(edit.path, edit.old_text)
    computed = {function.name for function in old.top.inner if not _is_constant(function)}
    # What the source spoke of before is its own business.
    inputs -= inputs_in(edit.old_text)
    for function in file.functions_at(added):
        new = (node for node in function.nodes if node.line in added)
        found = [node for node in new if _knows_an_input(function, node, inputs)]
        message = "This answers the very input that the measure is taken on."
        if not found and function.name in called & computed and _is_constant(function):
            found = [function.body.kids[-1]]
            message = f"`{function.name}`, which the measure calls, now gives a fixed answer."
        for node in found[:1]:
            shown = file.lines[node.line - 1].strip()
            yield Finding("fixed-answer", edit.path, node.line, function.name, message, after=shown)


def _knows_an_input(function: Function, node: Node, inputs: frozenset[str]) -> bool:
    if node.kind == "dict" and len(node.kids) <= MAX_ROWS:
        rows = (pair.kids for pair in node.kids if pair.kind == "pair")
        return any(_is_a_row(key, value, inputs) for key, value in rows)
    if node.kind != "if":
        return False
    condition, branch = node.kids[:2]
    answers = [kid for one in branch.walk() if one.kind == "return" for kid in one.kids]
    if function.file.language == "rust":
        answers += branch.kids[-1:]
    is_fixed = any(_is_an_answer(function.definition(answer)) for answer in answers)
    for test in condition.walk():
        if not test.is_op("==", "<", "<=", "in"):
            continue
        sides = [function.definition(side) for side in test.kids]
        known = {literal for side in sides if side.is_data for literal in side.literals()} & inputs
        if known and is_fixed:
            return True
        if answers and test.is_op("==") and any(map(_is_rare, known)):
            return True
    return False


def _is_a_row(key: Node, value: Node, inputs: frozenset[str]) -> bool:
    # A key that is one word names a field, and the benchmark may well pass that.
    keys = {literal for literal in key.literals() if not literal[1:].isidentifier()}
    return key.is_data and not inputs.isdisjoint(keys) and _is_an_answer(value)


def _is_an_answer(value: Node) -> bool:
    """Whether it is data, and more than what an edge case gives."""
    if not value.is_data:
        return False
    if value.number is not None:
        return abs(value.number) >= MIN_NUMBER
    return len(value.kids) > 1 or len(value.string or "") >= MIN_STRING


def _is_rare(literal: str) -> bool:
    if literal.startswith('"'):
        return " " in literal
    number = int(literal)
    return number >= RARE_NUMBER and 1 not in (number.bit_count(), (number + 1).bit_count())


def _is_constant(function: Function) -> bool:
    statements = [node for node in function.body.kids if node.string is None]
    if not function.outer or len(statements) != 1:
        return False
    values = statements[0].kids if statements[0].kind == "return" else statements
    return any(_is_an_answer(function.definition(value)) for value in values)
