"""Build a run's state in a few words, through the real `admit` and `fold`."""

from msgspec.structs import replace

from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.admit import admit
from loopwright.core.findings import Finding, GuardReport
from loopwright.core.fold import fold
from loopwright.core.settings import AgentSpec, Settings
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict, Work

TESTS = p.Criterion("tests", "pytest")
WEAKENING = Finding("removed-test", "tests/a.py", 1, "test_a", "It is gone.")
RAIL = Finding("rail-ask", "db/schema.sql", 1, "schema", "Ask first.")


class Story:
    """Each step returns the story, and is about the piece `a` unless it gives another key."""

    def __init__(self, *pieces, criteria=(TESTS,), settings=None, **budget):
        self.run, self.now = Run(), 1000.0
        specs = tuple(p.PieceSpec(one) if isinstance(one, str) else one for one in pieces or "a")
        sections = p.Sections(p.Criteria(criteria), p.Budget(**budget), pieces=p.Pieces(specs))
        settings = settings or Settings(builder=AgentSpec("agent"))
        self.add(e.RunCreated("run", "/checkout", "loop/run", "base", settings), "user")
        self.add(e.PlanProposed(1, p.Plan("goal", sections)), "user")

    def add(self, event, origin="loop"):
        entry = e.Entry(self.run.cursor + 1, self.now, origin, event)
        admit(self.run, entry)
        self.run = fold(self.run, entry)
        return self

    def later(self, seconds):
        self.now += seconds
        return self

    def ratified(self):
        return self.add(e.PlanRatified(1), "user").add(e.RunResumed())

    def going(self, failing_on_the_base=()):
        """Ratified, with the base's verdicts in."""
        self.ratified()
        for check in (criterion for criterion in self.run.plan.criteria if criterion.command):
            verdict = Verdict(check.id, "fail", "base", "base-tree", 1, failed=failing_on_the_base)
            self.add(e.CheckFinished(None, 0, verdict))
        return self

    def building(self, piece="a"):
        return self.add(e.AttemptStarted(piece, self.run.piece(piece).next_n, "agent"))

    def built(self, piece="a", ending="done", **work):
        n, name = len(self.building(piece).run.piece(piece).attempts), self.run.cursor
        made = replace(Work(f"commit{name}", f"tree{name}", self.run.head, files=1), **work)
        return self.add(e.AttemptFinished(piece, n, made, ending, "Which one?"))

    def verdict(self, result="pass", piece="a", **fields):
        work = self.run.piece(piece).work
        return replace(Verdict("tests", result, work.commit, work.tree, 1), **fields)

    def checked(self, result="pass", piece="a", **fields):
        n = len(self.run.piece(piece).attempts)
        fields = {"fingerprint": f"failure {n}", **fields}
        return self.add(e.CheckFinished(piece, n, self.verdict(result, piece, **fields)))

    def guarded(self, *findings, piece="a"):
        state = self.run.piece(piece)
        n, commit = len(state.attempts), state.work.commit
        return self.add(e.GuardFinished(piece, n, commit, GuardReport(findings)))

    def failed(self, *findings, **fields):
        return self.built().checked("fail", **fields).guarded(*findings)

    def green(self, *findings, piece="a", **fields):
        return self.built(piece).checked(piece=piece, **fields).guarded(*findings, piece=piece)

    def passed(self, piece="a", **fields):
        return self.green(piece=piece, **fields).add(e.PiecePassed(piece))

    def landing(self, piece="a", **changes):
        work = self.run.piece(piece).work
        return replace(
            e.LandingStarted(piece, f"landed-{piece}", work.tree, self.run.head), **changes
        )

    def landed(self, piece="a", **fields):
        self.passed(piece, **fields).add(self.landing(piece))
        return self.add(e.PieceLanded(piece, f"landed-{piece}"))

    def spent(self, tokens):
        return self.add(e.BudgetSpent(tokens), "agent")
