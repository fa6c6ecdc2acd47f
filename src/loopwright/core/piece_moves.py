"""How a state takes in work that moves: onto the head, back to its builder, or to a person."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.mend import Mend
from loopwright.core.piece import Attempt, Conflict, Piece
from loopwright.core.run_parts import Baseline
from loopwright.core.state import Run
from loopwright.core.updates import (
    reordered,
    superseding,
    with_attempt,
    with_delivery,
    with_integration,
    with_piece,
    withdrawing,
)
from loopwright.core.verdict import Work

PERSON = "person"


def adopted(run: Run, event: e.PieceAdopted) -> Run:
    piece = run.pieces[event.piece_id]
    run = withdrawing(run, lambda gate: gate.piece_id == piece.id and not gate.shared)
    attempt = replace(_attempt_of(piece, event.source, event.work), revision=run.revision)
    run = with_piece(
        run,
        piece.id,
        attempts=(*piece.attempts, attempt),
        work=event.work,
        held=False,
        wants_a_fresh_start=False,
        generation=piece.generation + 1,
    )
    return reordered(run)


def returned(run: Run, event: e.PieceReturned) -> Run:
    piece = run.pieces[event.piece_id]
    last = piece.current
    if event.reason == "conflict" and last.result and event.work:
        run = _in_conflict(run, piece, last.result.work, event.work, event.paths)
    if event.reason == "revision":
        # A critic's word is on all that has landed, and does not send every piece back.
        settled = {verdict.criterion for verdict in event.verdicts if verdict.judge != "check"}
        recheck = tuple(name for name in run.integration.recheck if name not in settled)
        run = with_integration(run, recheck=recheck)
    if event.reason == "stale" and last.result and event.work:
        # The same work on the new base, to be judged afresh.
        last = replace(
            superseding(last, lambda _: True),
            result=replace(last.result, work=event.work),
            scrutiny=None,
        )
    else:
        last = replace(last, returned=event)
    run = with_piece(run, piece.id, attempts=(*piece.attempts[:-1], last), passed_at=None)
    if event.reason == "note":
        return run
    if not piece.passed:  # it was parked at a gate, which is raised again for the moved work
        run = withdrawing(run, lambda gate: gate.piece_id == piece.id and not gate.shared)
    run = with_piece(run, piece.id, work=event.work, landed=False, generation=piece.generation + 1)
    return reordered(run) if piece.landed else run


def moved(run: Run, event: e.PieceMoved) -> Run:
    piece = run.pieces[event.piece_id]
    if event.conflicts:
        run = _in_conflict(run, piece, event.before, event.work, event.conflicts)
    return with_piece(run, piece.id, work=event.work, generation=piece.generation + 1)


def discarded(run: Run, event: e.WorkDiscarded) -> Run:
    piece = run.pieces[event.piece_id]
    return with_piece(
        with_attempt(run, piece.id, fate="discarded"),
        piece.id,
        work=None,
        conflict=None,
        generation=piece.generation + 1,
        attempts_answered=piece.last_ended_n if event.is_fresh_start else piece.attempts_answered,
        wants_a_fresh_start=False,
        fresh_starts=piece.fresh_starts + event.is_fresh_start,
    )


def taken_over(run: Run, event: e.PieceTakenOver) -> Run:
    run = with_piece(
        with_delivery(replace(run, passed=False), merged=None),
        event.piece_id,
        is_taken_over=True,
        wants_a_fresh_start=False,
        prepared=False,
        held=False,
        passed_at=None,
        landed=False,
        work=event.work or run.pieces[event.piece_id].work,
    )
    return reordered(run)


def handed_back(run: Run, event: e.PieceHandedBack, at: float) -> Run:
    piece = run.pieces[event.piece_id]
    # What is still short once this work is judged raises its gate again.
    run = withdrawing(run, lambda gate: gate.piece_id == piece.id or gate.shared)
    run = with_piece(run, piece.id, is_taken_over=False, work=event.work, hindered=None)
    if is_as_it_landed(piece, event.work):
        return reordered(with_piece(run, piece.id, landed=True, passed_at=at))
    attempt = replace(
        _attempt_of(piece, PERSON, event.work, event.commit_message),
        notes_seen=len(run.notes),
        revision=run.revision,
        is_free=True,
        is_a_persons=True,
        finished_at=at,
    )
    return with_piece(
        run,
        piece.id,
        attempts=(*piece.attempts, attempt),
        attempts_answered=len(piece.attempts),
        approved_paths=piece.approved_paths + event.allowed,
    )


def is_as_it_landed(piece: Piece, work: Work) -> bool:
    """Whether a person has changed nothing in a piece that they took over after it landed."""
    if work.files or not piece.attempts or piece.landed_n != len(piece.attempts):
        return False
    return piece.current.returned is None


def base_moved(run: Run, event: e.BaseMoved) -> Run:
    created = replace(run.created, base=event.base, uncommitted=())
    run = replace(run, created=created, head=event.base, baseline=Baseline())
    run = with_delivery(run, applied="", unmerged=())
    return with_integration(run, tree=event.tree, verdicts=())


def mending(run: Run, piece_id: str, mend: Mend) -> Run:
    """Give the piece all the run's work, with what a person has let through in it."""
    approved = (name for piece in run.pieces.values() for name in piece.approved_findings)
    run = with_piece(
        with_delivery(run, unmerged=mend.carried),
        piece_id,
        mend=mend,
        work=mend.merged,
        repairs=mend.failures,
        approved_findings=tuple(dict.fromkeys(approved)),
        approved_paths=(*mend.merged.outside, *mend.merged.fenced),
    )
    if not mend.conflicts:
        return run
    return _in_conflict(run, run.pieces[piece_id], mend.passed, mend.merged, mend.conflicts)


def _attempt_of(piece: Piece, source: str, work: Work, commit_message: str = "") -> Attempt:
    """Return the piece's next attempt, for work that no builder did."""
    n = len(piece.attempts) + 1
    result = e.AttemptFinished(piece.id, n, work, "done", commit_message=commit_message)
    return Attempt(n, source, parent=work.onto, result=result)


def _in_conflict(run: Run, piece: Piece, own: Work, marked: Work, paths: tuple[str, ...]) -> Run:
    since = run.cursor
    if piece.conflict:
        paths = tuple(dict.fromkeys([*piece.conflict.paths, *paths]))
        since = piece.conflict.since
    conflict = Conflict(own, marked.tree, paths, piece.last_ended_n, since)
    return with_piece(run, piece.id, conflict=conflict)
