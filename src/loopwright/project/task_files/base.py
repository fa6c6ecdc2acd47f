"""What every format gives, and how that becomes a plan."""

import heapq
from collections.abc import Sequence
from dataclasses import dataclass, field
from graphlib import CycleError, TopologicalSorter

from loopwright.core import plan as p
from loopwright.core.tasklist import distinct
from loopwright.errors import Refused, require
from loopwright.formats.text import join_truncated, one_line, slug
from loopwright.project.plans import WHAT_IS_READ

MAX_CONTEXT = 3000
MAX_NAMED = 200
# The rest are left for the project's own checks.
MAX_OWN_CRITERIA = p.MAX_CRITERIA - 20


@dataclass(eq=False)
class Task:
    title: str
    brief: str = ""
    heading: str = ""
    # What the file calls it, such as US-001, where the title does not say.
    label: str = ""
    # The tasks that it needs. None is the one before it, where the order counts.
    needs: "list[Task] | None" = field(default=None, repr=False)
    acceptance: tuple[str, ...] = ()
    is_red: bool = False
    # It comes between red tests and the task that makes them pass, so no check can judge it.
    is_unchecked: bool = False

    @property
    def name(self) -> str:
        return f"{self.label} {self.title}".strip()


@dataclass
class TaskFile:
    # The format, to follow "as".
    kind: str
    goal: str
    # The open ones, in their order.
    tasks: list[Task]
    # What each builder should know of the whole.
    context: str = ""
    commands: Sequence[str] = ()
    done: list[str] = field(default_factory=list)
    # By the reason, the other tasks that are left out.
    left_out: dict[str, list[str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def plan_of(file: TaskFile, source: str, budget: p.Budget, *, parallel: bool) -> p.Plan:
    """Return the file as a plan. `source` is its path, as builders are told it."""
    notes = _notes(file)
    advice = " ".join(notes) or f"Write each as `- [ ] what to do`. {WHAT_IS_READ}"
    require(bool(file.tasks), f"{source} has no open task.", advice)
    require(
        len(file.tasks) <= p.MAX_PIECES,
        f"a plan holds at most {p.MAX_PIECES:,} pieces.",
        "Split the file.",
    )
    criteria = [p.Criterion(f"validation-{n}", text) for n, text in enumerate(file.commands, 1)]
    has_criteria = any(task.acceptance for task in file.tasks)
    if has_criteria and len(file.tasks) > MAX_OWN_CRITERIA:
        has_criteria = False
        notes.append("With so many tasks, acceptance criteria are only in the briefs.")
    names: dict[Task, str] = {}
    pieces: dict[str, p.PieceSpec] = {}
    previous = tuple[str, ...]()
    for n, task in enumerate(_in_order(file.tasks, source), 1):
        name = names[task] = distinct(slug(task.name, f"task-{n}"), n, pieces)
        deps = previous if task.needs is None else tuple(names[one] for one in task.needs)
        own: tuple[str, ...] | None = () if task.is_unchecked else None
        if has_criteria:
            criteria.append(_criterion(name, task))
            own = (name,)
        brief = _brief(file, task, source)
        deps = tuple(dict.fromkeys(deps))
        pieces[name] = p.PieceSpec(name, task.title, deps, (), brief, own, task.is_red)
        previous = () if parallel else (name,)
    sections = p.Sections(
        p.Criteria(tuple(criteria)), budget, pieces=p.Pieces(tuple(pieces.values()))
    )
    goal = one_line(file.goal, 300) or f"Do the tasks in {source.rpartition('/')[2]}"
    return p.Plan(goal, sections, "\n".join([f"from {source}, read as {file.kind}", *notes]))


def paragraphs(*parts: str) -> str:
    return "\n\n".join(part.strip() for part in parts if part.strip())


def _in_order(tasks: list[Task], source: str) -> list[Task]:
    """Return the tasks in their own order, but each after those that it needs."""
    places = {task: place for place, task in enumerate(tasks)}
    sorter = TopologicalSorter({places[t]: [places[one] for one in t.needs or ()] for t in tasks})
    try:
        sorter.prepare()
    except CycleError as error:
        cycle = " -> ".join(tasks[n].label or tasks[n].title for n in reversed(error.args[1]))
        cause = f"the tasks in {source} depend on each other in a cycle: {one_line(cycle, 300)}."
        raise Refused(cause, "Take one of those dependencies out.") from error
    ready: list[int] = []
    ordered = []
    while sorter.is_active():
        for place in sorter.get_ready():
            heapq.heappush(ready, place)
        first = heapq.heappop(ready)
        ordered.append(tasks[first])
        sorter.done(first)
    return ordered


def _criterion(name: str, task: Task) -> p.Criterion:
    points = task.acceptance or (f"This is done: {task.title}",)
    return p.Criterion(name, label=task.title, checks=points)


def _brief(file: TaskFile, task: Task, source: str) -> str:
    acceptance = "\n".join(f"- {point}" for point in task.acceptance)
    context = file.context[:MAX_CONTEXT]
    if len(file.context) > MAX_CONTEXT:
        context = context.rpartition("\n")[0] + "\n\n(The file has more.)"
    origin = f"This is {task.label or 'a task'} of {source}"
    if task.heading:
        origin += f', under the heading "{one_line(task.heading, 300)}"'
    return paragraphs(
        task.brief,
        acceptance and f"Acceptance criteria:\n{acceptance}",
        context and f"About the whole:\n{context}",
        f"{origin}.",
    )


def _notes(file: TaskFile) -> list[str]:
    lines = [
        f"Left out, as {why}: {_listed(names, MAX_NAMED)}."
        for why, names in file.left_out.items()
        if names
    ]
    if file.done:
        lines.append(f"Left out, as done: {_listed(file.done, 5)}.")
    return lines + [one_line(note, 1000) for note in file.notes[:10]]


def _listed(names: Sequence[str], most: int) -> str:
    return join_truncated([one_line(name, 80) for name in names[:most]], most, len(names))
