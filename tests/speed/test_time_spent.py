"""The ending says where the time went."""

from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.findings import GuardReport
from loopwright.core.fold import fold
from loopwright.core.state import Run
from loopwright.core.verdict import Verdict, Work
from loopwright.views.summary import time_spent, time_text

from support.project import FIX

WORK = Work("commit", "tree", "base", 1)
FAILED = Verdict("tests", "fail", "commit", "tree", 1)


def folded(*timed):
    sections = p.Sections(
        p.Criteria((p.Criterion("tests", "true"),)), pieces=p.Pieces((p.PieceSpec("main"),))
    )
    start = (e.RunCreated("run", "", "", "base"), e.PlanProposed(1, p.Plan("", sections)))
    run = Run()
    for at, event in [*((0, event) for event in (*start, e.PlanRatified(1))), *timed]:
        run = fold(run, e.Entry(run.cursor + 1, at, "loop", event))
    return run


def test_each_moment_counts_once():
    run = folded(
        (0, e.RunResumed(is_timed=True)),
        (1, e.SetupStarted("make", "setup", is_timed=True)),
        (11, e.SetupFinished("setup")),
        (11, e.CheckStarted(None, 0, "tests")),
        (12, e.AttemptStarted("main", 1, "agent")),
        (20, e.CheckFinished(None, 0, FAILED)),
        (32, e.AttemptPaused("main", 1, WORK, "limit", "", 62)),
        (64, e.AttemptStarted("main", 1, "agent")),
        (74, e.AttemptFinished("main", 1, WORK, "done")),
        (74.5, e.SetupCopied("check-1", 0.5)),
        (75, e.CheckStarted("main", 1, "tests")),
        (95, e.CheckFinished("main", 1, FAILED)),
        (95, e.GuardFinished("main", 1, "commit", GuardReport())),
        (95, e.GateRaised("g1", "stuck", "main", "")),
        (95, e.RunPaused()),
        (195, e.GateResolved("g1", "continue")),
        # Nothing waits for anyone here: it has only not been resumed.
        (1000, e.RunResumed(is_timed=True)),
    )
    found = time_spent(run)
    assert found == {"agents": 30, "checks": 21, "setup": 10.5, "waiting": 130, "loop": 3.5}
    said = "agents 30s, checks 21s, set-up 10.5s, waiting 2m10s, loop itself 3.5s"
    assert time_text(run) == said


def test_a_kill_during_a_rate_limit_leaves_that_time_as_waiting_and_adds_none():
    run = folded(
        (0, e.RunResumed(is_timed=True)),
        (0, e.AttemptStarted("main", 1, "agent")),
        (10, e.AttemptPaused("main", 1, WORK, "limit", "", 600)),
        (9000, e.ClockCaughtUp(70)),
        (9001, e.BudgetSpent(1000)),
    )
    assert time_spent(run) == {"agents": 10, "checks": 0, "setup": 0, "waiting": 60, "loop": 0}


def test_it_is_unknown_for_a_run_of_an_earlier_release():
    assert time_spent(folded((0, e.RunResumed()), (9, e.RunPaused()))) is None


def test_every_surface_says_it(project, board):
    run = project.run(FIX).expect(0)
    spent = run.json["spent"]
    assert abs(sum(spent["time"].values()) - spent["seconds"]) < 0.01
    assert spent["time"]["agents"] > 0
    for said in (run.err, project.loop("report").out, board.get("?tab=stats").text):
        assert "set-up 0s, waiting 0s, loop itself" in said
