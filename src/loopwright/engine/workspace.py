"""A worktree, furnished with the project's dependencies."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec

from loopwright.core.errors import Unready
from loopwright.core.events import SetupStarted
from loopwright.core.text import indent, last_lines, one_line
from loopwright.engine.context import Context, execute
from loopwright.git.files import checkout_files
from loopwright.git.worktree import Worktree, delete
from loopwright.process.output import ends_of
from loopwright.project import dependencies
from loopwright.project.environment import moved
from loopwright.project.manifests import install_command, manifests
from loopwright.project.python import Overlay
from loopwright.store.home import home

Stamp = tuple[int, int]


class SetupFailed(Unready):
    def __init__(self, command: str, how: str, log: Path) -> None:
        self.detail = f"could not run, as the set-up `{one_line(command)}` {how}"
        self.log = log
        said = indent(last_lines(ends_of(log, 8192)[0]))
        super().__init__(
            f"the set-up `{one_line(command)}` {how}.\n{said}".rstrip(),
            f"See {log}. The command comes from `setup` in loop.toml.",
        )


class Furnishing(msgspec.Struct):
    """What we put in a worktree, as opposed to what an agent or a check did."""

    # The commit that set-up last succeeded on, if any.
    commit: str = ""
    # Every untracked path just after set-up.
    kept: list[str] = []
    # Those that a snapshot would take, unless it knew that nobody has touched them since.
    made: dict[str, Stamp] = {}
    # Set-up installed a copy of the code itself, so it holds for one commit only.
    frozen: bool = False


class Workspace:
    def __init__(self, context: Context, name: str) -> None:
        self._context = context
        self.path = context.trees / name
        self.own = context.trees / f"{name}.own"
        self.files = Worktree(context.repo, self.path, self.own / "index")
        self._record = self.own / "furnishing.json"

    @cached_property
    def overlay(self) -> Overlay:
        return Overlay(self._context.env, self._context.repo.root, self.path, self.own)

    @property
    def env(self) -> dict[str, str]:
        return self.overlay.applied_to(moved(self._context.env, self._context.repo.root, self.path))

    @property
    def furnishing(self) -> Furnishing | None:
        """None unless the worktree is there, and was made ready."""
        with suppress(OSError, ValueError):
            if self.files.exists:
                return msgspec.convert(json.loads(self._record.read_bytes()), Furnishing)
        return None

    def furnished_by_us(self) -> Callable[[str], bool]:
        """Whether an untracked path is ours, and so belongs in no commit."""
        made, copy = (self.furnishing or Furnishing()).made, self._context.run.settings.copy
        return lambda path: (
            dependencies.is_named(path, copy) or (path in made and made[path] == self._stamp(path))
        )

    def is_stale(self, commit: str) -> bool:
        """Whether `commit` needs other dependencies than those that were set up."""
        ours = self.furnishing
        if ours is None or not ours.commit:
            return True
        if ours.commit == commit:
            return False
        return ours.frozen or bool(manifests(self._context.repo.changed(ours.commit, commit)))

    def create(self, commit: str, head: str | None = None) -> None:
        """Check the commit out afresh, with copies of what git does not carry."""
        context, repo = self._context, self._context.repo
        self.remove()
        self.own.mkdir(parents=True)
        self.files.check_out(commit, head)
        tracked = repo.paths(context.run.created.base)
        extras = checkout_files(repo, self.own / "checkout-index").extras()
        copied = dependencies.named_files(repo.root, context.run.settings.copy)
        carried = dependencies.built_files(path.rstrip("/") for path in extras)
        if "npm ci" not in self._setup:  # it starts by deleting them
            carried += dependencies.node_modules(repo.root, tracked)
        # What the base has comes from git alone, so that a builder's deletion of it holds.
        dependencies.carry(_absent(carried, tracked), repo.root, self.path)
        dependencies.carry(set(copied) - set(tracked), repo.root, self.path)
        spared = [repo.root / path for path in _absent(extras, tracked)]
        pythonic = any(p.endswith((".py", "pyproject.toml", "requirements.txt")) for p in tracked)
        self.overlay.create([*spared, home()], wanted=pythonic or "pip" in self._setup)
        self._save(Furnishing())

    def set_up(self, commit: str, halted: Callable[[], bool]) -> None:
        """Run `setup`; or with none, install what the manifests have gained since the base."""
        context, repo, base = self._context, self._context.repo, self._context.run.created.base
        command = self._setup
        if not command and commit != base:
            changed = manifests(repo.changed(base, commit))
            command = install_command(changed, self.path, lambda path: repo.read(base, path))
        if command:
            log = context.log_folder("setup", self.path.name) / "setup.log"
            context.log.append(SetupStarted(command, context.log_name(log)))
            process = context.command(command, self.path, self.env, None)
            try:
                ended = execute(process, log, halted)
            finally:
                # An installer may rewrite a lock file. That is not the builder's work.
                self.files.restore(commit)
                self._take_stock("")
            # An install that we only guessed at may fail: the checks will show if it mattered.
            if self._setup and not ended.ok:
                raise SetupFailed(command, ended.describe(process), log)
        self._take_stock(commit)

    def remove(self) -> None:
        self.files.remove()
        delete(self.own)

    @property
    def _setup(self) -> str:
        return self._context.run.plan.sections.setup.command

    def _take_stock(self, commit: str) -> None:
        made = {path: self._stamp(path) for path in self.files.untracked()}
        kept = [path for path in self.files.extras() if "__pycache__" not in path]
        self._save(Furnishing(commit, kept, made, self.overlay.holds_a_copy()))

    def _save(self, furnishing: Furnishing) -> None:
        draft = self._record.with_suffix(".new")
        # Unlike msgspec, `json` can spell a file name that is not UTF-8.
        draft.write_text(json.dumps(msgspec.structs.asdict(furnishing)), encoding="ascii")
        draft.replace(self._record)

    def _stamp(self, path: str) -> Stamp:
        try:
            status = (self.path / path).lstat()
        except OSError:
            return (-1, -1)
        return (0, 0) if path.endswith("/") else (status.st_size, status.st_mtime_ns)


def _absent(paths: list[str], tracked: list[str]) -> list[str]:
    """The paths that neither are tracked nor hold a tracked file."""
    known = {path[:end] for path in tracked for end in _ends(path)}
    return [path for path in paths if path.rstrip("/") not in known]


def _ends(path: str) -> list[int]:
    return [i for i, character in enumerate(path + "/") if character == "/"]
