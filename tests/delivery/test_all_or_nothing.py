"""`apply` and `merge` change all or nothing, and `clean` deletes only what it sees elsewhere."""

import os
import signal
from contextlib import suppress

import pytest

from support.project import CHECK, FIX, HANG, until
from support.tools import as_a_plain_user

pytestmark = pytest.mark.slow


@pytest.fixture
def project(project):
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    project.commit({"a/old": "1", "gone/file": "", "z/locked": "1"})
    return project


def everything(project):
    paths = (path for path in project.root.rglob("*") if ".git" not in path.parts)
    files = {path: path.is_file() and path.read_bytes() for path in paths}
    return files, project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")


def hook(project, name, script):
    project.write({f".git/hooks/{name}": f"#!/bin/sh\n{script}\n"})
    (project.root / ".git/hooks" / name).chmod(0o755)


@pytest.mark.parametrize("take", ["apply", "merge"])
@pytest.mark.parametrize("change", ["echo 2 > z/locked", "rm z/locked", "mkdir z/x; touch z/x/y"])
def test_an_unwritable_folder_changes_nothing(project, take, change):
    as_a_plain_user(project)
    project.run(f"{FIX}; echo 2 > a/old; mkdir b; touch b/new; rm -r gone; {change}").expect(0)
    project.write({"mine": "staged"})
    project.git("add", "mine")
    (project.root / "z").chmod(0o555)
    before = everything(project)
    said = project.loop(take).expect(1).err
    assert "Permission denied" in said
    assert f"{project.root}/z/" in said
    assert everything(project) == before
    project.loop("clean").expect(2)
    (project.root / "z").chmod(0o755)
    project.loop(take).expect(0)
    assert (project.read("answer"), (project.root / "gone").exists()) == ("42\n", False)


def with_a_filter(project, smudge):
    project.commit({".gitattributes": "z/* filter=odd\n"})
    project.run(f"{FIX}; echo 2 > z/locked").expect(0)
    for key, value in (("clean", "cat"), ("smudge", smudge), ("required", "true")):
        project.git("config", f"filter.odd.{key}", value)


@pytest.mark.parametrize("take", ["apply", "merge"])
def test_a_filter_that_fails_changes_nothing(project, take):
    with_a_filter(project, "false")
    before = everything(project)
    assert "filter" in project.loop(take).expect(7).err
    assert everything(project) == before


@pytest.mark.parametrize("take", ["apply", "merge"])
def test_nor_does_a_kill_during_a_slow_one(project, take):
    with_a_filter(
        project, 'echo 1 > "$NOTES/up"; until test -e "$NOTES/go"; do sleep 0.02; done; cat'
    )
    before, taking = everything(project), project.spawn(take)
    project.note("up")
    taking.kill()
    taking.wait()
    assert everything(project) == before
    (project.notes / "go").touch()
    project.loop(take).expect(0)
    assert project.read("z/locked") == "2\n"


@pytest.mark.parametrize("lock", ["index", "refs/heads/trunk"])
def test_a_lock_of_gits_undoes_a_merge(project, lock):
    project.run(f"{FIX}; rm -r gone").expect(0)
    before = everything(project)
    project.write({f".git/{lock}.lock": ""})
    assert project.loop("merge").code in (1, 7)
    assert everything(project) == before


def test_two_merges_at_once_take_turns(project):
    for name in ("one", "two"):
        project.run(f"touch {name}", "--name", name, check=f"test -e {name}").expect(0)
    wait = 'echo 1 > "$NOTES/up"; until test -e "$NOTES/go"; do sleep 0.02; done'
    hook(project, "pre-commit", wait)
    first = project.spawn("merge", "one")
    project.note("up")
    second = project.spawn("merge", "two")
    assert b"Waiting for another" in second.stdout.readline()
    (project.notes / "go").touch()
    for merging in (first, second):
        project.finish(merging).expect(0)
    assert {"one", "two"} <= set(project.files("HEAD"))
    assert project.git("status", "--porcelain") == ""


def commit_on_the_branch(project, files, *flags):
    project.git("switch", "-q", "loop/fix-it")
    project.write(files)
    project.git("add", "-A")
    project.git("commit", "-qm", "By hand", *flags)
    project.git("switch", "-q", "trunk")


@pytest.mark.parametrize("flags", [(), ("--squash",)])
def test_a_persons_commit_on_the_branch_is_checked_and_merged(project, flags):
    project.run(FIX, check=f"test ! -e veto && {{ {CHECK}; }}").expect(0)
    commit_on_the_branch(project, {"veto": ""})
    before = everything(project)
    assert "has new commits" in project.loop("merge", *flags).expect(1).err
    assert "loop merge fix-it" in project.loop("apply").expect(2).err
    assert everything(project) == before
    commit_on_the_branch(project, {"veto": None, "polish": ""})
    project.loop("merge", *flags).expect(0)
    assert {"polish", "answer"} <= set(project.files("HEAD"))
    project.loop("clean").expect(0)


def test_a_branch_that_was_rewritten_is_refused_with_the_way_on(project):
    project.run(FIX).expect(0)
    commit_on_the_branch(project, {"polish": ""}, "--amend")
    assert "git merge loop/fix-it" in project.loop("merge").expect(2).err


@pytest.mark.parametrize("name", ["pre-commit", "post-merge"])
def test_a_kill_ends_a_slow_hook(project, name):
    project.run(FIX).expect(0)
    hook(project, name, f'cd "$LOOP_HOME"/projects/*; echo 1 > "$NOTES/up"; {HANG}')
    merging = project.spawn("merge")
    project.note("up")
    assert project.strays()
    merging.kill()
    until(lambda: not project.strays(), "the hook to end")
    hook(project, name, "true")
    project.loop("merge").expect(0)
    assert (project.read("answer"), project.git("status", "--porcelain")) == ("42\n", "")


@pytest.mark.parametrize(
    ("take", "undo"),
    [
        ("apply", "git checkout ."),
        ("apply", "rm new"),
        ("apply", "git stash -u"),
        ("merge", "git reset --hard HEAD~1"),
        ("merge --squash", "git reset --hard HEAD~1"),
    ],
)
def test_clean_refuses_when_the_work_is_gone_again(project, take, undo):
    project.run(f"{FIX}; touch new").expect(0)
    project.loop(*take.split()).expect(0)
    project.sh(undo).expect(0)
    assert "--abandon" in project.loop("clean").expect(2).err


@pytest.mark.parametrize("take", ["apply", "merge --squash"])
def test_clean_sees_work_that_was_committed_and_changed_since(project, take):
    project.run(FIX).expect(0)
    project.loop(*take.split()).expect(0)
    project.commit()
    project.commit({"answer": "43\n"})
    project.git("switch", "-qc", "elsewhere", "HEAD~4" if "merge" in take else "HEAD~3")
    project.loop("clean").expect(0)


@pytest.mark.parametrize("take", ["apply", "merge"])
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGHUP])
def test_a_signal_among_the_renames_leaves_all_of_them(project, take, number):
    project.run(f"{FIX}; mkdir many; seq 2000 | sed 's|^|many/|' | xargs touch").expect(0)
    taking = project.spawn(take)
    until(lambda: (project.root / "many").exists() or taking.poll() is not None)
    with suppress(ProcessLookupError):
        os.killpg(taking.pid, number)
    project.finish(taking)  # its pipes stay open until the renames are done
    assert len(list((project.root / "many").iterdir())) == 2000
    status = project.git("status", "--porcelain").split()
    assert status == (["M", "answer", "??", "many/"] if take == "apply" else [])


def test_a_hook_finds_its_helpers_in_the_git_folder(project):
    project.run(FIX).expect(0)
    project.write({".git/hooks/lib.sh": 'echo 1 > "$NOTES/helped"'})
    hook(project, "pre-commit", '. "$(git rev-parse --git-common-dir)/hooks/lib.sh"')
    project.loop("merge").expect(0)
    assert (project.note("helped"), (project.root / ".git/hooks/lib.sh").exists()) == ("1", True)
