"""A simulated outside lead and person around the real `fold` and `admit`. The lead may lie."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import gates
from loopwright.core import plan as p
from loopwright.core.budget import Amounts, limits_after
from loopwright.core.findings import Finding, GuardReport
from loopwright.core.outside import admit
from loopwright.core.outside import events as o
from loopwright.core.outside.fold import UNSEEN
from loopwright.core.settings import Settings
from loopwright.core.verdict import Work

from support.world import AGENT, World


class LedWorld(World):
    def play(self):
        settings = Settings(builder=AGENT, in_place=True, outside=True)
        self.add(e.RunCreated("run", "/checkout", "refs/loopwright/run/head", "base", settings))
        self.offer(o.LoopInit("goal"), "agent")
        for _ in range(120):
            self.now += 1
            self.rng.choice([self.lead, self.lead, self.lead, self.person, self.meddle])()
        return self

    def lead(self):
        run, rng = self.run, self.rng
        if not run.drafts.proposals or self.happens(0.04):
            plan = self.plan()
            plan = replace(plan, sections=replace(plan.sections, pieces=p.Pieces(())))
            self.offer(e.PlanProposed(len(run.drafts.proposals) + 1, plan), "agent")
        elif not run.pieces or self.happens(0.05):
            self.offer(o.PieceCreated(rng.choice("abc"), "A piece"), "agent")
        elif self.happens(0.2):
            self.offer(rng.choice(self.asides()), "agent")
        else:
            self.work_on(rng.choice(list(run.pieces.values())))

    def asides(self):
        return [
            o.Metrics("builder", tokens=5),
            o.Audited("critic", "text", text="Looked"),
            e.AgentStatus("builder", "working", ""),
            e.BudgetSpent(self.rng.randint(0, 400)),
            e.GateRaised(f"g{self.run.cursor}", "question", "", "May I?"),
            e.RunFinished(),
        ]

    def work_on(self, piece):
        last, n = piece.last, len(piece.attempts)
        if last is None or last.failures or self.happens(0.1):
            self.start(piece)
        elif not last.verdicts:
            self.offer(e.AttemptFinished(piece.id, n, UNSEEN, "done"), "agent")
            said = {c.id: "fail" if self.happens(0.1) else "pass" for c in self.run.plan.criteria}
            self.offer(o.VerdictAdded(piece.id, n, "critic", said), "agent")
        else:
            if not self.happens(0.3):  # else it claims a pass that nobody has examined
                self.examine(piece)
            self.offer(e.PiecePassed(piece.id), "agent")

    def start(self, piece):
        refusal = self.offer(e.AttemptStarted(piece.id, piece.next_n, "builder"), "agent")
        if isinstance(refusal, admit.OverBudget) and not self.run.open_gates:
            self.add(refusal.gate)

    def examine(self, piece):
        """What `loop` does when a push claims a pass."""
        run, n = self.run, len(piece.attempts)
        work = Work(f"commit-{piece.id}{n}", f"tree-{piece.id}{n}", run.head)
        checks = admit.checks_to_pass(run, piece)
        verdicts = [self.verdict(check, work.commit, work.tree) for check in checks]
        verdicts += [
            v for v in run.integration.verdicts if v.judge == "person" and v.tree == work.tree
        ]
        finding = Finding("removed-test", "tests", 1, "test", "", self.rng.choice("ab"))
        found = GuardReport((finding,) if self.happens(0.2) else ())
        self.add(o.PieceExamined(piece.id, n, work, tuple(verdicts), found))
        run = self.run
        piece = run.pieces[piece.id]
        asked = [c for c in admit.bar_to_pass(run, piece) if c.judged_by == "person"]
        gate = gates.review(run, piece, asked, verdicts, work.commit, work.tree)
        if objections := piece.objections(piece.last):
            gate = gates.objection(run, piece, objections)
        if gate and not run.open_gates:
            self.add(replace(gate, piece_id="") if gate.kind == "review" else gate)

    def person(self):
        run = self.run
        if run.drafts.pending:
            self.offer(e.PlanRatified(run.drafts.pending.revision), "user")
        elif run.stopped:
            self.offer(e.RunResumed(), "user")
        elif run.open_gates:
            gate = self.rng.choice(run.open_gates)
            action = self.rng.choice([a for a in gate.answers if a not in ("stop", "adjust")])
            limits = limits_after(run, gate.raised, action, Amounts(), self.now)
            self.offer(e.GateResolved(gate.id, action, limits), "user")
        elif self.happens(0.05):
            self.offer(e.RunStopped("stopped"), "user")

    def meddle(self):
        if self.run.pieces and self.run.plan.criteria:
            self.offer(self.rng.choice(self.persons_events()), self.rng.choice(["loop", "agent"]))
