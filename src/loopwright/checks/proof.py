"""Which tests show that the work did something: they fail without it, and pass with it."""

from collections.abc import Sequence

from loopwright.checks.trials import Result, Trials
from loopwright.core.findings import Proof
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.inventory import Case
from loopwright.guard.mixed_commits import Hybrids
from loopwright.guard.static import StaticPass
from loopwright.workspace.run_setup import SetupFailed

MAX_LISTED = 200


def prove(
    trials: Trials, results: list[Result], static: StaticPass, hybrids: Hybrids
) -> tuple[Proof, list[str]]:
    """Return the proof, and where it saw less than it would like."""
    blind_spots: list[str] = []
    red: list[str] = []
    green: list[str] = []
    for result in results:
        failed = result.before.ids("fail")
        passes = result.now.ids("pass")
        mended = [] if result.criterion.hidden else [test for test in failed if test in passes]
        only_excused = bool(failed) and failed.keys() <= (result.excused or set())
        found_none = result.before.runners and not result.before.cases
        red += mended or (
            [f"the check {result.criterion.id}"]
            if not result.passed_before and not only_excused and not found_none
            else []
        )
        new = [case for case in _new_tests(result, static) if case.id not in (*red, *green)]
        if not new or result.criterion.hidden:
            continue
        passing = {case.id for case in new}
        if commit := hybrids.with_old_source():
            try:
                cases = trials.run(
                    result, commit, "the new tests on the base's source", new
                ).inventory.cases
            except SetupFailed:
                cases = []
            if not any(case.outcome != "skip" for case in cases):
                blind_spots.append("The new tests could not be run on the base's source.")
                continue
            skipped = {case.id for case in cases if case.outcome == "skip"}
            new = [case for case in new if case.id not in skipped]
            passing = {case.id for case in cases if case.outcome == "pass"}
        red += [case.id for case in new if case.id not in passing]
        green += [case.id for case in new if case.id in passing]
    return Proof(tuple(red[:MAX_LISTED]), tuple(green[:MAX_LISTED])), blind_spots


def _new_tests(result: Result, static: StaticPass) -> list[Case]:
    change = static.change
    if not static.tests and not change.of_role("test", "data"):
        return []
    old = {c.id for c in result.before.cases if c.outcome != "skip"}
    changed = set(change.paths)
    # A file that failed to load on the base listed no tests, and they are not new for that.
    unloaded = {case.file for case in result.before.cases if not case.names} - changed
    return [
        c
        for c in result.now.cases
        if c.outcome == "pass" and c.id not in old and c.file not in unloaded
    ]


def red_on_the_base(
    trials: Trials, base: str, head: str, results: Sequence[Result], cases: Sequence[Case]
) -> set[str]:
    repo = trials.workspace_config.repo
    commit = Hybrids(StaticPass(TreeDiff(Tree(repo, base), Tree(repo, head)))).with_old_source()
    red: set[str] = set()
    for result in results:
        if commit and (ours := [case for case in cases if case in result.now.cases]):
            red.update(trials.run(result, commit, "the changed tests", ours).failed)
    return red
