"""Which view of a run is shown. All of it is in the address, so any view can be linked to."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Generic, Literal, TypeVar
from urllib.parse import urlencode

import msgspec

T = TypeVar("T")
Number = Annotated[int, msgspec.Meta(ge=1, lt=1 << 31)]
# 0 names none.
Candidate = Annotated[int, msgspec.Meta(ge=0, lt=1 << 31)]
PER_PAGE = 200


class Address(msgspec.Struct, frozen=True, omit_defaults=True):
    tab: Literal["pieces", "timeline", "audit", "stats"] = "pieces"
    page: Number = 1
    # The audit, for this piece alone.
    only: str = ""
    drawer: Literal["", "piece", "run", "editor"] = ""
    piece: str = ""
    attempt: Number | None = None
    candidate: Candidate = 0
    # What the drawer scrolls to.
    criterion: str = ""
    diff: bool = False


def link(
    path: str, query: msgspec.Struct, more: Mapping[str, object] | None = None, /, **changes: object
) -> str:
    """Return the address with that query, changed by `changes`, and with `more` beside it."""
    changed = msgspec.to_builtins(msgspec.structs.replace(query, **changes))
    words = urlencode({**changed, **(more or {})})
    return f"{path}?{words}" if words else path


class Paged(Generic[T]):
    """Pages have fixed bounds, so that what is added later moves nothing that is being read."""

    def __init__(self, items: Sequence[T], page: int, size: int = PER_PAGE) -> None:
        self.total = len(items)
        self.last = max(1, -(-self.total // size))
        self.page = min(page, self.last)
        self.first = (self.page - 1) * size
        self.items = items[self.first : self.first + size]
