"""A ralphex plan: a `### Task N` heading for each task, with boxes as its steps."""

import re
from collections.abc import Iterator

from loopwright.core.tasklist import BULLET, Line, first_heading
from loopwright.project.task_files.base import Task, TaskFile, paragraphs
from loopwright.project.task_files.markdown import Section, sections_of, text_of

_TASK = re.compile(
    r"(?i)\W*(?:task|iteration) +(?:\d[\w.]*|[a-z]\d*(?=:))[\s:.)\u2013\u2014-]*(.*)"
)
_VALIDATION = re.compile(r"(?i)\W*validation commands?\b")
_ITEM = re.compile(rf" *{BULLET} +(?:\[.\] +)?(.+)")


def read(text: str) -> TaskFile | None:
    parts, others = _split(sections_of(text))
    steps = sum(len(section.boxes) for part in parts for section in part)
    # A list that only has a heading of that kind somewhere is still a list.
    if not parts or steps < sum(len(section.boxes) for section in others) / 2:
        return None
    tasks = []
    done = []
    for part in parts:
        heading = part[0].heading
        boxes = [box for section in part for box in section.boxes]
        if boxes and all(box.is_ticked for box in boxes):
            done.append(heading)
        else:
            brief = paragraphs(text_of(part[0].lines), *map(_with_its_heading, part[1:]))
            tasks.append(Task(_TASK.sub(r"\1", heading, count=1) or heading, brief, heading))
    validation = [section for section in others if any(map(_VALIDATION.match, section.headings))]
    prose = [section for section in others if section not in validation]
    commands = (command for section in validation for command in _commands(section.lines))
    strays = [box.title for section in prose for box in section.boxes if not box.is_ticked]
    return TaskFile(
        "a ralphex plan",
        first_heading(text),
        tasks,
        context=paragraphs(*map(_with_its_heading, prose)),
        commands=list(dict.fromkeys(commands)),
        done=done,
        left_out={"under no task's heading": strays},
    )


def _split(sections: list[Section]) -> tuple[list[list[Section]], list[Section]]:
    """Return each task's section with those under it, and all the other sections."""
    parts: list[list[Section]] = []
    others = []
    level = None
    for section in sections:
        if section.level > 1 and _TASK.match(section.heading):
            parts.append([section])
            level = section.level
        # As in ralphex, a `###` heading of another kind does not end a task.
        elif level and section.level >= max(level, 3) and not _VALIDATION.match(section.heading):
            parts[-1].append(section)
        else:
            others.append(section)
            level = None
    return parts, others


def _with_its_heading(section: Section) -> str:
    text = text_of(section.lines)
    return f"{section.heading}:\n{text}" if text and section.level > 1 else text


def _commands(lines: list[Line]) -> Iterator[str]:
    """Yield the command of each list item, and the commands in fences."""
    for line in lines:
        item = None if line.is_code else _ITEM.match(line.text)
        if item is None:
            continue
        if span := re.search(r"`([^`]*[^`\s][^`]*)`", item[1]):
            yield span[1].strip()
        elif re.match(r"[a-z./]", item[1]):  # a sentence begins with a capital
            yield item[1]
    script = "\n".join(line.text.strip() for line in lines if line.in_fence)
    for row in script.replace("\\\n", "").splitlines():
        if row and not row.startswith(("#", "```", "~~~")):
            yield row.removeprefix("$ ")
