"""Supervise a run in the foreground, and say how it ended."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress

from loopwright.app.deliver.diff import whole_difference
from loopwright.app.notifications import notifying
from loopwright.app.project import Project
from loopwright.app.run.supervise import await_answer, drive
from loopwright.app.run_note import remember
from loopwright.cli import ask, output
from loopwright.cli.attendant import Attendant
from loopwright.cli.decisions import show_decisions
from loopwright.cli.live import SHOW_CURSOR, View
from loopwright.cli.next_steps import show_next_steps
from loopwright.errors import Exit, LoopError
from loopwright.store.runs import RunLog
from loopwright.system import suspend_process
from loopwright.views.json import run_json
from loopwright.views.model import RunView
from loopwright.views.terminal import ending_rows

_EXITS = {
    "passed": Exit.DONE,
    "stopped": Exit.FAILED,
    "waiting": Exit.WAITING,
    "proposed": Exit.WAITING,
}
_SUSPENDED = (
    b"\nSuspended. Agents and checks that are running go on, and no limit holds them until `fg` or"
    b" `bg`. To stop them, type `fg` and press Ctrl-C.\n"
)


def in_foreground(
    project: Project,
    log: RunLog,
    *,
    wait: bool,
    yes: bool = False,
    asks: bool = True,
    ending: Callable[[Project, RunLog], Exit] | None = None,
) -> Exit:
    """The caller holds the run's lease.

    Without `asks`, a gate ends it even at a terminal. `ending` takes the place of `conclude`.
    """
    ending = ending or conclude
    view = View(log)

    with interrupts() as interrupted, suspensions(log), notified(log, yes=yes):
        attendant = Attendant(log, view, interrupted, yes=yes)

        def attend(log: RunLog, interrupted: Callable[[], bool]) -> None:
            if ask.can_ask():
                attendant.wait()
            elif wait:
                with view.paused():
                    show_decisions(log.state)
                    show_next_steps(project, log.state, True)
                await_answer(log, interrupted)

        view.start()
        try:
            with attendant if asks else nullcontext():
                drive(project, log, attend, interrupted, yes=yes, killed_by=interrupted.killed_by)
        except LoopError as error:
            view.stop()
            log.lease.release()
            with suppress(LoopError):
                ending(project, log)
            return output.fail(error)
        finally:
            view.stop()
            log.lease.release()
        code = ending(project, log)
    return Exit.INTERRUPTED if interrupted() and not log.state.ended else code


def notified(log: RunLog, *, yes: bool) -> AbstractContextManager[None]:
    def ring() -> None:
        if sys.stderr.isatty():
            output.write(sys.stderr, "\a")

    return notifying(log, ring, lambda fault: output.rows([("Warning", fault)]), yes=yes)


def conclude(project: Project, log: RunLog) -> Exit:
    return show_ending(project, log, as_json=output.Mode.json)


def show_ending(
    project: Project, log: RunLog, *, as_json: bool = False, suggests: bool = True
) -> Exit:
    run = log.state
    supervised = log.lease.held or not log.state.driver.has_supervisor
    changes = None
    if not supervised:
        remember(log, project.repo_of(log))
    if run.started and run.ratified and not supervised and not run.delivery.cleaned:
        changes = whole_difference(project, log).files
        output.say()
    view = RunView(run, supervised)
    output.headline(view.headline)
    if changes is not None:
        output.rows(ending_rows(view, changes))
        if (left := log.folder / "left").exists():
            output.rows([("Left", f"ignored files that the builder made are in {left}")])
    show_decisions(run)
    if suggests:
        show_next_steps(project, run, supervised)
    if as_json:
        output.json(run_json(run, supervised))
    return _EXITS.get(view.status, Exit.INTERRUPTED)


def acknowledge(project: Project, log: RunLog, text: str) -> None:
    """Confirm a decision, and say what to type next, as it starts nothing by itself."""
    run, supervised = log.snapshot()
    output.say(text)
    show_next_steps(project, run, supervised)
    if output.Mode.json:
        output.json(run_json(run, supervised))


class Interrupts:
    """The signals that have come. Call it to learn whether any has."""

    def __init__(self) -> None:
        self.received: list[int] = []

    def __call__(self) -> bool:
        return bool(self.received)

    def killed_by(self) -> str:
        """Return the name of the first, or nothing if that was a person's Ctrl-C."""
        if not self.received or self.received[0] == signal.SIGINT:
            return ""
        return signal.Signals(self.received[0]).name


@contextmanager
def interrupts() -> Iterator[Interrupts]:
    """Catch signals, and yield a function that says whether one has come.

    The first asks for a clean stop. At the second we exit, and the shims do the rest.
    """
    interrupted = Interrupts()
    received = interrupted.received

    def handle(number: int, _: object) -> None:
        with suppress(OSError):
            # A terminal that closes sends more than one hang-up.
            if received and number != signal.SIGHUP:
                os.write(2, SHOW_CURSOR if os.isatty(2) else b"")
                os._exit(Exit.INTERRUPTED)
            received.append(number)
            os.write(2, b"\nStopping, and saving the work. Press Ctrl-C again to force it.\n")

    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) is not signal.SIG_IGN:  # as under nohup
        numbers.append(signal.SIGHUP)
    before = {number: signal.signal(number, handle) for number in numbers}
    try:
        yield interrupted
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)


@contextmanager
def suspensions(log: RunLog) -> Iterator[None]:
    """At Ctrl-Z, give the cursor back and say what goes on, before the process stops."""

    def suspend() -> None:
        # Between two writes, or every other `loop` would wait for the store.
        with log.between_writes():
            with suppress(OSError):
                os.write(2, (SHOW_CURSOR if os.isatty(2) else b"") + _SUSPENDED)
            suspend_process()
        ask.continued.set()

    # From a thread, as the signal may come in the middle of this thread's own write.
    before = signal.signal(signal.SIGTSTP, lambda *_: threading.Thread(target=suspend).start())
    try:
        yield
    finally:
        signal.signal(signal.SIGTSTP, before)
