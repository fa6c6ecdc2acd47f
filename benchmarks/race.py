"""What a race costs in wall time, beside its winner alone."""

import os
import sys
import time

from harness import LOOP, SCALE, Scratch, medians, scratch, verdict

from loopwright.app.project import Project
from loopwright.core.events import AttemptFinished, AttemptStarted

RACERS = 4
# The last to start passes after 10 s. The others would go on.
AGENT = f"""
echo begun > work
test "${{LOOP_CANDIDATE:-{RACERS}}}" = {RACERS} || sleep 1000
sleep 10; echo done > work"""
CHECK = "grep done work"


def winners_time(project: Scratch) -> tuple[float, float]:
    """When the winner of the latest run began, and when it had done."""
    os.environ["LOOP_HOME"] = project.env["LOOP_HOME"]
    entries = list(Project.at(project.root).run(None).entries())
    starts = {x.event.piece_id: x.at for x in entries if isinstance(x.event, AttemptStarted)}
    return next(
        (starts[x.event.piece_id], x.at)
        for x in entries
        if isinstance(x.event, AttemptFinished) and x.event.ending == "done"
    )


def race() -> bool:
    alone = (LOOP, "finish the work", "--agent-cmd", AGENT, "--check", CHECK)
    racing = (*alone, "--race", str(RACERS))
    with scratch() as project:
        project.fill(200 * SCALE)
        ours, plain = medians(3, lambda: project.call(*racing), lambda: project.call(*alone))
        began = time.time()
        project.call(*racing)
        ended = time.time()
        first, last = winners_time(project)
    detail = (
        f"{ours:.2f} s against {plain:.2f} s: {first - began:.2f} s before the winner began, "
        f"{ended - last:.2f} s after it had done"
    )
    return verdict(f"{RACERS} racers", ours / plain, 1.3, "x", detail)


if __name__ == "__main__":
    sys.exit(not race())
