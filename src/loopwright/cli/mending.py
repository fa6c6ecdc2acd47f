"""Merge a run, and drive a builder in the foreground wherever the merge needs mending."""

from loopwright.app.deliver.mend import add_mend
from loopwright.app.deliver.merge import Merged, NeedsMending
from loopwright.app.deliver.merge_several import MergeOne
from loopwright.app.project import Project, take_lease
from loopwright.app.run.create import Started
from loopwright.app.run.resume import Changes, prepare
from loopwright.cli import ask, output
from loopwright.cli.foreground import in_foreground, show_ending
from loopwright.cli.supervise import announce
from loopwright.errors import Exit, LoopError, Waiting
from loopwright.store.runs import RunLog
from loopwright.workspace.config import Halted


def merge_mending(project: Project, log: RunLog, merge: MergeOne) -> Merged:
    """A mend that passed needs another only if the branch has moved once more."""
    while True:
        if log.refresh().is_being_mended:
            _drive(project, log)
        try:
            return merge(log)
        except NeedsMending as need:
            output.say(f"A builder will mend this: {need.cause}")
            add_mend(project, log, need)


def _drive(project: Project, log: RunLog) -> None:
    """Return only if the run has passed."""
    take_lease(log)
    was_answered = output.Mode.answered
    output.Mode.answered = True  # the JSON is the merge's to give
    try:
        prepare(project, log, Changes(), ask.picker())
        announce(Started(project, log, []))
        code = in_foreground(project, log, wait=False, asks=False, ending=_ending)
    finally:
        output.Mode.answered = was_answered
        log.lease.release()
    run = log.state
    if code == Exit.INTERRUPTED:
        raise Halted
    if code == Exit.WAITING:
        raise Waiting(f"the mend of run {run.name} waits for you.")
    if code != Exit.DONE:
        error = LoopError(f"the mend of run {run.name} has not passed.", run.shown_error)
        error.exit = code
        raise error


def _ending(project: Project, log: RunLog) -> Exit:
    return show_ending(project, log, suggests=not log.state.passed)
