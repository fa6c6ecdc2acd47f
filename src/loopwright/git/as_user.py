"""Run git as the user would, for the few calls that they asked for by name."""

import math
import os
from collections.abc import Callable
from pathlib import Path

from loopwright.git.call import without_repo_variables
from loopwright.git.repo import Repo
from loopwright.process.call import Reply
from loopwright.process.run import Command, watch


def run_as_user(
    repo: Repo,
    *args: str,
    folder: Path | None = None,
    halted: Callable[[], bool] = lambda: False,
    timeout: float = math.inf,
) -> Reply:
    """Run git with the user's hooks and none of our settings. No hook outlives this process."""
    argv = ["git", "--no-pager", "-c", f"core.hooksPath={repo.hooks}", *args]
    env = without_repo_variables(os.environ) | {"GIT_TERMINAL_PROMPT": "0"}
    out = bytearray()
    err = bytearray()
    command = Command(argv, folder or repo.root, env, repo.git_dir, timeout)
    ended = watch(command, halted, out.extend, err.extend)
    if ended.cut:
        err.extend(f"\ngit {ended.describe(command)}".encode())
    return Reply(0 if ended.ok else ended.code or 1, bytes(out), bytes(err))
