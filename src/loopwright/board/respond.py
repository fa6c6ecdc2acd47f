"""What the handlers of all pages share."""

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from loopwright.board.access import visitor_of
from loopwright.board.render import render
from loopwright.board.run_cache import RunCache


def respond(request: Request, template: str, page: object, **values: object) -> Response:
    """Return a whole page, as this visitor sees it."""
    visitor = visitor_of(request)
    build = request.app.state.build
    return HTMLResponse(render(template, page=page, visitor=visitor, build=build, **values))


def projects_seen(request: Request, machine: RunCache) -> list[str]:
    return list(filter(visitor_of(request).sees, machine.projects()))
