"""The ways in which a run's work can be taken just now, and what came of the last."""

from msgspec.structs import asdict

from loopwright.app.next_steps import takes_a_pull_request
from loopwright.board.take_record import TakeRecord
from loopwright.core.commit_messages import squash_message
from loopwright.core.state import Run
from loopwright.git.repo import Repo

_DOING = {
    "merge": "Merging",
    "squash": "Squashing",
    "apply": "Applying the work",
    "pr": "Pushing, and opening the pull request",
    "clean": "Cleaning",
}
_CONSENTS = {
    "mend": "Have a builder mend it",
    "include": "Include those files",
    "abandon": "Throw the work away",
    "unverified": "Apply it unverified",
}


class Take:
    def __init__(self, run: Run, repo: Repo, record: TakeRecord) -> None:
        self._run = run
        self.branch = repo.branch()
        last = record.read()
        self._tried = last
        self.is_running = bool(last and last.outcome == "running")
        # What was said of earlier work is no news of this.
        self.last = last if self.is_running or (last and last.head == run.result) else None
        has_a_branch = not (run.settings.in_place or run.delivery.cleaned)
        self.can_merge = has_a_branch and run.passed and not run.delivery.merged
        self.can_publish = self.can_merge and takes_a_pull_request(repo)
        self.can_apply = has_a_branch and not run.is_taken

    @property
    def doing(self) -> str:
        return _DOING[self.last.form.do] if self.last else ""

    @property
    def message(self) -> str:
        """The squash's message: the person's own, if their last try did not merge."""
        tried = self._tried
        if tried and tried.form.message and (tried.outcome != "done" or tried.form.mend):
            return tried.form.message
        return squash_message(self._run)

    @property
    def consent_label(self) -> str:
        return _CONSENTS.get(self.last.needs, "") if self.last else ""

    @property
    def with_consent(self) -> dict[str, object]:
        """The fields of the last form, with what it lacked."""
        assert self.last
        fields = {**asdict(self.last.form), self.last.needs: True}
        return {name: "true" if value is True else value for name, value in fields.items() if value}
