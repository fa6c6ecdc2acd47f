"""The rule on tests: whatever the old ones claimed, the new ones must claim too."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cached_property, partial
from typing import NamedTuple

from msgspec import structs

from loopwright.core.findings import Finding
from loopwright.formats.text import count
from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.code.additions import is_contained, is_harmless
from loopwright.guard.code.claims import UNREADABLE, Claim, claims_of
from loopwright.guard.code.discovery import TestFile, Unit
from loopwright.guard.code.evaluation import Evaluated
from loopwright.guard.code.excuses import is_excused
from loopwright.guard.code.harness import changed_harness, weakened_macros
from loopwright.guard.code.helper_skips import Skips, keeps_its_skips, skipped_through_helpers
from loopwright.guard.code.matching import Loss, Matcher, is_a_duplicate
from loopwright.guard.code.new_values import only_values_differ
from loopwright.guard.code.own_renames import renamed_definitions
from loopwright.guard.code.shared_helpers import SharedHelpers
from loopwright.guard.code.surroundings import WORD, Surroundings, base_classes, stale_names
from loopwright.guard.code.variables import with_hidden_values
from loopwright.guard.file_kinds import grammar_of

Read = Callable[[Unit], list[Claim]]


class Reading(NamedTuple):
    """One way to read the old and the new tests, and what the old ones lose by it."""

    was: Read
    now: Read
    matcher: Matcher
    losses: dict[Unit, list[Loss]]


class TestChanges:
    """The tests that a change touches, old against new."""

    def __init__(self, change: TreeDiff, edits: list[Edit]) -> None:
        self._change = change
        self.findings: list[Finding] = []
        self._old: list[Unit] = []
        self._new: list[Unit] = []
        self._kept: list[Unit] = []
        self._matcher = Matcher([], self._renamed)
        # For each old test, the lines whose claims an untouched test makes too.
        self._duplicated: dict[Unit, set[int]] = defaultdict(set)
        self._revaluations: set[Unit] = set()
        self._moved: set[str] = set()
        self._surroundings = Surroundings()
        # Each changed file that parses, before and after.
        self._pairs: list[tuple[TestFile, TestFile]] = []
        # Files in which all that changed is that tests were added.
        self.only_added: set[str] = set()
        # Files whose change no test of another file can feel, unless that imports them.
        self.contained: set[str] = set()
        for edit in edits:
            try:
                self._read(edit)
            except UNREADABLE:
                self.findings.append(_unreadable(edit))
        try:
            self._compare()
            self._find_skips_in_helpers()
        except UNREADABLE:
            paths = {unit.file.path for unit in self._old}
            self.findings += [_unreadable(edit) for edit in edits if edit.path in paths]

    def _compare(self) -> None:
        """Compare the tests as they are written, and confirm each loss by a second reading."""
        written = self._first_reading()
        doubted = {*written.losses, *(old.unit for old, _ in written.matcher.new_inputs)}
        if not doubted:
            return
        evaluated = self._second_reading(doubted)
        now = evaluated.now
        weaker = {
            unit for unit, lost in evaluated.losses.items() if self._is_weaker(unit, lost, now)
        }
        for old, new in evaluated.matcher.new_inputs:
            matters = evaluated.matcher.changes_the_subject(old, new)
            if matters and not is_excused(old, now(new.unit)):
                weaker.add(old.unit)
        for unit, lost in written.losses.items():
            if unit in weaker:
                self.findings.append(self._finding(unit, lost, evaluated))
            else:
                self._matcher.heirs[unit] |= evaluated.matcher.heirs[unit]
        reworked = {old.unit: (old, new) for old, new in written.matcher.new_inputs}
        for unit, (old, new) in reworked.items():
            if unit in weaker and unit not in written.losses:
                is_revalued = self._revalued(unit, evaluated, {new.unit}) is not None
                self.findings.append(_new_inputs(old, new, is_revalued))

    def _reading(self, old: list[Unit], new: list[Unit], was: Read, now: Read) -> Reading:
        claims = [claim for unit in new for claim in now(unit)]
        is_second = now is not claims_of
        matcher = Matcher(claims, self._renamed, self._moved, tells_values_from_inputs=is_second)
        losses = defaultdict(list)
        for loss in matcher.match(c for unit in old for c in was(unit)):
            losses[loss.claim.unit].append(loss)
        return Reading(was, now, matcher, dict(losses))

    def _first_reading(self) -> Reading:
        reading = self._reading(self._old, self._new, claims_of, claims_of)
        self._matcher = reading.matcher
        losses = {}
        for unit, lost in reading.losses.items():
            left = [loss for loss in lost if loss.guard or not self._is_duplicate(loss.claim)]
            lines = {loss.claim.line for loss in lost} - {loss.claim.line for loss in left}
            self._duplicated[unit] = lines
            if left:
                losses[unit] = left
        return reading._replace(losses=losses)

    def _second_reading(self, doubted: set[Unit]) -> Reading:
        """Read the doubted tests again, against the new tests that no other accounts for."""
        heirs = self._matcher.heirs
        spent = {heir for unit in self._old if unit not in doubted for heir in heirs[unit]}
        spent -= {heir for unit in doubted for heir in heirs[unit] | self._namesakes(unit)}
        was, now = (Evaluated(shared).claims_of for shared in self._shared)
        old = [unit for unit in self._old if unit in doubted]
        return self._reading(old, [unit for unit in self._new if unit not in spent], was, now)

    def _is_weaker(self, unit: Unit, losses: list[Loss], now: Read) -> bool:
        successors = self._namesakes(unit) or self._matcher.heirs[unit]
        remaining = [claim for successor in successors for claim in now(successor)]
        for claim, guard, heir in losses:
            if guard and heir:
                is_a_skip = guard.why == "is skipped"
                if not (is_a_skip and keeps_its_skips(unit, heir.unit, *self._skips)):
                    return True
            elif not is_excused(claim, remaining) and claim.line not in self._duplicated[unit]:
                return True
        return False

    def _namesakes(self, unit: Unit) -> set[Unit]:
        return {u for u in self._new if u.name == unit.name and u.file.path == unit.file.path}

    def _find_skips_in_helpers(self) -> None:
        reported = {f.place for f in self.findings if f.rule == "skipped-test"}
        for finding in skipped_through_helpers(self._pairs, *self._skips):
            if finding.place not in reported:
                self.findings.append(finding)

    @cached_property
    def _shared(self) -> tuple[SharedHelpers, SharedHelpers]:
        return (
            SharedHelpers(self._change.old, [old for old, _ in self._pairs]),
            SharedHelpers(self._change.new, [new for _, new in self._pairs]),
        )

    @cached_property
    def _skips(self) -> tuple[Skips, Skips]:
        old, new = self._shared
        return Skips(old), Skips(new)

    def heirs(self, path: str, name: str) -> list[Unit] | None:
        """The new tests that took over an old one's claims. None if it was not touched."""
        units = [unit for unit in self._old if unit.name == name and path in ("", unit.file.path)]
        return [heir for unit in units for heir in self._matcher.heirs[unit]] if units else None

    def keeps(self, path: str, name: str) -> bool:
        """Whether the file has that test, just as it was."""
        return any((unit.file.path, unit.name) == (path, name) for unit in self._kept)

    @cached_property
    def new_names(self) -> set[str]:
        return {unit.name for unit in self._new} - {unit.name for unit in self._old}

    def _read(self, edit: Edit) -> None:
        old, new = (TestFile(edit.path, source or b"") for source in (edit.old, edit.new))
        if new.broken and not old.broken:
            self.findings.append(_unreadable(edit))
            return
        self._pairs.append((old, new))
        if len(new.focused) > len(old.focused):
            line = new.focused[-1]
            message = "A test is focused, so the others do not run."
            self.findings.append(
                Finding("skipped-test", edit.path, line, "", message, after=new.line(line))
            )
        self.findings += changed_harness(old, new, self._change)
        self.findings += weakened_macros(old, new)
        stale = stale_names(old, new)
        self._surroundings.add(old, new, stale)
        had = {name for name, _ in old.support}
        gained = (node for name, node in new.support if node.kind == "func" and name not in had)
        self._moved |= {part.text for node in gained for part in node.walk()}
        unmoved = defaultdict(list)
        for unit in new.units:
            unmoved[unit.scope.names, unit.source, unit.context].append(unit)
        before = len(self._old)
        for unit in old.units:
            twins = unmoved[unit.scope.names, unit.source, unit.context]
            if twins and not stale.intersection(
                WORD.findall(unit.source + "".join(unit.context).encode(errors="replace"))
            ):
                self._kept.append(twins.pop())
            else:
                self._old.append(unit)
        added = [unit for twins in unmoved.values() for unit in twins]
        self._new += added
        if len(self._old) == before and edit.new is not None and is_harmless(old, new, added):
            self.only_added.add(edit.path)
        if is_contained(old, new, [*self._old[before:], *added]):
            self.contained.add(edit.path)
        if not old.units and self._change.role(edit.path) == "test":  # shared helpers assert too
            self._old += _helpers(old, stale)
            self._new += _helpers(new, stale)
        elif edit.old is None and not new.units:
            self._new += _helpers(new, stale)

    def _renamed(self, old: str, new: str) -> bool:
        return (old, new) in self._renames

    @cached_property
    def _renames(self) -> set[tuple[str, str]]:
        return renamed_definitions(self._change.edits)

    def _is_duplicate(self, claim: Claim) -> bool:
        """Whether a test that the change left alone makes the same claim."""
        words = {
            n.text.encode(errors="replace")
            for n in claim.traced.walk()
            if n.text.isalnum() and (n.kind in ("name", "member") or n.number)
        }
        # Reading a test is slow, so first look for the claim's words, the longest in the test.
        marks = sorted(word for word in words if word in claim.unit.file.source)
        mark = max(marks, key=lambda word: (word in claim.unit.source, len(word)), default=b"")
        grammar = claim.unit.file.grammar
        for unit in (*self._kept, *self._untouched(grammar, marks)):
            if mark in unit.source and unit.file.grammar == grammar:
                for other in claims_of(unit):
                    if is_a_duplicate(claim, other):
                        self._matcher.heirs[claim.unit].add(unit)
                        return True
        return False

    def _untouched(self, grammar: str, marks: list[bytes]) -> Iterator[Unit]:
        for path, source in self._change.untouched_tests.items():
            if grammar_of(path) == grammar and marks and all(mark in source for mark in marks):
                yield from self._shared[1].file(path).units

    def _finding(self, unit: Unit, losses: list[Loss], evaluated: Reading) -> Finding:
        path = unit.file.path
        blank = Finding("", path, unit.line, unit.name, "", _shown([loss.claim for loss in losses]))
        label = f"`{unit.title}`" if unit.name else "A test"
        for claim, guard, heir in losses:
            if guard and heir:
                file = heir.unit.file
                whole = all(loss.guard for loss in losses) and len(losses) >= len(
                    claims_of(claim.unit)
                )
                message = f"{label if whole else f'An assertion in {label}'} now {guard.why}."
                line = guard.line or heir.unit.line
                return structs.replace(
                    blank,
                    rule="skipped-test",
                    path=file.path,
                    line=line,
                    message=message,
                    after=file.line(line),
                )
        successors = self._namesakes(unit) or self._matcher.heirs[unit]
        revalued = self._revalued(unit, evaluated, successors)
        if revalued and not successors:
            successors = {revalued}  # its title often names the value
        if not successors:
            message = f"{label} is gone, and no other test makes its assertions."
            return structs.replace(blank, rule="removed-test", message=message)
        fresh = [
            c
            for u in sorted(successors, key=lambda u: (u.file.path, u.line))
            for c in claims_of(u)
            if c not in self._matcher.used
        ]
        lost = len(losses)
        if any(claim.stated.callee != "runs" for claim in fresh) or (
            fresh and losses[0].claim.stated.callee == "runs"
        ):
            # With no expected value that the old ones lacked, it can only ask for less.
            known = {text for loss in losses for text in loss.claim.stated.literals()}
            looser = all(
                not c.stated.is_op("==") or c.stated.literals() < known for c in fresh
            ) and any(loss.claim.stated.is_op("==") for loss in losses)
            looser = looser and not revalued
            how = "asks for less than before" if looser else "expects something else, or less"
            how = "expects another value" if revalued else how
            message = f"{label} now {how}."
            finding = structs.replace(
                blank,
                rule="loosened-assertion" if looser else "changed-assertion",
                path=fresh[0].unit.file.path,
                line=fresh[0].line,
                message=message,
                after=_shown(fresh),
                is_a_new_value=revalued is not None,
            )
            old_lines = {_shown([loss.claim]) for loss in losses}
            return with_hidden_values(finding, unit, [c for c in fresh if _shown([c]) in old_lines])
        what = "case" if all(loss.claim.rows for loss in losses) else "assertion"
        return structs.replace(
            blank, rule=f"removed-{what}", message=f"{label} lost {count(lost, what)}."
        )

    def _revalued(self, unit: Unit, reading: Reading, successors: set[Unit]) -> Unit | None:
        """Return the new test that is this one with other expected values, if there is one."""
        if self._surroundings.changed_for(unit) or unit not in reading.losses:
            return None
        if any(old.unit is unit for old, _ in reading.matcher.new_inputs):
            return None
        lost = {loss.claim.traced.key for loss in reading.losses[unit]}
        bases = partial(base_classes, self._change.new)
        for new in self._new:
            is_retitled = new.file.path == unit.file.path and new.name in self.new_names
            is_free = new not in self._revaluations  # it cannot stand for two old tests
            if is_free and (new in successors or (is_retitled and not successors)):
                fresh = set(reading.now(new)) - reading.matcher.used
                if only_values_differ(reading.was(unit), reading.now(new), lost, fresh, bases):
                    self._revaluations.add(new)
                    return new
        return None


def _shown(claims: list[Claim]) -> str:
    """Their lines, and those of their rows."""
    lines: dict[str, None] = {}
    for claim in claims:
        for number in (*(row.line for row in claim.rows), claim.line):
            lines[claim.unit.file.statement(number)] = None
    return "\n".join(filter(None, lines))


def _new_inputs(old: Claim, new: Claim, is_revalued: bool) -> Finding:
    was, now = (set(c.unit.source.decode(errors="replace").splitlines()) for c in (old, new))
    before, after = (
        "\n".join(sorted(line.strip() for line in lines)) for lines in (was - now, now - was)
    )
    message = f"`{old.unit.title}` makes the same assertions about other inputs."
    if is_revalued:
        message = f"`{old.unit.title}` now expects another value."
    finding = Finding(
        "changed-inputs",
        new.unit.file.path,
        new.line,
        old.unit.name,
        message,
        before,
        after,
        is_a_new_value=is_revalued,
    )
    return with_hidden_values(finding, old.unit, [new]) if before == after else finding


def _unreadable(edit: Edit) -> Finding:
    message = "The file does not parse, so its tests cannot be compared."
    return Finding("unreadable", edit.path, 1, "", message, content=edit.new_id)


def _helpers(file: TestFile, stale: set[bytes]) -> list[Unit]:
    funcs = [
        (name, node)
        for name, node in file.support
        if node.kind == "func" and name.encode() in stale
    ]
    scope = replace(file.root, guards=())
    return [
        Unit(file, name, func, scope, func.source, func.line, is_test=False) for name, func in funcs
    ]
