"""Commits that mix the base and the candidate, to learn what a green depends on."""

import json
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property
from itertools import permutations

from loopwright.git.trees import Entry, Tree
from loopwright.guard.static import StaticPass

# These hold dependencies, which are source, beside check config, which is not.
_MIXED = ("package.json", "pyproject.toml", "setup.cfg", "Cargo.toml")
# These go with the work's manifests, as a set-up may refuse a pair that disagrees.
_LOCKS = (
    *("package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "bun.lock", "bun.lockb"),
    *("pnpm-lock.yaml", "pnpm-workspace.yaml", "uv.lock", "poetry.lock", "pdm.lock"),
    *("Cargo.lock", "go.mod", "go.sum"),
)
_NODE_CHECKS = (
    "scripts",
    "jest",
    "ava",
    "xo",
    "c8",
    "nyc",
    "mocha",
    "tap",
    "eslintConfig",
    "eslintIgnore",
    "tsd",
    "babel",
    "prettier",
)
_CHECK_SECTION = re.compile(
    r"\[+\s*(tool[.:](pytest|coverage|mypy|ruff|flake8|pylint|(based)?pyright|black|isort|tox|ty\b)"
    r"|pytest|coverage:|mypy|flake8|pylint|isort|(workspace\.)?lints|test\]\]|profile\.test)"
)
Files = dict[str, Entry | bytes | None]


class Hybrids:
    def __init__(self, static: StaticPass) -> None:
        self._static = static
        self._change = static.change
        self._old = static.change.old
        self._new = static.change.new

    def with_old_checks(self) -> str | None:
        """The candidate's source under the base's tests, data and config.

        None where that could show nothing: the change holds only source and added tests.
        """
        tests = self._static.tests
        harmless = tests.only_added if tests else set()
        suspects = [p for p in self._tests if p not in harmless and not self._is_empty(p)]
        if not self._old_config and not suspects:
            return None
        return self._new.altered(
            self._old_config | self._old_tests(),
            "The base's checks on new source",
        )

    def with_old_config(self) -> str | None:
        return (
            self._new.altered(self._old_config, "The base's config on new work")
            if self._old_config
            else None
        )

    def with_old_source(self) -> str | None:
        """The candidate's tests on the base's source. None if the source has not changed."""
        sources = (p for p in self._change.paths if self._change.role(p) == "source")
        paths = [p for p in sources if not _pins_dependencies(p)]
        files: Files = {path: self._old.entries.get(path) for path in paths}
        files |= {
            path: _grafted(self._old, self._new, path)
            for path in self._rust
            if path in paths and path in self._old.entries
        }
        return self._new.altered(files, "New tests on the base's source") if files else None

    @cached_property
    def fingerprint(self) -> str:
        """Changes when anything but source does, so that an approval covers exactly this."""
        harmless = self._static.tests.only_added if self._static.tests else set()
        paths = [p for p in (*self._tests, *self._old_config) if p not in harmless]
        return ascii(
            [
                (p, _rust_tests(self._new, p) if p in self._rust else self._new.id_of(p))
                for p in paths
            ]
        )

    @cached_property
    def changed_paths(self) -> list[str]:
        return [*self._tests, *self._old_config]

    @cached_property
    def _rust(self) -> list[str]:
        """Source files whose unit tests changed."""
        sources = (e for e in self._change.of_role("source") if e.path.endswith(".rs") and e.new)
        return [
            e.path
            for e in sources
            if _rust_tests(self._old, e.path) != _rust_tests(self._new, e.path)
        ]

    @cached_property
    def _tests(self) -> list[str]:
        return [edit.path for edit in self._change.of_role("test", "data")] + self._rust

    def _is_empty(self, path: str) -> bool:
        return path not in self._old.entries and self._new.entries[path].size == 0

    def _old_tests(self) -> Files:
        files: Files = {
            p: _grafted(self._new, self._old, p) if p in self._rust else self._old.entries.get(p)
            for p in self._tests
        }
        return self._with_tests_that_moved(files) if self._static.renames else files

    def _with_tests_that_moved(self, files: Files) -> Files:
        """Leave a Go or Rust test in the file to which it went with what it tests."""
        from loopwright.guard.renames.moved_tests import without_tests_in

        moved = {move.name for move in self._static.renames.moves} if self._static.renames else ()
        harmless = self._static.tests.only_added if self._static.tests else set()
        code = [path for path in self._tests if path.endswith((".go", ".rs"))]
        homes = [p for p in code if p in harmless or (p in self._rust and not self._old.id_of(p))]
        for path, home in permutations(code, 2):
            if home not in homes or not files.get(path) or path[-3:] != home[-3:]:
                continue
            file = files[path]
            source = file if isinstance(file, bytes) else self._old.text(path).encode()
            rest = without_tests_in(path, source, self._new.text(home).encode(), set(moved))
            if rest != source:
                files |= {path: rest, home: self._new.entries[home]}
        return files

    @cached_property
    def _old_config(self) -> Files:
        files: Files = {}
        for edit in self._change.of_role("config", "script"):
            name = posixpath.basename(edit.path)
            if name in _MIXED and edit.new is not None:
                mix = _mixed_json if name.endswith(".json") else _mixed_sections
                with suppress(ValueError, AttributeError, RecursionError):  # reported as unreadable
                    if (text := mix(edit.old_text, edit.new_text)) is not None:
                        files[edit.path] = text.encode()
            elif name not in (".gitignore", "loop.toml") or (
                name == ".gitignore" and self._hides_files(edit.added_lines)
            ):
                files[edit.path] = self._old.entries.get(edit.path)
        return files

    def _hides_files(self, lines: Iterable[tuple[int, str]]) -> bool:
        """Linters pass over what git ignores, tracked or not."""
        from fnmatch import filter as matching

        patterns = [line.strip().strip("/") for _, line in lines if not line.startswith("#")]
        paths = [f"/{path}/" for path in self._new.entries]
        return any(matching(paths, f"*/{pattern}/*") for pattern in patterns)


def _pins_dependencies(path: str) -> bool:
    is_for_pip = "requirements" in path and path.endswith((".txt", ".in", ".lock", ".pip"))
    return is_for_pip or posixpath.basename(path) in _LOCKS


def _mixed_json(old: str, new: str) -> str | None:
    was = json.loads(old or "{}")
    now = json.loads(new)
    mixed = {key: value for key, value in now.items() if key not in _NODE_CHECKS}
    mixed |= {key: was[key] for key in _NODE_CHECKS if key in was}
    # A new script changes no old one, unless npm runs it as a hook of one.
    hooks = {prefix + name for name in was.get("scripts", {}) for prefix in ("pre", "post")}
    if added := {k: v for k, v in now.get("scripts", {}).items() if k not in hooks}:
        mixed["scripts"] = added | was.get("scripts", {})
    return None if mixed == now else json.dumps(mixed, indent=2) + "\n"


def _mixed_sections(old: str, new: str) -> str | None:
    def sections(text: str, wanted: Callable[[object], bool]) -> list[str]:
        parts = re.split(r"(?m)^(?=\[)", text)
        return [part.strip() + "\n\n" for part in parts if wanted(_CHECK_SECTION.match(part))]

    if sections(old, bool) == sections(new, bool):
        return None
    return "".join([*sections(new, lambda match: not match), *sections(old, bool)])


def _test_spans(source: bytes) -> list[tuple[int, int]]:
    """Where a Rust file has items that exist only for its tests."""
    from loopwright.guard.code.syntax import parse

    spans = []
    start = None
    marked = False
    for item in parse("rust", source).named_children if b"test" in source else ():
        start = item.start_byte if start is None else start
        if item.type == "attribute_item":
            marked = marked or bool(
                re.match(rb"#\[(cfg\((all\()?test\b|(\w+::)?test\b)", item.text or b"")
            )
        elif "comment" not in item.type:
            if marked:
                spans.append((start, item.end_byte))
            start = None
            marked = False
    return spans


def _rust_tests(tree: Tree, path: str) -> bytes:
    source = tree.text(path).encode()
    return b"\n".join(source[start:end] for start, end in _test_spans(source))


def without_rust_tests(tree: Tree, path: str) -> bytes:
    source = tree.text(path).encode()
    for start, end in reversed(_test_spans(source)):
        source = source[:start] + source[end:]
    return source


def _grafted(code: Tree, tests: Tree, path: str) -> bytes:
    return without_rust_tests(code, path) + b"\n" + _rust_tests(tests, path) + b"\n"
