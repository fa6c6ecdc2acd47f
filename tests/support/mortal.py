"""The real `loop`, with a witness at each boundary between an intent, its effect and its record.

Every boundary's name goes to $NOTES/boundaries, and every event that the store acknowledged to
$NOTES/acknowledged. With DIE_AT="NAME#N" it kills itself the nth time that it reaches that one.
With REHEARSING, $NOTES/states says what a kill at each boundary would leave behind.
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
from loopwright.connect.forge.api import Api
from loopwright.git.call import Git
from loopwright.process import run
from loopwright.store.runs import RunLog, Store
from loopwright.store.shifts import Shifts

NOTES = Path(os.environ["NOTES"])
WRITES = {
    *("add", "checkout-index", "clean", "commit-tree", "fetch", "read-tree", "update-index"),
    *("update-ref", "worktree", "write-tree"),
}
PID = os.getpid()
reached, lock = Counter(), threading.Lock()


def note(file, line):
    with (NOTES / file).open("ab", buffering=0) as out:
        out.write(line + b"\n")


def state():
    """A digest of the files, and of how far processes and requests have come.

    It leaves out git's objects, which mean nothing until a ref names them, and the heartbeat.
    """
    found = [n for name, n in reached.items() if "process" in name or "after a write" in name]
    for top in (os.environ["LOOP_HOME"], NOTES.with_name("shop")):
        for folder, folders, names in os.walk(top):
            folders[:] = sorted(set(folders) - {"objects"})
            found.append(folder)
            for name in sorted(set(names) - {"lease", "events.db-shm"}):
                with suppress(FileNotFoundError):
                    status = os.lstat(Path(folder, name))
                    found.append((name, status.st_size, status.st_mtime_ns))
    return hash(tuple(found))


def boundary(name):
    with lock:
        reached[name] += 1
        note("boundaries", (place := f"{name}#{reached[name]}").encode())
        if os.environ.get("REHEARSING"):
            note("states", f"{state()} {place}".encode())
        if place == os.environ.get("DIE_AT"):
            os.kill(PID, signal.SIGKILL)
            os.kill(os.getpid(), signal.SIGKILL)  # a fork of it, such as a merge makes


def wrap(owner, name, wrapper):
    real = getattr(owner, name)
    setattr(owner, name, lambda *args, **options: wrapper(real, *args, **options))


def inserting(real, log, events, batch):
    cursor = batch.state.cursor
    real(log, events, batch)
    for entry in log.entries(cursor):
        boundary(f"before {entry.event.__struct_config__.tag}")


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


def streaming(real, command, *args):
    if "ls-remote" in command.argv:  # a watch's look, which changes nothing
        return real(command, *args)
    boundary("after a process starts")
    cut = real(command, *args)
    boundary("after a process ends")
    return cut


def around(name):
    def wrapper(real, *args, **options):
        boundary(f"before {name}")
        answer = real(*args, **options)
        boundary(f"after {name}")
        return answer

    return wrapper


def telling_the_time(real):
    with suppress(OSError, ValueError):
        return real() + float((NOTES / "clock").read_text())
    return real()


if __name__ == "__main__":
    wrap(RunLog, "_insert", inserting)
    wrap(RunLog, "write", writing)
    wrap(Git, "reply", calling_git)
    wrap(run, "_stream", streaming)
    wrap(Store, "create", around("a run is stored"))
    wrap(Shifts, "keep", around("a shift is stored"))
    wrap(Api, "send", around("a write to the forge"))
    if (NOTES / "clock").exists():
        wrap(time, "time", telling_the_time)
    if os.isatty(0):  # so that closing the terminal hangs it up
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    main()
