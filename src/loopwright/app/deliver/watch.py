"""Follow a run's pull request until it is green.

Each look starts from the log, the remote and the forge, and takes one step. So a watch that was
killed anywhere goes on by being called again.
"""

import time
from collections.abc import Callable, Sequence
from enum import Enum, auto
from functools import cache, cached_property

from msgspec.structs import replace

from loopwright.app.deliver import ci_files, pull_request, take_in
from loopwright.app.deliver.ci_progress import CiProgress, Progress
from loopwright.app.deliver.merge import Confirm, require_deliverable
from loopwright.app.deliver.push_gate import what_holds_a_push
from loopwright.app.deliver.remote import base_remote, forge_of_run
from loopwright.app.deliver.triage import FAILURES, Triage, failed, triage
from loopwright.app.project import Project
from loopwright.app.run.follow_up import follow_up_on_remarks
from loopwright.connect.forge.api import Down, RateLimited
from loopwright.connect.forge.base import Job, Outcome, ProjectSettings, Pull, could_not_read
from loopwright.connect.forge.feedback import remarks_on
from loopwright.core import events as e
from loopwright.core.budget import exhausted_shared
from loopwright.core.events import Watched
from loopwright.core.state import Run, private_ref
from loopwright.engine.context import Context
from loopwright.engine.recovery import free_worktrees, loose_ends, reconcile
from loopwright.errors import LoopError, Waiting, require
from loopwright.formats.text import count, escape_invalid_utf8, join_truncated, one_line
from loopwright.project.dotenv import masker_of
from loopwright.store.runs import RunLog

MAX_ROUNDS = 3
# In one watch. A busy base moves faster than CI runs, and a bot may answer each push with its own.
MAX_BASE_MOVES = 3
MAX_ARRIVALS = 10
MAX_LEFT_OPEN = 50
# In seconds.
FIRST_PAUSE = 0.5
LONGEST_PAUSE = 60
OUTAGE_PATIENCE = 600
RATE_LIMIT_PATIENCE = 3900
LOG_PATIENCE = 30
TICK = 0.1


class Next(Enum):
    LOOK = auto()
    WAIT = auto()
    # The caller put the run down before it had passed, so the watch is unfinished.
    LEAVE = auto()


Step = Watched | Next


def _never_unasked(verb: str, paths: list[str]) -> None:
    cause = f"this would {verb} what was uncommitted when the run began: {join_truncated(paths)}."
    raise Waiting(cause, "If that is meant: loop pr --watch --include-uncommitted")


def watch(
    project: Project,
    log: RunLog,
    drive: Callable[[], Run],
    interrupted: Callable[[], bool],
    say: Callable[[str], object],
    *,
    target: str = "",
    confirm: Confirm = _never_unasked,
) -> Watched:
    """Push the run, follow its pull request, and record how that ended.

    The caller holds the lease. An interrupted watch is unfinished: it returns `stopped`, and
    records nothing. What a person must mend first, such as a login, is raised.
    """
    watcher = _Watcher(project, log, drive, interrupted, say, target)
    watcher.begin(confirm)
    ended = watcher.follow()
    if ended is None:
        return Watched("stopped", log.state.head, "The watch was interrupted.")
    if log.state.delivery.is_watching:
        log.append(ended)
    return ended


class _Watcher:
    def __init__(
        self,
        project: Project,
        log: RunLog,
        drive: Callable[[], Run],
        interrupted: Callable[[], bool],
        say: Callable[[str], object],
        target: str,
    ) -> None:
        self._log = log
        self._repo = project.repo_of(log)
        self._drive = drive
        self._interrupted = interrupted
        self._say_once = cache(say)
        self._target = target or (log.state.delivery.last_watch or log.state.settings).target
        self._remote, self._forge = forge_of_run(self._repo)
        self._base_remote = base_remote(self._remote, self._forge)
        self._can_write = cache(self._forge.can_write)
        self._ci = CiProgress()
        self._seconds_waited = 0.0
        self._down_since: float | None = None

    @property
    def _run(self) -> Run:
        return self._log.state

    @cached_property
    def _settings(self) -> ProjectSettings:
        return self._forge.settings()

    def begin(self, confirm: Confirm) -> None:
        run = self._log.refresh()
        require(
            run.driver.has_supervisor,
            f"run {run.name} is led from an agent's chat, so no builder can answer its review.",
            "Leave out --watch.",
        )
        require(not run.delivery.cleaned, f"run {run.name} was cleaned.", "Start a new run.")
        if not (run.delivery.published or run.delivery.last_watch):
            into = f"refs/remotes/{self._remote}/{self._target}"
            require_deliverable(self._repo, run, into, "publish", confirm)
        pull_request.require_all_checked(self._repo, run)
        self._repo.unlock_refs(run.ref, private_ref(run.name))
        pull_request.unlock_tracking_ref(self._repo, run, self._remote)
        context = Context(self._repo, self._log)
        if loose_ends(context):
            reconcile(context)
            if run.passed:
                free_worktrees(context)
        self._log.append(e.WatchBegan(escape_invalid_utf8(self._target)))

    def follow(self) -> Watched | None:
        """Return how it ended, or None if it is unfinished."""
        pause = FIRST_PAUSE
        while not self._interrupted():
            if not self._log.refresh().delivery.is_watching:  # `loop stop` has ended it
                return self._run.delivery.watched
            step = self._try_a_step()
            if self._interrupted() or step is Next.LEAVE:
                break
            if isinstance(step, Watched):
                return step
            if step is Next.LOOK:
                pause = FIRST_PAUSE
            else:
                self._sleep(pause)
                pause = min(pause * 1.5, LONGEST_PAUSE)
        return None

    def _sleep(self, seconds: float) -> None:
        began = time.monotonic()
        while time.monotonic() < began + seconds and not self._interrupted():
            if not self._log.refresh().delivery.is_watching:
                break
            time.sleep(TICK)
        self._seconds_waited += time.monotonic() - began

    def _try_a_step(self) -> Step:
        try:
            step = self._look() if self._run.passed else self._finish_the_work()
        except Down as error:
            return self._sit_out(error)
        except LoopError:
            if self._interrupted():  # that is what cut the call short
                return Next.LOOK
            raise
        self._down_since = None
        return step

    def _sit_out(self, error: Down) -> Step:
        self._down_since = self._down_since or time.monotonic()
        patience = RATE_LIMIT_PATIENCE if isinstance(error, RateLimited) else OUTAGE_PATIENCE
        if self._seconds_down >= patience or self._is_out_of_time:
            return self._end("failed", f"{self._forge.host} did not come back: {error}")
        self._say_once(f"{self._forge.host} does not answer, so `loop` waits for it.")
        return Next.WAIT

    @property
    def _seconds_down(self) -> float:
        return time.monotonic() - self._down_since if self._down_since else 0

    def _finish_the_work(self) -> Step:
        run = self._drive() if self._run.resumable else self._run
        if run.passed:
            return Next.LOOK
        if run.stopped:
            outcome: e.WatchOutcome = "budget" if self._used_up else "stopped"
            return self._end(outcome, f"The run was stopped. {run.stopped.reason}")
        if not run.waiting:
            return Next.LEAVE
        gates = [gate.raised for gate in run.open_gates]
        lines = [f"gate {gate.gate_id} ({gate.kind}): {gate.headline}" for gate in gates]
        if gates and all(gate.kind == "budget" for gate in gates):
            return self._end("budget", "The run's budget is used up.", lines)
        return self._end("gate", "The run waits for a decision.", lines)

    def _look(self) -> Step:
        run = self._run
        pull = self._find_pull()
        if pull and pull.state != "open":
            return self._end_with(pull)
        target = (pull and pull.target) or self._target or self._settings.default_branch
        base = take_in.target_tip(self._repo, self._base_remote, target, self._interrupted)
        moved_base = e.Incoming(escape_invalid_utf8(target), base, run.created.base)
        tip = self._branch_tip()
        # The base first: their push may hold it, and the guard should see only what is theirs.
        if pull and self._should_take_in(moved_base):
            return self._take_in(moved_base)
        if take_in.has_news(self._repo, run, tip):
            return self._take_in(e.Incoming(run.created.branch, tip))
        if tip != run.head:
            return self._hold_for_ci_files(moved_base, tip) or self._push(pull, target, tip)
        published = run.delivery.published
        if not pull or not published or (published.commit, published.number) != (tip, pull.number):
            return self._describe(pull, target)
        return self._read(pull, moved_base)

    def _find_pull(self) -> Pull | None:
        run = self._run
        published = run.delivery.published
        if published and published.number:
            return self._forge.pull(published.number)
        pulls = self._forge.pulls_from(run.created.branch)
        # One that we opened just before a crash may have been closed since.
        url = published.url if published else None
        ours = (p for p in pulls if p.state == "open" or p.head == run.head or p.url == url)
        return min(ours, key=lambda pull: pull.state != "open", default=None)

    def _branch_tip(self) -> str:
        branch = self._run.created.branch
        return take_in.remote_tip(self._repo, self._remote, branch, self._interrupted)

    def _end_with(self, pull: Pull) -> Watched:
        if pull.state == "closed":
            return self._end("closed", "The pull request was closed. `loop pr` opens another.")
        run = self._run
        left = []
        if run.head not in (pull.head, run.delivery.remote_head):
            left.append(f"{run.head[:10]} came too late for it; `loop pr` opens another")
        return self._end("merged", "The pull request was merged.", left)

    def _should_take_in(self, base: e.Incoming) -> bool:
        run = self._run
        if self._repo.holds(run.head, base.commit) or take_in.was_declined(run, base.commit):
            return False
        if sum(one.is_base for one in run.delivery.arrivals) >= MAX_BASE_MOVES:
            return False
        if take_in.merged_with(self._repo, run, base).conflicts:
            return True
        # A builder would be sent after what has just broken there.
        broken = self._failures_on(base.commit)
        return not broken or broken <= self._failures_on(self._fork(base))

    def _failures_on(self, commit: str) -> set[str]:
        return {job.name for job in self._jobs_on(commit) if job.outcome in FAILURES}

    def _jobs_on(self, commit: str) -> list[Job]:
        try:
            return self._forge.jobs_on(commit, self._warn)
        except Down:
            raise
        except LoopError as error:  # GitLab refuses to list pipelines where CI is turned off
            self._warn(could_not_read("CI on the base", error))
            return []

    def _fork(self, base: e.Incoming) -> str:
        return take_in.fork_point(self._repo, self._run, base.branch, base.commit)

    def _take_in(self, incoming: e.Incoming) -> Step:
        run = self._run
        left = [f"{incoming.commit[:10]} on {incoming.branch} is not taken in"]
        if take_in.was_declined(run, incoming.commit):
            return self._end("open", "The piece for others' commits was cancelled.", left)
        if len(run.delivery.arrivals) >= MAX_ARRIVALS:
            return self._end("open", "Others keep pushing to the branch.", left)
        merged = take_in.merged_with(self._repo, run, incoming)
        # Checks cost nothing but time.
        if "time" in self._used_up or (merged.conflicts and self._used_up):
            return self._out_of_budget(left)
        pull_request.require_all_checked(self._repo, run)
        self._say_once(f"Taking in {incoming.commit[:10]} from {incoming.branch}")
        take_in.take_in(self._repo, self._log, incoming, merged)
        return Next.LOOK

    def _hold_for_ci_files(self, base: e.Incoming, tip: str) -> Next | None:
        hold = what_holds_a_push(
            self._repo, self._run, self._fork(base), tip, self._settings.ci_file
        )
        if hold is None:
            return None
        self._log.append(hold, origin="loop" if isinstance(hold, e.GateRaised) else "user")
        return Next.LOOK

    def _push(self, pull: Pull | None, target: str, tip: str) -> Step:
        run = self._run
        pull_request.require_all_checked(self._repo, run)
        try:
            pull_request.push(self._repo, run, self._remote, self._interrupted)
        except pull_request.PushRejected as error:
            if self._branch_tip() != tip:  # someone was quicker
                return Next.LOOK
            return self._end("failed", f"The push was rejected: {error}")
        return self._describe(pull, target)

    def _describe(self, known: Pull | None, target: str) -> Next:
        pull = pull_request.describe(self._forge, self._log, known, target)
        verb = "Updated" if known else "Opened"
        self._say_once(f"{verb} {one_line(pull.url, 300)}, at {self._run.head[:10]}")
        return Next.LOOK

    def _read(self, pull: Pull, base: e.Incoming) -> Step:
        """Wait for CI on the commit that we pushed, then act on it and on the comments."""
        run = self._run
        # The forge may not have noticed the push yet.
        jobs = self._forge.jobs(pull, self._warn) if pull.head == run.head else []
        is_expected = bool(jobs) or pull.head != run.head or self._has_ci(base)
        progress = self._ci.after(run.head, jobs, time.monotonic(), is_expected=is_expected)
        if progress is Progress.SETTLING:
            return Next.WAIT
        if progress in (Progress.NOT_STARTED, Progress.RUNNING):
            return self._await(f"CI on {run.head[:10]}", jobs)
        on_the_base = self._on_the_base(base, failed(jobs))
        if any(job.outcome is Outcome.PENDING for job in on_the_base):
            return self._await(f"the same jobs on {base.branch}", jobs)
        comments = self._forge.comments(pull, self._warn)
        found = triage(run, jobs, on_the_base, comments, self._can_write)
        if not self._repo.holds(run.head, base.commit):
            if take_in.merged_with(self._repo, run, base).conflicts:
                found.blockers.append(f"it conflicts with {base.branch}")
            else:
                found.mentions.append(f"{base.branch} has moved on, and is not taken in")
        return self._act_on(found, progress)

    def _has_ci(self, base: e.Incoming) -> bool:
        if ci_files.ci_files(self._repo, self._run.head, self._settings.ci_file):
            return True
        return bool(self._jobs_on(base.commit))

    def _on_the_base(self, base: e.Incoming, jobs: list[Job]) -> list[Job]:
        """Return the same jobs on the base: at its tip, or else where the run's work leaves it."""
        wanted = {job.name for job in jobs}
        found: list[Job] = []
        for commit in dict.fromkeys([base.commit, self._fork(base)]):
            if wanted:
                found += [j for j in self._jobs_on(commit) if j.name in wanted]
                wanted -= {job.name for job in found}
        return found

    def _await(self, what: str, jobs: list[Job]) -> Step:
        if self._is_out_of_time:
            waits = (job for job in jobs if job.outcome is not Outcome.PASSED)
            left = [f"the job {one_line(job.name, 100)} has not passed" for job in waits]
            return self._end("budget", f"The run's time ran out in the wait for {what}.", left)
        self._say_once(f"Waiting for {what}")
        return Next.WAIT

    def _act_on(self, found: Triage, progress: Progress) -> Step:
        run = self._run
        left = [*found.work, *found.blockers, *found.mentions]
        if found.work and len(run.delivery.rounds) >= MAX_ROUNDS:
            return self._end("rounds", f"All {count(MAX_ROUNDS, 'round')} are used.", left)
        if found.work and self._used_up:
            return self._out_of_budget(left)
        # Logs come from another host, which may be out of reach for good.
        waits = self._seconds_down < LOG_PATIENCE
        remarks = remarks_on(self._forge, found.jobs, found.comments, self._warn, waits=waits)
        if added := follow_up_on_remarks(run, remarks, self._warn):
            number = len(run.delivery.rounds) + 1
            self._say_once(f"Round {number} of {MAX_ROUNDS}: {join_truncated(found.work, 3)}")
            self._log.append(replace(added, is_a_round=True), origin="user")
            return Next.LOOK
        if found.blockers:
            return self._end("open", "What is left is for a person.", left)
        if progress is Progress.ABSENT:
            return self._end("no-ci", f"No CI ran on {run.head[:10]}, so it is not green.", left)
        return self._end("green", f"CI passed on {run.head[:10]}.", left)

    @property
    def _used_up(self) -> list[e.Resource]:
        return exhausted_shared(self._run, time.time(), waits=False)

    @property
    def _is_out_of_time(self) -> bool:
        """A wait is not charged to the run, but lasts no longer than the time that it has left."""
        return self._run.clock.seconds + self._seconds_waited >= self._run.limits.max_seconds

    def _out_of_budget(self, left: list[str]) -> Watched:
        return self._end("budget", f"The run has no {join_truncated(self._used_up)} left.", left)

    def _warn(self, text: str) -> None:
        self._say_once(text)

    def _end(self, outcome: e.WatchOutcome, why: str, left: Sequence[str] = ()) -> Watched:
        mask = masker_of(self._run)
        lines = list(left[:MAX_LEFT_OPEN])
        if len(left) > MAX_LEFT_OPEN:
            lines.append(f"{len(left) - MAX_LEFT_OPEN} more")
        why, *lines = (escape_invalid_utf8(mask(text)) for text in (why, *lines))
        return Watched(outcome, self._run.head, why, tuple(lines))
