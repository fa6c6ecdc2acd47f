"""A tree at one commit, with its loopback and its services, in which checks run one by one."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loopwright.checks.check import Check, CheckResult
from loopwright.git.disk import delete
from loopwright.guard import reports
from loopwright.guard.inventory import Inventory, known_failures
from loopwright.guard.probes import probed
from loopwright.process.loopback import Loopback
from loopwright.process.run import Ended
from loopwright.project.python import with_probe_hook
from loopwright.workspace.config import Halted, execute, why_shared_loopback
from loopwright.workspace.ports import PortWatch
from loopwright.workspace.sandbox_policy import Access
from loopwright.workspace.services import Services
from loopwright.workspace.site import Site


class Session:
    def __init__(
        self, site: Site, services: Services, ports: PortWatch, halted: Callable[[], bool]
    ) -> None:
        self.ports = ports
        self._site = site
        self._services = services
        self._halted = halted

    def env(self, folder: str) -> dict[str, str]:
        env = self._site.env(folder, self._services.ports)
        # Many tools reuse a server that is up, watch files or write snapshots unless CI is set.
        return {"CI": "true"} | env | {"LOOP_TREE": str(self._site.path)}

    def run(self, check: Check, log: Path) -> CheckResult:
        """Run the check once. Raise ServiceFailed if a service does not outlast it."""
        site = self._site
        workspace_config = self._site.workspace_config
        criterion = check.criterion
        env = self._reporting(check, self.env(criterion.dir), log.parent)
        timeout = criterion.timeout or workspace_config.settings.timeout
        command = site.command(criterion.command, env, timeout, criterion.dir)
        access = Access(write=(log.parent / "reports",), read=(log.parent,), check=criterion)
        try:
            ended = execute(
                self._services.placed(command, access), log, self._is_over, workspace_config.mask
            )
        except Halted:
            if not self._halted():
                self._services.require_alive()
            raise
        self._services.require_alive()
        if criterion.report:
            inventory = reports.from_junit(self._report(check), site.path)
        else:
            inventory = reports.from_probes(log.parent, site.path)
        if inventory.runners or inventory.fault:
            inventory.save(log.with_name("inventory.json"))
        return _outcome(check, ended, ended.describe(command), inventory, log)

    def _is_over(self) -> bool:
        return self._halted() or self._services.have_died

    def _reporting(self, check: Check, env: dict[str, str], folder: Path) -> dict[str, str]:
        """Clear away what an earlier run reported, and return the variables that ask for more."""
        for name in ("reports", "inventory.json"):
            delete(folder / name)
        if check.criterion.report:
            for stale in reports.junit_files(self._report(check), self._site.path):
                stale.unlink()
            return env
        forgive = check.excused is not None or bool(check.known_failures)
        env = with_probe_hook(env, folder)
        return probed(env, folder, only=check.only, forgive=forgive)

    def _report(self, check: Check) -> str:
        """A report is named from the check's folder, or from the root with that folder in it."""
        report = check.criterion.report or ""
        folder = check.criterion.dir
        return report if report.startswith(f"{folder}/") else os.path.join(folder, report)


@contextmanager
def session_at(
    site: Site, prepare: Callable[[], object], halted: Callable[[], bool]
) -> Iterator[Session]:
    """Open a session for running checks in a tree.

    `prepare` brings the tree to its commit, while the loopback starts.
    """
    workspace_config = site.workspace_config
    loopback = None
    online = not workspace_config.is_offline
    with ExitStack() as stack:
        if not why_shared_loopback(workspace_config.settings):
            loopback = stack.enter_context(Loopback(online=online))
        prepare()
        if loopback:
            loopback.connect()
        allowed = workspace_config.settings.sandbox.ports
        watch = PortWatch(
            site.path, workspace_config.checkout_roots, loopback, allowed, online=online
        )
        stack.enter_context(watch)
        services = stack.enter_context(Services(site, loopback))
        services.start(halted)
        yield Session(site, services, watch, halted)


def _outcome(
    check: Check, ended: Ended, detail: str, inventory: Inventory, log: Path
) -> CheckResult:
    passed = ended.ok
    if ended.cut or (check.excused is None and not check.known_failures):
        return CheckResult(ended, detail, log, inventory, passed)
    failed = inventory.ids("fail").keys()
    excused = known_failures(check.known_failures, inventory)[0].union(check.excused or ())
    if check.criterion.report:
        # No probe could make this runner exit 0, so its code must speak of tests alone.
        is_one_command = set(";&|\n").isdisjoint(check.criterion.command)
        passed = passed or (bool(failed) and is_one_command)
    if passed and (inventory.fault or failed - excused):
        passed = False
        detail = inventory.fault or "had failing tests"
    return CheckResult(
        ended, detail, log, inventory, passed, excused=tuple(sorted(failed & excused))
    )
