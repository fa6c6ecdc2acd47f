"""The repository that a worktree's agents, checks and set-up see.

It starts with the project's refs and config and borrows its objects, so git works as usual,
and a stash, a hook or a branch made there never reaches the project. It is written as plain
files: once an agent has had it, running git there would obey the agent's config.
"""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from loopwright.git.call import Git
from loopwright.git.disk import delete, names_in, stamp
from loopwright.git.repo import PROJECT_POINTER, Repo

# These say where a repository keeps things, or start daemons and rewrite its storage.
_NOT_INHERITED = re.compile(
    r"core\.(repositoryformatversion|bare|worktree|hookspath|fsmonitor|splitindex|sparsecheckout.*)"
    r"|extensions\.(?!objectformat|partialclone).*|index\.sparse|lfs\.storage"
    r"|include\..*|includeif\..*|maintenance\..*"
)
_DRIVER = re.compile(r"(filter|diff|merge)\.")
_COPIED = ("shallow", "info/exclude", "info/attributes")
_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/notes", "refs/replace")
# What an unfinished git command leaves.
_LEFTOVERS = (
    *("index.lock", "HEAD.lock", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"),
    *("rebase-merge", "rebase-apply", "sequencer"),
)
# Only ever added to, or kept in order elsewhere.
_STORAGE = ("objects", "lfs", "modules", "index", "HEAD")


class PrivateRepo:
    def __init__(self, project: Repo, git_dir: Path, tree: Path) -> None:
        self._project = project
        self._tree = tree
        self.git_dir = git_dir

    @property
    def exists(self) -> bool:
        needed = (PROJECT_POINTER, "config", "refs", "objects/info/alternates")
        return all(os.path.exists(self.git_dir / name) for name in needed)

    @property
    def is_sparse(self) -> bool:
        return os.path.exists(self.git_dir / "info/sparse-checkout")

    def is_at(self, head: str) -> bool:
        """Return whether it is whole, at this commit, and in the middle of nothing."""
        try:
            return (
                self.exists
                and (self._tree / ".git").read_bytes() == self._pointer
                and (self.git_dir / "HEAD").read_bytes().strip() == head.encode()
                and not any(os.path.lexists(self.git_dir / name) for name in _LEFTOVERS)
            )
        except OSError:
            return False

    def create(self, *, sparse: bool = False) -> None:
        """Start it afresh. The repositories of its submodules stay."""
        project = self._project
        for name in set(names_in(self.git_dir)) - {"modules"}:
            delete(self.git_dir / name)
        for folder in ("objects/info", "objects/pack", "refs/heads", "refs/tags", "hooks", "info"):
            (self.git_dir / folder).mkdir(parents=True)
        for name in _COPIED:
            if (project.common_dir / name).is_file():
                shutil.copyfile(project.common_dir / name, self.git_dir / name)
        settings = [*_inherited_settings(project), ("core.worktree", str(self._tree))]
        self._copy_what_filters_need()
        if _has_global_hooks():  # else a set-up would install its hooks in that shared folder
            settings.append(("core.hookspath", str(self.git_dir / "hooks")))
        if sparse:
            patterns = "info/sparse-checkout"
            shutil.copyfile(project.git_dir / patterns, self.git_dir / patterns)
            settings += project.settings(r"^core\.sparsecheckout")
        self.write("config", "".join(_config_lines(*setting) for setting in settings))
        self.write("objects/info/alternates", f"{project.common_dir / 'objects'}\n")
        self._copy_refs()
        self.write(PROJECT_POINTER, str(project.root))

    def point_at(self, head: str, index: Path) -> None:
        """Detach HEAD at `head`, with a copy of `index`."""
        for name in (*_LEFTOVERS, "index"):
            delete(self.git_dir / name)
        shutil.copy2(index, self.git_dir / "index")
        self.write("HEAD", f"{head}\n")
        delete(self._tree / ".git")
        (self._tree / ".git").write_bytes(self._pointer)

    def pose_as_checkout(self, branch: str, parents: Sequence[str], index: Path) -> None:
        """Make it look like the user's own checkout, just before a commit with these parents.

        A hook may read the branch's name, files under `.git/`, and helpers beside the hooks.
        """
        self.point_at("", index)
        self.write("HEAD", f"ref: refs/heads/{branch}\n")
        if parents:
            self.follow(f"refs/heads/{branch}", parents[0])
        if parents[1:]:
            self.write("MERGE_HEAD", "".join(f"{parent}\n" for parent in parents[1:]))
            self.write("MERGE_MODE", "no-ff")
        for link, target in (
            (self.git_dir / "hooks", self._project.common_dir / "hooks"),
            (self._tree / ".git", self.git_dir),
        ):
            delete(link)
            link.symlink_to(target)

    def follow(self, ref: str, commit: str) -> None:
        """Move one of its refs as the project's has moved, while an agent may be at work."""
        file = self.git_dir / ref
        # The agent may have put a link or a file in the way, or the tree may be going.
        with suppress(OSError):
            if (self.git_dir / "refs").is_dir() and file.parent.resolve() == file.parent:
                file.parent.mkdir(parents=True, exist_ok=True)
                with (draft := file.with_name(f".{os.urandom(6).hex()}")).open("x") as out:
                    out.write(f"{commit}\n")
                draft.replace(file)

    @contextmanager
    def trusting_the_index(self) -> Iterator[None]:
        """Keep `git status` from reading every file, as it does with those as new as the index."""
        index = self.git_dir / "index"
        written = stamp(index)[1]
        later = written + 10**9  # git may compare whole seconds
        with suppress(OSError):
            os.utime(index, ns=(later, later), follow_symlinks=False)
        try:
            yield
        finally:
            with suppress(OSError):
                if stamp(index)[1] == later:
                    os.utime(index, ns=(written, written), follow_symlinks=False)

    def save(self, copy: Path) -> None:
        """Keep its config, refs and hooks as they are now, for `restore`."""
        delete(copy)
        copy.mkdir()
        _copy_state(self.git_dir, copy)

    def restore(self, copy: Path) -> None:
        for name in set(names_in(self.git_dir)).difference(_STORAGE):
            delete(self.git_dir / name)
        _copy_state(copy, self.git_dir)

    def write(self, name: str, text: str) -> None:
        # Deleted first, in case it has become a link.
        delete(self.git_dir / name)
        (self.git_dir / name).write_bytes(os.fsencode(text))

    @property
    def _pointer(self) -> bytes:
        return os.fsencode(f"gitdir: {self.git_dir}\n")

    def _copy_what_filters_need(self) -> None:
        """git-crypt and transcrypt keep their keys and scripts in the git folder."""
        settings = _inherited_settings(self._project)
        drivers = (f"{key} {value}" for key, value in settings if _DRIVER.match(key))
        words = set(re.findall(r"[\w.-]+", " ".join(drivers)))
        for name in words.intersection(names_in(self._project.common_dir)):
            source = self._project.common_dir / name
            target = self.git_dir / name
            if name in (*_STORAGE, "annex") or os.path.lexists(target):
                continue
            if source.is_dir():
                shutil.copytree(source, target, symlinks=True)
            elif name != "config":
                shutil.copy2(source, target)

    def _copy_refs(self) -> None:
        packed = []
        columns = "--format=%(objectname) %(refname) %(symref)"
        for row in self._project.git("for-each-ref", columns, *_REFS).splitlines():
            commit, name, target = row.split(" ")
            if target:
                (self.git_dir / name).parent.mkdir(parents=True, exist_ok=True)
                self.write(name, f"ref: {target}\n")
            else:
                packed.append(f"{commit} {name}\n")
        self.write("packed-refs", "".join(packed))


def _copy_state(source: Path, target: Path) -> None:
    def storage(folder: str, _: list[str]) -> tuple[str, ...]:
        return _STORAGE if folder == str(source) else ()

    shutil.copytree(source, target, symlinks=True, ignore=storage, dirs_exist_ok=True)


@lru_cache(maxsize=16)
def _inherited_settings(project: Repo) -> list[tuple[str, str]]:
    """Return what holds in the project and not everywhere, as through an `includeIf` too."""
    everywhere = _global_settings()
    settings = _listed(project.git)
    differing = {key for key, value in settings if (key, value) not in everywhere}
    kept = [(k, v) for k, v in settings if k in differing and not _NOT_INHERITED.fullmatch(k)]
    return [("core.repositoryformatversion", "1"), ("core.bare", "false"), *kept]


@lru_cache(maxsize=1)
def _global_settings() -> set[tuple[str, str]]:
    return set(_listed(Git(Path("/"), GIT_DIR=os.devnull)))


def _has_global_hooks() -> bool:
    return any(key == "core.hookspath" for key, _ in _global_settings())


def _listed(git: Git) -> list[tuple[str, str]]:
    fields = git.fields("config", "--list", "--show-scope")
    found = []
    for scope, item in zip(fields[::2], fields[1::2], strict=True):
        key, has_value, value = item.partition("\n")
        if scope != "command":
            found.append((key, value if has_value else "true"))
    return found


def _config_lines(key: str, value: str) -> str:
    section, _, rest = key.partition(".")
    subsection, dot, name = rest.rpartition(".")
    header = f"{section} {_quoted(subsection)}" if dot else section
    return f"[{header}]\n\t{name} = {_quoted(value)}\n"


def _quoted(text: str) -> str:
    escaped = text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return f'"{escaped}"'
