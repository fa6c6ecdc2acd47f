"""A tree at one commit, with its loopback and its services, in which checks run one by one."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from loopwright.checks.check import Check, CheckResult
from loopwright.git.disk import delete, names_in
from loopwright.guard import reports
from loopwright.guard.inventory import Inventory, known_failures
from loopwright.guard.probes import probed
from loopwright.guard.probes.jvm import build_tool_options, is_gradle_alone, with_gradle_continuing
from loopwright.guard.reports.jvm import JvmReports, gradle_blames_only_tests, has_jvm_build
from loopwright.process import loopback_pool
from loopwright.process.output import ends_of
from loopwright.process.run import Ended
from loopwright.project.python import with_probe_hook
from loopwright.workspace.config import Halted, execute, why_shared_loopback
from loopwright.workspace.ports import PortWatch
from loopwright.workspace.sandbox_policy import Access
from loopwright.workspace.services import Services
from loopwright.workspace.site import Site

READ_BYTES = 1 << 24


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
        line = criterion.command
        jvm_reports = JvmReports(site.path) if self._reads_jvm_reports(check) else None
        if jvm_reports and check.goes_past_failures:
            env |= build_tool_options(env, check.only)
            line = with_gradle_continuing(line)
        command = site.command(line, env, timeout, criterion.dir)
        access = Access(write=(log.parent / "reports",), read=(log.parent,), check=criterion)
        try:
            with ExitStack() as stack:
                if criterion.metric:
                    command, access = stack.enter_context(site.without_leftovers(command, access))
                placed = self._services.placed(command, access)
                ended = execute(placed, log, self._is_over, workspace_config.mask)
        except Halted:
            if not self._halted():
                self._services.require_alive()
            raise
        self._services.require_alive()
        if criterion.report:
            inventory = reports.from_junit(self._report(check), site.path)
        else:
            inventory = reports.from_probes(log.parent, site.path)
        if jvm_reports:
            may_have_failed = not ended.ok or check.goes_past_failures
            output = ends_of(log, READ_BYTES)[0] if may_have_failed else ""
            inventory = inventory.plus(jvm_reports.inventory(output))
        if inventory != Inventory():
            inventory.save(log.with_name("inventory.json"))
        return _outcome(check, ended, ended.describe(command), inventory, log)

    def _is_over(self) -> bool:
        return self._halted() or self._services.have_died

    def _reads_jvm_reports(self, check: Check) -> bool:
        """Looking for them takes a walk through the tree, which other projects are spared."""
        if check.criterion.report:
            return False
        # The work may have added the first build file.
        if has_jvm_build(names_in(self._site.path / check.criterion.dir)):
            return True
        workspace_config = self._site.workspace_config
        return bool(workspace_config.base) and has_jvm_build(workspace_config.checkouts[0].tracked)

    def _reporting(self, check: Check, env: dict[str, str], folder: Path) -> dict[str, str]:
        """Clear away what an earlier run reported, and return the variables that ask for more."""
        for name in ("reports", "inventory.json"):
            delete(folder / name)
        if check.criterion.report:
            for stale in reports.junit_files(self._report(check), self._site.path):
                stale.unlink()
            return env
        env = with_probe_hook(env, folder)
        # For the commands of tox and nox, which may be given no PYTHONPATH.
        env["LOOP_PYTHON_HOOK"] = with_probe_hook({}, folder)["PYTHONPATH"]
        return probed(env, folder, only=check.only, forgive=check.forgives)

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
            loopback = stack.enter_context(loopback_pool.borrowed(online=online))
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
    if ended.cut or not check.goes_past_failures:
        return CheckResult(ended, detail, log, inventory, passed)
    failed = inventory.ids("fail").keys()
    excused = known_failures(check.known_failures, inventory)[0].union(check.excused or ())
    if failed and check.forgives and not passed:
        passed = _only_tests_failed(check, log)
    if passed and (inventory.fault or failed - excused):
        passed = False
        detail = inventory.fault or "had failing tests"
    return CheckResult(
        ended, detail, log, inventory, passed, excused=tuple(sorted(failed & excused))
    )


def _only_tests_failed(check: Check, log: Path) -> bool:
    """For a runner that no probe can make exit 0: whether its code speaks of tests alone."""
    command = check.criterion.command
    if check.criterion.report:
        return set(";&|\n").isdisjoint(command)
    return is_gradle_alone(command) and gradle_blames_only_tests(ends_of(log, READ_BYTES)[0])
