"""Have the guard run the base's tests on the new source while a slow check is still running."""

from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

from loopwright.checks.check import Check, Checker, inventory_at, is_slow
from loopwright.checks.trials import Finished, Result, Trials
from loopwright.checks.weakening import ChangeGuard
from loopwright.core import events as e
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion
from loopwright.engine.context import Context
from loopwright.engine.incoming import as_guarded
from loopwright.errors import LoopError
from loopwright.workspace.config import Halted


@contextmanager
def rerun_beside(
    context: Context,
    checker: Checker,
    piece: Piece,
    checks: list[Check],
    halted: Callable[[], bool],
) -> Iterator[None]:
    """Run it during the block, and leave the results for `finished_early`.

    It is given up once a check has failed, since only a green is examined.
    """
    results = list(_expected_results(context, checks))
    if piece.candidate is None or piece.is_red or not results:
        yield
        return
    work = as_guarded(piece, piece.candidate)
    n = len(piece.attempts)
    is_abandoned = False

    def is_over() -> bool:
        attempt = context.run.piece(piece.key).last
        return is_abandoned or halted() or attempt is None or bool(attempt.failures)

    def announce(purpose: str, criterion: Criterion, log: str) -> None:
        context.log.append(e.GuardStarted(piece.key, n, criterion.id, purpose, log))

    def rerun() -> Finished:
        # The guard will meet any such error itself, and knows what to make of it.
        with suppress(Halted, LoopError):
            trials = Trials(context, checker, is_over, announce)
            return ChangeGuard(trials).rerun_early(work.onto, work.commit, results)
        return {}

    with ThreadPoolExecutor(1) as thread:
        context.early_reruns[piece.key] = thread.submit(rerun)
        try:
            yield
        except BaseException:
            is_abandoned = True
            raise


def finished_early(context: Context, piece: Piece) -> Finished:
    """Wait for what `rerun_beside` began, and return it. It is handed over only once."""
    future = context.early_reruns.pop(piece.key, None)
    return future.result() if future else {}


def _expected_results(context: Context, checks: list[Check]) -> Iterator[Result]:
    """Yield, for each slow check that bears company, a pass that is otherwise like the base's."""
    on_the_base = {verdict.criterion: verdict for verdict in context.run.baseline.verdicts}
    for check in checks:
        base = on_the_base.get(check.criterion.id)
        if base is None or not is_slow(base.seconds):
            continue
        if base.used_a_server or context.is_exclusive(check.criterion):
            continue
        tests = inventory_at(context.logs / base.log)
        yield Result(check.criterion, base.passed, tests, True, tests, check.excused, base.seconds)
