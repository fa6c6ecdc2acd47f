"""How a state takes in a plan, and then a new revision of it."""

from collections.abc import Iterator

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.piece import Piece
from loopwright.core.plan import Budget, Criterion, Pieces, PieceSpec, Plan
from loopwright.core.run_parts import Edit
from loopwright.core.state import WHOLE, Run, unjudged
from loopwright.core.updates import (
    reordered,
    superseding,
    with_baseline,
    with_drafts,
    with_integration,
    with_piece,
    with_racer,
    withdrawing,
)
from loopwright.core.verdict import Verdict


def proposed(run: Run, event: e.PlanProposed, origin: e.Origin) -> Run:
    if origin == "user" and run.drafts.proposals:
        based_on = run.drafts.pending.revision if run.drafts.pending else run.revision
        edit = Edit(event.revision, based_on, len(run.notes))
        run = with_drafts(run, edits=(*run.drafts.edits, edit))
        if run.drafts.seed.goal and not run.ratified:
            run = with_drafts(run, seed=replace(run.drafts.seed, goal=event.plan.goal))
    run = with_drafts(run, proposals=(*run.drafts.proposals, event), pending=event, requests=())
    run = replace(run, step="")
    if run.ratified:
        return run
    budget = event.plan.sections.budget
    pieces = {s.piece_id: Piece(s, budget.max_attempts_per_piece) for s in event.plan.pieces}
    since = {criterion.id: event.revision for criterion in event.plan.criteria}
    run = replace(
        run, plan=event.plan, revision=event.revision, limits=budget, criterion_revision=since
    )
    return reordered(replace(run, pieces=pieces))


def declined(run: Run) -> Run:
    """Drop the proposal. Where a ratified plan stands, the edits that led to it go too."""
    edits = run.drafts.edits
    if run.ratified and run.drafts.pending in _edited(run):
        edits = tuple(edit for edit in edits if edit.revision <= run.revision)
    return with_drafts(run, pending=None, edits=edits)


def kept(run: Run) -> Run:
    """Return to the ratified plan, as if no revision had been asked for."""
    edits = tuple(edit for edit in run.drafts.edits if edit.revision <= run.revision)
    if run.drafts.requests:
        run = withdrawing(run, lambda gate: gate.piece_id == WHOLE and gate.kind != "review")
    since = range(run.drafts.settled_notes, len(run.notes))
    dropped = (*run.drafts.dropped_notes, *(n for n in since if run.notes[n].to_lead))
    run = with_drafts(run, settled_notes=len(run.notes), dropped_notes=dropped)
    return with_drafts(replace(run, step=""), pending=None, requests=(), edits=edits)


def ratified(run: Run) -> Run:
    """Make the pending plan the run's. Only what it changes is judged again."""
    proposal = run.drafts.pending
    if not run.ratified or proposal is None:
        return with_drafts(replace(run, ratified=True), pending=None)
    old = run
    run = replace(
        with_drafts(run, pending=None),
        plan=proposal.plan,
        revision=proposal.revision,
        criterion_revision=_criterion_revisions(old, proposal),
        limits=limits_under(old, proposal),
    )
    run = replace(run, pieces=_revised_pieces(old, run))
    landed = [piece for piece in run.pieces.values() if piece.landed and piece.last]
    stale = (c.id for p in landed for c in unjudged(run.bar_of(p), p.current.verdicts))
    recheck = tuple(dict.fromkeys(stale))
    run = withdrawing(run, lambda gate: gate.kind == "review")  # it asked about the old bar
    if run.limits != old.limits or _metrics_in(run.plan) != _metrics_in(old.plan):
        run = _without_budget_gates(run)
    run = with_baseline(run, verdicts=tuple(filter(run.is_current, run.baseline.verdicts)))
    standing = (
        v for v in run.integration.verdicts if run.is_current(v) and v.criterion not in recheck
    )
    return reordered(with_integration(run, verdicts=tuple(standing), recheck=recheck))


def _metrics_in(plan: Plan) -> list[Criterion]:
    return [criterion for criterion in plan.criteria if criterion.metric]


def _edited(run: Run) -> list[e.PlanProposed]:
    return [run.drafts.proposals[edit.revision - 1] for edit in run.drafts.edits]


def _criterion_revisions(run: Run, proposal: e.PlanProposed) -> dict[str, int]:
    plan = proposal.plan

    def is_unchanged(criterion: Criterion) -> bool:
        if _without_target(criterion) not in map(_without_target, run.plan.criteria):
            return False
        if criterion.command:  # a check is its command and its set-up
            return plan.sections.setup == run.plan.sections.setup
        return plan.goal == run.plan.goal  # any other judge reads it in the light of the goal

    return {
        c.id: run.criterion_revision[c.id] if is_unchanged(c) else proposal.revision
        for c in plan.criteria
    }


def _without_target(criterion: Criterion) -> Criterion:
    """A new target changes no reading."""
    if criterion.metric is None:
        return criterion
    return replace(criterion, metric=replace(criterion.metric, target=None))


def _revised_pieces(old: Run, run: Run) -> dict[str, Piece]:
    granted = run.plan.sections.budget.max_attempts_per_piece
    more = granted - old.plan.sections.budget.max_attempts_per_piece
    specs = {spec.piece_id: spec for spec in _with_granted_paths(old, run.plan)}
    listed = {spec.piece_id for spec in old.plan.pieces}
    dropped = listed - specs.keys()
    back = specs.keys() - listed
    pieces = {}
    for name, piece in old.pieces.items():
        spec = specs.pop(name, piece.spec)
        if (spec.title, spec.brief) != (piece.spec.title, piece.spec.brief):
            piece = replace(piece, briefed_in=run.revision)
        is_another_task = (spec.brief, spec.red) != (piece.spec.brief, piece.spec.red)
        if is_another_task or run.plan.goal != old.plan.goal:
            piece = replace(piece, tasked_in=run.revision)
        cancelled = (piece.cancelled and name not in back) or (name in dropped and not piece.landed)
        piece = replace(piece, skipped=piece.skipped and cancelled)
        piece = replace(piece, spec=spec, cancelled=cancelled, granted=piece.granted + more)
        for racer in piece.racers:
            piece = with_racer(piece, _under(run, racer))
        pieces[name] = _under(run, piece)
    return pieces | {name: Piece(spec, granted) for name, spec in specs.items()}


def _with_granted_paths(run: Run, plan: Plan) -> Iterator[PieceSpec]:
    """Yield the plan's pieces. A person's `piece scope` stands unless the plan changes `owns`."""
    listed = {spec.piece_id: spec.owns for spec in run.plan.pieces}
    for spec in plan.pieces:
        if listed.get(spec.piece_id) == spec.owns:
            yield replace(spec, owns=run.pieces[spec.piece_id].spec.owns)
        else:
            yield spec


def _without_budget_gates(run: Run) -> Run:
    """New limits, or a new target, answer them. One whose shortage remains is raised again."""

    def is_ours(gate: e.GateRaised) -> bool:
        return gate.kind == "budget" and gate.gate_id.startswith(run.driver.gate_prefix)

    for gate in run.open_gates:
        piece = run.piece(gate.raised.piece_id)
        if is_ours(gate.raised) and piece.id != WHOLE:
            run = with_piece(run, piece.id, attempts_answered=piece.last_ended_n)
    return withdrawing(run, is_ours)


def _under(run: Run, piece: Piece) -> Piece:
    def stale(verdict: Verdict) -> bool:
        # An outside lead's last piece is also judged on what no piece answers to.
        asked = not run.driver.plans_pieces or piece.spec.answers_to(verdict.criterion)
        return not run.is_current(verdict) or not asked or piece.was_briefed_after(verdict)

    attempts = [superseding(attempt, stale) for attempt in piece.attempts]
    # The guard runs nothing on work that fails a check, so it must look again if that is dropped.
    if piece.last and not piece.passed and piece.last.failures and not attempts[-1].failures:
        attempts[-1] = replace(attempts[-1], scrutiny=None)
    if piece.is_red and piece.last and attempts[-1].verdicts != piece.last.verdicts:
        piece = replace(piece, passed_at=None)  # the check that showed its tests red may be gone
        attempts[-1] = replace(attempts[-1], scrutiny=None)
    if (
        attempts
        and not piece.landed
        and (due := unjudged(run.bar_of(piece), attempts[-1].verdicts))
    ):
        piece = replace(piece, passed_at=None)
        if any(criterion.is_check for criterion in due):
            attempts[-1] = replace(attempts[-1], scrutiny=None)
    return replace(piece, attempts=tuple(attempts))


def limits_under(run: Run, proposal: e.PlanProposed) -> Budget:
    """Return the limits under a revised budget. A grant stays unless that amount changed."""
    before = run.plan.sections.budget
    budget = proposal.plan.sections.budget
    amounts = {field: getattr(budget, field) for field in Budget.__struct_fields__}
    changed = {field: n for field, n in amounts.items() if n != getattr(before, field)}
    if proposal.lifts_cost_limit:
        changed["max_cost_usd"] = None
    return replace(run.limits, **changed)


def as_it_stands(run: Run, proposal: e.PlanProposed | None = None) -> Plan:
    """Return a revision as it would work if ratified, with what a person has granted since.

    With none named, it is the latest.
    """
    proposal = proposal or run.drafts.pending or e.PlanProposed(run.revision, run.plan)
    plan = proposal.plan
    if not run.ratified:
        return plan
    usual = plan.sections.budget.max_attempts_per_piece  # more are granted to one piece at a time
    budget = replace(limits_under(run, proposal), max_attempts_per_piece=usual)
    pieces = Pieces(tuple(_with_granted_paths(run, plan)))
    return replace(plan, sections=replace(plan.sections, budget=budget, pieces=pieces))
