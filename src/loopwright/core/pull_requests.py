"""How a state takes in what happens on the run's pull request."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import follow_ups
from loopwright.core.piece import Attempt, Conflict
from loopwright.core.run_parts import Baseline, Round
from loopwright.core.state import Run
from loopwright.core.updates import reordered, with_delivery, with_piece
from loopwright.core.verdict import Work

# After any of these, how a watch ended says nothing of the run.
MOVES_ON = (
    *(e.WatchBegan, e.RunPublished, e.RunReopened, e.BaseMoved, e.RunFinished),
    *(e.GateResolved, e.AttemptStarted, e.PieceTakenOver, e.PieceCancelled, e.PieceAdopted),
)


def watched(run: Run, event: e.Watched) -> Run:
    return with_delivery(run, watched=event, is_watching=False, arrivals=())


def with_round(run: Run, event: e.RunReopened) -> Run:
    if not event.is_a_round:
        return run
    added = Round(event.spec.piece_id, run.head, event.answers)
    return with_delivery(run, rounds=(*run.delivery.rounds, added))


def arrived(run: Run, event: e.CommitsArrived) -> Run:
    """Add the piece. A clean merge is its first attempt; a conflict goes to a builder."""
    name = event.spec.piece_id
    run = follow_ups.added(_knowing(run, event.incoming), event.spec, ())
    run = with_piece(
        run,
        name,
        incoming=event.incoming,
        work=event.work,
        generation=1,
        approved_paths=event.allowed,
    )
    if event.conflicts:
        ours = Work(run.head, run.integration.tree, run.head)
        conflict = Conflict(ours, event.work.tree, event.conflicts, 0, run.cursor)
        return with_piece(run, name, conflict=conflict)
    attempt = Attempt(
        1,
        event.incoming.branch,
        parent=run.head,
        result=e.AttemptFinished(name, 1, event.work, "done"),
        notes_seen=len(run.notes),
        revision=run.revision,
        is_free=True,
    )
    return reordered(with_piece(run, name, attempts=(attempt,)))


def joined(run: Run, event: e.HistoryJoined) -> Run:
    return replace(_knowing(run, event.incoming), head=event.commit)


def without_its_base(run: Run, piece_id: str) -> Run:
    """Go back to the earlier base, if the piece that is cancelled was to bring in a new one."""
    piece = run.pieces[piece_id]
    if piece.incoming and piece.merge_with_the_base:
        return _based_on(run, piece.incoming.earlier_base)
    return run


def _knowing(run: Run, incoming: e.Incoming) -> Run:
    run = with_delivery(run, arrivals=(*run.delivery.arrivals, incoming))
    if incoming.is_base:
        return _based_on(run, incoming.commit)
    return with_delivery(run, remote_head=incoming.commit)


def _based_on(run: Run, base: str) -> Run:
    """Uncommitted work that the run began with has been pushed by now, like any other change."""
    created = replace(run.created, base=base, uncommitted=())
    return with_delivery(replace(run, created=created, baseline=Baseline()), applied="")
