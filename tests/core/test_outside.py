"""Which events a run with an outside lead refuses."""

import pytest

from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core.outside.events import PieceCreated, VerdictAdded
from loopwright.core.settings import Settings
from loopwright.errors import LoopError

from support.story import Story


def proposed():
    return Story(settings=Settings(in_place=True, outside=True))


def ratified():
    return proposed().add(e.PlanRatified(1), "user")


def begun():
    return ratified().add(e.AttemptStarted("a", 1, "builder"), "agent")


def said_to_pass():
    return begun().add(VerdictAdded("a", 1, "critic", {"tests": "pass"}), "agent")


CASES = {
    "a new piece": (ratified, PieceCreated("b", "B"), "agent", None),
    "one before the plan is ratified": (proposed, PieceCreated("b", "B"), "agent", "not ratified"),
    "one that needs no known piece": (
        ratified,
        PieceCreated("b", "B", deps=("c",)),
        "agent",
        "no piece",
    ),
    "a person's piece": (ratified, e.PieceAdded(p.PieceSpec("b")), "user", "its lead's to set"),
    "the engine's attempt": (ratified, e.AttemptStarted("a", 1, "x"), "loop", "its lead's"),
    "the lead's ratification": (proposed, e.PlanRatified(1), "agent", "person|cannot report"),
    "a verdict on no attempt": (ratified, VerdictAdded("a", 1, "x", {}), "agent", "not started"),
    "one on no criterion": (begun, VerdictAdded("a", 1, "x", {"no": "pass"}), "agent", "has no"),
    "a pass on the lead's word": (said_to_pass, e.PiecePassed("a"), "agent", "examined"),
}


@pytest.mark.parametrize("case", CASES)
def test_admit(case):
    make, event, origin, refusal = CASES[case]
    story = make()
    before = story.run
    if refusal is None:
        assert story.add(event, origin).run.cursor == before.cursor + 1
    else:
        with pytest.raises(LoopError, match=refusal):
            story.add(event, origin)
