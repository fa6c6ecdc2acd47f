"""What the sandbox adds to one process: its walls, its view of the checkout, and bubblewrap."""

import os
import sys
from functools import partial

from harness import SCALE, medians, scratch, verdict

from loopwright.core.settings import Sandbox, Settings
from loopwright.git.repo import Repo
from loopwright.process.run import watch
from loopwright.workspace.config import WorkspaceConfig
from loopwright.workspace.workspace import Workspace


def one_process(workspace_config: WorkspaceConfig, space: Workspace) -> None:
    command = space.confined(space.command("true", space.env(), 60))
    if not watch(command, lambda: False, sys.stderr.buffer.write).ok:
        sys.exit("the process failed")


if __name__ == "__main__":
    with scratch() as project:
        project.fill(200 * SCALE)
        os.environ.update(project.env)
        repo, jobs = Repo.find(project.root), []
        for mode in ("strict", "off"):
            folder, settings = project.root.parent / "state" / mode, Settings(sandbox=Sandbox(mode))
            workspace_config = WorkspaceConfig(repo, folder, repo.resolve("HEAD"), settings, "")
            (space := Workspace(workspace_config, mode)).create(workspace_config.base)
            jobs.append(partial(one_process, workspace_config, space))
        inside, outside = medians(61, *jobs)
    detail = f"{inside / outside:.1f}x: {inside * 1e3:.0f} ms against {outside * 1e3:.0f} ms"
    sys.exit(not verdict("the sandbox adds", (inside - outside) * 1e3, 50, " ms", detail))
