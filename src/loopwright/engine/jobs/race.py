"""Start a race, and end one."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from loopwright.core import events as e
from loopwright.core.rehearsal import rehearsed
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree, ref_for
from loopwright.engine.recovery import free_piece_tree


def start_race(context: Context, piece_id: str) -> None:
    """Give each racer the piece's work so far. The caller holds the lock of the piece's tree."""
    run = context.log.refresh()
    generation = run.pieces[piece_id].generation
    own_tree = PieceTree(context, piece_id, generation)
    work = own_tree.save().work
    event = e.RaceStarted(piece_id, context.settings.race, work if work.files else None)
    # The refs come first, so that no racer can begin from less.
    for racer in rehearsed(run, [event]).pieces[piece_id].racers:
        if work.files:
            context.repo.set_ref(ref_for(run, racer), work.commit)
    # A person may have given the piece other work meanwhile.
    context.log.decide(lambda now: [event] if now.pieces[piece_id].generation == generation else [])
    free_piece_tree(own_tree, context)


def decide(context: Context, piece_id: str, winner: int) -> None:
    """Wait until the racers' builders have gone, and make the winner's work the piece's."""
    with ExitStack() as locks:
        for racer in context.run.pieces[piece_id].racers:
            locks.enter_context(context.tree_lock(racer.key))
        event = e.RaceDecided(piece_id, winner)
        run = context.log.refresh()
        piece = rehearsed(run, [event]).pieces[piece_id]
        ref = ref_for(run, piece)
        # A decision that was overtaken may have left another racer's work there.
        if piece.work and (piece.work.files or context.repo.resolve(ref)):
            context.repo.set_ref(ref, piece.work.commit)
        trees = [PieceTree(context, racer.key) for racer in run.pieces[piece_id].racers]
        with ThreadPoolExecutor(len(trees)) as threads:  # the winner waits for this
            list(threads.map(lambda tree: free_piece_tree(tree, context), trees))
        context.log.append(event)
