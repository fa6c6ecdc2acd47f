"""Where tickets come from: a goal, issues, or the pieces of a task file."""

from collections.abc import Iterable, Iterator
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.app.run.issue import IssueGoal
from loopwright.core import plan as p
from loopwright.core.red_pieces import unchecked_steps
from loopwright.formats.text import escape_invalid_utf8, title


class Draft(NamedTuple):
    """A ticket that has no name yet."""

    title: str
    goal: str
    source: str | None = None
    plan: p.Plan | None = None
    # The sources of the drafts that it comes after.
    after: tuple[str, ...] = ()
    is_of_a_task_file: bool = False


def from_goal(goal: str) -> Draft:
    return Draft(title(escape_invalid_utf8(goal), 200), goal)


def from_issues(issues: Iterable[IssueGoal]) -> list[Draft]:
    return [Draft(f"{issue.number} {issue.title}", issue.goal, issue.url) for issue in issues]


def from_plan(plan: p.Plan, file: Path, goal: str, *, is_whole: bool) -> list[Draft]:
    """Return a draft for each piece that can be merged alone, each after those that it needs."""
    place = escape_invalid_utf8(str(file.resolve()))
    goal = goal.strip() or plan.goal
    is_judged_whole = any(
        not any(piece.answers_to(criterion.id) for piece in plan.pieces)
        for criterion in plan.criteria
    )
    if is_whole or is_judged_whole or not plan.pieces:
        return [Draft(title(goal or file.name, 200), goal, place, plan)]
    groups = _groups(plan)
    # By its title too, since a list numbers its open tasks anew whenever one is ticked.
    sources: dict[str, str] = {}
    for group in groups:
        source = f"{place}#{_title_of(group)}"
        while source in sources.values():
            source += f"#{group[-1].piece_id}"
        sources |= {piece.piece_id: source for piece in group}
    return [_draft(plan, group, goal, sources) for group in groups]


def _draft(plan: p.Plan, group: list[p.PieceSpec], goal: str, sources: dict[str, str]) -> Draft:
    own = {piece.piece_id for piece in group}
    after = (sources[dep] for piece in group for dep in piece.deps if dep not in own)
    pieces = (replace(one, deps=tuple(dep for dep in one.deps if dep in own)) for one in group)
    criteria = (c for c in plan.criteria if any(piece.answers_to(c.id) for piece in group))
    sections = replace(
        plan.sections, pieces=p.Pieces(tuple(pieces)), criteria=p.Criteria(tuple(criteria))
    )
    # A critic judges the goal, so that must be this task and not the whole file's.
    text = _title_of(group)
    if goal and goal != text:
        text += f"\n\nDo only that. It is one task of a larger goal, which others see to: {goal}"
    source = sources[group[0].piece_id]
    return Draft(_title_of(group), text, source, p.Plan(text, sections), (*dict.fromkeys(after),))


def _title_of(group: list[p.PieceSpec]) -> str:
    titles = [piece.title or piece.piece_id for piece in group if not piece.red]
    return title("; ".join(titles) or group[-1].title or group[-1].piece_id, 200)


def _groups(plan: p.Plan) -> list[list[p.PieceSpec]]:
    """Return each piece alone, but for red tests: those go with all up to their fix.

    Each group comes after those that it needs.
    """
    pieces = plan.pieces
    by_id = {piece.piece_id: piece for piece in pieces}
    steps = {name for name in unchecked_steps(plan) if by_id[name].criteria is not None}
    group_of = {name: {name} for name in by_id}

    def join(names: Iterable[str]) -> None:
        joined = set[str]().union(*(group_of[name] for name in names))
        group_of.update(dict.fromkeys(joined, joined))

    for piece in pieces:
        join([piece.piece_id, *(dep for dep in piece.deps if by_id[dep].red or dep in steps)])
    while True:
        try:
            order = list(_in_order(pieces, group_of))
        except CycleError as error:  # a piece lies between red tests and their fix
            join(error.args[1])
        else:
            return [[one for one in pieces if one.piece_id in group_of[name]] for name in order]


def _in_order(pieces: tuple[p.PieceSpec, ...], group_of: dict[str, set[str]]) -> Iterator[str]:
    """Yield one id of each group, as near to the file's order as the dependencies allow."""
    places = {piece.piece_id: n for n, piece in enumerate(pieces)}
    first = {name: min(group, key=places.__getitem__) for name, group in group_of.items()}
    sorter: TopologicalSorter[str] = TopologicalSorter()
    for piece in pieces:
        own = first[piece.piece_id]
        sorter.add(own, *(first[dep] for dep in piece.deps if first[dep] != own))
    sorter.prepare()
    ready: list[str] = []
    while sorter.is_active():
        ready = sorted([*ready, *sorter.get_ready()], key=places.__getitem__)
        yield ready[0]
        sorter.done(ready.pop(0))
