"""Which events each state refuses."""

import pytest

from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.errors import Refused

from support.story import WEAKENING, Story

START = e.AttemptStarted("a", 1, "agent")
PASS = e.PiecePassed("a")
LATE = "does not allow that now"


def sharing_paths():
    return Story(*(p.PieceSpec(name, owns=("src",)) for name in "ab")).going().building("b")


def at_a_gate():
    return Story().going().failed().add(e.GateRaised("g1", "stuck", "a", "Stuck."))


def checked(story, **fields):
    return story, e.CheckFinished("a", 1, story.verdict(**fields))


def landing(story, **changes):
    return story, story.landing(**changes)


# The state, the event and who writes it; and a part of the refusal, or None if it is admitted.
CASES = {
    "an attempt": (Story().going(), START, "loop", None),
    "one before ratifying": (Story(), START, "loop", "not ratified"),
    "one from an agent": (Story().going(), START, "agent", "only its steps and spending"),
    "one past the tokens": (Story(max_tokens=9).going().spent(9), START, "loop", LATE),
    "one past the time": (Story(max_seconds=9).going().later(9), START, "loop", LATE),
    "one past the slots": (Story(*"ab", max_parallel=1).going().building("b"), START, "loop", LATE),
    "one on a builder's paths": (sharing_paths(), START, "loop", LATE),
    "one on a cancelled builder's paths": (
        sharing_paths().add(e.PieceCancelled("b"), "user"),
        START,
        "loop",
        LATE,
    ),
    "one at a gate": (at_a_gate(), e.AttemptStarted("a", 2, "agent"), "loop", LATE),
    "a verdict": (*checked(Story().going().built()), "loop", None),
    "one on another commit": (*checked(Story().going().built(), commit="x"), "loop", LATE),
    "a second one": (*checked(Story().going().built().checked("fail")), "loop", LATE),
    "a critic's on a check": (*checked(Story().going().built(), judge="critic"), "loop", LATE),
    "a pass": (Story().going().green(), PASS, "loop", None),
    "one that failed": (Story().going().failed(), PASS, "loop", "not every criterion"),
    "one before the guard": (Story().going().built().checked(), PASS, "loop", "not every"),
    "one with a finding": (Story().going().green(WEAKENING), PASS, "loop", "not every"),
    "a landing": (*landing(Story().going().passed()), "loop", None),
    "one before the pass": (*landing(Story().going().green()), "loop", LATE),
    "one of another tree": (*landing(Story().going().passed(), tree="x"), "loop", LATE),
    "one on a stale parent": (*landing(Story().going().passed(), parent="x"), "loop", "has moved"),
    "one that passed beside a check that clashes": (
        *landing(Story().going().passed(overlapped=True).add(e.CheckIsolated("tests"))),
        "loop",
        LATE,
    ),
    "the end": (Story().going().landed(), e.RunFinished(), "loop", None),
    "the end with work open": (Story(*"ab").going().landed(), e.RunFinished(), "loop", "is open"),
    "an answer": (at_a_gate(), e.GateResolved("g1", "continue"), "user", None),
    "one from the engine": (at_a_gate(), e.GateResolved("g1", "continue"), "loop", "only a person"),
    "one from an agent too": (at_a_gate(), e.GateResolved("g1", "stop"), "agent", "only a person"),
    "one that it does not take": (at_a_gate(), e.GateResolved("g1", "approve"), "user", "not take"),
    "one to no gate": (at_a_gate(), e.GateResolved("g2", "stop"), "user", "does not exist"),
    "an empty note": (Story().going(), e.NoteAdded(" "), "user", "is empty"),
    "a follow-up to a run that was given up": (
        Story().going().add(e.RunStopped("", final=True)),
        e.RunReopened(p.PieceSpec("more")),
        "user",
        "ended for good",
    ),
    "a new base before the end": (
        Story().going(),
        e.BaseMoved("theirs", "tree", "main"),
        "user",
        "has not passed",
    ),
    "negative spending": (Story().going(), e.BudgetSpent(-1), "agent", "negative"),
}


@pytest.mark.parametrize("case", CASES)
def test_admit(case):
    story, event, origin, refusal = CASES[case]
    before = story.run
    if refusal is None:
        assert story.add(event, origin).run.cursor == before.cursor + 1
    else:
        with pytest.raises(Refused, match=refusal):
            story.add(event, origin)
