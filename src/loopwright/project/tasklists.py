"""A plan from a task file: a Markdown list, an OpenSpec change, or another tool's."""

import json
from pathlib import Path

from loopwright.core.plan import Budget, Plan
from loopwright.formats.limits import check_size
from loopwright.formats.text import escape_invalid_utf8, strip_controls
from loopwright.project.files import read_text
from loopwright.project.task_files import (
    kiro,
    openspec,
    plain_list,
    ralph,
    ralphex,
    spec_kit,
    task_master,
)
from loopwright.project.task_files.base import TaskFile, plan_of
from loopwright.project.task_files.openspec import change_at

__all__ = ["change_at", "read"]

SUFFIXES = (".md", ".markdown", ".mdx")


def read(path: Path, root: Path, budget: Budget, *, parallel: bool) -> Plan | None:
    """Return the plan of a task file, or None if it is not one, as a plan of our own is not.

    The project's checks are yet to be added to it. A piece's `criteria` names its own acceptance
    criteria, is None if it has none, and is empty for a step between red tests and their fix.
    """
    if change := change_at(path, root):
        tasks = plain_list.read(_markdown(root / change / "tasks.md"))
        plan = plan_of(tasks, f"{change}/tasks.md", budget, parallel=parallel)
        return openspec.with_its_specs(plan, root / change)
    file = None
    if path.suffix.lower() in SUFFIXES:
        file = _of_markdown(_markdown(path), parallel=parallel)
    elif ".json" in path.name.lower() and path.is_file():  # a pipe can be read only once
        file = _of_json(path)
    return plan_of(file, _source(path, root), budget, parallel=parallel) if file else None


def _markdown(path: Path) -> str:
    return strip_controls(read_text(path, "the task list"))


def _of_markdown(text: str, *, parallel: bool) -> TaskFile:
    """The first format that knows the text reads it."""
    return (
        spec_kit.read(text, parallel=parallel)
        or kiro.read(text)
        or ralphex.read(text)
        or plain_list.read(text)
    )


def _of_json(path: Path) -> TaskFile | None:
    try:
        data = json.loads(read_text(path, "the plan"))
    except (ValueError, RecursionError):
        return None  # the reader of plans says what is wrong with it
    check_size(data, "the plan")
    return ralph.read(data) or task_master.read(data, path)


def _source(path: Path, root: Path) -> str:
    """Return the path as a builder would find it, in a worktree of its own."""
    whole = path.resolve()
    return escape_invalid_utf8(
        str(whole.relative_to(root) if whole.is_relative_to(root) else whole)
    )
