"""Make the commits that enter the person's branch, as their own `git commit` would.

It runs in a tree of ours, so their hooks judge each message and their key signs each commit.
"""

import os
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

from loopwright.core import commit_messages
from loopwright.engine.context import Context
from loopwright.errors import LoopError
from loopwright.formats.text import indent, join_truncated, last_lines, title
from loopwright.git.as_user import run_as_user
from loopwright.git.call import Git
from loopwright.git.checkout_update import UNCHANGED
from loopwright.git.merge import merge
from loopwright.git.repo import Repo
from loopwright.workspace.config import Halted
from loopwright.workspace.tree_setup import prepare
from loopwright.workspace.workspace import Workspace

_HOOKS = ("pre-commit", "pre-merge-commit", "prepare-commit-msg", "commit-msg")


class Target(NamedTuple):
    branch: str
    # On a branch with no commit yet, an empty one stands in for both.
    head: str
    fork: str
    # What is merged: the run's head, or a person's commits on top of it.
    work: str
    is_unborn: bool = False
    # Under the work lie commits of other runs, which entered the branch in another form.
    has_foreign_history: bool = False


def _replayed(repo: Repo, target: Target, tree: str) -> Target:
    """Return the target with the run's own commits made again, on top of the branch."""
    own = repo.git("rev-list", "--reverse", "--first-parent", target.work, "--not", target.fork)
    tip = target.head
    for commit in own.split()[:-1]:
        merged = merge(repo, target.fork, repo.tree_of(target.head), repo.tree_of(commit))
        if not merged.conflicts:  # else its change goes into the next
            tip = repo.commit(merged.tree, tip, _message_of(repo, commit), as_user=True)
    tip = repo.commit(tree, tip, _message_of(repo, target.work), as_user=True)
    return Target(target.branch, target.head, target.head, tip)


def _message_of(repo: Repo, commit: str) -> str:
    flags = ("--max-count=1", "--no-show-signature", "--format=%B")
    return repo.git("log", *flags, commit, "--").strip()


class UserCommits:
    def __init__(
        self, context: Context, target: Target, tree: str, halted: Callable[[], bool], squash: bool
    ) -> None:
        self._context = context
        self._repo = repo = context.repo
        self._target = _replayed(repo, target, tree) if target.has_foreign_history else target
        self._tree = tree
        self._halted = halted
        self._squash = squash
        self._hooks = [name for name in _HOOKS if os.access(repo.hooks / name, os.X_OK)]
        self._signs = repo.git.maybe("config", "--type=bool", "commit.gpgsign") == "true"

    @property
    def usual_message(self) -> str:
        """The message of the last commit, if the person gives none."""
        if self._squash or self._target.is_unborn:
            return commit_messages.squash_message(self._context.run)
        if self._can_fast_forward and len(self._incoming) == 1:
            return _message_of(self._repo, self._target.work)
        return commit_messages.merge_message(self._context.run)

    def make(self, message: str | None) -> str:
        """Return the branch's new tip."""
        target = self._target
        # On a branch with no commit, a merge commit would have no parent to merge with.
        if self._squash or (target.is_unborn and (message or not self._can_fast_forward)):
            parents = [] if target.is_unborn else [target.head]
            return self._commit(self._tree, parents, message or self.usual_message, "--squash -m")
        if self._can_fast_forward and (message is None or len(self._incoming) == 1):
            return self._remade(message)
        work = self._remade(None)
        parents = self._repo.git("rev-parse", f"{work}^@").split()
        # A mend is a merge with the branch already, and needs no second one on top.
        if len(parents) < 2 or parents[0] != target.head:
            parents = [target.head, work]
        return self._commit(self._tree, parents, message or self.usual_message, "-m")

    @property
    def _can_fast_forward(self) -> bool:
        # Git runs that hook only for a merge commit, and it must not be passed by.
        return self._target.fork == self._target.head and "pre-merge-commit" not in self._hooks

    @cached_property
    def _incoming(self) -> list[list[str]]:
        """The commits that the run brings, oldest first, each followed by its parents."""
        created = self._context.run.created
        before = f"{created.base}^@" if created.uncommitted else created.base
        flags = ("--reverse", "--topo-order", "--parents")
        rows = self._repo.git(
            "rev-list", *flags, self._target.work, "--not", self._target.head, before
        )
        return [row.split() for row in rows.splitlines()]

    def _remade(self, message: str | None) -> str:
        """Return the work, with each commit put through git. One that git leaves alone stays."""
        work = self._target.work
        if not (self._hooks or self._signs or message):
            return work
        way_out = "-m" if self._can_fast_forward and len(self._incoming) == 1 else "--squash -m"
        remade: dict[str, str] = {}
        for commit, *old_parents in self._incoming:
            parents = [remade.get(parent, parent) for parent in old_parents]
            written = _message_of(self._repo, commit)
            tree = self._repo.tree_of(commit)
            made = self._commit(tree, parents, message or written, way_out, like=commit)
            if self._signs or parents != old_parents or _message_of(self._repo, made) != written:
                remade[commit] = made
        return remade.get(work, work)

    @cached_property
    def _space(self) -> Workspace:
        space = Workspace(self._context, "check-1")
        prepare(space, self._repo.commit(self._tree, self._target.head, "A merge"), self._halted)
        return space

    def _commit(
        self, tree: str, parents: Sequence[str], message: str, way_out: str, like: str = ""
    ) -> str:
        """Commit. `way_out` is the option for another message, and `like` a commit to redo."""
        space = self._space
        private = space.files.private
        # Afresh, as git is about to obey it outside the sandbox.
        private.create()
        space.files.restore(tree)
        private.pose_as_checkout(self._target.branch, parents, space.files.index)
        private.write("LOOP_MESSAGE", f"{message.strip()}\n")
        if len(parents) > 1 and not like:
            self._run(["hook", "run", "--ignore-missing", "pre-merge-commit"], UNCHANGED)
        advice = UNCHANGED
        if "commit-msg" in self._hooks:
            advice += (
                f"\nIf your commit-msg hook refused {title(message)!r}, give another message: "
                f'loop merge {self._context.run.name} {way_out} "MESSAGE"'
            )
        flags = ["--quiet", "--allow-empty", "--cleanup=whitespace", *self._author_of(like)]
        self._run(["commit", *flags, "--file", str(private.git_dir / "LOOP_MESSAGE")], advice)
        made = Git(space.path)
        if changed := made.fields("diff-tree", "-r", "--name-only", tree, "HEAD"):
            raise LoopError(
                f"a hook changed {join_truncated(changed)}, which no check has seen.", UNCHANGED
            )
        # The project has its tree and its parents, and lacks only the commit itself.
        commit = made.raw("cat-file", "commit", "HEAD")
        made_here = self._repo.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=commit)
        # This fails if a hook has made a parent of its own.
        self._repo.git("rev-list", "--max-count=2", made_here)
        return made_here

    def _author_of(self, commit: str) -> list[str]:
        if not commit:
            return []
        flags = ("--max-count=1", "--no-show-signature", "--format=--author=%an <%ae>%n--date=%aI")
        return self._repo.git("log", *flags, commit, "--").splitlines()

    def _run(self, args: list[str], advice: str) -> None:
        reply = run_as_user(self._repo, *args, folder=self._space.path, halted=self._halted)
        if self._halted():
            raise Halted
        if reply.code:
            said = indent(last_lines((reply.out + reply.err).decode(errors="replace")))
            raise LoopError(f"git would not make the commit:\n{said}", advice)
