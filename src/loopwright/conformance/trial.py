"""A small project with a home of its own, in which the installed `loop` is run."""

import json
import os
import select
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import psutil

T = TypeVar("T")
Json = dict[str, Any]
PATIENCE = 120
# The work passes once this file says 42. Only the script names it, so the agent is given no file.
VALUE = "value.txt"
CHECK = "sh check.sh"
_FILES = {VALUE: "0\n", "check.sh": f'echo "found $(cat {VALUE})"; test "$(cat {VALUE})" = 42\n'}
_BASICS = """
    git sh bash env cat cp mv rm ls mkdir touch sleep true test echo printf grep sed tr cut head
    tail wc sort find xargs dirname basename readlink uname mktemp id ps bwrap
""".split()  # noqa: SIM905


def until(condition: Callable[[], T], what: str) -> T:
    deadline = time.monotonic() + PATIENCE
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        select.select([], [], [], 0.05)
    return value


def alive(process: psutil.Process) -> bool:
    with suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


class Trial:
    """It sees no login, no config and no other agent of the caller's."""

    def __init__(self, folder: Path, programs: Mapping[str, Path]) -> None:
        self.folder = folder
        self.root = folder / "project"
        self.home = folder / "home"
        for name in ("project", "home", "bin", "scratch"):
            (folder / name).mkdir()
        basics = {name: Path(found) for name in _BASICS if (found := shutil.which(name))}
        for name, path in {**basics, **programs}.items():
            (folder / "bin" / name).symlink_to(path)
        self.env = {
            "HOME": str(self.home),
            "LOOP_HOME": str(folder / "state"),
            "PATH": str(folder / "bin"),
            "TMPDIR": str(folder / "scratch"),
            "LANG": "C.UTF-8",
            "GIT_CONFIG_NOSYSTEM": "1",
        }
        if extra := os.environ.get("PYTHONPATH"):  # where the adapter may be
            self.env["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, extra.split(os.pathsep)))
        self._started: list[subprocess.Popen[bytes]] = []
        for name, text in _FILES.items():
            (self.root / name).write_text(text, encoding="utf-8")
        self.git("init", "-q", "--template=")
        self.git("add", "-A")
        self.git(
            "-c", "user.name=Tester", "-c", "user.email=t@example.com", "commit", "-qm", "Begin"
        )

    def call(self, *argv: str) -> str:
        done = subprocess.run(argv, cwd=self.root, env=self.env, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def git(self, *args: str) -> str:
        return self.call("git", *args)

    def spawn(self, argv: Sequence[str], env: Mapping[str, str], stdin: Path) -> int:
        """Returns its pid. It writes to files, which can be read while it runs."""
        out = self.folder / "out"
        err = self.folder / "err"
        with stdin.open("rb") as given, out.open("wb") as stdout, err.open("wb") as stderr:
            self._started.append(
                subprocess.Popen(
                    argv,
                    cwd=self.root,
                    env={**self.env, **env},
                    stdin=given,
                    stdout=stdout,
                    stderr=stderr,
                    start_new_session=True,
                )
            )
        return self._started[-1].pid

    def start(self, *args: str) -> int:
        argv = [*_loop(), "fix it", "--check", CHECK, "--json", *args]
        return self.spawn(argv, {}, Path("/dev/null"))

    @property
    def out(self) -> bytes:
        return (self.folder / "out").read_bytes()

    @property
    def err(self) -> str:
        return (self.folder / "err").read_text(encoding="utf-8", errors="replace")

    def wait_for(self, condition: Callable[[], object], what: str) -> None:
        until(lambda: condition() or self._started[-1].poll() is not None, what)
        assert condition(), f"it ended before {what}:\n{self.err}"

    def wait(self) -> int:
        return self._started[-1].wait(PATIENCE)

    def finish(self, code: int) -> Json:
        """The run as JSON, once `loop` has exited with this code."""
        assert self.wait() == code, self.err
        return dict(json.loads(self.out))

    def stop(self) -> Json:
        self.call(*_loop(), "stop")
        return self.finish(1)

    def close(self) -> None:
        for process in self._started:
            if process.poll() is None:
                for child in psutil.Process(process.pid).children(recursive=True):
                    with suppress(psutil.NoSuchProcess):
                        child.kill()
            process.kill()
            process.wait()


def _loop() -> list[str]:
    return [sys.executable, "-P", "-m", "loopwright"]
