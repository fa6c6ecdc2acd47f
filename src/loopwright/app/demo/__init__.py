"""A run on a sample project, through the real engine. Only the agent is scripted."""

import shlex
import sys
import tempfile
from collections.abc import Mapping, Sequence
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

_PYTHON = shlex.quote(sys.executable)
_TESTS = p.Criterion("tests", f"{_PYTHON} -m unittest")


def start_demo() -> Started:
    plan = p.Plan(sample.GOAL, p.Sections(p.Criteria((_TESTS,))))
    return _start(sample.FILES, Settings(builder=_scripted("builder")), _ratified(plan))


def start_team_demo() -> Started:
    agent = _scripted("team")
    settings = Settings(builder=agent, critic=agent, lead=agent, split=True)
    draft = DraftRequested("Draft the first revision.", p.Plan(sample.TEAM_GOAL))
    return _start(sample.FILES | sample.TEAM_FILES, settings, [draft])


def start_optimize_demo() -> Started:
    """It has three attempts: a gain, a loss and a cheat."""
    time = p.Criterion("time", f"{_PYTHON} bench.py", metric=p.Metric("minimize"))
    sections = p.Sections(p.Criteria((_TESTS, time)), p.Budget(max_attempts_per_piece=3))
    plan = p.Plan(sample.OPTIMIZE_GOAL, sections)
    return _start(sample.OPTIMIZE_FILES, Settings(builder=_scripted("optimizer")), _ratified(plan))


def _scripted(module: str) -> AgentSpec:
    return AgentSpec("scripted agent (no model)", f"{_PYTHON} -P -m {__name__}.{module}")


def _ratified(plan: p.Plan) -> list[Event]:
    return [PlanProposed(1, plan), PlanRatified(1)]


def _start(files: Mapping[str, str], settings: Settings, events: Sequence[Event]) -> Started:
    """Create the demo's run. It reads no config, so that it is the same for everyone."""
    folder = Path(tempfile.mkdtemp(prefix="shop-", dir=make(home() / "demo")))
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8")
    repo = Repo.create(folder)
    repo.git("add", "--force", "--", *files)
    repo.git("update-ref", "HEAD", repo.commit(repo.git("write-tree"), None, "A small shop"))

    settings = replace(settings, sandbox=sandbox_for("", Config()))
    project = Project(repo)
    log, _ = record(project, "demo", settings, events, named=True)
    remark = f"This is a demo in {folder}. Its agent is a script: no account, no network, no cost."
    return Started(project, log, [remark])
