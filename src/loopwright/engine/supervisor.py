"""The main loop: fold, schedule, perform, append."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import assert_never

from loopwright.core import actions as a
from loopwright.core import races, schedule
from loopwright.core.admit import TooLate
from loopwright.core.budget import exhausted_shared
from loopwright.core.events import AgentStatus, Entry, Event, RunPaused, RunResumed
from loopwright.core.state import Run
from loopwright.engine.context import Context
from loopwright.engine.executors import Executor, executor_for
from loopwright.engine.footing import find_footing, restack
from loopwright.engine.jobs import (
    build,
    check,
    compare,
    critique,
    draft,
    guard,
    land,
    measure,
    race,
)
from loopwright.engine.piece_moves import discard, move_to_its_base
from loopwright.engine.recovery import recover
from loopwright.errors import HiddenCheckUnready, LoopError
from loopwright.formats.text import escape_invalid_utf8
from loopwright.store.runs import HEARTBEAT
from loopwright.workspace.config import CancelToken, Halted
from loopwright.workspace.shared_setups import SharedSetups

# How soon another process's event, a timer or an interrupt is noticed.
POLL = 0.05
# The same, once nothing has happened for a while: agents work for minutes.
IDLE_POLL, IDLE_AFTER = 0.25, 1.0
MAX_THREADS = 256


def supervise(
    context: Context, interrupted: Callable[[], bool], killed_by: Callable[[], str]
) -> Run:
    """Work until the run ends, waits for a person or is interrupted. Needs the run's lease."""
    log = context.log
    recover(context)
    # First of all: any other event would charge the time since a supervisor was killed.
    log.append(RunResumed(is_timed=True))
    context.has_recovered = True
    context.setups = SharedSetups(context.trees) if context.settings.reuses else None
    next_beat = 0.0
    try:
        if not context.settings.workers:
            context.record_confinement(context.confinement)
        with executor_for(context) as executor, Jobs(context, executor) as jobs:
            while not interrupted():
                jobs.reap()
                log.write_steps()
                now = log.now()
                run = log.refresh()
                if time.monotonic() >= next_beat:
                    log.lease.beat(run.elapsed(now))
                    next_beat = time.monotonic() + HEARTBEAT
                if run.ended or run.waiting:
                    break
                if not jobs.is_due:
                    jobs.wait()
                    continue
                actions = schedule.schedule(run, now)
                if context.outer_budget.is_used_up():
                    actions = schedule.without_spending(run, actions)
                    jobs.halt_leads_and_critics()
                    if not actions and jobs.is_idle:
                        break
                if any(isinstance(action, a.Append) for action in actions):
                    log.decide(_conclusions)
                else:
                    jobs.perform(actions, run, now)
                    jobs.wait()
    except Exception as error:
        # The first error is the one to report, and the next supervisor can also recover.
        with suppress(LoopError, OSError):
            recover(context)
        with suppress(LoopError, OSError):
            is_hidden = isinstance(error, HiddenCheckUnready)
            log.append(RunPaused(escape_invalid_utf8(str(error) or repr(error)), is_hidden))
        raise
    return log.append(RunPaused(killed_by=killed_by()))


def _conclusions(run: Run) -> list[Event]:
    """Drawn again inside the store's transaction, so that they cannot be stale."""
    return [one.event for one in schedule.schedule(run, time.time()) if isinstance(one, a.Append)]


class Jobs:
    """The jobs in flight, a thread each. Leaving the block halts them and waits for them."""

    def __init__(self, context: Context, executor: Executor) -> None:
        self._context = context
        self._executor = executor
        self._threads = ThreadPoolExecutor(MAX_THREADS)
        self._flying: dict[a.Job, tuple[Future[None], CancelToken]] = {}
        self._news = threading.Event()
        self._busy_until = 0.0
        self._performed_at = 0.0

    def __enter__(self) -> "Jobs":
        self._context.log.listeners.append(self._hear)
        return self

    def __exit__(self, failing: object, error: object, traceback: object) -> None:
        self._context.log.listeners.remove(self._hear)
        for _, halt in self._flying.values():
            halt.request()
        self._threads.shutdown()
        if not failing:
            self.reap()

    def perform(self, actions: list[a.Action], run: Run, now: float) -> None:
        self._performed_at = time.monotonic()
        if exhausted_shared(run, now, waits=False):
            self.halt_leads_and_critics()
        decided = (run.pieces[one.piece_id] for one in actions if isinstance(one, a.Decide))
        racers = {racer.key for piece in decided for racer in piece.racers}
        for job, (_, halt) in self._flying.items():
            if job.piece_id in racers or schedule.is_overtaken(run, job):
                halt.request()
        for action in actions:
            if isinstance(action, a.StopBuilder):
                if flight := self._flying.get(a.Build(action.piece_id)):
                    flight[1].over_budget = action.over_budget
                    flight[1].request()
            elif not isinstance(action, a.Append) and action not in self._flying:
                halt = CancelToken()
                future = self._threads.submit(self._work, action, halt)
                future.add_done_callback(self._wake)
                self._flying[action] = (future, halt)

    @property
    def is_idle(self) -> bool:
        return not self._flying

    @property
    def is_due(self) -> bool:
        """Whether to schedule. With no news, only a timer can have run out."""
        now = time.monotonic()
        has_news = self._news.is_set() or self._performed_at < self._busy_until
        return has_news or now >= self._performed_at + IDLE_AFTER

    def halt_leads_and_critics(self) -> None:
        for job, (_, halt) in self._flying.items():
            if isinstance(job, a.Critique | a.Compare | a.Draft):
                halt.over_budget = True
                halt.request()

    def wait(self) -> None:
        if self._news.wait(POLL if time.monotonic() < self._busy_until else IDLE_POLL):
            self._busy_until = time.monotonic() + IDLE_AFTER
        self._news.clear()

    def reap(self) -> None:
        """Forget the jobs that are done. Raises the error of one that failed."""
        for job in [job for job, (future, _) in self._flying.items() if future.done()]:
            with suppress(Halted, TooLate):
                self._flying.pop(job)[0].result()

    def _hear(self, _: Run, entry: Entry) -> None:
        if not isinstance(entry.event, AgentStatus):
            self._wake()

    def _wake(self, *_: object) -> None:
        self._news.set()

    def _work(self, job: a.Job, halt: CancelToken) -> None:
        match job:
            case a.Prepare():
                find_footing(self._context, job.piece_id)
                build.prepare(self._context, job.piece_id, halt)
            case a.Build():
                self._build(job.piece_id, halt)
            case a.Judge():
                check.judge(self._context, self._executor, job.piece_id, halt)
            case a.Guard():
                guard.guard(self._context, self._executor, job.piece_id, halt)
            case a.Critique():
                critique.critique(self._context, job.piece_id, halt)
            case a.Measure():
                measure.measure(self._context, self._executor.here, job.piece_id, halt)
            case a.Compare():
                compare.compare(self._context, job.piece_id, job.racers, halt)
            case a.Decide():
                race.decide(self._context, job.piece_id, job.winner)
            case a.Discard():
                discard(self._context, job.piece_id, is_fresh_start=job.is_fresh_start)
            case a.Draft():
                draft.draft(self._context, halt)
            case a.Land():
                land.land_passed(self._context, self._executor, halt)
            case a.Restack():
                restack(self._context, job.piece_id)
            case _:
                assert_never(job)

    def _build(self, key: str, halt: CancelToken) -> None:
        context = self._context
        with context.tree_lock(key):
            if not context.run.piece(key).racer:
                find_footing(context, key)
                move_to_its_base(context, key)
            if races.is_due(context.run, context.run.piece(key)):
                race.start_race(context, key)
            elif not halt():
                self._executor.build(key, halt)
