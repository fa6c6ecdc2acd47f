"""ralph's `prd.json`: user stories, which are done by priority until each `passes`."""

import math
from typing import Any

from loopwright.project.task_files import records
from loopwright.project.task_files.base import Task, TaskFile, paragraphs
from loopwright.project.task_files.records import RANKS, Fields, Record, fields_of, text, texts


def read(data: Any) -> TaskFile | None:
    fields = fields_of(data)
    stories = fields.get("userstories", fields.get("stories"))
    if not isinstance(stories, list):
        return None
    numbered = sorted(enumerate(map(fields_of, stories), 1), key=lambda one: _rank(one[1]))
    description = text(fields.get("description"))
    goal = description or text(fields.get("project"))
    file = TaskFile("ralph's stories", goal, [], context=description)
    return records.fill(file, [_record(story, n) for n, story in numbered])


def _rank(story: Fields) -> float:
    """The lowest goes first."""
    priority = text(story.get("priority")).lower()
    try:
        return float(priority.removeprefix("p"))
    except ValueError:
        return RANKS.get(priority, math.inf)


def _record(story: Fields, n: int) -> Record:
    name = text(story.get("id"))
    notes = text(story.get("notes"))
    task = Task(
        records.title_of(story, f"story {name or n}"),
        paragraphs(text(story.get("description")), notes and f"Notes: {notes}"),
        label=f"story {name}" if name.isdigit() else name,
        acceptance=tuple(texts(story.get("acceptancecriteria"))),
    )
    has_passed = text(story.get("passes")).lower() in ("true", "1", "yes")
    # ralph itself has only the order. Its forks add one of these.
    keys = [key for key in ("dependson", "dependencies", "blockedby") if key in story]
    needs = [other for key in keys for other in texts(story[key])] if keys else None
    return Record(name, task, records.DONE if has_passed else records.state_of(story), needs)
