"""How much faster four workers are than one, on pieces that only wait."""

import json
import shutil
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from harness import LOOP, SCALE, scratch, verdict

from loopwright.process.run import free_port

PIECES, WAIT = 32, 10
TEMPORAL = shutil.which("temporal", path=Path(__file__).parents[1] / ".tools/temporal/bin")


def timed(workers: int) -> float:
    """Each worker makes one attempt at a time."""
    with scratch() as project, ExitStack() as stack:

        def start(*argv: str, cwd: Path, out: int = subprocess.DEVNULL) -> subprocess.Popen[bytes]:
            env = project.env | {"LOOP_HOME": f"{cwd}-state"}
            process = stack.enter_context(subprocess.Popen(argv, cwd=cwd, env=env, stdout=out))
            stack.callback(process.terminate)
            return process

        top, address = project.root.parent, f"127.0.0.1:{(port := free_port())}"
        project.commit({"README": "A project\n"})
        project.call("git", "clone", "-q", "--bare", ".", "../remote.git")
        project.call("git", "remote", "add", "origin", "../remote.git")
        server = ("server", "start-dev", "--headless", "--ip=127.0.0.1", "--log-level=never")
        up = start(TEMPORAL or "temporal", *server, f"--port={port}", cwd=top, out=subprocess.PIPE)
        up.stdout.readline()
        for n in range(workers):
            project.call("git", "clone", "-q", "../remote.git", f"../worker-{n}")
            argv = (LOOP, "worker", address, "--jobs", "1")
            start(*argv, cwd=top / f"worker-{n}", out=subprocess.PIPE).stdout.readline()
        pieces = [{"pieceId": f"p{n}"} for n in range(PIECES)]
        plan = {"sections": {"criteria": [{"id": "check", "command": "true"}], "pieces": pieces}}
        (top / "plan.json").write_text(json.dumps(plan))
        flags = ("--workers", address, "--jobs", str(PIECES), "--yes")
        agent = f"sleep {WAIT}; touch $LOOP_PIECE"
        began = time.perf_counter()
        project.call(LOOP, "--plan", "../plan.json", "--agent-cmd", agent, *flags)
        return time.perf_counter() - began


# Ten times the pieces would take one worker an hour.
if __name__ == "__main__" and SCALE == 1:
    four, one = timed(4), timed(1)
    detail = f"{one / four:.2f} times as fast: {four:.0f} s against {one:.0f} s"
    sys.exit(not verdict("four workers against one", four / one, round(1 / 3.5, 3), "x", detail))
