"""Short forms of ids for a narrow place, which still tell the ids apart."""

import re
from collections import Counter
from collections.abc import Sequence


def stubs(ids: Sequence[str], width: int) -> dict[str, str]:
    """Return for each id a label of at most `width` characters that no other id has."""
    labels = {one: _cut(one, width) for one in ids}
    for shorten in (_from_the_difference, _both_ends, _numbered):
        uses = Counter(labels.values())
        for one in labels:
            if uses[labels[one]] > 1 and len(one) > width:
                labels[one] = shorten(one, ids, width)
    return labels


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"


def _from_the_difference(one: str, ids: Sequence[str], width: int) -> str:
    """Leave out the words that it shares with the id that is most like it."""
    ordered = sorted(ids)
    place = ordered.index(one)
    neighbours = ordered[max(place - 1, 0) : place] + ordered[place + 1 : place + 2]
    shared = max(_shared_length(one, other) for other in neighbours)
    # One id may be the beginning of another.
    shared = min(shared, len(one) - 1)
    word_start = len(re.sub(r"[^\W_]*\Z", "", one[:shared]))
    # Two ellipses and the first character that differs must fit.
    start = max(word_start, shared - (width - 3))
    return _cut(f"…{one[start:]}", width)


def _shared_length(one: str, other: str) -> int:
    """Return how many characters the two begin with in common."""
    pairs = enumerate(zip(one, other, strict=False))
    return next((n for n, (a, b) in pairs if a != b), min(len(one), len(other)))


def _both_ends(one: str, ids: Sequence[str], width: int) -> str:
    head = (width - 1) // 2
    tail = width - 1 - head
    return f"{one[:head]}…{one[-tail:]}"


def _numbered(one: str, ids: Sequence[str], width: int) -> str:
    return _cut(f"{ids.index(one) + 1} {one}", width)
