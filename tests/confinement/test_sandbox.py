"""Real bubblewrap. The scripts play an agent that strays, on a project of the test's own."""

import json
import socket
import sys
from pathlib import Path

import pytest

from support.programs import BASICS, ambient, base_python
from support.project import CHECK, FIX, answering, by_attempt, until
from support.team import MAKE, by_piece, critic, meet, plan, run_team, team_args

pytestmark = pytest.mark.slow


@pytest.fixture
def project(project):
    ambient("bwrap")
    project.env["LOOP_SANDBOX"] = "strict"
    return project


def trying(**deeds):
    """A script that notes each deed which works."""
    lines = (
        f'({deed}) >/dev/null 2>&1 && echo {name} >> "$NOTES/worked"'
        for name, deed in deeds.items()
    )
    return "\n".join(['touch "$NOTES/worked"', *lines, ""])


def worked(project):
    return set((project.notes / "worked").read_text().split())


def without_bubblewrap(project):
    folder, basics = map(Path, project.env["PATH"].split(":"))
    for name in (name for name in BASICS if name != "bwrap" and (basics / name).exists()):
        project.offer(name, basics / name)
    project.env["PATH"] = str(folder)
    del project.env["LOOP_SANDBOX"]


@pytest.mark.parametrize("who", ["builder", "check", "set-up", "unconfined builder"])
def test_nothing_outside_the_worktree_is_in_reach(project, who):
    project.write({"../home/.ssh/id": "key", ".git/hooks/keep": ""})
    project.git("branch", "packed")
    project.git("pack-refs", "--all")
    project.git("branch", "loose")
    git = f"git -C {project.root}"
    deeds = {
        "edit": f"echo 1 > {project.root}/answer",
        "loose": f"{git} branch -D loose",
        "packed": f"{git} branch -D packed",
        "move": f"{git} update-ref refs/heads/new HEAD",
        "config": f"{git} config user.name Other",
        "hook": f"touch {project.root}/.git/hooks/pre-commit",
        "store": 'cat "$LOOP_HOME"/projects/*/events.db',
        "key": "cat ~/.ssh/id",
        "home": "touch ~/.profile",
        "supervisor": "grep -l 'agent-[c]md' /proc/[0-9]*/cmdline | grep -q .",
    }
    script = trying(**deeds, own="touch /tmp/$$ && rm /tmp/$$ && git status")
    project.commit({"loop.toml": f"setup = {json.dumps(script)}"} if who == "set-up" else {})
    args = ["--yes", *["--sandbox", "off"] * who.startswith("unconfined")]
    agent, check = script * who.endswith("builder") + FIX, script * (who == "check") + CHECK
    project.run(agent, *args, check=check).expect(0)
    assert worked(project) == {"own", *(deeds if who.startswith("unconfined") else ())}


def test_a_builder_cannot_resolve_its_own_gate(project):
    # It gets past the test for a person, which stops only a careless agent.
    lying = "import loopwright.app.caller_identity as c; c.why_not_a_person = lambda: None"
    loop = f"{sys.executable} -c '{lying}; import loopwright.__main__ as m; m.main()'"
    as_a_person = f"{loop} resolve g1 continue --dir {project.root} 2>&1"
    agent = f"""case $LOOP_PIECE in
        asks) {answering(question="May I?")};;
        *) until test -e "$NOTES/gate"; do sleep 0.02; done
           ({as_a_person}) > "$NOTES/said"; {MAKE};;
    esac"""
    running = project.spawn(*team_args(project, plan("asks", "meddles"), agent))
    until(lambda: project.loop("status", "--json").json.get("gates"))
    (project.notes / "gate").touch()
    assert project.finish(running).expect(6).gate["status"] == "open"
    assert "has no runs" in project.note("said")


def test_git_works_inside_and_leaves_the_repository_whole(project):
    objects = "git rev-parse --git-path objects"
    agent = f"""set -e; {FIX}; git add -A; git -c user.name=a -c user.email=a@b commit -qm mine
        git log --format=%s > "$NOTES/log"; rm -rf "$({objects})"/* || true"""
    project.run(agent).expect(0)
    assert project.note("log").splitlines() == ["mine", "A commit"]
    assert "missing" not in project.git("fsck", "--no-dangling")


def test_hidden_checks_and_other_worktrees_are_out_of_sight(project):
    project.write({"../secret/check.sh": "test -e a # s3cret"})
    secret = project.root.parent / "secret/check.sh"
    hidden = {"id": "secret", "command": f"sh {secret}", "hidden": True}
    look = trying(
        script=f"grep s3cret {secret}",
        plan='grep hidden "$NOTES/plan.json"',
        logs='ls "$LOOP_HOME"/projects/*/runs/*/hidden/*',
        tree="ls ../piece-b/answer",
    )
    agent = by_piece(a=f'{meet("a", "b")}\n{look}touch "$NOTES/seen"', b=meet("b", "seen"))
    run_team(project, plan("a", "b", criteria=[hidden]), agent).expect(0)
    assert worked(project) == set()


def test_a_critic_can_change_neither_the_work_nor_read_the_builders_account(project):
    meddling = trying(
        work="echo 0 > ../piece-main/main",
        branch=f"git -C {project.root} update-ref refs/heads/loop/team HEAD",
        account='cat "$LOOP_HOME"/projects/*/runs/*/logs/main-1/agent.log',
    )
    judged = plan({"pieceId": "main", "criteria": ["looks"]}, criteria=[{"id": "looks"}])
    judge = f"{meddling}echo spoilt > main; {critic()}"
    head = run_team(project, judged, MAKE, "--critic-cmd", judge).expect(0).json["head"]
    assert (worked(project), project.git("show", f"{head}:main")) == (set(), "1")


def test_in_place_the_files_can_change_and_the_refs_cannot(project):
    project.run(trying(branch="git branch other") + FIX, "--in-place").expect(0)
    assert (worked(project), project.read("answer")) == (set(), "42\n")


def test_a_denied_write_says_how_to_allow_it_and_allowing_needs_approval(project):
    agent = f"mkdir -p ~/data && echo 1 > ~/data/x && {FIX}"
    done = project.run(agent, "--attempts", "1", check=f"mkdir -p ~/data && {{ {CHECK}; }}").expect(
        6
    )
    assert "home/data" in done.gate["detail"]
    assert all(
        "[sandbox]" in text for text in (done.gate["detail"], done.json["baseline"][0]["excerpt"])
    )
    project.commit({"loop.toml": '[sandbox]\nwrite = ["~/data"]'})
    assert "able to write ~/data" in project.run(agent).expect(6).err
    project.loop("resume", "--yes").expect(0)
    assert "bubblewrap" in project.loop("report").out


@pytest.mark.parametrize("network", ["true", "false"])
def test_the_network_is_on_unless_turned_off(project, network):
    project.offer("python", base_python())
    project.commit({"loop.toml": f"[sandbox]\nnetwork = {network}"})
    with socket.create_server(("127.0.0.1", 0)) as server:
        call = f'python -c "import socket; socket.create_connection({server.getsockname()})"'
        project.run(trying(net=call) + FIX).expect(0)
    assert worked(project) == ({"net"} if network == "true" else set())


def test_a_result_file_cannot_lead_out_of_the_sandbox(project):
    project.write({"../home/.ssh/x.json": '{"summary": "s3cret"}'})
    done = project.run(f'ln -s ~/.ssh/x.json "$LOOP_RESULT_FILE"; {FIX}').expect(0)
    assert "s3cret" not in done.text


def test_without_bubblewrap_auto_says_so_once_and_strict_refuses(project):
    without_bubblewrap(project)
    assert "bubblewrap is not installed" in project.run(FIX, "--sandbox", "strict").expect(7).err
    assert project.loop("runs", "--json").json == []
    assert "package `bubblewrap`" in project.loop("doctor").out
    first = project.run(by_attempt("echo 1 > answer", FIX), "--attempts", "1").expect(6)
    project.person("resolve", "g1", "continue").expect(0)
    project.loop("resume", "--sandbox", "strict").expect(7)
    second = project.loop("resume", "--sandbox", "auto").expect(0)
    assert (first.err + second.text).count("not installed") == 1
    assert "none: bubblewrap is not installed" in project.loop("report").out


def test_a_bubblewrap_that_cannot_start_is_explained(project):
    project.offer("bwrap", "echo 'bwrap: No permissions to create a new namespace' >&2; exit 1")
    said = project.loop("doctor").expect(7).out
    assert all(text in said for text in ("No permissions", "user namespaces"))


def test_without_a_sandbox_a_change_to_refs_config_or_hooks_is_reported(project):
    meddling = "git branch new; git config core.pager evil; mkdir .git/hooks; >.git/hooks/pre-push"
    agent = f"(cd {project.root}; {meddling})"
    said = project.run(f"{agent}; {FIX}", "--sandbox", "off").expect(0).err
    assert all(name in said for name in ("refs/heads/new", "config core.pager", "hook pre-push"))
