"""Take an outside lead's plan and its events."""

import time
import zlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import msgspec
from msgspec.structs import replace

from loopwright.app.outside.parse_push import Pushed, blaming, events_of
from loopwright.core import events as e
from loopwright.core.budget import used_up
from loopwright.core.fold import fold
from loopwright.core.outside import admit
from loopwright.core.outside.events import Audited, PieceExamined
from loopwright.core.plan import Criteria
from loopwright.core.settings import AgentSpec, Settings
from loopwright.core.state import WHOLE, Run
from loopwright.errors import Refused, require
from loopwright.store.runs import RunLog

if TYPE_CHECKING:
    from loopwright.app.project import Project


def settings_for(agent: str, model: str, configured: Settings | None = None) -> Settings:
    lead = AgentSpec(agent, model=model)
    return replace(configured or Settings(), builder=lead, in_place=True, outside=True)


def require_outside(log: RunLog) -> None:
    name = log.state.name
    require(
        log.state.driver.reports_work,
        f"`loop` itself drives run {name}, so a lead cannot write to it.",
        "To lead a run of your own, give `loop up` another name.",
    )


def reopen(log: RunLog, agent: str, model: str) -> None:
    require_outside(log)
    if agent and (spec := AgentSpec(agent, model=model)) != log.state.builder:
        log.append(e.BuilderChosen(spec))


def propose(log: RunLog, text: str, key: str = "") -> int:
    """Returns the revision. A person's hidden checks stay in, as the lead cannot see them."""
    from loopwright.project.plans import parse_plan

    require_outside(log)
    suffix = ".json" if text.lstrip().startswith("{") else ""
    plan = parse_plan(text, suffix, log.state.plan.sections.budget)

    def events(run: Run) -> Iterator[tuple[e.Origin, e.Event]]:
        hidden = {c.id: c for c in (*run.plan.criteria, *run.latest_plan.criteria) if c.hidden}
        own = [criterion for criterion in plan.criteria if criterion.id not in hidden]
        require(not any(c.hidden for c in own), "only a person can add a hidden check.")
        sections = replace(plan.sections, criteria=Criteria((*own, *hidden.values())))
        whole = replace(plan, goal=plan.goal or run.plan.goal, sections=sections)
        yield "agent", e.PlanProposed(len(run.drafts.proposals) + 1, whole)

    return log.write(events, _bound(key, text.encode()), lambda run: len(run.drafts.proposals))


def push(log: RunLog, batch: list[Pushed], project: "Project | None", key: str = "") -> int:
    """Write all of a push or none, and return the cursor. With no project, no command is run.

    A refused push can still leave events of `loop`'s own: what it found, and a gate.
    """
    require_outside(log)
    events = events_of(batch)
    key = _bound(key, msgspec.json.encode(batch))
    if (earlier := log.receipt(key)) is not None:
        return earlier
    _require_images(log, events)

    def write(examined: dict[int, PieceExamined]) -> int:
        return log.write(lambda run: _rehearsed(run, events, examined)[0], key)

    try:
        if not any(isinstance(event, e.PiecePassed | e.RunFinished) for event in events):
            return write({})
        from loopwright.app.outside.verify_claim import examining

        claimed = _rehearsed(log.refresh(), events, {})[1]
        with examining(log, project, claimed) as examined:
            return write(examined)
    except admit.OverBudget as error:
        from loopwright.app.outside.verify_claim import wait_at

        unrecorded = any(isinstance(event, e.BudgetSpent) for event in events)
        advice = " Its spending is not recorded: push that by itself now." if unrecorded else ""
        raise wait_at(log, error.gate, f"{error}{advice}") from error
    except Refused:
        if (earlier := log.receipt(key)) is None:  # else its first try has only just got through
            raise
        return earlier


def _bound(key: str, body: bytes) -> str:
    """Only the same content is a repeat, so an id that is used again loses nothing."""
    return key and f"{key} {len(body)} {zlib.crc32(body)}"


def _rehearsed(
    run: Run, events: list[e.Event], examined: dict[int, PieceExamined]
) -> tuple[list[tuple[e.Origin, e.Event]], dict[int, tuple[Run, str]]]:
    """What to write, and each pass that is claimed with the state that it would meet."""
    steps: list[tuple[e.Origin, e.Event]] = []
    claimed = {}
    now = time.time()
    for index, event in enumerate(events):
        with blaming(index):
            admit.check_report(run, event, now)
        if isinstance(event, e.PiecePassed):
            claimed[index] = run, event.piece_id
        fresh = len(steps)
        if index in examined:
            steps.append(("loop", examined[index]))
        steps.append(("agent", _completed(run, event, now)))
        for step in steps[fresh:]:
            run = fold(run, e.Entry(run.cursor + 1, now, *step))
    return steps, claimed


def _completed(run: Run, event: e.Event, now: float) -> e.Event:
    """A lead's budget gate does not say what ran out, and `continue` must grant something."""
    if not isinstance(event, e.GateRaised) or event.kind != "budget":
        return event
    pieces = (p for p in run.pieces.values() if event.piece_id in (WHOLE, p.id) and not p.passed)
    short = {r for piece in (*pieces, run.piece(WHOLE)) for r in used_up(run, piece, now)}
    return replace(event, short_of=tuple(sorted(short)) or ("tokens",))


def _require_images(log: RunLog, events: list[e.Event]) -> None:
    for index, event in enumerate(events):
        if isinstance(event, Audited) and (event.image or event.kind == "screenshot"):
            from loopwright.store.images import is_stored

            with blaming(index):
                require(is_stored(log.folder, event.image), "`path`: its image was not sent first.")
