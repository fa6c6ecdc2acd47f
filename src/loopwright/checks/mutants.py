"""Break the changed source in small ways, and see whether the work's tests notice.

Each mutant is a commit of its own, checked as any other is. So it meets nothing that was built or
cached from another, and a worker can take it.
"""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple

from msgspec.structs import replace

from loopwright.checks.check import CheckResult
from loopwright.checks.proof import is_part_of, with_enclosing_tests
from loopwright.checks.trials import Result, Trials
from loopwright.core.findings import Mutant, Mutants, Proof
from loopwright.formats.text import strip_controls
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.inventory import Case
from loopwright.guard.static import StaticPass
from loopwright.process.output import ends_of
from loopwright.workspace.config import Halted
from loopwright.workspace.run_setup import SetupFailed

if TYPE_CHECKING:
    from loopwright.guard.mutants.breakages import Breakage

MAX_MUTANTS = 12
# All of it takes no longer than this or one run of the suite, whichever is longer.
MIN_SECONDS = 20.0
# A mutant hangs once it has taken this many times as long as the unbroken source, and this more.
HANG_FACTOR = 3
HANG_MARGIN = 2.0

# What a compiler, a linter or a formatter says, and no test does.
_REJECTED = re.compile(
    r"^(Syntax|Indentation)Error\b|\[build failed\]|could not compile|error TS\d+|[Ww]ould reformat"
    r"|^\s*(--> )?[\w./-]+\.(py|go|[cm]?[jt]sx?):\d+:(\d+| error)|\d+ problems? \(\d+ error",
    re.MULTILINE,
)

_NOT_TESTS = ("lint", "type", "format", "docs")

# A void mutant did not build or load, and counts for nothing.
Fate = Literal["killed", "survived", "void"]


class _Judge(NamedTuple):
    """A way to run a check that is known to pass on the unbroken source."""

    result: Result
    # What the runner is asked for. With none, it runs the whole check.
    only: Sequence[Case]
    # Whose failure is a kill. With none, the check's exit code speaks.
    tests: Sequence[Case]


def try_mutants(
    trials: Trials, base: str, head: str, results: Sequence[Result], proof: Proof
) -> Mutants | None:
    """Return how the breakages fared. None if there is nothing to break, or no test to run."""
    seconds = max(MIN_SECONDS, sum(result.seconds for result in results))
    deadline = time.monotonic() + seconds
    if not any(map(grammar_of, trials.workspace_config.repo.changed(base, head))):
        return None
    change = trials.change(base, head, results)
    # The parsers are slow to import, and many changes have no use for them.
    from loopwright.guard.mutants.breakages import breakages_of

    # Measured from a base with the same renames, as a line that only follows one has not changed.
    change = StaticPass(change).change
    wanted = list(_tests_by_check(change, results, proof))
    breakages = breakages_of(change) if wanted else []
    if not breakages:
        return None
    chosen = breakages[:MAX_MUTANTS]
    timed = trials._replace(halted=lambda: trials.halted() or time.monotonic() > deadline)
    fates: list[Fate] = []
    try:
        unbroken = _unbroken_commit(change.new, chosen)
        found = (_judge(timed, unbroken, result, tests, seconds) for result, tests in wanted)
        judges = [judge for judge in found if judge]
        for fate in _fates(timed, judges, change.new, chosen, deadline):
            fates.append(fate)
    except Halted:
        if trials.halted():
            raise
    survived = [
        _masked(breakage.as_mutant(), trials.workspace_config.mask)
        for breakage, fate in zip(chosen, fates, strict=False)
        if fate == "survived"
    ]
    survived.sort(key=lambda mutant: (mutant.path, mutant.line))
    return Mutants(fates.count("killed"), tuple(survived), len(breakages) - len(fates))


def _masked(mutant: Mutant, mask: Callable[[str], str]) -> Mutant:
    return replace(mutant, before=mask(mutant.before), after=mask(mutant.after))


def _tests_by_check(
    change: TreeDiff, results: Sequence[Result], proof: Proof
) -> Iterator[tuple[Result, list[Case]]]:
    """Yield each check that should notice, with its tests. It has none if it gave no inventory."""
    from loopwright.guard.mutants.tests import WorksTests

    works_tests = WorksTests(change)
    taken: set[str] = set()
    for result in results:
        if result.criterion.hidden or not result.passed:
            continue
        if result.now.cases:
            tests = [c for c in works_tests.among(result.before, result.now) if c.id not in taken]
            taken.update(test.id for test in tests)
            if tests:
                yield result, tests
        elif not result.now.runners and not _only_lints(result, change):
            went_green = f"the check {result.criterion.id}" in proof.red_to_green
            if went_green or works_tests.were_written:
                yield result, []


def _only_lints(result: Result, change: TreeDiff) -> bool:
    families = change.scripts[1].families_behind(result.criterion.command_from_root)
    return families.issubset(_NOT_TESTS)


def _unbroken_commit(head: Tree, breakages: Sequence["Breakage"]) -> str:
    """Return the work, with a comment in each compiled file that is to be broken.

    It must then be compiled as a mutant must, and a slow compiler is not taken for a hang.
    """
    comment = f"\n// {head.commit}\n".encode()
    files = {b.path: b.source + comment for b in breakages if b.path.endswith((".go", ".rs"))}
    return head.altered(files, "The work, unbroken") if files else head.commit


def _judge(
    trials: Trials, unbroken: str, result: Result, tests: Sequence[Case], seconds: float
) -> _Judge | None:
    """Return the cheapest way to run the tests in which they all pass, if there is one.

    A test may need an old one to run before it, and a runner may refuse a selection.
    """
    selections: list[Sequence[Case]] = []
    if tests and not result.criterion.report:
        selections.append(with_enclosing_tests(tests, result.now))
    if result.seconds * 2 <= seconds:  # else no time would be left for a mutant
        selections.append(())
    if tests:  # the runner must go on past an old test that fails
        result = result._replace(excused=result.excused or frozenset())
    for only in selections:
        try:
            run = trials.run(result, unbroken, "the tests on the unbroken source", only)
        except SetupFailed:
            return None
        if _all_pass(tests, run):
            patience = run.ended.seconds * HANG_FACTOR + HANG_MARGIN
            criterion = replace(result.criterion, timeout=patience)
            return _Judge(result._replace(criterion=criterion), only, tests)
    return None


def _fates(
    trials: Trials,
    judges: Sequence[_Judge],
    head: Tree,
    breakages: Sequence["Breakage"],
    deadline: float,
) -> Iterator[Fate]:
    """Try each breakage in turn, while there is time left for one."""
    if not judges:
        return
    durations: list[float] = []
    for number, breakage in enumerate(breakages, 1):
        began = time.monotonic()
        if began + min(durations, default=0) > deadline:
            return
        purpose = f"the tests on breakage {number} of {len(breakages)}"
        yield _fate(trials, judges, head, breakage, purpose)
        durations.append(time.monotonic() - began)


def _fate(
    trials: Trials, judges: Sequence[_Judge], head: Tree, breakage: "Breakage", purpose: str
) -> Fate:
    if trials.halted():
        raise Halted
    commit = _broken_commit(head, breakage)
    fate: Fate = "survived"
    for judge in judges:
        try:
            run = trials.run(judge.result, commit, purpose, judge.only)
        except SetupFailed:
            return "void"
        if _noticed(judge.tests, run, breakage.path):
            return "killed"
        if not _all_pass(judge.tests, run):
            fate = "void"
        trials = trials._replace(announce=lambda *_: None)
    return fate


def _broken_commit(head: Tree, breakage: "Breakage") -> str:
    blob = head.repo.git("hash-object", "-w", "--stdin", stdin=breakage.broken_source())
    entry = head.entries[breakage.path]._replace(id=blob)  # a script must stay executable
    return head.altered({breakage.path: entry}, "A mutant")


def _all_pass(tests: Sequence[Case], run: CheckResult) -> bool:
    """Where there are tests, the exit code may be a coverage limit's or a linter's."""
    if not tests:
        return run.passed
    passed = run.inventory.ids("pass").keys() - run.inventory.ids("fail").keys()
    return all(test.id in passed for test in tests)


def _noticed(tests: Sequence[Case], run: CheckResult, path: str) -> bool:
    if _all_pass(tests, run):
        return False
    if run.ended.cut:
        return True
    if not tests:
        return not _was_rejected(run, path)
    failed = [case for case in run.inventory.cases if case.outcome == "fail"]
    return any(is_part_of(case, test) for case in failed for test in tests)


def _was_rejected(run: CheckResult, path: str) -> bool:
    """Return whether the output of a check with no inventory says that no test had its turn."""
    output = strip_controls(ends_of(run.log, 1 << 16)[0])
    name = re.escape(path.rpartition("/")[2])
    raised_in_import = re.search(rf'File "(.*/)?{name}", line \d+, in <module>', output)
    return bool(raised_in_import or _REJECTED.search(output))
