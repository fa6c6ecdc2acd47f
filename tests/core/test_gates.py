"""Which gate a piece stops at, when several could be raised."""

import pytest

from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.gates import stop_for
from loopwright.core.settings import AgentSpec, Settings
from loopwright.core.verdict import Work

from support.story import RAIL, WEAKENING, Story

SAME = {"fingerprint": "the same"}
OLD = {**SAME, "failed": ("test_dns",)}


def story(attempts=5, **more):
    piece = p.PieceSpec("a", owns=("src",))
    return Story(piece, max_attempts_per_piece=attempts, max_tokens=100, **more).going(
        ("test_dns",)
    )


def outages(count):
    outage = e.AttemptPaused("a", 1, Work("base", "tree", "base"), "outage", "503", streak=count)
    return story().building().add(outage)


CASES = {
    "a first failure goes back": (story().failed(), None),
    "so does a different one": (story().failed().failed(), None),
    "the same failure twice": (story().failed(**SAME).failed(**SAME), "stuck"),
    "no change": (story().built(files=0), "stuck"),
    "a question": (story().built(ending="asked"), "question"),
    "the last attempt": (story(1).failed(), "budget"),
    "a first weakening goes back": (story().green(WEAKENING), None),
    "a weakening that stays": (story().green(WEAKENING).green(WEAKENING), "weakening"),
    "a first stray goes back": (story().built(outside=("x",)), None),
    "a stray that stays": (story().built(outside=("x",)).built(outside=("x",)), "scope"),
    "a rail on finished work": (story().green(RAIL), "rail"),
    "a rail waits while the work fails": (story().failed(RAIL), None),
    "a few outages are waited out": (outages(3), None),
    "a fourth outage": (outages(4), "stuck"),
    "shared limits are left to the scheduler": (story().built(files=0).spent(100), None),
    "a question before the budget": (story(1).built(ending="asked"), "question"),
    "a question before a weakening": (story(2).green(WEAKENING).built(ending="asked"), "question"),
    "a weakening before the budget": (story(1).green(WEAKENING), "weakening"),
    "a weakening before the tokens": (story().green(WEAKENING).spent(100), "weakening"),
    "a weakening before a rail": (story(1).green(RAIL, WEAKENING), "weakening"),
    "a weakening before a stray": (story(2).green(WEAKENING).built(outside=("x",)), "weakening"),
    "a weakening outlasts a cut attempt": (
        story(2).green(WEAKENING).built(ending="budget"),
        "weakening",
    ),
    "a stray before the budget": (story(1).built(outside=("x",)), "scope"),
    "the base's failures before the budget": (story(2).failed(**OLD).failed(**OLD), "stuck"),
    "the budget before a repeat": (story(2).failed(**SAME).failed(**SAME), "budget"),
    "the budget before no change": (story(1).built(files=0), "budget"),
}


@pytest.mark.parametrize("case", CASES)
def test_the_gate(case):
    told, kind = CASES[case]
    gate = stop_for(told.run, told.run.pieces["a"], told.now)
    assert (gate and gate.kind) == kind


def test_only_the_bases_own_failures_can_be_approved():
    gates = [story().failed(**way).failed(**way) for way in (OLD, SAME)]
    assert [stop_for(s.run, s.run.pieces["a"], s.now).paths for s in gates] == [("test_dns",), ()]


def test_a_run_that_is_told_to_stop_raises_no_budget_gate():
    told = story(1, settings=Settings(builder=AgentSpec("agent"), on_exhausted="stop")).failed()
    assert isinstance(stop_for(told.run, told.run.pieces["a"], told.now), e.RunStopped)


def test_an_answer_closes_the_gate_of_work_that_was_adopted_over_a_paused_attempt():
    nothing = Work("commit", "tree", "base", files=0)
    told = Story().going().building().add(e.AttemptPaused("a", 1, nothing, "limit", "", 0))
    told.add(e.PieceAdopted("a", "a-branch", nothing), "user")
    told.add(stop_for(told.run, told.run.pieces["a"], told.now))
    told.add(e.GateResolved("g1", "continue"), "user")
    assert stop_for(told.run, told.run.pieces["a"], told.now) is None
