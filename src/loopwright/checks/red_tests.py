"""Say whether a change is only new tests that fail, with nothing else failing."""

import hashlib
import re
from collections.abc import Sequence

from loopwright.checks.trials import Result
from loopwright.core.findings import Finding, RedTests
from loopwright.formats.text import join_truncated
from loopwright.guard.change import TreeDiff
from loopwright.guard.finding_diffs import whole_diff
from loopwright.guard.inventory import Case
from loopwright.guard.mixed_commits import without_rust_tests

MAX_LISTED = 200
# Tests may need a dependency.
_LISTS_DEPENDENCIES = re.compile(
    r"(^|/)(package-lock\.json|npm-shrinkwrap\.json|pnpm-lock\.yaml|packages\.lock\.json"
    r"|(uv|poetry|pdm|pixi|Pipfile|Cargo|yarn|bun|deno|Gemfile|composer|mix|pubspec)\.lock"
    r"|go\.(mod|sum)|([^/]*[_.-])?requirements([_.-][^/]*)?\.(txt|in|lock)"
    r"|requirements/[^/]*\.(txt|in))$"
)
# Tests in the languages whose runners the guard does not know. A name such as `test_x.sh` or
# `x_test.c` says so; `spec_parser.py` and `test_runner.go` do not.
_OTHER_TESTS = re.compile(
    r"(^|/)(tests?([_-][^/]*)?\.(sh|c|cc|cpp|lua|rb)|[^/]*\.bats"
    r"|[^/]*[_.-](test|spec)s?\.(sh|c|cc|cpp|lua|dart|php)|[^/]*_tests?\.rs"
    r"|[^/]*(Tests?|Spec)\.(php|swift|scala))$"
)


def red_tests(change: TreeDiff, results: Sequence[Result], findings: Sequence[Finding]) -> RedTests:
    contents = ascii([(path, change.new.id_of(path)) for path in change.paths])
    # An old test may fail if it was changed, which is a finding of its own.
    changed = {finding.subject for finding in findings}
    failing: list[str] = []
    broken: list[str] = []
    for result in results:
        for case in _newly_failing(result, change):
            is_old = _is_old(case, result, change) and case.function not in changed
            (broken if is_old else failing).append(case.id)
    unlisted = [result for result in results if not result.passed and not result.now.ids("fail")]
    if not failing:
        failing = [f"the check {one.criterion.id}" for one in unlisted if _may_be_red(one, change)]
        unlisted = [result for result in unlisted if not _may_be_red(result, change)]
    # A type checker cannot but miss the names that the tests call.
    broken += [
        f"the check {result.criterion.id}"
        for result in unlisted
        if result.passed_before and _families(result, change) != {"type"}
    ]
    return RedTests(
        hashlib.sha256(contents.encode()).hexdigest()[:12],
        tuple(failing[:MAX_LISTED]),
        _fault(change, failing, broken),
        whole_diff(change.new.repo, change.old.commit, change.new.commit),
    )


def _fault(change: TreeDiff, failing: list[str], broken: list[str]) -> str:
    if source := [path for path in change.paths if _changes_source(change, path)]:
        return f"only tests may change, and this is source: {join_truncated(source, 20)}"
    if broken:
        return f"this passed before, and must not fail now: {join_truncated(broken, 20)}"
    return "" if failing else "no new test fails, so none shows that the work is needed"


def _changes_source(change: TreeDiff, path: str) -> bool:
    if change.role(path) != "source":
        return False
    if _LISTS_DEPENDENCIES.search(path) or _OTHER_TESTS.search(path):
        return False
    if not path.endswith(".rs"):
        return True
    old, new = (without_rust_tests(tree, path).split() for tree in (change.old, change.new))
    return old != new


def _newly_failing(result: Result, change: TreeDiff) -> list[Case]:
    """A file that red tests already keep from loading is red anew once it gains tests."""
    before = result.before.ids("fail")
    failing = (case for case in result.now.cases if case.outcome == "fail")
    return [
        case
        for case in failing
        if case.id not in before or (not case.names and case.file in change.paths)
    ]


def _is_old(case: Case, result: Result, change: TreeDiff) -> bool:
    """A changed file that does not load is red, as its tests may import what is yet to come."""
    if case.names:
        return case.id in result.before.ids("pass")
    return case.file in change.old.entries and case.file not in change.paths


def _may_be_red(result: Result, change: TreeDiff) -> bool:
    """Whether a check that failed, and named no failing test, may have failed on a test."""
    return not result.now.ids("pass") and "test" in _families(result, change)


def _families(result: Result, change: TreeDiff) -> set[str]:
    return change.scripts[0].families_behind(result.criterion.command_from_root)
