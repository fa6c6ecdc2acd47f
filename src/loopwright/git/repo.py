"""A repository: where it is, its refs and its commits."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from loopwright.errors import LoopError, Refused, Unready
from loopwright.git.call import Git, split
from loopwright.system import (
    try_lock,
    wait_for_lock,
)

MIN_VERSION = (2, 38)
# A file in the repository of a worktree of ours. It names the checkout that the tree is for.
PROJECT_POINTER = "loopwright-project"
_OURSELVES = {
    f"GIT_{role}_{field}": value
    for role in ("AUTHOR", "COMMITTER")
    for field, value in (("NAME", "Loopwright"), ("EMAIL", "loop@localhost"))
}
_IDS = re.compile(r"[0-9a-f]{40,64}( [0-9a-f]{40,64})?")
_UNFINISHED = {
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "rebase-merge": "rebase",
    "rebase-apply": "rebase",
}


class FileStat(NamedTuple):
    """One changed path. A binary file has no line counts."""

    path: str
    added: int | None
    removed: int | None


class Repo:
    def __init__(self, root: Path, git_dir: Path, common_dir: Path) -> None:
        self.root = root
        self.git_dir = git_dir
        self.common_dir = common_dir
        self.git = Git(root)
        self._remembered = lru_cache(maxsize=1024)(self.git.raw)
        self._submodules: dict[str, Repo] = {}
        self._obtained: set[str] = set()
        # The tree and the parents of each commit that was made here.
        self._made: dict[str, tuple[str, tuple[str, ...]]] = {}

    @classmethod
    def find(cls, folder: Path) -> "Repo | None":
        """The repository whose checkout holds `folder`."""
        git = Git(folder)
        asked = ("--path-format=absolute", "--show-toplevel", "--git-dir", "--git-common-dir")
        reply = git.reply("rev-parse", *asked)
        if reply.code == 0:
            lines = os.fsdecode(reply.out).removesuffix("\n").split("\n")
            if len(lines) != 3:
                raise Unready(
                    f"cannot work in {folder}: git is too old, or the path has a line break.",
                    "Use git {}.{} or later, and a plainer path.".format(*MIN_VERSION),
                )
            return cls(*(Path(line).resolve() for line in lines))
        if b"not a git repository (or any" in reply.err:
            return None
        if b"must be run in a work tree" not in reply.err:
            raise git.failure("rev-parse", reply)
        git_dir = Path(git("rev-parse", "--absolute-git-dir"))
        if git_dir.name == ".git" and git("rev-parse", "--is-bare-repository") == "false":
            return cls.find(git_dir.parent)
        raise Refused(f"{git_dir} has no checkout.", "Run `loop` in a clone or a worktree of it.")

    @classmethod
    def create(cls, folder: Path) -> "Repo":
        Git(folder)("init", "--quiet", "--template=")
        root = folder.resolve()
        return cls(root, root / ".git", root / ".git")

    def resolve(self, revision: str) -> str | None:
        return self.git.maybe(
            "rev-parse", "-q", "--verify", "--end-of-options", f"{revision}^{{commit}}"
        )

    @property
    def hooks(self) -> Path:
        """Where the user's own are, which our other calls turn off."""
        scopes = self.git.fields(
            "config", "--show-scope", "--type=path", "--get-all", "core.hooksPath"
        )
        chosen = [
            path
            for scope, path in zip(scopes[::2], scopes[1::2], strict=True)
            if scope != "command"
        ]
        return self.root / chosen[-1] if chosen else self.common_dir / "hooks"

    @property
    def project(self) -> "Repo":
        """The project's repository, also when this one belongs to a worktree of ours."""
        with suppress(OSError):
            checkout = Path(os.fsdecode((self.git_dir / PROJECT_POINTER).read_bytes()))
            if checkout.is_dir():
                return Repo.find(checkout) or self
        return self

    @property
    def is_sparse(self) -> bool:
        if not (self.git_dir / "info/sparse-checkout").exists():
            return False
        return self.git.maybe("config", "--type=bool", "core.sparseCheckout") == "true"

    def submodule(self, path: str) -> "Repo | None":
        """Return the submodule at that path, if the checkout has its files."""
        if path not in self._submodules and os.path.exists(self.root / path / ".git"):
            with suppress(LoopError):
                found = Repo.find(self.root / path)
                if found and found.root == self.root / path:
                    self._submodules[path] = found
        return self._submodules.get(path)

    def has(self, name: str) -> bool:
        return self.git.maybe("cat-file", "-e", name) is not None

    def obtain(self, commit: str) -> bool:
        """Return whether it has the commit, after asking its remotes for it. No ref moves."""
        if commit in self._obtained:
            return True
        if not self.resolve(commit):
            flags = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
            remotes = self.git("remote").splitlines()
            if all(self.git.reply("fetch", *flags, "--", one, commit).code for one in remotes):
                return False
        self._obtained.add(commit)
        return True

    def branch(self) -> str:
        """Return the current branch, or nothing if HEAD is detached."""
        return (self.git.maybe("symbolic-ref", "-q", "HEAD") or "").removeprefix("refs/heads/")

    def tip(self, ref: str) -> tuple[str, str] | None:
        """The ref's commit and its tree."""
        found = self.git("for-each-ref", "--format=%(objectname) %(tree)", ref).split()
        return (found[0], found[1]) if found else None

    def has_made(self, commit: str, *, on: str) -> bool:
        """Whether this process made the commit, with that one as its only parent."""
        return commit in self._made and self._made[commit][1] == (on,)

    def tree_of(self, commit: str) -> str:
        if commit in self._made:
            return self._made[commit][0]
        return self._ask(commit, "rev-parse", "--verify", f"{commit}^{{tree}}").decode().strip()

    def _ask(self, about: str, *args: str) -> bytes:
        """What is asked about objects by their ids stays true, so the last answers are kept."""
        return self._remembered(*args) if _IDS.fullmatch(about) else self.git.raw(*args)

    def tracks(self, folder: Path) -> bool:
        return bool(Git(folder).raw("ls-files", "-z", "--", "."))

    def ignores(self, path: str) -> bool:
        return bool(
            self.git.maybe("ls-files", "--others", "--ignored", "--exclude-standard", "--", path)
        )

    def unfinished(self) -> str | None:
        """The operation that the checkout is in the middle of, if any."""
        found = (name for file, name in _UNFINISHED.items() if (self.git_dir / file).exists())
        return next(found, "merge" if self.git.raw("ls-files", "--unmerged") else None)

    def commit(
        self,
        tree: str,
        parent: str | None,
        message: str,
        *,
        as_user: bool = False,
        merging: str = "",
    ) -> str:
        """Make a commit object. No branch moves, no hook runs and nothing is signed."""
        args = ["commit-tree", "--no-gpg-sign", tree, *(["-p", parent] if parent else [])]
        if merging:
            args += ["-p", merging]
        text = message.replace("\0", "").encode(errors="replace")
        commit = ""
        if as_user:
            reply = Git(self.root, "user.useConfigOnly=true").reply(*args, stdin=text)
            commit = "" if reply.code else reply.out.decode().strip()
        commit = commit or Git(self.root, **_OURSELVES)(*args, stdin=text)
        if _IDS.fullmatch(tree):
            self._made[commit] = (tree, tuple(filter(None, (parent, merging))))
        return commit

    def set_ref(self, ref: str, commit: str, old: str | None = None) -> None:
        """Point a ref at a commit.

        With `old`, only if the ref is still there; "" means that it must not exist yet.
        """
        self.git("update-ref", "--no-deref", ref, commit, *([] if old is None else [old]))

    def refs(self, *prefixes: str) -> list[str]:
        return self.git("for-each-ref", "--format=%(refname)", *prefixes).splitlines()

    def shared(self) -> dict[str, str]:
        """Return the branches, tags, stash, config and hooks, to compare with a later answer."""
        kinds = ("refs/heads", "refs/tags", "refs/stash")
        refs = self.git("for-each-ref", "--format=%(refname)%0a%(objectname)", *kinds).splitlines()
        found = dict(zip(refs[::2], refs[1::2], strict=True))
        hooks = self.common_dir / "hooks"
        for item in self.git.fields("config", "--list"):
            key, _, value = item.partition("\n")
            found[f"config {key}"] = found.get(f"config {key}", "") + f"{value}\n"
            if key == "core.hookspath" and value != os.devnull:
                hooks = self.root / os.path.expanduser(value)
        for hook in hooks.glob("*"):
            with suppress(OSError):
                found[f"hook {hook.name}"] = f"{hook.stat().st_mode} {hook.read_bytes()!r}"
        return found | {"HEAD": (self.git_dir / "HEAD").read_text(errors="replace")}

    def unlock_refs(self, *refs: str) -> None:
        """Remove the lock files that a kill left on these refs of a run, and on any below them."""
        for ref in refs:
            for lock in (self.common_dir / f"{ref}.lock", *(self.common_dir / ref).rglob("*.lock")):
                with suppress(OSError):
                    lock.unlink()

    def delete_refs(self, refs: list[str]) -> None:
        script = "".join(f"delete {ref}\n" for ref in refs)
        if refs:
            self.git("update-ref", "--no-deref", "--stdin", stdin=os.fsencode(script))

    def is_valid_branch(self, name: str) -> bool:
        valid = self.git.maybe("check-ref-format", f"refs/heads/{name}") is not None
        return valid and not name.startswith("-") and name != "HEAD"

    def worktrees(self) -> dict[Path, str]:
        """Every checkout of the repository, and the ref that it is on, if any."""
        found = {}
        place = Path()
        listing = self.git("worktree", "list", "--porcelain", "-z")
        for field in listing.split("\0"):
            if field.startswith("worktree "):
                place = Path(field.removeprefix("worktree "))
                found[place] = ""
            elif field.startswith("branch "):
                found[place] = field.removeprefix("branch ")
        return found

    @contextmanager
    def locked(self, on_wait: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Hold the lock under which one `loop` at a time changes the checkout or its branch."""
        folder = os.open(self.common_dir, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network disks cannot lock a folder
                if not try_lock(folder):
                    on_wait()
                    wait_for_lock(folder)
            yield
        finally:
            os.close(folder)

    def holds(self, commit: str, ancestor: str) -> bool:
        """Return whether `ancestor` is in the history of `commit`."""
        return self.git.maybe("merge-base", "--is-ancestor", ancestor, commit) is not None

    def holders(self, commit: str) -> list[str]:
        """The branches, local or remote, that contain the commit."""
        return self.refs(f"--contains={commit}", "refs/heads", "refs/remotes")

    def changes(self, old: str, new: str) -> list[FileStat]:
        """A rename is a removal and an addition, so that the old path is not hidden."""
        rows = self.git.fields("diff-tree", "-r", "--no-renames", "--numstat", old, new)
        return [
            FileStat(path, *(None if n == "-" else int(n) for n in (added, removed)))
            for added, removed, path in (row.split("\t", 2) for row in rows)
        ]

    def changed(self, old: str, new: str, only: str = "") -> list[str]:
        """The changed paths; with `only`, of those kinds (A for added, D for deleted)."""
        kinds = [f"--diff-filter={only}"] if only else []
        flags = ("-z", "-r", "--no-renames", "--name-only", *kinds)
        return split(self._ask(f"{old} {new}", "diff-tree", *flags, old, new))

    def count_renames(self, old: str, new: str) -> int:
        flags = ("-z", "-r", "--find-renames", "--name-only", "--diff-filter=R")
        return len(split(self._ask(f"{old} {new}", "diff-tree", *flags, old, new)))

    def patch(self, old: str, new: str, *, binary: bool = False, renames: bool = False) -> bytes:
        flags = ["--no-ext-diff", "--no-textconv", "--no-color", *(["--binary"] if binary else [])]
        if renames:
            flags.append("--find-renames")
        return self.git.raw("diff-tree", "-r", "-p", *flags, old, new)

    def patches(self, old: str, new: str, paths: Sequence[str], largest: int) -> list[bytes]:
        """One for each of these changed paths. A file over `largest` bytes counts as binary."""
        git = Git(self.root, f"core.bigFileThreshold={largest}")
        flags = ("--no-renames", "--no-ext-diff", "--no-textconv", "--no-color")
        # A path also matches what is under it, when a file gave way to a folder.
        names = git.fields("diff-tree", "-r", "--name-only", *flags, old, new, "--", *paths)
        patch = git.raw("diff-tree", "-r", "-p", *flags, old, new, "--", *paths)
        by_header: dict[bytes, bytes] = {}
        # A change of type gives two parts under one header.
        for part in re.split(rb"^(?=diff --git )", patch, flags=re.MULTILINE)[1:]:
            header = part.partition(b"\n")[0]
            by_header[header] = by_header.get(header, b"") + part
        found = dict(zip(names, by_header.values(), strict=True))
        return [found[path] for path in paths]

    def paths(self, commit: str) -> list[str]:
        return self.git.fields("ls-tree", "-r", "--name-only", commit)

    def folders(self, commit: str) -> set[str]:
        return set(split(self._ask(commit, "ls-tree", "-z", "-r", "-d", "--name-only", commit)))

    def read(self, commit: str, path: str) -> bytes | None:
        reply = self.git.reply("cat-file", "blob", f"{commit}:{path}")
        return None if reply.code else reply.out

    def size_of(self, blob: str) -> int:
        return int(self.git("cat-file", "-s", blob))

    def blobs(self, ids: Sequence[str]) -> dict[str, bytes]:
        """Return the content of each, by its id."""
        request = "".join(f"{name}\n" for name in ids).encode()
        data = self.git.raw("cat-file", "--batch", stdin=request) if ids else b""
        found = {}
        end = -1
        for name in ids:
            start = data.index(b"\n", end + 1) + 1
            size = data[end + 1 : start].split()[-1]
            end = start + int(size) if size.isdigit() else start - 1  # else it is "missing"
            found[name] = data[start:end]
        return found

    def has_a_remote(self) -> bool:
        return bool(self.settings(r"^remote\..*\.url$"))

    def remote_urls(self, remote: str, *flags: str) -> list[str]:
        """Return a remote's addresses, once `url.insteadOf` has been applied."""
        return (self.git.maybe("remote", "get-url", "--all", *flags, "--", remote) or "").split(
            "\n"
        )

    def settings(self, pattern: str) -> list[tuple[str, str]]:
        found = self.git.maybe("config", "-z", "--get-regexp", pattern) or ""
        pairs = (item.partition("\n") for item in found.split("\0") if item)
        return [(key, value) for key, _, value in pairs]
