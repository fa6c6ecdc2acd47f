"""A run as one page that needs no server, no script and no other file."""

import base64
import hashlib
from contextlib import suppress
from pathlib import Path

from markupsafe import Markup, escape

from loopwright.app.deliver.diff import whole_difference
from loopwright.app.project import Project
from loopwright.board.pages import diffs, files
from loopwright.board.pages.address import Address
from loopwright.board.pages.diffs import Shown
from loopwright.board.pages.plot import MAX_POINTS
from loopwright.board.pages.run import RunPage
from loopwright.board.render import STATIC, render
from loopwright.board.run_cache import RunCache
from loopwright.errors import LoopError
from loopwright.formats.masking import Masker
from loopwright.project.dotenv import secret_values

MAX_IMAGE_BYTES = 15 * 1000 * 1000


def html_report(project: Project, name: str) -> str:
    """Return a run as one HTML page. Like a view-only link, it shows no hidden check."""
    style = "".join(file.read_text(encoding="utf-8") for file in sorted(STATIC.glob("*.css")))
    digest = base64.b64encode(hashlib.sha256(style.encode()).digest()).decode()
    with RunCache().with_history(project.folder.name, name) as (snapshot, history):
        folder = project.store.run_folder(name)
        page = RunPage(snapshot, history, folder, Address(), person=False, live=False)
        page.images = _embedded(page)
        run = page.run
        diff = None
        values = list(secret_values(Path(run.created.checkout), run.settings.copy))
        mask = Masker([*values, *map(escape, values)])
        with suppress(LoopError):  # a cleaned run has no commits
            whole = diffs.Diff(
                run, diffs.Asked(), whole_difference(project, project.store.open(name))
            )
            diff = Shown(whole, whole.first_files(diffs.MAX_REPORT_LINES, mask))
        # Only the body, as a value might also be a word of the style sheet.
        html = render(
            "report.html",
            page=page,
            shown=diff,
            own_diffs=_own_diffs(project, page, mask),
            style=Markup(style),
            digest=digest,
        )
        head, end, body = html.partition("</head>")
        return head + end + mask(body)


def _own_diffs(project: Project, page: RunPage, mask: Masker) -> dict[tuple[str, int, int], Shown]:
    """Return the diff of each attempt at a number, and of each candidate. They share the room."""
    plotted = {id(point.attempt) for trend in page.view.trends for point in trend.points}
    wanted = [
        (piece.id, attempt.n, attempt.racer)
        for piece in page.run.pieces.values()
        for attempt in piece.record
        if attempt.racer or id(attempt) in plotted
    ][-MAX_POINTS:]
    found = {}
    for which in wanted:
        room = diffs.MAX_REPORT_LINES // len(wanted)
        with suppress(LoopError):  # it has not ended, or the run was cleaned
            diff = diffs.diff_for(project.repo, page.run, diffs.Asked(*which))
            found[which] = Shown(diff, diff.first_files(room, mask))
    return found


def _embedded(page: RunPage) -> dict[str, str]:
    """The latest screenshots, as far as an e-mail can carry them."""
    found = {}
    room = MAX_IMAGE_BYTES
    for name, number in reversed(page.history.images.items()):
        with suppress(LoopError):
            data, kind = files.image(page, number)
            if len(data) <= room:
                room -= len(data)
                found[name] = f"data:image/{kind};base64,{base64.b64encode(data).decode()}"
    return found
