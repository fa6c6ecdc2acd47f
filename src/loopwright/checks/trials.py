"""Run a check on a commit that is made only to be compared with another."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from loopwright.checks.check import Check, Checker, CheckResult, log_for
from loopwright.core.plan import Criterion
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.inventory import Case, Inventory
from loopwright.workspace.config import WorkspaceConfig

# Runs that have been made already, each by its tree and its check.
Finished = dict[tuple[str, Check], CheckResult]


class Result(NamedTuple):
    """How one check came out on the base and on the candidate."""

    criterion: Criterion
    passed_before: bool
    before: Inventory
    passed: bool
    now: Inventory
    excused: frozenset[str] | None = None
    # How long it took on the candidate.
    seconds: float = 0.0

    def trial(self, only: Sequence[Case] = ()) -> Check:
        return Check(self.criterion, self.excused, tuple(only), gives_verdict=False)


class Trials(NamedTuple):
    workspace_config: WorkspaceConfig
    checker: Checker
    halted: Callable[[], bool]
    # Told of each run: its purpose, the check, and the name of its log.
    announce: Callable[[str, Criterion, str], object]

    def run(
        self, result: Result, commit: str, purpose: str, only: Sequence[Case] = ()
    ) -> CheckResult:
        criterion = result.criterion
        check = result.trial(only)
        with self.checker.checking(commit, [check], self.halted) as runner:
            log = log_for(self.workspace_config, criterion, "guard")
            self.announce(purpose, criterion, self.workspace_config.log_name(log))
            return runner(check, log)

    def change(self, base: str, head: str, results: Sequence[Result]) -> TreeDiff:
        """Return the change, in which the checks' own scripts and test files are not source."""
        repo = self.workspace_config.repo
        commands = [result.criterion.command_from_root for result in results]
        cases = (case for result in results for case in result.now.cases)
        test_files = {case.file for case in cases if not _lives_in_source(case)}
        return TreeDiff(Tree(repo, base), Tree(repo, head), commands, test_files)


def _lives_in_source(case: Case) -> bool:
    """Rust's unit tests and Python's doctests do."""
    if case.file.endswith(".py"):
        return "." in case.function or not case.function.startswith("test")
    return case.file.endswith(".rs")
