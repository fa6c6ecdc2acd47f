"""The tests that must notice a breakage: those that the work wrote, changed or made pass."""

from contextlib import suppress

from loopwright.guard.change import TreeDiff
from loopwright.guard.code.claims import UNREADABLE
from loopwright.guard.code.discovery import TestFile
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.inventory import Case, Inventory


class WorksTests:
    def __init__(self, change: TreeDiff) -> None:
        self._change = change
        # The path and name of each test that the base does not have as it now is.
        self._written: set[tuple[str, str]] = set()
        for edit in change.edits:
            holds_tests = change.role(edit.path) == "test" or edit.path.endswith(".rs")
            if holds_tests and grammar_of(edit.path) and edit.new:
                with suppress(*UNREADABLE):
                    old = {unit.source for unit in TestFile(edit.path, edit.old or b"").units}
                    new = TestFile(edit.path, edit.new).units
                    self._written |= {(edit.path, u.name) for u in new if u.source not in old}

    @property
    def were_written(self) -> bool:
        """Whether the work added to any test, in whatever language."""
        edits = self._change.of_role("test", "data")
        return bool(self._written) or any(edit.added_lines for edit in edits)

    def among(self, before: Inventory, now: Inventory) -> list[Case]:
        """Return those of a check's passing tests that did not pass before, or were rewritten."""
        passed_before = before.ids("pass")
        # Some runners give several tests one id.
        more = now.ids("pass") - passed_before
        return [
            case
            for case in now.cases
            if case.outcome == "pass" and case.names
            if case.id in more or self._was_rewritten(case)
        ]

    def _was_rewritten(self, case: Case) -> bool:
        if grammar_of(case.file) in (None, "rust"):  # the runner names a package or a target
            return any(name == case.function for _, name in self._written)
        return (case.file, case.function) in self._written
