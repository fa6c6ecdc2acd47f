"""What `loop` costs on top of the agent and the checks."""

import itertools
import os
import statistics
import sys
import time

from harness import LOOP, SCALE, Scratch, medians, scratch, verdict

from loopwright.app.project import Project
from loopwright.core.events import AttemptStarted, PiecePassed

AGENT = "sleep 1; echo x >> work"
CHECK = "sleep 0.5; wc -l < work; test $(wc -l < work) -eq 5"


def moments(project: Scratch) -> list[float]:
    """When each attempt of the latest run began, and when the last had passed."""
    os.environ["LOOP_HOME"] = project.env["LOOP_HOME"]
    entries = Project.at(project.root).run(None).entries()
    return [entry.at for entry in entries if isinstance(entry.event, AttemptStarted | PiecePassed)]


def attempts() -> bool:
    shell_loop = f"until sh -c '{AGENT}'; sh -c '{CHECK}'; do :; done; : > work"
    with scratch() as project:
        project.fill(200 * SCALE)
        run = (LOOP, "count to five", "--agent-cmd", AGENT, "--check", CHECK)
        ours, plain = medians(
            3, lambda: project.call(*run), lambda: project.call("sh", "-c", shell_loop)
        )
        began, _, ended = time.time(), project.call(*run), time.time()
        first, *_, last = moments(project)
    detail = (
        f"{ours:.2f} s against {plain:.2f} s: {first - began:.2f} s before the first, "
        f"{(last - first - plain) / 5:.2f} s more in each, {ended - last:.2f} s after the last"
    )
    return verdict("five attempts", ours / plain, 1.2, "x", detail)


def in_a_large_repo() -> bool:
    """From one attempt's start to the next's, with an agent and a check that take no time."""
    with scratch() as project:
        project.fill(files := 20_000 * SCALE)
        work = ("--agent-cmd", "echo x >> work", "--check", CHECK.partition("; ")[2])
        [whole] = medians(1, lambda: project.call(LOOP, "count to five", *work))
        [status] = medians(5, lambda: project.call("git", "status"))
        starts = moments(project)
    each = statistics.median(b - a for a, b in itertools.pairwise(starts))
    detail = f"{each / status:.0f}x `git status`; the whole run {whole:.1f} s"
    return verdict(f"an attempt among {files:,} files", each, 1, " s", detail)


if __name__ == "__main__":
    sys.exit(not all([attempts(), in_a_large_repo()]))
