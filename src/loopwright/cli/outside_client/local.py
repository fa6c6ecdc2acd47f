"""The protocol on this machine. It writes to the store itself, so it needs no server."""

import time
from functools import cached_property
from pathlib import Path
from typing import Literal

from loopwright.app.outside import push as use_case
from loopwright.app.outside.parse_push import Pushed
from loopwright.app.project import Project
from loopwright.cli import output
from loopwright.cli.outside_client import Json
from loopwright.errors import Exit, LoopError, Refused
from loopwright.formats.text import nearest
from loopwright.store.runs import RunLog

POLL = 0.02
# A server that is being replaced is not down.
GRACE = 2.0


class Local:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def greet(self) -> None:
        pass

    def up(self, name: str, agent: str, model: str, no_open: bool) -> Json:
        from loopwright.app.caller_identity import is_own_agent
        from loopwright.app.outside.up import open_run
        from loopwright.board import launch, links

        project, log, remarks = open_run(self._folder, name, agent, model)
        output.rows(("Note", remark) for remark in remarks)
        cursor = log.state.cursor
        try:
            server, started = launch.ensure()
        except Refused as error:  # the run is written, so this is no mere refusal
            raise LoopError(str(error)) from error
        url = server.url + links.path_of(project.folder.name, name)
        opened = not no_open and not is_own_agent() and links.open_browser(url)
        fleet = {"url": links.to_view(server.url + "/"), "started": started}
        return {"url": links.to_view(url), "cursor": cursor, "fleet": fleet, "opened": opened}

    def plan(self, name: str, text: str, key: str) -> int:
        return use_case.propose(self._log(name), text, key)

    def keep_image(self, name: str, data: bytes) -> str:
        from loopwright.store.images import store_image

        use_case.require_outside(log := self._log(name))
        return store_image(log.folder, data)

    def push(self, name: str, batch: list[Pushed], key: str) -> int:
        return use_case.push(self._log(name), batch, self._project, key)

    def state(self, name: str | None) -> Json:
        from loopwright.views.json import run_json

        return run_json(*self._project.run(name).snapshot())

    def wait(
        self, name: str, since: int, timeout: float, wake_on: Literal["any", "user", "gate"]
    ) -> tuple[Json, Exit]:
        from loopwright.app.outside.wait import Watch
        from loopwright.board import launch

        log = self._log(name)
        watch = Watch(log, since, wake_on)
        seen_up = time.monotonic()
        deadline = seen_up + timeout
        # The engine's runs have no need of a board.
        needs_board = not log.state.driver.has_supervisor
        while not watch.woken():
            now = time.monotonic()
            if now >= seen_up + GRACE / 4 and (not needs_board or launch.is_up()):
                seen_up = now
            if now >= min(deadline, seen_up + GRACE):
                server = launch.recorded() if launch.is_up() else None
                health = launch.health(server) if server else None
                if watch.woken():
                    break
                if needs_board and health is None:
                    return watch.answer(), Exit.BOARD_DOWN
                unseen = log.refresh().decisions and not (health and health.browsers)
                return watch.answer(), Exit.UNWATCHED if unseen else Exit.TIMED_OUT
            time.sleep(POLL)
        return watch.answer(), Exit.DONE

    @cached_property
    def _project(self) -> Project:
        return Project.at(self._folder)

    def _log(self, name: str) -> RunLog:
        """By its whole name: a prefix could come to mean another run."""
        if not self._project.has(name):
            cause = f"there is no run named {name!r}.{nearest(name, self._project.names())}"
            raise Refused(cause, "`loop up` creates one.")
        return self._project.store.open(name)
