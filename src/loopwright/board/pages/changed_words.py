"""Find the words that differ between lines that were removed and those that took their place."""

import re
from difflib import SequenceMatcher
from itertools import accumulate
from typing import NamedTuple

# Past these, the marks would cost much and say little.
MAX_BLOCK, MAX_WIDTH = 200, 1000
# How many added lines are tried for a removed one, and how alike the two must be.
REACH, LIKENESS = 6, 0.4
_WORD = re.compile(r"\w+|\s+|.")

# By a line's place in its block, the places of its changed characters.
Marks = dict[int, list[range]]


class _Comparison(NamedTuple):
    likeness: float
    removed: list[range]
    added: list[range]


def changed_words(removed: list[str], added: list[str]) -> tuple[Marks, Marks]:
    """Return the marks of each side. A line that is like none on the other side has none."""
    old: Marks = {}
    new: Marks = {}
    if max(len(removed), len(added)) > MAX_BLOCK:
        return old, new
    reach = 1 if len(removed) == len(added) else REACH
    free = 0
    for n, line in enumerate(removed):
        first = n if reach == 1 else free
        tried = {m: _compared(line, added[m]) for m in range(len(added))[first : first + reach]}
        best = max(tried, key=lambda m: tried[m].likeness, default=None)
        if best is not None and tried[best].likeness >= LIKENESS:
            old[n] = tried[best].removed
            new[best] = tried[best].added
            free = best + 1
    return old, new


def _compared(before: str, after: str) -> _Comparison:
    if max(len(before), len(after)) > MAX_WIDTH:
        return _Comparison(0, [], [])
    old = _WORD.findall(before)
    new = _WORD.findall(after)
    old_starts = [0, *accumulate(map(len, old))]
    new_starts = [0, *accumulate(map(len, new))]
    removed = []
    added = []
    for tag, i, i_end, j, j_end in SequenceMatcher(None, old, new).get_opcodes():
        is_a_lone_space = old[i:i_end] == [" "] and i > 0 and i_end < len(old)
        # A space between two changed words is marked with them.
        if tag != "equal" or (is_a_lone_space and j > 0 and j_end < len(new)):
            removed.append(range(old_starts[i], old_starts[i_end]))
            added.append(range(new_starts[j], new_starts[j_end]))
    changed = _ink(before, removed) + _ink(after, added)
    total = len("".join((before + after).split()))
    likeness = 1 - changed / total if total else 1
    return _Comparison(likeness, removed, added)


def _ink(line: str, marks: list[range]) -> int:
    """Count the marked characters. Indentation makes no two lines alike, so blanks are left out."""
    return sum(len("".join(line[mark.start : mark.stop].split())) for mark in marks)
