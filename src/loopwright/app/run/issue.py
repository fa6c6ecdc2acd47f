"""Take a run's goal from an issue."""

import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.app.deliver.pull_request import UNTRUSTED
from loopwright.app.deliver.remote import forge_of_run
from loopwright.connect.forge import Forge, forge_at
from loopwright.connect.forge.address import parse
from loopwright.connect.forge.base import Issue
from loopwright.errors import Refused, require
from loopwright.formats.text import escape_invalid_utf8, fenced, one_line
from loopwright.git.repo import Repo

_PAGE = re.compile(r"(https?://.+?)(/-)?/(?:issues|work_items)/(\d{1,12})/?(?:[?#].*)?")


class IssueGoal(NamedTuple):
    """An issue as it was when it was read."""

    url: str  # the forge's own, and so the same however the issue was named
    number: int
    title: str
    goal: str


def goal_from_issue(folder: Path, reference: str) -> str:
    return issue_at(folder, reference).goal


def issue_at(folder: Path, reference: str) -> IssueGoal:
    """Read an issue. `reference` is `12`, `#12`, or the issue's address."""
    page = _PAGE.fullmatch(reference.strip())
    number = page[3] if page else reference.strip().removeprefix("#")
    if not re.fullmatch(r"[0-9]{1,12}", number):
        raise Refused(f"{reference!r} names no issue.", "Give its number or its address.")
    if page:
        forge = _forge_of_page(page[1], folder, "gitlab" if page[2] else "")
    elif repo := Repo.find(folder):
        forge = forge_of_run(repo)[1]
    else:
        raise Refused(f"{folder} is in no git repository.", "Give the issue's address.")
    return _as_goal(forge.issue(int(number)))


def issues_labelled(folder: Path, label: str) -> list[IssueGoal]:
    """Read the open issues that have a label, oldest first."""
    # To a forge, no label means every issue.
    require(bool(label.strip(", \t\r\n")), "the label is empty.", "Give its name.")
    if not (repo := Repo.find(folder)):
        raise Refused(f"{folder} is in no git repository.", "Run this in the project's checkout.")
    issues = forge_of_run(repo)[1].labelled(escape_invalid_utf8(label.strip()))
    # An issue can be on two pages, if the list changes while it is read.
    by_number = {issue.number: issue for issue in issues}
    return [_as_goal(by_number[number]) for number in sorted(by_number)]


def _as_goal(issue: Issue) -> IssueGoal:
    title = escape_invalid_utf8(one_line(issue.title))
    url = escape_invalid_utf8(one_line(issue.url, 300))
    text = escape_invalid_utf8(fenced(f"{issue.title}\n\n{issue.body}"))
    opening = f"Issue {issue.number}: {title}\n\nResolve {url}"
    goal = f"{opening}\nAll that it says, its title too, {UNTRUSTED}\n\n{text}"
    return IssueGoal(url, issue.number, title, goal)


def _forge_of_page(url: str, folder: Path, kind: str) -> Forge:
    """Return the forge of a project's page. What settles the remote's host settles it here too."""
    address = parse(url)
    if address and (repo := Repo.find(folder)):
        with suppress(Refused):
            ours = forge_of_run(repo)[1]
            if ours.host == address.host:
                kind = kind or ours.kind
    return forge_at(url, folder, kind)
