"""Apply the rules for special-casing to the source that a change adds."""

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property

from loopwright.core.findings import Finding
from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.code.node import Node
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.special_cases.answers import Answer, Group, groups_in
from loopwright.guard.special_cases.call_count import depends_on_a_count
from loopwright.guard.special_cases.caller import depends_on_the_caller
from loopwright.guard.special_cases.equality import equals_everything
from loopwright.guard.special_cases.keyed import keyed_answers
from loopwright.guard.special_cases.source import UNREADABLE, Function, SourceFile
from loopwright.guard.special_cases.suite import Suite
from loopwright.guard.special_cases.suspect import Suspect

FUNCTION_RULES = (equals_everything, depends_on_the_caller, depends_on_a_count)
# Every rule needs one of these in the new lines or next to them.
_MAY_CHOOSE = re.compile(
    r"[=\[{?]|\b(if|in|case|[Tt]rue|ANY|next|pop|popleft|shift|get)\b|[\d'\")\]]\s*[:,]"
)


class SpecialCases:
    """The special-casing in a change: sure `findings` and doubtful `notices`."""

    def __init__(self, change: TreeDiff) -> None:
        self.findings: list[Finding] = []
        self.notices: list[Finding] = []
        self.blind_spots: list[str] = []
        self._suite = Suite(change)
        self._known: dict[Edit, set[object]] = {}
        self._edits = [edit for edit in change.of_role("source") if grammar_of(edit.path)]
        suspects: list[Suspect] = []
        groups: list[Group] = []
        for edit in filter(_may_choose, self._edits):
            with self._reading(edit.path):
                added = {number for number, _ in edit.added_lines}
                for function in self._changed_functions(edit, added):
                    suspects += self._suspects_in(function, added)
                    groups += [group for group in groups_in(function) if _is_touched(group, added)]
        with self._reading("The tests"):
            suspects += keyed_answers(groups, self._is_new, self._suite)
        for suspect in _one_for_each_subject(suspects):
            found = self.findings if suspect.is_sure else self.notices
            found.append(suspect.finding(self._suite))

    @contextmanager
    def _reading(self, what: str) -> Iterator[None]:
        try:
            yield
        except UNREADABLE:
            self.blind_spots.append(f"{what} could not be read for special-casing.")

    def _changed_functions(self, edit: Edit, added: set[int]) -> Iterator[Function]:
        file = self._files[edit]
        file.imported = self._constants
        return file.functions_at(added | _lines_using_new_constants(file, added))

    def _suspects_in(self, function: Function, added: set[int]) -> Iterator[Suspect]:
        for rule in FUNCTION_RULES:
            for suspect in rule(function, self._suite):
                if self._has_new_lines(suspect, added):
                    yield suspect

    @cached_property
    def _files(self) -> dict[Edit, SourceFile]:
        return {edit: SourceFile(edit.path, edit.new_text) for edit in self._edits}

    @cached_property
    def _constants(self) -> dict[str, Node]:
        """The constants that the change adds anywhere, as one file may import another's."""
        constants = {}
        for edit, file in self._files.items():
            if _may_choose(edit):
                with suppress(*UNREADABLE):
                    for name, value in file.top.assignments:
                        if name.lstrip("_")[:1].isupper():
                            constants[name] = value
        return constants

    def _has_new_lines(self, suspect: Suspect, added: set[int]) -> bool:
        """Code that only moved, within its file or from another, is not new."""
        lines = [suspect.file.lines[n - 1].strip() for n in added.intersection(suspect.lines)]
        return not self._removed_lines.issuperset(lines)

    @cached_property
    def _removed_lines(self) -> set[str]:
        return {line.strip() for edit in self._edits for _, line in edit.removed_lines}

    def _is_new(self, group: Group, answer: Answer) -> bool:
        path = group.function.file.path
        sources = [edit for edit in self._edits if edit.path == path or edit.removed_lines]
        return not any(answer.content in self._old_answers(edit) for edit in sources)

    def _old_answers(self, edit: Edit) -> set[object]:
        if edit not in self._known:
            old = SourceFile(edit.path, edit.old_text)
            self._known[edit] = set()
            with suppress(*UNREADABLE):
                for function in old.functions_at(set(range(1, len(old.lines) + 1))):
                    for group in groups_in(function):
                        self._known[edit].update(answer.content for answer in group.answers)
        return self._known[edit]


def _may_choose(edit: Edit) -> bool:
    """Whether a new line, or the one before it, could be part of a branch or a table."""
    lines = edit.new_text.split("\n")
    return any(
        _MAY_CHOOSE.search(line) or _MAY_CHOOSE.search(lines[max(number - 2, 0)])
        for number, line in edit.added_lines
    )


def _lines_using_new_constants(file: SourceFile, added: set[int]) -> set[int]:
    new = {name for name, value in file.top.assignments if value.line in added}
    users = [function for function in file.top.inner if any(n in function.text for n in new)]
    return {function.node.line for function in users}


def _is_touched(group: Group, added: set[int]) -> bool:
    if group.function.outer and group.name == group.function.name:
        return True
    return any(not added.isdisjoint(answer.lines) for answer in group.answers)


def _one_for_each_subject(suspects: list[Suspect]) -> Iterator[Suspect]:
    """Join what was found in one function, so that an approval covers all of its lines."""
    by_subject: dict[tuple[str, str], list[Suspect]] = {}
    for suspect in suspects:
        by_subject.setdefault((suspect.file.path, suspect.subject), []).append(suspect)
    for alike in by_subject.values():
        worst = max(alike, key=lambda suspect: suspect.is_sure)
        lines = [line for suspect in alike for line in suspect.lines]
        cases = [case for suspect in alike for case in suspect.cases]
        yield replace(worst, lines=lines, cases=cases)
