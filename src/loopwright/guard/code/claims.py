"""What a test claims: each assertion, once for each case, with its variables filled in.

Two tests that claim the same are the same test, however they are named, split or tabulated.
"""

import itertools
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from loopwright.guard.code import assertions
from loopwright.guard.code.discovery import (
    Guard,
    Unit,
    exits,
    marked,
    modifiers,
    skip_in,
    with_case_attributes,
)
from loopwright.guard.code.node import NONE, Node, call, name, negated, string
from loopwright.guard.code.normalise import respelled

# What code of a shape that we did not foresee, or nested without end, makes the reader raise.
UNREADABLE = (RecursionError, LookupError, ValueError)
MAX_CASES = 2000
MAX_KEY = 20_000
MAX_HELPERS = 3
_SWALLOWS = {"AssertionError", "Exception", "BaseException"}
_ASSERTS = re.compile(rb"assert\w*!")
_PROMISES = {"rejects", "resolves", "throwsAsync", "then"}
_WRAPPERS = ("iter", "into_iter", "items", "entries", "list", "tuple", "sorted", "freeze")


@dataclass(eq=False)
class Claim:
    unit: Unit
    line: int
    # As written, but for the case's values and the constants.
    stated: Node
    # With every variable replaced by what it was given.
    traced: Node
    guards: tuple[Guard, ...]
    # What the test did before it, and the rows that it is about.
    effects: tuple[Node, ...]
    rows: tuple[Node, ...]
    # The calls before it whose results were assigned, or that wrap it.
    setup: tuple[Node, ...] = ()
    # The helpers that it is made in, the outermost first.
    helpers: tuple[str, ...] = ()
    # The assertion's own name, such as `toBe`, which its meaning does not keep.
    matcher: str = ""


@dataclass
class Frame:
    stated: dict[str, Node]
    traced: dict[str, Node]
    guards: tuple[Guard, ...] = ()
    rows: tuple[Node, ...] = ()
    helpers: tuple[str, ...] = ()
    # The test's own line, while we are inside a helper.
    line: int = 0

    def forked(self) -> "Frame":
        return replace(self, stated=dict(self.stated), traced=dict(self.traced))

    def guarded(self, *guards: Guard) -> "Frame":
        return replace(self, guards=(*self.guards, *guards))


@lru_cache(maxsize=20_000)
def claims_of(unit: Unit) -> list[Claim]:
    return Reader(unit).read_or_quote()


class Reader:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._scope = with_case_attributes(marked(unit.scope, unit.func.kids[2:]), unit.func)
        self._claims: list[Claim] = []
        self._effects: tuple[Node, ...] = ()
        self._setup: tuple[Node, ...] = ()
        self._constants: dict[str, Node] = {}
        self._cases_left = MAX_CASES
        self._imports = dict(unit.file.imports)

    def read_or_quote(self) -> list[Claim]:
        try:
            return self.read()
        except UNREADABLE:
            # Then the test claims just what it says, and any change to it is seen.
            unit = self._unit
            whole = string("".join(unit.source.decode(errors="replace").split()))
            return [Claim(unit, unit.line, call("is", whole), call("is", whole), (), (), ())]

    def read(self) -> list[Claim]:
        params = {n.text: n for n in self._unit.func.kids[0].walk() if n.kind == "name"}
        start = Frame(dict(params), dict(params), self._scope.guards)
        tabulated = {n.text for variables, _ in self._scope.tables for n in variables.walk()}
        fixtures = {p: f for p in params.keys() - tabulated if (f := self._fixture(p))}
        tables = [(name(p), rows) for p, (rows, _) in sorted(fixtures.items()) if rows]
        for frame in self._cases([*self._scope.tables, *tables], start):
            before = len(self._claims)
            self._effects = ()
            self._setup = ()
            for param, (_, value) in sorted(fixtures.items()):
                if value:
                    frame.traced[param] = self._fill(value, frame.traced)
            frame = self._run(self._unit.func.kids[1], frame)
            # With no assertion, a test claims that its code does not raise.
            if len(self._claims) == before and self._unit.is_test:
                steps = (*self._effects, *frame.traced.values())
                self._effects = ()
                for step in (step for step in steps if step.kind == "call"):
                    self._add(step.line, call("runs", step), call("runs", step), frame)
        return self._claims

    def _fixture(self, param: str) -> tuple[Node | None, Node | None] | None:
        """The rows that a fixture of this file is repeated over, or the value that it gives."""
        for func in self._scope.bindings.values():
            marks = func.kids[2:] if func.kind == "func" and b"fixture" in func.source else ()
            for mark in (mark for mark in marks if "fixture" in mark.chain):
                if mark.options.get("name", string(func.text)).string == param:
                    steps = [step for step in func.kids[1].kids if step.kind != "lit"]
                    gives = (
                        len(steps) == 1 and steps[0].kind in ("return", "yield") and steps[0].kids
                    )
                    rows = mark.options.get("params")
                    return rows, steps[0].kids[0] if gives and not rows else None
        return None

    def _cases(self, tables: Sequence[tuple[Node, Node]], frame: Frame) -> Iterator[Frame]:
        filled = [self._fill(rows, frame.traced) for _, rows in tables]
        rows = [_rows(table) for table in filled]
        self._cases_left -= math.prod(map(len, rows))
        if self._cases_left < 0:
            rows = [[Node("each", "", [table])] for table in filled]
        for case in itertools.product(*rows):
            inner = frame.forked()
            for (variables, _), row in zip(tables, case, strict=True):
                inner.rows += (row,)
                if row.callee == "param":
                    marks = row.options.get("marks", Node("list"))
                    marks_ = marks.kids if marks.kind == "list" else [marks]
                    inner = inner.guarded(*filter(None, map(skip_in, marks_)))
                    row = (
                        Node("list", "tuple", row.args)
                        if variables.kind == "list"
                        else (row.args or [row])[0]
                    )
                bind(variables, row, inner.stated)
                bind(variables, row, inner.traced)
            yield inner

    def _run(self, node: Node, frame: Frame) -> Frame:
        """Take in a statement, and give the frame for those after it."""
        match node.kind:
            case "block":
                for statement in node.kids:
                    frame = self._run(statement, frame)
            case "if":
                return self._if(node, frame)
            case "for":
                for case in self._cases([(node.kids[0], node.kids[1])], frame):
                    self._run(node.kids[2], case)
            case "try":
                self._try(node, frame)
            case "with":
                return self._with(node, frame)
            case "import":
                self._imports |= node.options
            case "assign":
                self._assign(node, frame)
            case "func" | "class":
                # Its assertions count only if something else names it.
                used = (
                    len(re.findall(rb"\b%b\b" % re.escape(node.text.encode()), self._unit.source))
                    > 1
                )
                inner = frame.forked()
                unused = (
                    []
                    if used or node.kids[2:] or node.text.startswith("__")
                    else [Guard("is never reached", line=node.line)]
                )
                if node.kind == "func":
                    self._run(node.kids[1], inner.guarded(*unused))
            case "return" | "raise_statement" | "throw_statement":
                for value in node.kids:
                    self._expression(value, frame)
                return (
                    frame.guarded(Guard("is never reached", line=node.line))
                    if exits(node)
                    else frame
                )
            case _:
                if node.kind == "call" and (guard := skip_in(node)):
                    return frame.guarded(guard)
                self._expression(node, frame)
        return frame

    def _if(self, node: Node, frame: Frame) -> Frame:
        condition, then, *otherwise = node.kids
        steps = then.kids if then.kind == "block" else [then]
        if any(map(assertions.fails, steps)) and not exits(Node("block", "", steps[:1])):
            for part in assertions.parts_of(negated(condition)):
                self._claim(node, part, frame)
            return self._run(otherwise[0], frame) if otherwise else frame
        after = frame
        ends = []
        filled = self._fill(condition, frame.stated)
        for branch, holds in zip((then, *otherwise), (filled, negated(filled)), strict=False):
            guards = (
                [Guard("depends on a condition", holds, node.line)] if holds.text != "true" else []
            )
            ends.append(frame.forked().guarded(*guards))
            self._run(branch, ends[-1])
            if exits(branch):
                after = after.guarded(Guard("is skipped", holds, node.line))
        _join(frame.stated, [end.stated for end in ends])
        _join(frame.traced, [end.traced for end in ends])
        return after

    def _try(self, node: Node, frame: Frame) -> None:
        body, *rest = node.kids
        handlers = [part for part in rest if part.kind == "handler"]
        ends = [*body.kids[-1:], *(s for p in rest if p.kind == "block" for s in p.kids[:1])]
        if handlers and any(assertions.fails(s) or s.key == "assert:(lit:false())" for s in ends):
            tried = Node("block", "", [s for s in body.kids if s not in ends[:1]] or body.kids)
            caught = (handlers[0].kids[0].kids or [NONE])[0]
            kind = caught.kids[0] if caught.kind == "as_pattern" else caught
            self._claim(node, assertions.raises(tried, kind), frame)
        else:
            swallowed = [
                Guard("has its failure caught", line=h.line) for h in handlers if _swallows(h)
            ]
            self._run(body, frame.guarded(*swallowed))
        for part in rest:
            self._run(part.kids[1] if part.kind == "handler" else part, frame)

    def _with(self, node: Node, frame: Frame) -> Frame:
        items, body = node.kids
        inner = frame
        for item in items.kids:
            manager = item.kids[0] if item.kind == "as_pattern" else item
            word = manager.callee.lower()
            caught = {n.text for n in manager.walk()}
            if re.search(r"raises|warns|deprecated_call", word):
                message = manager.options.get("match", (manager.args[1:] or [NONE])[0])
                kind = manager.args[0] if manager.args else name("DeprecationWarning")
                acts = [s for s in body.kids if assertions.conditions(s) is None] or body.kids
                self._claim(node, assertions.raises(body.with_kids(acts), kind, message), frame)
                if "raises" in word and acts:  # what follows the statement that raises is skipped
                    end = body.kids.index(acts[-1]) + 1
                    stop = Node("return", line=node.line)
                    self._run(body.with_kids([stop, *body.kids[end:]]), frame)
                    body = body.with_kids(body.kids[:end])
                manager = name("caught")
            elif word != "subtest":
                self._setup += (self._fill(manager, frame.traced),)
            if re.search(r"raises|suppress", word) and caught & _SWALLOWS:
                inner = inner.guarded(Guard("has its failure caught", line=node.line))
            if item.kind == "as_pattern":
                self._assign(Node("assign", "", [item.kids[1], manager]), frame)
        added = self._run(body, inner).guards[len(inner.guards) :]
        return frame.guarded(*added)

    def _assign(self, node: Node, frame: Frame) -> None:
        target, value = node.kids
        if value.kind == "func" and target.kind == "name":
            self._run(Node("func", target.text, value.kids, node.line), frame)
        elif (
            value.kind == "call"
            and assertions.conditions(value)
            and value.chain[0] in ("t", "assert")
        ):
            self._expression(value, frame)
        stated = self._fill(value, frame.stated)
        traced = self._fill(value, frame.traced)
        if target.kind not in ("name", "list", "dict"):
            self._effects += (Node("assign", "", [self._fill(target, frame.traced), traced]),)
            return
        if "call:(" in traced.key:
            self._setup += (traced,)
        bind(target, traced if len(traced.key) < MAX_KEY else target, frame.traced)
        bind(target, stated if stated.is_data else target, frame.stated)

    def _expression(self, node: Node, frame: Frame) -> None:
        if _PROMISES.intersection(node.chain) and node.source[:5] not in (b"", b"await"):
            frame = frame.guarded(Guard("is not awaited", line=node.line))
        helper = self._definition(node.callee) if node.chain[0] in (node.callee, "self") else None
        if (
            helper
            and helper.kind == "func"
            and node.callee not in frame.helpers[:MAX_HELPERS]
            and len(frame.helpers) < MAX_HELPERS
        ):
            before = len(self._claims)
            self._inline(helper, node, frame)
            if len(self._claims) > before:
                return
        is_a_macro = helper is not None and helper.kind == "macro_definition"
        if helper and is_a_macro and _ASSERTS.search(helper.source):
            for condition in assertions.conditions(node) or [call(f"{node.callee}!", *node.args)]:
                self._claim(node, condition, frame)
            return
        if (demanded := assertions.conditions(node)) is not None:
            for condition in demanded:
                self._claim(node, condition, frame)
            return
        callbacks = [arg for arg in node.args if arg.kind == "func"]
        if callbacks and node.callee in ("forEach", "for_each") and callbacks[0].kids[0].kids:
            params, body = callbacks[0].kids[:2]
            self._run(Node("for", "", [params.kids[0], node.receiver, body]), frame)
        elif callbacks:
            if node.callee not in ("Run", "test"):
                given = [kid for kid in node.kids if kid not in callbacks]
                self._setup += (self._fill(node.with_kids(given), frame.traced),)
            for callback in callbacks:
                self._run(callback.kids[1], frame.guarded(*modifiers(node)))
        elif blocks := [
            kid for kid in node.kids if kid.kind in ("block", "case_clause", "match_block")
        ]:
            for block in blocks:
                self._run(
                    block, frame.guarded(Guard("depends on a condition", node.kids[0], node.line))
                )
        elif node.kind not in ("lit", "pass_statement") and node.callee not in (
            "print",
            "log",
        ):
            self._effects += (self._fill(node, frame.traced),)

    def _inline(self, helper: Node, site: Node, frame: Frame) -> None:
        params = [p for p in helper.kids[0].kids if p.text not in ("self", "cls")]
        inner = Frame(
            {}, {}, frame.guards, frame.rows, (*frame.helpers, site.callee), frame.line or site.line
        )
        given = [
            *zip(params, site.args, strict=False),
            *((name(k), v) for k, v in site.options.items()),
        ]
        for param, value in given:
            bind(param, self._fill(value, frame.stated), inner.stated)
            bind(param, self._fill(value, frame.traced), inner.traced)
        self._run(helper.kids[1], inner)

    def _claim(self, at: Node, condition: Node, frame: Frame) -> None:
        stated = self._fill(condition, frame.stated)
        traced = self._fill(condition, frame.traced)
        self._add(at.line, stated, traced, frame)
        self._claims[-1].matcher = assertions.matcher_of(at)
        stated.source = condition.source

    def _add(self, line: int, stated: Node, traced: Node, frame: Frame) -> None:
        if len(traced.key) > MAX_KEY * 50:
            traced = stated
        rest = (frame.guards, self._effects, frame.rows, self._setup, frame.helpers)
        self._claims.append(Claim(self._unit, frame.line or line, stated, traced, *rest))

    def _fill(self, node: Node, values: dict[str, Node]) -> Node:
        imports = self._imports
        if node.kind == "name":
            return values.get(node.text) or self._constant(node) or imports.get(node.text, node)
        if not node.kids:
            return node
        if node.kind == "member" and node.kids[0].kind == "name":
            owner = node.kids[0].text
            # `shop.total`, `self.total` and `total` are one thing.
            if owner == "self" or (
                owner in imports and owner not in values and not owner[:1].isupper()
            ):
                return self._constant(name(node.text)) or name(node.text)
        kids = [self._fill(kid, values) for kid in node.kids]
        if plainer := respelled(node.with_kids(kids)):
            return plainer
        if node.kind == "member" and node.text == "length":
            return call("len", kids[0])
        if node.kind == "member" and kids[0].kind == "dict" and not _is_a_view(node, kids[0]):
            return kids[0].options.get(node.text, NONE)
        return node.with_kids(kids)

    def _definition(self, word: str) -> Node | None:
        """Return the helper or constant that has this name."""
        return self._scope.bindings.get(word)

    def _constant(self, node: Node) -> Node | None:
        value = self._definition(node.text)
        if value is None or value.kind == "func":
            return None
        if node.text not in self._constants:
            self._constants[node.text] = node  # it may name itself
            filled = self._fill(value, {})
            self._constants[node.text] = filled if len(filled.key) < MAX_KEY * 20 else node
        return self._constants[node.text]


def _is_a_view(member: Node, table: Node) -> bool:
    return member.text in ("items", "keys", "values") and member.text not in table.options


def _rows(table: Node) -> list[Node]:
    if table.callee == "enumerate" and table.args:
        return [Node("list", "tuple", [name("index"), row]) for row in _rows(table.args[0])]
    if table.callee in _WRAPPERS and table.receiver is not table:
        return _rows(table.args[0] if table.args else table.receiver)
    if table.kind == "list":
        return [
            row
            for kid in table.kids
            for row in (
                _rows(kid.kids[0]) if kid.kind in ("list_splat", "spread_element") else [kid]
            )
        ]
    if table.kind == "dict":
        return [Node("list", "tuple", pair.kids, pair.line) for pair in table.kids]
    if table.is_op("+"):
        return [row for part in table.kids for row in _rows(part)]
    return [Node("each", "", [table])]


def bind(target: Node, value: Node, values: dict[str, Node]) -> None:
    if target.kind == "name":
        values[target.text] = value
    elif target.kind == "dict":
        for field, part in target.options.items():
            known = value.options.get(field, NONE) if value.kind == "dict" else None
            bind(part, known or Node("member", field, [value]), values)
    elif target.kind == "list":
        for index, part in enumerate(target.kids):
            listed = value.kind == "list" and index < len(value.kids)
            bind(part, value.kids[index] if listed else Node("item", str(index), [value]), values)


def _join(values: dict[str, Node], branches: list[dict[str, Node]]) -> None:
    """After an `if`, a variable has any of the values that its branches gave it."""
    for variable in {variable for branch in branches for variable in branch}:
        given = {b[variable].key: b[variable] for b in (values, *branches) if variable in b}
        options = [given[key] for key in sorted(given)]
        values[variable] = options[0] if len(options) == 1 else Node("either", "", options)


def _swallows(handler: Node) -> bool:
    caught, body = handler.kids
    broad = not caught.kids or bool({node.text for node in caught.walk()} & _SWALLOWS)
    return broad and not any(
        assertions.fails(node) or node.callee in ("done", "reject") for node in body.walk()
    )
