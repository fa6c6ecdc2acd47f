"""Put a run's processes and worktrees in order. The caller holds the run's lease."""

from loopwright.core.events import AttemptFinished
from loopwright.engine.bench import Bench
from loopwright.engine.context import Context, Grounds
from loopwright.engine.landing import reclaim_branch
from loopwright.engine.workspace import Workspace


def recover(context: Context) -> None:
    """End what a dead supervisor left running, and save the work of the attempts it left open."""
    if context.run.clock is not None:  # it never put the run down
        from loopwright.process.marks import sweep

        sweep(str(context.log.folder))
        for space in workspaces(context):
            space.files.unlock()
    for piece in context.run.pieces.values():
        if piece.building:
            work = Bench(context, piece.id).save().work
            reclaim_branch(context)
            detail = "the builder was interrupted"
            n = len(piece.attempts)
            context.log.append(AttemptFinished(piece.id, n, work, "interrupted", detail))


def free_worktrees(context: Context) -> None:
    """Remove them all, but for one in which someone has edited the work since its snapshot."""
    edited = set()
    for piece in context.run.pieces.values():
        bench = Bench(context, piece.id)
        if bench.space.furnishing:
            work, fault = bench.save()
            if fault or (work != piece.work and work.files):
                edited.add(bench.space.path)
            else:
                rescue_ignored(context, bench.space)
    for space in workspaces(context):
        if space.path not in edited:
            space.remove()


def rescue_ignored(context: Context, space: Workspace) -> None:
    """No snapshot holds an ignored file, such as a new `.env`, so those move to `left`."""
    ours = space.furnishing
    for path in space.files.loose() if ours else ():
        if ours and path not in ours.made:
            target = context.left / space.path.name / path
            target.parent.mkdir(parents=True, exist_ok=True)
            (space.path / path).rename(target)


def workspaces(context: Grounds) -> list[Workspace]:
    """Also those whose folders someone has deleted: git still lists them."""
    places = [*context.trees.glob("*.own"), *context.repo.worktrees()]
    names = {p.name.removesuffix(".own") for p in places if p.parent == context.trees}
    return [Workspace(context, name) for name in sorted(names)]
