"""Fit a new run to its project: its base, its branch, and checks that nobody typed."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.app.decide.approval import Answers
from loopwright.app.start.place import Place
from loopwright.core.errors import Unready, need
from loopwright.core.plan import Criterion
from loopwright.core.text import valid
from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.project import config as configs
from loopwright.project.config import Config
from loopwright.project.detect import CHECKS, detect, unsafe_tests
from loopwright.project.detect.found import Found
from loopwright.project.environment import outside_agents
from loopwright.project.files import Files
from loopwright.project.programs import need_programs
from loopwright.project.python import activated

# Asks the person a question at the terminal.
Asker = Callable[[str], str]
_VAGUE = set(
    """a and app all better bit clean code codebase cleanup do everything faster fix good great
    improve it make more my nice nicer optimize optimise polish project please refactor repo some
    something stuff the things this tidy up work""".split()  # noqa: SIM905
)


class Fitted(NamedTuple):
    config: Config
    files: Files
    # Empty for the checkout as it is.
    base: str


def fit(place: Place, base: str, *, in_place: bool) -> Fitted:
    """The config comes from the base. A file that the base lacks comes from the checkout."""
    repo, remarks = place.repo, []
    config = None if base else configs.load(place.root)
    if (
        repo
        and config
        and config.base_branch
        and not in_place
        and not _is_on_a_fitting_branch(repo, config)
    ):
        wanted = config.base_branch
        base = next(
            filter(repo.resolve, (f"refs/heads/{wanted}", f"refs/remotes/origin/{wanted}")), ""
        )
        remarks.append(
            f"It starts from {wanted}, the project's base branch, and not from your checkout. "
            "--from HEAD overrides that."
            if base
            else f"There is no base branch {wanted}, so it starts from your checkout."
        )
    commit = repo.resolve(base) if repo and base else None
    files = Files(place.root, Tree(repo, commit) if repo and commit else None)
    config = configs.load(place.root, files) if commit or config is None else config
    return Fitted(replace(config, remarks=(*config.remarks, *remarks)), files, base)


def _is_on_a_fitting_branch(repo: Repo, config: Config) -> bool:
    return (branch := repo.branch()) == config.base_branch or fits(branch, config.fits)


def fits(branch: str, pattern: str) -> bool:
    parts = re.split(r"<[\w-]+>", pattern if "<" in pattern else f"{pattern}<id>")
    return bool(pattern and re.fullmatch(".+".join(map(re.escape, parts)), branch))


def take_fitting_branch(repo: Repo, config: Config, name: str) -> list[str]:
    """For a run in place. No file changes, as the new branch begins where HEAD is."""
    if not config.fits:
        return []
    if fits(current := repo.branch(), config.fits):
        return [f"You stay on {current}, which fits {config.fits}."]
    stem, taken = config.branch.replace("<id>", name), repo.refs("refs/heads")
    choices = (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3)))
    branch = next(choice for choice in choices if f"refs/heads/{choice}" not in taken)
    need(repo.is_valid_branch(branch), f"{branch!r} cannot name a branch.", "Mend branch_pattern.")
    if head := repo.resolve("HEAD"):
        repo.set_ref(f"refs/heads/{branch}", head, old="")
    repo.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    return [f"Your checkout is now on the new branch {branch}."]


def with_detected(config: Config, files: Files, subfolder: str = "", *, to_run: bool) -> Config:
    """Fill in what no file set. `to_run` leaves out what this machine need not or cannot run.

    If the root has no checks, those of the subfolder count, or of the nearest folder above it.
    """
    found, folder = detect(files), ""
    above = [subfolder, *map(str, Path(subfolder).parents[:-1])] if subfolder else []
    for candidate in above if not config.checks else ():
        if any(one.kind in CHECKS for one in found):
            break
        there = detect(files.under(candidate))
        if any(one.kind in CHECKS for one in there):
            # A workspace is installed from its root, for all of its packages.
            at_the_root = [one for one in found if one.kind == "setup"]
            found, folder = _from_the_root(there, candidate, at_the_root), candidate
    files = files.under(folder)
    sources, remarks = dict(config.sources), list(config.remarks)
    env = activated(outside_agents(), files.root)

    def starts(command: str) -> bool:
        try:
            need_programs(command, env, files.root, "the check")
        except Unready:
            return False
        return True

    checks = [one for one in found if one.kind in CHECKS and not config.checks]
    setups = [one for one in found if one.kind == "setup" and not config.setup]
    if to_run:  # a worktree sees the packages of the user's own Python
        ready = all(starts(one.command) for one in checks if one.kind == "tests")
        setups = [s for s in setups if checks and not s.done and not (ready and "pip" in s.command)]
    if not config.checks and all(one.kind != "tests" for one in checks):
        remarks += [
            f"`{one.command}` is left out, as it seems to watch, deploy or rewrite files. "
            "No tests run unless you name them with --check."
            for one in unsafe_tests(files)[:1]
        ]
    criteria: dict[str, Criterion] = {}
    for one in checks:
        if to_run and one.kind != "tests" and not (setups or config.setup or starts(one.command)):
            remarks.append(f"`{one.command}` is left out, as it is not installed.")
            continue
        name = one.kind if one.kind not in criteria else f"{one.kind}-{len(criteria) + 1}"
        criteria[name] = Criterion(name, one.command, source=one.source, dir=folder)
        sources[f"checks.{name}"] = f"detected in {one.source}"
    dev = [one for one in found if one.kind == "dev" and not config.dev][:1]
    sources |= {one.kind: f"detected in {one.source}" for one in (*setups, *dev)}
    return replace(
        config,
        checks=config.checks or tuple(criteria.values()),
        setup=config.setup or " && ".join(one.command for one in setups),
        dev=config.dev or "".join(one.command for one in dev),
        sources=sources,
        remarks=tuple(remarks),
    )


def _from_the_root(found: list[Found], folder: str, setups: list[Found]) -> list[Found]:
    """A check has a folder of its own. A set-up and a dev server start at the root."""
    installs_node = any(one.source == "package.json" for one in setups)
    moved = list(setups)
    for one in found:
        if one.kind == "setup" and one.source == "package.json" and installs_node:
            continue
        if one.kind in ("setup", "dev"):
            one = one._replace(command=f"(cd {shlex.quote(folder)} && {one.command})")
        moved.append(one._replace(source=f"{folder}/{one.source}"))
    return moved


def is_vague(goal: str) -> bool:
    """Only a goal that names nothing at all. A lead is then the one to judge it."""
    return _VAGUE.issuperset(re.findall(r"\w+", goal[:1000].lower()))


def with_companion(config: Config, answers: Answers, ask: Asker | None) -> Config:
    other = config.companion
    if other is None or other.path or other.url:
        return config
    if answers.companion is None and ask:
        question = (
            f"This is a {other.role}. Where is its other half? A path or a URL (Enter for none): "
        )
        answers.companion = valid(ask(question))
    if not (place := answers.companion):
        remark = "No companion is set. Give its `path` or `url` in docs/agents/topology.md."
        return replace(config, remarks=(*config.remarks, *[remark] * (place is None)))
    is_url = re.match(r"\w+://|[\w.-]+@", place)
    return replace(config, companion=replace(other, **{"url" if is_url else "path": place}))
