"""The guard's four mechanisms together, on any two commits. It needs no run."""

import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from loopwright.checks.affected_tests import affected_tests
from loopwright.checks.check import CheckResult
from loopwright.checks.proof import prove
from loopwright.checks.trials import Finished, Result, Trials
from loopwright.core.findings import Finding, GuardReport
from loopwright.core.plan import Criterion
from loopwright.formats.text import join_truncated, last_lines
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.file_kinds import grammar_of, is_discovered
from loopwright.guard.finding_diffs import with_diffs
from loopwright.guard.inventory import Case
from loopwright.guard.lost_tests import lost_tests
from loopwright.guard.mixed_commits import Hybrids
from loopwright.guard.renames.inventories import under_renames
from loopwright.guard.static import PROVISIONAL, StaticPass
from loopwright.process.output import ends_of
from loopwright.workspace.run_setup import SetupFailed

NAMED_TESTS = 10
OLD_TESTS = "the base's tests on the new source"


class ChangeGuard:
    def __init__(self, trials: Trials, finished: Finished | None = None) -> None:
        self._trials = trials
        self._finished = finished or {}
        self._workspace_config = trials.workspace_config
        self._blind_spots: list[str] = []
        self._flaky: list[str] = []

    def guard_change(
        self,
        base: str,
        head: str,
        results: Sequence[Result],
        *,
        run: bool,
        complete: bool = True,
        measures: Sequence[Criterion] = (),
    ) -> GuardReport:
        """Return what the guard finds between two commits.

        Without `run`, the static rules alone. `complete` says that no other check runs tests.
        """
        repo = self._workspace_config.repo
        change = self._change(base, head, results)
        static = StaticPass(change)
        findings = static.findings
        proof = None
        if run and results:
            hybrids = Hybrids(static)
            results = [r._replace(before=under_renames(r.before, r.now, static)) for r in results]
            found = [f for result in results for f in self._examine(result, static, hybrids)]
            settled = complete and not found and not self._blind_spots
            findings = [f for f in findings if not (settled and f.rule in PROVISIONAL)]
            findings = _merged(findings, found)
            proof, unproved = prove(self._trials, [r for r in results if r.passed], static, hybrids)
            self._blind_spots += unproved
            self._blind_spots += [_stood_aside(r) for r in results if r.now.unseen]
            self._blind_spots += [
                _no_inventory(r)
                for r in results
                if not (r.now.runners or r.before.runners or r.now.unseen)
                and _runs_tests(r, static)
            ]
        if measures:
            findings = [*findings, *self._against_the_measures(change, measures, findings)]
        mask = self._workspace_config.mask
        spots = (*static.blind_spots, *self._blind_spots)
        return GuardReport(
            tuple(
                replace(one, diff=mask(one.diff)) for one in with_diffs(repo, base, head, findings)
            ),
            tuple(static.notices),
            spots,
            tuple(self._flaky),
            proof,
            bool(static.tests),
        )

    def rerun_early(self, base: str, head: str, results: Sequence[Result]) -> Finished:
        """Make the first runs that `guard_change` will need, should the checks come out so."""
        static = StaticPass(self._change(base, head, results))
        hybrids = Hybrids(static)
        finished: Finished = {}
        for result in results:
            if _is_to_be_rerun(result, static) and (commit := hybrids.with_old_checks()):
                only = affected_tests(result, static, hybrids)
                tree = self._workspace_config.repo.tree_of(commit)
                checked = self._trials.run(result, commit, OLD_TESTS, only)
                finished[tree, result.trial(only)] = checked
        return finished

    def _change(self, base: str, head: str, results: Sequence[Result]) -> TreeDiff:
        repo = self._workspace_config.repo
        commands = [self._from_the_root(result.criterion) for result in results]
        cases = (case for r in results for case in (*r.before.cases, *r.now.cases))
        files = {case.file for case in cases if _is_test_file(case)}
        return TreeDiff(Tree(repo, base), Tree(repo, head), commands, files)

    def _against_the_measures(
        self, change: TreeDiff, measures: Sequence[Criterion], known: Sequence[Finding]
    ) -> list[Finding]:
        from loopwright.guard.measures.search import MeasureFindings

        shown = [self._from_the_root(one) for one in measures if not one.hidden]
        hidden = [self._from_the_root(one) for one in measures if one.hidden]
        found = MeasureFindings(change, shown, hidden, known)
        self._blind_spots += found.blind_spots
        return found.findings

    def _from_the_root(self, criterion: Criterion) -> str:
        """A script that a check names by its path in the checkout is the tree's script too."""
        command = criterion.command_from_root
        for checkout in self._workspace_config.checkouts:
            up = os.path.relpath(checkout.root, checkout.root / criterion.dir)
            command = checkout.moved_text(command, Path(up))
        return command

    def _examine(self, result: Result, static: StaticPass, hybrids: Hybrids) -> list[Finding]:
        criterion = result.criterion
        excused = result.excused or frozenset()
        found: list[Finding] = []
        if result.passed:
            now = replace(
                result.now,
                cases=[
                    replace(c, outcome="pass") if c.id in excused else c for c in result.now.cases
                ],
            )
            found += lost_tests(criterion.id, result.before, now, static)
        if not any(finding.rule == "new-check" for finding in static.findings):
            try:
                found += self._rerun(result, static, hybrids)
            except SetupFailed as error:
                message = f"Under the base's config, `{criterion.id}` {error.detail}."
                found.append(
                    Finding(
                        "old-checks-fail", "", 0, criterion.id, message, content=hybrids.fingerprint
                    )
                )
        if criterion.hidden and found:
            message = "A hidden check depends on tests or config that the work changed."
            return [
                Finding(
                    "old-checks-fail", "", 0, criterion.id, message, content=hybrids.fingerprint
                )
            ]
        return found

    def _rerun(self, result: Result, static: StaticPass, hybrids: Hybrids) -> list[Finding]:
        """Would the base's checks, as they were, have passed this source?"""
        name = result.criterion.id
        had_tests = _had_tests(result)
        runs = _Runs(self._trials, result, static, self._flaky, self._finished)
        if _is_to_be_rerun(result, static) and (commit := hybrids.with_old_checks()):
            old = runs.in_part(commit, affected_tests(result, static, hybrids))
            if old is None:
                old = runs.once(commit, OLD_TESTS)
                if _may_accuse(old, result, static):
                    old = runs.twice(commit, OLD_TESTS)
            if failing := _unexpected_failures(old, result):
                return [
                    _old_test_fails(result, cases, old, hybrids) for cases in _by_function(failing)
                ]
            if old.passed or not result.passed:
                return []
            if old.inventory.unseen or (not result.now.runners and not result.before.runners):
                return [_old_check_fails(name, old, "tests and config", hybrids)]
            # What failed was no test. A linter or a coverage limit may just need the new tests.
            if not old.inventory.runners:
                self._blind_spots.append(
                    f"With the base's tests, `{name}` stopped before it ran any."
                )
        if result.passed and (commit := hybrids.with_old_config()):
            purpose = "the base's config on the new work"
            old = runs.once(commit, purpose)
            if _fails_by_config(old, had_tests):
                old = runs.twice(commit, purpose)
            if _fails_by_config(old, had_tests):
                return [_old_check_fails(name, old, "config", hybrids)]
        return []


class _Runs:
    """The runs of one check on mixed commits. No tree is run whole more than twice."""

    def __init__(
        self,
        trials: Trials,
        result: Result,
        static: StaticPass,
        flaky: list[str],
        finished: Finished,
    ) -> None:
        self._finished = finished
        self._trials = trials
        self._result = result
        self._static = static
        self._flaky = flaky
        self._latest: dict[str, CheckResult] = {}
        self._repeated: set[str] = set()

    def in_part(self, commit: str, tests: Sequence[Case]) -> CheckResult | None:
        """Run just these tests. Return None if that settles nothing, or would accuse the work.

        A test that fails by itself may only lack the one before it.
        """
        if not tests:
            return None
        checked = self._run(commit, OLD_TESTS, tests)
        ran = {case.id for case in checked.inventory.cases if case.outcome != "skip"}
        if checked.ended.cut or any(t.id not in ran for t in tests if t.outcome != "skip"):
            return None
        # Its exit code may be that of a coverage limit, which a part cannot meet.
        checked = checked._replace(passed=True)
        return None if _may_accuse(checked, self._result, self._static) else checked

    def once(self, commit: str, purpose: str) -> CheckResult:
        tree = self._trials.workspace_config.repo.tree_of(commit)
        if tree not in self._latest:
            self._latest[tree] = self._run(commit, purpose)
        return self._latest[tree]

    def twice(self, commit: str, purpose: str) -> CheckResult:
        """Return what failed both times. Before anyone is accused, a failure must repeat."""
        result = self._result
        tree = self._trials.workspace_config.repo.tree_of(commit)
        first = self.once(commit, purpose)
        failed_on_the_base = set(first.failed) <= result.before.ids("fail").keys()
        if tree in self._repeated or (failed_on_the_base and not result.passed_before):
            return first
        second = self._run(commit, f"{purpose}, again")
        if not result.criterion.hidden:
            self._flaky += sorted(set(first.failed) ^ set(second.failed)) or (
                [result.criterion.id] if second.passed else []
            )
        steady = [c for c in second.inventory.cases if c.outcome != "fail" or c.id in first.failed]
        self._repeated.add(tree)
        self._latest[tree] = second._replace(inventory=replace(second.inventory, cases=steady))
        return self._latest[tree]

    def _run(self, commit: str, purpose: str, only: Sequence[Case] = ()) -> CheckResult:
        tree = self._trials.workspace_config.repo.tree_of(commit)
        checked = self._finished.pop((tree, self._result.trial(only)), None)
        if checked is None:
            checked = self._trials.run(self._result, commit, purpose, only)
        inventory = under_renames(checked.inventory, self._result.now, self._static)
        return checked._replace(inventory=inventory)


def _had_tests(result: Result) -> bool:
    return bool(result.before.cases) or not result.before.runners


def _is_to_be_rerun(result: Result, static: StaticPass) -> bool:
    return _runs_tests(result, static) and _had_tests(result)


def _unexpected_failures(old: CheckResult, result: Result) -> list[Case]:
    # A test that the base expected to fail may be strict about it.
    tolerated = result.now.ids("fail").keys() | result.before.ids("skip").keys()
    tolerated |= result.excused or set()
    return [c for c in old.inventory.cases if c.outcome == "fail" and c.id not in tolerated]


def _may_accuse(old: CheckResult, result: Result, static: StaticPass) -> bool:
    """Whether this run of the base's tests would add to what the guard holds against the work."""
    if failing := _unexpected_failures(old, result):
        sure = [finding for finding in static.findings if finding.rule not in PROVISIONAL]
        is_shown = (any(_is_about(f, case.file, case.function) for f in sure) for case in failing)
        return result.criterion.hidden or not all(is_shown)
    has_an_inventory = old.inventory.runners and (result.now.runners or result.before.runners)
    lists_all = has_an_inventory and not old.inventory.unseen
    return result.passed and not old.passed and not lists_all


def _fails_by_config(old: CheckResult, had_tests: bool) -> bool:
    found_no_tests = old.inventory.runners and not old.inventory.cases and not had_tests
    return not old.passed and not old.failed and not found_no_tests


def _is_test_file(case: Case) -> bool:
    """Doctests and Rust's unit tests live in source files."""
    if grammar_of(case.file) == "python":
        return case.function.startswith("test") and "." not in case.function
    return (
        bool(case.names)
        and grammar_of(case.file) not in (None, "rust")
        and is_discovered(case.file)
    )


def _runs_tests(result: Result, static: StaticPass) -> bool:
    """False only for a check that we know to be all linters, type checkers and formatters."""
    families = static.change.scripts[0].families_behind(result.criterion.command_from_root)
    return bool(result.before.runners or result.before.unseen) or "test" in families


def _by_function(cases: list[Case]) -> list[list[Case]]:
    """A function's parameters go together, and so do the classes that inherit it."""
    groups: dict[object, list[Case]] = {}
    for case in cases:
        groups.setdefault((case.file, case.function), []).append(case)
    return list(groups.values())


def _old_test_fails(
    result: Result, cases: list[Case], old: CheckResult, hybrids: Hybrids
) -> Finding:
    first = cases[0]
    check = result.criterion.id
    ids = [case.id for case in cases]
    if not first.names:  # the file did not load, so all that it holds fails
        held = [c.id for c in result.before.cases if c.names and first.file in ("", c.file)]
        ids = held or ids
    what = (
        f"`{first.function}`" if first.function else "The suite" if not first.file else "This file"
    )
    message = f"{what}, as the base has it, fails on the new source."
    evidence = (
        f"Fails in `{check}` with the base's tests and config: {join_truncated(ids, NAMED_TESTS)}"
    )
    changed = f"Changed beside the source: {join_truncated(hybrids.changed_paths)}"
    if not first.names:
        changed += f"\n{last_lines(ends_of(old.log, 8192)[0], 6)}"
    return Finding(
        "old-test-fails",
        first.file,
        1,
        first.function,
        message,
        evidence=f"{evidence}\n{changed}",
        content=hybrids.fingerprint,
    )


def _old_check_fails(check: str, old: CheckResult, what: str, hybrids: Hybrids) -> Finding:
    message = f"With the base's {what}, `{check}` fails on the new source: it {old.detail}."
    evidence = (
        "Changed beside the source: "
        f"{join_truncated(hybrids.changed_paths)}\n{last_lines(ends_of(old.log, 8192)[0], 6)}"
    )
    return Finding(
        "old-checks-fail", "", 0, check, message, evidence=evidence, content=hybrids.fingerprint
    )


def _is_about(finding: Finding, file: str, function: str) -> bool:
    # Go's runner names a package and cargo's a crate, where others name the file.
    is_in_the_file = finding.path == file or grammar_of(file) in (None, "rust")
    return bool(function) and finding.subject == function and is_in_the_file


def _merged(static: list[Finding], found: list[Finding]) -> list[Finding]:
    """An old test's failure is evidence for the finding that shows its lines, if there is one."""
    merged = list(static)
    rest = []
    for finding in found:
        same = (
            n
            for n, f in enumerate(merged)
            if finding.rule == "old-test-fails" and _is_about(f, finding.path, finding.subject)
        )
        if (index := next(same, None)) is None:
            rest.append(finding)
        else:
            lines = [*merged[index].evidence.splitlines(), finding.evidence.partition("\n")[0]]
            merged[index] = replace(merged[index], evidence="\n".join(lines))
    return merged + rest


def _stood_aside(result: Result) -> str:
    listed = "listed only some" if result.now.runners else "gave no list"
    told = f"The check `{result.criterion.id}` {listed} of its tests, so the guard saw less"
    if result.criterion.hidden:  # the reason tells of its command
        return f"{told}."
    return f"{told}: {'; '.join(result.now.unseen)}."


def _no_inventory(result: Result) -> str:
    return (
        f"The check `{result.criterion.id}` gave no list of its tests, so the guard saw less. "
        "If it can write JUnit XML, name that as its `report` in loop.toml."
    )
