"""What should be under way in each state."""

import pytest

from loopwright.core import actions as act
from loopwright.core import events as e
from loopwright.core import plan as p
from loopwright.core import schedule as s
from loopwright.core.settings import AgentSpec, Settings

from support.story import TESTS, Story

AGENT = AgentSpec("agent")


def piece(name, *owns, deps=()):
    return p.PieceSpec(name, owns=owns, deps=deps)


def prepared(story, *names):
    for name in names or "a":
        story.add(e.PiecePrepared(name))
    return story


def with_a_critic():
    return Story(
        criteria=(TESTS, p.Criterion("looks")), settings=Settings(builder=AGENT, critic=AGENT)
    )


def leaving():
    story = Story(piece("a", "src"), piece("b", "src")).going().building()
    return prepared(story.add(e.PieceCancelled("a"), "user"), "b")


CASES = {
    "nothing before a person ratifies": (Story(), []),
    "a tree, and the base's checks": (Story().ratified(), [act.Prepare("a"), act.Judge(None)]),
    "the base's checks lead the builder": (prepared(Story().ratified()), [act.Judge(None)]),
    "an attempt": (prepared(Story().going()), [act.Build("a")]),
    "nothing beside a builder": (Story().going().building(), []),
    "its checks": (Story().going().built(), [act.Judge("a")]),
    "then the guard": (Story().going().built().checked(), [act.Guard("a")]),
    "then the critic": (with_a_critic().going().green(), [act.Critique("a")]),
    "no critic for a failure": (with_a_critic().going().failed(), [act.Build("a")]),
    "then the pass": (Story().going().green(), [e.PiecePassed]),
    "then the landing": (Story().going().passed(), [act.Land()]),
    "then the end": (Story().going().landed(), [e.RunFinished]),
    "a pass beside a check that clashes is judged again": (
        Story().going().landed(overlapped=True).add(e.CheckIsolated("tests")),
        [act.Judge("")],
    ),
    "no more pieces than slots": (
        Story("a", "b", "c", max_parallel=2).going(),
        [act.Prepare("a"), act.Prepare("b")],
    ),
    "the longest chain first": (
        Story("a", "b", piece("c", deps=("b",)), max_parallel=1).going(),
        [act.Prepare("b")],
    ),
    "a piece waits for its deps": (Story("a", piece("b", deps=("a",))).going().building(), []),
    "and for its paths": (Story(piece("a", "src"), piece("b", "src/b")).going().building(), []),
    "even those of a cancelled builder": (leaving(), []),
    "a builder is halted at a shared limit": (
        Story(max_tokens=9).going().building().spent(9),
        [act.StopBuilder("a")],
    ),
    "what is paid for is still judged": (
        Story(max_tokens=9).going().built().spent(9),
        [act.Judge("a")],
    ),
    "and then one gate is raised": (Story(max_tokens=9).going().failed().spent(9), [e.GateRaised]),
    "a rate limit is waited out": (
        Story().going().failed().add(e.AgentLimited("agent", 1010, "429")),
        [],
    ),
    "until it ends": (
        Story().going().failed().add(e.AgentLimited("agent", 1010, "429")).later(10),
        [act.Build("a")],
    ),
    "nothing after a stop": (Story().going().built().add(e.RunStopped("stop"), "user"), []),
}


@pytest.mark.parametrize("case", CASES)
def test_what_is_scheduled(case):
    story, expected = CASES[case]
    actions = s.schedule(story.run, story.now)
    assert [type(a.event) if isinstance(a, act.Append) else a for a in actions] == expected
