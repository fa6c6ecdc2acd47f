"""A prompt or a check on a schedule. Each firing is a run, which by default only looks."""

import hashlib
import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from loopwright.app import trusted_commands
from loopwright.app.notifications import approved_channels, keep_channels
from loopwright.app.project import Project
from loopwright.app.queue.add import Added, Wanted, add
from loopwright.app.run import choose_agents, clean, sandbox_and_workers
from loopwright.app.run.create import Started, record
from loopwright.app.run.request import Request
from loopwright.app.run.start import start
from loopwright.app.run.typed_checks import typed_criteria
from loopwright.checks.check import Check, log_for
from loopwright.checks.runner import LocalChecker
from loopwright.connect import schedulers
from loopwright.connect.notify import Channels
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.budget import Amounts
from loopwright.core.settings import AgentSpec
from loopwright.engine.context import Context
from loopwright.errors import Refused, Unready, Waiting, require
from loopwright.formats.amounts import show_seconds
from loopwright.formats.text import fenced, last_lines, nearest
from loopwright.process.output import ends_of
from loopwright.project import config as configs
from loopwright.project.settings import (
    commands_to_approve,
    options_to_approve,
    settings_from,
    without_the_repos,
)
from loopwright.store.home import home, make, write_whole
from loopwright.store.lease import Lease
from loopwright.store.runs import RunLog
from loopwright.workspace.config import Halted
from loopwright.workspace.pool import remove_check_trees

BUDGET = p.Budget(max_attempts_per_piece=3, max_tokens=200_000, max_seconds=3600)


class QueueTurn(p.Record, frozen=True):
    """An automation that runs the queue, after adding the issues of any labels."""

    labels: tuple[str, ...] = ()
    opens_pulls: bool = False


class Automation(p.Record, frozen=True):
    name: str
    when: str
    scheduler: str
    prompt: str = ""
    checks: tuple[str, ...] = ()
    agent: str = ""
    agent_cmd: str = ""
    model: str = ""
    amounts: Amounts = Amounts()
    writes: bool = False
    queue: QueueTurn | None = None

    @property
    def digest(self) -> str:
        fields = msgspec.to_builtins(self)
        if self.queue is None:  # an approval from before there was a queue still holds
            del fields["queue"]
        return hashlib.sha256(msgspec.json.encode(fields)).hexdigest()


class Automations:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._folder = project.folder / "automations"

    def listed(self) -> list[Automation]:
        return [self.named(file.stem) for file in sorted(self._folder.glob("*.json"))]

    def named(self, name: str) -> Automation:
        file = self._file(name)
        try:
            return replace(msgspec.json.decode(file.read_bytes(), type=Automation), name=name)
        except msgspec.DecodeError as error:
            advice = f"Mend it, or run `loop automation remove {name}`."
            raise Refused(f"{file} is not valid: {error}.", advice) from error

    def add(self, automation: Automation) -> None:
        """Store an automation. If it replaces one that differs, that one's approval lapses."""
        _require_a_purpose(automation)
        typed_criteria(automation.checks)
        if automation.prompt:  # a wrong name would else show only in the scheduler's log
            self._agent(automation, configs.load(self._project.repo.root))
        name = automation.name
        file = make(self._folder) / f"{automation.name}.json"
        earlier = self._schedulers_of(name) if file.exists() else []
        label = self._label(name)
        log = file.with_suffix(".log")
        job = schedulers.Job(
            label, automation.when, self._command(name), log, file.with_suffix(".sh")
        )
        schedulers.install(automation.scheduler, job)
        for scheduler in set(earlier) - {automation.scheduler}:
            schedulers.remove(scheduler, label)
        write_whole(file, msgspec.json.encode(automation), durable=True)
        if not self.is_approved(automation):
            file.with_suffix(".approved").unlink(missing_ok=True)

    def remove(self, name: str) -> None:
        file = self._file(name)
        for scheduler in self._schedulers_of(name):
            schedulers.remove(scheduler, self._label(name))
        file.with_suffix(".sh").unlink(missing_ok=True)
        file.with_suffix(".approved").unlink(missing_ok=True)
        file.unlink()

    def approve(self, automation: Automation) -> None:
        text = f"{automation.digest} {time.strftime('%Y-%m-%dT%H:%M:%S%z')}\n"
        write_whole(self._folder / f"{automation.name}.approved", text.encode(), durable=True)

    def is_approved(self, automation: Automation) -> bool:
        file = self._folder / f"{automation.name}.approved"
        return file.exists() and file.read_bytes().startswith(automation.digest.encode())

    def require_approved(self, automation: Automation) -> None:
        if automation.writes and not self.is_approved(automation):
            cause = f"{automation.name} writes, and no person has approved it as it now is."
            raise Waiting(cause, f"loop automation approve {automation.name}")

    def fill_the_queue(self, automation: Automation, labels: tuple[str, ...]) -> Added:
        request = Request(
            "",
            checks=automation.checks,
            agent=automation.agent,
            agent_cmd=automation.agent_cmd,
            model=automation.model,
            amounts=Amounts(attempts=automation.amounts.attempts),
        )
        return add(request, Wanted(labels=labels), self._project.repo.root)

    @contextmanager
    def firing(self, automation: Automation) -> Iterator[Started]:
        """Create the run for one firing. No other firing of it can begin until the block ends."""
        name = automation.name
        self.require_approved(automation)
        lease = Lease(self._folder / f"{name}.lease")
        require(lease.take(), f"{name} is running already, so this turn is skipped.")
        try:
            yield self._writing(automation) if automation.writes else self._looking(automation)
        finally:
            lease.release()

    def _writing(self, automation: Automation) -> Started:
        b = automation.amounts.over(BUDGET)
        request = Request(
            automation.prompt,
            checks=automation.checks,
            agent=automation.agent,
            agent_cmd=automation.agent_cmd,
            model=automation.model,
            amounts=Amounts(b.max_attempts_per_piece, b.max_tokens, b.max_cost_usd, b.max_seconds),
        )
        return start(request, self._project.repo.root)

    def _looking(self, automation: Automation) -> Started:
        project = self._project
        prompt = automation.prompt
        config, remarks = self._approved_config()
        agent = self._agent(automation, config)
        agent = agent or (choose_agents.ready_builder(automation.model, None) if prompt else None)
        settings = replace(
            settings_from(config),
            builder=agent or AgentSpec(""),
            on_exhausted="stop",
            lead=agent if prompt else None,
            surveys=True,
            sandbox=sandbox_and_workers.sandbox_for("", config),
            target=config.base_branch or project.repo.branch(),
        )
        bar = p.Criteria(typed_criteria(automation.checks))
        budget = automation.amounts.over(BUDGET)
        goal = prompt or f"Make this pass: {'; '.join(automation.checks)}"
        seed = p.Plan(goal, p.Sections(bar, budget, p.Setup(config.setup)))
        first = e.DraftRequested("Look, and report.", seed) if prompt else e.PlanProposed(1, seed)
        label = f"{automation.name[:24]} {time.strftime('%m%d %H%M')}"
        branch = config.branch
        if not prompt:
            self._drop_earlier(goal)
        log, more = record(project, label, settings, [first], named=False, branch_pattern=branch)
        keep_channels(log, approved_channels(self._project, config))
        return Started(project, log, [*remarks, *more])

    def _drop_earlier(self, goal: str) -> None:
        """Else a check that goes on failing would leave a plan and a branch at every turn."""
        for log in map(self._project.store.open, self._project.names(50)):
            run = log.state
            if (
                run.settings.surveys
                and run.plan.goal == goal
                and run.resumable
                and not run.ratified
            ):
                with suppress(Refused):
                    clean.clean(self._project, log, abandon=True)

    def _approved_config(self) -> tuple[configs.Config, list[str]]:
        """Nobody is there to ask, so the repository's commands count only if approved before."""
        config = configs.load(self._project.repo.root)
        approved = trusted_commands.answers_in(self._project.folder).commands
        remarks = []

        def allowed(key: str, command: str) -> str:
            if not command or command in approved or not config.is_the_repos(key):
                return command
            remarks.append(f"The repository's `{key}` is left out until you ratify a run with it.")
            return ""

        if approved_channels(self._project, config) != Channels(**config.notify):
            remarks.append("The repository's [notify] is left out until you ratify a run with it.")
        if not approved.issuperset(sandbox_and_workers.loosenings(config)):
            ours = (key for key in config.sandbox if not config.is_the_repos(f"sandbox.{key}"))
            config = replace(config, sandbox={key: config.sandbox[key] for key in ours})
        if not approved.issuperset([*commands_to_approve(config), *options_to_approve(config)]):
            remarks.append(
                "The repository's services, [env] and [agents] are left out "
                "until you ratify a run with them."
            )
            config = without_the_repos(config)
        if "acp:" in config.agent.lower():
            config = replace(config, agent=allowed("agent", config.agent))
        setup = allowed("setup", config.setup)
        agent = allowed("agent_cmd", config.agent_cmd)
        return replace(config, setup=setup, agent_cmd=agent), remarks

    def _agent(self, automation: Automation, config: configs.Config) -> AgentSpec | None:
        agent = automation.agent
        command = automation.agent_cmd
        return choose_agents.named_builder(agent, command, automation.model, config)

    def _file(self, name: str) -> Path:
        names = [file.stem for file in self._folder.glob("*.json")]
        cause = f"there is no automation {name!r}.{nearest(name, names)}"
        require(name in names, cause, "See `loop automation list`.")
        return self._folder / f"{name}.json"

    def _schedulers_of(self, name: str) -> list[str]:
        try:
            return [self.named(name).scheduler]
        except Refused:  # the file is damaged, so its entry may be with any
            return schedulers.present()

    def _command(self, name: str) -> list[str]:
        """A scheduler starts us with almost no environment."""
        env = ["/usr/bin/env", f"PATH={os.environ.get('PATH', os.defpath)}", f"LOOP_HOME={home()}"]
        loop = [sys.executable, "-P", "-m", "loopwright"]
        return [*env, *loop, "automation", "run", name, "--dir", str(self._project.repo.root)]

    def _label(self, name: str) -> str:
        return f"loopwright-{self._project.folder.name}-{name}"


def _require_a_purpose(automation: Automation) -> None:
    if automation.queue:
        require(not automation.prompt, "the queue's tickets are its goals.", "Leave out --prompt.")
        for_tickets = automation.checks or automation.agent or automation.agent_cmd
        require(
            bool(automation.queue.labels) or not (for_tickets or automation.model),
            "each ticket has its own checks and agent.",
            "Leave those out, or add --label for the tickets that they are for.",
        )
        return
    has = (bool(automation.prompt.strip()), bool(automation.checks))
    require(any(has), "it has nothing to do.", "Give --prompt or --check.")
    if automation.writes:
        require(all(has), "one that writes needs a goal and a bar.", "Give --prompt and --check.")
    else:
        require(
            not all(has), "one that only looks has a prompt or checks.", "Give one, or --write."
        )


def run_checks(project: Project, log: RunLog, halted: Callable[[], bool]) -> None:
    """Run an automation's checks, and record what they found.

    In a throwaway tree. If one fails, the plan to mend it stays proposed. Needs the lease.
    """
    context = Context(project.repo, log)
    told = []
    passed = True
    known = context.settings.known_failures
    left = context.run.limits.max_seconds
    deadline = time.monotonic() + left
    checks = [Check(replace(c, timeout=left), known_failures=known) for c in context.criteria]

    def is_over() -> bool:
        return halted() or time.monotonic() > deadline + 1

    try:
        with LocalChecker(context).checking(context.base, checks, is_over) as run:
            for check in checks:
                done = run(check, log_for(context, check.criterion, "survey"))
                said = last_lines(ends_of(done.log, 8000)[0])
                fate = "had only known failures" if done.passed and done.excused else done.detail
                told.append(
                    f"`{check.criterion.id}` {fate}." + (f"\n{fenced(said)}" if said else "")
                )
                passed = passed and done.passed
    except Unready as error:
        told = [f"The checks did not run:\n{fenced(str(error))}"]
        passed = False
    except Halted:
        if halted():
            raise
        told = [*told, f"The checks timed out after {show_seconds(left)}."]
        passed = False
    finally:
        remove_check_trees(context)
    ending = [e.NOTHING_TO_DO] if passed else []
    log.append(e.Surveyed("\n\n".join(told)), *ending)
