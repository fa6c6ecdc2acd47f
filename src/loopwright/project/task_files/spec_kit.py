"""spec-kit's `tasks.md`: phases of tasks such as `T012 [P] [US1] …`, often with tests first."""

import re
from typing import NamedTuple

from loopwright.core.tasklist import first_heading, open_tasks
from loopwright.project.task_files.base import Task, TaskFile, paragraphs
from loopwright.project.task_files.markdown import Section, sections_of, text_of

_ID = re.compile(r"\[?(T(?:\d{2,}[a-z]?|XXX))\b")
_SIDE_BY_SIDE = re.compile(r" ?\[[Pp]\]")
_PHASE = re.compile(r"(?i)\W*phase\b")
_NEEDS = re.compile(r"(?i)\b(?:depends on|after|requires):? ((?:T\d+[a-z]?(?:,| |and|&)*)+)")
_FILE = re.compile(r"(?<![\w./-])[\w./-]*\w\.[a-z]{1,5}\b")
_TESTS_HEADING = re.compile(r"(?i)\btests? (for (user story|us\d)|first)\b")
_TESTS_MUST_FAIL = re.compile(r"(?i)\bfail\W+(before|first|initially)\b|\btests? first\b")
_ASKS_FOR_RED = re.compile(
    r"(?i)(\b(write|add|create)\b[^.,;]{0,20}|^T\w+\W*(\[\w+\] *)*)\bfailing (\S+ ){0,3}tests?\b"
    r"|\btests?\b.*(\((must|should) fail\)|\b(must|should) fail (first|initially|before))"
)
_ONLY_RUNS = re.compile(r"(?i)T\w+\W*(\[\w+\] *)*(run|verify|confirm|ensure|check|set ?up)\b")
_CONTEXT = "Its specification and design are in spec.md and plan.md, beside the task file."


class _Entry(NamedTuple):
    task: Task
    phase: tuple[str, ...]
    is_open: bool
    is_side_by_side: bool
    # It is about the tests that come first, so it cannot be the one to make them pass.
    is_on_tests: bool


def read(text: str, *, parallel: bool) -> TaskFile | None:
    sections = sections_of(text)
    listing = [one for one in sections if any(_ID.match(box.title) for box in one.boxes)]
    boxes = [box for section in sections for box in section.boxes]
    if 3 * sum(bool(_ID.match(box.title)) for box in boxes) <= len(boxes):
        return None
    briefs = {box.lines[0]: box.brief for box in open_tasks(text)}
    prose = {section.headings: _opening(section) for section in sections}
    entries = [entry for section in listing for entry in _entries(section, briefs, prose)]
    _order([entry for entry in entries if entry.is_open], _fixes(entries), parallel=parallel)
    listed = {box.number for section in listing for box in section.boxes}
    strays = [box.title for box in boxes if box.number in briefs and box.number not in listed]
    return TaskFile(
        "spec-kit's tasks",
        first_heading(text),
        [entry.task for entry in entries if entry.is_open],
        context=_CONTEXT,
        done=[entry.task.title for entry in entries if not entry.is_open],
        left_out={"a checklist with no task id": strays},
    )


def _opening(section: Section) -> str:
    """Return what a section says before its first box."""
    end = section.lines.index(section.boxes[0]) if section.boxes else None
    return text_of(section.lines[:end])[:1000]


def _entries(
    section: Section, briefs: dict[int, str], prose: dict[tuple[str, ...], str]
) -> list[_Entry]:
    headings = section.headings
    depth = next((n for n, name in enumerate(headings, 1) if _PHASE.match(name)), len(headings))
    phase = headings[:depth]
    about = paragraphs(*(prose[place] for place in dict.fromkeys([phase, headings])))
    heading = " > ".join(headings[max(depth - 1, 0) :])
    is_for_tests = _is_for_tests_first(headings[max(depth - 1, 0) :], about)
    entries = []
    for box in section.boxes:
        if not (box.number in briefs or (box.is_ticked and _ID.match(box.title))):
            continue  # a step of the task above it
        title, marks = _SIDE_BY_SIDE.subn("", box.title)
        is_a_test = is_for_tests and bool(re.search(r"(?i)test|spec\b", title))
        is_red = (is_a_test or bool(_ASKS_FOR_RED.search(title))) and not _ONLY_RUNS.match(title)
        task = Task(title, paragraphs(briefs.get(box.number, ""), about), heading, is_red=is_red)
        is_on_tests = is_red or is_a_test
        entries.append(_Entry(task, phase, not box.is_ticked, bool(marks), is_on_tests))
    return entries


def _is_for_tests_first(headings: tuple[str, ...], about: str) -> bool:
    if not headings or re.match(r"(?i)\W*implement", headings[-1]):
        return False
    if any(map(_TESTS_HEADING.search, headings)):
        return True
    return "test" in headings[-1].lower() and bool(_TESTS_MUST_FAIL.search(f"{headings} {about}"))


def _fixes(entries: list[_Entry]) -> set[Task]:
    """Return the tasks that must make red tests pass, and mark those on the way as unchecked.

    Tests cover a whole story, so it is the last task of the phase that implements them. Tests
    that no open task implements are not red.
    """
    fixes = set()
    for tests, work in _rounds(entries):
        steps = [entry.task for entry in work if entry.is_open]
        if not steps or not any(entry.is_open and entry.task.is_red for entry in tests):
            for entry in tests:
                entry.task.is_red = False
            continue
        fixes.add(steps[-1])
        for task in [*(entry.task for entry in tests), *steps[:-1]]:
            task.is_unchecked = not task.is_red
    return fixes


def _rounds(entries: list[_Entry]) -> list[tuple[list[_Entry], list[_Entry]]]:
    """Return each stretch of red tests, with the tasks that implement them."""
    rounds: list[tuple[list[_Entry], list[_Entry]]] = []
    for entry in entries:
        if entry.task.is_red and (not rounds or rounds[-1][1]):
            rounds.append(([], []))
        if not rounds:
            continue
        tests, work = rounds[-1]
        if entry.is_on_tests and not work:
            tests.append(entry)
        elif not work or entry.phase == work[0].phase:
            work.append(entry)
    return rounds


def _order(entries: list[_Entry], fixes: set[Task], *, parallel: bool) -> None:
    """Set what each task needs. Neighbours that are marked [P] in one phase go side by side."""
    before: list[Task] = []
    beside: list[Task] = []
    by_id: dict[str, Task] = {}
    by_file: dict[str, Task] = {}
    last_kind = None
    for entry in entries:
        task = entry.task
        kind = None
        if (entry.is_side_by_side or parallel) and task not in fixes:
            kind = (entry.phase, task.is_red, task.is_unchecked)
        if kind is None or kind != last_kind:
            before = beside
            beside = []
        files = _files(task.title)
        named = re.findall(r"T\w+", " ".join(_NEEDS.findall(task.title)))
        earlier = [*map(by_id.get, named), *map(by_file.get, files)]
        task.needs = before + [other for other in beside if other in earlier]
        beside.append(task)
        by_file |= dict.fromkeys(files, task)
        if match := _ID.match(task.title):
            by_id[match[1]] = task
        last_kind = kind


def _files(title: str) -> list[str]:
    """Return the files that it writes. Two tasks on one file would conflict, even if marked [P]."""
    return [path for path in _FILE.findall(title) if "/" in path or f" in {path}" in title]
