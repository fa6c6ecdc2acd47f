"""How a piece that takes in others' commits is guarded, and how it lands."""

from msgspec.structs import replace

from loopwright.core.commit_messages import landing_message
from loopwright.core.events import Incoming
from loopwright.core.findings import GuardReport
from loopwright.core.piece import Piece
from loopwright.core.state import Run
from loopwright.core.verdict import Work
from loopwright.git.repo import Repo


def as_guarded(piece: Piece, work: Work) -> Work:
    """Return the change to guard. A base is the project's own, so the work is compared with it."""
    chosen = piece.current.chosen
    if chosen and chosen.undone and chosen.work == work:  # it owes nothing to its rival's tests
        return replace(work, onto=chosen.undone)
    if piece.incoming and piece.merge_with_the_base:
        return replace(work, onto=piece.incoming.commit)
    return work


def without_settled(run: Run, piece: Piece, found: GuardReport) -> GuardReport:
    """Leave out what was let through when the run's own work landed. A new base shows it again."""
    if not piece.merge_with_the_base:
        return found
    landed = (other.attempts[n - 1] for other in run.pieces.values() for n in other.landings)
    reports = [attempt.scrutiny for attempt in landed if attempt.scrutiny]
    settled = {one.id for report in reports for one in (*report.approvable, *report.notices)}
    return replace(
        found,
        findings=tuple(one for one in found.findings if one.id not in settled),
        notices=tuple(one for one in found.notices if one.id not in settled),
    )


def commit_to_land(repo: Repo, run: Run, piece: Piece, tree: str, parent: str) -> str:
    message = landing_message(run, piece)
    if piece.incoming and not piece.landings:
        return joining_commit(repo, run, piece.incoming, tree, parent, message)
    mend = piece.open_mend
    merging = mend.passed.commit if mend and mend.keeps_history else ""
    return repo.commit(tree, parent, message, as_user=True, merging=merging)


def joining_commit(
    repo: Repo, run: Run, incoming: Incoming, tree: str, parent: str, message: str
) -> str:
    """Return a commit of that tree that has their commits in its history."""
    theirs = incoming.commit
    # If we add nothing, a merge commit would only bring back what they rewrote.
    adds_nothing = repo.tree_of(theirs) == tree and repo.holds(theirs, run.created.base)
    if adds_nothing and not incoming.is_base:
        return theirs
    return repo.commit(tree, parent, message, as_user=True, merging=theirs)
