"""Fill a config in with the checks, set-up and dev server that were detected."""

import shlex
from pathlib import Path

from msgspec.structs import replace

from loopwright.core.plan import Criterion
from loopwright.errors import Unready
from loopwright.project.config import Config
from loopwright.project.detect import CHECKS, detect, unsafe_tests
from loopwright.project.detect.found import Found
from loopwright.project.environment import outside_agents
from loopwright.project.files import ProjectFiles
from loopwright.project.missing_program import require_programs
from loopwright.project.python import activated


def with_detected(
    config: Config, files: ProjectFiles, subfolder: str = "", *, to_run: bool
) -> Config:
    """Fill in what no file set. `to_run` leaves out what this machine need not or cannot run.

    If the root has no checks, those of the subfolder count, or of the nearest folder above it.
    """
    found, folder = _detect_nearest(files, "" if config.checks else subfolder)
    files = files.under(folder)
    sources = dict(config.sources)
    remarks = list(config.remarks)
    env = activated(outside_agents(), files.root)

    def starts(command: str) -> bool:
        try:
            require_programs(command, env, files.root, "the check")
        except Unready:
            return False
        return True

    def will_start(check: Found) -> bool:
        if check.unlocked_program and not config.setup:
            return starts(check.unlocked_program)
        return bool(setups or config.setup) or starts(check.command)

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
        if to_run and one.kind != "tests" and not will_start(one):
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


def _detect_nearest(files: ProjectFiles, subfolder: str) -> tuple[list[Found], str]:
    """Return what is detected, and the folder that its checks run in."""
    at_the_root = detect(files)
    if not subfolder or _has_checks(at_the_root):
        return at_the_root, ""
    for folder in [subfolder, *map(str, Path(subfolder).parents[:-1])]:
        there = detect(files.under(folder))
        if _has_checks(there):
            # A workspace is installed from its root, for all of its packages.
            setups = [one for one in at_the_root if one.kind == "setup"]
            return _from_the_root(there, folder, setups), folder
    return at_the_root, ""


def _has_checks(found: list[Found]) -> bool:
    return any(one.kind in CHECKS for one in found)


def _from_the_root(found: list[Found], folder: str, setups: list[Found]) -> list[Found]:
    """Make a folder's set-up and dev server start at the root. A check has its own folder."""
    installs_node = any(one.source == "package.json" for one in setups)
    moved = list(setups)
    for one in found:
        if one.kind == "setup" and one.source == "package.json" and installs_node:
            continue
        if one.kind in ("setup", "dev"):
            one = one._replace(command=f"(cd {shlex.quote(folder)} && {one.command})")
        moved.append(one._replace(source=f"{folder}/{one.source}"))
    return moved
