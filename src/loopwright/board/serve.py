"""Run the board for a team, in the foreground."""

import os
import socket
from collections.abc import Callable
from urllib.parse import urlsplit

from loopwright.board.server import serve
from loopwright.board.site import Site
from loopwright.errors import Unready, require
from loopwright.store.home import board_folder, hosted_root, make
from loopwright.store.lease import Lease


def host_board(host: str, port: int, public_url: str, announce: Callable[[str], object]) -> None:
    site = Site(hosted_root(), hosted=True, public=_origin(public_url))
    require(
        host in ("127.0.0.1", "localhost", "::1") or bool(site.public),
        f"on {host} the server must know its own name, to refuse requests for any other.",
        "Add --public-url, with the https address of the proxy in front of it.",
    )
    # The bell has one listener.
    if not Lease(make(board_folder(site.root)) / "lease").take():
        raise Unready(f"another `loop serve` is using {site.root}.", "End it, or set LOOP_HOME.")
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        why = os.strerror(error.errno) if error.errno and error.errno > 0 else "no such address"
        raise Unready(
            f"cannot listen on {host}:{port}: {why}.", "Change --host or --port."
        ) from error
    name = f"[{host}]" if ":" in host else host
    announce(f"http://{name}:{listener.getsockname()[1]}")
    serve(listener, site)


def _origin(url: str) -> str:
    """As a browser would send it."""
    try:
        parts = urlsplit(url.strip().lower())
        sound = parts.scheme == "https" and parts.hostname and parts.port != 0
    except ValueError:
        sound = False
    require(
        not url or bool(sound and parts.path in ("", "/") and not (parts.query or parts.username)),
        "--public-url must be https and a host, with no path.",
        "Give one such as https://loop.example.com.",
    )
    return f"https://{parts.netloc.removesuffix(':443')}" if url else ""
