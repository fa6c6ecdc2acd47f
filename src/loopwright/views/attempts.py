"""Which of a piece's attempts a person means, and what to call each."""

from loopwright.core.piece import RACER_MARK, Attempt, Piece, piece_id_in


def candidate_in(key: str) -> int:
    """Return the number of the racer that an event's key names, or 0 for the piece itself."""
    return int(key.rpartition(".")[2]) if RACER_MARK in key else 0


def name_of(key: str, *, with_piece: bool = True) -> str:
    """Return an event's key as a person reads it, such as "main, candidate 2"."""
    parts = [piece_id_in(key)] if with_piece else []
    if candidate := candidate_in(key):
        parts.append(f"candidate {candidate}")
    return ", ".join(parts)


def number_of(attempt: Attempt) -> str:
    """Such as "3", or "3, candidate 2"."""
    return f"{attempt.n}, candidate {attempt.racer}" if attempt.racer else str(attempt.n)


def label_of(attempt: Attempt) -> str:
    """The same, where there is little room: "3", or "3.2"."""
    return f"{attempt.n}.{attempt.racer}" if attempt.racer else str(attempt.n)


def agent_of(attempt: Attempt) -> str:
    return f"{attempt.agent}:{attempt.model}" if attempt.model else attempt.agent


def is_own(piece: Piece, attempt: Attempt) -> bool:
    """Whether it is the piece's, and not that of a racer who has yet to win or has lost."""
    return any(attempt is one for one in piece.attempts[attempt.n - 1 : attempt.n])


def rounds(piece: Piece) -> list[Attempt]:
    """Return the attempts that were made on the piece. A race is one, once it is decided."""
    return [one for one in piece.attempts if not (one.restates or one.chosen)]


def number_made(piece: Piece) -> int:
    """Count its attempts, but for those that an interruption cut off and the next took up."""
    return sum(one.counts or one.result is None for one in rounds(piece))


def find(piece: Piece, n: int, candidate: int = 0) -> Attempt | None:
    """Return the attempt of that number. Of a race, with no candidate, it is the winner's."""
    if candidate:
        named = (one for one in reversed(piece.record) if (one.n, one.racer) == (n, candidate))
        return next(named, None)
    if not 1 <= n <= len(piece.attempts):
        return None
    return piece.attempts[(piece.attempts[n - 1].restates or n) - 1]


def gains(piece: Piece) -> list[Attempt]:
    return [one for one in piece.attempts if one.fate == "kept" and not one.restates]


def latest(piece: Piece) -> Attempt | None:
    """Return the attempt that holds the piece's present work. After a loss, that is the best."""
    if piece.last and piece.last.fate == "discarded":
        return piece.attempts[piece.landed_n - 1] if piece.landed_n else None
    return piece.last


def in_the_result(piece: Piece) -> list[Attempt]:
    """Return the attempts whose changes make up its work: each gain, and then the latest."""
    last = latest(piece)
    return [*gains(piece), last] if last and last.fate != "kept" else gains(piece)


def fate_text(attempt: Attempt) -> str:
    """Say what became of its work, to follow its outcome."""
    if attempt.chosen:
        return "; chosen by a person"
    return f"; {attempt.fate}" if attempt.fate else ""
