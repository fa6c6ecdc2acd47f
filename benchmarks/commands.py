"""The commands that scripts call most, among 1,000 runs and on one of 100,000 events."""

import json
import os
import statistics
import subprocess
import sys
import time
from functools import partial

from harness import LOOP, SCALE, Scratch, medians, scratch, verdict

from loopwright.app.project import Project
from loopwright.core.events import BudgetSpent, PlanRatified, RunCreated

STATUS = {"type": "agent.status", "payload": {"agent": "builder", "text": "Edit src/api.py"}}
SAMPLES = 40
FLOORS = ("pass", "import click, msgspec, pathlib, sqlite3, subprocess")


def push(project: Scratch, name: str, events: object = STATUS) -> None:
    project.call(LOOP, "push", "--loop", name, stdin=json.dumps(events))


def wakings(project: Scratch) -> list[float]:
    """From before the event is written until `wait` has printed it and exited."""
    log, delays = Project.at(project.root).run("long"), []
    for n in range(SAMPLES):
        argv = [LOOP, "wait", "--loop", "long", "--since", str(log.state.cursor)]
        with subprocess.Popen(
            argv, cwd=project.root, env=project.env, stdout=subprocess.PIPE
        ) as waiter:
            time.sleep(0.5 + n / 1000)
            began = time.perf_counter()
            log.append(BudgetSpent(1), origin="agent")
            waiter.communicate()
            delays.append(1000 * (time.perf_counter() - began))
    return delays


def many_verdicts(project: Scratch, size: int, pieces: int) -> float:
    """Return how long one push of that many takes, on that many pieces."""
    name = f"verdicts-{size}-{pieces}"
    project.call(LOOP, "up", "--loop", name, "--no-open")
    plan = {"sections": {"criteria": [{"id": "good", "label": "It is good"}]}}
    project.call(LOOP, "plan", "--loop", name, stdin=json.dumps(plan))
    Project.at(project.root).run(name).append(PlanRatified(1), origin="user")
    attempts = [{"pieceId": f"p{n}", "title": "A", "n": 1, "agent": "a"} for n in range(pieces)]
    kinds = ("piece.created", "attempt.started")
    push(project, name, [{"type": kind, "payload": one} for one in attempts for kind in kinds])
    verdicts = [
        {"type": "verdict.added", "payload": {**attempts[n % pieces], "criteria": {"good": "pass"}}}
        for n in range(size)
    ]
    return medians(1, lambda: push(project, name, verdicts))[0]


def long_pushes(project: Scratch) -> list[bool]:
    [plain] = medians(1, lambda: push(project, "long", [STATUS] * 10_000))
    met = []
    for pieces in (1, 1000):
        took = many_verdicts(project, 10_000, pieces)
        detail = f"{took:.2f} s against {plain:.2f} s for as many steps"
        met.append(verdict(f"10,000 verdicts on {pieces:,}", took / plain, 5, "x", detail))
    return met


def main() -> bool:
    with scratch() as project:
        project.commit({"file": "text"})
        os.environ["LOOP_HOME"] = project.env["LOOP_HOME"]
        store = Project.at(project.root).store
        for name in (f"run-{n}" for n in range(1000 * SCALE)):
            store.create(name, [("user", RunCreated(name, str(project.root), name, "base"))])
        try:
            project.call(LOOP, "up", "--loop", "long", "--no-open")
            for _ in range(10 * SCALE):
                push(project, "long", [STATUS] * 10_000)
            jobs = {
                "status": lambda: project.call(LOOP, "status"),
                "push": lambda: push(project, "long"),
                "--help": lambda: project.call(LOOP, "--help"),
            }
            floors = (partial(project.call, sys.executable, "-c", code) for code in FLOORS)
            python, libraries, *times = medians(41, *floors, *jobs.values())
            p95 = statistics.quantiles(wakings(project), n=20)[-1]
            pushes = long_pushes(project)
        finally:
            project.call(LOOP, "board", "--stop")
    print(
        f"     python -c pass: {python * 1e3:.0f} ms; with our libraries: {libraries / python:.2f}x"
    )
    met = [
        verdict(name, took / python, 7, "x", f"{took * 1e3:.0f} ms")
        for name, took in zip(jobs, times, strict=True)
    ]
    waking = f"{p95 / 1000 / python:.1f}x python -c pass"
    return all([*met, *pushes, verdict("wait waking, p95", p95, 100, " ms", waking)])


if __name__ == "__main__":
    sys.exit(not main())
