"""What a project's runs have learnt of which checks cannot run beside another."""

import hashlib
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from loopwright.core.plan import Criterion
from loopwright.process.listeners import random_ports
from loopwright.store.home import make, write_whole

MAX_PORTS = 50


class Learnt(msgspec.Struct, frozen=True):
    """This is stored: give new fields defaults."""

    # It came out otherwise alone than beside another check.
    clashes: bool = False
    # The ports that it listens on every time. They matter only on a shared loopback.
    fixed_ports: tuple[int, ...] = ()
    # A pass beside a server has been confirmed alone.
    confirmed: bool = False
    # The ports that it listened on last, and those of the checks that were beside it.
    own_ports: tuple[int, ...] = ()
    nearby_ports: tuple[int, ...] = ()

    def with_own_ports(self, ports: Collection[int]) -> "Learnt":
        if not ports:
            return self
        fixed = {*self.fixed_ports, *(port for port in ports if _is_fixed(port, self.own_ports))}
        return replace(self, fixed_ports=_bounded(fixed), own_ports=_bounded(ports))

    def with_nearby_ports(self, ports: Collection[int]) -> "Learnt":
        return replace(self, nearby_ports=_bounded(ports)) if ports else self

    def doubts_a_pass_beside(self, ports: Collection[int]) -> bool:
        """Return whether another check's server, on one of these ports, may have answered."""
        known = (*self.own_ports, *self.nearby_ports)
        return any(not self.confirmed or _is_fixed(port, known) for port in ports)


class Clashes:
    """One file for each command, so that a changed command starts afresh."""

    def __init__(self, project_folder: Path | None) -> None:
        self._folder = project_folder / "clashes" if project_folder else None

    def of(self, criterion: Criterion) -> Learnt:
        with suppress(OSError, msgspec.DecodeError):
            if self._folder:
                return msgspec.json.decode(
                    (self._folder / _name(criterion)).read_bytes(), type=Learnt
                )
        return Learnt()

    def keep(self, criterion: Criterion, learnt: Learnt) -> None:
        before = self.of(criterion)
        # Another run may have learnt something meanwhile.
        fixed = _bounded({*learnt.fixed_ports, *before.fixed_ports})
        learnt = replace(learnt, clashes=learnt.clashes or before.clashes, fixed_ports=fixed)
        if self._folder and learnt != before:
            write_whole(make(self._folder) / _name(criterion), msgspec.json.encode(learnt))


def _name(criterion: Criterion) -> str:
    key = f"{criterion.dir}\0{criterion.command}".encode(errors="replace")
    return f"{hashlib.sha256(key).hexdigest()[:16]}.json"


def _is_fixed(port: int, seen_before: Collection[int]) -> bool:
    return port in seen_before or port not in random_ports()


def _bounded(ports: Collection[int]) -> tuple[int, ...]:
    return tuple(sorted(ports)[:MAX_PORTS])
