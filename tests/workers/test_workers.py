"""A real Temporal server, and two workers with separate clones."""

import base64
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from support.clis import scripted, shell
from support.cluster import Cluster
from support.programs import ambient
from support.project import CHECK, FIX, by_attempt, held, until
from support.team import by_piece, meet, plan, team_args, tries

pytestmark = pytest.mark.slow
SIGN = 'echo $WORKER >> "$NOTES/$LOOP_PIECE"'


@pytest.fixture
def cluster(project):
    cluster = Cluster(project)
    yield cluster
    cluster.close()


def start(cluster, data, agent):
    return cluster.project.spawn(
        *team_args(cluster.project, data, agent, "--workers", cluster.address)
    )


def landings(project):
    return project.git("log", "--format=%s", "--reverse", "trunk..loop/team").split()


def test_a_plan_passes_on_two_workers_and_nothing_runs_here(project, cluster):
    workers = [cluster.add_worker("--jobs", "1") for _ in range(2)]
    where = {"id": "where", "command": 'test -n "$WORKER"'}
    made = [{"id": "make", "command": "touch made"}, {"id": "use", "command": "test -e made"}]
    agent = by_piece(
        a=f"{SIGN}; {meet('up-a', 'up-b')}",
        b=f"{SIGN}; {meet('up-b', 'up-a')}",
        c='cat a b && echo x >> tried; [ $LOOP_ATTEMPT = 1 ] && exit; cat > "$NOTES/prompt"',
    )
    data = plan("a", "b", {"pieceId": "c", "deps": ["a", "b"]}, criteria=[where, *made])
    state = project.finish(start(cluster, data, agent)).expect(0).json
    assert {project.note("a"), project.note("b")} == {"worker-1", "worker-2"}
    assert (tries(state), state["verified"]) == ({"a": 1, "b": 1, "c": 2}, True)
    assert project.git("show", "loop/team:tried") == "x\nx"
    assert "`test -e c` exited with code 1" in project.note("prompt")
    assert project.git("ls-remote", "origin").count("refs/") == 1
    for worker in workers:
        worker.process.send_signal(signal.SIGTERM)
        assert (worker.process.wait(), worker.worktrees()) == (0, [])


@pytest.mark.parametrize("victim", ["worker", "server", "supervisor"])
def test_a_kill_mid_attempt_loses_no_landed_work_and_lands_nothing_twice(project, cluster, victim):
    workers = {f"worker-{n}": cluster.add_worker() for n in (1, 2)}
    agent = by_piece(b=f"echo begun >> half; {SIGN}; {held('go')}")
    running = start(cluster, plan("a", {"pieceId": "b", "deps": ["a"]}), agent)
    busy, landed = workers[project.note("b")], project.git("rev-parse", "loop/team")
    if victim == "worker":
        busy.process.kill()
    elif victim == "server":
        cluster.kill_server()
        cluster.start_server()
    else:
        running.kill()
        running.wait()
        running = project.spawn("resume", "--json")
        until(lambda: len(project.note("b").split()) == 2, "the next attempt")
    project.release("go")
    project.finish(running).expect(0)
    assert (landings(project), project.git("rev-parse", "loop/team~")) == (["a", "b"], landed)
    if victim == "supervisor":  # the work of the attempt that it left was kept
        assert project.git("show", "loop/team:half") == "begun\nbegun"


def test_steps_and_spending_arrive_live_and_the_budget_stops_the_attempt(project, cluster):
    turns = [
        shell("claude", f"{FIX}; {held('go')}", usage={"input": 400, "output": 0}),
        shell("claude", "sleep 1000", usage={"input": 900, "output": 0}),
    ]
    with scripted(project, "claude", turns):
        cluster.add_worker()
        del project.env["ANTHROPIC_API_KEY"]  # the login is the worker's own
        flags = ["--critic", "none", "--max-tokens", "1000", "--workers", cluster.address, "--json"]
        running = project.spawn("fix it", "--agent", "claude", "--check", CHECK, *flags)

        def live():
            state = project.loop("status", "--json").json
            attempts = state.get("pieces", [{}])[0].get("attempts")
            return attempts and "echo 42" in attempts[0]["step"] and state["spent"]["tokens"]

        assert 0 < until(live) < 1000
        project.release("go")
        done = project.finish(running).expect(6)
    assert (done.gate["kind"], done.attempts[0]["ending"]) == ("budget", "budget")
    assert done.json["spent"]["tokens"] == 1300
    assert project.git("show", f"{done.attempts[0]['commit']}:answer") == "42"


def test_the_guard_works_from_what_workers_report(project, cluster):
    project.offer("pytest", Path(sys.executable).with_name("pytest"))
    test = "def test_answer():\n    assert open('answer').read() == '42\\n'\n"
    project.commit({"test_a.py": test + "def test_other():\n    assert 1\n"})
    cluster.add_worker()
    agent = by_attempt("sed -i 1,2d test_a.py", f"git checkout -q HEAD test_a.py; {FIX}")
    done = project.run(agent, "--workers", cluster.address, check="pytest -q").expect(0)
    assert done.attempts[0]["guard"]["findings"]
    assert done.attempts[1]["guard"]["proof"]["redToGreen"] == ["test_a.py::test_answer"]


def test_racers_work_on_workers_and_the_loser_is_ended_with_its_work_kept(project, cluster):
    for _ in range(2):
        cluster.add_worker("--jobs", "1")
    loses = f"echo $WORKER > half; {held('half')}"
    wins = f'until test -e "$NOTES/at-half"; do sleep 0.02; done; echo $WORKER > whole; {FIX}'
    agent = f"if test $LOOP_CANDIDATE = 1; then {loses}; else {wins}; fi"
    run = project.run(agent, "--race", 2, "--workers", cluster.address).expect(0)
    loser, winner = run.attempts
    assert [(one["candidate"], one["ending"]) for one in (loser, winner)] == [
        (1, "interrupted"),
        (2, "done"),
    ]
    signed = {project.git("show", f"{loser['commit']}:half"), project.show(run.json, "whole")}
    assert signed == {"worker-1", "worker-2"}
    assert "half" not in project.files(run.json["head"])
    assert project.git("ls-remote", "origin").count("refs/") == 1


def test_a_number_is_improved_on_a_worker_and_read_here(project, cluster):
    cluster.add_worker()
    sizes = by_attempt("echo 80 > size", "echo 90 > size", "echo 60 > size")
    agent = f'test -n "$WORKER" && {sizes}'
    measure = 'test -z "$WORKER" && { cat size 2>/dev/null || echo 100; }'
    flags = ["--minimize", measure, "--target", 60, "--workers", cluster.address]
    run = project.run(agent, *flags, check='test -n "$WORKER"').expect(0)
    history = [(point["value"], point["kept"]) for point in run.json["metrics"][0]["history"]]
    assert history == [(80, True), (90, False), (60, True)]
    assert run.attempts[2]["from"] == project.git("rev-parse", f"{run.json['head']}~")


def test_a_message_past_temporals_limit_goes_through_git(project, cluster):
    cluster.add_worker()
    goal = base64.b85encode(os.urandom(1_590_000))
    flags = ["--check", CHECK, "--name", "big", "--workers", cluster.address]
    project.loop(
        "run", "-", "--agent-cmd", f'wc -c > "$NOTES/size"; {FIX}', *flags, stdin=goal
    ).expect(0)
    assert int(project.note("size")) > len(goal)


def test_what_cannot_work_says_why_and_uses_no_attempt(project, cluster):
    cluster.add_worker()
    flags = ("--workers", cluster.address)
    project.write({"diary": "private"})
    assert "diary" in project.run(FIX, *flags).expect(2).err
    project.write({"diary": None})
    assert "none named x" in project.run(FIX, *flags, "--remote", "x").expect(2).err
    assert "nowhere" in project.run(FIX, *flags, "--namespace", "nowhere").expect(7).err
    assert "on the worker" in project.run("no-such-agent", *flags).expect(7).err
    cluster.kill_server()
    assert "cannot use the Temporal server" in project.loop("resume").expect(7).err
    done = project.loop("resume", "--workers", "none", "--agent-cmd", FIX, "--json").expect(0)
    assert len(done.attempts) == 1


def test_tls_with_a_client_certificate(project, cluster, tmp_path):
    pem, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make = "req -x509 -newkey rsa:2048 -nodes -subj /CN=front -addext subjectAltName=IP:127.0.0.1"
    make += " -addext basicConstraints=CA:FALSE"
    subprocess.run([ambient("openssl"), *make.split(), "-keyout", key, "-out", pem], check=True)
    (tmp_path / "api-key").write_text("dummy\r\n")
    secure = ["--tls-ca", pem, "--tls-cert", pem, "--tls-key", key]
    with cluster.behind_tls(pem, key) as address:
        cluster.add_worker(*secure, "--api-key-file", tmp_path / "api-key", address=address)
        for lacking in ([], ["--tls"], secure[:2]):
            assert "TLS options" in project.run(FIX, "--workers", address, *lacking).expect(7).err
        agent = f'cat {key} {tmp_path}/api-key > "$NOTES/seen"; {FIX}'
        project.run(agent, "--workers", address, *secure).expect(0)
    assert (project.notes / "seen").read_text() == ""
