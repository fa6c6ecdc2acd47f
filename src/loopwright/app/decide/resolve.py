"""Answer a gate."""

import time

from msgspec.structs import replace

from loopwright.app.decide.note import note_event
from loopwright.app.decide.piece import skip_events
from loopwright.core import events as e
from loopwright.core.budget import Amounts, limits_after
from loopwright.core.state import WHOLE, Gate, Run, require_resumable
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8
from loopwright.store.runs import RunLog


def resolve(
    log: RunLog,
    gate_id: str,
    answer: e.Answer,
    amounts: Amounts | None = None,
    note: str | None = None,
) -> Run:
    if all(gate.id != gate_id for gate in log.refresh().gates):
        gate_id = gate_id.strip().lower()

    def events(run: Run) -> list[e.Event]:
        if run.verified and not run.gates:
            require_resumable(run)
        require(bool(run.gates), f"run {run.name} has no gate.", "For another run, add --run NAME.")
        gate = next((gate for gate in run.open_gates if gate.id == gate_id), None)
        if gate is None or answer not in gate.answers:
            return [e.GateResolved(gate_id, answer)]  # the rules say what is wrong with it
        if answer == "skip":
            # Its own builder is gone, so a note is for those that go on.
            said = [note_event(note, None, to_lead=False)] if note and note.strip() else []
            return [e.GateResolved(gate_id, answer), *skip_events(run, gate.raised.piece_id), *said]
        notes = _notes(run, gate, answer, note)
        if answer == "stop":
            reason = f"A person stopped it at gate {gate_id}."
            return [*notes, e.GateResolved(gate_id, answer), e.RunStopped(reason, final=True)]
        notes += _clarified(run, gate, note or "")
        limits = limits_after(run, gate.raised, answer, amounts or Amounts(), now_for(log))
        return [*notes, e.GateResolved(gate_id, answer, limits)]

    return log.decide(events, "user")


def _notes(run: Run, gate: Gate, answer: e.Answer, note: str | None) -> list[e.Event]:
    raised = gate.raised
    if note is None:
        return []
    if not note.strip():
        require(
            raised.kind != "question" or answer != "continue",
            f"the answer is blank, and gate {gate.id} asks a question.",
            "Write an answer, if only to say that the choice is theirs.",
        )
        return []
    if raised.shared or raised.piece_id != WHOLE:
        return [note_event(note, None if raised.shared else raised.piece_id, to_lead=False)]
    to_lead = bool(run.drafts.requests) and raised.kind != "review"
    return [note_event(note, None, to_lead=to_lead)]


def questions_at(run: Run, gate: Gate) -> list[str]:
    """What the run's lead asks about the goal, if that is what the gate is."""
    return list(gate.raised.questions) if run.drafts.requests else []


def _clarified(run: Run, gate: Gate, answer: str) -> list[e.Event]:
    """The answers become part of the goal, so that every builder and critic has them."""
    if run.ratified or not answer.strip() or not (asked := questions_at(run, gate)):
        return []
    told = "\n".join(
        [
            *(question for question in asked if question not in answer),
            escape_invalid_utf8(answer).strip(),
        ]
    )
    seed = replace(
        run.drafts.seed, goal=f"{run.drafts.seed.goal or run.plan.goal}\n\nClarified:\n{told}"
    )
    return [e.DraftRequested("The person has clarified the goal.", seed)]


def now_for(log: RunLog) -> float:
    """The time, as the run's clock has it: that of a killed supervisor stands still."""
    clock = log.alive_until(log.state) or log.state.clock.running_since
    was_killed = log.state.driver.has_supervisor and not log.lease.held
    return clock if clock is not None and was_killed else time.time()
