"""Ask the person at the terminal."""

import os
import select
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

import click

from loopwright.app.caller_identity import why_not_a_person
from loopwright.app.decide import ratify, resolve
from loopwright.app.decide.revise import from_text
from loopwright.app.run.choose_agents import Picker
from loopwright.cli import output
from loopwright.core.budget import Amounts
from loopwright.core.events import PlanProposed
from loopwright.core.state import Gate, Run
from loopwright.errors import Refused
from loopwright.formats.amounts import parse_cost_limit, parse_count, parse_seconds
from loopwright.project.files import read_text
from loopwright.store.runs import RunLog
from loopwright.system import (
    discard_typed_input,
)
from loopwright.views import plan
from loopwright.views.revisions import proposal
from loopwright.views.terminal import gate_text

POLL = 0.1
LATER = "later"
OFFER_SECONDS = 10
# A line that was typed at an offer, and was no answer to it.
_typed_ahead: list[str] = []
# Set when the process goes on after Ctrl-Z, as the shell has written over any prompt.
continued = threading.Event()
_AMOUNTS: dict[str, Callable[[str], float]] = {
    "attempts": parse_count,
    "tokens": parse_count,
    "cost": parse_cost_limit,
    "time": parse_seconds,
}

_MEANINGS = {
    "continue": "go on, with more of whatever has run out",
    "adjust": "set new limits on attempts, tokens, cost or time, and go on",
    "approve": "let it through",
    "reject": "send it back to the builder",
    "stop": "end the run for good, and keep its work",
    "skip": "go on without this piece",
    "fresh": "start clean from the head",
}


class Unanswered(Exception):
    """The input ended, or the question went away."""


def can_ask() -> bool:
    with suppress(OSError):
        if os.tcgetpgrp(0) != os.getpgrp():
            return False  # a background job that read the terminal would be suspended
    return why_not_a_person() is None


def picker() -> Picker | None:
    return _pick if os.isatty(0) and can_ask() else None


def asker() -> Callable[[str], str] | None:
    def ask(question: str) -> str:
        with suppress(Unanswered):
            return _read(question, lambda: False)
        return ""

    return ask if os.isatty(0) and can_ask() else None


def _pick(names: Sequence[str]) -> str:
    _tell("Several agents are ready:")
    for number, name in enumerate(names, 1):
        _tell(f"  {number}. {name}")
    choices = {"": names[0], **{str(n): name for n, name in enumerate(names, 1)}}
    while True:
        try:
            reply = _read("Which one should build? [1] ", lambda: False).lower()
        except Unanswered:
            raise Refused("no agent was chosen.", "Name one with --agent.") from None
        if (name := choices.get(reply, reply)) in names:
            return name


def offer(question: str) -> bool:
    """Silence is a no, so that a run that is left alone still starts."""
    deadline = time.monotonic() + OFFER_SECONDS
    with suppress(Unanswered):
        reply = _read(f"{question} [y/N] ", lambda: time.monotonic() > deadline)
        if reply.lower() not in ("y", "yes", "n", "no", ""):
            _typed_ahead.append(reply)
        return reply.lower() in ("y", "yes")
    return False


def ratifier() -> Callable[[Sequence[str]], bool] | None:
    def ratify_commands(commands: Sequence[str]) -> bool:
        output.say("These tickets would run what you have not ratified:")
        output.rows(("", command) for command in commands)
        with suppress(Unanswered):
            return _read("Ratify that for them? [y/N] ", lambda: False).lower() in ("y", "yes")
        return False

    return ratify_commands if os.isatty(0) and can_ask() else None


def ask_about_the_plan(log: RunLog, pending: PlanProposed, interrupted: Callable[[], bool]) -> None:
    """Return when that revision is settled, here or elsewhere, or is left for later."""

    def moot() -> bool:
        return interrupted() or log.refresh().drafts.pending != pending or log.state.ended

    keep = ["keep"] if log.state.ratified else []
    choices = ["ratify", "edit", "decline", *keep, LATER]
    output.rows(proposal(log.state))
    if keep:
        _tell("`keep` keeps the bar as it is, and asks for no other revision.")
    with suppress(Unanswered):
        while not moot():
            reply = _read(f"{', '.join(choices[:-1])} or {LATER}? ", moot).lower()
            try:
                match next((word for word in choices if reply and word.startswith(reply)), ""):
                    case "ratify":
                        ratify.ratify(log, pending.revision)
                    case "edit":
                        log.append(edited_plan(log, log.state), origin="user")
                    case "decline":
                        ratify.decline(log, _read("Why? ", moot), pending.revision)
                    case "keep":
                        ratify.keep_the_bar(log)
                    case "later":
                        return
            except Refused as error:
                _tell(str(error))


def edited_plan(log: RunLog, run: Run) -> PlanProposed:
    """Open the latest plan in an editor. What was typed is kept in the run's folder."""
    file = log.folder / f"plan-{len(run.drafts.proposals) + 1}.json"
    if not file.exists():
        file.write_text(plan.as_text(run), encoding="utf-8")
    try:
        click.edit(filename=str(file))
        return from_text(run, read_text(file, "the plan"))
    except (Refused, click.ClickException) as error:
        raise Refused(
            str(error), f"Your text is kept in {file}. Edit again to go on from it."
        ) from error


def ask_about_gate(log: RunLog, gate: Gate, interrupted: Callable[[], bool]) -> None:
    """Return when it is answered, here or elsewhere, or is left for later."""

    def moot() -> bool:
        return interrupted() or gate not in log.refresh().open_gates or log.state.ended

    questions = resolve.questions_at(log.state, gate)
    opening = "The lead has questions. Press Enter to skip one." if questions else gate_text(gate)
    _tell(f"\n{opening}\n")
    # What was typed before the question is no answer to it.
    _typed_ahead.clear()
    discard_typed_input()
    with suppress(Unanswered):
        replies = [(text, _read(f"{text}\n> ", moot)) for text in questions]
        if note := "\n".join(f"{text}\n{reply}" for text, reply in replies if reply):
            with suppress(Refused):  # it was answered elsewhere
                resolve.resolve(log, gate.id, "continue", note=note)
            return
        while not _answer(log, gate, moot):
            pass


def _answer(log: RunLog, gate: Gate, moot: Callable[[], bool]) -> bool:
    is_a_builders_question = gate.raised.kind == "question" and bool(gate.raised.piece_id)
    opening = "Type an answer, or: " if is_a_builders_question else ""
    typed = _read(f"{opening}{', '.join(gate.answers)} or {LATER}? ", moot)
    reply = typed.lower()
    if reply and LATER.startswith(reply):
        return True
    answer = next((answer for answer in gate.answers if reply and answer.startswith(reply)), None)
    note = None
    if answer is None and typed and is_a_builders_question:
        answer = "continue"
        note = typed
    if answer is None:
        _tell("\n".join(f"  {word}: {_meaning(gate, word)}" for word in gate.answers))
        return False
    try:
        amounts = _limits(moot) if answer == "adjust" else None
        if answer == "continue" and is_a_builders_question:
            note = note or _read("Your answer, in a note for the builder: ", moot)
        elif answer not in ("stop", "approve", "skip"):
            note = _read("A note for the builder (Enter for none): ", moot) or None
        resolve.resolve(log, gate.id, answer, amounts, note)
    except (Refused, ValueError) as error:
        _tell(str(error))
        return False
    return True


def _meaning(gate: Gate, answer: str) -> str:
    if answer == "approve" and gate.raised.offers_the_best:
        return "take the best so far"
    return _MEANINGS[answer]


def _limits(moot: Callable[[], bool]) -> Amounts:
    replies = {name: _read(f"New limit on {name} (Enter to keep): ", moot) for name in _AMOUNTS}
    return Amounts(**{name: _AMOUNTS[name](reply) for name, reply in replies.items() if reply})  # type: ignore[arg-type]


def _read(prompt: str, moot: Callable[[], bool]) -> str:
    continued.clear()
    _tell(prompt, end="")
    if _typed_ahead:
        return _typed_ahead.pop()
    while not moot():
        if continued.is_set():
            continued.clear()
            _tell(f"\n{prompt}", end="")
        if select.select([0], [], [], POLL)[0]:
            with suppress(OSError):
                if line := os.read(0, 1 << 16):
                    return line.decode(errors="replace").strip()
            break
    _tell("")
    raise Unanswered


def _tell(text: str, end: str = "\n") -> None:
    """Where the person is looking, even if stdout goes to a file."""
    stream = output.words() if output.words().isatty() else sys.stderr
    output.write(stream, output.styled(text) + end)
