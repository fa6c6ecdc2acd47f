"""The first plan of a run: what was typed, written, configured or detected."""

from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from loopwright.app.notifications import url_label
from loopwright.app.run import questions, sandbox_and_workers
from loopwright.app.run.check_folder import check_folder, refuse_misplaced
from loopwright.app.run.location import Place
from loopwright.app.run.request import Request
from loopwright.app.run.typed_checks import NO_CHECK, ONLY_TYPED, typed_criteria, typed_metric
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.budget import FIELDS
from loopwright.core.red_pieces import with_tests_first
from loopwright.core.settings import AgentSpec, Settings
from loopwright.errors import require
from loopwright.formats.text import escape_invalid_utf8
from loopwright.project import config as configs
from loopwright.project import plans, tasklists
from loopwright.project.detect import fill_config
from loopwright.project.files import ProjectFiles, inside_path
from loopwright.project.settings import commands_to_approve, options_to_approve

DETECTED = "these checks were detected in the project's files"
UNAPPROVED = "the project's own config has commands that you have not approved yet"


class PlanInputs(Struct, frozen=True):
    config: configs.Config
    # The plan as far as flags and config give it.
    typed: p.Plan
    written: p.Plan | None
    # The written plan is the whole bar. A task file's is added to the project's checks.
    has_bar: bool
    # The OpenSpec change that it is for.
    change: str
    detected: bool = False
    # What detection found, where a lead is the one to choose.
    hints: tuple[str, ...] = ()
    # The fields of the budget that a flag or the config sets.
    set_amounts: tuple[str, ...] = ()

    @property
    def roles(self) -> p.Roles:
        return self.written.sections.models.roles if self.written else p.Roles()


def gather(request: Request, config: configs.Config, place: Place) -> PlanInputs:
    change = tasklists.change_at(request.plan, place.root) if request.plan else ""
    written, has_bar = _written(request, config, place.root)
    typed = _typed(request, config, place, written, has_bar)
    named = [FIELDS[resource] for resource in config.budget.named() | request.amounts.named()]
    if request.jobs:
        named.append("max_parallel")
    return PlanInputs(config, typed, written, has_bar, change, set_amounts=tuple(named))


def with_a_bar(
    sources: PlanInputs,
    request: Request,
    place: Place,
    files: ProjectFiles,
    builder: AgentSpec | None,
) -> PlanInputs:
    """Detect the checks if nobody named any, and have a task list answer to them."""
    written = sources.written
    has_checks = written is not None and any(criterion.is_check for criterion in written.criteria)
    if not (sources.has_bar or has_checks or any(c.is_check for c in sources.typed.criteria)):
        found = fill_config.with_detected(sources.config, files, place.subfolder, to_run=True)
        unclear = questions.is_vague(sources.typed.goal) and builder and not builder.command
        if found.checks and (written or not (request.is_led or unclear)):
            typed = _typed(request, found, place, written, has_bar=False)
            sources = replace(sources, config=found, typed=typed, detected=True)
        else:
            hints = (*(check.command_from_root for check in found.checks), found.setup)
            sources = replace(sources, hints=tuple(filter(None, hints)))
    if written and not sources.has_bar:
        require(bool(sources.typed.criteria or written.criteria), *NO_CHECK)
        if sources.change:
            return replace(sources, written=plans.answering_to(written, sources.typed.criteria))
    return sources


def first_events(sources: PlanInputs, settings: Settings) -> list[e.Event]:
    """A plan made only of what the person typed or approved is ratified by that."""
    typed = sources.typed
    written = sources.written
    if settings.lead and not written:
        hints = ", ".join(f"`{command}`" for command in sources.hints)
        asked = "Draft the first revision." + (
            f" The project's files suggest: {hints}." if hints else ""
        )
        return [e.DraftRequested(asked, typed, sources.set_amounts)]
    plan = plans.with_budget(written or typed, typed.sections.budget)
    doubt = DETECTED if sources.detected else UNAPPROVED if settings.unapproved else ""
    if doubt and not written:
        plan = replace(plan, reason=doubt)
    plan = plans.completed(plan, typed, settings)
    if written and not sources.has_bar and not sources.change:
        plan = plans.with_the_tasks_bar(plan, has_critic=settings.critic is not None)
    proposed = e.PlanProposed(1, with_tests_first(plan) if settings.tests_first else plan)
    return [proposed] if written or doubt else [proposed, e.PlanRatified(1)]


def the_repos_commands(request: Request, sources: PlanInputs) -> list[str]:
    """Return the commands from the repository's config, which anyone may have written."""
    config = sources.config
    written = sources.written if sources.has_bar else None
    used = {} if written or request.checks else {f"checks.{c.id}": c.command for c in config.checks}
    if not (written and written.sections.setup.command):
        used["setup"] = config.setup
    if not (
        request.agent or request.agent_cmd or (written and written.sections.models.roles.builder)
    ):
        used["agent_cmd"] = config.agent_cmd
        if "acp:" in config.agent.lower():
            used["agent"] = config.agent
    if "acp:" in config.critic.lower():
        used["critic"] = config.critic
    used["notify.command"] = config.notify.get("command", "")
    theirs = [command for key, command in used.items() if command and config.is_the_repos(key)]
    if config.is_the_repos("notify.urls"):
        theirs += map(url_label, config.notify["urls"])
    theirs += options_to_approve(config)
    return theirs + commands_to_approve(config) + sandbox_and_workers.loosenings(config)


def _written(request: Request, config: configs.Config, root: Path) -> tuple[p.Plan | None, bool]:
    """Return the plan that `--plan` names, and whether it is in our own format."""
    if request.written:
        return request.written, not request.is_of_a_task_file
    budget = config.budget.over(p.Budget())
    path = request.plan
    if path and (tasks := tasklists.read(path, root, budget, parallel=request.parallel)):
        return tasks, False
    require(not request.parallel, "--parallel is for a task list.", "Add --plan FILE.md.")
    return (plans.read_plan(path, budget), True) if path else (None, False)


def _check_folder(request: Request, place: Place) -> str:
    commands = [*request.checks, *request.hidden_checks, *filter(None, [request.measure])]
    require(bool(commands) or not request.check_dir, *ONLY_TYPED)
    if not request.check_dir:
        refuse_misplaced(commands, place.root, place.subfolder)
    return check_folder(request.check_dir, place.root, place.root / place.subfolder)


def _typed(
    request: Request, config: configs.Config, place: Place, written: p.Plan | None, has_bar: bool
) -> p.Plan:
    """A written plan replaces the config's checks."""
    goal = escape_invalid_utf8(request.goal).strip() or (
        written.goal or written.reason or "Meet the plan's bar" if written else ""
    )
    require(
        bool(goal), "the goal is empty.", 'Say what to do: loop "fix the tests" --check "pytest"'
    )
    require(
        len(goal.encode()) <= p.MAX_GOAL_BYTES, "the goal is over the limit of 2 MB.", "Shorten it."
    )
    folder = _check_folder(request, place)
    criteria = typed_criteria(request.checks, folder) or (() if has_bar else config.checks)
    hidden = enumerate(typed_criteria(request.hidden_checks, folder), 1)
    criteria += tuple(replace(c, id=f"hidden-{n}", hidden=True) for n, c in hidden)
    if request.metric:
        taken = [criterion.id for criterion in (*criteria, *(written.criteria if written else ()))]
        criteria += (typed_metric(request.measure, request.metric, folder, taken),)
    owns = tuple(inside_path(path, "--owns") for path in request.owns)
    piece = p.PieceSpec(
        "main", owns=owns or tuple(filter(None, [escape_invalid_utf8(place.subfolder)]))
    )
    budget = request.amounts.over(
        written.sections.budget if written else config.budget.over(p.Budget())
    )
    budget = replace(budget, max_parallel=request.jobs or budget.max_parallel)
    return p.Plan(
        goal, p.Sections(p.Criteria(criteria), budget, p.Setup(config.setup), p.Pieces((piece,)))
    )
