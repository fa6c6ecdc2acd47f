"""The address of Fleet."""

from datetime import date

from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from loopwright.board.pages import fleet
from loopwright.board.request import query_of
from loopwright.board.respond import projects_seen, respond
from loopwright.board.run_cache import RunCache


class FleetRoutes:
    def __init__(self, machine: RunCache) -> None:
        self._machine = machine
        self.routes = [Route("/", self.fleet)]

    def fleet(self, request: Request) -> Response:
        projects = projects_seen(request, self._machine)
        snapshots, faults = self._machine.fleet(projects)
        queues = self._machine.queues(projects, snapshots)
        filters = query_of(request, fleet.Filters)
        page = fleet.FleetPage(snapshots, faults, filters, queues, date.today())
        return respond(request, "fleet.html", page)
