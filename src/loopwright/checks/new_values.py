"""Find the findings that say only "a test now expects another value, which the work gives"."""

from collections.abc import Callable, Sequence

from loopwright.checks.proof import red_on_the_base
from loopwright.checks.trials import Result, Trials
from loopwright.core.findings import Finding
from loopwright.core.verdict import Work
from loopwright.guard.inventory import Case

# The base's tests fail on the new source, as they must when an expected value has changed.
_OLD_TESTS_FAIL = ("old-test-fails", "old-checks-fail")


def needed_new_values(
    trials: Trials,
    work: Work,
    results: Sequence[Result],
    findings: Sequence[Finding],
    may_change: Callable[[Finding], bool],
) -> tuple[str, ...]:
    """Return the ids of new values that may change, and whose tests fail on the base's source."""
    values = [finding for finding in findings if finding.is_a_new_value and may_change(finding)]
    if not values or not all(result.passed for result in results):
        # Work that fails cannot pass on this, and its builder must not be told to undo them.
        return tuple(finding.id for finding in values)
    failures = [finding for finding in findings if finding.rule in _OLD_TESTS_FAIL]
    tests = {finding: _tests_of(finding, results) for finding in (*values, *failures)}
    cases = list(dict.fromkeys(case for ours in tests.values() for case in ours))
    red = red_on_the_base(trials, work.onto, work.commit, results, cases) if cases else set()

    def is_red(finding: Finding) -> bool:
        if tests[finding]:
            return any(case.id in red for case in tests[finding])
        return _old_value_held(finding, results)

    # An old test's failure is put down to the new values only if nothing else could be its cause.
    is_all = len(values) + len(failures) == len(findings) and all(map(is_red, failures))
    named = [finding for finding in values if tests[finding] and is_red(finding)]
    unnamed = [finding for finding in values if not tests[finding]]
    is_shown = bool(failures) or all(result.passed_before for result in results)
    if is_all and len(named) + len(unnamed) == len(values) and (is_shown or not unnamed):
        return tuple(finding.id for finding in findings)
    return tuple(finding.id for finding in named)


def _tests_of(finding: Finding, results: Sequence[Result]) -> list[Case]:
    """Return the work's tests that it is about. A data file names none."""
    passing = (case for result in results for case in result.now.cases if case.outcome == "pass")
    alike = [case for case in passing if finding.subject and case.function == finding.subject]
    return [case for case in alike if case.file == finding.path] or alike


def _old_value_held(failure: Finding, results: Sequence[Result]) -> bool:
    """With no list of tests: the base's source gave the old values, so it fails the new ones."""
    if failure.rule != "old-checks-fail":
        return False
    return any(
        result.criterion.id == failure.subject
        and result.passed_before
        and not result.now.runners
        and not result.criterion.hidden
        for result in results
    )
