"""Kiro's `tasks.md`: numbered boxes, of which those marked `[ ]*` are optional."""

import re

from loopwright.core.tasklist import first_heading, lines_of, open_tasks
from loopwright.project.task_files.base import Task, TaskFile, paragraphs
from loopwright.project.task_files.markdown import ticked_titles

_OPTIONAL = re.compile(r"\\?\*(?: +|(?=\d))")
_NUMBER = re.compile(r"(\d+(?:\.\d+)*)\.? ")
_REQUIREMENTS = re.compile(r"(?im)^[^\w\n]*+_Requirements?:")
# Kiro marks a task that is under way, or next in turn, like this.
_BEGUN = re.compile(r"(?m)^([ \t]*+[-*+][ \t]++)\[[-~]\]")
_CONTEXT = "Its requirements and design are in requirements.md and design.md, beside the task file."


def read(text: str) -> TaskFile | None:
    has_optional = any(_OPTIONAL.match(line.title) for line in lines_of(text))
    if not has_optional and not _REQUIREMENTS.search(text):
        return None
    text = _BEGUN.sub(r"\1[ ]", text)
    required, optional = _without_the_optional(text)
    numbers = [_number(_OPTIONAL.sub("", line.title, count=1)) for line in lines_of(text)]
    parents = {number.rpartition(".")[0] for number in numbers if "." in number}
    boxes = open_tasks(required)
    with_open_parts = {_number(box.title).rpartition(".")[0] for box in boxes} - {""}
    tasks = []
    groups: dict[str, str] = {}
    for box in boxes:
        number = _number(box.title)
        # Subtasks are often not indented. Their parent is then only a heading.
        if number in with_open_parts or (number in parents and not box.brief):
            groups[number] = paragraphs(f"It is a part of: {box.title}", box.brief)
        else:
            group = groups.get(number.rpartition(".")[0], "")
            tasks.append(Task(box.title, paragraphs(box.brief, group), box.heading))
    return TaskFile(
        "Kiro's tasks",
        first_heading(text),
        tasks,
        context=_CONTEXT if _REQUIREMENTS.search(text) else "",
        done=ticked_titles(required),
        left_out={"optional": optional},
    )


def _without_the_optional(text: str) -> tuple[str, list[str]]:
    """Return the text without optional tasks and what is under them, and the open ones' titles."""
    kept = []
    titles = []
    depth = None
    for line in lines_of(text):
        if depth is not None and (line.depth > depth or line.in_fence or not line.text):
            continue
        depth = None
        if mark := _OPTIONAL.match(line.title):
            depth = line.depth
            if not line.is_ticked:
                titles.append(line.title[mark.end() :])
        else:
            kept.append(line.text)
    return "\n".join(kept), titles


def _number(title: str) -> str:
    match = _NUMBER.match(title)
    return match[1] if match else ""
