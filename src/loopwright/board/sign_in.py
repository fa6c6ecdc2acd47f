"""The addresses at which a browser signs in to a hosted board, and out of it."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.routing import Route

from loopwright.board.access import cookies_of


async def sign_in(request: Request) -> Response:
    raise HTTPException(401, "sign in.\nEach credential opens one project.")


async def sign_out(request: Request) -> Response:
    """Take every project's cookie from the browser. The credentials themselves stay valid."""
    response = RedirectResponse("/", 303)
    for name in cookies_of(request):
        response.delete_cookie(name, secure=bool(request.scope["site"].public), httponly=True)
    return response


ROUTES = [Route("/sign-in", sign_in), Route("/sign-out", sign_out, methods=["POST"])]
