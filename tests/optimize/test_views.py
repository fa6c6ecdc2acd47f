"""What each surface says of numbers and races, in process."""

from pathlib import Path

import pytest
from msgspec.structs import replace

from loopwright.agents.prompts.earlier_work import earlier_attempts, number_to_improve
from loopwright.board.access import Visitor
from loopwright.board.pages.address import Address
from loopwright.board.pages.plot import BOTTOM, TOP, UNMEASURED, Plot
from loopwright.board.pages.run import RunPage
from loopwright.board.render import render
from loopwright.board.run_cache import RunSnapshot
from loopwright.board.site import Site
from loopwright.cli.live import panel
from loopwright.cli.narration import narrate
from loopwright.core import events as e
from loopwright.core import gates
from loopwright.core import plan as p
from loopwright.core.findings import GuardReport, Proof
from loopwright.core.outcome import reading_text
from loopwright.core.settings import AgentSpec, Settings
from loopwright.core.verdict import Measurement, Verdict, Work
from loopwright.memory.lessons import taught_by
from loopwright.views import plan as plan_view
from loopwright.views.history import History
from loopwright.views.json import run_json
from loopwright.views.metrics import trends
from loopwright.views.model import RunView
from loopwright.views.next_steps import next_steps
from loopwright.views.proof import NO_PROOF
from loopwright.views.pull_request import pull_request_body
from loopwright.views.queue import proof_text
from loopwright.views.report import report
from loopwright.views.revisions import proposal
from loopwright.views.terminal import status_rows

from support.story import TESTS, WEAKENING, Story

HOLDOUT = "secret-bench"
SIZE = p.Criterion("size", "bench", metric=p.Metric("minimize", 50, holdout=HOLDOUT))
RACING = Settings(builder=AgentSpec("agent"), race=2)


class Watched(Story):
    """It keeps the history and the terminal's lines, and can race and measure."""

    def __init__(self, *pieces, **options):
        self.history = History()
        self.lines = []
        super().__init__(*pieces, **options)

    def add(self, event, origin="loop"):
        super().add(event, origin)
        self.history.add(e.Entry(self.run.cursor, self.now, origin, event))
        self.lines += [line.text for line in narrate(self.run, event)]
        return self.later(1)

    def read_on_the_base(self, value=100):
        self.ratified().add(e.CheckFinished(None, 0, Verdict("tests", "pass", "base", "t", 1)))
        found = Measurement(value, 2, (value,) * 6, unit="ms")
        verdict = Verdict("size", "pass", "base", "t", 1, reading_text(found), measurement=found)
        return self.add(e.CheckFinished(None, 0, replace(verdict, excerpt=f"took {value} ms")))

    def began(self, key):
        n = self.run.piece(key).next_n
        return self.add(e.AttemptStarted(key, n, "agent", f"log{self.now}", model="m"))

    def tried(self, key, result="pass", findings=()):
        if not self.run.piece(key).building:
            self.began(key)
        n = self.run.piece(key).current.n
        work = Work(f"commit{self.run.cursor}", f"tree{self.run.cursor}", self.run.head, files=1)
        self.add(e.AttemptFinished(key, n, work, "done"))
        self.add(e.CheckFinished(key, n, Verdict("tests", result, work.commit, work.tree, 1)))
        return self.add(e.GuardFinished(key, n, work.commit, GuardReport(findings, proof=Proof())))

    def measured(self, value, against, key="a"):
        piece = self.run.piece(key)
        outcome = "gain" if value < against else "loss"
        found = Measurement(value, 1, (value,), outcome, against, unit="ms")
        result = "pass" if outcome == "gain" else "fail"
        verdict = Verdict("size", result, piece.work.commit, piece.work.tree, 1, measurement=found)
        verdict = replace(verdict, detail=reading_text(found))
        return self.add(e.CheckFinished(key, piece.current.n, verdict))

    def kept(self):
        commit = f"gain{self.run.cursor}"
        self.add(e.PiecePassed("a")).add(self.landing(commit=commit))
        return self.add(e.PieceLanded("a", commit, goes_on=True))

    def discarded(self):
        return self.add(e.WorkDiscarded("a"))

    @property
    def status(self):
        return "\n".join(f"{name} {text}" for name, text in status_rows(RunView(self.run, True)))

    def page(self, person=False, **address):
        snapshot = RunSnapshot("project", self.run, True)
        return RunPage(snapshot, self.history, Path("/none"), Address(**address), person=person)

    def html(self, **options):
        visitor = Visitor(Site(Path("/none")), {})
        return render("run.html", page=self.page(**options), visitor=visitor, build="")

    def everything(self):
        """All that someone who is not the person can read."""
        view = RunView(self.run, True)
        tabs = [self.html(tab=tab) for tab in ("pieces", "timeline", "audit", "stats")]
        drawers = [self.html(drawer=name, piece="a") for name in ("piece", "run", "editor")]
        data = [run_json(self.run, True), panel(self.run, "*"), proposal(self.run), self.lines]
        texts = [self.status, report(view, []), pull_request_body(view), *map(str, data)]
        return "\n".join([*tabs, *drawers, *texts])


@pytest.fixture
def optimized():
    """A gain, a failed check and a loss."""
    story = Watched(criteria=(TESTS, SIZE), max_attempts_per_piece=3).read_on_the_base()
    story.tried("a").measured(80, 100).kept()
    story.tried("a", "fail").discarded()
    return story.tried("a").measured(90, 80).discarded()


@pytest.fixture
def racing():
    story = Watched("a", "b", settings=RACING).going().add(e.RaceStarted("a", 2))
    return story.began("a~0.2").tried("a~0.1", "fail")


def test_the_brief_states_the_number_and_warns_if_nothing_checks_the_work():
    rows = dict(plan_view.in_brief(Story(criteria=(SIZE,)).ratified().run))
    assert "minimize, to 50 or less" in rows["Metric"]
    assert "held-out measure" in rows["Metric"]
    assert "there is no check" in rows["Warning"]
    assert "Warning" not in dict(plan_view.in_brief(Story(criteria=(TESTS, SIZE)).run))


@pytest.mark.parametrize(("base", "is_met"), [(100, False), (40, True)])
def test_the_bases_reading_comes_with_its_noise_and_its_line(base, is_met):
    said = "\n".join(Watched(criteria=(TESTS, SIZE)).read_on_the_base(base).lines)
    assert f"on the base, size reads {base} ms ± 2" in said
    assert f"read from the line `took {base} ms`" in said
    assert ("meets the target, 50 ms, already" in said) == is_met


def test_after_a_loss_every_surface_speaks_of_the_best(optimized):
    figure = "size went from 100 ms ± 2 to 80 ms ± 1 (-20%); the target, 50 ms, is not met"
    view = RunView(optimized.run)
    live = "\n".join(line.text for line in panel(optimized.run, "*"))
    for text in (optimized.status, live, pull_request_body(view), proof_text(optimized.run)):
        assert figure in text
    assert "Trend #1 80 ms kept | #2 failed | #3 90 ms" in optimized.status
    assert "Check tests passed" in optimized.status
    assert NO_PROOF not in optimized.everything()
    assert "| 3 | 90 ms ± 1 | +12% | dropped |" in report(view, [])
    steps = dict(next_steps(optimized.run, supervised=False))
    assert {"loop diff run", "loop apply run --unverified"} <= steps.keys()
    lessons = [text.partition(":")[0] for text, _ in taught_by(optimized.run, [], str).values()]
    assert lessons == ["Worked", "Did not pass", "Was no gain"]


def test_the_copy_of_the_best_is_no_attempt_and_an_earlier_approval_stays_in_view():
    unbounded = replace(SIZE, metric=p.Metric("minimize"))
    story = Watched(criteria=(TESTS, unbounded), max_attempts_per_piece=3).read_on_the_base()
    story.tried("a", findings=(WEAKENING,)).measured(80, 100)
    story.add(e.GateRaised("g1", "weakening", "a", "", paths=(WEAKENING.id,)))
    story.add(e.GateResolved("g1", "approve"), "user").kept()
    story.tried("a").measured(70, 80).kept()
    story.tried("a").measured(90, 70).discarded().add(e.BestTaken("a"))
    assert story.run.pieces["a"].current.restates == 2
    assert "Attempt 4" not in story.everything()
    assert story.page().stats.attempts == 3
    assert "attempt=2" in story.page().to_piece("a")
    assert "It is gone." in pull_request_body(RunView(story.run))
    assert "Guard found no check weakened" not in story.status


def test_the_plot_places_each_attempt_and_the_best_so_far(optimized):
    plot = Plot(trends(optimized.run)[0], names_pieces=False)
    kept, unmeasured, lost = plot.dots
    base, target = plot.levels
    assert [dot.point.fate for dot in plot.dots] == ["kept", "not measured", "dropped"]
    assert TOP < base.y < lost.y < kept.y < target.y == BOTTOM
    assert (unmeasured.y, unmeasured.spread) == (UNMEASURED, 0)
    assert plot.base_spread == pytest.approx(2 * kept.spread, abs=0.2)
    assert (plot.steps[0].y1, plot.steps[-1]) == (base.y, (kept.x, kept.y, 100, kept.y))


def test_a_revision_shows_a_new_target_and_only_the_person_sees_the_holdout(optimized):
    plan = optimized.run.plan
    revised = replace(SIZE, metric=replace(SIZE.metric, target=0, holdout=f"{HOLDOUT} again"))
    sections = replace(plan.sections, criteria=p.Criteria((TESTS, revised)))
    optimized.add(e.PlanProposed(2, replace(plan, sections=sections)), "user")
    assert "target: 50 -> 0" in dict(proposal(optimized.run))["Changed"]
    assert HOLDOUT not in optimized.everything()
    assert f"{HOLDOUT} again" in optimized.html(person=True)


def test_an_open_race_shows_each_candidate_and_never_its_key(racing):
    racing.add(e.AgentStatus("agent", "Reading a.py", "a~0.2"), "agent")
    assert "candidate 1 (agent:m): 1 file changed; tests failed" in racing.status
    assert "candidate 2 (agent:m): Reading a.py" in racing.status
    assert "a, candidate 2 | attempt 1 of 5" in racing.lines
    assert run_json(racing.run, True)["pieces"][0]["status"] == "building"
    assert "~0." not in racing.everything()
    assert "Reading a.py" not in str(list(status_rows(RunView(racing.run, supervised=False))))


def test_a_decided_race_has_its_winner_the_critics_view_and_all_the_spending(racing):
    for key in ("a~0.1", "a~0.2"):
        racing.add(e.BudgetSpent(100, piece_id=key, agent="agent", role="builder"), "agent")
    racing.tried("a~0.2").add(
        e.AgentStarted(role="critic", agent="agent", piece_id="a~0.2", log="l")
    )
    racing.add(e.RacersCompared("a", (2,), "It is plainer.")).add(e.RaceDecided("a", 2))
    [race] = run_json(racing.run, True)["pieces"][0]["races"]
    assert (race["winner"], race["criticsView"]) == (2, "It is plainer.")
    assert racing.lines[-1] == "a | candidate 2 is the best of the round"
    assert [one["standing"] for one in race["candidates"]] == ["failed-the-bar", "passed"]
    page = racing.page()
    assert page.spent_by_piece["a"].tokens == dict(page.stats.pieces)["a"].spent.tokens == 200
    assert racing.history.open == []
    assert [row.name for row in page.timeline.rows][1:] == ["a, candidate 1", "a, candidate 2"]
    assert page.drawer("a", 1, 1).attempt.failures
    assert len(taught_by(racing.run, [], str)) == 2
    assert "~0." not in racing.everything()


def test_the_plan_says_what_a_race_may_come_to():
    run = Story(settings=RACING).run
    assert "2 builders x 5 attempts: up to 10 builds" in dict(proposal(run))["Race"]


def with_a_gain(attempts):
    story = Watched(criteria=(TESTS, SIZE), max_attempts_per_piece=attempts)
    return story.read_on_the_base().tried("a").measured(80, 100).kept()


def next_gate(story):
    return gates.stop_for(story.run, story.run.pieces["a"], story.now)


def test_a_refused_last_attempt_does_not_hide_the_offer_of_the_best():
    story = with_a_gain(attempts=2).tried("a", findings=(WEAKENING,))
    assert next_gate(story).kind == "budget"
    gate = next_gate(story.discarded())
    assert (gate.kind, gate.offers_the_best) == ("budget", True)
    lessons = [text.partition(":")[0] for text, _ in taught_by(story.run, [], str).values()]
    assert lessons == ["Worked", "Was sent back by the guard"]


def test_nobody_is_asked_to_approve_work_that_is_discarded():
    story = with_a_gain(attempts=3).tried("a", findings=(WEAKENING,)).discarded()
    story.began("a").add(e.AttemptFinished("a", 3, Work("same", "t", story.run.head), "done"))
    assert next_gate(story).kind == "budget"


def test_a_gate_shows_no_failure_from_before_the_best(optimized):
    assert "The last failure" in next_gate(optimized).detail
    story = with_a_gain(attempts=3).tried("a", "fail").discarded()
    story.tried("a").measured(70, 80).kept()
    assert "The last failure" not in next_gate(story).detail


def test_the_trend_says_why_an_attempt_has_no_reading():
    story = with_a_gain(attempts=5).tried("a", findings=(WEAKENING,)).discarded()
    story.began("a").add(e.AttemptFinished("a", 3, Work("same", "t", story.run.head), "done"))
    assert "#2 refused | #3 no change | #4 not measured" in story.tried("a").status
    assert "| 2 |  |  | refused |" in report(RunView(story.run), [])


@pytest.mark.parametrize(("base", "is_met"), [(100, False), (40, True)])
def test_no_budget_is_spent_on_a_target_that_the_base_meets(base, is_met):
    story = Watched(criteria=(TESTS, SIZE), max_attempts_per_piece=3).read_on_the_base(base)
    told = number_to_improve(story.run, story.run.pieces["a"])
    assert ("meets the target already" in told) == is_met
    story.began("a").add(e.AttemptFinished("a", 1, Work("same", "t", story.run.head), "done"))
    gate = next_gate(story)
    assert (gate is not None and "the base meets the target of size" in gate.detail) == is_met


@pytest.mark.parametrize("race", [1, 2])
def test_a_critic_with_no_criterion_is_said_to_compare_racers(race):
    settings = replace(RACING, critic=AgentSpec("critic"), race=race)
    rows = dict(plan_view.in_brief(Story(settings=settings).ratified().run))
    assert ("which racer is best" in rows["Warning"]) == (race > 1)


def test_a_round_that_nobody_passed_has_no_best_and_the_next_learns_why(racing):
    racing.tried("a~0.2", findings=(WEAKENING,)).add(e.RaceDecided("a", 1))
    assert racing.lines[-1] == "a | no candidate has passed; candidate 1 came nearest"
    assert WEAKENING.message in earlier_attempts(racing.run, racing.run.pieces["a"])


@pytest.mark.parametrize("hidden", [False, True])
def test_the_tests_that_failed_a_discarded_idea_are_told_unless_hidden(hidden):
    story = Watched(criteria=(replace(TESTS, hidden=hidden), SIZE)).read_on_the_base()
    story.built().checked("fail", failed=("test_sum",)).guarded().discarded()
    assert ("test_sum" in earlier_attempts(story.run, story.run.pieces["a"])) != hidden
