"""What to type next."""

import shlex
from collections.abc import Iterator
from typing import NamedTuple

from loopwright.core.events import Answer
from loopwright.core.piece import Piece
from loopwright.core.state import Gate, Run, Status
from loopwright.views import attempts, races
from loopwright.views.watch import watch_steps

# A command without its `loop`, and what it does.
Steps = Iterator[tuple[str, str]]
MAX_CHOICES = 3


class Choice(NamedTuple):
    answer: Answer
    label: str
    # What the note that usually goes with it is.
    note: str = ""


_TRY_AGAIN = Choice("continue", "try again", "HINT")
_REJECT = Choice("reject", "reject", "WHY")


def next_steps(run: Run, supervised: bool, *, is_in_a_shift: bool = False) -> list[tuple[str, str]]:
    """Return the commands that the run's state calls for, each with what it does.

    `app/next_steps.py` leaves out those that the repository does not allow.
    """
    status = run.status(supervised)
    if run.delivery.cleaned:
        steps = [(f"report {run.name}", "read what it did")]
    else:
        steps = [*_decisions(run), *_going_on(run, status, supervised), *_taking(run, status)]
        steps += _candidates(run, status)
        steps += watch_steps(run, supervised)
    if is_in_a_shift and not run.stopped:
        # `resume` would take the run out of the queue's budget, and open no pull request.
        leave_it = ("queue report", "follow the queue, which goes on with it")
        steps = [leave_it if step[0] == f"resume {run.name}" else step for step in steps]
    return [(f"loop {command}", why) for command, why in steps]


def _decisions(run: Run) -> Steps:
    name = run.name
    if run.drafts.pending and run.takes_decisions:
        yield f"ratify {name}", "accept the plan"
        yield f"ratify {name} --edit", "edit it first"
        yield f'decline {name} --why "WHY"', "refuse it"
    if run.is_being_revised and run.takes_decisions:
        yield f"ratify {name} --keep", "keep the bar as it is"
    if run.resumable:
        for piece in run.taken_over:
            yield f"handback --run {name} --piece {piece.id}", "have your edits judged"
            yield f"takeover --run {name} --piece {piece.id}", "open its shell again"
        for piece in run.held:
            yield f"piece start {piece.id} --run {name}", "build it"
    if run.takes_decisions:
        for gate in run.open_gates:
            piece = run.piece(gate.raised.piece_id)
            if piece.is_taken_over:
                continue
            if len(run.pieces) > 1 and _has_work(piece) and run.driver.lands_work:
                yield f"diff {name} --piece {piece.id}", "read its change"
            for choice in (*choices_at(gate), Choice("stop", "give up")):
                note = f' --note "{choice.note}"' if choice.note else ""
                yield (
                    f"resolve {shlex.quote(gate.id)} {choice.answer} --run {name}{note}",
                    choice.label,
                )
            if piece.attempts and run.driver.has_supervisor:
                yield f"takeover --run {name} --piece {piece.id}", "do it yourself"
    for verdict in run.inherited_failures:
        check = shlex.quote(verdict.criterion)
        if len(run.plan.criteria) > 1:
            yield f"ratify {name} --drop {check}", "take it off the bar"
        if verdict.failed:
            yield f"ratify {name} --known {check}", "let those tests fail"


def choices_at(gate: Gate) -> list[Choice]:
    """Return the usual answers, the likeliest first. `adjust` and `stop` stand apart."""
    skip = [Choice("skip", "skip this piece")] if "skip" in gate.answers else []
    fresh = [Choice("fresh", "start clean from the head")] if "fresh" in gate.answers else []
    return [*_ways_forward(gate), *fresh, *skip]


def _ways_forward(gate: Gate) -> list[Choice]:
    kind = gate.raised.kind
    if kind == "stuck" and "approve" in gate.answers:
        return [Choice("approve", "let them fail"), _TRY_AGAIN, _REJECT]
    if gate.raised.offers_the_best:
        return [Choice("approve", "take the best so far"), Choice("continue", "grant more")]
    if kind == "weakening":  # approval must never be what a hurried person does by default
        return [_REJECT, Choice("approve", "approve")]
    if "approve" in gate.answers:
        return [Choice("approve", "allow these paths" if kind == "scope" else "approve"), _REJECT]
    if kind == "budget":
        return [Choice("continue", "grant more")]
    if kind == "question":
        return [Choice("continue", "answer", "ANSWER")]
    return [_TRY_AGAIN]


def _going_on(run: Run, status: Status, supervised: bool) -> Steps:
    name = run.name
    if not run.driver.has_supervisor:
        if run.stopped and run.resumable:
            yield f"resume {name}", "let its lead go on"
        yield f"board {name}", "see it in a browser"
    elif status == "running":
        yield f"logs {name} --follow", "watch it"
        yield f"stop {name}", "stop it"
    elif run.lacks_a_plan and run.resumable:
        yield f"ratify {name} --edit", "write the next revision"
    elif run.resumable and not supervised and not (run.waiting and run.taken_over):
        why = "go on, once you have decided" if status == "waiting" else "go on"
        yield f"resume {name}", "start it" if status == "proposed" else why


def _has_work(piece: Piece) -> bool:
    return bool(piece.work and piece.work.files) or bool(attempts.gains(piece))


def _holds_only_gains(run: Run) -> bool:
    """Whether gains have landed, and no unjudged work would come with them."""
    has_gains = any(map(attempts.gains, run.pieces.values()))
    return has_gains and run.result == run.head and not run.building


def _candidates(run: Run, status: Status) -> Steps:
    """Offer the first other candidate of a few pieces. `piece show` lists them all."""
    if status == "running" or run.is_taken:
        return
    choices = ((piece, races.choosable(run, piece)) for piece in run.pieces.values())
    for piece, numbers in [choice for choice in choices if choice[1]][:MAX_CHOICES]:
        other = numbers[0]
        n = piece.racers_in(piece.races[-1])[other - 1].current.n
        where = f" --piece {piece.id}" if len(run.pieces) > 1 else ""
        yield f"diff {run.name}{where} --attempt {n} --candidate {other}", "read another candidate"
        yield f"piece choose {piece.id} {other} --run {run.name}", "take that one instead"


def _taking(run: Run, status: Status) -> Steps:
    name = run.name
    settings = run.settings
    if status == "running" or not any(map(_has_work, run.pieces.values())):
        if not run.resumable:
            yield _clean(run)
        return
    yield f"diff {name}", "read the change"
    if run.verified and settings.qa not in ("", "none") and not run.delivery.merged:
        if settings.dev:
            yield f"preview {name}", "try it"
        yield f'resume {name} --findings "WHAT YOU SAW"', "have what your QA finds fixed"
    if run.verified:
        yield f'also "CHANGE" --run {name}', "ask for one more change"
    if run.is_taken:
        yield _clean(run)
    elif run.passed:
        yield from _deliveries(run)
    elif _holds_only_gains(run):
        yield f"apply {name} --unverified", "put the gains so far in your checkout"


def _clean(run: Run) -> tuple[str, str]:
    what = "snapshots" if run.settings.in_place else "branch and snapshots"
    return f"clean {run.name}", f"remove its {what}"


def _deliveries(run: Run) -> Steps:
    name = run.name
    asks = "; it asks about your uncommitted files" if run.created.uncommitted else ""
    yield f"apply {name}", "put it in your checkout, uncommitted"
    yield f"merge {name}", f"commit it to your branch{asks}"
    published = run.delivery.published
    watched = run.delivery.watched
    if not published or (watched and watched.outcome == "closed"):
        yield f"pr {name}", f"open a pull request{asks}"
    elif published.commit != run.head:
        yield f"pr {name}", "update its pull request"
    elif not run.delivery.last_watch:
        yield f"pr {name} --watch", "follow its pull request until it is green"
