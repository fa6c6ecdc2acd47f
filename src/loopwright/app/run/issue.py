"""Take a run's goal from an issue."""

import re
from contextlib import suppress
from pathlib import Path

from loopwright.app.deliver.pull_request import UNTRUSTED, forge_of_run
from loopwright.connect.forge import Forge, forge_at
from loopwright.connect.forge.address import parse
from loopwright.errors import Refused
from loopwright.formats.text import fenced, one_line
from loopwright.git.repo import Repo

_PAGE = re.compile(r"(https?://.+?)(/-)?/(?:issues|work_items)/(\d{1,12})/?(?:[?#].*)?")


def goal_from_issue(folder: Path, name: str) -> str:
    """Return an issue's text as a goal. `name` is `12`, `#12`, or the issue's address."""
    page = _PAGE.fullmatch(name.strip())
    number = page[3] if page else name.strip().removeprefix("#")
    if not re.fullmatch(r"[0-9]{1,12}", number):
        raise Refused(f"{name!r} names no issue.", "Give its number or its address.")
    if page:
        forge = _forge_of_page(page[1], folder, "gitlab" if page[2] else "")
    elif repo := Repo.find(folder):
        forge = forge_of_run(repo)[1]
    else:
        raise Refused(f"{folder} is in no git repository.", "Give the issue's address.")
    issue = forge.issue(int(number))
    text = fenced(f"{issue.title}\n\n{issue.body}")
    opening = f"Issue {number}: {one_line(issue.title)}\n\nResolve {one_line(issue.url, 300)}"
    return f"{opening}\nAll that it says, its title too, {UNTRUSTED}\n\n{text}"


def _forge_of_page(url: str, folder: Path, kind: str) -> Forge:
    """Return the forge of a project's page. What settles the remote's host settles it here too."""
    address = parse(url)
    if address and (repo := Repo.find(folder)):
        with suppress(Refused):
            ours = forge_of_run(repo)[1]
            if ours.host == address.host:
                kind = kind or ours.kind
    return forge_at(url, folder, kind)
