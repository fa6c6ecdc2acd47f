"""GitHub and GitLab, through their own CLIs, which hold the person's login."""

import json
import os
import re
import shutil
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import ClassVar, NamedTuple, TypeVar
from urllib.parse import quote

import msgspec
from msgspec import Struct

from loopwright.errors import LoopError, Refused, Unready
from loopwright.formats.text import indent, last_lines, one_line
from loopwright.process.call import call

T = TypeVar("T")
PATIENCE = 120
_ADDRESS = re.compile(
    r"(?:(?P<scheme>https?|ssh|git)://|(?=[^/]*:(?!//)))(?:[^/]+@)?(?P<host>\w[\w.-]*)"
    r"(?(scheme)(?::\d+)?/+|:/*)(?P<path>[\w.~-]+/[\w.~/-]+?)(?:\.git)?/?"
)
# The forges' other names for themselves, which their APIs do not answer to.
_SAME = {
    "www.github.com": "github.com",
    "ssh.github.com": "github.com",
    "www.gitlab.com": "gitlab.com",
    "altssh.gitlab.com": "gitlab.com",
}
_QUIET = {
    "NO_COLOR": "1",
    "GH_PROMPT_DISABLED": "1",
    "GH_NO_UPDATE_NOTIFIER": "1",
    "GLAB_CHECK_UPDATE": "false",
}


class Issue(NamedTuple):
    number: int
    title: str
    body: str
    url: str


class Pull(NamedTuple):
    number: int
    url: str


class Remark(NamedTuple):
    """A failed job or a review comment. Its key is the same each time that it is read."""

    key: str
    text: str


class Forge(ABC):
    program: ClassVar[str]

    def __init__(self, host: str, path: str, folder: Path) -> None:
        self.host = host
        self.path = path
        self._folder = folder
        # The project that holds our branch.
        self.fork = path

    @abstractmethod
    def issue(self, number: int) -> Issue: ...

    @abstractmethod
    def open_pull(self, branch: str) -> Pull | None: ...

    @abstractmethod
    def publish(self, known: Pull | None, branch: str, target: str, title: str, body: str) -> Pull:
        """An update leaves the title alone, as a person may have changed it."""

    @abstractmethod
    def remarks(self, pull: Pull) -> Iterator[Remark]: ...

    def _get(self, address: str, kind: type[T]) -> T:
        return self._documents(self._api(address), kind)[0]

    def _pages(self, address: str, kind: type[T]) -> list[T]:
        return self._documents(self._api(address, "--paginate"), kind)

    def _items(self, address: str, kind: type[list[T]]) -> list[T]:
        return [item for page in self._pages(address, kind) for item in page]

    def _send(self, method: str, address: str, kind: type[T], fields: Mapping[str, object]) -> T:
        flags = ("--method", method, "--header", "Content-Type: application/json", "--input", "-")
        reply = self._api(address, *flags, stdin=json.dumps(fields).encode())
        return self._documents(reply, kind)[0]

    def _log_of(self, address: str) -> str:
        with suppress(LoopError):  # logs expire
            return last_lines(self._api(address), 60, 6000)
        return ""

    def _api(self, address: str, *flags: str, stdin: bytes = b"") -> str:
        login = f"{self.program} auth login --hostname {self.host}"
        if not shutil.which(self.program):
            raise Unready(f"{self.program} is not on PATH.", f"Install it, and run `{login}`.")
        argv = [self.program, "api", "--hostname", self.host, *flags, address]
        reply = call(argv, self._folder, os.environ | _QUIET, stdin=stdin, timeout=PATIENCE)
        if not reply.code:
            return reply.out.decode(errors="replace")
        said = last_lines((reply.out[-1000:] + b"\n" + reply.err).decode(errors="replace"), 10)
        # Not a number in an address, as that of issue 401.
        codes = set(re.findall(r"(?<![\w/=:.-])4\d\d\b", said))
        if "401" in codes or re.search(r"auth login|[Uu]nauthenticated", said):
            cause = f"{self.program} is not logged in to {self.host}:\n{indent(said)}"
            raise Unready(cause, f"Run `{login}`.")
        kind = Refused if codes & {"404", "410", "422"} else Unready
        cause = f"`{self.program} api {address}` failed:\n{indent(said)}"
        raise kind(cause, "Mend that and try again.")

    def _documents(self, text: str, kind: type[T]) -> list[T]:
        """The CLIs print the pages one after another."""
        found: list[T] = []
        rest = text.strip()
        try:
            while rest or not found:
                document, end = json.JSONDecoder().raw_decode(rest)
                found.append(msgspec.convert(document, kind))
                rest = rest[end:].lstrip()
        except (ValueError, RecursionError, msgspec.ValidationError) as error:
            cause = f"{self.host} gave an answer that `loop` cannot read: {one_line(str(error))}"
            raise Unready(cause, f"It began: {one_line(text)}") from error
        return found


class _Repo(Struct):
    default_branch: str


class _Id(Struct):
    id: int


class _User(Struct):
    login: str | None = None
    username: str | None = None


class _HubIssue(Struct):
    title: str
    html_url: str
    body: str | None = None


class _Head(Struct):
    ref: str
    sha: str


class _HubPull(Struct):
    number: int
    html_url: str
    head: _Head


class _Output(Struct):
    title: str | None = None
    summary: str | None = None
    text: str | None = None


class _CheckRun(_Id):
    name: str
    conclusion: str | None = None
    output: _Output | None = None


class _CheckRuns(Struct):
    check_runs: list[_CheckRun]


class _Status(_Id):
    state: str
    context: str
    description: str | None = None


class _Statuses(Struct):
    statuses: list[_Status]


class _Comment(_Id):
    body: str | None = None
    state: str | None = None
    user: _User | None = None
    path: str | None = None
    line: int | None = None


class GitHub(Forge):
    program = "gh"

    def issue(self, number: int) -> Issue:
        found = self._get(f"repos/{self.path}/issues/{number}", _HubIssue)
        return Issue(number, found.title, found.body or "", found.html_url)

    def open_pull(self, branch: str) -> Pull | None:
        head = quote(self._head(branch), safe="")
        pulls = self._items(f"repos/{self.path}/pulls?state=open&head={head}", list[_HubPull])
        return next((Pull(p.number, p.html_url) for p in pulls if p.head.ref == branch), None)

    def publish(self, known: Pull | None, branch: str, target: str, title: str, body: str) -> Pull:
        pulls = f"repos/{self.path}/pulls"
        if known:
            self._send("PATCH", f"{pulls}/{known.number}", _HubPull, {"body": body})
            return known
        base = target or self._get(f"repos/{self.path}", _Repo).default_branch
        head = branch if self.fork == self.path else self._head(branch)
        fields = {"title": title, "body": body, "head": head, "base": base}
        made = self._send("POST", pulls, _HubPull, fields)
        return Pull(made.number, made.html_url)

    def remarks(self, pull: Pull) -> Iterator[Remark]:
        repo = f"repos/{self.path}"
        n = pull.number
        yield from self._failures(repo, self._get(f"{repo}/pulls/{n}", _HubPull).head.sha)
        for kind in (f"pulls/{n}/reviews", f"pulls/{n}/comments", f"issues/{n}/comments"):
            for said in self._items(f"{repo}/{kind}", list[_Comment]):
                if said.body and said.state not in ("APPROVED", "PENDING", "DISMISSED"):
                    text = _comment((said.user or _User()).login, said.path, said.line, said.body)
                    yield Remark(f"{kind}/{said.id}", text)

    def _failures(self, repo: str, commit: str) -> Iterator[Remark]:
        for runs in self._pages(f"{repo}/commits/{commit}/check-runs", _CheckRuns):
            for job in (j for j in runs.check_runs if j.conclusion in ("failure", "timed_out")):
                out = job.output or _Output()
                log = f"{repo}/actions/jobs/{job.id}/logs"
                said = filter(None, (out.title, out.summary, out.text, self._log_of(log)))
                yield Remark(f"job-{job.id}", "\n".join([f"CI failed: {job.name}", *said]))
        for page in self._pages(f"{repo}/commits/{commit}/status", _Statuses):
            for status in (s for s in page.statuses if s.state in ("failure", "error")):
                told = f"CI failed: {status.context}\n{status.description or ''}"
                yield Remark(f"status-{status.id}", told)

    def _head(self, branch: str) -> str:
        return f"{self.fork.partition('/')[0]}:{branch}"


class _LabIssue(Struct):
    title: str
    web_url: str
    description: str | None = None


class _Pipeline(_Id):
    project_id: int | None = None


class _MergeRequest(Struct):
    iid: int
    web_url: str
    source_branch: str
    source_project_id: int | None = None
    head_pipeline: _Pipeline | None = None


class _Job(_Id):
    name: str
    status: str
    allow_failure: bool | None = None


class _Position(Struct):
    new_path: str | None = None
    new_line: int | None = None


class _Note(_Id):
    body: str
    system: bool | None = None
    resolved: bool | None = None
    author: _User | None = None
    position: _Position | None = None


class GitLab(Forge):
    program = "glab"

    def issue(self, number: int) -> Issue:
        found = self._get(f"{_project(self.path)}/issues/{number}", _LabIssue)
        return Issue(number, found.title, found.description or "", found.web_url)

    def open_pull(self, branch: str) -> Pull | None:
        """Anyone's fork may have a branch of the same name."""
        ours = (self._get(_project(self.fork), _Id).id, branch)
        asked = f"merge_requests?state=opened&source_branch={quote(branch, safe='')}"
        for found in self._items(f"{_project(self.path)}/{asked}", list[_MergeRequest]):
            if (found.source_project_id, found.source_branch) == ours:
                return Pull(found.iid, found.web_url)
        return None

    def publish(self, known: Pull | None, branch: str, target: str, title: str, body: str) -> Pull:
        project = _project(self.path)
        fields: dict[str, object] = {"description": body}
        if known:
            self._send("PUT", f"{project}/merge_requests/{known.number}", _MergeRequest, fields)
            return known
        base = target or self._get(project, _Repo).default_branch
        fields |= {"title": title, "source_branch": branch, "target_branch": base}
        if self.fork != self.path:
            fields["target_project_id"] = self._get(project, _Id).id
        made = self._send("POST", f"{_project(self.fork)}/merge_requests", _MergeRequest, fields)
        return Pull(made.iid, made.web_url)

    def remarks(self, pull: Pull) -> Iterator[Remark]:
        address = f"{_project(self.path)}/merge_requests/{pull.number}"
        if pipeline := self._get(address, _MergeRequest).head_pipeline:
            yield from self._failures(pipeline)
        for note in self._items(f"{address}/notes?sort=asc", list[_Note]):
            if not note.system and not note.resolved:
                place = note.position or _Position()
                who = (note.author or _User()).username
                text = _comment(who, place.new_path, place.new_line, note.body)
                yield Remark(f"note-{note.id}", text)

    def _failures(self, pipeline: _Pipeline) -> Iterator[Remark]:
        project = _project(str(pipeline.project_id or self.path))  # a fork may run its own
        for job in self._items(f"{project}/pipelines/{pipeline.id}/jobs", list[_Job]):
            if job.status == "failed" and not job.allow_failure:
                log = self._log_of(f"{project}/jobs/{job.id}/trace")
                yield Remark(f"job-{job.id}", f"CI failed: {job.name}\n{log}")


def _project(path: str) -> str:
    return f"projects/{quote(path, safe='')}"


def _comment(who: str | None, path: str | None, line: int | None, body: str) -> str:
    where = (f" on {path}" if path else "") + (f":{line}" if line else "")
    return f"{who or 'Someone'} commented{where}:\n{body}"


def forge_at(url: str, folder: Path, kind: str = "") -> Forge:
    """Return the forge that hosts a project.

    For a remote's address, or a project's page. `kind` settles a host whose name does not.
    """
    if not (parts := _ADDRESS.fullmatch(url)):
        shown = one_line(re.sub(r"(?<=://).*@", "", url))  # it may hold a token
        raise Refused(f"{shown} is on neither GitHub nor GitLab.", "See `git remote -v`.")
    host = parts["host"].lower()
    host = _SAME.get(host, host)
    is_gitlab = "gitlab" in host or host == os.environ.get("GITLAB_HOST", "").rpartition("/")[2]
    forge = GitLab if kind == "gitlab" or (not kind and is_gitlab) else GitHub
    return forge(host, parts["path"], folder)
