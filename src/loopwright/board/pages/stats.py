"""Totals, and where the time and the money went."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from loopwright.board.pages.timeline import Stretch, length, merged
from loopwright.core.events import BudgetSpent, SetupCopied
from loopwright.core.spending import Total, spent_by
from loopwright.core.state import WHOLE, Run
from loopwright.views.attempts import number_made, rounds
from loopwright.views.history import History, Kind, Span


class Tally:
    def __init__(self) -> None:
        self.spent = Total()
        # Each by the kind of span.
        self.times = Counter[str]()
        self.seconds = defaultdict[str, float](float)


class Stats:
    def __init__(self, run: Run, history: History, now: float, supervised: bool) -> None:
        agents = defaultdict[tuple[str, str], Tally](Tally)
        pieces = defaultdict[str, Tally](Tally)
        stretches = defaultdict[Kind, list[Stretch]](list)
        whole = spent_by(run)
        for span in history.spans:
            end = history.end_of(span, now, supervised)
            stretches[span.kind].append((span.start, end))
            tallies = [pieces[span.piece_id]]
            if span.is_agent:
                tallies.append(agents[span.name, span.kind])
            for tally in tallies:
                tally.times[span.kind] += 1
                tally.seconds[span.kind] += end - span.start
                if span.is_agent and not history.outside:
                    tally.spent += _untold(span, whole)
        # An outside lead's ledger does not say who spent it. Its metrics do.
        self.metrics = defaultdict[tuple[str, str], Counter[str]](Counter)
        for (agent, model, piece_id), told in history.metrics.items():
            self.metrics[agent, model].update(told)
            pieces[piece_id].spent += Total(BudgetSpent(told.get("tokens")))
        for (agent, role, piece_id), spent in () if history.outside else history.ledger.items():
            agents[agent, role].spent += Total(spent)
            pieces[piece_id].spent += Total(spent)
        self.agents = list(agents.items())
        self.pieces = [(name, pieces[name]) for name in (*run.pieces, WHOLE) if name in pieces]
        self.waiting = length(merged(stretches["person"]))
        self.setup = length(merged([*stretches["setup"], *_copying_setups(history)]))
        self.attempts = sum(map(number_made, run.pieces.values()))
        passed = [piece for piece in run.pieces.values() if piece.passed]
        self.first_time = sum(len(rounds(piece)) == 1 for piece in passed)
        self.passed = len(passed)


def _copying_setups(history: History) -> Iterator[Stretch]:
    for entry in history.entries:
        if isinstance(entry.event, SetupCopied):
            yield entry.at - entry.event.seconds, entry.at


def _untold(span: Span, whole: Total) -> Total:
    """Return what makes a sum with this agent's work a floor. The run's own total is then one."""
    return Total(
        are_tokens_partial=whole.are_tokens_partial and not span.told_tokens,
        is_cost_partial=whole.is_cost_partial and not span.told_cost,
    )
