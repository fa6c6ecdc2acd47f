"""A proposed revision, and what it changes, field by field."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from msgspec.structs import asdict, replace

from loopwright.core import plan as p
from loopwright.core.revisions import as_it_stands
from loopwright.core.state import Run
from loopwright.formats.amounts import show_dollars, show_seconds
from loopwright.formats.text import one_line
from loopwright.views import plan as plan_view
from loopwright.views.metrics import target_text

Parts = dict[str, dict[str, str]]
# A field whose two texts are this short together is shown on one line.
SHORT = 70


class PlanChange(NamedTuple):
    part: str
    how: str
    # Each field's name, and its text before and after.
    fields: list[tuple[str, str, str]]


class Comparison(NamedTuple):
    against: int
    changes: list[PlanChange]


def proposal(run: Run) -> list[tuple[str, str]]:
    """Return rows for a terminal: a first plan whole, and a revision as what it changes."""
    pending = run.drafts.pending
    if pending is None:
        return []
    plan = pending.plan
    why = plan.reason if run.ratified else plan.reason.strip().partition("\n")[0]
    rows = [("Plan", f"revision {pending.revision}: {one_line(why, 300)}".rstrip(": "))]
    compared = pending_changes(run, lambda c: c.shown if c.command else "")
    if not run.ratified:  # none of it has been accepted yet
        rows += plan_view.whole(run, pending)
    if compared:
        rows.append(
            (
                "Changes",
                f"from revision {compared.against}" + ("" if compared.changes else ": none"),
            )
        )
        rows += [(change.how.title(), _change_text(change)) for change in compared.changes]
    if run.ratified:
        rows += [("Warning", text) for text in plan_view.warnings_before_ratifying(run, plan)]
    return rows


def _change_text(change: PlanChange) -> str:
    lines = [change.part]
    for name, before, after in change.fields:
        if change.how in ("added", "removed"):
            lines.append(f"  {name}: {before or after}".replace("\n", "\n    "))
        elif "\n" not in before + after and len(before + after) <= SHORT:
            lines.append(f"  {name}: {before or '(none)'} -> {after or '(none)'}")
        else:
            from difflib import unified_diff  # `loop status` seldom needs it

            differing = list(unified_diff(before.splitlines(), after.splitlines(), n=1))[3:]
            marked = ("..." if line[0] == "@" else f"{line[0]} {line[1:]}" for line in differing)
            lines += [f"  {name}:", *(f"    {line}" for line in marked)]
    return "\n".join(lines)


def pending_changes(run: Run, command: Callable[[p.Criterion], str]) -> Comparison | None:
    """Against what is ratified, as that is what Ratify would replace. None for a first draft."""
    if run.drafts.pending is None or run.drafts.pending.revision == 1:
        return None
    against = run.revision if run.ratified else run.drafts.pending.revision - 1
    old, new = (
        as_it_stands(run, one) for one in (run.drafts.proposals[against - 1], run.drafts.pending)
    )
    before = _parts(old, command)
    after = _parts(new, command)
    changes = list(_compared(before, after))
    for kind, part in (("Criterion ", "Criteria"), ("Piece ", "Pieces")):
        was, now = (
            ", ".join(n.removeprefix(kind) for n in ours if n.startswith(kind) and n in theirs)
            for ours, theirs in ((before, after), (after, before))
        )
        if was != now:
            changes += [PlanChange(part, "reordered", [("order", was, now)])]
    return Comparison(against, changes)


def _compared(before: Parts, after: Parts) -> Iterator[PlanChange]:
    for part in after | before:
        old = before.get(part, {})
        new = after.get(part, {})
        if old != new:
            fields = [(name, old.get(name, ""), new.get(name, "")) for name in new | old]
            how = "changed" if old and new else "added" if new else "removed"
            yield PlanChange(part, how, [field for field in fields if field[1] != field[2]])


def _parts(plan: p.Plan, command: Callable[[p.Criterion], str]) -> Parts:
    budget = plan.sections.budget
    parts = {"Goal": {"text": plan.goal}}
    for criterion in plan.criteria:
        shown = replace(criterion, id="", command=command(criterion), judge=criterion.judged_by)
        fields = {k: _text(v) for k, v in asdict(replace(shown, metric=None)).items()}
        parts[f"Criterion {criterion.id}"] = fields | _metric_fields(criterion, command)
    parts["Budget"] = {
        "attempts": str(budget.max_attempts_per_piece),
        "tokens": f"{budget.max_tokens:,}",
        "cost": show_dollars(budget.max_cost_usd) if budget.max_cost_usd else "no limit",
        "time": show_seconds(budget.max_seconds),
        "pieces at once": str(budget.max_parallel),
    }
    parts["Set-up"] = {"command": plan.sections.setup.command}
    parts["Models"] = asdict(plan.sections.models.roles)
    for piece in plan.pieces:
        criteria = "all" if piece.criteria is None else _text(piece.criteria) or "none"
        fields = {k: _text(v) for k, v in asdict(replace(piece, piece_id="")).items()}
        parts[f"Piece {piece.piece_id}"] = fields | {"criteria": criteria}
    return parts


def _metric_fields(criterion: p.Criterion, command: Callable[[p.Criterion], str]) -> dict[str, str]:
    metric = criterion.metric
    if metric is None:
        return {}
    holdout = criterion.holdout
    return {
        "goal": metric.goal,
        "target": target_text(metric),
        "pattern": metric.pattern,
        "holdout": command(holdout) if holdout else "",
    }


def _text(value: object) -> str:
    return (
        "\n".join(value)
        if isinstance(value, tuple)
        else "yes"
        if value is True
        else str(value or "")
    )
