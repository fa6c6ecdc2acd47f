"""Work out the commit that a stacked piece stands on, and keep parked work up to date."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import stacks
from loopwright.core.budget import exhausted_shared
from loopwright.core.piece import Piece
from loopwright.core.state import Run, private_ref
from loopwright.core.verdict import Footing
from loopwright.engine.context import Context
from loopwright.engine.piece_moves import merged_onto, send_back
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.merge import merge
from loopwright.workspace.config import Halted


def find_footing(context: Context, piece_id: str) -> None:
    """Give a stacked piece its footing. Raises Halted if the work under it does not merge."""
    run = context.run
    piece = run.pieces[piece_id]
    if not run.awaited_by(piece) or piece.is_taken_over:
        return
    footing = piece.footing
    if footing is None or not stacks.is_up_to_date(run, piece):
        footing = _recorded_footing(context, run, piece)
    if not footing.commit:
        raise Halted


def restack(context: Context, piece_id: str) -> None:
    """Do now what a parked piece would need when it lands, while nobody waits for it."""
    run = context.run
    piece = run.pieces[piece_id]
    known = piece.footing.works if piece.footing else ()
    footing = _recorded_footing(context, run, piece)
    if not footing.commit or exhausted_shared(run, context.log.now()):
        return
    tree, setback = merged_onto(context, piece, footing.commit)
    if setback is None and not set(footing.works) <= set(known):
        setback = e.PieceReturned(piece_id, "stale", None)  # work under it has been mended
    if setback:
        send_back(context, piece, setback, tree, footing.commit)


def _recorded_footing(context: Context, run: Run, piece: Piece) -> Footing:
    footing = _merged(context, run, piece)
    if footing.commit and footing.works:
        context.repo.set_ref(private_ref(run.name, "footings", footing.commit), footing.commit)
    context.log.append(e.PieceStacked(piece.id, footing))
    return footing


def _merged(context: Context, run: Run, piece: Piece) -> Footing:
    """Merge the work under the piece onto the head."""
    repo = context.repo
    footing = stacks.needed(run, piece)
    commit = run.head
    for lower in stacks.under(run, piece):
        if (work := lower.candidate) is None:
            raise Halted
        merged = merge(repo, work.onto, repo.tree_of(commit), work.tree)
        if merged.conflicts:
            return replace(footing, conflicts=tuple(map(escape_invalid_utf8, merged.conflicts)))
        commit = repo.commit(merged.tree, commit, f"The work of {lower.id}, which has not landed")
    return replace(footing, commit=commit)
