"""What a person may do from a browser. Each is the use case that the terminal calls."""

from collections.abc import Callable
from typing import Annotated, Any, assert_never

import msgspec

from loopwright.app.decide import ratify, resolve, revise, takeover
from loopwright.app.decide.choose import choose
from loopwright.app.decide.note import add_note
from loopwright.app.decide.piece import cancel, scope, skip, start
from loopwright.app.project import Project
from loopwright.app.run import follow_up, resume, stop
from loopwright.core import events as e
from loopwright.core.budget import Amounts
from loopwright.core.state import require_own_pieces
from loopwright.core.verdict import DiffLine
from loopwright.errors import Missing, Refused, require
from loopwright.formats.amounts import parse_cost_limit, parse_count, parse_seconds
from loopwright.store.runs import RunLog
from loopwright.views.notes import what_follows

Revision = Annotated[int, msgspec.Meta(ge=1)]


class Form(msgspec.Struct, frozen=True, tag=str.lower, tag_field="do", forbid_unknown_fields=True):
    pass


class Ratify(Form, frozen=True):
    revision: Revision
    why: str = ""


class Decline(Form, frozen=True):
    revision: Revision
    why: str = ""


class Propose(Form, frozen=True):
    base: int
    plan: Any


class Resolve(Form, frozen=True):
    gate: str
    action: e.Answer
    note: str | None = None
    attempts: str = ""
    tokens: str = ""
    cost: str = ""
    time: str = ""


class Note(Form, frozen=True):
    text: str
    piece: str | None = None
    criterion: str | None = None
    bar: bool = False
    place: DiffLine | None = None
    now: bool = False


class Keep(Form, frozen=True):
    revision: int = 0
    why: str = ""


class Also(Form, frozen=True):
    text: str
    check: str = ""


class Takeover(Form, frozen=True):
    piece: str


class Handback(Form, frozen=True):
    piece: str
    message: str = ""


class Start(Form, frozen=True):
    piece: str


class Cancel(Form, frozen=True):
    piece: str


class Skip(Form, frozen=True):
    piece: str


class Scope(Form, frozen=True):
    piece: str
    owns: str


class Choose(Form, frozen=True):
    piece: str
    candidate: Annotated[int, msgspec.Meta(ge=1)]


class Excuse(Form, frozen=True):
    criterion: str


class Resume(Form, frozen=True):
    pass


class Stop(Form, frozen=True):
    pass


OnThePlan = Ratify | Decline | Keep | Propose | Excuse
OnTheWork = Note | Also | Takeover | Handback | Start | Cancel | Skip | Scope | Choose
Decision = OnThePlan | OnTheWork | Resolve | Resume | Stop
DECODER: msgspec.json.Decoder[Decision] = msgspec.json.Decoder(Decision, strict=False)


def carry_out(decision: Decision, log: RunLog, project: Callable[[], Project]) -> str:
    """Returns what to tell the person. `project` is late, as most need no repository."""
    if isinstance(decision, OnThePlan):
        return _on_the_plan(decision, log)
    if isinstance(decision, OnTheWork):
        return _on_the_work(decision, log, project)
    match decision:
        case Resolve():
            amounts = _amounts(decision)
            resolve.resolve(log, decision.gate, decision.action, amounts, decision.note)
            try:
                if log.state.driver.has_supervisor:
                    stop.settle_if_idle(project(), log)
            except Missing as error:
                return f"Gate {decision.gate} is resolved, but {error}"
            return f"Gate {decision.gate} is resolved: {decision.action}."
        case Resume() if not log.state.driver.has_supervisor:
            resume.lift_stop(log)
            return "Its lead may go on."
        case Stop() if not log.state.driver.has_supervisor:
            stop.tell_to_stop(log)
            return "The run is stopped. Its lead can report no more work."
        case Resume():
            resume.resume_from_afar(project(), log)
            return "The run is resumed."
        case Stop():
            stop.stop(project(), log)
            return "The run is stopped, and its work is saved."
        case _:
            assert_never(decision)


def _on_the_plan(decision: OnThePlan, log: RunLog) -> str:
    match decision:
        case Ratify():
            require(
                not decision.why.strip(),
                "you wrote a reason to decline, and ratifying would lose it.",
                "Decline, or clear it first.",
            )
            ratify.ratify(log, decision.revision)
            return f"Revision {decision.revision} is ratified."
        case Decline():
            ratify.decline(log, decision.why, decision.revision)
            return f"Revision {decision.revision} is declined."
        case Keep():
            ratify.keep_the_bar(log)
            return "The bar stays as it is."
        case Propose():
            run = revise.propose_edit(log, decision.plan, decision.base)
            return f"Saved as revision {len(run.drafts.proposals)}, which now waits to be ratified."
        case Excuse():
            ratify.excuse(log, decision.criterion)
            return "The tests that fail on the base may go on failing."
        case _:
            assert_never(decision)


def _on_the_work(decision: OnTheWork, log: RunLog, project: Callable[[], Project]) -> str:
    if isinstance(decision, Also | Takeover | Handback | Choose):
        require_own_pieces(log.state)
    match decision:
        case Note(text=text, piece=piece, criterion=criterion, place=place):
            run = add_note(
                log, text, piece, criterion, bar=decision.bar, place=place, now=decision.now
            )
            return what_follows(run)
        case Also():
            checks = [decision.check] if decision.check.strip() else []
            if resume.add_follow_up(project(), log, follow_up.Also(decision.text, checks), None):
                log.lease.release()
                resume.resume_from_afar(project(), log)
            return f"The follow-up {next(reversed(log.state.pieces))} is added."
        case Takeover():
            takeover.take_over(project(), log, decision.piece)
            return f"Piece {decision.piece} is yours, and its worktree is ready."
        case Handback():
            takeover.hand_back(project(), log, decision.piece, decision.message)
            if not log.lease.held:
                resume.resume_from_afar(project(), log)
            return f"Piece {decision.piece} is handed back."
        case Choose():
            choose(project(), log, decision.piece, decision.candidate)
            if not log.lease.held:
                resume.resume_from_afar(project(), log)
            return f"Candidate {decision.candidate} is chosen, and is judged afresh."
        case Start():
            start(log, decision.piece)
            return f"Piece {decision.piece} may now be built."
        case Cancel():
            cancel(log, decision.piece)
            return f"Piece {decision.piece} is cancelled. The whole must still meet the bar."
        case Skip():
            skip(log, decision.piece)
            return f"Piece {decision.piece} is skipped, and those after it go on."
        case Scope():
            paths = [line for line in decision.owns.splitlines() if line.strip()]
            scope(log, decision.piece, paths)
            return f"The paths of piece {decision.piece} are set."
        case _:
            assert_never(decision)


def _amounts(form: Resolve) -> Amounts:
    try:
        return Amounts(
            parse_count(form.attempts) if form.attempts.strip() else None,
            parse_count(form.tokens) if form.tokens.strip() else None,
            parse_cost_limit(form.cost) if form.cost.strip() else None,
            parse_seconds(form.time) if form.time.strip() else None,
        )
    except ValueError as error:
        raise Refused(f"{error}.") from error
