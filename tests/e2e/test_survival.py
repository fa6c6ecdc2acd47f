import shutil
import signal
import sys

import psutil
import pytest

from support.project import CHECK, FIX, HANG, LOOP, by_attempt, until

pytestmark = pytest.mark.slow

# Children that a kill of the process group would miss. All of them hold the output pipe.
STRAYS = f"""
{HANG} &
setsid {HANG} &
(setsid env -i $(command -v sleep) 1000 &)
(trap '' INT TERM HUP; exec {HANG}) &
echo up > "$NOTES/all"
"""
HALF_DONE = by_attempt(f"echo half > partial\n{STRAYS}\n{HANG}", f"test -e partial && {FIX}")
linux = pytest.mark.skipif(sys.platform != "linux", reason="needs setsid and a subreaper")


def survivors(project):
    project.note("all")
    return project.strays()


@linux
@pytest.mark.parametrize("who", ["agent", "check"])
@pytest.mark.usefixtures("either_way")
def test_no_descendant_outlives_its_process(project, who):
    if who == "agent":
        project.run(STRAYS + FIX).expect(0)
    else:
        project.run(FIX, check=STRAYS + CHECK).expect(0)
    assert survivors(project) == []


@linux
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
@pytest.mark.usefixtures("either_way")
def test_a_signal_ends_everything_and_resume_goes_on_from_the_partial_work(project, number):
    process = project.spawn(*project.run_args(HALF_DONE, "--attempts", "1"))
    until(lambda: survivors(project).count("sleep") == 5)
    assert project.state()["status"] == "running"
    process.send_signal(number)
    project.finish(process).expect(-9 if number == signal.SIGKILL else 130)
    until(lambda: not survivors(project), "the strays to end")
    assert project.state()["status"] == "interrupted"
    assert "+half" in project.loop("diff").out
    run = project.loop("resume", "--json").expect(0)
    assert [attempt["ending"] for attempt in run.attempts] == ["interrupted", "done"]


@linux
@pytest.mark.usefixtures("unconfined")
def test_resume_sweeps_what_outlived_a_killed_shim(project):
    freeze = 'kill -STOP $PPID; echo $PPID > "$NOTES/shim"'
    agent = by_attempt(f'setsid {HANG} & echo $! $$ > "$NOTES/all"; {freeze}; exec {HANG}', FIX)
    process = project.spawn(*project.run_args(agent))
    shim = psutil.Process(int(project.note("shim")))
    assert shim.ppid() == process.pid
    process.send_signal(signal.SIGSTOP)
    shim.kill()
    process.kill()
    process.wait()
    until(lambda: survivors(project) == ["sleep"] * 2)
    project.loop("resume").expect(0)
    assert survivors(project) == []


@pytest.mark.usefixtures("either_way")
def test_a_second_interrupt_forces_the_stop(project):
    stubborn = (
        f'trap \'echo 1 > "$NOTES/asked"\' INT; echo $$ > "$NOTES/all"; while :; do {HANG}; done'
    )
    process = project.spawn(*project.run_args(stubborn))
    project.note("all")
    process.send_signal(signal.SIGINT)
    project.note("asked")
    process.send_signal(signal.SIGINT)
    assert project.finish(process).expect(130).out == ""
    until(lambda: not survivors(project))


def test_a_kill_during_the_check_does_not_redo_the_attempt(project):
    hold = f'test -e "$NOTES/all" || {{ echo $$ > "$NOTES/all"; {HANG}; }}'
    process = project.spawn(*project.run_args(FIX, check=f"{CHECK} && {{ {hold}; }}"))
    project.note("all")
    process.kill()
    process.wait()
    assert len(project.loop("resume", "--json").expect(0).attempts) == 1


@linux
def test_stop_ends_a_detached_run_and_it_can_be_resumed(project):
    assert project.run(HALF_DONE, "--detach").expect(0).json["status"] == "running"
    try:
        project.note("all")
        assert "another `loop`" in project.loop("resume").expect(2).err
        project.loop("clean", "--abandon").expect(2)
    finally:
        stopped = project.loop("stop", "--json")
    assert stopped.expect(0).json["status"] == "stopped"
    assert survivors(project) == []
    project.loop("resume").expect(0)


def test_follow_prints_a_detached_run_to_its_end(project):
    project.run(f"echo hello from the agent; {FIX}", "--detach").expect(0)
    assert "hello from the agent" in project.loop("logs", "--follow").expect(0).out
    assert project.state()["status"] == "passed"


@pytest.mark.parametrize("command", [["resume"], ["stop"], ["clean", "--abandon"]])
def test_a_missing_worktree_blocks_nothing(project, command):
    agent = by_attempt("echo half > partial", f"test -e partial && {FIX}")
    project.run(agent, "--attempts", "1").expect(6)
    project.person("resolve", "g1", "continue").expect(0)
    shutil.rmtree(project.worktree().parent)
    project.loop(*command).expect(0)
    assert command == ["stop"] or project.worktrees() == []


@pytest.mark.usefixtures("unconfined")
def test_an_agent_that_deletes_its_worktree_fails_one_attempt(project):
    agent = by_attempt("touch kept", 'rm -rf "$PWD"', f"test -e kept && {FIX}")
    assert project.run(agent).expect(0).attempts[1]["detail"] == "its worktree was deleted"


def test_a_persons_edit_in_the_worktree_is_part_of_the_next_attempt(project):
    project.run("true").expect(6)
    (project.worktree() / "answer").write_text("42\n")
    project.person("resolve", "g1", "continue").expect(0)
    project.loop("resume").expect(0)


@pytest.mark.parametrize(
    "command", ["run again --check true --agent-cmd true", "resume", "apply", "clean"]
)
@pytest.mark.parametrize("disguise", ["", "env -u LOOP_ROLE -u LOOP_MARK -u LOOP_RUN"])
@pytest.mark.usefixtures("unconfined")
def test_an_agent_cannot_drive_its_own_project(project, command, disguise):
    project.run(f'{disguise} {LOOP} {command} 2> "$NOTES/said"; {FIX}').expect(0)
    assert "own run may not" in project.note("said")
    assert len(project.loop("runs", "--json").json) == 1


@pytest.mark.usefixtures("unconfined")
def test_an_agent_may_use_loop_on_another_project(project):
    inner = f"{LOOP} run inner --dir \"$NOTES\" --check 'test -e x' --agent-cmd 'touch x'"
    assert len(project.run(f"{inner} && {FIX}").expect(0).attempts) == 1


def test_a_closed_pipe_does_not_fail_the_run(project):
    process = project.spawn("fix it", "--check", CHECK, "--agent-cmd", FIX)
    process.stdout.close()
    assert process.wait() == 0
    assert process.stderr.read() == b""


def test_runs_that_start_together_get_their_own_names(project):
    processes = [project.spawn(*project.run_args(FIX)) for _ in range(4)]
    names = {project.finish(process).expect(0).json["run"] for process in processes}
    assert names == {"fix-it", "fix-it-2", "fix-it-3", "fix-it-4"}


def test_an_unusable_store_is_exit_7(project):
    (project.notes / "file").write_text("")
    done = project.run(FIX, env={"LOOP_HOME": str(project.notes / "file" / "x")}).expect(7)
    assert "writable" in done.err
