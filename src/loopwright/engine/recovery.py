"""Put a run's processes and worktrees in order. The caller holds the run's lease."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

from msgspec.structs import replace

from loopwright.agents.result_file import builder_result
from loopwright.core.events import AttemptFinished, BudgetSpent, ClockCaughtUp, RunPaused
from loopwright.core.piece import Piece
from loopwright.core.state import private_ref
from loopwright.engine.agent_process import result_file_in, scrub
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree, rescue_ignored
from loopwright.engine.run_branch import move_branch, reclaim_branch
from loopwright.errors import Unready
from loopwright.workspace.pool import workspaces
from loopwright.workspace.workspace import REMOVERS, Workspace

# In seconds after a supervisor's last sign of life: a heartbeat, and the time to end a service.
SERVICES_OUTLAST = 5


def recover(context: Context) -> None:
    """End what a dead supervisor left running, and save the work of the attempts it left open."""
    last_event = context.run.updated_at
    until = context.log.alive_until(context.run)
    _stop_the_clock(context, until)
    if context.run.clock.running_since is not None:  # it never put the run down
        from loopwright.process.orphans import sweep

        sweep(str(context.log.folder))
        for space in workspaces(context):
            space.files.unlock()
            if not space.path.name.startswith("piece-"):  # it may be half made
                space.remove()
        for name in context.run.queue.active:
            for one in _with_racers(context.run.pieces[name]):
                tree = PieceTree(context, one.key)
                tree.mend_index()
                if not one.is_taken_over:
                    tree.space.recover_service_files((until or last_event) + SERVICES_OUTLAST)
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
        finished = AttemptFinished(piece.key, n, work, "interrupted", detail)
        context.log.append(*_uncharged(context, piece), finished)


def _stop_the_clock(context: Context, last_beat: float | None) -> None:
    """Record when a dead supervisor was last alive, so that no time since then is charged."""
    run = context.run
    since = run.clock.running_since
    is_left = run.driver.has_supervisor and not (context.has_recovered or run.clock.is_abandoned)
    if is_left and since is not None and (last_beat or run.builders):
        context.log.append(ClockCaughtUp(last_beat or since))


def _uncharged(context: Context, piece: Piece) -> list[BudgetSpent]:
    """Return what a builder's result file says that it spent, if that is not in the log yet."""
    attempt = piece.attempts[-1]
    folder = (context.logs / attempt.log).parent
    spent = BudgetSpent(*builder_result(result_file_in(folder)).usage)
    scrub(context, result_file_in(folder))
    conditions = context.run.conditions
    is_awaited = piece.key in conditions.token_reports.awaited & conditions.cost_reports.awaited
    # An agent with a stream of events is charged by that alone.
    if not is_awaited or (folder / "stream.jsonl").exists() or spent == BudgetSpent():
        return []
    return [replace(spent, agent=attempt.agent, role="builder", piece_id=piece.key)]


def _with_racers(piece: Piece) -> list[Piece]:
    return [piece, *piece.racers]


def free_worktrees(context: Context) -> None:
    """Remove them all, but for one in which someone has edited the work since its snapshot."""
    for piece in context.run.pieces.values():
        for one in _with_racers(piece):
            free_piece_tree(PieceTree(context, one.key), context)
    # A piece's worktree, present or earlier, is still there only because it was edited.
    spare = [
        space
        for space in workspaces(context)
        if not (space.path.name.startswith("piece-") and space.setup_record)
    ]
    with ThreadPoolExecutor(REMOVERS) as threads:
        list(threads.map(Workspace.remove, spare))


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
