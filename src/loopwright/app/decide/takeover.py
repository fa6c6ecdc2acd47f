"""A person takes a piece's worktree over, and hands it back."""

import os
import time
from collections.abc import Callable
from pathlib import Path

from loopwright.app.project import Project, take_lease
from loopwright.app.run.follow_up import after_a_merge, branch_following
from loopwright.core import events as e
from loopwright.core import races
from loopwright.core.piece import Piece
from loopwright.core.rehearsal import rehearsed
from loopwright.core.settings import AgentSpec
from loopwright.core.state import Run, piece_named, require_own_pieces
from loopwright.core.verdict import Work
from loopwright.engine.context import Context
from loopwright.engine.jobs.build import prepare
from loopwright.engine.jobs.race import decide
from loopwright.engine.piece_worktree import PieceTree, unresolved
from loopwright.engine.recovery import reconcile
from loopwright.engine.supervisor import POLL
from loopwright.errors import Refused, Unready, require
from loopwright.formats.text import escape_invalid_utf8, join_truncated
from loopwright.process.call import hand_the_terminal_to
from loopwright.store.runs import RunLog
from loopwright.workspace.config import CancelToken
from loopwright.workspace.services import ServiceFailed, agents_services

# Set in the person's shell, whose environment is fitted to the worktree.
SHELL_MARK = "LOOP_TAKEOVER"
STOP_PATIENCE = 30


def take_over(project: Project, log: RunLog, piece_id: str | None) -> tuple[Piece, Path]:
    """Return the piece and its worktree, once its agent has stopped and the files are ready."""
    piece_id = _chosen(log.refresh(), piece_id).id
    if not log.state.pieces[piece_id].is_taken_over:
        _record(project, log, piece_id)
    context = Context(project.repo_of(log), log)
    deadline = time.monotonic() + STOP_PATIENCE
    while not _is_ready(log.refresh().pieces[piece_id]):
        if log.lease.take(POLL):
            try:
                log.refresh()
                reconcile(context)
                if (piece := log.state.pieces[piece_id]).race:
                    decide(context, piece_id, races.ranked(log.state, piece)[0].racer)
                prepare(context, piece_id, CancelToken())
            finally:
                log.lease.release()
        elif log.state.pieces[piece_id].building and time.monotonic() > deadline:
            raise Unready(
                f"piece {piece_id} is yours, but its supervisor has not stopped the builder.",
                "If that `loop` is suspended, continue it or kill it. Then try again.",
            )
    return log.state.pieces[piece_id], PieceTree(context, piece_id).path


def open_shell(project: Project, log: RunLog, piece_id: str, warn: Callable[[str], object]) -> None:
    """Run the person's shell in the worktree, with its services. Return when they leave it."""
    site = PieceTree(Context(project.repo_of(log), log), piece_id).site
    with agents_services(site, AgentSpec("")) as services:
        try:
            services.start(lambda: False)
        except ServiceFailed as failure:
            warn(str(failure))
        env = site.env(ports=services.ports) | {SHELL_MARK: log.state.name}
        hand_the_terminal_to([os.environ.get("SHELL") or "/bin/sh"], site.path, env)


def is_in_the_shell() -> bool:
    """Whether a run must not be driven from here, as its checks would inherit the worktree."""
    return SHELL_MARK in os.environ


def hand_back(project: Project, log: RunLog, piece_id: str | None, message: str = "") -> Piece:
    """Make what the person left in the worktree the piece's next attempt."""
    run = log.refresh()
    piece = _one_taken_over(run, piece_id)
    require(
        piece.prepared,
        f"the worktree of {piece.id} is not ready yet.",
        f"`loop takeover --run {run.name}` waits for it.",
    )
    context = Context(project.repo_of(log), log)
    tree = PieceTree(context, piece.id)
    # If their shell was killed as a service started, recovery must not give it their files.
    tree.space.before_services.unlink(missing_ok=True)
    work, fault = tree.save()
    if fault := fault or unresolved(context, piece, work):
        cause = fault.partition(". ")[0]
        raise Refused(f"piece {piece.id} cannot be handed back: {cause}.", "Mend that first.")
    before = piece.work.commit if piece.work and piece.work.onto == work.onto else work.onto
    edited = set(map(escape_invalid_utf8, context.repo.changed(before, work.commit)))
    allowed = tuple(path for path in (*work.outside, *work.fenced) if path in edited)
    event = e.PieceHandedBack(piece.id, work, escape_invalid_utf8(message), allowed)
    return log.append(event, origin="user").pieces[piece.id]


def _is_ready(piece: Piece) -> bool:
    require(piece.is_taken_over, f"piece {piece.id} was handed back meanwhile.")
    require(not piece.cancelled, f"piece {piece.id} was cancelled.")
    return piece.prepared


def _record(project: Project, log: RunLog, piece_id: str) -> None:
    repo = project.repo_of(log)
    run = log.state
    if not run.pieces[piece_id].landed:
        log.append(e.PieceTakenOver(piece_id), origin="user")
        return
    if run.passed:
        take_lease(log, STOP_PATIENCE)  # its supervisor may be on its way out
    try:
        moved = after_a_merge(repo, run)
        head = rehearsed(run, moved).head
        events = [*moved, e.PieceTakenOver(piece_id, Work(head, repo.tree_of(head), head))]
        with branch_following(repo, log, events):
            PieceTree(Context(repo, log), piece_id).begin_again(head)
            log.append(*events, origin="user")
    finally:
        log.lease.release()


def _chosen(run: Run, piece_id: str | None) -> Piece:
    """Return the piece named, or else the only one that the person can well mean."""
    require_own_pieces(run)
    if piece_id is not None:
        return piece_named(run, piece_id)
    pieces = [piece for piece in run.pieces.values() if not piece.cancelled]
    require(bool(pieces), f"run {run.name} has no piece to take over.", "See `loop status`.")
    unfinished = [piece for piece in pieces if not piece.done]
    gated = [piece for piece in unfinished if piece.id in run.gated]
    begun = [piece for piece in unfinished if piece.attempts]
    found = run.taken_over or gated or begun or unfinished
    if not found:  # all have landed, and any of them starts from the head
        return run.pieces[run.delivery.unmerged[-1]] if run.delivery.unmerged else pieces[-1]
    return _only(found)


def _one_taken_over(run: Run, piece_id: str | None) -> Piece:
    found = [piece for piece in run.taken_over if piece_id in (None, piece.id)]
    if piece_id is not None:
        piece_named(run, piece_id)
    advice = "`loop takeover` takes one over."
    if run.verified:
        advice = "`loop takeover` takes one over, and `loop also` asks a builder for a change."
    what = f"piece {piece_id} is not" if piece_id else f"no piece of run {run.name} is"
    require(bool(found), f"{what} taken over.", advice)
    return _only(found)


def _only(pieces: list[Piece]) -> Piece:
    names = join_truncated([piece.id for piece in pieces], 10)
    require(len(pieces) == 1, f"that could be any of {names}.", "Name one with --piece.")
    return pieces[0]
