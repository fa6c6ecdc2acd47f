"""Where attempts and checks are carried out. Nothing else differs between here and on workers."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol

from loopwright.checks.check import Checker
from loopwright.checks.runner import LocalChecker
from loopwright.engine.context import Context
from loopwright.engine.jobs import build as build_job
from loopwright.workspace.config import CancelToken


class Executor(Checker, Protocol):
    # Runs checks on the supervisor's own machine.
    here: LocalChecker

    def build(self, piece_id: str, halt: CancelToken) -> None:
        """Make an attempt, and record it."""


class Local(LocalChecker):
    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self._context = context
        self.here: LocalChecker = self

    def build(self, piece_id: str, halt: CancelToken) -> None:
        build_job.build(self._context, self, piece_id, halt)


@contextmanager
def executor_for(context: Context) -> Iterator[Executor]:
    if context.settings.workers is None:
        yield Local(context)
        return
    from loopwright.engine.workers.dispatch import Remote

    with Remote(context, context.settings.workers) as remote:
        yield remote
