"""The protocol against `loop serve`."""

import os
import time
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from loopwright.app.outside import VERSION
from loopwright.app.outside.parse_push import Pushed
from loopwright.cli import output
from loopwright.cli.outside_client import Json
from loopwright.connect.hosted import Client, Down, address_of
from loopwright.errors import Exit, require
from loopwright.project.files import read_text

# Proxies end a request that is silent for much longer.
LONG_POLL = 25.0


class Hosted:
    def __init__(self, server: str) -> None:
        self._client = Client(address_of(server), _credential(), VERSION)

    def greet(self) -> None:
        self._client.call("protocol")

    def up(self, name: str, agent: str, model: str, no_open: bool) -> Json:
        answer = self._client.call("up", b"", loop=name, agent=agent, model=model)
        fleet = {"url": f"{self._client.url}/", "started": False}
        url = self._client.url + answer["path"]
        return {"url": url, "cursor": answer["cursor"], "fleet": fleet, "opened": False}

    def plan(self, name: str, text: str, key: str) -> int:
        return int(self._client.write("plan", text.encode(), key, loop=name)["revision"])

    def keep_image(self, name: str, data: bytes) -> str:
        return str(self._client.call("image", data, "application/octet-stream", loop=name)["image"])

    def push(self, name: str, batch: list[Pushed], key: str) -> int:
        return int(self._client.write("push", msgspec.json.encode(batch), key, loop=name)["cursor"])

    def state(self, name: str | None) -> Json:
        require(bool(name), "a hosted board has no latest run.", "Name one with --loop.")
        answer: Json = self._client.call("state", loop=name)
        return answer

    def wait(
        self, name: str, since: int, timeout: float, wake_on: Literal["any", "user", "gate"]
    ) -> tuple[Json, Exit]:
        deadline = time.monotonic() + timeout
        found: Json = {"cursor": since, "events": []}
        while True:
            left = round(min(LONG_POLL, max(0.0, deadline - time.monotonic())), 3)
            try:
                more = self._client.call(
                    "wait", loop=name, since=found["cursor"], timeout=left, wakeOn=wake_on
                )
            except Down as error:
                output.say(str(error))
                return found, Exit.BOARD_DOWN
            found = {"cursor": more["cursor"], "events": found["events"] + more["events"]}
            if more["exit"] == Exit.DONE or time.monotonic() >= deadline:
                return found, Exit(more["exit"])


def _credential() -> str:
    advice = "Point it at a file that holds what `loop serve issue` printed."
    file = os.environ.get("LOOP_CREDENTIAL_FILE", "")
    require(bool(file), "LOOP_SERVER is set, and LOOP_CREDENTIAL_FILE is not.", advice)
    token = read_text(Path(file).expanduser(), "the credential").strip()
    with suppress(ValueError, LookupError, TypeError):  # as `issue --json` prints it
        token = str(msgspec.json.decode(token)["token"])
    require(
        token.isascii() and token.isalnum(), "LOOP_CREDENTIAL_FILE holds no credential.", advice
    )
    return token
