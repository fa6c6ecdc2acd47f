"""The rows of one file's diff: its edits, their context, and the gaps that hide the rest."""

import re
from collections.abc import Container, Iterator
from itertools import groupby, islice, zip_longest
from typing import Literal, NamedTuple

from markupsafe import Markup, escape

from loopwright.board.pages.changed_words import changed_words
from loopwright.board.pages.highlight import Span, marked_up, spans_of
from loopwright.formats.text import one_line
from loopwright.git.changes import Edit

CONTEXT = 3
MAX_FILE_LINES = 5000
_DEFINITION = re.compile(
    r"\s*(?:async |export |pub )?(?:def|class|fn|func|function|impl) |[\w$].*[{(]"
)


class Line(NamedTuple):
    """A gap is numbered by the first line that it hides, and says what the next one is inside."""

    kind: Literal["add", "del", "same", "gap"]
    old: int | None
    new: int | None
    html: Markup = Markup()
    hides: int = 0
    has_more_below: bool = False
    # It ends in CRLF, and that may be all that has changed.
    shows_cr: bool = False


class Source:
    """One side of a file."""

    def __init__(self, path: str, data: bytes, lookback: int) -> None:
        """Colours are right only from the top, which is up to `lookback` lines before a hunk."""
        self._path = path
        self._lookback = lookback
        text = data.decode(errors="replace")
        self.lines = text.removesuffix("\n").split("\n") if text else []
        self.lacks_a_newline = bool(text) and not text.endswith("\n")
        endings = {0: "LF", text.count("\n"): "CRLF"} if "\n" in text else {}
        # Empty if it has no line ending, or both kinds.
        self.ending = endings.get(text.count("\r\n"), "")

    def spans(self, numbers: list[int]) -> dict[int, list[Span]]:
        """Return those of the lines with these numbers, which are in order."""
        stretches: list[range] = []
        for number in numbers:
            done = stretches[-1].stop if stretches else 1
            if number - done > self._lookback:
                stretches.append(range(number, number + 1))
            else:
                stretches[-1:] = [range(stretches[-1].start if stretches else 1, number + 1)]
        found: dict[int, list[Span]] = {}
        for stretch in stretches:
            lines = self.lines[stretch.start - 1 : stretch.stop - 1]
            found.update(zip(stretch, spans_of(self._path, lines), strict=False))
        return found

    def definition_above(self, number: int) -> str:
        above = reversed(self.lines[max(0, number - 500) : number - 1])
        return next((one_line(line, 80) for line in above if _DEFINITION.match(line[:200])), "")


def lines_of(old: Source, new: Source, edits: list[Edit], wanted: Container[int]) -> list[Line]:
    """Return up to one more than MAX_FILE_LINES. `wanted` are new lines that no gap may hide."""
    plain = list(islice(_layout(len(new.lines), edits, wanted), MAX_FILE_LINES + 1))
    before = old.spans([line.old for line in plain if line.kind == "del" and line.old])
    after = new.spans([line.new for line in plain if line.kind != "gap" and line.new])
    # Where each side has one ending throughout, the file's facts say all that there is to say.
    is_mixed = any(side.lines and not side.ending for side in (old, new))
    found = []
    for is_changed, group in groupby(plain, lambda line: line.kind in ("add", "del")):
        if not is_changed:
            found += [_unchanged(line, new, after) for line in group]
            continue
        block = list(group)
        removed = [(line, before.get(line.old, [])) for line in block if line.old]
        added = [(line, after.get(line.new, [])) for line in block if line.new]
        marks = changed_words(_texts(removed), _texts(added))
        for side, source, its_marks in zip((removed, added), (old, new), marks, strict=True):
            for n, (line, spans) in enumerate(side):
                number = line.new or line.old or 0
                has_cr = "".join(source.lines[number - 1 : number]).endswith("\r")
                html = marked_up(spans, its_marks.get(n, ()))
                found.append(line._replace(html=html, shows_cr=is_mixed and has_cr))
    return found


def side_by_side(lines: list[Line]) -> Iterator[tuple[Line | None, Line | None]]:
    for is_changed, group in groupby(lines, lambda line: line.kind in ("add", "del")):
        block = list(group)
        if is_changed:
            removed = (line for line in block if line.kind == "del")
            yield from zip_longest(removed, (line for line in block if line.kind == "add"))
        else:
            yield from ((line, line) for line in block)


def _texts(side: list[tuple[Line, list[Span]]]) -> list[str]:
    return ["".join(text for _, text in spans) for _, spans in side]


def _unchanged(line: Line, new: Source, spans: dict[int, list[Span]]) -> Line:
    assert line.new
    if line.kind == "same":
        return line._replace(html=marked_up(spans.get(line.new, [])))
    below = line.new + line.hides
    if below > len(new.lines):
        return line
    return line._replace(html=escape(new.definition_above(below)), has_more_below=True)


def _layout(length: int, edits: list[Edit], wanted: Container[int]) -> Iterator[Line]:
    done = Edit(range(0), range(0))
    for n, edit in enumerate([*edits, None]):
        between = range(done.new.stop + 1, (edit.new.start if edit else length) + 1)
        context = {*(between[:CONTEXT] if n else ()), *(between[-CONTEXT:] if edit else ())}
        yield from _between(between, done.old.stop - done.new.stop, context, wanted)
        if edit:
            yield from (Line("del", index + 1, None) for index in edit.old)
            yield from (Line("add", None, index + 1) for index in edit.new)
            done = edit


def _between(numbers: range, shift: int, near: set[int], wanted: Container[int]) -> Iterator[Line]:
    for is_shown, group in groupby(numbers, lambda number: number in near or number in wanted):
        stretch = list(group)
        if is_shown or len(stretch) <= 2:  # a gap would take as much room
            yield from (Line("same", number + shift, number) for number in stretch)
        else:
            yield Line("gap", stretch[0] + shift, stretch[0], hides=len(stretch))
