"""The memory and the CPU of the supervisor and its shims, while agents work. It needs Linux."""

import json
import os
import subprocess
import sys
import time

import psutil
from harness import LOOP, SCALE, scratch, verdict

WATCH = 20
QUIET = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
# A line every two seconds, which is about as often as a model takes a step.
AGENT = "while echo step $((n += 1)); do sleep 2; done"


def with_agents(agents: int, limit: int) -> bool:
    with scratch() as project:
        project.fill(200)
        pieces = [{"pieceId": f"p{n}"} for n in range(agents)]
        plan = {"sections": {"criteria": [{"id": "check", "command": "true"}], "pieces": pieces}}
        (file := project.root.parent / "plan.json").write_text(json.dumps(plan))
        argv = [LOOP, "--plan", file, "--agent-cmd", AGENT, "--jobs", str(agents), "--yes"]
        with psutil.Popen(argv, cwd=project.root, env=project.env, **QUIET) as supervisor:
            while len(list(project.root.parent.glob("state/*/*/*/*/logs/*/agent.log"))) < agents:
                time.sleep(1)
            time.sleep(3)
            ours = [supervisor, *(p for p in supervisor.children(True) if _is_ours(p))]
            before = sum(map(_cpu, ours))
            time.sleep(WATCH)
            cpu = (sum(map(_cpu, ours)) - before) / WATCH * 100
            megabytes = sum(process.memory_full_info().pss for process in ours) / 1e6
            supervisor.terminate()
    return all(
        [
            verdict(f"memory, {agents} agents", megabytes, limit, " MB", f"{len(ours)} processes"),
            verdict(f"CPU, {agents} agents", cpu, max(1, agents / 16), "%", "of a core"),
        ]
    )


def under_a_flood() -> bool:
    with scratch() as project:
        project.fill(200)
        agent = f"yes 'a line of output' | head -c {SCALE}000000000; echo x > work"
        argv = [LOOP, "print a lot", "--agent-cmd", agent, "--check", "test -s work"]
        process = subprocess.Popen(argv, cwd=project.root, env=project.env, **QUIET)
        _, process.returncode, usage = os.wait4(process.pid, 0)
    met = verdict("peak memory", usage.ru_maxrss * 1024 / 1e6, 60, " MB", f"{SCALE} GB of output")
    return met and process.returncode == 0


def _is_ours(process: psutil.Process) -> bool:
    try:
        return any(word.endswith("shim.py") for word in process.cmdline())
    except psutil.Error:
        return False


def _cpu(process: psutil.Process) -> float:
    return sum(process.cpu_times()[:2])


if __name__ == "__main__":
    crowds = [with_agents(3, 45), with_agents(32, 250)] if SCALE == 1 else [with_agents(200, 250)]
    sys.exit(not all([*crowds, under_a_flood()]))
