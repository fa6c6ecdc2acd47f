"""A check to run, and how it came out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import NamedTuple, Protocol

from loopwright.core.plan import Criterion
from loopwright.core.verdict import Server
from loopwright.errors import HiddenCheckUnready, Unready
from loopwright.guard.inventory import Case, Inventory
from loopwright.process.run import Ended
from loopwright.project.missing_program import require_programs
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.site import Site

# A check that takes no longer than this always runs whole, and by itself.
SLOW_SECONDS = 3.0


class Check(NamedTuple):
    criterion: Criterion
    # The tests that may fail, if any may. The runners are then told to go on past failures.
    excused: frozenset[str] | None = None
    only: tuple[Case, ...] = ()
    # Where there is no base to ask: parts of the ids of tests that may fail in this very run.
    known_failures: tuple[str, ...] = ()
    # The guard's own runs only compare, and give the commit no verdict.
    gives_verdict: bool = True

    @property
    def forgives(self) -> bool:
        return self.excused is not None or bool(self.known_failures)

    @property
    def goes_past_failures(self) -> bool:
        """If so, a runner may exit 0 though a test failed, and only its report tells."""
        return self.forgives or bool(self.only)


class CheckResult(NamedTuple):
    ended: Ended
    detail: str
    log: Path
    inventory: Inventory
    passed: bool
    # Advice on a failure. It is at the end of the log too.
    hint: str = ""
    # The failing tests that were let pass.
    excused: tuple[str, ...] = ()
    # Another check of the project ran at some time during this one.
    overlapped: bool = False
    # The project's other servers: those kept from it, and those that it could have reached.
    hidden: tuple[Server, ...] = ()
    exposed: tuple[Server, ...] = ()
    # It connected to a server of the machine's, from a loopback of its own.
    used_a_server: bool = False
    # On the base: it, or a check before it, left files that are no mere caches.
    left_files: bool = False

    @property
    def failed(self) -> list[str]:
        return sorted(self.inventory.ids("fail"))

    @property
    def skipped(self) -> list[str]:
        return sorted(self.inventory.ids("skip"))


Runner = Callable[[Check, Path], CheckResult]


class Checker(Protocol):
    """Where checks run: here, or on workers."""

    def checking(
        self, commit: str, checks: Sequence[Check], halted: Callable[[], bool]
    ) -> AbstractContextManager[Runner]:
        """A way to run those checks in order, in one tree, each with its log."""


@contextmanager
def about(criterion: Criterion) -> Iterator[None]:
    """Mark an error in the block as one that names this check."""
    try:
        yield
    except Unready as error:
        if criterion.hidden:
            raise HiddenCheckUnready(str(error)) from error
        raise


def require_checks_programs(site: Site, criterion: Criterion) -> None:
    folder = criterion.dir
    with about(criterion):
        require_programs(criterion.command, site.env(folder), site.path / folder, "the check")


def log_for(workspace_config: WorkspaceConfig, criterion: Criterion, *words: object) -> Path:
    """A hidden check's output is kept apart from the folders whose paths a builder is told."""
    return workspace_config.log_folder(*words, criterion.id, hidden=criterion.hidden) / "check.log"


def is_slow(seconds: float) -> bool:
    return seconds > SLOW_SECONDS


def inventory_at(log: Path) -> Inventory:
    return Inventory.load(log.with_name("inventory.json"))
