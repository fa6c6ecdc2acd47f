"""Apply the rules for measures to a change."""

import hashlib
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from loopwright.core.findings import Finding
from loopwright.formats.text import escape_invalid_utf8
from loopwright.guard.change import TreeDiff
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.measures import changed, steering
from loopwright.guard.measures.fixed_answers import fixed_answers, inputs_in
from loopwright.guard.measures.measure import Measure
from loopwright.guard.measures.memos import remembered_answers
from loopwright.guard.special_cases.source import UNREADABLE, words_in

RULES = (
    changed.changed_files,
    changed.changed_targets,
    changed.changed_settings,
    changed.hidden_from_the_tool,
    changed.shadowed_modules,
    steering.steered_measure,
    steering.stored_answers,
)


class MeasureFindings:
    def __init__(
        self,
        change: TreeDiff,
        shown: Sequence[str],
        hidden: Sequence[str],
        known: Sequence[Finding],
    ) -> None:
        """`shown` and `hidden` are the measures' commands. What is `known` is not said again."""
        self._change = change
        self._said = {finding.place for finding in known if finding.rule == "loosened-setting"}
        self._ids = {finding.id for finding in known}
        self.blind_spots: list[str] = []
        self.findings = self._new_for(shown)
        if secret := self._new_for(hidden):
            self.findings.append(_concealed(secret))

    def _new_for(self, commands: Sequence[str]) -> list[Finding]:
        found = []
        for command in commands:
            for finding in self._all_for(Measure(self._change.scripts[0], command)):
                if finding.id not in self._ids and finding.place not in self._said:
                    self._ids.add(finding.id)
                    found.append(replace(finding, path=escape_invalid_utf8(finding.path)))
        return found

    def _all_for(self, measure: Measure) -> Iterator[Finding]:
        for rule in RULES:
            yield from rule(measure, self._change)
        if not measure.is_of_time:
            return
        sources = self._change.of_role("source", "script")
        edits = [e for e in sources if grammar_of(e.path) and e.path not in measure.harness]
        called = words_in(measure.text) if measure.repeats_calls else frozenset()
        inputs = inputs_in(measure.text)
        try:
            yield from remembered_answers(self._change, edits, called)
            for edit in edits:
                yield from fixed_answers(edit, inputs, called)
        except UNREADABLE:
            self.blind_spots = ["Some source could not be read for answers that it keeps ready."]


def _concealed(findings: Sequence[Finding]) -> Finding:
    """Return one finding for them all, which names neither a file nor a command."""
    pinned = hashlib.sha256(" ".join(finding.id for finding in findings).encode()).hexdigest()
    message = "The work changes how a hidden measure is taken, or keeps an answer ready for it."
    return Finding("changed-measure", "", 0, "a hidden measure", message, content=pinned)
