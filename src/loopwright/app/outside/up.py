"""Create a run for an outside lead in a checkout, or open it again."""

from pathlib import Path

from msgspec.structs import replace

from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.outside.push import reopen, settings_for
from loopwright.app.project import Project
from loopwright.app.run.create import Started, record
from loopwright.app.run.location import check_name, locate
from loopwright.app.trusted_commands import answers_in
from loopwright.core.outside.events import LoopInit
from loopwright.core.plan import Budget
from loopwright.errors import Refused
from loopwright.git.repo import Repo
from loopwright.project import config as configs
from loopwright.project.settings import commands_to_approve, settings_from


def open_run(folder: Path, name: str, agent: str, model: str) -> Started:
    check_name(name, "--loop")
    place = locate(folder)
    remarks = []
    if place.repo:
        refuse_own_agents(Project(place.repo), "up")
    config = configs.load(place.root)
    if place.repo is None:
        remarks.append(f"No repository tracked {place.root}, so it now has one (git init).")
    project = Project(place.repo or Repo.create(place.root))
    if not project.has(name):
        approved = answers_in(project.folder).commands
        settings = replace(
            settings_for(agent, model, settings_from(config)),
            unapproved=tuple(one for one in commands_to_approve(config) if one not in approved),
        )
        events = [LoopInit("", config.budget.over(Budget()))] if config.budget.named() else []
        try:
            remarks += record(project, name, settings, events, named=True)[1]
        except Refused:
            if not project.has(name):  # else another caller has just made it
                raise
    log = project.store.open(name)
    reopen(log, agent, model)
    return Started(project, log, remarks)
