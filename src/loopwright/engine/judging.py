"""Give each criterion a verdict on a piece's candidate, or on the base."""

from pathlib import Path

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core.failures import fingerprint
from loopwright.core.plan import Criterion
from loopwright.core.state import Run
from loopwright.core.text import last_lines
from loopwright.engine.checking import Checked, Pool, inventory_at, log_for, run_check
from loopwright.engine.context import Context, Halt, Halted
from loopwright.engine.workspace import SetupFailed, Workspace
from loopwright.guard.inventory import known_failures
from loopwright.process.output import ends_of
from loopwright.project.dependencies import only_in_checkout
from loopwright.project.programs import missing, need_programs, not_found

COMPARED_BYTES = 256 * 1024
MAX_FAILED = 500


def judge(context: Context, pool: Pool, piece_id: str | None, halt: Halt) -> None:
    """With no piece, judge the base."""
    Judging(context, piece_id, halt).run(pool)


def excused_tests(context: Context, criterion: Criterion, piece_id: str | None) -> set[str] | None:
    """The tests that may fail. None where no test may, so that runners are left as they are."""
    run = context.run
    approved = run.pieces[piece_id].excused if piece_id else ()
    if not approved and not run.settings.known_failures:
        return None
    logs = [verdict.log for verdict in run.baseline if verdict.criterion == criterion.id]
    if piece_id is None or not logs:
        return set()
    named, _ = known_failures(run.settings.known_failures, inventory_at(context.logs / logs[0]))
    return named.union(approved)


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
            earlier = _verdicts_on(self._context.run, criterion, self._blank.tree)
            if earlier and earlier[-1].passed:  # a failure is never reused
                self._record(criterion, replace(earlier[-1], commit=commit, reused=True))
        if not self._pending:
            return
        try:
            with pool.tree_at(commit, self._halt) as space:
                self._check_all(space)
        except SetupFailed as error:
            if self._piece_id is None:
                raise
            for criterion in list(self._pending):
                self._record(criterion, self._failure(criterion, error.detail, error.log))

    def _check_all(self, space: Workspace) -> None:
        if self._piece_id is None:
            for criterion in self._pending:
                need_programs(criterion.command, space.env, space.path, "the check")
        for index, criterion in enumerate(list(self._pending)):
            if self._halt():
                raise Halted
            if index:  # a check that reformats the files must not help the next
                space.files.restore(self._blank.commit)
            verdict = self._check(criterion, space)
            if flaky := self._contradictions(criterion, verdict):
                space.files.restore(self._blank.commit)
                verdict = replace(self._check(criterion, space), flaky=flaky)
            self._record(criterion, verdict)

    def _contradictions(self, criterion: Criterion, verdict: e.Verdict) -> tuple[str, ...]:
        """The tests, or else the check, that came out otherwise on these very files."""
        for earlier in _verdicts_on(self._context.run, criterion, verdict.tree)[-1:]:
            passed_then = inventory_at(self._context.logs / earlier.log).ids("pass")
            passes_now = inventory_at(self._context.logs / verdict.log).ids("pass")
            turned = [t for t in verdict.failed if t in passed_then and t not in earlier.failed]
            turned += [t for t in earlier.failed if t in passes_now and t not in verdict.failed]
            if turned or (
                verdict.passed and not verdict.excused and "set-up" not in earlier.detail
            ):
                return tuple(turned) or (criterion.id,)
        return ()

    def _check(self, criterion: Criterion, space: Workspace) -> e.Verdict:
        context = self._context
        whose = ("base",) if self._piece_id is None else (self._piece_id, self._n)
        log = log_for(context, criterion, *whose)
        started = e.CheckStarted(self._piece_id, self._n, criterion.id, context.log_name(log))
        context.log.append(started)
        excused = excused_tests(context, criterion, self._piece_id)
        checked = run_check(context, space, criterion, log, self._halt, excused=excused)
        verdict = self._verdict(criterion, checked, space)
        allowed = tuple(test for test in checked.failed if test in (excused or ()))
        failed = tuple(test for test in checked.failed if test not in allowed)
        return replace(
            verdict,
            seconds=round(checked.ended.seconds, 3),
            failed=failed if len(failed) <= MAX_FAILED else (),
            excused=allowed,
        )

    def _verdict(self, criterion: Criterion, checked: Checked, space: Workspace) -> e.Verdict:
        verdict = self._failure(criterion, checked.detail, checked.log)
        if checked.passed:
            return replace(verdict, result="pass", excerpt="", fingerprint="")
        absent = not_found(criterion.command, checked.ended.code, ends_of(checked.log, 4096)[0])
        if absent and self._piece_id is None:
            raise missing(criterion.command, absent, "the check")
        if lacking := only_in_checkout(verdict.excerpt, self._context.repo, space.path):
            hint = f"loop: git ignores {lacking}, so a worktree lacks it. See `copy` and `setup`."
            return replace(verdict, excerpt=f"{verdict.excerpt}\n{hint}")
        return verdict

    def _failure(self, criterion: Criterion, detail: str, log: Path) -> e.Verdict:
        output, _ = ends_of(log, COMPARED_BYTES)
        return replace(
            self._blank,
            criterion=criterion.id,
            detail="is hidden" if criterion.hidden else detail,
            log=self._context.log_name(log),
            excerpt="" if criterion.hidden else last_lines(output),
            fingerprint=fingerprint(f"{detail}\n{output}"),
        )

    def _record(self, criterion: Criterion, verdict: e.Verdict) -> None:
        self._context.log.append(e.CheckFinished(self._piece_id, self._n, verdict))
        self._pending.remove(criterion)


def _verdicts_on(run: Run, criterion: Criterion, tree: str) -> list[e.Verdict]:
    """What the same check gave on the same files, oldest first."""
    earlier = (v for p in run.pieces.values() for attempt in p.attempts for v in attempt.verdicts)
    return [
        v
        for v in earlier
        if (v.criterion, v.tree, v.revision) == (criterion.id, tree, run.revision)
    ]
