"""An OpenSpec change: a task list, with a criterion for each scenario of its specs."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from loopwright.core import plan as p
from loopwright.core.tasklist import distinct
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8, one_line, slug
from loopwright.project.files import read_text


def change_at(path: Path, root: Path) -> str:
    """The OpenSpec change that the path names, from the repository's root. Else nothing."""
    folder = path.resolve().parent if path.name.lower() == "tasks.md" else path.resolve()
    is_change = folder.is_dir() and folder.parts[-3:-1] == ("openspec", "changes")
    require(not is_change or folder.is_relative_to(root), f"{path} is outside the repository.")
    return escape_invalid_utf8(str(folder.relative_to(root))) if is_change else ""


def with_its_specs(plan: p.Plan, folder: Path) -> p.Plan:
    """Give the plan of a change's tasks the change's goal and criteria."""
    criteria: dict[str, p.Criterion] = {}
    for file in sorted(folder.glob("specs/**/spec.md")):
        for requirement, name, steps in _scenarios(read_text(file, "the spec")):
            require(
                len(criteria) < p.MAX_CRITERIA, f"a plan holds at most {p.MAX_CRITERIA} criteria."
            )
            key = distinct(slug(name, "scenario"), len(criteria) + 1, criteria)
            criteria[key] = p.Criterion(key, label=name, detail=requirement, checks=steps)
    proposal = folder / "proposal.md"
    why = read_text(proposal, "the proposal")[:20_000] if proposal.is_file() else ""
    goal = f"Carry out the change {escape_invalid_utf8(folder.name)}\n\n{why}".strip()
    bar = p.Criteria(tuple(criteria.values()))
    return replace(plan, goal=goal, sections=replace(plan.sections, criteria=bar))


def _scenarios(spec: str) -> Iterator[tuple[str, str, tuple[str, ...]]]:
    """Each with its requirement and its steps, but for those of requirements that are removed."""
    removed = False
    requirement = ""
    # A fence that is never closed hides nothing, as that would drop criteria without a word.
    fence = r"(?ms)^ *+(`{3,}+|~{3,}+).*?(?:(^ *+\1)|\Z)"
    prose = re.sub(fence, lambda match: "" if match[2] else match[0], spec)
    for heading, body in re.findall(r"(?ms)^#{2,6} +([^\n]*)(.*?)(?=^#{2,6} |\Z)", prose):
        kind, _, name = (part.strip() for part in heading.partition(":"))
        if kind.lower().endswith("requirements"):
            removed = kind.lower().startswith("removed")
        elif kind.lower() == "requirement":
            requirement = one_line(f"{name}: {body}", 2000)
        elif kind.lower() == "scenario" and not removed:
            lines = (line.replace("**", "").strip(" \t-*+") for line in body.splitlines())
            yield requirement, name, tuple(filter(None, lines))
