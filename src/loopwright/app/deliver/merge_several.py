"""Merge runs in turn. One that fails holds up only those that are built on it."""

from collections.abc import Callable, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Literal, NamedTuple

from loopwright.app.deliver.merge import (
    Confirm,
    Merged,
    NeedsMending,
    require_deliverable,
    target_of,
)
from loopwright.app.deliver.prerequisites import require_merged
from loopwright.app.project import Project
from loopwright.errors import LoopError, Refused, Waiting, require
from loopwright.formats.text import join_truncated
from loopwright.store.runs import RunLog
from loopwright.workspace.config import Halted

MergeOne = Callable[[RunLog], Merged]


class Outcome(NamedTuple):
    run: str
    # A run is `left` if it was not tried.
    status: Literal["merged", "failed", "waiting", "interrupted", "left"]
    merged: Merged | None = None
    why: str = ""
    is_mendable: bool = False


def runs_to_merge(
    project: Project, names: Sequence[str], confirm: Confirm, *, mend: bool
) -> list[RunLog]:
    """Return the runs in the order of their turns. Refuse now whatever can be refused."""
    logs: dict[str, RunLog] = {}
    for log in [project.run(name) for name in names] or [project.run(None)]:
        name = log.state.name
        require(name not in logs, f"run {name} is named twice.", "Name each run once.")
        logs[name] = log
    # A mend that is under way has been through all this.
    due = [log.state for log in logs.values() if not (mend and log.state.is_being_mended)]
    uncommitted: list[str] = []
    for run in due:
        head = target_of(project.repo, run).head
        require_deliverable(project.repo, run, head, "commit", lambda _, p: uncommitted.extend(p))
        require_merged(project, run, head, list(logs))
    ordered = _in_order(logs)
    if uncommitted:  # last, so that nobody is asked and then refused
        confirm("commit", list(dict.fromkeys(uncommitted)))
    return ordered


def _in_order(logs: dict[str, RunLog]) -> list[RunLog]:
    """Keep the order given, but for a run that must wait for its prerequisites."""
    sorter = TopologicalSorter(
        {name: logs.keys() & set(log.state.settings.after) for name, log in logs.items()}
    )
    try:
        sorter.prepare()
    except CycleError as error:
        circle = join_truncated(error.args[1][1:])
        raise Refused(f"{circle} each come after the other.", "Merge them with git.") from None
    ordered = []
    ready: set[str] = set()
    while sorter.is_active():
        ready.update(sorter.get_ready())
        first = next(name for name in logs if name in ready)
        ready.remove(first)
        sorter.done(first)
        ordered.append(logs[first])
    return ordered


def in_turn(logs: Sequence[RunLog], merge: MergeOne) -> Iterator[Outcome]:
    """Yield what becomes of each run, as soon as it is known."""
    unmerged: set[str] = set()
    is_interrupted = False
    for log in logs:
        name = log.state.name
        if is_interrupted:
            outcome = Outcome(name, "left", why="its turn had not come")
        elif awaited := [other for other in log.state.settings.after if other in unmerged]:
            outcome = Outcome(name, "left", why=f"it comes after {join_truncated(awaited)}")
        else:
            outcome = _tried(log, merge)
            is_interrupted = outcome.status == "interrupted"
        if outcome.status != "merged":
            unmerged.add(name)
        yield outcome


def _tried(log: RunLog, merge: MergeOne) -> Outcome:
    name = log.state.name
    try:
        return Outcome(name, "merged", merge(log))
    except (Halted, KeyboardInterrupt):
        return Outcome(name, "interrupted", why="it was interrupted")
    except Waiting as error:
        return Outcome(name, "waiting", why=str(error))
    except LoopError as error:
        return Outcome(name, "failed", why=str(error), is_mendable=isinstance(error, NeedsMending))
