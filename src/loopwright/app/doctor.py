"""Look for what would stop a run, before it does. No model is called."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from loopwright.agents import registry
from loopwright.app import trusted_commands
from loopwright.app.project import Project
from loopwright.app.run import choose_agents
from loopwright.app.run.location import Place, locate
from loopwright.app.run.readiness import Readiness
from loopwright.app.run.sandbox_and_workers import sandbox_for
from loopwright.core.plan import Budget
from loopwright.core.settings import AgentSpec, Settings
from loopwright.engine.self_test import too_old, try_thoroughly
from loopwright.errors import LoopError
from loopwright.formats.amounts import show_bytes
from loopwright.formats.text import join_truncated
from loopwright.git.call import Git
from loopwright.git.disk import disk_use
from loopwright.git.repo import MIN_VERSION, Repo
from loopwright.git.snapshot import checkout_submodules
from loopwright.process import loopback_support
from loopwright.process.sandbox import remedy, why_unconfined
from loopwright.project import config as configs
from loopwright.project.environment import outside_agents
from loopwright.project.missing_program import require_programs
from loopwright.project.python import activated
from loopwright.store.home import home
from loopwright.views import isolation
from loopwright.views.plan import budget_text
from loopwright.workspace.config import why_shared_loopback
from loopwright.workspace.site import CheckoutSite

LOW_DISK = 2 << 30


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
        "budget": partial(_budget, folder),
        "disk": _disk,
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
    nearest = _nearest_to_home()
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
    root = _place(folder).root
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
        return configs.load(_place(folder).root)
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
        advice = f" {loopback_support.remedy()}" if is_wanted else ""
        yield Diagnosis("loopback", "warning", isolation.shared_loopback(why) + advice)
    else:
        yield Diagnosis("loopback", "ok", "each tree's checks have a loopback of their own")


def _agents(folder: Path) -> Iterator[Diagnosis]:
    config = _usable_config(folder)
    place = _place(folder)
    builder = choose_agents.named_builder("", "", "", config)
    critic = choose_agents.named_role("critic", "", "", "", config.critic)
    chosen = {one.name: one for spec in (critic, builder) if spec for one in spec.choices}
    approved = set[str]()
    if place.repo:
        approved = trusted_commands.answers_in(Project(place.repo).folder).commands
    readiness = Readiness(place, "", config, sandbox_for("", config), approved)
    specs = {name: AgentSpec(name) for name in registry.names()} | chosen
    is_acp_the_repos = any(
        config.is_the_repos(key) and "acp:" in value.lower() and value not in approved
        for key, value in (("agent", config.agent), ("critic", config.critic))
    )
    if is_acp_the_repos:
        del specs["acp"]
    if readiness.lacks_approval or is_acp_the_repos:
        detail = "the repository's own settings are not approved yet, so they were not tried."
        yield Diagnosis("agent", "warning", detail)
    named = [spec for spec in specs.values() if not spec.command]
    with ThreadPoolExecutor() as threads:
        found = list(threads.map(partial(_tried, readiness), named))
    for diagnosis in found:
        is_spare = diagnosis.status == "problem" and diagnosis.subject not in chosen
        yield diagnosis._replace(status="warning") if is_spare else diagnosis
    if builder and builder.command:
        require_programs(builder.command, outside_agents(), folder, "the agent")
        yield Diagnosis("agent", "ok", builder.command)
    elif not builder and all(diagnosis.status == "problem" for diagnosis in found):
        yield Diagnosis("agent", "problem", "none is ready. Set one up, or use --agent-cmd.")


def _tried(readiness: Readiness, spec: AgentSpec) -> Diagnosis:
    """Start the agent as a run would."""
    try:
        agent = registry.load(spec, readiness.agent_files)
        env = CheckoutSite(readiness, readiness.repo.root).env()
        # A login that a command can tell of is tried in the sandbox, below.
        is_tried_there = registry.is_installed(agent, env) and agent.login_command(env)
        if not is_tried_there and (obstacle := registry.obstacle(agent, env)):
            return Diagnosis(spec.name, "problem", obstacle)
        version = try_thoroughly(readiness, spec)
    except (LoopError, OSError) as error:
        return Diagnosis(spec.name, "problem", str(error))
    parts = ["ready"]
    if billing := agent.billing(env):
        parts.append(f"billed to {billing}")
    if version:
        parts.append(f"version {version}")
    if not agent.reports_cost:
        parts.append("reports no cost")
    if advice := too_old(agent, version):
        return Diagnosis(spec.name, "warning", f"{', '.join(parts)}. {advice}")
    return Diagnosis(spec.name, "ok", ", ".join(parts))


def _budget(folder: Path) -> Iterator[Diagnosis]:
    budget = _usable_config(folder).budget.over(Budget())
    limits = f"a run stops at {budget_text(budget)}"
    if budget.max_cost_usd:
        yield Diagnosis("budget", "ok", limits)
    else:
        advice = 'Give --max-cost, or set cost = "$5" under [budget].'
        yield Diagnosis("budget", "warning", f"{limits}. {advice}")


def _disk() -> Iterator[Diagnosis]:
    used = disk_use(home())
    free = shutil.disk_usage(_nearest_to_home()).free
    detail = f"the store takes {show_bytes(used)}, and {show_bytes(free)} is free"
    if free < LOW_DISK or used > free:
        yield Diagnosis("disk", "warning", f"{detail}. `loop clean` frees a run's worktrees.")
    else:
        yield Diagnosis("disk", "ok", detail)


def _nearest_to_home() -> Path:
    return next(place for place in (home(), *home().parents) if place.exists())


def _place(folder: Path) -> Place:
    try:
        return locate(folder)
    except LoopError:
        return Place(folder, None)
