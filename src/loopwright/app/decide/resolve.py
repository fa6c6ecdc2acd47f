"""Answer a gate."""

import time

from msgspec.structs import replace

from loopwright.app.decide.note import note_event
from loopwright.core import events as e
from loopwright.core.budget import Amounts, limits_after
from loopwright.core.state import Gate, Run
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8
from loopwright.store.runs import RunLog


def resolve(
    log: RunLog, gate_id: str, answer: e.Answer, amounts: Amounts | None = None, note: str = ""
) -> Run:
    if all(gate.id != gate_id for gate in log.refresh().gates):
        gate_id = gate_id.strip().lower()

    def events(run: Run) -> list[e.Event]:
        require(bool(run.gates), f"run {run.name} has no gate.", "For another run, add --run NAME.")
        gate = next((gate for gate in run.open_gates if gate.id == gate_id), None)
        if gate is None or answer not in gate.answers:
            return [e.GateResolved(gate_id, answer)]  # the rules say what is wrong with it
        piece = run.piece(gate.raised.piece_id)
        notes: list[e.Event] = (
            [note_event(note, None if gate.raised.shared else piece.id or None)]
            if note.strip()
            else []
        )
        if answer == "stop":
            reason = f"A person stopped it at gate {gate_id}."
            return [*notes, e.GateResolved(gate_id, answer), e.RunStopped(reason, final=True)]
        notes += _clarified(run, gate, note)
        limits = limits_after(run, gate.raised, answer, amounts or Amounts(), now_for(log))
        return [*notes, e.GateResolved(gate_id, answer, limits)]

    return log.decide(events, "user")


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
    clock = log.state.clock.running_since
    was_killed = log.state.driver.has_supervisor and not log.lease.held
    return clock if clock is not None and was_killed else time.time()
