"""A quick look, with no parser, that spares most changes the search for renames."""

import re
from collections import Counter

from loopwright.guard.change import Edit, TreeDiff

_MANIFESTS = ("Cargo.toml", "go.mod", "package.json")
_WORD = re.compile(r"[^\W\d]\w*")
# A word and the token before it. A definition that is gone takes such a pair along.
_WORD_IN_PLACE = re.compile(r"(\b\w+|[^\w\s]|^)[ \t]*\b(?=([^\W\d]\w*))", re.MULTILINE)
_GLOB_IMPORT = re.compile(r"import \*|::\*")
_RUST_TESTS = re.compile(r"//[/!].*|#\[(?:cfg\((?:all\()?test|(?:\w+::)?test)\b(?s:.*)")


def may_rename(change: TreeDiff, tests: list[Edit]) -> bool:
    """Whether old tests were rewritten, and the source changed in a way that could explain it."""
    texts = [_test_texts(change, edit) for edit in tests if edit.old and _is_rewritten(edit)]
    texts = [(old, new) for old, new in texts if old != new]
    if not texts:
        return False
    sources = [edit for edit in change.of_role("source") if edit.old]
    if any(not edit.new_id for edit in sources):
        return True
    if any(path.endswith(_MANIFESTS) for path in change.paths):
        return True
    used = {word for old, _ in texts for word in _WORD.findall(old)}
    if any(used & _words_displaced(edit) for edit in sources):
        return True
    # The old name may stay as an alias. Then the tests gain a word that the source gains too.
    gained = {word for old, new in texts for word in _words_gained(old, new)}
    return any(gained & _words_gained(edit.old_text, edit.new_text) for edit in sources)


def _is_rewritten(edit: Edit) -> bool:
    """Whether lines changed. Where `*` brought in a name that moved, an added import is enough."""
    return bool(edit.removed_lines or _GLOB_IMPORT.search(edit.old_text))


def _test_texts(change: TreeDiff, edit: Edit) -> tuple[str, str]:
    """Return the part of a file that may hold tests, before and after."""
    if edit.path.endswith(".rs") and change.role(edit.path) == "source":
        old = "\n".join(_RUST_TESTS.findall(edit.old_text))
        return old, "\n".join(_RUST_TESTS.findall(edit.new_text))
    return edit.old_text, edit.new_text


def _words_gained(old: str, new: str) -> set[str]:
    return set(_WORD.findall(new)) - set(_WORD.findall(old))


def _words_displaced(edit: Edit) -> set[str]:
    was = Counter(_WORD_IN_PLACE.findall("\n".join(line for _, line in edit.removed_lines)))
    now = Counter(_WORD_IN_PLACE.findall("\n".join(line for _, line in edit.added_lines)))
    return {word for _, word in was - now}
