"""Turn what a person typed and configured into a recorded run."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.agents import registry
from loopwright.app import trusted_commands
from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.notifications import keep_channels
from loopwright.app.project import Project
from loopwright.app.run import branch, choose_agents, first_plan, questions, sandbox_and_workers
from loopwright.app.run.create import Started, record
from loopwright.app.run.first_plan import PlanInputs
from loopwright.app.run.location import Place, choose_name, locate, take_base
from loopwright.app.run.questions import Asker
from loopwright.app.run.readiness import Readiness
from loopwright.app.run.request import Request, check_options
from loopwright.app.run.typed_checks import NO_CHECK
from loopwright.connect.notify import Channels
from loopwright.core.events import Event, RunCreated
from loopwright.core.plan import with_holdouts
from loopwright.core.rehearsal import rehearsed
from loopwright.core.settings import AgentSpec, Settings
from loopwright.core.state import Run
from loopwright.errors import LoopError, Refused, require
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.repo import Repo
from loopwright.process import loopback_support
from loopwright.process.sandbox import why_unconfined
from loopwright.project.environment import outside_agents
from loopwright.project.files import inside_path
from loopwright.project.missing_program import require_programs
from loopwright.project.python import activated
from loopwright.project.settings import settings_from


class Prepared(NamedTuple):
    """A run that is ready to be recorded."""

    place: Place
    sources: PlanInputs
    base: str
    settings: Settings
    events: list[Event]
    answers: trusted_commands.Answers
    remarks: list[str]


def prepare(
    request: Request,
    folder: Path,
    pick: choose_agents.Picker | None = None,
    ask: Asker | None = None,
) -> Prepared:
    """Look at everything that can be refused, and write nothing."""
    place = locate(folder, request.expected_root)
    remarks = list[str]()
    if place.repo:
        refuse_own_agents(Project(place.repo), "run")
    config, files, base = branch.fit(place, request.base, in_place=request.in_place)
    sources = first_plan.gather(request, config, place)
    check_options(request, place)
    answers = trusted_commands.Answers()
    if place.repo:
        answers = trusted_commands.answers_in(Project(place.repo).folder)
    sandbox = sandbox_and_workers.sandbox_for(request.sandbox, config)
    readiness = Readiness(place, base, config, sandbox, answers.commands)
    builder = _named_builder(request, sources)
    with _only_a_remark(request.dry_run, remarks):
        model = request.model or config.model
        builder = builder or choose_agents.ready_builder(model, pick, readiness)
    sources = first_plan.with_a_bar(sources, request, place, files, builder)
    with _only_a_remark(request.dry_run, remarks):
        if builder and not request.workers:
            why_unconfined(sandbox.mode)
            _require_tools(builder, sources, place.root)
            readiness.choose_builder(builder)
    sources = replace(sources, config=questions.with_companion(sources.config, answers, ask))
    settings = _settings(request, sources, place, builder or AgentSpec(""), answers, readiness)
    events = first_plan.first_events(sources, settings)
    with _only_a_remark(request.dry_run, remarks):
        for role, spec in (("lead", settings.lead), ("critic", settings.critic)):
            if spec:
                registry.require_installed(registry.load(spec), outside_agents())
                readiness.require(spec, role)
    return Prepared(place, sources, base, settings, events, answers, remarks)


def start(
    request: Request,
    folder: Path,
    pick: choose_agents.Picker | None = None,
    ask: Asker | None = None,
) -> Started:
    prepared = prepare(request, folder, pick, ask)
    sandbox = prepared.settings.sandbox
    if sandbox.mode != "off" and sandbox.network and not request.dry_run:
        loopback_support.try_ahead()
    return start_prepared(request, prepared)


def start_prepared(request: Request, prepared: Prepared) -> Started:
    place, sources, base, settings, events, answers, remarks = prepared
    config = sources.config
    if place.repo is None:
        remarks.append(f"No repository tracked {place.root}, so it now has one (git init).")
    project = Project(place.repo or Repo.create(place.root))
    trusted_commands.keep(project.folder, answers)
    log, more = record(
        project,
        request.name or sources.typed.goal,
        settings,
        events,
        named=bool(request.name),
        revision=base,
        branch_pattern=config.branch,
        may_push=request.include_uncommitted,
        is_ticket=request.is_ticket,
    )
    if config.notify:
        keep_channels(log, Channels(**config.notify))
    if request.in_place and not request.dry_run:
        more += branch.take_fitting_branch(project.repo, config, log.state.name)
    return Started(project, log, [*sources.config.remarks, *remarks, *more])


def unrecorded(request: Request, prepared: Prepared) -> Run:
    """Return the run as it would begin now, in a project that has a repository."""
    assert prepared.place.repo
    project = Project(prepared.place.repo)
    settings = prepared.settings
    base = take_base(project, prepared.base, settings.copy)
    goal = prepared.sources.typed.goal
    name, its_branch = choose_name(project, goal, request.name, prepared.sources.config.branch)
    root = str(project.repo.root)
    created = RunCreated(name, root, its_branch, base.commit, settings, base.uncommitted)
    return rehearsed(Run(), [created, *prepared.events])


@contextmanager
def _only_a_remark(dry_run: bool, remarks: list[str]) -> Iterator[None]:
    """A dry run goes on past what would stop a real one."""
    try:
        yield
    except LoopError as error:
        if not dry_run:
            raise
        remarks.append(f"This would not start: {error}")


def _named_builder(request: Request, sources: PlanInputs) -> AgentSpec | None:
    config = sources.config
    planned = sources.roles.builder
    config = replace(config, agent=planned, agent_cmd="", model="") if planned else config
    return choose_agents.named_builder(request.agent, request.agent_cmd, request.model, config)


def _allowed_paths(request: Request, place: Place) -> tuple[str, ...]:
    paths = tuple(inside_path(path, "--allow-test-changes") for path in request.allow_test_changes)
    for path in paths:  # else a slip would show only as a gate, in the morning
        require(
            bool(request.base) or (place.root / path).exists(),
            f"--allow-test-changes: the repository has no {path}.",
            "Give a file or a folder, from the repository's root, with no wildcard.",
        )
    return tuple(map(escape_invalid_utf8, paths))


def _lead(request: Request, sources: PlanInputs, builder: AgentSpec) -> AgentSpec | None:
    """The builder leads where a plan must be drafted and no lead is named."""
    lead = choose_agents.named_role("lead", request.lead, request.lead_cmd, "", sources.roles.lead)
    if lead or (not request.is_led and (sources.typed.criteria or sources.written)):
        return lead
    if builder.name and not builder.command:
        return builder
    require(not request.split, "--split needs a lead.", "Name one with --lead or --lead-cmd.")
    raise Refused(*NO_CHECK)


def _settings(
    request: Request,
    sources: PlanInputs,
    place: Place,
    builder: AgentSpec,
    answers: trusted_commands.Answers,
    readiness: Readiness,
) -> Settings:
    config = sources.config
    defaults = Settings()
    lead = _lead(request, sources, builder)
    planned = sources.roles.critic or config.critic
    critic = choose_agents.critic_for(
        builder, request.critic, request.critic_cmd, request.critic_model, planned, readiness
    )
    timeout = request.timeout or config.timeout or defaults.timeout
    known = (*config.known_failures, *request.known_failures)
    theirs = first_plan.the_repos_commands(request, sources)
    sandbox = sandbox_and_workers.sandbox_for(request.sandbox, config)
    has_hidden = sources.written and any(c.hidden for c in with_holdouts(sources.written.criteria))
    if has_hidden and request.plan and request.plan.is_file():
        sandbox = replace(
            sandbox, hide=(*sandbox.hide, escape_invalid_utf8(str(request.plan.resolve())))
        )
    return replace(
        settings_from(config),
        builder=builder,
        timeout=timeout,
        # A long limit on a process would mean little if its silence were cut short.
        idle_timeout=request.idle_timeout
        or config.idle_timeout
        or max(defaults.idle_timeout, timeout / 2),
        on_exhausted=config.on_exhausted,
        on_stuck=config.on_stuck,
        race=request.race,
        in_place=request.in_place,
        known_failures=tuple(escape_invalid_utf8(part) for part in known if part.strip()),
        critic=critic,
        lead=lead,
        split=request.split,
        tests_first=request.tests_first,
        prove=request.prove,
        reuses=config.reuse and not request.no_reuse,
        allow_test_changes=_allowed_paths(request, place),
        owns=sources.typed.pieces[0].owns,
        unapproved=tuple(command for command in theirs if command not in answers.commands),
        change=sources.change,
        target=request.target or config.base_branch or (place.repo.branch() if place.repo else ""),
        after=request.after,
        is_ticket=request.is_ticket,
        is_a_step=request.is_of_a_task_file,
        persona=config.persona,
        dev=config.dev,
        qa=config.qa,
        companion=config.companion,
        sandbox=sandbox,
        workers=request.workers,
    )


def _require_tools(builder: AgentSpec, sources: PlanInputs, root: Path) -> None:
    """With a set-up or a PATH of its own, only the worktree can tell, so the engine asks there."""
    plan = sources.written or sources.typed
    env = activated(outside_agents(), root)
    for choice in builder.choices:
        registry.require_installed(registry.load(choice), env)
    if not plan.sections.setup.command and "PATH" not in dict(sources.config.env):
        require_programs(builder.command, env, root, "the agent")
        for criterion in with_holdouts(plan.criteria):
            folder = root / criterion.dir
            require_programs(criterion.command, activated(env, folder), folder, "the check")
