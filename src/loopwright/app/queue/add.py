"""Record tickets, and start nothing."""

import itertools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.app import trusted_commands
from loopwright.app.caller_identity import refuse_own_agents
from loopwright.app.known_projects import remember_project
from loopwright.app.project import Project
from loopwright.app.queue import sources
from loopwright.app.queue.listing import ticket_named
from loopwright.app.queue.recipe import Recipe, commands_of
from loopwright.app.queue.sources import Draft
from loopwright.app.run import branch, choose_agents, first_plan, issue
from loopwright.app.run.location import Place, check_name, locate
from loopwright.app.run.request import Request
from loopwright.app.run.start import Prepared, prepare
from loopwright.core import events as e
from loopwright.core.plan import Plan
from loopwright.core.plan_validation import check_pieces
from loopwright.errors import Refused, require
from loopwright.formats.text import NAME_LENGTH, slug
from loopwright.git.repo import Repo
from loopwright.store.tickets import Ticket

# Shown the commands that the tickets would run, it says whether the person ratifies them.
Ratifier = Callable[[Sequence[str]], bool]


class Wanted(NamedTuple):
    """What to queue, beside the goal and the plan of the request."""

    issues: Sequence[str] = ()
    labels: Sequence[str] = ()
    after: Sequence[str] = ()
    yes: bool = False


class Added(NamedTuple):
    tickets: list[Ticket]
    # Those that the queue had already.
    skipped: list[Ticket]
    # The first of them, as it would start now.
    preview: Prepared | None
    remarks: list[str]
    # Its plan will wait to be ratified.
    will_wait: bool = False
    # What the tickets run beyond the preview's typed plan, such as a task file's own checks.
    more_commands: Sequence[str] = ()


def add(
    request: Request,
    wanted: Wanted,
    folder: Path,
    pick: choose_agents.Picker | None = None,
    ratify: Ratifier | None = None,
) -> Added:
    """All that can be refused is looked at before anything is written."""
    place = locate(folder, request.expected_root)
    if place.repo is None or not place.repo.resolve(request.base or "HEAD"):
        cause = f"there is no commit {request.base!r}." if request.base else "there is no commit."
        raise Refused(f"a ticket starts from a commit, and {cause}", "Commit the project first.")
    project = Project(place.repo)
    refuse_own_agents(project, "queue add")
    _refuse_what_a_ticket_cannot_do(request)
    drafts, remarks = _drafts(request, wanted, place, folder)
    after = tuple(ticket_named(project, name).name for name in wanted.after)
    if not drafts:
        return Added([], [], None, remarks)
    if request.name:
        check_name(request.name, what="ticket")
        cause = f"--name names one ticket, and this makes {len(drafts)}."
        require(len(drafts) == 1, cause, "Leave it out: each is named after its title.")
    request = pinned(request, place.repo, place)
    preview = prepare(_request_for(drafts[0], request), folder, pick)
    recipe = _recipe(request, folder, preview, yes=wanted.yes)
    unratified = _commands(drafts, preview) - set(recipe.ratified)
    is_led = not any(isinstance(event, e.PlanProposed) for event in preview.events)
    if unratified and not is_led and not wanted.yes and ratify and ratify(sorted(unratified)):
        recipe = replace(recipe, ratified=(*recipe.ratified, *sorted(unratified)))
        unratified = set()
    tickets, skipped = _store(project, drafts, recipe, after)
    trusted_commands.keep(project.folder, preview.answers)
    remember_project(project)
    remarks += [*preview.sources.config.remarks, *preview.remarks]
    if place.repo.git("status", "--porcelain", "--untracked-files=no"):
        remarks.append("Tickets start from a commit, so they lack your uncommitted work.")
    will_wait = (is_led or bool(unratified)) and not wanted.yes
    more = _commands(drafts, preview) - commands_of(preview.sources.typed, preview.settings)
    return Added(tickets, skipped, preview, remarks, will_wait, sorted(more))


def _refuse_what_a_ticket_cannot_do(request: Request) -> None:
    own_branch = "a ticket gets a branch of its own, from a commit."
    require(not request.in_place, own_branch, "Leave out --in-place.")
    require(not request.include_uncommitted, own_branch, "Leave out --include-uncommitted.")


def _drafts(
    request: Request, wanted: Wanted, place: Place, folder: Path
) -> tuple[list[Draft], list[str]]:
    """Return them, and remarks on what was left out."""
    if wanted.issues or wanted.labels:
        cause = "the goal is given twice."
        require(not (request.goal or request.plan), cause, "Queue the issues by themselves.")
        issues = [issue.issue_at(folder, reference) for reference in wanted.issues]
        remarks = []
        for label in wanted.labels:
            if not (labelled := issue.issues_labelled(folder, label)):
                remarks.append(f"No open issue has the label {label!r}.")
            issues += labelled
        return sources.from_issues({one.url: one for one in issues}.values()), remarks
    if request.plan is None:
        return [sources.from_goal(request.goal)], []
    config = branch.fit(place, request.base, in_place=False).config
    read = first_plan.gather(request, config, place)
    assert read.written
    check_pieces(
        read.written.pieces, [c.id for c in (*read.written.criteria, *read.typed.criteria)]
    )
    drafts = sources.from_plan(read.written, request.plan, request.goal, is_whole=bool(read.change))
    remarks = [read.written.reason] if read.written.reason and not read.has_bar else []
    return [draft._replace(is_of_a_task_file=not read.has_bar) for draft in drafts], remarks


def pinned(request: Request, repo: Repo, place: Place) -> Request:
    """Return it with a base and a target that do not change when the checkout does."""
    config, _, base = branch.fit(place, request.base, in_place=False)
    name = repo.git.maybe("rev-parse", "--symbolic-full-name", "--verify", base or "HEAD") or ""
    is_branch = name.startswith(("refs/heads/", "refs/remotes/"))
    return replace(
        request,
        is_ticket=True,
        base=name if is_branch else repo.resolve(base or "HEAD") or "",
        target=config.base_branch or repo.branch(),
        plan=request.plan and request.plan.resolve(),
        expected_root=None,
    )


def _request_for(draft: Draft, request: Request) -> Request:
    return replace(
        request, goal=draft.goal, written=draft.plan, is_of_a_task_file=draft.is_of_a_task_file
    )


def _recipe(request: Request, folder: Path, preview: Prepared, *, yes: bool) -> Recipe:
    settings = preview.settings
    config = preview.sources.config
    if not (request.agent or request.agent_cmd or config.agent or config.agent_cmd):
        # Nobody will be there to choose, should another become ready.
        request = replace(request, agent=str(settings.builder), model="")
    typed = preview.sources.typed
    known = set() if preview.sources.detected else commands_of(typed, settings)
    onlookers = tuple(filter(None, (settings.critic, settings.lead)))
    ratified = tuple(sorted(known - set(settings.unapproved)))
    return Recipe(request, folder, settings.builder, onlookers, yes, ratified)


def _commands(drafts: list[Draft], preview: Prepared) -> set[str]:
    plans: list[Plan] = [preview.sources.typed, *(draft.plan for draft in drafts if draft.plan)]
    return {command for plan in plans for command in commands_of(plan, preview.settings)}


def _store(
    project: Project, drafts: list[Draft], recipe: Recipe, after: tuple[str, ...]
) -> tuple[list[Ticket], list[Ticket]]:
    """Return the new tickets, and those that were there already."""
    store = project.store
    branches = {ref.rpartition("/")[2].lower() for ref in project.repo.refs("refs/heads")}
    added = []
    skipped = []
    with store.naming(), store.tickets.changing():
        there = store.tickets.all()
        by_source = {ticket.source: ticket for ticket in there if ticket.source}
        taken = {*store.names(), *(ticket.name for ticket in there)}
        for draft in drafts:
            if draft.source in by_source:
                skipped.append(by_source[draft.source])
                continue
            name = recipe.request.name or _free_name(draft.title, taken | branches)
            cause = f"there is already a run or a ticket named {name}."
            require(name not in taken, cause, "Choose another --name.")
            earlier = (by_source[source].name for source in draft.after)
            ticket = Ticket(name, draft.title, (*after, *earlier), draft.source)
            request = replace(_request_for(draft, recipe.request), name=name)
            store.tickets.add(ticket, replace(recipe, request=request).encode())
            added.append(ticket)
            taken.add(name)
            if draft.source:
                by_source[draft.source] = ticket
    return added, skipped


def _free_name(title: str, taken: set[str]) -> str:
    stem = slug(title, "ticket")
    short = stem[: NAME_LENGTH - 5].rstrip("-")
    names = itertools.chain([stem], (f"{short}-{n}" for n in itertools.count(2)))
    return next(name for name in names if name not in taken)
