"""Create a run in the store, with its branch at its base."""

from collections.abc import Sequence
from typing import NamedTuple

from loopwright.app.project import Project
from loopwright.app.run.location import choose_name, take_base
from loopwright.core import events as e
from loopwright.core.settings import Settings
from loopwright.core.state import private_ref
from loopwright.errors import LoopError, require
from loopwright.formats.text import join_truncated
from loopwright.project.environment import keep_search_paths
from loopwright.store.runs import RunLog


class Started(NamedTuple):
    project: Project
    log: RunLog
    remarks: list[str]


def record(
    project: Project,
    label: str,
    settings: Settings,
    events: Sequence[e.Event],
    *,
    named: bool,
    revision: str = "",
    branch_pattern: str = "loop/<id>",
    may_push: bool = False,
    is_ticket: bool = False,
) -> tuple[RunLog, list[str]]:
    """Create the run, with its branch at its base. Also returns what was left out of that."""
    repo = project.repo
    base = take_base(project, revision, settings.copy)
    require(
        may_push or not (settings.workers and base.uncommitted),
        f"workers would need your uncommitted work pushed: {join_truncated(base.uncommitted, 20)}.",
        "Leave it out with --from HEAD, or allow that with --include-uncommitted.",
    )
    with project.store.naming():
        name, branch = choose_name(
            project,
            label,
            label if named else "",
            "" if settings.in_place else branch_pattern,
            reserved=() if is_ticket else project.store.tickets.reserved_names(),
        )
        created = e.RunCreated(
            name, str(repo.root), branch, base.commit, settings, base.uncommitted
        )
        origin: e.Origin = "loop" if settings.outside else "user"
        log = project.store.create(name, ((origin, event) for event in (created, *events)))
        try:
            repo.delete_refs(repo.refs(private_ref(name)))
            repo.set_ref(private_ref(name, "base"), base.commit)
            repo.set_ref(log.state.ref, base.commit, old="")
        except LoopError:
            project.store.tickets.unlink(name)
            project.store.delete(name)
            raise
    keep_search_paths(log.folder)
    reasons = {"repositories of their own": base.nested_repos, "unreadable": base.unreadable}
    return log, [
        f"Left out, as {why}: {join_truncated(paths)}" for why, paths in reasons.items() if paths
    ]
