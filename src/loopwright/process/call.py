"""Short calls to trusted programs, such as git."""

import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.errors import Unready
from loopwright.formats.amounts import show_seconds
from loopwright.system import (
    kill_group,
)


class Reply(NamedTuple):
    code: int
    out: bytes
    err: bytes


def call(
    argv: Sequence[str],
    cwd: Path,
    env: Mapping[str, str],
    *,
    stdin: bytes = b"",
    timeout: float = 600,
) -> Reply:
    pipe = subprocess.PIPE
    try:
        # In a session of its own, it cannot prompt, and Ctrl-C cannot cut a write in half.
        process = subprocess.Popen(
            argv, cwd=cwd, env=env, stdin=pipe, stdout=pipe, stderr=pipe, start_new_session=True
        )
    except OSError as error:
        raise Unready(
            f"cannot start {argv[0]}: {error.filename}: {error.strerror}.",
            "Install it, or put it on PATH. `loop doctor` shows what is missing.",
        ) from error
    with process:
        try:
            out, err = process.communicate(stdin, timeout)
        except BaseException as error:
            kill_group(process.pid)
            if isinstance(error, subprocess.TimeoutExpired):
                cause = f"{argv[0]} gave no answer in {show_seconds(timeout)}."
                raise Unready(cause, "See what it waits for, then try again.") from error
            raise
    return Reply(process.returncode, out, err)


def hand_the_terminal_to(argv: Sequence[str], cwd: Path, env: Mapping[str, str]) -> None:
    """Run a program for the person, and wait for it. Ctrl-C is then the program's to answer."""
    try:
        process = subprocess.Popen(argv, cwd=cwd, env=env)
    except OSError as error:
        raise Unready(f"cannot start {argv[0]}: {error.strerror}.", "See to $SHELL.") from error
    while process.returncode is None:
        with suppress(KeyboardInterrupt):
            process.wait()


def detach(
    argv: Sequence[str],
    cwd: Path,
    log: Path,
    keep: Sequence[int] = (),
    env: Mapping[str, str] | None = None,
) -> Callable[[], int | None]:
    """Start a process that outlives this one and its terminal. It inherits the files `keep`.

    Returns a way to ask for its exit code, which is None while it runs.
    """
    with log.open("ab") as out:
        return subprocess.Popen(
            argv,
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=out,
            stderr=out,
            pass_fds=keep,
            start_new_session=True,
        ).poll
