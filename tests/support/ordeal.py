"""A run to do harm to, and what must hold of it afterwards."""

import json
import sqlite3
import sys
from contextlib import closing
from pathlib import Path

from support.project import until
from support.team import critic, saved

MORTAL = (sys.executable, "-P", str(Path(__file__).with_name("mortal.py")))
# Each attempt adds a line that no other could, and says so once the line is in its worktree.
# A piece passes with two lines, so it takes a failure and a retry.
BUILDER = """
line="$LOOP_RUN $LOOP_PIECE $(basename "$(dirname "$LOOP_PROMPT_FILE")")"
echo "$line" >> "$LOOP_PIECE" && echo "$line" >> "$NOTES/written"
"""


class Ordeal:
    def __init__(self, project, size=2, name="team"):
        self.project, self.name = project, name
        self.pieces = [f"p{n}" for n in range(size)]
        project.write({"answer": "a person's unfinished edit\n"})
        self.before = self._checkout()

    def args(self, agent=BUILDER, *more):
        """Every third piece waits for the one before, and a critic judges the first."""
        checks = [
            {"id": p, "command": f"wc -l < {p}; test $(wc -l < {p}) -ge 2"} for p in self.pieces
        ]
        specs = [
            {"pieceId": p, "deps": self.pieces[n - 1 : n] * (n % 3 == 2), "criteria": [p]}
            for n, p in enumerate(self.pieces)
        ]
        specs[0]["criteria"].append("looks")
        sections = {"criteria": [*checks, {"id": "looks"}], "pieces": specs}
        plan = saved(self.project, {"goal": "team", "sections": sections})
        roles = ("--agent-cmd", agent, "--critic-cmd", critic())
        return ["run", "--plan", plan, "--name", self.name, *roles, "--yes", "--json", *more]

    def start(self, *args, **options):
        return self.project.spawn(*self.args(*args), program=MORTAL, **options)

    def resume(self, **options):
        """A kill can come before there is a run."""
        if self.name not in self._stored():
            return self.start(**options)
        return self.project.spawn("resume", self.name, "--yes", "--json", program=MORTAL, **options)

    def finish(self):
        self.survived()
        self.passed(self.project.finish(self.resume()).expect(0).json)

    def survived(self):
        """What holds at any moment when no supervisor is up."""
        project = self.project
        until(lambda: not project.strays(), "the orphans to end")
        stored = self._stored().get(self.name, [])
        for name, _, entry in (line.partition(" ") for line in self._lines("acknowledged")):
            if name == self.name and entry.endswith("}"):  # the witness can be cut short too
                assert json.loads(entry) == stored[json.loads(entry)["seq"] - 1]
        events = self._events()
        kept = project.git("rev-list", "--glob=refs/loopwright", "--branches").split()
        assert {e["work"]["commit"] for e in events if e.get("work")} <= set(kept)
        landed = [e["pieceId"] for e in events if e["type"] == "piece.landed"]
        assert len(landed) == len(set(landed))
        if any(event["type"] == "run.finished" for event in events):
            assert sorted(landed) == sorted(self.pieces)
        assert self._checkout() == self.before

    def passed(self, state):
        project, branch = self.project, f"loop/{self.name}"
        self.survived()
        assert (state["status"], state["head"]) == ("passed", project.git("rev-parse", branch))
        subjects = project.git("log", "--format=%s", f"{state['base']}..{branch}").split()
        assert sorted(subjects) == sorted(self.pieces)
        files = [project.git("show", f"{branch}:{piece}").splitlines() for piece in self.pieces]
        assert all(len(lines) >= 2 for lines in files)
        written = {line for line in self._lines("written") if line.startswith(f"{self.name} ")}
        assert written <= {line for lines in files for line in lines}

    def _events(self):
        return [entry["event"] for entry in self._stored().get(self.name, [])]

    def _lines(self, note):
        file = self.project.notes / note
        return file.read_text().splitlines() if file.exists() else []

    def _stored(self):
        found = {}
        for file in Path(self.project.env["LOOP_HOME"]).glob("projects/*/events.db"):
            with closing(sqlite3.connect(file)) as store:
                if store.execute("PRAGMA user_version").fetchone()[0]:
                    sql = "SELECT name, entry FROM runs JOIN events ON run = id ORDER BY seq"
                    for name, entry in store.execute(sql):
                        found.setdefault(name, []).append(json.loads(entry))
        return found

    def _checkout(self):
        git, root = self.project.git, self.project.root
        files = {file.name: file.read_bytes() for file in root.iterdir() if file.is_file()}
        return (
            files,
            git("rev-parse", "trunk"),
            *((root / ".git" / n).read_bytes() for n in ("HEAD", "index", "config")),
        )


class RaceOrdeal(Ordeal):
    """Two builders race on one piece. Both fail the first round, so a second goes on from one."""

    def __init__(self, project):
        super().__init__(project, size=1)
        self.was_killed_after_passing = False

    def args(self):
        plan = {"goal": "race", "criteria": self.criteria(), "pieces": [{"pieceId": "p0"}]}
        options = ("--plan", saved(self.project, plan), "--name", self.name, *self.options())
        return ["run", *options, "--yes", "--json"]

    def criteria(self):
        return [{"id": "lines", "command": "wc -l < p0; test $(wc -l < p0) -ge 2"}]

    def options(self):
        return ["--race", 2, "--agent-cmd", BUILDER.replace('line="', 'line="$LOOP_CANDIDATE ')]

    def finish(self):
        self.was_killed_after_passing = any(e["type"] == "run.finished" for e in self._events())
        super().finish()

    def passed(self, state):
        project, branch = self.project, f"loop/{self.name}"
        self.survived()
        assert (state["status"], state["head"]) == ("passed", project.git("rev-parse", branch))
        assert project.git("rev-list", f"{state['base']}..{branch}") == state["head"]
        commits = {attempt["commit"] for attempt in state["pieces"][0]["attempts"]}
        on_record = project.sh(f"git grep -h . {' '.join(filter(None, commits))} -- p0").out
        assert set(self._lines("written")) <= set(on_record.splitlines())
        assert self._lines("written")
        left = [path.name for path in project.worktrees()]
        if self.was_killed_after_passing:  # as in any run, the checks' pool waits for `loop clean`
            left = [name for name in left if not name.startswith("check-")]
        assert left == []


class NumberOrdeal(RaceOrdeal):
    """The first attempt is a gain, and lands. The second is a loss, and the best is taken."""

    def criteria(self):
        measure = "cat size 2>/dev/null || echo 100"
        return [{"id": "size", "command": measure, "metric": {"goal": "minimize"}}]

    def options(self):
        resize = "if git cat-file -e HEAD:size; then echo 90; else echo 80; fi > size"
        return ["--attempts", 2, "--agent-cmd", f"{BUILDER}{resize}"]

    def passed(self, state):
        super().passed(state)
        history = state["metrics"][0]["history"]
        assert [(point["value"], point["kept"]) for point in history] == [(80, True), (90, False)]
        assert self.project.show(state, "size") == "80"
