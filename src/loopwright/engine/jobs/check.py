"""Give each check a verdict on a commit: a candidate, a merge, the head or the base."""

from contextlib import AbstractContextManager, nullcontext
from functools import partial
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.checks.check import Check, Checker, CheckResult, Runner, inventory_at, log_for
from loopwright.core import events as e
from loopwright.core import old_logs
from loopwright.core.fingerprint import fingerprint, timings
from loopwright.core.piece import Piece
from loopwright.core.plan import Criterion, JudgedBy
from loopwright.core.schedule import head_bar
from loopwright.core.state import WHOLE, Run, unjudged
from loopwright.core.verdict import Verdict
from loopwright.engine.base_passes import BasePasses
from loopwright.engine.context import Context
from loopwright.engine.early_rerun import rerun_beside
from loopwright.engine.failures_first import (
    FailuresFirst,
    last_whole_verdict,
    may_run_failures_first,
)
from loopwright.formats.text import last_lines
from loopwright.guard.inventory import known_failures
from loopwright.process.output import ends_of
from loopwright.workspace.config import CancelToken, Halted
from loopwright.workspace.run_setup import SetupFailed

COMPARED_BYTES = 256 * 1024
MAX_FAILED = 500
MAX_SKIPPED = 50


class Subject(NamedTuple):
    """A commit, and the criteria that still need a verdict on it."""

    commit: str
    tree: str
    onto: str
    n: int
    revision: int
    criteria: list[Criterion]
    # For a merge, the pieces in it.
    pieces: tuple[str, ...] = ()


def subject_of(context: Context, piece_id: str | None, by: JudgedBy) -> Subject:
    """A piece's candidate, the head (WHOLE), or with None the base."""
    run = context.run
    base = context.run.created.base
    if piece_id is None:
        due = unjudged(run.plan.criteria, run.baseline.verdicts, by)
        return Subject(base, context.repo.tree_of(base), base, 0, run.revision, due)
    if piece_id == WHOLE:
        return Subject(
            run.head,
            run.integration.tree,
            base,
            0,
            run.revision,
            unjudged(head_bar(run), run.on_head, by),
        )
    piece = run.piece(piece_id)
    if (work := piece.candidate) is None:
        raise Halted
    due = unjudged(run.bar_of(piece), piece.current.verdicts, by)
    return Subject(work.commit, work.tree, work.onto, len(piece.attempts), run.revision, due)


def judge(context: Context, checker: Checker, piece_id: str | None, halt: CancelToken) -> None:
    subject = subject_of(context, piece_id, "check")
    if piece_id is not None or context.settings.workers:  # we cannot see a worker's environment
        Judging(context, piece_id, subject, halt).run(checker)
        return
    passes = BasePasses(context, subject.tree, subject.criteria)
    with passes.one_at_a_time(halt):
        Judging(context, None, subject, halt, passes).run(checker)


def excused_tests(
    context: Context, criterion: Criterion, piece_id: str | None
) -> frozenset[str] | None:
    """The tests that may fail. None where no test may, so that runners are left as they are."""
    run = context.run
    approved = [test for piece in run.pieces.values() for test in piece.excused_tests]
    if not approved and not run.settings.known_failures:
        return None
    logs = [verdict.log for verdict in run.baseline.verdicts if verdict.criterion == criterion.id]
    if piece_id is None or not logs:
        return frozenset()
    named, _ = known_failures(run.settings.known_failures, inventory_at(context.logs / logs[0]))
    return frozenset(named.union(approved))


class Judging:
    def __init__(
        self,
        context: Context,
        piece_id: str | None,
        subject: Subject,
        halt: CancelToken,
        base_passes: BasePasses | None = None,
    ) -> None:
        self._base_passes = base_passes
        self._context = context
        self._piece_id = piece_id
        self._subject = subject
        self._halt = halt
        self._blank = Verdict("", "fail", subject.commit, subject.tree, subject.revision)
        self._pending = list(subject.criteria)
        self._verdicts: list[Verdict] = []

    def run(self, checker: Checker) -> list[Verdict]:
        commit = self._blank.commit
        for criterion, kept in self._base_passes.reusable() if self._base_passes else ():
            ours = {"criterion": criterion.id, "commit": commit, "revision": self._blank.revision}
            self._record(criterion, replace(kept, **ours))
        for criterion in list(self._pending):
            earlier = verdicts_on(self._context.run, criterion, self._blank.tree)
            # A failure is never reused.
            if earlier and earlier[-1].passed and self._context.run.stands(earlier[-1]):
                self._record(criterion, replace(earlier[-1], commit=commit, reused=True))
        checks = [Check(c, excused_tests(self._context, c, self._piece_id)) for c in self._pending]
        try:
            checks = [check for check in checks if not self._still_fails(checker, check)]
            if checks:
                with (
                    self._with_the_guard(checker, checks),
                    checker.checking(commit, checks, self._halt) as runner,
                ):
                    for check in checks:
                        self._settle(check, runner)
        except SetupFailed as error:
            if self._piece_id is None:
                raise
            for criterion in list(self._pending):
                failure = self._failure(criterion, error.detail, error.log)
                self._record(criterion, replace(failure, ran=False))
        return self._verdicts

    @property
    def _piece(self) -> Piece | None:
        return self._context.run.piece(self._piece_id) if self._piece_id else None

    def _still_fails(self, checker: Checker, check: Check) -> bool:
        """Try the tests that failed last time, and give the verdict if they settle it."""
        run = self._context.run
        piece = self._piece
        criterion = check.criterion
        if piece is None or not may_run_failures_first(run, piece):
            return False
        whole = last_whole_verdict(run, piece, criterion)
        if whole is None or not whole.failed:
            return False
        first = FailuresFirst(self._context, checker, self._halt, check, whole)
        if not first.is_worth_trying:
            return False
        checked = first.failure(self._blank.commit, partial(self._begin_a_part, criterion))
        if checked is None:
            return False
        verdict = self._verdict(criterion, checked)
        if first.is_a_repeat(checked):
            verdict = replace(verdict, fingerprint=whole.fingerprint)
        # A runner may list as skipped what it was told to leave out.
        self._record(criterion, replace(verdict, is_partial=True, skipped=(), skip_count=0))
        return True

    def _with_the_guard(
        self, checker: Checker, checks: list[Check]
    ) -> AbstractContextManager[None]:
        piece = self._piece
        if piece is None or piece.current.failures:
            return nullcontext()
        return rerun_beside(self._context, checker, piece, checks, self._halt)

    def _settle(self, check: Check, runner: Runner) -> None:
        if self._halt():
            raise Halted
        verdict = self._check(check, runner)
        if flaky := self._contradictions(check.criterion, verdict):
            verdict = replace(self._check(check, runner), flaky=flaky)
        self._record(check.criterion, self._as_a_repeat(verdict))

    def _as_a_repeat(self, whole: Verdict) -> Verdict:
        """If a part failed as an earlier attempt did, and no more fails whole, so did the whole."""
        piece = self._piece
        if piece is None:
            return whole
        earlier = {v.fingerprint for attempt in piece.attempts[:-1] for v in attempt.failures}
        for part in piece.current.superseded:
            is_the_same = (part.criterion, part.failed) == (whole.criterion, whole.failed)
            if part.is_partial and is_the_same and part.fingerprint in earlier:
                return replace(whole, fingerprint=part.fingerprint, timings=part.timings)
        return whole

    def _contradictions(self, criterion: Criterion, verdict: Verdict) -> tuple[str, ...]:
        """The tests, or else the check, that came out otherwise on these very files."""
        for earlier in verdicts_on(self._context.run, criterion, verdict.tree)[-1:]:
            passed_then = inventory_at(self._context.logs / earlier.log).ids("pass")
            passes_now = inventory_at(self._context.logs / verdict.log).ids("pass")
            turned = [t for t in verdict.failed if t in passed_then and t not in earlier.failed]
            turned += [t for t in earlier.failed if t in passes_now and t not in verdict.failed]
            had_run = old_logs.had_run(earlier)
            if turned or (
                verdict.passed and not earlier.passed and not verdict.excused and had_run
            ):
                return tuple(turned) or (criterion.id,)
        return ()

    def _check(self, check: Check, runner: Runner) -> Verdict:
        checked = runner(check, self._begin(check.criterion))
        verdict = self._verdict(check.criterion, checked)
        if self._base_passes:
            self._base_passes.keep(check.criterion, verdict, left_files=checked.left_files)
        return verdict

    def _begin(self, criterion: Criterion) -> Path:
        """Record that the check starts, and return its log."""
        context = self._context
        n = self._subject.n
        whose = self._piece_id
        log = log_for(
            context, criterion, *([whose, n] if whose else ["base" if whose is None else "head"])
        )
        name = context.log_name(log)
        if whose == WHOLE:
            context.log.append(e.TrialStarted(self._subject.pieces, criterion.id, name))
        else:
            context.log.append(e.CheckStarted(whose, n, criterion.id, name))
        return log

    def _begin_a_part(self, criterion: Criterion, earlier_commit: str) -> Path:
        context = self._context
        whose = self._piece_id
        n = self._subject.n
        log = log_for(context, criterion, *(["alone"] if earlier_commit else [str(whose), n]))
        started = e.CheckStarted(whose, n, criterion.id, context.log_name(log), is_partial=True)
        context.log.append(replace(started, earlier_commit=earlier_commit))
        return log

    def _verdict(self, criterion: Criterion, checked: CheckResult) -> Verdict:
        verdict = self._failure(criterion, checked.detail, checked.log, checked.hint)
        if checked.passed:
            verdict = replace(verdict, result="pass", excerpt="", fingerprint="", timings=())
        failed = tuple(test for test in checked.failed if test not in checked.excused)
        return replace(
            verdict,
            ran=True,
            seconds=round(checked.ended.seconds, 3),
            failed=failed if len(failed) <= MAX_FAILED else (),
            excused=checked.excused,
            skipped=tuple(checked.skipped[:MAX_SKIPPED]),
            skip_count=len(checked.skipped),
            overlapped=checked.overlapped,
            hidden=() if checked.passed else checked.hidden,
            exposed=checked.exposed,
            used_a_server=checked.used_a_server,
        )

    def _failure(self, criterion: Criterion, detail: str, log: Path, hint: str = "") -> Verdict:
        # Our advice names logs and servers, which differ between two runs of one failure.
        output = ends_of(log, COMPARED_BYTES)[0].removesuffix(f"\n{hint}\n" if hint else "")
        excerpt = f"{last_lines(output)}\n{hint}".strip("\n")
        return replace(
            self._blank,
            criterion=criterion.id,
            detail="is hidden" if criterion.hidden else detail,
            log=self._context.log_name(log),
            excerpt="" if criterion.hidden else excerpt,
            fingerprint=fingerprint(f"{detail}\n{output}"),
            timings=timings(output),
        )

    def _record(self, criterion: Criterion, verdict: Verdict) -> None:
        whole = self._piece_id == WHOLE
        self._context.log.append(
            e.VerdictGiven(WHOLE, verdict)
            if whole
            else e.CheckFinished(self._piece_id, self._subject.n, verdict)
        )
        self._pending.remove(criterion)
        self._verdicts.append(verdict)


def verdicts_on(run: Run, criterion: Criterion, tree: str) -> list[Verdict]:
    """What the same whole check got on the same files, oldest first."""
    earlier = (v for p in run.pieces.values() for attempt in p.attempts for v in attempt.verdicts)
    return [
        v
        for v in (*earlier, *run.integration.verdicts)
        if (v.criterion, v.tree) == (criterion.id, tree) and not v.is_partial
    ]
