"""Run one command, and see to it that nothing it started outlives it or the supervisor.

Usage: python -I -S shim.py CONTROL_FD PROGRAM [ARG ...]

A byte on the control socket asks the command to stop. The socket's end, which is also what a
kill -9 of the supervisor looks like, ends everything at once. This file runs on its own and
starts with every process, so it imports as little as it can.
"""

import _signal as signal  # type: ignore[import-not-found]  # `signal` would pull in `enum`
import os
import select
import sys
import time

GRACE = 3.0
PR_SET_CHILD_SUBREAPER = 36
CANNOT_START = 127


def main() -> int:
    control = int(sys.argv[1])
    argv = sys.argv[2:]
    os.set_inheritable(control, False)
    adopts = _adopt_orphans()
    signals = _signal_pipe()
    try:
        defaults = (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGQUIT)
        # By this a probe tells the log from a pipe that a later step reads.
        env = {**os.environ, "LOOP_OUTPUT": str(os.fstat(1).st_ino)}
        child = os.posix_spawnp(argv[0], argv, env, setpgroup=0, setsigdef=defaults)
    except OSError as error:
        print(f"{argv[0]}: {error.strerror}", file=sys.stderr, flush=True)
        return CANNOT_START
    try:
        return _wait(child, control, signals)
    finally:
        _signal(-child, signal.SIGKILL)
        if adopts:
            _end_descendants()
        else:
            sweep = [sys.executable, "-P", "-m", "loopwright.process.orphans"]
            os.waitpid(os.posix_spawn(sweep[0], sweep, os.environ), 0)


def _adopt_orphans() -> bool:
    """As a subreaper we inherit every orphan below us, even one that called `setsid`."""
    if os.getpid() == 1:  # as the first process in a sandbox, we do already
        return True
    try:
        import ctypes

        return bool(ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0) == 0)
    except (ImportError, AttributeError):
        return False


def _signal_pipe() -> int:
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    signal.set_wakeup_fd(writer, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGHUP, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    return reader


def _wait(child: int, control: int, signals: int) -> int:
    """The command's exit code, as a shell would give it."""
    deadline = None
    while True:
        left = None if deadline is None else max(0, deadline - time.monotonic())
        ready = select.select([control, signals], [], [], left)[0]
        if signals in ready and set(os.read(signals, 512)) != {signal.SIGCHLD}:
            break
        while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
            if reaped[0] == child:
                code = os.waitstatus_to_exitcode(reaped[1])
                return code if code >= 0 else 128 - code
        if not ready or (control in ready and not os.read(control, 1)):
            break
        if control in ready and deadline is None:
            # Claude Code reports what it spent after SIGINT, and not after SIGTERM.
            _signal(-child, signal.SIGINT)
            deadline = time.monotonic() + GRACE
    return 128 + int(signal.SIGKILL)


def _end_descendants() -> None:
    """Kill our children. Theirs then become ours, until none is left."""
    try:
        while True:
            if os.waitpid(-1, os.WNOHANG)[0]:
                continue
            children = _children()
            killed = [pid for pid in children if _signal(pid, signal.SIGKILL)]
            if children and not killed:
                return  # they run as another user
            for pid in killed:
                os.waitpid(pid, 0)
    except ChildProcessError:
        return


def _children() -> list[int]:
    found = []
    for name in filter(str.isdigit, os.listdir("/proc")):
        try:
            with open(f"/proc/{name}/stat", "rb") as stat:
                if int(stat.read().rpartition(b")")[2].split()[1]) == os.getpid():
                    found.append(int(name))
        except (OSError, IndexError):
            continue
    return found


def _signal(pid: int, number: int) -> bool:
    try:
        os.kill(pid, number)
    except OSError:
        return False
    return True


if __name__ == "__main__":
    os._exit(main())  # the supervisor waits for this, so skip the interpreter's teardown
