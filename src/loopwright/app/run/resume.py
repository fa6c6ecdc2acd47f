"""Make a run ready to go on. All that can be refused is looked at before anything is written."""

from typing import NamedTuple

from msgspec.structs import replace

from loopwright.agents import registry
from loopwright.app import trusted_commands
from loopwright.app.project import EXIT_PATIENCE, Project, leased, take_lease
from loopwright.app.queue.listing import is_in_a_shift
from loopwright.app.run import choose_agents, sandbox_and_workers
from loopwright.app.run.follow_up import (
    Also,
    branch_following,
    follow_up_for,
    follow_up_on_findings,
    follow_up_on_pull,
)
from loopwright.app.run.request import refuse_second_in_place
from loopwright.app.run.supervise import in_background
from loopwright.core.events import AgentOptionsChanged, BuilderChosen, Event, RunResumed
from loopwright.core.rehearsal import rehearsed
from loopwright.core.settings import AgentSpec, Workers
from loopwright.core.state import Run, require_resumable
from loopwright.errors import Refused, require
from loopwright.git.repo import Repo
from loopwright.project import config as configs
from loopwright.project.environment import recalled
from loopwright.store.runs import RunLog


class Changes(NamedTuple):
    """What a person asks for with `resume`. What is left empty stays as it was."""

    agent: str = ""
    agent_cmd: str = ""
    model: str = ""
    sandbox: str = ""
    workers: Workers | None = None
    from_pr: bool = False
    findings: str | None = None
    also: Also | None = None


def prepare(
    project: Project, log: RunLog, changes: Changes, pick: choose_agents.Picker | None
) -> list[str]:
    """Record the changes, and return remarks for the person. The caller holds the lease."""
    run = log.state
    repo = project.repo_of(log)
    remarks: list[str] = []
    follow_up = _follow_up(project, log, changes, remarks)
    if changes.from_pr and not follow_up:
        remarks.append("The pull request has no new failure or comment.")
    if run.ended and not run.resumable and not follow_up:
        return remarks
    if run.delivery.cleaned and not follow_up:
        raise Refused(f"run {run.name} was cleaned, so its work is gone.", "Start a new run.")
    if run.settings.in_place:
        refuse_second_in_place(project, repo.root, but=run.name)
    named = choose_agents.rechosen(run.builder, changes.agent, changes.agent_cmd, changes.model)
    events = [
        *follow_up,
        *sandbox_and_workers.change_placement(repo, run, changes.sandbox, changes.workers),
        *_change_of_options(project, repo, run),
        *_change_of_builder(run, named or choose_agents.ready_builder("", pick)),
    ]
    with branch_following(repo, log, events):
        log.append(*events, origin="user")
    return remarks


def add_follow_up(
    project: Project, log: RunLog, also: Also, pick: choose_agents.Picker | None
) -> bool:
    """Record it. Return True with the lease held, or False if a live supervisor will build it."""
    run = log.state
    rehearsed(run, follow_up_for(project.repo_of(log), run, also))
    if not run.passed and not log.lease.take():
        log.decide(lambda run: follow_up_for(project.repo_of(log), run, also), "user")
        return False
    if run.passed:
        take_lease(log, EXIT_PATIENCE)
    try:
        log.refresh()
        prepare(project, log, Changes(also=also), pick)
    except BaseException:
        log.lease.release()
        raise
    return True


def resume_from_afar(project: Project, log: RunLog) -> None:
    """Resume a run in the background.

    For a caller that is not in the run's own shell. The supervisor stays up for gates.
    """
    with leased(log):
        require_resumable(log.state)
        prepare(project, log, Changes(), None)
        in_background(project, log, wait=True, yes=False, env=recalled(log.folder))


def go_on_from_afar(project: Project, log: RunLog) -> bool:
    """Resume a run that a decision lets move, and return whether that was ours to do."""
    run = log.refresh()
    is_free = run.driver.has_supervisor and run.resumable and not (run.stopped or run.waiting)
    if not is_free or is_in_a_shift(project.store, run.name) or not log.lease.take():
        return False
    log.lease.release()
    resume_from_afar(project, log)
    return True


def lift_stop(log: RunLog) -> Run:
    """Do all that resuming means for a run with an outside lead."""

    def events(run: Run) -> list[Event]:
        require(
            run.stopped is not None,
            f"run {run.name} is led from an agent's chat, so `loop` has nothing to resume.",
            "Ask that agent to go on.",
        )
        return [RunResumed()]

    return log.decide(events, "user")


def _follow_up(project: Project, log: RunLog, changes: Changes, remarks: list[str]) -> list[Event]:
    run = log.state
    if changes.also:
        return follow_up_for(project.repo_of(log), run, changes.also)
    if changes.findings is not None:
        require(not changes.from_pr, "give --from-pr or --findings, one at a time.")
        return follow_up_on_findings(project.repo_of(log), run, changes.findings)
    return follow_up_on_pull(project, run, remarks.append) if changes.from_pr else []


def _change_of_options(project: Project, repo: Repo, run: Run) -> list[Event]:
    """Read `[agents.NAME]` again. Of the repository's, only what is known or approved counts."""
    try:
        config = configs.load(repo.root)
    except Refused:  # the run has no need of the rest, so a fault in it must not hold it up
        return []
    before = run.settings.agent_options
    theirs = config.repos_agent_options
    approved = trusted_commands.answers_in(project.folder).commands if theirs else set()
    kept = (option for option in theirs if option in before or str(option) in approved)
    options = (*config.own_agent_options, *kept)
    if options == before:
        return []
    registry.check_options(options)
    return [AgentOptionsChanged(options)]


def _change_of_builder(run: Run, builder: AgentSpec) -> list[Event]:
    # A command is the same builder under any name.
    compared = replace(builder, name=run.builder.name) if builder.command else builder
    return [] if compared == run.builder else [BuilderChosen(builder)]
