"""Which of a pull request's jobs and comments are work, and how a builder is told of them."""

import re
from collections.abc import Container, Iterator, Sequence
from typing import NamedTuple

from loopwright.connect.forge.api import Down
from loopwright.connect.forge.base import Comment, Forge, Job, Outcome, Pull, Warn, could_not_read
from loopwright.connect.forge.ci_log import excerpt
from loopwright.errors import LoopError
from loopwright.formats.text import one_line, strip_controls

MAX_SUMMARY = 1200
_HEADINGS = {
    Outcome.FAILED: "CI failed",
    Outcome.TIMED_OUT: "CI timed out",
    Outcome.CANCELLED: "CI was cancelled",
}
# Many bots have an ordinary account, which the forge does not mark.
_BOT_NAME = re.compile(
    r".*\[bot\]|.*[-_.](?:ro)?bot|(?:project|group)_\d+_bot\w*"
    r"|codecov-commenter|coveralls|claassistant",
    re.IGNORECASE,
)


class Remark(NamedTuple):
    key: str
    text: str


def new_remarks(forge: Forge, pull: Pull, handled: Container[str], warn: Warn) -> Iterator[Remark]:
    """Return what is still to be answered."""
    jobs = [job for job in forge.jobs(pull, warn) if job.key not in handled]
    comments = [c for c in forge.comments(pull, warn) if c.key not in handled and is_work(c)]
    return remarks_on(forge, jobs, comments, warn)


def remarks_on(
    forge: Forge,
    jobs: Sequence[Job],
    comments: Sequence[Comment],
    warn: Warn,
    *,
    waits: bool = False,
) -> Iterator[Remark]:
    """Yield the jobs that ended badly, and the comments. A log is fetched once it is reached.

    `waits` is for a caller that sits an outage out, and so would not go without a log.
    """
    for job in jobs:
        if job.outcome in (Outcome.FAILED, Outcome.TIMED_OUT):
            yield _job_remark(forge, job, warn, waits)
    yield from map(_comment_remark, comments)
    # Last, since one failure may cancel a whole matrix, whose logs would crowd out the review.
    for job in jobs:
        if job.outcome is Outcome.CANCELLED:
            yield _job_remark(forge, job, warn, waits)


def is_work(comment: Comment) -> bool:
    return bool(comment.body.strip()) and not comment.is_resolved and not _is_chatter(comment)


def _is_chatter(comment: Comment) -> bool:
    """Return whether a bot wrote it, as anything but a finding that someone must answer."""
    if not comment.author.is_bot and not _BOT_NAME.fullmatch(comment.author.name):
        return False
    opens_a_thread_on_code = bool(comment.path) and not comment.replies_to
    return not opens_a_thread_on_code and not comment.requests_changes


def _job_remark(forge: Forge, job: Job, warn: Warn, waits: bool) -> Remark:
    name = one_line(job.name, 200)
    parts = [f"{_HEADINGS[job.outcome]}: {name}", strip_controls(job.summary)[:MAX_SUMMARY]]
    if job.log_address:
        try:
            parts.append(excerpt(forge.log(job)))
        except LoopError as error:  # logs expire, and a token may not reach them
            if waits and isinstance(error, Down):
                raise
            parts.append(could_not_read(f"the log of {name}", error))
            warn(parts[-1])
    return Remark(job.key, "\n".join(filter(None, parts)))


def _comment_remark(comment: Comment) -> Remark:
    heading = f"{comment.author.name or 'Someone'} commented"
    if comment.path:
        heading += f" on {comment.path}"
    if comment.line:
        heading += f":{comment.line}"
    if comment.replies_to:
        heading += f', in reply to "{one_line(comment.replies_to, 300)}"'
    return Remark(comment.key, strip_controls(f"{heading}:\n{comment.body}"))
