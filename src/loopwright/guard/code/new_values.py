"""Whether a changed test asks as much as it did, and only expects another value.

A person may approve such a change in advance, so every doubt here is a no.
"""

import builtins
import re
from collections.abc import Callable, Collection, Sequence

from loopwright.guard.code.claims import Claim
from loopwright.guard.code.discovery import Unit
from loopwright.guard.code.node import Node

# Returns the names of the classes that a class of the project derives from directly.
Bases = Callable[[str], Collection[str]]

MAX_PAIRS = 250_000
_WILDCARD = re.compile(r"(?i:any|wildcard|ignore|whatever|dont_?care)|^Is[A-Z]|^ellipsis$|^_$")
_BROAD_TYPE = re.compile(r"none|object|Object|Any|Error|Exception|Warning|.*Base.*|Abstract.*")
_PATTERN_SYNTAX = re.compile(r"[*+?|^$]|\\[wWdDsS]|\[.*?\]|\{\d.*?\}|\.\.+")
# Calls that only spell a value.
_MAKERS = re.compile(
    r"Some|Ok|Err|from|into|new|to_string|to_owned|to_vec|snapshot|dedent|Sprintf|format|[jJ]oin"
    r"|u?int\d*|float\d*|str|string|bytes?|rune|frozenset|Decimal|Fraction|Path|Set|Map|Date"
    r"|date|datetime|timedelta|call|trim|strip"
)
_HOLDERS = ("list", "dict", "pair", "kw", "format", "struct_expression")
# Matchers by name. Each takes its subject first, and what it expects after that.
_EXACT_MATCHER = re.compile(
    r"(Have)?(Been)?(Last)?(Called|Returned)(Once|ExactlyOnce)?(With|Times)|HaveValue|HaveText"
    r"|HaveCount|(Throw.*)?Match(ing)?InlineSnapshot|CountEqual|ElementsMatch|EqualError|JSONEq"
    r"|YAMLEq|ErrorIs|Is|Equal(Fold)?|(array_|frame_|series_)equal|TypeOf"
    r"|assert_(called|awaited)(_once)?_with|assert_any_call"
)
_PARTIAL_MATCHER = re.compile(
    r"MatchObject|(object|array|string)Containing|stringMatching|HaveTextContent|ErrorContains"
    r"|[cC]ontains|includes|Has(Prefix|Suffix)|(starts|ends)_?[wW]ith|Subset|assert_has_calls"
)
# These take a key between the two.
_KEYED_MATCHER = re.compile(r"HaveProperty|HaveAttribute|(HaveBeen)?NthCalledWith")


def only_values_differ(
    old: Sequence[Claim],
    new: Sequence[Claim],
    lost: Collection[str],
    fresh: Collection[Claim],
    bases: Bases,
) -> bool:
    """Return whether each lost claim is made afresh with another value, and all else is as it was.

    `lost` holds the keys of the old claims that nothing makes, and `fresh` the new claims that
    stand for no old one. The claims that were kept are compared too, as the new value explains a
    failure of the old test and would hide any other reason for it.
    """
    if not old or not new or _signature(old[0].unit) != _signature(new[0].unit):
        return False
    if len(old) * len(new) > MAX_PAIRS:
        return False
    unpaired = {claim: _circumstances(claim, new) for claim in new}
    for was in old:
        circumstances = _circumstances(was, old)
        alike = [claim for claim, others in unpaired.items() if others == circumstances]
        is_lost = was.traced.key in lost
        if is_lost:
            partners = (c for c in alike if c in fresh and _is_revalued(was, c, bases))
        else:
            partners = (c for c in alike if c.traced.key == was.traced.key or c not in fresh)
        partner = next(partners, None)
        if partner is None:
            return False
        if is_lost:
            del unpaired[partner]
    return True


def _signature(unit: Unit) -> list[str]:
    """Return the test's fixtures and decorators, without its tables."""
    parameters, _, *decorators = unit.func.kids
    marks = [mark for mark in decorators if mark.callee != "parametrize"]
    return [parameters.key, *(m.key for m in marks if not re.match(r"(test_)?case\b", m.text))]


def _circumstances(claim: Claim, test: Sequence[Claim]) -> list[str]:
    """Return all that the test does before the claim, apart from what its assertions show."""
    unseen = [
        step for step in claim.setup if not any(step.key in other.traced.key for other in test)
    ]
    loops = [row for row in claim.rows if row.kind == "each"]
    return [
        *(node.key for node in (*claim.effects, *unseen, *loops)),
        *(guard.why + guard.condition.key for guard in claim.guards),
    ]


def _is_revalued(old: Claim, new: Claim, bases: Bases) -> bool:
    was = old.traced
    now = new.traced
    if old.matcher != new.matcher or (was.kind, was.text) != (now.kind, now.text):
        return False
    if was.is_op("=="):
        return _is_other_side_new(was.kids, now.kids)
    if was.is_op("in"):
        return was.kids[1].key == now.kids[1].key and _is_new_part(was.kids[0], now.kids[0])
    if was.kind != "call" or was.kids[0].key != now.kids[0].key:
        return False
    return _is_call_revalued(was, now, bases)


def _is_call_revalued(old: Node, new: Node, bases: Bases) -> bool:
    matcher = old.callee
    was = old.kids[1:]
    now = new.kids[1:]
    if matcher.startswith("assert_") and _EXACT_MATCHER.fullmatch(matcher):  # a mock's own
        return _is_new_value(Node("list", "", was), Node("list", "", now))
    if not was or not now:
        return False
    if matcher == "near":
        return _keys(was[2:]) == _keys(now[2:]) and _is_other_side_new(was[:2], now[:2])
    if matcher.endswith("snapshot") and len(was) == len(now) == 1:
        return _is_new_inline_snapshot(was[0].text, now[0].text)
    is_a_method = old.kids[0].kind == "member" and len(was) == 1
    subjects = 0 if is_a_method else 1 + bool(_KEYED_MATCHER.fullmatch(matcher))
    if matcher in ("CountEqual", "ElementsMatch", "EqualFold", "JSONEq"):
        return _is_other_side_new(was[:2], now[:2])
    if _keys(was[:subjects]) != _keys(now[:subjects]) or len(now) <= subjects:
        return False
    if matcher.endswith("With") and _EXACT_MATCHER.fullmatch(matcher):
        return _is_new_value(Node("list", "", was[subjects:]), Node("list", "", now[subjects:]))
    if len(was) != len(now):
        return False
    if matcher in ("raises", "isinstance"):
        return _is_new_type(was[1], now[1], bases) and all(map(_is_new_part, was[2:], now[2:]))
    if _PARTIAL_MATCHER.fullmatch(matcher):
        return all(map(_is_new_part, was[subjects:], now[subjects:]))
    if _EXACT_MATCHER.fullmatch(matcher) or _KEYED_MATCHER.fullmatch(matcher):
        return all(map(_is_new_value, was[subjects:], now[subjects:]))
    return False


def _is_other_side_new(old: Sequence[Node], new: Sequence[Node]) -> bool:
    """Return whether a comparison keeps its subject, and has a new value on its other side."""
    for subject, was in (old, old[::-1]):
        for kept, now in (new, new[::-1]):
            if subject.key != kept.key:
                continue
            # An empty collection that is compared with a value was filled by the code under test.
            is_filled = subject.kind in ("list", "dict") and not subject.kids
            is_subject = _computedness(subject) > max(_computedness(was), _computedness(now))
            if (is_subject or is_filled) and _is_new_value(was, now):
                return True
    return False


def _computedness(node: Node) -> int:
    """Rank an expression from a literal (0) to a computation (3). A subject outranks its value."""
    if node.is_data:
        return 0
    if node.kind in _HOLDERS or _is_constant(node) or node.is_op("+", "-", "*", "/"):
        return max([1, *(_computedness(kid) for kid in node.kids if kid.kind == "call")])
    if node.callee in ("approx", "closeTo") or node.callee.endswith(("Containing", "Matching")):
        return 1
    if _MAKERS.fullmatch(node.callee):
        inside = [*node.args, *(kid for kid in node.kids[0].kids if kid.kind != "name")]
        return max([1, *(_computedness(kid) for kid in inside if kid.kind == "call")])
    return 2 if node.callee[:1].isupper() else 3


def _is_constant(node: Node) -> bool:
    """Return whether it is named as a constant or a member of an enum is."""
    is_named = node.kind == "name" or (node.kind == "member" and node.kids[0].kind == "name")
    return is_named and node.text[:1].isupper() and not _WILDCARD.search(node.text)


def _is_spelled_out(node: Node) -> bool:
    """Return whether it is one exact value, which takes nothing from the code under test."""
    if node.kind == "lit":
        return node.text != "..."
    if node.kind == "call":
        owners = [kid for kid in node.kids[0].kids if kid.kind != "name"]
        is_maker = bool(_MAKERS.fullmatch(node.callee)) and node.chain[0] != "expect"
        is_bare = bool(node.kids[1:] or owners)
        return is_maker and is_bare and all(map(_is_spelled_out, [*owners, *node.kids[1:]]))
    is_holder = node.kind in _HOLDERS or node.is_op("+", "-", "*", "/")
    return node.text == "None" or (is_holder and all(map(_is_spelled_out, node.kids)))


def _is_new_value(old: Node, new: Node) -> bool:
    """Return whether `new` is as exact as `old`, and no more computed."""
    if old.key == new.key:
        return True
    if _is_spelled_out(new):
        return _computedness(old) < 3
    if _is_constant(old) and _is_constant(new):
        return _keys(old.kids) == _keys(new.kids)
    if (old.kind, old.text) != (new.kind, new.text):
        return False
    if old.kind == "call":
        return _is_new_call(old, new)
    if old.kind == "dict":
        return all(_is_new_field(old, pair, _is_new_value) for pair in new.kids)
    if old.kind == "list" and len(old.kids) != len(new.kids):
        return all(_is_spelled_out(kid) or kid.key in _keys(old.kids) for kid in new.kids)
    is_holder = old.kind in _HOLDERS or old.is_op("+", "-", "*", "/")
    return is_holder and _are_all(_is_new_value, old.kids, new.kids)


def _is_new_call(old: Node, new: Node) -> bool:
    if old.kids[0].key != new.kids[0].key:
        return False
    if _PARTIAL_MATCHER.fullmatch(old.callee):
        return _are_all(_is_new_part, old.kids[1:], new.kids[1:])
    if old.callee in ("approx", "closeTo"):
        has_same_tolerance = _keys(old.kids[2:]) == _keys(new.kids[2:])
        return has_same_tolerance and _are_all(_is_new_value, old.args[:1], new.args[:1])
    makes_a_value = _MAKERS.fullmatch(old.callee) or _is_constant(old.kids[0])
    if old.callee in ("Join", "join", "Path"):
        return _is_new_value(Node("list", "", old.kids[1:]), Node("list", "", new.kids[1:]))
    return bool(makes_a_value) and _are_all(_is_new_value, old.kids[1:], new.kids[1:])


def _is_new_part(old: Node, new: Node) -> bool:
    """Return whether `new` pins as much of a text, list or object as `old` did."""
    if old.key == new.key:
        return True
    if old.string is not None:
        return new.string is not None and _is_as_specific(old.string, new.string)
    if old.kind == new.kind == "dict":
        has_every_key = old.options.keys() <= new.options.keys() and len(new.kids) >= len(old.kids)
        return has_every_key and all(_is_new_field(old, pair, _is_new_member) for pair in new.kids)
    if old.kind == new.kind == "list":
        has_as_many = len(set(_keys(new.kids))) >= len(set(_keys(old.kids)))
        return has_as_many and _are_all(_is_new_member, old.kids, new.kids)
    return old.kind == new.kind == "lit" and new.text != "none" and new.string is None


def _is_new_member(old: Node, new: Node) -> bool:
    """Inside a partial object, other objects are partial too, and all else is exact."""
    if old.kind in ("dict", "list") or new.kind == "dict":
        return _is_new_part(old, new)
    return _is_new_value(old, new)


def _is_new_field(old: Node, pair: Node, is_new: Callable[[Node, Node], bool]) -> bool:
    for had in old.kids:
        if had.key == pair.key:
            return True
        if had.kind == pair.kind == "pair" and had.kids[0].key == pair.kids[0].key:
            return is_new(had.kids[1], pair.kids[1])
    return _is_spelled_out(pair)


def _is_as_specific(old: str, new: str) -> bool:
    """Return whether a substring or pattern is no shorter and no wider than the old one."""
    if new in old or _PATTERN_SYNTAX.findall(old) != _PATTERN_SYNTAX.findall(new):
        return False
    return len(re.findall(r"\w", new)) >= len(re.findall(r"\w", old))


def _is_new_inline_snapshot(old: str, new: str) -> bool:
    """Compare the arguments of insta's macros, which are `subject, @"snapshot"`."""
    subject, at, _ = old.partition(", @")
    return bool(at) and new.startswith(subject + at) and not new.endswith('@""')


def _is_new_type(old: Node, new: Node, bases: Bases) -> bool:
    """Return whether `new` is one class, and none that `old` derives from."""
    if old.key == new.key:
        return True
    if new.kind not in ("name", "member") or _BROAD_TYPE.fullmatch(new.text):
        return False
    if old.kind not in ("name", "member") or not new.text[:1].isupper():
        return False
    ancestors = [old.text]
    for name in ancestors:
        builtin = getattr(builtins, name, None)
        parents = (
            [b.__name__ for b in builtin.__mro__] if isinstance(builtin, type) else bases(name)
        )
        ancestors += [parent for parent in parents if parent not in ancestors]
    return new.text not in ancestors


def _are_all(
    is_new: Callable[[Node, Node], bool], old: Sequence[Node], new: Sequence[Node]
) -> bool:
    return len(old) == len(new) and all(map(is_new, old, new))


def _keys(nodes: Sequence[Node]) -> list[str]:
    return [node.key for node in nodes]
