"""Give a metric a verdict on a commit: the base, a candidate or the head."""

import time
from pathlib import Path

from msgspec.structs import replace

from loopwright.checks.check import Checker, about, log_for
from loopwright.checks.readings import NoReading, gauge
from loopwright.core import events as e
from loopwright.core import metrics, noise
from loopwright.core.fingerprint import fingerprint
from loopwright.core.outcome import reading_text
from loopwright.core.plan import Criterion
from loopwright.core.state import WHOLE, Run
from loopwright.core.verdict import Measurement, Verdict
from loopwright.engine.context import Context
from loopwright.engine.jobs.check import Subject, subject_of
from loopwright.errors import Unready
from loopwright.formats.numbers import show_number
from loopwright.formats.text import indent, last_lines
from loopwright.process.output import ends_of
from loopwright.workspace.config import CancelToken

EXCERPT_BYTES = 8000


def measure(context: Context, checker: Checker, key: str | None, halt: CancelToken) -> None:
    subject = subject_of(context, key, "metric")
    for criterion in subject.criteria:
        Measuring(context, checker, key, subject, criterion, halt).run()


class Measuring:
    def __init__(
        self,
        context: Context,
        checker: Checker,
        key: str | None,
        subject: Subject,
        criterion: Criterion,
        halt: CancelToken,
    ) -> None:
        self._context = context
        self._checker = checker
        self._key = key
        self._subject = subject
        self._criterion = criterion
        self._halt = halt
        self._where = [key, subject.n] if key else ["base" if key is None else "head"]
        self._log = log_for(context, criterion, *self._where)
        self._blank = Verdict(
            criterion.id,
            "fail",
            subject.commit,
            subject.tree,
            subject.revision,
            log=context.log_name(self._log),
            ran=True,
        )

    def run(self) -> None:
        log = self._context.log
        key = self._key
        name = self._criterion.id
        if key == WHOLE:
            log.append(e.TrialStarted((), name, self._blank.log))
        else:
            log.append(e.CheckStarted(key, self._subject.n, name, self._blank.log))
        began = time.monotonic()
        verdict = self._of_the_base() if key is None else self._of_the_work()
        verdict = replace(verdict, seconds=round(time.monotonic() - began, 3))
        if key == WHOLE:
            log.append(e.VerdictGiven(WHOLE, verdict))
        else:
            log.append(e.CheckFinished(key, self._subject.n, verdict))

    def _of_the_base(self) -> Verdict:
        found, line = self._learn(self._criterion, self._log)
        if holdout := self._criterion.holdout:
            held_out, _ = self._learn(holdout, log_for(self._context, holdout, "base"))
            found = replace(found, holdout=held_out)
        # The line shows a person at once if the last number is not the one that they meant.
        return replace(self._verdict(found, is_kept=True), excerpt=self._context.mask(line))

    def _learn(self, criterion: Criterion, log: Path) -> tuple[Measurement, str]:
        commit = self._subject.commit
        with about(criterion), gauge(self._checker, criterion, commit, log, self._halt) as base:
            try:
                found = noise.learn(lambda: base.read(None))
            except NoReading as error:
                raise _unreadable(criterion, error, "the base") from error
            assert base.last
            return replace(found, unit=base.last.unit), base.last.line

    def _of_the_work(self) -> Verdict:
        criterion = self._criterion
        run = self._context.run
        onto_tree = self._context.repo.tree_of(self._subject.onto)
        known = _latest_kept(run, criterion, onto_tree)
        assert known.measurement
        is_of_the_best = known.tree == onto_tree
        try:
            found = self._compare(criterion, self._log, known.measurement, is_of_the_best)
        except NoReading as error:
            return self._failure(error)
        holdout = criterion.holdout
        if holdout and known.measurement.holdout and found.outcome == "gain":
            log = log_for(self._context, holdout, *self._where)
            try:
                held_out = self._compare(holdout, log, known.measurement.holdout, is_of_the_best)
            except NoReading:
                held_out = None
            holds = held_out is not None and held_out.outcome == "gain"
            found = replace(found, holdout=held_out, outcome="gain" if holds else "holdout")
        return self._judged(found)

    def _compare(
        self, criterion: Criterion, log: Path, known: Measurement, is_of_the_best: bool
    ) -> Measurement:
        assert criterion.metric
        subject = self._subject
        bests_log = log_for(self._context, criterion, *self._where, "against")
        with (
            about(criterion),
            gauge(self._checker, criterion, subject.commit, log, self._halt) as ours,
            gauge(self._checker, criterion, subject.onto, bests_log, self._halt) as best,
        ):

            def read_best() -> float:
                try:
                    return best.read(known.unit)
                except NoReading as error:  # which is no fault of the work
                    raise _unreadable(criterion, error, f"commit {subject.onto[:10]}") from error

            found = noise.compare(
                criterion.metric,
                lambda: ours.read(known.unit),
                read_best,
                known,
                is_of_the_best=is_of_the_best,
            )
        return replace(found, unit=known.unit)

    def _judged(self, found: Measurement) -> Verdict:
        run = self._context.run
        criterion = self._criterion
        piece = run.piece(self._key) if self._key else None
        verdict = self._verdict(found, is_kept=False)
        if metrics.passes(run, criterion, verdict, piece):
            return replace(verdict, result="pass")
        target = run.target_of(criterion)
        if piece is None and target is not None and run.falls_short(verdict):
            detail = f"{verdict.detail}, short of the target {show_number(target, found.unit, 10)}"
            return replace(verdict, detail=detail)
        return verdict

    def _verdict(self, found: Measurement, *, is_kept: bool) -> Verdict:
        result = replace(self._blank, detail=reading_text(found), measurement=found)
        return replace(result, result="pass") if is_kept else result

    def _failure(self, error: NoReading) -> Verdict:
        output = ends_of(error.log, EXCERPT_BYTES)[0]
        return replace(
            self._blank,
            detail=error.detail,
            log=self._context.log_name(error.log),
            excerpt=last_lines(output),
            fingerprint=fingerprint(f"{error.detail}\n{output}"),
        )


def _latest_kept(run: Run, criterion: Criterion, tree: str) -> Verdict:
    """Return the measurement of those files if there is one, and else the latest that counts."""
    kept = (one for piece in run.pieces.values() for one in piece.attempts if one.fate == "kept")
    verdicts = [verdict for attempt in kept for verdict in attempt.verdicts]
    ours = [v for v in (*run.baseline.verdicts, *verdicts) if v.criterion == criterion.id]
    if criterion.holdout:
        ours = [v for v in ours if v.measurement and v.measurement.holdout]
    return next((verdict for verdict in reversed(ours) if verdict.tree == tree), ours[-1])


def _unreadable(criterion: Criterion, error: NoReading, where: str) -> Unready:
    output = indent(last_lines(ends_of(error.log, EXCERPT_BYTES)[0]))
    cause = f"on {where}, the measure `{criterion.command_from_root}` {error.detail}."
    advice = (
        "It must succeed in a clean copy of the repository, and print its number last or where "
        "--pattern finds it. Mend it with `loop ratify --edit`, or start a new run."
    )
    return Unready(f"{cause}\n{output}".strip(), advice)
