"""A builder's turn, on whichever machine it is taken. It needs no run's log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from loopwright.agents import registry
from loopwright.agents.base import Trouble
from loopwright.agents.result_file import BuilderResult, builder_result
from loopwright.checks.check import require_checks_programs
from loopwright.checks.runner import LocalChecker
from loopwright.core.events import Denial
from loopwright.core.plan import Criterion
from loopwright.core.settings import AgentSpec
from loopwright.engine.agent_process import (
    AgentProcess,
    AgentTask,
    Tell,
    cannot_work,
    result_file_in,
    scrub,
    succeeded,
)
from loopwright.engine.self_test import require_able
from loopwright.formats.text import escape_invalid_utf8
from loopwright.project.missing_program import require_programs
from loopwright.workspace.config import CancelToken, WorkspaceConfig
from loopwright.workspace.services import ServiceFailed, Services, agents_services
from loopwright.workspace.site import Site
from loopwright.workspace.workspace import Workspace


class AgentOutcome(NamedTuple):
    """What happened in a turn."""

    # How it ended, to follow "the builder"; or for one that cannot work, the whole error.
    how: str
    trouble: Trouble | None = None
    done: bool = False
    timed_out: bool = False
    interrupted: bool = False
    progressed: bool = False
    result: BuilderResult = BuilderResult()
    said: str = ""
    last_output: str = ""
    denials: tuple[str, ...] = ()
    reopen: str = ""
    refused: str = ""
    # Why the snapshot does not hold all that the builder meant to leave.
    fault: str = ""
    # How a service failed, before the turn or during it.
    service_fault: str = ""
    denied: tuple[Denial, ...] = ()
    reached_its_cost: bool = False


def require_tools(
    workspace_config: WorkspaceConfig,
    spec: AgentSpec,
    bar: Sequence[Criterion],
    site: Site,
    head: str,
) -> None:
    """Refuse to start if the agent's or a check's program is missing, before money is spent."""
    env = site.env()
    registry.require_installed(registry.load(spec), env)
    require_able(workspace_config, spec, "builder")
    require_programs(spec.command, env, site.path, "the agent")
    # Once the work has changed the set-up, a missing program may be the builder's to restore.
    is_set_up = not workspace_config.setup or (
        isinstance(site, Workspace) and not site.is_stale(head)
    )
    for criterion in bar if workspace_config.has_manifest and is_set_up else ():
        require_checks_programs(site, criterion)


@contextmanager
def builders_services(
    site: Site, spec: AgentSpec, checker: LocalChecker | None, halt: CancelToken
) -> Iterator[Services]:
    """Give `checker` if the tree holds work, which may be what keeps a service from starting."""
    with agents_services(site, spec) as services:
        try:
            services.start(halt)
        except ServiceFailed:
            if checker is None:
                raise
            # If the base's start, the builder is the one to mend it.
            checker.require_services((), halt)
        yield services


def take_turn(
    workspace_config: WorkspaceConfig,
    turn: AgentTask,
    folder: Path,
    services: Services,
    halt: CancelToken,
    tell: Tell,
) -> AgentOutcome:
    agent_process = AgentProcess(workspace_config, turn, halt, tell)
    log = folder / "agent.log"
    agent = agent_process.agent
    command = agent_process.command(folder, services)
    ended = agent_process.run(command, log)
    result = builder_result(result_file_in(folder))
    scrub(workspace_config, result_file_in(folder))
    if not agent.structured:
        agent_process.charge(result.usage)
    with log.open("a", encoding="utf-8") as file:
        file.writelines(
            f"loop: {escape_invalid_utf8(t)}\n" for t in (result.fault, agent_process.refused) if t
        )
    trouble = agent_process.trouble(ended)
    timed_out = ended.cut in ("timeout", "idle")
    if trouble and not timed_out:
        unready = trouble.hindrance == "unready"
        how = str(cannot_work(agent, trouble)) if unready else f"failed: {trouble.detail}"
    else:
        how = "ended without a final result" if ended.ok else ended.describe(command)
    return AgentOutcome(
        how,
        trouble,
        done=succeeded(agent, ended),
        timed_out=timed_out,
        interrupted=ended.cut == "halted" and halt() and not halt.over_budget,
        progressed=bool(agent_process.spent.tokens),
        result=result,
        said=agent.last_message if agent.structured else agent_process.last_output,
        last_output=agent_process.last_output,
        denials=tuple(agent.denials),
        reopen=agent.reopen,
        refused=agent_process.refused,
        service_fault=services.fault,
        denied=tuple(agent.denied),
        reached_its_cost=agent_process.has_reached_its_cost,
    )
