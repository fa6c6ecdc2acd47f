"""`schedule`: what should be under way, given the state and the time."""

from collections.abc import Iterator

from loopwright.core import events as e
from loopwright.core.budget import used_up
from loopwright.core.plan import Record, overlaps
from loopwright.core.state import Piece, Run
from loopwright.core.stops import gate_for

# The base's checks start first. A builder waits only until a missing program would have shown.
BASE_LEADS_BUILD = 0.2
# A quick suite ends on the base before work is judged, so one tree serves both.
BASE_LEADS_VERDICT = 3.0


class Prepare(Record, frozen=True):
    piece_id: str


class Build(Record, frozen=True):
    piece_id: str


class Judge(Record, frozen=True):
    """Run the checks on the piece's candidate or, with no piece, on the base."""

    piece_id: str | None


class Guard(Record, frozen=True):
    piece_id: str


class Land(Record, frozen=True):
    piece_id: str


class Halt(Record, frozen=True):
    """End what is under way for the piece: the budget has run out."""

    piece_id: str


class Append(Record, frozen=True):
    """A conclusion that follows from the state alone."""

    event: e.Event


Job = Prepare | Build | Judge | Guard | Land
Action = Job | Halt | Append


def schedule(run: Run, now: float) -> list[Action]:
    """A job is listed until its result is in the log, so a restart needs no other memory."""
    if not run.ratified or run.ended or run.waiting:
        return []
    if all(piece.landed for piece in run.pieces.values()):
        return [Append(e.RunFinished())]
    actions: list[Action] = [Judge(None)] if run.unjudged(run.baseline) else []
    ready = []
    for piece in run.workable:
        action = _next(run, piece, now)
        if isinstance(action, Append):
            # It changes the state that the other pieces would be scheduled from.
            return [action]
        if isinstance(action, Build):
            ready.append(piece)
        elif action:
            actions.append(action)
    return actions + [Build(piece.id) for piece in _startable(run, ready)]


def _next(run: Run, piece: Piece, now: float) -> Action | None:
    out = used_up(run, piece, now)
    if piece.building:
        return Halt(piece.id) if out else None
    if piece.attempts and not _base_has_had(BASE_LEADS_VERDICT, run, now):
        return None
    if piece.passed:
        return Land(piece.id)
    if run.meets_the_bar(piece):
        landing = any(p.passed and not p.landed for p in run.pieces.values())
        return None if landing else Append(e.PiecePassed(piece.id))
    # Checks cost no tokens, so finished work is judged for as long as there is time.
    if piece.candidate and (last := piece.attempts[-1]).scrutiny is None and "time" not in out:
        base_known = not run.unjudged(run.baseline)
        if run.unjudged(last.verdicts):
            return Judge(piece.id) if base_known or not run.settings.known_failures else None
        # A green is measured against the base. A failure need not wait to go back.
        return Guard(piece.id) if base_known or last.failures else None
    if gate := gate_for(run, piece, now):
        if gate.kind == "budget" and run.settings.on_exhausted == "stop":
            return Append(e.RunStopped(gate.detail, final=True))
        return Append(gate)
    if not piece.prepared:
        return Prepare(piece.id)
    if piece.hindered and now < piece.hindered.until:
        return None
    return Build(piece.id) if _base_has_had(BASE_LEADS_BUILD, run, now) else None


def _base_has_had(seconds: float, run: Run, now: float) -> bool:
    began = run.baseline_began
    return not run.unjudged(run.baseline) or (began is not None and now >= began + seconds)


def _startable(run: Run, ready: list[Piece]) -> Iterator[Piece]:
    busy = [piece for piece in run.pieces.values() if piece.building]
    claimed = [path for piece in busy for path in piece.spec.owns]
    slots = run.limits.max_parallel - len(busy)
    for piece in ready:
        if slots > 0 and not overlaps(piece.spec.owns, claimed):
            claimed += piece.spec.owns
            slots -= 1
            yield piece
