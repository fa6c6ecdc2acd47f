"""Lend loopbacks. Making one takes longer than a short check, so an unused one is lent again."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from loopwright.process.loopback import Loopback

# In seconds. Each holds two processes, and the machine's routes as they were at its start.
MAX_IDLE = 2.0

_lock = threading.Lock()
# Each with the timer that will close it.
_idle: dict[Loopback, threading.Timer] = {}


@contextmanager
def borrowed(*, online: bool) -> Iterator[Loopback]:
    """Give one that may still be starting. All that runs in it must end with the block."""
    with _lock:
        found = next((one for one in reversed(_idle) if one.is_online == online), None)
        if found:
            _idle.pop(found).cancel()
    loopback = found or Loopback(online=online)
    try:
        yield loopback
    finally:
        if loopback.reset():
            timer = threading.Timer(MAX_IDLE, _close_if_idle, [loopback])
            timer.daemon = True
            with _lock:
                _idle[loopback] = timer
                timer.start()
        else:
            loopback.close()


def _close_if_idle(loopback: Loopback) -> None:
    with _lock:
        was_idle = _idle.pop(loopback, None)
    if was_idle:
        loopback.close()
