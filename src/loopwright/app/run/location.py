"""Where a new run works, what it is called, and the commit that it starts from."""

import tempfile
from collections.abc import Collection
from pathlib import Path
from typing import NamedTuple

from loopwright.app.project import Project
from loopwright.core.plan import overlaps
from loopwright.core.state import private_ref
from loopwright.errors import Refused
from loopwright.formats.text import NAME_LENGTH, escape_invalid_utf8, slug
from loopwright.git.repo import Repo
from loopwright.git.snapshot import checkout_files
from loopwright.project.dependencies import is_named
from loopwright.store.home import make


class Place(NamedTuple):
    root: Path
    # None until the folder is given a repository.
    repo: Repo | None
    # The part of the repository that we were called in, if not all of it.
    subfolder: str = ""


class Base(NamedTuple):
    commit: str
    uncommitted: tuple[str, ...] = ()
    nested_repos: tuple[str, ...] = ()
    unreadable: tuple[str, ...] = ()


def locate(folder: Path, expected_root: Path | None = None) -> Place:
    """Looks, and changes nothing."""
    repo = Repo.find(folder)
    if repo and (folder == repo.root or folder.is_relative_to(repo.git_dir)):
        place = Place(repo.root, repo)
    elif repo and repo.tracks(folder):
        place = Place(repo.root, repo, str(folder.relative_to(repo.root)))
    elif folder in (Path.home().resolve(), Path(folder.anchor)):
        which = "root" if folder == Path(folder.anchor) else "home"
        raise Refused(
            f"{folder} is the {which} folder, and `loop` will not make it a git repository.",
            "Change to the project's folder, or name it with --dir.",
        )
    else:
        place = Place(folder, None)
    if escape_invalid_utf8(str(place.root)) != str(place.root):
        raise Refused(
            f"the path {escape_invalid_utf8(str(place.root))} is not UTF-8.", "Rename the folder."
        )
    if expected_root and expected_root.resolve() != place.root:
        raise Refused(
            f"the project's root is {place.root}, not {expected_root.resolve()}.",
            "Change to the right folder, or correct --expected-root.",
        )
    return place


def check_name(name: str, option: str = "--name", what: str = "run") -> None:
    if not name or name != slug(name, ""):
        raise Refused(
            f"{name!r} cannot name a {what}: use up to {NAME_LENGTH} of a-z, 0-9 and dashes.",
            f"Try {option} {slug(name, f'my-{what}')}.",
        )


def choose_name(
    project: Project, goal: str, name: str, pattern: str, reserved: Collection[str] = ()
) -> tuple[str, str]:
    """A name that no run has, and its branch. With no pattern there is no public branch."""
    runs = {*project.names(), *reserved}
    repo = project.repo
    if name in reserved:
        raise Refused(f"a ticket in the queue is named {name}.", "Choose another --name.")
    if name in runs:
        raise Refused(f"there is already a run named {name}.", "Choose another --name.")
    # Folded, as the disk may be. Git keeps refs as files, so `loop` blocks `loop/x`.
    taken = [ref.removeprefix("refs/heads/").lower() for ref in repo.refs("refs/heads")]
    if pattern.partition("/")[0].lower() in taken:
        pattern = pattern.replace("/", "-", 1)
    stem = name or slug(goal.strip().partition("\n")[0], "run")
    others = [] if name else [f"{stem}-{n}" for n in range(2, len(runs) + len(taken) + 2)]
    for choice in (stem, *others):
        branch = pattern.replace("<id>", choice) or private_ref(choice, "head")
        if choice not in runs and not overlaps([branch.lower()], taken):
            if not repo.is_valid_branch(branch):
                raise Refused(f"{branch!r} cannot name a branch.", "Mend `branch` in loop.toml.")
            return choice, branch
    raise Refused(
        f"the branch {pattern.replace('<id>', stem)} is taken, or another is in its way.",
        "Choose another --name, or change `branch` in loop.toml.",
    )


def take_base(project: Project, revision: str, copy: tuple[str, ...]) -> Base:
    """Return the commit that a run starts from.

    With no revision, the checkout as it is: HEAD, then a commit of what is uncommitted.
    """
    repo = project.repo
    if revision:
        if (commit := repo.resolve(revision)) is None:
            raise Refused(
                f"--from: there is no commit {revision!r}.", "Name a branch, tag or hash."
            )
        return Base(commit)
    if operation := repo.unfinished():
        raise Refused(
            f"the checkout is in the middle of a {operation}.",
            f"Finish it or abort it (git {operation} --abort), or start --from a commit.",
        )
    head = repo.resolve("HEAD")
    with tempfile.TemporaryDirectory(dir=make(project.folder)) as scratch:
        files = checkout_files(repo, Path(scratch, "index"))
        snapshot = files.snapshot(lambda path: is_named(path, copy))
    tree = snapshot.tree
    left_out = (*snapshot.nested_repos, *snapshot.edited_submodules)
    unreadable = tuple(map(escape_invalid_utf8, snapshot.unreadable))
    if head and tree == repo.tree_of(head):
        return Base(head, (), left_out, unreadable)
    commit = repo.commit(tree, head, "Uncommitted work, as it was when the run began", as_user=True)
    paths = repo.changed(head, commit) if head else repo.paths(commit)
    return Base(commit, tuple(map(escape_invalid_utf8, paths)), left_out, unreadable)
