"""What else can happen to a run. After each, all that `Ordeal` asks must hold."""

import fcntl
import json
import os
import random
import re
import shutil
import signal
import sqlite3
from contextlib import closing, suppress

import psutil
import pytest
from faults.disks import loop, mounted, state_of

from support.ordeal import BUILDER, MORTAL, Ordeal
from support.project import HANG, held, until

pytestmark = [pytest.mark.slow, pytest.mark.every_row]
row = pytest.mark.row
PAUSING = f'{BUILDER}echo up > "$NOTES/$LOOP_PIECE"; {held("go")}'


@pytest.fixture
def ordeal(project):
    return Ordeal(project)


def mid_attempt(ordeal, **options):
    supervisor = ordeal.start(PAUSING, **options)
    for piece in ordeal.pieces:
        ordeal.project.note(piece)
    return supervisor


def killed_mid_attempt(ordeal):
    (supervisor := mid_attempt(ordeal)).kill()
    supervisor.wait()
    until(lambda: not ordeal.project.strays())
    ordeal.project.release("go")


@pytest.mark.usefixtures("unconfined")
@pytest.mark.parametrize("attempt", [1, 2])
@row("a full disk")
def test_a_full_disk(project, ordeal, attempt):
    fill = (
        f'[ $LOOP_ATTEMPT = {attempt} ] && mkdir "$NOTES/once" && cat /dev/zero > $LOOP_HOME/fill'
    )
    script = f"""
        {loop(*ordeal.args(f"{BUILDER}{fill}; true"))}; first=$?
        {loop("resume")}; echo $first $? > "$NOTES/codes"
        rm "$LOOP_HOME/fill"; cp -a "$LOOP_HOME" "$NOTES/disk"
    """
    said = mounted(project, ["--size", "20000000", "--tmpfs"], script).expect(0).err
    assert (project.note("codes"), "Traceback" in said) == ("7 7", False), said
    assert re.search("disk has room|No space left|Out of diskspace", said)
    state_of(project).rmdir()
    (project.notes / "disk").rename(state_of(project))
    ordeal.finish()


@row("a read-only store")
def test_a_read_only_store(project, ordeal):
    killed_mid_attempt(ordeal)
    assert (
        "writable"
        in mounted(project, ["--ro-bind", state_of(project)], loop("resume")).expect(7).err
    )
    ordeal.finish()


@pytest.mark.parametrize("holder", ["another program", "a stopped loop"])
@row("a locked store")
def test_a_locked_store(project, ordeal, holder):
    supervisor = mid_attempt(ordeal)
    [file] = state_of(project).glob("projects/*/events.db")
    with closing(sqlite3.connect(file)) as store, file.with_suffix(".lock").open() as queue:
        if holder == "another program":
            store.execute("BEGIN IMMEDIATE")
        else:
            fcntl.flock(queue, fcntl.LOCK_EX)
        project.release("go")
        assert "locked" in project.finish(supervisor).expect(7).err
    ordeal.finish()


@pytest.mark.parametrize("torn", ["events.db-wal", "furnishing.json", "index", "environment.json"])
@row("a torn last write")
def test_a_torn_last_write(project, ordeal, torn):
    killed_mid_attempt(ordeal)
    files = [file for file in state_of(project).rglob(torn) if file.is_file()]
    assert files
    for file in files:
        data = file.read_bytes()
        # The log keeps what was acknowledged, and gains half a frame. The rest are not synced.
        file.write_bytes(data + data[-4120:-2000] if "wal" in torn else data[:20])
    ordeal.finish()


@pytest.mark.parametrize("when", ["under the builder", "after a kill"])
@row("a deleted worktree")
def test_a_deleted_worktree(project, ordeal, when):
    if when == "after a kill":
        killed_mid_attempt(ordeal)
        project.loop("recover", "--apply").expect(0)
    else:
        supervisor = mid_attempt(ordeal)
        (project.notes / "written").unlink()  # no snapshot had those lines yet
    for tree in project.worktrees():
        shutil.rmtree(tree)
    if when == "under the builder":
        project.release("go")
        assert project.finish(supervisor).code in (0, 7)
    ordeal.finish()


@pytest.mark.parametrize(
    "lock",
    [
        "index",
        "HEAD",
        "config",
        "packed-refs",
        "refs/heads/loop/team",
        "refs/loopwright/team/pieces/piece-p0",
    ],
)
@row("a stale git lock")
def test_a_stale_git_lock(project, ordeal, lock):
    killed_mid_attempt(ordeal)
    project.write({f".git/{lock}.lock": ""})
    assert project.worktrees()
    for tree in project.worktrees():
        (tree.with_name(f"{tree.name}.own") / "git/index.lock").touch()
    ordeal.finish()
    assert (project.root / f".git/{lock}.lock").exists() == ("team" not in lock)


@pytest.mark.parametrize("hours", [-24, 24])
@row("a clock jump")
def test_a_clock_jump(project, ordeal, hours):
    project.write({"../notes/clock": "0"})
    supervisor = mid_attempt(ordeal)
    (project.notes / "next").write_text(str(hours * 3600))
    (project.notes / "next").replace(project.notes / "clock")
    project.release("go")
    state = project.finish(supervisor).expect(0).json
    assert 0 < state["spent"]["seconds"] < 3600
    ordeal.passed(state)


@row("a laptop's sleep")
def test_a_laptops_sleep(project, ordeal):
    """Every process stands still, and wakes to a wall clock that has gone on without it."""
    project.write({"../notes/clock": "0"})
    supervisor = mid_attempt(ordeal)
    (ours := psutil.Process(supervisor.pid)).suspend()
    asleep = ours.children(recursive=True)
    for process in asleep:
        with suppress(psutil.NoSuchProcess):  # a short one may have ended meanwhile
            process.suspend()
    project.write({"../notes/clock": str(9 * 3600), "../notes/go-go": ""})
    for process in (ours, *asleep):
        with suppress(psutil.NoSuchProcess):
            process.resume()
    state = project.finish(supervisor).expect(0).json
    assert (state["gates"], state["spent"]["seconds"] < 3600) == ([], True)
    ordeal.passed(state)


@row("a closed terminal")
def test_a_closed_terminal(project, ordeal):
    args = [arg for arg in ordeal.args(PAUSING) if arg != "--json"]
    terminal = project.terminal(*args, program=MORTAL)
    until(lambda: terminal.screen and all((project.notes / p).exists() for p in ordeal.pieces))
    terminal.hang_up()
    assert terminal.process.wait() == 130
    project.release("go")
    ordeal.finish()


@row("two runs in one repository")
def test_two_runs_in_one_repo(project):
    first, second = (Ordeal(project, 4, name) for name in ("one", "two"))
    doomed, other = first.start(env={"DIE_AT": "after landing.started#1"}), second.start()
    project.finish(doomed).expect(-signal.SIGKILL)
    rivals = [first.resume(), first.resume()]
    ends = [project.finish(process) for process in (*rivals, other)]
    assert sorted(done.code for done in ends) in ([0, 0, 0], [0, 0, 2])
    first.finish()
    second.passed(ends[-1].json)


GARBAGE = """head -c 300000 "$NOTES/noise"; head -c 999 "$NOTES/noise" > "$LOOP_RESULT_FILE"
printf '\\033]0;title\\007\\033[2J{"type": "result"}\\0'"""
UNRULY = {
    "hangs": f"trap '' INT TERM; {HANG}",
    "floods": "yes 'a line of output' | head -c 500000000",
    "floods for ever": "yes >&2",
    "forks": f"for n in $(seq 200); do (setsid {HANG} &); done",
    "prints garbage": GARBAGE,
}


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("how", UNRULY)
@row("an unruly agent")
def test_an_unruly_agent(project, ordeal, how):
    (project.notes / "noise").write_bytes(random.Random(0).randbytes(300_000))
    agent = f'{BUILDER}if [ "$LOOP_PIECE$LOOP_ATTEMPT" = p11 ]; then {UNRULY[how]}\nfi'
    done = project.finish(ordeal.start(agent, "--timeout", "4s")).expect(0)
    assert "\033" not in done.text
    ordeal.passed(json.loads(done.out))
    assert max(os.path.getsize(log) for log in state_of(project).rglob("agent.log")) <= 100_000_000
