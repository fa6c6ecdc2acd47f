"""Every address of the board. No handler takes a path from a request."""

import os
from pathlib import Path
from typing import Annotated

import msgspec
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from loopwright.board import actions, sign_in, start_routes
from loopwright.board.access import Access, person_in, run_named, visitor_of
from loopwright.board.diff_routes import DiffRoutes
from loopwright.board.errors import refusal
from loopwright.board.fleet_routes import FleetRoutes
from loopwright.board.launch import Health
from loopwright.board.live_updates import News
from loopwright.board.outside_api import Leads
from loopwright.board.pages import files
from loopwright.board.render import STATIC
from loopwright.board.request import body_of, json, number_in, query_of
from loopwright.board.respond import projects_seen, respond, run_page
from loopwright.board.run_cache import RunCache, project_of
from loopwright.board.site import Site
from loopwright.board.take_routes import TakeRoutes
from loopwright.board.wiki_routes import WikiRoutes
from loopwright.board.words import in_page_words, page_words
from loopwright.errors import Missing
from loopwright.views.json import run_json

Count = Annotated[int, msgspec.Meta(ge=0, lt=1 << 53)]
_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}


class Named(msgspec.Struct):
    loop: Annotated[str, msgspec.Meta(min_length=1)]
    project: str = ""


class Offset(msgspec.Struct):
    offset: Count | None = None
    whole: bool = False


class Board:
    def __init__(self, site: Site) -> None:
        self.machine = RunCache(site.root)
        self.news = News(self.machine, site.root)
        self._decisions = actions.Decisions()
        # Read now, so that an upgrade under a running server cannot mix two versions.
        self._files = {file.name: file.read_bytes() for file in STATIC.iterdir()}
        run = "/p/{project}/{run}"
        routes = [
            Route("/static/{name}", self.static),
            Route("/api/health", self.health),
            Route("/api/news", self.stream),
            Route("/api/state", self.state),
            Route(run, self.run),
            Route(f"{run}/decide", self.decide, methods=["POST"]),
            Route(f"{run}/log/{{seq}}", self.log),
            Route(f"{run}/image/{{number}}", self.image),
            *DiffRoutes(self.machine).routes,
            *TakeRoutes(self.machine).routes,
            *start_routes.ROUTES,
            *FleetRoutes(self.machine).routes,
            *WikiRoutes(self.machine).routes,
        ]
        if site.hosted:
            routes += [*sign_in.ROUTES, *Leads(self.machine, self.news).routes]
        self.app = Starlette(
            routes=routes,
            middleware=[Middleware(Access, site)],
            exception_handlers={HTTPException: refusal},
        )
        self.app.state.build = self.news.build

    def run(self, request: Request) -> Response:
        with run_page(request, self.machine) as page:
            return respond(request, "run.html", page)

    def log(self, request: Request) -> Response:
        asked = query_of(request, Offset)
        with run_page(request, self.machine) as page:
            file = files.log_file(page, number_in(request, "seq"))
        if asked.whole:
            return StreamingResponse(files.whole_log(file), media_type="text/plain")
        return json(files.more_of(file, asked.offset))

    def image(self, request: Request) -> Response:
        with run_page(request, self.machine) as page:
            data, kind = files.image(page, number_in(request, "number"))
        return Response(data, media_type=f"image/{kind}")

    async def decide(self, request: Request) -> Response:
        project, name = run_named(request)
        person = person_in(request, project)
        decision = await body_of(request, actions.DECODER)

        def carry_out() -> Response:
            log = self.machine.open(project, name)
            log.person = person
            with in_page_words():
                said = self._decisions.carry_out(
                    decision, log, lambda: project_of(log.state, project)
                )
            return json({"message": page_words(said), "cursor": log.state.cursor})

        return await run_in_threadpool(carry_out)

    def state(self, request: Request) -> Response:
        asked = query_of(request, Named)
        projects = [p for p in projects_seen(request, self.machine) if asked.project in ("", p)]
        _, run, supervised = self.machine.find(asked.loop.strip().lower(), projects)
        return json(run_json(run, supervised))

    async def stream(self, request: Request) -> Response:
        return StreamingResponse(
            self.news.stream(visitor_of(request)), media_type="text/event-stream"
        )

    async def health(self, request: Request) -> Response:
        return json(Health(os.getpid(), self.news.build, self.news.browsers("")))

    async def static(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in self._files:
            raise Missing("there is no such file.")
        return Response(self._files[name], media_type=_TYPES.get(Path(name).suffix))
