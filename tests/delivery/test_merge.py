import shutil
import signal

import psutil
import pytest

from support.programs import ambient
from support.project import CHECK, FIX, HANG, LOOP, held, until

pytestmark = pytest.mark.slow


@pytest.fixture
def project(project):
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    project.commit({"other": "1\n2\n3\n"})
    return project


def standing(project):
    status = project.git("status", "--porcelain")
    return project.git("rev-parse", "HEAD"), status, project.git("diff", "HEAD")


def hook(project, name, script):
    project.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (project.root / ".git/hooks" / name).chmod(0o755)


@pytest.mark.every_row
@pytest.mark.parametrize("command", ["merge", "apply", "clean --abandon"])
def test_a_passed_run_is_taken_once_its_supervisor_has_removed_the_worktrees(project, command):
    has_passed = f"""PATH="$PLAIN" {LOOP} status --json | grep -q '^{{[^{{]*"status":"passed"'"""
    hold = f'case "$*" in *ls-files*) if {has_passed}; then {held("tidying")}; fi; esac'
    slow_git = project.notes / "git"
    slow_git.write_text(f'#!/bin/sh\n{hold}\nexec {ambient("git")} "$@"\n')
    slow_git.chmod(0o755)
    path = project.env["PATH"]
    env = {"PATH": f"{project.notes}:{path}", "PLAIN": path}
    supervisor = project.spawn(*project.run_args(FIX), env=env)
    until((project.notes / "at-tidying").exists)
    taker = project.spawn(*command.split())

    def is_waiting_or_refused():
        if taker.poll() is not None:
            return True
        opened = [file.path for file in psutil.Process(taker.pid).open_files()]
        return any(path.endswith("supervisor.lease") for path in opened)

    until(is_waiting_or_refused)
    project.release("tidying")
    project.finish(taker).expect(0)
    project.finish(supervisor).expect(0)


def test_it_asks_nothing_and_keeps_what_the_user_has_done_since(project):
    head = project.run(FIX).expect(0).json["head"]
    project.write({"staged": "s"})
    project.git("add", "staged")
    project.write({"other": "mine\n", "new": "n"})
    status = project.git("status", "--porcelain")
    assert project.loop("merge", "--json").expect(0).json["commit"] == head
    assert standing(project)[:2] == (head, status)
    assert (project.read("answer"), project.read("other")) == ("42\n", "mine\n")
    assert not project.loop("merge", "--json").expect(0).json["merged"]
    project.loop("clean").expect(0)


@pytest.mark.parametrize(("flags", "parents"), [((), 2), (("--squash",), 1)])
def test_a_branch_that_moved_is_checked_as_merged(project, flags, parents):
    project.run(FIX, check=f'cat other >> "$NOTES/seen"; {CHECK}').expect(0)
    project.commit({"other": "moved\n"})
    project.loop("merge", *flags).expect(0)
    assert project.note("seen").endswith("moved")
    assert len(project.git("log", "-1", "--format=%P").split()) == parents
    assert (project.read("answer"), project.git("status", "--porcelain")) == ("42\n", "")
    assert project.worktrees() == []


@pytest.mark.parametrize(
    ("committed", "uncommitted", "cause"),
    [
        ({"veto": ""}, {"other": "mine"}, "the check"),
        ({"answer": "7\n"}, {"other": "mine"}, "conflicts"),
        ({}, {"answer": "7\n"}, "uncommitted changes to answer"),
    ],
)
def test_a_failure_leaves_the_branch_and_the_checkout(project, committed, uncommitted, cause):
    project.run(FIX, check=f"test ! -e veto && {{ {CHECK}; }}").expect(0)
    project.commit(committed)
    project.write(uncommitted)
    before = standing(project)
    assert cause in project.loop("merge").expect(1).err
    assert standing(project) == before


def test_hooks_are_honoured(project):
    project.run(FIX).expect(0)
    before = standing(project)
    hook(project, "pre-commit", "echo not today; exit 1")
    assert "not today" in project.loop("merge").expect(1).err
    hook(project, "pre-commit", "echo 43 > answer; git add answer")
    assert "no check has seen" in project.loop("merge", "--squash").expect(1).err
    assert standing(project) == before
    hook(project, "pre-commit", "true")
    hook(project, "commit-msg", 'echo "Ticket: 7" >> "$1"')
    hook(project, "post-merge", 'cat answer > "$NOTES/after"')
    project.loop("merge").expect(0)
    assert "Ticket: 7" in project.git("log", "-1")
    assert project.note("after") == "42"


def test_the_commit_is_signed_as_the_users_own_are(project):
    project.offer("ssh-keygen", ambient("ssh-keygen"))
    project.sh('ssh-keygen -q -t ed25519 -N "" -f "$NOTES/key"').expect(0)
    project.write({"../notes/signers": f"* {project.note('key.pub')}\n"})
    project.git("config", "gpg.format", "ssh")
    project.git("config", "gpg.ssh.allowedSignersFile", project.notes / "signers")
    project.git("config", "user.signingKey", project.notes / "key")
    project.git("config", "commit.gpgSign", "true")
    project.run(FIX).expect(0)
    project.loop("merge", "--squash").expect(0)
    assert project.git("log", "-1", "--format=%G?") == "G"


def test_work_that_was_uncommitted_is_listed_and_asked_about(project):
    project.write({"diary.txt": "private\n", "other": "1\n2\nthree\n"})
    project.run(FIX).expect(0)
    before = standing(project)
    assert "diary.txt" in project.loop("merge").expect(6).text
    for reply, code in (("n", 2), ("y", 0)):
        assert standing(project) == before
        terminal = project.terminal("merge")
        terminal.wait_for("diary.txt")
        terminal.reply("Go on?", reply)
        assert terminal.end() == code
    assert project.files("HEAD") == ["answer", "diary.txt", "other"]
    assert project.git("status", "--porcelain") == ""


def test_only_a_passed_run_is_merged(project):
    project.run("echo 1 > answer", "--attempts", "1").expect(6)
    assert "has not passed" in project.loop("merge").expect(2).err


def test_status_all_shows_what_is_left_about(project):
    project.git("clone", "-q", "--bare", ".", "../remote.git")
    project.git("remote", "add", "origin", "../remote.git")
    project.git("fetch", "-q")
    project.run(FIX).expect(0)
    seen = project.state("--all")
    assert ([run["branch"] for run in seen["unmerged"]], seen["unpushed"]) == (["loop/fix-it"], {})
    assert seen["diskBytes"]["fix-it"] > 0
    project.loop("merge").expect(0)
    assert project.state("--all")["unmerged"] == []
    assert "trunk: 1 commit" in project.loop("status", "--all").expect(0).out


def test_clean_names_new_variables_and_not_their_values(project):
    project.commit({".gitignore": ".env\n", "loop.toml": 'copy = [".env"]'})
    project.write({".env": "OLD=1\n"})
    project.run(f"{FIX}; echo STRIPE_KEY=hunter2hunter2 >> .env").expect(0)
    done = project.loop("clean", "--abandon").expect(0)
    assert ".env has new variables: STRIPE_KEY\n" in done.text
    assert "hunter2" not in done.text


def test_a_hook_finds_files_by_pattern(project):
    project.run(f"{FIX}; echo 'print(' > bad.py").expect(0)
    hook(project, "pre-commit", "! git diff --cached --name-only -- '*.py' | grep .")
    assert "bad.py" in project.loop("merge").expect(1).err


@pytest.mark.parametrize("first", [(), ("--squash",)])
@pytest.mark.parametrize("second", [(), ("--squash",)])
def test_a_run_that_went_on_is_merged_again(project, first, second):
    project.write({"other": "uncommitted\n"})
    project.run(f"{FIX}; echo $LOOP_PIECE > other").expect(0)
    project.loop("merge", "--include-uncommitted", *first).expect(0)
    project.loop("resume", "--findings", "It is wrong").expect(0)
    project.loop("merge", *second).expect(0)
    assert (project.read("other"), project.git("status", "--porcelain")) == ("qa-2\n", "")
    project.commit({"other": "edited since\n"})
    assert not project.loop("merge", "--json").expect(0).json["merged"]


def test_an_edit_that_is_only_staged_is_not_lost(project):
    project.run(FIX).expect(0)
    project.sh("echo 7 > answer; git add answer; echo 0 > answer").expect(0)
    assert "uncommitted changes to answer" in project.loop("merge").expect(1).err
    assert project.git("show", ":answer") == "7"


def test_what_was_staged_since_stays_staged_beside_what_the_run_began_with(project):
    project.sh("echo 7 > answer; git add answer").expect(0)
    project.run(FIX).expect(0)
    project.sh("git mv other moved; echo 4 >> moved").expect(0)
    project.loop("merge", "--include-uncommitted").expect(0)
    assert project.git("status", "--porcelain") == "RM other -> moved"
    assert project.read("answer") == "42\n"


@pytest.mark.parametrize(("flags", "commits"), [((), "2"), (("--squash",), "1")])
def test_a_branch_with_no_commit_gets_its_first(project, flags, commits):
    shutil.rmtree(project.root / ".git")
    project.sh("git init -b trunk; git config user.name T; git config user.email t@example.com")
    project.run(FIX).expect(0)
    project.loop("merge", "--include-uncommitted", *flags).expect(0)
    assert project.git("rev-list", "--count", "trunk") == commits
    assert (project.read("answer"), project.git("status", "--porcelain")) == ("42\n", "")
    assert not project.loop("merge", "--json").expect(0).json["merged"]


def test_it_merges_into_the_linked_worktree_that_it_is_called_in(project):
    project.commit({"sub/file": ""})
    project.run(FIX).expect(0)
    project.git("worktree", "add", "-b", "side", side := project.root.parent / "side")
    project.loop("merge", "--squash", cwd=side / "sub").expect(0)
    assert ((side / "answer").read_text(), project.read("answer")) == ("42\n", "0\n")
    assert project.git("status", "--porcelain", cwd=side) == ""


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_changes_nothing_and_leaves_nothing(project, number):
    project.run(FIX, check=f'if [ -e slow ]; then echo 1 > "$NOTES/up"; {HANG}; fi; {CHECK}')
    project.commit({"slow": ""})
    before, merging = standing(project), project.spawn("merge")
    project.note("up")
    merging.send_signal(number)
    project.finish(merging).expect(130)
    assert (standing(project), project.worktrees()) == (before, [])


def test_a_follow_up_merges_over_what_was_applied_before_it(project):
    run = project.run("echo one >> notes", check="test -f notes").expect(0)
    project.loop("apply").expect(0)
    project.write({"mine": "an edit of my own"})
    project.person("resume", "--findings", "Say it twice").expect(0)
    project.person("merge").expect(0)
    assert (project.root / "notes").read_text() == "one\none\n"
    assert project.git("status", "--porcelain").strip() == "?? mine"
    assert "Follow up: Say it twice" in project.git("log", "--format=%s")
    name = run.json["run"]
    [prompt] = project.root.parent.glob(f"state/*/*/runs/{name}/logs/qa-2-1/prompt.md")
    assert "The last failure" not in prompt.read_text()
    assert "Other builders" not in prompt.read_text()
