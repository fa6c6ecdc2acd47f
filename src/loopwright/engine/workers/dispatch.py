"""The supervisor's side: send an order, relay its progress, and record what comes back."""

import itertools
import os
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

import msgspec
from msgspec.structs import asdict, replace

from loopwright.agents.base import Trouble
from loopwright.checks.check import Check, CheckResult, Runner
from loopwright.checks.runner import LocalChecker, WorkBrokeService
from loopwright.connect.temporal import Lost, TemporalClient
from loopwright.core import events as e
from loopwright.core.gates import OUTAGE_RETRIES
from loopwright.core.settings import Workers
from loopwright.engine.builder_turn import AgentOutcome
from loopwright.engine.context import Context
from loopwright.engine.jobs.build import begin, conclude
from loopwright.engine.piece_worktree import PieceTree
from loopwright.engine.workers import orders
from loopwright.engine.workers.orders import Order, Progress, Report
from loopwright.errors import HiddenCheckUnready, Unready
from loopwright.formats.text import escape_invalid_utf8, slug
from loopwright.git.remote_transfer import Transit
from loopwright.workspace.config import CancelToken, Halted
from loopwright.workspace.run_setup import SetupFailed


class Remote:
    def __init__(self, context: Context, where: Workers) -> None:
        self._context = context
        run = context.run
        unique = zlib.crc32(os.fsencode(f"{context.folder} {run.created_at}"))
        self._transit = Transit(context.repo, where.remote, f"{slug(run.name, 'run')}-{unique:08x}")
        self._line = TemporalClient(where)
        # Readings are compared with each other, so all must be of one machine.
        self.here = LocalChecker(context)
        self._checks_sent = itertools.count(time.time_ns())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._line.close()
        # An attempt that is still open may have left its work there.
        if not self._context.run.builders:
            with suppress(Unready):
                self._transit.clear()

    def build(self, piece_id: str, halt: CancelToken) -> None:
        context = self._context
        piece_tree = PieceTree(self._context, piece_id)
        commit, onto = piece_tree.lend()
        self._transit.send(context.base, onto, commit)
        run = context.run
        now = time.time()
        spec = run.builder_for(run.piece(piece_id), now)
        turn, folder = begin(context, piece_id, spec, commit, halt)
        (folder / "prompt.md").write_text(escape_invalid_utf8(turn.prompt), encoding="utf-8")
        order = self._order(
            commit,
            turn=turn._replace(folders=()),
            onto=onto,
            bar=tuple(run.bar_of(run.piece(piece_id))),
            tokens_left=run.limits.max_tokens - (run.spent.tokens or 0),
            seconds_left=run.limits.max_seconds - run.elapsed(now),
            folder=str(folder),
        )
        self._line.start(self._attempts_id(piece_id), order, is_check=False)
        self._see_through(piece_id, halt, e.BudgetSpent())

    def reclaim(self) -> None:
        """End the attempts that a dead supervisor left open, and take their work and spending."""
        halt = CancelToken()
        charged = dict[str | None, e.BudgetSpent]()
        halt.request()
        for event in (entry.event for entry in self._context.log.entries()):
            if isinstance(event, e.AttemptStarted):
                charged[event.piece_id] = e.BudgetSpent()
            elif isinstance(event, e.BudgetSpent) and event.role == "builder":
                charged[event.piece_id] = charged.get(event.piece_id, e.BudgetSpent()) + event
        names = [piece.key for piece in self._context.run.builders]
        with ThreadPoolExecutor(len(names)) as threads:
            list(threads.map(lambda name: self._see_through(name, halt, charged[name]), names))

    @contextmanager
    def checking(
        self, commit: str, checks: Sequence[Check], halted: Callable[[], bool]
    ) -> Iterator[Runner]:
        results: dict[Check, orders.RemoteCheck] = {}
        asked: set[Check] = set()

        def run(check: Check, log: Path) -> CheckResult:
            if check not in results:
                # To run one again takes those before it too, for what they generate.
                due = checks[: checks.index(check) + 1] if check in asked else checks
                results.update(zip(due, self._check(commit, due, log, halted), strict=True))
            asked.add(check)
            done = results.pop(check)
            log.write_text(self._context.mask(done.log), encoding="utf-8")
            if done.inventory.runners or done.inventory.fault or done.inventory.unseen:
                done.inventory.save(log.with_name("inventory.json"))
            return CheckResult(**asdict(done))._replace(log=log)

        yield run

    def _check(
        self, commit: str, checks: Sequence[Check], log: Path, halted: Callable[[], bool]
    ) -> tuple[orders.RemoteCheck, ...]:
        self._transit.send(self._context.base, commit)
        order = self._order(commit, checks=tuple(map(self._as_learnt, checks)))
        for _ in range(OUTAGE_RETRIES + 1):
            name = f"{self._transit.key}/check-{next(self._checks_sent)}"
            self._line.start(name, order, is_check=True)
            with suppress(Lost):
                report = self._report(self._line.follow(name, halted, lambda _: None))
                if report.error_names_hidden_check:
                    raise HiddenCheckUnready(report.error)
                if report.error:
                    raise Unready(report.error)
                if report.setup_failed:
                    log.write_text(self._context.mask(report.log), encoding="utf-8")
                    raise SetupFailed(*report.setup_failed, log)
                if report.service_failed:
                    log.write_text(self._context.mask(report.log), encoding="utf-8")
                    raise WorkBrokeService(*report.service_failed, log)
                if len(report.checked) == len(checks):
                    return report.checked
            if halted():
                raise Halted
        raise Unready("one worker after another was lost during a check.", "See to the workers.")

    def _as_learnt(self, check: Check) -> Check:
        """What one worker found of a check holds on the others too."""
        exclusive = self._context.is_exclusive(check.criterion)
        return check._replace(criterion=replace(check.criterion, exclusive=exclusive))

    def _see_through(self, piece_id: str, halt: CancelToken, charged: e.BudgetSpent) -> None:
        context = self._context
        piece_tree = PieceTree(self._context, piece_id)
        relay = _Relay(context, piece_id, charged)
        open_ = context.run.piece(piece_id).current
        try:
            report = self._report(self._line.follow(self._attempts_id(piece_id), halt, relay.hear))
        except Lost as lost:
            outage = None if halt() else Trouble(str(lost), "outage")
            report = Report(account=AgentOutcome(str(lost), outage, interrupted=True))
        relay.pass_on(report.progress)
        (context.logs / open_.log).write_text(context.mask(report.log), encoding="utf-8")
        self._transit.receive(report.commit)
        tree = report.commit and context.repo.tree_of(report.commit)
        work = piece_tree.take_back(tree) if tree else piece_tree.save().work
        error = "a hidden check cannot start." if report.error_names_hidden_check else report.error
        account = report.account or AgentOutcome(error, Trouble(error, "unready"))
        conclude(context, piece_id, account, work, halt)

    def _order(self, commit: str, **more: Any) -> bytes:
        context = self._context
        settings = replace(self._context.settings, workers=None)
        criteria = tuple(context.criteria)
        order = Order(
            context.run.name, context.base, settings, context.setup, criteria, commit, **more
        )
        return orders.pack(order, self._transit)

    def _report(self, payload: bytes) -> Report:
        report = orders.unpack(payload, Report, self._transit)
        if report.unconfined is not None:
            self._context.record_confinement(e.Confined(report.unconfined, report.shared_loopback))
        criteria = {criterion.id: criterion for criterion in self._context.criteria}
        for isolated in (one for one in report.isolated if one.criterion in criteria):
            self._context.announce_exclusive(criteria[isolated.criterion], isolated.port)
        return report

    def _attempts_id(self, piece_id: str) -> str:
        """An attempt that pauses starts again under its number, and with a new log."""
        log = self._context.run.piece(piece_id).current.log
        return f"{self._transit.key}/{Path(log).parent}"


class _Relay:
    """Puts in the log what a worker's totals have gained."""

    def __init__(self, context: Context, piece_id: str, charged: e.BudgetSpent) -> None:
        self._context = context
        self._piece_id = piece_id
        self._charged = charged
        self._seen = 0

    def hear(self, payload: bytes) -> None:
        with suppress(msgspec.DecodeError):
            self.pass_on(msgspec.msgpack.decode(payload, type=Progress))

    def pass_on(self, progress: Progress) -> None:
        context = self._context
        piece_id = self._piece_id
        agent = context.run.piece(piece_id).current.agent
        for n, step in progress.steps:
            if n > self._seen:
                context.tell(e.AgentStatus(agent, context.mask(step), piece_id))
                self._seen = n
        if (more := progress.spent - self._charged) != e.BudgetSpent():
            context.tell(replace(more, agent=agent, role="builder", piece_id=piece_id))
            self._charged += more
