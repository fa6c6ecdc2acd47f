"""What a claim's subject is given, and whether a claim that reads alike is given the same."""

import re
from collections.abc import Callable

from loopwright.guard.code.claims import Claim
from loopwright.guard.code.node import Node

_VALUE_KINDS = ("lit", "list", "dict", "format", "struct_expression", "either")
_VALUE_MAKERS = ("Join", "join", "Sprintf", "Path", "dedent")


def inputs_of(claim: Claim) -> set[str]:
    """Return the literals that lead to it, and the named constants that are passed as arguments."""
    found = set()
    for node in (part for whole in (claim.traced, *claim.effects) for part in whole.walk()):
        if node.kind == "lit":
            found.add(node.text)
        elif node.kind in ("call", "kw", "pair", "list"):
            given = node.kids[node.kind in ("call", "pair") :]
            found |= {kid.text for kid in given if kid.kind in ("name", "member")}
    return found - claim.unit.variables


def is_a_row(claim: Claim) -> bool:
    """Return whether the claim is about one known row of a table."""
    return any(row.kind in ("list", "dict") for row in claim.rows)


def differ_in_a_literal(old: Node, new: Node) -> bool:
    """Return whether two expressions are the same but for the value of some literal."""
    was = [(node.kind, node.text) for node in old.walk()]
    now = [(node.kind, node.text) for node in new.walk()]
    if len(was) != len(now) or sorted(was) == sorted(now):
        return False
    return all(a == b or a[0] == b[0] == "lit" for a, b in zip(was, now, strict=True))


def expects_another_value(old: Node, new: Node, same: Callable[[Node, Node], bool]) -> bool:
    """Return whether two comparisons have one subject, and differ in a written value."""
    if not old.is_op("==") or not new.is_op("=="):
        return False
    for (subject, was), (kept, now) in ((old.kids, new.kids), (old.kids[::-1], new.kids[::-1])):
        if not _is_a_value(subject) and _is_a_value(was) and _is_a_value(now):
            return subject.key == kept.key and not same(was, now)
    return False


def only_grew(text: str, now: set[str]) -> bool:
    """Return whether a long string, such as a fake program, has gained words and lost none."""
    words = set(re.findall(r"\w+", text))
    return len(words) > 5 and any(words < set(re.findall(r"\w+", other)) for other in now)


def dropped_arguments(old: Claim, new: Claim) -> set[str]:
    """Return what was passed to functions that now take less, where the compiler checks that."""
    if old.unit.file.grammar not in ("go", "rust"):
        return set()
    takes = {node.callee: len(node.args) for node in new.traced.walk() if node.callee}
    shorter = (n for n in old.traced.walk() if takes.get(n.callee, len(n.args)) < len(n.args))
    return {arg.text for node in shorter for arg in node.args}


def _is_a_value(node: Node) -> bool:
    return node.kind in _VALUE_KINDS or node.callee in _VALUE_MAKERS or node.is_op("+")
