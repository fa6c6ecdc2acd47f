"""The only code that moves the run's branch."""

from pathlib import Path

from loopwright.core.errors import Unready
from loopwright.core.events import LandingStarted, PieceLanded
from loopwright.core.state import Piece, Run, private_ref
from loopwright.core.text import one_line, title
from loopwright.engine.context import Context


def land(context: Context, piece_id: str) -> None:
    """Safe to repeat after a crash at any line."""
    repo, run = context.repo, context.run
    piece = run.pieces[piece_id]
    landing = piece.landing
    if landing is None:
        tree = piece.candidate.tree if piece.candidate else ""
        commit = repo.commit(tree, run.head, _message(run, piece), as_user=True)
        landing = LandingStarted(piece_id, commit, tree, run.head)
        repo.set_ref(private_ref(run.name, "landing"), commit)
        context.log.append(landing)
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
    context.log.append(PieceLanded(piece_id, landing.commit))


def reclaim_branch(context: Context) -> None:
    """Undo a builder's move of the branch. What it committed there stays reachable."""
    repo, run = context.repo, context.run
    tip = repo.resolve(run.ref)
    if tip != run.head and not users_checkouts(context):
        if tip:
            repo.set_ref(private_ref(run.name, "displaced", tip), tip)
        repo.set_ref(run.ref, run.head, old=tip or "")


def users_checkouts(context: Context) -> list[Path]:
    """Where a person has the run's branch checked out. Moving it would disturb their files."""
    places = [place for place, ref in context.repo.worktrees().items() if ref == context.run.ref]
    return [place for place in places if not place.is_relative_to(context.trees)]


def _message(run: Run, piece: Piece) -> str:
    result = piece.last.result if piece.last else None
    checks = "\n".join(f"- {one_line(criterion.shown)}" for criterion in run.plan.criteria)
    parts = [
        piece.spec.title or title(run.plan.goal),
        one_line(result.summary, 500) if result and run.builder.command == "" else "",
        f"Checks that passed on this tree:\n{checks}",
        f"Loop-Run: {run.name}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"
