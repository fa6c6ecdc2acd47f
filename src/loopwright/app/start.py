"""Turn what a person typed and configured into a recorded, ratified run."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec import Struct

from loopwright.agents import registry
from loopwright.app import builders
from loopwright.app.callers import refuse_own_agents
from loopwright.app.place import Place, check_name, choose_name, locate, take_base
from loopwright.app.project import Project
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.budget import Amounts
from loopwright.core.errors import LoopError, Refused
from loopwright.core.rules import check_plan
from loopwright.core.state import private_ref
from loopwright.core.text import slug, some, valid
from loopwright.git.repo import Repo
from loopwright.project import config as configs
from loopwright.project.environment import outside_agents
from loopwright.project.files import inside_path
from loopwright.project.programs import need_programs
from loopwright.project.python import activated
from loopwright.store.runs import RunLog


class Request(Struct, frozen=True):
    """Anything left empty comes from the config, or has a default."""

    goal: str
    checks: Sequence[str] = ()
    hidden_checks: Sequence[str] = ()
    known_failures: Sequence[str] = ()
    owns: Sequence[str] = ()
    agent: str = ""
    agent_cmd: str = ""
    model: str = ""
    amounts: Amounts = Amounts()
    timeout: float | None = None
    idle_timeout: float | None = None
    name: str = ""
    base: str = ""
    in_place: bool = False
    expected_root: Path | None = None
    dry_run: bool = False


class Started(NamedTuple):
    project: Project
    log: RunLog
    remarks: list[str]


def start(request: Request, folder: Path, pick: builders.Picker | None = None) -> Started:
    """Everything that can be refused is looked at before anything is written."""
    place = locate(folder, request.expected_root)
    if place.repo:
        refuse_own_agents(Project(place.repo), "run")
    config = configs.load(place.root)
    plan = _plan(request, config, place)
    _check_options(request, place)
    builder = builders.named_builder(request.agent, request.agent_cmd, request.model, config)
    remarks = []
    try:
        builder = builder or builders.ready_builder(request.model or config.model, pick)
        _need_tools(builder, plan, place.root)
    except LoopError as error:
        if not request.dry_run:
            raise
        remarks.append(f"This would not start: {error}")
    defaults = e.Settings()
    timeout = request.timeout or config.timeout or defaults.timeout
    settings = e.Settings(
        builder or defaults.builder,
        timeout,
        # A long limit on a process would mean little if its silence were cut short.
        request.idle_timeout or config.idle_timeout or max(defaults.idle_timeout, timeout / 2),
        config.copy,
        config.pass_env,
        config.on_exhausted,
        request.in_place,
        tuple(
            valid(part)
            for part in (*config.known_failures, *request.known_failures)
            if part.strip()
        ),
    )
    if place.repo is None:
        remarks.append(f"No repository tracked {place.root}, so it now has one (git init).")
    project = Project(place.repo or Repo.create(place.root))
    log, more = record(project, plan, settings, request.name, request.base, config.branch)
    return Started(project, log, remarks + more)


def record(
    project: Project,
    plan: p.Plan,
    settings: e.Settings,
    name: str = "",
    revision: str = "",
    branch_pattern: str = "loop/<id>",
) -> tuple[RunLog, list[str]]:
    """Create the run, with its branch at its base. Also returns what was left out of that."""
    repo = project.repo
    base = take_base(project, revision, settings.copy)
    with project.store.naming():
        name, branch = choose_name(
            project, plan.goal, name, "" if settings.in_place else branch_pattern
        )
        created = e.RunCreated(
            name, str(repo.root), branch, base.commit, settings, base.uncommitted
        )
        events: list[e.Event] = [created, e.PlanProposed(1, plan), e.PlanRatified(1)]
        log = project.store.create(name, (("user", event) for event in events))
        try:
            repo.delete_refs(repo.refs(private_ref(name)))
            repo.set_ref(private_ref(name, "base"), base.commit)
            repo.set_ref(log.state.ref, base.commit, old="")
        except LoopError:
            project.store.delete(name)
            raise
    left_out = f"Left out, as repositories of their own: {some(base.nested_repos)}"
    return log, [left_out] if base.nested_repos else []


def _plan(request: Request, config: configs.Config, place: Place) -> p.Plan:
    goal = valid(request.goal).strip()
    if not goal:
        raise Refused("the goal is empty.", 'Say what to do: loop "fix the tests" --check "pytest"')
    if len(goal.encode()) > p.MAX_GOAL_BYTES:
        raise Refused("the goal is over the limit of 2 MB.", "Shorten it.")
    hidden = criteria_for(request.hidden_checks, config) if request.hidden_checks else ()
    criteria = (
        criteria_for(request.checks, config)
        if request.checks or config.checks or not hidden
        else ()
    )
    criteria += tuple(
        p.Criterion(f"hidden-{n}", c.command, hidden=True) for n, c in enumerate(hidden, 1)
    )
    owns = tuple(inside_path(path, "--owns") for path in request.owns)
    piece = p.PieceSpec("main", owns=owns or tuple(filter(None, [valid(place.subfolder)])))
    sections = p.Sections(
        p.Criteria(criteria),
        request.amounts.over(config.budget.over(p.Budget())),
        p.Setup(config.setup),
        p.Pieces((piece,)),
    )
    plan = p.Plan(goal, sections)
    check_plan(plan)
    return plan


def criteria_for(commands: Sequence[str], config: configs.Config) -> tuple[p.Criterion, ...]:
    """The checks that were typed, or else those of the config."""
    if not commands and not config.checks:
        raise Refused(
            "there is no check, so nothing could show that the work is done.",
            'Add one with --check "pytest -q", or under [checks] in loop.toml.',
        )
    typed: dict[str, p.Criterion] = {}
    for command in dict.fromkeys(commands):
        if valid(command) != command or not command.strip():
            raise Refused("a --check is blank, or is not UTF-8.", 'Give one such as "pytest -q".')
        name = stem = _name_for(command)
        repeats = 1
        while name in typed:
            repeats += 1
            name = f"{stem}-{repeats}"
        typed[name] = p.Criterion(name, command)
    return tuple(typed.values()) or config.checks


def _name_for(command: str) -> str:
    """`pytest` for `FOO=1 python -m pytest -q`, and `npm-test` for `npm test`."""
    words = [os.path.basename(w) for w in command.split()[:20] if not re.match(r"\w+=", w)]
    while len(words) > 1 and re.fullmatch(r"python[\d.]*|-m|(ba)?sh|npx|uv|poetry|run", words[0]):
        del words[0]
    named = [word for word in words[:2] if re.fullmatch(r"\w[\w.:-]*", word)]
    return slug(" ".join(named if named[:1] == words[:1] else []), "check")


def _check_options(request: Request, place: Place) -> None:
    if request.name:
        check_name(request.name)
    if request.base and request.in_place:
        raise Refused("--in-place works on the checkout as it is.", "Leave out --from.")
    if request.base and place.repo is None:
        raise Refused(f"{place.root} has no commits to start --from.", "Leave out --from.")
    if request.in_place and place.repo:
        refuse_second_in_place(Project(place.repo), place.root)


def refuse_second_in_place(project: Project, checkout: Path, but: str = "") -> None:
    live = [project.store.open(name) for name in project.store.live()] if project.names() else []
    rivals = [
        run.name
        for run in (log.state for log in live)
        if run.settings.in_place and run.created.checkout == str(checkout) and run.name != but
    ]
    if rivals:
        raise Refused(
            f"run {rivals[0]} is at work in this checkout already.",
            "Wait for it, or work in a worktree: leave out --in-place.",
        )


def _need_tools(builder: e.AgentSpec, plan: p.Plan, root: Path) -> None:
    """With a set-up command, only the worktree can tell, so the engine asks there."""
    env = activated(outside_agents(), root)
    registry.need_installed(registry.load(builder), env)
    if not plan.sections.setup.command:
        need_programs(builder.command, env, root, "the agent")
        for criterion in plan.criteria:
            need_programs(criterion.command, env, root, "the check")
