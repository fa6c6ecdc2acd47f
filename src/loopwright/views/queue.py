"""One view of a project's queue. The terminal, JSON, the notification and Fleet show it."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec

from loopwright.core import unchanged
from loopwright.core.shift import (
    Conflict,
    Limits,
    Shift,
    has_work_to_take,
    total_of,
    was_skipped,
)
from loopwright.core.spending import Total, spent_by
from loopwright.core.state import Run
from loopwright.formats.amounts import show_dollars, show_seconds, show_tokens
from loopwright.formats.text import count, join_truncated, one_line
from loopwright.project.dotenv import masker_of
from loopwright.store.tickets import Ticket
from loopwright.views import metrics
from loopwright.views.model import RunView
from loopwright.views.proof import mutants_text
from loopwright.views.summary import cost_text, tokens_text
from loopwright.views.watch import watched_json

Group = Literal["passed", "waiting", "running", "queued", "failed"]
_GROUPS: dict[str, Group] = {
    "passed": "passed",
    "waiting": "waiting",
    "proposed": "waiting",
    "running": "running",
    "interrupted": "queued",
    "stopped": "failed",
}


class TicketView(NamedTuple):
    ticket: Ticket
    run: Run | None
    status: str
    group: Group
    # How strong a passed run's proof is, or why any other has not passed.
    text: str

    @property
    def pull_url(self) -> str:
        published = self.run and self.run.delivery.published
        return published.url if published else ""

    @property
    def cost(self) -> str:
        if self.run is None or not self.run.conditions.worked:
            return ""
        return cost_text(spent_by(self.run))


class QueueView:
    def __init__(
        self,
        tickets: Sequence[Ticket],
        runs: Mapping[str, tuple[Run, bool]],
        shift: Shift | None,
        is_running: bool,
        conflicts: Sequence[Conflict] | None = None,
    ) -> None:
        """`runs` has each run, and whether anything drives it. Conflicts default to the shift's."""
        self.shift = shift
        self.is_running = is_running
        self._runs = runs
        self._views: dict[str, TicketView] = {}
        for ticket in tickets:  # each comes after those that it needs
            if not ticket.is_started:
                self._views[ticket.name] = self._queued(ticket)
            elif ticket.has_run and ticket.name in runs:
                self._views[ticket.name] = self._started(ticket, *runs[ticket.name])
        if conflicts is None:
            conflicts = shift.conflicts if shift else ()
        untaken = {one.ticket.name for one in self.untaken}
        self.conflicts = [conflict for conflict in conflicts if untaken >= set(conflict.runs)]

    @cached_property
    def tickets(self) -> list[TicketView]:
        """Those of the last shift, and any other that is not yet done with."""
        recent = self.shift.spent_before if self.shift else {}
        return [
            one
            for name, one in self._views.items()
            if name in recent or not (one.run and _is_done_with(one.run))
        ]

    @property
    def untaken(self) -> list[TicketView]:
        return [one for one in self.tickets if one.run and has_work_to_take(one.run)]

    def in_group(self, group: Group) -> list[TicketView]:
        return [one for one in self.tickets if one.group == group]

    @property
    def outcome(self) -> Literal["passed", "waiting", "stopped"]:
        if len(self.in_group("passed")) == len(self.tickets):
            return "passed"
        waits_for_more = self.shift and self.shift.halt in ("budget", "agent")
        return "waiting" if waits_for_more or self.in_group("waiting") else "stopped"

    @property
    def headline(self) -> str:
        if not self.tickets:
            return "The queue is empty."
        words: dict[Group, str] = {
            "passed": "passed",
            "waiting": "waiting for you",
            "running": "running",
            "queued": "queued",
            "failed": "failed",
        }
        counts = ((len(self.in_group(group)), word) for group, word in words.items())
        parts = ", ".join(f"{number:,} {word}" for number, word in counts if number)
        return f"{'The queue is running' if self.is_running else 'Queue'}: {parts}."

    @cached_property
    def total(self) -> Total:
        """What the last shift spent."""
        before = self.shift.spent_before if self.shift else {}
        return total_of((run for name, (run, _) in self._runs.items() if name in before), before)

    @property
    def spending(self) -> str:
        if self.shift is None:
            return ""
        limits = self.shift.limits
        cost = cost_text(self.total, None if self.total.cost_usd is None else limits.max_cost_usd)
        tokens = tokens_text(self.total, limits.max_tokens)
        took = f"{show_seconds(self.shift.seconds)} of {show_seconds(limits.max_seconds)}"
        return f"{tokens}, {cost}, {took}"

    @property
    def halted_because(self) -> str:
        if self.shift is None or self.is_running or self.outcome == "passed":
            return ""
        return self.shift.why if self.shift.has_ended else "It was cut off."

    @property
    def conflict_texts(self) -> list[str]:
        return [
            f"{' and '.join(one.runs)} conflict in {join_truncated(one.paths)}"
            for one in self.conflicts
        ]

    def in_a_paragraph(self) -> str:
        """Return the gist, for a notification."""
        parts = [self.headline, one_line(self.halted_because, 200), f"Spent: {self.spending}."]
        parts += [f"{text}." for text in self.conflict_texts[:3]]
        for group in ("waiting", "failed", "passed"):
            shown = self.in_group(group)[:5]
            parts += [f"{one.ticket.name}: {one_line(one.text).rstrip('.')}." for one in shown]
        return " ".join(filter(None, parts))

    def next_steps(self) -> Iterator[tuple[str, str]]:
        """Yield commands without their `loop`, each with what it does."""
        if self.is_running:
            yield "queue stop", "stop it, and keep the work"
        for one in self.in_group("waiting")[:5]:
            if one.run:
                yield f"status {one.ticket.name}", "see what it needs"
        if names := [one.ticket.name for one in self.untaken if not one.pull_url]:
            mend = " --mend" if self.conflicts else ""
            yield f"merge {' '.join(names[:20])}{mend}", "check each on those before, and commit it"
        if not self.is_running and (self.in_group("queued") or self.in_group("waiting")):
            yield "queue run", self._what_another_shift_does()

    def _what_another_shift_does(self) -> str:
        if self.shift is None:
            return "work through the queue"
        if self.shift.has_ended:
            return "go on, with a new budget"
        return "go on; what it has spent still counts"

    def json(self) -> dict[str, Any]:
        total = self.total
        return {
            "status": "running" if self.is_running else self.outcome,
            "tickets": [_ticket_json(one) for one in self.tickets],
            "conflicts": msgspec.to_builtins(self.conflicts),
            "spent": {
                "tokens": total.tokens,
                "costUsd": None if total.cost_usd is None else round(total.cost_usd, 8),
                "costIsPartial": total.is_cost_partial,
                "tokensArePartial": total.are_tokens_partial,
                "seconds": round(self.shift.seconds, 3) if self.shift else 0,
            },
            "limits": msgspec.to_builtins(self.shift.limits) if self.shift else None,
            "halted": self.halted_because or None,
        }

    def _queued(self, ticket: Ticket) -> TicketView:
        def view(group: Group, text: str) -> TicketView:
            return TicketView(ticket, None, "queued", group, text)

        for name in ticket.after:
            earlier = self._views.get(name)
            if earlier is None:
                advice = f"`loop queue remove {name}` lets it start without"
                return view("waiting", f"comes after {name}, whose run was deleted. {advice}")
            if earlier.status != "passed" and not (earlier.run and was_skipped(earlier.run)):
                is_hopeless = earlier.group == "failed"
                text = f"comes after {name}, which {'failed' if is_hopeless else 'has not passed'}"
                return view("failed" if is_hopeless else "queued", text)
        if ticket.error:
            return view(self._group_after_an_error(), f"could not start: {ticket.error}")
        return view("queued", "")

    def _started(self, ticket: Ticket, run: Run, supervised: bool) -> TicketView:
        group, text = standing(run, supervised=supervised)
        if not supervised and group in ("passed", "queued") and (run.error or ticket.error):
            group = self._group_after_an_error()
            text = masker_of(run)(f"cannot go on: {run.shown_error or ticket.error}")
        return TicketView(ticket, run, run.status(supervised), group, text)

    def _group_after_an_error(self) -> Group:
        return "waiting" if self.shift and self.shift.halt == "agent" else "failed"


def limits_text(limits: Limits) -> str:
    cost = show_dollars(limits.max_cost_usd) if limits.max_cost_usd else "no cost limit"
    return f"{cost}, {show_tokens(limits.max_tokens)} tokens, {show_seconds(limits.max_seconds)}"


def standing(run: Run, *, supervised: bool) -> tuple[Group, str]:
    """Return a run's group, with how strong its proof is or else why it has not passed."""
    status = run.status(supervised)
    group, text = _GROUPS[status], _why_not_passed(run, status)
    if status == "passed":
        group, text = _of_a_pass(run, supervised)
    elif status == "proposed" and run.ratified:
        group = "queued"
    return group, masker_of(run)(text)


def proof_text(run: Run) -> str:
    """Return how much shows that the goal was met, in a few words."""
    view = RunView(run)
    parts = ["every check was green before the work too"]
    if unchanged.passed_without_a_change(run):
        parts = ["it needed no change"]
    if view.red_to_green:
        parts = [f"went from red to green: {join_truncated(view.red_to_green, 2)}"]
    if figures := metrics.figures(run):
        parts = [*figures, *parts] if view.red_to_green else figures
    if view.mutants and (view.mutants.killed or view.mutants.survived):
        parts.append(mutants_text(view.mutants))
    if any(heading == "Critic" for _, heading, _ in view.criteria):
        parts.append("a critic agrees")
    if on_its_word := unchanged.unjudged_pieces(run):
        parts.append(f"{count(len(on_its_word), 'piece')} unchanged on the builder's word")
    if run.skipped:
        parts.append(f"{count(len(run.skipped), 'piece')} skipped")
    if run.unjudged_criteria:
        parts.append(f"{count(len(run.unjudged_criteria), 'follow-up')} unjudged")
    if approved := [text for heading, text in view.remarks_on("Guard") if heading == "Approved"]:
        parts.append(f"{count(len(approved), 'change')} to its tests approved")
    return "; ".join(parts)


def _is_done_with(run: Run) -> bool:
    watched = run.delivery.watched
    if watched and watched.is_closed:
        return True
    return run.delivery.cleaned or (run.passed and not has_work_to_take(run))


def _of_a_pass(run: Run, supervised: bool) -> tuple[Group, str]:
    proof = proof_text(run)
    watched = run.delivery.watched
    if run.delivery.merged:
        return "passed", f"merged; {proof}"
    if run.delivery.is_watching and has_work_to_take(run):
        return "running" if supervised else "queued", "it has passed, and is not yet green"
    if watched is None or not has_work_to_take(run):
        return "passed", proof
    left = f" Open: {join_truncated(watched.left_open, 3)}" if watched.left_open else ""
    if watched.is_done:
        return "passed", f"{watched.outcome}; {proof}.{left}"
    return "waiting" if watched.needs_a_person else "failed", f"{watched.why}{left}"


def _why_not_passed(run: Run, status: str) -> str:
    if was_skipped(run):
        return "a person skipped it, and the tickets after it go on"
    if run.stopped:
        return run.stopped.reason
    if run.open_gates:
        gate = run.open_gates[0].raised
        return f"{gate.kind} gate: {one_line(gate.why or gate.detail, 300)}"
    if run.drafts.pending:
        return "its plan waits to be ratified"
    if run.taken_over:
        return "it is in your hands until `loop handback`"
    return "its work so far is kept" if status == "interrupted" else ""


def _ticket_json(one: TicketView) -> dict[str, Any]:
    run = one.run
    is_passed = one.status == "passed"
    total = spent_by(run) if run else Total()
    return {
        "ticket": one.ticket.name,
        "run": run.name if run else None,
        "status": one.status,
        "title": one.ticket.title,
        "after": list(one.ticket.after),
        "proof": proof_text(run) if run and is_passed else None,
        "why": None if one.group == "passed" else one.text or None,
        "pullRequest": one.pull_url or None,
        "watched": watched_json(run) if run else None,
        "tokens": total.tokens,
        "costUsd": total.cost_usd,
        "costIsPartial": total.is_cost_partial,
        "tokensArePartial": total.are_tokens_partial,
    }
