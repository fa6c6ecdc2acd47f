"""Definitions that a change gives another name and otherwise leaves as they were."""

import re
from collections import defaultdict
from collections.abc import Iterable

from loopwright.guard.change import Edit
from loopwright.guard.file_kinds import grammar_of

_DEFINES = re.compile(
    r"\b(?:def|class|function|func|fn|const|let|var|type|struct)\s+(\w+)"
    r"|^[ \t]*(\w+)(?::[^=\n]+)? = ",
    re.MULTILINE,
)
_INDENTED_BLOCK = re.compile(r"([ \t]*+).*(?:\n+\1[ \t)].*)*")
Place = tuple[str, int]


def renamed_definitions(edits: Iterable[Edit]) -> set[tuple[str, str]]:
    """Return each old name with its new one. The tests' own helpers and fixtures count too."""
    code = [edit for edit in edits if grammar_of(edit.path)]
    was = _definitions(edit.old_text for edit in code)
    now = _definitions(edit.new_text for edit in code)
    gone = was.keys() - now.keys()
    come = now.keys() - was.keys()
    by_body = defaultdict(list)
    for name in come:
        by_body[_body(*now[name], come)].append(name)
    return {(old, new) for old in gone for new in by_body[_body(*was[old], gone)]}


def _definitions(texts: Iterable[str]) -> dict[str, Place]:
    return {
        found[1] or found[2]: (text, found.start())
        for text in texts
        for found in _DEFINES.finditer(text)
    }


def _body(text: str, start: int, changed_names: set[str]) -> tuple[str, ...]:
    """Return the tokens of the definition's line and of those under it, with no changed name."""
    start = text.rfind("\n", 0, start) + 1
    block = _INDENTED_BLOCK.match(text, start)
    tokens = re.findall(r"\w+|[^\w\s,;'\"]", block[0] if block else "")
    return tuple("" if token in changed_names else token for token in tokens)
