"""Where a piece's builder works: a worktree of its own or, in place, the user's checkout."""

import shutil
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.core.events import Work
from loopwright.core.plan import covers
from loopwright.core.state import Piece, private_ref
from loopwright.core.text import slug, valid
from loopwright.engine.context import Context
from loopwright.engine.workspace import SetupFailed, Workspace
from loopwright.git.files import Snapshot, checkout_files
from loopwright.git.worktree import Worktree
from loopwright.project.dependencies import is_named


class Saved(NamedTuple):
    work: Work
    # Why the snapshot does not hold all that the builder meant to leave.
    fault: str = ""


class Bench:
    def __init__(self, context: Context, piece_id: str) -> None:
        self._context = context
        self._id = piece_id
        self._in_place = context.run.settings.in_place
        self.space = Workspace(context, f"piece-{slug(piece_id, 'main')}")
        self.path = context.repo.root if self._in_place else self.space.path

    @property
    def env(self) -> dict[str, str]:
        return self._context.env if self._in_place else self.space.env

    @property
    def writable(self) -> tuple[Path, ...]:
        """What the builder may install into, outside its tree."""
        venv = self.space.overlay.venv
        return (venv,) if venv.is_dir() and not venv.is_relative_to(self.path) else ()

    def open(self, halted: Callable[[], bool]) -> None:
        """Make it ready for an attempt, with the work so far and whatever a person has added."""
        head, work = self._context.run.head, self._piece.work
        if self._in_place or (
            self.space.files.is_undisturbed(head)
            and not self.space.is_stale(work.commit if work else head)
        ):
            return
        commit = self.save().work.commit
        if self.space.furnishing:
            self.space.files.check_out(commit, head)
        else:
            self.space.create(commit, head)
        if self.space.is_stale(commit):
            try:
                self.space.set_up(commit, halted)
            except SetupFailed:
                if commit == head:
                    raise  # otherwise the work broke it, and the builder is the one to mend it

    def save(self) -> Saved:
        """Snapshot the files as they are, whatever was done to HEAD or the index."""
        repo, run, piece = self._context.repo, self._context.run, self._piece
        ref = private_ref(run.name, "pieces", self.space.path.name)
        snapshot = self.look()
        if snapshot and piece.work and snapshot.tree == piece.work.tree:
            return Saved(piece.work, _fault(snapshot))
        # The ref is ahead of the log after a crash, or a person's edit that no attempt followed.
        commit, tree = repo.tip(ref) or (run.head, repo.tree_of(run.head))
        if snapshot and snapshot.tree != tree:
            tree = snapshot.tree
            commit = repo.commit(tree, commit, f"Snapshot of {self._id} in run {run.name}")
            repo.set_ref(ref, commit)
        changed = repo.changed(run.head, commit) if commit != run.head else []
        owns = piece.spec.owns or (".",)
        outside = (valid(path) for path in changed if not any(covers(own, path) for own in owns))
        return Saved(Work(commit, tree, run.head, len(changed), tuple(outside)), _fault(snapshot))

    def look(self, *, aside: bool = False) -> Snapshot | None:
        """The files now, if they are there. `aside` is safe beside a live supervisor."""
        if not self._in_place and not self.space.furnishing:
            return None
        if not self._in_place and not aside:
            return self.space.files.snapshot(self.space.furnished_by_us())
        repo, copy = self._context.repo, self._context.run.settings.copy
        with tempfile.TemporaryDirectory(dir=self._context.log.folder) as folder:
            index = Path(folder, "index")
            if self._in_place:
                # Repositories nested in the checkout are the user's own affair.
                files = checkout_files(repo, index)
                return files.snapshot(lambda path: path.endswith("/") or is_named(path, copy))
            with suppress(FileNotFoundError):  # the supervisor may be removing it
                shutil.copy2(self.space.files.index, index)
                return Worktree(repo, self.path, index).snapshot(self.space.furnished_by_us())
        return None

    @property
    def _piece(self) -> Piece:
        return self._context.run.pieces[self._id]


def _fault(snapshot: Snapshot | None) -> str:
    if snapshot is None:
        return "its worktree was deleted"
    if snapshot.nested_repos:
        folder = valid(snapshot.nested_repos[0])
        return (
            f"{folder} is a git repository of its own, so its files cannot be committed. "
            f"Delete {folder}.git."
        )
    if snapshot.edited_submodules:
        return (
            f"{valid(snapshot.edited_submodules[0])} is a submodule, so the edits inside it cannot "
            "be committed. Undo them, or say that you are blocked."
        )
    return ""
