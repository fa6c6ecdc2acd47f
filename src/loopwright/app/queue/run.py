"""Work through the queue: drive each ticket's run in a thread, a few at a time."""

import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.app.deliver.watch import watch
from loopwright.app.project import Project
from loopwright.app.queue.budget import Purse, Share
from loopwright.app.queue.listing import QUEUED, Listed, listed
from loopwright.app.queue.recipe import Recipe, recipe_of
from loopwright.app.queue.report import conflicts_among
from loopwright.app.queue.slots import Slots
from loopwright.app.queue.start_ticket import ratify_as_queued, start_ticket
from loopwright.app.run import resume
from loopwright.app.run.supervise import drive
from loopwright.app.run_note import remember
from loopwright.core.events import Entry, PiecePassed
from loopwright.core.shift import Halt, Limits, Shift, has_work_to_take, was_skipped
from loopwright.core.state import Run
from loopwright.errors import AgentUnready, LoopError
from loopwright.formats.text import escape_invalid_utf8, join_truncated
from loopwright.process.awake import kept_awake
from loopwright.store.runs import RunLog
from loopwright.store.shifts import Shifts
from loopwright.store.tickets import Ticket

DEFAULT_JOBS = 3
POLL = 0.25
# Tickets that begin together also check together, and must then check again alone.
STAGGER = 0.25
# How often it looks for new tickets and answered gates, and how often it stores its clock.
LOOK_EVERY, KEEP_EVERY = 1.0, 10.0
# A ticket that only waits for CI holds a thread, and no slot.
MAX_THREADS = 64


class Options(NamedTuple):
    jobs: int = DEFAULT_JOBS
    limits: Limits = Limits()
    opens_pulls: bool = False
    yes: bool = False


class Listeners(NamedTuple):
    hear: Callable[[Run, Entry], object]
    # Given a ticket's name and a sentence on it.
    say: Callable[[str, str], object]
    # Given a run that has gone as far as it can.
    rested: Callable[[Run], object]


def shift_to_work(shifts: Shifts, limits: Limits) -> Shift:
    """Return a new shift, or the one that was killed: a kill must not refill the budget."""
    last = shifts.last()
    return replace(last, limits=limits) if last and not last.has_ended else Shift(limits)


class QueueRunner:
    """The caller holds the queue's lease."""

    def __init__(
        self,
        project: Project,
        shifts: Shifts,
        options: Options,
        listeners: Listeners,
        interrupted: Callable[[], bool],
    ) -> None:
        self._project = project
        self._shifts = shifts
        self._options = options
        self._listeners = listeners
        self._interrupted = interrupted
        shift = shift_to_work(shifts, options.limits)
        earlier = [project.store.open(n).state for n in shift.spent_before if project.has(n)]
        self._purse = Purse(shift, earlier)
        self._slots = Slots(options.jobs)
        self._flying: dict[str, Future[None]] = {}
        self._logs: dict[str, RunLog] = {}
        self._recipes: dict[str, Recipe | None] = {}
        # Each was tried and came to rest at that cursor. Only a new event earns another try.
        self._resting: dict[str, int] = {}
        self._halt: tuple[Halt, str] = ("", "")
        self._is_closing = False
        self._news = threading.Event()
        self._next_start = 0.0

    def run(self) -> Shift:
        last = self._shifts.last()
        self._shifts.keep(self._purse.shift)
        for one in listed(self._project):
            if one.status in ("interrupted", "waiting"):
                self._purse.learn_limits(self._project.store.open(one.ticket.name).state)
        with kept_awake(), ThreadPoolExecutor(MAX_THREADS + self._options.jobs) as threads:
            try:
                self._work(threads)
            finally:
                self._is_closing = True
        halt, why = self._halt
        conflicts = conflicts_among(self._project)
        shift = replace(self._purse.shift, has_ended=True, halt=halt, why=why, conflicts=conflicts)
        if last and last.has_ended and not shift.spent_before and not halt:
            # It found nothing to do, and the report must still tell of the night before.
            self._shifts.keep(replace(last, halt="", why="", conflicts=conflicts))
        else:
            self._shifts.keep(shift)
        return shift

    def _work(self, threads: ThreadPoolExecutor) -> None:
        due: list[Listed] = []
        looked_at = kept_at = -LOOK_EVERY - KEEP_EVERY
        while True:
            now = time.monotonic()
            if self._reap() or now > looked_at + LOOK_EVERY or not self._flying:
                due = self._due()
                looked_at = now
            if now > kept_at + KEEP_EVERY:
                self._shifts.keep(self._purse.shift)
                kept_at = now
            self._pass_on_limits()
            self._note_why_to_halt(due)
            if not self._halt[0]:
                due = self._launch(due, threads)
            if self._flying:
                until_a_start = self._next_start - time.monotonic()
                self._news.wait(until_a_start if until_a_start > 0 else POLL)
                self._news.clear()
            elif due and not self._halt[0]:
                time.sleep(POLL)  # for a usage limit to reset
            else:
                return

    def _due(self) -> list[Listed]:
        """Return the tickets that could move now, those with work first."""
        everyone = listed(self._project)
        idle = [one for one in everyone if one.ticket.name not in self._flying]
        begun = [one for one in idle if self._can_go_on(one)]
        # Not one that is watched or is about to be, as its review may change it.
        settled = {one.ticket.name for one in idle if one.status == "passed" and one not in begun}
        queued = (one for one in idle if one.status == QUEUED)
        untried = [one for one in queued if one.ticket.name not in self._resting]
        awaited = {name for one in untried for name in one.ticket.after}
        stopped = {one.ticket.name for one in idle if one.status == "stopped"}
        settled.update(name for name in awaited & stopped if was_skipped(self._log(name).refresh()))
        return [*begun, *(one for one in untried if settled.issuperset(one.ticket.after))]

    def _can_go_on(self, one: Listed) -> bool:
        name = one.ticket.name
        if one.status not in ("proposed", "interrupted", "passed"):
            return False
        if one.status == "passed" and not self._options.opens_pulls:
            return False
        run, is_driven = self._log(name).snapshot()
        if is_driven or self._resting.get(name) == run.cursor or run.delivery.cleaned:
            return False
        return not run.passed or _is_to_be_watched(run)

    def _log(self, name: str) -> RunLog:
        if name not in self._logs:
            self._logs[name] = self._project.store.open(name)
        return self._logs[name]

    def _note_why_to_halt(self, due: list[Listed]) -> None:
        if self._halt[0]:
            return
        if self._is_stopped():
            self._halt = ("stopped", "It was stopped.")
        elif self._purse.seconds_left <= 0 and (due or self._flying):
            self._halt = ("budget", "The queue's time ran out.")
        elif not self._flying and due and not any(one.status == "passed" for one in due):
            self._halt = self._what_holds_up(due)

    def _what_holds_up(self, due: list[Listed]) -> tuple[Halt, str]:
        if out := self._purse.used_up():
            return "budget", f"The queue's {join_truncated(out)} ran out."
        free_at = min(self._free_at(one.ticket) for one in due)
        if free_at - time.time() > self._purse.seconds_left:
            reset = time.strftime("%Y-%m-%d %H:%M", time.localtime(free_at))
            return "budget", f"A usage limit lasts until {reset}, which is past the queue's time."
        return "", ""

    def _launch(self, due: list[Listed], threads: ThreadPoolExecutor) -> list[Listed]:
        """Start what there is room for, and return the rest."""
        self._purse.slots = min(self._options.jobs, len(due) + len(self._flying))
        left: list[Listed] = []
        for n, one in enumerate(due):
            only_watches = one.status == "passed"
            if len(self._flying) >= MAX_THREADS + self._options.jobs:
                return [*left, *due[n:]]
            may_build = self._slots.are_free and not self._halt[0] and self._purse.has_room()
            may_build = may_build and time.monotonic() >= self._next_start
            if only_watches or (may_build and self._free_at(one.ticket) <= time.time()):
                if not only_watches:
                    self._next_start = time.monotonic() + STAGGER
                    self._slots.take(one.ticket.name)
                future = threads.submit(self._see_to, one)
                future.add_done_callback(lambda _: self._news.set())
                self._flying[one.ticket.name] = future
            else:
                left.append(one)
        return left

    def _reap(self) -> bool:
        """Forget the tickets that have come to rest, and return whether there were any."""
        done = [name for name, future in self._flying.items() if future.done()]
        for name in done:
            self._flying.pop(name).result()
        return bool(done)

    def _pass_on_limits(self) -> None:
        for name in self._flying:
            log = self._logs.get(name)
            if log and self._slots.holds(name) and log.lease.fd is not None:
                self._tell_of_limits(log)

    def _tell_of_limits(self, log: RunLog) -> None:
        if self._purse.limits_new_to(log.state):
            with suppress(LoopError):  # it has just ended
                log.decide(self._purse.limits_new_to)

    def _free_at(self, ticket: Ticket) -> float:
        recipe = self._recipe(ticket.name)
        return self._purse.free_at(list(recipe.builder.choices)) if recipe else 0

    def _recipe(self, name: str) -> Recipe | None:
        if name not in self._recipes:
            self._recipes[name] = recipe_of(self._project.store.tickets, name)
        return self._recipes[name]

    def _is_stopped(self) -> bool:
        return self._is_closing or self._interrupted() or self._shifts.stop_sign.exists()

    def _should_stop(self) -> bool:
        return self._is_stopped() or self._purse.seconds_left <= 0

    def _see_to(self, one: Listed) -> None:
        """In a thread: take one ticket as far as it goes. Its failure holds up no other."""
        name = one.ticket.name
        # A connection of its own, or each run would wait while another folds or writes.
        project = Project(self._project.repo)
        try:
            recipe = recipe_of(project.store.tickets, name)
            if recipe and one.status == QUEUED:
                self._resting[name] = 0
                for remark in start_ticket(project, one.ticket, recipe):
                    self._listeners.say(name, remark)
            if recipe:
                self._attend(project, project.store.open(name), recipe)
        except (LoopError, OSError) as error:
            self._listeners.say(name, f"cannot go on: {error}")
            project.store.tickets.note_error(name, escape_invalid_utf8(str(error)))
            self._halt_for_a_lost_agent(error)
        finally:
            self._purse.leave(name)
            self._slots.give_back(name)

    def _make_way(self, run: Run, entry: Entry) -> None:
        """Let the next ticket begin while this one lands and tidies up, which takes no agent."""
        is_the_only_piece = isinstance(entry.event, PiecePassed) and len(run.pieces) == 1
        if run.passed or (is_the_only_piece and not run.metric_of(*run.pieces.values())):
            self._purse.leave(run.name)
            self._slots.give_back(run.name)
            self._news.set()

    def _halt_for_a_lost_agent(self, error: Exception) -> None:
        if isinstance(error, AgentUnready):
            self._halt = ("agent", str(error))

    def _attend(self, project: Project, log: RunLog, recipe: Recipe) -> None:
        name = log.state.name
        if not log.lease.take():  # a person has just resumed it
            return
        share = Share(self._purse, name)
        self._logs[name] = log
        is_short = False
        try:
            self._purse.enter(log.refresh())
            self._shifts.keep(self._purse.shift)
            log.listeners += [self._purse.hear, self._listeners.hear, self._make_way]
            project.store.tickets.note_error(name, "")
            ratify_as_queued(log, recipe)
            if not log.state.passed:
                resume.prepare(project, log, resume.Changes(), None)
                self._drive(project, log, recipe, share)
            if (
                self._options.opens_pulls
                and _is_to_be_watched(log.state)
                and not self._should_stop()
            ):
                watch(
                    project,
                    log,
                    lambda: self._drive(project, log, recipe, share),
                    self._should_stop,
                    lambda text: self._listeners.say(name, text),
                )
            is_short = not (log.state.ended or log.state.waiting)
            if not is_short:
                self._listeners.rested(log.state)
        finally:
            if not is_short:  # else it goes on when other runs give back what they did not spend
                self._resting[name] = log.state.cursor
            log.lease.release()
            remember(log, project.repo_of(log))

    def _drive(self, project: Project, log: RunLog, recipe: Recipe, share: Share) -> Run:
        name = log.state.name
        try:
            if not self._slots.wait_for(name, self._should_stop):
                return log.state
            self._tell_of_limits(log)
            yes = recipe.yes or self._options.yes
            return drive(project, log, _leave_it, self._should_stop, yes=yes, outer=share)
        except LoopError as error:
            self._halt_for_a_lost_agent(error)  # before another ticket can take the slot
            raise
        finally:
            self._purse.leave(name)
            self._slots.give_back(name)


def _leave_it(log: RunLog, interrupted: Callable[[], bool]) -> None:
    """An attendant that asks nobody: a gate holds up only its own ticket."""


def _is_to_be_watched(run: Run) -> bool:
    """A pull request that was left short of green gets another look in each shift."""
    watched = run.delivery.watched
    is_settled = watched and (watched.is_done or watched.outcome in ("closed", "stopped"))
    return has_work_to_take(run) and not is_settled
