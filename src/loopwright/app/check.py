"""Run the project's checks on the checkout as it is, with no run and no agent."""

import tempfile
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.agents.prompts.builder import MAX_FAILURE_BYTES
from loopwright.app.run.check_folder import check_folder
from loopwright.app.run.typed_checks import criteria_for
from loopwright.checks.check import Check, log_for
from loopwright.checks.runner import checking_the_checkout
from loopwright.core.settings import Settings
from loopwright.git.disk import delete
from loopwright.git.repo import Repo
from loopwright.process.output import ends_of
from loopwright.project import config as configs
from loopwright.project.environment import outside_agents
from loopwright.project.python import activated
from loopwright.project.settings import settings_from
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.services import ServiceFailed


class CheckReport(NamedTuple):
    criterion: str
    command: str
    result: str
    detail: str
    seconds: float
    output: str
    # Test ids: the known failures, and those that were skipped.
    excused: tuple[str, ...]
    skipped: tuple[str, ...]


class _AsTheUser(WorkspaceConfig):
    """The checks get the user's own environment, credentials too, and no sandbox."""

    def __init__(self, root: Path, repo: Repo | None, scratch: Path, settings: Settings) -> None:
        super().__init__(
            repo or Repo(root, root / ".git", root / ".git"), scratch, "", settings, ""
        )
        if repo is None:
            self.shared_folder = None

    @cached_property
    def users_env(self) -> dict[str, str]:
        return activated(outside_agents(), self.repo.root)

    @cached_property
    def checkout_roots(self) -> list[Path]:
        return [self.repo.root]


def skipped(folder: Path) -> tuple[str, ...]:
    return configs.load(repo.root if (repo := Repo.find(folder)) else folder).remarks


def check(
    folder: Path, commands: Sequence[str], timeout: float | None, check_dir: str
) -> Iterator[CheckReport]:
    repo = Repo.find(folder)
    root = repo.root if repo else folder
    config = configs.load(root)
    criteria = criteria_for(commands, config.checks, check_folder(check_dir, root, folder))
    settings = settings_from(config)
    settings = replace(settings, timeout=timeout or settings.timeout)
    checks = [Check(one, known_failures=settings.known_failures) for one in criteria]
    scratch = Path(tempfile.mkdtemp(prefix="loop-check-"))
    workspace_config = _AsTheUser(root, repo, scratch, settings)
    keeps_a_log = False
    try:
        with checking_the_checkout(workspace_config, checks, lambda: False) as run:
            for one in checks:
                done = run(one, log_for(workspace_config, one.criterion))
                yield CheckReport(
                    criterion=one.criterion.id,
                    command=one.criterion.command,
                    result="pass" if done.passed else "fail",
                    detail=done.detail,
                    seconds=round(done.ended.seconds, 3),
                    output=ends_of(done.log, MAX_FAILURE_BYTES)[0],
                    excused=done.excused,
                    skipped=tuple(done.skipped),
                )
    except ServiceFailed:
        keeps_a_log = True  # the error names it
        raise
    finally:
        if not keeps_a_log:
            delete(scratch)
