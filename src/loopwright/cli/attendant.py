"""Put a run's questions to the person at the terminal, while the rest of the run goes on."""

import os
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self

from loopwright.cli import ask
from loopwright.cli.live import View
from loopwright.core.events import PlanProposed
from loopwright.core.state import Gate
from loopwright.store.runs import RunLog

POLL = 0.05
Question = PlanProposed | Gate


class Attendant:
    """It asks from a thread of its own. `yes` leaves the first plan to be ratified unasked."""

    def __init__(
        self, log: RunLog, view: View, interrupted: Callable[[], bool], *, yes: bool
    ) -> None:
        self._log = log
        self._view = view
        self._interrupted = interrupted
        self._yes = yes
        self._is_over = False
        # What was left for later, each with whether all else waited then too.
        self._put_off: list[tuple[Question, bool]] = []
        self._thread = ThreadPoolExecutor(1)
        self._serving: Future[None] | None = None

    def __enter__(self) -> Self:
        if os.isatty(0):
            self._serving = self._thread.submit(self._serve)
        return self

    def __exit__(self, *_: object) -> None:
        self._is_over = True
        self._thread.shutdown()

    def wait(self) -> None:
        """Return when the run can move again, or when nothing is left to ask."""
        while self._serving and not self._should_stop() and self._log.refresh().waiting:
            if self._serving.done():
                return self._serving.result()
            if self._next_question() is None:
                break
            time.sleep(POLL)
        return None

    def _should_stop(self) -> bool:
        return self._is_over or self._interrupted()

    def _next_question(self) -> Question | None:
        run = self._log.state
        if run.ended:
            return None
        questions: list[Question] = [*run.open_gates]
        if run.drafts.pending and (run.ratified or not self._yes):
            questions.insert(0, run.drafts.pending)
        # What was put off while work went on is asked once more, when nothing else can move.
        done = [question for question, waited in self._put_off if waited or not run.waiting]
        due = next((question for question in questions if question not in done), None)
        return due if due and ask.can_ask() else None

    def _serve(self) -> None:
        while not self._should_stop():
            if (question := self._next_question()) is None:
                time.sleep(POLL)
                continue
            with self._view.paused():
                if isinstance(question, Gate):
                    ask.ask_about_gate(self._log, question, self._should_stop)
                else:
                    ask.ask_about_the_plan(self._log, question, self._should_stop)
            self._put_off.append((question, self._log.state.waiting))
