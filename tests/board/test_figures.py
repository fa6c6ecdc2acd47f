"""Worked figures, from a run's events to Stats, the timeline, Fleet and the terminal."""

import html
import re
import signal
from datetime import date, datetime
from pathlib import Path

import pytest

from loopwright.board.access import Visitor
from loopwright.board.pages.address import Address
from loopwright.board.pages.fleet import Filters, FleetPage
from loopwright.board.pages.run import RunPage
from loopwright.board.render import render
from loopwright.board.run_cache import RunCache, RunSnapshot
from loopwright.board.site import Site
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.fold import fold
from loopwright.core.outside.events import Metrics
from loopwright.core.settings import AgentSpec, Settings
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict, Work
from loopwright.store.credentials import Credential
from loopwright.views.history import History
from loopwright.views.json import run_json
from loopwright.views.model import RunView
from loopwright.views.report import report

from support.project import FIX, HANG, answering, by_attempt, until
from support.team import critic, plan, run_team

WORK = Work("commit", "tree", "base", 1)
WEDNESDAY = date(2026, 3, 11)
NOON = datetime(2026, 3, 11, 12).timestamp()
DAY = 24 * 3600
VIEWER = Visitor(Site(Path("/none")), {})


class Log:
    """A ratified run with the piece `a`. Times are in seconds from its start."""

    def __init__(self, name="run", began=NOON, agent="builder", outside=False):
        self.run = Run()
        self.history = History()
        self.began = began
        self.agent = agent
        settings = Settings(builder=AgentSpec(agent), outside=outside)
        criteria = p.Criteria((p.Criterion("tests", "true"),))
        sections = p.Sections(criteria, pieces=p.Pieces((p.PieceSpec("a"),)))
        self.at(0, e.RunCreated(name, "/shop", f"loop/{name}", "base", settings))
        self.at(0, e.PlanProposed(1, p.Plan("goal", sections)), e.PlanRatified(1))
        self.at(0, e.RunResumed(is_timed=True))

    def at(self, seconds, *events, origin="loop"):
        for event in events:
            entry = e.Entry(self.run.cursor + 1, self.began + seconds, origin, event)
            self.run = fold(self.run, entry)
            self.history.add(entry)
        return self

    def building(self, seconds):
        return self.at(seconds, e.AttemptStarted("a", self.run.piece("a").next_n, self.agent))

    def built(self, start, end, tokens=None, cost=None):
        self.building(start)
        if tokens is not None:
            self.at(end, e.BudgetSpent(tokens, cost, None, self.agent, "builder", "a"))
        return self.at(end, e.AttemptFinished("a", self.run.piece("a").current.n, WORK, "done"))

    def judged(self, start, *critics, agent="critic"):
        """Each critic is its seconds and its cost. They start together, and use 100 tokens each."""
        for n in range(len(critics)):
            self.at(start, e.AgentStarted("critic", agent, "a", f"critic-{n}"))
        for n, (seconds, cost) in enumerate(critics):
            self.at(start + seconds, e.BudgetSpent(100, cost, None, agent, "critic", "a"))
            end = e.AgentFinished("critic", "a", f"critic-{n}", True, told_cost=cost is not None)
            self.at(start + seconds, end)
        verdict = Verdict("tests", "pass", "commit", "tree", 1, judge="critic")
        return self.at(start + critics[-1][0], e.VerdictGiven("a", verdict))

    def passed(self):
        self.built(0, 1, 10, 0.01).at(1, e.PiecePassed("a"), e.PieceLanded("a", "landed"))
        return self.at(1, e.RunFinished(), e.RunPaused())

    @property
    def snapshot(self):
        return RunSnapshot("shop-1", self.run, False)

    def page(self, tab="stats"):
        self.history.settle(self.run)
        return RunPage(self.snapshot, self.history, Path("/none"), Address(tab), person=False)

    def text(self, tab="stats"):
        return text_of(render("run.html", page=self.page(tab), visitor=VIEWER, build=""))


def text_of(markup):
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", markup)).split())


def fleet(*logs, **filters):
    return FleetPage([log.snapshot for log in logs], [], Filters(**filters), {}, WEDNESDAY)


def fleet_text(*logs, **filters):
    return text_of(render("fleet.html", page=fleet(*logs, **filters), visitor=VIEWER, build=""))


def bars(page):
    rows = page.timeline.rows
    return {row.name: [(bar.span.kind, bar.seconds) for bar in row.bars] for row in rows}


@pytest.fixture
def worked():
    """5 s of set-up, 60 s of a builder that tells no cost, and critics of 1, 1 and 20 s."""
    log = Log().at(0, e.SetupStarted("make", "setup", is_timed=True))
    log.at(5, e.SetupFinished("setup")).built(5, 65, tokens=1000)
    return log.judged(65, (1, 0.02), (1, 0.02), (20, 0.02)).at(85, e.RunPaused())


def test_a_cost_with_an_unknown_part_is_at_least_that_wherever_it_is_shown(worked):
    stats = worked.text()
    assert stats.count("at least $0.06") == 4  # the header, the budget, the totals and the piece
    assert "builder builder unknown 1,000 unknown 1 1m" in stats
    assert "critic critic $0.06 300 unknown 3 22s" in stats
    assert "Today at least $0.06 1,300 tokens" in fleet_text(worked)
    assert "1,300 tokens at least $0.06 1m25s" in fleet_text(worked)
    assert "at least $0.06" in report(RunView(worked.run), [])
    spent = run_json(worked.run, False)["spent"]
    assert (spent["costIsPartial"], spent["tokensArePartial"]) == (True, False)


def test_a_follow_up_with_criteria_of_its_own_is_when_the_bar_was_ratified(worked):
    first = worked.page().ratified_at
    worked.at(100, e.NotesFollowedUp(p.PieceSpec("b"), ()))
    assert worked.page().ratified_at == first
    worked.at(200, e.NotesFollowedUp(p.PieceSpec("c"), (p.Criterion("more", "true"),)))
    assert worked.page().ratified_at == first + 200


def test_a_critic_that_tells_no_cost_is_not_covered_by_a_builder_of_the_same_name():
    log = Log(agent="command").built(0, 10, 1000, 0.5)
    assert log.page().view.total.cost_text == "$0.50"
    log.judged(10, (1, 0.02), (2, None), agent="command")
    assert log.page().view.total.cost_text == "at least $0.52"
    costs = {role: tally.spent.cost_text for (_, role), tally in log.page().stats.agents}
    assert costs == {"builder": "$0.50", "critic": "at least $0.02"}


def test_tokens_with_an_unknown_part_are_at_least_that_too():
    log = Log().built(0, 10).built(10, 20, 500)
    assert RunView(log.run).spending.startswith("at least 500 of ")
    assert "builder builder unknown at least 500 unknown 2 20s" in log.text()


def test_a_leads_report_with_no_cost_makes_the_sum_a_floor():
    log = Log(outside=True).at(1, e.BudgetSpent(100, 0.25), origin="agent")
    assert log.page().view.total.cost_text == "$0.25"
    log.at(2, e.BudgetSpent(100), origin="agent")
    assert log.page().view.total.cost_text == "at least $0.25"


def test_a_leads_metrics_give_the_tokens_until_it_charges_some():
    log = Log(outside=True).at(1, Metrics("x", tokens=700), Metrics("y", tokens=50), origin="agent")
    assert "Tokens 750 Cache reads" in log.text()
    assert "tokens unknown" not in log.text()
    assert "Today Cost unknown 750 tokens" in fleet_text(log)
    assert RunView(log.run).spending.startswith("750 tokens (not charged to the budget)")
    spent = run_json(log.run, False)["spent"]
    assert (spent["tokens"], spent["metricsTokens"]) == (None, 750)
    log.at(2, e.BudgetSpent(750), origin="agent")
    assert RunView(log.run).spending.startswith("750 of ")


def test_each_critic_has_its_own_time_and_the_set_up_is_counted(worked):
    assert bars(worked.page()) == {
        "The run": [("setup", 5)],
        "a": [("builder", 60), ("critic", 1)],
        "a, critic 2": [("critic", 1)],
        "a, critic 3": [("critic", 20)],
    }
    assert "Time 1m25s Set-up 5s" in worked.text()
    assert "At work 1m25s" in worked.text("timeline")


def test_copying_a_set_up_counts_in_both_of_its_figures():
    log = Log().at(0, e.SetupStarted("make", "setup", is_timed=True))
    log.at(5, e.SetupFinished("setup")).at(8, e.SetupCopied("piece-a", 3))
    stats = log.built(8, 10).at(10, e.RunPaused()).text()
    assert "Set-up 8s" in stats
    assert "set-up 8s" in stats


def test_a_set_up_whose_end_an_earlier_release_did_not_record_takes_no_time():
    log = Log().at(0, e.SetupStarted("make", "setup")).built(5, 65).at(65, e.RunPaused())
    assert log.page().stats.setup == 0


def test_a_silent_builder_that_is_interrupted_keeps_its_time():
    ending = e.AttemptFinished("a", 1, WORK, "interrupted", was_seen_to_end=True)
    assert bars(Log().building(0).at(60, ending).page()) == {"a": [("builder", 60)]}


def test_recovery_counts_the_time_until_the_kill_and_none_after_it():
    log = Log().building(0).at(1, e.CheckStarted(None, 0, "tests"))
    log.at(DAY, e.ClockCaughtUp(NOON + 60), e.AttemptFinished("a", 1, WORK, "interrupted"))
    log.at(DAY, e.RunResumed()).at(DAY + 5, e.RunPaused())
    assert bars(log.page()) == {"The run": [("check", 59)], "a": [("builder", 60)]}
    assert log.page().seconds == 65


def test_the_machines_sleep_is_no_builders_time():
    log = Log().building(0).at(DAY + 10, e.ClockMoved(DAY))
    log.at(DAY + 30, e.AttemptFinished("a", 1, WORK, "done"))
    assert (bars(log.page()), log.page().seconds) == ({"a": [("builder", 30)]}, 30)


def test_gains_that_have_landed_are_not_shown_as_nothing_landed():
    log = Log().built(0, 1)
    assert "0 / 1 landed" in log.text()
    sized = p.Criteria((p.Criterion("size", "bench", metric=p.Metric("minimize")),))
    sections = p.Sections(sized, pieces=p.Pieces((p.PieceSpec("a"),)))
    log.at(1, e.PlanProposed(2, p.Plan("goal", sections)), e.PlanRatified(2)).built(1, 2)
    log.at(2, e.PiecePassed("a"), e.PieceLanded("a", "gain", goes_on=True))
    assert ("1 gain landed" in log.text(), "0 / 1" in log.text()) == (True, False)
    assert ("1 gain" in fleet_text(log), "0/1" in fleet_text(log)) == (True, False)


def test_spending_counts_on_the_day_it_was_spent_and_follows_the_filters():
    # From Sunday noon: then, a second before Wednesday, and at its first second.
    long = Log("long", NOON - 3 * DAY).built(0, 1, 1000, 1.0)
    long.built(2.5 * DAY - 2, 2.5 * DAY - 1, 200, 0.2).built(2.5 * DAY, 2.5 * DAY, 30, 0.03)
    silent = Log("silent", NOON - DAY, agent="codex").built(0, 1, 4)
    silent.at(DAY, e.RunStopped("enough"), origin="user")

    def totals(**filters):
        spending = fleet(long, silent, **filters).spending.values()
        return [total and (total.tokens, total.cost_text) for total in spending]

    assert totals() == [(30, "$0.03"), (234, "at least $0.23"), (1234, "at least $1.23")]
    assert totals(q="long") == [(30, "$0.03"), (230, "$0.23"), (1230, "$1.23")]
    assert totals(agent="codex") == [None, (4, "unknown"), (4, "unknown")]
    assert "Today Nothing spent This week Cost unknown" in fleet_text(long, silent, agent="codex")


GATE = e.GateRaised("g1", "stuck", "a", "")
STOP = e.RunStopped("`loop stop` stopped it.")


@pytest.mark.parametrize(
    ("events", "heading", "reason"),
    [
        ([], "Needs you", "its supervisor was killed"),
        ([e.RunPaused("the disk is full.")], "Needs you", "halted by an error: the disk is full."),
        ([e.RunPaused("`secret` failed", True)], "Needs you", "a hidden check cannot start."),
        ([e.RunPaused(killed_by="SIGHUP")], "Needs you", "its supervisor was ended by SIGHUP"),
        ([GATE, e.RunPaused()], "Needs you", "stuck gate"),
        ([e.RunPaused()], "Not running", ""),
        ([STOP], "Ended", ""),
        ([e.RunPaused("the disk is full."), STOP], "Ended", ""),
        ([GATE, e.RunPaused(), STOP], "Ended", ""),
    ],
)
def test_a_halted_run_needs_you_unless_you_stopped_it(events, heading, reason):
    log = Log().built(0, 1).at(1, *events)
    text = fleet_text(log)
    assert (f"{heading} 1" in text, reason in text, "secret" in text) == (True, True, False)
    assert fleet(log).decisions == (heading == "Needs you")


@pytest.mark.parametrize(
    ("events", "heading"),
    [
        ([], "Passed, and not yet taken"),
        ([e.RunPublished("url", "landed")], "Passed, and not yet taken"),
        ([e.RunPublished("url", "landed"), e.Watched("merged", "landed")], "Ended"),
        ([e.RunMerged("main", "merged")], "Ended"),
        ([e.RunApplied("landed")], "Ended"),
        ([e.RunCleaned()], "Ended"),
    ],
)
def test_a_passed_run_waits_until_it_is_taken(events, heading):
    assert f"{heading} 1" in fleet_text(Log().passed().at(2, *events))


@pytest.mark.parametrize(
    ("hosted", "role", "links"),
    [(False, "person", ["/start?project=shop-1"]), (False, "viewer", []), (True, "person", [])],
)
def test_only_a_person_at_their_own_board_is_offered_a_start(hosted, role, links):
    visitor = Visitor(Site(Path("/none"), hosted), {"cookie": Credential(role)})
    for page in (fleet(Log(), project="shop-1"), fleet(project="shop-1")):
        shown = render("fleet.html", page=page, visitor=visitor, build="")
        assert re.findall(r'href="(/start[^"]*)"', shown) == links


def stored(project):
    """Return the machine's only run, as the board reads it."""
    machine = RunCache(Path(project.env["LOOP_HOME"]))
    [snapshot], _ = machine.fleet(machine.projects())
    with machine.with_history(snapshot.project, snapshot.run.name) as (snapshot, history):
        return RunPage(snapshot, history, Path("/none"), Address(), person=False)


def test_a_real_run_records_the_end_of_each_set_up_and_critic(project):
    concerns = [{"id": name, "label": name, "concern": name} for name in ("looks", "words")]
    data = plan({"pieceId": "a", "criteria": ["looks", "words"]}, criteria=concerns)
    data["sections"]["setup"] = {"command": "true"}
    builder = f"{FIX}; {answering(usage={'tokens': 10, 'costUsd': 0.5})}"
    run = run_team(project, data, builder, "--critic-cmd", critic()).expect(0)
    assert run.json["spent"]["costIsPartial"]
    history = stored(project).history
    ends = (e.AgentFinished, e.SetupFinished)
    ended = {x.event.log: x.at for x in history.entries if isinstance(x.event, ends)}
    spans = [span for span in history.spans if span.kind in ("setup", "critic")]
    assert {span.source.log: span.end for span in spans} == ended
    assert {span.kind for span in spans} == {"setup", "critic"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "reason"),
    [(signal.SIGKILL, "was killed"), (signal.SIGTERM, "SIGTERM"), (signal.SIGINT, None)],
)
def test_a_signal_loses_none_of_the_elapsed_time(project, number, reason):
    process = project.spawn(*project.run_args(by_attempt(f'echo > "$NOTES/up"; {HANG}', FIX)))
    project.note("up")
    [folder] = Path(project.env["LOOP_HOME"]).glob("projects/*/runs/*")
    page = stored(project)
    log = RunCache(Path(project.env["LOOP_HOME"])).open(page.project, folder.name)
    until(lambda: log.lease.last_beat > log.refresh().clock.seconds + 2, "a later heartbeat")
    elapsed = log.lease.last_beat
    process.send_signal(number)
    project.finish(process)

    spent = project.state()["spent"]
    assert spent["seconds"] >= elapsed - 0.001
    assert sum(spent["time"].values()) == pytest.approx(spent["seconds"], abs=0.01)
    page = stored(project)
    assert dict(page.stats.pieces)["main"].seconds["builder"] >= 2
    snapshot = RunSnapshot(page.project, page.run, page.supervised)
    [row] = FleetPage([snapshot], [], Filters(), {}, WEDNESDAY).paged.items
    assert reason in row.asks if reason else not row.decisions
    assert project.loop("resume", "--json").expect(0).json["spent"]["seconds"] > elapsed
    stats = stored(project).stats
    assert dict(stats.pieces)["main"].seconds["builder"] >= 2
    assert "after 1 attempt," in project.loop("status").out
    assert stats.attempts == 1


@pytest.mark.slow
def test_what_recovery_charges_brings_none_of_the_time_since_the_kill(project):
    told = answering(usage={"tokens": 1000})
    process = project.spawn(*project.run_args(f'{told}; echo > "$NOTES/up"; {HANG}'))
    project.note("up")
    process.kill()
    project.finish(process)
    before = project.state()["spent"]
    building = dict(stored(project).stats.pieces)["main"].seconds["builder"]

    project.loop("recover", "--apply").expect(0)
    after = project.state()["spent"]
    assert (after["tokens"], after["seconds"]) == (1000, before["seconds"])
    assert dict(stored(project).stats.pieces)["main"].seconds["builder"] == pytest.approx(building)


def test_a_piece_whose_first_attempt_was_not_charged_did_not_pass_first_time():
    log = Log().building(0).at(1, e.AttemptFinished("a", 1, WORK, "interrupted"))
    assert (log.passed().page().stats.first_time, Log().passed().page().stats.first_time) == (0, 1)
