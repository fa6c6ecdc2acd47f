"""What the benchmarks share: a throwaway project, and figures as ratios from one run."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

LOOP = str(Path(sys.executable).with_name("loop"))
# Multiplies the files, pieces, runs, events and notes. The targets are for 1.
SCALE = int(os.environ.get("SCALE", "1"))


class Scratch:
    def __init__(self, top: Path) -> None:
        self.root = top / "project"
        self.root.mkdir()
        # Bytecode is cached, as it is for an installed package.
        self.env = {"PATH": os.environ["PATH"], "HOME": str(top), "LOOP_HOME": str(top / "state")}
        self.call("git", "init", "-q")
        self.call("git", "config", "user.name", "Benchmark")
        self.call("git", "config", "user.email", "benchmark@example.com")

    def commit(self, files: Mapping[str, str]) -> None:
        for name, text in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(text)
        self.call("git", "add", "-A")
        self.call("git", "commit", "-qm", "A commit")

    def fill(self, files: int) -> None:
        self.commit({"work": "", **{f"src/{n // 100}/{n}.txt": f"{n}\n" for n in range(files)}})

    def call(self, *argv: str, expect: int = 0, stdin: str = "") -> str:
        done = subprocess.run(
            argv, cwd=self.root, env=self.env, input=stdin.encode(), capture_output=True
        )
        if done.returncode != expect:
            sys.exit(f"{argv} exited with {done.returncode}:\n{done.stdout!r}\n{done.stderr!r}")
        return done.stdout.decode()


@contextmanager
def scratch() -> Iterator[Scratch]:
    with tempfile.TemporaryDirectory() as top:
        yield Scratch(Path(top))


def medians(rounds: int, *jobs: Callable[[], object]) -> list[float]:
    """The jobs take turns, so that a busy moment slows them all alike."""
    times: list[list[float]] = [[] for _ in jobs]
    for _ in range(rounds):
        for job, seconds in zip(jobs, times, strict=True):
            began = time.perf_counter()
            job()
            seconds.append(time.perf_counter() - began)
    return [statistics.median(seconds) for seconds in times]


def verdict(what: str, figure: float, limit: float, unit: str, detail: str) -> bool:
    met = figure <= limit
    mark = "ok  " if met else "MISS" if SCALE == 1 else "over"
    print(f"{mark} {what}: {figure:.2f}{unit}, target {limit:g}{unit} ({detail})", flush=True)
    return met or SCALE > 1
