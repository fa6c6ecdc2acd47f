"""A plan in words, as a person reads it before ratifying."""

import os
from collections.abc import Iterator

import msgspec
from msgspec.structs import asdict

from loopwright.core import plan as p
from loopwright.core.events import PlanProposed
from loopwright.core.notes import has_a_new_task
from loopwright.core.persons_edits import above_the_default
from loopwright.core.red_pieces import unchecked_steps
from loopwright.core.revisions import as_it_stands
from loopwright.core.state import Run
from loopwright.formats.amounts import show_dollars, show_seconds, show_tokens
from loopwright.formats.text import count, join_truncated, one_line, strip_controls
from loopwright.views.metrics import aim_text

MAX_REASON_LINES = 20
_AMOUNTS = {
    "max_attempts_per_piece": "attempts",
    "max_tokens": "tokens",
    "max_seconds": "time",
    "max_parallel": "pieces at once",
}


def as_text(run: Run) -> str:
    """The latest revision, for an editor."""
    return msgspec.json.format(msgspec.json.encode(as_it_stands(run))).decode() + "\n"


def budget_text(budget: p.Budget) -> str:
    cost = show_dollars(budget.max_cost_usd) if budget.max_cost_usd else "no cost limit"
    attempts = count(budget.max_attempts_per_piece, "attempt")
    return (
        f"{attempts}, {show_tokens(budget.max_tokens)} tokens, {cost}, "
        f"{show_seconds(budget.max_seconds)}"
    )


def rows(plan: p.Plan, *, in_full: bool) -> Iterator[tuple[str, str]]:
    """Yield a plan's criteria and pieces. `in_full` is for ratifying: nothing is cut short."""
    for line in plan.reason.strip().splitlines()[1:MAX_REASON_LINES]:
        if line.strip():
            yield "Note", one_line(line, 20_000 if in_full else 300)
    for criterion in plan.criteria:
        text = strip_controls(criterion.shown) if in_full else one_line(criterion.shown, 300)
        if criterion.source:
            text += f"  (detected in {criterion.source})"
        more = [criterion.detail, *(f"- {point}" for point in criterion.checks)] if in_full else []
        if criterion.metric:
            more = [*_metric_lines(criterion.metric), *more]
        heading = "Unjudged" if criterion.judged_by == "nobody" else criterion.judged_by.title()
        yield heading, "\n".join(filter(None, [f"{criterion.id}: {text}", *more]))
    if plan.sections.setup.command:
        yield "Set-up", plan.sections.setup.command
    for piece in plan.pieces:
        if len(plan.pieces) > 1 or (in_full and piece.brief):
            yield "Piece", _piece_text(piece, in_full=in_full)


def _metric_lines(metric: p.Metric) -> Iterator[str]:
    number = f"the number that `{metric.pattern}` picks" if metric.pattern else "its last number"
    yield f"{aim_text(metric)}; it reads {number}"
    if metric.holdout:
        yield "a gain must also hold on a held-out measure, which no agent sees"


def race_text(run: Run, budget: p.Budget) -> str:
    """Say what racing may come to."""
    size = run.settings.race
    if size == 1:
        return ""
    rounds = budget.max_attempts_per_piece
    return (
        f"{size} builders x {count(rounds, 'attempt')}: up to {size * rounds:,} builds a piece, "
        "which share the same token and cost limits"
    )


def _piece_text(piece: p.PieceSpec, *, in_full: bool) -> str:
    facts = {"after": piece.deps, "owns": piece.owns, "answers to": piece.criteria}
    told = [f"{word} {join_truncated(items)}" for word, items in facts.items() if items]
    name = f"{piece.piece_id}: {one_line(piece.title or piece.brief)}".rstrip(": ")
    if piece.red:
        told.insert(0, "red: writes only tests, which must fail")
    line = "; ".join([name, *told])
    is_told = piece.brief.strip() in line
    return line if is_told or not in_full else f"{line}\n{piece.brief.strip()}"


def in_brief(run: Run) -> list[tuple[str, str]]:
    """Return the rows of the run's own plan, with its warnings."""
    warned = [("Warning", warning) for warning in warnings(run, run.plan)]
    return [*rows(run.plan, in_full=False), *warned]


def new_tasks(run: Run) -> list[tuple[str, str]]:
    """Return a row that names the builders who must now work to a changed goal or brief."""
    unfinished = (piece for piece in run.pieces.values() if not piece.done)
    if names := [piece.id for piece in unfinished if has_a_new_task(run, piece)]:
        return [("Task", f"has changed for {join_truncated(names)}: one more attempt, not charged")]
    return []


def warnings(run: Run, plan: p.Plan) -> Iterator[str]:
    has_critic = run.driver.reports_work or plan.sections.models.roles.critic
    is_idle = not any(criterion.judged_by == "critic" for criterion in plan.criteria)
    if run.settings.critic and plan.criteria and is_idle:
        duties = "follow-ups and the guard's questions"
        if run.settings.race > 1 and not all(run.metric_of(one) for one in run.pieces.values()):
            duties = f"which racer is best, {duties}"
        yield (
            f"no criterion is the critic's, so it judges only {duties}. "
            "To have it judge the goal, give a --plan a criterion with no command."
        )
    if any(c.metric for c in plan.criteria) and not any(c.is_check for c in plan.criteria):
        yield (
            "there is no check, so work that breaks the program can still count as a gain. "
            "Add one with --check, or to the plan."
        )
    for criterion in plan.criteria:
        if not criterion.is_defined:
            yield f"{criterion.id} has no definition, so its judge will have to guess."
        if criterion.judged_by == "critic" and not has_critic:
            yield f"there is no critic, so you will be asked to judge {criterion.id}."


def warnings_before_ratifying(run: Run, plan: p.Plan) -> list[str]:
    found = [*warnings(run, plan), *_dropped(run, plan), *_missing_agents(run)]
    steps = unchecked_steps(plan)
    if steps:
        found.append(
            f"piece {join_truncated(steps)} builds on red tests, so it is checked only together "
            "with the piece that makes them pass."
        )
    if idle := [s.piece_id for s in plan.pieces if s.criteria == () and s.piece_id not in steps]:
        found.append(
            f"piece {join_truncated(idle)} answers to nothing, so any change of its would pass."
        )
    if fields := above_the_default(run, plan):
        amounts = join_truncated([_AMOUNTS[field] for field in fields])
        usual = f"{budget_text(p.Budget())}, {p.Budget().max_parallel} at once"
        found.append(f"this plan asks for more {amounts} than the default ({usual}).")
    if unheeded := _unheeded(run, plan):
        found.append(
            f"the goal or the brief of {join_truncated(unheeded)} changes, but that work has landed"
            ", and is reopened only if it fails the bar. For a builder to act on the change, use "
            "`loop also`."
        )
    return found


def _unheeded(run: Run, plan: p.Plan) -> list[str]:
    """Return the landed pieces whose task changes."""
    return [
        spec.piece_id
        for spec in plan.pieces
        if (piece := run.piece(spec.piece_id)).landed
        and (spec.brief != piece.spec.brief or plan.goal != run.plan.goal)
    ]


def _missing_agents(run: Run) -> Iterator[str]:
    """The agents that the run began with were looked for then."""
    cast = run.drafts.pending.cast if run.drafts.pending else None
    if cast is None:
        return
    from loopwright.agents import registry  # `loop status` has no other use for these

    for role, chosen in asdict(cast).items():
        for spec in chosen.choices if chosen else ():
            agent = registry.load(spec)
            if not spec.command and not registry.is_installed(agent, os.environ):
                yield f"the {role}, {spec.name}, is not installed. Run `{agent.how_to_install}`."


def defaults(plan: p.Plan) -> list[str]:
    """The parts of the budget that nobody set."""
    budget = plan.sections.budget
    usual = p.Budget()
    return [word for key, word in _AMOUNTS.items() if getattr(budget, key) == getattr(usual, key)]


def _dropped(run: Run, plan: p.Plan) -> list[str]:
    """A warning, if the plan leaves out some of what is ratified."""
    gone = {c.id for c in run.plan.criteria} - {c.id for c in plan.criteria}
    kept = {piece.piece_id for piece in plan.pieces}
    gone |= {f"piece {piece.piece_id}" for piece in run.plan.pieces if piece.piece_id not in kept}
    return [f"this revision drops {join_truncated(sorted(gone), 200)}."] if gone else []


def whole(run: Run, proposed: PlanProposed) -> list[tuple[str, str]]:
    """Return all that a person is asked to ratify, but for the goal."""
    plan = proposed.plan
    budget = plan.sections.budget
    usual = defaults(plan)
    race = race_text(run, budget)
    return [
        ("Budget", f"{budget_text(budget)}, {budget.max_parallel} at once"),
        *([("Race", race)] if race else []),
        *([("Agents", roles_text(plan.sections.models.roles))] if proposed.cast else []),
        *rows(plan, in_full=True),
        *(("Runs", command) for command in other_commands(run)),
        *(("Warning", warning) for warning in warnings_before_ratifying(run, plan)),
        *([("Default", ", ".join(usual))] if usual else []),
    ]


def other_commands(run: Run) -> list[str]:
    """Return the repository's commands that ratifying approves, and that no plan shows."""
    first = run.drafts.proposals[0].plan if run.drafts.proposals else run.plan
    shown = (first.sections.setup.command, *(criterion.command for criterion in first.criteria))
    return [command for command in run.settings.unapproved if command not in shown]


def roles_text(roles: p.Roles) -> str:
    return ", ".join(f"{role}: {name}" for role, name in asdict(roles).items() if name)
