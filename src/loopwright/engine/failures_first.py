"""Run just the tests that failed last time, to spare a slow check if they still do.

A test may need another to run before it, and so fail alone whatever the work. A failure counts
only if those tests, alone, fail as they did in the whole check, and now fail at the same lines.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from loopwright.checks.check import Check, Checker, CheckResult, inventory_at, is_slow
from loopwright.checks.failure_signs import complaints, failing_lines
from loopwright.checks.proof import with_enclosing_tests
from loopwright.core import stacks
from loopwright.core.fingerprint import fingerprint
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict
from loopwright.engine.context import Context
from loopwright.git.trees import Tree
from loopwright.guard.inventory import Inventory
from loopwright.process.output import ends_of
from loopwright.store.home import write_whole
from loopwright.workspace.run_setup import SetupFailed

READ_BYTES = 1 << 22
# Tests that take this share of the whole check's time, and over so many seconds, spare too little.
POOR_SHARE, POOR_SECONDS = 0.75, 5.0
# Records that a run starts, and returns its log. It is given the commit, if that is an earlier one.
Begin = Callable[[str], Path]


class Alone(msgspec.Struct, frozen=True):
    """How a whole check's failed tests came out by themselves, on the same commit."""

    fails_alike: bool
    fingerprint: str
    lines: frozenset[tuple[str, str]]


class FailuresFirst:
    """For one check of a piece's candidate."""

    def __init__(
        self,
        context: Context,
        checker: Checker,
        halted: Callable[[], bool],
        check: Check,
        whole: Verdict,
    ) -> None:
        """`whole` is the verdict of the last whole check before this candidate."""
        self._context = context
        self._checker = checker
        self._halted = halted
        self._whole = whole
        self._log = context.logs / whole.log
        self._record = self._log.with_name("alone.json")
        self._inventory = inventory_at(self._log)
        self._wanted = set(whole.failed).difference(check.excused or ())
        self._tests = [case for case in self._inventory.cases if case.id in self._wanted]
        self._check = check._replace(only=tuple(with_enclosing_tests(self._tests, self._inventory)))

    @property
    def is_worth_trying(self) -> bool:
        criterion = self._check.criterion
        if criterion.report or criterion.id in self._context.always_whole:
            return False
        if not self._tests or not all(case.names for case in self._tests):
            return False  # the runner cannot be told to run just those
        alone = self._recorded()
        is_a_part = len(self._check.only) < _tests_run(self._inventory)
        return is_slow(self._whole.seconds) and is_a_part and (alone is None or alone.fails_alike)

    def failure(self, commit: str, begin: Begin) -> CheckResult | None:
        """Return the result if they still fail. With None, the whole check must speak."""
        checked = self._run(commit, lambda: begin(""))
        if self._spares_little(checked):
            self._context.always_whole.add(self._check.criterion.id)
            return None
        failed = set(checked.failed).difference(checked.excused)
        if checked.passed or checked.ended.cut or not failed or not failed <= self._wanted:
            return None
        try:
            alone = self._recorded() or self._try_alone(begin)
        except SetupFailed:  # of the earlier commit, so it is no verdict on this one
            return None
        has_moved_on = not self._lines(checked.log, commit) <= alone.lines
        return checked if alone.fails_alike and not has_moved_on else None

    def is_a_repeat(self, checked: CheckResult) -> bool:
        """Whether they fail just as they did on the commit of the whole check."""
        alone = self._recorded()
        return alone is not None and alone.fingerprint == fingerprint(_output(checked.log))

    def _run(self, commit: str, begin: Callable[[], Path]) -> CheckResult:
        with self._checker.checking(commit, [self._check], self._halted) as runner:
            return runner(self._check, begin())

    def _spares_little(self, checked: CheckResult) -> bool:
        ran_all = _tests_run(checked.inventory) >= _tests_run(self._inventory)
        limit = max(self._whole.seconds * POOR_SHARE, POOR_SECONDS)
        return ran_all or checked.ended.seconds > limit

    def _try_alone(self, begin: Begin) -> Alone:
        commit = self._whole.commit
        checked = self._run(commit, lambda: begin(commit))
        output = _output(checked.log)
        lines = self._lines(checked.log, commit)
        fails_alike = (
            self._wanted == set(checked.failed).difference(checked.excused)
            and complaints(output) <= complaints(_output(self._log))
            and lines <= self._lines(self._log, commit)
        )
        alone = Alone(fails_alike, fingerprint(output), frozenset(lines))
        write_whole(self._record, msgspec.json.encode(alone))
        return alone

    def _recorded(self) -> Alone | None:
        with suppress(OSError, ValueError):
            return msgspec.json.decode(self._record.read_bytes(), type=Alone)
        return None

    def _lines(self, log: Path, commit: str) -> set[tuple[str, str]]:
        files = {case.file for case in self._tests}
        return failing_lines(_output(log), Tree(self._context.repo, commit), files)


def may_run_failures_first(run: Run, piece: Piece) -> bool:
    """Not where all that fails must be known, or where a failure would go to a person."""
    if piece.is_red or piece.racer or run.metric_of(piece) or not run.driver.has_supervisor:
        return False
    attempt = piece.current
    was_widened = any(verdict.is_partial for verdict in attempt.superseded)
    return not (was_widened or attempt.is_a_persons or piece.used >= piece.granted)


def last_whole_verdict(run: Run, piece: Piece, criterion: Criterion) -> Verdict | None:
    """Return the latest of the whole check on what led to the piece's candidate."""
    ours = (v for v in _verdicts_before(run, piece) if v.criterion == criterion.id)
    return next((v for v in ours if not v.is_partial and v.log and run.is_current(v)), None)


def _verdicts_before(run: Run, piece: Piece) -> Iterator[Verdict]:
    """Yield the latest first."""
    for attempt in reversed(piece.attempts[:-1]):
        yield from attempt.returned.verdicts if attempt.returned else ()
        yield from attempt.verdicts
    yield from piece.repairs
    for lower in reversed(stacks.under(run, piece)):
        yield from lower.last.verdicts if lower.last else ()
    yield from run.on_head
    yield from run.baseline.verdicts


def _tests_run(inventory: Inventory) -> int:
    return sum(case.outcome != "skip" for case in inventory.cases)


def _output(log: Path) -> str:
    return ends_of(log, READ_BYTES)[0]
