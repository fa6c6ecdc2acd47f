"""Wiki search and lesson look-up among 10,000 notes and 30,000 lessons."""

import os
import random
import sys
import time

from harness import LOOP, SCALE, medians, scratch, verdict

from loopwright.app.project import Project
from loopwright.app.run_note import caught_up
from loopwright.memory.lessons import relevant
from loopwright.store.lessons import Lessons, Noted

NOTES = 10_000 * SCALE


def main() -> bool:
    chance = random.Random(1)
    words = [
        f"{a}{b}{c}" for a in ("re", "un", "de", "co") for b in range(25) for c in "aeioulmnrst"
    ]
    weights = [1 / (rank + 10) for rank in range(len(words))]  # a few are very common, as in prose

    def prose(length: int) -> str:
        return " ".join(chance.choices(words, weights, k=length))

    with scratch() as project:
        project.commit({"file": "text"})
        project.call(LOOP, "GOAL here", "--check", "true", "--agent-cmd", "echo LESSON > file")
        os.environ["LOOP_HOME"] = project.env["LOOP_HOME"]
        folder = Project.at(project.root).folder
        model, lessons = (folder / "wiki/goal-here.md").read_text(), Lessons(folder)
        goals = [prose(8) for _ in range(NOTES)]
        for n, goal in enumerate(goals):
            note = model.replace("GOAL here", goal).replace("None.", prose(60))
            (folder / f"wiki/run-{n}.md").write_text(note.replace('"file"', f'"src/{n % 500}.py"'))
        taught = {str(n): (prose(30), prose(10)) for n in range(3 * NOTES)}
        lessons.record("earlier", 0, taught, Noted(0, "", 0))
        began = time.perf_counter()
        caught_up(folder).cards()
        indexing = time.perf_counter() - began
        # Each call opens the store afresh, and a search also looks for edited notes.
        python, search, lookup = medians(
            31,
            lambda: project.call(sys.executable, "-c", "pass"),
            lambda: (
                caught_up(folder).search(" ".join(chance.sample(chance.choice(goals).split(), 2)))
                or sys.exit("nothing was found")
            ),
            lambda: relevant(folder, prose(10), -1) or sys.exit("no lesson was found"),
        )
    first = f"indexing them all first took {indexing:.0f} s"
    return all(
        [
            verdict(
                "wiki search", search * 1000, 50, " ms", f"{search / python:.1f}x python; {first}"
            ),
            verdict("lesson look-up", lookup * 1000, 50, " ms", f"{lookup / python:.1f}x python"),
        ]
    )


if __name__ == "__main__":
    sys.exit(not main())
