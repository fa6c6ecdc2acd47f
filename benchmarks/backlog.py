"""A queue of 50 tickets against its floor, and `queue list` as the queue grows."""

import math
import os
import sys
import time
from functools import partial

from harness import LOOP, SCALE, Scratch, medians, scratch, verdict

from loopwright.app.project import Project
from loopwright.core.events import RunCreated, RunStopped

TICKETS, SECONDS, JOBS = 50 * SCALE, 2, 4
AGENT = f'sleep {SECONDS}; echo 1 > "$LOOP_RUN.txt"'


def fill(project: Scratch, tickets: int) -> None:
    for start in range(0, tickets, 1000):  # as many as a plan holds
        tasks = "".join(f"- [ ] Task {n}\n" for n in range(start, min(tickets, start + 1000)))
        project.commit({"tasks.md": tasks})
        how = ("--agent-cmd", AGENT, "--check", 'test -e "$LOOP_RUN.txt"')
        project.call(LOOP, "queue", "add", "--plan", "tasks.md", "--parallel", *how)


def end_half(project: Scratch) -> None:
    """A ticket that has a run is the costlier to list."""
    os.environ["LOOP_HOME"] = project.env["LOOP_HOME"]
    store = Project.at(project.root).store
    for ticket in store.tickets.all()[::2]:
        created = RunCreated(ticket.name, str(project.root), ticket.name, "base")
        store.create(ticket.name, [("user", created), ("user", RunStopped("It was stopped."))])


def main() -> bool:
    with scratch() as project:
        fill(project, TICKETS)
        began = time.perf_counter()
        project.call(LOOP, "queue", "run", "--jobs", str(JOBS))
        took = time.perf_counter() - began
    floor = math.ceil(TICKETS / JOBS) * SECONDS
    what = f"{TICKETS} tickets of {SECONDS} s, {JOBS} at a time, against their floor"
    is_near_its_floor = verdict(what, took / floor, 1.3, "x", f"{took:.1f} s against {floor} s")
    with scratch() as small, scratch() as large:
        for project, tickets in ((small, 100 * SCALE), (large, 1000 * SCALE)):
            fill(project, tickets)
            end_half(project)
        few, many = medians(11, *(partial(p.call, LOOP, "queue", "list") for p in (small, large)))
    detail = f"{many * 1e3:.0f} ms against {few * 1e3:.0f} ms"
    scales = verdict("queue list, ten times the tickets", many / few, 2, "x", detail)
    return is_near_its_floor and scales


if __name__ == "__main__":
    sys.exit(not main())
