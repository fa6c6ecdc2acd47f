"""A worktree of ours. It copes with whatever an agent or a crash has done to it."""

import os
import shutil
import zlib
from collections.abc import Callable, Collection
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.git.call import Git, join, split
from loopwright.git.disk import delete, is_folder, names_in, regain_access
from loopwright.git.private_repo import PrivateRepo
from loopwright.git.repo import Repo
from loopwright.git.snapshot import SUBMODULE_MODE, WHOLE_TREE, IndexedFiles, Snapshot
from loopwright.process.call import Reply


class _TreeGit(Git):
    """Git with the project's repository, never the tree's `.git`, which an agent can replace."""

    def __init__(self, repo: Repo, tree: Path, index: Path, *settings: str) -> None:
        super().__init__(
            tree, *settings, GIT_DIR=repo.git_dir, GIT_WORK_TREE=tree, GIT_INDEX_FILE=index
        )

    def reply(self, *args: str, stdin: bytes = b"") -> Reply:
        if not os.access(self._cwd, os.R_OK | os.W_OK | os.X_OK):
            regain_access(self._cwd)
        reply = super().reply(*args, stdin=stdin)
        # Git may only warn of a folder that it cannot read, and then miss the work in it.
        if b"Permission denied" in reply.err:
            regain_access(self._cwd)
            return super().reply(*args, stdin=stdin)
        return reply


class _Entry(NamedTuple):
    is_skipped: bool
    mode: str
    id: str


def _entries(git: Git) -> dict[str, _Entry]:
    found = {}
    for row in split(git.reply("ls-files", "-z", "-t", "--stage").out):
        facts, _, path = row.partition("\t")
        letter, mode, name, _ = facts.split()
        found[path] = _Entry(letter == "S", mode, name)
    return found


class Worktree(IndexedFiles):
    """The files at `path`. The folder `own` holds our index of them, and their repository."""

    def __init__(self, repo: Repo, path: Path, own: Path, git_dir: Path | None = None) -> None:
        index = own / "index"
        super().__init__(path, index, _TreeGit(repo, path, index, *WHOLE_TREE))
        self._repo = repo
        self._own = own
        self.private = PrivateRepo(repo, git_dir or own / "git", path)

    @property
    def exists(self) -> bool:
        return is_folder(self.path) and self.index.exists()

    def check_out(self, commit: str, head: str | None = None, *, sparse: bool = False) -> None:
        """Make the tracked files those of `commit`, with HEAD detached there or at `head`.

        With `sparse`, it leaves out what the user's checkout does, but for what differs from
        `head`.
        """
        if not self.exists:
            self.remove()
            self.path.mkdir(parents=True)
            self._own.mkdir(parents=True, exist_ok=True)
        if not self.private.exists:
            self.private.create(sparse=sparse and self._repo.is_sparse)
            self._unlink_from_project(keep_submodules=True)
        self._read(commit)
        if head and head != commit and self.private.is_sparse:
            changed = join(self._repo.changed(head, commit, "AMT"))
            flags = ("--ignore-skip-worktree-bits", "--force", "-z", "--stdin")
            self.git("checkout-index", *flags, stdin=changed)
        self.private.point_at(head or commit, self.index)
        for submodule, pinned in self._populated():
            submodule.check_out(pinned)

    def restore(self, commit: str) -> None:
        """Make the tracked files those of `commit`, and leave HEAD alone."""
        self._read(commit)
        for submodule, pinned in self._populated():
            submodule.restore(pinned)

    def snapshot(self, leave_out: Callable[[str], bool] = lambda _: False) -> Snapshot:
        if self.private.is_sparse:
            self._follow_sparseness()
        snapshot = super().snapshot(leave_out)
        for path, pinned in self.submodules().items():
            source = self._repo.submodule(path)
            # A commit that was made inside the submodule exists nowhere else.
            if source and path not in snapshot.edited_submodules and not source.obtain(pinned):
                snapshot.edited_submodules.append(path)
        return snapshot

    def extras(self) -> list[str]:
        found = super().extras()
        for submodule, _ in self._populated():
            if submodule.exists:
                prefix = submodule.path.relative_to(self.path)
                found += [f"{prefix}/{path}" for path in submodule.extras()]
        return found

    def hide_changes(self, paths: list[str]) -> None:
        """Keep our own edits of these tracked paths from a `git diff` in the tree."""
        if paths:
            theirs = _TreeGit(self._repo, self.path, self.private.git_dir / "index", *WHOLE_TREE)
            theirs.reply("update-index", "--assume-unchanged", "-z", "--stdin", stdin=join(paths))

    def clean(self, extras: list[str], keep: Collection[str]) -> None:
        """Delete these untracked paths, but for those in `keep` and what is under them."""
        kept = {path.rstrip("/") for path in keep}
        parents = {str(parent) for path in kept for parent in Path(path).parents}
        pending = [path.rstrip("/") for path in extras]
        while pending:
            path = pending.pop()
            if path in parents and path not in kept and is_folder(self.path / path):
                pending += [f"{path}/{name}" for name in names_in(self.path / path)]
            elif path not in kept:
                self.discard(path)

    def discard(self, path: str) -> None:
        """Delete one untracked file or folder, even in a folder that is read-only."""
        try:
            delete(self.path / path)
        except PermissionError:
            regain_access(self.path)
            delete(self.path / path)

    def move_out(self, path: str, target: Path) -> None:
        """Move one untracked file or folder, even from a folder that is read-only."""
        target.parent.mkdir(parents=True, exist_ok=True)
        delete(target)
        try:
            (self.path / path).rename(target)
        except PermissionError:
            regain_access(self.path)
            (self.path / path).rename(target)

    def aside(self, folder: Path) -> "Worktree":
        """Return the same files with a copy of the index in `folder`, for a second process."""
        shutil.copy2(self.index, folder / "index")
        return Worktree(self._repo, self.path, folder, self.private.git_dir)

    def reindex(self, commit: str) -> None:
        """Write the index anew. The files stay as they are."""
        fresh = self.index.with_suffix(".fresh")
        delete(fresh.with_suffix(".fresh.lock"))
        _TreeGit(self._repo, self.path, fresh, *WHOLE_TREE)("read-tree", commit)
        fresh.replace(self.index)

    def unlock(self) -> None:
        """Call only when no process of ours can be using the index."""
        for lock in (self._own / "index.lock", *self._own.glob("submodules/**/index.lock")):
            delete(lock)

    def remove(self) -> None:
        for path in (self.index, self.path, self.private.git_dir, self._own / "submodules"):
            delete(path)
        self._unlink_from_project(keep_submodules=False)

    def _unreadable(self, paths: list[str]) -> list[str]:
        """All here is ours, so a file that an agent has locked is unlocked, and not left out."""
        if super()._unreadable(paths):
            regain_access(self.path)
        return []

    def _read(self, commit: str) -> None:
        git = self.git
        if self.private.is_sparse and self._repo.is_sparse:
            git = _TreeGit(self._repo, self.path, self.index, "index.sparse=false")
        git("read-tree", "--reset", "-u", commit)

    def _follow_sparseness(self) -> None:
        """Take what the tree's own index has for the files that its sparseness leaves out.

        Its agent may have changed the cone, or moved or reverted a file outside it. Any other
        absent file has been deleted.
        """
        theirs = _TreeGit(self._repo, self.path, self.private.git_dir / "index", *WHOLE_TREE)
        ours = _entries(self.git)
        skipped = {
            path: entry
            for path, entry in (_entries(theirs) or ours).items()  # its index may be gone
            if entry.is_skipped and not os.path.lexists(self.path / path)
        }
        changed = [path for path in skipped if ours.get(path, ())[1:] != skipped[path][1:]]
        rows = (f"{skipped[path].mode} {self._stored(skipped[path])}\t{path}" for path in changed)
        self.git("update-index", "--replace", "-z", "--index-info", stdin=join(rows))
        self.mark("--skip-worktree", (path for path in skipped if ours.get(path) != skipped[path]))
        shown = (path for path in ours.keys() - skipped.keys() if ours[path].is_skipped)
        self.mark("--no-skip-worktree", shown)

    def _stored(self, entry: _Entry) -> str:
        """Return the entry's id, once the project has its content too."""
        if entry.mode == SUBMODULE_MODE or self._repo.has(entry.id):
            return entry.id
        both = Git(
            self._repo.root, GIT_ALTERNATE_OBJECT_DIRECTORIES=self.private.git_dir / "objects"
        )
        content = both.raw("cat-file", "blob", entry.id)
        return self._repo.git("hash-object", "-w", "--stdin", stdin=content)

    def _populated(self) -> list[tuple["Worktree", str]]:
        """Return a worktree for each submodule that the user's checkout has, with its commit."""
        found = []
        for path, pinned in self.submodules().items():
            source = self._repo.submodule(path)
            if source and is_folder(self.path / path) and source.obtain(pinned):
                own = self._own / "submodules" / f"{zlib.crc32(os.fsencode(path)):08x}"
                git_dir = self.private.git_dir / "modules" / path
                if git_dir.resolve() != git_dir:  # a link would lead our writes elsewhere
                    delete(self.private.git_dir / "modules")
                found.append((Worktree(source, self.path / path, own, git_dir), pinned))
        return found

    def _unlink_from_project(self, *, keep_submodules: bool) -> None:
        """Remove the entry of a stored run's tree, which was a linked worktree of the project.

        Only that one goes: `git worktree prune` would take the user's stale ones too.
        """
        for pointer in self._repo.common_dir.glob("worktrees/*/gitdir"):
            entry = pointer.parent
            with suppress(OSError):
                target = entry / os.fsdecode(pointer.read_bytes()).rstrip("\n")
                is_ours = Path(os.path.normpath(target)).parent == self.path
                if is_ours and not (keep_submodules and any(entry.glob("modules/*"))):
                    delete(entry)
