"""Read a plan that a person or a lead wrote, and complete it with what the person typed."""

import json
import re
from collections.abc import Callable, Sequence
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import FieldInfo, fields, replace

from loopwright.core import plan as p
from loopwright.core.plan_validation import check_plan
from loopwright.core.settings import Settings
from loopwright.errors import Refused, require
from loopwright.formats.amounts import MAX_AMOUNT, parse_count, parse_dollars, parse_seconds
from loopwright.formats.limits import TOO_DEEP, check_size, check_yaml, load_toml
from loopwright.formats.text import escape_invalid_utf8, nearest, one_line
from loopwright.project.files import inside_folder, inside_path, read_text

_AMOUNTS = {
    "maxAttemptsPerPiece": parse_count,
    "maxParallel": parse_count,
    "maxTokens": parse_count,
    "maxCostUsd": parse_dollars,
    "maxSeconds": parse_seconds,
    "timeout": parse_seconds,
}
_ITEMS: dict[type, type] = {p.Criteria: p.Criterion, p.Pieces: p.PieceSpec}
WHAT_IS_READ = (
    "--plan reads a plan in JSON, TOML or YAML, a Markdown task list, an OpenSpec change, ralph's "
    "prd.json, Task Master's tasks.json, a ralphex plan, and the tasks.md of Kiro or spec-kit."
)
GOAL_CRITERION = p.Criterion(
    p.GOAL,
    label="The goal is met",
    detail="The work does what the goal asks, in full. Green checks alone do not show that.",
)


def read_plan(path: Path, budget: p.Budget) -> p.Plan:
    """If the file does not even look like a plan, the error says what else is read."""
    text = read_text(path, "the plan")
    try:
        return parse_plan(text, path.suffix.lower(), budget)
    except Refused as error:
        if re.search(r"""(?i)\b(sections|criteria|pieces)["']?\s*[:=\].]""", text):
            raise
        raise Refused(str(error).partition("\n")[0], WHAT_IS_READ) from error


def parse_plan(text: str, suffix: str, budget: p.Budget) -> p.Plan:
    """YAML is the fallback, as it also reads JSON."""
    readers: dict[str, Callable[[str], Any]] = {".json": json.loads, ".toml": load_toml}
    try:
        data = readers.get(suffix, _yaml)(text)
    except (ValueError, RecursionError) as error:
        cause = f"it {TOO_DEEP}" if isinstance(error, RecursionError) else error
        raise Refused(
            f"the plan cannot be parsed: {one_line(str(cause), 300)}.", "Mend it."
        ) from error
    return plan_from(data, budget)


def _yaml(text: str) -> Any:
    import yaml

    # YAML reads 1:30 as a number in base 60, which takes quadratic time.
    if re.search(r"(?<![0-9:])[0-9]++(?::[0-5]?[0-9]){1000}", text):
        raise ValueError("it holds a number of over 1,000 parts")
    try:
        check_yaml(text, loader := getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        return yaml.load(text, loader)
    except yaml.YAMLError as error:
        deep = "maximum nesting depth" in str(error)  # libyaml reads ahead, and may notice first
        raise ValueError(f"it {TOO_DEEP}" if deep else str(error)) from error
    except (LookupError, AttributeError, TypeError, OverflowError) as error:  # as for `!!bool x`
        raise ValueError("a value does not fit its YAML type") from error


def plan_from(data: Any, budget: p.Budget) -> p.Plan:
    """Return the plan in parsed data. `budget` has the amounts that it leaves out."""
    check_size(data, "the plan")
    require(isinstance(data, dict), "the plan must be an object with `sections`.", "Mend it.")
    if "sections" not in data:  # the sections may stand at the top
        outer = {key: value for key, value in data.items() if key in p.Plan.__struct_fields__}
        data = outer | {"sections": {key: data[key] for key in data.keys() - outer.keys()}}
    try:
        data = _tidied(data, p.Plan, "")
        sections = data.setdefault("sections", {})
        sections["pieces"] = {"items": []} | sections.get("pieces", {})
        sections["budget"] = msgspec.to_builtins(budget) | sections.get("budget", {})
        plan = msgspec.convert(data, p.Plan, strict=False)
    except (ValueError, TypeError, AttributeError) as error:
        raise Refused(f"the plan is not valid: {one_line(str(error), 300)}.", "Mend it.") from error
    require("\0" not in plan.sections.setup.command, "the set-up command holds a NUL.", "Mend it.")
    pieces = (
        replace(
            piece, owns=tuple(inside_path(path, f"piece {piece.piece_id}") for path in piece.owns)
        )
        for piece in plan.pieces
    )
    for criterion in plan.criteria:
        if criterion.report:
            inside_path(criterion.report, f"the report of {criterion.id}")
    criteria = (replace(c, dir=inside_folder(c.dir, f"the dir of {c.id}")) for c in plan.criteria)
    return _with(plan, pieces=p.Pieces(tuple(pieces)), criteria=p.Criteria(tuple(criteria)))


def completed(
    plan: p.Plan, typed: p.Plan, settings: Settings, granted: Sequence[str] = ()
) -> p.Plan:
    """What the person typed stays in. `granted` are paths that they have allowed since."""
    plan = plan if plan.pieces else _with(plan, pieces=p.Pieces())
    kept = {criterion.id: criterion for criterion in plan.criteria}
    commands = {criterion.command_from_root for criterion in plan.criteria if criterion.is_check}
    kept |= {
        c.id: c
        for c in typed.criteria
        if c.id in kept or c.hidden or c.metric or c.command_from_root not in commands
    }
    if kept and settings.critic and not settings.builder.command:
        kept.setdefault(p.GOAL, GOAL_CRITERION)
    scope = settings.owns
    for piece in plan.pieces:
        for path in piece.owns if scope else ():
            inside = any(p.covers(allowed, path) for allowed in (*scope, *granted))
            require(
                inside, f"piece {piece.piece_id} owns {path}, which is outside {', '.join(scope)}."
            )
    named = p.Roles(*(str(r or "") for r in (settings.lead, settings.builder, settings.critic)))
    plan = _with(
        replace(plan, goal=typed.goal or plan.goal),
        criteria=p.Criteria(tuple(kept.values())),
        setup=typed.sections.setup if not plan.sections.setup.command else plan.sections.setup,
        pieces=p.Pieces(tuple(replace(piece, owns=piece.owns or scope) for piece in plan.pieces)),
        models=replace(plan.sections.models, roles=named),
    )
    check_plan(plan)
    require(len(plan.pieces) == 1 or not settings.in_place, "several pieces cannot work in place.")
    return plan


def answering_to(plan: p.Plan, checks: Sequence[p.Criterion]) -> p.Plan:
    """Return the plan with its pieces answering to these checks alone.

    Its own criteria are then judged on the final head.
    """
    names = tuple(check.id for check in checks if check.is_check)
    return _with(plan, pieces=p.Pieces(tuple(replace(s, criteria=names) for s in plan.pieces)))


def with_the_tasks_bar(plan: p.Plan, *, has_critic: bool) -> p.Plan:
    """Return a task file's completed plan, with each piece answering to the shared criteria too.

    Acceptance criteria need a critic. With none, a person would be asked about every piece, so
    the checks are the bar if there are any.
    """
    named = {name for spec in plan.pieces for name in spec.criteria or ()}
    own = [c.id for c in plan.criteria if c.id in named and not c.command]
    shared = [criterion for criterion in plan.criteria if criterion.id not in own]

    def answering(spec: p.PieceSpec) -> p.PieceSpec:
        if spec.criteria is None:
            return spec
        # A piece that names nothing is a step after red tests, which no check can judge.
        names = [c.id for c in shared if not c.metric and (spec.criteria or not c.command)]
        return replace(spec, criteria=tuple(dict.fromkeys([*names, *spec.criteria])))

    plan = _with(plan, pieces=p.Pieces(tuple(map(answering, plan.pieces))))
    if has_critic or not own or not any(criterion.is_check for criterion in shared):
        return plan
    note = "With no critic, builders get the acceptance criteria, and only the checks are judged."
    return replace(without_criteria(plan, own), reason=f"{plan.reason}\n{note}")


def without_criteria(plan: p.Plan, names: Sequence[str]) -> p.Plan:
    criteria = tuple(criterion for criterion in plan.criteria if criterion.id not in names)
    pieces = (
        replace(s, criteria=s.criteria and tuple(name for name in s.criteria if name not in names))
        for s in plan.pieces
    )
    return _with(plan, criteria=p.Criteria(criteria), pieces=p.Pieces(tuple(pieces)))


def with_budget(plan: p.Plan, budget: p.Budget) -> p.Plan:
    return _with(plan, budget=budget)


def _with(plan: p.Plan, **sections: Any) -> p.Plan:
    return replace(plan, sections=replace(plan.sections, **sections))


def _tidied(data: Any, kind: Any, where: str) -> Any:
    """With keys in their proper case and amounts as numbers. An unknown key is refused."""
    if isinstance(data, list) and kind in _ITEMS:
        data = {"items": data}
    if isinstance(data, str) and kind is p.Setup:
        data = {"command": data}
    if not isinstance(data, dict):
        return data
    known = _fields(kind)
    tidy = {}
    for written, value in data.items():
        field = known.get(str(written).strip().lower().replace("_", "").replace("-", ""))
        if field is None:
            hint = nearest(str(written), [other.encode_name for other in known.values()])
            name = f"{where}{one_line(str(written), 200)}"
            raise Refused(f"the plan has an unknown key `{name}`.{hint}", "Mend it.")
        key = field.encode_name
        if isinstance(field.type, type) and issubclass(field.type, p.Record):
            value = _tidied(value, field.type, f"{where}{key}.")
        elif key == "metric":
            value = _tidied(value, p.Metric, f"{where}{key}.")
        elif key == "items" and isinstance(value, list):
            value = [_tidied(item, _ITEMS[kind], f"{where}{n}.") for n, item in enumerate(value)]
        elif key in _AMOUNTS and isinstance(value, str):
            try:
                value = _AMOUNTS[key](value)
            except ValueError as error:
                raise ValueError(f"{where}{key}: {error}") from error
        elif key in _AMOUNTS and isinstance(value, int | float):
            if not (0 < value < MAX_AMOUNT or (key, value) == ("timeout", 0)):
                raise ValueError(f"{where}{key} must be above zero, and under 10^15")
        elif isinstance(value, list):
            value = [escape_invalid_utf8(item) if isinstance(item, str) else item for item in value]
        elif isinstance(value, str):
            listed = key in ("deps", "owns", "checks", "criteria", "changed")
            value = [escape_invalid_utf8(value)] if listed else escape_invalid_utf8(value)
        if value is not None or key == "maxCostUsd":  # there, null is "no limit"
            tidy[key] = value
    return tidy


@cache
def _fields(kind: Any) -> dict[str, FieldInfo]:
    return {field.encode_name.lower(): field for field in fields(kind)}
