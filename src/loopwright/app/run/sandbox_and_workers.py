"""Settle where a run's processes go: into which sandbox, and onto which machines."""

import os
from typing import cast, get_args

from msgspec.structs import replace

from loopwright.core.events import Event, RunResettled
from loopwright.core.settings import Sandbox, SandboxMode, Workers
from loopwright.core.state import Run
from loopwright.errors import require
from loopwright.git.repo import Repo
from loopwright.process.sandbox import why_unconfined
from loopwright.project.config import Config

HERE = "none"


def sandbox_for(flag: str, config: Config) -> Sandbox:
    configured = Sandbox(**{"mode": "auto", **config.sandbox})
    return replace(configured, mode=_mode(flag) or configured.mode)


def loosenings(config: Config) -> list[str]:
    """What the repository's own config takes away from the sandbox. That needs approval."""
    asked = {k: v for k, v in config.sandbox.items() if config.is_the_repos(f"sandbox.{k}")}
    found = ["without a sandbox"] if asked.get("mode") == "off" else []
    found += [f"able to {way} {path}" for way in ("write", "read") for path in asked.get(way, ())]
    return found


def require_remote(repo: Repo, workers: Workers) -> None:
    require(
        repo.git.maybe("config", f"remote.{workers.remote}.url") is not None,
        f"commits reach workers through a git remote, and there is none named {workers.remote}.",
        "Add one that all the machines can push to, or name another with --remote.",
    )


def change_placement(repo: Repo, run: Run, flag: str, workers: Workers | None) -> list[Event]:
    """Return the event for `resume`'s options, if they change anything."""
    before = run.settings
    sandbox = replace(before.sandbox, mode=_mode(flag) or before.sandbox.mode)
    chosen = None if workers and workers.address == HERE else workers or before.workers
    if chosen and not before.workers:
        require(not before.in_place, "a run in place cannot use workers.")
        require(
            not run.created.uncommitted,
            "the run began with uncommitted work, which workers would need pushed.",
            "Go on without --workers.",
        )
        require_remote(repo, chosen)
    if (sandbox, chosen) == (before.sandbox, before.workers):
        return []
    if not chosen:
        why_unconfined(sandbox.mode)  # raises if it is strict and cannot be had
    return [RunResettled(sandbox, chosen)]


def _mode(flag: str) -> SandboxMode | None:
    mode = flag or os.environ.get("LOOP_SANDBOX", "").strip().lower()
    require(
        mode in ("", *get_args(SandboxMode)),
        f"LOOP_SANDBOX is {mode!r}.",
        "Use auto, strict or off.",
    )
    return cast(SandboxMode, mode) if mode else None
