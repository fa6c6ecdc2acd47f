"""The places in which a shift's runs may work at once."""

import threading
from collections.abc import Callable

POLL = 0.1


class Slots:
    """Each is held by a ticket's name. Safe to share between threads."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._holders: set[str] = set()
        self._waiting = 0
        self._changed = threading.Condition()

    @property
    def are_free(self) -> bool:
        """Whether a new ticket may start. One that has a pull request to mend goes first."""
        with self._changed:
            return len(self._holders) + self._waiting < self._count

    def holds(self, name: str) -> bool:
        return name in self._holders

    def take(self, name: str) -> None:
        with self._changed:
            self._holders.add(name)

    def wait_for(self, name: str, interrupted: Callable[[], bool]) -> bool:
        """Take one, unless it holds one. Return False if it was interrupted first."""
        with self._changed:
            self._waiting += 1
            while name not in self._holders and not interrupted():
                if len(self._holders) < self._count:
                    self._holders.add(name)
                else:
                    self._changed.wait(POLL)
            self._waiting -= 1
            return name in self._holders

    def give_back(self, name: str) -> None:
        with self._changed:
            self._holders.discard(name)
            self._changed.notify_all()
