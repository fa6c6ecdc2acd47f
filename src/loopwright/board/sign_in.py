"""The addresses at which a browser signs in to a hosted board."""

from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route


async def sign_in(request: Request) -> Response:
    raise HTTPException(401, "sign in.\nEach credential opens one project.")


ROUTES = [Route("/sign-in", sign_in)]
