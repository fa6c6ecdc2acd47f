"""Task Master's `tasks.json`: tasks with dependencies, at the top or under a tag each."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from loopwright.errors import Refused
from loopwright.formats.text import indent, join_truncated
from loopwright.project.files import read_text
from loopwright.project.task_files import records
from loopwright.project.task_files.base import Task, TaskFile, paragraphs
from loopwright.project.task_files.records import RANKS, Fields, Record, fields_of, text, texts

DEFAULT_TAG = "master"


def read(data: Any, path: Path) -> TaskFile | None:
    if not (lists := _lists(data)):
        return None
    unfinished = [tag for tag, fields in lists.items() if _has_open_tasks(fields)]
    choices = [_current_tag(path), DEFAULT_TAG if DEFAULT_TAG in unfinished else None, *unfinished]
    tag = next(tag for tag in (*choices, *lists) if tag in lists)
    tasks = list(enumerate(map(fields_of, lists[tag]["tasks"]), 1))
    tasks.sort(key=lambda one: RANKS.get(text(one[1].get("priority")).lower(), RANKS["medium"]))
    kind = f"Task Master's tasks, with the tag {text(tag)}" if tag else "Task Master's tasks"
    file = TaskFile(kind, "", [])
    if others := [text(other) for other in unfinished if other != tag]:
        file.notes.append(
            f"Other tags have open tasks: {join_truncated(others, 20)}. "
            "Choose one with `task-master use-tag TAG`."
        )
    return records.fill(file, [_record(task, n) for n, task in tasks])


def _lists(data: Any) -> dict[str, Fields]:
    """Return each list of tasks by its tag. A file with no tags has one, with an empty tag."""
    if not isinstance(data, dict):
        return {}
    if isinstance(fields_of(data).get("tasks"), list):
        return {"": fields_of(data)}
    tagged = {tag: fields_of(value) for tag, value in data.items()}
    return {tag: one for tag, one in tagged.items() if isinstance(one.get("tasks"), list)}


def _has_open_tasks(fields: Fields) -> bool:
    return any(not records.state_of(fields_of(task)) for task in fields["tasks"])


def _current_tag(path: Path) -> str | None:
    """Return the tag that Task Master is on, which it keeps in `.taskmaster/state.json`."""
    with suppress(Refused, ValueError, RecursionError):
        state = json.loads(read_text(path.resolve().parent.parent / "state.json", "the state"))
        return text(fields_of(state).get("currenttag"))
    return None


def _record(fields: Fields, n: int) -> Record:
    name = text(fields.get("id")) or str(n)
    subtasks = fields.get("subtasks")
    steps = "\n".join(map(_step, subtasks)) if isinstance(subtasks, list) else ""
    brief = paragraphs(
        text(fields.get("description")),
        text(fields.get("details")),
        steps.strip() and f"Its subtasks:\n{steps.strip()}",
    )
    task = Task(
        records.title_of(fields, f"task {name}"),
        brief,
        label=f"task {name}",
        acceptance=(*texts(fields.get("acceptancecriteria")), *texts(fields.get("teststrategy"))),
    )
    return Record(name, task, records.state_of(fields), texts(fields.get("dependencies")))


def _step(subtask: Any) -> str:
    fields = fields_of(subtask)
    title = text(fields.get("title") if fields else subtask)
    if state := records.state_of(fields):
        return f"- {title} ({state}: leave it)"
    keys = ("description", "details", "acceptancecriteria", "teststrategy")
    said = "\n".join(texts([fields.get(key) for key in keys]))
    return f"- {title}\n{indent(said, '  ')}".rstrip()
