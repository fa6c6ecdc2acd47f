"""What a project has lying about: unmerged runs, unpushed commits, disk and changes to check."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from loopwright.app.deliver.unclaimed_work import is_merged
from loopwright.app.project import Project
from loopwright.core.state import Run
from loopwright.git.disk import disk_use
from loopwright.project.dotenv import new_variables
from loopwright.store.runs import RunLog


class Overview(NamedTuple):
    unmerged: list[Run]
    # By branch, and by run.
    unpushed: dict[str, int]
    disk: dict[str, int]
    to_check: list[str]


def overview(project: Project) -> Overview:
    repo = project.repo
    logs = [project.store.open(name) for name in project.names()]
    with_work = runs_with_work(logs)
    unmerged = [run for run in with_work if not run.delivery.cleaned and not _is_in(project, run)]
    ours = {log.state.ref for log in logs}
    unpushed = {}
    for ref in set(repo.refs("refs/heads")) - ours if repo.settings(r"^remote\..*\.url$") else ():
        if ahead := int(repo.git("rev-list", "--count", ref, "--not", "--remotes")):
            unpushed[ref.removeprefix("refs/heads/")] = ahead
    disk = {log.state.name: disk_use(log.folder) for log in logs}
    return Overview(
        unmerged, dict(sorted(unpushed.items())), disk, changes_to_check(project, with_work)
    )


def runs_with_work(logs: Iterable[RunLog]) -> list[Run]:
    runs = (log.state for log in logs if not log.state.settings.in_place)
    return [run for run in runs if run.head != run.created.base]


def changes_to_check(project: Project, runs: list[Run]) -> list[str]:
    changes = {run.settings.change for run in runs if run.settings.change and _is_in(project, run)}
    return sorted(
        {Path(change).name for change in changes if (project.repo.root / change).is_dir()}
    )


def _is_in(project: Project, run: Run) -> bool:
    """Its own pull request's branch on the remote is no merge."""
    if run.delivery.merged:
        return True
    repo = project.repo
    return bool(repo.resolve(run.head)) and is_merged(repo, run, run.head, pushed_counts=False)


def variables_left(project: Project, log: RunLog) -> dict[str, list[str]]:
    """Return, by `.env` file of the run's worktrees, the names that the checkout's lacks."""
    checkout = project.repo_of(log).root
    found = {}
    for tree in (*log.folder.glob("trees/piece-*"), *log.folder.glob("left/*")):
        for top, folders, names in os.walk(tree) if tree.suffix != ".own" else ():
            folders[:] = set(folders) - {"node_modules", ".venv", ".git"}
            for file in (Path(top, name) for name in names):
                if new := new_variables(file, checkout / file.relative_to(tree)):
                    found[str(file.relative_to(tree))] = new
    return found
