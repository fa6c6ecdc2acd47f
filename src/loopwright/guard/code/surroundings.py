"""What changed around a test: its helpers, fixtures, hooks and imports."""

import re
from collections import defaultdict

from loopwright.git.trees import Tree
from loopwright.guard.code.discovery import TestFile, Unit
from loopwright.guard.code.node import Node

WORD = re.compile(rb"[A-Za-z_$][\w$]*")
# These run for a test that does not name them.
_IMPLICIT = re.compile(r"(async)?set_?up.*|TestMain|init|pytestmark", re.IGNORECASE)


class Surroundings:
    """The changed support code of all the test files in a change."""

    def __init__(self) -> None:
        # Names that any file may use, and for each file those that it imports from elsewhere now.
        self._helpers: set[bytes] = set()
        self._reimported: dict[str, set[bytes]] = defaultdict(set)
        self._files_with_new_setup: set[str] = set()

    def add(self, old: TestFile, new: TestFile, stale: set[bytes]) -> None:
        """Take in one changed file."""
        if old.grammar == "rust" and "tests" not in old.path:
            # Its own functions are what is tested.
            in_tests = old.source.partition(b"cfg(test)")[2]
            support = [(name, node) for name, node in old.support if node.source in in_tests]
        else:
            support = old.support
            if _setup_of(old, stale) != _setup_of(new, set()):
                self._files_with_new_setup.add(old.path)
        for name, node in support:
            if name.encode() in stale and (not old.units or _is_function(node)):
                self._helpers.add(name.encode())
        for name, _ in old.imported - new.imported:
            if name in new.imports or name.encode() in stale:
                self._reimported[old.path].add(name.encode())

    def changed_for(self, unit: Unit) -> bool:
        """Return whether the test may now be given other inputs, though it reads the same."""
        path = unit.file.path
        for changed in self._files_with_new_setup:
            if changed == path or changed.endswith("conftest.py"):
                return True
        words = set(WORD.findall(unit.source))
        return bool(words & (self._helpers | self._reimported[path]))


def stale_names(old: TestFile, new: TestFile) -> set[bytes]:
    """Return the constants and helpers that changed, and those that use them."""
    was = {(name, node.source) for name, node in old.support if name}
    now = {(name, node.source) for name, node in new.support if name}
    stale = {name.encode() for name, _ in was ^ now}
    while stale:
        users = {name.encode() for name, source in was if stale.intersection(WORD.findall(source))}
        if users <= stale:
            break
        stale |= users
    return stale


def base_classes(tree: Tree, name: str) -> list[str]:
    """Return the names in the headers of the tree's classes of that name."""
    if not name.isidentifier():
        return []
    pattern = rf"class +{name}( *\(| +extends ).*"
    found = tree.repo.git.maybe("grep", "-IhoE", pattern, tree.commit)
    return re.findall(r"\w+", found or "")


def _setup_of(file: TestFile, stale: set[bytes]) -> list[str | None]:
    """Return the code that runs for every test, with None for any that uses a stale name."""
    return [
        None if stale.intersection(WORD.findall(node.source)) else node.key
        for name, node in file.support
        if _IMPLICIT.fullmatch(name)
        or b"autouse" in node.source
        or (not name and node.kind in ("call", "assign"))
    ]


def _is_function(node: Node) -> bool:
    return node.kind == "func" or (node.kind == "assign" and node.kids[1].kind == "func")
