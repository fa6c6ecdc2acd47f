"""Ask a lead or a critic: a fresh process in a throwaway tree, whose answer must be valid."""

import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from loopwright.agents import registry
from loopwright.agents.base import Agent, Json, Trouble
from loopwright.agents.prompts.sections import document
from loopwright.agents.result_file import answer_of, usage_in
from loopwright.core import events as e
from loopwright.core.admit import TooLate
from loopwright.core.gates import OUTAGE_RETRIES
from loopwright.core.settings import AgentSpec
from loopwright.engine.agent_process import (
    AgentProcess,
    AgentTask,
    cannot_work,
    scrub,
    succeeded,
    wait_until,
)
from loopwright.engine.context import Context
from loopwright.engine.prompt_context import briefing
from loopwright.engine.self_test import require_able
from loopwright.errors import Refused
from loopwright.formats.text import one_line
from loopwright.process.run import Command
from loopwright.workspace.config import CancelToken, Halted
from loopwright.workspace.run_setup import SetupFailed
from loopwright.workspace.services import ServiceFailed, Services, agents_services
from loopwright.workspace.tree_setup import set_up
from loopwright.workspace.workspace import Workspace

T = TypeVar("T")


class Question(NamedTuple):
    role: Literal["lead", "critic"]
    agent: AgentSpec
    piece_id: str
    commit: str
    prompt: str
    variables: dict[str, str]
    tries: int


class NoAnswer(Exception):
    """Its text says why, and reads on from "The critic"."""


def consult(
    context: Context, question: Question, read: Callable[[Json, Path, Path], T], halt: CancelToken
) -> T:
    """Ask an agent a question until its answer can be used.

    `read` gets the answer, the tree and the log folder. It raises Refused to have another.
    """
    prompt = question.prompt
    fault = ""
    for _ in range(question.tries):
        folder = context.log_folder(question.role, question.piece_id or "run")
        space = Workspace(context, f"{question.role}-{folder.name}")
        try:
            _furnish(context, space, question, halt)
            with agents_services(space, question.agent) as services:
                if question.role == "critic":
                    with suppress(ServiceFailed):  # it can still read the work
                        services.start(halt)
                answer = _ask(context, question._replace(prompt=prompt), services, folder, halt)
            return read(answer, space.path, folder)
        except (Refused, ValueError) as error:
            if isinstance(error, TooLate):
                raise
            fault = one_line(str(error), 500)
            prompt = f"{question.prompt}\n# Your last answer was refused\n\n{fault}\n"
        finally:
            space.remove()
    raise NoAnswer(f"gave no valid answer in {question.tries} tries: {fault.rstrip('.')}")


def _furnish(context: Context, space: Workspace, question: Question, halt: CancelToken) -> None:
    space.create(question.commit)
    if question.role == "critic":
        # The messages on the run's branch are its builders' own account.
        space.files.private.follow(context.run.ref, context.base)
        with suppress(SetupFailed):  # it can still read the work
            set_up(space, question.commit, halt)


def _ask(
    context: Context, question: Question, services: Services, folder: Path, halt: CancelToken
) -> Json:
    if halt():
        raise Halted
    run = context.run
    log = folder / "agent.log"
    where = (
        "Write it to the file named by $LOOP_RESULT_FILE."
        if question.agent.command
        else "Make it your whole final message."
    )
    told = briefing(context, question.role, context.run.piece(question.piece_id))
    prompt = document(f"{question.prompt}\n{where}", told.sections)
    spec = run.first_free(question.agent, time.time())
    lent = tuple(map(str, told.folders))
    cost = context.cost_for(spec)
    turn = AgentTask(question.role, question.piece_id, spec, prompt, question.variables, cost, lent)
    agent_process = AgentProcess(context, turn, halt, context.tell)
    registry.require_installed(agent := agent_process.agent, services.site.env())
    require_able(context, spec, question.role)
    command = agent_process.command(folder, services)
    context.log.append(
        e.AgentStarted(question.role, agent.spec.name, question.piece_id, context.log_name(log))
    )
    try:
        return _answer(context, question, agent_process, command, log, halt)
    finally:
        spent = agent_process.spent
        context.log.append(
            e.AgentFinished(
                question.role,
                question.piece_id,
                context.log_name(log),
                told_tokens=spent.tokens is not None,
                told_cost=spent.cost_usd is not None,
            )
        )


def _answer(
    context: Context,
    question: Question,
    agent_process: AgentProcess,
    command: Command,
    log: Path,
    halt: CancelToken,
) -> Json:
    """Run the agent, charge what it spent, and return what it answered."""
    agent = agent_process.agent
    ended = agent_process.run(command, log)
    context.record_denials(question.role, question.piece_id, agent.denied)
    if (trouble := agent_process.trouble(ended)) and trouble.hindrance:
        _hindered(context, agent, trouble)
    done = succeeded(agent, ended)
    if not done and (halt() or agent_process.has_reached_its_cost):
        raise Halted
    answer = answer_of(Path(command.env["LOOP_RESULT_FILE"]), agent.last_message)
    scrub(context, Path(command.env["LOOP_RESULT_FILE"]))
    if not agent.structured:
        agent_process.charge(usage_in(answer))
    if not done:
        raise ValueError(trouble.detail if trouble else f"it {ended.describe(command)}")
    return {key: value for key, value in answer.items() if key != "usage"}


def _hindered(context: Context, agent: Agent, trouble: Trouble) -> None:
    """The job ends and is scheduled again after the wait, so only this role is retried."""
    detail = one_line(trouble.detail, 300)
    if trouble.hindrance == "unready":
        raise cannot_work(agent, trouble)
    before = context.run.conditions.limited.get(agent.spec.name)
    streak = before.streak + 1 if before and time.time() < before.until + 600 else 1
    if trouble.hindrance == "limit" or streak <= OUTAGE_RETRIES:
        context.log.append(
            e.AgentLimited(agent.spec.name, wait_until(trouble, streak), detail, streak)
        )
        raise Halted
