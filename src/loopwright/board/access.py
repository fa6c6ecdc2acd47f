"""Who is asking. Every request passes here, and every answer gets its headers here."""

import re
import time
from typing import NamedTuple
from urllib.parse import parse_qs

from starlette.datastructures import MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from loopwright.app.outside import VERSION
from loopwright.board.errors import STYLE_HASH, refusal
from loopwright.board.request import bytes_of
from loopwright.board.site import Site
from loopwright.errors import Missing
from loopwright.formats.text import one_line
from loopwright.store.credentials import Credential, Credentials, cookie_for

PERSON_SECONDS = 30 * 24 * 3600
MAX_ADDRESS = 8192
_REVOKED = "this browser's credential has been revoked."
HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{STYLE_HASH}'; "
        "img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
        "frame-ancestors 'none'"
    ),
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Loop-Protocol": str(VERSION),
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Visitor(NamedTuple):
    site: Site
    # By cookie. On a hosted board a browser has one for each project.
    held: dict[str, Credential]
    # Whether it showed the token itself, and not only the cookie that is made from it.
    proven: bool = False
    # A token that this request earned, for the browser to keep.
    granted: str = ""
    # The projects for which it has a cookie that is no longer valid.
    lapsed: frozenset[str] = frozenset()

    @property
    def new(self) -> Credential | None:
        return self.held[cookie_for(self.granted)] if self.granted else None

    def credential_for(self, project: str) -> Credential | None:
        fits = (c for c in self.held.values() if c.project == project or not self.site.hosted)
        return next(fits, None)

    def sees(self, project: str) -> bool:
        return self.credential_for(project) is not None

    def decides_in(self, project: str) -> bool:
        credential = self.credential_for(project)
        return credential is not None and credential.role == "person"

    def label_in(self, project: str) -> str:
        """Return who is signed in to the project, or with none, to any."""
        held = (c for c in self.held.values() if project in ("", c.project))
        return ", ".join(sorted({credential.label for credential in held}))

    def confirm(self) -> None:
        """Check again that the visitor may see this, as an answer can take a while."""
        if not all(map(Credentials(self.site.root).find, self.held)):
            raise _unknown("that credential has been revoked.", self.site)


def visitor_of(request: Request) -> Visitor:
    visitor: Visitor = request.scope["visitor"]
    return visitor


def run_named(request: Request) -> tuple[str, str]:
    return project_named(request), request.path_params["run"]


def project_named(request: Request) -> str:
    """Another's project looks like one that does not exist."""
    project = request.path_params["project"]
    visitor = visitor_of(request)
    if not visitor.sees(project):
        if project in visitor.lapsed:
            raise _unknown(_REVOKED, visitor.site)
        raise Missing(f"there is no project {project!r}.", "Fleet lists them.")
    return str(project)


def person_in(request: Request, project: str) -> str:
    """The name to record. Anyone but a person is refused."""
    visitor = visitor_of(request)
    credential = visitor.credential_for(project)
    advice = visitor.site.how_to_decide
    if credential is None or credential.role != "person":
        raise HTTPException(403, f"this token can view, but not decide.\n{advice}")
    if not visitor.proven and request.headers.get("sec-fetch-mode") == "navigate":
        raise HTTPException(
            403,
            "nothing was decided, as the page's scripts did not run.\n"
            "Allow JavaScript for the board, go back, and reload the page.",
        )
    if not visitor.proven:
        raise HTTPException(403, f"this browser has lost its key to decide with.\n{advice}")
    return credential.name


class Access:
    def __init__(self, app: ASGIApp, site: Site) -> None:
        self._app = app
        self._site = site
        self._credentials = Credentials(site.root)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        headers = dict(HEADERS)
        begun = False
        scope["site"] = self._site

        async def with_headers(message: Message) -> None:
            nonlocal begun
            if message["type"] == "http.response.start":
                begun = True
                MutableHeaders(scope=message).update(headers)
            await send(message)

        try:
            self._check_source(request)
            scope["visitor"] = visitor = await self._identify(request)
            if visitor.new:
                headers["Set-Cookie"] = (
                    f"{_cookie_name(request)}{visitor.new.project}={cookie_for(visitor.granted)}; "
                    f"Path=/; Max-Age={PERSON_SECONDS}; HttpOnly; SameSite=Lax"
                ) + ("; Secure" if self._site.public else "")
            await self._app(scope, receive, with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            if begun:
                raise
            await refusal(request, error)(scope, receive, with_headers)

    def _check_source(self, request: Request) -> None:
        """Any port will do in Host, for the sake of an SSH tunnel: it is names that are rebound."""
        headers = request.headers
        public = self._site.public
        host = headers.get("host", "").lower()
        local = re.fullmatch(r"(127\.0\.0\.1|localhost|\[::1\])(:[0-9]{1,5})?", host)
        if not local and f"https://{host.removesuffix(':443')}" != public:
            raise HTTPException(
                403, f"the Host {one_line(host)!r} is not this board's.\nUse its link."
            )
        ours = (None, public or None, f"http://{host}" if local else None)
        foreign = headers.get("sec-fetch-site") in ("cross-site", "same-site")
        if headers.get("origin") not in ours or (
            foreign and headers.get("sec-fetch-dest") != "document"
        ):
            raise HTTPException(
                403, "the request's Origin is another site.\nUse the board's own page."
            )
        if len(request.scope["raw_path"]) + len(request.scope["query_string"]) > MAX_ADDRESS:
            raise HTTPException(
                414, f"the address is over the limit of {MAX_ADDRESS:,} characters."
            )
        if (theirs := headers.get("loop-protocol", str(VERSION))) != str(VERSION):
            raise HTTPException(
                400, f"this server speaks protocol {VERSION}, not {one_line(theirs)}."
            )

    async def _identify(self, request: Request) -> Visitor:
        if header := request.headers.get("authorization"):
            scheme, _, token = header.partition(" ")
            found = self._credentials.find(cookie := cookie_for(token.strip()))
            if scheme.lower() != "bearer" or found is None or found.once:
                raise _unknown(
                    "that token is not valid here: it is wrong, revoked or expired.", self._site
                )
            return Visitor(self._site, {cookie: found}, proven=True)
        visitor = self._by_cookies(request)
        token = request.query_params.get("token", "") if request.method == "GET" else ""
        if (
            signs_in := self._site.hosted
            and request.method == "POST"
            and "sign-in" in request.query_params
        ):
            form = parse_qs((await bytes_of(request, 1024)).decode(errors="replace"))
            token, request.scope["method"] = form.get("token", [""])[0].strip(), "GET"
        visitor = self._admitted(visitor, token) if token else visitor
        if not visitor.held:
            raise _unknown(self._why_unknown(visitor, token), self._site)
        if signs_in and not visitor.new:
            request.scope["visitor"] = visitor  # the page says who is still signed in
            raise _unknown("that is no credential.", self._site)
        return visitor

    def _by_cookies(self, request: Request) -> Visitor:
        held = {}
        lapsed = set()
        for name, cookie in cookies_of(request).items():
            found = self._credentials.find(cookie)
            if found and not found.once:
                held[cookie] = found
            else:
                lapsed.add(name.removeprefix(_cookie_name(request)))
        return Visitor(self._site, held, lapsed=frozenset(lapsed))

    def _why_unknown(self, visitor: Visitor, token: str) -> str:
        hosted = self._site.hosted
        if token:
            return (
                "that is no credential." if hosted else "this link has been used, or has expired."
            )
        if visitor.lapsed:
            return _REVOKED if hosted else "this browser's access has expired, or was ended."
        return "you are signed out." if hosted else "this takes a token."

    def _admitted(self, visitor: Visitor, token: str) -> Visitor:
        """Return the visitor with this token in place of any that it had for the project."""
        found = self._credentials.find(cookie_for(token))
        if found is None:
            return visitor
        # On this machine's board, a link that views is one that the same person's agent printed.
        if not self._site.hosted and visitor.decides_in(found.project) and found.role != "person":
            return visitor
        if found.once:
            if not self._credentials.revoke(self._credentials.id_of(token)):
                return visitor
            found = Credential(found.role, time.time() + PERSON_SECONDS)
            token = self._credentials.issue(found)
        others = {cookie: c for cookie, c in visitor.held.items() if c.project != found.project}
        return visitor._replace(held=others | {cookie_for(token): found}, granted=token)


def cookies_of(request: Request) -> dict[str, str]:
    """Return the cookies that this board set, by name."""
    prefix = _cookie_name(request)
    return {name: value for name, value in request.cookies.items() if name.startswith(prefix)}


def _cookie_name(request: Request) -> str:
    """Cookies know no ports, and two boards may share a host. The project follows this."""
    return f"loop-{request.headers['host'].rpartition(']')[2].partition(':')[2]}-"


def _unknown(cause: str, site: Site) -> HTTPException:
    advice = "Use a credential from `loop serve issue`." if site.hosted else site.how_to_decide
    return HTTPException(401, f"{cause}\n{advice}", {"WWW-Authenticate": "Bearer"})
