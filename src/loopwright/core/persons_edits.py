"""What a person has settled in the plan, which a lead's draft must keep."""

from typing import NamedTuple

from loopwright.core.plan import Budget, Criterion, Plan
from loopwright.core.run_parts import Edit
from loopwright.core.settings import Cast
from loopwright.core.state import Run


class Settled(NamedTuple):
    goal: str
    # Criteria that must stay as they are, and those that must stay out. Both are by id.
    criteria: dict[str, Criterion]
    removed: dict[str, Criterion]
    # Fields of the budget that they edited, with their values.
    amounts: dict[str, float | None]
    # None if they have not edited it.
    setup: str | None = None
    # The agents of an edit that is not ratified yet.
    cast: Cast | None = None


def settled(run: Run) -> Settled:
    """Return what the person typed at the start, with each edit of theirs since."""
    seed = run.drafts.seed
    goal = run.plan.goal if run.ratified else seed.goal or run.plan.goal
    found = Settled(goal, {criterion.id: criterion for criterion in seed.criteria}, {}, {})
    for edit in run.drafts.edits:
        found = _with_edit(run, found, edit)
    for criterion in run.latest_plan.criteria:
        if run.piece(criterion.id.partition(".")[0]).is_follow_up:
            found.criteria.setdefault(criterion.id, criterion)
    return found


def allowed_budget(run: Run) -> Budget:
    """Return what the person last set or ratified."""
    has_seed = bool(run.drafts.seed.goal) and not run.ratified
    return (run.drafts.seed if has_seed else run.plan).sections.budget


def default_amounts(run: Run) -> list[str]:
    """Return the fields of the budget that nobody chose. A lead may propose more of those."""
    allowed = allowed_budget(run)
    chosen = {*run.drafts.set_amounts, *settled(run).amounts}
    return [
        field
        for field in Budget.__struct_fields__
        if field not in chosen and getattr(allowed, field) == getattr(Budget(), field)
    ]


def above_the_default(run: Run, plan: Plan) -> list[str]:
    """Return the fields in which a lead's plan asks for more than a default."""
    if not run.drafts.seed.goal and not run.ratified:  # the person wrote the plan
        return []
    limited = (field for field in default_amounts(run) if getattr(Budget(), field) is not None)
    return [f for f in limited if getattr(plan.sections.budget, f) > getattr(Budget(), f)]


def _with_edit(run: Run, found: Settled, edit: Edit) -> Settled:
    proposal = run.drafts.proposals[edit.revision - 1]
    before = run.drafts.proposals[edit.based_on - 1].plan
    after = proposal.plan
    if run.ratified and after.goal != before.goal:  # until then, the seed follows the edits
        found = found._replace(goal=after.goal)
    if after.sections.setup != before.sections.setup:
        found = found._replace(setup=after.sections.setup.command)
    if not run.ratified or edit.revision > run.revision:
        found = found._replace(cast=proposal.cast)
    for field in Budget.__struct_fields__:
        amount = getattr(after.sections.budget, field)
        if amount != getattr(before.sections.budget, field):
            found.amounts[field] = amount
    kept = {criterion.id for criterion in after.criteria}
    for criterion in before.criteria:
        if criterion.id not in kept:
            found.removed[criterion.id] = criterion
            found.criteria.pop(criterion.id, None)
    # A later note on a criterion asks the lead to change it.
    reopened = {note.crit_id for note in run.notes[edit.notes_before :]}
    for criterion in after.criteria:
        if criterion not in before.criteria:
            found.removed.pop(criterion.id, None)
            found.criteria.pop(criterion.id, None)
            if criterion.id not in reopened:
                found.criteria[criterion.id] = criterion
    return found
