"""What each piece is doing, or why it waits."""

import time

from loopwright.core import conflicts, stacks
from loopwright.core.events import AttemptPaused
from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import overlaps
from loopwright.core.state import Run
from loopwright.formats.amounts import show_seconds
from loopwright.formats.text import join_truncated, one_line
from loopwright.views.metrics import is_a_metric


def activity(run: Run, piece: Piece) -> str:
    if piece.skipped:
        return "skipped"
    if piece.landed and piece.current.why_unchanged:
        return "passed with no change"
    if piece.done:
        return "cancelled" if piece.cancelled else "landed"
    if piece.is_taken_over:
        return "taken over, and waits for `loop handback`"
    if reason := _why_it_stands_back(run, piece):
        return reason
    if piece.passed:
        return "passed, waits to land" if run.driver.lands_work else "passed"
    if gates := [gate for gate in run.open_gates if gate.raised.piece_id == piece.id]:
        return f"waits for you at gate {gates[0].id} ({gates[0].raised.kind})"
    if piece.race:
        return _in_a_race(run, piece)
    if (last := piece.last) is None:
        return _why_not_begun(run, piece)
    attempt = f"attempt {last.n} of {piece.last_n}"
    if last.fate:
        return f"{attempt}: {_held_up(run) or last.fate}"
    if doing := work_in_hand(run, last):
        return f"{attempt}: {doing}"
    if last.failures and (last.reported or run.clock.running_since is None):
        failed = list(dict.fromkeys(verdict.criterion for verdict in last.failures))
        return f"{attempt}: failed {join_truncated(failed)}"
    return f"{attempt}: {_held_up(run) or last.step or 'judging'}"


def work_in_hand(run: Run, attempt: Attempt) -> str:
    """Say what its builder is doing, or which command is being run on its work."""
    if attempt.pause:
        return pause(attempt.pause)
    if attempt.building:
        return attempt.step or "the agent is at work"
    if attempt.checking and is_a_metric(run, attempt.checking):
        return f"measuring {attempt.checking}"
    return f"running the check {attempt.checking}" if attempt.checking else ""


def _in_a_race(run: Run, piece: Piece) -> str:
    building = len(piece.builders)
    race = f"attempt {piece.next_n} of {piece.last_n}: a race of {len(piece.racers)}"
    doing = f"{building} building" if building else _held_up(run)
    return f"{race}, {doing}" if doing else race


def pause(paused: AttemptPaused) -> str:
    if paused.hindrance == "unready":
        return f"the agent could not work ({one_line(paused.detail)}); no attempt is used"
    cause = "rate limit" if paused.hindrance == "limit" else "server error"
    return f"{cause}, {until(paused.until)}; no attempt is used"


def until(moment: float) -> str:
    left = max(0.0, moment - time.time())
    when = time.strftime("%a %H:%M" if left > 43200 else "%H:%M:%S", time.localtime(moment))
    return f"waiting until {when} ({show_seconds(round(left))})"


def _why_it_stands_back(run: Run, piece: Piece) -> str:
    """Say which other piece a piece that has begun is waiting for."""
    if not piece.attempts or piece.building or piece.id in run.gated or not run.driver.lands_work:
        return ""
    if piece.passed and piece.is_red:
        dependents = join_truncated([other.id for other in stacks.fixes_for(run, piece)])
        return f"its tests are red and approved, and land with {dependents or 'their fix'}"
    awaited = run.awaited_by(piece)
    if awaited and piece.passed and piece.id in stacks.parked(run):
        return f"passed, and is stacked on {join_truncated(awaited)}"
    if awaited and piece.id not in {other.id for other in run.under_way}:
        return f"waits for {join_truncated(awaited)} to land"
    if (piece.passed or conflicts.is_yet_to_be_mended(piece)) and (
        rival := conflicts.waits_for(run, piece)
    ):
        return f"waits for {rival}, which is mending a conflict in the same file"
    return ""


def _why_not_begun(run: Run, piece: Piece) -> str:
    if not run.ratified:
        return "waits for the plan to be ratified"
    if not run.driver.has_supervisor:
        deps = [dep for dep in piece.spec.deps if not run.pieces[dep].passed]
        return f"waits for {join_truncated(deps) or 'its lead'}"
    if piece.held:
        return f"waits for `loop piece start {piece.id}`"
    deps = [dep for dep in piece.spec.deps if not run.pieces[dep].done]
    if red := [dep for dep in deps if run.pieces[dep].is_red and not run.pieces[dep].passed]:
        return f"waits for red tests, from the piece {join_truncated(red)}"
    if deps and not piece.prepared and piece.id not in stacks.ready_to_stack(run):
        return f"waits for {join_truncated(deps)} to land"
    if reason := _held_up(run):
        return reason
    others = [other for other in run.under_way if other.id != piece.id]
    if rivals := [other.id for other in others if overlaps(piece.spec.owns, other.spec.owns)]:
        return f"waits for {join_truncated(rivals)}, which owns the same paths"
    if not piece.prepared and sum(not other.passed for other in others) >= run.limits.max_parallel:
        return "waits for a free slot"
    if run.clock.running_since is None:
        return "is ready to start"
    return "checking the base" if piece.prepared else "preparing the worktree"


def _held_up(run: Run) -> str:
    if run.budget_gate_open:
        return "waits for more budget"
    limits = [limit for limit in run.conditions.limited.values() if limit.until > time.time()]
    return f"{limits[0].agent} is limited, {until(limits[0].until)}" if limits else ""
