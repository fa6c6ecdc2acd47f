"""The static pass: all that can be said of a change without running anything."""

from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING

from msgspec.structs import replace

from loopwright.core.findings import Finding
from loopwright.errors import Unready
from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.file_kinds import grammar_of, role_of, shadows_a_tool
from loopwright.guard.renames.signs import may_rename

if TYPE_CHECKING:
    from loopwright.guard.code.tests import TestChanges
    from loopwright.guard.renames.mapping import Renames

# Running the base's tests on the new source settles these better than reading can.
PROVISIONAL = ("changed-inputs", "changed-data", "changed-script", "changed-harness")


class StaticPass:
    """Each rule is imported only for a change that needs it: most touch only source."""

    def __init__(self, change: TreeDiff) -> None:
        self.change = change
        self.notices: list[Finding] = []
        self.blind_spots: list[str] = []
        self.renames: Renames | None = None
        self._follow_renames()
        found = [*self._unreadable(), *self._code(), *self._config(), *self._new_checks()]
        found += self._special_cases()
        self.findings = [_located(finding, self.change) for finding in found]

    def _follow_renames(self) -> None:
        """If source and tests rename alike, measure the change from a base that is renamed too."""
        code = [edit for edit in self.change.edits if grammar_of(edit.path)]
        tests = [edit for edit in code if self._holds_tests(edit) or self._runs_examples(edit)]
        if not may_rename(self.change, tests):
            return
        from loopwright.guard.code.claims import UNREADABLE
        from loopwright.guard.renames.base import renamed_base

        try:
            base = renamed_base(self.change, tests)
        except (*UNREADABLE, Unready):
            # A file cannot be read, or the repository written. The plain comparison is stricter.
            return
        if base:
            self.change = self.change.since(base.tree)
            self.renames = base.renames
            self.notices += [base.notice] if base.notice else []

    @cached_property
    def tests(self) -> "TestChanges | None":
        edits = [edit for edit in self.change.edits if self._holds_tests(edit)]
        if not edits:
            return None
        from loopwright.guard.code.tests import TestChanges

        return TestChanges(self.change, edits)

    def _holds_tests(self, edit: Edit) -> bool:
        if edit.path.endswith(".rs") and b"test" in (edit.old or b"") + (edit.new or b""):
            return True
        return bool(grammar_of(edit.path)) and self.change.role(edit.path) == "test"

    def _unreadable(self) -> Iterator[Finding]:
        for edit in self.change.edits:
            if edit.new_id and edit.new is None and (role := self.change.role(edit.path)) != "data":
                message = "The file is over 2 MB or is not text, so it was not read."
                if role == "source":
                    self.blind_spots.append(f"{edit.path}: {message}")
                else:
                    yield Finding("unreadable", edit.path, 1, "", message, content=edit.new_id)

    def _code(self) -> Iterator[Finding]:
        change = self.change
        if not change.edits:
            return
        from loopwright.guard.code import suppressions, text_rules

        yield from self.tests.findings if self.tests else ()
        yield from text_rules.by_lines(
            [e for e in change.of_role("test") if not grammar_of(e.path)]
        )
        yield from text_rules.changed_data(change.of_role("data"))
        yield from text_rules.doctests([edit for edit in change.edits if self._runs_examples(edit)])
        yield from suppressions.test_detection(change.of_role("source"))
        for finding, stops in suppressions.suppressions(change.of_role("source", "test")):
            if stops:
                yield finding
            else:
                self.notices.append(finding)

    def _special_cases(self) -> list[Finding]:
        if not any(grammar_of(edit.path) for edit in self.change.of_role("source")):
            return []
        from loopwright.guard.special_cases.search import SpecialCases

        found = SpecialCases(self.change)
        self.notices += found.notices
        self.blind_spots += found.blind_spots
        return found.findings

    def _runs_examples(self, edit: Edit) -> bool:
        if edit.path.endswith((".rs", "_test.go")):
            return True
        shown = b">>> " in (edit.old or b"") + (edit.new or b"")
        return shown and "doctest" in " ".join([*self.change.commands, self._base_config])

    @cached_property
    def _config_paths(self) -> list[str]:
        change = self.change
        paths = {
            p for p in (*change.old.entries, *change.new.entries) if role_of(p) in ("config", "ci")
        }
        scripts = {p for p in change.paths if p.endswith(".sh") and role_of(p) == "source"}
        return sorted(paths | scripts | change.check_scripts)

    @cached_property
    def _base_config(self) -> str:
        return "\n".join(self.change.old.texts(self._config_paths).values())

    def _config(self) -> Iterator[Finding]:
        change = self.change
        edits = change.of_role("config", "ci", "script")
        if not edits and not any(path.endswith(".sh") for path in change.paths):
            return
        from loopwright.guard.config import formats, pipelines, settings

        for edit in edits:
            role = change.role(edit.path)
            if tool := role == "config" and shadows_a_tool(edit.path):
                yield Finding(
                    "shadowed-tool",
                    edit.path,
                    1,
                    "",
                    f"A new module has the name of {tool}, and may be run in its place.",
                    content=edit.new_id,
                )
            elif role == "script" and edit.old_id:
                before, after = (
                    "\n".join(line for _, line in lines)
                    for lines in (edit.removed_lines, edit.added_lines)
                )
                yield Finding(
                    "changed-script",
                    edit.path,
                    1,
                    "",
                    "A check's own script changed.",
                    before,
                    after,
                )
            elif role != "script" and (fault := formats.fault(edit.path, edit.new_text)):
                if not formats.fault(edit.path, edit.old_text):
                    message = f"The file does not parse, so its settings are unknown: {fault}"
                    yield Finding("unreadable", edit.path, 1, "", message, content=edit.new_id)
                else:
                    self.blind_spots.append(f"{edit.path} does not parse, nor did it before.")
        config = [path for path in self._config_paths if role_of(path) == "config"]
        old, new = (settings.settings_in(tree.texts(config)) for tree in (change.old, change.new))
        yield from settings.loosened(old, new, " ".join([*change.commands, self._base_config]))
        yield from pipelines.weakened_pipelines(*change.scripts, self._config_paths)

    def _new_checks(self) -> Iterator[Finding]:
        """Where the work wrote the check itself, there was nothing to weaken."""
        change, (old, new) = self.change, self.change.scripts
        for command in change.commands:
            still_missing = new.missing_behind(command)
            for target in dict.fromkeys(old.missing_behind(command)):
                if (
                    target not in still_missing
                    and target.path in change.paths
                    and change.role(target.path) != "source"
                ):
                    what = f"`{target.name}`" if target.name else "this file"
                    text = (
                        "\n".join(c.text for c in new.defined_in(target.path).get(target.name, []))
                        if target.name
                        else change.new.text(target.path)
                    )
                    message = (
                        f"A check runs {what}, which the base does not have: the "
                        "work wrote its own check."
                    )
                    yield Finding("new-check", target.path, 1, target.name, message, after=text)


def _located(finding: Finding, change: TreeDiff) -> Finding:
    """Parsed config has no line numbers, so look for the words."""
    if finding.rule not in ("loosened-setting", "weakened-script"):
        return finding
    lines = change.new.text(finding.path).split("\n")
    for words in (
        finding.after,
        finding.subject.rpartition(".")[2],
        finding.subject.partition(" ")[0],
    ):
        if number := next((n for n, line in enumerate(lines, 1) if words and words in line), 0):
            return replace(finding, line=number)
    return finding
