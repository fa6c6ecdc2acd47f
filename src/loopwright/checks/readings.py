"""Take readings of a metric: its command runs alone, in a tree that is clean each time."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from msgspec.structs import replace

from loopwright.checks.check import Check, Checker, Runner
from loopwright.core.plan import Criterion
from loopwright.formats.numbers import Reading, read_number
from loopwright.workspace.run_setup import SetupFailed

# The number is at the end of the output, or a pattern finds it within so much of the end.
READ_BYTES = 1 << 20


class NoReading(Exception):
    """`detail` reads on from "The command"."""

    def __init__(self, detail: str, log: Path) -> None:
        super().__init__(detail)
        self.detail = detail
        self.log = log


class Gauge:
    """Reads one criterion on one commit. Its tree is made for the first reading."""

    def __init__(self, runner: Callable[[Check], Runner], criterion: Criterion, log: Path) -> None:
        self._open_runner = runner
        self._runner: Runner | None = None
        self._check = Check(replace(criterion, exclusive=True))
        self._pattern = criterion.metric.pattern if criterion.metric else ""
        self._log = log
        self.last: Reading | None = None

    def read(self, unit: str | None) -> float:
        """Return a reading in that unit. With None it is in the unit of the first one."""
        self._log.unlink(missing_ok=True)
        try:
            self._runner = self._runner or self._open_runner(self._check)
            checked = self._runner(self._check, self._log)
        except SetupFailed as error:
            raise NoReading(error.detail, error.log) from error
        if not checked.passed:
            raise NoReading(checked.detail, self._log)
        try:
            reading = read_number(_end_of(self._log), self._pattern)
        except ValueError as error:
            raise NoReading(str(error), self._log) from error
        if unit is None:
            unit = (self.last or reading).unit
        self.last = Reading(reading.in_unit(unit), unit, reading.line)
        return self.last.value


@contextmanager
def gauge(
    checker: Checker, criterion: Criterion, commit: str, log: Path, halted: Callable[[], bool]
) -> Iterator[Gauge]:
    with ExitStack() as stack:
        yield Gauge(
            lambda check: stack.enter_context(checker.checking(commit, [check], halted)),
            criterion,
            log,
        )


def _end_of(log: Path) -> str:
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - READ_BYTES))
        return file.read().decode(errors="replace")
