"""The address at which a run's work is taken: merged, applied, published or cleaned away."""

import sys

import msgspec
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Route

from loopwright.board.access import person_in, run_named, visitor_of
from loopwright.board.pages.take import Take
from loopwright.board.render import render
from loopwright.board.request import body_of, json
from loopwright.board.respond import run_page
from loopwright.board.run_cache import NO_FILES, RunCache, project_of
from loopwright.board.take_record import Progress, TakeForm, TakeRecord
from loopwright.errors import require
from loopwright.process.call import detach
from loopwright.project.environment import recalled

_DECODER = msgspec.json.Decoder(TakeForm, strict=False)


class TakeRoutes:
    def __init__(self, machine: RunCache) -> None:
        self._machine = machine
        self.routes = [
            Route("/p/{project}/{run}/take", self.ways),
            Route("/p/{project}/{run}/take", self.take, methods=["POST"]),
        ]

    def ways(self, request: Request) -> Response:
        _refuse_if_hosted(request)
        with run_page(request, self._machine) as page:
            pass  # git may be slow
        if not page.person:
            raise HTTPException(403, "this token can view, but not take the work.")
        take = Take(page.run, project_of(page.run, page.project).repo, TakeRecord(page.folder))
        return HTMLResponse(render("take.html", page=page, take=take))

    async def take(self, request: Request) -> Response:
        project, name = run_named(request)
        person_in(request, project)
        _refuse_if_hosted(request)
        form = await body_of(request, _DECODER)
        await run_in_threadpool(self._begin, project, name, form)
        return json({"message": ""})

    def _begin(self, project: str, name: str, form: TakeForm) -> None:
        log = self._machine.open(project, name)
        record = TakeRecord(log.folder)
        if form.do == "cancel":
            record.stop_sign.touch()
            return
        checkout = project_of(log.state, project).repo.root
        require(record.lease.take(), "the work is being taken already.", "Wait for that to end.")
        try:
            assert record.lease.fd is not None
            record.stop_sign.unlink(missing_ok=True)
            record.write(Progress(form))
            argv = [sys.executable, "-P", "-m", "loopwright.board.take_process"]
            argv += [name, str(record.lease.fd)]
            detach(argv, checkout, record.log, [record.lease.fd], recalled(log.folder))
        finally:
            record.lease.release()


def _refuse_if_hosted(request: Request) -> None:
    if visitor_of(request).site.hosted:
        raise HTTPException(403, f"{NO_FILES}\nTake the work where its code is.")
