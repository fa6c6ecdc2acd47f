"""Find what would hold up the pull requests before the night's work, and not after it."""

from collections.abc import Iterator

from loopwright.app.deliver.remote import base_remote, forge_of_run
from loopwright.app.deliver.take_in import target_tip
from loopwright.app.project import Project
from loopwright.app.queue.listing import QUEUED, listed
from loopwright.app.queue.recipe import recipe_of
from loopwright.connect.forge.api import Down
from loopwright.formats.text import count


def try_forge(project: Project) -> list[str]:
    """Raise for a missing remote, login or branch. Return warnings."""
    try:
        return list(_warnings(project))
    except Down as error:  # it may be back by the time that a ticket has passed
        return [str(error)]


def _warnings(project: Project) -> Iterator[str]:
    repo = project.repo
    remote, forge = forge_of_run(repo)
    remote = base_remote(remote, forge)
    default = forge.settings().default_branch
    names = (one.ticket.name for one in listed(project) if one.status == QUEUED)
    recipes = filter(None, (recipe_of(project.store.tickets, name) for name in names))
    for base, target in sorted({(one.request.base, one.request.target) for one in recipes}):
        target = target or default
        tip = target_tip(repo, remote, target, lambda: False)
        if ahead := int(repo.git.maybe("rev-list", "--count", base, "--not", tip) or 0):
            yield (
                f"tickets start from {count(ahead, 'commit')} that {target} on {remote} lacks. "
                "Each pull request will hold that too."
            )
