"""A run in words: where it stands, what it did, and what to type next."""

import shlex
from collections.abc import Iterator, Sequence
from pathlib import Path

from loopwright.app.watch import isolation
from loopwright.app.watch.activity import activity
from loopwright.app.watch.findings import NO_PROOF, remarks
from loopwright.app.watch.views import seconds
from loopwright.core.amounts import show_dollars, show_seconds, show_tokens
from loopwright.core.events import NOTHING_TO_DO
from loopwright.core.failures import outcome
from loopwright.core.piece import deciding
from loopwright.core.state import Gate, Run
from loopwright.core.text import count, indent, one_line, some, title
from loopwright.core.work import Verdict
from loopwright.git.repo import Change

Rows = list[tuple[str, str]]


def headline(run: Run, supervised: bool) -> str:
    status = run.status(supervised)
    if status == "proposed" and (run.pending or (run.proposals and not run.ratified)):
        return (
            f"Proposed: the plan of {run.name} "
            f"{'waits for you' if run.pending else 'was declined'}."
        )
    if run.stopped and run.stopped.reason == NOTHING_TO_DO:
        return f"Done: {run.name} found nothing that needs a plan."
    attempts = count(sum(piece.used for piece in run.pieces.values()), "attempt")
    if status == "passed" and not run.verified:
        return f"Passed, as its lead reports: {run.name}, after {attempts}."
    return {
        "proposed": f"Proposed: {run.name} is recorded, and no agent has started.",
        "running": f"Running: {run.name}",
        "waiting": f"Waiting: {run.name} needs a decision from you.",
        "interrupted": f"Interrupted: {run.name} has not passed. Its work is kept.",
        "passed": f"Passed: {run.name} met the bar after {attempts}, at {run.head[:10]}.",
        "stopped": f"Stopped: {run.name} did not pass.",
    }[status]


def standing(run: Run, supervised: bool, changes: Sequence[Change] | None = None) -> Rows:
    """With `changes` this is the run's ending; without, its status."""
    rows = [("Goal", title(run.plan.goal, 200))] if changes is None else []
    for piece in run.pieces.values():
        if len(run.pieces) > 1:
            rows.append(("Piece", f"{piece.id}: {activity(run, piece)}"))
            continue
        if changes is None and not run.open_gates:
            rows += [("Attempt", f"{a.n}: {outcome(piece, a)}") for a in piece.attempts if a.result]
        if supervised and not run.ended and not run.waiting:
            rows.append(("Now", activity(run, piece)))
    if changes is not None:
        rows.append(("Changed", changed(changes)))
    rows += checks(run)
    rows += guard(run)
    rows += isolation.rows(run)
    rows += companion(run)
    rows += [("Warning", warning) for warning in warnings(run)]
    rows.append(("Spent", spending(run, supervised)))
    if changes is None and run.error and not supervised:
        rows.append(("Error", run.shown_error))
    if run.stopped and not run.passed:
        rows.append(("Why", run.stopped.reason))
    return rows


def changed(changes: Sequence[Change]) -> str:
    if not changes:
        return "nothing"
    added, removed = sum(c.added or 0 for c in changes), sum(c.removed or 0 for c in changes)
    names = some([one_line(change.path) for change in changes], 8)
    return f"{count(len(changes), 'file')} (+{added} -{removed}): {names}"


def checks(run: Run) -> Rows:
    """What ran on the latest work, and what did not."""
    landed = run.all_landed and not run.settings.outside
    lasts = (deciding(piece.last.verdicts) for piece in run.pieces.values() if piece.last)
    latest = {name: verdict for last in lasts for name, verdict in last.items()}
    latest |= {verdict.criterion: verdict for verdict in run.on_head if landed}
    base = {verdict.criterion: verdict for verdict in run.baseline}
    rows = []
    for criterion in run.plan.criteria:
        name = criterion.id
        now = verdict_text(latest[name]) if name in latest else "not run on the latest work"
        before = "not run" if name not in base else "passed" if base[name].passed else "failed"
        heading = criterion.judged_by.title() if name in latest else "Skipped"
        rows.append(
            (heading, f"{name} {now}" + f"; {before} on the base" * bool(criterion.command))
        )
    return rows


def guard(run: Run) -> Rows:
    """What the guard made of the latest work."""
    rows = []
    for piece in run.pieces.values():
        verdicts = [run.disclosed(v) for attempt in piece.attempts for v in attempt.verdicts]
        if flaky := list(dict.fromkeys(test for verdict in verdicts for test in verdict.flaky)):
            rows.append(("Flaky", f"came out both ways on the same files: {some(flaky)}"))
        if not piece.last:
            continue
        if known := [test for v in piece.last.verdicts for test in run.disclosed(v).excused]:
            rows.append(("Known", f"still failing, as on the base: {some(known, 20)}"))
        if found := piece.last.scrutiny:
            approved = [f for f in found.findings if f.id in piece.allowed]
            rows += [("Approved", str(finding).partition("\n")[0]) for finding in approved]
            if found.proof and all(finding.is_rail for finding in found.findings):
                rows.append(("Guard", "found no check weakened"))
            rows += remarks(found)
    # What holds for one piece is not said of the run when another tells against it.
    proved = any(heading == "Proof" for heading, _ in rows)
    guarded = (p.last.scrutiny for p in run.pieces.values() if p.last and not p.cancelled)
    weakened = any(not f.is_rail for found in guarded if found for f in found.findings)
    return [
        (heading, text)
        for heading, text in dict.fromkeys(rows)
        if not (proved and text == NO_PROOF) and not (weakened and heading == "Guard")
    ]


def verdict_text(verdict: Verdict) -> str:
    if verdict.reused:
        return "passed earlier on the same files"
    if verdict.judge == "reported":
        return f"{verdict.result}ed, as reported by {one_line(verdict.agent)}"
    if verdict.judge != "check":
        said = one_line(verdict.excerpt or verdict.detail, 200)
        return f"{'passed' if verdict.passed else 'failed'}: {said}"
    took = show_seconds(verdict.seconds)
    return f"passed ({took})" if verdict.passed else f"failed ({took}): it {verdict.detail}"


def companion(run: Run) -> Rows:
    if (given := run.companion) is None:
        return [("Companion", "not used")] * bool(run.settings.companion)
    return [
        ("Companion", f"used, from {given.source}" if given.source else f"not used: {given.fault}")
    ]


def confinement(run: Run, fault: str) -> str:
    offline = ", with no network" * (not run.settings.sandbox.network)
    return f"none: {fault}" if fault else f"bubblewrap{offline}"


def warnings(run: Run) -> Iterator[str]:
    for verdict in run.inherited_failures:
        yield f"the detected check {verdict.criterion} already fails on the base."
    results = [a.result for piece in run.pieces.values() for a in piece.attempts if a.result]
    if touched := sorted({name for result in results for name in result.side_effects}):
        yield f"changed in your repository while the builder worked: {some(touched)}"
    if written := sorted({path for result in results for path in result.checkout_writes}):
        yield (
            "written in your checkout while the builder worked, by it or by you, and left so: "
            f"{some(written, 20)}"
        )
    for fault in list(dict.fromkeys(r.service_fault for r in results if r.service_fault))[-3:]:
        yield f"while the builder worked, {fault}"
    works = (piece.work for piece in run.pieces.values() if piece.work)
    if left_out := sorted({path for work in works for path in work.left_out}):
        yield f"in no commit, as it is named like a tool's own folder: {some(left_out)}"
    yield from list(dict.fromkeys(result.refused for result in results if result.refused))[:3]


def spending(run: Run, supervised: bool) -> str:
    spent, limits = run.spent, run.limits
    tokens = "tokens unknown"
    if spent.tokens is not None:
        tokens = f"{show_tokens(spent.tokens)} of {show_tokens(limits.max_tokens)} tokens"
    if spent.cache_reads:
        tokens += f" (and {show_tokens(spent.cache_reads)} cache reads)"
    cost = "cost unknown" if spent.cost_usd is None else show_dollars(spent.cost_usd)
    if limits.max_cost_usd:
        cost += f" of {show_dollars(limits.max_cost_usd)}"
    took = f"{show_seconds(seconds(run, supervised))} of {show_seconds(limits.max_seconds)}"
    return f"{tokens}, {cost}, {took}"


def gate_text(gate: Gate) -> str:
    return f"Gate {gate.id} ({gate.raised.kind})\n{indent(gate.raised.detail, '  ')}"


def next_steps(run: Run, supervised: bool, folder: Path | None = None) -> Rows:
    """Commands, each with what it does. `folder` is named in them if it is not where we are."""
    name, status = run.name, run.status(supervised)
    steps = []
    if run.pending and run.takes_decisions:
        steps += [
            (f"ratify {name}", "accept the plan"),
            (f"ratify {name} --edit", "edit it first"),
            (f'decline {name} --why "WHY"', "refuse it"),
        ]
    steps += [(f"piece start {p.id} --run {name}", "build it") for p in run.held if run.resumable]
    if run.takes_decisions:
        for gate in run.open_gates:
            steps += [
                (f"resolve {shlex.quote(gate.id)} {a} --run {name}{more}", why)
                for a, more, why in _answers(gate)
            ]
    for verdict in run.inherited_failures:
        check = shlex.quote(verdict.criterion)
        steps += [(f"ratify {name} --drop {check}", "take it off the bar")] * (
            len(run.plan.criteria) > 1
        )
        steps += [(f"ratify {name} --known {check}", "let those tests fail")] * bool(verdict.failed)
    if run.settings.outside:
        steps += [(f"resume {name}", "let its lead go on")] * bool(run.stopped and run.resumable)
        steps.append((f"board {name}", "see it in a browser"))
    elif status == "running":
        steps += [(f"logs {name} --follow", "watch it"), (f"stop {name}", "stop it")]
    elif run.lacks_a_plan and run.resumable:
        steps.append((f"ratify {name} --edit", "write the next revision"))
    elif run.resumable and not supervised:
        steps.append((f"resume {name}", "start it" if status == "proposed" else "go on"))
    if run.cleaned:
        steps = [(f"report {name}", "read what it did")]
    elif status != "running" and any(p.work and p.work.files for p in run.pieces.values()):
        steps.append((f"diff {name}", "read the change"))
        if run.verified and run.settings.qa not in ("", "none") and not run.merged:
            steps += [(f"preview {name}", "try it")] * bool(run.settings.dev)
            steps.append(
                (f'resume {name} --findings "WHAT YOU SAW"', "have what your QA finds mended")
            )
        if run.applied or run.merged or (run.passed and run.settings.in_place):
            steps.append((f"clean {name}", "remove its branch and snapshots"))
        elif run.passed:
            steps += [
                (f"merge {name}", "commit it to your branch"),
                (f"pr {name}", "open a pull request"),
            ]
            steps.append((f"apply {name}", "put it in your checkout, uncommitted"))
    elif not run.resumable:
        steps.append((f"clean {name}", "remove its branch"))
    where = f" --dir {shlex.quote(str(folder))}" if folder else ""
    return [(f"loop {command}{where}", why) for command, why in steps]


def _answers(gate: Gate) -> list[tuple[str, str, str]]:
    """Each answer, the options that usually go with it, and what it does."""
    stop = ("stop", "", "give up")
    if gate.raised.kind == "stuck" and "approve" in gate.answers:
        return [("approve", "", "let them fail"), ("continue", ' --note "HINT"', "try again"), stop]
    if "approve" in gate.answers:
        return [("approve", "", "allow it"), ("reject", ' --note "WHY"', "send it back"), stop]
    if gate.raised.kind == "budget":
        return [("continue", "", "grant as much again"), stop]
    if gate.raised.kind == "question":
        return [("continue", ' --note "ANSWER"', "answer"), stop]
    return [("continue", ' --note "HINT"', "try again"), stop]
