"""Read the cases that tests state in code: assertions and rows of tables."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from loopwright.guard.code.node import Node
from loopwright.guard.special_cases.branches import handed_on
from loopwright.guard.special_cases.source import (
    Function,
    SourceFile,
    assigned,
    named_function,
    words_in,
)
from loopwright.guard.special_cases.values import (
    FALSE,
    TRUE,
    Value,
    collection,
    collection_in,
    value_of,
)

_ASSERTS = re.compile(r"(?i)^(assert|expect|require|should|check|verify)|equal|^(t|is|eq|ok)$")
_TITLED = {"it", "test", "describe", "suite", "specify", "context"}
_SET_UP = {"setUp", "setUpClass", "setup_method"}
_TRUTHS = {"assert", "ok", "assertTrue", "assertFalse"}
_RUNS_ROWS = {"parametrize", "each", "for", "expand", "fixture", "params"}
_RUST_CASE = re.compile(r'#\[(?:case|test_case)(?:::\w+)?\((.*?)(?:;\s*".*")?\)\]')


@dataclass(frozen=True, eq=False)
class Case:
    """One input with its expected value."""

    path: str
    line: int
    test: str
    # The constants on each side of an assertion, or in each cell of a row. Which of them is the
    # expected one varies with the framework, so any may be.
    sides: Sequence[Sequence[Value]]
    # The names in the test. Empty for a case outside any test, until its users are known.
    uses: frozenset[str] = frozenset()

    def reaches(self, entry_points: frozenset[str]) -> bool:
        return not self.uses.isdisjoint(entry_points)


def cases_in_code(path: str, text: str, is_wanted: Callable[[str], bool]) -> Iterator[Case]:
    """Yield the cases of a test file. A test whose text is not wanted is not read."""
    top = SourceFile(path, text, is_source=False).top
    shared = _SharedCode(top)
    yield from _Reader(shared, is_wanted, "", frozenset()).read(top.body)
    for function in top.inner:
        is_source = path.endswith(".rs") and "test" not in function.text + function.owner + path
        text_with_helpers = shared.around(function.text)
        if not is_source and is_wanted(text_with_helpers):
            reader = _Reader(shared, is_wanted, function.name, words_in(text_with_helpers))
            for part in (*function.node.kids[2:], function.body):
                yield from reader.read(part)
    if path.endswith(".rs"):
        yield from _rust_attribute_cases(path, text)


def _rust_attribute_cases(path: str, text: str) -> Iterator[Case]:
    for found in _RUST_CASE.finditer(text):
        line = text.count("\n", 0, found.start()) + 1
        name = re.compile(r"fn (\w+)|$").search(text, found.end())
        code = f"fn test() {{ check({found[1].replace('=>', ',')}); }}"
        for case in cases_in_code("x.rs", code, lambda _: True):
            yield Case(path, line, name[1] or "" if name else "", case.sides, words_in(text))


class _SharedCode:
    """The constants, helpers and fixtures of a test file."""

    def __init__(self, top: Function) -> None:
        self.path = top.file.path
        self.helpers = {helper.name: helper for helper in top.inner}
        self._constants = top.names
        self._texts = {name: helper.text for name, helper in self.helpers.items()}
        for node in top.nodes:
            self.remember(node)

    def remember(self, statement: Node) -> None:
        """Keep the text of an assignment that tests may share."""
        for name, _ in assigned(statement):
            self._texts[name] = statement.source.decode(errors="replace")

    def around(self, test: str) -> str:
        """Return a test's text, with that of all that it names and of the file's set-up."""
        names = self._texts.keys() & (words_in(test) | _SET_UP)
        return "\n".join([test, *(self._texts[name] for name in names)])

    def names(self, uses: frozenset[str]) -> dict[str, Node]:
        """Return the constants, and what the fixtures and set-up that a test uses give it."""
        names = {name: self._constants[name] for name in uses if name in self._constants}
        for name in uses & self.helpers.keys():
            helper = self.helpers[name]
            if name in _SET_UP:
                names.update(helper.assignments)
            for last in helper.body.kids[-1:]:
                if last.kind in ("return", "yield") and not helper.parameters:
                    names[name] = handed_on(last)
        return names


class _Reader:
    """Reads one test from top to bottom, and keeps what each of its variables holds."""

    def __init__(
        self, shared: _SharedCode, is_wanted: Callable[[str], bool], test: str, uses: frozenset[str]
    ) -> None:
        self._shared = shared
        self._is_wanted = is_wanted
        self._test = test
        self._uses = uses
        self._names = shared.names(uses)

    def read(self, node: Node) -> Iterator[Case]:
        if named_function(node) and not self._uses:
            return
        if node.kind in ("assign", "named_expression"):
            yield from self._assignment(node)
        elif node.kind in ("assert", "if"):
            yield from self._assertion(node.kids[0], node.line)
        elif node.kind == "for":
            yield from self._table(node.kids[1])
        elif node.kind == "call":
            yield from self._call(node)
            return
        for kid in node.kids:
            yield from self.read(kid)

    def _assignment(self, node: Node) -> Iterator[Case]:
        self._names.update(assigned(node))
        self._shared.remember(node)
        # A table outside any test may be run by another file.
        if not self._uses and node.kids[1].kind == "list":
            yield from self._table(node.kids[1])

    def _call(self, call: Node) -> Iterator[Case]:
        chain = call.chain
        callbacks = [argument for argument in call.args if argument.kind == "func"]
        if callbacks and _TITLED.intersection(chain):
            yield from self._titled_test(call, callbacks[0])
        elif _RUNS_ROWS.intersection(chain):
            yield from self._tables_passed_to(call)
        elif call.callee in ("forEach", "for_each", "map"):
            yield from self._table(call.receiver)
            yield from self.read(Node("block", "", callbacks))
        elif callbacks and not _is_assertion(call):
            yield from self.read(Node("block", "", callbacks))
        elif _is_assertion(call) or call.callee in self._shared.helpers:
            yield from self._assertion(call, call.line)
        elif len(chain) > 1:
            # After `cart.add(250)`, the cart holds that input too.
            before = self._names.get(chain[0], Node("block"))
            self._names[chain[0]] = Node("state", "", [before, *call.kids[1:]])

    def _titled_test(self, call: Node, callback: Node) -> Iterator[Case]:
        """Read `it("adds", () => ...)`, and the table of `it.each(table)(...)`."""
        text = self._shared.around(callback.source.decode(errors="replace"))
        title = call.args[0].string or self._test
        inner = _Reader(self._shared, self._is_wanted, title, words_in(text))
        inner._names.update(self._names)
        if call.kids[0].kind == "call":
            yield from inner._tables_passed_to(call.kids[0])
        if self._is_wanted(text):
            yield from inner.read(callback.kids[1])

    def _tables_passed_to(self, call: Node) -> Iterator[Case]:
        for argument in (*call.args, *call.options.values()):
            if argument.kind == "format":
                yield from self._template_table(argument)
            else:
                yield from self._table(argument)

    def _template_table(self, template: Node) -> Iterator[Case]:
        """Read Jest's table in a template string, whose rows end at its line breaks."""
        rows: list[list[Node]] = []
        for piece in template.kids:
            if "\n" in (piece.string or ""):
                rows.append([])
            elif rows and (piece.string or "").strip() != "|":
                rows[-1].append(piece)
        for cells in filter(None, rows):
            yield self._case(cells, cells[0].line)

    def _table(self, node: Node) -> Iterator[Case]:
        table = collection_in(node, self._names)
        for row in table.kids if table else ():
            cells = _cells(row)
            # The rows inside a Rust macro have no line of their own.
            line = row.line if row.line > 1 else node.line
            yield self._case(cells, line, is_a_truth=len(cells) == 1)

    def _assertion(self, claim: Node, line: int) -> Iterator[Case]:
        if claim.is_op("and", "or"):
            for part in claim.kids:
                yield from self._assertion(part, line)
        elif claim.callee in self._shared.helpers and not _is_assertion(claim):
            yield self._case(claim.kids[1:], line, is_a_truth=len(claim.kids) == 2)
        else:
            sides = _sides(claim)
            is_bare = claim.callee in _TRUTHS and len(sides) == len(claim.args)
            yield self._case(sides, line, is_a_truth=len(sides) == 1 or is_bare)

    def _case(self, nodes: Sequence[Node], line: int, *, is_a_truth: bool = False) -> Case:
        sides = [list(self._values(node, set())) for node in nodes]
        if is_a_truth:  # `assert is_prime(7)` and `assert not is_prime(8)` name no value
            sides.append([TRUE, FALSE])
        return Case(self._shared.path, line, self._test, sides, self._uses)

    def _values(self, node: Node, seen: set[str]) -> Iterator[Value]:
        """Yield the largest constants in an expression, through the variables in it."""
        if (value := value_of(node, self._names)) is not None:
            yield value
            return
        if node.kind in ("name", "member") and node.text not in seen and node.text in self._names:
            seen.add(node.text)
            yield from self._values(self._names[node.text], seen)
        inside = [value for kid in node.kids for value in self._values(kid, seen)]
        if node.kind in ("list", "dict") and inside:
            yield collection(inside)
        else:
            yield from inside


def _is_assertion(call: Node) -> bool:
    return any(_ASSERTS.search(name) for name in call.chain)


def _sides(claim: Node) -> list[Node]:
    """Return the expressions that an assertion compares."""
    if claim.is_op("==", "!=", "not", "in", "not in", "<", "<="):
        return [side for kid in claim.kids for side in _sides(kid)]
    if claim.is_op("-") or claim.callee.lower() == "abs":  # abs(got - want) < tolerance
        operands = (
            claim.kids if claim.kind == "op" else [claim.args[0] if claim.args else claim.receiver]
        )
        return [side for kid in operands for side in _sides(kid)]
    if claim.kind != "call" or not _is_assertion(claim):
        return [claim]
    arguments: list[Node] = []
    link = claim
    while link.kind in ("call", "member"):
        arguments += [argument for argument in link.args if argument.text != "t"]
        link = link.kids[0]
    return [side for argument in arguments for side in _sides(argument)]


def _cells(row: Node) -> list[Node]:
    if row.kind == "struct_expression":
        row = row.kids[-1]
    if row.kind == "dict":
        return [field.kids[-1] for field in row.kids if field.kids]
    if row.kind == "call":
        return list(row.kids[1:])
    if row.kind == "pair" and row.kids[0].string and row.kids[1].kind == "dict":
        return [row.kids[0], *_cells(row.kids[1])]
    if row.kind in ("list", "pair"):
        return list(row.kids)
    return [row]
