"""A run on a sample project, through the real engine. Only the agent is scripted."""

import shlex
import sys
import tempfile
from pathlib import Path

from loopwright.app.demo import sample
from loopwright.app.project import Project
from loopwright.app.start import Started, record
from loopwright.core import plan as p
from loopwright.core.events import AgentSpec, Settings
from loopwright.git.repo import Repo
from loopwright.store.home import home, make


def start_demo() -> Started:
    """It reads no config, so that it is the same for everyone."""
    folder = Path(tempfile.mkdtemp(prefix="shop-", dir=make(home() / "demo")))
    for name, text in sample.FILES.items():
        (folder / name).write_text(text, encoding="utf-8")
    repo = Repo.create(folder)
    repo.git("add", "--force", "--", *sample.FILES)
    repo.git("update-ref", "HEAD", repo.commit(repo.git("write-tree"), None, "A small shop"))

    python = shlex.quote(sys.executable)
    builder = AgentSpec("scripted agent (no model)", f"{python} -P -m {__name__}.builder")
    tests = p.Criterion("tests", f"{python} -m unittest")
    plan = p.Plan(sample.GOAL, p.Sections(p.Criteria((tests,))))
    project = Project(repo)
    log, _ = record(project, plan, Settings(builder), "demo")
    remark = f"This is a demo in {folder}. Its agent is a script: no account, no network, no cost."
    return Started(project, log, [remark])
