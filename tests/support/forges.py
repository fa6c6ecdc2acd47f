"""As much of GitHub's and GitLab's APIs as `loop` uses, for the real `gh` and `glab` to call."""

import json
import re
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import parse_qs, urlsplit

from support.programs import forge_cli
from support.standin import stand_in

PAGE = 2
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
    def __init__(self, kind, bare):
        self.kind, self.bare = kind, bare
        self.host = f"{kind}.localhost"
        self.site = f"https://{self.host}/acme/shop"
        self.issues, self.pulls, self.comments, self.jobs = {}, [], [], []
        self.reviews, self.bridges, self.downstream_jobs = [], [], []
        self.has_graphql = True
        self.refusal = self.oddity = None

    def handle(self, handler, body):
        address = urlsplit(handler.path)
        if self.refusal:
            return self._reply(self.refusal, {"message": f"{self.refusal} Refused"})
        if self.oddity is not None:
            return self._reply(200, self.oddity)
        sent = json.loads(body) if body else {}
        path = re.sub(
            r"^(/api/v3)?/repos/acme/shop|^/api/v4/projects/acme%2Fshop", "", address.path
        )
        if (handler.command, path) == ("GET", GITLAB_FORK):
            return self._reply(200, {"id": FORK_ID})
        if path == f"{GITLAB_FORK}/merge_requests" and sent.get("target_project_id") == ID:
            path, sent = "/merge_requests", sent | {"source_project_id": FORK_ID}
        found = self._route(handler.command, path, sent)
        if found is None:
            return self._reply(404, {"message": "404 Not Found"})
        if isinstance(found, int):
            return self._reply(found, {"message": f"{found} Refused"})
        key, items = found if isinstance(found, tuple) else ("", found)
        if not isinstance(items, list):
            return self._reply(200, items)
        page = int(parse_qs(address.query).get("page", ["1"])[0])
        shown, more = items[(page - 1) * PAGE :][:PAGE], {}
        if page * PAGE < len(items):
            url = f"http://{handler.headers['Host']}{address.path}?page={page + 1}"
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

    def _route(self, method, path, sent):
        """The answers carry both forges' names for a field."""
        jobs = [_job(90 + n, Job("fine", "", "passed")) for n in range(PAGE)]
        jobs += [_job(n, job) for n, job in enumerate(self.jobs)]
        comments = [_comment(n, said) for n, said in enumerate(self.comments, 1)]
        match method, path.strip("/").split("/"):
            case "GET", [""]:
                return {"id": ID, "default_branch": "trunk"}
            case "GET", ["issues", number] if int(number) in self.issues:
                title, text = self.issues[int(number)]
                url = f"{self.site}/issues/{number}"
                return {
                    "title": title,
                    "body": text,
                    "description": text,
                    "html_url": url,
                    "web_url": url,
                }
            case "GET", ["pulls" | "merge_requests"]:
                return [self._pull(n) for n in range(1, len(self.pulls) + 1)]
            case "POST", ["pulls" | "merge_requests"]:
                self.pulls.append(sent)
                return self._pull(len(self.pulls))
            case _, ["pulls" | "merge_requests", number]:
                self.pulls[int(number) - 1] |= sent
                return self._pull(int(number))
            case "GET", ["commits", _, "check-runs"]:
                return "check_runs", jobs
            case "GET", ["check-runs", _, "annotations"]:
                return [{"annotation_level": "failure", "message": "It exceeded the maximum time"}]
            case "GET", ["pipelines", n, "bridges"]:
                return self.bridges if n == "1" else []
            case "GET", ["pipelines", "2", "jobs"]:
                return [_job(50 + n, job) for n, job in enumerate(self.downstream_jobs)]
            case "GET", ["jobs", n, "trace"] if int(n) >= 50:
                return self.downstream_jobs[int(n) - 50].log
            case "GET", ["pipelines", _, "jobs"]:
                return jobs
            case "GET", ["commits", _, "status"]:
                return "statuses", []
            case "GET", ["actions", "jobs", n, "logs"] | ["jobs", n, "trace"]:
                return self.jobs[int(n)].log
            case "GET", ["merge_requests", _, "notes"]:
                return comments
            case "GET", ["pulls", _, "comments"]:
                return [one for one in comments if one["path"] and not one["system"]]
            case "GET", ["issues", _, "comments"]:
                return [one for one in comments if not one["path"] and not one["system"]]
            case "GET", ["pulls", _, "reviews"]:
                return self.reviews
            case "GET", ["api", "v4", "users", n]:
                return {"id": int(n), "bot": self.comments[int(n) - 1].is_bot}
            case "POST", ["graphql"] if self.has_graphql:
                return self._threads(int(sent["variables"].get("endCursor", 0)))
        return None

    def _threads(self, start):
        threads = [
            {"isResolved": said.is_resolved, "comments": {"nodes": [{"databaseId": n}]}}
            for n, said in enumerate(self.comments, 1)
            if said.is_on_a_line and not said.reply_to
        ]
        end = start + PAGE
        info = {"hasNextPage": end < len(threads), "endCursor": str(end)}
        page = {"nodes": threads[start:end], "pageInfo": info}
        return {"data": {"repository": {"pullRequest": {"reviewThreads": page}}}}

    def _pull(self, n):
        sent, url = self.pulls[n - 1], f"{self.site}/pull/{n}"
        branch = (sent.get("head") or sent["source_branch"]).rpartition(":")[2]
        return {
            "number": n,
            "html_url": url,
            "head": {"ref": branch, "sha": "f" * 40},
            "iid": n,
            "web_url": url,
            "source_branch": branch,
            "source_project_id": sent.get("source_project_id", ID),
            "head_pipeline": {"id": 1},
        }

    def body(self, n=-1):
        return self.pulls[n].get("body") or self.pulls[n]["description"]


def _job(n, job):
    conclusion, status, reason = ENDS[job.end]
    return {
        "id": n,
        "name": job.name,
        "conclusion": conclusion,
        "output": {"annotations_count": 1},
        "status": status,
        "failure_reason": reason,
    }


def _comment(n, said):
    return {
        "id": n,
        "body": said.text,
        "user": {"login": said.by, "type": "Bot" if said.is_bot else "User"},
        "path": "answer" if said.is_on_a_line else None,
        "line": 1 if said.is_on_a_line else None,
        "in_reply_to_id": said.reply_to,
        "author": {"id": n, "username": said.by},
        "position": {"new_path": "answer", "new_line": 1} if said.is_on_a_line else None,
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
