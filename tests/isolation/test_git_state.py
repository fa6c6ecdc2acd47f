"""The person's stash, hooks, config and refs are out of a run's reach."""

import pytest

from support.programs import ambient, newest_git
from support.project import CHECK, FIX, by_attempt
from support.tools import IDENTITY, offer, results

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("either_way")]


def git_state(project):
    files = (project.root / ".git").rglob("*")
    mine = (f for f in files if f.is_file() and not {"objects", "loop", "loopwright"} & {*f.parts})
    return {file: file.read_bytes() for file in mine}


def test_a_builders_stash_is_its_own(project):
    project.write({"diary": "private"})
    project.git("stash", "-u")
    stash = f"git {IDENTITY} stash"
    agent = f"{stash}; {stash} pop; {FIX}; {stash} && grep -q 0 answer && {stash} pop"
    run = project.run(agent).expect(0)
    assert (project.files(run.json["head"]), len(run.attempts)) == (["answer"], 1)
    assert len(project.git("stash", "list").splitlines()) == 1


@pytest.mark.parametrize("hooks", [".git/hooks", "../home/hooks"])
def test_a_set_up_that_installs_hooks_and_config_leaves_the_persons(project, hooks):
    project.write({f"{hooks}/pre-commit": "#!/bin/sh\n"})
    if "home" in hooks:
        project.git("config", "--global", "core.hooksPath", "~/hooks")
    install = 'echo exit 1 > "$(git rev-parse --git-path hooks)/pre-commit"'
    project.commit({"setup.sh": f"set -e; {install}; git config a.b c; git tag made"})
    project.commit({"loop.toml": 'setup = "sh setup.sh"'})
    before = git_state(project)
    check = f"git config a.b && git tag once && git rev-parse made && {CHECK}"
    project.run(by_attempt("echo 1 > answer", FIX), "--yes", check=check).expect(0)
    assert git_state(project) == before
    assert project.read(f"{hooks}/pre-commit") == "#!/bin/sh\n"


def test_a_builders_branches_and_gc_leave_the_project_alone(project):
    project.git("branch", "release")
    before = git_state(project)
    agent = f"git branch -D release && git switch -qc mine && git gc -q --prune=now && {FIX}"
    project.run(agent).expect(0)
    assert git_state(project) == before
    assert "missing" not in project.git("fsck", "--no-dangling")


def test_a_check_sees_the_projects_history_refs_and_config(project):
    project.git("tag", "-am", "One", "v1")
    project.git("remote", "add", "origin", "https://example.com/a b.git")
    project.git("update-ref", "refs/remotes/origin/trunk", "HEAD")
    project.git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    project.write({"../home/work": '[user]\nname = "A \\"B\\""\n', ".git/info/exclude": "mine\n"})
    project.git("config", "--global", f"includeIf.gitdir:{project.root}/.path", "~/work")
    asked = "git describe --abbrev=0; git rev-parse --abbrev-ref origin/HEAD; git config user.name"
    check = f'({asked}; git remote get-url origin; git check-ignore mine) > "$NOTES/$$"; {CHECK}'
    project.run(FIX, check=check.replace("$$", "seen")).expect(0)
    seen = ["v1", "origin/trunk", 'A "B"', "https://example.com/a b.git", "mine"]
    assert project.note("seen").splitlines() == seen


def test_the_persons_gc_during_an_attempt_loses_nothing(project):
    wait = 'echo 1 > "$NOTES/up"; until test -e "$NOTES/go"; do sleep 0.02; done'
    agent = f"{FIX}; git {IDENTITY} commit -qam mine; {wait}; git log --stat && git fsck"
    running = project.spawn(*project.run_args(agent))
    project.note("up")
    project.git("gc", "-q", "--prune=now")
    (project.notes / "go").touch()
    assert len(project.finish(running).expect(0).attempts) == 1


def test_a_partial_clone(project, tmp_path):
    project.commit({"big": "old"})
    project.commit({"big": "new"})
    project.git("config", "uploadpack.allowFilter", "true")
    project.git("clone", "-q", "--filter=blob:none", project.root.as_uri(), tmp_path / "clone")
    check = f"git show HEAD~1:answer && git cat-file -p origin/trunk~1:big && {CHECK}"
    project.run(FIX, check=check, cwd=tmp_path / "clone").expect(0)


def test_lfs_files_are_read_added_and_delivered(project):
    offer(project, "git-lfs")
    project.git("lfs", "install", "--local", "--skip-repo")
    project.commit({".gitattributes": "*.bin filter=lfs -text\n", "old.bin": "old"})
    inside = f"echo new > new.bin && git add new.bin && git {IDENTITY} commit -qm mine"
    agent = f"set -e; {inside}; rm old.bin; git checkout old.bin; grep old old.bin; {FIX}"
    run = project.run(agent, check=f"grep -x old old.bin && grep -x new new.bin && {CHECK}")
    assert len(run.expect(0).attempts) == 1
    assert project.git("show", f"{run.json['head']}:new.bin").startswith("version https://")
    project.loop("merge").expect(0)
    assert (project.read("new.bin"), project.git("status", "-s")) == ("new\n", "")


def test_the_newest_git_commits_without_an_error(project):
    project.offer("git", newest_git())
    project.git("pack-refs", "--all")
    project.run(f'{FIX}; git {IDENTITY} commit -qam mine > "$NOTES/said" 2>&1').expect(0)
    assert (project.notes / "said").read_text() == ""
    project.loop("merge").expect(0)


def test_a_repository_that_keeps_its_refs_in_a_reftable(folder):
    folder.offer("git", newest_git())
    folder.git("init", "-q", "--ref-format=reftable", "--initial-branch=trunk")
    folder.commit({"answer": "0\n"})
    folder.run(f"{FIX}; git {IDENTITY} commit -qam mine", check=f"git log trunk && {CHECK}").expect(
        0
    )
    folder.loop("apply").expect(0)


def test_loop_finds_the_project_from_inside_a_worktree(project):
    project.run("echo 1 > answer", "--attempts", "1").expect(6)
    assert project.loop("status", "--json", cwd=project.worktree()).json["run"] == "fix-it"


def test_a_write_into_the_checkout_is_denied_or_else_named_and_left(project):
    ambient("bwrap")
    project.commit({".gitignore": ".env\ndata\n", "kept": "1", "gone": ""})
    project.write({".env": "A=1", "untouched": "", "data/db": "", "data/other": ""})
    writes = "echo 2 | tee kept data/db; rm gone; mkdir new; touch new/file; echo B=2 >> .env"
    run = project.run(f"(cd {project.root}; {writes}); {FIX}").expect(0)
    written = run.attempts[0]["checkoutWrites"]
    if project.env["LOOP_SANDBOX"] == "off":
        assert written == [".env", "data/db", "gone", "kept", "new/file"]
        assert ", ".join(written) in run.err
        assert project.read("kept") == "2\n"
    else:
        assert (written, project.read("kept"), results(run)) == ([], "1", ["fail", "pass"])


def test_a_filter_that_keeps_its_script_in_the_git_folder_works_in_a_worktree(project):
    project.write({".git/crypt/clean": "cat"})
    script = 'sh "$(git rev-parse --git-common-dir)"/crypt/clean'
    for key, value in (("clean", script), ("smudge", script), ("required", "true")):
        project.git("config", f"filter.secret.{key}", value)
    project.commit({".gitattributes": "answer filter=secret\n"})
    project.run(f"{FIX}; git add answer", check=f"touch answer; git diff && {CHECK}").expect(0)
