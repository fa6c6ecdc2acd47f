"""Guard the run's own tests while a builder mends its merge.

The usual guard compares the mended work with the person's branch, which never had those tests.
"""

import re
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from loopwright.checks.check import inventory_at
from loopwright.checks.trials import Result, Trials
from loopwright.checks.weakening import ChangeGuard
from loopwright.core.findings import Finding, GuardReport
from loopwright.core.mend import Mend
from loopwright.core.verdict import Verdict, Work
from loopwright.engine.context import Context
from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.finding_diffs import with_diffs
from loopwright.guard.inventory import Inventory
from loopwright.guard.lost_tests import lost_tests
from loopwright.guard.renames.inventories import under_renames
from loopwright.guard.static import PROVISIONAL, StaticPass

# The branch's side comes first, and the run's second.
_CONFLICT = re.compile(
    rb"^<{7} [0-9a-f]{40}.*?^={7}\r?\n(?P<runs>.*?)^>{7} [0-9a-f]{40}[^\n]*\n",
    re.MULTILINE | re.DOTALL,
)


def with_what_the_mend_lost(
    context: Context,
    trials: Trials,
    mend: Mend,
    work: Work,
    results: Sequence[Result],
    found: GuardReport,
) -> GuardReport:
    since_it_passed = StaticPass(trials.change(mend.passed.commit, work.commit, results))
    known = {finding.id for finding in (*found.findings, *found.notices)}
    lost = (
        *_weakened(context, trials, mend, work, results, since_it_passed),
        *_no_longer_run(context, mend, results, since_it_passed),
    )
    new = (finding for finding in lost if finding.id not in known)
    return replace(found, findings=(*found.findings, *new))


def _weakened(
    context: Context,
    trials: Trials,
    mend: Mend,
    work: Work,
    results: Sequence[Result],
    since_it_passed: StaticPass,
) -> list[Finding]:
    """Return what the builder did to tests, and nothing that git merged in from the branch."""
    repo = context.repo
    start = _with_the_runs_side(repo, mend)
    own = StaticPass(trials.change(start, work.commit, results)).findings
    # A test may follow a rename of the branch's, which only the longer comparison can see.
    suspects = {finding.subject or finding.path for finding in since_it_passed.findings}
    had = Tree(repo, mend.passed.commit).entries
    own = [one for one in own if (one.subject or one.path) in suspects or one.path not in had]
    # As ever, a changed script or data file is cleared if the earlier checks pass the new source.
    if any(one.rule in PROVISIONAL for one in own) and all(result.passed for result in results):
        rerun = ChangeGuard(trials).guard_change(start, work.commit, results, run=True)
        standing = {finding.id for finding in rerun.findings}
        own = [one for one in own if one.rule not in PROVISIONAL or one.id in standing]
    shown = with_diffs(repo, start, work.commit, own)
    return [replace(finding, diff=context.mask(finding.diff)) for finding in shown]


def _with_the_runs_side(repo: Repo, mend: Mend) -> str:
    """Return a commit of the merge in which every conflict is settled as the run had it."""
    files = {}
    for path in mend.conflicts:
        marked = repo.read(mend.merged.commit, path) or b""
        settled, marks = _CONFLICT.subn(rb"\g<runs>", marked)
        if marks:
            files[path] = settled
        elif (whole := repo.read(mend.passed.commit, path)) is not None:
            files[path] = whole
    return Tree(repo, mend.merged.commit).altered(files, "A merge, with the run's side")


def _no_longer_run(
    context: Context, mend: Mend, results: Sequence[Result], since_it_passed: StaticPass
) -> Iterator[Finding]:
    """Yield the tests that the run added, and that its checks now pass over."""
    for result in results:
        if not result.passed:
            continue
        check = result.criterion.id
        ran = _inventory(context, mend.on_the_work, check)
        old = {case.id for case in _inventory(context, mend.on_its_base, check).cases}
        added = replace(ran, cases=[case for case in ran.cases if case.id not in old])
        added = under_renames(added, result.now, since_it_passed)
        for finding in lost_tests(check, added, result.now, since_it_passed):
            if finding.rule != "lost-test":
                continue
            if result.criterion.hidden:
                message = "A hidden check no longer runs tests that it ran before the merge."
                yield Finding(finding.rule, "", 0, check, message, content=mend.merged.commit)
            else:
                yield replace(
                    finding, message=f"`{check}` no longer runs tests that the run added."
                )


def _inventory(context: Context, verdicts: Sequence[Verdict], check: str) -> Inventory:
    logs = [verdict.log for verdict in verdicts if verdict.criterion == check]
    return inventory_at(context.logs / logs[-1]) if logs else Inventory()
