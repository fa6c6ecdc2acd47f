"""The outside lead's protocol over HTTP. Only a hosted board serves it, and it runs no command."""

import asyncio
import time
from contextlib import suppress
from typing import Annotated

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from loopwright.app.outside import VERSION, parse_push, push
from loopwright.app.outside.wait import WakeOn, Watch
from loopwright.app.run.location import check_name
from loopwright.board.access import visitor_of
from loopwright.board.links import path_of
from loopwright.board.live_updates import News
from loopwright.board.request import bytes_of, json, query_of
from loopwright.board.run_cache import RunCache
from loopwright.core.events import RunCreated
from loopwright.core.plan import MAX_GOAL_BYTES
from loopwright.errors import Exit, Refused
from loopwright.formats.text import decode
from loopwright.store import images
from loopwright.store.runs import RunLog

Word = Annotated[str, msgspec.Meta(max_length=200)]


class Asked(msgspec.Struct, rename="camel"):
    loop: Word
    id: Word = ""
    agent: Word = ""
    model: Word = ""
    since: Annotated[int, msgspec.Meta(ge=0, le=10**15)] = 0
    timeout: Annotated[float, msgspec.Meta(ge=0, le=60)] = 25
    wake_on: WakeOn = "any"


class Leads:
    def __init__(self, machine: RunCache, news: News) -> None:
        self._machine = machine
        self._news = news
        writes = (self.up, self.plan, self.image, self.push)
        self.routes = [Route(f"/api/{verb.__name__}", verb, methods=["POST"]) for verb in writes]
        self.routes += [Route("/api/wait", self.wait), Route("/api/protocol", self.protocol)]

    async def protocol(self, request: Request) -> Response:
        return json({"protocol": VERSION})

    def up(self, request: Request) -> Response:
        project = _project(request, to_write=True)
        asked = query_of(request, Asked)
        check_name(asked.loop, "--loop")
        store = self._machine.found(project)
        with store.naming():
            if not store.has(asked.loop):
                settings = push.settings_for(asked.agent, asked.model)
                store.create(asked.loop, [("loop", RunCreated(asked.loop, "", "", "", settings))])
        log = self._machine.open(project, asked.loop)
        push.reopen(log, asked.agent, asked.model)
        return json({"path": path_of(project, asked.loop), "cursor": log.state.cursor})

    async def plan(self, request: Request) -> Response:
        log, asked = await self._log(request, to_write=True)
        try:
            text = decode(await bytes_of(request, MAX_GOAL_BYTES))
        except ValueError as error:
            raise Refused(f"cannot read the plan: {error}.") from error
        return json({"revision": await run_in_threadpool(push.propose, log, text, asked.id)})

    async def image(self, request: Request) -> Response:
        log, _ = await self._log(request, to_write=True)
        data = await bytes_of(request, images.MAX_BYTES)
        return json({"image": await run_in_threadpool(images.store_image, log.folder, data)})

    async def push(self, request: Request) -> Response:
        log, asked = await self._log(request, to_write=True)
        batch = await run_in_threadpool(
            parse_push.read_push, await bytes_of(request, parse_push.MAX_BYTES)
        )
        return json({"cursor": await run_in_threadpool(push.push, log, batch, None, asked.id)})

    async def wait(self, request: Request) -> Response:
        log, asked = await self._log(request, to_write=False)
        project = _project(request, to_write=False)
        code = Exit.DONE
        watch = await run_in_threadpool(Watch, log, asked.since, asked.wake_on)
        deadline = time.monotonic() + asked.timeout
        with self._news.listening(lambda other: other == project, browser=False) as listener:
            while not await run_in_threadpool(watch.woken):
                if (left := deadline - time.monotonic()) <= 0 or self._news.over:
                    unseen = (await run_in_threadpool(log.refresh)).decisions
                    unseen = unseen and not self._news.browsers(project)
                    code = Exit.UNWATCHED if unseen else Exit.TIMED_OUT
                    break
                with suppress(TimeoutError):
                    await asyncio.wait_for(listener.ready.wait(), left)
                listener.ready.clear()
        visitor_of(request).confirm()
        return json(await run_in_threadpool(watch.answer) | {"exit": code})

    async def _log(self, request: Request, *, to_write: bool) -> tuple[RunLog, Asked]:
        project = _project(request, to_write=to_write)
        asked = query_of(request, Asked)
        return await run_in_threadpool(self._machine.open, project, asked.loop), asked


def _project(request: Request, *, to_write: bool) -> str:
    """The credential names it, so no request can name another."""
    visitor = visitor_of(request)
    if not visitor.proven:
        raise HTTPException(403, "this takes a credential as `Authorization: Bearer`.")
    [credential] = visitor.held.values()
    if to_write and credential.role != "lead":
        cause = f"this is a {credential.role}'s credential, and only a lead's may report."
        raise HTTPException(403, cause)
    return credential.project
