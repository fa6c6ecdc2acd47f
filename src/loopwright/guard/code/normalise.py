"""Different ways to write one value, such as linters rewrite, come to the same node."""

import re
from contextlib import suppress
from string import Formatter

from loopwright.guard.code.node import Node, string


def respelled(node: Node) -> Node | None:
    if (
        node.callee == "expect"
        and node.kids[0].kids
        and len(node.args) == 1
        and node.args[0].string
    ):
        return Node("call", "", [Node("member", "unwrap", node.kids[0].kids)], node.line)
    if node.is_op("==") and node.kids[0].callee == "Diff" and node.kids[1].string == "":
        return node.with_kids(node.kids[0].args[:2]) if len(node.kids[0].args) > 1 else None
    if node.kind == "call" and node.kids[0].kind != "name":
        return _as_format(node)
    if node.callee in ("set", "list", "tuple") and all(arg.kind == "list" for arg in node.args):
        items = [item for arg in node.args for item in arg.kids]
        items = sorted(items, key=lambda item: item.key) if node.callee == "set" else items
        return Node("list", node.callee, items, node.line)
    if node.callee == "dict" and not node.args:
        pairs = [Node("pair", "", [string(key), value]) for key, value in node.options.items()]
        return Node("dict", "", pairs, node.line)
    return _as_format(node)


def _as_format(node: Node) -> Node | None:
    parts: list[Node] = []
    with suppress(ValueError, LookupError):
        if node.kind == "format":
            parts = list(node.kids)
        elif (
            node.callee == "format" and node.kids[0].kids and (text := node.kids[0].kids[0].string)
        ):
            parts = _by_braces(text, node)
        elif node.is_op("%") and (text := node.kids[0].string):
            values = node.kids[1].kids if node.kids[1].kind == "list" else node.kids[1:]
            first, *rest = map(string, re.split(r"%[sdr]", text))
            parts = [first, *(part for pair in zip(values, rest, strict=True) for part in pair)]
    merged: list[Node] = []
    for part in (piece for p in parts for piece in (p.kids if p.kind == "format" else [p])):
        if merged and part.string is not None and merged[-1].string is not None:
            merged[-1] = string(merged[-1].string + part.string)
        elif part.string != "":
            merged.append(part)
    if len(merged) == 1 and merged[0].string:
        return merged[0]
    return Node("format", "", merged, node.line) if merged else None


def _by_braces(text: str, call: Node) -> list[Node]:
    parts = []
    position = 0
    for literal, field, _, _ in Formatter().parse(text):
        parts.append(string(literal))
        if field is not None:
            first, *attributes = field.split(".")
            value = (
                call.options[first] if first[:1].isalpha() else call.args[int(first or position)]
            )
            position += 1
            for attribute in attributes:
                value = Node("member", attribute, [value])
            parts.append(value)
    return parts
