"""Sort a pull request's failed jobs and comments: what is work, and what is only told."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

from loopwright.connect.forge.base import Author, Comment, Job, Outcome
from loopwright.connect.forge.feedback import is_work
from loopwright.core.state import Run
from loopwright.formats.text import one_line

FAILURES = (Outcome.FAILED, Outcome.TIMED_OUT)


class Triage(NamedTuple):
    jobs: list[Job]
    comments: list[Comment]
    # A line each: what keeps the pull request from being green, and what does not.
    blockers: list[str]
    mentions: list[str]

    @property
    def work(self) -> list[str]:
        failed = [f"{_job(job)} failed" for job in self.jobs]
        return failed + [f"{_comment(comment)} is not answered" for comment in self.comments]


def failed(jobs: Sequence[Job]) -> list[Job]:
    return [job for job in jobs if job.outcome not in (Outcome.PASSED, Outcome.PENDING)]


def triage(
    run: Run,
    jobs: Sequence[Job],
    on_the_base: Sequence[Job],
    comments: Sequence[Comment],
    can_write: Callable[[Author], bool | None],
) -> Triage:
    found = Triage([], [], [], [])
    _sort_jobs(run, failed(jobs), on_the_base, found)
    _sort_comments(run, list(filter(is_work, comments)), can_write, found)
    return found


def _sort_jobs(run: Run, jobs: list[Job], on_the_base: Sequence[Job], found: Triage) -> None:
    inherited = {job.name for job in on_the_base if job.outcome in FAILURES}
    failures = {job.name for job in jobs if job.outcome in FAILURES}
    is_all_the_bases = bool(failures) and failures <= inherited
    tried = {key for one in run.delivery.rounds if one.commit == run.head for key in one.answers}
    for job in jobs:
        if job.name in inherited:
            found.blockers.append(f"{_job(job)} fails on the base too")
        elif is_all_the_bases:
            found.blockers.append(f"{_job(job)} was cancelled beside a failure of the base's")
        elif job.key in tried:
            found.blockers.append(f"{_job(job)} failed, and its follow-up changed nothing")
        else:
            found.jobs.append(job)


def _sort_comments(
    run: Run, comments: list[Comment], can_write: Callable[[Author], bool | None], found: Triage
) -> None:
    given_up = (one for one in run.delivery.rounds if run.pieces[one.piece_id].cancelled)
    dropped = {key for one in given_up for key in one.answers}
    for comment in comments:
        what = _comment(comment)
        if comment.key in dropped:
            found.blockers.append(f"{what} is not answered, as its follow-up was cancelled")
        elif comment.key in run.delivery.handled_pr_remarks:
            found.mentions.append(f"{what} was answered, and nobody has resolved it")
        elif access := can_write(comment.author):
            found.comments.append(comment)
        elif access is None:
            found.blockers.append(f"{what} is left, as the forge does not say who may write")
        else:
            found.mentions.append(f"{what} is left, as its author has no write access")


def _job(job: Job) -> str:
    return f"the job {one_line(job.name, 100)}"


def _comment(comment: Comment) -> str:
    """Name it without its text: agents may read a run's state."""
    place = f" on {one_line(comment.path, 100)}" if comment.path else ""
    if place and comment.line:
        place += f":{comment.line}"
    return f"a comment by {one_line(comment.author.name, 60) or 'someone'}{place}"
