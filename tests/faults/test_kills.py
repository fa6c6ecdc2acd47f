"""Kill -9 `loop`. CI takes a seeded slice, and `make faults` all of it."""

import random
import shutil
import subprocess
from contextlib import suppress

import pytest
from faults import scenarios

from support.ordeal import Ordeal

pytestmark = pytest.mark.slow
SHARDS = 2
KINDS = [
    Ordeal,
    scenarios.Watch,
    scenarios.Stack,
    scenarios.Race,
    scenarios.Queue,
    scenarios.Number,
    scenarios.RejectedStack,
    scenarios.Services,
    scenarios.TakeOver,
    scenarios.FollowUp,
    scenarios.Merge,
]


def pytest_generate_tests(metafunc):
    metafunc.parametrize("shard", range(SHARDS if metafunc.config.getoption("all_faults") else 1))


def keep(project, name):
    """Copy all that is on disk. Returns a function that puts it back, at the same paths."""
    top = project.root.parent
    names = ("shop", "notes", "state", "remote.git")
    (spare := top / name).mkdir()

    def copy(source, target):
        folders = [source / name for name in names if (source / name).exists()]
        subprocess.run(["cp", "-a", *folders, target], check=True)

    def put_back():
        for name in names:
            shutil.rmtree(top / name, ignore_errors=True)
        copy(spare, top)

    copy(top, spare)
    return put_back


def rehearse(ordeal):
    """Return the boundaries to kill at, each with its step and the way back to that step's start.

    Of those at which a kill would leave the same behind, one stands for all.
    """
    project, places, reached = ordeal.project, [], set()
    witness = project.notes / "states"
    for n, step in enumerate(ordeal.steps()):
        witness.unlink(missing_ok=True)
        put_back = keep(project, f"before-step-{n}")
        done = step(env={"REHEARSING": "1"})
        assert done.code in (0, 6), done.text
        rows = [line.split(" ", 1) for line in witness.read_text().splitlines()]
        reached |= {name for _, name in rows}
        if n == 0 and ordeal.begins_at:
            rows = rows[[name for _, name in rows].index(ordeal.begins_at) :]
        if not ordeal.has_its_own_git_writes:
            rows = [row for row in rows if "git" not in row[1].split() or "update-ref" in row[1]]
        places += [(name, step, put_back) for name in sorted(dict(reversed(rows)).values())]
    assert set(ordeal.reaches) <= reached
    ordeal.finish()
    return places


@pytest.mark.parametrize("kind", KINDS)
def test_at_every_boundary(project, shard, pytestconfig, tally, kind):
    project.env["LOOP_SANDBOX"] = kind.sandbox
    ordeal = kind(project)
    with ordeal.cleanup:
        ordeal.prepare()
        places = rehearse(ordeal)
        if pytestconfig.getoption("all_faults"):
            # By a hash of the name, as threads make each rehearsal's list differ a little.
            places = [one for one in places if random.Random(one[0]).randrange(SHARDS) == shard]
        else:
            chance = random.Random(pytestconfig.getoption("half") or 0)
            places = chance.sample(places, 4 if kind is Ordeal else 1)
        for name, step, put_back in places:
            print("dying in", step.__name__, name)
            put_back()
            ordeal.rewind()
            done = step(env={"DIE_AT": name})
            assert done.code in (-9, 0, 6), done.text
            row = f"kills in {kind.row}" if done.code == -9 else "boundaries not met again"
            tally[row] += 1
            ordeal.finish()


def test_at_random_moments(project, shard, pytestconfig, tally):
    chance = random.Random(shard)
    ordeal = Ordeal(project, size=12)
    put_back = keep(project, "fresh")
    left = 15 if pytestconfig.getoption("all_faults") else 6
    while left:
        put_back()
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
