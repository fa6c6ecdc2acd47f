"""Run a program in our place, or with its output passing through us. Standard library only."""

import os
import select
import signal
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import NoReturn

POLL = 0.1
CHUNK = 1 << 16
# More than any pipe holds, and a bound if a stray process goes on writing.
MAX_LAST_CHUNKS = 32

Lines = Iterator[bytes]


def become(argv: Sequence[str]) -> NoReturn:
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(argv[0], list(argv))


def tee(
    argv: Sequence[str],
    env: Mapping[str, str],
    shown: Callable[[Lines], Lines],
    *,
    with_stderr: bool,
) -> int:
    """Print what `shown` makes of the program's lines. Return its exit code, as a shell would."""
    reader, writer = os.pipe()
    child = subprocess.Popen(
        argv,
        env=env,
        stdout=writer,
        stderr=writer if with_stderr else None,
        close_fds=False,  # make's job server, and whatever else the caller has opened
    )
    os.close(writer)
    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP, signal.SIGQUIT):
        signal.signal(number, lambda received, _: child.send_signal(received))
    for line in shown(_lines(_output(child, reader))):
        _show(line)
    code = child.wait()
    return code if code >= 0 else 128 - code


def _output(child: subprocess.Popen[bytes], pipe: int) -> Lines:
    """Yield until the child ends. A server that a test left behind may hold the pipe for ever."""
    chunks_left = MAX_LAST_CHUNKS
    while chunks_left:
        has_ended = child.poll() is not None
        if select.select([pipe], [], [], 0 if has_ended else POLL)[0]:
            chunk = os.read(pipe, CHUNK)
            if not chunk:
                return
            yield chunk
        elif has_ended:
            return
        if has_ended:
            chunks_left -= 1


def _lines(chunks: Lines) -> Lines:
    unended = bytearray()
    for chunk in chunks:
        *ended, rest = chunk.split(b"\n")
        for end in ended:
            yield bytes(unended) + end + b"\n"
            unended.clear()
        unended += rest
    if unended:
        yield bytes(unended)


def _show(line: bytes) -> None:
    with suppress(BrokenPipeError):  # `grep -q` and `head` stop reading
        while line:
            select.select([], [1], [])  # Node leaves a pipe that it shares non-blocking
            with suppress(BlockingIOError):
                line = line[os.write(1, line) :]
