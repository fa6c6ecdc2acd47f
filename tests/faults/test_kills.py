"""Kill -9 the supervisor. CI takes a seeded slice, and `make faults` all of it."""

import random
import shutil
import subprocess
from contextlib import suppress

import pytest

from support.ordeal import NumberOrdeal, Ordeal, RaceOrdeal
from support.project import Project

pytestmark = pytest.mark.slow
SHARDS = 8


def pytest_generate_tests(metafunc):
    metafunc.parametrize("shard", range(SHARDS if metafunc.config.getoption("all_faults") else 2))


def copies_of(project):
    """Each a fresh project, at the same path."""
    top, spare = project.root.parent, project.root.with_name("spare")
    shutil.copytree(project.root, spare)
    while True:
        yield Project(project.root, project.env)
        for folder in (project.root, project.notes, top / "state"):
            shutil.rmtree(folder)
        shutil.copytree(spare, project.root)
        project.notes.mkdir()


@pytest.mark.parametrize(("kind", "few"), [(Ordeal, 4), (RaceOrdeal, 1), (NumberOrdeal, 1)])
def test_at_every_boundary(project, shard, pytestconfig, tally, kind, few):
    fresh = copies_of(project)
    ordeal = kind(next(fresh))
    ordeal.passed(project.finish(ordeal.start()).expect(0).json)
    boundaries = sorted(set(project.note("boundaries").splitlines()))
    assert {"before landing.started#1", "after git update-ref#1"} <= set(boundaries)
    # By a hash of the name, as threads make each rehearsal's list differ a little.
    ours = [name for name in boundaries if random.Random(name).randrange(SHARDS) == shard]
    if not pytestconfig.getoption("all_faults"):
        ours = random.Random(0).sample(ours, few)
    for name in ours:
        print("dying", name)
        ordeal = kind(next(fresh))
        code = project.finish(ordeal.start(env={"DIE_AT": name})).code
        assert code in (-9, 0)
        tally["kills at a boundary" if code else "boundaries that did not come again"] += 1
        ordeal.finish()


def test_at_random_moments(project, shard, pytestconfig, tally):
    chance, fresh = random.Random(shard), copies_of(project)
    left = 63 if pytestconfig.getoption("all_faults") else 6
    while left:
        ordeal = Ordeal(next(fresh), size=12)
        while left:
            supervisor = ordeal.resume()
            with suppress(subprocess.TimeoutExpired):
                supervisor.communicate(timeout=chance.uniform(0.2, 1.5))
            supervisor.kill()
            if (done := project.finish(supervisor)).code != -9:
                done.expect(0)
                break
            left -= 1
            tally["kills at a random moment"] += 1
            ordeal.survived()
        ordeal.finish()
