"""Passes on a base, kept for the project's later runs. They only ever serve as a baseline."""

import hashlib
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec.structs import replace

from loopwright.checks.check import log_for
from loopwright.checks.turns import await_lock
from loopwright.core.plan import Criterion
from loopwright.core.verdict import Verdict
from loopwright.engine.context import Context
from loopwright.git.disk import delete
from loopwright.project.patched_packages import last_edit
from loopwright.store.home import make, write_whole
from loopwright.system import try_lock
from loopwright.workspace.environment_digest import environment_digest, named_by

# What `loop` cannot see, such as a database or a set-up's downloads, changes in time.
MAX_AGE = 24 * 60 * 60


class Pass(msgspec.Struct, frozen=True):
    verdict: Verdict
    run: str
    at: float
    # A later check may need what it generated.
    left_files: bool
    # The check's own inventory, as it was saved.
    inventory: bytes


class BasePasses:
    def __init__(self, context: Context, tree: str, criteria: Sequence[Criterion]) -> None:
        self._context = context
        self._folder = make(context.project_folder / "bases")
        self._criteria = criteria
        self._environment = environment_digest(context)
        # A hidden check's files are outside the tree, and its output must stay apart.
        self._keys = {c.id: self._key(tree, c) for c in criteria if not c.hidden}

    @contextmanager
    def one_at_a_time(self, halted: Callable[[], bool]) -> Iterator[None]:
        """Of the tickets that start together on one base, let one judge it for all."""
        settings = self._context.settings
        if not (settings.is_ticket and settings.reuses and self._keys) or self._find_any():
            yield
            return
        with (self._folder / f"{next(iter(self._keys.values()))}.lock").open("ab") as lock:
            if not try_lock(lock):
                await_lock(lock, halted)
                lock.close()  # whatever it could not settle, the others judge side by side
            yield

    def reusable(self) -> list[tuple[Criterion, Verdict]]:
        """Return the verdicts that stand for a run of their checks, with logs in this run."""
        found = []
        is_needed_later = False
        for criterion in reversed(self._criteria):
            earlier = self._find(criterion.id)
            if earlier and is_needed_later and (earlier.left_files or self._has_services):
                earlier = None
            verdict = self._brought_here(criterion, earlier) if earlier else None
            if verdict:
                found.append((criterion, verdict))
            else:
                is_needed_later = True
        return found[::-1]

    def keep(self, criterion: Criterion, verdict: Verdict, *, left_files: bool) -> None:
        key = self._keys.get(criterion.id)
        if key is None:
            return
        if not verdict.passed:
            delete(self._folder / f"{key}.json")
            return
        log = self._context.logs / verdict.log
        with suppress(OSError):  # the next run then judges the base itself
            self._forget_the_old()
            inventory = log.with_name("inventory.json")
            tests = inventory.read_bytes() if inventory.exists() else b""
            kept = Pass(verdict, self._context.run.name, time.time(), left_files, tests)
            shutil.copyfile(log, self._folder / f"{key}.log")
            write_whole(self._folder / f"{key}.json", msgspec.json.encode(kept))

    @property
    def _has_services(self) -> bool:
        return bool(self._context.settings.services)

    def _key(self, tree: str, criterion: Criterion) -> str:
        environment = (self._environment, named_by(criterion.command, self._context.env))
        facts = (tree, criterion.command, criterion.dir, criterion.report, criterion.timeout)
        return hashlib.sha256(ascii((environment, facts)).encode()).hexdigest()[:32]

    def _find_any(self) -> bool:
        return any(map(self._find, self._keys))

    def _find(self, criterion_id: str) -> Pass | None:
        if criterion_id not in self._keys or not self._context.settings.reuses:
            return None
        with suppress(OSError, ValueError):
            data = (self._folder / f"{self._keys[criterion_id]}.json").read_bytes()
            found = msgspec.json.decode(data, type=Pass)
            return found if self._still_holds(found) else None
        return None

    def _still_holds(self, earlier: Pass) -> bool:
        began = earlier.at - earlier.verdict.seconds
        is_recent = 0 <= time.time() - earlier.at < MAX_AGE
        return is_recent and self._last_edit_of_a_package <= began

    @cached_property
    def _last_edit_of_a_package(self) -> float:
        context = self._context
        return last_edit(context.env, context.carried.node_modules, context.checkout_roots)

    def _brought_here(self, criterion: Criterion, earlier: Pass) -> Verdict | None:
        log = log_for(self._context, criterion, "base")
        try:
            shutil.copyfile(self._folder / f"{self._keys[criterion.id]}.log", log)
        except FileNotFoundError:
            return None
        if earlier.inventory:
            log.with_name("inventory.json").write_bytes(earlier.inventory)
        name = self._context.log_name(log)
        return replace(earlier.verdict, log=name, reused=True, reused_from=earlier.run)

    def _forget_the_old(self) -> None:
        for file in self._folder.iterdir():
            if _age(file) > MAX_AGE:
                delete(file)


def _age(file: Path) -> float:
    try:
        return time.time() - file.stat().st_mtime
    except FileNotFoundError:
        return 0
