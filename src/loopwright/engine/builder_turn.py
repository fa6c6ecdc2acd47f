"""A builder's turn, on whichever machine it is taken. It needs no run's log."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from loopwright.agents import registry
from loopwright.agents.base import Trouble
from loopwright.agents.result_file import BuilderResult, builder_result
from loopwright.checks.check import require_programs
from loopwright.checks.runner import LocalChecker
from loopwright.core.plan import Criterion
from loopwright.core.settings import AgentSpec
from loopwright.engine.agent_process import (
    Conversation,
    Tell,
    Turn,
    cannot_work,
    result_file_in,
    scrub,
    succeeded,
)
from loopwright.formats.text import valid
from loopwright.project.missing_program import need_programs
from loopwright.workspace.config import Grounds, Halt
from loopwright.workspace.services import ServiceFailed, Services, agents_services
from loopwright.workspace.site import Site
from loopwright.workspace.workspace import Workspace


class Account(NamedTuple):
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


def need_tools(
    grounds: Grounds, spec: AgentSpec, bar: Sequence[Criterion], site: Site, head: str
) -> None:
    """No money is spent on work that could not be checked."""
    env = site.env()
    registry.need_installed(registry.load(spec), env)
    need_programs(spec.command, env, site.path, "the agent")
    # Once the work has changed the set-up, a missing program may be the builder's to restore.
    is_set_up = not grounds.setup or (isinstance(site, Workspace) and not site.is_stale(head))
    for criterion in bar if grounds.has_manifest and is_set_up else ():
        require_programs(site, criterion)


@contextmanager
def builders_services(
    site: Site, spec: AgentSpec, checker: LocalChecker | None, halt: Halt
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
    grounds: Grounds, turn: Turn, folder: Path, services: Services, halt: Halt, tell: Tell
) -> Account:
    conversation, log = Conversation(grounds, turn, halt, tell), folder / "agent.log"
    agent, command = conversation.agent, conversation.command(folder, services)
    ended = conversation.hold(command, log)
    result = builder_result(result_file_in(folder))
    scrub(grounds, result_file_in(folder))
    if not agent.structured:
        conversation.charge(result.usage)
    with log.open("a", encoding="utf-8") as file:
        file.writelines(f"loop: {valid(t)}\n" for t in (result.fault, conversation.refused) if t)
    trouble, timed_out = conversation.trouble(ended), ended.cut in ("timeout", "idle")
    if trouble and not timed_out:
        unready = trouble.hindrance == "unready"
        how = str(cannot_work(agent, trouble)) if unready else f"failed: {trouble.detail}"
    else:
        how = "ended without a final result" if ended.ok else ended.describe(command)
    return Account(
        how,
        trouble,
        done=succeeded(agent, ended),
        timed_out=timed_out,
        interrupted=ended.cut == "halted" and halt() and not halt.over_budget,
        progressed=bool(conversation.spent.tokens),
        result=result,
        said=agent.last_message if agent.structured else conversation.last_output,
        last_output=conversation.last_output,
        denials=tuple(agent.denials),
        reopen=agent.reopen,
        refused=conversation.refused,
        service_fault=services.fault,
    )
