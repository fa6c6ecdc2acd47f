"""A plan in words, as a person reads it before ratifying."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import asdict

from loopwright.core import plan as p
from loopwright.core.state import Run
from loopwright.formats.amounts import show_dollars, show_seconds, show_tokens
from loopwright.formats.text import count, join_truncated, one_line, strip_controls


def as_text(run: Run) -> str:
    """The latest revision, for an editor."""
    return msgspec.json.format(msgspec.json.encode(run.latest_plan)).decode() + "\n"


def budget_text(budget: p.Budget) -> str:
    cost = show_dollars(budget.max_cost_usd) if budget.max_cost_usd else "no cost limit"
    attempts = count(budget.max_attempts_per_piece, "attempt")
    return (
        f"{attempts}, {show_tokens(budget.max_tokens)} tokens, {cost}, "
        f"{show_seconds(budget.max_seconds)}"
    )


def rows(run: Run, plan: p.Plan, *, in_full: bool) -> Iterator[tuple[str, str]]:
    """Yield a plan's criteria and pieces. `in_full` is for ratifying: nothing is cut short."""
    for criterion in plan.criteria:
        text = strip_controls(criterion.shown) if in_full else one_line(criterion.shown, 300)
        if criterion.source:
            text += f"  (detected in {criterion.source})"
        more = [criterion.detail, *(f"- {point}" for point in criterion.checks)] if in_full else []
        changed = " (new or changed)" if run.ratified and criterion not in run.plan.criteria else ""
        yield (
            criterion.judged_by.title(),
            "\n".join(filter(None, [f"{criterion.id}: {text}{changed}", *more])),
        )
    if plan.sections.setup.command:
        yield "Set-up", plan.sections.setup.command
    for piece in plan.pieces if len(plan.pieces) > 1 else ():
        facts = {"after": piece.deps, "owns": piece.owns, "answers to": piece.criteria}
        told = [f"{word} {join_truncated(items)}" for word, items in facts.items() if items]
        yield (
            "Piece",
            "; ".join(
                [f"{piece.piece_id}: {one_line(piece.title or piece.brief)}".rstrip(": "), *told]
            ),
        )
    yield from (("Warning", warning) for warning in warnings(run, plan))


def warnings(run: Run, plan: p.Plan) -> Iterator[str]:
    has_critic = run.driver.reports_work or plan.sections.models.roles.critic
    for criterion in plan.criteria:
        if not criterion.is_defined:
            yield f"{criterion.id} has no definition, so its judge will have to guess."
        if criterion.judged_by == "critic" and not has_critic:
            yield f"there is no critic, so you will be asked to judge {criterion.id}."


def defaults(plan: p.Plan) -> list[str]:
    """The parts of the budget that nobody set."""
    names = {
        "max_attempts_per_piece": "attempts",
        "max_tokens": "tokens",
        "max_seconds": "time",
        "max_parallel": "pieces at once",
    }
    budget = plan.sections.budget
    usual = p.Budget()
    return [word for key, word in names.items() if getattr(budget, key) == getattr(usual, key)]


def dropped(run: Run, plan: p.Plan) -> list[str]:
    """A warning, if the plan leaves out some of what is ratified."""
    gone = {c.id for c in run.plan.criteria} - {c.id for c in plan.criteria}
    kept = {piece.piece_id for piece in plan.pieces}
    gone |= {f"piece {piece.piece_id}" for piece in run.plan.pieces if piece.piece_id not in kept}
    return [f"this revision drops {join_truncated(sorted(gone), 200)}."] if gone else []


def proposal(run: Run) -> list[tuple[str, str]]:
    if run.drafts.pending is None:
        return []
    plan = run.drafts.pending.plan
    budget = plan.sections.budget
    usual = defaults(plan)
    return [
        (
            "Plan",
            f"revision {run.drafts.pending.revision}: {one_line(plan.reason, 300)}".rstrip(": "),
        ),
        ("Budget", f"{budget_text(budget)}, {budget.max_parallel} at once"),
        *([("Agents", roles_text(plan.sections.models.roles))] if run.drafts.pending.cast else []),
        *rows(run, plan, in_full=True),
        *(("Runs", command) for command in other_commands(run)),
        *(("Warning", warning) for warning in dropped(run, plan)),
        *([("Default", ", ".join(usual))] if usual else []),
    ]


def other_commands(run: Run) -> list[str]:
    """Return the repository's commands that ratifying approves, and that no plan shows."""
    first = run.drafts.proposals[0].plan if run.drafts.proposals else run.plan
    shown = (first.sections.setup.command, *(criterion.command for criterion in first.criteria))
    return [command for command in run.settings.unapproved if command not in shown]


def roles_text(roles: p.Roles) -> str:
    return ", ".join(f"{role}: {name}" for role, name in asdict(roles).items() if name)
