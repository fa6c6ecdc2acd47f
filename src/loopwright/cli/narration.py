"""The line that an event earns in the terminal, if any."""

from typing import NamedTuple

from loopwright.app.decide import plans
from loopwright.app.watch import isolation, summary
from loopwright.app.watch.activity import pause, until
from loopwright.core import events as e
from loopwright.core.failures import outcome, setback
from loopwright.core.findings import listed
from loopwright.core.state import Run
from loopwright.core.text import indent, last_lines, one_line

FAILURE_LINES = 8


class Line(NamedTuple):
    text: str
    colour: str | None = None


def narrate(run: Run, event: e.Event) -> list[Line]:
    """`run` is the state just after the event."""
    lines, piece_id = _lines(run, event), getattr(event, "piece_id", None)
    if len(run.pieces) < 2 or not piece_id:
        return lines
    return [Line(indent(text, f"{piece_id} | "), colour) for text, colour in lines]


def _lines(run: Run, event: e.Event) -> list[Line]:
    match event:
        case e.AgentStarted():
            return [
                Line(
                    "the lead is drafting the plan"
                    if event.role == "lead"
                    else "  a critic is judging",
                    "cyan",
                )
            ]
        case e.AgentLimited():
            return [Line(f"{event.agent} is held up, {until(event.until)}", "yellow")]
        case e.PlanRatified():
            shown = (
                f"  {heading:<8} {text}"
                for heading, text in plans.rows(run, run.plan, in_full=False)
            )
            return [Line(f"plan revision {event.revision} is ratified", "cyan"), *map(Line, shown)]
        case e.TrialStarted():
            on = f"{', '.join(event.pieces)} with the landed work" if event.pieces else "the head"
            return [Line(f"checking {on}: {event.criterion}", "dim")]
        case e.VerdictGiven(verdict=verdict):
            told = f"  {verdict.judge} {verdict.criterion} {summary.verdict_text(verdict)}"
            return [Line(told, "green" if verdict.passed else "red")]
        case e.PieceReturned():
            return [Line(f"  goes back: {setback(event)}", "yellow")]
        case e.PieceLanded() if len(run.pieces) > 1:
            return [Line("landed", "green")]
        case e.PieceAdded():
            return [Line(f"new piece {event.spec.piece_id}: {event.spec.title}", "cyan")]
        case e.GateRaised() if not run.waiting:
            return [
                Line(
                    f"gate {event.gate_id} ({event.kind}) waits for you, and other work goes on",
                    "yellow",
                )
            ]
        case e.SetupStarted():
            return [Line(f"set-up: {one_line(event.command)}", "dim")]
        case e.ServiceStarted():
            return [Line(f"starting the service {event.name}", "dim")]
        case e.CheckIsolated():
            return [Line(f"learnt: {isolation.learnt(event)}", "yellow")]
        case e.AttemptStarted():
            last = run.pieces[event.piece_id].last_n
            by = f", by {event.agent}" * bool(run.builder.then)
            return [Line(f"attempt {event.n} of {last}{by}", "cyan")]
        case e.PieceHandedOver():
            return [Line(f"  {event.why} {event.agent} takes over.", "yellow")]
        case e.AgentStatus():
            return [Line(f"  {event.text}", "dim")]
        case e.AttemptPaused():
            return [Line(f"  {pause(event)}", "yellow")]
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
                advice = (
                    f"  If the goal is not to mend that: loop ratify --drop {verdict.criterion}"
                )
                advice += f", or --known {verdict.criterion}" * bool(verdict.failed)
                lines = [Line(f"on the base, {told}"), Line(advice, "yellow")]
                return lines[: 1 + (verdict in run.inherited_failures)]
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
            only_rails = all(finding.is_rail for finding in found)
            why = "a rail holds this work back" if only_rails else "the guard refuses this work"
            return [Line(f"  {why}:", "red"), Line(indent(listed(found[:5])))]
        case e.NoteAdded():
            return [Line(f"note for the next attempt: {one_line(event.text)}")]
        case _:
            return []
