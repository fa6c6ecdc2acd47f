"""What the JSON formats share: fields in any spelling, and dependencies by id."""

from typing import Any, NamedTuple

from loopwright.errors import require
from loopwright.formats.text import join_truncated, one_line, strip_controls
from loopwright.project.task_files.base import Task, TaskFile

Fields = dict[str, Any]
RANKS = {"critical": 0, "high": 1, "medium": 2, "low": 3}
DONE = "done"
CANCELLED = "cancelled"
_STATES = {
    **dict.fromkeys(["done", "complete", "completed", "review"], DONE),
    **dict.fromkeys(["cancelled", "canceled", "skipped"], CANCELLED),
    **dict.fromkeys(["deferred", "blocked"], "put off"),
}


class Record(NamedTuple):
    id: str
    task: Task
    # Why it is left out. Nothing, if it is open.
    state: str
    # The ids of the tasks that it needs. None if the file does not say.
    needs: list[str] | None


def fields_of(value: Any) -> Fields:
    """Return an object's fields, by keys in lower case and with no dashes or underscores."""
    items = value.items() if isinstance(value, dict) else ()
    return {key.strip().lower().replace("_", "").replace("-", ""): one for key, one in items}


def text(value: Any) -> str:
    if isinstance(value, dict):
        return "; ".join(texts([one for one in value.values() if isinstance(one, str)]))
    if isinstance(value, list):
        return "\n".join(texts(value))
    return "" if value is None else strip_controls(str(value)).strip()


def texts(value: Any) -> list[str]:
    return list(filter(None, map(text, value if isinstance(value, list) else [value])))


def title_of(fields: Fields, what: str) -> str:
    title = text(fields.get("title") or fields.get("name") or fields.get("description"))
    require(
        bool(title or state_of(fields)),
        f"{what} has no title.",
        'Make it an object with a "title".',
    )
    return one_line(title, 300)


def state_of(fields: Fields) -> str:
    return _STATES.get(text(fields.get("status")).lower(), "")


def fill(file: TaskFile, records: list[Record]) -> TaskFile:
    """Give the file its open tasks, each with those that it needs, and list the others."""
    by_id = {record.id.lower(): record for record in records}
    needs = {record.task: _needed(record, by_id, file) for record in records if not record.state}
    waiting = _waiting(records, needs)
    for record in records:
        if record.state == DONE:
            file.done.append(record.task.name)
        elif record.state or record.task in waiting:
            why = record.state or "in need of a task that is put off"
            file.left_out.setdefault(why, []).append(record.task.name)
        else:
            file.tasks.append(record.task)
            if record.needs is not None:
                record.task.needs = [one.task for one in needs[record.task] if not one.state]
    return file


def _needed(record: Record, by_id: dict[str, Record], file: TaskFile) -> list[Record]:
    """A subtask, such as 2.1, stands for its task."""
    found = {
        name: by_id.get(name.lower()) or by_id.get(name.lower().partition(".")[0])
        for name in record.needs or ()
    }
    if lost := [name for name, one in found.items() if one is None or one.state == CANCELLED]:
        file.notes.append(
            f"{record.task.label or record.task.title} goes ahead without "
            f"{join_truncated(lost)}, which is cancelled or not in the file."
        )
    return [one for one in found.values() if one is not None and one is not record]


def _waiting(records: list[Record], needs: dict[Task, list[Record]]) -> set[Task]:
    """Return the tasks that are put off, and all that need one of them."""
    dependents: dict[Task, list[Task]] = {}
    for task, needed in needs.items():
        for record in needed:
            dependents.setdefault(record.task, []).append(task)
    left = [record.task for record in records if record.state not in ("", DONE, CANCELLED)]
    waiting = set()
    while left:
        task = left.pop()
        waiting.add(task)
        left += dependents.pop(task, [])
    return waiting
