"""`loop takeover` and `loop handback`."""

from pathlib import Path

import pytest

from support.project import FIX, HANG, KEEP_PROMPT, LOOP, by_attempt, held, until
from support.team import by_piece, critic, pieces, plan, team_args

pytestmark = pytest.mark.slow
WRONG = f"{KEEP_PROMPT}; echo 1 > answer"


def take_over(project, *args):
    shown = project.person("takeover", "--json", *args).expect(0).json
    assert list(shown) == ["worktree"]
    return Path(shown["worktree"])


def test_at_a_gate_the_persons_edits_pass_with_no_builder(project):
    project.run(WRONG, "--attempts", "1").expect(6)
    tree = take_over(project)
    assert (tree / "answer").read_text() == "1\n"
    project.person("note", "This one is mine").expect(0)
    assert "loop handback" in project.loop("resume").expect(6).out
    (tree / "answer").write_text("42\n")
    run = project.person("handback", "--json", "-m", "Answer it", cwd=tree).expect(0)
    assert project.calls == ["main"]
    assert [(a["agent"], a["charged"]) for a in run.attempts[1:]] == [("person", False)]
    assert (run.gate["action"], run.json["notes"][0]["readBy"]) == ("withdrawn", [])
    assert project.git("log", "-1", "--format=%s", run.json["head"]) == "Answer it"


def test_mid_attempt_the_agent_stops_and_other_pieces_go_on(project):
    agent = by_piece(a=f'echo half > begun; echo . > "$NOTES/at-a"; {HANG}', b=held("b"))
    process = project.spawn(*team_args(project, plan("a", "b"), agent))
    project.reach("a"), project.reach("b")
    assert "--piece" in project.person("takeover", "--json").expect(2).err
    tree = take_over(project, "--piece", "a")
    assert (tree / "begun").read_text() == "half\n"
    project.release("b")
    waiting = pieces(project.finish(process).expect(6).json)
    assert [waiting[name]["status"] for name in "ab"] == ["waiting", "landed"]
    (tree / "a").touch()
    run = project.person("handback", "--json").expect(0).json
    assert project.files(run["head"]) == ["a", "answer", "b", "begun"]


def test_a_live_supervisor_takes_the_handback(project):
    agent = by_piece(a=f'echo . > "$NOTES/at-a"; {HANG}', b=held("b"))
    process = project.spawn(*team_args(project, plan("a", "b"), agent))
    project.reach("a")
    (take_over(project, "--piece", "a") / "a").touch()
    project.person("handback").expect(0)
    until(lambda: pieces(project.state())["a"]["status"] == "landed")
    project.release("b")
    project.finish(process).expect(0)


@pytest.mark.parametrize("is_merged", [False, True])
def test_after_a_pass_the_edits_land_as_a_commit_of_their_own(project, is_merged):
    first = project.run(f"{KEEP_PROMPT}; {FIX}").expect(0).json["head"]
    if is_merged:
        project.loop("merge").expect(0)
        first = project.commit({"mine": ""})
    tree = take_over(project)
    assert ((tree / "answer").read_text(), (tree / "mine").exists()) == ("42\n", is_merged)
    assert project.loop("merge").expect(2)
    (tree / "polish").touch()
    run = project.person("handback", "--json").expect(0).json
    assert project.git("diff", "--name-only", first, run["head"]) == "polish"
    assert project.git("log", "--format=%s", f"{first}..{run['head']}") == "Revise: fix it"
    assert project.calls == ["main"]


def test_a_pass_that_is_handed_back_unchanged_stands(project):
    head = project.run(FIX).expect(0).json["head"]
    take_over(project)
    run = project.person("handback", "--json").expect(0)
    assert (run.json["head"], len(run.attempts)) == (head, 1)
    assert project.worktrees() == []


def test_edits_that_fail_go_on_to_the_builder(project):
    project.run(by_attempt(WRONG, WRONG, f"{KEEP_PROMPT}; {FIX}")).expect(6)
    (take_over(project) / "mine").touch()
    run = project.person("handback", "--json").expect(0).json
    assert project.files(run["head"]) == ["answer", "mine"]
    assert "by the person" in project.note("main-4")


def test_the_guard_and_the_critic_judge_a_person_too(project):
    project.commit({"tests/test_a.py": "def test_a():\n    assert 1 + 1 == 2\n"})
    data = plan({"pieceId": "a", "criteria": ["t"]}, criteria=[{"id": "t", "detail": "Tidy."}])
    judge = ("--critic-cmd", critic("test -e tidy"), "--attempts", "1")
    project.loop(*team_args(project, data, f"{KEEP_PROMPT}; touch a", *judge)).expect(6)
    (take_over(project) / "tests/test_a.py").unlink()
    terminal = project.terminal("handback")
    terminal.wait_for("Gate g2 (weakening)")
    terminal.reply("or later?", "later")
    assert terminal.end() == 6
    project.person("resolve", "g2", "approve").expect(0)
    failed = project.loop("resume", "--json").expect(6).attempts[-1]["verdicts"]
    assert [(v["judge"], v["result"]) for v in failed] == [("critic", "fail")]
    assert project.calls == ["a"]


def test_a_person_may_change_what_the_piece_does_not_own(project):
    project.commit({"src/a": ""})
    project.run("echo 1 > src/a", "--owns", "src", "--attempts", "1").expect(6)
    (take_over(project) / "answer").write_text("42\n")
    project.person("handback").expect(0)


def test_the_shell_has_the_projects_environment_and_none_of_the_agents_hooks(project):
    project.commit({"loop.toml": '[env]\nCOLOUR = "green"\n'})
    trap = """git config core.fsmonitor 'touch "$NOTES/trapped"'"""
    project.run(f"{WRONG}; {trap}", "--attempts", "1", "--yes").expect(6)
    script = f'git status -s > "$NOTES/status"; echo "$COLOUR" > colour; {FIX}; {LOOP} handback'
    project.offer("myshell", script)
    done = project.person("takeover", env={"SHELL": "myshell"}).expect(0)
    assert project.note("status").split() == ["M", "answer"]
    assert not (project.notes / "trapped").exists()
    assert (project.show(project.state(), "colour"), "Passed" in done.out) == ("green", True)


def test_in_place_the_worktree_is_the_checkout(project):
    project.run(WRONG, "--attempts", "1", "--in-place").expect(6)
    assert take_over(project) == project.root
    project.write({"answer": "42\n"})
    project.person("handback").expect(0)


def test_a_takeover_after_a_kill_keeps_the_builders_files(project):
    process = project.spawn(*project.run_args(f'{FIX}; echo . > "$NOTES/at-build"; {HANG}'))
    project.reach("build")
    process.kill()
    process.wait()
    assert (take_over(project) / "answer").read_text() == "42\n"
    project.person("handback").expect(0)


def test_agents_may_use_none_of_these(project):
    tries = "; ".join(
        f'{LOOP} {words} 2>> "$NOTES/said"' for words in ("takeover", "handback", "also more")
    )
    project.run(f"{tries}; {FIX}").expect(0)
    assert project.note("said").count("only a person") == 3
