"""Each tree has its services, and `[env]`."""

import json

import pytest

from support.programs import postgresql
from support.project import FIX, HANG, by_attempt, until
from support.team import critic, plan, run_team
from support.tools import WEB, as_a_plain_user, free_port, is_up, offer, results

pytestmark = pytest.mark.slow
ASK = "python ask.py $LOOP_PORT_WEB"
WEB_SERVICE = '[services]\nweb = "python server.py $PORT"\n'


@pytest.fixture
def project(project):
    offer(project, "python")
    project.commit({**WEB, "loop.toml": WEB_SERVICE})
    return project


def configure(project, command, **more):
    fields = "".join(f"{key} = {json.dumps(value)}\n" for key, value in more.items())
    project.commit({"loop.toml": f"[services.web]\ncommand = {json.dumps(command)}\n{fields}"})


@pytest.mark.parametrize("sandbox", ["mode = 'off'", "mode = 'auto'", "network = false"])
def test_the_checks_and_the_builder_each_reach_their_own_trees(project, sandbox):
    project.commit({"loop.toml": f"{WEB_SERVICE}[sandbox]\n{sandbox}"})
    agent = by_attempt("echo 1 > answer", f'{FIX}; {ASK} > "$NOTES/builder"')
    run = project.run(agent, "--yes", check=ASK).expect(0)
    assert results(run) == ["fail", "fail", "pass"]
    assert project.note("builder") == "served 42"
    assert "service web" in project.loop("logs").out
    assert project.strays() == []


def test_a_repositorys_services_and_variables_wait_for_approval_once(project):
    project.commit({"loop.toml": f'{WEB_SERVICE}[env]\nURL = "http://x:$LOOP_PORT_WEB/$HOME"'})
    check = f'{ASK} && test "$URL" = "http://x:$LOOP_PORT_WEB/$HOME"'
    said = project.run(FIX, check=check).expect(6).err
    assert all(text in said for text in ("python server.py $PORT", "URL=http://x:"))
    project.loop("resume", "--yes").expect(0)
    project.run(FIX, check=check).expect(0)


@pytest.mark.usefixtures("either_way")
def test_postgresql_is_a_service_and_its_data_enters_no_commit(project):
    as_a_plain_user(project)
    start = "initdb -U shop -A trust --no-sync pg && exec postgres -D pg -k '' -p $PORT"
    config = f"""[services]
db = {{ command = "{start}", ready = "pg_isready -h 127.0.0.1 -U shop -p $PORT" }}
[env]
PATH = "{postgresql()}:$PATH"
DATABASE_URL = "postgres://shop@127.0.0.1:$LOOP_PORT_DB/postgres"
"""
    project.commit({"loop.toml": config})
    query = 'psql -Atc "create table t as select $(cat answer) n" -c "table t" "$DATABASE_URL"'
    agent = by_attempt(f"echo 1 > answer; {query}", f'{FIX}; {query} > "$NOTES/builder"')
    run = project.run(agent, "--yes", check=f"{query} | grep -x 42").expect(0)
    assert results(run) == ["fail", "fail", "pass"]
    assert project.note("builder").endswith("42")
    assert project.git("diff", "--name-only", run.json["base"], run.json["head"]) == "answer"
    assert "Left" not in run.err
    assert project.strays() == []


def test_a_service_on_a_fixed_port_is_its_trees_own(project):
    port = free_port()
    configure(project, f"python server.py {port}", ready=f"python ask.py {port} | grep served")
    run = project.run(FIX, "--yes", check=f"python ask.py {port}").expect(0)
    assert results(run) == ["fail", "pass"]


@pytest.mark.usefixtures("either_way")
@pytest.mark.parametrize("during", ["agent", "check"])
def test_a_kill_ends_them(project, during):
    hang = f'echo 1 > "$NOTES/up"; {HANG}'
    agent, check = (hang, ASK) if during == "agent" else (FIX, hang)
    running = project.spawn(*project.run_args(agent, "--yes", check=check))
    project.note("up")
    assert any(name.startswith("python") for name in project.strays())
    running.kill()
    until(lambda: not project.strays(), "the services to end")


@pytest.mark.parametrize(
    ("command", "more", "how"),
    [
        ("echo no licence; exit 3", {}, "exited with code 3"),
        ("echo no licence", {}, "must stay in the foreground"),
        (f"echo no licence; {HANG}", {"timeout": "1s"}, "was not ready in 1s"),
        (f"echo no licence; {HANG}", {"timeout": "1s", "ready": "false"}, "was not ready in 1s"),
    ],
)
def test_one_that_fails_on_the_base_is_named_and_costs_no_attempt(project, command, more, how):
    configure(project, f'test -e "$NOTES/mended" && exec python server.py $PORT; {command}', **more)
    run = project.run(FIX, "--yes", check=ASK).expect(7)
    assert all(text in run.err for text in ("service `web`", how, "no licence", "service.log"))
    assert run.attempts == []
    if "ready" not in more:
        (project.notes / "mended").touch()
        assert len(project.loop("resume", "--json").expect(0).attempts) == 1


def test_one_that_the_work_broke_is_the_builders_to_mend(project):
    mend = f"grep -q SyntaxError && git checkout -q HEAD server.py && {FIX}"
    run = project.run(by_attempt("echo 'oops(' >> server.py", mend), "--yes", check=ASK).expect(0)
    assert "the service `web` exited with code 1" in run.attempts[0]["verdicts"][0]["detail"]
    assert len(run.attempts) == 2


def test_one_that_the_machine_broke_after_the_base_costs_no_attempt(project):
    configure(project, 'test ! -e "$NOTES/down" && exec python server.py $PORT')
    check = f'echo 1 > "$NOTES/base"; {ASK}'
    agent = f'until test -e "$NOTES/base"; do sleep 0.02; done; {FIX}; touch "$NOTES/down"'
    assert project.run(agent, "--yes", check=check).expect(7).attempts[0]["verdicts"] == []
    (project.notes / "down").unlink()
    assert len(project.loop("resume", "--json").expect(0).attempts) == 1


def test_a_check_does_not_pass_if_its_service_dies_under_it(project):
    configure(project, "python server.py $PORT & until test -e crash; do sleep 0.02; done; exit 9")
    check = f"if grep -q 42 answer; then touch crash; {HANG}; fi"
    run = project.run(FIX, "--yes", "--attempts", "1", check=check).expect(6)
    assert "the service `web` exited with code 9" in run.attempts[0]["verdicts"][0]["detail"]


def test_a_critic_has_them_too(project):
    team = plan({"pieceId": "main", "criteria": ["looks"]}, criteria=[{"id": "looks"}])
    run_team(project, team, FIX, "--critic-cmd", critic(ASK)).expect(0)


def test_check_guard_and_merge_have_them_too(project):
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    check = f'echo $LOOP_PORT_WEB > "$NOTES/port"; {ASK}'
    assert "served 0" in project.loop("check", "--check", check).expect(1).text
    assert not is_up(int(project.note("port")))
    project.run(FIX, "--yes", check=ASK).expect(0)
    project.commit({"moved": ""})
    project.loop("merge").expect(0)
    found = project.loop("guard", "--base", "HEAD~1", "--check", ASK, "--json").expect(0).json
    assert found["proof"]["redToGreen"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("[services]\nweb = { ready = 'true' }", "needs a command"),
        ("[services]\n'a b' = 'true'", "a name of letters"),
        ("[services]\na-b = 'true'\na_b = 'true'", "would share LOOP_PORT_A_B"),
        ("[env]\n'A B' = '1'", "cannot name a variable"),
        ("[env]\nA = ['1']", "must be text"),
        ("[sandbox]\nports = [70000]", "ports from 1 to 65535"),
        ("[checks]\na = { command = 'true', dir = '../x' }", "not a path inside"),
        ("[checks]\na = { command = 'true', exclusive = 'yes' }", "true or false"),
    ],
)
def test_a_wrong_setting_is_refused_with_its_cause(project, text, cause):
    project.write({"loop.toml": text})
    assert cause in project.loop("config").expect(2).err


def test_a_builders_file_in_a_folder_that_a_service_made_is_work(project):
    configure(project, "mkdir -p data; echo $$ > data/pid; exec python server.py $PORT")
    run = project.run("echo rows > data/seed.csv", "--yes", check="cat data/seed.csv").expect(0)
    assert project.git("diff", "--name-only", "HEAD", run.json["head"]) == "data/seed.csv"
