"""Stacked work: a piece may build on work that lacks only an approval, or on red tests.

Such work is *parked*. It stays off the run's branch, and so does all that stands on it.
"""

from collections.abc import Collection, Iterable
from typing import TYPE_CHECKING

from loopwright.core import notes
from loopwright.core.piece import Piece
from loopwright.core.verdict import Footing

if TYPE_CHECKING:
    from loopwright.core.state import Run


def parked(run: "Run") -> dict[str, Piece]:
    """Return the finished pieces that cannot land yet and may be built on, lowest first."""
    asked = {gate.raised.piece_id for gate in run.open_gates if gate.raised.lets_others_go_on}
    pieces = _active(run)
    if not asked and not any(piece.is_red for piece in pieces):
        return {}
    landable = can_land(run)
    gated = run.gated
    found: dict[str, Piece] = {}
    for piece in pieces:
        if piece.candidate is None or not all(name in found for name in run.awaited_by(piece)):
            continue
        has_passed = piece.passed and piece.id not in gated and piece.id not in landable
        if piece.id in asked or (has_passed and not notes.is_owed_an_attempt(run, piece)):
            found[piece.id] = piece
    return found


def can_land(run: "Run", but: Collection[str] = ()) -> dict[str, Piece]:
    """Return the pieces that have passed and need no other outside of these, lowest first."""
    gated = run.gated
    passed = (piece for piece in _active(run) if piece.passed and piece.id not in gated)
    batch = {piece.id: piece for piece in passed if piece.id not in but}
    while short := [piece.id for piece in batch.values() if not _has_all(run, piece, batch)]:
        for name in short:
            del batch[name]
    return batch


def is_whole(run: "Run", pieces: Iterable[Piece]) -> bool:
    """Whether these may land together: each with what it needs, and red tests with their fix."""
    batch = {piece.id: piece for piece in pieces}
    return all(_has_all(run, piece, batch) for piece in batch.values())


def under(run: "Run", piece: Piece) -> list[Piece]:
    """Return the unlanded pieces that it comes after, directly or not, lowest first."""
    found: set[str] = set()
    left = run.awaited_by(piece)
    while left:
        name = left.pop()
        if name not in found:
            found.add(name)
            left += run.awaited_by(run.pieces[name])
    return [run.pieces[name] for name in sorted(found, key=run.queue.rank.__getitem__)]


def red_under(run: "Run", piece: Piece) -> list[Piece]:
    """Return those under it whose tests it is to make pass."""
    return [lower for lower in under(run, piece) if lower.is_red]


def above(run: "Run", piece: Piece) -> list[Piece]:
    """Return the unfinished pieces that come directly after it."""
    dependents = (run.pieces[name] for name in run.queue.dependents.get(piece.id, ()))
    return [dependent for dependent in dependents if not dependent.done]


def is_unchecked(run: "Run", piece: Piece) -> bool:
    """Whether it answers to no check, as a step between red tests and their fix cannot."""
    return not any(criterion.is_check for criterion in run.bar_of(piece))


def fixes_for(run: "Run", red: Piece) -> list[Piece]:
    """Return the pieces that are to make its tests pass: the first after it that have a check."""
    fixes = []
    seen = set()
    left = above(run, red)
    while left:
        piece = left.pop()
        if piece.id in seen:
            continue
        seen.add(piece.id)
        if is_unchecked(run, piece) and (later := above(run, piece)):
            left += later
        else:
            fixes.append(piece)
    return fixes


def steps_under(run: "Run", piece: Piece) -> list[Piece]:
    """Return the unchecked pieces between red tests and this one, lowest first."""
    if is_unchecked(run, piece):
        return []
    steps = (lower for lower in under(run, piece) if is_unchecked(run, lower))
    return [step for step in steps if red_under(run, step)]


def is_blocked(run: "Run", piece: Piece, parked_now: Collection[str]) -> bool:
    """Whether it must wait, as work that it needs is unfinished or does not merge."""
    awaited = run.awaited_by(piece)
    if not awaited:
        return False
    if not all(name in parked_now for name in awaited):
        return True
    return bool(piece.footing and piece.footing.conflicts and is_up_to_date(run, piece))


def needed(run: "Run", piece: Piece) -> Footing:
    """Return the footing that the piece should have now, without its commit."""
    works = (lower.candidate for lower in under(run, piece))
    return Footing(run.head, tuple(work.commit for work in works if work))


def is_up_to_date(run: "Run", piece: Piece) -> bool:
    wanted = needed(run, piece)
    if piece.footing:
        return (piece.footing.head, piece.footing.works) == (wanted.head, wanted.works)
    return not wanted.works and piece.work is not None and piece.work.onto == run.head


def outdated(run: "Run") -> Piece | None:
    """Return the lowest parked piece under which something has moved."""
    return next((piece for piece in parked(run).values() if not is_up_to_date(run, piece)), None)


def ready_to_stack(run: "Run") -> list[str]:
    """Return the pieces that have not begun, and may begin on parked work."""
    parked_now = parked(run)
    waiting = {one.id: one for piece in parked_now.values() for one in above(run, piece)}
    return [
        name
        for name, piece in waiting.items()
        if not (piece.held or name in run.queue.active or is_blocked(run, piece, parked_now))
    ]


def deadlocked(run: "Run") -> Piece | None:
    """Return a piece that needs parked work which does not merge, and which no answer will land."""
    parked_now = {} if run.open_gates else parked(run)
    for piece in (one for lower in parked_now.values() for one in above(run, lower)):
        has_all = all(name in parked_now for name in run.awaited_by(piece))
        if has_all and not piece.passed and is_blocked(run, piece, parked_now):
            return piece
    return None


def is_abandoned(run: "Run", piece: Piece) -> bool:
    """Whether it is red, and no piece is left to make its tests pass."""
    return piece.is_red and not above(run, piece)


def _active(run: "Run") -> list[Piece]:
    """Their order is the queue's, in which a piece comes before those that need it."""
    return [run.pieces[name] for name in run.queue.active]


def _has_all(run: "Run", piece: Piece, batch: Collection[str]) -> bool:
    if not all(name in batch for name in run.awaited_by(piece)):
        return False
    if not piece.is_red:
        return True
    dependents = fixes_for(run, piece)
    present = [dependent for dependent in dependents if dependent.id in batch]
    failing = [verdict.criterion for verdict in piece.current.verdicts if not verdict.passed]
    if any(not one.is_red and all(map(one.spec.answers_to, failing)) for one in present):
        return True
    return bool(present) and len(present) == len(dependents)
