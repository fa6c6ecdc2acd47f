"""GitHub and GitHub Enterprise, through `gh`."""

from collections.abc import Iterator
from pathlib import Path
from urllib.parse import quote

from msgspec import Struct, field

from loopwright.connect.forge.api import Api, Cli, Down, token_of_gh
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
from loopwright.errors import LoopError, Refused

_GH = Cli("gh", "GH_HOST", "GH_HOST={host} gh auth login --with-token")
# Any other word, such as "action_required" or one that is new to us, is no end yet.
_OUTCOMES: dict[str | None, Outcome] = {
    "success": Outcome.PASSED,
    "neutral": Outcome.PASSED,
    "skipped": Outcome.PASSED,
    "failure": Outcome.FAILED,
    "error": Outcome.FAILED,
    "startup_failure": Outcome.FAILED,
    "timed_out": Outcome.TIMED_OUT,
    "cancelled": Outcome.CANCELLED,
}
# The REST API does not say which threads are resolved.
_THREADS = """query($owner: String!, $name: String!, $number: Int!, $endCursor: String) {
  repository(owner: $owner, name: $name) {
    pullRequest(number: $number) {
      reviewThreads(first: 100, after: $endCursor) {
        nodes { isResolved comments(first: 100) { nodes { databaseId } } }
        pageInfo { hasNextPage endCursor }
      }
    }
  }
}"""


class _Repo(Struct):
    default_branch: str


class _Issue(Struct):
    number: int
    title: str
    html_url: str
    body: str | None = None
    pull_request: object = None

    def as_issue(self) -> Issue:
        return Issue(self.number, self.title, self.body or "", self.html_url)


class _Head(Struct):
    ref: str
    sha: str


class _Base(Struct):
    ref: str = ""


class _Pull(Struct):
    number: int
    html_url: str
    head: _Head
    base: _Base = field(default_factory=_Base)
    state: str = "open"
    merged: bool = False
    merged_at: str | None = None  # all that a list says of it

    def as_pull(self) -> Pull:
        pull = Pull(self.number, self.html_url, self.head.sha, target=self.base.ref)
        if self.merged or self.merged_at:
            return pull._replace(state="merged")
        return pull._replace(state="closed") if self.state == "closed" else pull


class _Permission(Struct):
    permission: str


class _Workflow(Struct):
    id: int
    name: str | None = None
    conclusion: str | None = None


class _Workflows(Struct):
    workflow_runs: list[_Workflow]


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None
    annotations_count: int | None = None


class _App(Struct):
    slug: str | None = None


class _CheckRun(Struct):
    id: int
    name: str
    conclusion: str | None = None
    output: _Output | None = None
    app: _App | None = None


class _CheckRuns(Struct):
    check_runs: list[_CheckRun]


class _Annotation(Struct):
    annotation_level: str | None = None
    message: str | None = None


class _Status(Struct):
    id: int
    state: str
    context: str
    description: str | None = None


class _Statuses(Struct):
    statuses: list[_Status]


class _User(Struct):
    login: str | None = None
    type: str | None = None


class _Comment(Struct):
    """A review, a comment on a line, or one in the conversation."""

    id: int
    body: str | None = None
    state: str | None = None
    user: _User | None = None
    path: str | None = None
    line: int | None = None
    original_line: int | None = None
    in_reply_to_id: int | None = None
    author_association: str | None = None

    def as_comment(self, kind: str) -> Comment:
        user = self.user or _User()
        is_owner = self.author_association == "OWNER"
        return Comment(
            f"{kind}/{self.id}",
            Author(user.login or "", is_bot=user.type == "Bot", is_owner=is_owner),
            self.body or "",
            self.path or "",
            self.line or self.original_line,
            requests_changes=self.state == "CHANGES_REQUESTED",
        )


class _ThreadComment(Struct, rename="camel"):
    database_id: int | None = None


class _ThreadComments(Struct):
    nodes: list[_ThreadComment]


class _Thread(Struct, rename="camel"):
    is_resolved: bool
    comments: _ThreadComments


class _Threads(Struct):
    nodes: list[_Thread]


class _PullWithThreads(Struct):
    threads: _Threads = field(name="reviewThreads")


class _RepoWithPull(Struct):
    pull: _PullWithThreads = field(name="pullRequest")


class _Data(Struct):
    repository: _RepoWithPull


class _ThreadsPage(Struct):
    data: _Data


class GitHub(Forge):
    kind = "github"

    def _api_with(self, login: str, folder: Path) -> Api:
        # gh 2.93 looks for a login under the host with its port, and gh 2.102 without it.
        token = token_of_gh(login, folder) if ":" in self.host else ""
        return Api(_GH, self.host, folder, {"GH_ENTERPRISE_TOKEN": token} if token else {})

    @property
    def _repo(self) -> str:
        return f"repos/{self.path}"

    def issue(self, number: int) -> Issue:
        return self._api.get(f"{self._repo}/issues/{number}", _Issue).as_issue()

    def labelled(self, label: str) -> list[Issue]:
        asked = f"state=open&labels={quote(label, safe='')}&direction=asc"
        found = self._api.items(f"{self._repo}/issues?{asked}", list[_Issue])
        # GitHub lists pull requests as issues.
        return [issue.as_issue() for issue in found if issue.pull_request is None]

    def settings(self) -> ProjectSettings:
        return ProjectSettings(self._api.get(self._repo, _Repo).default_branch)

    def pulls_from(self, branch: str, *, only_open: bool = False) -> list[Pull]:
        head = quote(self._head(branch), safe="")
        state = "open" if only_open else "all"
        pulls = self._api.items(f"{self._repo}/pulls?state={state}&head={head}", list[_Pull])
        return [pull.as_pull() for pull in pulls if pull.head.ref == branch]

    def pull(self, number: int) -> Pull:
        return self._api.get(f"{self._repo}/pulls/{number}", _Pull).as_pull()

    def publish(self, known: Pull | None, branch: str, target: str, title: str, body: str) -> Pull:
        pulls = f"{self._repo}/pulls"
        if known:
            updated = self._api.send("PATCH", f"{pulls}/{known.number}", _Pull, {"body": body})
            return updated.as_pull()
        base = target or self.settings().default_branch
        head = branch if self.fork == self.path else self._head(branch)
        fields = {"title": title, "body": body, "head": head, "base": base}
        return self._api.send("POST", pulls, _Pull, fields).as_pull()

    def jobs(self, pull: Pull, warn: Warn) -> list[Job]:
        return self.jobs_on(pull.head, warn)

    def jobs_on(self, commit: str, warn: Warn) -> list[Job]:
        # First, or a workflow could end between the two questions with a job that we never saw.
        workflows = self._workflows_without_jobs(commit, warn)
        address = f"{self._repo}/commits/{commit}"
        pages = self._api.pages(f"{address}/check-runs", _CheckRuns)
        runs = [run for page in pages for run in page.check_runs]
        jobs = [self._job(run, warn) for run in runs if not _is_superseded(run, runs)]
        for page in self._api.pages(f"{address}/status", _Statuses):
            jobs.extend(map(_job_of_status, page.statuses))
        return jobs + workflows

    def log(self, job: Job) -> str:
        # Without it, gh 2.97 and later print no log that has colour.
        return self._api.text_with_newer_flag(job.log_address, "--allow-escape-sequences")

    def comments(self, pull: Pull, warn: Warn) -> list[Comment]:
        conversation = f"issues/{pull.number}/comments"
        return [
            *self._reviews(pull),
            *self._line_comments(pull, warn),
            *(said.as_comment(conversation) for said in self._list(conversation)),
        ]

    def _has_write_access(self, author: Author) -> bool:
        if not author.name:  # the account was deleted
            return False
        address = f"{self._repo}/collaborators/{quote(author.name, safe='')}/permission"
        return self._api.get(address, _Permission).permission in ("admin", "maintain", "write")

    def _workflows_without_jobs(self, commit: str, warn: Warn) -> list[Job]:
        """Return those that cannot start or are not over. A job shows only once its turn comes."""
        try:
            pages = self._api.pages(f"{self._repo}/actions/runs?head_sha={commit}", _Workflows)
        except Refused:  # this server has no Actions
            return []
        except Down:
            raise
        except LoopError as error:
            warn(could_not_read("which workflows are under way", error))
            return []
        return [
            Job(f"workflow-{one.id}", one.name or "a workflow", _outcome(one.conclusion))
            for page in pages
            for one in page.workflow_runs
            if one.conclusion in (None, "action_required", "startup_failure")
        ]

    def _job(self, run: _CheckRun, warn: Warn) -> Job:
        outcome = _outcome(run.conclusion)
        output = run.output or _Output()
        said = [output.title, output.summary, output.text]
        if outcome is Outcome.CANCELLED and output.annotations_count:
            said.extend(self._why_cancelled(run, warn))
        # Other apps keep their logs to themselves.
        has_log = run.app is None or run.app.slug == "github-actions"
        log = f"{self._repo}/actions/jobs/{run.id}/logs" if has_log else ""
        return Job(f"job-{run.id}", run.name, outcome, "\n".join(filter(None, said)), log)

    def _why_cancelled(self, run: _CheckRun, warn: Warn) -> list[str | None]:
        """Actions cancels a job that runs out of time, and says so only in an annotation."""
        address = f"{self._repo}/check-runs/{run.id}/annotations"
        try:
            notes = self._api.items(address, list[_Annotation])
        except LoopError as error:
            warn(could_not_read("why a job was cancelled", error))
            return []
        return [note.message for note in notes if note.annotation_level == "failure"]

    def _reviews(self, pull: Pull) -> Iterator[Comment]:
        """Yield the submitted reviews. An approval resolves its author's earlier ones."""
        kind = f"pulls/{pull.number}/reviews"
        reviews = self._list(kind)
        for index, review in enumerate(reviews):
            if review.state == "PENDING":
                continue
            theirs = (later for later in reviews[index:] if later.user == review.user)
            is_approved = any(later.state == "APPROVED" for later in theirs)
            is_resolved = is_approved or review.state == "DISMISSED"
            yield review.as_comment(kind)._replace(is_resolved=is_resolved)

    def _line_comments(self, pull: Pull, warn: Warn) -> Iterator[Comment]:
        kind = f"pulls/{pull.number}/comments"
        found = self._list(kind)
        if not found:
            return
        resolved = self._resolved_comments(pull, warn)
        bodies = {said.id: said.body for said in found}
        for said in found:
            comment = said.as_comment(kind)._replace(is_resolved=said.id in resolved)
            if first := said.in_reply_to_id:
                comment = comment._replace(
                    is_resolved=comment.is_resolved or first in resolved,
                    replies_to=bodies.get(first) or "A deleted comment.",
                )
            yield comment

    def _resolved_comments(self, pull: Pull, warn: Warn) -> set[int | None]:
        owner, _, name = self.path.partition("/")
        flags = ["--field", f"number={pull.number}"]
        for text in (f"query={_THREADS}", f"owner={owner}", f"name={name}"):
            flags += ["--raw-field", text]
        try:
            pages = self._api.pages("graphql", _ThreadsPage, *flags)
        except Down:
            raise
        except LoopError as error:
            warn(could_not_read("which threads are resolved, so all count as open", error))
            return set()
        threads = (one for page in pages for one in page.data.repository.pull.threads.nodes)
        resolved = (thread for thread in threads if thread.is_resolved)
        return {said.database_id for thread in resolved for said in thread.comments.nodes}

    def _list(self, kind: str) -> list[_Comment]:
        return self._api.items(f"{self._repo}/{kind}", list[_Comment])

    def _head(self, branch: str) -> str:
        return f"{self.fork.partition('/')[0]}:{branch}"


def _outcome(conclusion: str | None) -> Outcome:
    return _OUTCOMES.get(conclusion, Outcome.PENDING)


def _is_superseded(run: _CheckRun, runs: list[_CheckRun]) -> bool:
    """Return whether the job was cancelled to make way for a later one of the same name."""
    if run.conclusion != "cancelled":
        return False
    return any(other.name == run.name and other.id > run.id for other in runs)


def _job_of_status(status: _Status) -> Job:
    outcome = _outcome(status.state)
    return Job(f"status-{status.id}", status.context, outcome, status.description or "")
