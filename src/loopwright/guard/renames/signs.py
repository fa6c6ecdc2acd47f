"""A quick look, with no parser, that spares most changes the search for renames."""

import re
from collections import Counter

from loopwright.guard.change import Edit, TreeDiff

_MANIFESTS = ("Cargo.toml", "go.mod", "package.json")
_WORD = re.compile(r"[^\W\d]\w*")
# A word and the sign before it. A name that is gone from its definition takes such a pair along.
_DEFINED = re.compile(r"(\w+|[^\w\s]|^)[ \t]*\b(?=([^\W\d]\w*))", re.MULTILINE)


def may_rename(change: TreeDiff, tests: list[Edit]) -> bool:
    """Whether old tests changed, and the source lost a file or a word that they use."""
    old_tests = [edit for edit in tests if edit.old]
    if not old_tests:
        return False
    sources = [edit for edit in change.of_role("source") if edit.old]
    if any(not edit.new_id for edit in sources):
        return True
    used = {word for edit in old_tests for word in _WORD.findall(edit.old_text)}
    if any(path.endswith(_MANIFESTS) for path in change.paths):
        return True
    return any(used & _words_lost(edit) for edit in sources)


def _words_lost(edit: Edit) -> set[str]:
    was = Counter(_DEFINED.findall("\n".join(line for _, line in edit.removed_lines)))
    now = Counter(_DEFINED.findall("\n".join(line for _, line in edit.added_lines)))
    return {word for _, word in was - now}
