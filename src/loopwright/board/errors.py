"""An error as an answer: a page for a browser that came to see one, and otherwise JSON."""

import base64
import hashlib
import html
import logging

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response

from loopwright.board.render import ticked
from loopwright.errors import LoopError, Missing, NotRatified, Refused, Waiting
from loopwright.formats.text import strip_controls

# This page cannot link to the style sheet, which takes a token too.
_STYLE = (
    ":root{color-scheme:light dark}body{font:15px/1.5 system-ui,sans-serif;max-width:36rem;"
    "margin:20vh auto;padding:0 1.5rem;overflow-wrap:anywhere}h1{font-size:1.15rem}"
    "input,button{font:inherit;padding:.3rem .6rem}"
)
STYLE_HASH = base64.b64encode(hashlib.sha256(_STYLE.encode()).digest()).decode()
_SIGN_IN = (
    '<form method="post" action="{}?sign-in"><label>Credential '
    '<input name="token" type="password" required></label> <button>Sign in</button></form>'
)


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
    cause, _, rest = (text[:1].upper() + text[1:]).partition("\n")
    ways = '<p><a href="/">Go to Fleet</a></p>' if "visitor" in request.scope else ""
    if request.scope["site"].hosted and status in (401, 404):
        path = request.scope["raw_path"].decode(errors="replace")
        ways = _SIGN_IN.format(html.escape(path) if path.startswith("/p/") else "/") + ways
    page = (
        '<!doctype html><html lang="en"><meta charset="utf-8"><title>Loopwright</title>'
        f'<meta name="viewport" content="width=device-width"><style>{_STYLE}</style>'
        f"<main><h1>{ticked(cause)}</h1><p>{ticked(rest)}</p>{ways}</main></html>"
    )
    return HTMLResponse(page, status, headers)
