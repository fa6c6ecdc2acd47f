"""Change the user's checkout from one tree to another: all of it, or none."""

import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

from loopwright.errors import LoopError
from loopwright.formats.text import indent, join_truncated, last_lines
from loopwright.git.call import Git, join
from loopwright.git.disk import delete, is_folder
from loopwright.git.repo import Repo
from loopwright.git.snapshot import SUBMODULE_MODE, WHOLE_TREE, IndexedFiles
from loopwright.process.unstoppable import run_to_the_end

UNCHANGED = "Your branch and your checkout are as they were."
_ABSENT = "000000"


class _Entry(NamedTuple):
    """What a path holds before and after."""

    path: str
    old_mode: str
    mode: str
    id: str

    @property
    def is_file(self) -> bool:
        return self.mode not in (_ABSENT, SUBMODULE_MODE)


@contextmanager
def updating(repo: Repo, files: IndexedFiles, old: str, new: str) -> Iterator["CheckoutUpdate"]:
    """Give the ways from the tree `old`, which `files` has just stored, to the tree `new`.

    The caller holds the repository's lock.
    """
    # Beside the checkout, so that a file gets to its place by a rename.
    scratch = repo.git_dir / "loopwright-update"
    delete(scratch)
    try:
        scratch.mkdir()
        yield CheckoutUpdate(repo, files, old, new, scratch)
    except ChildProcessError as error:
        raise LoopError(f"{error}.", "Run the same command again to finish.") from error
    except OSError as error:
        named = [str(name) for name in (error.filename, error.filename2) if name]
        place = min(named, key=lambda name: name.startswith(str(scratch)), default=repo.root)
        cause = f"cannot change {place}: {error.strerror}. {UNCHANGED}"
        raise LoopError(cause, "Mend that and try again.") from error
    finally:
        delete(scratch)


class CheckoutUpdate:
    def __init__(self, repo: Repo, files: IndexedFiles, old: str, new: str, scratch: Path) -> None:
        self._repo = repo
        self._files = files
        self._tree = new
        self._scratch = scratch
        self._undo = ExitStack()
        self._entries = _difference(repo, old, new)
        self._index = IndexedFiles(
            repo.root, repo.git_dir / "index", Git(repo.root, "index.sparse=false")
        )

    def leave_uncommitted(self) -> list[str]:
        """Write every change. Return those that were also staged, as git would not show them."""
        outside = self._outside_the_cone()
        self._prepare(self._entries)
        unseen = [
            entry
            for entry in self._entries
            if entry.path in outside or self._is_a_bare_pointer(entry)
        ]

        def stage() -> None:
            if unseen:
                with self._changing_the_index():
                    _put(self._index.git, unseen)

        self._all_or_none(self._move_submodules, stage, partial(self._swap, self._entries))
        return [entry.path for entry in unseen]

    def follow_commit(
        self, staged_before: str, staged_after: str, move_branch: Callable[[], object]
    ) -> None:
        """Move the files and the index along with the branch. A sparse checkout stays sparse."""
        outside = self._outside_the_cone()
        absent = {path for path in outside if not os.path.lexists(self._repo.root / path)}
        shown = [entry for entry in self._entries if entry.path not in absent]
        self._prepare(shown)

        def stage() -> None:
            with self._changing_the_index():
                self._index.git("read-tree", "-m", "-i", staged_before, staged_after)
                if absent:
                    self._index.mark("--skip-worktree", absent.intersection(self._index.marked()))

        self._all_or_none(self._move_submodules, stage, partial(self._swap, shown), move_branch)

    def _all_or_none(self, *steps: Callable[[], object]) -> None:
        """A failure undoes the steps before it, and no signal stops them half way."""

        def take_steps() -> None:
            with self._undo:
                for step in steps:
                    step()
                self._undo.pop_all()
            delete(self._scratch)

        run_to_the_end(take_steps)

    def _prepare(self, entries: list[_Entry]) -> None:
        """Write the new files aside. A slow filter, a failing one or a full disk shows here."""
        git = Git(self._repo.root, *WHOLE_TREE, GIT_INDEX_FILE=self._scratch / "index")
        git("read-tree", self._tree)
        paths = join(entry.path for entry in entries if entry.is_file)
        git("checkout-index", f"--prefix={self._scratch}/new/", "-z", "--stdin", stdin=paths)
        for entry in (entry for entry in entries if entry.mode == SUBMODULE_MODE):
            if submodule := self._repo.submodule(entry.path):
                submodule.obtain(entry.id)
        edited = self._files.git.fields("diff-files", "--name-only", "--ignore-submodules")
        if overtaken := sorted({entry.path for entry in entries}.intersection(edited)):
            raise LoopError(
                f"{join_truncated(overtaken)} changed meanwhile. {UNCHANGED}", "Try again."
            )

    def _swap(self, entries: list[_Entry]) -> None:
        # Removals come first, since a file may give way to a folder.
        for entry in entries:
            if not entry.is_file and entry.old_mode not in (_ABSENT, SUBMODULE_MODE):
                self._set_aside(self._repo.root / entry.path)
                self._remove_empty_parents(entry.path)
        for entry in entries:
            if entry.is_file:
                self._write(entry.path)
            elif entry.mode == SUBMODULE_MODE:
                self._make_folder(self._repo.root / entry.path)

    def _write(self, path: str) -> None:
        place = self._repo.root / path
        if is_folder(place):
            if os.path.lexists(place / ".git"):
                cause = f"the work puts a file where your submodule {path} is. {UNCHANGED}"
                raise LoopError(cause, f"Empty it first: git submodule deinit {path}")
            self._set_aside(place)
        self._make_folder(place.parent)
        # A copy is kept, and the file is replaced in one step, so no kill can leave it missing.
        backup = self._backup() if os.path.lexists(place) else None
        if backup:
            shutil.copy2(place, backup, follow_symlinks=False)
        _move(self._scratch / "new" / path, place)
        if backup:
            self._undo.callback(_move, backup, place)
        else:
            self._undo.callback(place.unlink)

    def _set_aside(self, place: Path) -> None:
        if os.path.lexists(place):
            backup = self._backup()
            _move(place, backup)
            self._undo.callback(_move, backup, place)

    def _backup(self) -> Path:
        return self._scratch / os.urandom(8).hex()

    def _make_folder(self, folder: Path) -> None:
        if not folder.is_dir():
            self._make_folder(folder.parent)
            folder.mkdir()
            self._undo.callback(folder.rmdir)

    def _remove_empty_parents(self, path: str) -> None:
        with suppress(OSError):
            for folder in (self._repo.root / parent for parent in Path(path).parents[:-1]):
                if folder == Path.cwd():  # the user's shell is in it
                    return
                mode = folder.stat().st_mode
                folder.rmdir()
                self._undo.callback(folder.mkdir, mode)

    @contextmanager
    def _changing_the_index(self) -> Iterator[None]:
        index = self._index.index
        backup = self._backup()
        if (lock := index.with_suffix(".lock")).exists():
            cause = f"another git command holds {lock}. {UNCHANGED}"
            raise LoopError(cause, "Let it finish. If none is running, delete that file.")
        if index.exists():
            shutil.copy2(index, backup)
            self._undo.callback(backup.replace, index)
        else:
            self._undo.callback(delete, index)
        yield

    def _is_a_bare_pointer(self, entry: _Entry) -> bool:
        """Return whether it changes a submodule in a way that no file of the checkout shows."""
        if entry.mode == SUBMODULE_MODE:
            return self._repo.submodule(entry.path) is None
        return entry.old_mode == SUBMODULE_MODE

    def _move_submodules(self) -> None:
        for entry in (entry for entry in self._entries if entry.mode == SUBMODULE_MODE):
            if (submodule := self._repo.submodule(entry.path)) is None:
                continue
            before = submodule.branch() or submodule.git("rev-parse", "HEAD")
            switch = ("checkout", "--quiet", "--no-overwrite-ignore", "--recurse-submodules")
            reply = submodule.git.reply(*switch, "--detach", entry.id, "--")
            if reply.code:
                said = indent(last_lines(reply.err.decode(errors="replace")))
                cause = f"the submodule {entry.path} cannot move to {entry.id[:10]}:\n{said}"
                raise LoopError(cause, f"{UNCHANGED} Mend that and try again.")
            self._undo.callback(submodule.git, *switch, before, "--")

    def _outside_the_cone(self) -> set[str]:
        """Return the changed paths that a sparse checkout leaves out.

        Before 2.41 git has no command that says so. It is given them as empty files to check out.
        """
        if not self._repo.is_sparse:
            return set()
        folder = self._scratch / "cone"
        index = self._scratch / "cone-index"
        folder.mkdir()
        where = {"GIT_DIR": self._repo.git_dir, "GIT_WORK_TREE": folder, "GIT_INDEX_FILE": index}
        git = Git(folder, "index.sparse=false", **where)
        empty = git("hash-object", "-w", "--stdin")
        _put(git, [entry._replace(mode="100644", id=empty) for entry in self._entries])
        tree = git("write-tree")
        index.unlink(missing_ok=True)
        git("read-tree", "--reset", "-u", tree)
        return {row[2:] for row in git.fields("ls-files", "-t") if row[0] == "S"}


def _difference(repo: Repo, old: str, new: str) -> list[_Entry]:
    fields = repo.git.fields(
        "diff-tree", "-r", "--no-renames", "--ignore-submodules=none", old, new
    )
    entries = []
    for facts, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, mode, _, name, _ = facts.removeprefix(":").split()
        entries.append(_Entry(path, old_mode, mode, name))
    return entries


def _put(git: Git, entries: list[_Entry]) -> None:
    rows = join(f"{entry.mode} {entry.id}\t{entry.path}" for entry in entries)
    git("update-index", "--replace", "-z", "--index-info", stdin=rows)


def _move(source: Path, target: Path) -> None:
    if source.parent.stat().st_dev == target.parent.stat().st_dev:
        source.replace(target)
    else:
        delete(target)
        shutil.move(source, target)
