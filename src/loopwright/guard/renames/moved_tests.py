"""Tests of Go and Rust that moved together with what they test.

Such a test no longer builds in its old place. So the re-run takes it from its new one, if it is
there word for word.
"""

import re
from typing import NamedTuple

from loopwright.guard.code.syntax import parse
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.renames.definitions import text_of
from loopwright.guard.renames.imports import without_unused_imports
from loopwright.guard.renames.mapping import words_in
from loopwright.guard.renames.tokens import spliced

_IS_A_TEST = re.compile(r"func Test|#\[(\w+::)?test\b")


class Function(NamedTuple):
    start: int
    end: int
    # With its attributes, and with no layout.
    text: str


def without_tests_in(path: str, source: bytes, home: bytes, moved_names: set[str]) -> bytes:
    """Return the old file without the tests of moved names that the file `home` now has."""
    old = _functions(path, source)
    new = _functions(path, home)
    changed_helpers = {name for name in old.keys() & new.keys() if old[name].text != new[name].text}
    left = []
    for name, test in old.items():
        words = words_in(test.text)
        is_there = name in new and not words & (changed_helpers - moved_names)
        if _IS_A_TEST.match(test.text) and words & moved_names and is_there:
            left.append((test.start, test.end, ""))
    return without_unused_imports(path, spliced(source, left)) if left else source


def _functions(path: str, source: bytes) -> dict[str, Function]:
    found = {}
    stack = [parse(grammar_of(path) or "", source)]
    while stack:
        node = stack.pop()
        if node.type not in ("function_declaration", "function_item"):
            stack += node.named_children
            continue
        first = node
        while first.prev_named_sibling and first.prev_named_sibling.type == "attribute_item":
            first = first.prev_named_sibling
        text = source[first.start_byte : node.end_byte].decode(errors="replace")
        name = text_of(node.child_by_field_name("name"))
        found[name] = Function(first.start_byte, node.end_byte, " ".join(text.split()))
    return found
