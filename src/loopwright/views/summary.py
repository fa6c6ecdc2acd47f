"""The sentences that a view of a run is made of."""

import time
from collections.abc import Iterator
from typing import NamedTuple

from loopwright.core import unchanged
from loopwright.core.findings import GuardReport, Mutants, Proof, grouped
from loopwright.core.piece import Attempt, Piece, deciding
from loopwright.core.spending import Total, spent_by
from loopwright.core.state import Run
from loopwright.core.time_spent import KINDS, Kind
from loopwright.core.verdict import Verdict
from loopwright.formats.amounts import show_dollars, show_seconds, show_tokens
from loopwright.formats.text import count, join_truncated, one_line
from loopwright.views import attempts, metrics
from loopwright.views.findings import fate_of, remarks
from loopwright.views.proof import MUTANT_HEADINGS, NO_PROOF, mutant_rows, without_contradictions

Rows = list[tuple[str, str]]
MAX_DENIALS = 20
_TIME_WORDS = {"setup": "set-up", "loop": "loop itself"}
UNJUDGED = "is unjudged, as it has no check and the run has no critic. See to it yourself"


class Remark(NamedTuple):
    topic: str
    heading: str
    text: str


def seconds(run: Run, supervised: bool) -> float:
    return run.elapsed(time.time()) if supervised else run.clock.seconds


def headline(run: Run, supervised: bool) -> str:
    status = run.status(supervised)
    if status == "proposed" and (run.drafts.pending or (run.drafts.proposals and not run.ratified)):
        return (
            f"Proposed: the plan of {run.name} "
            f"{'waits for you' if run.drafts.pending else 'was declined'}."
        )
    if run.stopped and run.stopped.nothing_to_do:
        return f"Done: {run.name} found nothing that needs a plan."
    made = count(sum(map(attempts.number_made, run.pieces.values())), "attempt")
    if status == "passed" and (gaps := _gaps(run)):
        return f"Passed: {run.name} met the bar after {made}, at {run.head[:10]}, with {gaps}."
    if status == "waiting" and run.taken_over:
        return f"Waiting: {run.name} is in your hands until `loop handback`."
    if status == "passed" and not run.verified:
        return f"Passed, as its lead reports: {run.name}, after {made}."
    return {
        "proposed": f"Proposed: {run.name} is recorded, and no agent has started.",
        "running": f"Running: {run.name}",
        "waiting": f"Waiting: {run.name} needs a decision from you.",
        "interrupted": f"Interrupted: {run.name} has not passed. Its work is kept.",
        "passed": f"Passed: {run.name} met the bar after {made}, at {run.head[:10]}.",
        "stopped": f"Stopped: {run.name} did not pass.",
    }[status]


def _gaps(run: Run) -> str:
    """Say what a pass does not vouch for."""
    names = {"unjudged": run.unjudged_names, "skipped": [piece.id for piece in run.skipped]}
    names["short of its target"] = [
        trend.criterion.id
        for trend in metrics.trends(run)
        if run.is_waived(trend.criterion) and trend.best and trend.metric.target is not None
        if not trend.metric.is_met_by(trend.best.value)
    ]
    return " and ".join(f"{join_truncated(some)} {how}" for how, some in names.items() if some)


def pieces_without_work(run: Run) -> Rows:
    """The pieces that passed with no change, and those that a person skipped."""
    unjudged = {piece.id for piece in unchanged.unjudged_pieces(run)}
    rows = []
    for piece in unchanged.passed_pieces(run):
        reason = one_line(piece.current.why_unchanged, 300)
        if piece.id in unjudged:
            text = f"{piece.id} changed nothing, and no critic judged that. Its builder says"
            rows.append(("Unjudged", f"{text}: {reason}"))
        else:
            rows.append(("Unchanged", f"{piece.id} needs no change, the critic agrees: {reason}"))
    for piece in run.skipped:
        text = f"{piece.id} was skipped by a person: {one_line(piece.spec.title)}"
        rows.append(("Skipped", text.rstrip(": ")))
    return rows


def checks(run: Run) -> Rows:
    """What ran on the latest work, and what did not."""
    latest = _latest_verdicts(run)
    base = {verdict.criterion: verdict for verdict in run.baseline.verdicts}
    trends = {trend.criterion.id: trend for trend in metrics.trends(run)}
    rows = []
    for criterion in run.plan.criteria:
        name = criterion.id
        if name in trends:
            rows.append(("Metric", f"{name} {metrics.figure(run, trends[name])}"))
            continue
        if criterion.judged_by == "nobody":
            rows.append(("Unjudged", f"{name} {UNJUDGED}: {one_line(criterion.label)}"))
            continue
        heading, now = criterion.judged_by.title(), _why_no_verdict(run)
        if name in latest:
            now = verdict_text(latest[name])
        elif not now:
            heading, now = "Skipped", "not run on the latest work"
        before = f"; {_on_the_base(base.get(name))}" if criterion.command else ""
        rows.append((heading, f"{name} {now}{before}"))
    return rows


def _on_the_base(verdict: Verdict | None) -> str:
    if verdict is None:
        return "not run on the base"
    if verdict.reused_from:
        return f"passed on the base in the run {verdict.reused_from}"
    return "passed on the base" if verdict.passed else "failed on the base"


def _why_no_verdict(run: Run) -> str:
    """Say so, if there is no one latest work for a criterion to have judged."""
    pieces = run.pieces.values()
    if any(piece.race for piece in pieces):
        return "is judged on each candidate"
    if any(piece.attempts for piece in pieces) and not any(map(attempts.latest, pieces)):
        return "has nothing to judge, as no work is kept"
    if run.clock.running_since is not None and not run.ended:
        return "has yet to run on the latest work"
    return ""


def _latest_verdicts(run: Run) -> dict[str, Verdict]:
    pieces = sorted(run.pieces.values(), key=lambda piece: not piece.spec.red)
    lasts = (attempts.latest(piece) for piece in pieces if not piece.skipped)
    latest: dict[str, Verdict] = {}
    for last in filter(None, lasts):
        latest |= deciding(last.verdicts)
    if run.all_landed and run.driver.lands_work:
        latest |= {verdict.criterion: verdict for verdict in run.on_head}
    return latest


def critics_notes(run: Run) -> Rows:
    """What critics added to their passes of the latest work."""
    verdicts = [*(verdict for one in _in_the_result(run) for verdict in one.verdicts), *run.on_head]
    said = dict.fromkeys(verdict.notes for verdict in verdicts if verdict.notes)
    return [("Critic", f"notes: {one_line(notes, 2000)}") for notes in said]


def _in_the_result(run: Run) -> list[Attempt]:
    pieces = (piece for piece in run.pieces.values() if not piece.cancelled)
    return [attempt for piece in pieces for attempt in attempts.in_the_result(piece)]


def proofs_of(run: Run) -> list[Proof]:
    made = (one for piece in run.pieces.values() for one in attempts.in_the_result(piece))
    return [one.scrutiny.proof for one in made if one.scrutiny and one.scrutiny.proof]


def guard(run: Run) -> Rows:
    """What the guard made of the latest work, and of each gain before it."""
    rows = []
    proofs = proofs_of(run)
    for piece in run.pieces.values():
        verdicts = [run.disclosed(v) for attempt in piece.record for v in attempt.verdicts]
        if flaky := list(dict.fromkeys(test for verdict in verdicts for test in verdict.flaky)):
            rows.append(("Flaky", f"came out both ways on the same files: {join_truncated(flaky)}"))
        last = attempts.latest(piece)
        if last and (known := [test for v in last.verdicts for test in run.disclosed(v).excused]):
            rows.append(("Known", f"still failing, as on the base: {join_truncated(known, 20)}"))
        for attempt in attempts.in_the_result(piece):
            rows += _guards_rows(piece, attempt, proofs)
    rows += mutant_rows(mutants_of(run))
    # What holds for one piece is not said of the run when another tells against it.
    proved = any(proof.red_to_green or proof.missing_import for proof in proofs)
    proved = proved or bool(metrics.trends(run))  # there the reading is the proof
    guarded = [_last_report(piece) for piece in run.pieces.values() if not piece.cancelled]
    guarded += [attempt.scrutiny for attempt in _in_the_result(run)]
    weakened = any(not f.is_rail for found in guarded if found for f in found.findings)
    return [
        (heading, text)
        for heading, text in dict.fromkeys(rows)
        if not (proved and text == NO_PROOF) and not (weakened and heading == "Guard")
    ]


def _guards_rows(piece: Piece, attempt: Attempt, proofs: list[Proof]) -> Rows:
    found = attempt.scrutiny
    if found is None:
        return []
    rows = _approved(piece, attempt)
    is_green = found.proof or attempt.measurement
    if is_green and all(finding.is_rail for finding in found.findings):
        rows.append(("Guard", "found no check weakened"))
    said = remarks(without_contradictions(found, proofs))
    return rows + [row for row in said if row[0] not in MUTANT_HEADINGS]


def _last_report(piece: Piece) -> GuardReport | None:
    since = piece.attempts[piece.discarded.n :] if piece.discarded else piece.attempts
    return next((one.scrutiny for one in reversed(since) if one.scrutiny), None)


def mutants_of(run: Run) -> Mutants | None:
    """Return those of all the pieces' latest work together."""
    guarded = (attempt.scrutiny for attempt in _in_the_result(run))
    tried = [one.proof.mutants for one in guarded if one and one.proof and one.proof.mutants]
    if not tried:
        return None
    survived = tuple(mutant for one in tried for mutant in one.survived)
    return Mutants(sum(one.killed for one in tried), survived, sum(one.untried for one in tried))


def _approved(piece: Piece, attempt: Attempt) -> Rows:
    approvers = piece.let_through(attempt)
    rows = []
    for group in grouped(list(approvers)):
        for finding in group.shown:
            text = str(finding).partition("\n")[0]
            if approvers[finding] != "person":
                text += f" ({fate_of(piece, attempt, finding)})"
            rows.append(("Approved", text))
        if group.rest:
            rows.append(("Approved", group.rest))
    return rows


def verdict_text(verdict: Verdict) -> str:
    if verdict.reused_from:
        return (
            f"passed in the run {verdict.reused_from}, on the same files, so it is not run again "
            "(--no-reuse runs it)"
        )
    if verdict.reused:
        return "passed earlier on the same files"
    if verdict.judge == "reported":
        return f"{verdict.result}ed, as reported by {one_line(verdict.agent)}"
    if verdict.judge != "check":
        said = one_line(verdict.excerpt or verdict.detail, 200)
        return f"{'passed' if verdict.passed else 'failed'}: {said}"
    if verdict.measurement:
        return verdict.detail
    took = show_seconds(verdict.seconds)
    if verdict.is_partial:
        return f"failed ({took}): tests that failed before still do, so the rest did not run"
    return f"passed ({took})" if verdict.passed else f"failed ({took}): it {verdict.detail}"


def companion(run: Run) -> Rows:
    if (given := run.conditions.companion) is None:
        return [("Companion", "not used")] if run.settings.companion else []
    return [
        ("Companion", f"used, from {given.source}" if given.source else f"not used: {given.fault}")
    ]


def denials(run: Run) -> Rows:
    """What the agents' own CLIs would not let them do."""
    texts = (
        f"to the {event.role}: {denial}"
        for event in run.conditions.denied
        for denial in event.denials
    )
    distinct = list(dict.fromkeys(texts))
    rows = [("Denied", text) for text in distinct[:MAX_DENIALS]]
    if more := len(distinct) - len(rows):
        rows.append(("Denied", f"{more} more, which `loop status --json` lists"))
    return rows


def confinement(run: Run, fault: str) -> str:
    offline = ", with no network" if not run.settings.sandbox.network else ""
    return f"none: {fault}" if fault else f"bubblewrap{offline}"


def warnings(run: Run) -> Iterator[str]:
    for verdict in run.inherited_failures:
        yield f"the detected check {verdict.criterion} already fails on the base."
    results = [a.result for piece in run.pieces.values() for a in piece.record if a.result]
    if touched := sorted({name for result in results for name in result.side_effects}):
        yield f"changed in your repository while the builder worked: {join_truncated(touched)}"
    if written := sorted({path for result in results for path in result.checkout_writes}):
        yield (
            "written in your checkout while the builder worked, by it or by you, and left so: "
            f"{join_truncated(written, 20)}"
        )
    for fault in list(dict.fromkeys(r.service_fault for r in results if r.service_fault))[-3:]:
        yield f"while the builder worked, {fault}"
    for piece in run.pieces.values():
        if piece.last and piece.last.result and (fault := piece.last.result.result_fault):
            yield f"all that the builder of {piece.id} answered is left out, as {one_line(fault)}"
    works = [piece.work for piece in run.pieces.values() if piece.work]
    kept = (one for piece in run.pieces.values() for one in attempts.gains(piece))
    works += [one.result.work for one in kept if one.result]
    if left_out := sorted({path for work in works for path in work.left_out}):
        yield f"in no commit, as it is named like a tool's own folder: {join_truncated(left_out)}"
    yield from list(dict.fromkeys(result.refused for result in results if result.refused))[:3]


def cost_text(total: Total, limit: float | None = None) -> str:
    cost = "cost unknown" if total.cost_usd is None else total.cost_text
    return f"{cost} of {show_dollars(limit)}" if limit else cost


def tokens_text(total: Total, limit: int) -> str:
    if total.tokens is None:
        return "tokens unknown"
    return f"{total.tokens_text} of {show_tokens(limit)} tokens"


def spending(run: Run, supervised: bool) -> str:
    total = spent_by(run)
    limits = run.limits
    tokens = tokens_text(total, limits.max_tokens)
    if total.tokens != run.spent.tokens:
        tokens = f"{total.tokens_text} tokens (not charged to the budget)"
    if total.cache_reads:
        tokens += f" (and {show_tokens(total.cache_reads)} cache reads)"
    took = f"{show_seconds(seconds(run, supervised))} of {show_seconds(limits.max_seconds)}"
    return f"{tokens}, {cost_text(total, limits.max_cost_usd)}, {took}"


def time_spent(run: Run) -> dict[Kind, float] | None:
    """Return the seconds that went to each kind of work, if the log tells."""
    spent = run.time_spent
    if not (spent.is_known and spent.seconds):
        return None
    return {kind: round(spent.seconds.get(kind, 0), 3) for kind in KINDS}


def time_text(run: Run) -> str:
    """Say where the time went, or nothing if that is not known."""
    parts = (time_spent(run) or {}).items()
    return ", ".join(f"{_TIME_WORDS.get(kind, kind)} {show_seconds(took)}" for kind, took in parts)
