"""The lines that an event earns in the terminal, if any."""

from typing import NamedTuple

from loopwright.core.events import Event
from loopwright.core.state import Run
from loopwright.formats.text import indent
from loopwright.views.attempts import name_of
from loopwright.views.events import Mark, describe

_COLOURS: dict[Mark, str] = {
    "pass": "green",
    "fail": "red",
    "busy": "cyan",
    "you": "yellow",
    "paused": "yellow",
    "idle": "dim",
}


class Line(NamedTuple):
    text: str
    colour: str | None = None


def narrate(run: Run, event: Event) -> list[Line]:
    """Return the terminal's lines for an event. `run` is the state just after it."""
    told = describe(run, event)
    if not told.is_news:
        return []
    key = getattr(event, "piece_id", None) or ""
    whose = name_of(key, with_piece=len(run.pieces) > 1)
    margin = f"{whose} | " if whose else ""
    if told.within:
        margin += "  "
    first = Line(indent(told.text, margin), _COLOURS.get(told.mark))
    return [first, *(Line(indent(line or " ", f"{margin}  "), "dim") for line in told.more_news)]
