"""The only code that moves the run's branch."""

from pathlib import Path

from loopwright.core import metrics
from loopwright.core.events import Event, LandingStarted, PieceLanded
from loopwright.core.state import Run, private_ref
from loopwright.engine.context import Context
from loopwright.errors import Unready
from loopwright.workspace.pool import workspaces


def land(context: Context, landing: LandingStarted) -> None:
    context.repo.set_ref(private_ref(context.run.name, "landing"), landing.commit)
    context.log.append(landing)
    move_branch(context, landing)


def move_branch(context: Context, landing: LandingStarted) -> None:
    """Safe to repeat after a crash at any line."""
    repo = context.repo
    run = context.run
    with context.branch_lock:
        tip = repo.resolve(run.ref)
        if tip != landing.commit:
            if places := users_checkouts(context):
                raise Unready(
                    f"the work passed, but {run.created.branch} is checked out in {places[0]}.",
                    "Switch that checkout to another branch.",
                )
            if tip not in (None, landing.parent):
                raise Unready(
                    f"the work passed, but someone has moved {run.created.branch}.",
                    f"Give those commits another name: git branch -m {run.created.branch} NEW-NAME",
                )
            repo.set_ref(run.ref, landing.commit, old=tip or "")
            # So that a builder can look at what has landed. A critic may not read its messages.
            for space in workspaces(context):
                if not space.path.name.startswith(("check-", "critic-")):
                    space.files.private.follow(run.ref, landing.commit)
        context.log.decide(lambda run: landings(run, landing))


def landings(run: Run, landing: LandingStarted) -> list[Event]:
    left = (run.pieces[name] for name in landing.batch if not run.pieces[name].landed)
    return [PieceLanded(piece.id, landing.commit, metrics.goes_on(run, piece)) for piece in left]


def reclaim_branch(context: Context) -> None:
    """Undo a builder's move of the branch. What it committed there stays reachable."""
    with context.branch_lock:
        repo = context.repo
        run = context.run
        tip = repo.resolve(run.ref)
        ours = (run.head, run.integration.landing.commit if run.integration.landing else run.head)
        if tip not in ours and not users_checkouts(context):
            if tip:
                repo.set_ref(private_ref(run.name, "displaced", tip), tip)
            repo.set_ref(run.ref, run.head, old=tip or "")


def users_checkouts(context: Context) -> list[Path]:
    """Where a person has the run's branch checked out. Moving it would disturb their files."""
    places = [place for place, ref in context.repo.worktrees().items() if ref == context.run.ref]
    return [place for place in places if not place.is_relative_to(context.trees)]
