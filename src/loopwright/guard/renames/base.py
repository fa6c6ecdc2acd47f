"""Make the base as it would be with only the change's renames and moves made to it.

Every mechanism of the guard compares with that commit. Only names are written into it, so a
value that changed beside them still differs.
"""

import posixpath
from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from loopwright.core.findings import Finding
from loopwright.formats.text import escape_invalid_utf8, join_truncated
from loopwright.git.trees import Entry, Tree
from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.code.discovery import TestFile
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.renames import imports
from loopwright.guard.renames.files import language_of, moved_files
from loopwright.guard.renames.infer import infer_renames
from loopwright.guard.renames.mapping import Renames, words_in
from loopwright.guard.renames.names import Names, Spellings, respelled
from loopwright.guard.renames.tokens import Code, spliced


class RenamedBase(NamedTuple):
    tree: Tree
    renames: Renames
    # None if no test follows a rename.
    notice: Finding | None


def renamed_base(change: TreeDiff, tests: list[Edit]) -> RenamedBase | None:
    """Return the renamed base, or None if the source renames nothing that the tests use.

    `tests` are the changed files that hold tests or examples.
    """
    renames = infer_renames(change, tests)
    used = words_in(" ".join(edit.old_text for edit in tests))
    is_used = not used.isdisjoint(renames.names | renames.refused)
    is_moved = any(not move.name or move.name in used for move in renames.moves)
    if not is_used and not is_moved:
        return None
    return _Rewriter(change, tests, renames).rewrite(is_used)


class _Rewriter:
    def __init__(self, change: TreeDiff, tests: list[Edit], renames: Renames) -> None:
        self._change = change
        self._tests = tests
        self._renames = renames
        self._edits = {edit.path: edit for edit in change.edits}
        self._old_code = {edit.path: Code(edit.path, edit.old) for edit in tests if edit.old}
        self._new_code: dict[str, Code] = {}
        # The renames that were written into a test, in words.
        self._followed: dict[str, None] = {}
        # A snapshot is found by its test's name and file. If either changed in the base, a runner
        # would write a new snapshot, and never compare the old one.
        self._keeps_test_names = any(
            edit.old_id and edit.path not in renames.paths for edit in change.of_role("data")
        )
        self._partners = moved_files(change.of_role("test")) | renames.paths

    def rewrite(self, is_used: bool) -> RenamedBase | None:
        """`is_used` says that an old test has a name that the source gave up."""
        if not self._keeps_test_names:
            self._renames.paths |= dict(self._test_files_that_follow())
            self._renames.tests |= dict(self._test_names_that_follow())
        texts = {edit.path: self._test(edit) for edit in self._tests if edit.old}
        self._followed |= {
            f"{edit.path} to {self._renames.paths[edit.path]}": None
            for edit in self._tests
            if edit.path in self._renames.paths and not self._followed
        }
        if not self._followed and not is_used:
            return None
        for edit in self._change.of_role("source", "config", "script", "ci"):
            if edit.old and edit.path not in texts:
                texts[edit.path] = self._other(edit)
        old = self._change.old
        files: dict[str, Entry | None] = dict.fromkeys(self._renames.paths)
        for path in texts.keys() | self._renames.paths.keys():
            files[self._renames.paths.get(path, path)] = self._entry(path, texts.get(path))
        tree = Tree(old.repo, old.altered(files, "The base, renamed"))
        return RenamedBase(tree, self._renames, self._notice())

    def _test_files_that_follow(self) -> Iterator[tuple[str, str]]:
        """Yield each test file that went where the source did, or is called after a rename."""
        renames = self._renames
        for old, new in self._partners.items():
            was = posixpath.dirname(old)
            now = posixpath.dirname(new)
            went_along = was != now and any(move.explains(was, now) for move in renames.moves)
            is_called_after = renames.neutral(old) == renames.neutral(new)
            in_place = was == now and self._is_called_after_a_move(old, new)
            if old not in self._edits or not (went_along or is_called_after or in_place):
                continue
            source = self._edits[old].old
            if _how_tests_run(old, source) == _how_tests_run(new, source):
                yield old, new

    def _is_called_after_a_move(self, old: str, new: str) -> bool:
        was = old.replace("_", " ").replace("test", " ")
        now = new.replace("_", " ").replace("test", " ")
        return any(move.explains(was, now) for move in self._renames.moves)

    def _test_names_that_follow(self) -> Iterator[tuple[str, str]]:
        for edit in self._tests:
            if edit.old and (partner := self._partner(edit)):
                was = _names_of_tests(self._old_code[edit.path])
                now = _names_of_tests(partner)
                come = {self._renames.neutral(name): name for name in sorted(now - was)}
                for name in sorted(was - now):
                    if heir := come.pop(self._renames.neutral(name), None):
                        yield name, heir

    def _test(self, edit: Edit) -> bytes:
        """Return an old file of tests under the renames."""
        old = self._old_code[edit.path]
        partner = self._partner(edit)
        own = [partner] if partner else []
        guides = [Spellings(own, self._test_names), self._spellings_in_all_tests]
        renamed = [
            (token, name)
            for token, name in respelled(old, self._test_names, guides)
            if not (token.use == "title" and self._keeps_test_names)
        ]
        source = spliced(old.source, [(token.start, token.end, name) for token, name in renamed])
        moved = self._repointed(edit, source, partner)
        path = self._renames.paths.get(edit.path, edit.path)
        if _how_tests_run(path, moved) != _how_tests_run(edit.path, old.source):
            return old.source
        for token, name in renamed:
            if name in self._renames.names.get(token.text, ()):
                self._followed[f"`{token.text}` to `{name}`"] = None
        if moved != source:
            self._followed |= dict.fromkeys(self._moves_named_in(source))
        return moved

    def _repointed(self, edit: Edit, source: bytes, partner: Code | None) -> bytes:
        if not self._renames.moves:
            return source
        if partner and edit.path in self._renames.paths:
            source = imports.in_the_package_of(partner, source)
        language = language_of(edit.path)
        others = [
            c for c in self._new_tests if c is not partner and language_of(c.path) == language
        ]
        own = [partner] if partner else []
        return imports.repointed(Code(edit.path, source), own, others, self._renames.moves)

    def _other(self, edit: Edit) -> bytes:
        """Return an old file of source or settings under the renames."""
        is_source = self._change.role(edit.path) == "source"
        names = self._source_names if is_source else self._renames.modules
        partner = self._partner(edit)
        if partner is None or (is_source and not grammar_of(edit.path)):
            return edit.old or b""
        # Settings name files in strings, so they are read as plain text.
        path = edit.path if is_source else ""
        old = Code(path, edit.old or b"")
        guide = Spellings([partner if is_source else Code("", partner.source)], names)
        renamed = respelled(old, names, [guide])
        source = spliced(old.source, [(token.start, token.end, name) for token, name in renamed])
        whole_files = [move for move in self._renames.moves if not move.name]
        if not is_source:
            return self._with_new_paths(source, partner.source)
        if not whole_files:
            return source
        source = imports.in_the_package_of(partner, source)
        return imports.repointed(Code(path, source), [partner], [], whole_files)

    def _with_new_paths(self, settings: bytes, new_settings: bytes) -> bytes:
        for old, new in self._renames.paths.items():
            was = old.encode(errors="replace")
            now = new.encode(errors="replace")
            if now in new_settings and now not in settings:
                settings = settings.replace(was, now)
        return settings

    @cached_property
    def _source_names(self) -> Names:
        names = self._renames.names
        refused = self._renames.refused
        return {old: names.get(old, set()) | refused.get(old, set()) for old in names | refused}

    @cached_property
    def _test_names(self) -> Names:
        names = {old: set(heirs) for old, heirs in self._renames.names.items()}
        for old, new in self._renames.tests.items():
            names.setdefault(old, set()).add(new)
        return names

    @cached_property
    def _new_tests(self) -> list[Code]:
        return [self._code_of(edit) for edit in self._tests if edit.new]

    @cached_property
    def _spellings_in_all_tests(self) -> Spellings:
        return Spellings(self._new_tests, self._test_names)

    def _partner(self, edit: Edit) -> Code | None:
        """Return the new file that an old one became."""
        new = self._edits.get(self._partners.get(edit.path, edit.path))
        return self._code_of(new) if new and new.new else None

    def _code_of(self, edit: Edit) -> Code:
        if edit.path not in self._new_code:
            self._new_code[edit.path] = Code(edit.path, edit.new or b"")
        return self._new_code[edit.path]

    def _entry(self, path: str, text: bytes | None) -> Entry:
        """Return the tree entry that holds this text for an old file."""
        entry = self._change.old.entries[path]
        new = self._edits.get(self._renames.paths.get(path, path))
        if text is None or text == self._edits[path].old:
            return entry
        if new and text == new.new:
            return entry._replace(id=new.new_id)
        git = self._change.old.repo.git
        return entry._replace(id=git("hash-object", "-w", "--stdin", stdin=text))

    def _moves_named_in(self, source: bytes) -> Iterator[str]:
        words = words_in(source.decode(errors="replace"))
        for move in self._renames.moves:
            if not move.name:
                yield f"{move.old_path} to {move.new_path}"
            elif move.name in words:
                yield f"`{move.name}` to {move.new_path}"

    def _notice(self) -> Finding | None:
        followed = list(self._followed)
        if not followed:
            return None
        message = f"Renamed or moved alike in source and tests: {join_truncated(followed)}."
        return Finding("renamed", "", 0, "", escape_invalid_utf8(message))


def _names_of_tests(code: Code) -> set[str]:
    units = TestFile(code.path, code.source).units
    titles = {token.text for token in code.tokens if token.use == "title"}
    return titles | {name for unit in units for name in (*unit.scope.names, unit.name)}


def _how_tests_run(path: str, source: bytes | None) -> list[list[str]]:
    """Return what may keep each of a file's tests from running. No rename may change that."""
    if not grammar_of(path):
        return []
    units = TestFile(path, source or b"").units
    return [[guard.why for guard in unit.scope.guards] for unit in units]
