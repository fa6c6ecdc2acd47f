"""A folder of files, seen through an index of our own that no agent or user touches."""

import os
import re
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import NamedTuple

from loopwright.git.call import Git, join
from loopwright.git.disk import names_in, stamp
from loopwright.git.junk import Untracked, is_cache
from loopwright.git.repo import Repo

SUBMODULE_MODE = "160000"
MAX_STAMPED = 1000
# With these, only an index's own marks say which files a sparse checkout leaves out.
WHOLE_TREE = ("core.sparseCheckout=false", "index.sparse=false")


class Snapshot(NamedTuple):
    tree: str
    # Git would store each of these as a bare pointer, without its files, so they are left out.
    nested_repos: list[str]
    # A commit holds only a pointer for a submodule too, and not the edits inside it.
    edited_submodules: list[str]
    # New, not ignored, and left out because it is named like a tool's folder.
    left_out: list[str]
    unreadable: list[str]


class IndexedFiles:
    def __init__(self, path: Path, index: Path, git: Git) -> None:
        self.path = path
        self.index = index
        self.git = git

    def snapshot(self, leave_out: Callable[[str], bool] = lambda _: False) -> Snapshot:
        """Store the files as they are now. `leave_out` is asked about each untracked path."""
        self.git("add", "--update")
        untracked = self.untracked()
        new = [path for path in untracked.files if not leave_out(path)]
        unreadable = set(self._unreadable(new))
        new = [path for path in new if path not in unreadable]
        self.add([path for path in new if not path.endswith("/")])
        return Snapshot(
            self.git("write-tree"),
            nested_repos=[path for path in new if path.endswith("/")],
            edited_submodules=self._edited_submodules(),
            left_out=[path for path in untracked.doubtful if not leave_out(path)],
            unreadable=sorted(unreadable),
        )

    def add(self, paths: list[str]) -> None:
        """Put these files in the index, even if git ignores them."""
        if paths:
            flags = ("--add", "--remove", "--replace", "-z", "--stdin")
            self.git("update-index", *flags, stdin=join(paths))

    def untracked(self) -> Untracked:
        """Return what is new and not ignored."""
        listed = self._others("--directory", "--no-empty-directory", "--exclude-standard")
        found = Untracked(self.path, listed)
        if not set(listed).issuperset(found.files):  # a new folder may hold ignored files
            unignored = self._unignored(skipping=found.junk)
            found.files = [path for path in found.files if path in unignored]
        return found

    def loose(self) -> list[str]:
        """Return every untracked file that is not junk, ignored or not."""
        return Untracked(self.path, self.extras()).files

    def extras(self) -> list[str]:
        """Return all that is not tracked. A whole folder is one path that ends in a slash."""
        return self._others("--directory")

    def submodules(self) -> dict[str, str]:
        """Return the path of each submodule, and the commit that the index has for it."""
        if not (self.path / ".gitmodules").exists():
            return {}
        rows = (row.partition("\t") for row in self.git.fields("ls-files", "--stage"))
        return {
            path: facts.split()[1] for facts, _, path in rows if facts.startswith(SUBMODULE_MODE)
        }

    def marked(self) -> dict[str, str]:
        """Return each tracked path with its letter from `git ls-files -v`."""
        return {row[2:]: row[0] for row in self.git.fields("ls-files", "-v")}

    def mark(self, flag: str, paths: Iterable[str]) -> None:
        """Set or clear a mark such as `--skip-worktree`."""
        if listed := join(paths):
            self.git("update-index", flag, "-z", "--stdin", stdin=listed)

    def _unreadable(self, paths: list[str]) -> list[str]:
        places = ((path, self.path / path) for path in paths)
        return [
            path for path, at in places if not os.access(at, os.R_OK) and not os.path.islink(at)
        ]

    def _edited_submodules(self) -> list[str]:
        return [path for path in self.submodules() if _is_edited(self.path / path)]

    def _others(self, *flags: str) -> list[str]:
        return self.git.fields("ls-files", "--others", *flags)

    def _unignored(self, skipping: list[str]) -> set[str]:
        """The paths to skip go in a file, as there may be more than a command line holds."""
        patterns = (re.sub(r"([\\*?\[ ])", r"\\\1", path) for path in skipping)
        with tempfile.NamedTemporaryFile() as file:
            file.writelines(os.fsencode(f"/{one}\n") for one in patterns if "\n" not in one)
            file.flush()
            return set(self._others("--exclude-standard", f"--exclude-from={file.name}"))


def checkout_files(repo: Repo, index: Path) -> IndexedFiles:
    """The user's checkout. A copy of their index knows what is staged, and saves hashing."""
    index.unlink(missing_ok=True)
    if (repo.git_dir / "index").exists():
        shutil.copy2(repo.git_dir / "index", index)
    files = IndexedFiles(repo.root, index, Git(repo.root, *WHOLE_TREE, GIT_INDEX_FILE=index))
    # These marks hide edits. On a file that is absent they mean a sparse checkout, and stay.
    hidden = (path for path, letter in files.marked().items() if letter in "hsS")
    present = [path for path in hidden if os.path.lexists(repo.root / path)]
    files.mark("--no-assume-unchanged", present)
    files.mark("--no-skip-worktree", present)
    return files


def checkout_extras(repo: Repo) -> list[str]:
    """Return all that the user's checkout has and does not track."""
    return _read_only(repo).extras()


def checkout_submodules(repo: Repo) -> list[str]:
    return list(_read_only(repo).submodules())


def checkout_stamps(repo: Repo) -> dict[str, tuple[int, int]]:
    """Return a stamp for each path of the checkout that differs from its index.

    Comparing two of these shows what was written in between. Inside a large ignored folder it
    shows only files that came or went at its top.
    """
    files = _read_only(repo)
    edited = repo.git.fields("diff-files", "--name-only", "--ignore-submodules=dirty")
    marked = [path for path, letter in files.marked().items() if letter in "hsS"]
    new = files.untracked().files
    holds_new = {f"{folder}/" for path in new for folder in Path(path).parents}
    extras = [path for path in files.extras() if not is_cache(path) and path not in holds_new]
    ignored = [file for path in extras for file in _few_files(repo.root, path) or [path]]
    return {path: stamp(repo.root / path) for path in (*edited, *marked, *new, *ignored)}


def _few_files(root: Path, folder: str) -> list[str]:
    """Return the files under a folder, or none if it has too many to look at."""
    found: list[str] = []
    for parent, _, names in os.walk(root / folder):
        found += [os.path.relpath(f"{parent}/{name}", root) for name in names]
        if len(found) > MAX_STAMPED:
            return []
    return found


def _read_only(repo: Repo) -> IndexedFiles:
    """The checkout through the user's own index, which must not be written."""
    return IndexedFiles(repo.root, repo.git_dir / "index", repo.git)


def _is_edited(submodule: Path) -> bool:
    if not os.path.exists(submodule / ".git"):
        return bool(names_in(submodule))
    inside = IndexedFiles(submodule, Path(), Git(submodule))
    return bool(inside.git.maybe("diff", "--name-only", "HEAD") or inside.untracked().files)
