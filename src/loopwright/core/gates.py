"""When a piece must stop for a person, and what the gate tells them."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.core import metrics, notes, stacks, test_changes, unchanged
from loopwright.core.budget import blocking, lacking, usage, wait_for_agents
from loopwright.core.events import (
    AttemptFinished,
    GateKind,
    GateRaised,
    PieceHandedOver,
    Resource,
    RunStopped,
)
from loopwright.core.findings import UNCHANGED, Finding, listed, opinion_text
from loopwright.core.fingerprint import failed_alike, signature
from loopwright.core.outcome import number_so_far, outcome, title_of
from loopwright.core.piece import Attempt, Piece
from loopwright.core.plan import Criterion, covers
from loopwright.core.spending import charged_to
from loopwright.core.state import Run, unjudged
from loopwright.core.verdict import Verdict
from loopwright.formats.amounts import show_dollars, show_seconds, show_tokens
from loopwright.formats.text import count, indent, join_truncated, last_lines

OUTAGE_RETRIES = 3
Stop = GateRaised | RunStopped


class _Case(NamedTuple):
    """What the rules below ask about a piece."""

    run: Run
    piece: Piece
    now: float
    exhausted: list[Resource]
    # The last two attempts that count, of those that no person has answered for.
    last: Attempt | None
    previous: Attempt | None

    @property
    def result(self) -> AttemptFinished | None:
        return self.last.result if self.last else None

    @property
    def is_a_repeat(self) -> bool:
        if self.last is None or self.previous is None:
            return False
        if not failed_alike(self.previous, self.last):
            return False
        # What has landed since both began may be the fix, so it gets one attempt on the head.
        bases = {one.result.work.onto for one in (self.previous, self.last) if one.result}
        return len(bases) > 1 or self.run.base_for(self.piece) in bases

    @property
    def is_final(self) -> bool:
        """Whether the work cannot go back to a builder to be put right."""
        return bool(self.exhausted) or (self.last is not None and self.last.is_a_persons)

    @property
    def ends_in_a_loss(self) -> bool:
        """Whether a number's budget ends on work that is to be discarded, and not approved."""
        if not (self.exhausted and self.run.metric_of(self.piece)):
            return False
        may_gain = metrics.may_gain_if_approved(self.run, self.piece)
        return metrics.is_a_loss(self.piece) and not may_gain

    def gate(self, kind: GateKind, why: str, advice: str, paths: Sequence[str] = ()) -> GateRaised:
        return raised(self.run, self.piece, kind, why, advice, tuple(paths))


def stop_for(run: Run, piece: Piece, now: float) -> Stop | None:
    """Return what stands between the piece and another attempt, if anything of its own does."""
    unanswered = [
        attempt for attempt in piece.attempts[piece.attempts_answered :] if attempt.counts
    ]
    last = unanswered[-1] if unanswered and unanswered[-1] is piece.last else None
    previous = unanswered[-2] if len(unanswered) > 1 else None
    exhausted = lacking(run, piece, blocking(run, piece, now))
    case = _Case(run, piece, now, exhausted, last, previous)
    rules = GATE_RULES
    if last and notes.is_owed_an_attempt(run, piece):
        rules = NOTED_RULES
    elif not exhausted:  # else the scheduler raises one gate for all pieces
        rules += STUCK_RULES
    return next(filter(None, (rule(case) for rule in rules)), None)


def _question(case: _Case) -> Stop | None:
    if case.result is None or case.result.ending != "asked":
        return None
    why = f"The builder asks:\n{indent(case.result.detail)}"
    return case.gate("question", why, "answer in a note.")


def _finding(case: _Case) -> Stop | None:
    """A finding goes back to the builder once, unless it is explained or no attempt is left."""
    piece = case.piece
    last = case.last
    guarded = [attempt for attempt in piece.attempts if attempt.scrutiny]
    if last is None or not guarded or guarded[-1].n <= piece.line_start:
        return None
    if case.ends_in_a_loss:
        return None
    # An attempt that the budget cut short leaves the findings of the one before it standing.
    if guarded[-1] is not last and not case.exhausted:
        return None
    findings = piece.objections(guarded[-1])
    if not findings:
        return None
    if test_changes.are_explained(piece, guarded[-1]):
        is_due = case.is_final or (piece.candidate and not test_changes.has_failed(last))
        return objection(case.run, piece, findings) if is_due else None
    sent_back = {finding.place for attempt in guarded[:-1] for finding in piece.objections(attempt)}
    # Under an `ask` rail the builder has done nothing wrong, so the work is finished first.
    faults = [finding for finding in findings if finding.rule != "rail-ask"]
    has_stayed = any(finding.place in sent_back for finding in faults)
    is_finished = not faults and not test_changes.has_failed(last)
    if case.is_final or has_stayed or is_finished:
        return objection(case.run, piece, findings)
    return None


def _out_of_scope(case: _Case) -> Stop | None:
    if case.last is None or case.result is None or case.result.ending != "done":
        return None
    if case.last.fate or case.ends_in_a_loss:
        return None
    strays = case.piece.strays(case.last)
    was_sent_back = case.previous is not None and bool(case.piece.strays(case.previous))
    if not strays or not (was_sent_back or case.is_final):
        return None
    own = join_truncated(case.piece.spec.owns) or "its own change"
    why = f"The work goes outside {own}: {join_truncated(strays, 20)}."
    advice = "approve to let those paths change, or reject to send the work back."
    return case.gate("scope", why, advice, strays)


def _fails_as_the_base_does(case: _Case) -> Stop | None:
    if case.last is None or not case.is_a_repeat or case.piece.is_red:
        return None
    tests = _failing_before(case.run, case.last)
    if not tests:
        return None
    why = f"All that still fails also failed on the base: {join_truncated(tests, 20)}."
    advice = "approve to let those tests go on failing, or give a hint in a note."
    return case.gate("stuck", why, advice, tests)


def _out_of_attempts(case: _Case) -> Stop | None:
    if "attempts" not in case.exhausted:
        return None
    return out_of_budget(case.run, case.piece, case.now)


def _changed_nothing(case: _Case) -> Stop | None:
    if case.result is None or case.result.ending != "done" or case.result.work.files:
        return None
    if case.is_final:  # a person handed it back as it was, for the builder to go on
        return None
    if criterion := case.run.metric_of(case.piece):
        if not metrics.starts_at_the_target(case.run, criterion):
            return None  # that is one more attempt without a gain
        why = f"The builder changed nothing, and the base meets the target of {criterion.id}."
        advice = "change the target with `loop ratify --edit` and continue, or else stop."
        return case.gate("stuck", why, advice)
    attempt = case.piece.current
    is_refuted = bool(attempt.failures) or attempt.critic_agrees(UNCHANGED) is False
    has_said_so_before = case.previous is not None and bool(case.previous.why_unchanged)
    if attempt.why_unchanged and is_refuted and not has_said_so_before:
        return None  # it goes back once, with what speaks against it
    why = "The builder changed nothing."
    if attempt.why_unchanged:
        why += f" {_against_no_change(case)}\n\nIts reason:\n{indent(attempt.why_unchanged)}"
    advice = "say in a note what should change, or stop if there is nothing to do."
    return case.gate("stuck", why, advice)


def _against_no_change(case: _Case) -> str:
    """Say why the builder's word that no change is needed does not pass the piece."""
    if not case.piece.may_be_unchanged:
        return "This piece cannot pass without a change."
    if not unchanged.is_open_to(case.run, case.piece):
        return "A run in which nothing changed cannot pass."
    if case.piece.current.failures:
        return "The bar is not met."
    view = _critics_view(case.piece)
    return view or "That could not be judged."


def _failed_alike(case: _Case) -> Stop | None:
    if not case.is_a_repeat:
        return None
    if case.run.metric_of(case.piece) and case.result and case.result.ending != "failed":
        return None
    advice = "give a hint in a note, or see whether the check itself can pass here."
    can_start_fresh = _can_start_fresh(case.run, case.piece)
    if can_start_fresh:
        advice += " `fresh` starts clean from the head, with this work's diff on offer."
    gate = case.gate("stuck", "Two attempts in a row failed in the same way.", advice)
    return replace(gate, can_start_fresh=can_start_fresh)


def _can_start_fresh(run: Run, piece: Piece) -> bool:
    """Not in the person's own checkout, nor where the work is that of others."""
    if run.settings.in_place or piece.open_mend or piece.incoming or run.metric_of(piece):
        return False
    return run.driver.lands_work and bool(piece.attempts and piece.work and piece.work.files)


def _server_is_down(case: _Case) -> Stop | None:
    pause = case.piece.hindered
    if pause is None or pause.hindrance != "outage" or pause.streak <= OUTAGE_RETRIES:
        return None
    why = f"The agent's server failed {pause.streak} times in a row: {pause.detail}"
    return case.gate("stuck", why, "see to the network or the provider's status, then continue.")


Rules = tuple[Callable[[_Case], Stop | None], ...]
# The first rule that applies wins: a person must see a finding before granting more budget.
GATE_RULES: Rules = (_question, _finding, _out_of_scope, _fails_as_the_base_does, _out_of_attempts)
STUCK_RULES: Rules = (_changed_nothing, _failed_alike, _server_is_down)
# A note that has come since may settle all the rest, so the builder gets it first.
NOTED_RULES: Rules = (_question,)


def handing_over(run: Run, piece: Piece, stop: Stop) -> PieceHandedOver | None:
    """A piece that is stuck goes to the next builder of the list, before it goes to a person."""
    if not (isinstance(stop, GateRaised) and stop.kind == "stuck" and piece.last):
        return None
    if run.settings.race > 1:  # the list has had its turns already
        return None
    choices = run.builder.choices
    places = (
        n for n in range(piece.builder_index, len(choices)) if choices[n].name == piece.last.agent
    )
    turn = next(places, piece.builder_index) + 1
    if turn >= len(choices):
        return None
    return PieceHandedOver(piece.id, turn, str(choices[turn]), stop.headline)


def raised(
    run: Run, piece: Piece, kind: GateKind, why: str, advice: str, paths: tuple[str, ...] = ()
) -> GateRaised:
    evidence = "\n\n".join(filter(None, [_history(piece), _evidence(piece), _denials(piece)]))
    can_skip = kind == "stuck" and _can_go_on_without(run, piece)
    if can_skip:
        advice += " `skip` goes on without this piece."
    detail = "\n\n".join(filter(None, [why, evidence, f"What to try: {advice}"]))
    gate = GateRaised(gate_id(run), kind, piece.id, detail, paths, can_skip=can_skip)
    return replace(gate, why=why, evidence=evidence, advice=advice)


def _can_go_on_without(run: Run, piece: Piece) -> bool:
    """A repair would only be added again, and a mend holds all the run's work."""
    if not piece.id or piece.repairs or piece.open_mend or not run.driver.plans_pieces:
        return False
    return any(other.id != piece.id and not other.cancelled for other in run.pieces.values())


def gate_id(run: Run) -> str:
    return f"{run.driver.gate_prefix}{len(run.gates) + 1}"


def out_of_budget(run: Run, piece: Piece, now: float) -> GateRaised | RunStopped:
    out = blocking(run, piece, now)
    why = " ".join(_shortage(run, piece, resource, now) for resource in out)
    advice = "grant more if the attempts are getting closer, with a hint."
    offers_the_best = False
    if criterion := run.metric_of(piece):
        why += f" {number_so_far(run, piece, criterion)}"
        offers_the_best = metrics.best_of(piece) is not None
    if offers_the_best:
        advice = "approve to take the best so far, or grant more, with a hint."
    gate = raised(run, piece, "budget", why, advice)
    if run.settings.on_exhausted == "stop":
        return RunStopped(gate.detail, final=True)
    is_shared = out != ["attempts"]
    can_skip = not is_shared and _can_go_on_without(run, piece)
    return replace(gate, shared=is_shared, can_skip=can_skip, offers_the_best=offers_the_best)


def objection(run: Run, piece: Piece, findings: Sequence[Finding]) -> GateRaised:
    """A gate is of one kind, so rails wait until any weakening is settled."""
    found = [finding for finding in findings if not finding.is_rail] or findings
    what = "a path that a rail protects" if found[0].is_rail else "how it is checked"
    headline = f"The work changes {what}, so a person should look."
    if all(finding.rule == "special-case" for finding in found):
        headline = "The work may answer its tests instead of the goal, so a person should look."
    elif _is_beyond_the_allowance(run, found):
        headline += (
            " --allow-test-changes covers only a test that changes in nothing but an expected"
            " value, and that fails on the base's source."
        )
    reason = "" if found[0].is_rail else test_changes.builders_reason(piece)
    view = _critics_view(piece)
    is_the_result = run.driver.lands_work and not run.metric_of(piece)
    goes_on = is_the_result and test_changes.lacks_only_approval(run, piece)
    parts = [
        headline,
        reason and f"The builder's reason:\n{indent(reason)}",
        view,
        listed(found),
        _what_goes_on(run, piece) if goes_on else "",
    ]
    why = "\n\n".join(filter(None, parts))
    advice = "approve if these changes are meant, or reject with a note."
    kind: GateKind = "rail" if found[0].is_rail else "weakening"
    gate = raised(run, piece, kind, why, advice, tuple(finding.id for finding in found))
    return replace(gate, builders_reason=reason, critics_view=view, lets_others_go_on=goes_on)


def _is_beyond_the_allowance(run: Run, findings: Sequence[Finding]) -> bool:
    allowed = run.settings.allow_test_changes
    return any(covers(path, one.path) and not one.is_rail for path in allowed for one in findings)


def _critics_view(piece: Piece) -> str:
    opinions = piece.last.opinions if piece.last else ()
    return "\n".join(f"{opinion_text(one).capitalize()}. {one.said}".strip() for one in opinions)


def _what_goes_on(run: Run, piece: Piece) -> str:
    dependents = join_truncated([dependent.id for dependent in stacks.above(run, piece)])
    if not dependents:
        return "All else has passed."
    return f"All else has passed. {dependents} can go on from this work, and cannot land before it."


def red_tests(run: Run, piece: Piece) -> GateRaised | None:
    """The gate at which a person approves a red piece's tests, if they are red as they must be."""
    red = piece.current.red
    work = piece.candidate
    if red is None or red.fault or work is None:
        return None
    parts = [
        "The tests are written, and red. Do they ask for what you want?",
        f"These fail, and nothing else does: {join_truncated(red.failing, 20)}",
        indent(red.diff),
    ]
    advice = "approve to have another agent make them pass, or reject with a note."
    gate = raised(run, piece, "review", "\n\n".join(parts), advice)
    return replace(gate, commit=work.commit, tree=work.tree)


def abandoned(run: Run, piece: Piece) -> GateRaised:
    why = "Its tests are red, and no piece is left to make them pass."
    advice = f"`loop piece cancel {piece.id}`; or add a piece that comes after it, and continue."
    return raised(run, piece, "stuck", why, advice)


def deadlocked(run: Run, piece: Piece) -> GateRaised:
    lower = join_truncated([other.id for other in stacks.under(run, piece)])
    paths = join_truncated(piece.footing.conflicts if piece.footing else ())
    why = f"It needs the work of {lower}, which conflicts in {paths} and cannot land without it."
    advice = "make one of those come after the other, with `loop ratify --edit`, and continue."
    return raised(run, piece, "stuck", why, advice)


def review(
    run: Run,
    piece: Piece,
    bar: Sequence[Criterion],
    verdicts: Sequence[Verdict],
    commit: str,
    tree: str,
) -> GateRaised | None:
    """The gate for what only a person can judge now, on work that nothing else has failed."""
    if any(not verdict.passed and verdict.judge != "nobody" for verdict in verdicts):
        return None
    result = piece.last.result if piece.last else None
    rejected = {v.criterion for a in piece.attempts[:-1] for v in a.failures if v.judge == "critic"}
    critics = unjudged(bar, verdicts, "critic")
    if silent := {verdict.criterion: verdict for verdict in verdicts if verdict.judge == "nobody"}:
        asked = [criterion for criterion in bar if criterion.id in silent]
        why = f"The critic {next(iter(silent.values())).detail}."
    elif result and result.dispute and (asked := [c for c in critics if c.id in rejected]):
        why = f"The builder disputes the critic:\n{indent(result.dispute)}"
    elif (asked := critics) and not run.settings.critic:
        why = "This run has no critic."
    elif not critics and (asked := unjudged(bar, verdicts, "person")):
        why = "The plan leaves this to a person."
    else:
        return None
    points = "\n".join(
        f"- {c.id}: {'; '.join(t.rstrip('.') for t in (c.label, c.detail, *c.checks) if t)}"
        for c in asked
    )
    advice = f"look at commit {commit[:10]}, then approve, or reject with a note."
    gate = raised(
        run,
        piece,
        "review",
        f"{why}\n\nDoes the work meet this?\n{points}",
        advice,
        tuple(c.id for c in asked),
    )
    return replace(gate, commit=commit, tree=tree)


def _failing_before(run: Run, attempt: Attempt) -> tuple[str, ...]:
    """The attempt's failing tests, if they are all that fails and the base fails them too."""
    hidden = {criterion.id for criterion in run.plan.criteria if criterion.hidden}
    base = {v.criterion: set(v.failed) for v in run.baseline.verdicts if v.criterion not in hidden}
    old = all(
        v.failed and base.get(v.criterion, set()).issuperset(v.failed) for v in attempt.failures
    )
    return tuple(test for verdict in attempt.failures for test in verdict.failed) if old else ()


def _shortage(run: Run, piece: Piece, resource: Resource, now: float) -> str:
    used, limit = usage(run, piece, now)[resource]
    limit = limit or 0
    if resource == "attempts":
        return f"The budget of {count(int(limit), 'attempt')} is used up."
    spent = charged_to(run)
    if resource == "tokens":
        return f"The tokens are used up: {spent.tokens_text} of {show_tokens(int(limit))}."
    if resource == "cost":
        return f"The cost limit is reached: {spent.cost_text} of {show_dollars(limit)}."
    if used < limit:
        wait = show_seconds(wait_for_agents(run, now))
        left = show_seconds(limit - used)
        return f"The agent cannot go on for {wait}, and the time limit leaves {left}."
    return f"The time is used up: {show_seconds(used)} of {show_seconds(limit)}."


def _history(piece: Piece) -> str:
    return "\n".join(f"{title_of(a)}: {outcome(piece, a)}" for a in piece.record)


def _evidence(piece: Piece) -> str:
    """The last failure and how common it is; and, when nothing changed, the last words."""
    parts = []
    # A reading that was no gain has no output to show, and the list of attempts has its number.
    since_the_best = piece.attempts
    if best := metrics.best_of(piece):
        since_the_best = piece.attempts[best.n :]
    unmeasured = (a for a in since_the_best if not any(v.measurement for v in a.failures))
    if failed := [attempt for attempt in unmeasured if signature(attempt)]:
        alike = [str(a.n) for a in failed if failed_alike(a, failed[-1])]
        heading = "The last failure"
        if len(alike) > 1:
            heading = f"The failure common to attempts {', '.join(alike)}"
        parts.append(f"{heading}:\n{indent(_failure(failed[-1]))}")
    result = piece.last.result if piece.last else None
    if result and result.summary and result.ending == "done" and not result.work.files:
        parts.append(f"The builder's last message:\n{indent(last_lines(result.summary))}")
    return "\n\n".join(parts)


def _failure(attempt: Attempt) -> str:
    if attempt.result and attempt.result.ending == "failed":
        return attempt.result.detail
    if attempt.red and attempt.red.fault:
        return attempt.red.fault
    return "\n".join(map(_failed_verdict, attempt.failures))


def _failed_verdict(verdict: Verdict) -> str:
    lines = [f"{verdict.criterion}: {verdict.detail}", verdict.excerpt]
    # The excerpt is only the end of the output. A hidden check has none, and names no test.
    if verdict.excerpt and verdict.failed:
        lines.insert(1, f"These tests fail: {join_truncated(verdict.failed, 10)}")
    return "\n".join(lines).strip()


def _denials(piece: Piece) -> str:
    """One denial is an agent feeling its way. Several mean that it lacks a permission."""
    denied = Counter(tool for a in piece.attempts if a.result for tool in a.result.denials)
    if denied.total() < 2:
        return piece.last.result.refused if piece.last and piece.last.result else ""
    tools = ", ".join(f"{tool} ({count(n, 'time')})" for tool, n in denied.most_common(5))
    return f"The builder was denied permission for: {tools}. Allow these in the agent's settings."
