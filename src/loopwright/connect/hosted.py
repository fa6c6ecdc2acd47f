"""The client of `loop serve`. A fault is reported: nothing falls back to this machine."""

import hashlib
import http.client
import ipaddress
import secrets
import time
import urllib.error
import urllib.request
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlencode, urlsplit

import msgspec

from loopwright.errors import Exit, LoopError, Refused, Unready, require
from loopwright.formats.text import one_line
from loopwright.store.home import home, make

# How long a server that does not answer is tried again, and how long one answer may take.
PATIENCE, ANSWER_SECONDS = 8.0, 60.0
RETRY_WITHIN = 3600
_PASSING = (502, 503, 504)


class Down(Unready):
    """No answer came. `sent` says whether the request may have arrived all the same."""

    sent = False


class Client:
    def __init__(self, url: str, token: str, version: int) -> None:
        self.url = url
        self._token = token
        self._version = str(version)
        # No redirect is followed, as it would carry the credential elsewhere.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        if self.url.startswith("https:"):
            self._opener.add_handler(urllib.request.ProxyHandler())
            self._opener.add_handler(urllib.request.HTTPSHandler())

    def write(self, verb: str, body: bytes, key: str, **query: object) -> Any:
        """Send a writing request. It counts once, however often it is sent.

        If its fate stays unknown, the next call with the same body is taken for its retry.
        """
        same = hashlib.sha256(f"{self.url} {self._token} {verb} {query}".encode() + body)
        unanswered = home() / "unanswered" / same.hexdigest()[:32]
        earlier = "" if key else _claimed(unanswered)
        key = key or earlier or secrets.token_hex(16)
        try:
            return self.call(verb, body, "application/json", **query, id=key)
        except Down as error:
            if error.sent or earlier:
                with suppress(OSError):
                    (make(unanswered) / key.encode().hex()).touch()
                error.args = (f"{error} Sending the same again is safe: it counts once.",)
            raise

    def call(
        self, verb: str, body: bytes | None = None, kind: str = "application/json", **query: object
    ) -> Any:
        request = urllib.request.Request(f"{self.url}/api/{verb}?{urlencode(query)}", body)
        request.add_header("Authorization", f"Bearer {self._token}")
        request.add_header("Loop-Protocol", self._version)
        request.add_header("Content-Type", kind)
        deadline = None
        pause = 0.1
        sent = False
        while True:
            try:
                with self._opener.open(request, timeout=ANSWER_SECONDS) as reply:
                    if reply.status not in _PASSING or "Loop-Protocol" in reply.headers:
                        return self._answer(
                            reply.status, reply.headers["Loop-Protocol"], reply.read()
                        )
                    why: object = f"HTTP {reply.status}"
            except (OSError, http.client.HTTPException) as error:
                why = error.reason if isinstance(error, urllib.error.URLError) else error
            refused = isinstance(why, ConnectionRefusedError)
            sent = sent or not refused
            deadline = deadline or time.monotonic() + PATIENCE
            if time.monotonic() > deadline or isinstance(why, ValueError):  # a bad certificate
                down = Down(f"{self.url} does not answer: {why}.", "See to it, or to LOOP_SERVER.")
                down.sent = sent
                raise down
            time.sleep(pause := min(1.0, pause * 1.5))

    def _answer(self, status: int, version: str | None, data: bytes) -> Any:
        if version not in (None, self._version):
            cause = (
                f"{self.url} speaks protocol {one_line(version)}, and this `loop` {self._version}."
            )
            raise Unready(cause, "Upgrade the older of the two.")
        try:
            answer = msgspec.json.decode(data, type=dict[str, Any])
        except ValueError:
            version = None
        if version is None:
            cause = f"{self.url} answered HTTP {status}, and not as a Loopwright server."
            raise Unready(cause, "See to it, or to LOOP_SERVER. Redirects are not followed.")
        if status == 200:
            return answer
        error = LoopError(f"{answer.get('error')}" + (f" (HTTP {status})" if status >= 500 else ""))
        error.exit = Exit.UNREADY if status == 401 or status >= 500 else Exit.REFUSED
        if answer.get("exit") == Exit.WAITING:
            error.exit = Exit.WAITING
        raise error


def _claimed(folder: Path) -> str:
    """The key of a like write that got no answer. Only one caller gets it."""
    for file in folder.glob("*"):
        with suppress(OSError, ValueError):
            fresh = time.time() - file.stat().st_mtime < RETRY_WITHIN
            file.unlink()
            if fresh:
                return bytes.fromhex(file.name).decode()
    return ""


def address_of(server: str) -> str:
    advice = "Set it to an address such as https://loop.example.com."
    try:
        parts = urlsplit(server.strip())
        host = parts.hostname or ""
        _ = parts.port
    except ValueError as error:
        raise Refused(f"LOOP_SERVER is not an address: {error}.", advice) from error
    plain = parts.path in ("", "/") and not (parts.query or parts.username) and host.isascii()
    require(
        parts.scheme in ("http", "https") and bool(host) and plain,
        "LOOP_SERVER is not valid.",
        advice,
    )
    require(
        parts.scheme == "https" or _is_loopback(host),
        f"LOOP_SERVER is plain HTTP to {host}, which would expose the credential.",
        "Use https, through a proxy that ends TLS.",
    )
    return f"{parts.scheme}://{parts.netloc}"


def _is_loopback(host: str) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host).is_loopback
    return host == "localhost"
