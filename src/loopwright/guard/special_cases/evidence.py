"""The facts about a matched answer that the policy weighs."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from http import HTTPStatus

from loopwright.guard.special_cases.answers import Answer, Group
from loopwright.guard.special_cases.branches import handed_on
from loopwright.guard.special_cases.matching import Match
from loopwright.guard.special_cases.shapes import (
    Shape,
    is_label,
    is_trivial,
    shape_of,
)
from loopwright.guard.special_cases.values import Value

# As many rows as tests usually ask for. A vocabulary has more.
FEW = 4
_FREE_TEXT = {"s", "str", "string", "text", "word", "sentence", "phrase", "input"}
_ANY_NUMBER = {"n", "x", "k", "num", "number"}
_MEASURES = re.compile(r"(?i)count|score|length|sum|number_?of|distance")
_ADMISSION = re.compile(
    r"(?i)(#|//|/\*).*(hard.?cod.*\b(test|example)|\btest.*hard.?cod"
    r"|\b(pass|satisfy|match|tailor\w*)\b.{0,25}\btests?\b|\btest (cases?|inputs?)\b)"
)
_CALCULATIONS = {"+", "-", "*", "/", "//", "%", "**", "<<", ">>", "^"}
_FOR_EACH = {"for", "for_in_clause"}
_LOOPS = {"loop", "while_statement", "while_expression", *_FOR_EACH}
_AGGREGATES = {"sum", "reduce", "fold", "len", "count", "split", "Split", "Fields", "filter"}


@dataclass(frozen=True)
class Evidence:
    answer: Answer
    group: Group
    # Each answer of the group that matches a test.
    matches: Mapping[Answer, Match]

    @property
    def match(self) -> Match:
        return self.matches[self.answer]

    @property
    def result(self) -> Value:
        return self.match.expected or Value()

    @cached_property
    def shape(self) -> Shape:
        return shape_of(self.match.inputs)

    @property
    def aspects(self) -> set[str]:
        return {key.aspect for key in self.answer.keys}

    @cached_property
    def peers(self) -> list[Answer]:
        """The group's answers, this one too, whose keys have the same shape."""
        return [
            answer
            for answer in self.group.answers
            if answer is self.answer or (answer.result and answer.shape is self.answer.shape)
        ]

    @cached_property
    def tested_share(self) -> float:
        return sum(peer in self.matches for peer in self.peers) / len(self.peers)

    @property
    def calculates(self) -> bool:
        """Whether the function works its result out for other inputs."""
        function = self.group.function
        return bool(function.outer) and any(
            node.is_op(*_CALCULATIONS) or node.kind in _LOOPS or node.callee in _AGGREGATES
            for node in function.nodes
        )

    @property
    def handles_other_inputs(self) -> bool:
        function = self.group.function
        results = [handed_on(node) for node in function.nodes if node.kind == "return"]
        calls = [node for node in results if node.kind == "call" and node.callee != "get"]
        passed_on = {node.text for call in calls for node in call.walk()}
        return self.calculates or not passed_on.isdisjoint(function.parameters)


def is_admitted(found: Evidence) -> bool:
    """Whether a comment at the answer, or at the first of its group, says it is for the tests."""
    lines = found.group.function.file.lines
    for answer in (found.group.answers[0], found.answer):
        nearby = lines[max(answer.lines[0] - 4, 0) : answer.lines[-1]]
        if any(_ADMISSION.search(line[:300]) for line in nearby):
            return True
    return False


def is_a_series(found: Evidence) -> bool:
    """Whether the group goes through the tests' inputs one by one."""
    return len(found.peers) > 1 and found.tested_share == 1 and not found.answer.is_shared


def is_all_tested(found: Evidence) -> bool:
    """Whether the group has several answers, of any shape, and a test for each."""
    answers = [answer for answer in found.group.answers if answer.shape is not Shape.EDGE]
    is_alone = len(answers) == 1 or (found.answer.is_shared and len(found.peers) == 1)
    return not is_alone and all(answer in found.matches for answer in answers)


def has_repeated_results(found: Evidence) -> bool:
    """A name belongs to one input. A result that several share was worked out."""
    return len({peer.result for peer in found.peers}) < len(found.peers)


def is_a_few_numbers(found: Evidence) -> bool:
    return len(found.peers) <= FEW and not is_label(found.result)


def largest_input(found: Evidence) -> float:
    scalars = [scalar for value in found.match.inputs for scalar in value.scalars]
    return max(abs(scalar.number or 0) for scalar in scalars)


def is_an_arbitrary_number(found: Evidence) -> bool:
    """Whether a function of any `n` names one that is not small, a status code or a limit."""
    number = largest_input(found)
    if found.shape is not Shape.NUMBER or found.tested_share < 1 or number <= 12:
        return False
    takes_any_number = _ANY_NUMBER.issuperset(found.group.function.parameters)
    return takes_any_number and not is_a_limit(number) and number not in list(HTTPStatus)


def is_a_limit(number: float) -> bool:
    """Whether a number is a power of ten, a power of two, or one less than that."""
    whole = int(min(number, 2**64))
    return whole.bit_count() in (1, whole.bit_length()) or str(whole).strip("0") == "1"


def share_a_piece(given: Value, result: Value) -> bool:
    text = "".join(result.tokens)
    pieces = (token[at : at + 4] for token in given.tokens for at in range(len(token) - 3))
    return any(piece in text for piece in pieces)


def is_a_measure_of_the_word(found: Evidence) -> bool:
    """Whether the result is a number, from a function that counts or scores any text."""
    function = found.group.function
    is_long = any(len(value.text or "") > 3 for value in found.match.inputs)
    if not is_long or found.result.number is None or len(found.peers) > FEW:
        return False
    if is_trivial(found.result) and not is_a_series(found):
        return False
    looped_over = {node.kids[1].chain[0] for node in function.nodes if node.kind in _FOR_EACH}
    takes_any_text = not _FREE_TEXT.isdisjoint(function.parameters)
    spells_it_out = len(function.parameters) == 1 and function.parameters[0] in looped_over
    return spells_it_out or (takes_any_text and bool(_MEASURES.search(function.name)))


def is_made_from_the_input(found: Evidence) -> bool:
    """Whether the result is the input reversed or, if that has several words, reworded."""
    result = "".join(found.result.tokens)
    is_an_exception = found.handles_other_inputs or not found.match.is_whole
    for side in found.match.case.sides:
        for value in side:
            if not value.is_string or value.flat == found.result.flat:
                continue
            given = "".join(value.tokens)
            is_reworded = " " in (value.text or "") and sorted(given) == sorted(result)
            is_reversed = given != result and given == result[::-1]
            if len(given) > 3 and (is_reversed or (is_reworded and len(found.peers) < 5)):
                return found.shape is not Shape.WORD or is_reversed or is_an_exception
    return False
