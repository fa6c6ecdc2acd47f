"""What `loop` costs on top of the agent and the checks."""

import os
import subprocess
import sys

from harness import LOOP, Scratch, medians, scratch, verdict

AGENT = "sleep 1; echo x >> work"
CHECK = "sleep 0.5; wc -l < work; test $(wc -l < work) -eq 5"


def attempts(project: Scratch) -> bool:
    shell_loop = f"until sh -c '{AGENT}'; sh -c '{CHECK}'; do :; done; : > work"
    ours, plain = medians(
        3,
        lambda: project.call(LOOP, "count to five", "--agent-cmd", AGENT, "--check", CHECK),
        lambda: project.call("sh", "-c", shell_loop),
    )
    return verdict("five attempts", ours / plain, 1.2, "x", f"{ours:.2f} s against {plain:.2f} s")


def status(project: Scratch) -> bool:
    ours, bare = medians(
        30, lambda: project.call(LOOP, "status"), lambda: project.call(sys.executable, "-c", "pass")
    )
    return verdict(
        "loop status", ours / bare, 8, "x", f"{ours * 1e3:.0f} ms against {bare * 1e3:.0f} ms"
    )


def memory(project: Scratch) -> bool:
    agent = "yes 'a line of output' | head -c 1000000000; echo x > work"
    argv = [LOOP, "print a lot", "--agent-cmd", agent, "--check", "test -s work"]
    quiet = subprocess.DEVNULL
    process = subprocess.Popen(argv, cwd=project.root, env=project.env, stdin=quiet, stdout=quiet)
    _, code, usage = os.wait4(process.pid, 0)
    process.returncode = code
    megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    return verdict("peak memory", megabytes, 60, " MB", "the agent prints 1 GB") and code == 0


if __name__ == "__main__":
    with scratch() as project:
        project.commit({"work": "", **{f"src/file{n}.txt": f"{n}\n" for n in range(200)}})
        sys.exit(not all([attempts(project), status(project), memory(project)]))
