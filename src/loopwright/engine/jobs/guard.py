"""Put a piece's candidate before the guard."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from loopwright.checks.check import Checker, inventory_at
from loopwright.checks.trials import Result, Trials
from loopwright.checks.weakening import ChangeGuard
from loopwright.core import events as e
from loopwright.core.findings import Finding, GuardReport
from loopwright.core.piece import Piece, deciding
from loopwright.core.plan import Criterion
from loopwright.core.state import WHOLE, Run
from loopwright.core.verdict import Verdict, Work
from loopwright.engine.context import Context
from loopwright.engine.jobs.check import excused_tests, verdicts_on
from loopwright.formats.text import escape_invalid_utf8
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.inventory import known_failures
from loopwright.guard.static import StaticPass
from loopwright.memory.rails import crossings
from loopwright.project.patched_packages import patched_packages
from loopwright.workspace.config import CancelToken, Halted

_DROPPED = (
    "removed-test",
    "removed-case",
    "removed-assertion",
    "skipped-test",
    "loosened-assertion",
)


def guard(context: Context, checker: Checker, piece_id: str, halt: CancelToken) -> None:
    run = context.run
    piece = run.pieces[piece_id]
    n = len(run.pieces[piece_id].attempts)
    if (work := piece.candidate) is None:
        raise Halted

    def announce(purpose: str, criterion: Criterion, log: str) -> None:
        context.log.append(e.GuardStarted(piece_id, n, criterion.id, purpose, log))

    checks = [criterion for criterion in run.bar_of(piece) if criterion.command]
    verdicts = deciding(piece.current.verdicts)
    found = guard_work(context, checker, work, checks, verdicts, halt, announce)
    found = _with_earlier_attempts(context, piece, work, _left_to_a_critic(run, piece, found))
    context.log.append(e.GuardFinished(piece_id, n, work.commit, found))


def guard_work(
    context: Context,
    checker: Checker,
    work: Work,
    checks: Sequence[Criterion],
    verdicts: Mapping[str, Verdict],
    halt: CancelToken,
    announce: Callable[[str, Criterion, str], object] = lambda *_: None,
) -> GuardReport:
    """Return all that the guard finds in the work, given how its checks came out."""
    run = context.run
    results = [result_of(context, work.onto, check, verdicts[check.id]) for check in checks]
    green = all(result.passed for result in results)
    others = (v for v in run.baseline.verdicts if v.criterion not in {check.id for check in checks})
    others_run_tests = any(inventory_at(context.logs / verdict.log).cases for verdict in others)
    found = ChangeGuard(Trials(context, checker, halt, announce)).guard_change(
        work.onto, work.commit, results, run=green, complete=green and not others_run_tests
    )
    patched = patched_dependencies(context) if green and checks else ()
    unclear = [
        fault
        for result in results
        if not result.criterion.hidden
        for fault in known_failures(run.settings.known_failures, result.before)[1]
    ]
    return replace(
        found,
        findings=(*found.findings, *patched, *crossed_rails(context, work)),
        blind_spots=(*found.blind_spots, *unclear),
    )


def _left_to_a_critic(run: Run, piece: Piece, found: GuardReport) -> GuardReport:
    """Someone must look at a check that the work wrote itself, and a critic will do."""
    if not run.settings.critic or all(c.judged_by != "critic" for c in run.bar_of(piece)):
        return found
    new_checks = tuple(finding for finding in found.findings if finding.rule == "new-check")
    others = tuple(finding for finding in found.findings if finding not in new_checks)
    return replace(found, findings=others, notices=(*found.notices, *new_checks))


def _with_earlier_attempts(
    context: Context, piece: Piece, work: Work, found: GuardReport
) -> GuardReport:
    findings = list(found.findings)
    notices = list(found.notices)
    for finding, needs_a_person in _between_attempts(context, piece, work):
        if all(finding.place != other.place for other in (*findings, *notices)):
            (findings if needs_a_person else notices).append(finding)
    return replace(found, findings=tuple(findings), notices=tuple(notices))


def result_of(context: Context, onto: str, criterion: Criterion, now: Verdict) -> Result:
    run = context.run
    # The landed work that it started from, if the check ran on that; or else the base.
    known = verdicts_on(run, criterion, context.repo.tree_of(onto)) if onto != context.base else []
    before = next(
        (v for v in (*known[::-1], *run.baseline.verdicts) if v.criterion == criterion.id), None
    )
    return Result(
        criterion,
        bool(before and before.passed),
        inventory_at(context.logs / (before.log if before else "none/none")),
        now.passed,
        inventory_at(context.logs / now.log),
        excused_tests(context, criterion, WHOLE),
    )


def _between_attempts(context: Context, piece: Piece, work: Work) -> Iterator[tuple[Finding, bool]]:
    """A test that an earlier attempt added is not in the base, so the base cannot speak for it.

    A builder may correct its own test. Dropping or loosening one that failed needs a person.
    """
    head = Tree(context.repo, work.commit)
    for attempt in piece.attempts[piece.landed_n : -1]:
        earlier = attempt.result.work if attempt.result else None
        if not earlier or not attempt.scrutiny or not attempt.scrutiny.changes_tests:
            continue
        tree = Tree(context.repo, earlier.commit)
        added = StaticPass(TreeDiff(Tree(context.repo, earlier.onto), tree)).tests
        since = StaticPass(TreeDiff(tree, head)).tests
        failed = " ".join(test for verdict in attempt.failures for test in verdict.failed)
        for finding in since.findings if since and added else ():
            if added and finding.subject in added.new_names:
                red = finding.subject in failed if failed else bool(attempt.failures)
                fate = ", and it failed" if red else ""
                evidence = f"Attempt {attempt.n} added this test{fate}."
                yield replace(finding, evidence=evidence), red and finding.rule in _DROPPED


def crossed_rails(context: Context, work: Work) -> list[Finding]:
    if not (rails := [rail for rail in context.rails.binding() if rail.mode != "advise"]):
        return []
    tree = Tree(context.repo, work.commit)
    changed = context.repo.changed(work.onto, work.commit)
    return crossings(rails, {escape_invalid_utf8(path): tree.id_of(path) for path in changed})


def patched_dependencies(context: Context) -> Iterator[Finding]:
    for path, digest in patched_packages(context.env, context.run.created_at).items():
        message = (
            "This file of your own Python environment changed during the run. No commit holds the "
            "change, and the checks saw it."
        )
        yield Finding("patched-dependency", path, 1, "", message, content=digest)
