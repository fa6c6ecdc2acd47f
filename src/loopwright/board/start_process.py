"""Start a run for the board. It is a process of its own, to have the project's environment."""

import hashlib
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import msgspec

from loopwright.agents import registry
from loopwright.app.decide.ratify import ratify
from loopwright.app.project import Project, leased
from loopwright.app.queue import add, listing, shift
from loopwright.app.queue.recipe import commands_of
from loopwright.app.queue.run import Options
from loopwright.app.run import branch, choose_agents, start, supervise
from loopwright.app.run.location import locate
from loopwright.app.run.preamble import brief
from loopwright.app.run.request import Request
from loopwright.board.start_forms import Answer, Brief, Done, Failure, Offer, StartForm
from loopwright.core.budget import Amounts
from loopwright.core.plan import Budget
from loopwright.errors import LoopError, Refused, require
from loopwright.formats.amounts import show_dollars, show_seconds, show_tokens
from loopwright.formats.text import escape_invalid_utf8, one_line
from loopwright.project.agent_files import AgentFiles
from loopwright.project.detect.fill_config import with_detected
from loopwright.store.shifts import Shifts
from loopwright.views import plan

# The rows of a plan that waits to be ratified have these too.
_IN_THE_PLAN = ("Budget", "Race")


def answer(form: StartForm, project: Project) -> Answer:
    match form.do:
        case "offer":
            return _offer(project)
        case "brief":
            return _brief(form, project)
        case "run-queue":
            options = _queue_options()
            shift.in_background(project, shift.begin_shift(project, options), options)
            return Done("The queue is running.")
        case "stop-queue":
            shift.stop_shift(project)
            return Done("The queue is stopped, and its work is kept.")
        case _:
            return _queue(form, project) if form.queue else _start(form, project)


def _offer(project: Project) -> Offer:
    config, files, _ = branch.fit(locate(project.repo.root), "", in_place=False)
    names = registry.names()
    with ThreadPoolExecutor() as threads:
        why_not = threads.map(partial(choose_agents.obstacle, files=AgentFiles(files.root)), names)
    checks = with_detected(config, files, to_run=True).checks
    budget = config.budget.over(Budget())
    shifts = Shifts(project.folder)
    tickets = [one for one in listing.listed(project) if one.status not in ("passed", "stopped")]
    return Offer(
        checks=[(check.id, check.shown, check.source) for check in checks],
        configured_agent=one_line(config.agent_cmd or config.agent, 60),
        agents=dict(zip(names, why_not, strict=True)),
        attempts=str(budget.max_attempts_per_piece),
        tokens=show_tokens(budget.max_tokens),
        cost=show_dollars(budget.max_cost_usd) if budget.max_cost_usd else "no limit",
        time=show_seconds(budget.max_seconds),
        tickets=[one.ticket.title for one in tickets],
        is_queue_running=shifts.lease.held,
        queue_brief=list(shift.brief(project, shifts, _queue_options())) if tickets else [],
    )


def _brief(form: StartForm, project: Project) -> Brief:
    request, prepared = _prepared(form, project)
    run = start.unrecorded(request, prepared)
    rows = brief(run, project.repo)
    if pending := run.drafts.pending:
        rows = [row for row in rows if row[0] not in _IN_THE_PLAN]
        rows[1:1] = plan.whole(run, pending)
    rows += [("Note", remark) for remark in (*prepared.sources.config.remarks, *prepared.remarks)]
    return Brief(rows, _digest(prepared), pending is not None, bool(run.drafts.requests))


def _start(form: StartForm, project: Project) -> Done:
    request, prepared = _as_shown(form, project)
    _, log, _ = start.start_prepared(request, prepared)
    if form.do == "start":
        with leased(log):
            if log.state.drafts.pending:
                ratify(log, 1)
            supervise.in_background(project, log, wait=True, yes=False)
    return Done("The run is recorded.", log.state.name)


def _queue(form: StartForm, project: Project) -> Done:
    _, prepared = _as_shown(form, project)
    shown = commands_of(prepared.sources.typed, prepared.settings)
    added = add.add(form.request(), add.Wanted(), project.repo.root, ratify=shown.issuperset)
    return Done(f"{added.tickets[0].name} is queued.")


def _prepared(form: StartForm, project: Project) -> tuple[Request, start.Prepared]:
    request = form.request()
    if form.queue:
        request = add.pinned(request, project.repo, locate(project.repo.root))
    return request, start.prepare(request, project.repo.root)


def _as_shown(form: StartForm, project: Project) -> tuple[Request, start.Prepared]:
    request, prepared = _prepared(form, project)
    require(
        form.digest == _digest(prepared),
        "the run would not be as its brief said, as the project's files or agents have changed.",
        "Show the brief again.",
    )
    return request, prepared


def _digest(prepared: start.Prepared) -> str:
    return hashlib.sha256(ascii((prepared.settings, prepared.events)).encode()).hexdigest()


def _queue_options() -> Options:
    return shift.chosen_options(None, Amounts(), opens_pulls=False, yes=False)


def main() -> None:
    """Read a form on stdin, and answer on stdout, for the project that is our folder."""
    form = msgspec.json.decode(sys.stdin.buffer.read(), type=StartForm)
    try:
        said = answer(form, Project.at(Path.cwd()))
    except (LoopError, OSError) as error:
        said = Failure(escape_invalid_utf8(str(error)), isinstance(error, Refused))
    sys.stdout.buffer.write(msgspec.json.encode(said))


if __name__ == "__main__":
    main()
