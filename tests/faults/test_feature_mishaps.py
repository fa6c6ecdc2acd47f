"""What can happen to one feature alone. After each, all that its scenario asks must hold."""

import shutil

import pytest
from faults.disks import loop, mounted, state_of
from faults.scenarios import Queue, Services, TakeOver, Watch

from loopwright.app.project import Project
from loopwright.engine.context import Context
from loopwright.engine.piece_worktree import PieceTree

from support.ordeal import BUILDER, processes_of
from support.project import HANG, held, until

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("unconfined")]
row = pytest.mark.row
IN_A_PIECE = 'case $PWD in */piece-*) mkdir "$NOTES/once";; *) false;; esac'
# What a service does first, and how the run ends.
AILMENTS = {
    "dies as it starts": (f"{IN_A_PIECE} && echo 1 > port && exit 3", 7),
    "dies under the builder": (f"if {IN_A_PIECE}; then ({held('death')}; kill -9 $$) & fi", 0),
    "is never ready": (f"{IN_A_PIECE} && echo 1 > port && exec {HANG}", 7),
    "will not stop": (f"{IN_A_PIECE} && trap '' INT TERM", 0),
}


@row("a service that dies or hangs")
@pytest.mark.parametrize("how", AILMENTS)
def test_a_service_that_ails(project, how):
    ailment, code = AILMENTS[how]
    ordeal = Services(project)
    command = f'{ailment}\necho $$ > "$NOTES/pid-$PORT"; {ordeal.command}'
    ordeal.prepare(command, "2s" if how == "is never ready" else "1m")
    if how == "dies under the builder":
        is_up = 'kill -0 $(cat "$NOTES/pid-$LOOP_PORT_DB")'
        ordeal.agent = f'{BUILDER}touch "$NOTES/go-death"; while {is_up}; do sleep 0.02; done'
    done = ordeal.run().expect(code)
    assert (project.notes / "once").exists()
    assert processes_of(project) == []
    assert not code or ("service `db`" in done.err and done.attempts == [])
    ordeal.finish()


@row("a kill as a service starts")
@pytest.mark.parametrize("persons_files", [[], ["mine"]])
def test_a_kill_as_a_service_starts_keeps_its_files_out_and_a_persons_in(project, persons_files):
    ordeal = Services(project)
    ordeal.prepare(f"{IN_A_PIECE} && touch half-made && {{ {held('start')}; }}; {ordeal.command}")
    supervisor = ordeal.start()
    project.reach("start")
    supervisor.kill()
    ordeal.survived()
    for name in persons_files:
        made_at = (project.worktree() / "half-made").stat().st_ctime
        file = project.worktree() / name
        until(lambda: file.touch() or file.stat().st_ctime > made_at)  # noqa: B023 - used at once
        # As recovery does it, but with no seconds to wait out.
        ours = Project.at(project.root)
        tree = PieceTree(Context(ours.repo, ours.run(None)), "p0")
        tree.space.recover_service_files(until=made_at)
    head = ordeal.go_on().expect(0).json["head"]
    assert project.files(head) == ["answer", "loop.toml", *persons_files, "p0"]


@row("a kill under a person's shell")
def test_a_take_over_is_killed_under_the_persons_shell(project):
    ordeal = TakeOver(project)
    service = f'{{ command = "exec {HANG}", ready = "true" }}'
    ordeal.commit({"loop.toml": f"[services]\ndb = {service}\n"})
    ordeal.prepare()
    project.offer("myshell", held("shell"))
    terminal = project.terminal("takeover", env={"SHELL": "myshell"})
    project.reach("shell")
    ordeal.edit()
    terminal.process.kill()
    project.release("shell")
    ordeal.finish()
    terminal.hang_up()


@pytest.fixture
def watch(project):
    ordeal = Watch(project)
    with ordeal.cleanup:
        ordeal.prepare()
        yield ordeal


@row("a forge that goes away")
@pytest.mark.parametrize("write", ["POST", "PATCH"])
def test_a_forge_takes_a_write_and_goes_away_before_it_answers(watch, write):
    answers = []

    def go_away(method, _):
        if (answers or method == write) and len(answers) < 2:
            answers.append(502)
            return 502
        return None

    watch.forge.after = go_away
    done = watch.watch().expect(0)
    assert (answers, "does not answer" in done.err) == ([502, 502], True)
    watch.passed(done.json)


@row("a forge that goes away")
def test_a_remote_goes_away_in_the_middle_of_a_round(watch):
    forge = watch.forge
    aside = forge.bare.with_name("aside.git")
    forge.after = lambda _, path: path.endswith("/logs") and forge.bare.rename(aside) and None
    assert "remote.git" in watch.watch().expect(7).err
    aside.rename(forge.bare)
    forge.after = lambda *_: None
    watch.finish()


@row("a full disk under the queue")
@pytest.mark.parametrize("ticket", ["a", "b"])
def test_a_full_disk_under_the_queue(project, ticket):
    fill = f'[ $LOOP_RUN = {ticket} ] && mkdir "$NOTES/once" && cat /dev/zero > $LOOP_HOME/fill'
    ordeal = Queue(project)
    ordeal.prepare(f"{ordeal.agent}; {fill}; true")
    disk = project.notes / "disk"
    state_of(project).rename(disk)
    script = f"""
        cp -a "$NOTES/disk/." "$LOOP_HOME"; rm -r "$NOTES/disk"
        {loop(*ordeal.args())}; first=$?
        {loop(*ordeal.args())}; echo $first $? > "$NOTES/codes"
        rm "$LOOP_HOME/fill"; cp -a "$LOOP_HOME" "$NOTES/disk"
    """
    said = mounted(project, ["--size", "20000000", "--tmpfs"], script).expect(0).err
    # The second finds the budget used up, if the first had room to record what was spent.
    assert (project.note("codes") in ("7 7", "7 6"), "Traceback" in said) == (True, False), said
    assert "disk has room" in said or "No space left" in said
    shutil.rmtree(state_of(project))
    disk.rename(state_of(project))
    ordeal.finish()
