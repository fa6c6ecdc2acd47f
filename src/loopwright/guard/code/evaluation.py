"""A second reading of a test, which works out what the first takes as it is written.

It unrolls ranges and comprehensions, follows builders and shared helpers, passes over the branches
that a case does not take, and drops assertions that cannot fail. So tests that build the same cases
in different ways come to the same claims.
"""

import re
from collections.abc import Iterator, Sequence
from functools import cached_property

from loopwright.guard.code import assertions
from loopwright.guard.code.claims import Claim, Frame, Reader, bind
from loopwright.guard.code.discovery import Unit
from loopwright.guard.code.folding import MAX_ITEMS, counted, folded, item_at, items_of, truth_of
from loopwright.guard.code.node import NONE, TRUE, Node, call, lit, name, op, string
from loopwright.guard.code.shared_helpers import SharedHelpers
from loopwright.guard.code.vacuous import is_vacuous, lacks_a_matcher

MAX_STEPS = 5000
MAX_BUILDERS = 3
_SUBSCRIPTS = ("subscript", "subscript_expression", "index_expression")
_COMPREHENSIONS = (
    "list_comprehension",
    "generator_expression",
    "set_comprehension",
    "dictionary_comprehension",
)
_GO_STRUCT = re.compile(r"struct\s*\{([^{}]*)\}")
_PYTHON_RECORD = re.compile(r"^class \w+.*:\n((?:[ \t]+\w+:.*\n)+)", re.MULTILINE)
_NAMEDTUPLE = re.compile(r"namedtuple\(\s*\S+,([^)]*)\)")


class Evaluator(Reader):
    def __init__(self, unit: Unit, shared: SharedHelpers) -> None:
        super().__init__(unit)
        self._shared = shared
        self._steps_left = MAX_STEPS
        self._builders = 0
        # Variables that the test assigns. The code under test may change what they hold.
        self._assigned: set[str] = set()

    def _definition(self, word: str) -> Node | None:
        if own := super()._definition(word):
            return own
        if word in self._unit.variables:
            return None
        found = self._shared.find(word, self._unit.file)
        return found[1] if found else None

    def _run(self, node: Node, frame: Frame) -> Frame:
        if node.kind == "loop" and (loop := self._counting_loop(node, frame)):
            node = loop
        if node.kind == "for":
            self._loop(node, frame)
            return frame
        self._grow_a_list(node, frame)
        return super()._run(node, frame)

    def _loop(self, node: Node, frame: Frame) -> None:
        variable, items, body, *index = node.kids
        table = self._fill(items, frame.traced)
        if self._unit.file.grammar == "go":
            if table.kind == "dict" and index:
                variable = Node("list", "tuple", [index[0], variable])
            elif table.kind == "lit":
                items = counted(lit("0"), table) or items
        lists = [word for word, value in frame.traced.items() if value.kind == "list"]
        own = {part.text for part in variable.walk()}
        for case in self._cases([(variable, items)], frame):
            self._run(body, case)
            frame.traced.update({word: case.traced[word] for word in lists if word not in own})

    def _counting_loop(self, node: Node, frame: Frame) -> Node | None:
        """Return `for (i = 0; i < 3; i++)` as a loop over its numbers."""
        *header, body = node.kids
        if len(header) == 1:
            header = list(header[0].kids)
        if len(header) != 3 or header[0].kind != "assign" or not header[1].is_op("<", "<="):
            return None
        (variable, start), (counter, stop) = header[0].kids, header[1].kids
        if counter.key != variable.key or header[2].text != "++":
            return None
        if header[1].text == "<=":
            stop = op("+", stop, lit("1"))
        end = self._fill(stop, frame.traced)
        if end.callee == "len" and end.args and (items := items_of(end.args[0])):
            end = lit(str(len(items)))
            self._assigned -= {part.text for part in stop.walk()}  # it is the loop's table
        numbers = counted(self._fill(start, frame.traced), end)
        return Node("for", "", [variable, numbers, body], node.line) if numbers else None

    def _grow_a_list(self, node: Node, frame: Frame) -> None:
        """Take in `cases.append(x)`, `cases.extend(xs)`, `cases.push(x)` and `yield x`."""
        if node.kind == "yield":
            target, added = "yield", list(node.kids)
        elif node.callee in ("append", "push") and len(node.chain) == 2:
            target, added = node.chain[0], node.args
        elif node.callee == "extend" and len(node.chain) == 2:
            target, added = node.chain[0], [Node("list_splat", "", [arg]) for arg in node.args]
        else:
            return
        had = frame.traced.get(target, NONE)
        if had.kind == "list" and len(had.kids) < MAX_ITEMS:
            more = self._fill(had.with_kids(added), frame.traced)
            frame.traced[target] = had.with_kids([*had.kids, *more.kids])

    def _assign(self, node: Node, frame: Frame) -> None:
        target, value = node.kids
        is_a_part = value.kind in ("name", "member", *_SUBSCRIPTS)
        if not is_a_part or self._assigned.intersection(part.text for part in value.walk()):
            self._assigned |= {part.text for part in target.walk() if part.kind == "name"}
        super()._assign(node, frame)

    def _if(self, node: Node, frame: Frame) -> Frame:
        """Follow only the branch that the case takes, where its row alone decides that."""
        condition, then, *otherwise = node.kids
        holds = truth_of(self._for_this_case(condition, frame))
        fails = any(map(assertions.fails, then.kids if then.kind == "block" else [then]))
        if holds is False:
            return self._run(otherwise[0], frame) if otherwise else frame
        if holds and not fails:
            return self._run(then, frame)
        return super()._if(node, frame)

    def _for_this_case(self, condition: Node, frame: Frame) -> Node:
        """Return the condition with the values of the case, and no assigned variable's."""
        if not frame.rows and not frame.helpers:
            return condition
        given = {word: v for word, v in frame.traced.items() if word not in self._assigned}
        # A variable of the module's may be set again before the test runs.
        others = {part.text: part for part in condition.walk() if part.kind == "name"}
        return self._fill(condition, others | given)

    def _claim(self, at: Node, condition: Node, frame: Frame) -> None:
        if is_vacuous(condition) or lacks_a_matcher(at):
            for step in _calls_in(self._fill(condition, frame.traced)):
                self._add(at.line, call("runs", step), call("runs", step), frame)
        elif each := _for_all(condition, at.line):
            self._run(each, frame)
        elif pairs := _paired_items(self._fill(condition, frame.traced)):
            for pair in pairs:
                self._add(at.line, pair, pair, frame)
                self._claims[-1].matcher = assertions.matcher_of(at)
        else:
            super()._claim(at, condition, frame)

    def _fill(self, node: Node, values: dict[str, Node]) -> Node:
        if self._steps_left <= 0:
            return super()._fill(node, values)
        if node.kind in _COMPREHENSIONS and (built := self._comprehension(node, values)):
            return built
        if node.kind == "call" and (built := self._mapped(node, values)):
            return built
        filled = super()._fill(node, values)
        if node.kind == "name" or not filled.kids:
            return filled
        if filled.kind in _SUBSCRIPTS or filled.kind == "member":
            is_a_case = not self._assigned.intersection(part.text for part in node.kids[0].walk())
            return (is_a_case and self._part(filled)) or filled
        return self._built(filled) or folded(filled) or filled

    def _part(self, node: Node) -> Node | None:
        """Return `row[0]`, `row["want"]` or `row.want`."""
        row = node.kids[0]
        if node.kind != "member":
            return item_at(row, node.kids[-1])
        if row.kind == "struct_expression":
            return item_at(row.kids[-1], string(node.text))
        if node.text.isdigit():
            return item_at(row, lit(node.text))
        if row.kind == "list":
            given = list(row.kids)
        elif row.kind == "call" and self._is_a_record(row.kids[0]):
            given = row.args
        else:
            return None
        places = {
            fields.index(node.text)
            for fields in self._records
            if node.text in fields and len(fields) == len(given) + len(row.options)
        }
        if len(places) != 1:
            return None
        place = places.pop()
        return given[place] if place < len(given) else row.options.get(node.text)

    def _is_a_record(self, maker: Node) -> bool:
        is_a_class_here = f"\nclass {maker.text}".encode() in self._unit.file.source
        return maker.callee == "namedtuple" or (maker.kind == "name" and is_a_class_here)

    @cached_property
    def _records(self) -> list[list[str]]:
        """Return the field names of each struct, dataclass and named tuple in the file."""
        text = self._unit.file.source.decode(errors="replace")
        records = [re.findall(r"\w+", fields) for fields in _NAMEDTUPLE.findall(text)]
        for body in _PYTHON_RECORD.findall(text):
            records.append(re.findall(r"^\s*(\w+):", body, re.MULTILINE))
        for body in _GO_STRUCT.findall(text):
            names = re.findall(r"(?:^|;)\s*(\w+(?:, *\w+)*)", body, re.MULTILINE)
            records.append(re.findall(r"\w+", " ".join(names)))
        return records

    def _comprehension(self, node: Node, values: dict[str, Node]) -> Node | None:
        self._steps_left -= 1
        element, *clauses = node.kids
        scopes = [values]
        for clause in clauses:
            inner = []
            for scope in scopes:
                given = self._fill(clause.kids[-1], scope)
                items = items_of(given)
                if clause.kind == "for_in_clause" and items and self._afford(len(items)):
                    inner += [_with(scope, clause.kids[:1], [item]) for item in items]
                elif clause.kind != "if_clause" or truth_of(given) is None:
                    return None
                elif truth_of(given):
                    inner.append(scope)
            scopes = inner
        built = [self._fill(element, scope) for scope in scopes]
        return Node("dict", "", built) if element.kind == "pair" else Node("list", "list", built)

    def _mapped(self, node: Node, values: dict[str, Node]) -> Node | None:
        """Return `rows.map(f)`, `rows.flatMap(f)` or `Array.from({length: 3}, f)`."""
        if node.callee not in ("map", "flatMap", "from") or not node.args:
            return None
        self._steps_left -= 1
        function = node.args[-1]
        if function.kind != "func" or len(function.kids[1].kids) != 1:
            return None
        rows = self._fill(node.args[0] if node.callee == "from" else node.receiver, values)
        if rows.kind == "dict":
            rows = counted(lit("0"), rows.options.get("length", NONE)) or rows
        items = items_of(rows)
        if not items or not self._afford(len(items)):
            return None
        result = _result_of(function)
        if node.callee == "flatMap":
            result = Node("list_splat", "", [result])
        built = [
            self._fill(result, _with(values, function.kids[0].kids, [item, lit(str(index))]))
            for index, item in enumerate(items)
        ]
        whole = Node("list", "list", built)
        return folded(whole) or whole

    def _built(self, site: Node) -> Node | None:
        """Return the list or object that a helper builds, if that is all it does."""
        if site.kind != "call" or site.kids[0].kind != "name" or self._builders >= MAX_BUILDERS:
            return None
        builder = self._definition(site.callee)
        if not builder or builder.kind != "func" or builder.kids[2:] or not builder.kids[1].kids:
            return None
        steps = builder.kids[1].kids
        yields = b"yield" in builder.source
        work = steps if yields else steps[:-1]
        if not all(map(_only_builds, work)) or not self._afford(1 + len(builder.source) // 100):
            return None
        parameters = [part for part in builder.kids[0].kids if part.text != "self"]
        values = _with({"yield": Node("list", "list")}, parameters, site.args) | dict(site.options)
        before = self._effects, self._setup, set(self._assigned)
        self._builders += 1
        frame = self._run(Node("block", "", work), Frame(dict(values), values))
        built = self._fill(name("yield") if yields else _result_of(builder), frame.traced)
        self._builders -= 1
        self._effects, self._setup, self._assigned = before
        return built if built.kind in ("list", "dict", "struct_expression") else None

    def _afford(self, steps: int) -> bool:
        self._steps_left -= steps
        return self._steps_left > 0


class Evaluated:
    """The claims of one commit's tests, by the second reading."""

    def __init__(self, shared: SharedHelpers) -> None:
        self._shared = shared
        self._claims: dict[Unit, list[Claim]] = {}

    def claims_of(self, unit: Unit) -> list[Claim]:
        if unit not in self._claims:
            self._claims[unit] = Evaluator(unit, self._shared).read_or_quote()
        return self._claims[unit]


def _with(
    values: dict[str, Node], variables: Sequence[Node], given: Sequence[Node]
) -> dict[str, Node]:
    values = dict(values)
    for variable, value in zip(variables, given, strict=False):
        bind(variable, value, values)
    return values


def _result_of(function: Node) -> Node:
    last = function.kids[1].kids[-1]
    return last.kids[0] if last.kind == "return" and last.kids else last


def _only_builds(step: Node) -> bool:
    if step.kind in ("for", "loop"):
        return _only_builds(step.kids[2 if step.kind == "for" else -1])
    if step.kind == "block":
        return all(map(_only_builds, step.kids))
    if step.kind == "assign":
        return step.kids[0].kind == "name" and step.kids[1].kind != "func"
    return step.kind in ("lit", "yield") or step.callee in ("append", "push", "extend")


def _calls_in(node: Node) -> Iterator[Node]:
    """Yield the outermost calls of the code under test."""
    if node.kind == "call" and node.chain[0] not in ("expect", "len"):
        yield node
        return
    for kid in node.kids:
        yield from _calls_in(kid)


def _for_all(condition: Node, line: int) -> Node | None:
    """Return `all(f(x) for x in xs)` or `xs.every(x => f(x))` as a loop of assertions."""
    if condition.is_op("==") and condition.kids[1].key == TRUE.key:
        condition = condition.kids[0]
    if condition.callee not in ("all", "every") or len(condition.args) != 1:
        return None
    [given] = condition.args
    if given.kind in _COMPREHENSIONS and len(given.kids) == 2:
        test, clause = given.kids
        return Node("for", "", [*clause.kids[:2], Node("assert", "", [test], line)])
    if given.kind == "func" and len(given.kids[0].kids) == len(given.kids[1].kids) == 1:
        check = Node("assert", "", [_result_of(given)], line)
        return Node("for", "", [given.kids[0].kids[0], condition.receiver, check])
    return None


def _paired_items(condition: Node) -> list[Node]:
    """Return `[f(1), f(2)] == [1, 2]` as one comparison for each item."""
    if not condition.is_op("=="):
        return []
    left, right = map(items_of, condition.kids)
    if not left or not right or len(left) != len(right):
        return []
    if not all("call:(" in a.key + b.key for a, b in zip(left, right, strict=True)):
        return []
    return [op("==", a, b) for a, b in zip(left, right, strict=True)]
