"""Run the checks on a commit, in a tree that no builder wrote to."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.failures import fingerprint
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.text import last_lines
from loopwright.engine.context import Context, Halt, Halted, execute
from loopwright.engine.workspace import SetupFailed, Workspace
from loopwright.process.output import ends_of
from loopwright.project.dependencies import only_in_checkout
from loopwright.project.programs import missing, need_programs, not_found

COMPARED_BYTES = 256 * 1024


class Pool:
    """Trees for checks. There are only ever as many as were once in use together."""

    def __init__(self, context: Context) -> None:
        self._context = context
        self._lock = threading.Lock()
        self._taken: set[int] = set()

    @contextmanager
    def tree_at(self, commit: str, halt: Halt) -> Iterator[Workspace]:
        with self._lock:
            slot = next(n for n in itertools.count(1) if n not in self._taken)
            self._taken.add(slot)
        try:
            space = Workspace(self._context, f"check-{slot}")
            # Else from scratch, so that a dependency that the commit dropped is really gone.
            if not space.reset(commit):
                space.create(commit)
                space.set_up(commit, halt)
            yield space
        finally:
            with self._lock:
                self._taken.remove(slot)


def judge(context: Context, pool: Pool, piece_id: str | None, halt: Halt) -> None:
    """With no piece, judge the base."""
    Judging(context, piece_id, halt).run(pool)


class Judging:
    def __init__(self, context: Context, piece_id: str | None, halt: Halt) -> None:
        self._context, self._piece_id, self._halt = context, piece_id, halt
        run = context.run
        if piece_id is None:
            self._n, verdicts = 0, run.baseline
            commit, tree = run.created.base, context.repo.tree_of(run.created.base)
        elif work := (piece := run.pieces[piece_id]).candidate:
            self._n, verdicts = len(piece.attempts), piece.attempts[-1].verdicts
            commit, tree = work.commit, work.tree
        else:
            raise Halted
        self._blank = e.Verdict("", "fail", commit, tree, run.revision)
        self._pending = [c for c in run.plan.criteria if c.id in run.unjudged(verdicts)]

    def run(self, pool: Pool) -> None:
        commit = self._blank.commit
        for criterion in list(self._pending):
            if earlier := _pass_on(self._context.run, criterion, self._blank.tree):
                self._record(criterion, replace(earlier, commit=commit, reused=True))
        if not self._pending:
            return
        try:
            with pool.tree_at(commit, self._halt) as space:
                self._check_all(space)
        except SetupFailed as error:
            if self._piece_id is None:
                raise
            for criterion in list(self._pending):
                self._record(criterion, self._verdict(criterion, error.detail, error.log))

    def _check_all(self, space: Workspace) -> None:
        if self._piece_id is None:
            for criterion in self._pending:
                need_programs(criterion.command, space.env, space.path, "the check")
        for index, criterion in enumerate(list(self._pending)):
            if self._halt():
                raise Halted
            if index:  # a check that reformats the files must not help the next
                space.files.restore(self._blank.commit)
            self._record(criterion, self._check(criterion, space))

    def _check(self, criterion: Criterion, space: Workspace) -> e.Verdict:
        context = self._context
        whose = ("base",) if self._piece_id is None else (self._piece_id, self._n)
        log = context.log_folder(*whose, criterion.id) / "check.log"
        command = context.command(criterion.command, space.path, space.env, criterion.timeout)
        started = e.CheckStarted(self._piece_id, self._n, criterion.id, context.log_name(log))
        context.log.append(started)
        ended = execute(command, log, self._halt)
        verdict = self._verdict(criterion, ended.describe(command), log)
        absent = not_found(criterion.command, ended.code, verdict.excerpt)
        if absent and self._piece_id is None:
            raise missing(criterion.command, absent, "the check")
        if not ended.ok and (
            lacking := only_in_checkout(verdict.excerpt, context.repo, space.path)
        ):
            hint = f"loop: git ignores {lacking}, so a worktree lacks it. See `copy` and `setup`."
            verdict = replace(verdict, excerpt=f"{verdict.excerpt}\n{hint}")
        if ended.ok:
            verdict = replace(verdict, result="pass", excerpt="", fingerprint="")
        return replace(verdict, seconds=round(ended.seconds, 3))

    def _verdict(self, criterion: Criterion, detail: str, log: Path) -> e.Verdict:
        output, _ = ends_of(log, COMPARED_BYTES)
        return replace(
            self._blank,
            criterion=criterion.id,
            detail=detail,
            log=self._context.log_name(log),
            excerpt=last_lines(output),
            fingerprint=fingerprint(f"{detail}\n{output}"),
        )

    def _record(self, criterion: Criterion, verdict: e.Verdict) -> None:
        self._context.log.append(e.CheckFinished(self._piece_id, self._n, verdict))
        self._pending.remove(criterion)


def _pass_on(run: Run, criterion: Criterion, tree: str) -> e.Verdict | None:
    """An earlier pass of the same check on the same files. A failure is never reused."""
    earlier = (v for p in run.pieces.values() for attempt in p.attempts for v in attempt.verdicts)
    wanted = (criterion.id, tree, run.revision)
    same = (v for v in earlier if (v.criterion, v.tree, v.revision) == wanted)
    return next((verdict for verdict in same if verdict.passed), None)
