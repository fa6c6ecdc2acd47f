"""The addresses of a project's wiki."""

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from loopwright.app.run_note import caught_up
from loopwright.board.access import person_in, project_named, visitor_of
from loopwright.board.pages import wiki
from loopwright.board.request import body_of, json, query_of
from loopwright.board.respond import respond
from loopwright.board.run_cache import RunCache
from loopwright.memory.wiki import Wiki


class WikiRoutes:
    def __init__(self, machine: RunCache) -> None:
        self._machine = machine
        self.routes = [
            Route("/wiki/{project}", self.wiki),
            Route("/wiki/{project}/decide", self.delete_note, methods=["POST"]),
        ]

    def wiki(self, request: Request) -> Response:
        project = project_named(request)
        store = self._machine.store(project)
        person = visitor_of(request).decides_in(project)
        asked = query_of(request, wiki.Asked)
        page = wiki.WikiPage(caught_up(store.folder), project, self._machine, asked, person)
        return respond(request, "wiki.html", page)

    async def delete_note(self, request: Request) -> Response:
        person_in(request, project := project_named(request))
        doomed = await body_of(request, msgspec.json.Decoder(wiki.Asked))
        await run_in_threadpool(
            lambda: Wiki(self._machine.store(project).folder).delete(doomed.note)
        )
        return json({"message": f"The note {doomed.note} is deleted."})
