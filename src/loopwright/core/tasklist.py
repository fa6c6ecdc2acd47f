"""A Markdown task list, however it is bulleted."""

import itertools
import re
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

# Each line of code is indented anew, so a deeper list could swell a thousandfold.
MAX_LEVELS = 16
BULLET = r"(?:[-*+•◦▪\u2013\u2014]|\d{1,9}[.)])"
_BOX = re.compile(rf" *+(?:{BULLET} *+)?(?:\[([ xX✓✔-]?)\](?![(:\[])|([☐☑☒])) *(\S.*)")
_HEADING = re.compile(r"(#{1,6}) +(.+)")
# What ends a paragraph, so that it is not the rest of a wrapped line.
_BLOCK = re.compile(rf" *+(?:{BULLET}(?: |$)|[#|<]|[-*_= ]+$)")
_DRESSING = re.compile(
    r"(`[^`]*`)|(?<![\w*/])\*\*(?=[^\s/.])(.{1,500}?)(?<=\S)\*\*(?![\w/])|<!--.{0,500}?-->"
)
_OPEN_BOX = re.compile("\\[(?: |\t|\xa0)?]|☐".encode())


class Task(NamedTuple):
    # The lines of its own box and of the open ones under it.
    lines: list[int]
    title: str
    brief: str
    heading: str


class Line(NamedTuple):
    number: int
    text: str
    # A fence's first line is code, but not yet in the fence.
    is_code: bool = False
    in_fence: bool = False
    # If it has a box.
    title: str = ""
    is_ticked: bool = False

    @property
    def depth(self) -> int:
        return len(self.text) - len(self.text.lstrip())


@dataclass
class _Reading:
    """A task whose nested lines are being read."""

    depth: int
    title: str
    heading: str
    boxes: list[int]
    nested: list[str] = field(default_factory=list)
    # The depth of the ticked box under it that we are in, if any.
    done: int | None = None
    # The depths of the list items that we are in.
    items: list[int] = field(default_factory=list)
    # The new indent of the last line outside a fence, and the width of its old one.
    margin: str = ""
    cut: int = 0

    def add(self, line: Line) -> None:
        if line.text and not line.in_fence and self.done is not None and line.depth <= self.done:
            self.done = None
        if line.title and line.is_ticked:
            self.done = line.depth if self.done is None else self.done
        elif line.title or self.done is None:
            if line.title:
                self.boxes += [line.number]
            self.nested.append(self._tidied(line))

    def _tidied(self, line: Line) -> str:
        """With one kind of bullet, and two spaces a level. Code keeps its own shape."""
        if not line.text:
            return ""
        if line.in_fence:
            return self.margin + line.text[min(line.depth, self.cut) :]
        self.items = [depth for depth in self.items if depth < line.depth]
        self.margin = "  " * min(len(self.items), MAX_LEVELS)
        self.cut = line.depth
        text, is_item = re.subn(rf"^{BULLET} +", "- ", line.text.lstrip())
        if is_item:
            self.items += [line.depth]
        return self.margin + text


def open_tasks(text: str) -> list[Task]:
    """Return each open box that is under no other open box. One under a ticked box counts."""
    found: list[_Reading] = []
    task: _Reading | None = None
    heading = ""
    in_prose = False
    for line in lines_of(text):
        # As in Markdown, a box that is one space further in is a sibling.
        is_nested = task and line.depth > task.depth + bool(line.title)
        is_wrapped = in_prose and not (line.title or line.is_code or _BLOCK.match(line.text))
        if task and (is_nested or is_wrapped or line.in_fence or not line.text):
            task.add(line)
        elif line.title and not line.is_ticked:
            found.append(task := _Reading(line.depth, line.title, heading, [line.number]))
        else:
            task = None
            heading = heading_of(line)[1] or heading
        in_prose = bool(line.text) and not line.is_code
    return [Task(t.boxes, t.title, "\n".join(t.nested).strip(), t.heading) for t in found]


def heading_of(line: Line) -> tuple[int, str]:
    """Return the level and the text of a heading. Any other line has level 0."""
    match = None if line.is_code else _HEADING.match(line.text)
    return (len(match[1]), _title(match[2])) if match else (0, "")


def first_heading(text: str) -> str:
    return next((name for level, name in map(heading_of, lines_of(text)) if level == 1), "")


def distinct(name: str, n: int, taken: Container[str]) -> str:
    """The name, or else with the first number from `n` on that makes it new."""
    numbered = (f"{name}-{k}" for k in itertools.count(n))
    return next(new for new in itertools.chain([name], numbered) if new not in taken)


def ticked(data: bytes, text: str, title: str) -> bytes:
    """Tick that task's boxes, and change no other byte. `text` is `data`, decoded."""
    lines = data.splitlines(keepends=True)
    numbers = next((task.lines for task in open_tasks(text) if task.title == title), [])
    for n in (n for n in numbers if n < len(lines)):
        lines[n] = _OPEN_BOX.sub(b"[x]", lines[n], count=1)
    return b"".join(lines)


def lines_of(text: str) -> Iterator[Line]:
    """Comments are left out, and so are the marks of a quotation that holds the list."""
    fence = ""
    in_comment = False
    is_quoted = False
    for number, raw in enumerate(text.split("\n")):
        is_quoted = is_quoted if fence else raw.startswith(">")
        line = re.sub(r"^(?:> ?)+", "", raw) if is_quoted else raw
        line = line.replace("\xa0", " ").expandtabs(4).rstrip()
        marks = re.match(rf" *+(?:{BULLET} ++)?(`{{3,}}(?=[^`]*$)|~{{3,}})", line)
        if fence:
            closes = marks and marks[1].startswith(fence) and not line[marks.end() :]
            fence = "" if closes else fence
            yield Line(number, line, is_code=True, in_fence=True)
        elif in_comment or line.lstrip().startswith("<!--"):
            in_comment = "-->" not in line
        elif box := _BOX.match(line):
            is_ticked = (box[1] or box[2] or " ") not in " ☐"
            yield Line(number, line, title=_title(box[3]), is_ticked=is_ticked)
        else:
            fence = marks[1] if marks else ""
            yield Line(number, line, is_code=bool(marks))


def _title(text: str) -> str:
    """Without bold type or comments. A code span stays as it is."""
    bare = _DRESSING.sub(lambda match: match[1] or match[2] or "", text)
    return " ".join(bare.split() or text.split())
