"""Begin, hand over and stop a shift of the queue."""

import math
import os
import sys
from collections.abc import Iterator

from loopwright.agents import registry
from loopwright.app.project import Project
from loopwright.app.queue.listing import listed
from loopwright.app.queue.recipe import recipe_of
from loopwright.app.queue.run import DEFAULT_JOBS, Options, shift_to_work
from loopwright.core.budget import Amounts
from loopwright.core.settings import AgentSpec
from loopwright.core.shift import Limits
from loopwright.errors import Unready, require
from loopwright.process.call import detach
from loopwright.store.home import make
from loopwright.store.shifts import Shifts
from loopwright.views.queue import limits_text

STOP_PATIENCE = 60


def chosen_options(jobs: int | None, amounts: Amounts, *, opens_pulls: bool, yes: bool) -> Options:
    usual = Limits()
    limits = Limits(
        None if amounts.cost == math.inf else amounts.cost or usual.max_cost_usd,
        amounts.tokens or usual.max_tokens,
        amounts.time or usual.max_seconds,
    )
    return Options(jobs or DEFAULT_JOBS, limits, opens_pulls, yes)


def begin_shift(project: Project, options: Options, lease: int | None = None) -> Shifts:
    """Take the queue's lease, or inherit it."""
    shifts = Shifts(project.folder)
    make(shifts.folder)
    if lease is not None:
        shifts.lease.inherit(lease)
        return shifts
    require(
        shifts.lease.take(),
        "the queue is running already.",
        "It takes new tickets by itself. See `loop queue report`, or `loop queue stop`.",
    )
    shifts.stop_sign.unlink(missing_ok=True)
    return shifts


def brief(project: Project, shifts: Shifts, options: Options) -> Iterator[tuple[str, str]]:
    """Yield what a person is shown before anything is spent."""
    yield "Budget", f"{limits_text(options.limits)} in all, on top of each run's own"
    if shift_to_work(shifts, options.limits).spent_before:
        yield "Note", "the last `queue run` was cut off, and what it spent counts."
    open_ = [one.ticket for one in listed(project) if one.status not in ("passed", "stopped")]
    yield "Tickets", f"{len(open_):,} open, {options.jobs} at a time"
    if options.opens_pulls:
        yield "Pushes", "each pass, and what mends its pull request. Nothing is merged."
    recipes = filter(None, (recipe_of(project.store.tickets, ticket.name) for ticket in open_))
    roles = {role for recipe in recipes for role in (recipe.builder, *recipe.onlookers)}
    if options.limits.max_cost_usd:
        agents = {agent for role in roles for agent in role.choices}
        yield from (("Warning", text) for text in _cost_warnings(agents))


def _cost_warnings(agents: set[AgentSpec]) -> Iterator[str]:
    named = (registry.load(agent) for agent in agents if not agent.command)
    for title in sorted({agent.title for agent in named if not agent.reports_cost}):
        yield f"{title} reports no cost, so the cost limit cannot hold it. The token limit does."
    if any(agent.command for agent in agents):
        yield "a command reports no cost unless its result has `usage`. Else only time limits it."


def in_background(project: Project, shifts: Shifts, options: Options) -> None:
    """Hand the queue's lease to a new process."""
    lease = shifts.lease.fd
    assert lease is not None
    limits = options.limits
    argv = [sys.executable, "-P", "-m", "loopwright", "queue", "run", f"--jobs={options.jobs}"]
    argv.append(f"--max-cost={limits.max_cost_usd:f}" if limits.max_cost_usd else "--max-cost=none")
    argv += [f"--max-tokens={limits.max_tokens}", f"--max-time={limits.max_seconds:f}s"]
    if options.opens_pulls:
        argv.append("--pr")
    if options.yes:
        argv.append("--yes")
    argv += ["--dir", os.fspath(project.repo.root), "--lease", str(lease)]
    # Until the new process stores its own, a report would show the last shift's budget.
    shifts.keep(shift_to_work(shifts, limits))
    detach(argv, project.repo.root, shifts.log, [lease])
    shifts.lease.release()


def stop_shift(project: Project) -> bool:
    """Return once the queue's processes are gone, and say whether there were any."""
    shifts = Shifts(project.folder)
    if not shifts.lease.held:
        return False
    shifts.stop_sign.touch()
    if not shifts.lease.take(STOP_PATIENCE):
        raise Unready(
            "the queue was told to stop, and has not answered.",
            "If that `loop` is suspended, continue it or kill it. Its agents end with it.",
        )
    shifts.lease.release()
    return True
