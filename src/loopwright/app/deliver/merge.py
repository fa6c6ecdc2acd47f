"""Merge a passed run. The commit is made and checked aside, so a failure changes nothing."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from loopwright.app.deliver.apply import WAITING, in_the_way, is_still_applied, persons_commits
from loopwright.app.deliver.earlier_merges import merged_before, remember_merge
from loopwright.app.deliver.prerequisites import require_merged
from loopwright.app.deliver.user_commits import Target, UserCommits
from loopwright.app.project import Project, leased
from loopwright.checks.check import Check, log_for
from loopwright.checks.runner import LocalChecker
from loopwright.core.events import RunMerged
from loopwright.core.plan import Criterion
from loopwright.core.state import WHOLE, Run
from loopwright.core.verdict import Verdict
from loopwright.engine.context import Context
from loopwright.engine.jobs.check import excused_tests
from loopwright.errors import LoopError, Refused, require
from loopwright.formats.text import escape_invalid_utf8, indent, join_truncated, last_lines
from loopwright.git.as_user import run_as_user
from loopwright.git.checkout_update import UNCHANGED, updating
from loopwright.git.merge import Merged as MergedTree
from loopwright.git.merge import merge
from loopwright.git.repo import Repo
from loopwright.git.snapshot import checkout_files
from loopwright.git.trees import Tree
from loopwright.process.output import ends_of
from loopwright.store.runs import RunLog
from loopwright.workspace.config import Halted
from loopwright.workspace.pool import remove_check_trees
from loopwright.workspace.run_setup import SetupFailed

# Given what would be done with which files, returns only if the person agrees.
Confirm = Callable[[str, list[str]], None]


class Merged(NamedTuple):
    branch: str
    commit: str
    # False if the branch had the work already.
    moved: bool


class Wishes(NamedTuple):
    """How the person wants the work in their history."""

    squash: bool = False
    message: str | None = None
    # Given the message so far, returns the person's.
    edit: Callable[[str], str] | None = None


class NeedsMending(LoopError):
    """The work conflicts with the branch, or fails a check when it is merged with it."""

    def __init__(
        self,
        cause: str,
        advice: str,
        target: Target,
        merged: MergedTree,
        failures: tuple[Verdict, ...],
    ) -> None:
        super().__init__(cause, advice)
        self.cause = cause
        self.target = target
        self.merged = merged
        self.failures = failures


def require_deliverable(repo: Repo, run: Run, into: str, verb: str, confirm: Confirm) -> None:
    name = f"run {run.name}"
    require(not run.settings.in_place, f"{name} worked in place.", "Its work is in the checkout.")
    require(run.passed, f"{name} has not passed.", _until_it_passes(run))
    require(not run.delivery.cleaned, f"{name} was cleaned, so it has no branch to deliver.")
    private = list(run.created.uncommitted)
    # What has been committed there since is private no more.
    if private and (there := repo.resolve(into)):
        differing = set(map(escape_invalid_utf8, repo.changed(there, run.created.base)))
        is_in = repo.holds(there, run.created.base) or merged_before(repo, run, there)
        private = [] if is_in else [path for path in private if path in differing]
    if private:
        confirm(verb, private)


def _until_it_passes(run: Run) -> str:
    if run.is_being_mended:
        return f"Its merge is being mended. Go on with: loop merge {run.name} --mend"
    if run.open_mend and not run.delivery.cleaned:
        commit = run.open_mend.passed.commit[:10]
        return f"Its mend was given up. To merge it by hand, as it passed: git merge {commit}"
    return f"See `loop status {run.name}`."


def merge_run(
    project: Project,
    log: RunLog,
    confirm: Confirm,
    tell: Callable[[str], object],
    interrupts: Callable[[], AbstractContextManager[Callable[[], bool]]],
    wishes: Wishes,
) -> Merged:
    """Raises Halted on an interrupt, which is held off while the checkout moves."""
    repo = project.repo
    with repo.locked(lambda: tell(WAITING)):
        log.refresh()
        merged = _merge(project, log, confirm, tell, interrupts, wishes)
    if merged.moved:
        is_squash = str(int(wishes.squash))
        run_as_user(repo, "hook", "run", "--ignore-missing", "post-merge", "--", is_squash)
    return merged


def _merge(
    project: Project,
    log: RunLog,
    confirm: Confirm,
    tell: Callable[[str], object],
    interrupts: Callable[[], AbstractContextManager[Callable[[], bool]]],
    wishes: Wishes,
) -> Merged:
    repo = project.repo
    run = log.state
    target = target_of(repo, run)
    branch = target.branch
    head = target.head
    require_deliverable(repo, run, head, "commit", confirm)
    require_merged(project, run, head)
    merged = _merged(repo, run, target)
    tree = merged.tree
    if merged.conflicts:
        cause = f"run {run.name} conflicts with {branch} in {join_truncated(merged.conflicts)}."
        raise _refusal(run, cause, target, merged, wishes)
    if tree == repo.tree_of(head):
        return Merged(branch, head, moved=False)
    with interrupts() as halted, leased(log), TemporaryDirectory(dir=log.folder) as scratch:
        context = Context(repo, log)
        index = Path(scratch, "index")
        _checkout_after(context, index, target, tree)  # to refuse before the slow part
        commits = UserCommits(context, target, tree, halted, wishes.squash)
        message = wishes.message
        if wishes.edit:
            message = wishes.edit(message or commits.usual_message)
        require(message is None or bool(message.strip()), f"the message is empty. {UNCHANGED}")
        try:
            if tree != repo.tree_of(run.head):
                cause, failures = _check(context, tree, target, tell, halted)
                if cause and not halted():
                    raise _refusal(run, cause, target, merged, wishes, failures)
            if halted():
                raise Halted
            commit = commits.make(message)
        finally:
            remove_check_trees(context)
        if halted():
            raise Halted
        if (repo.branch(), repo.resolve("HEAD")) != (branch, None if target.is_unborn else head):
            raise LoopError(f"{branch} moved meanwhile. {UNCHANGED}", "Merge again.")
        if persons_commits(repo, run) not in ("", target.work):
            raise LoopError(f"{run.created.branch} moved meanwhile. {UNCHANGED}", "Merge again.")
        remember_merge(repo, run, target.work, commit)
        _move(context, index, target, commit)
        log.append(RunMerged(branch, commit))
    return Merged(branch, commit, moved=True)


def _refusal(
    run: Run,
    cause: str,
    target: Target,
    merged: MergedTree,
    wishes: Wishes,
    failures: tuple[Verdict, ...] = (),
) -> LoopError:
    can_be_mended = run.verified and not target.is_unborn
    advice = [UNCHANGED]
    if can_be_mended:
        squash = " --squash" if wishes.squash else ""
        advice.append(f"Have a builder mend it: loop merge {run.name}{squash} --mend")
    if merged.conflicts and target.has_foreign_history:
        advice.append(f"Merge it by hand: git cherry-pick {target.fork[:10]}..{run.created.branch}")
    elif merged.conflicts:
        advice.append(f"Merge it by hand: git merge {run.created.branch}")
    if not can_be_mended:
        return LoopError(cause, "\n".join(advice))
    return NeedsMending(cause, "\n".join(advice), target, merged, failures)


def target_of(repo: Repo, run: Run) -> Target:
    """Return what would be merged into what. Refuse a checkout that can take no merge."""
    if operation := repo.unfinished():
        raise Refused(f"the checkout is in the middle of a {operation}.", "Finish or abort it.")
    require(bool(branch := repo.branch()), "the checkout is on no branch.", "Switch to one.")
    work = persons_commits(repo, run) or run.head
    if (head := repo.resolve("HEAD")) is None:
        nothing = repo.commit(repo.git("mktree"), None, "Nothing yet")
        return Target(branch, nothing, nothing, work, is_unborn=True)
    fork = repo.git.maybe("merge-base", head, work)
    earlier = merged_before(repo, run, head)
    if earlier and (not fork or repo.holds(earlier, fork)):
        fork = earlier
    if not fork:
        raise Refused(f"{branch} has no history in common with run {run.name}.", "Switch branch.")
    if not run.settings.after:
        return Target(branch, head, fork, work)
    if not repo.holds(fork, run.created.base):  # all up to its base is the work of other runs
        fork = run.created.base
    return Target(branch, head, fork, work, has_foreign_history=not repo.holds(head, fork))


def _adds_uncommitted(repo: Repo, run: Run, target: Target) -> bool:
    return bool(run.created.uncommitted) and not repo.holds(target.fork, run.created.base)


def _merged(repo: Repo, run: Run, target: Target) -> MergedTree:
    before = repo.tree_of(target.head)
    work = repo.tree_of(target.work)
    base = run.created.base
    merged = merge(repo, target.fork, before, work)
    if not merged.conflicts or not _adds_uncommitted(repo, run, target):
        return merged
    is_committed_since = merge(repo, target.fork, before, repo.tree_of(base)) == (before, [])
    return merge(repo, base, before, work) if is_committed_since else merged


def _check(
    context: Context,
    tree: str,
    target: Target,
    tell: Callable[[str], object],
    halted: Callable[[], bool],
) -> tuple[str, tuple[Verdict, ...]]:
    """Run the checks on the merged tree. Return what the first failure was, if there is one."""
    run = context.run
    why = f"{target.branch} has moved"
    if target.work != run.head:
        why = f"{run.created.branch} has new commits"
    failed = f"{why}, and on the merged tree"
    commit = context.repo.commit(tree, target.head, "A merge")
    criteria = [criterion for criterion in run.plan.criteria if criterion.is_check]
    checks = [Check(c, excused_tests(context, c, WHOLE)) for c in criteria]

    def failure(check: Criterion, detail: str, log: Path) -> Verdict:
        detail = "is hidden" if check.hidden else detail
        name = context.log_name(log)
        return Verdict(check.id, "fail", commit, tree, run.revision, detail, log=name)

    try:
        with LocalChecker(context).checking(commit, checks, halted) as runner:
            for one in checks:
                check = one.criterion
                tell(f"{why}, so {check.id} runs on the merged tree")
                done = runner(one, file := log_for(context, check, "merge"))
                if not done.passed:
                    said = "" if check.hidden else indent(last_lines(ends_of(file, 8000)[0]))
                    cause = f"{failed} the check {check.id} {done.detail}.\n{said}"
                    return cause.rstrip(), (failure(check, done.detail, file),)
    except SetupFailed as error:
        verdicts = tuple(failure(check, error.detail, error.log) for check in criteria[:1])
        return f"{failed} the work {error.detail}.", verdicts
    return "", ()


class _Checkout(NamedTuple):
    """Two trees: what is staged, and the files."""

    staged: str
    files: str


def _checkout_after(
    context: Context, index: Path, target: Target, tree: str
) -> tuple[_Checkout, _Checkout]:
    """As it is, and as it would be with the person's own edits kept."""
    repo = context.repo
    run = context.run
    head = target.head
    files = checkout_files(repo, index)
    now = _Checkout(files.git("write-tree"), files.snapshot().tree)
    since = head
    if _adds_uncommitted(repo, run, target):  # it is in the merge, and so is no edit of theirs
        began = merge(repo, target.fork, repo.tree_of(head), repo.tree_of(run.created.base))
        if not began.conflicts:
            since = repo.commit(began.tree, head, "What the run began with")
    if is_still_applied(repo, run, now.files):  # nor is what we applied before a follow-up
        applied = repo.tree_of(run.delivery.applied)
        with_it = merge(repo, run.created.base, repo.tree_of(since), applied)
        if not with_it.conflicts:
            since = repo.commit(with_it.tree, head, "What was applied")
    after = merge(repo, since, now.files, tree)
    staged = merge(repo, head, now.staged, tree)
    lost = set(staged.conflicts).difference(repo.changed(head, since))
    if clashes := after.conflicts or in_the_way(repo, now.files, after.tree) or sorted(lost):
        paths = join_truncated(clashes)
        cause = f"your uncommitted changes to {paths} clash with the run's. {UNCHANGED}"
        raise LoopError(cause, "Commit or stash them.")
    kept = staged.tree
    if staged.conflicts:  # staged when the run began, and the run went on from there
        merged = Tree(repo, repo.commit(tree, None, "A merge")).entries
        theirs = {path: merged.get(path) for path in staged.conflicts}
        marked = Tree(repo, repo.commit(kept, None, "An index"))
        kept = repo.tree_of(marked.altered(theirs, "An index"))
    return now, _Checkout(kept, after.tree)


def _move(context: Context, index: Path, target: Target, commit: str) -> None:
    repo = context.repo
    why = f"loop merge {context.run.name}"
    now, after = _checkout_after(context, index, target, repo.tree_of(commit))
    files = checkout_files(repo, index)
    if files.snapshot().tree != now.files:
        raise LoopError(f"the checkout changed meanwhile. {UNCHANGED}", "Merge again.")
    before = "" if target.is_unborn else target.head
    move_branch = partial(repo.git, "update-ref", "-m", why, "HEAD", commit, before)
    with updating(repo, files, now.files, after.files) as update:
        update.follow_commit(now.staged, after.staged, move_branch)
    repo.git.reply("update-index", "-q", "--refresh")
