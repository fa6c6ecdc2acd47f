"""A run on a sample project, through the real engine. Only the agent is scripted."""

import shlex
import sys
import tempfile
from pathlib import Path

from msgspec.structs import replace

from loopwright.app.demo import sample
from loopwright.app.project import Project
from loopwright.app.run.create import Started, record
from loopwright.app.run.sandbox_and_workers import sandbox_for
from loopwright.core import plan as p
from loopwright.core.events import DraftRequested, Event, PlanProposed, PlanRatified
from loopwright.core.settings import AgentSpec, Settings
from loopwright.git.repo import Repo
from loopwright.project.config import Config
from loopwright.store.home import home, make


def start_demo(*, as_team: bool = False) -> Started:
    """Create the demo's run. It reads no config, so that it is the same for everyone."""
    folder = Path(tempfile.mkdtemp(prefix="shop-", dir=make(home() / "demo")))
    files = sample.FILES | (sample.TEAM_FILES if as_team else {})
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    repo = Repo.create(folder)
    repo.git("add", "--force", "--", *files)
    repo.git("update-ref", "HEAD", repo.commit(repo.git("write-tree"), None, "A small shop"))

    python = shlex.quote(sys.executable)
    agent = AgentSpec(
        "scripted agent (no model)", f"{python} -P -m {__name__}.{'team' if as_team else 'builder'}"
    )
    tests = p.Criterion("tests", f"{python} -m unittest")
    settings = (
        Settings(builder=agent, critic=agent, lead=agent, split=True)
        if as_team
        else Settings(builder=agent)
    )
    settings = replace(settings, sandbox=sandbox_for("", Config()))
    events: list[Event] = [
        PlanProposed(1, p.Plan(sample.GOAL, p.Sections(p.Criteria((tests,))))),
        PlanRatified(1),
    ]
    if as_team:
        events = [DraftRequested("Draft the first revision.", p.Plan(sample.TEAM_GOAL))]
    project = Project(repo)
    log, _ = record(project, "demo", settings, events, named=True)
    remark = f"This is a demo in {folder}. Its agent is a script: no account, no network, no cost."
    return Started(project, log, [remark])
