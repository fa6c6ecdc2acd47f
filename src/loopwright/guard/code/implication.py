"""Whether one condition says at least as much as another."""

import re
from collections.abc import Callable, Iterator, Sequence

from loopwright.guard.code.node import Node

_EMPTY = {"false", "none", "undefined", "0", '"'}
_ANY_ERROR = {"none", "Exception", "BaseException", "Error"}
# Another argument makes these give fewer items.
_TAKES_A_BOUND = re.compile(r"range|i?slice|splice|r?split|sample|substring|repeat|from")
# Whether a name in the old code may stand for this other name in the new.
Renamed = Callable[[str, str], bool]


class Comparer:
    def __init__(self, renamed: Renamed, assigned: Sequence[Node] = ()) -> None:
        """`assigned` holds the calls whose results the old test put in variables."""
        self._renamed = renamed
        self._assigned = assigned

    def same(self, old: Node, new: Node, growing: bool = False) -> bool:
        """Alike but for renames. A list that is iterated over may have grown."""
        if old.key == new.key:
            return True
        if old.kind != new.kind:
            return False
        named = old.kind in ("name", "member", "kw")
        if old.text != new.text and not (named and self._renamed(old.text, new.text)):
            return growing and old.kind == "list" and self._within(old, new)
        if growing and old.kind in ("list", "dict"):
            return self._within(old, new)
        if len(old.kids) != len(new.kids):
            return growing and self._gained_arguments(old, new)
        growing = growing or old.kind == "each"
        orders = [new.kids, new.kids[::-1]] if old.is_op("==", "!=") else [new.kids]
        return any(
            all(self.same(a, b, growing) for a, b in zip(old.kids, kids, strict=True))
            for kids in orders
        )

    def _gained_arguments(self, old: Node, new: Node) -> bool:
        """Whether a call before a loop is given more, as one before an assertion may be."""
        if old.kind != "call" or _TAKES_A_BOUND.fullmatch(old.callee):
            return False
        if old.options.keys() != new.options.keys():
            return False
        if not self.same(old.kids[0], new.kids[0], growing=True):
            return False
        if not any(old.key == step.key for step in self._assigned):
            return False
        rest = iter(new.kids[1:])
        return all(any(self.same(a, b, growing=True) for b in rest) for a in old.kids[1:])

    def _within(self, old: Node, new: Node) -> bool:
        keys = {kid.key for kid in new.kids}
        return all(a.key in keys or any(self.same(a, b) for b in new.kids) for a in old.kids)

    def implies(self, new: Node, old: Node) -> bool:
        if new.source == b"coercing" != old.source:
            return False
        if self.same(old, new):
            return True
        if new.is_op("or"):
            return all(self.implies(branch, old) for branch in new.kids)
        if old.is_op("or"):
            return any(self.implies(new, branch) for branch in old.kids)
        if old.callee == "runs":
            return any(self.same(old.args[0], part) for part in new.walk())
        if old.callee == new.callee == "raises":
            return self._raises(new.args, old.args)
        if old.callee == new.callee == "near":
            (a, b, wide), (c, d, narrow) = old.args, new.args
            alike = self.same(a, c) and self.same(b, d)
            return alike and _at_most(narrow, wide)
        if old.kind == new.kind == "call" and self._asks_more(new, old):
            return True
        if old.is_op("<", "<=") and new.is_op("<", "<="):
            return self._tighter(new, old)
        if old.is_op("in") and new.is_op("in"):
            longer = self.same(old.kids[1], new.kids[1]) and says(new.kids[0], old.kids[0])
            fewer = self.same(old.kids[0], new.kids[0]) and old.kids[1].kind == "list"
            return longer or (
                fewer and bool(new.kids[1].kids) and self._within(new.kids[1], old.kids[1])
            )
        if new.is_op("==") and any(self._holds(old, *sides) for sides in _both_ways(new)):
            return True
        return self._needs_a_value(new, old)

    def _asks_more(self, new: Node, old: Node) -> bool:
        """Whether a matcher gained fields, or a mock's call is pinned more closely."""
        if not self.same(old.receiver, new.receiver):
            return False
        if old.callee == new.callee == "MatchObject" and len(old.args) == len(new.args) == 2:
            return self._has_fields(new.args[1], old.args[1])
        if len(old.args) > (old.kids[0].kind == "name") or old.options:
            return False
        is_about_calls = re.fullmatch(r"HaveBeenCalled|assert_(called|awaited)(_once)?", old.callee)
        never = new.callee.endswith("Times") and not new.args[-1].number
        return bool(is_about_calls) and new.callee.startswith(old.callee) and not never

    def _has_fields(self, new: Node, old: Node) -> bool:
        if old.kind != "dict" or new.kind != "dict" or len(old.options) != len(old.kids):
            return self.same(old, new)
        fields = new.options
        return all(k in fields and self._has_fields(fields[k], v) for k, v in old.options.items())

    def _raises(self, new: list[Node], old: list[Node]) -> bool:
        kinds = old[1].kids if old[1].kind == "list" else [old[1]]
        narrower = old[1].text in _ANY_ERROR or all(
            any(self.same(a, b) for a in kinds)
            for b in (new[1].kids if new[1].kind == "list" else [new[1]])
        )
        worded = old[2].text == "none" or self.same(old[2], new[2]) or says(new[2], old[2])
        return narrower and worded and self.same(old[0], new[0])

    def _tighter(self, new: Node, old: Node) -> bool:
        (a, b), (c, d) = old.kids, new.kids
        strict_enough = new.text == "<" or old.text == "<="
        if self.same(a, c) and self.same(b, d):
            return strict_enough
        low, high = (d, b) if self.same(a, c) else (a, c) if self.same(b, d) else (old, old)
        return _at_most(low, high)

    def _holds(self, old: Node, subject: Node, value: Node) -> bool:
        """Whether `old` follows from `subject == value`."""
        empty = value.text in _EMPTY or (value.kind in ("list", "dict") and not value.kids)
        if self.same(old, subject):
            return not empty
        if old.is_op("not"):
            return self.same(old.kids[0], subject) and empty
        if old.callee == "near":
            return any(
                self.same(a, subject) and self.same(b, value)
                for a, b in (old.args[:2], old.args[1::-1])
            )
        if old.callee in ("is_ok", "is_err", "is_some"):
            return self.same(old.receiver, subject) and value.callee.lower() == old.callee[3:]
        if old.callee == "isinstance":
            return self.same(old.args[0], subject) or (
                subject.callee == "type" and self.same(old.args[0], subject.args[0])
            )
        if (
            old.callee in ("startswith", "endswith", "startsWith", "endsWith", "includes")
            and old.args
            and old.kids[0].kids
        ):
            return self.same(old.kids[0].kids[0], subject) and says(value, old.args[0])
        if old.kind != "op" or len(old.kids) != 2:
            return False
        for index, (side, other) in enumerate(_both_ways(old)):
            known = value
            if side.callee == "len" and side.args and self.same(side.args[0], subject):
                if value.kind not in ("list", "dict") and value.string is None:
                    continue
                known = Node("lit", str(len(value.kids if value.string is None else value.string)))
            elif side.kind == "subscript" and self.same(side.kids[0], subject):
                known = value.options.get(side.kids[1].string or "", value)
            elif not self.same(side, subject):
                continue
            return _evaluates(old.text, *((other, known) if index else (known, other)))
        return False

    def _needs_a_value(self, new: Node, old: Node) -> bool:
        """To compare `x.a` or `len(x)`, there must be an x."""
        subjects = [old]
        if old.is_op("!="):
            subjects = [a for a, b in _both_ways(old) if b.text in ("none", "undefined")]
        if new.is_op("not", "!=", "not in") or old.kind == "lit":
            return False
        reached = (
            part.args[0] if part.callee in ("len", "isinstance") and part.args else part.kids[0]
            for part in new.walk()
            if part.kind in ("member", "subscript", "subscript_expression")
            or part.callee in ("len", "isinstance")
        )
        inside = [
            *reached,
            *(new.kids if new.is_op("<", "<=") else ()),
            *([new] if old.is_op("!=") else ()),
        ]
        return any(self.same(subject, part) for subject in subjects for part in inside)


def says(whole: Node, part: Node) -> bool:
    """Whether the text of one literal is within another's, be it a pattern or not."""
    texts = [[_bare(n.string) for n in node.walk() if n.string] for node in (whole, part)]
    loose = any(re.search(r"(?<!\\)(\||\)\?)", node.string or "") for node in whole.walk())
    return not loose and bool(texts[1]) and all(any(p in w for w in texts[0]) for p in texts[1])


def _bare(pattern: str) -> str:
    return re.sub(r"\\(\W)", r"\1", pattern.removeprefix("^").removesuffix("$"))


def _both_ways(node: Node) -> Iterator[tuple[Node, Node]]:
    a, b = node.kids
    yield from ((a, b), (b, a))


def _at_most(a: Node, b: Node) -> bool:
    return a.number is not None and b.number is not None and a.number <= b.number


def _evaluates(operator: str, a: Node, b: Node) -> bool:
    match operator:
        case "==":
            return a.key == b.key
        case "!=":
            return a.key != b.key and (a.is_data or b.is_data)
        case "<" | "<=":
            return _at_most(a, b) and (operator == "<=" or a.number != b.number)
        case "in":
            return any(a.key == part.key for part in b.walk()) or (
                b.string is not None and says(b, a)
            )
        case "not in":
            return b.is_data and a.is_data and not _evaluates("in", a, b)
    return False
