"""Which changed expectations need no gate: those that a person allowed, and the run's own."""

from collections.abc import Sequence
from functools import cache

from msgspec.structs import replace

from loopwright.checks.new_values import needed_new_values
from loopwright.checks.trials import Result, Trials
from loopwright.core.findings import Finding, GuardReport
from loopwright.core.plan import covers
from loopwright.core.state import Run
from loopwright.core.verdict import Work
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.static import StaticPass


def with_what_needs_no_gate(
    run: Run, trials: Trials, work: Work, results: Sequence[Result], found: GuardReport
) -> GuardReport:
    repo = trials.workspace_config.repo
    approved = _approved(run)

    @cache
    def changed_since(commit: str) -> set[str]:
        change = TreeDiff(Tree(repo, commit), Tree(repo, work.commit))
        return {_name(finding) for finding in StaticPass(change).findings}

    def is_allowed(finding: Finding) -> bool:
        is_under = any(covers(path, finding.path) for path in run.settings.allow_test_changes)
        return is_under and not is_a_red_pieces(finding)

    def is_a_red_pieces(finding: Finding) -> bool:
        red = (piece.work for piece in run.pieces.values() if piece.spec.red and piece.passed)
        return any(
            _name(finding) in changed_since(one.commit) - changed_since(one.onto)
            for one in red
            if one
        )

    def is_the_runs(finding: Finding) -> bool:
        if _name(finding) in approved or _name(finding) in changed_since(run.created.base):
            return False
        return not is_a_red_pieces(finding)

    allowed = needed_new_values(trials, work, results, found.findings, is_allowed)
    found = replace(found, allowed=allowed)
    if len(allowed) == len(found.findings) or not run.settings.critic:
        return found
    if work.onto == run.created.base:
        return found
    own = needed_new_values(trials, work, results, found.findings, is_the_runs)
    return replace(found, added_by_the_run=own)


def _approved(run: Run) -> set[str]:
    """Return the tests whose changes a person has seen and approved."""
    return {
        _name(finding)
        for piece in run.pieces.values()
        if piece.approved_findings
        for attempt in piece.attempts
        for finding in (attempt.scrutiny.findings if attempt.scrutiny else ())
        if finding.id in piece.approved_findings
    }


def _name(finding: Finding) -> str:
    """A test is known without its path, as it may have moved since."""
    return finding.subject or finding.path
