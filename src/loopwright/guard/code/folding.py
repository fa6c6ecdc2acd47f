"""Work out the value of an expression that builds test cases from known parts."""

import itertools
import math
import operator
from collections.abc import Callable, Sequence

from loopwright.guard.code.node import FALSE, NONE, TRUE, Node, lit, op, string

MAX_ITEMS = 500
SPLATS = ("list_splat", "spread_element", "dictionary_splat")
_ARITHMETIC: dict[str, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
}
# Go gives a field that a row leaves out its zero value, which is read here as none.
_EMPTY = {"false", "none", "undefined", "0", '"'}
_SAME_ITEMS = {"list", "tuple", "iter", "into_iter", "collect", "copied", "cloned", "freeze"}


def folded(node: Node) -> Node | None:
    """Return a plainer node of the same value, if there is one. Its parts are already folded."""
    for rule in FOLDS:
        if (plainer := rule(node)) is not None:
            return plainer
    return None


def items_of(node: Node) -> Sequence[Node] | None:
    """Return the items of a list whose length is known."""
    if node.kind != "list" or any(kid.kind in SPLATS for kid in node.kids):
        return None
    return node.kids


def item_at(holder: Node, index: Node) -> Node | None:
    """Return `holder[index]`, if it is known."""
    items = items_of(holder)
    if items is not None and index.text.isdigit() and int(index.text) < len(items):
        return items[int(index.text)]
    if holder.kind == "dict" and all(kid.kind == "pair" for kid in holder.kids):
        return next((pair.kids[1] for pair in holder.kids if pair.kids[0].key == index.key), None)
    return None


def counted(start: Node, stop: Node, step: Node | None = None) -> Node | None:
    """Return the list of the whole numbers from `start` up to `stop`."""
    bounds = [_whole(bound) for bound in (start, stop, step or lit("1"))]
    first, end, stride = bounds
    if first is None or end is None or not stride or (end - first) // stride > MAX_ITEMS:
        return None
    return _list([lit(str(number)) for number in range(first, end, stride)])


def truth_of(condition: Node) -> bool | None:
    """Return whether a condition on known values holds, or None if that is not known."""
    if condition.kind == "lit":
        return condition.text not in _EMPTY
    if condition.is_op("not"):
        inner = truth_of(condition.kids[0])
        return None if inner is None else not inner
    if condition.is_op("and", "or"):
        decisive = condition.text == "or"
        parts = [truth_of(part) for part in condition.kids]
        if decisive in parts:
            return decisive
        return None if None in parts else not decisive
    if condition.is_op("==", "!=") and all(side.is_data for side in condition.kids):
        a, b = condition.kids
        is_left_out = NONE.text in (a.text, b.text) and {a.text, b.text} <= _EMPTY
        return (a.key == b.key or is_left_out) == (condition.text == "==")
    if condition.is_op("<", "<="):
        low, high = (0 if side.text == NONE.text else side.number for side in condition.kids)
        if low is not None and high is not None:
            return low < high or (low == high and condition.text == "<=")
    return None


def arithmetic(node: Node) -> Node | None:
    """`2 * 3`, `"a" + "b"`, `[1] + [2]` and `[0] * 3`."""
    if not node.is_op(*_ARITHMETIC) or len(node.kids) != 2:
        return None
    a, b = node.kids
    if a.number is not None and b.number is not None:
        value = _ARITHMETIC[node.text](a.number, b.number)
        return lit(str(value).removesuffix(".0")) if math.fabs(value) < 2**53 else None
    if node.text == "+" and a.string is not None and b.string is not None:
        return string(a.string + b.string)
    if node.text == "+" and a.kind == b.kind == "list":
        return a.with_kids([*a.kids, *b.kids])
    times = _whole(b)
    if node.text == "*" and times is not None and 0 <= times * len(a.key) < MAX_ITEMS * 20:
        if a.string is not None:
            return string(a.string * times)
        if a.kind == "list":
            return a.with_kids(list(a.kids) * times)
    return None


def spread(node: Node) -> Node | None:
    """`[*a, b]`, `f(*a)` and `{...a, b: 1}`."""
    holder = "dict" if node.kind == "dict" else "list"
    known = [kid for kid in node.kids if kid.kind in SPLATS and kid.kids[0].kind == holder]
    if not known or node.kind not in ("list", "dict", "call"):
        return None
    parts: list[Node] = []
    for kid in node.kids:
        parts += kid.kids[0].kids if kid in known else [kid]
    if node.kind == "dict":
        parts = list({(p.kids[0] if p.kind == "pair" else p).key: p for p in parts}.values())
    return node.with_kids(parts)


def template(node: Node) -> Node | None:
    """`f"case {1}"`."""
    if node.kind != "format" or not all(
        part.string or _whole(part) is not None for part in node.kids
    ):
        return None
    return string("".join(part.string or part.text for part in node.kids))


def numbers(node: Node) -> Node | None:
    """`range(1, 4)`, `1..4` and `1..=3`."""
    if node.kind == "range_expression" and len(node.kids) == 2:
        start, stop = node.kids
        if node.text == "..=":
            stop = arithmetic(op("+", stop, lit("1"))) or NONE
        return counted(start, stop)
    if node.callee == "range" and len(node.args) == 1:
        return counted(lit("0"), node.args[0])
    if node.callee == "range" and len(node.args) in (2, 3):
        return counted(*node.args)
    return None


def combination(node: Node) -> Node | None:
    """`zip(a, b)`, `product(a, b)`, `chain(a, b)`, `a.concat(b)` and Go's `append(a, b)`."""
    if node.callee not in ("zip", "product", "chain", "concat", "append"):
        return None
    given = [*(kid for kid in node.kids[0].kids if kid.kind == "list"), *node.args]
    if node.kids[0].key == "name:append()" and given and given[0].kind == "list":
        return _list([*given[0].kids, *given[1:]])
    lists = [items for items in map(items_of, given) if items is not None]
    if node.callee == "append" or len(lists) < max(len(given), 2) or "repeat" in node.options:
        return None
    if node.callee == "zip":
        return _list([_tuple(row) for row in zip(*lists, strict=False)])
    if node.callee != "product":
        return _list([item for items in lists for item in items])
    if math.prod(map(len, lists)) > MAX_ITEMS:
        return None
    return _list([_tuple(row) for row in itertools.product(*lists)])


def view(node: Node) -> Node | None:
    """`list(a)`, `a.items()`, `Object.keys(a)` and `"a b".split()`."""
    if node.kind != "call" or node.receiver is node:
        return None
    holder = node.args[0] if node.chain[0] in ("Object", "Array") and node.args else node.receiver
    if holder.string is not None and node.callee == "split" and holder not in node.args:
        separator = node.args[0].string if node.args else None
        if not node.args or (separator and len(node.args) == 1):
            return _list([string(word) for word in holder.string.split(separator)])
    if len(node.args) > 1 or not holder.kids:
        return None  # an empty collection is often filled by the code under test
    if holder.kind == "list" and node.callee in _SAME_ITEMS:
        return holder
    if holder.kind == "dict" and all(kid.kind == "pair" for kid in holder.kids):
        if node.callee in ("items", "entries"):
            return _list([_tuple(pair.kids) for pair in holder.kids])
        if node.callee in ("keys", "values"):
            return _list([pair.kids[node.callee == "values"] for pair in holder.kids])
    return None


def choice(node: Node) -> Node | None:
    """`a if True else b` and `true ? a : b`."""
    if node.kind == "conditional_expression":
        then, condition, otherwise = node.kids
    elif node.kind == "ternary_expression":
        condition, then, otherwise = node.kids
    else:
        return None
    return {TRUE.key: then, FALSE.key: otherwise}.get(condition.key)


def library_test(node: Node) -> Node | None:
    """`strings.Contains(a, b)`, `a.includes(b)` and `os.IsNotExist(e)`, as what they mean."""
    if node.callee in ("Contains", "contains", "includes"):
        given = node.args if len(node.args) == 2 else [*node.kids[0].kids, *node.args]
        return op("in", given[1], given[0]) if len(given) == 2 else None
    if node.chain == ["errors", "Is"] and len(node.args) == 2:
        error, kind = node.args
        if kind.text == "ErrNotExist":
            return Node("call", "", [Node("member", "IsNotExist", [Node("name", "os")]), error])
    return None


# The first that applies gives the value.
FOLDS = (arithmetic, spread, template, numbers, combination, view, choice, library_test)


def _whole(node: Node) -> int | None:
    is_whole = node.kind == "lit" and node.text.removeprefix("-").isdecimal()
    return int(node.text) if is_whole and len(node.text) < 16 else None


def _list(items: Sequence[Node]) -> Node:
    return Node("list", "list", items)


def _tuple(items: Sequence[Node]) -> Node:
    return Node("list", "tuple", items)
