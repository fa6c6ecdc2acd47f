"""A quick look, with no parser, that spares most changes the search for renames."""

import re
from collections import Counter
from typing import NamedTuple

from loopwright.guard.change import Edit, TreeDiff

LONGEST_LINE = 500
_WORD = re.compile(r"[^\W\d]\w*")
_COMMENT = re.compile(r"(?:^|\s)(?:#\s|//|\* ).*")
_DECLARED = re.compile(
    r"(?:\b(?:def|class|fn|func|function|type|struct|enum|trait|interface|package|module)"
    r"|^func \(.*?\))\s+(\w+)|^(?:export |pub )?(?:const |let |var |static |exports\.)?(\w+)\s*[=:]"
    r"|^\s+(?:\w+ )*(\w+)\(.*\{$",
    re.MULTILINE,
)
_HANDED_ON = re.compile(
    r"= (\w+);?$|(?:^\s*|return |\{ )(?:await )?(?:\w+\.)?(\w+)\(", re.MULTILINE
)
_PACKAGE_NAME = re.compile(r'\s*\{?\s*(name\s*=|"name"|module )')
_MANIFESTS = ("Cargo.toml", "go.mod", "package.json")
_GLOB_IMPORT = re.compile(r"import \*|::\*")
_RUST_TESTS = re.compile(r"//[/!].*|#\[(?:cfg\((?:all\()?test|(?:\w+::)?test)\b(?s:.*)")


class Trade(NamedTuple):
    """The words that a text has less often than it had, and those that it has more often."""

    fewer: set[str]
    more: set[str]


def may_rename(change: TreeDiff, tests: list[Edit]) -> bool:
    """Whether old tests were rewritten, and the source changed in a way that could explain it."""
    rewritten = [edit for edit in tests if edit.old and _is_rewritten(change, edit)]
    if not rewritten:
        return False
    sources = [edit for edit in change.of_role("source") if edit.old]
    if any(not edit.new_id for edit in sources) or _renames_a_package(change):
        return True
    in_tests = Trade(
        set().union(*(_trade(edit).fewer for edit in rewritten)),
        set().union(*(_trade(edit).more for edit in tests)),
    )
    return any(
        _loses_a_declaration(edit, rewritten) or _trades_alike(edit, in_tests) for edit in sources
    )


def _is_rewritten(change: TreeDiff, edit: Edit) -> bool:
    if edit.path.endswith(".rs") and change.role(edit.path) == "source":
        return _RUST_TESTS.findall(edit.old_text) != _RUST_TESTS.findall(edit.new_text)
    # Where `*` brought in a name that moved, an added import is all that changes.
    return bool(edit.removed_lines or _GLOB_IMPORT.search(edit.old_text))


def _renames_a_package(change: TreeDiff) -> bool:
    manifests = (edit for edit in change.edits if edit.path.endswith(_MANIFESTS))
    if any(_PACKAGE_NAME.match(line) for edit in manifests for _, line in edit.removed_lines):
        return True
    return any(path.endswith("go.mod") for path in change.paths)  # no rule reads that file


def _loses_a_declaration(source: Edit, tests: list[Edit]) -> bool:
    was = Counter(map("".join, _DECLARED.findall(_joined(source.removed_lines))))
    now = Counter(map("".join, _DECLARED.findall(_joined(source.added_lines))))
    return any(name in test.old_text for name in was - now for test in tests)


def _trades_alike(source: Edit, in_tests: Trade) -> bool:
    """Whether the file gives up a word for another as the tests do, or keeps it as an alias."""
    trade = _trade(source)
    fewer = trade.fewer & in_tests.fewer
    more = trade.more & in_tests.more
    if not more:
        return False
    was = _words(source.old_text)
    if fewer and (more - was or fewer - _words(source.new_text)):
        return True
    handed_on = set(map("".join, _HANDED_ON.findall(_joined(source.added_lines))))
    return bool(in_tests.fewer & was and handed_on & more - was)


def _trade(edit: Edit) -> Trade:
    was = Counter(_WORD.findall(_joined(edit.removed_lines)))
    now = Counter(_WORD.findall(_joined(edit.added_lines)))
    return Trade(set(was - now), set(now - was))


def _words(text: str) -> set[str]:
    return set(_WORD.findall(_COMMENT.sub("", text)))


def _joined(lines: list[tuple[int, str]]) -> str:
    return "\n".join(line[:LONGEST_LINE] for _, line in lines)
