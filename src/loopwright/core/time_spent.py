"""Where a run's time went. Each moment is counted once, for the first kind of work under way."""

from collections.abc import Mapping
from typing import Literal

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.piece import piece_id_in
from loopwright.core.plan import Record

Kind = Literal["agents", "setup", "checks", "waiting", "loop"]
# A check that runs beside an agent costs no time, and the guard's runs include their set-up.
_WORK: tuple[Kind, ...] = ("agents", "setup", "checks")
KINDS: tuple[Kind, ...] = ("agents", "checks", "setup", "waiting", "loop")
# What is under way: its kind, the key of its piece, and what tells it from the piece's other work.
Task = tuple[Kind, str | None, str]


class TimeSpent(Record, frozen=True):
    seconds: Mapping[Kind, float] = {}
    under_way: frozenset[Task] = frozenset()
    # A rate limit or an outage holds the agents up until then.
    held_until: float = 0
    # False once a supervisor has had the run that did not record the end of all its work.
    is_known: bool = True


def passed(spent: TimeSpent, entry: e.Entry, seconds: float) -> TimeSpent:
    """Count the supervised time that ends at this entry."""
    busy = {kind for kind, _, _ in spent.under_way}
    if kind := next((kind for kind in _WORK if kind in busy), None):
        return added(spent, kind, seconds)
    if isinstance(entry.event, e.SetupCopied):
        copying = min(seconds, entry.event.seconds)
        return added(added(spent, "setup", copying), "loop", seconds - copying)
    end = entry.event.until if isinstance(entry.event, e.ClockCaughtUp) else entry.at
    held = min(seconds, max(0, spent.held_until - (end - seconds)))
    if isinstance(entry.event, e.CheckFinished) and entry.event.verdict.reused_from:
        held = seconds  # for another ticket, which judged the base
    return added(added(spent, "waiting", held), "loop", seconds - held)


def added(spent: TimeSpent, kind: Kind, seconds: float) -> TimeSpent:
    if seconds <= 0:
        return spent
    return replace(spent, seconds={**spent.seconds, kind: spent.seconds.get(kind, 0) + seconds})


def after(spent: TimeSpent, event: e.Event) -> TimeSpent:
    """Note what the event begins or ends."""
    match event:
        case e.AgentStatus() | e.BudgetSpent():
            return spent
        case e.RunResumed():
            is_known = spent.is_known and event.is_timed
            return replace(spent, under_way=frozenset(), is_known=is_known)
        case e.RunPaused():
            return replace(spent, under_way=frozenset())
        case e.AttemptPaused() | e.AgentLimited():
            spent = replace(spent, held_until=event.until)
        case e.AttemptStarted() | e.PieceCancelled() | e.PieceTakenOver() | e.RaceDecided():
            # No verdict ends a check that was called off.
            left = (one for one in spent.under_way if not _is_a_check_of(one, event.piece_id))
            spent = replace(spent, under_way=frozenset(left))
    if begun := _begun_by(event):
        return replace(spent, under_way=spent.under_way | {begun})
    if ended := _ended_by(event):
        return replace(spent, under_way=spent.under_way - {ended})
    return spent


def _is_a_check_of(task: Task, key: str) -> bool:
    kind, whose, _ = task
    return kind == "checks" and whose is not None and key in (whose, piece_id_in(whose))


def _begun_by(event: e.Event) -> Task | None:
    match event:
        case e.AttemptStarted():
            return "agents", event.piece_id, ""
        case e.AgentStarted():
            return "agents", None, event.log
        case e.SetupStarted() | e.ServiceStarted():
            return "setup", None, event.log
        case e.CheckStarted():
            return "checks", event.piece_id, ""
        case e.TrialStarted():
            return "checks", "", ""
        case e.GuardStarted():
            return "checks", event.piece_id, "guard"
    return None


def _ended_by(event: e.Event) -> Task | None:
    match event:
        case e.AttemptFinished() | e.AttemptPaused():
            return "agents", event.piece_id, ""
        case e.AgentFinished():
            return "agents", None, event.log
        case e.SetupFinished():
            return "setup", None, event.log
        case e.CheckFinished() | e.VerdictGiven() if event.verdict.judge == "check":
            return "checks", event.piece_id, ""
        case e.GuardFinished():
            return "checks", event.piece_id, "guard"
    return None
