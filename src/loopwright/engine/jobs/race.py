"""Start a race, and end one."""

from contextlib import ExitStack

from loopwright.core import events as e
from loopwright.core.rehearsal import rehearsed
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree, ref_for
from loopwright.engine.recovery import free_piece_tree


def start_race(context: Context, piece_id: str) -> None:
    """Give each racer the piece's work so far. The caller holds the lock of the piece's tree."""
    own_tree = PieceTree(context, piece_id)
    work = own_tree.save().work
    event = e.RaceStarted(piece_id, context.settings.race, work if work.files else None)
    # The refs come first, so that no racer can begin from less.
    for racer in rehearsed(context.log.refresh(), [event]).pieces[piece_id].racers:
        if work.files:
            context.repo.set_ref(ref_for(context.run, racer), work.commit)
    context.log.append(event)
    free_piece_tree(own_tree, context)


def decide(context: Context, piece_id: str, winner: int) -> None:
    """Wait until the racers' builders have gone, and make the winner's work the piece's."""
    with ExitStack() as locks:
        for racer in context.run.pieces[piece_id].racers:
            locks.enter_context(context.tree_lock(racer.key))
        event = e.RaceDecided(piece_id, winner)
        run = context.log.refresh()
        piece = rehearsed(run, [event]).pieces[piece_id]
        if piece.work and piece.work.files:
            context.repo.set_ref(ref_for(run, piece), piece.work.commit)
        for racer in run.pieces[piece_id].racers:
            free_piece_tree(PieceTree(context, racer.key), context)
        context.log.append(event)
