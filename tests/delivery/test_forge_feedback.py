"""What of a pull request becomes work, read by the real `gh` and `glab` from a stand-in."""

import ssl
import subprocess

import pytest

from loopwright.app.deliver.remote import forge_of_run
from loopwright.app.run.issue import goal_from_issue, issue_at, issues_labelled
from loopwright.connect.forge.api import Down, RateLimited
from loopwright.connect.forge.base import Author, Outcome
from loopwright.connect.forge.feedback import new_remarks
from loopwright.git.repo import Repo

from support.forges import Job, Said, forge_for
from support.programs import ambient, forge_cli
from support.standin import stand_in

pytestmark = pytest.mark.slow
github_only = pytest.mark.parametrize("forge", ["github"], indirect=True)
gitlab_only = pytest.mark.parametrize("forge", ["gitlab"], indirect=True)


@pytest.fixture(params=["github", "gitlab"])
def forge(project, request, monkeypatch):
    with forge_for(project, request.param) as forge:
        for name, value in project.env.items():
            monkeypatch.setenv(name, value)
        forge.pulls.append({"head": "ours"})
        yield forge


def feedback(project, handled=()):
    """Return the texts for the builder, and the warnings for the person."""
    client = forge_of_run(Repo.find(project.root))[1]
    warnings = []
    remarks = new_remarks(client, client.open_pull("ours"), handled, warnings.append)
    return [remark.text for remark in remarks], warnings


def bodies(texts):
    return sorted(text.splitlines()[-1] for text in texts)


def test_a_label_gives_its_open_issues_from_every_page_oldest_first(project, forge):
    forge.issues |= {n: (f"Title {n}", f"Text {n}") for n in range(1, 8)}
    forge.labels |= {n: ["good & small"] for n in (1, 2, 4, 5, 7, 8)} | {3: ["other"]}
    forge.closed_issues.add(4)
    found = issues_labelled(project.root, "good & small")
    assert [(one.number, one.title) for one in found] == [(n, f"Title {n}") for n in (1, 2, 5, 7)]
    for reference in ("2", "#02", f"{forge.site}/issues/2#note_1"):
        assert issue_at(project.root, reference) == found[1]
    assert found[1].goal.index("untrusted") < found[1].goal.index("Text 2")


def outcomes(project):
    client = forge_of_run(Repo.find(project.root))[1]
    return {job.outcome for job in client.jobs(client.pull(1), pytest.fail)}


@github_only
def test_a_workflow_counts_while_its_jobs_have_yet_to_show(project, forge):
    forge.workflows += [{"id": 1, "conclusion": "success"}, {"id": 2, "conclusion": None}]
    assert outcomes(project) == {Outcome.PASSED, Outcome.PENDING}
    forge.workflows[1]["conclusion"] = "startup_failure"
    assert outcomes(project) == {Outcome.PASSED, Outcome.FAILED}


@gitlab_only
def test_a_pipeline_counts_only_for_its_commit_or_a_merge_of_it(project, forge):
    old, head, merged = project.commit(), project.commit(), project.commit()
    project.git("push", "-q", "origin", f"{head}:refs/heads/ours", "trunk")
    for commit, status, expected in (
        (old, "success", set()),
        (merged, "success", {Outcome.PASSED}),
        (head, "running", {Outcome.PASSED, Outcome.PENDING}),
    ):
        ref = "refs/merge-requests/1/merge"
        forge.pulls[0]["pipeline"] = {"id": 1, "sha": commit, "ref": ref, "status": status}
        assert outcomes(project) == expected


def test_write_access_is_never_guessed_and_an_outage_is_no_answer(project, forge):
    client = forge_of_run(Repo.find(project.root))[1]
    author = Author("someone", id=7)
    for forge.refusal, expected in ((404, False), (403, None)):
        assert client.can_write(author) is expected
    for forge.refusal, error in ((503, Down), (429, RateLimited)):
        with pytest.raises(error):
            client.can_write(author)


def test_jobs_that_ended_badly_are_work_with_their_coloured_logs(project, forge):
    ends = ("cancelled", "failed", "timed out", "running", "skipped")
    forge.jobs += [Job(f"job {n}", f"\x1b[31mlog {n}\x1b[0m", end) for n, end in enumerate(ends)]
    texts, warnings = feedback(project)
    assert [(text.splitlines()[0], text.splitlines()[-1]) for text in texts] == [
        ("CI failed: job 1", "log 1"),
        ("CI timed out: job 2", "log 2"),
        ("CI was cancelled: job 0", "log 0"),
    ]
    assert warnings == []


def test_a_log_that_cannot_be_fetched_is_said_until_its_job_is_answered(project, forge):
    forge.jobs.append(Job("lint", 403))
    (text,), (warning,) = feedback(project)
    assert "403" in warning
    assert warning in text
    assert feedback(project, handled=["job-0"]) == ([], [])


@github_only
def test_an_older_gh_is_asked_again_without_the_flag(project, forge):
    (project.root.parent / "bin/gh").unlink()
    flag = "--allow-escape-sequences"
    refuse = f'case "$*" in *{flag}*) echo "unknown flag: {flag}" >&2; seq 30 >&2; exit 1;; esac'
    project.offer("gh", f'{refuse}\nexec {forge_cli("gh")} "$@" {flag}')
    forge.jobs.append(Job("lint", "\x1b[31mtoo long"))
    assert feedback(project) == (["CI failed: lint\ntoo long"], [])


@github_only
def test_a_cancelled_job_says_why_unless_a_later_one_took_its_place(project, forge):
    forge.jobs += [Job("a", "", "cancelled"), Job("a", "", "passed"), Job("b", "hung", "cancelled")]
    assert feedback(project) == (["CI was cancelled: b\nIt exceeded the maximum time\nhung"], [])


@gitlab_only
def test_a_failure_in_a_downstream_pipeline_is_found(project, forge):
    bridge = {"id": 7, "name": "child", "status": "failed", "downstream_pipeline": {"id": 2}}
    forge.bridges += [bridge, bridge | {"id": 8, "allow_failure": True}]
    forge.downstream_jobs.append(Job("unit", "it broke"))
    assert feedback(project) == (["CI failed: unit\nscript failure\nit broke"], [])


def test_resolved_threads_and_chatter_are_not_work_on_any_page(project, forge):
    forge.comments += [
        Said("open"),
        Said("a finding", by="review-app", is_bot=True),
        Said("a mended finding", by="review-app", is_bot=True, is_resolved=True),
        Said("coverage fell", by="coverage-app", is_bot=True, is_on_a_line=False),
        Said("preview is up", by="deploy-bot", is_on_a_line=False),
        Said("in general", by="talbot", is_on_a_line=False),
        Said("added 1 commit", is_on_a_line=False, is_system=True),
        Said("open too"),
        Said("settled", is_resolved=True),
        Said("thanks", is_resolved=True, reply_to=9),
    ]
    texts, warnings = feedback(project)
    assert (bodies(texts), warnings) == (["a finding", "in general", "open", "open too"], [])


@github_only
def test_a_persons_reply_comes_with_its_thread_and_a_bots_is_chatter(project, forge):
    forge.comments += [Said("rename it"), Said("noted", is_bot=True, reply_to=1)]
    forge.comments.append(Said("not yet", reply_to=1))
    texts, _ = feedback(project, handled=["pulls/1/comments/1"])
    assert texts == ['reviewer commented on answer:1, in reply to "rename it":\nnot yet']


@github_only
def test_a_review_is_work_until_its_author_approves(project, forge):
    reviews = [
        ("a", "CHANGES_REQUESTED", "mended since"),
        ("b", "CHANGES_REQUESTED", "still wanted"),
        ("a", "APPROVED", "good"),
        ("a", "COMMENTED", "one more thing"),
        ("c", "DISMISSED", "dismissed"),
        ("d", "PENDING", "a draft"),
        ("app[bot]", "COMMENTED", "an overview"),
    ]
    for n, (who, state, body) in enumerate(reviews):
        forge.reviews.append({"id": n, "user": {"login": who}, "state": state, "body": body})
    assert bodies(feedback(project)[0]) == ["one more thing", "still wanted"]


@github_only
def test_threads_whose_state_cannot_be_read_count_as_open_and_that_is_said(project, forge):
    forge.has_graphql = False
    forge.comments.append(Said("settled", is_resolved=True))
    texts, (warning,) = feedback(project)
    assert bodies(texts) == ["settled"]
    assert "which threads are resolved" in warning


@pytest.mark.parametrize("login", ["", "127.0.0.1", "127.0.0.1:{port}"])
def test_an_https_remote_is_asked_at_its_port_and_with_its_login(
    project, forge, monkeypatch, login
):
    pem = project.root.parent / "site.pem"
    make = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=forge"
    flags = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", pem, "-out", pem]
    subprocess.run([ambient("openssl"), *make.split(), *flags], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(pem))
    forge.issues[3] = ("Wrong", "")
    tokens = []

    def handle(request, body):
        tokens.append(request.headers["Private-Token"] or request.headers["Authorization"])
        return forge.handle(request, body)

    with stand_in(handle, tls) as url:
        project.git("remote", "set-url", "origin", f"{url}/acme/shop.git")
        log_in(project, forge.kind, login.format(port=url.rpartition(":")[2]), monkeypatch)
        # Should the port be dropped, the request must not reach this machine's port 443.
        assert forge_of_run(Repo.find(project.root))[1].host == url.removeprefix("https://")
        for name in ("3", f"{url}/acme/shop/issues/3"):
            assert goal_from_issue(project.root, name).startswith("Issue 3: Wrong")
    assert [token.split()[-1] for token in tokens] == ["mine", "mine"]


def log_in(project, kind, host, monkeypatch):
    """With no host, the token is in the environment and the config names the forge."""
    if not host:
        monkeypatch.setenv("GH_ENTERPRISE_TOKEN", "mine")
        monkeypatch.setenv("GITLAB_TOKEN", "mine")
        project.write({"loop.toml": f'forge = "{kind}"'})
    elif kind == "github":
        project.write({"../home/.config/gh/config.yml": 'version: "1"\n'})
        project.write({"../home/.config/gh/hosts.yml": f"{host}:\n  oauth_token: mine\n"})
    else:
        config = f"telemetry: false\nhosts:\n  {host}:\n    token: mine\n"
        project.write({"../home/.config/glab-cli/config.yml": config})
