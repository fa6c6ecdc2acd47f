"""A person's own revision of the plan."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import asdict, replace

from loopwright.agents import registry
from loopwright.core import events as e
from loopwright.core.plan import Budget, Plan, Roles
from loopwright.core.revisions import as_it_stands
from loopwright.core.settings import Cast
from loopwright.core.state import Run, one_more_change
from loopwright.errors import Refused, require
from loopwright.formats.text import join_truncated
from loopwright.project.plans import completed, parse_plan, plan_from, without_criteria
from loopwright.store.runs import RunLog


def from_text(run: Run, text: str, suffix: str = ".json") -> e.PlanProposed:
    budget = replace(run.plan.sections.budget, max_cost_usd=run.limits.max_cost_usd)
    return _edited(run, parse_plan(text, suffix, budget))


def propose_edit(log: RunLog, data: Any, based_on: int) -> Run:
    """Propose the plan from the board's editor, unless another was proposed meanwhile."""
    plan = plan_from(data, Budget())  # an amount that was cleared has its default

    both = join_truncated([c.id for c in plan.criteria if c.command and c.judge == "person"])
    require(not both, f"{both} has a command, so no person would judge it.", "Keep one of the two.")

    def events(run: Run) -> list[e.Event]:
        cause = "the plan is read-only, as the run has ended or all its pieces pass."
        require(is_editable(run), cause, one_more_change(run) if run.verified else "")
        latest = len(run.drafts.proposals)
        require(
            based_on == latest,
            f"revision {latest} was proposed while you edited revision {based_on}.",
            "Read it first. Your changes are kept here.",
        )
        shown = as_it_stands(run)
        require(bool(plan.goal.strip() or not shown.goal), "the goal is empty.", "Say what to do.")
        same = (plan.goal, plan.sections) == (shown.goal, shown.sections)
        # A plan that was declined may be proposed again as it is.
        require(not same or not (run.drafts.pending or run.ratified), "nothing has changed.")
        return [_edited(run, plan)]

    return log.decide(events, "user")


def without(run: Run, names: Sequence[str]) -> e.PlanProposed:
    """Propose the latest plan without these criteria."""
    plan = run.latest_plan
    known = [criterion.id for criterion in plan.criteria]
    for name in names:
        require(name in known, f"the bar has no {name!r}.", f"It has: {join_truncated(known, 20)}.")
    plan = replace(without_criteria(plan, names), reason=f"without {join_truncated(names)}")
    return _proposal(run, plan)


def is_editable(run: Run) -> bool:
    done = all(piece.passed or piece.done for piece in run.pieces.values())
    is_over = run.ratified and run.pieces and done and not run.is_being_revised
    return run.resumable and not is_over


def _edited(run: Run, plan: Plan) -> e.PlanProposed:
    """Propose a plan that began with the cost limit in force, so that none means none."""
    if plan.reason == run.latest_plan.reason:  # it was given for the plan before the edit
        plan = replace(plan, reason="")
    is_cleared = plan.sections.budget.max_cost_usd is None and run.limits.max_cost_usd is not None
    return replace(_proposal(run, plan), lifts_cost_limit=run.ratified and is_cleared)


def _proposal(run: Run, plan: Plan) -> e.PlanProposed:
    if not run.driver.plans_pieces:  # the roles are for its lead to read, and no piece is needed
        return e.PlanProposed(
            len(run.drafts.proposals) + 1, replace(plan, goal=plan.goal or run.plan.goal)
        )
    cast = _cast(run, plan.sections.models.roles)
    granted = [path for piece in run.pieces.values() for path in piece.spec.owns]
    settings = replace(run.settings, **asdict(cast))
    whole = completed(plan, Plan(plan.goal or run.plan.goal), settings, granted)
    return e.PlanProposed(len(run.drafts.proposals) + 1, whole, None if cast == run.cast else cast)


def _cast(run: Run, roles: Roles) -> Cast:
    """A role that the revision leaves blank, or as it was, keeps its agent."""
    cast = asdict(run.cast)
    known = [*filter(None, cast.values()), run.settings.builder]
    settled = (
        run.plan
        if run.ratified
        else run.drafts.proposals[0].plan
        if run.drafts.proposals
        else Plan()
    )
    for role, text in asdict(roles).items():
        if text.strip() in ("", getattr(settled.sections.models.roles, role)):
            continue
        name, _, model = text.strip().partition(":")
        if name.lower() == "none":
            if role == "builder":
                raise Refused("a run needs a builder.", "Name one, such as claude or codex.")
            cast[role] = None
        # A plan cannot hold a command for an agent, but may name one that the run was given.
        elif same := next(
            (spec for spec in [cast[role], *known] if spec and spec.name == name), None
        ):
            cast[role] = replace(same, model=model)
        else:
            cast[role] = registry.named(text)
    return Cast(**cast)
