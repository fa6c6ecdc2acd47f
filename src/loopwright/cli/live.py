"""Show a run as it goes: lines that stay and, at a terminal, a panel that is redrawn."""

import queue
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from loopwright.cli import output
from loopwright.cli.narration import Line, narrate
from loopwright.core.events import Entry
from loopwright.core.piece import Piece
from loopwright.core.races import Standing
from loopwright.core.state import Run
from loopwright.formats.text import strip_controls
from loopwright.store.runs import RunLog
from loopwright.views import metrics, races, summary
from loopwright.views.activity import activity

SHOW_CURSOR = b"\x1b[?25h"
MAX_ROWS = 16
FRAME = 0.1
SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"


class View:
    """It has its own thread, so that a terminal that is slow or paused never holds up a run."""

    def __init__(self, log: RunLog) -> None:
        self._log = log
        self._news: queue.SimpleQueue[tuple[Run, Entry] | None] = queue.SimpleQueue()
        self._thread: threading.Thread | None = None
        self._terminal = threading.Lock()

    def start(self) -> None:
        self._log.listeners.append(self._hear)
        self._show()

    def stop(self) -> None:
        if self._thread:
            self._log.listeners.remove(self._hear)
            self._hide()

    @contextmanager
    def paused(self) -> Iterator[None]:
        """Leave the terminal to the block. What happens meanwhile is shown after it."""
        with self._terminal:
            self._hide()
            try:
                yield
            finally:
                self._show()

    def _show(self) -> None:
        show = self._draw if output.is_rich(output.words()) else self._print
        self._thread = threading.Thread(target=show, daemon=True)
        self._thread.start()

    def _hide(self) -> None:
        if self._thread:
            self._news.put(None)
            self._thread.join()
            self._thread = None

    def _hear(self, run: Run, entry: Entry) -> None:
        self._news.put((run, entry))

    def _print(self) -> None:
        while news := self._news.get():
            for line in narrate(news[0], news[1].event):
                output.say(*line)

    def _draw(self) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        def text(line: Line) -> Text:
            return Text(strip_controls(line.text), line.colour or "")

        console = Console(file=output.words(), highlight=False)
        quiet = {"redirect_stdout": False, "redirect_stderr": False, "auto_refresh": False}
        # The terminal may be closed under us.
        with suppress(OSError), Live(console=console, transient=True, **quiet) as live:  # type: ignore[arg-type]
            frame = 0
            while True:
                with suppress(queue.Empty):
                    if (news := self._news.get(timeout=FRAME)) is None:
                        return
                    for line in narrate(news[0], news[1].event):
                        console.print(text(line))
                frame += 1
                lines = panel(self._log.state, SPINNER[frame % len(SPINNER)])
                whole = Text("\n", no_wrap=True, overflow="ellipsis").join(map(text, lines))
                live.update(whole, refresh=True)


def panel(run: Run, spinner: str) -> list[Line]:
    lines = [Line("")]
    if run.step:
        lines.append(Line(f"{spinner} {run.step}", "cyan"))
    if len(run.pieces) > 1:
        lines += _pieces(run, spinner)
    for piece in run.pieces.values() if len(run.pieces) == 1 and run.ratified else ():
        lines.append(Line(f"{spinner} {activity(run, piece)}", "cyan"))
        lines += _candidates(run, piece, spinner) or _criteria(run, piece, spinner)
    for trend in metrics.trends(run):
        lines.append(Line(f"  {trend.criterion.id} {metrics.figure(run, trend)}"))
        if trend.points:
            lines.append(Line(f"  {metrics.in_a_line(trend)}", "dim"))
    return [*lines, Line(f"  {summary.spending(run, True)}", "dim")]


def _pieces(run: Run, spinner: str) -> list[Line]:
    busy = {piece.id for piece in run.under_way}
    width = max(map(len, run.pieces))
    shown = sorted(run.pieces.values(), key=lambda piece: (piece.id not in busy, piece.done))
    lines: list[Line] = []
    for place, piece in enumerate(shown):
        if len(lines) >= MAX_ROWS:
            return [*lines, Line(f"  and {len(shown) - place} more", "dim")]
        mark, colour = ("✓", "green") if piece.landed else ("·", "dim")
        if piece.id in busy:
            mark, colour = spinner, "cyan"
        lines.append(Line(f"{mark} {piece.id:<{width}}  {activity(run, piece)}", colour))
        lines += _candidates(run, piece, spinner)
    return lines


def _candidates(run: Run, piece: Piece, spinner: str) -> list[Line]:
    lines = []
    for one in races.race_view(run, piece, piece.race, True).candidates if piece.race else ():
        mark, colour = ("✓", "green") if one.standing <= Standing.NEEDS_APPROVAL else ("✗", "red")
        if one.is_at_work:
            mark, colour = spinner, "dim"
        lines.append(Line(f"  {mark} {one.line}", colour))
    return lines


def _criteria(run: Run, piece: Piece, spinner: str) -> list[Line]:
    verdicts = {v.criterion: v for v in piece.last.verdicts} if piece.last else {}
    lines = []
    for name in (criterion.id for criterion in run.plan.criteria):
        if verdict := verdicts.get(name):
            mark, colour = ("✓", "green") if verdict.passed else ("✗", "red")
        else:
            mark = spinner if piece.last and piece.last.checking == name else "·"
            colour = "dim"
        lines.append(Line(f"  {mark} {name}", colour))
    return lines
