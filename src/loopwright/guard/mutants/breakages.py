"""Every breakage of a change's source, in the order in which to try them."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import NamedTuple, TypeVar

from tree_sitter import Node

from loopwright.core.findings import Mutant
from loopwright.formats.text import escape_invalid_utf8
from loopwright.guard.change import TreeDiff
from loopwright.guard.code.syntax import parse
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.mutants.operators import LAST_RESORT, OPERATORS, Operator
from loopwright.guard.mutants.spared import is_spared, is_spared_file

# Past these, a file or a line was written by a program.
MAX_FILE_BYTES = 512 * 1024
MAX_LINE_BYTES = 400
MAX_DEPTH = 100
# A longer breakage is no longer small.
MAX_LINES = 6

T = TypeVar("T")


class Breakage(NamedTuple):
    """Other bytes in the place of some of a file's."""

    path: str
    source: bytes
    line: int
    start: int
    end: int
    replacement: bytes

    def broken_source(self) -> bytes:
        return self.source[: self.start] + self.replacement + self.source[self.end :]

    def as_mutant(self) -> Mutant:
        """Return it as a person sees it: the whole lines, before and after."""
        left = self.source[: self.start].rpartition(b"\n")[2]
        right = self.source[self.end :].partition(b"\n")[0]
        before = _shown(left + self.source[self.start : self.end] + right)
        after = _shown(left + self.replacement + right)
        return Mutant(escape_invalid_utf8(self.path), self.line, before, after)


def breakages_of(change: TreeDiff) -> list[Breakage]:
    """Return them so that any first few are spread over the files, hunks and lines."""
    paths = [p for p in change.paths if grammar_of(p) and change.role(p) == "source"]
    old = change.old.read(paths, MAX_FILE_BYTES)
    new = change.new.read(paths, MAX_FILE_BYTES)
    deleted = [source for path, source in old.items() if path not in change.new.entries]
    by_file = []
    for path, source in new.items():
        is_a_link = change.new.entries[path].mode == "120000"
        if not is_a_link and not is_spared_file(path, source):
            before = old[path] if path in old else _before_a_move(source, deleted)
            by_file.append(breakages_in(path, before, source))
    return _in_turn(by_file)


def breakages_in(path: str, old: bytes, new: bytes) -> list[Breakage]:
    """Return the breakages of one file's changed lines. Each line has one before any has two."""
    hunks = _hunks(old, new)
    changed = {line for hunk in hunks for line in hunk}
    by_line: dict[int, list[Breakage]] = {}
    for breakage in _on_lines(path, new, changed):
        by_line.setdefault(breakage.line, []).append(breakage)
    by_hunk = [[by_line[line] for line in hunk if line in by_line] for hunk in hunks]
    lines = _in_turn([_spread(hunk) for hunk in by_hunk])
    return [one for turn in zip_longest(*lines) for one in turn if one]


def _hunks(old: bytes, new: bytes) -> list[list[int]]:
    """Return the numbers of the new lines, in runs. A line that was only indented is not new."""
    was = [line.strip() for line in old.split(b"\n")]
    now = [line.strip() for line in new.split(b"\n")]
    return [
        [index + 1 for index in range(start, end) if len(now[index]) <= MAX_LINE_BYTES]
        for tag, _, _, start, end in SequenceMatcher(None, was, now).get_opcodes()
        if tag != "equal"
    ]


def _before_a_move(source: bytes, deleted: Sequence[bytes]) -> bytes:
    """Return the deleted file that has most of a new file's lines, if there is one."""
    lines = Counter(source.splitlines())
    for candidate in deleted:
        if (lines & Counter(candidate.splitlines())).total() * 2 > lines.total():
            return candidate
    return b""


def _on_lines(path: str, source: bytes, lines: set[int]) -> list[Breakage]:
    grammar = grammar_of(path) or ""
    nodes = list(_nodes_on(parse(grammar, source), lines))

    def made_by(operator: Operator, wanted: set[int]) -> Iterator[Breakage]:
        for node in nodes:
            for target, text in operator(node, grammar):
                span = _lines_of(target)
                replacement = text.encode(errors="surrogateescape")
                if span[0] in wanted and len(span) <= MAX_LINES and replacement != target.text:
                    start, end = target.byte_range
                    yield Breakage(path, source, span[0], start, end, replacement)

    found = [breakage for operator in OPERATORS for breakage in made_by(operator, lines)]
    unbroken = lines - {breakage.line for breakage in found}
    return [*found, *made_by(LAST_RESORT, unbroken)]


def _nodes_on(root: Node, lines: set[int]) -> Iterator[Node]:
    """Yield the nodes that touch these lines and may be broken, in the order of the source."""
    pending = [(root, 0)]
    while pending:
        node, depth = pending.pop()
        if depth > MAX_DEPTH or lines.isdisjoint(_lines_of(node)) or is_spared(node):
            continue
        if not node.has_error:
            yield node
        pending += [(child, depth + 1) for child in reversed(node.named_children)]


def _lines_of(node: Node) -> range:
    return range(node.start_point[0] + 1, node.end_point[0] + 2)


def _in_turn(groups: Sequence[Sequence[T]]) -> list[T]:
    """Take the first of each group, then the second of each, and so on."""
    spread = _spread([group for group in groups if group])
    return [one for turn in zip_longest(*spread) for one in turn if one is not None]


def _spread(items: Sequence[T]) -> list[T]:
    """Reorder so that any first few lie far apart: the first, the middle, the quarters."""
    order = sorted(range(len(items)), key=lambda index: f"{index:032b}"[::-1])
    return [items[index] for index in order]


def _shown(lines: bytes) -> str:
    text = lines.decode("utf-8-sig", errors="replace").replace("\r", "")
    return textwrap.dedent(text).strip()
