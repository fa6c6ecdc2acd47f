"""Which tests show that the work did something: they fail without it, and pass with it."""

from collections.abc import Sequence
from typing import Literal

from loopwright.checks.check import CheckResult
from loopwright.checks.trials import Result, Trials
from loopwright.core.findings import Proof
from loopwright.formats.text import strip_controls
from loopwright.guard.change import TreeDiff
from loopwright.guard.inventory import Case, Inventory
from loopwright.guard.mixed_commits import Hybrids
from loopwright.guard.static import StaticPass
from loopwright.process.output import ends_of
from loopwright.workspace.run_setup import SetupFailed

MAX_LISTED = 200
MAX_OUTPUT_BYTES = 1 << 20

# How a test that passes with the work comes out without it.
OnTheBase = Literal["red", "missing import", "green"]


def prove(
    trials: Trials, results: list[Result], static: StaticPass, hybrids: Hybrids
) -> tuple[Proof, list[str]]:
    """Return the proof, and where it saw less than it would like."""
    # One entry for each test, so that none is listed twice, whatever other checks say of it.
    outcomes: dict[str, OnTheBase] = {}
    for result in results:
        outcomes.update(dict.fromkeys(_mended(result), "red"))
    blind_spots = []
    for result in results:
        new = [case for case in _new_tests(result, static) if case.id not in outcomes]
        if not new:
            continue
        found = _on_the_base(trials, result, new, static.change, hybrids, "the new tests")
        if not found:
            blind_spots.append("The new tests could not be run on the base's source.")
        outcomes.update(found)

    def listed(wanted: OnTheBase) -> tuple[str, ...]:
        return tuple(test for test in outcomes if outcomes[test] == wanted)[:MAX_LISTED]

    return Proof(listed("red"), listed("green"), listed("missing import")), blind_spots


def red_on_the_base(
    trials: Trials, base: str, head: str, results: Sequence[Result], cases: Sequence[Case]
) -> set[str]:
    """Return the ids of those of the work's passing tests that fail on the base's source.

    One that only lacks an import there has shown nothing of what it expects, and is left out.
    """
    change = trials.change(base, head, results)
    hybrids = Hybrids(StaticPass(change))
    red: set[str] = set()
    for result in results:
        passes = result.now.ids("pass")
        ours = [case for case in cases if case.names and case.id in passes and case.id not in red]
        if ours and not result.criterion.hidden:
            found = _on_the_base(trials, result, ours, change, hybrids, "the changed tests")
            red.update(test for test, outcome in found.items() if outcome == "red")
    return red


def _mended(result: Result) -> list[str]:
    """Return the tests that failed on the base and now pass; or else the check, if it did."""
    failed = result.before.ids("fail")
    passes = result.now.ids("pass")
    tests = [test for test in failed if test in passes]
    if tests and not result.criterion.hidden:
        return tests
    only_excused = bool(failed) and failed.keys() <= (result.excused or set())
    found_no_tests = result.before.runners and not result.before.cases
    if result.passed_before or only_excused or found_no_tests:
        return []
    return [f"the check {result.criterion.id}"]


def _new_tests(result: Result, static: StaticPass) -> list[Case]:
    change = static.change
    if result.criterion.hidden or not (static.tests or change.of_role("test", "data")):
        return []
    old = {case.id for case in result.before.cases if case.outcome != "skip"}
    old |= _moved_tests(result)
    # A file that failed to load on the base listed no tests, and they are not new for that.
    unloaded = {case.file for case in result.before.cases if not case.names} - set(change.paths)
    # A test that expects something else makes a new claim.
    changes = (f for f in static.findings if f.is_a_new_value or f.rule == "changed-assertion")
    changed = {finding.subject for finding in changes} - {""}
    passing = (case for case in result.now.cases if case.outcome == "pass")
    return [
        case
        for case in passing
        if (case.id not in old or case.function in changed) and case.file not in unloaded
    ]


def _moved_tests(result: Result) -> set[str]:
    """Return the ids of the tests that have the name of a passing one that left another file."""
    present = {case.id for case in result.now.cases}
    passed = (case for case in result.before.cases if case.names and case.outcome == "pass")
    gone = {case.names for case in passed if case.id not in present}
    return {case.id for case in result.now.cases if case.names in gone}


def _on_the_base(
    trials: Trials,
    result: Result,
    tests: Sequence[Case],
    change: TreeDiff,
    hybrids: Hybrids,
    what: str,
) -> dict[str, OnTheBase]:
    """Run the tests on the base's source. One of which that shows nothing is left out."""
    commit = hybrids.with_old_source()
    if commit is None:
        return {test.id: "green" for test in tests}
    only = with_enclosing_tests(tests, result.now)
    try:
        run = trials.run(result, commit, f"{what} on the base's source", only)
    except SetupFailed:
        return {}
    return _outcomes(tests, run, change)


def with_enclosing_tests(tests: Sequence[Case], among: Inventory) -> list[Case]:
    """Return the tests, and those that they are subtests of, which must run for them to."""
    wanted = {
        (test.file, test.names[:depth]) for test in tests for depth in range(1, len(test.names) + 1)
    }
    return [case for case in among.cases if (case.file, case.names) in wanted]


def _outcomes(tests: Sequence[Case], run: CheckResult, change: TreeDiff) -> dict[str, OnTheBase]:
    from loopwright.guard.missing_names import MissingNames

    names = MissingNames(change, strip_controls(ends_of(run.log, MAX_OUTPUT_BYTES)[0]))
    failed = [case for case in run.inventory.cases if case.outcome == "fail"]
    for_a_name = names.failed_by_one(failed)
    did_not_load = names.stopped_a_file()
    passed = run.inventory.ids("pass")
    skipped = run.inventory.ids("skip")
    outcomes: dict[str, OnTheBase] = {}
    for test in tests:
        failures = [case for case in failed if is_part_of(case, test)]
        if failures:
            outcomes[test.id] = "missing import" if for_a_name.issuperset(failures) else "red"
        elif test.id in passed:
            outcomes[test.id] = "green"
        elif test.id in skipped:
            continue
        elif did_not_load or names.is_in_a_new_module(test):
            outcomes[test.id] = "missing import"
        elif failed:
            outcomes[test.id] = "red"
    return outcomes


def is_part_of(case: Case, test: Case) -> bool:
    """Return whether the case is that test, or a subtest that is reported in its place."""
    return case.id == test.id or case.id.startswith((f"{test.id}::", f"{test.id}[subtest"))
