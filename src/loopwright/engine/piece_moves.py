"""Move a piece's work onto a newer base, into a new worktree."""

from collections.abc import Callable

from msgspec.structs import replace

from loopwright.core import conflicts
from loopwright.core import events as e
from loopwright.core.piece import Piece
from loopwright.core.rehearsal import rehearsed
from loopwright.core.verdict import Work
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree
from loopwright.engine.recovery import free_piece_tree
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.merge import merge
from loopwright.workspace.config import Halted


def move_to_its_base(context: Context, piece_id: str) -> None:
    """Merge in what has landed, or what it is stacked on, so that the next attempt starts there."""
    piece = context.run.pieces[piece_id]
    base = context.run.base_for(piece)
    if piece.work is None or not piece.work.files or piece.work.onto == base:
        return
    piece_tree = PieceTree(context, piece_id)
    work, fault = piece_tree.save()
    if fault and piece_tree.space.setup_record:  # a move would lose what no snapshot holds
        return
    if piece.conflict and work.tree == piece.conflict.marked_tree:
        work = piece.conflict.unmarked  # else there would be marks inside marks
    merged = merge(context.repo, work.onto, context.repo.tree_of(base), work.tree)
    paths = tuple(map(escape_invalid_utf8, merged.conflicts))
    move(
        context,
        piece_id,
        merged.tree,
        base,
        lambda moved: e.PieceMoved(piece_id, work, moved, paths),
    )
    if paths and conflicts.waits_for(context.run, context.run.pieces[piece_id]):
        raise Halted


def merged_onto(context: Context, piece: Piece, base: str) -> tuple[str, e.PieceReturned | None]:
    """Return the tree of the piece's candidate on that base, and why its verdicts fall there."""
    repo = context.repo
    if (work := piece.candidate) is None:
        raise Halted
    if work.onto == base:
        return work.tree, None
    merged = merge(repo, work.onto, base, work.commit)
    if merged.conflicts:
        paths = tuple(map(escape_invalid_utf8, merged.conflicts))
        return merged.tree, e.PieceReturned(piece.id, "conflict", None, (), paths)
    if all(verdict.judge == "check" for verdict in piece.current.verdicts):
        return merged.tree, None  # checks run again on whatever lands
    shared = set(repo.changed(work.onto, work.commit)) & set(repo.changed(work.onto, base))
    paths = tuple(map(escape_invalid_utf8, sorted(shared)))
    return merged.tree, e.PieceReturned(piece.id, "stale", None, (), paths) if paths else None


def send_back(context: Context, piece: Piece, event: e.PieceReturned, tree: str, onto: str) -> None:
    """Return a finished piece. Its next worktree holds that tree, with any conflict marked."""
    if context.log.refresh().pieces[piece.id].candidate != piece.candidate:
        raise Halted  # a person has stepped in meanwhile
    with context.tree_lock(piece.id):
        move(context, piece.id, tree, onto, lambda work: replace(event, work=work))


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


def discard(context: Context, piece_id: str, *, is_fresh_start: bool) -> None:
    """Have the next attempt start clean. The old worktree's ref keeps what it held."""
    with context.tree_lock(piece_id):
        event = e.WorkDiscarded(piece_id, is_fresh_start)
        rehearsed(context.log.refresh(), [event])
        free_piece_tree(PieceTree(context, piece_id), context)
        context.log.append(event)
