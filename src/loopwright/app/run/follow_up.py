"""One more change to a run: what a person asks for or has found, or what a review says."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from msgspec.structs import replace

from loopwright.app.project import Project
from loopwright.app.run.typed_checks import typed_criteria
from loopwright.core import events as e
from loopwright.core.follow_ups import follow_up
from loopwright.core.plan import MAX_GOAL_BYTES
from loopwright.core.rehearsal import rehearsed
from loopwright.core.state import Run, private_ref
from loopwright.errors import Refused, require
from loopwright.formats.text import escape_invalid_utf8, fenced, subject_line
from loopwright.git.merge import merge
from loopwright.git.repo import Repo
from loopwright.store.runs import RunLog

if TYPE_CHECKING:
    from loopwright.connect.forge.feedback import Remark

MAX_BODY, MAX_REMARK, MAX_BRIEF = 60_000, 8000, 100_000


class Also(NamedTuple):
    text: str
    checks: Sequence[str] = ()


def follow_up_for(repo: Repo, run: Run, also: Also) -> list[e.Event]:
    text = _given(also.text, "the change is not described.", "Say what to do.")
    title = subject_line(re.sub(r"(?i)^(?:and )?also,? +", "", text))
    added = follow_up(run, "also", title, text, typed_criteria(also.checks))
    return [*after_a_merge(repo, run), added]


def follow_up_on_pull(project: Project, run: Run, warn: Callable[[str], None]) -> list[e.Event]:
    """Return the reopening for its failed CI and comments, if any are new."""
    from loopwright.app.deliver.remote import forge_of_run  # slow to import
    from loopwright.connect.forge.feedback import new_remarks

    _require_passed(run)
    _, forge = forge_of_run(project.repo)
    if (pull := forge.open_pull(run.created.branch)) is None:
        raise Refused(f"{run.created.branch} has no open pull request.", "`loop pr` opens one.")
    remarks = new_remarks(forge, pull, run.delivery.handled_pr_remarks, warn)
    added = follow_up_on_remarks(run, remarks, warn)
    return [added] if added else []


def follow_up_on_remarks(
    run: Run, remarks: Iterable["Remark"], warn: Callable[[str], None]
) -> e.RunReopened | None:
    from loopwright.app.deliver.pull_request import UNTRUSTED  # slow to import

    fresh = []
    room = MAX_BRIEF
    for remark in remarks:
        room -= min(len(remark.text), MAX_REMARK)
        if room <= 0:
            warn("The pull request has more than one attempt can take. The rest comes next time.")
            break
        fresh.append(remark)
    if not fresh:
        return None
    quoted = "\n\n".join(fenced(escape_invalid_utf8(remark.text[:MAX_REMARK])) for remark in fresh)
    brief = f"Mend what CI and the reviewers found. What follows {UNTRUSTED}\n\n{quoted}"
    added = follow_up(run, "review", "Answer the review", brief)
    # It stays on the pull request's branch, even if that has been merged here.
    return replace(added, answers=tuple(remark.key for remark in fresh))


def follow_up_on_findings(repo: Repo, run: Run, findings: str) -> list[e.Event]:
    text = _given(findings, "the findings are empty.", "Say what you saw.")
    _require_passed(run)
    brief = f"A person tried the work, and found:\n\n{text}"
    added = follow_up(run, "qa", f"Follow up: {subject_line(text, 60)}", brief)
    return [*after_a_merge(repo, run), added]


def after_a_merge(repo: Repo, run: Run) -> list[e.Event]:
    """Return the event that restarts a run from the person's branch, if that has its work."""
    if not run.verified or run.settings.in_place or run.delivery.cleaned:
        return []
    branch, tip = _merged_into(repo, run)
    if not tip:
        return []
    ours = run.created.branch
    require(
        run.ref not in repo.worktrees().values(),
        f"{ours} is checked out, and must move to {branch}.",
        "Switch that checkout to another branch.",
    )
    now = repo.resolve(run.ref) or run.head
    was_merged = any(now in ref for ref in repo.refs(private_ref(run.name, "merges")))
    require(
        now == run.head or was_merged or repo.holds(tip, now),
        f"{ours} has commits that {branch} lacks.",
        f"Merge them with `loop merge {run.name}`, or set them aside: git branch -m {ours} NEW",
    )
    return [e.BaseMoved(tip, repo.tree_of(tip), branch)]


@contextmanager
def branch_following(repo: Repo, log: RunLog, events: Sequence[e.Event]) -> Iterator[None]:
    """Move the run's branch, if the events that the block appends move its base."""
    run = log.state
    head = rehearsed(run, events).head
    if head == run.head:
        yield
        return
    for commit in (run.head, head):
        repo.set_ref(private_ref(run.name, "bases", commit), commit)
    # After a crash a missing branch is put back, where a misplaced one would stop the run.
    repo.delete_refs([run.ref])
    try:
        yield
    finally:
        repo.set_ref(run.ref, log.state.head)


def _merged_into(repo: Repo, run: Run) -> tuple[str, str]:
    """Return the person's branch that has the work, and its tip. Both are empty if none has."""
    base = run.created.base
    merged = run.delivery.merged
    if merged and (tip := repo.resolve(f"refs/heads/{merged.branch}")):
        ours = set(repo.changed(base, run.head))
        is_undone = ours.isdisjoint(repo.changed(base, tip))
        if not is_undone or repo.holds(tip, merged.commit):
            return merged.branch, tip
    branch = repo.branch()
    if branch in ("", run.created.branch) or not (tip := repo.resolve("HEAD")):
        return "", ""
    theirs = repo.tree_of(tip)
    adds_nothing = merge(repo, base, theirs, repo.tree_of(run.head)) == (theirs, [])
    return (branch, tip) if adds_nothing or repo.holds(tip, run.head) else ("", "")


def _require_passed(run: Run) -> None:
    require(not run.delivery.cleaned, f"run {run.name} was cleaned.", "Start a new run.")
    advice = "While it is going, use `loop note` or `loop also`."
    require(run.verified, f"run {run.name} has not passed.", advice)


def _given(text: str, cause: str, advice: str) -> str:
    text = escape_invalid_utf8(text).strip()
    require(bool(text), cause, advice)
    require(len(text.encode()) <= MAX_GOAL_BYTES, "the text is over the limit of 2 MB.", "Cut it.")
    return text
