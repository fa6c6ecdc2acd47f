"""The addresses that start a run, or queue one."""

import logging
import sys
from pathlib import Path
from urllib.parse import urlencode

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from loopwright.app.known_projects import environment_of, known_checkouts
from loopwright.app.project import Project
from loopwright.board.access import person_in, visitor_of
from loopwright.board.links import path_of
from loopwright.board.render import render
from loopwright.board.request import body_of, json, query_of
from loopwright.board.respond import respond
from loopwright.board.start_forms import Answer, Brief, Done, Failure, Offer, StartForm
from loopwright.board.words import in_page_words
from loopwright.core.settings import MAX_RACERS
from loopwright.errors import LoopError, Missing, Refused
from loopwright.git.repo import Repo
from loopwright.process.call import call

_DECODER = msgspec.json.Decoder(StartForm, strict=False)
_UNKNOWN = "Run `loop board` once in its folder."


class Chosen(msgspec.Struct):
    project: str = ""


def page(request: Request) -> Response:
    _require_a_persons_own_board(request)
    checkouts = known_checkouts()
    chosen = query_of(request, Chosen).project or next(iter(checkouts), "")
    if chosen and chosen not in checkouts:
        raise Missing(f"there is no project {chosen!r} to start a run in.", _UNKNOWN)
    return respond(request, "start.html", None, checkouts=checkouts, chosen=chosen)


def offer(request: Request) -> Response:
    _require_a_persons_own_board(request)
    project = query_of(request, Chosen).project
    with in_page_words():
        found = _ask(StartForm("offer", project))
    assert isinstance(found, Offer)
    return HTMLResponse(render("offer.html", offer=found, project=project, most=MAX_RACERS))


async def submit(request: Request) -> Response:
    _require_a_persons_own_board(request)
    person_in(request, "")
    form = await body_of(request, _DECODER)
    with in_page_words():
        said = await run_in_threadpool(_ask, form)
    if isinstance(said, Brief):
        return json({"digest": said.digest, "html": render("brief.html", brief=said, form=form)})
    if not isinstance(said, Done):
        raise Refused("there is nothing to do.")
    if not said.run:
        return json({"message": said.message})
    drawer = f"?{urlencode({'drawer': 'editor'})}" if form.do == "edit" else ""
    return json({"run": said.run, "location": path_of(form.project, said.run) + drawer})


def _require_a_persons_own_board(request: Request) -> None:
    visitor = visitor_of(request)
    if visitor.site.hosted:
        raise HTTPException(
            403, "a hosted board runs no command, so it starts no run.\nStart it where its code is."
        )
    if not visitor.decides_in(""):
        advice = visitor.site.how_to_decide
        raise HTTPException(403, f"this token can view, but not start a run.\n{advice}")


def _ask(form: StartForm) -> Answer:
    project = _project_named(form.project)
    argv = [sys.executable, "-P", "-m", "loopwright.board.start_process"]
    stdin = msgspec.json.encode(form)
    reply = call(argv, project.repo.root, environment_of(project), stdin=stdin)
    if reply.code:
        logging.getLogger(__name__).error(reply.err.decode(errors="replace"))
        raise LoopError("this is a bug in Loopwright.", "Please report it, with the server's log.")
    said: Answer = msgspec.json.decode(reply.out, type=Answer)
    if isinstance(said, Failure):
        raise (Refused if said.is_a_refusal else LoopError)(said.text)
    return said


def _project_named(name: str) -> Project:
    """The folder is looked up, never built from the name."""
    checkout: Path | None = known_checkouts().get(name)
    repo = Repo.find(checkout) if checkout else None
    if repo is None or (project := Project(repo)).folder.name != name:
        raise Missing(f"there is no project {name!r} to start a run in.", _UNKNOWN)
    return project


ROUTES = [
    Route("/start", page),
    Route("/start", submit, methods=["POST"]),
    Route("/start/offer", offer),
]
