"""Any Markdown list: each open box that is under no other is a task."""

from loopwright.core.tasklist import first_heading, open_tasks
from loopwright.project.task_files.base import Task, TaskFile
from loopwright.project.task_files.markdown import ticked_titles


def read(text: str) -> TaskFile:
    tasks = [Task(box.title, box.brief, box.heading) for box in open_tasks(text)]
    return TaskFile("a task list", first_heading(text), tasks, done=ticked_titles(text))
