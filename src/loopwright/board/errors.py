"""An error as an answer: a page for a browser that came to see one, and otherwise JSON."""

import base64
import hashlib
import logging

from markupsafe import Markup
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from loopwright.board.render import render, sentence
from loopwright.errors import LoopError, Missing, NotRatified, Refused, Waiting
from loopwright.formats.text import strip_controls

# This page cannot link to the style sheet, which takes a token too.
_STYLE = (
    ":root{color-scheme:light dark;background:Canvas}"
    "body{font:15px/1.5 system-ui,sans-serif;max-width:36rem;"
    "margin:20vh auto;padding:0 1.5rem;overflow-wrap:anywhere}h1{font-size:1.15rem}"
    "input,button{font:inherit;padding:.3rem .6rem}"
)
STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()


def refusal(request: Request, error: Exception) -> Response:
    headers: dict[str, str] = {}
    more: dict[str, object] = {}
    if isinstance(error, HTTPException):
        status = error.status_code
        text = error.detail
        headers = dict(error.headers or {})
    elif isinstance(error, LoopError):
        refused = isinstance(error, Refused | Waiting)
        status = 404 if isinstance(error, Missing) else 409 if refused else 503
        text = str(error)
        more = {"exit": error.exit} | (
            {"code": "not-ratified"} if isinstance(error, NotRatified) else {}
        )
    else:
        logging.getLogger(__name__).error("a request failed", exc_info=error)
        status = 500
        text = "this is a bug in Loopwright.\nPlease report it, with the server's log."
    if "text/html" not in request.headers.get("accept", ""):
        return JSONResponse({"error": strip_controls(text), **more}, status, headers)
    return HTMLResponse(_page(request, status, text), status, headers)


def _page(request: Request, status: int, text: str) -> str:
    cause, _, advice = sentence(text).partition("\n")
    sign_in_at = ""
    if request.scope["site"].hosted and status in (401, 404):
        path = request.scope["raw_path"].decode(errors="replace")
        sign_in_at = path if path.startswith(("/p/", "/wiki/")) else "/"
    return render(
        "refusal.html",
        style=Markup(_STYLE),
        cause=cause,
        advice=advice,
        sign_in_at=sign_in_at,
        visitor=request.scope.get("visitor"),
    )
