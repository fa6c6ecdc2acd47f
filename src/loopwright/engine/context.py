"""What every job of a run works with."""

import threading
from collections.abc import Sequence
from concurrent.futures import Future
from functools import cached_property
from pathlib import Path

from loopwright.agents import registry
from loopwright.checks.trials import Finished
from loopwright.core.events import (
    AgentDenied,
    AgentStatus,
    BudgetSpent,
    CheckIsolated,
    Confined,
    Denial,
    ServiceStarted,
    SetupCopied,
    SetupFinished,
    SetupStarted,
)
from loopwright.core.persons_edits import default_amounts
from loopwright.core.plan import Criterion
from loopwright.core.settings import AgentOption, AgentSpec, Service
from loopwright.core.state import Run
from loopwright.engine.outer_budget import OuterBudget
from loopwright.formats.text import one_line
from loopwright.git.repo import Repo
from loopwright.memory.rails import Rails
from loopwright.project.commit_style import commit_style
from loopwright.store.runs import RunLog
from loopwright.workspace.config import WorkspaceConfig

MAX_DENIALS = 100


class Context(WorkspaceConfig):
    def __init__(
        self, repo: Repo, log: RunLog, *, yes: bool = False, outer: OuterBudget | None = None
    ) -> None:
        run = log.state
        super().__init__(
            repo, log.folder, run.created.base, run.settings, run.plan.sections.setup.command
        )
        self.log = log
        # Until then, an attempt that ends is one that an earlier supervisor left open.
        self.has_recovered = False
        self._yes = yes
        self.outer_budget = outer or OuterBudget()
        self.left = log.folder / "left"
        self.project_folder = log.folder.parents[1]
        self.rails = Rails(log.folder.parents[3], self.project_folder)
        # Held while the run's branch and the log's idea of it may differ.
        self.branch_lock = threading.Lock()
        self._tree_locks: dict[str, threading.Lock] = {}
        # The checks whose failed tests have been seen to take about as long as all of them.
        self.always_whole: set[str] = set()
        # By the piece's key, what the guard has run beside its checks.
        self.early_reruns: dict[str, Future[Finished]] = {}

    def tree_lock(self, piece_id: str) -> threading.Lock:
        """Held by the job that makes, uses or removes the piece's worktree."""
        return self._tree_locks.setdefault(piece_id, threading.Lock())

    @property
    def setup(self) -> str:
        return self.run.plan.sections.setup.command

    @property
    def criteria(self) -> Sequence[Criterion]:
        return self.run.plan.criteria

    @property
    def declared_env(self) -> Sequence[tuple[str, str]]:
        """A lead works before any plan is ratified, which is what approves a repository's own."""
        is_approved = self.run.ratified or not self.settings.unapproved
        return self.settings.env if is_approved else ()

    @property
    def agent_options(self) -> Sequence[AgentOption]:
        withheld = () if self.run.ratified else self.settings.unapproved
        return [option for option in self.settings.agent_options if str(option) not in withheld]

    @property
    def run(self) -> Run:
        return self.log.state

    @property
    def raisable_amounts(self) -> list[str]:
        """The fields of the budget that a lead may ask more of. A person must see the plan."""
        is_unseen = self._yes and not self.run.ratified
        return [] if is_unseen else default_amounts(self.run)

    @cached_property
    def commit_style(self) -> str:
        return commit_style(self.repo, self.base)

    @property
    def for_previews(self) -> WorkspaceConfig:
        """A folder of their own, as the run's trees are removed when it ends."""
        folder = self.folder / "preview"
        return WorkspaceConfig(
            self.repo, folder, self.base, self.settings, self.setup, self.criteria
        )

    def cost_for(self, agent: AgentSpec) -> float | None:
        """Return the most that the agent's next process may spend."""
        if not registry.load(agent).tells_cost_at_the_end:
            return self.run.cost_left
        limits = (self.run.cost_left, self.outer_budget.cost_for_an_agent())
        return min((limit for limit in limits if limit is not None), default=None)

    def tell(self, event: AgentStatus | BudgetSpent) -> None:
        if isinstance(event, AgentStatus):
            self.log.add_step(event)
        else:
            self.log.append(event, origin="agent")

    def record_denials(self, role: str, piece_id: str, denials: Sequence[Denial]) -> None:
        shown = (Denial(one_line(d.tool), one_line(self.mask(d.subject), 500)) for d in denials)
        if distinct := tuple(dict.fromkeys(shown))[:MAX_DENIALS]:
            self.log.append(AgentDenied(role, piece_id, distinct))

    def record_confinement(self, confined: Confined) -> None:
        if confined not in self.run.conditions.confinements:
            self.log.append(confined)

    def announce_setup(self, command: str, tree: Path, log: Path) -> None:
        self.log.append(SetupStarted(command, self.log_name(log), is_timed=True, tree=tree.name))

    def announce_end_of_setup(self, log: Path) -> None:
        self.log.append(SetupFinished(self.log_name(log)))

    def announce_copy_of_setup(self, tree: Path, seconds: float) -> None:
        self.log.append(SetupCopied(tree.name, round(seconds, 3)))

    def announce_service(self, service: Service, tree: Path, log: Path) -> None:
        self.log.append(ServiceStarted(service.name, self.log_name(log), tree.name, is_timed=True))

    def announce_exclusive(self, criterion: Criterion, port: int | None) -> None:
        event = CheckIsolated(criterion.id, port)
        self.log.decide(lambda run: [] if criterion.id in run.conditions.isolated else [event])

    def is_exclusive(self, criterion: Criterion) -> bool:
        return criterion.exclusive or criterion.id in self.run.conditions.isolated
