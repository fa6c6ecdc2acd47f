"""Pieces that have lost to a conflict mend it in turn, so that none loses a second time."""

from loopwright.core.piece import Conflict, Piece
from loopwright.core.state import Run


def waits_for(run: Run, piece: Piece) -> str:
    """Return the piece that has the turn on a path of this one's, if another has it.

    While it has, this piece may neither land nor mend a conflict of its own.
    """
    return _ahead_of(piece, _turns(run))


def out_of_turn(run: Run, pieces: list[Piece]) -> list[str]:
    """Return the ids of those that wait for another's turn."""
    turns = _turns(run) if pieces else {}
    return [piece.id for piece in pieces if turns and _ahead_of(piece, turns)]


def _ahead_of(piece: Piece, turns: dict[str, str]) -> str:
    return next(
        (turns[path] for path in _paths(piece) if turns.get(path, piece.id) != piece.id), ""
    )


def is_yet_to_be_mended(piece: Piece) -> bool:
    if piece.conflict is None:
        return False
    return not any(attempt.counts for attempt in piece.attempts[piece.conflict.after_attempt :])


def _turns(run: Run) -> dict[str, str]:
    """Return who has the turn, by path. It is kept until the piece lands or waits for a person."""
    if not any(run.pieces[name].conflict for name in run.queue.active):
        return {}
    line = [(piece, piece.conflict) for piece in run.under_way if piece.conflict]
    # One that cannot land alone would keep the turn from the very piece that it waits for.
    line = [pair for pair in line if not (pair[0].is_red or run.awaited_by(pair[0]))]
    turns: dict[str, str] = {}
    for piece, _ in sorted(line, key=lambda pair: _place_in_line(*pair)):
        paths = _paths(piece)
        if turns.keys().isdisjoint(paths):
            turns |= dict.fromkeys(paths, piece.id)
    return turns


def _place_in_line(piece: Piece, conflict: Conflict) -> tuple[bool, int]:
    has_begun = len(piece.attempts) > conflict.after_attempt
    return not has_begun, conflict.since


def _paths(piece: Piece) -> list[str]:
    changed = piece.work.paths if piece.work else ()
    return [*changed, *(piece.conflict.paths if piece.conflict else ())]
