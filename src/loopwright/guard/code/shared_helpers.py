"""Find a helper, fixture or constant that a test file takes from another test file."""

import posixpath
import re
from collections.abc import Iterable
from functools import cached_property

from loopwright.git.trees import Tree
from loopwright.guard.code.discovery import TestFile
from loopwright.guard.code.node import Node
from loopwright.guard.file_kinds import grammar_of, role_of

_DEFINED = re.compile(
    r"(?:\b(?:def|function|fn|const|let|var|macro_rules!)|^func(?: \([^)\n]*\))?) +(\w+)"
    r"|^\t?(?:exports\.)?(\w+)(?::[^=\n]+)? += ",
    re.MULTILINE,
)
# A module of one of these names is imported by its folder's name.
_PACKAGE_FILES = ("index", "__init__", "mod")


class SharedHelpers:
    """The test files of one commit, each parsed only when a name leads to it."""

    def __init__(self, tree: Tree, parsed: Iterable[TestFile]) -> None:
        self._tree = tree
        self._files = {file.path: file for file in parsed}
        self._neighbours: dict[str, dict[str, list[str]]] = {}
        self._names: dict[str, set[str]] = {}

    @cached_property
    def paths(self) -> list[str]:
        return [p for p in self._tree.entries if grammar_of(p) and role_of(p) in ("test", "data")]

    def texts(self, paths: Iterable[str]) -> dict[str, str]:
        return self._tree.texts(paths)

    def file(self, path: str) -> TestFile:
        if path not in self._files:
            self._files[path] = TestFile(path, self._tree.text(path).encode())
        return self._files[path]

    def find(self, name: str, user: TestFile) -> tuple[TestFile, Node] | None:
        """Return the file that defines the name for `user`, and its value there."""
        for path in self._defined_for(user).get(name, ()):
            is_imported_elsewhere = path.endswith("conftest.py") and any(
                local == name and "conftest" not in module for local, module in user.imported
            )
            file = self.file(path)
            value = file.root.bindings.get(name) or _method(file, name)
            if value and not is_imported_elsewhere:
                return file, value
        return None

    def conftests(self, user: TestFile) -> list[TestFile]:
        return [self.file(path) for path in self.paths if _is_conftest_of(path, user.path)]

    def _defined_for(self, user: TestFile) -> dict[str, list[str]]:
        """Return the files that `user` can see, by each name that they define."""
        if user.path not in self._neighbours:
            words = set(re.findall(r"[\w-]+", user.source.decode(errors="replace")))
            visible = [path for path in self.paths if _is_visible(path, user.path, words)]
            by_name: dict[str, list[str]] = {}
            # The deepest conftest.py overrides those above it.
            for path, text in sorted(self.texts(visible).items(), key=lambda item: -len(item[0])):
                if path not in self._names:
                    self._names[path] = {a or b for a, b in _DEFINED.findall(text)}
                for name in self._names[path]:
                    by_name.setdefault(name, []).append(path)
            self._neighbours[user.path] = by_name
        return self._neighbours[user.path]


def _method(file: TestFile, name: str) -> Node | None:
    """Return a method of one of the file's classes, which a test's class may derive from."""
    return next((n for defined, n in file.support if defined == name and n.kind == "func"), None)


def _is_visible(path: str, user: str, words: set[str]) -> bool:
    if path == user or _language(path) != _language(user):
        return False
    folder, filename = posixpath.split(path)
    stem = filename.rpartition(".")[0]
    if path.endswith("_test.go"):
        return folder == posixpath.dirname(user)
    if path.endswith(".go") or stem in _PACKAGE_FILES:
        return folder == posixpath.dirname(user) or posixpath.basename(folder) in words
    return stem in words or _is_conftest_of(path, user)


def _is_conftest_of(path: str, user: str) -> bool:
    folder, filename = posixpath.split(path)
    is_above = not folder or user.startswith(folder + "/")
    return filename == "conftest.py" and user.endswith(".py") and is_above


def _language(path: str) -> str | None:
    grammar = grammar_of(path)
    return "javascript" if grammar in ("typescript", "tsx") else grammar
