"""What the handlers of all pages share."""

from collections.abc import Iterator
from contextlib import contextmanager

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from loopwright.app.queue.listing import is_in_a_shift
from loopwright.board.access import run_named, visitor_of
from loopwright.board.pages.address import Address
from loopwright.board.pages.run import RunPage
from loopwright.board.render import render
from loopwright.board.request import query_of
from loopwright.board.run_cache import RunCache


def respond(request: Request, template: str, page: object, **values: object) -> Response:
    """Return a whole page, as this visitor sees it."""
    visitor = visitor_of(request)
    build = request.app.state.build
    return HTMLResponse(render(template, page=page, visitor=visitor, build=build, **values))


def projects_seen(request: Request, machine: RunCache) -> list[str]:
    return list(filter(visitor_of(request).sees, machine.projects()))


@contextmanager
def run_page(request: Request, machine: RunCache) -> Iterator[RunPage]:
    """Yield the run that the address names. Its history holds still until the block ends."""
    address = query_of(request, Address)
    project, name = run_named(request)
    with machine.with_history(project, name) as (snapshot, history):
        folder = machine.folder_of(project, name)
        person = visitor_of(request).decides_in(project)
        is_queued = is_in_a_shift(machine.store(project), name)
        yield RunPage(snapshot, history, folder, address, person=person, is_in_a_shift=is_queued)
