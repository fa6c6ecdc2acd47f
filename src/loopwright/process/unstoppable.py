"""Do a short piece of work to its end, even if this process is killed meanwhile."""

import os
import pickle
import signal
from collections.abc import Callable
from contextlib import suppress

_STOPS = {signal.SIGINT, signal.SIGTERM, signal.SIGHUP}


def run_to_the_end(work: Callable[[], object]) -> None:
    """Call `work` in a child that holds our locks, and raise what it raised."""
    reader, writer = os.pipe()
    usual = {number: signal.signal(number, signal.SIG_IGN) for number in _STOPS}
    try:
        if (child := os.fork()) == 0:
            try:
                _in_the_child(work, writer)
            finally:
                os._exit(0)
        os.close(writer)
        with open(reader, "rb") as answer:
            outcome = answer.read()
        os.waitpid(child, 0)
    finally:
        for number, handler in usual.items():
            signal.signal(number, handler)
    if not outcome:
        raise ChildProcessError("the process that was changing the files was killed")
    if error := pickle.loads(outcome):
        raise error


def _in_the_child(work: Callable[[], object], writer: int) -> None:
    os.setsid()
    error = None
    try:
        work()
    except Exception as failure:
        error = failure
    with suppress(BrokenPipeError), open(writer, "wb") as answer:
        answer.write(pickle.dumps(error))
