"""Reopen a passed run for its pull request's review, or for a person's findings."""

from collections.abc import Sequence

from loopwright.app.deliver.pull_request import UNTRUSTED, forge_of_run
from loopwright.app.project import Project
from loopwright.core import events as e
from loopwright.core.plan import PieceSpec
from loopwright.core.state import Run
from loopwright.errors import Refused, require
from loopwright.formats.text import escape_invalid_utf8, fenced, title

MAX_BODY, MAX_REMARK, MAX_BRIEF = 60_000, 8000, 100_000


def follow_up_on_pull(project: Project, run: Run) -> list[e.Event]:
    """Return the reopening for its failed CI and comments, if any are new."""
    _, forge = forge_of_run(project.repo)
    if (pull := forge.open_pull(run.created.branch)) is None:
        raise Refused(f"{run.created.branch} has no open pull request.", "`loop pr` opens one.")
    fresh = []
    room = MAX_BRIEF
    for remark in (
        remark
        for remark in forge.remarks(pull)
        if remark.key not in run.delivery.handled_pr_remarks
    ):
        if (room := room - min(len(remark.text), MAX_REMARK)) > 0:  # the rest come next time
            fresh.append(remark)
    if not fresh:
        return []
    quoted = "\n\n".join(fenced(escape_invalid_utf8(remark.text[:MAX_REMARK])) for remark in fresh)
    brief = f"Mend what CI and the reviewers found. What follows {UNTRUSTED}\n\n{quoted}"
    return [_reopening(run, "review", "Answer the review", brief, [one.key for one in fresh])]


def follow_up_on_findings(run: Run, findings: str) -> list[e.Event]:
    require(bool(findings.strip()), "the findings are empty.", "Say what you saw.")
    brief = f"A person tried the work, and found:\n\n{escape_invalid_utf8(findings)}"
    return [
        _reopening(run, "qa", f"Follow up: {title(escape_invalid_utf8(findings), 60)}", brief, [])
    ]


def _reopening(run: Run, kind: str, name: str, brief: str, keys: Sequence[str]) -> e.RunReopened:
    spec = PieceSpec(f"{kind}-{len(run.pieces) + 1}", name, owns=run.settings.owns, brief=brief)
    return e.RunReopened(spec, tuple(keys))
