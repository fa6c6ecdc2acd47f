"""Which pieces are under way and which may start, kept so that no step scans the whole plan."""

import bisect
from collections.abc import Mapping

from msgspec.structs import replace

from loopwright.core.piece import Piece
from loopwright.core.plan import Record
from loopwright.core.plan_validation import chain_lengths


class Queue(Record, frozen=True):
    # Each in the order of `rank`: longest chain first, then as the plan lists them.
    active: tuple[str, ...] = ()
    ready: tuple[str, ...] = ()
    unfinished: int = 0
    # Cancelled while their builders were at work, which takes a moment to end.
    leaving: tuple[str, ...] = ()
    rank: Mapping[str, int] = {}
    dependents: Mapping[str, list[str]] = {}

    @classmethod
    def of(cls, pieces: Mapping[str, Piece]) -> "Queue":
        lengths = chain_lengths(piece.spec for piece in pieces.values())
        order = sorted(pieces, key=lambda name: -lengths[name])
        left = [pieces[name] for name in order if not pieces[name].done]
        dependents: dict[str, list[str]] = {}
        for piece in pieces.values():
            for dep in set(piece.spec.deps):
                dependents.setdefault(dep, []).append(piece.id)
        return cls(
            tuple(piece.id for piece in left if _has_begun(piece)),
            tuple(piece.id for piece in left if _may_begin(piece, pieces)),
            len(left),
            tuple(piece.id for piece in pieces.values() if piece.cancelled and piece.building),
            {name: place for place, name in enumerate(order)},
            dependents,
        )

    def started(self, name: str) -> "Queue":
        if name in self.active:
            return self
        return replace(
            self, active=self._with(self.active, name), ready=self._without(self.ready, name)
        )

    def landed(self, name: str, pieces: Mapping[str, Piece]) -> "Queue":
        ready = self.ready
        for dependent in self.dependents.get(name, ()):
            if _may_begin(pieces[dependent], pieces):
                ready = self._with(ready, dependent)
        active = self._without(self.active, name)
        return replace(self, active=active, ready=ready, unfinished=self.unfinished - 1)

    def _with(self, names: tuple[str, ...], name: str) -> tuple[str, ...]:
        place = bisect.bisect(names, self.rank[name], key=self.rank.__getitem__)
        return (*names[:place], name, *names[place:])

    def _without(self, names: tuple[str, ...], name: str) -> tuple[str, ...]:
        place = bisect.bisect_left(names, self.rank[name], key=self.rank.__getitem__)
        return names[:place] + names[place + (names[place : place + 1] == (name,)) :]


def _has_begun(piece: Piece) -> bool:
    return piece.prepared or bool(piece.attempts) or piece.is_taken_over


def _may_begin(piece: Piece, pieces: Mapping[str, Piece]) -> bool:
    free = not (piece.held or piece.done or _has_begun(piece))
    return free and all(pieces[dep].done for dep in reversed(piece.spec.deps))
