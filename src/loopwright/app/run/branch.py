"""Choose a new run's base, and a branch that fits the project's naming."""

import re
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.app.run.location import Place
from loopwright.errors import require
from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.project import config as configs
from loopwright.project.config import Config
from loopwright.project.files import ProjectFiles


class Fitted(NamedTuple):
    config: Config
    files: ProjectFiles
    # Empty for the checkout as it is.
    base: str


def fit(place: Place, base: str, *, in_place: bool) -> Fitted:
    """The config comes from the base. A file that the base lacks comes from the checkout."""
    repo = place.repo
    remarks = []
    config = None if base else configs.load(place.root)
    if (
        repo
        and config
        and config.base_branch
        and not in_place
        and not _is_on_a_fitting_branch(repo, config)
    ):
        wanted = config.base_branch
        base = next(
            filter(repo.resolve, (f"refs/heads/{wanted}", f"refs/remotes/origin/{wanted}")), ""
        )
        remarks.append(
            f"It starts from {wanted}, the project's base branch, and not from your checkout. "
            "--from HEAD overrides that."
            if base
            else f"There is no base branch {wanted}, so it starts from your checkout."
        )
    commit = repo.resolve(base) if repo and base else None
    files = ProjectFiles(place.root, Tree(repo, commit) if repo and commit else None)
    config = configs.load(place.root, files) if commit or config is None else config
    return Fitted(replace(config, remarks=(*config.remarks, *remarks)), files, base)


def _is_on_a_fitting_branch(repo: Repo, config: Config) -> bool:
    return (branch := repo.branch()) == config.base_branch or fits(branch, config.fits)


def fits(branch: str, pattern: str) -> bool:
    parts = re.split(r"<[\w-]+>", pattern if "<" in pattern else f"{pattern}<id>")
    return bool(pattern and re.fullmatch(".+".join(map(re.escape, parts)), branch))


def take_fitting_branch(repo: Repo, config: Config, name: str) -> list[str]:
    """Switch the checkout to a branch that fits the project's naming.

    For a run in place. No file changes, as the new branch begins where HEAD is.
    """
    if not config.fits:
        return []
    if fits(current := repo.branch(), config.fits):
        return [f"You stay on {current}, which fits {config.fits}."]
    stem = config.branch.replace("<id>", name)
    taken = repo.refs("refs/heads")
    choices = (stem, *(f"{stem}-{n}" for n in range(2, len(taken) + 3)))
    branch = next(choice for choice in choices if f"refs/heads/{choice}" not in taken)
    require(
        repo.is_valid_branch(branch), f"{branch!r} cannot name a branch.", "Mend branch_pattern."
    )
    if head := repo.resolve("HEAD"):
        repo.set_ref(f"refs/heads/{branch}", head, old="")
    repo.git("symbolic-ref", "HEAD", f"refs/heads/{branch}")
    return [f"Your checkout is now on the new branch {branch}."]
