"""Look for what would stop a run, before it does. Nothing is changed."""

import os
import re
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from loopwright.agents import registry
from loopwright.app.project import Project
from loopwright.app.run import choose_agents
from loopwright.app.run.location import locate
from loopwright.app.run.sandbox_and_workers import sandbox_for
from loopwright.core.settings import AgentSpec, Settings
from loopwright.errors import LoopError
from loopwright.formats.text import join_truncated
from loopwright.git.call import Git
from loopwright.git.repo import MIN_VERSION, Repo
from loopwright.git.snapshot import checkout_submodules
from loopwright.process import loopback
from loopwright.process.sandbox import remedy, why_unconfined
from loopwright.project import config as configs
from loopwright.project.environment import outside_agents
from loopwright.project.missing_program import require_programs
from loopwright.project.python import activated
from loopwright.store.home import home
from loopwright.views import isolation
from loopwright.workspace.config import why_shared_loopback


class Diagnosis(NamedTuple):
    subject: str
    status: Literal["ok", "warning", "problem"]
    detail: str


def examine(folder: Path) -> Iterator[Diagnosis]:
    exams: dict[str, Callable[[], Iterator[Diagnosis]]] = {
        "git": _git,
        "store": _store,
        "repository": partial(_repository, folder),
        "config": partial(_config, folder),
        "sandbox": partial(_sandbox, folder),
        "agent": partial(_agents, folder),
    }
    for subject, exam in exams.items():
        try:
            yield from exam()
        except (LoopError, OSError) as error:
            yield Diagnosis(subject, "problem", str(error))


def _git() -> Iterator[Diagnosis]:
    said = Git(Path("/"))("version")
    if tuple(map(int, re.findall(r"\d+", said)[:2])) < MIN_VERSION:
        yield Diagnosis(
            "git", "problem", "{} is too old. Install {}.{}+.".format(said, *MIN_VERSION)
        )
    else:
        yield Diagnosis("git", "ok", said)
    if sys.platform != "linux":
        yield Diagnosis(
            "processes", "warning", "strays are ended by process group and marker only."
        )


def _store() -> Iterator[Diagnosis]:
    nearest = next(place for place in (home(), *home().parents) if place.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        yield Diagnosis("store", "problem", f"cannot write {home()}. Set LOOP_HOME elsewhere.")
    elif " " in str(home()):
        yield Diagnosis("store", "warning", f"{home()} has a space, which breaks some build tools.")
    else:
        yield Diagnosis("store", "ok", str(home()))


def _repository(folder: Path) -> Iterator[Diagnosis]:
    repo = Repo.find(folder)
    if repo and folder != repo.root and not repo.tracks(folder):
        repo = None
    if repo is None:
        yield Diagnosis("repository", "warning", f"none tracks {folder}. A run would create one.")
        return
    Project(repo).names()  # raises if the store is damaged, or too new
    yield Diagnosis("repository", "ok", str(repo.root))
    for detail in _quirks(repo):
        yield Diagnosis("repository", "warning", detail)


def _quirks(repo: Repo) -> Iterator[str]:
    settings = dict(repo.settings(r"^(core\.(ignorecase|symlinks|sparsecheckout)|filter\..*)$"))
    if operation := repo.unfinished():
        yield f"a {operation} is unfinished. Finish it, or start --from a commit."
    if repo.resolve("HEAD") is None:
        yield "it has no commit yet. A run starts from a snapshot of the files."
    elif repo.git.maybe("symbolic-ref", "-q", "HEAD") is None:
        yield "HEAD is detached. A run starts from that commit."
    if (repo.common_dir / "shallow").exists():
        yield "it is a shallow clone, so a check that reads history will see little."
    if empty := [path for path in checkout_submodules(repo) if not repo.submodule(path)]:
        names = join_truncated(empty)
        yield f"the checkout lacks the submodules {names}, so worktrees lack them too."
    attributes = repo.root / ".gitattributes"
    uses_lfs = attributes.is_file() and b"filter=lfs" in attributes.read_bytes()
    if uses_lfs and not settings.keys() & {"filter.lfs.clean", "filter.lfs.process"}:
        yield "it uses Git LFS, which is not set up: large files would be committed whole."
    if settings.get("core.ignorecase") == "true":
        yield "the disk ignores letter case, so git misses a rename that changes only that."
    if settings.get("core.symlinks") == "false":
        yield "links are checked out as plain files."
    if settings.get("core.sparsecheckout") == "true":
        yield "the checkout is sparse, and so are builders' worktrees. Checks get every file."


def _config(folder: Path) -> Iterator[Diagnosis]:
    root = _root(folder)
    config = configs.load(root)
    if not config.checks:
        yield Diagnosis(
            "checks", "warning", "none are set. `loop config` shows any that are detected."
        )
    env = activated(outside_agents(), root)
    for criterion in config.checks:
        try:
            there = root / criterion.dir
            require_programs(criterion.command, activated(env, there), there, "the check")
            yield Diagnosis("checks", "ok", f"{criterion.id}: {criterion.command_from_root}")
        except LoopError as error:
            yield Diagnosis("checks", "warning" if config.setup else "problem", str(error))


def _usable_config(folder: Path) -> configs.Config:
    try:
        return configs.load(_root(folder))
    except LoopError:
        return configs.Config()  # what is wrong with it has been said


def _sandbox(folder: Path) -> Iterator[Diagnosis]:
    sandbox = sandbox_for("", _usable_config(folder))
    is_wanted = sandbox.mode != "off"
    if fault := why_unconfined(sandbox.mode):
        advice = f" {remedy()}" if is_wanted else ""
        reach = f"{fault}. Agents can reach all that you can.{advice}"
        yield Diagnosis("sandbox", "warning", f"{reach} {isolation.NO_SANDBOX}")
    else:
        yield Diagnosis("sandbox", "ok", "bubblewrap confines agents, checks and set-up")
    if why := why_shared_loopback(Settings(sandbox=sandbox)):
        advice = f" {loopback.remedy()}" if is_wanted else ""
        yield Diagnosis("loopback", "warning", isolation.shared_loopback(why) + advice)
    else:
        yield Diagnosis("loopback", "ok", "each tree's checks have a loopback of their own")


def _agents(folder: Path) -> Iterator[Diagnosis]:
    chosen = choose_agents.named_builder("", "", "", _usable_config(folder))
    found = choose_agents.obstacles()
    for name, obstacle in found.items():
        if obstacle is None:
            billing = registry.load(AgentSpec(name)).billing(outside_agents())
            yield Diagnosis(name, "ok", f"ready, billed to {billing}" if billing else "ready")
        else:
            yield Diagnosis(
                name, "problem" if chosen and chosen.name == name else "warning", obstacle
            )
    if chosen and chosen.command:
        require_programs(chosen.command, outside_agents(), folder, "the agent")
        yield Diagnosis("agent", "ok", chosen.command)
    elif not chosen and all(found.values()):
        yield Diagnosis("agent", "problem", "none is ready. Set one up, or use --agent-cmd.")


def _root(folder: Path) -> Path:
    try:
        return locate(folder).root
    except LoopError:
        return folder
