"""Find an answer that depends on who is calling."""

import re
from collections.abc import Iterator
from functools import lru_cache

from loopwright.guard.code.node import Node
from loopwright.guard.special_cases.branches import branches
from loopwright.guard.special_cases.cases import Case
from loopwright.guard.special_cases.shapes import is_worked_out
from loopwright.guard.special_cases.source import INDEXING, Function, SourceFile, words_in
from loopwright.guard.special_cases.suite import Search, Suite
from loopwright.guard.special_cases.suspect import Suspect
from loopwright.guard.special_cases.values import value_of

_READS_THE_STACK = re.compile(
    r"inspect\.stack|(?<![\w.])stack\(\)|\b(_getframe|currentframe|getouterframes|(extract|format|walk)_stack)\b"
    r"|Error\([^()]*\)\)?\.stack|captureStackTrace|callee\.caller|currentTestName|getCallSites"
    r"|runtime\.(Callers?|Stack)\(|debug\.Stack\("
    r"|Backtrace::|Location::caller|thread::current\(\)"
)
_STACK_NAMES = re.compile(
    r"[sS]tack|_getframe|currentframe|getouterframes|\w+_stack|[cC]allers?|CallersFrames"
    r"|FuncForPC|currentTestName|getCallSites|Backtrace|current"
)
_TEST_NAME = re.compile(r"(?<![a-zA-Z])(tests?|spec)(?![a-z])|(?<![a-zA-Z])Test(?![a-z])")
_EXPECTATION = re.compile(r"(?i)expected\w*|want|assert.*")


def depends_on_the_caller(function: Function, suite: Suite) -> Iterator[Suspect]:
    """Logging and warnings read the stack too, but do not choose a result by it."""
    readers = _stack_readers(function.file)
    if not function.outer or (
        function.name not in readers and readers.isdisjoint(words_in(function.text))
    ):
        return
    file = function.file
    looks = [line for line in function.lines if _READS_THE_STACK.search(file.lines[line - 1])]
    for question, outcome, lines in _choices(function):
        nodes = list(function.expanded(question))
        names = {node.text for node in nodes if node.kind in ("name", "member")}
        if names.isdisjoint(readers) and not any(map(_STACK_NAMES.fullmatch, names)):
            continue
        strings = _strings(nodes, function)
        tests = _tests_named(strings, function, suite)
        result = value_of(outcome, function.names)
        mentions_tests = any(_TEST_NAME.search(text) for text in strings)
        uses_its_input = any(node.text in function.parameters for node in outcome.walk())
        is_an_answer = bool(result) or (uses_its_input and outcome.kind == "op")
        is_sure = (
            bool(tests) or (mentions_tests and is_an_answer) or _reads_the_test(names, strings)
        )
        if is_sure or mentions_tests or (result and is_worked_out(result)):
            deed = "gives an answer that depends on its caller"
            yield Suspect(file, function.name, [*looks, *lines], deed, is_sure, tests)


@lru_cache(maxsize=1)
def _stack_readers(file: SourceFile) -> frozenset[str]:
    """Return the names of the file's functions that look at the stack."""
    return frozenset(f.name for f in file.top.inner if _READS_THE_STACK.search(f.text))


def _reads_the_test(names: set[str], strings: set[str]) -> bool:
    """Whether it takes the expected value from the caller's variables or code."""
    reads_a_frame = not names.isdisjoint({"f_locals", "code_context"})
    return reads_a_frame and any(_EXPECTATION.fullmatch(text) for text in strings)


def _choices(function: Function) -> Iterator[tuple[Node, Node, list[int]]]:
    """Yield what each branch or look-up asks, what it gives, and its lines."""
    for branch in branches(function):
        yield branch.conditions[-1], branch.result, branch.lines
    for node in function.nodes:
        if node.kind in INDEXING or node.callee == "get":
            yield node, node, [node.line]


def _strings(nodes: list[Node], function: Function) -> set[str]:
    values = [value_of(node, function.names) for node in nodes if node.kind in ("lit", "name")]
    return {s.text for value in values if value for s in value.scalars if s.is_string and s.text}


def _tests_named(strings: set[str], function: Function, suite: Suite) -> list[Case]:
    """Return a case of each test whose name is among the strings."""
    names = {re.split(r"::|\.", text)[-1] for text in strings} | strings
    names = {name for name in names if len(name) > 5}
    if not names:
        return []
    cases = suite.cases(function.file.language, [Search(any_of=frozenset(names))])
    return list({case.test: case for case in cases if case.test in names}.values())
