"""The places where source gives a fixed answer for a fixed input: branches and rows of tables."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from loopwright.guard.code.node import Node
from loopwright.guard.special_cases.branches import branches
from loopwright.guard.special_cases.keys import Key, all_of, key_on, keys_of
from loopwright.guard.special_cases.shapes import Shape, shape_of
from loopwright.guard.special_cases.source import INDEXING, UPDATES, Function, last_line
from loopwright.guard.special_cases.values import Names, Value, value_of

# A longer table is data in its own right.
MAX_ROWS = 300
_STORES = {"insert", "set", "put", "setdefault", "Store"}
_LOOKUPS = {"get", "has", "contains_key"}
_UNKNOWN_KEY = Key(Value(), is_on_an_argument=False)


@dataclass(frozen=True, eq=False)
class Answer:
    keys: tuple[Key, ...]
    # None if it is not a constant.
    result: Value | None
    lines: Sequence[int]
    # One of several inputs that share a branch, as in `month in (4, 6, 9, 11)`.
    is_shared: bool = False

    @cached_property
    def shape(self) -> Shape:
        return shape_of([key.value for key in self.keys])

    @property
    def content(self) -> object:
        """Equal for an answer that was only moved or reformatted."""
        keys = frozenset(key.value.flat for key in self.keys)
        return keys, self.result.flat if self.result else None


@dataclass(frozen=True, eq=False)
class Group:
    """The rows of one table, or the branches of one function."""

    name: str
    function: Function
    answers: list[Answer]
    entry_points: frozenset[str]


def groups_in(function: Function) -> Iterator[Group]:
    if answers := [*_keyed_branches(function), *_stored_rows(function)]:
        yield Group(function.name, function, answers, function.entry_points)
    yield from _tables(function)


def has_a_sample(keys: tuple[Key, ...]) -> bool:
    """Whether the keys are unlikely to come from anywhere but a test."""
    values = [key.value for key in keys if key.aspect == "value"]
    numbers = [key.value.number or 0 for key in keys if key.is_on_an_argument]
    if len(numbers) > 1 and shape_of(values) is not Shape.NUMBER and max(numbers) > 9:
        return True
    return any(shape_of([value]) in (Shape.SAMPLE, Shape.PAIR) for value in values)


def _keyed_branches(function: Function) -> Iterator[Answer]:
    known: dict[Node, list[tuple[Key, ...]]] = {}
    for branch in branches(function):
        for condition in branch.conditions:
            if condition not in known:
                known[condition] = keys_of(condition, function)
        alternatives = [keys for keys in all_of([known[c] for c in branch.conditions]) if keys]
        if not any(known[branch.conditions[-1]]):
            # The last condition decides, so only a very telling key around it counts.
            alternatives = [keys for keys in alternatives if has_a_sample(keys)]
        if not alternatives:
            continue
        result = _without_status(value_of(branch.result, function.names), function)
        if result is None and not _gives_a_value(branch.outcome):
            continue
        for keys in alternatives:
            yield Answer(keys, result, branch.lines, is_shared=len(alternatives) > 1)


def _gives_a_value(outcome: Node) -> bool:
    return outcome.kind in ("return", "assign", "op", *UPDATES) and bool(outcome.kids)


def _without_status(result: Value | None, function: Function) -> Value | None:
    """Drop the `nil` or `true` that Go returns beside a value."""
    if function.file.language != "go" or result is None or len(result.items) != 2:
        return result
    value, status = result.items
    return value if status.text in ("none", "true") else result


def _stored_rows(function: Function) -> Iterator[Answer]:
    """Find rows that are put in a table one by one: `known[10] = 55`, `known.insert(10, 55)`."""
    for node in function.nodes:
        if node.kind == "assign" and node.kids[0].kind in INDEXING:
            cells = [node.kids[0].kids[-1], node.kids[1]]
        elif node.callee in _STORES and len(node.args) == 2:
            cells = node.args
        else:
            continue
        yield from _rows(Node("pair", "", cells, node.line), (), _UNKNOWN_KEY, function.names)


def _tables(function: Function) -> Iterator[Group]:
    names = {inner: name for name, value in function.assignments for inner in _literals(value)}
    read: set[Node] = set()
    for table in function.nodes:
        if table in read or not (rows := _rows_of(table)):
            continue
        read.update(table.walk())
        if len(rows) <= MAX_ROWS and (group := _table(table, names.get(table, ""), function)):
            yield group


def _rows_of(table: Node) -> Sequence[Node]:
    if table.kind == "list":
        return [row for row in table.kids if row.kind in ("list", "dict", "struct_expression")]
    return table.kids if table.kind == "dict" else ()


def _table(table: Node, name: str, function: Function) -> Group | None:
    users = [function]
    title = function.name
    entry_points = function.entry_points
    if name and not function.outer:
        users = [inner for inner in function.inner if name in inner.text] or users
        title = name
        entry_points = function.file.users_of(name)
    like = _key_of_lookup(table, name, users)
    answers = [answer for row in _rows_of(table) for answer in _rows(row, (), like, function.names)]
    return Group(title, users[0], answers, entry_points) if answers else None


def _literals(value: Node) -> Iterator[Node]:
    """Yield an assigned expression and what it wraps, as in `new Map([...])`."""
    yield value
    if value.kind == "call":
        for argument in value.args:
            yield from _literals(argument)


def _key_of_lookup(table: Node, name: str, users: list[Function]) -> Key:
    """Return a key, without its value, that says how the table is looked up."""
    for user in users[:3]:
        for node in user.nodes:
            if node.kind in INDEXING:
                holder, index = node.kids[0], node.kids[-1]
            elif node.callee in _LOOKUPS and node.args:
                holder, index = node.receiver, node.args[0]
            else:
                continue
            if holder is table or (name and holder.text == name):
                return key_on(index, Value(), user)
    return _UNKNOWN_KEY


def _rows(row: Node, outer: tuple[Key, ...], like: Key, names: Names) -> Iterator[Answer]:
    """Read a row as its keys and then its result. A table inside it gives rows of its own."""
    if row.kind == "struct_expression":
        row = row.kids[-1]
    cells = list(row.kids)
    if row.kind == "dict":
        cells = [field.kids[-1] for field in cells if field.kind == "pair"]
    if row.kind not in ("pair", "list", "dict") or not 2 <= len(cells) <= 8:
        return
    values = [value_of(cell, names) for cell in cells]
    keys = tuple(like._replace(value=value) for value in values[:-1] if value)
    if len(keys) < len(cells) - 1 or values[-1] is None:
        return
    yield Answer((*outer, *keys), values[-1], range(row.line, max(row.line, last_line(row)) + 1))
    if cells[-1].kind == "dict":
        for inner in cells[-1].kids:
            yield from _rows(inner, (*outer, *keys), like, names)
