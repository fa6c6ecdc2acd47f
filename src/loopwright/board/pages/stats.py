"""Totals, and where the time and the money went."""

from collections import Counter, defaultdict

from loopwright.board.pages.timeline import length, merged
from loopwright.core.events import BudgetSpent
from loopwright.core.state import WHOLE, Run
from loopwright.views.attempts import rounds
from loopwright.views.history import History


class Tally:
    def __init__(self) -> None:
        self.spent = BudgetSpent()
        # Each by the kind of span.
        self.times = Counter[str]()
        self.seconds = defaultdict[str, float](float)


class Stats:
    def __init__(self, run: Run, history: History, now: float, supervised: bool) -> None:
        agents = defaultdict[tuple[str, str], Tally](Tally)
        pieces = defaultdict[str, Tally](Tally)
        waits = []
        for span in history.spans:
            end = history.end_of(span, now, supervised)
            tallies = [pieces[span.piece_id]]
            if span.is_agent:
                tallies.append(agents[span.name, span.kind])
            elif span.kind == "person":
                waits.append((span.start, end))
            for tally in tallies:
                tally.times[span.kind] += 1
                tally.seconds[span.kind] += end - span.start
        # An outside lead's ledger does not say who spent it. Its metrics do.
        self.metrics = defaultdict[tuple[str, str], Counter[str]](Counter)
        for (agent, model, piece_id), told in history.metrics.items():
            self.metrics[agent, model].update(told)
            pieces[piece_id].spent += BudgetSpent(told.get("tokens"))
        for (agent, role, piece_id), spent in () if history.outside else history.ledger.items():
            agents[agent, role].spent += spent
            pieces[piece_id].spent += spent
        self.agents = list(agents.items())
        self.pieces = [(name, pieces[name]) for name in (*run.pieces, WHOLE) if name in pieces]
        self.waiting = length(merged(waits))
        self.attempts = sum(len(rounds(piece)) for piece in run.pieces.values())
        self.first_time = sum(piece.passed and piece.used == 1 for piece in run.pieces.values())
        self.passed = sum(piece.passed for piece in run.pieces.values())
