"""Read the facts that earlier releases did not store, or stored only inside a sentence.

No other code takes a stored sentence apart.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.plan import Criterion
from loopwright.core.verdict import Verdict

_ADVICE = "\n\nWhat to try: "
_HISTORY = "\n\nAttempt 1: "
_LEAD_ASKS = "The lead asks:\n"


def with_its_parts(gate: e.GateRaised) -> e.GateRaised:
    """An outside lead's own gate is one text too."""
    if gate.why:
        return gate
    told, has_advice, advice = gate.detail.rpartition(_ADVICE)
    if not has_advice:
        told = gate.detail
        advice = ""
    why, heading, history = told.partition(_HISTORY)
    asked = why.removeprefix(_LEAD_ASKS).splitlines() if why.startswith(_LEAD_ASKS) else []
    return replace(
        gate,
        why=why,
        evidence=f"{heading}{history}".strip(),
        advice=advice,
        questions=tuple(line.strip() for line in asked if line.strip()),
    )


def with_its_outcome(stop: e.RunStopped) -> e.RunStopped:
    return replace(stop, nothing_to_do=True) if stop.reason == e.NOTHING_TO_DO.reason else stop


def had_run(verdict: Verdict) -> bool:
    if verdict.ran is None:
        return not verdict.detail.startswith("could not run")
    return verdict.ran


def names_a_hidden_check(pause: e.RunPaused, criteria: Iterable[Criterion]) -> bool:
    if pause.names_hidden_check is not None:
        return pause.names_hidden_check
    programs = (criterion.command.split()[0] for criterion in criteria if criterion.hidden)
    return "the check `" in pause.error and any(name in pause.error for name in programs)


def with_its_reader(note: e.NoteAdded, *, has_lead: bool, is_drafting: bool) -> e.NoteAdded:
    if note.to_lead is not None:
        return note
    is_on_the_bar = note.bar or note.crit_id is not None
    answers_the_lead = note.piece_id is None and is_drafting
    return replace(note, to_lead=has_lead and (is_on_the_bar or answers_the_lead))
