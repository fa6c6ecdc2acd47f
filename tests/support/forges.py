"""As much of GitHub's and GitLab's APIs as `loop` uses, for the real `gh` and `glab` to call."""

import json
import re
import shutil
import subprocess
import threading
from collections import defaultdict
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import parse_qsl, unquote, urlencode, urlsplit

from support.programs import forge_cli
from support.standin import stand_in

PAGE = 2
FIRST_ID = 1000
OPEN = ("open", "opened")
GIT = shutil.which("git")
ID, FORK_ID, GITLAB_FORK = 1, 2, "/api/v4/projects/me%2Fshop"
GLAB_CONFIG = """\
check_update: false
telemetry: false
hosts:
  gitlab.localhost:
    api_host: {address}
    api_protocol: http
    token: dummy
"""


class Job(NamedTuple):
    name: str
    log: str | int  # or the status with which it is refused
    end: str = "failed"


# GitHub's conclusion, then GitLab's status and reason.
ENDS = {
    "failed": ("failure", "failed", "script_failure"),
    "timed out": ("timed_out", "failed", "job_execution_timeout"),
    "cancelled": ("cancelled", "canceled", None),
    "running": (None, "running", None),
    "skipped": ("skipped", "skipped", None),
    "allowed to fail": ("neutral", "failed", "script_failure"),
    "passed": ("success", "success", None),
}


class Said(NamedTuple):
    text: str
    by: str = "reviewer"
    is_bot: bool = False
    is_on_a_line: bool = True
    is_resolved: bool = False
    reply_to: int | None = None
    is_system: bool = False


class Forge:
    """What a test sets, beside the lists that hold for every pull request:

    `labels[issue]` and `closed_issues`; `comments_on[branch]`; `readers`, who cannot write;
    `pulls[n]["state"]`, as "merged" or "closed"; `ci(commit)`, which gives that commit's jobs, or
    none while CI has not begun; and `before` and `after`, which get each request's method and
    path. A status from either is the answer.
    """

    def __init__(self, kind, bare):
        self.kind, self.bare = kind, bare
        self.host = f"{kind}.localhost"
        self.site = f"https://{self.host}/acme/shop"
        self.issues, self.pulls, self.comments, self.jobs = {}, [], [], []
        self.reviews, self.bridges, self.downstream_jobs = [], [], []
        self.labels, self.closed_issues, self.readers = {}, set(), set()
        self.comments_on = defaultdict(list)
        self.workflows, self.has_graphql = [], True
        self.refusal = self.oddity = self.ci = None
        self.before = self.after = lambda method, path: None
        # The ids of these are their places, from FIRST_ID.
        self._commits, self._runs, self._users = [], [], []
        self._logs, self._last_pipeline = {}, {}
        self._lock = threading.RLock()

    def git(self, *args):
        """Return what git says in the remote, or nothing if it fails."""
        argv = [GIT, "--git-dir", self.bare, *args]
        done = subprocess.run(argv, capture_output=True, text=True, check=False)
        return "" if done.returncode else done.stdout.strip()

    def outlive_a_kill(self):
        """Drop the locks of a push that was cut short, as a real forge does.

        This remote is a folder, so git's serving half is the pusher's child and dies with it.
        """
        for lock in self.bare.rglob("*.lock"):
            lock.unlink()

    def file(self, commit, path):
        return self.git("show", f"{commit}:{path}")

    def head(self, branch):
        return self.git("rev-parse", "--verify", f"refs/heads/{branch}")

    def branch(self, number):
        sent = self.pulls[number - 1]
        return (sent.get("head") or sent["source_branch"]).rpartition(":")[2]

    def body(self, n=-1):
        return self.pulls[n].get("body") or self.pulls[n]["description"]

    def handle(self, handler, body):
        address = urlsplit(handler.path)
        if self.refusal:
            return self._reply(self.refusal, {"message": f"{self.refusal} Refused"})
        if self.oddity is not None:
            return self._reply(200, self.oddity)
        sent = json.loads(body) if body else {}
        asked = dict(parse_qsl(address.query))
        path = re.sub(
            r"^(/api/v3)?/repos/acme/shop|^/api/v4/projects/acme%2Fshop", "", address.path
        )
        if (handler.command, path) == ("GET", GITLAB_FORK):
            return self._reply(200, {"id": FORK_ID})
        if path == f"{GITLAB_FORK}/merge_requests" and sent.get("target_project_id") == ID:
            path, sent = "/merge_requests", sent | {"source_project_id": FORK_ID}
        with self._lock:
            found = self.before(handler.command, path)
            found = found or self._route(handler.command, path, sent, asked)
            found = self.after(handler.command, path) or found
        if found is None:
            return self._reply(404, {"message": "404 Not Found"})
        if isinstance(found, int):
            return self._reply(found, {"message": f"{found} Refused"})
        key, items = found if isinstance(found, tuple) else ("", found)
        if not isinstance(items, list):
            return self._reply(200, items)
        page = int(asked.get("page", 1))
        shown, more = items[(page - 1) * PAGE :][:PAGE], {}
        if page * PAGE < len(items):
            query = urlencode(asked | {"page": page + 1})
            url = f"http://{handler.headers['Host']}{address.path}?{query}"
            more = {"Link": f'<{url}>; rel="next"'}
        return self._reply(200, {key: shown} if key else shown, more)

    def _reply(self, status, data, headers=()):
        if isinstance(data, str):
            return status, {"Content-Type": "text/plain"}, data.encode()
        return (
            status,
            {"Content-Type": "application/json", **dict(headers)},
            json.dumps(data).encode(),
        )

    def _route(self, method, path, sent, asked):
        """The answers carry both forges' names for a field."""
        match method, path.strip("/").split("/"):
            case "GET", [""]:
                return {"id": ID, "default_branch": "trunk"}
            case "GET", ["issues"]:
                return self._labelled(asked)
            case "GET", ["issues", number] if int(number) in self.issues:
                return self._issue(int(number))
            case "GET", ["pulls" | "merge_requests"]:
                return self._listed_pulls(asked)
            case "POST", ["pulls" | "merge_requests"] if not sent:  # its sender was killed
                return 400
            case "POST", ["pulls" | "merge_requests"]:
                self.pulls.append(sent)
                return self._pull(len(self.pulls))
            case _, ["pulls" | "merge_requests", number]:
                self.pulls[int(number) - 1] |= sent
                return self._pull(int(number))
            case "GET", ["merge_requests", number, "notes"]:
                return self._comments(number)
            case "GET", ["pulls", number, "comments"]:
                return [one for one in self._comments(number) if one["path"] and not one["system"]]
            case "GET", ["issues", number, "comments"]:
                return [one for one in self._comments(number) if not (one["path"] or one["system"])]
            case "GET", ["pulls", _, "reviews"]:
                return self.reviews
            case "GET", ["api", "v4", "users", n]:
                return {"id": int(n), "bot": self._users[int(n) - FIRST_ID][1]}
            case "GET", ["collaborators", name, "permission"]:
                return {"permission": "read" if unquote(name) in self.readers else "write"}
            case "GET", ["members", "all", n]:
                is_reader = self._users[int(n) - FIRST_ID][0] in self.readers
                return None if is_reader else {"access_level": 30}
            case "POST", ["graphql"] if self.has_graphql:
                return self._threads(sent["variables"])
            case "GET", parts:
                return self._route_ci(parts, asked)
        return None

    def _route_ci(self, parts, asked):
        match parts:
            case ["commits", commit, "check-runs"]:
                return "check_runs", self._jobs(commit)
            case ["commits", _, "status"]:
                return "statuses", []
            case ["actions", "runs"]:
                return "workflow_runs", self.workflows
            case ["check-runs", _, "annotations"]:
                return [{"annotation_level": "failure", "message": "It exceeded the maximum time"}]
            case ["repository", "commits", commit]:
                return {"parent_ids": self.git("rev-parse", f"{commit}^@").split()}
            case ["pipelines"]:
                return list(filter(None, [self._pipeline(asked["sha"])]))
            case ["pipelines", n, "bridges"]:
                return self.bridges if n == "1" else []
            case ["pipelines", "2", "jobs"]:
                return [_job(50 + n, job) for n, job in enumerate(self.downstream_jobs)]
            case ["pipelines", n, "jobs"]:
                return self._jobs(self._commits[int(n) - FIRST_ID] if self.ci else "")
            case ["actions", "jobs", n, "logs"] | ["jobs", n, "trace"]:
                if int(n) >= FIRST_ID:
                    return self._logs[int(n)]
                return (
                    self.downstream_jobs[int(n) - 50] if int(n) >= 50 else self.jobs[int(n)]
                ).log
        return None

    def _issue(self, number):
        title, text = self.issues[number]
        url = f"{self.site}/issues/{number}"
        return {
            "number": number,
            "iid": number,
            "title": title,
            "body": text,
            "description": text,
            "html_url": url,
            "web_url": url,
            "labels": self.labels.get(number, []),
        }

    def _labelled(self, asked):
        """Newest first. On GitHub, a labelled number that is no issue's is a pull request's."""
        found = []
        for number in sorted(self.labels, reverse=True):
            is_left_out = number in self.closed_issues and asked.get("state") in OPEN
            if is_left_out or asked["labels"] not in self.labels[number]:
                continue
            if number in self.issues:
                found.append(self._issue(number))
            elif self.kind == "github":
                found.append({"number": number, "title": "", "html_url": "", "pull_request": {}})
        return found

    def _listed_pulls(self, asked):
        branch = (asked.get("head") or asked["source_branch"]).rpartition(":")[2]
        numbers = range(len(self.pulls), 0, -1)
        pulls = [self._pull(n) for n in numbers if self.branch(n) == branch]
        return [one for one in pulls if one["state"] in OPEN or asked["state"] not in OPEN]

    def _pull(self, n):
        sent, url = self.pulls[n - 1], f"{self.site}/pull/{n}"
        branch = self.branch(n)
        head = self.head(branch) or "f" * 40
        target = sent.get("base") or sent.get("target_branch") or "trunk"
        state = sent.get("state", "opened")
        # As on GitLab, it is the earlier commit's until the new one has a pipeline.
        if self.kind == "gitlab" and (pipeline := self._pipeline(head)):
            self._last_pipeline[n] = pipeline
        if self.kind == "github":
            state = "open" if state == "opened" else "closed"
        return {
            "number": n,
            "html_url": url,
            "head": {"ref": branch, "sha": head},
            "base": {"ref": target},
            "state": state,
            "merged_at": "2020-01-01T00:00:00Z" if sent.get("state") == "merged" else None,
            "iid": n,
            "web_url": url,
            "sha": head,
            "source_branch": branch,
            "target_branch": target,
            "source_project_id": sent.get("source_project_id", ID),
            "head_pipeline": sent.get("pipeline") or self._last_pipeline.get(n),
        }

    def _pipeline(self, commit):
        if not self.ci:
            return {"id": 1, "sha": commit}
        if not (jobs := self._jobs(commit)):
            return None
        ends = {job["status"] for job in jobs if not job["allow_failure"]}
        status = next((end for end in ("running", "failed", "canceled") if end in ends), "success")
        return {"id": _id_in(self._commits, commit), "sha": commit, "status": status}

    def _jobs(self, commit):
        if not self.ci:
            jobs = [_job(90 + n, Job("fine", "", "passed")) for n in range(PAGE)]
            return jobs + [_job(n, job) for n, job in enumerate(self.jobs)]
        jobs = {_id_in(self._runs, (commit, job.name)): job for job in self.ci(commit) or ()}
        self._logs |= {n: job.log for n, job in jobs.items()}
        return [_job(n, job) for n, job in jobs.items()]

    def _said_on(self, number):
        own = self.comments_on[self.branch(int(number))]
        return [*enumerate(self.comments, 1), *enumerate(own, int(number) * FIRST_ID)]

    def _comments(self, number):
        return [
            _comment(n, said, _id_in(self._users, (said.by, said.is_bot)))
            for n, said in self._said_on(number)
        ]

    def _threads(self, asked):
        threads = [
            {"isResolved": said.is_resolved, "comments": {"nodes": [{"databaseId": n}]}}
            for n, said in self._said_on(asked["number"])
            if said.is_on_a_line and not said.reply_to
        ]
        start = int(asked.get("endCursor", 0))
        end = start + PAGE
        info = {"hasNextPage": end < len(threads), "endCursor": str(end)}
        page = {"nodes": threads[start:end], "pageInfo": info}
        return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}


def _id_in(known, item):
    if item not in known:
        known.append(item)
    return FIRST_ID + known.index(item)


def _job(n, job):
    conclusion, status, reason = ENDS[job.end]
    return {
        "id": n,
        "name": job.name,
        "conclusion": conclusion,
        "output": {"annotations_count": 1},
        "status": status,
        "failure_reason": reason,
        "allow_failure": job.end == "allowed to fail",
    }


def _comment(n, said, user_id):
    return {
        "id": n,
        "body": said.text,
        "user": {"login": said.by, "type": "Bot" if said.is_bot else "User"},
        "path": "answer" if said.is_on_a_line else None,
        "line": 1 if said.is_on_a_line else None,
        "in_reply_to_id": said.reply_to,
        "author": {"id": user_id, "username": said.by},
        "position": {"new_path": "answer", "new_line": 1} if said.is_on_a_line else None,
        "resolvable": said.is_on_a_line,
        "resolved": said.is_resolved,
        "system": said.is_system,
    }


@contextmanager
def forge_for(project, kind):
    """The remote has the forge's address, and git takes its pushes to a bare repository."""
    forge = Forge(kind, project.root.parent / "remote.git")
    project.git("clone", "-q", "--bare", ".", forge.bare)
    project.git("remote", "add", "origin", f"{forge.site}.git")
    project.git("config", f"url.{forge.bare}.insteadOf", f"{forge.site}.git")
    project.git("fetch", "-q", "origin")
    with stand_in(forge.handle) as url:
        # Whatever else either CLI might ask for ends at the stand-in too.
        project.env.update(HTTP_PROXY=url, HTTPS_PROXY=url, DO_NOT_TRACK="1")
        if kind == "github":
            project.offer("gh", forge_cli("gh"))
            project.env.update(GH_TOKEN="dummy", GH_TELEMETRY="false")
        else:
            project.offer("glab", forge_cli("glab"))
            config = "../home/.config/glab-cli/config.yml"
            project.write({config: GLAB_CONFIG.format(address=url.removeprefix("http://"))})
            (project.root / config).chmod(0o600)
        yield forge
