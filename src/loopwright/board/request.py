"""Read what a request says, and refuse one that is malformed or too large."""

import re
from typing import TypeVar

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import Response

from loopwright.core.plan import MAX_GOAL_BYTES
from loopwright.formats.text import one_line

T = TypeVar("T")


def query_of(request: Request, shape: type[T]) -> T:
    try:
        return msgspec.convert(dict(request.query_params), shape, strict=False)
    except msgspec.ValidationError as error:
        raise HTTPException(400, f"the address is not valid: {one_line(str(error))}.") from error


def number_in(request: Request, name: str) -> int:
    if not re.fullmatch(r"[0-9]{1,15}", request.path_params[name]):
        raise HTTPException(404, "there is nothing at this address.")
    return int(request.path_params[name])


async def bytes_of(request: Request, limit: int) -> bytes:
    size = f"{limit // 10**6} MB" if limit > 10**6 else f"{limit:,} bytes"
    too_large = HTTPException(413, f"the request is over the limit of {size}.\nShorten it.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


async def body_of(request: Request, decoder: msgspec.json.Decoder[T]) -> T:
    body = await bytes_of(request, MAX_GOAL_BYTES)
    if request.headers.get("content-type", "").partition(";")[0].lower() != "application/json":
        raise HTTPException(415, "the request is not marked as JSON.\nSend application/json.")
    try:
        return decoder.decode(body)
    except (ValueError, RecursionError) as error:
        cause = (
            "it nests too deep" if isinstance(error, RecursionError) else one_line(str(error), 300)
        )
        raise HTTPException(400, f"the request is not valid: {cause}.") from error


def json(value: object) -> Response:
    return Response(msgspec.json.encode(value), media_type="application/json")
