"""A number, in the states that are hard to reach through the command."""

import pytest

from loopwright.core import actions as act
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.admit import TooLate
from loopwright.core.schedule import schedule
from loopwright.core.state import WHOLE
from loopwright.core.verdict import Measurement, Verdict, Work

from support.story import TESTS, WEAKENING, Story

SIZE = p.Criterion("size", "cat size", metric=p.Metric("minimize"))
SHRINK = p.PieceSpec("a", criteria=("tests", "size"))
OTHER = p.PieceSpec("b", criteria=("tests",))


def checked_on_the_base(attempts=1):
    story = Story(SHRINK, OTHER, criteria=(TESTS, SIZE), max_attempts_per_piece=attempts)
    story.ratified()
    return story.add(e.CheckFinished(None, 0, Verdict("tests", "pass", "base", "base-tree", 1)))


def read_on_the_base(attempts=1):
    found = Measurement(100, 0, (100,))
    verdict = Verdict("size", "pass", "base", "base-tree", 1, measurement=found)
    return checked_on_the_base(attempts).add(e.CheckFinished(None, 0, verdict))


def landed(story, value, against, outcome):
    found = Measurement(value, 0, (value,), outcome, against)
    story.checked().guarded().checked(criterion="size", measurement=found)
    story.add(e.PiecePassed("a")).add(story.landing())
    return story.add(e.PieceLanded("a", "landed-a", goes_on=True))


def test_no_attempt_starts_before_the_base_is_read():
    with pytest.raises(TooLate):
        checked_on_the_base().building()


def test_a_gain_on_the_base_needs_no_second_reading_on_the_head():
    story = read_on_the_base().add(e.PieceCancelled("b"), "user")
    landed(story.built(), 80, 100, "gain").add(e.BestTaken("a"))
    assert schedule(story.run, story.now) == [act.Append(e.RunFinished())]


def test_a_gain_on_other_work_that_made_it_worse_is_no_gain_on_the_base():
    story = read_on_the_base().landed("b")
    landed(story.built(), 150, 200, "gain").add(e.BestTaken("a"))
    assert schedule(story.run, story.now) == [act.Measure(WHOLE)]


def test_a_persons_work_that_is_no_loss_is_no_gain_either():
    story = read_on_the_base().add(e.PieceCancelled("b"), "user")
    story.add(e.PieceTakenOver("a"), "user")
    story.add(e.PieceHandedBack("a", Work("theirs", "their-tree", "base", 1)), "user")
    landed(story, 100, 100, "same").add(e.PieceCancelled("a"), "user")
    assert schedule(story.run, story.now) == [act.Measure(WHOLE)]


def test_nobody_is_asked_about_a_finding_in_discarded_work():
    story = read_on_the_base(attempts=2).green(WEAKENING).add(e.WorkDiscarded("a"))
    [stop] = schedule(story.built(files=0).run, story.now)
    assert stop.event.kind == "budget"
