"""Run an agent, a check or a set-up command to its end, under the shim and under limits."""

import os
import selectors
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from loopwright.formats.amounts import show_seconds

SHIM = str(Path(__file__).with_name("shim.py"))
TICK = 0.25
CHUNK = 1 << 16
# A shim that has not ended this long after it was told to has been stopped or is stuck.
SHIM_PATIENCE = 10.0

Cut = Literal["timeout", "idle", "halted"]
Sink = Callable[[bytes], object]


class Command(NamedTuple):
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    # The folder of the run that owns the process; see `marks`.
    owner: Path
    timeout: float
    idle_timeout: float = float("inf")
    stdin: Path = Path(os.devnull)
    # The words that put it, and its shim, in a sandbox. A path stands for that file's descriptor.
    sandbox: Sequence[str | Path] = ()
    # The words that put all of that in a private loopback.
    loopback: Sequence[str] = ()


class Ended(NamedTuple):
    code: int
    seconds: float
    cut: Cut | None = None

    @property
    def ok(self) -> bool:
        """A command that we had to end has failed, whatever code it left."""
        return self.code == 0 and self.cut is None

    def describe(self, command: Command) -> str:
        if self.cut == "timeout":
            return f"timed out after {show_seconds(command.timeout)}"
        if self.cut == "idle":
            return f"timed out after {show_seconds(command.idle_timeout)} of silence"
        return "was stopped" if self.cut else f"exited with code {self.code}"


class Pace(NamedTuple):
    """Lets the watcher of a quiet process sleep for longer than a tick."""

    # How long `halted` need not be asked, unless the descriptor becomes readable.
    seconds: Callable[[], float] = lambda: TICK
    alarm: int | None = None


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])


def watch(
    command: Command,
    halted: Callable[[], bool],
    out: Sink,
    err: Sink | None = None,
    pace: Pace | None = None,
) -> Ended:
    """Stream the output to the sinks. On return the command and all its descendants are gone.

    With no `err`, stderr goes to `out`. `halted` is asked after any output, and at the `pace`.
    """
    mark = f"{command.owner}/{os.urandom(6).hex()}"
    control, theirs = socket.socketpair()
    with theirs, command.stdin.open("rb") as stdin, ExitStack() as stack:
        files = (word for word in command.sandbox if isinstance(word, Path))
        opened = {file: stack.enter_context(file.open("rb")).fileno() for file in files}
        sandbox = [word if isinstance(word, str) else str(opened[word]) for word in command.sandbox]
        under = [sys.executable, "-I", "-S", SHIM, str(theirs.fileno())]
        shim = subprocess.Popen(
            [*command.loopback, *sandbox, *under, *command.argv],
            cwd=command.cwd,
            env={**command.env, "PWD": str(command.cwd), "LOOP_MARK": mark},
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE if err else subprocess.STDOUT,
            pass_fds=[theirs.fileno(), *opened.values()],
            start_new_session=True,
        )
    began = time.monotonic()
    # Should a sink raise, `control` closes first, so the shim ends its tree and can be waited for.
    with shim, control:
        pipes = [(shim.stdout, out), (shim.stderr, err)]
        sinks = {pipe.fileno(): sink for pipe, sink in pipes if pipe and sink}
        cut = _stream(command, shim, control, sinks, halted, pace or Pace())
        if shim.wait() < 0:
            from loopwright.process.orphans import sweep

            sweep(mark)
        _drain(sinks)
    code = shim.returncode
    return Ended(code if code >= 0 else 128 - code, time.monotonic() - began, cut)


def _stream(
    command: Command,
    shim: subprocess.Popen[bytes],
    control: socket.socket,
    sinks: dict[int, Sink],
    halted: Callable[[], bool],
    pace: Pace,
) -> Cut | None:
    """Pass output on until the shim ends. The pipes' ends say nothing: a stray may hold them."""
    cut: Cut | None = None
    began = heard = told = time.monotonic()
    with selectors.DefaultSelector() as selector:
        for source in filter(None, (control.fileno(), *sinks, pace.alarm)):
            selector.register(source, selectors.EVENT_READ)
        while True:
            limit = min(began + command.timeout, heard + command.idle_timeout) - time.monotonic()
            for key, _ in selector.select(min(pace.seconds(), max(limit, TICK))):
                if key.fd == control.fileno():
                    return cut
                if key.fd in sinks and (chunk := os.read(key.fd, CHUNK)):
                    sinks[key.fd](chunk)
                    heard = time.monotonic()
                else:
                    selector.unregister(key.fd)
            now = time.monotonic()
            if cut:
                if now > told + SHIM_PATIENCE:
                    shim.kill()
            elif cut := _cut(command, now - began, now - heard, halted):
                told = now
                with suppress(OSError):
                    control.send(b"!")


def _cut(command: Command, age: float, silence: float, halted: Callable[[], bool]) -> Cut | None:
    if halted():
        return "halted"
    if age > command.timeout:
        return "timeout"
    return "idle" if silence > command.idle_timeout else None


def _drain(sinks: dict[int, Sink]) -> None:
    for fd, sink in sinks.items():
        os.set_blocking(fd, False)
        with suppress(BlockingIOError):
            for _ in range(32):  # more than any pipe holds, and bounded if a stray still writes
                if not (chunk := os.read(fd, CHUNK)):
                    break
                sink(chunk)
