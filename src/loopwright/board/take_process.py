"""Take a run's work for the board, in a process of its own.

So checks and hooks get the run's environment, and it goes on if the board or the tab does not.
"""

import sys
from contextlib import nullcontext
from pathlib import Path

from loopwright.app.deliver.apply import Unverified, apply
from loopwright.app.deliver.mend import add_mend
from loopwright.app.deliver.merge import NeedsMending, Wishes, merge_run
from loopwright.app.deliver.pull_request import publish
from loopwright.app.overview import variables_left
from loopwright.app.project import EXIT_PATIENCE, Project
from loopwright.app.run.clean import Unclaimed, clean
from loopwright.app.run.resume import resume_from_afar
from loopwright.board.take_record import Consent, Progress, TakeRecord
from loopwright.errors import LoopError, Waiting, require
from loopwright.formats.text import escape_invalid_utf8, join_truncated
from loopwright.git.checkout_update import UNCHANGED
from loopwright.store.runs import RunLog
from loopwright.views import delivery
from loopwright.workspace.config import Halted


class Uncommitted(Waiting):
    pass


_CONSENTS: dict[type, Consent] = {
    NeedsMending: "mend",
    Uncommitted: "include",
    Unclaimed: "abandon",
    Unverified: "unverified",
}


class Taker:
    def __init__(self, project: Project, log: RunLog, progress: Progress) -> None:
        self._project = project
        self._log = log
        self._record = TakeRecord(log.folder)
        self._progress = progress
        self._form = progress.form

    def take(self) -> None:
        progress = self._progress
        try:
            progress.text = self._carry_out()
            progress.outcome = "done"
        except Halted:
            progress.text = f"It is called off. {UNCHANGED}"
            progress.outcome = "refused"
        except (LoopError, OSError) as error:
            progress.text = str(error)
            progress.outcome = "refused"
            progress.needs = _CONSENTS.get(type(error), "")
        progress.text = escape_invalid_utf8(progress.text)
        progress.head = self._log.state.result
        self._record.write(progress)

    def _carry_out(self) -> str:
        log = self._log
        if log.state.passed and log.lease.take(EXIT_PATIENCE):  # its supervisor may be leaving
            log.lease.release()
        require(
            self._form.head == log.refresh().result,
            "the work has changed since this page showed it.",
            "Review it again.",
        )
        match self._form.do:
            case "apply":
                applied = apply(self._project, log, self._tell, unverified=self._form.unverified)
                return "\n".join(delivery.applied_lines(log.state.name, *applied))
            case "pr":
                pull, is_new = publish(self._project, log, "", self._confirm)
                return delivery.published_text(pull.url, is_new=is_new)
            case "clean":
                warnings = delivery.variable_warnings(variables_left(self._project, log))
                left = clean(self._project, log, abandon=self._form.abandon)
                return "\n".join([*delivery.cleaned_lines(log.state.name, left), *warnings])
            case _:
                return self._merge()

    def _merge(self) -> str:
        form = self._form
        branch = self._project.repo.branch()
        cause = f"the checkout is now on {branch or 'no branch'}, and not on {form.branch}."
        require(branch == form.branch, cause, UNCHANGED)
        # A browser may end a form's lines with CRLF.
        message = form.message and form.message.replace("\r\n", "\n")
        wishes = Wishes(True, message) if form.do == "squash" else Wishes()
        halted = nullcontext(self._record.stop_sign.exists)
        try:
            merged = merge_run(
                self._project, self._log, self._confirm, self._tell, lambda: halted, wishes
            )
        except NeedsMending as need:
            if not form.mend:
                raise
            add_mend(self._project, self._log, need)
            resume_from_afar(self._project, self._log)
            return (
                "A builder is mending the merge. Once that has passed, review it and merge again."
            )
        return delivery.merged_text(self._log.state.name, *merged)

    def _confirm(self, verb: str, paths: list[str]) -> None:
        if not self._form.include:
            names = join_truncated(paths, 20)
            raise Uncommitted(
                f"this would also {verb} what was uncommitted when the run began: {names}."
            )

    def _tell(self, step: str) -> None:
        self._progress.steps.append(escape_invalid_utf8(step))
        self._record.write(self._progress)


def main() -> None:
    """Do what the run's record asks for. We inherit its lease."""
    name, lease = sys.argv[1:]
    project = Project.at(Path.cwd())
    log = project.store.open(name)
    record = TakeRecord(log.folder)
    record.lease.inherit(int(lease))
    if progress := record.read():
        Taker(project, log, progress).take()


if __name__ == "__main__":
    main()
