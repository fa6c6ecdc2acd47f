"""The worker's side: carry out orders in a clone of the project, with this machine's own login."""

import socket
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from loopwright.checks.check import log_for
from loopwright.checks.runner import LocalChecker, WorkBrokeService
from loopwright.core import events as e
from loopwright.core.settings import Sandbox, Workers
from loopwright.engine.agent_process import AgentTask
from loopwright.engine.builder_turn import AgentOutcome, builders_services, require_tools, take_turn
from loopwright.engine.piece_worktree import fault_in
from loopwright.engine.workers import orders
from loopwright.engine.workers.orders import MAX_LOG, Order, Progress, Report
from loopwright.errors import HiddenCheckUnready, LoopError
from loopwright.git.disk import delete
from loopwright.git.remote_transfer import Transit
from loopwright.git.repo import Repo
from loopwright.git.worktree import Worktree
from loopwright.process.output import ends_of
from loopwright.workspace.config import CancelToken, Halted, WorkspaceConfig
from loopwright.workspace.run_setup import SetupFailed
from loopwright.workspace.tree_setup import set_up_for_a_builder
from loopwright.workspace.workspace import Workspace

KEPT_STEPS = 20
# How long a run's trees for checks are kept after its last order.
KEEP_TREES = 600


class Job(CancelToken):
    """One order. It halts itself when its share of the budget is spent."""

    def __init__(self) -> None:
        super().__init__()
        self.progress = Progress()
        self.tokens_left = self.deadline = float("inf")

    def __call__(self) -> bool:
        if (self.progress.spent.tokens or 0) >= self.tokens_left or time.time() > self.deadline:
            self.over_budget = self.requested = True
        return self.requested

    def tell(self, event: e.BudgetSpent | e.AgentStatus) -> None:
        spent = self.progress.spent
        steps = self.progress.steps
        if isinstance(event, e.BudgetSpent):
            self.progress = Progress(spent + event, steps)
        else:
            step = (steps[-1][0] + 1 if steps else 1, event.text)
            self.progress = Progress(spent, (*steps[-KEPT_STEPS:], step))

    def heartbeat(self) -> bytes:
        return msgspec.msgpack.encode(self.progress)

    def cancel(self) -> None:
        self.request()


class Worker:
    def __init__(
        self,
        repo: Repo,
        folder: Path,
        where: Workers,
        sandbox: Sandbox,
        say: Callable[[str], object],
    ) -> None:
        self._repo = repo
        self._folder = folder
        self._where = where
        self._sandbox = sandbox
        self._say = say
        self._lock = threading.Lock()
        self._sites: dict[bytes, tuple[WorkspaceConfig, LocalChecker]] = {}
        self._users: Counter[bytes] = Counter()
        self._used_at: dict[bytes, float] = {}

    def perform(self, payload: bytes, job: Job) -> bytes:
        transit = Transit(self._repo, self._where.remote, orders.key_of(payload))
        try:
            order = orders.unpack(payload, Order, transit)
            self._say(
                f"{order.run}: {f'an attempt at {order.turn.piece_id}' if order.turn else 'checks'}"
            )
            transit.receive(order.base, order.onto, order.commit)
            with self._site(transit.key, order) as (workspace_config, pool):
                report = (
                    _attempt(workspace_config, pool, order, order.turn, job)
                    if order.turn
                    else _checks(workspace_config, pool, order, job)
                )
                transit.send(report.commit)
                confined = workspace_config.confinement
                report = replace(
                    report,
                    unconfined=confined.fault,
                    shared_loopback=confined.shared_loopback,
                    isolated=tuple(workspace_config.isolated.values()),
                )
        except Halted:
            report = Report(account=AgentOutcome("was stopped", interrupted=True))
        except (LoopError, OSError) as error:
            report = Report(
                error=f"on the worker {socket.gethostname()}, {error}",
                error_names_hidden_check=isinstance(error, HiddenCheckUnready),
            )
            self._say(report.error)
        return orders.pack(replace(report, progress=job.progress), transit)

    def clear(self, folder: Path | None = None) -> None:
        folder = folder or self._folder
        for place in (p for p in self._repo.worktrees() if p.is_relative_to(folder)):
            Worktree(self._repo, place, place / "no-index").remove()
        delete(folder)

    @contextmanager
    def _site(self, key: str, order: Order) -> Iterator[tuple[WorkspaceConfig, LocalChecker]]:
        """A run's orders share trees for checks, for as long as its plan stays the same."""
        ours = self._sandbox
        theirs = order.settings.sandbox
        # An order can tighten this machine's sandbox, and never loosen it.
        sandbox = replace(
            ours,
            mode="strict" if theirs.mode == "strict" else ours.mode,
            network=ours.network and theirs.network,
            hide=ours.hide + theirs.hide,
        )
        # Nor can it grant this machine's MCP servers.
        options = tuple(option for option in order.settings.agent_options if option.key != "mcp")
        settings = replace(
            order.settings, sandbox=sandbox, workers=self._where, agent_options=options
        )
        name = msgspec.msgpack.encode((key, settings, order.setup, order.criteria))
        with self._lock:
            for old in list(self._sites):
                if not self._users[old] and time.monotonic() > self._used_at[old] + KEEP_TREES:
                    self.clear(self._sites.pop(old)[0].folder.parent)
            if name not in self._sites:
                folder = self._folder / f"{time.time_ns():x}" / Path(order.run).name
                workspace_config = WorkspaceConfig(
                    self._repo, folder, order.base, settings, order.setup, order.criteria
                )
                self._sites[name] = workspace_config, LocalChecker(workspace_config)
            self._users[name] += 1
        try:
            yield self._sites[name]
        finally:
            with self._lock:
                self._users[name] -= 1
                self._used_at[name] = time.monotonic()


def _attempt(
    workspace_config: WorkspaceConfig,
    checker: LocalChecker,
    order: Order,
    turn: AgentTask,
    job: Job,
) -> Report:
    job.tokens_left = order.tokens_left
    job.deadline = time.time() + order.seconds_left
    job.tell(e.AgentStatus("", f"on the worker {socket.gethostname()}", ""))
    folder = workspace_config.log_folder(turn.piece_id, turn.variables["LOOP_ATTEMPT"])
    space = Workspace(workspace_config, f"piece-{folder.name}")
    try:
        space.create(order.commit, order.onto)
        set_up_for_a_builder(space, order.commit, order.onto, job)
        require_tools(workspace_config, turn.agent, order.bar, space, order.onto)
        turn = turn._replace(prompt=turn.prompt.replace(order.folder, str(folder)))
        has_work = order.commit != order.base
        with builders_services(space, turn.agent, checker if has_work else None, job) as services:
            account = take_turn(workspace_config, turn, folder, services, job, job.tell)
        snapshot = space.files.snapshot(space.furnished_by_us()) if space.setup_record else None
    finally:
        space.remove()
    return Report(
        log=ends_of(folder / "agent.log", MAX_LOG)[0],
        account=account._replace(fault=fault_in(snapshot)),
        commit=workspace_config.repo.commit(snapshot.tree, order.commit, "A snapshot")
        if snapshot
        else "",
    )


def _checks(
    workspace_config: WorkspaceConfig, pool: LocalChecker, order: Order, job: Job
) -> Report:
    results = []
    try:
        with pool.checking(order.commit, order.checks, job) as runner:
            for check in order.checks:
                done = runner(check, log_for(workspace_config, check.criterion))
                fields = done._asdict()
                fields["log"] = ends_of(done.log, MAX_LOG)[0]
                results.append(orders.RemoteCheck(**fields))
                with suppress(OSError):
                    delete(done.log.parent)
    except WorkBrokeService as error:
        return Report(service_failed=(error.command, error.how), log=ends_of(error.log, MAX_LOG)[0])
    except SetupFailed as error:
        return Report(setup_failed=(error.command, error.how), log=ends_of(error.log, MAX_LOG)[0])
    return Report(checked=tuple(results))
