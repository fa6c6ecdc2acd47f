"""A race, in the states that are hard to reach through the command."""

import pytest
from msgspec.structs import replace

from loopwright.core import actions as act
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.admit import TooLate
from loopwright.core.schedule import schedule
from loopwright.core.settings import AgentSpec, Settings
from loopwright.core.verdict import Work

from support.story import WEAKENING, Story

TWO = Settings(builder=AgentSpec("agent"), race=2)


def racing(**budget):
    return Story(settings=TWO, **budget).going().add(e.RaceStarted("a", 2))


def test_a_winner_that_another_has_overtaken_since_is_refused():
    story = racing().green(WEAKENING, piece="a~0.1").green(piece="a~0.2")
    with pytest.raises(TooLate):
        story.add(e.RaceDecided("a", 1))
    assert story.add(e.RaceDecided("a", 2)).run.pieces["a"].current.racer == 2


def test_a_race_ends_when_a_revision_takes_its_attempt_away():
    story = racing(max_attempts_per_piece=2).built("a~0.1", "failed").add(e.RaceDecided("a", 1))
    story.add(e.RaceStarted("a", 2))
    plan = story.run.plan
    fewer = replace(plan, sections=replace(plan.sections, budget=p.Budget(1)))
    story.add(e.PlanProposed(2, fewer), "user").add(e.PlanRatified(2), "user")
    assert schedule(story.run, story.now) == [act.Decide("a", 1)]
    [stop] = schedule(story.add(e.RaceDecided("a", 1)).run, story.now)
    assert stop.event.kind == "budget"


def test_a_racer_is_checked_again_once_its_failures_are_excused():
    story = racing().built("a~0.1").checked("fail", "a~0.1", failed=("old",)).guarded(piece="a~0.1")
    story.building("a~0.2").add(e.FailuresExcused(("old",)), "user")
    assert schedule(story.run, story.now) == [act.Judge("a~0.1")]


def test_a_new_builder_does_not_wait_out_the_old_ones_outage():
    story = racing().building("a~0.1").building("a~0.2")
    story.add(e.AttemptPaused("a~0.1", 1, Work("base", "base-tree", "base"), "outage", until=2000))
    assert schedule(story.run, story.now) == []
    story.add(e.BuilderChosen(AgentSpec("other")))
    assert schedule(story.run, story.now) == [act.Build("a~0.1")]
