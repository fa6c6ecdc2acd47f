"""Where a piece's builder works: a worktree of its own or, in place, the user's checkout."""

import os
import re
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.core.piece import Piece, piece_id_in
from loopwright.core.plan import covers
from loopwright.core.state import Run, private_ref
from loopwright.core.verdict import Work
from loopwright.engine.context import Context
from loopwright.formats.text import escape_invalid_utf8, slug
from loopwright.git.junk import Untracked
from loopwright.git.snapshot import Snapshot, checkout_files
from loopwright.project.dependencies import is_named
from loopwright.project.dotenv import new_variables
from loopwright.store.home import write_whole
from loopwright.workspace.run_setup import SetupFailed
from loopwright.workspace.site import CheckoutSite, Site
from loopwright.workspace.tree_setup import set_up_for_a_builder
from loopwright.workspace.workspace import Workspace

MAX_LEFT_OUT = 20
MAX_PATHS = 200


class Saved(NamedTuple):
    work: Work
    # Why the snapshot does not hold all that the builder meant to leave.
    fault: str = ""


def ref_for(run: Run, piece: Piece) -> str:
    """Return the ref that holds the snapshots of a piece, or of a racer."""
    return private_ref(run.name, "pieces", _tree_name(piece.id, piece.generation, piece.racer))


def _tree_name(piece_id: str, generation: int, racer: int) -> str:
    name = slug(piece_id, "piece")
    if name != piece_id:  # two ids may have one slug
        name += f"-{zlib.crc32(piece_id.encode()):08x}"
    if racer:
        return f"piece-{name}.{generation}.{racer}"
    return f"piece-{name}.{generation}" if generation else f"piece-{name}"


class PieceTree:
    """`piece_id` may be a racer's key."""

    def __init__(self, context: Context, piece_id: str, generation: int | None = None) -> None:
        self._context = context
        self.piece_id = piece_id
        self._in_place = context.run.settings.in_place
        piece = self._piece
        generation = piece.generation if generation is None else generation
        self.space = Workspace(context, _tree_name(piece_id_in(piece_id), generation, piece.racer))
        self.path = context.repo.root if self._in_place else self.space.path
        self.ref = private_ref(context.run.name, "pieces", self.space.path.name)
        self._onto_file = self.space.own / "onto"

    @property
    def site(self) -> Site:
        return CheckoutSite(self._context, self.path) if self._in_place else self.space

    @property
    def start(self) -> str:
        """The commit that its files are those of, once it is open."""
        work = self._piece.work
        return work.commit if work and work.files else self._onto()

    def open(self, halted: Callable[[], bool]) -> None:
        """Make it ready for an attempt, with the work so far and whatever a person has added."""
        head = self._base
        onto = self._onto()
        work = self._piece.work
        begun = bool(work and work.files)
        if self._in_place or (
            (begun or onto == head)
            and self.space.files.exists
            and self.space.files.private.is_at(onto)
            and not self.space.is_stale(work.commit if work and begun else onto)
        ):
            return
        work = self.save().work
        # With nothing of its own yet, it starts from all that has landed.
        commit, onto = (work.commit, work.onto) if work.files else (head, head)
        if self.space.setup_record and onto == work.onto:
            self.space.check_out(commit, onto)
        else:
            self.space.create(commit, onto)
        write_whole(self._onto_file, onto.encode(), durable=True)
        if self.space.is_stale(commit):
            set_up_for_a_builder(self.space, commit, head, halted)

    def open_for_a_person(self, halted: Callable[[], bool]) -> None:
        """Open it, with a fresh repository: their git would obey an agent's config and hooks."""
        with suppress(SetupFailed):  # that may be what they have come to mend
            self.open(halted)
        if not self._in_place:
            onto = self.save().work.onto
            private = self.space.files.private
            private.create(sparse=private.is_sparse)
            private.point_at(onto, self.space.files.index)

    def lend(self) -> tuple[str, str]:
        """Return, for a worker's attempt, the commit to go on from and what it was built onto."""
        work = self.save().work
        head = self._base
        repo = self._context.repo
        commit, onto = (work.commit, work.onto) if work.files else (head, head)
        if onto != work.onto:
            self._commit(repo.tree_of(head), head)
        if self.space.setup_record:  # an earlier attempt was made here
            rescue_ignored(self._context, self.space)
            self.space.remove()
        self.space.own.mkdir(parents=True, exist_ok=True)
        write_whole(self._onto_file, onto.encode(), durable=True)
        return commit, onto

    def take_back(self, tree: str) -> Work:
        work = self.save().work
        commit = work.commit if tree == work.tree else self._commit(tree, work.commit)
        return self.described(commit, tree, work.onto, self._piece.spec.owns)

    def save(self) -> Saved:
        """Snapshot the files as they are, whatever was done to HEAD or the index."""
        repo = self._context.repo
        piece = self._piece
        onto = self._onto()
        snapshot = self.look()
        if snapshot and piece.work and (snapshot.tree, onto) == (piece.work.tree, piece.work.onto):
            return self._saved(piece.work.commit, snapshot.tree, onto, snapshot)
        # The ref is ahead of the log after a crash, or a person's edit that no attempt followed.
        commit, tree = repo.tip(self.ref) or (onto, repo.tree_of(onto))
        if snapshot and snapshot.tree != tree:
            tree = snapshot.tree
            commit = self._commit(tree, commit)
        return self._saved(commit, tree, onto, snapshot)

    def _saved(self, commit: str, tree: str, onto: str, snapshot: Snapshot | None) -> Saved:
        work = self.described(commit, tree, onto, self._piece.spec.owns)
        if snapshot and not self._in_place:
            work = replace(
                work, left_out=tuple(map(escape_invalid_utf8, snapshot.left_out[:MAX_LEFT_OUT]))
            )
        return Saved(work, fault_in(snapshot))

    def mend_index(self) -> None:
        """Git does not sync an index, so after a crash it may be torn."""
        if self.space.setup_record:
            last = self._context.repo.tip(self.ref)
            self.space.files.reindex(last[0] if last and self._has_begun() else self._onto())

    def _has_begun(self) -> bool:
        return bool(self._piece.work and self._piece.work.files)

    def begin_with(self, tree: str, onto: str) -> Work:
        return self.described(self._commit(tree, onto), tree, onto, self._piece.spec.owns)

    def begin_again(self, head: str) -> None:
        """Start a landed piece on the head, under its old path, where its conversation is."""
        repo = self._context.repo
        if not self.space.setup_record:
            self._commit(repo.tree_of(head), repo.resolve(self.ref) or head)
            self._onto_file.unlink(missing_ok=True)

    def described(self, commit: str, tree: str, onto: str, owns: tuple[str, ...]) -> Work:
        repo = self._context.repo
        changed = repo.changed(onto, commit) if commit != onto else []
        outside = (
            escape_invalid_utf8(p)
            for p in changed
            if not any(covers(own, p) for own in owns or (".",))
        )
        change = self._context.run.settings.change
        shared = (p for p in changed if change and covers(change.rsplit("/", 2)[0], p))
        fenced = (
            escape_invalid_utf8(p)
            for p in shared
            if not covers(change, p) or p == f"{change}/tasks.md"
        )
        return Work(
            commit,
            tree,
            onto,
            files=len(changed),
            outside=tuple(outside),
            fenced=tuple(fenced),
            paths=tuple(map(escape_invalid_utf8, changed[:MAX_PATHS])),
            renames=repo.count_renames(onto, commit) if len(changed) > 1 else 0,
        )

    def _commit(self, tree: str, parent: str) -> str:
        repo = self._context.repo
        commit = repo.commit(
            tree, parent, f"Snapshot of {self.piece_id} in run {self._context.run.name}"
        )
        repo.set_ref(self.ref, commit)
        return commit

    def _onto(self) -> str:
        """The commit that the work is built on. The head may have moved on since."""
        with suppress(OSError):
            if onto := self._onto_file.read_text(encoding="ascii"):
                return onto
        work = self._piece.work
        return work.onto if work else self._base

    def look(self, *, aside: bool = False) -> Snapshot | None:
        """The files now, if they are there. `aside` is safe beside a live supervisor."""
        if not self._in_place and not self.space.setup_record:
            return None
        if not self._in_place and not aside:
            return self.space.files.snapshot(self.space.furnished_by_us())
        repo = self._context.repo
        copy = self._context.run.settings.copy
        with tempfile.TemporaryDirectory(dir=self._context.log.folder) as folder:
            index = Path(folder, "index")
            if self._in_place:
                # Repositories nested in the checkout are the user's own affair.
                files = checkout_files(repo, index)
                return files.snapshot(lambda path: path.endswith("/") or is_named(path, copy))
            with suppress(FileNotFoundError):  # the supervisor may be removing it
                return self.space.files.aside(Path(folder)).snapshot(self.space.furnished_by_us())
        return None

    @property
    def _base(self) -> str:
        return self._context.run.base_for(self._piece)

    @property
    def _piece(self) -> Piece:
        return self._context.run.piece(self.piece_id)


def unresolved(context: Context, piece: Piece, work: Work) -> str:
    """Say which file still has conflict marks. Checks do not read every file, so one could land."""
    for path in piece.conflict.paths if piece.conflict else ():
        if re.search(rb"(?m)^<{7} [0-9a-f]{40}", context.repo.read(work.commit, path) or b""):
            return f"{path} still has conflict marks"
    return ""


def rescue_ignored(context: Context, space: Workspace) -> None:
    """Move ignored files, such as a new `.env`, to `left`, as no snapshot holds them."""
    if (ours := space.setup_record) is None:
        return
    space.discard_service_files()
    is_ours = space.furnished_by_us()
    if not (extras := space.files.extras()):
        return
    left_out = [path for path in space.files.untracked().doubtful if not is_ours(path)]
    for path in (*Untracked(space.path, extras).files, *left_out):
        is_new = path not in ours.made or new_variables(space.path / path, context.repo.root / path)
        if is_new and os.path.lexists(space.path / path):
            space.files.move_out(path, context.left / space.path.name / path)


def fault_in(snapshot: Snapshot | None) -> str:
    if snapshot is None:
        return "its worktree was deleted"
    if snapshot.nested_repos:
        folder = escape_invalid_utf8(snapshot.nested_repos[0])
        return (
            f"{folder} is a git repository of its own, so its files cannot be committed. "
            f"Delete {folder}.git. If it must be a submodule, say that you are blocked."
        )
    if snapshot.edited_submodules:
        return (
            f"{escape_invalid_utf8(snapshot.edited_submodules[0])} is a submodule, so the edits "
            "inside it cannot be committed. Undo them, or say that you are blocked."
        )
    return ""
