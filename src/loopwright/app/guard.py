"""The guard on anyone's change, with no run and no agent."""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.app.project import Project
from loopwright.app.run.check_folder import check_folder
from loopwright.app.run.typed_checks import criteria_for
from loopwright.checks.check import Check, CheckResult, log_for
from loopwright.checks.mutants import try_mutants
from loopwright.checks.runner import LocalChecker
from loopwright.checks.trials import Result, Trials
from loopwright.checks.weakening import ChangeGuard
from loopwright.core.findings import GuardReport
from loopwright.core.plan import Criterion
from loopwright.errors import Refused
from loopwright.git.repo import Repo
from loopwright.git.snapshot import checkout_files
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.finding_diffs import with_diffs
from loopwright.guard.inventory import known_failures
from loopwright.guard.static import StaticPass
from loopwright.project import config as configs
from loopwright.project.dependencies import is_named
from loopwright.project.settings import settings_from
from loopwright.store.home import make
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.pool import remove_check_trees

Tell = Callable[[str], object]


class Guarded(NamedTuple):
    base: str
    head: str
    scrutiny: GuardReport


def guard(
    folder: Path,
    base: str,
    head: str | None,
    commands: Sequence[str],
    check_dir: str,
    tell: Tell,
    *,
    prove: bool = False,
) -> Guarded:
    if prove and not commands:
        raise Refused("--prove has no tests to run.", "Name them with --check CMD.")
    if (repo := Repo.find(folder)) is None:
        raise Refused(f"{folder} is in no git repository.", "Name the project with --dir.")
    config = configs.load(repo.root) if commands else configs.Config()
    old = _commit(repo, "--base", base)
    new = _commit(repo, "--head", head) if head else _checkout(repo, config.copy)
    # What the base has gained since the change left it is no part of the change.
    fork = repo.git.maybe("merge-base", old, new)
    old = fork if fork and fork != new else old
    if not commands:
        static = StaticPass(TreeDiff(Tree(repo, old), Tree(repo, new)))
        found = GuardReport(
            with_diffs(repo, old, new, static.findings),
            tuple(static.notices),
            tuple(static.blind_spots),
        )
        return Guarded(old, new, found)
    configured = {criterion.command_from_root: criterion for criterion in config.checks}
    typed = criteria_for(commands, config.checks, check_folder(check_dir, repo.root, folder))
    criteria = [configured.get(criterion.command_from_root, criterion) for criterion in typed]
    settings = settings_from(config)
    with tempfile.TemporaryDirectory(prefix="guard-", dir=make(Project(repo).folder)) as scratch:
        workspace_config = WorkspaceConfig(repo, Path(scratch), old, settings, config.setup)
        try:
            found = _with_checks(workspace_config, new, criteria, tell, prove=prove)
            return Guarded(old, new, found)
        finally:
            remove_check_trees(workspace_config)


def _with_checks(
    workspace_config: WorkspaceConfig,
    head: str,
    criteria: list[Criterion],
    tell: Tell,
    *,
    prove: bool,
) -> GuardReport:
    checker = LocalChecker(workspace_config)
    known = workspace_config.settings.known_failures

    def run_all(commit: str, where: str, checks: list[Check]) -> list[CheckResult]:
        found = []
        with checker.checking(commit, checks, lambda: False) as run:
            for check in checks:
                tell(f"{check.criterion.id}: running on the {where}")
                found.append(run(check, log_for(workspace_config, check.criterion, where)))
        return found

    def excused_after(before: CheckResult) -> frozenset[str] | None:
        return frozenset(known_failures(known, before.inventory)[0]) if known else None

    none_yet = frozenset[str]() if known else None
    on_base = run_all(workspace_config.base, "base", [Check(one, none_yet) for one in criteria])
    checks = [
        Check(one, excused_after(before)) for one, before in zip(criteria, on_base, strict=True)
    ]
    on_head = run_all(head, "change", checks)
    results = []
    spots = []
    for check, before, now in zip(checks, on_base, on_head, strict=True):
        criterion = check.criterion
        results.append(
            Result(
                criterion,
                before.passed,
                before.inventory,
                now.passed,
                now.inventory,
                check.excused,
                now.ended.seconds,
            )
        )
        if not now.passed:
            spots.append(
                f"The check `{criterion.id}` fails on the change (it {now.detail}), "
                "so the guard saw less."
            )
    trials = Trials(
        workspace_config, checker, lambda: False, lambda why, c, _: tell(f"{c.id}: running {why}")
    )
    found = ChangeGuard(trials).guard_change(workspace_config.base, head, results, run=True)
    if prove and found.proof:
        mutants = try_mutants(trials, workspace_config.base, head, results, found.proof)
        found = replace(found, proof=replace(found.proof, mutants=mutants))
    return replace(found, blind_spots=(*spots, *found.blind_spots))


def _commit(repo: Repo, option: str, revision: str) -> str:
    if commit := repo.resolve(revision):
        return commit
    if revision == "HEAD":  # as before a first commit
        return repo.commit(repo.git("mktree"), None, "Nothing")
    raise Refused(
        f"{option}: there is no commit {revision!r}.",
        "Name a branch, tag or hash. A shallow clone may have to fetch it.",
    )


def _checkout(repo: Repo, copy: tuple[str, ...]) -> str:
    head = repo.resolve("HEAD")
    with tempfile.TemporaryDirectory() as scratch:
        tree = (
            checkout_files(repo, Path(scratch, "index"))
            .snapshot(lambda path: is_named(path, copy))
            .tree
        )
    return head if head and repo.tree_of(head) == tree else repo.commit(tree, head, "The checkout")
