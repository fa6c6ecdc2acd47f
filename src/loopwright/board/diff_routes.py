"""The addresses of a change. A file is named by its number in one version of the change."""

import threading
from typing import Annotated

import msgspec
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from loopwright.board.pages import diffs
from loopwright.board.pages.address import Number
from loopwright.board.pages.file_tree import tree_of
from loopwright.board.pages.review import Layout, Review
from loopwright.board.pages.run import RunPage
from loopwright.board.render import render
from loopwright.board.request import query_of
from loopwright.board.respond import respond, run_page
from loopwright.board.run_cache import RunCache, project_of, require_files
from loopwright.errors import require

MAX_KEPT = 12
MAX_REVEALED = 1000


class Part(msgspec.Struct, frozen=True):
    v: str = ""
    file: Annotated[int, msgspec.Meta(ge=0)] | None = None
    # The first and last lines of a gap, and of those in it that are to be shown.
    gap: Number | None = None
    gap_end: Number = 1
    show: Number = 1
    show_end: Number = 1
    # Which side of an image.
    old: bool = False


class DiffRoutes:
    def __init__(self, machine: RunCache) -> None:
        self._machine = machine
        # A reader keeps the version that they began with, while the run goes on.
        self._kept: dict[tuple[str, str], diffs.Diff] = {}
        self._lock = threading.Lock()
        run = "/p/{project}/{run}"
        self.routes = [
            Route(f"{run}/diff", self.diff),
            Route(f"{run}/diff/image", self.image),
            Route(f"{run}/review", self.review),
            Route(f"{run}/review/files", self.files),
        ]

    def review(self, request: Request) -> Response:
        asked = query_of(request, diffs.Asked)
        with run_page(request, self._machine) as page:
            require_files(page.run)
            review = Review(page.run, page.path, asked, query_of(request, Layout))
            return respond(request, "review.html", page, review=review)

    def files(self, request: Request) -> Response:
        page, diff = self._diff(request)
        tree = tree_of(diff.files)
        return HTMLResponse(render("review_files.html", page=page, diff=diff, tree=tree))

    def diff(self, request: Request) -> Response:
        """Answer with a whole change, one of its files, or the rows that fill a gap in that."""
        part = query_of(request, Part)
        if part.file is None:
            page, diff = self._diff(request)
            shown = diffs.Shown(diff, diff.first_files())
            return HTMLResponse(render("diff.html", page=page, shown=shown))
        page, diff = self._diff(request, part.v)
        file = diff.file(part.file)
        if part.gap:
            wanted = range(part.show, part.show_end + 1)[:MAX_REVEALED]
            file = diff.inside_gap(file, range(part.gap, part.gap_end + 1), wanted)
        else:
            [file] = diff.with_lines([file], lookback=diffs.LOOKBACK)
        is_split = query_of(request, Layout).layout == "split"
        return HTMLResponse(
            render("diff_file.html", page=page, diff=diff, file=file, split=is_split)
        )

    def image(self, request: Request) -> Response:
        part = query_of(request, Part)
        _, diff = self._diff(request, part.v)
        data, kind = diff.image(diff.file(part.file or 0), old=part.old)
        return Response(data, media_type=f"image/{kind}")

    def _diff(self, request: Request, version: str = "") -> tuple[RunPage, diffs.Diff]:
        """Return that version of the change, or else its latest, which is read afresh."""
        asked = query_of(request, diffs.Asked)
        with run_page(request, self._machine) as page:
            pass  # git may be slow, and a diff needs only the state, which never changes
        if kept := self._kept.get((page.path, version)):
            return page, kept
        diff = diffs.diff_for(project_of(page.run, page.project).repo, page.run, asked)
        require(version in ("", diff.version), "the change has moved on.", "Reload the page.")
        with self._lock:
            self._kept.pop((page.path, diff.version), None)
            self._kept[page.path, diff.version] = diff
            for key in list(self._kept)[:-MAX_KEPT]:
                del self._kept[key]
        return page, diff
