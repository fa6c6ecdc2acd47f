"""A list of models, with the real Claude Code against the scripted model."""

import pytest

from support.clis import DONE, args, scripted, shell
from support.project import FIX

pytestmark = pytest.mark.slow
MODELS = "claude:haiku,claude:opus"


def models_asked(server):
    """The family of the model in each request of a builder's, in order."""
    bodies = (request["body"] for request in server.requests)
    return [body["model"].split("-")[1] for body in bodies if body.get("tools")]


def test_the_second_model_takes_over_a_stuck_piece(project):
    in_vain = [shell("claude", "echo . >> rut"), DONE]
    with scripted(project, "claude", [*in_vain, *in_vain, shell("claude", FIX), DONE]) as server:
        run = project.loop(*args(MODELS)).expect(0)
    assert models_asked(server) == ["haiku"] * 4 + ["opus"] * 2
    assert (len(run.attempts), run.json["gates"]) == (3, [])
    assert project.show(run.json, "rut") == ".\n."


def test_a_race_gives_each_model_a_racer(project):
    with scripted(project, "claude", [DONE]) as server:
        run = project.loop(*args(MODELS, "--race", 2, "--attempts", 1)).expect(6)
    assert sorted(models_asked(server)) == ["haiku", "opus"]
    assert sorted(attempt["candidate"] for attempt in run.attempts) == [1, 2]
