"""How a state takes in a plan, and then a new revision of it."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.piece import Piece
from loopwright.core.plan import Budget
from loopwright.core.state import Run, unjudged
from loopwright.core.updates import (
    reordered,
    superseding,
    with_baseline,
    with_drafts,
    with_integration,
    withdrawing,
)
from loopwright.core.verdict import Verdict


def proposed(run: Run, event: e.PlanProposed) -> Run:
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


def ratified(run: Run) -> Run:
    """Make the pending plan the run's. Only new or changed criteria are judged again."""
    if not run.ratified or run.drafts.pending is None:
        return with_drafts(replace(run, ratified=True), pending=None)
    old = run
    plan = run.drafts.pending.plan
    revision = run.drafts.pending.revision
    # A check is its command and its set-up.
    same_setup = plan.sections.setup == run.plan.sections.setup
    unchanged = [c for c in run.plan.criteria if same_setup or not c.command]
    since = {
        c.id: run.criterion_revision[c.id] if c in unchanged else revision for c in plan.criteria
    }
    run = replace(
        with_drafts(run, pending=None),
        plan=plan,
        revision=revision,
        criterion_revision=since,
        limits=limits_under(old, plan.sections.budget),
    )
    more = (
        plan.sections.budget.max_attempts_per_piece
        - old.plan.sections.budget.max_attempts_per_piece
    )
    specs = {spec.piece_id: spec for spec in plan.pieces}
    listed = {spec.piece_id: spec for spec in old.plan.pieces}
    dropped = listed.keys() - specs.keys()
    back = specs.keys() - listed.keys()
    for name in listed.keys() & specs.keys():
        if specs[name].owns == listed[name].owns:  # so a person's `piece scope` stands
            specs[name] = replace(specs[name], owns=run.pieces[name].spec.owns)
    pieces = {}
    for name, piece in run.pieces.items():
        cancelled = (piece.cancelled and name not in back) or (name in dropped and not piece.landed)
        piece = replace(
            piece,
            spec=specs.pop(name, piece.spec),
            cancelled=cancelled,
            granted=piece.granted + more,
        )
        pieces[name] = _under(run, piece)
    pieces |= {n: Piece(s, plan.sections.budget.max_attempts_per_piece) for n, s in specs.items()}
    landed = [piece for piece in pieces.values() if piece.landed and piece.last]
    stale = (c.id for p in landed for c in unjudged(run.bar_of(p), p.current.verdicts))
    recheck = tuple(dict.fromkeys(stale))
    run = withdrawing(run, lambda gate: gate.kind == "review")  # it asked about the old bar
    run = with_baseline(run, verdicts=tuple(filter(run.is_current, run.baseline.verdicts)))
    standing = (
        v for v in run.integration.verdicts if run.is_current(v) and v.criterion not in recheck
    )
    run = with_integration(run, verdicts=tuple(standing), recheck=recheck)
    return reordered(replace(run, pieces=pieces))


def _under(run: Run, piece: Piece) -> Piece:
    def stale(verdict: Verdict) -> bool:
        # An outside lead's last piece is also judged on what no piece answers to.
        asked = not run.driver.plans_pieces or piece.spec.answers_to(verdict.criterion)
        return not run.is_current(verdict) or not asked

    attempts = [superseding(attempt, stale) for attempt in piece.attempts]
    # The guard runs nothing on work that fails a check, so it must look again if that is dropped.
    if piece.last and not piece.passed and piece.last.failures and not attempts[-1].failures:
        attempts[-1] = replace(attempts[-1], scrutiny=None)
    if (
        attempts
        and not piece.landed
        and (due := unjudged(run.bar_of(piece), attempts[-1].verdicts))
    ):
        piece = replace(piece, passed_at=None)
        if any(criterion.command for criterion in due):
            attempts[-1] = replace(attempts[-1], scrutiny=None)
    return replace(piece, attempts=tuple(attempts))


def limits_under(run: Run, budget: Budget) -> Budget:
    """Return the limits under a revised budget. A grant stays unless that amount changed."""
    before = run.plan.sections.budget
    fields = (
        field
        for field in Budget.__struct_fields__
        if getattr(budget, field) != getattr(before, field)
    )
    return replace(run.limits, **{field: getattr(budget, field) for field in fields})
