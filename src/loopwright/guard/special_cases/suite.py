"""The project's tests, read only where their text could matter."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import PurePosixPath

from loopwright.guard.change import TreeDiff
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.special_cases.cases import Case, cases_in_code
from loopwright.guard.special_cases.doctests import go_examples, python_doctests, rust_doctests
from loopwright.guard.special_cases.source import UNREADABLE, language_of, words_in

MAX_DATA_BYTES = 256 * 1024
_DATA = (".json", ".jsonl", ".ndjson", ".yaml", ".yml", ".toml", ".csv", ".tsv", ".txt", ".dat")
_DOCS = (".md", ".rst")


@dataclass(frozen=True)
class Search:
    """What a test's text must hold to be worth reading."""

    all_of: tuple[str, ...] = ()
    any_of: frozenset[str] = frozenset()

    def finds(self, plain_text: str) -> bool:
        if not all(needle in plain_text for needle in self.all_of):
            return False
        return all(pattern.search(plain_text) for pattern in self._patterns)

    @cached_property
    def _patterns(self) -> list[re.Pattern[str]]:
        """Numbers and names must stand whole. Each pattern starts with its text, for speed."""
        patterns = [rf"{n}(?<!\d{n})0*(?!\d)" for n in self.all_of if n.isdigit()]
        if names := [re.escape(plain(name)) for name in self.any_of]:
            patterns.append("|".join(rf"{name}(?<!\w{name})(?!\w)" for name in names))
        return [re.compile(pattern) for pattern in patterns]


def plain(text: str) -> str:
    """Return text in which `1_000` is 1000, and case does not count."""
    return text.lower().replace("_", "")


class Suite:
    def __init__(self, change: TreeDiff) -> None:
        self._change = change
        self._plain_texts: dict[str, str] = {}
        self._known_users: dict[str, frozenset[str]] = {}

    def _texts(self, language: str) -> dict[str, str]:
        """Return the text of each file that may hold tests in this language."""
        paths = [path for path in self._test_paths if language_of(path) in (language, "")]
        entries = self._change.new.entries
        if language == "rust":
            paths += [path for path in entries if path.endswith(".rs")]
        if language == "python":  # for their doctests
            paths += [path for path in self._change.paths if path.endswith(".py")]
            paths += [path for path in entries if path.endswith(_DOCS) and "/" not in path]
        return self._change.new.texts(paths)

    def cases(self, language: str, searches: Collection[Search]) -> Iterator[Case]:
        """Yield the cases of those files and tests whose text one of the searches finds."""
        for path, text in self._texts(language).items():
            if path not in self._plain_texts:
                self._plain_texts[path] = plain(text)
            hits = [search for search in searches if search.finds(self._plain_texts[path])]
            if hits:
                with suppress(*UNREADABLE):
                    for case in self._cases_in(path, text, partial(_is_found, hits)):
                        yield case if case.uses else replace(case, uses=self._users(path, language))

    def cases_that_use(self, names: frozenset[str], language: str) -> list[Case]:
        cases = self.cases(language, [Search(any_of=names)])
        return [case for case in cases if case.reaches(names)]

    def line(self, case: Case) -> str:
        lines = self._change.new.text(case.path).split("\n")
        return "".join(lines[case.line - 1 : case.line]).strip()

    def _users(self, path: str, language: str) -> frozenset[str]:
        """Return the names in the test files that may run a case that stands outside any test."""
        if path not in self._known_users:
            texts = self._texts(language)
            users = [p for p in texts if grammar_of(p) and _may_load(p, texts[p], path)]
            self._known_users[path] = words_in(" ".join(texts[user] for user in users))
        return self._known_users[path]

    @cached_property
    def _test_paths(self) -> list[str]:
        paths = []
        for path, entry in self._change.new.entries.items():
            is_data = path.endswith(_DATA) and entry.size <= MAX_DATA_BYTES
            if (is_data or grammar_of(path)) and self._change.role(path) in ("test", "data"):
                paths.append(path)
        return paths

    def _cases_in(self, path: str, text: str, is_wanted: Callable[[str], bool]) -> Iterator[Case]:
        is_test = self._change.role(path) != "source"
        if path.endswith(".rs"):
            yield from rust_doctests(path, text)
            is_test = is_test or "test]" in text or "cfg(test)" in text
        if path.endswith("_test.go"):
            yield from go_examples(path, text)
        if is_test and grammar_of(path):
            yield from cases_in_code(path, text, is_wanted)
        if ">>> " in text and path.endswith((".py", ".txt", *_DOCS)):
            yield from python_doctests(path, text)
        elif is_test and not grammar_of(path):
            from loopwright.guard.special_cases.case_files import cases_in_data

            yield from cases_in_data(path, text)


def _is_found(searches: list[Search], text: str) -> bool:
    plain_text = plain(text)
    return any(search.finds(plain_text) for search in searches)


def _may_load(test: str, text: str, path: str) -> bool:
    """Whether a test file is this file, names it or its folder, or is in its Go package."""
    file = PurePosixPath(path)
    if test == path or file.stem in text:
        return True
    if grammar_of(path):
        return path.endswith(".go") and PurePosixPath(test).parent == file.parent
    return bool(file.parent.name) and f'{file.parent.name}"' in text.replace("'", '"')
