"""Move a piece's work onto the head, into a new worktree."""

from collections.abc import Callable

from loopwright.core import conflicts
from loopwright.core import events as e
from loopwright.core.rehearsal import rehearsed
from loopwright.core.verdict import Work
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.engine.recovery import free_piece_tree
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.merge import merge
from loopwright.workspace.config import Halted


def move_to_the_head(context: Context, piece_id: str) -> None:
    """Merge what has landed into the work so far, so that the next attempt starts on the head."""
    run = context.run
    piece = run.pieces[piece_id]
    if piece.work is None or not piece.work.files or piece.work.onto == run.head:
        return
    piece_tree = PieceTree(context, piece_id)
    work, fault = piece_tree.save()
    if fault and piece_tree.space.setup_record:  # a move would lose what no snapshot holds
        return
    if piece.conflict and work.tree == piece.conflict.marked_tree:
        work = piece.conflict.unmarked  # else there would be marks inside marks
    merged = merge(context.repo, work.onto, context.repo.tree_of(run.head), work.tree)
    paths = tuple(map(escape_invalid_utf8, merged.conflicts))
    move(
        context,
        piece_id,
        merged.tree,
        run.head,
        lambda moved: e.PieceMoved(piece_id, work, moved, paths),
    )
    if paths and conflicts.waits_for(context.run, context.run.pieces[piece_id]):
        raise Halted


def move(
    context: Context, piece_id: str, tree: str, onto: str, event_for: Callable[[Work], e.Event]
) -> None:
    """Give the piece's next worktree these files, and record it. The caller holds its lock."""
    old = PieceTree(context, piece_id)
    new = PieceTree(context, piece_id, context.run.pieces[piece_id].generation + 1)
    event = event_for(new.begin_with(tree, onto))
    rehearsed(context.log.refresh(), [event])  # a person may have the old worktree by now
    free_piece_tree(old, context)
    context.log.append(event)
