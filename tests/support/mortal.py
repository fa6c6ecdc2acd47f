"""The real `loop`, with a witness at each boundary between an intent, its effect and its record.

Every boundary's name goes to $NOTES/boundaries, and every event that the store acknowledged to
$NOTES/acknowledged. With DIE_AT="NAME#N" it kills itself the nth time that it reaches that one.
The wall clock is ahead by the seconds in $NOTES/clock, if that exists.
"""

import fcntl
import os
import signal
import termios
import threading
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path

import msgspec

from loopwright.__main__ import main
from loopwright.git.call import Git
from loopwright.process import run
from loopwright.store.runs import RunLog

NOTES = Path(os.environ["NOTES"])
WRITES = {"add", "clean", "commit-tree", "read-tree", "update-ref", "worktree", "write-tree"}
reached, lock = Counter(), threading.Lock()


def note(file, line):
    with (NOTES / file).open("ab", buffering=0) as out:
        out.write(line + b"\n")


def boundary(name):
    with lock:
        reached[name] += 1
        note("boundaries", (place := f"{name}#{reached[name]}").encode())
        if place == os.environ.get("DIE_AT"):
            os.kill(os.getpid(), signal.SIGKILL)


def wrap(owner, name, wrapper):
    real = getattr(owner, name)
    setattr(owner, name, lambda *args, **options: wrapper(real, *args, **options))


def inserting(real, *args):
    steps = real(*args)
    for _, entry in steps:
        boundary(f"before {entry.event.__struct_config__.tag}")
    return steps


def writing(real, log, *args):
    with log._database.lock:
        cursor = log.state.cursor
        answer = real(log, *args)
        for entry in log.entries(cursor):
            note("acknowledged", log.folder.name.encode() + b" " + msgspec.json.encode(entry))
        for entry in log.entries(cursor):
            boundary(f"after {entry.event.__struct_config__.tag}")
        return answer


def calling_git(real, git, *args, **options):
    reply = real(git, *args, **options)
    if args[0] in WRITES:
        boundary(f"after git {args[0]}")
    return reply


def streaming(real, *args):
    boundary("after a process starts")
    cut = real(*args)
    boundary("after a process ends")
    return cut


def telling_the_time(real):
    with suppress(OSError, ValueError):
        return real() + float((NOTES / "clock").read_text())
    return real()


if __name__ == "__main__":
    wrap(RunLog, "_insert", inserting)
    wrap(RunLog, "write", writing)
    wrap(Git, "reply", calling_git)
    wrap(run, "_stream", streaming)
    if (NOTES / "clock").exists():
        wrap(time, "time", telling_the_time)
    if os.isatty(0):  # so that closing the terminal hangs it up
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    main()
