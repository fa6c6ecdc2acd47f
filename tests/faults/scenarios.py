"""An ordeal for each feature, with that feature's own promises."""

import json
from pathlib import Path

from support.forges import Job, Said, forge_for
from support.merging import with_an_identity
from support.ordeal import BUILDER, MORTAL, Ordeal
from support.project import HANG, answering
from support.team import saved
from support.tickets import spending

HAS_A_LINE = "test -s p0"
HAS_TWO_LINES = "wc -l < p0; test $(wc -l < p0) -ge 2"


class OnePiece(Ordeal):
    """The team's ordeal has the sandbox. Here it would cost time, and end the orphans for us."""

    sandbox = "off"
    check = HAS_A_LINE
    agent = BUILDER

    def __init__(self, project):
        super().__init__(with_an_identity(project), size=1)

    def args(self, agent=None, *more):
        plan = {"goal": "team", "criteria": self.criteria(), "pieces": self.specs()}
        options = ("--plan", saved(self.project, plan), "--name", self.name, *self.options())
        agent = ("--agent-cmd", agent or self.agent)
        return ["run", *options, *agent, "--prove", "off", "--yes", "--json", *more]

    def criteria(self):
        return [{"id": "lines", "command": self.check}]

    def specs(self):
        return [{"pieceId": "p0"}]

    def options(self):
        return []

    def commit(self, files):
        """Commit these alone, beside the person's unfinished edit."""
        self.project.write(files)
        self.project.git("add", *files)
        self.project.git("commit", "-qm", "A commit")
        self.before = self._checkout()

    def loop(self, *args, **options):
        return self.project.loop(*args, program=MORTAL, **options)

    def person(self, *args, **options):
        return self.project.person(*args, program=MORTAL, **options)

    def lines_in(self, *commits):
        """Every line of every file."""
        return set(self.project.sh(f"git grep -h . {' '.join(commits)} --").out.splitlines())

    def passed(self, state):
        self.ended_on_its_branch(state)
        commits = self.project.git("rev-list", f"{state['base']}..{state['head']}").split()
        assert len(commits) == len(state["pieces"])
        assert self.project.show(state, "p0")
        assert set(self._lines("written")) <= self.lines_in(state["head"])


class Race(OnePiece):
    """Two builders race on one piece. Both fail the first round, so a second goes on from one."""

    row = "a race"
    has_its_own_git_writes = False
    reaches = ("after race.decided#2",)
    begins_at = "before race.started#1"
    check = HAS_TWO_LINES
    agent = BUILDER.replace('line="', 'line="$LOOP_CANDIDATE ')
    was_killed_after_passing = False

    def options(self):
        return ["--race", 2]

    def finish(self):
        self.was_killed_after_passing = bool(self._events("run.finished"))
        super().finish()

    def survived(self):
        super().survived()
        kinds = [e["type"] for e in self._events() if e["type"] in ("race.started", "race.decided")]
        assert kinds == (["race.started", "race.decided"] * len(kinds))[: len(kinds)]

    def passed(self, state):
        self.kept_every_attempt(state)
        attempts = state["pieces"][0]["attempts"]
        winner = self._events("race.decided")[-1]["winner"]
        [*_, last] = (attempt for attempt in attempts if attempt["candidate"] == winner)
        assert self.project.git("diff", last["commit"], state["head"]) == ""
        assert len(self.project.show(state, "p0").splitlines()) >= 2

    def kept_every_attempt(self, state):
        project = self.project
        self.ended_on_its_branch(state)
        assert project.git("rev-list", f"{state['base']}..{state['head']}") == state["head"]
        commits = {attempt["commit"] for attempt in state["pieces"][0]["attempts"]}
        assert set(self._lines("written")) <= self.lines_in(*filter(None, commits))
        assert self._lines("written")
        left = [path.name for path in project.worktrees()]
        if self.was_killed_after_passing:  # as in any run, the checks' pool waits for `loop clean`
            left = [name for name in left if not name.startswith("check-")]
        assert left == []


class Number(Race):
    """The first attempt is a gain, and lands. The second is a loss, and the best is taken."""

    row = "a number"
    reaches = ("after piece.landed#1", "after work.discarded#1")
    begins_at = "after run.resumed#1"
    agent = f"{BUILDER}if git cat-file -e HEAD:size; then echo 90; else echo 80; fi > size"

    def criteria(self):
        measure = "cat size 2>/dev/null || echo 100"
        return [{"id": "size", "command": measure, "metric": {"goal": "minimize"}}]

    def options(self):
        return ["--attempts", 2]

    def passed(self, state):
        self.kept_every_attempt(state)
        history = state["metrics"][0]["history"]
        assert [(point["value"], point["kept"]) for point in history] == [(80, True), (90, False)]
        assert self.project.show(state, "size") == "80"


class Services(OnePiece):
    """A service that writes in its tree, and has a daemon that leaves the tree and the session."""

    row = "services"
    has_its_own_git_writes = False
    reaches = ("after service.started#3",)
    begins_at = "after run.resumed#1"
    command = f"(cd /; setsid {HANG} &); echo $PORT > port; exec {HANG}"
    is_up = 'test "$(cat port)" = $LOOP_PORT_DB'
    check = f"{is_up} && {HAS_A_LINE}"
    agent = f"{is_up} || exit 1\n{BUILDER}"

    def prepare(self, command=command, timeout="1m"):
        ready = f"until {self.is_up}; do sleep 0.02; done"
        fields = {"command": command, "ready": ready, "timeout": timeout}
        rows = "".join(f"{key} = {json.dumps(value)}\n" for key, value in fields.items())
        self.commit({"loop.toml": f"[services.db]\n{rows}"})

    def passed(self, state):
        super().passed(state)
        assert self.project.files(state["head"]) == ["answer", "loop.toml", "p0"]


class Stack(OnePiece):
    """The first piece changes a test, and waits for approval. The second is built on it."""

    row = "stacked work, approved"
    reaches = ("after piece.stacked#1", "after gate.resolved#1", "after piece.landed#2")
    begins_at = "after attempt.finished#1"
    answer = "approve"
    test = "def test_tea():\n    assert price() == {}\n"
    agent = f"""{BUILDER}
        test $LOOP_PIECE = p0 || exit 0
        if test -e "$NOTES/rejected"; then git checkout -q trunk test_tea.py; exit; fi
        printf '{test.format(2)}' > test_tea.py; {answering(testChanges="The price is 2 now.")}
    """

    def prepare(self):
        self.pieces = ["p0", "p1"]
        self.commit({"test_tea.py": self.test.format(1)})

    def criteria(self):
        return [{"id": piece, "command": f"test -s {piece}"} for piece in self.pieces]

    def specs(self):
        first, second = ({"pieceId": piece, "criteria": [piece]} for piece in self.pieces)
        return [first, second | {"deps": ["p0"]}]

    def steps(self):
        return [self.run, self.decide, self.go_on]

    def decide(self, **options):
        return self.person("resolve", "g1", self.answer, **options)

    def finish(self):
        self.survived()
        if not self._events("gate.resolved"):
            waiting = self.go_on().expect(6).json
            assert [piece["stackedOn"] for piece in waiting["pieces"]] == [[], ["p0"]]
            self.survived()
            self.decide().expect(0)
        self.passed(self.go_on().expect(0).json)

    def survived(self):
        super().survived()
        history = self.project.git("log", "-p", "--branches=loop/*", "--not", "trunk")
        answers = [event["action"] for event in self._events("gate.resolved")]
        if not answers:
            assert "+team p" not in history
        if answers != ["approve"]:
            assert "price() == 2" not in history
        assert "+team p0" in history or "+team p1" not in history

    def passed(self, state):
        super().passed(state)
        assert [event["pieceId"] for event in self._events("piece.landed")] == self.pieces
        assert len(state["gates"]) == 1
        price = 2 if self.answer == "approve" else 1
        assert self.project.show(state, "test_tea.py") == self.test.format(price).strip()


class RejectedStack(Stack):
    """The change is rejected, so the second piece moves to the first one's next attempt."""

    row = "stacked work, rejected"
    reaches = ("after attempt.started#1", "after piece.landed#2")
    begins_at = ""
    answer = "reject"

    def prepare(self):
        super().prepare()
        self.run().expect(6)
        (self.project.notes / "rejected").touch()
        self.decide().expect(0)

    def steps(self):
        return [self.go_on]


class TakeOver(OnePiece):
    """The builder runs out of attempts. A person adds the line that it lacks, and a file."""

    row = "a take-over"
    reaches = ("after piece.taken-over#1", "after piece.handed-back#1", "after piece.landed#1")
    check = HAS_TWO_LINES
    edits = frozenset({"a person's line", "a person's file"})

    def options(self):
        return ["--attempts", 1]

    def prepare(self):
        self.run().expect(6)

    def steps(self):
        return [self.take_over, self.edit_and_hand_back]

    def take_over(self, **options):
        return self.person("takeover", "--json", **options)

    def edit(self):
        tree = self.project.worktree()
        with (tree / "p0").open("a") as file:
            file.write("a person's line\n")
        (tree / "mine").write_text("a person's file\n")
        (self.project.notes / "edited").touch()

    def edit_and_hand_back(self, **options):
        if not (self.project.notes / "edited").exists():
            self.edit()
        return self.person("handback", "--json", **options)

    def finish(self):
        self.survived()
        if self._events("piece.handed-back"):
            self.passed(self.go_on().expect(0).json)
            return
        # Each of these opens the worktree, and neither may reset it.
        self.go_on().expect(6)
        self.take_over().expect(0)
        self.survived()
        self.passed(self.edit_and_hand_back().expect(0).json)

    def survived(self):
        super().survived()
        if handed := self._events("piece.handed-back"):
            assert self.edits <= self.lines_in(handed[0]["work"]["commit"])
        elif (self.project.notes / "edited").exists():
            files = (self.project.worktree() / name for name in ("p0", "mine"))
            assert self.edits <= {line for f in files for line in f.read_text().splitlines()}

    def passed(self, state):
        super().passed(state)
        assert self.edits <= self.lines_in(state["head"])
        assert [one["agent"] for one in state["pieces"][0]["attempts"][1:]] == ["person"]


class FollowUp(OnePiece):
    """A run is merged, the person commits, and `loop also` goes on from their branch."""

    row = "a follow-up"
    has_its_own_git_writes = False
    reaches = ("after base.moved#1", "after run.reopened#1", "after piece.landed#1")

    def prepare(self):
        self.project.git("commit", "-qam", "Finished")
        self.run().expect(0)
        self.loop("merge").expect(0)
        self.project.write({"answer": "another unfinished edit\n"})
        self.commit({"mine": "since the merge\n"})

    def steps(self):
        return [self.ask]

    def ask(self, **options):
        return self.person("also", "more", "--check", "test -s also-2", "--json", **options)

    def finish(self):
        self.survived()
        done = self.go_on() if self._events("run.reopened") else self.ask()
        self.passed(done.expect(0).json)

    def passed(self, state):
        self.ended_on_its_branch(state)
        assert [piece["pieceId"] for piece in state["pieces"]] == ["p0", "also-2"]
        assert self.project.git("rev-list", f"trunk..{state['head']}") == state["head"]
        assert self.project.files(state["head"]) == ["also-2", "answer", "mine", "p0"]
        assert set(self._lines("written")) <= self.lines_in(state["head"])


class Merge(OnePiece):
    """The person's branch has moved, and they have edits. The board's button does the same."""

    row = "a merge"
    reaches = ("before run.merged#1",)

    def prepare(self):
        self.project.git("commit", "-qam", "Finished")
        self.run().expect(0)
        self.commit({"mine": "committed\n"})
        self.start_tip = self.project.git("rev-parse", "trunk")
        self.project.write({"mine": "staged\n", "untracked": "loose\n"})
        self.project.git("add", "mine")
        self.project.write({"mine": "edited\n"})

    def steps(self):
        return [self.merge]

    def merge(self, **options):
        return self.loop("merge", **options)

    def left_the_checkout_alone(self):
        project = self.project
        found = (project.read("mine"), project.git("show", ":mine"), project.read("untracked"))
        assert found == ("edited\n", "staged", "loose\n")

    def finish(self):
        project = self.project
        self.survived()
        self.merge().expect(0)
        self.survived()
        parents = project.git("rev-parse", "trunk^@").split()
        assert parents == [self.start_tip, project.git("rev-parse", "loop/team")]
        assert project.git("status", "--porcelain") == "MM mine\n?? untracked"
        assert project.read("p0").splitlines() == self._lines("written")


class Queue(OnePiece):
    """The second ticket comes after the first. Between them they use up the shift's budget."""

    row = "the queue"
    has_its_own_git_writes = False
    reaches = ("after a run is stored#2", "after run.finished#2", "after a shift is stored#4")
    cost, limit = 0.6, 1
    agent = f'{BUILDER}{spending(costUsd=cost)}; echo "$line" >> "$NOTES/paid"'

    def prepare(self, agent=agent):
        self.pieces = ["main"]
        for name, more in {"a": (), "b": ("--after", "a"), "c": ("--after", "b")}.items():
            options = ("--name", name, "--agent-cmd", agent, "--check", f"grep '^{name} ' main")
            self.loop("queue", "add", f"do {name}", *options, "--prove", "off", *more).expect(0)

    def steps(self):
        return [self.work]

    def args(self):
        return ["queue", "run", "--max-cost", self.limit, "--json"]

    def work(self, **options):
        return self.loop(*self.args(), **options)

    def survived(self):
        super().survived()
        assert set(self._stored()) <= {"a", "b", "c"}
        branches = self.project.git("branch", "--list", "--format=%(refname:short)", "loop/*")
        assert set(branches.split()) <= {f"loop/{name}" for name in self._stored()}

    def kept_to_its_budget(self):
        """By what the agents say that they spent, whatever the logs say."""
        paid = len(self._lines("paid"))
        assert (paid - 1) * self.cost < self.limit
        charges = [event for name in self._stored() for event in self._events("budget.spent", name)]
        # A kill can come between an agent's result and its word to the witness.
        assert paid <= len(charges) <= len(self._lines("written"))

    def finish(self):
        self.survived()
        shifts = Path(self.project.env["LOOP_HOME"]).glob("projects/*/queue/shift.json")
        if not any(json.loads(file.read_text()).get("hasEnded") for file in shifts):
            assert "ran out" in self.work().expect(6).json["halted"]
        self.kept_to_its_budget()
        if not self._events("run.finished", "b"):  # an attempt that was cut off had its price
            self.project.loop("queue", "remove", "c").expect(0)
            self.loop("queue", "run").expect(0)
        self.survived()
        assert set(self._stored()) == {"a", "b"}
        subjects = self.project.git("log", "--format=%s", "trunk..loop/b").splitlines()
        assert subjects == ["do b", "do a"]
        assert self.project.git("rev-parse", "loop/b^") == self.project.git("rev-parse", "loop/a")
        assert self.project.git("show", "loop/b:main").splitlines() == self._lines("written")


class Watch(OnePiece):
    """CI is red and a reviewer has commented, so the pull request takes one round."""

    row = "a watched pull request"
    has_its_own_git_writes = False
    reaches = ("after a write to the forge#2", "after run.reopened#1", "after watch.ended#1")

    def prepare(self):
        project = self.project
        project.git("commit", "-qam", "Finished")
        self.forge = forge = self.cleanup.enter_context(forge_for(project, "github"))
        project.write({"answer": "another unfinished edit\n"})
        forge.git("config", "receive.denyNonFastForwards", "true")
        forge.git("config", "core.logAllRefUpdates", "true")
        forge.ci = lambda commit: [Job("lint", "no", "failed" if is_red(commit) else "passed")]
        forge.comments.append(Said("rename it", is_on_a_line=False))
        self.requests = []
        forge.before = lambda method, path: self.requests.append((method, path))
        self.before = self._checkout()
        first = self.run_aside()

        def is_red(commit):
            return commit == first

    def run_aside(self):
        """Return the head of a run that has none of the person's unfinished edit."""
        return self.loop(*self.args(None, "--from", "trunk")).expect(0).json["head"]

    def rewind(self):
        self.forge.pulls.clear()
        self.requests.clear()

    def steps(self):
        return [self.watch]

    def watch(self, **options):
        return self.loop("pr", "--watch", "--json", **options)

    def finish(self):
        self.survived()
        self.passed(self.watch().expect(0).json)

    def pushes(self):
        return self.forge.git("log", "-g", "--format=%H", "loop/team").split()[::-1]

    def survived(self):
        super().survived()
        assert len(self.forge.pulls) <= 1
        writes = {request for request in self.requests if request[0] != "GET"}
        assert writes <= {("POST", "/pulls"), ("PATCH", "/pulls/1")}
        landed = [event["commit"] for event in self._events("piece.landed")]
        assert self.pushes() == landed[: len(self.pushes())]

    def passed(self, state):
        super().passed(state)
        assert (state["watched"]["outcome"], self.pushes()[1:]) == ("green", [state["head"]])
        [answered] = self._events("run.reopened")
        assert len(answered["answers"]) == 2
        assert state["head"][:7] in self.forge.body()
