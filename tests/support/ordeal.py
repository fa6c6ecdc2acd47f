"""A run to do harm to, and what must hold of it afterwards."""

import json
import sqlite3
import sys
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import psutil

from support.project import until
from support.team import critic, saved

MORTAL = (sys.executable, "-P", str(Path(__file__).with_name("mortal.py")))
# Each attempt adds a line that no other could, and says so once the line is in its worktree.
# A piece passes with two lines, so it takes a failure and a retry.
BUILDER = """
line="$LOOP_RUN $LOOP_PIECE $(basename "$(dirname "$LOOP_PROMPT_FILE")")"
echo "$line" >> "$LOOP_PIECE" && echo "$line" >> "$NOTES/written"
"""


def processes_of(project):
    """Those in its worktrees, and any other that has its environment, wherever that has gone."""
    found = project.strays()
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get("NOTES") == project.env["NOTES"]:
                found.append(process.name())
    return found


class Ordeal:
    """All that it knows of the run is on disk, so the disk can be put back under it."""

    row = "a team"
    # Boundaries which show that the steps have done what they are for.
    reaches = ("before landing.started#1", "after git update-ref#1")
    # The first boundary to kill at, if those before it are the same as in a team's run.
    begins_at = ""
    # Whether to kill at the git writes that move no ref, which make worktrees and snapshots.
    has_its_own_git_writes = True
    sandbox = "auto"

    def __init__(self, project, size=2, name="team"):
        self.project, self.name = project, name
        self.pieces = [f"p{n}" for n in range(size)]
        project.write({"answer": "a person's unfinished edit\n"})
        self.before = self._checkout()
        self.cleanup = ExitStack()

    def prepare(self):
        """What happens before any harm is done."""

    def steps(self):
        """The commands to kill, in order. Each takes the options of `spawn`, and gives its end."""
        return [self.run]

    def rewind(self):
        """The disk has been put back. Put back what is not on it."""

    def run(self, **options):
        return self.project.finish(self.start(**options))

    def go_on(self, **options):
        return self.project.finish(self.resume(**options))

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
        self.passed(self.go_on().expect(0).json)

    def survived(self):
        """What holds at any moment when no supervisor is up."""
        until(lambda: not processes_of(self.project), "the orphans to end")
        stored = self._stored()
        for name, _, entry in (line.partition(" ") for line in self._lines("acknowledged")):
            if entry.endswith("}"):  # the witness can be cut short too
                assert json.loads(entry) == stored[name][json.loads(entry)["seq"] - 1]
        kept = self.project.git("rev-list", "--glob=refs/loopwright", "--branches").split()
        for name in stored:
            events = self._events(name=name)
            assert {e["work"]["commit"] for e in events if e.get("work")} <= set(kept)
            landed = [e["pieceId"] for e in events if e["type"] == "piece.landed"]
            assert len(landed) == len(set(landed))
            if any(event["type"] == "run.finished" for event in events):
                assert set(self.pieces) <= set(landed)
        self.left_the_checkout_alone()

    def left_the_checkout_alone(self):
        assert self._checkout() == self.before

    def passed(self, state):
        project, branch = self.project, f"loop/{self.name}"
        self.ended_on_its_branch(state)
        subjects = project.git("log", "--format=%s", f"{state['base']}..{branch}").split()
        assert sorted(subjects) == sorted(self.pieces)
        files = [project.git("show", f"{branch}:{piece}").splitlines() for piece in self.pieces]
        assert all(len(lines) >= 2 for lines in files)
        written = {line for line in self._lines("written") if line.startswith(f"{self.name} ")}
        assert written <= {line for lines in files for line in lines}

    def ended_on_its_branch(self, state):
        self.survived()
        tip = self.project.git("rev-parse", f"loop/{self.name}")
        assert (state["status"], state["head"]) == ("passed", tip)
        landed = [event["pieceId"] for event in self._events("piece.landed")]
        assert sorted(landed) == sorted(piece["pieceId"] for piece in state["pieces"])

    def _events(self, kind=None, name=None):
        events = (entry["event"] for entry in self._stored().get(name or self.name, []))
        return [event for event in events if kind in (None, event["type"])]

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
