"""A simulated engine, agents and person around the real `fold`, `admit` and `schedule`."""

from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core import schedule as s
from loopwright.core.budget import Amounts, limits_after
from loopwright.core.errors import Refused
from loopwright.core.findings import Finding, Scrutiny
from loopwright.core.fold import fold
from loopwright.core.rules import admit
from loopwright.core.state import Run


class World:
    def __init__(self, rng):
        self.rng, self.run, self.now = rng, Run(), 1000.0
        self.history, self.refusals = [], 0
        # When kind, agents succeed, nothing crashes and the person grants what is asked.
        self.kind = False

    def play(self):
        self.add(e.RunCreated("run", "/checkout", "loop/run", "base"), "user")
        self.add(e.PlanProposed(1, self.plan()), "user")
        self.meddle()
        self.restart()
        for _ in range(80):
            if not self.run.resumable:
                break
            self.step()
        return self

    def resumed_from(self, run):
        self.run, self.kind = run, True
        self.restart()
        for _ in range(1000):
            if not self.run.resumable:
                break
            self.step()
        return self.run

    def plan(self):
        rng, pieces = self.rng, []
        for n in range(rng.randint(1, 4)):
            deps = tuple(piece.piece_id for piece in pieces if rng.random() < 0.3)
            owns = tuple(rng.sample(["a", "a/b", "ab", "c"], rng.randint(0, 2)))
            pieces.append(p.PieceSpec(f"p{n}", deps=deps, owns=owns))
        criteria = tuple(p.Criterion(f"c{n}", "true") for n in range(rng.randint(1, 3)))
        budget = p.Budget(rng.randint(1, 4), 1000, None, rng.choice([60, 9000]), rng.randint(1, 3))
        sections = p.Sections(p.Criteria(criteria), budget, pieces=p.Pieces(tuple(pieces)))
        return p.Plan("goal", sections)

    def add(self, event, origin="loop"):
        entry = e.Entry(self.run.cursor + 1, self.now, origin, event)
        admit(self.run, entry)
        self.history.append((self.run, entry))
        self.run = fold(self.run, entry)

    def happens(self, chance):
        return not self.kind and self.rng.random() < chance

    def restart(self):
        if not self.run.ratified:
            self.add(e.PlanRatified(self.run.revision), "user")
        if self.run.resumable:
            for piece in self.run.pieces.values():
                if piece.building:
                    self.finish(piece, "interrupted")
            self.add(e.RunResumed())

    def step(self):
        self.now += 1
        if self.happens(0.5):
            self.meddle()
        if self.run.stopped or self.happens(0.04):
            return self.restart()
        choices = [
            *s.schedule(self.run, self.now),
            *(piece for piece in self.run.pieces.values() if piece.building),
            *self.run.open_gates,
        ]
        return self.perform(self.rng.choice(choices)) if choices else None

    def perform(self, action):
        run = self.run
        match action:
            case s.Append():
                self.add(action.event)
            case s.Prepare():
                self.add(e.PiecePrepared(action.piece_id))
            case s.Build():
                self.add(e.AttemptStarted(action.piece_id, run.pieces[action.piece_id].next_n, "a"))
            case s.Halt():
                self.finish(run.pieces[action.piece_id], "budget")
            case s.Judge():
                self.judge(run.pieces.get(action.piece_id))
            case s.Guard():
                self.guard(run.pieces[action.piece_id])
            case s.Land():
                self.land(run.pieces[action.piece_id])
            case _ if action in run.open_gates:
                self.answer(action)
            case _:
                self.work(action)

    def snapshot(self):
        n = self.run.cursor
        outside = ("stray",) if self.happens(0.1) else ()
        return e.Work(
            f"commit{n}", f"tree{n}", self.run.head, 0 if self.happens(0.1) else 1, outside
        )

    def work(self, piece):
        if self.happens(0.3):
            self.add(e.BudgetSpent(self.rng.randint(0, 500)), "agent")
        elif self.happens(0.15):
            why = self.rng.choice(["limit", "outage"])
            n, streak = len(piece.attempts), self.rng.randint(1, 5)
            self.add(e.AttemptPaused(piece.id, n, self.snapshot(), why, "", self.now + 3, streak))
        else:
            self.finish(
                piece, self.rng.choice(["asked", "failed"]) if self.happens(0.2) else "done"
            )

    def finish(self, piece, ending):
        self.add(e.AttemptFinished(piece.id, len(piece.attempts), self.snapshot(), ending))

    def verdict(self, piece, criterion, result):
        work = (piece and piece.work) or e.Work("base", "base-tree", "")
        verdict = e.Verdict(criterion, result, work.commit, work.tree, self.run.revision)
        return e.CheckFinished(piece and piece.id, len(piece.attempts) if piece else 0, verdict)

    def judge(self, piece):
        criterion = self.run.unjudged(piece.last.verdicts if piece else self.run.baseline)[0]
        self.add(e.CheckStarted(piece and piece.id, len(piece.attempts) if piece else 0, criterion))
        self.add(self.verdict(piece, criterion, "fail" if self.happens(0.25) else "pass"))

    def guard(self, piece):
        finding = Finding("removed-test", "tests", 1, "test", "", self.rng.choice("ab"))
        found = Scrutiny((finding,) * self.happens(0.25))
        self.add(e.GuardFinished(piece.id, len(piece.attempts), piece.candidate.commit, found))

    def land(self, piece):
        if piece.landing:
            self.add(e.PieceLanded(piece.id, piece.landing.commit))
        else:
            commit = f"landed{self.run.cursor}"
            self.add(e.LandingStarted(piece.id, commit, piece.candidate.tree, self.run.head))

    def answer(self, gate):
        if self.happens(0.05):
            self.add(e.GateResolved(gate.id, "stop"), "user")
            return self.add(e.RunStopped("", final=True), "user")
        action = self.rng.choice([a for a in gate.answers if a not in ("stop", "adjust")])
        limits = limits_after(
            self.run, self.run.pieces[gate.raised.piece_id], action, Amounts(), self.now
        )
        return self.add(e.GateResolved(gate.id, action, limits), "user")

    def meddle(self):
        """Offer an event out of turn, from anyone. Only `admit` stands in its way."""
        rng, run = self.rng, self.run
        piece = rng.choice(list(run.pieces.values()))
        tree = piece.work.tree if piece.work else "unknown"
        events = [
            e.AttemptStarted(piece.id, piece.next_n, "a"),
            e.PiecePassed(piece.id),
            e.LandingStarted(piece.id, f"forged{run.cursor}", rng.choice([tree, "x"]), run.head),
            e.PieceLanded(piece.id, "forged"),
            e.RunFinished(),
            e.NoteAdded("a note"),
            e.PlanRatified(run.revision),
            *(e.GateResolved(gate.id, "continue") for gate in run.gates[-1:]),
            self.verdict(piece, rng.choice(run.plan.criteria).id, "pass"),
        ]
        try:
            self.add(rng.choice(events), rng.choice(["loop", "loop", "agent", "user"]))
        except Refused:
            self.refusals += 1
