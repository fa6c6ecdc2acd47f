"""What a person may do from a browser. Each is the use case that the terminal calls."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any, assert_never

import msgspec

from loopwright.app.decide import ratify, resolve, revise, takeover
from loopwright.app.decide.choose import choose
from loopwright.app.decide.note import add_note
from loopwright.app.decide.piece import cancel, scope, skip, start
from loopwright.app.project import Project
from loopwright.app.run import follow_up, resume, stop
from loopwright.board.amounts import typed_amounts
from loopwright.board.comments import Comment, reader_of_comments, review_text
from loopwright.board.run_cache import require_files
from loopwright.core import events as e
from loopwright.core.state import require_own_pieces
from loopwright.core.verdict import DiffLine
from loopwright.errors import LoopError, Missing, require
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


class Review(Form, frozen=True):
    """With a `place`, the text is the one comment, on that line."""

    text: str = ""
    comments: tuple[Comment, ...] = ()
    place: DiffLine | None = None
    piece: str = ""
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
OnTheWork = Note | Also | Review | Takeover | Handback | Start | Cancel | Skip | Scope | Choose
Decision = OnThePlan | OnTheWork | Resolve | Resume | Stop
DECODER: msgspec.json.Decoder[Decision] = msgspec.json.Decoder(Decision, strict=False)


class Decisions:
    def __init__(self) -> None:
        # Runs that a decision has set going. A script may still follow that with a Resume.
        self._going_on: set[Path] = set()

    def carry_out(self, decision: Decision, log: RunLog, project: Callable[[], Project]) -> str:
        """Return what to tell the person. `project` is late, as most need no repository."""
        if isinstance(decision, Resume | Stop) and log.folder in self._going_on:
            self._going_on.discard(log.folder)
            if isinstance(decision, Resume) and (log.lease.held or log.state.passed):
                return "The run is resumed."
        lets_it_move = log.state.waiting or isinstance(decision, Ratify | Resolve)
        said = _record(decision, log, project)
        if lets_it_move and log.state.driver.has_supervisor and log.state.resumable:
            try:
                if resume.go_on_from_afar(project(), log):
                    self._going_on.add(log.folder)
            except LoopError as error:
                return f"{said} But the run cannot go on: {error}"
        return said


def _record(decision: Decision, log: RunLog, project: Callable[[], Project]) -> str:
    if isinstance(decision, OnThePlan):
        return _on_the_plan(decision, log)
    if isinstance(decision, OnTheWork):
        return _on_the_work(decision, log, project)
    match decision:
        case Resolve():
            amounts = typed_amounts(
                decision.attempts, decision.tokens, decision.cost, decision.time
            )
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
            also = follow_up.Also(decision.text, _checks(decision.check))
            return _follow_up(also, log, project())
        case Review():
            return _send_review(decision, log, project)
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


def _follow_up(also: follow_up.Also, log: RunLog, project: Project) -> str:
    if resume.add_follow_up(project, log, also, None):
        log.lease.release()
        resume.resume_from_afar(project, log)
    return f"The follow-up {next(reversed(log.state.pieces))} is added."


def _send_review(review: Review, log: RunLog, project: Callable[[], Project]) -> str:
    require_files(log.state, "Leave a note instead.")
    if review.place:
        text = review_text("", [Comment(review.place, review.text)])
    else:
        text = review_text(review.text, review.comments)
    reader = reader_of_comments(log.state, review.piece)
    if reader is None:
        return _follow_up(follow_up.Also(text, _checks(review.check)), log, project())
    require(not review.check.strip(), "a note takes no check.", "Clear it, or edit the plan.")
    return what_follows(add_note(log, text, reader or None))


def _checks(typed: str) -> list[str]:
    return [typed] if typed.strip() else []
