"""Put a run's processes and worktrees in order. The caller holds the run's lease."""

from contextlib import suppress

from loopwright.core.events import AttemptFinished, RunPaused
from loopwright.core.piece import Piece
from loopwright.core.state import private_ref
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree, rescue_ignored
from loopwright.engine.run_branch import move_branch, reclaim_branch
from loopwright.errors import Unready
from loopwright.workspace.pool import workspaces


def recover(context: Context) -> None:
    """End what a dead supervisor left running, and save the work of the attempts it left open."""
    if context.run.clock.running_since is not None:  # it never put the run down
        from loopwright.process.orphans import sweep

        sweep(str(context.log.folder))
        for space in workspaces(context):
            space.files.unlock()
            if not space.path.name.startswith("piece-"):  # it may be half made
                space.remove()
        for name in context.run.queue.active:
            for one in _with_racers(context.run.pieces[name]):
                PieceTree(context, one.key).mend_index()
        context.repo.unlock_refs(context.run.ref, private_ref(context.run.name))
    if context.settings.workers and context.run.builders:
        with suppress(Unready):  # an attempt that is out of reach ends at its own limits
            from loopwright.engine.workers.dispatch import Remote

            with Remote(context, context.settings.workers) as remote:
                remote.reclaim()
    for piece in context.run.builders if context.run.driver.has_supervisor else ():
        work = PieceTree(context, piece.key).save().work
        if context.repo.resolve(context.run.ref) is None or any(
            confined.fault for confined in context.run.conditions.confinements[-1:]
        ):
            reclaim_branch(context)
        detail = "the builder was interrupted"
        n = len(piece.attempts)
        context.log.append(AttemptFinished(piece.key, n, work, "interrupted", detail))


def _with_racers(piece: Piece) -> list[Piece]:
    return [piece, *piece.racers]


def free_worktrees(context: Context) -> None:
    """Remove them all, but for one in which someone has edited the work since its snapshot."""
    for piece in context.run.pieces.values():
        for one in _with_racers(piece):
            free_piece_tree(PieceTree(context, one.key), context)
    for space in workspaces(context):
        # A piece's worktree, present or earlier, is still there only because it was edited.
        if not (space.path.name.startswith("piece-") and space.setup_record):
            space.remove()


def free_piece_tree(piece_tree: PieceTree, context: Context) -> None:
    """Remove its worktree, unless that holds something that the piece's last snapshot lacks."""
    if piece_tree.space.setup_record:
        (work, fault), known = piece_tree.save(), context.run.piece(piece_tree.piece_id).work
        if fault or (work.files and (known is None or work.tree != known.tree)):
            return
        rescue_ignored(context, piece_tree.space)
        piece_tree.space.remove()


def loose_ends(context: Context) -> list[str]:
    """What `reconcile` would do."""
    run = context.run
    found = []
    if run.clock.running_since is not None:
        found.append("end any process that the last supervisor left, and stop its clock")
    for piece in run.builders:
        whose = f"candidate {piece.racer} of piece" if piece.racer else "piece"
        found.append(
            f"save the work of {whose} {piece.id}, and close its attempt {len(piece.attempts)} "
            "as interrupted"
        )
    if run.integration.landing:
        found.append(f"finish landing {', '.join(run.integration.landing.batch)}")
    elif not run.delivery.cleaned and context.repo.resolve(run.ref) is None:
        found.append(f"put {run.created.branch} back at {run.head[:10]}")
    return found


def reconcile(context: Context) -> None:
    """Put in order what a crash left, and start nothing."""
    recover(context)
    if context.run.integration.landing:
        move_branch(context, context.run.integration.landing)
    elif not context.run.delivery.cleaned and context.repo.resolve(context.run.ref) is None:
        reclaim_branch(context)
    if context.run.clock.running_since is not None:
        context.log.append(RunPaused(), origin="user")  # so that the time since is not charged
