"""What the runs of a shift share: the budget, and the agents' usage limits."""

import threading
import time

from msgspec.structs import replace

from loopwright.core.events import AgentLimited, BudgetSpent, Entry, Resource
from loopwright.core.settings import AgentSpec
from loopwright.core.shift import Shift, total_of, used_up
from loopwright.core.spending import Total
from loopwright.core.state import Run
from loopwright.engine.outer_budget import OuterBudget


class Purse:
    """Safe to share between threads."""

    def __init__(self, shift: Shift, earlier: list[Run]) -> None:
        """`earlier` are the runs that the shift drove before it was cut off."""
        self._shift = shift
        self._began = time.monotonic() - shift.seconds
        self._lock = threading.RLock()
        self._before = dict(shift.spent_before)
        self._runs = {run.name: run for run in earlier}
        self.total: Total = total_of(earlier, self._before)
        # By run, the cost that it may reach with what was set aside for it.
        self._ceilings: dict[str, float] = {}
        self._limited: dict[str, AgentLimited] = {}
        # How many runs may spend at once.
        self.slots = 1

    @property
    def shift(self) -> Shift:
        with self._lock:
            return replace(self._shift, seconds=self.seconds, spent_before=dict(self._before))

    @property
    def seconds(self) -> float:
        return time.monotonic() - self._began

    @property
    def seconds_left(self) -> float:
        return self._shift.limits.max_seconds - self.seconds

    def used_up(self) -> list[Resource]:
        return used_up(self._shift.limits, self.total, self.seconds)

    def enter(self, run: Run) -> None:
        """Count what the run spends from now on."""
        with self._lock:
            self._before.setdefault(run.name, run.spent)
            self._runs[run.name] = run

    def leave(self, name: str) -> None:
        with self._lock:
            self._ceilings.pop(name, None)

    def hear(self, run: Run, entry: Entry) -> None:
        """A listener for each run's log."""
        with self._lock:
            self._runs[run.name] = run
            if isinstance(entry.event, BudgetSpent):
                self.total = total_of(self._runs.values(), self._before)
            self.learn_limits(run)

    def learn_limits(self, run: Run) -> None:
        with self._lock:
            for name, limit in run.conditions.limited.items():
                if name not in self._limited or limit.until > self._limited[name].until:
                    self._limited[name] = limit

    def limits_new_to(self, run: Run) -> list[AgentLimited]:
        """Return the usage limits of its agents that only other runs have met."""
        roles = filter(None, (run.builder, run.settings.critic, run.settings.lead))
        agents = {choice.name: choice for role in roles for choice in role.choices}
        with self._lock:
            limits = [limit for name, limit in self._limited.items() if name in agents]
        now = time.time()
        return [one for one in limits if one.until > max(now, run.free_at(agents[one.agent]))]

    def free_at(self, builders: list[AgentSpec]) -> float:
        """Return when the first of them can work again."""
        with self._lock:
            limits = (self._limited.get(builder.name) for builder in builders)
            return min((limit.until if limit else 0 for limit in limits), default=0)

    def has_room(self, name: str = "") -> bool:
        """Whether anything is left that is not set aside for other runs."""
        free = self._free_cost(name)
        return not self.used_up() and (free is None or free > 0)

    def set_aside_cost(self, name: str) -> float | None:
        """Claude Code tells its cost only at the end, so each is given a share beforehand."""
        with self._lock:
            if (free := self._free_cost(name)) is None:
                return None
            share = max(0, free) / max(1, self.slots - len(self._ceilings.keys() - {name}))
            self._ceilings[name] = self._cost_of(name) + share
            return share

    def _free_cost(self, name: str) -> float | None:
        limit = self._shift.limits.max_cost_usd
        if limit is None:
            return None
        with self._lock:
            others = (item for item in self._ceilings.items() if item[0] != name)
            aside = sum(max(0, ceiling - self._cost_of(other)) for other, ceiling in others)
            return limit - (self.total.cost_usd or 0) - aside

    def _cost_of(self, name: str) -> float:
        return self._runs[name].spent.cost_usd or 0


class Share(OuterBudget):
    """The purse, as one run sees it."""

    def __init__(self, purse: Purse, name: str) -> None:
        self._purse = purse
        self._name = name

    def is_used_up(self) -> bool:
        return not self._purse.has_room(self._name)

    def cost_for_an_agent(self) -> float | None:
        return self._purse.set_aside_cost(self._name)
