"""Archive merged OpenSpec changes, with the `openspec` program."""

import os
import shutil
from pathlib import Path

from loopwright.app.overview import changes_to_check, runs_with_work
from loopwright.app.project import Project
from loopwright.errors import LoopError, Unready, require
from loopwright.formats.text import indent, join_truncated, last_lines
from loopwright.process.call import call

_OPENSPEC_ENV = {"OPENSPEC_TELEMETRY": "0", "NO_COLOR": "1"}


def archive(project: Project, names: list[str]) -> None:
    ready = changes_to_check(project, runs_with_work(map(project.store.open, project.names())))
    listed = f"To check: {join_truncated(ready, 20) or 'none'}."
    for name in names:
        require(name in ready, f"{name!r} is no merged change that waits.", listed)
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
