"""The line that an event earns in the terminal, if any."""

from typing import NamedTuple

from loopwright.app import summary
from loopwright.core import events as e
from loopwright.core.failures import outcome
from loopwright.core.findings import listed
from loopwright.core.state import Run
from loopwright.core.text import indent, last_lines, one_line

FAILURE_LINES = 8


class Line(NamedTuple):
    text: str
    colour: str | None = None


def narrate(run: Run, event: e.Event) -> list[Line]:
    """`run` is the state just after the event."""
    match event:
        case e.SetupStarted():
            return [Line(f"set-up: {one_line(event.command)}", "dim")]
        case e.AttemptStarted():
            last = run.pieces[event.piece_id].last_n
            return [Line(f"attempt {event.n} of {last}", "cyan")]
        case e.AgentStatus():
            return [Line(f"  {event.text}", "dim")]
        case e.AttemptPaused():
            return [Line(f"  {summary.pause(event)}", "yellow")]
        case e.AttemptFinished():
            piece = run.pieces[event.piece_id]
            told = outcome(piece, piece.attempts[-1]).removesuffix("; not checked")
            lines = [Line(f"  {told}", None if event.ending == "done" else "yellow")]
            if run.spent.tokens or run.spent.cost_usd:
                lines.append(Line(f"  spent so far: {summary.spending(run, False)}", "dim"))
            return lines
        case e.CheckFinished(verdict=verdict):
            told = f"check {verdict.criterion} {summary.verdict_text(verdict)}"
            if event.piece_id is None:
                return [Line(f"on the base, {told}")]
            if verdict.passed:
                return [Line(f"  {told}", "green")]
            excerpt = indent(last_lines(verdict.excerpt, FAILURE_LINES))
            return [Line(f"  {told}", "red"), *([Line(excerpt, "dim")] if excerpt else [])]
        case e.GuardStarted():
            return [Line(f"  guard: running {event.purpose}", "dim")]
        case e.GuardFinished():
            piece = run.pieces[event.piece_id]
            if not (found := piece.objections(piece.attempts[-1])):
                return []
            return [Line("  the guard refuses this work:", "red"), Line(indent(listed(found[:5])))]
        case e.NoteAdded():
            return [Line(f"note for the next attempt: {one_line(event.text)}")]
        case _:
            return []
