"""Create a ticket's run, from its branch or from the results that it comes after."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from loopwright.app.decide.ratify import ratify_unseen
from loopwright.app.project import Project
from loopwright.app.queue.recipe import Recipe, commands_of
from loopwright.app.run.start import start
from loopwright.core.shift import was_skipped
from loopwright.core.state import Run
from loopwright.core.unchanged import passed_without_a_change
from loopwright.errors import Refused, require
from loopwright.formats.text import join_truncated
from loopwright.git.merge import merge
from loopwright.git.repo import Repo
from loopwright.store.runs import RunLog
from loopwright.store.tickets import Ticket


def start_ticket(project: Project, ticket: Ticket, recipe: Recipe) -> list[str]:
    """Create its run, and return remarks. Each ticket before it passed or was skipped."""
    earlier = list({run.name: run for run in _with_work(project, ticket.after)}.values())
    unmerged = [run for run in earlier if not run.delivery.merged]
    base = recipe.request.base
    if unmerged:
        branch = [base] if len(unmerged) < len(earlier) else []
        base = _joined(project.repo, [*branch, *map(_head_of, unmerged)], ticket)
    request = replace(recipe.request, base=base, after=tuple(run.name for run in unmerged))
    folder = recipe.folder if recipe.folder.is_dir() else project.repo.root
    return start(request, folder).remarks


def ratify_as_queued(log: RunLog, recipe: Recipe) -> None:
    """Ratify the run's first plan, if the person had seen all that it runs."""
    run = log.state
    first = run.drafts.pending
    if not first or run.ratified or first.revision > 1 or run.drafts.seed.goal:
        return
    if commands_of(first.plan, run.settings) <= set(recipe.ratified):
        ratify_unseen(log)


def _with_work(project: Project, names: Iterable[str]) -> Iterator[Run]:
    """Yield those runs. One that changed nothing stands for those that it came after."""
    for name in filter(project.has, names):
        run = project.store.open(name).state
        if passed_without_a_change(run) or was_skipped(run):
            yield from _with_work(project, run.settings.after)
        else:
            yield run


def _head_of(run: Run) -> str:
    require(
        not run.delivery.cleaned,
        f"it comes after {run.name}, which was cleaned and not merged by `loop merge`.",
        f"If your branch has that work, run `loop runs delete {run.name}` and "
        f"`loop queue remove {run.name}`.",
    )
    return run.head


def _joined(repo: Repo, revisions: list[str], ticket: Ticket) -> str:
    """Return a commit that holds them all."""
    joined, *others = (repo.resolve(revision) or revision for revision in revisions)
    for other in others:
        if repo.holds(other, joined):
            joined = other
        elif not repo.holds(joined, other):
            common = repo.git("merge-base", joined, other)
            merged = merge(repo, common, repo.tree_of(joined), repo.tree_of(other))
            if merged.conflicts:
                raise Refused(
                    f"the results that it comes after conflict in "
                    f"{join_truncated(merged.conflicts)}.",
                    f"Merge them first: loop merge {' '.join(ticket.after)} --mend",
                )
            message = f"Merge {join_truncated(ticket.after)}"
            joined = repo.commit(merged.tree, joined, message, as_user=True, merging=other)
    return joined
