"""No server of another tree, or of the checkout, answers for a commit."""

import pytest

from support.programs import ambient
from support.project import FIX, until
from support.shop import PYTEST, with_python_tools
from support.team import meet, plan, run_team, tries
from support.tools import WEB, as_a_plain_user, free_port, offer, results, serve, without

pytestmark = pytest.mark.slow
BREAK = "echo 0 > answer"
ONCE = ("--attempts", "1", "--yes")


@pytest.fixture
def project(project):
    ambient("pasta")
    offer(project, "python")
    project.commit({**WEB, "answer": "42\n"})
    return project


@pytest.fixture(params=["own loopback", "as a plain user", "no pasta", "no sandbox"])
def every_way(project, request):
    if request.param == "as a plain user":
        as_a_plain_user(project)
    if request.param == "no pasta":
        without(project, "pasta")
    if request.param == "no sandbox":
        project.env["LOOP_SANDBOX"] = "off"
    return request.param


def test_the_bases_server_does_not_answer_for_the_work(project, every_way):
    port = free_port()
    # The base's server stays up until the work's check has had its answer.
    check = f"""python server.py {port} & python ask.py {port} --wait; code=$?
        if grep -q 42 answer; then {meet("base-is-up", "asked")}; else touch "$NOTES/asked"; fi
        exit $code"""
    agent = f'until test -e "$NOTES/base-is-up"; do sleep 0.02; done; {BREAK}'
    run = project.run(agent, *ONCE, check=check).expect(6)
    [verdict] = run.attempts[0]["verdicts"]
    assert verdict["result"] == "fail"
    assert "served 0" in verdict["excerpt"]
    # With one loopback the base's check runs again alone, and the gate need not wait for that.
    base = [verdict["result"] for verdict in run.json["baseline"]]
    assert base == ["pass"] or (not base and not run.json["sandbox"][0]["ownLoopback"])


def test_a_builders_server_does_not_answer_for_another_piece(project, every_way):
    port = free_port()
    web = f"""python server.py {port} & python ask.py {port} --wait; code=$?
        grep -q 42 answer || touch "$NOTES/asked"; exit $code"""
    pieces = [{"pieceId": "breaks", "criteria": ["web"]}, "serves"]
    agent = f"""case $LOOP_PIECE in
        serves) until test -e "$NOTES/base"; do sleep 0.02; done
            python server.py {port} & python ask.py {port} --wait; {meet("up", "asked")}; >serves;;
        *) {meet("waiting", "up")}; {BREAK};;
    esac"""
    criteria = [{"id": "web", "command": web}, {"id": "last", "command": 'touch "$NOTES/base"'}]
    team = plan(*pieces, criteria=criteria, budget={"maxAttemptsPerPiece": 1})
    [attempt] = run_team(project, team, agent).expect(6).attempts
    assert [verdict["result"] for verdict in attempt["verdicts"]] == ["fail"]


def test_ci_is_set_so_that_a_dev_server_is_not_reused(project, every_way):
    port = serve(project, project.root)
    reuse = f'test -z "$CI" && python ask.py {port}'
    check = f"{reuse} || {{ python server.py $LOOP_PORT & python ask.py $LOOP_PORT --wait; }}"
    assert results(project.run(BREAK, *ONCE, check=check).expect(6)) == ["pass", "fail"]


@pytest.mark.parametrize("by", ["the person", "the config"])
def test_ci_is_as_the_person_or_the_config_sets_it(project, by):
    project.commit({"loop.toml": '[env]\nCI = "0"'} if by == "the config" else {})
    env = {"CI": "0"} if by == "the person" else {}
    project.run("touch x", "--yes", check='test "$CI" = 0', env=env).expect(0)


def test_the_tests_that_ci_skips_are_reported(project):
    test = "import os, pytest\n@pytest.mark.skipif('CI' in os.environ, reason='')\ndef test_ui(): 0"
    with_python_tools(project).commit({"test_web.py": test})
    run = project.run("touch x", check=PYTEST).expect(0)
    assert "skipped 1 test: test_web.py::test_ui" in run.err
    assert run.attempts[0]["verdicts"][0]["skipped"] == ["test_web.py::test_ui"]
    assert "test_web.py::test_ui" in project.loop("check", "--check", PYTEST).expect(0).text


def test_the_checkouts_server_is_hidden_and_named_and_can_be_allowed(project):
    port = serve(project, project.root)
    run = project.run(BREAK, *ONCE, check=f"python ask.py {port}").expect(6)
    [verdict] = run.attempts[0]["verdicts"]
    assert port in verdict["hiddenPorts"]
    assert all(f"[sandbox] ports = [{port}]" in text for text in (verdict["excerpt"], run.err))
    project.commit({"loop.toml": f"[sandbox]\nports = [{port}]"})
    project.run("touch x", check=f"python ask.py {port}").expect(0)


def test_with_a_shared_loopback_the_ending_and_doctor_say_what_could_have_answered(project):
    port = serve(project, project.root)
    without(project, "pasta")
    run = project.run("touch x", check=f"python ask.py {port}").expect(0)
    assert "share the machine's loopback (pasta is missing)" in run.err
    assert f"port {port} (python" in run.err
    assert "With no sandbox" not in run.err
    assert run.json["sandbox"][0]["ownLoopback"] is False
    assert "Install the package `passt`" in project.loop("doctor").out
    assert "pasta is missing" in project.loop("report").out


def test_with_no_sandbox_they_say_so_too_and_with_both_they_say_nothing(project):
    off = {"LOOP_SANDBOX": "off"}
    for said in (
        project.run("touch x", env=off).expect(0).err,
        project.loop("doctor", env=off).out,
    ):
        assert "your checkout's code could answer" in said
        assert "share the machine's loopback" in said
    assert project.run("touch y").expect(0).json["isolation"] == []


@pytest.mark.parametrize(
    ("address", "host"), [("127.0.0.1", "localhost"), ("127.0.0.2", "127.0.0.2"), ("::1", "[::1]")]
)
def test_a_server_that_is_not_the_projects_stays_in_reach(project, every_way, address, host):
    (project.notes / "answer").write_text("42")
    port = serve(project, project.notes, address)
    project.run("touch x", check=f"python ask.py {port} --host '{host}'").expect(0)


def test_so_does_one_that_starts_during_the_check(project):
    (project.notes / "answer").write_text("42")
    wait = 'echo 1 > "$NOTES/up"; until test -s "$NOTES/port"; do sleep 0.02; done'
    check = f'{wait}; python ask.py $(cat "$NOTES/port") --wait'
    running = project.spawn(*project.run_args("touch x", check=check))
    project.note("up")
    (project.notes / "port").write_text(str(serve(project, project.notes)))
    project.finish(running).expect(0)


def test_with_no_network_only_the_allowed_ports_are_in_reach(project):
    (project.notes / "answer").write_text("42")
    allowed, other = serve(project, project.notes), serve(project, project.notes)
    project.commit({"loop.toml": f"[sandbox]\nnetwork = false\nports = [{allowed}]"})
    project.run("touch x", check=f"python ask.py {allowed} && ! python ask.py {other}").expect(0)


def test_a_check_runs_as_the_user_and_not_as_root(project):
    as_a_plain_user(project)
    run = project.run("touch x", check='test "$(id -u)" != 0').expect(0)
    assert run.json["sandbox"][0]["ownLoopback"]


def three_pieces(project, suite, **fields):
    """Their builders end together, so that their checks would overlap."""
    pieces = [{"pieceId": name, "criteria": ["suite"]} for name in "abc"]
    all_here = " && ".join(f'test -e "$NOTES/{name}"' for name in "abc")
    agent = f'touch $LOOP_PIECE "$NOTES/$LOOP_PIECE"; until {all_here}; do sleep 0.02; done'
    team = plan(*pieces, criteria=[{"id": "suite", "command": suite, **fields}])
    return run_team(project, team, agent)


# Holds the first piece's check until a second piece's has begun, which is the overlap to survive.
COMPANY = """if ls a b c 2>/dev/null | grep -q . && mkdir "$NOTES/first" 2>/dev/null; then
    for i in $(seq 100); do test -e "$NOTES/second" && break; sleep 0.05; done
elif test -e "$NOTES/first"; then touch "$NOTES/second"; fi"""


def test_pieces_whose_tests_bind_one_port_all_pass(project, every_way):
    hold = f"import socket, os; s = socket.create_server(('127.0.0.1', {free_port()}))"
    project.commit(
        {"company.sh": COMPANY, "hold.py": f"{hold}; os.system('sh company.sh; sleep .3')"}
    )
    suite = 'python hold.py || { touch "$NOTES/second"; false; }'
    run = three_pieces(project, suite).expect(0)
    assert tries(run.json) == {"a": 1, "b": 1, "c": 1}
    assert ("now runs alone" in run.err) == every_way.startswith("no ")


@pytest.mark.usefixtures("either_way")
def test_pieces_whose_tests_reset_one_database_all_pass_and_the_next_run_knows(project):
    project.commit({"company.sh": COMPANY})
    suite = 'pwd > "$NOTES/db"; sh company.sh; test "$(cat "$NOTES/db")" = "$(pwd)"'
    run = three_pieces(project, suite).expect(0)
    assert tries(run.json) == {"a": 1, "b": 1, "c": 1}
    assert "suite came out otherwise beside another check, so it now runs alone" in run.err
    assert run.json["exclusive"] == [{"criterion": "suite", "port": None}]
    assert project.run("touch x", check=suite).expect(0).json["exclusive"]


def test_only_the_failed_tests_are_asked_again_and_a_true_failure_stands(project):
    tests = """import os
def test_counts(): open(os.environ["NOTES"] + "/counted", "a").write("x")
def test_answer(): assert open("answer").read() == "42\\n"
"""
    with_python_tools(project).commit({"test_it.py": tests})
    check = f"""if grep -q 42 answer; then {meet("base", "work")}; else touch "$NOTES/work"; fi
        {PYTEST}"""
    run = project.run(BREAK, *ONCE, check=check).expect(6)
    assert (results(run), run.json["exclusive"]) == (["pass", "fail"], [])
    assert project.note("counted") == "xx"


def test_what_a_failed_check_left_does_not_help_it_when_it_runs_alone(project):
    check = f"""if grep -q 42 answer; then {meet("base", "work")}; else touch "$NOTES/work"
        test -e left || {{ touch left; false; }}; fi"""
    assert results(project.run(BREAK, *ONCE, check=check).expect(6)) == ["pass", "fail"]


ALONE = 'mkdir "$NOTES/busy" || touch "$NOTES/met"; sleep 0.3; rm -r "$NOTES/busy"; true'


def test_an_exclusive_check_is_never_beside_another(project):
    three_pieces(project, ALONE, exclusive=True).expect(0)
    assert not (project.notes / "met").exists()


def test_nor_beside_one_of_another_run_or_of_loop_check(project):
    hold = f'mkdir "$NOTES/busy"; {meet("holding", "go")}; rm -r "$NOTES/busy"'
    project.commit({"loop.toml": f"[checks]\ne2e = {{ command = '{hold}', exclusive = true }}"})
    holder = project.spawn("check")
    until((project.notes / "holding").exists)
    agent = f'{FIX}; touch x; echo 1 > "$NOTES/built"'
    running = project.spawn(*project.run_args(agent, check='test ! -e "$NOTES/busy"'))
    project.note("built")
    (project.notes / "go").touch()
    project.finish(holder).expect(0)
    assert results(project.finish(running).expect(0)) == ["pass", "pass"]


@pytest.mark.usefixtures("either_way")
def test_checks_that_do_not_clash_still_run_side_by_side(project):
    criteria = [
        {"id": "a", "command": f"test -e a && {{ {meet('a', 'b')}; }}"},
        {"id": "b", "command": f"test -e b && {{ {meet('b', 'a')}; }}"},
    ]
    pieces = [{"pieceId": name, "criteria": [name]} for name in "ab"]
    run = run_team(project, plan(*pieces, criteria=criteria), "touch $LOOP_PIECE").expect(0)
    assert run.json["exclusive"] == []


def test_a_server_of_another_linked_worktree_is_hidden_too(project):
    project.git("worktree", "add", "-q", "--detach", side := project.root.parent / "side")
    port = serve(project, side)
    check = f"python server.py {port} & python ask.py {port} --wait"
    assert results(project.run(BREAK, *ONCE, check=check).expect(6)) == ["pass", "fail"]


def test_a_pass_on_what_another_check_put_in_your_database_does_not_stand(project):
    (project.notes / "answer").write_text("")
    port = serve(project, project.notes)
    # The base fills it after the work has, and before the work reads it.
    check = f"""if grep -q 42 answer; then {meet("base", "filled")}; cp answer "$NOTES/answer"
            {meet("refilled", "read")}
        else cp answer "$NOTES/answer"; {meet("filled", "refilled")}
            python ask.py {port}; code=$?; touch "$NOTES/read"; exit $code; fi"""
    run = project.run(BREAK, *ONCE, check=check).expect(6)
    assert (results(run), len(run.json["exclusive"])) == (["pass", "fail"], 1)
