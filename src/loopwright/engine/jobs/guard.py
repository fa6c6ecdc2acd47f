"""Put a piece's candidate before the guard."""

from collections.abc import Iterator, Mapping, Sequence

from msgspec.structs import replace

from loopwright.checks.check import Checker, inventory_at
from loopwright.checks.mutants import try_mutants
from loopwright.checks.red_tests import red_tests
from loopwright.checks.trials import Finished, Result, Trials
from loopwright.checks.weakening import ChangeGuard
from loopwright.core import events as e
from loopwright.core import stacks
from loopwright.core.findings import Finding, GuardReport, Proof
from loopwright.core.piece import Attempt, Piece, deciding
from loopwright.core.plan import Criterion, with_holdouts
from loopwright.core.state import WHOLE, Run
from loopwright.core.test_changes import are_explained, weakenings
from loopwright.core.verdict import Verdict, Work
from loopwright.engine.context import Context
from loopwright.engine.early_rerun import finished_early
from loopwright.engine.incoming import as_guarded, without_settled
from loopwright.engine.jobs.check import excused_tests, verdicts_on
from loopwright.engine.mend_guard import with_what_the_mend_lost
from loopwright.engine.test_changes import with_what_needs_no_gate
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
    piece = run.piece(piece_id)
    n = len(piece.attempts)
    if (work := piece.candidate) is None:
        raise Halted
    work = as_guarded(piece, work)

    def announce(purpose: str, criterion: Criterion, log: str) -> None:
        context.log.append(e.GuardStarted(piece_id, n, criterion.id, purpose, log))

    trials = Trials(context, checker, halt, announce)
    checks = [criterion for criterion in run.bar_of(piece) if criterion.is_check]
    verdicts = deciding(piece.current.verdicts)
    red = stacks.red_under(run, piece)
    finished = finished_early(context, piece)

    def examined(change: Work) -> tuple[list[Result], GuardReport]:
        results = [result_of(context, change.onto, one, verdicts[one.id], red) for one in checks]
        found = _found_earlier(run, piece, change) if change.files else GuardReport()
        if found is None:
            found = _in_the_change(context, trials, change, results, finished)
            found = with_what_needs_no_gate(run, trials, change, results, found)
            if mend := piece.open_mend or piece.merge_with_the_base:
                found = with_what_the_mend_lost(context, trials, mend, change, results, found)
        return results, found

    results, found = examined(work)
    steps = stacks.steps_under(run, piece)
    if changes := [step.candidate for step in steps if step.candidate and step.candidate.files]:
        # No check has run on those steps, so the guard now sees them as a part of this change.
        work = replace(work, onto=changes[0].onto, files=work.files + changes[0].files)
        results, in_all = examined(work)
        found = _together(found, in_all, steps)
    found = without_settled(run, piece, _with_the_surroundings(context, work, results, found))
    found = _with_earlier_attempts(context, piece, work, _left_to_a_critic(run, piece, found))
    if run.metric_of(piece):
        found = _proved_by_the_number(found)
    if piece.is_red:
        found = _as_red_tests(context, piece, work, results, found)
    elif not piece.incoming and _wants_mutants(run, piece, found):
        found = _with_mutants(trials, work, results, found)
    context.log.append(e.GuardFinished(piece_id, n, work.commit, found))


def guard_work(
    context: Context,
    checker: Checker,
    work: Work,
    checks: Sequence[Criterion],
    verdicts: Mapping[str, Verdict],
    halt: CancelToken,
) -> GuardReport:
    """Return all that the guard finds in the work, given how its checks came out."""
    trials = Trials(context, checker, halt, lambda *_: None)
    results = [result_of(context, work.onto, check, verdicts[check.id]) for check in checks]
    found = _in_the_change(context, trials, work, results, {})
    return _with_the_surroundings(context, work, results, found)


def _found_earlier(run: Run, piece: Piece, work: Work) -> GuardReport | None:
    """Return what the guard found in the very same change, under the same checks."""

    def outcomes(attempt: Attempt) -> set[tuple[object, ...]]:
        checked = (v for v in attempt.verdicts if v.judge == "check" and run.is_current(v))
        return {(verdict.criterion, verdict.passed, verdict.excused) for verdict in checked}

    for attempt in reversed(piece.attempts[:-1]):
        found = attempt.scrutiny
        earlier = attempt.result.work if attempt.result else None
        is_same = earlier is not None and (earlier.tree, earlier.onto) == (work.tree, work.onto)
        if is_same and found and found.proof and outcomes(attempt) == outcomes(piece.current):
            own = (finding for finding in found.findings if not _is_of_the_surroundings(finding))
            return replace(found, findings=tuple(own), red=None)
    return None


def _in_the_change(
    context: Context, trials: Trials, work: Work, results: Sequence[Result], finished: Finished
) -> GuardReport:
    run = context.run
    green = all(result.passed for result in results)
    ours = {result.criterion.id for result in results}
    others = (verdict for verdict in run.baseline.verdicts if verdict.criterion not in ours)
    others_run_tests = any(inventory_at(context.logs / verdict.log).cases for verdict in others)
    # Any piece's work is in the head that is measured at the end, so all measures apply to it.
    measures = with_holdouts(criterion for criterion in run.plan.criteria if criterion.metric)
    found = ChangeGuard(trials, finished).guard_change(
        work.onto,
        work.commit,
        results,
        run=green,
        complete=green and not others_run_tests,
        measures=measures,
    )
    unclear = [
        fault
        for result in results
        if not result.criterion.hidden
        for fault in known_failures(run.settings.known_failures, result.before)[1]
    ]
    return replace(found, blind_spots=(*found.blind_spots, *unclear))


def _with_the_surroundings(
    context: Context, work: Work, results: Sequence[Result], found: GuardReport
) -> GuardReport:
    """Add what can differ between two looks at one tree: rails, and the person's environment."""
    is_green = bool(results) and all(result.passed for result in results)
    patched = patched_dependencies(context) if is_green else ()
    return replace(found, findings=(*found.findings, *patched, *crossed_rails(context, work)))


def _together(own: GuardReport, in_all: GuardReport, steps: Sequence[Piece]) -> GuardReport:
    """Return the findings of both looks, but for what a person approved in the steps."""
    settled = {name for step in steps for name in step.approved_findings}
    findings = {one.id: one for one in in_all.findings if one.id not in settled}
    findings |= {one.id: one for one in own.findings}
    return replace(
        in_all,
        findings=tuple(findings.values()),
        allowed=(*in_all.allowed, *own.allowed),
        added_by_the_run=(*in_all.added_by_the_run, *own.added_by_the_run),
    )


def _is_of_the_surroundings(finding: Finding) -> bool:
    return finding.is_rail or finding.rule == "patched-dependency"


def _proved_by_the_number(found: GuardReport) -> GuardReport:
    """Only a gain is kept, so tests that were green before owe no proof, and meet no mutants."""
    proof = found.proof
    if proof and (proof.red_to_green or proof.missing_import):
        return found
    return replace(found, proof=None)


def _wants_mutants(run: Run, piece: Piece, found: GuardReport) -> bool:
    """Whether the work is green, and is not about to go back for a finding."""
    if run.settings.prove == "off" or found.proof is None or found.proof.mutants:
        return False
    attempt = replace(piece.current, scrutiny=found, opinions=())
    undecided = (f for f in weakenings(piece, attempt) if f.id not in found.added_by_the_run)
    was_sent_back = any(piece.objections(earlier) for earlier in piece.attempts[:-1])
    if not any(undecided) or are_explained(piece, attempt):
        return True
    return was_sent_back or attempt.is_a_persons


def _with_mutants(
    trials: Trials, work: Work, results: Sequence[Result], found: GuardReport
) -> GuardReport:
    proof = found.proof or Proof()
    is_told = False

    def announce_once(_: str, criterion: Criterion, log: str) -> None:
        nonlocal is_told
        if not is_told:
            trials.announce("the tests on small breakages of the change", criterion, log)
        is_told = True

    quiet = trials._replace(announce=announce_once)
    mutants = try_mutants(quiet, work.onto, work.commit, results, proof)
    return replace(found, proof=replace(proof, mutants=mutants))


def _as_red_tests(
    context: Context, piece: Piece, work: Work, results: Sequence[Result], found: GuardReport
) -> GuardReport:
    commands = [result.criterion.command_from_root for result in results]
    change = TreeDiff(Tree(context.repo, work.onto), Tree(context.repo, work.commit), commands)
    red = red_tests(change, results, found.findings)
    red = replace(red, diff=context.mask(red.diff))
    if any(verdict.ran is False for verdict in piece.current.verdicts):
        red = replace(red, fault="a check could not run, so no test was shown to fail")
    # To write the check is a red piece's task, and a person approves the tests.
    findings = tuple(finding for finding in found.findings if finding.rule != "new-check")
    return replace(found, findings=findings, proof=None, red=red)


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


def result_of(
    context: Context, onto: str, criterion: Criterion, now: Verdict, red: Sequence[Piece] = ()
) -> Result:
    run = context.run
    known = []
    if onto != context.base:
        # The work that it started from, if the check ran on that; or else red tests under it.
        known = verdicts_on(run, criterion, context.repo.tree_of(onto))[::-1]
    candidates = (*known, *(v for one in reversed(red) for v in one.current.verdicts))
    before = next(
        (v for v in (*candidates, *run.baseline.verdicts) if v.criterion == criterion.id), None
    )
    return Result(
        criterion,
        bool(before and before.passed),
        inventory_at(context.logs / (before.log if before else "none/none")),
        now.passed,
        inventory_at(context.logs / now.log),
        excused_tests(context, criterion, WHOLE),
        now.seconds,
    )


def _between_attempts(context: Context, piece: Piece, work: Work) -> Iterator[tuple[Finding, bool]]:
    """A test that an earlier attempt added is not in the base, so the base cannot speak for it.

    A builder may correct its own test. Dropping or loosening one that failed needs a person.
    """
    head = Tree(context.repo, work.commit)
    for attempt in piece.attempts[piece.line_start : -1]:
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
                if any(verdict.is_partial for verdict in attempt.failures):
                    red = True
                    fate = ", and it was never seen to pass"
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
