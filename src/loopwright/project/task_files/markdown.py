"""What the Markdown formats share: a file's sections."""

import textwrap
from collections.abc import Iterable
from typing import NamedTuple

from loopwright.core.tasklist import Line, heading_of, lines_of


class Section(NamedTuple):
    """A heading, and the lines up to the next one of any level. The first has no heading."""

    level: int
    # Its own is the last, after those that it is under.
    headings: tuple[str, ...]
    lines: list[Line]

    @property
    def heading(self) -> str:
        return self.headings[-1] if self.headings else ""

    @property
    def boxes(self) -> list[Line]:
        return [line for line in self.lines if line.title]


def sections_of(text: str) -> list[Section]:
    sections = [Section(0, (), [])]
    above: list[tuple[int, str]] = []
    for line in lines_of(text):
        level, heading = heading_of(line)
        if level:
            above = [*(one for one in above if one[0] < level), (level, heading)]
            sections.append(Section(level, tuple(name for _, name in above), []))
        else:
            sections[-1].lines.append(line)
    return sections


def text_of(lines: Iterable[Line]) -> str:
    """Return the lines as text, with one kind of box, no rule, and no two blank lines in a row."""
    kept: list[str] = []
    for line in lines:
        is_blank = not line.text.strip(" -*_")
        if line.title:
            kept.append(f"{' ' * line.depth}- [{'x' if line.is_ticked else ' '}] {line.title}")
        elif line.in_fence or not is_blank:
            kept.append(line.text)
        elif kept and kept[-1]:
            kept.append("")
    return textwrap.dedent("\n".join(kept)).strip()


def ticked_titles(text: str) -> list[str]:
    return [line.title for line in lines_of(text) if line.is_ticked]
