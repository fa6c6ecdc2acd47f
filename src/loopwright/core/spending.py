"""What a run has spent, when, and whether its agents have told all of it."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.outside.events import Metrics
from loopwright.core.plan import Record
from loopwright.core.run_parts import Period, Reports
from loopwright.core.state import Run
from loopwright.core.updates import with_conditions
from loopwright.formats.amounts import show_dollars, show_tokens

# Every time zone's midnight falls on a quarter of an hour.
PERIOD_SECONDS = 900


class Total(Record, frozen=True):
    """A sum of spending. None is unknown. If some of an amount is, the sum is only a floor."""

    spent: e.BudgetSpent = e.BudgetSpent()
    are_tokens_partial: bool = False
    is_cost_partial: bool = False

    def __add__(self, more: "Total") -> "Total":
        return Total(
            self.spent + more.spent,
            self.are_tokens_partial or more.are_tokens_partial,
            self.is_cost_partial or more.is_cost_partial,
        )

    @property
    def tokens(self) -> int | None:
        return self.spent.tokens

    @property
    def cost_usd(self) -> float | None:
        return self.spent.cost_usd

    @property
    def cache_reads(self) -> int | None:
        return self.spent.cache_reads

    @property
    def tokens_text(self) -> str:
        if self.tokens is None:
            return "unknown"
        return _at_least(show_tokens(self.tokens), self.are_tokens_partial)

    @property
    def cost_text(self) -> str:
        if self.cost_usd is None:
            return "unknown"
        return _at_least(show_dollars(self.cost_usd), self.is_cost_partial)


def _at_least(amount: str, is_partial: bool) -> str:
    return f"at least {amount}" if is_partial else amount


def charged_to(run: Run) -> Total:
    """Return what counts against the run's budget."""
    conditions = run.conditions
    return Total(
        run.spent,
        _is_partial(conditions.token_reports, conditions.worked),
        _is_partial(conditions.cost_reports, conditions.worked),
    )


def spent_by(run: Run, since: float = 0) -> Total:
    """Return what the run's agents have used: in all, or from a quarter of an hour on.

    If an outside lead has charged no tokens, they are those of its metrics.
    """
    periods = [period for period in run.periods if period.start >= since]
    if not periods:
        return Total()
    spent = run.spent
    if len(periods) < len(run.periods):
        spent = sum((period.spent for period in periods), e.BudgetSpent())
    if run.spent.tokens is None and (measured := metrics_tokens(run, since)) is not None:
        return replace(
            charged_to(run), spent=replace(spent, tokens=measured), are_tokens_partial=False
        )
    return replace(charged_to(run), spent=spent)


def metrics_tokens(run: Run, since: float = 0) -> int | None:
    """Return the tokens in an outside lead's metrics, which are not charged to the budget."""
    told = (period.metrics_tokens for period in run.periods if period.start >= since)
    known = [tokens for tokens in told if tokens is not None]
    return sum(known) if known else None


def _is_partial(reports: Reports, worked: frozenset[str]) -> bool:
    """Return whether an agent has worked and not told the amount."""
    if reports.has_missed_one:
        return True
    # An amount that names no agent may be anyone's.
    return "" not in reports.told_by and not reports.told_by >= worked


def fold(run: Run, entry: e.Entry) -> Run:
    """Return the state after what the event says of spending."""
    match event := entry.event:
        case e.BudgetSpent():
            run = replace(run, spent=run.spent + event)
            return _in_its_period(_told(run, event), entry.at, event)
        case Metrics(tokens=int()):
            return _in_its_period(run, entry.at, measured=event.tokens)
        case e.AttemptStarted() | e.AgentStarted():
            return _in_its_period(_began(run, event), entry.at)
        case e.AttemptFinished() if run.driver.has_supervisor:
            tokens = event.piece_id in run.conditions.token_reports.awaited
            cost = event.piece_id in run.conditions.cost_reports.awaited
            return _missed(run, tokens=tokens, cost=cost)
        case e.AgentFinished():
            return _missed(run, tokens=not event.told_tokens, cost=not event.told_cost)
    return run


def _began(run: Run, event: e.AttemptStarted | e.AgentStarted) -> Run:
    run = with_conditions(run, worked=run.conditions.worked | {event.agent})
    if isinstance(event, e.AgentStarted):
        return run
    tokens = run.conditions.token_reports
    cost = run.conditions.cost_reports
    return with_conditions(
        run,
        token_reports=replace(tokens, awaited=tokens.awaited | {event.piece_id}),
        cost_reports=replace(cost, awaited=cost.awaited | {event.piece_id}),
    )


def _told(run: Run, event: e.BudgetSpent) -> Run:
    if event.tokens is not None:
        run = with_conditions(run, token_reports=_heard(run.conditions.token_reports, event))
    if event.cost_usd is not None:
        return with_conditions(run, cost_reports=_heard(run.conditions.cost_reports, event))
    # Our own agents may tell the cost at the end, but an outside lead's report is whole.
    return _missed(run, tokens=False, cost=run.driver.reports_work and bool(event.tokens))


def _heard(reports: Reports, event: e.BudgetSpent) -> Reports:
    # An amount that names no piece may be any attempt's.
    awaited = frozenset() if event.piece_id is None else reports.awaited - {event.piece_id}
    return replace(reports, told_by=reports.told_by | {event.agent}, awaited=awaited)


def _missed(run: Run, *, tokens: bool, cost: bool) -> Run:
    if tokens:
        reports = replace(run.conditions.token_reports, has_missed_one=True)
        run = with_conditions(run, token_reports=reports)
    if cost:
        reports = replace(run.conditions.cost_reports, has_missed_one=True)
        run = with_conditions(run, cost_reports=reports)
    return run


def _in_its_period(
    run: Run, at: float, spent: e.BudgetSpent | None = None, measured: int | None = None
) -> Run:
    """Record that an agent worked at that time, and what it told."""
    start = at - at % PERIOD_SECONDS
    earlier = run.periods
    period = Period(start)
    if earlier and earlier[-1].start == start:
        period = earlier[-1]
        earlier = earlier[:-1]
    if spent is not None:
        period = replace(period, spent=period.spent + spent)
    if measured is not None:
        period = replace(period, metrics_tokens=(period.metrics_tokens or 0) + measured)
    return replace(run, periods=(*earlier, period))
