"""GitLab, hosted or self-managed, through `glab`."""

from functools import cached_property
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct

from loopwright.connect.forge.api import Api, Cli, Down
from loopwright.connect.forge.base import (
    Author,
    Comment,
    Forge,
    Issue,
    Job,
    Outcome,
    ProjectSettings,
    Pull,
    Warn,
    could_not_read,
)
from loopwright.errors import LoopError

_GLAB = Cli("glab", "GITLAB_HOST", "glab auth login --hostname {host}")
_DEVELOPER = 30  # the lowest role that may push
_OUTCOMES = {
    "success": Outcome.PASSED,
    "skipped": Outcome.PASSED,
    "failed": Outcome.FAILED,
    "canceled": Outcome.CANCELLED,
}


class _Id(Struct):
    id: int


class _Project(Struct):
    default_branch: str
    ci_config_path: str | None = None


class _Member(Struct):
    access_level: int


class _Commit(Struct):
    parent_ids: tuple[str, ...] = ()


class _Issue(Struct):
    iid: int
    title: str
    web_url: str
    description: str | None = None
    labels: tuple[str, ...] = ()

    def as_issue(self) -> Issue:
        return Issue(self.iid, self.title, self.description or "", self.web_url)


class _Pipeline(_Id):
    project_id: int | None = None
    status: str | None = None
    yaml_errors: str | None = None
    sha: str | None = None
    ref: str | None = None


class _MergeRequest(Struct):
    iid: int
    web_url: str
    source_branch: str
    sha: str | None = None
    source_project_id: int | None = None
    head_pipeline: _Pipeline | None = None
    state: str = "opened"
    target_branch: str = ""

    def as_pull(self) -> Pull:
        pull = Pull(self.iid, self.web_url, self.sha or "", target=self.target_branch)
        if self.state == "merged":
            return pull._replace(state="merged")
        return pull._replace(state="closed") if self.state == "closed" else pull


class _Job(_Id):
    """A job, or a bridge: a job that starts another pipeline."""

    name: str
    status: str
    allow_failure: bool | None = None
    failure_reason: str | None = None
    downstream_pipeline: _Pipeline | None = None

    def as_job(self, log_address: str = "") -> Job:
        reason = self.failure_reason or ""
        outcome = _OUTCOMES.get(self.status, Outcome.PENDING)
        if self.allow_failure:
            outcome = Outcome.PASSED
        elif outcome is Outcome.FAILED and "timeout" in reason:
            outcome = Outcome.TIMED_OUT
        return Job(f"job-{self.id}", self.name, outcome, reason.replace("_", " "), log_address)


class _User(Struct, frozen=True):
    id: int | None = None
    username: str | None = None
    bot: bool | None = None


class _Position(Struct):
    new_path: str | None = None
    new_line: int | None = None
    old_line: int | None = None


class _Note(_Id):
    body: str
    system: bool | None = None
    resolved: bool | None = None
    author: _User | None = None
    position: _Position | None = None


class GitLab(Forge):
    kind = "gitlab"

    def _api_with(self, login: str, folder: Path) -> Api:
        env = {} if login == self.host else {"GITLAB_API_HOST": self.host}
        return Api(_GLAB, login, folder, env)

    def issue(self, number: int) -> Issue:
        return self._api.get(f"{_project(self.path)}/issues/{number}", _Issue).as_issue()

    def labelled(self, label: str) -> list[Issue]:
        asked = f"state=opened&labels={quote(label, safe='')}&sort=asc"
        found = self._api.items(f"{_project(self.path)}/issues?{asked}", list[_Issue])
        # GitLab takes `any` and `none` for wildcards, which would queue every issue.
        wanted = {name.strip().casefold() for name in label.split(",")}
        return [one.as_issue() for one in found if wanted <= set(map(str.casefold, one.labels))]

    def settings(self) -> ProjectSettings:
        found = self._api.get(_project(self.path), _Project)
        return ProjectSettings(found.default_branch, found.ci_config_path or "")

    def pulls_from(self, branch: str, *, only_open: bool = False) -> list[Pull]:
        """Anyone's fork may have a branch of the same name."""
        ours = (self._fork_id, branch)
        state = "opened" if only_open else "all"
        asked = f"merge_requests?state={state}&source_branch={quote(branch, safe='')}"
        found = self._api.items(f"{_project(self.path)}/{asked}", list[_MergeRequest])
        return [m.as_pull() for m in found if (m.source_project_id, m.source_branch) == ours]

    def pull(self, number: int) -> Pull:
        address = f"{_project(self.path)}/merge_requests/{number}"
        return self._api.get(address, _MergeRequest).as_pull()

    def publish(self, known: Pull | None, branch: str, target: str, title: str, body: str) -> Pull:
        project = _project(self.path)
        fields: dict[str, object] = {"description": body}
        if known:
            return self._api.send("PUT", self._address(known), _MergeRequest, fields).as_pull()
        base = target or self.settings().default_branch
        fields |= {"title": title, "source_branch": branch, "target_branch": base}
        if self.fork != self.path:
            fields["target_project_id"] = self._api.get(project, _Id).id
        address = f"{_project(self.fork)}/merge_requests"
        return self._api.send("POST", address, _MergeRequest, fields).as_pull()

    def jobs(self, pull: Pull, warn: Warn) -> list[Job]:
        pipeline = self._api.get(self._address(pull), _MergeRequest).head_pipeline
        if pipeline is None or not self._tests(pipeline, pull.head):
            return []
        return self._all_jobs_of(pipeline, warn)

    def jobs_on(self, commit: str, warn: Warn) -> list[Job]:
        found = self._api.get(f"{_project(self.path)}/pipelines?sha={commit}", list[_Pipeline])
        return self._all_jobs_of(max(found, key=lambda one: one.id), warn) if found else []

    def log(self, job: Job) -> str:
        return self._api.text(job.log_address)

    def comments(self, pull: Pull, warn: Warn) -> list[Comment]:
        authors: dict[_User, Author] = {}
        comments = []
        for note in self._api.items(f"{self._address(pull)}/notes?sort=asc", list[_Note]):
            if note.system:
                continue
            user = note.author or _User()
            if user not in authors:
                authors[user] = Author(user.username or "", self._is_bot(user, warn), user.id)
            place = note.position or _Position()
            comment = Comment(
                f"note-{note.id}",
                authors[user],
                note.body,
                place.new_path or "",
                place.new_line or place.old_line,
                is_resolved=bool(note.resolved),
            )
            comments.append(comment)
        return comments

    @cached_property
    def _fork_id(self) -> int:
        return self._api.get(_project(self.fork), _Id).id

    def _has_write_access(self, author: Author) -> bool:
        if author.id is None:
            return False
        address = f"{_project(self.path)}/members/all/{author.id}"
        return self._api.get(address, _Member).access_level >= _DEVELOPER

    def _tests(self, pipeline: _Pipeline, commit: str) -> bool:
        """Return whether it runs on the commit, or on a merge of it with the target.

        After a push, a merge request names the earlier commit's pipeline until it has a new one.
        """
        if not commit or pipeline.sha in (None, commit):
            return True
        if not (pipeline.ref or "").endswith(("/merge", "/train")):
            return False
        project = _project(str(pipeline.project_id or self.path))
        merge = self._api.get(f"{project}/repository/commits/{pipeline.sha}", _Commit)
        return commit in merge.parent_ids

    def _all_jobs_of(self, pipeline: _Pipeline, warn: Warn) -> list[Job]:
        """Return its jobs, and the pipeline itself where they do not account for its status."""
        key = f"pipeline-{pipeline.id}"
        if pipeline.yaml_errors:
            return [Job(key, "the pipeline's definition", Outcome.FAILED, pipeline.yaml_errors)]
        if pipeline.status == "skipped":
            return []
        jobs = self._jobs_of(pipeline, warn)
        outcome = _OUTCOMES.get(pipeline.status or "success", Outcome.PENDING)
        if outcome is not Outcome.PASSED and all(job.outcome is Outcome.PASSED for job in jobs):
            jobs.append(Job(key, "the pipeline", outcome))
        return jobs

    def _jobs_of(self, pipeline: _Pipeline, warn: Warn) -> list[Job]:
        project = _project(str(pipeline.project_id or self.path))  # a fork may run its own
        address = f"{project}/pipelines/{pipeline.id}"
        found = self._api.items(f"{address}/jobs", list[_Job])
        jobs = [job.as_job(f"{project}/jobs/{job.id}/trace") for job in found]
        if pipeline.status == "success":
            return jobs
        try:
            for bridge in self._api.items(f"{address}/bridges", list[_Job]):
                jobs.extend(self._jobs_behind(bridge, warn))
        except Down:
            raise
        except LoopError as error:  # another project's may be private
            warn(could_not_read("a downstream pipeline", error))
        return jobs

    def _jobs_behind(self, bridge: _Job, warn: Warn) -> list[Job]:
        job = bridge.as_job()
        if job.outcome is Outcome.PASSED or bridge.downstream_pipeline is None:
            return [job]
        return self._jobs_of(bridge.downstream_pipeline, warn) or [job]

    def _is_bot(self, user: _User, warn: Warn) -> bool:
        """A note leaves this out, and the author's profile has it."""
        if user.bot is not None or user.id is None:
            return bool(user.bot)
        try:
            return bool(self._api.get(f"users/{user.id}", _User).bot)
        except LoopError as error:
            warn(could_not_read("whether an author is a bot", error))
            return False

    def _address(self, pull: Pull) -> str:
        return f"{_project(self.path)}/merge_requests/{pull.number}"


def _project(path: str) -> str:
    return f"projects/{quote(path, safe='')}"
