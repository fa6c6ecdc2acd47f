"""What worktrees and their processes need, with or without a run."""

import itertools
import os
import socket
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path

from loopwright.core.events import CheckIsolated, Confined
from loopwright.core.plan import Criterion
from loopwright.core.settings import AgentOption, Service, Settings
from loopwright.formats.masking import Masker
from loopwright.formats.text import slug
from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.process import loopback_support
from loopwright.process.loopback import can_enter
from loopwright.process.output import Log, add_remark, ends_of
from loopwright.process.run import Command, Ended, watch
from loopwright.process.sandbox import refusal_in, why_unconfined
from loopwright.project.agent_files import AgentFiles
from loopwright.project.checkout import Checkout, checkouts_of
from loopwright.project.dotenv import masker_for
from loopwright.project.environment import for_children
from loopwright.project.manifests import manifests, needs_a_manifest
from loopwright.project.python import activated, with_venv
from loopwright.project.python_managers import (
    ask_for_venv,
    has_active_environment,
    installs_by_a_manager,
)
from loopwright.store.home import home, make, project_folder
from loopwright.workspace.copied_files import Carried
from loopwright.workspace.shared_setups import SharedSetups

SANDBOX_IS_OFF = "the sandbox is off"


class Halted(Exception):
    """The supervisor ended a job early. It will be scheduled again if it is still needed."""


class CancelToken:
    """The supervisor's way to end a job. Calling it asks whether it has."""

    def __init__(self) -> None:
        self.requested = False
        self.over_budget = False
        self._alarms: list[socket.socket] = []

    def __call__(self) -> bool:
        return self.requested

    def request(self) -> None:
        self.requested = True
        for alarm in list(self._alarms):
            alarm.close()

    @contextmanager
    def alarm(self) -> Iterator[int]:
        """Give a descriptor that becomes readable once the job is to end."""
        ours, theirs = socket.socketpair()
        with ours, theirs:
            self._alarms.append(ours)
            if self.requested:
                ours.close()
            yield theirs.fileno()


def why_shared_loopback(settings: Settings) -> str:
    """Return why checks must share the machine's loopback, or nothing if each has its own."""
    if settings.sandbox.mode == "off":
        return SANDBOX_IS_OFF
    if not settings.sandbox.network and not why_unconfined(settings.sandbox.mode) and can_enter():
        return ""
    return loopback_support.obstacle()


class WorkspaceConfig:
    def __init__(
        self,
        repo: Repo,
        folder: Path,
        base: str,
        settings: Settings,
        setup: str,
        criteria: Sequence[Criterion] = (),
    ) -> None:
        self.repo = repo
        self.folder = folder
        self.base = base
        self.settings = settings
        self._setup = setup
        self._criteria = criteria
        self.logs = folder / "logs"
        self.trees = folder / "trees"
        # By the criterion's id, the checks that were found to need to run alone.
        self.isolated: dict[str, CheckIsolated] = {}
        # Only a supervisor makes trees enough for this to pay.
        self.setups: SharedSetups | None = None
        # By folder, as a manager takes a second to answer.
        self._managers_venvs: dict[str, Path | None] = {}

    @cached_property
    def users_env(self) -> dict[str, str]:
        env = for_children(self.repo, self.folder, self.settings.pass_env)
        return activated(env, self.repo.root) | {"LOOP_RUN": self.folder.name}

    @property
    def env(self) -> dict[str, str]:
        """For agents, checks and set-up, before it is fitted to a worktree."""
        venv = self.managers_venv
        # An install needs none of the user's packages, and one that it drops must be gone.
        if venv is None or installs_by_a_manager(self.setup_and_checks):
            return self.users_env
        return with_venv(self.users_env, venv)

    @property
    def managers_venv(self) -> Path | None:
        """The user's own for the checks' folder, or for the root if they run in several."""
        folders = {criterion.dir for criterion in self.criteria}
        # With no criteria nothing is ratified, so no program is run on the project's files.
        if not folders or has_active_environment(self.users_env):
            return None
        folder = folders.pop() if len(folders) == 1 else ""
        if folder not in self._managers_venvs:
            there = ask_for_venv(self.users_env, self.repo.root / folder) if folder else None
            self._managers_venvs[folder] = there or ask_for_venv(self.users_env, self.repo.root)
        return self._managers_venvs[folder]

    @property
    def setup_and_checks(self) -> str:
        return "\n".join([self.setup, *(criterion.command for criterion in self.criteria)])

    @property
    def declared_env(self) -> Sequence[tuple[str, str]]:
        return self.settings.env

    @property
    def agent_options(self) -> Sequence[AgentOption]:
        return self.settings.agent_options

    @cached_property
    def agent_files(self) -> AgentFiles:
        return AgentFiles(self.repo.root, Tree(self.repo, self.base) if self.base else None)

    @cached_property
    def mask(self) -> Masker:
        return masker_for(self.repo.root, self.settings.copy)

    @cached_property
    def checkouts(self) -> list[Checkout]:
        """The user's checkouts of the project. The one that the run began in is the first."""
        return checkouts_of(self.repo, self.base)

    @cached_property
    def carried(self) -> Carried:
        """What the checkout had for a tree when one was last made."""
        return self.look_at_the_checkout()

    def look_at_the_checkout(self) -> Carried:
        self.carried = Carried(self.checkouts[0], self.settings.copy, self.setup, self.env)
        return self.carried

    @cached_property
    def checkout_roots(self) -> list[Path]:
        """Those of all the user's linked worktrees too, in which a server or an install may be."""
        linked = (place for place in self.repo.worktrees() if not place.is_relative_to(home()))
        return list(dict.fromkeys([*(checkout.root for checkout in self.checkouts), *linked]))

    @cached_property
    def shared_folder(self) -> Path | None:
        """Where all of the project's runs keep their turns and what they learn of its checks."""
        if "LOOP_TREE" in os.environ:  # a check has called us, and would wait for its own turn
            return None
        try:
            return make(project_folder(self.repo.project.common_dir))
        except OSError:  # an agent has called us, from a sandbox
            return None

    @property
    def setup(self) -> str:
        return self._setup

    @property
    def criteria(self) -> Sequence[Criterion]:
        return self._criteria

    @cached_property
    def unconfined(self) -> str:
        """Why no sandbox holds our processes. Nothing if one does."""
        return why_unconfined(self.settings.sandbox.mode)

    @property
    def confinement(self) -> Confined:
        return Confined(self.unconfined, why_shared_loopback(self.settings))

    @property
    def is_offline(self) -> bool:
        return not self.settings.sandbox.network and not self.unconfined

    @cached_property
    def has_manifest(self) -> bool:
        """False for a project that is yet to be written, whose set-up cannot work until it is."""
        return not needs_a_manifest(self.setup) or bool(manifests(self.repo.paths(self.base)))

    def announce_setup(self, command: str, tree: Path, log: Path) -> None:
        pass

    def announce_end_of_setup(self, log: Path) -> None:
        """The set-up with that log has ended, or the wait for the service with that log has."""

    def announce_copy_of_setup(self, tree: Path, seconds: float) -> None:
        """A set-up's result has just been copied, from that tree or to it."""

    def announce_service(self, service: Service, tree: Path, log: Path) -> None:
        pass

    def announce_exclusive(self, criterion: Criterion, port: int | None) -> None:
        """A check runs alone: for that fixed port, or else as it differed beside another."""
        self.isolated.setdefault(criterion.id, CheckIsolated(criterion.id, port))

    def is_exclusive(self, criterion: Criterion) -> bool:
        return criterion.exclusive

    def log_folder(self, *words: object, hidden: bool = False) -> Path:
        """A folder that no process has used, so that nothing old is read as new."""
        name = slug("-".join(map(str, words)), "log")
        for repeat in itertools.count(1):
            folder = (self.folder / "hidden" if hidden else self.logs) / (
                name if repeat == 1 else f"{name}.{repeat}"
            )
            try:
                folder.mkdir(parents=True)
            except FileExistsError:
                continue
            return folder
        raise AssertionError

    def log_name(self, file: Path) -> str:
        self.logs.mkdir(exist_ok=True)
        return os.path.relpath(file, self.logs)


def execute(command: Command, file: Path, halted: Callable[[], bool], mask: Masker) -> Ended:
    with Log(file, mask) as out:
        ended = watch(command, halted, out.write)
    if ended.cut == "halted":
        raise Halted
    if command.sandbox and not ended.ok and (hint := refusal_in(ends_of(file, 1 << 16)[0])):
        add_remark(file, hint)
    return ended
