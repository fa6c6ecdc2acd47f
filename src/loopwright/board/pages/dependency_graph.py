"""The dependency rail: pieces in an order that reads downwards, and the lines between them."""

import heapq
from functools import lru_cache
from typing import NamedTuple

Needs = tuple[tuple[str, tuple[str, ...]], ...]
# Past this many lines side by side, a dependency is told only in words.
MAX_TRACKS = 7
STEP, HEIGHT = 10, 40


class Row(NamedTuple):
    piece_id: str
    x: int
    # An SVG path, in a box that is HEIGHT high.
    lines: str


class Rail(NamedTuple):
    rows: list[Row]
    # Zero if no piece depends on another.
    width: int


@lru_cache(maxsize=32)
def layout(needs: Needs) -> Rail:
    deps = dict(needs)
    order = _ordered(needs)
    last_user = {dep: name for name in order for dep in deps[name]}
    # Each track carries one piece's line down to the last piece that needs it.
    tracks: list[str | None] = [None] * (MAX_TRACKS + 1)
    rows = []
    middle = HEIGHT // 2
    for name in order:
        joining = [n for n, held in enumerate(tracks) if held in deps[name]]
        ending = [n for n in joining if last_user[tracks[n] or ""] == name]
        tracks = [None if n in ending else held for n, held in enumerate(tracks)]
        own = ending[0] if ending else tracks.index(None)
        x = _x(own)
        lines = [f"M{_x(n)} 0V{HEIGHT}" for n, held in enumerate(tracks) if held]
        lines += [f"M{_x(n)} 0Q{_x(n)} {middle} {x} {middle}" for n in joining]
        if name in last_user and own < MAX_TRACKS:
            tracks[own] = name
            lines.append(f"M{x} {middle}V{HEIGHT}")
        rows.append(Row(name, x, "".join(lines)))
    return Rail(rows, max(row.x for row in rows) + STEP // 2 if last_user else 0)


def _x(track: int) -> int:
    return STEP * track + STEP // 2


def _ordered(needs: Needs) -> list[str]:
    """As the plan lists them, but each after all that it needs."""
    waits = [set(deps) for _, deps in needs]
    users: dict[str, list[int]] = {}
    for place, deps in enumerate(waits):
        for dep in deps:
            users.setdefault(dep, []).append(place)
    ready = [place for place, deps in enumerate(waits) if not deps]
    order = []
    while ready:
        order.append(name := needs[heapq.heappop(ready)][0])
        for place in users.get(name, ()):
            waits[place].remove(name)
            if not waits[place]:
                heapq.heappush(ready, place)
    return order
