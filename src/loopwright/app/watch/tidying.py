"""What a project has lying about: unmerged runs, unpushed commits, disk, and changes to check."""

import os
import shutil
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.app.deliver.claims import is_merged
from loopwright.app.project import Project
from loopwright.core.errors import LoopError, Unready, need
from loopwright.core.state import Run
from loopwright.core.text import indent, last_lines, some
from loopwright.process.call import call
from loopwright.project.secrets import new_variables
from loopwright.store.runs import RunLog

_OPENSPEC_ENV = {"OPENSPEC_TELEMETRY": "0", "NO_COLOR": "1"}


class Overview(NamedTuple):
    unmerged: list[Run]
    # By branch, and by run.
    unpushed: dict[str, int]
    disk: dict[str, int]
    to_check: list[str]


def overview(project: Project) -> Overview:
    repo = project.repo
    logs = [project.store.open(name) for name in project.names()]
    with_work = _with_work(logs)
    unmerged = [run for run in with_work if not run.delivery.cleaned and not _is_in(project, run)]
    ours = {log.state.ref for log in logs}
    unpushed = {}
    for ref in set(repo.refs("refs/heads")) - ours if repo.settings(r"^remote\..*\.url$") else ():
        if ahead := int(repo.git("rev-list", "--count", ref, "--not", "--remotes")):
            unpushed[ref.removeprefix("refs/heads/")] = ahead
    disk = {log.state.name: _size(log.folder) for log in logs}
    return Overview(unmerged, dict(sorted(unpushed.items())), disk, _to_check(project, with_work))


def _with_work(logs: Iterable[RunLog]) -> list[Run]:
    runs = (log.state for log in logs if not log.state.settings.in_place)
    return [run for run in runs if run.head != run.created.base]


def _to_check(project: Project, runs: list[Run]) -> list[str]:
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


def _size(folder: Path) -> int:
    total = 0
    for top, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):
                total += os.lstat(f"{top}/{name}").st_blocks * 512
    return total


def variables_left(project: Project, log: RunLog) -> dict[str, list[str]]:
    """By `.env` file of the run's worktrees, the names that the checkout's own copy lacks."""
    checkout, found = project.repo_of(log).root, {}
    for tree in (*log.folder.glob("trees/piece-*"), *log.folder.glob("left/*")):
        for top, folders, names in os.walk(tree) if tree.suffix != ".own" else ():
            folders[:] = set(folders) - {"node_modules", ".venv", ".git"}
            for file in (Path(top, name) for name in names):
                if new := new_variables(file, checkout / file.relative_to(tree)):
                    found[str(file.relative_to(tree))] = new
    return found


def archive(project: Project, names: list[str]) -> None:
    ready = _to_check(project, _with_work(map(project.store.open, project.names())))
    listed = f"To check: {some(ready, 20) or 'none'}."
    for name in names:
        need(name in ready, f"{name!r} is no merged change that waits.", listed)
    for name in dict.fromkeys(names):
        openspec(project.repo.root, "archive", "--yes", "--", name)


def openspec(root: Path, *args: str) -> None:
    local = root / "node_modules" / ".bin" / "openspec"
    if not (program := str(local) if local.exists() else shutil.which("openspec")):
        raise Unready("openspec is not on PATH.", "Install it: npm install -g @fission-ai/openspec")
    reply = call([program, *args], root, os.environ | _OPENSPEC_ENV, timeout=120)
    if reply.code:
        said = indent(last_lines((reply.out + reply.err).decode(errors="replace")))
        raise LoopError(f"`openspec {args[0]}` failed:\n{said}")
