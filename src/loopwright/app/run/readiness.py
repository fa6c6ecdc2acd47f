"""Ask whether an agent can work in a project, before there is a run."""

from collections.abc import Collection

from msgspec.structs import replace

from loopwright.agents import registry
from loopwright.app.run.location import Place
from loopwright.app.run.sandbox_and_workers import loosenings
from loopwright.core.settings import AgentSpec, Sandbox
from loopwright.engine.self_test import require_able
from loopwright.errors import Unready
from loopwright.git.repo import Repo
from loopwright.project.config import Config
from loopwright.project.environment import outside_agents
from loopwright.project.settings import (
    commands_to_approve,
    options_to_approve,
    settings_from,
    without_the_repos,
)
from loopwright.store.home import home
from loopwright.workspace.config import WorkspaceConfig


class Readiness(WorkspaceConfig):
    """The checkout, as a run's agents would find it."""

    def __init__(
        self, place: Place, base: str, config: Config, sandbox: Sandbox, approved: Collection[str]
    ) -> None:
        """The repository's own settings have a part in it only if they are all `approved`."""
        registry.check_options(settings_from(config).agent_options)
        theirs = [*commands_to_approve(config), *options_to_approve(config), *loosenings(config)]
        self.lacks_approval = any(setting not in approved for setting in theirs)
        if self.lacks_approval:
            config = without_the_repos(config)
            sandbox = replace(sandbox, write=(), read=()) if loosenings(config) else sandbox
        settings = replace(settings_from(config), sandbox=sandbox)
        repo = place.repo or Repo(place.root, place.root / ".git", place.root / ".git")
        commit = place.repo.resolve(base or "HEAD") if place.repo else None
        super().__init__(repo, home() / "self-test", commit or "", settings, "")
        if not place.repo:
            self.users_env = outside_agents()

    def choose_builder(self, builder: AgentSpec) -> None:
        self.settings = replace(self.settings, builder=builder)
        self.require(builder, "builder")

    def require(self, spec: AgentSpec, role: str) -> None:
        # What awaits approval may be just what it needs. The engine asks again after that.
        if not self.lacks_approval:
            require_able(self, spec, role)

    def can_be(self, role: str, name: str) -> bool:
        try:
            self.require(AgentSpec(name), role)
        except Unready:
            return False
        return True
