"""Run checks in order, so that no other tree and no other check decides how they come out."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from msgspec.structs import replace

from loopwright.checks import advice
from loopwright.checks.check import (
    Check,
    CheckResult,
    Runner,
    about,
    log_for,
    require_checks_programs,
)
from loopwright.checks.clashes import Clashes, Learnt
from loopwright.checks.session import Session, session_at
from loopwright.checks.turns import turn
from loopwright.process.output import ends_of
from loopwright.project.missing_program import missing, not_found
from loopwright.workspace.config import Halted, WorkspaceConfig, why_shared_loopback
from loopwright.workspace.pool import Pool
from loopwright.workspace.ports import Sighting
from loopwright.workspace.run_setup import SetupFailed
from loopwright.workspace.services import ServiceFailed
from loopwright.workspace.site import CheckoutSite, Site
from loopwright.workspace.tree_setup import prepare
from loopwright.workspace.workspace import Workspace

POLL = 0.2
READ_BYTES = 1 << 18
_PORT_TAKEN = re.compile(r"address already in use|EADDRINUSE", re.IGNORECASE)


class WorkBrokeService(SetupFailed):
    """A service fails with this commit, and works with the base."""

    def __init__(self, service: str, how: str, log: Path) -> None:
        super().__init__(service, how, log)
        self.detail = f"could not run, as the service `{service}` {how}"
        self.args = (str(ServiceFailed(service, how, log)),)


class LocalChecker:
    """Runs checks on this machine, in trees that no builder wrote to."""

    def __init__(self, workspace_config: WorkspaceConfig) -> None:
        self._workspace_config = workspace_config
        self._pool = Pool(workspace_config)

    @contextmanager
    def checking(
        self, commit: str, checks: Sequence[Check], halted: Callable[[], bool]
    ) -> Iterator[Runner]:
        with self._pool.borrowed() as space, _OnCommit(space, commit, checks, halted) as sequence:

            def run(check: Check, log: Path) -> CheckResult:
                try:
                    return sequence.run(check, log)
                except ServiceFailed:
                    if commit == self._workspace_config.base:
                        raise
                # The work is blamed only if the base's services hold, and its own fail again.
                had_started = sequence.has_session
                sequence.end_session()
                self.require_services(
                    checks[: checks.index(check) + 1] if had_started else (), halted
                )
                try:
                    sequence.start_over(check)
                    return sequence.run(check, log)
                except ServiceFailed as failure:
                    raise WorkBrokeService(failure.service, failure.how, failure.log) from failure

            sequence.prepare()
            yield run

    def require_services(self, checks: Sequence[Check], halted: Callable[[], bool]) -> None:
        """Raise ServiceFailed unless the base's services start, and outlast these checks."""
        workspace_config = self._workspace_config
        with (
            self._pool.borrowed() as space,
            _OnCommit(space, workspace_config.base, checks, halted) as sequence,
        ):
            sequence.session()
            for check in checks:
                sequence.run(check, log_for(workspace_config, check.criterion, "services"))


@contextmanager
def checking_the_checkout(
    workspace_config: WorkspaceConfig, checks: Sequence[Check], halted: Callable[[], bool]
) -> Iterator[Runner]:
    """Like `LocalChecker.checking`, on the user's files as they are."""
    with _Sequence(
        CheckoutSite(workspace_config, workspace_config.repo.root), checks, halted
    ) as sequence:
        yield sequence.run


class _Sequence:
    """Checks in one place. A later one may use what an earlier one generated."""

    # Whether a missing program is the machine's fault, and not the work's.
    needs_programs = True

    def __init__(self, site: Site, checks: Sequence[Check], halted: Callable[[], bool]) -> None:
        self._site = site
        self._workspace_config = site.workspace_config
        self._checks = checks
        self._halted = halted
        self._clashes = Clashes(site.workspace_config.shared_folder)
        self._shares_loopback = bool(why_shared_loopback(site.workspace_config.settings))
        self._session: Session | None = None
        self._stack = ExitStack()
        self._has_run: list[Check] = []

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.end_session()

    def session(self) -> Session:
        if self._session is None:
            opening = session_at(self._site, self._prepare, self._halted)
            self._session = self._stack.enter_context(opening)
        return self._session

    @property
    def has_session(self) -> bool:
        return self._session is not None

    def end_session(self) -> None:
        self._session = None
        self._has_run = []
        self._stack.close()

    def _prepare(self) -> None:
        self._reset()
        for check in self._checks if self.needs_programs else ():
            require_checks_programs(self._site, check.criterion)

    def run(self, check: Check, log: Path) -> CheckResult:
        if check in self._has_run:
            self.start_over(check)
        checked = self._settled(check, log)
        line = check.criterion.command
        if self.needs_programs and not checked.passed:
            program = not_found(line, checked.ended.code, ends_of(log, 4096)[0])
            if program:
                with about(check.criterion):
                    raise missing(line, program, "the check")
        return checked

    def _reset(self) -> None:
        """Undo all that earlier checks did to the files."""

    def _restore(self) -> None:
        """Undo what the last check did to the tracked files."""

    def _settled(self, check: Check, log: Path) -> CheckResult:
        """Run it; and again alone, if something beside it may have decided the result."""
        criterion = check.criterion
        before = self._clashes.of(criterion)
        first, seen = self._once(check, log, alone=self._runs_alone(check, before))
        learnt = before.with_own_ports(_ports(seen, "this tree"))
        contested = self._contested(check, first, seen, learnt)
        if not contested and not self._is_in_doubt(check, first, seen, before):
            self._keep(check, learnt)
            return first
        self._keep(check, learnt.with_nearby_ports(_ports(seen, "another tree")))
        if not contested and not first.passed and self._fails_alone_too(check, first):
            return first
        self._await_release(contested, criterion.timeout or self._workspace_config.settings.timeout)
        self.start_over(check)
        log.replace(log.with_name("beside-another.log"))
        second, seen_alone = self._once(check, log, alone=True)
        learnt = self._clashes.of(criterion).with_own_ports(_ports(seen_alone, "this tree"))
        differs = (first.passed, first.failed) != (second.passed, second.failed)
        # A fixed port explains the difference, and is no reason once the check has a loopback.
        clashes = differs and not (self._shares_loopback and learnt.fixed_ports)
        confirmed = learnt.confirmed or (first.passed and second.passed)
        self._keep(check, replace(learnt, clashes=clashes, confirmed=confirmed))
        return second

    def _once(self, check: Check, log: Path, *, alone: bool) -> tuple[CheckResult, list[Sighting]]:
        session = self.session()
        if self._has_run:  # a check that reformats the files must not help the next
            self._restore()
        self._has_run.append(check)
        with turn(self._workspace_config.shared_folder, self._halted, alone=alone) as ours:
            session.ports.take_sightings()
            session.ports.take_used_ports()
            session.ports.look()
            checked = session.run(check, log)
            overlapped = ours.overlapped
        seen = [one for one in session.ports.take_sightings() if not one.is_assigned]
        servers = tuple({one.server: None for one in seen if one.owner != "this tree"})
        if self._shares_loopback:
            return checked._replace(overlapped=overlapped, exposed=servers), seen
        used = bool(session.ports.take_used_ports())
        return checked._replace(overlapped=overlapped, hidden=servers, used_a_server=used), []

    def _runs_alone(self, check: Check, learnt: Learnt) -> bool:
        if self._workspace_config.is_exclusive(check.criterion):
            return True
        if self._shares_loopback and learnt.fixed_ports:
            self._workspace_config.announce_exclusive(check.criterion, learnt.fixed_ports[0])
        elif learnt.clashes:
            self._workspace_config.announce_exclusive(check.criterion, None)
        else:
            return False
        return True

    def _keep(self, check: Check, learnt: Learnt) -> None:
        self._clashes.keep(check.criterion, learnt)
        self._runs_alone(check, learnt)  # to say so now

    def _is_in_doubt(
        self, check: Check, checked: CheckResult, seen: list[Sighting], learnt: Learnt
    ) -> bool:
        if not checked.overlapped:
            return False
        if not checked.passed:
            # The guard runs a check that it expects to fail, and repeats one that accuses.
            return check.gives_verdict or not check.only
        if not self._shares_loopback:  # the other check may have filled the same database
            return checked.used_a_server
        ports = _ports(seen, "this tree") | _ports(seen, "another tree")
        return learnt.doubts_a_pass_beside(ports) or _says_port_taken(checked)

    def _contested(
        self, check: Check, checked: CheckResult, seen: list[Sighting], learnt: Learnt
    ) -> set[int]:
        """Return the check's ports that another tree held, as a builder's own server may."""
        theirs = _ports(seen, "another tree")
        wanted = {*learnt.fixed_ports, *learnt.own_ports}
        # A check may be answered, and end, before its own server has failed to start.
        said = check.criterion.command
        if theirs and _says_port_taken(checked):
            said += f" {ends_of(checked.log, READ_BYTES)[0]}"
        wanted.update(port for port in theirs if re.search(rf"\b{port}\b", said))
        return theirs & wanted

    def _await_release(self, ports: set[int], patience: float) -> None:
        deadline = time.monotonic() + patience
        while ports and time.monotonic() < deadline:
            if ports.isdisjoint(_ports(list(self.session().ports.look()), "another tree")):
                return
            if self._halted():
                raise Halted
            time.sleep(POLL)

    def _fails_alone_too(self, check: Check, checked: CheckResult) -> bool:
        """Try the cheap way, in the tree as it is. That can confirm a failure, and never a pass."""
        cases = checked.inventory.cases
        failed = tuple(c for c in cases if c.outcome == "fail" and c.id not in checked.excused)
        if check.criterion.report or not all(case.names for case in failed):
            failed = ()  # the runner cannot be told to run just those
        if not failed and check == self._checks[0]:
            return False  # starting over costs no more
        log = log_for(self._workspace_config, check.criterion, "alone")
        again, _ = self._once(check._replace(only=failed), log, alone=True)
        return not again.passed and set(again.failed) >= set(checked.failed) - set(checked.excused)

    def start_over(self, check: Check) -> None:
        """Go back to just before this check, so that nothing that it left can help it."""
        self.end_session()
        for earlier in self._checks[: self._checks.index(check)]:
            log = log_for(self._workspace_config, earlier.criterion, "again")
            self._once(earlier, log, alone=True)


class _OnCommit(_Sequence):
    def __init__(
        self, space: Workspace, commit: str, checks: Sequence[Check], halted: Callable[[], bool]
    ) -> None:
        super().__init__(space, checks, halted)
        self._space = space
        self._commit = commit
        self.needs_programs = (
            commit == space.workspace_config.base and space.workspace_config.has_manifest
        )
        self._early_failure: ServiceFailed | None = None

    def prepare(self) -> None:
        """Raise SetupFailed now. A service's failure waits for `run`, to be traced to its cause."""
        try:
            self.session()
        except ServiceFailed as failure:
            if self._commit == self._workspace_config.base:
                raise
            self._early_failure = failure

    def run(self, check: Check, log: Path) -> CheckResult:
        failure = self._early_failure
        self._early_failure = None
        if failure:
            raise failure
        checked = super().run(check, log)
        # Only after the last, as any of the checks may be the one that builds.
        if check.gives_verdict and check == self._checks[-1]:
            checked = advice.refused_if_unbuilt(checked, self._space)
        if checked.passed and self._commit == self._workspace_config.base:
            checked = checked._replace(left_files=self._space.has_generated_files())
        return advice.with_advice(checked, self._space)

    def _reset(self) -> None:
        is_a_trial = not all(check.gives_verdict for check in self._checks)
        prepare(self._space, self._commit, self._halted, shares=not is_a_trial)

    def _restore(self) -> None:
        self._space.restore(self._commit)


def _ports(seen: list[Sighting], owner: str) -> set[int]:
    return {one.port for one in seen if one.owner == owner}


def _says_port_taken(checked: CheckResult) -> bool:
    return bool(_PORT_TAKEN.search(ends_of(checked.log, READ_BYTES)[0]))
