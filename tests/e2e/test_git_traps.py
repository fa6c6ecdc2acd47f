"""What goes wrong when a program drives git, each through the whole of `loop`."""

import os
import shutil

import pytest

from support.project import CHECK, FIX, by_attempt

# These traps are for `loop` to get out of by itself.
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("unconfined")]

HOOKS = """
    pre-commit prepare-commit-msg post-commit post-checkout post-index-change reference-transaction
"""


def test_variables_from_a_hook_do_not_redirect_git(project, tmp_path):
    project.git("init", "-q", str(tmp_path / "other"))
    leaked = {"GIT_DIR": str(tmp_path / "other/.git"), "GIT_INDEX_FILE": str(tmp_path / "index")}
    clean = 'test -z "$GIT_DIR$GIT_INDEX_FILE"'
    project.run(f"{clean} && {FIX}", check=f"{clean} && {CHECK}", env=leaked).expect(0)
    assert project.git("for-each-ref", cwd=tmp_path / "other") == ""
    assert not (tmp_path / "index").exists()


def test_the_users_hooks_never_run(project):
    for hook in HOOKS.split():
        project.write({f".git/hooks/{hook}": '#!/bin/sh\ntouch "$NOTES/hook"; exit 1\n'})
        (project.root / ".git/hooks" / hook).chmod(0o755)
    project.run(FIX).expect(0)
    for command in ("apply", "clean"):
        project.loop(command).expect(0)
    assert not (project.notes / "hook").exists()


def test_a_missing_required_filter_is_explained_and_the_run_resumes_once_it_is_mended(project):
    project.commit({".gitattributes": "answer filter=lfs\n"})
    for key, value in [("required", "true"), ("smudge", "false"), ("clean", "cat")]:
        project.git("config", f"filter.lfs.{key}", value)
    assert "filter" in project.run(FIX).expect(7).err
    project.git("config", "filter.lfs.smudge", "cat")
    project.loop("resume").expect(0)


def test_a_new_repository_gets_no_template_hooks(folder):
    folder.write(
        {"../home/.gitconfig": "[init]\ntemplateDir = ~/t", "../home/t/hooks/pre-commit": ""}
    )
    folder.run(FIX).expect(0)
    assert not (folder.root / ".git/hooks/pre-commit").exists()


def test_an_unborn_head_stays_unborn(repo):
    assert repo.files(repo.run(FIX).expect(0).json["head"]) == ["answer"]
    assert repo.git("branch", "--format=%(refname:short)") == "loop/fix-it"


def test_no_identity_and_forced_signing_stop_nothing_and_config_is_not_written(project):
    project.git("config", "commit.gpgsign", "true")
    project.git("config", "gpg.program", "false")
    config = project.read(".git/config")
    project.run(FIX).expect(0)
    assert project.read(".git/config") == config


def test_the_landed_commit_is_the_users(project):
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    project.run(FIX).expect(0)
    assert project.git("log", "-1", "--format=%an: %s", "loop/fix-it") == "Tester: fix it"


def test_odd_file_names_arrive_as_they_are(project):
    names = ["é ü.txt", "x[1].py", "HEAD", "-rf", ":(top)a", "new\nline", os.fsdecode(b"\xff")]
    project.write({f"../notes/odd/{name}": "" for name in names})
    project.commit({".gitignore": "x1.py\n"})
    run = project.run(f'{FIX}; touch x1.py; cp -R "$NOTES/odd/." .').expect(0)
    assert set(project.files(run.json["head"])) == {*names, "answer", ".gitignore"}
    for command in ("report", "diff", "apply"):
        assert project.loop(command, "--json").expect(0).json
    assert all((project.root / name).exists() for name in names)


def test_the_users_display_settings_change_nothing(project):
    settings = {"diff.external": "false", "color.ui": "always", "diff.noprefix": "true"}
    for key, value in (
        settings | {"status.showUntrackedFiles": "no", "core.pager": "false"}
    ).items():
        project.git("config", key, value)
    project.run(f"{FIX}; echo hi > new").expect(0)
    assert "+++ b/new\n@@ -0,0 +1 @@\n+hi\n" in project.loop("diff").out


def test_a_rename_does_not_hide_the_old_path(project):
    project.commit({"tests/t": "a test\n" * 20, "src/a": ""})
    run = project.run("test -e src/t || mv tests/t src/t", "--owns", "src", check="true").expect(6)
    assert "outside src: tests/t" in run.gate["detail"]


def test_assume_unchanged_edits_and_tracked_ignored_files_are_in_the_base(project):
    project.commit({"kept.log": "", "hidden": "old"})
    project.commit({".gitignore": "*.log\n"})
    project.git("update-index", "--assume-unchanged", "hidden")
    project.write({"hidden": "new"})
    project.run(FIX, check=f"{CHECK} && test -e kept.log && grep new hidden").expect(0)


def test_a_sparse_checkout_loses_no_file(project):
    project.commit({"in/a": "", "out/b": ""})
    project.git("sparse-checkout", "set", "in")
    run = project.run(FIX, check=f"{CHECK} && test -e out/b").expect(0)
    assert project.files(run.json["head"]) == ["answer", "in/a", "out/b"]
    project.loop("apply").expect(0)
    assert not (project.root / "out").exists()


def test_line_ending_conversion_is_kept_and_never_aborts(project):
    project.commit({"text": "a\nb\n"})
    project.git("config", "core.autocrlf", "true")
    project.git("config", "core.safecrlf", "true")
    project.run(f"{FIX}; echo lf > new", check="grep 42 answer").expect(0)
    assert project.loop("apply", "--json").expect(0).json["applied"] == ["answer", "new"]
    assert (project.root / "new").read_bytes() == b"lf\r\n"


def test_submodules_come_from_set_up_and_block_no_removal(project, tmp_path):
    library = tmp_path / "library"
    project.git("clone", "-q", ".", str(library))
    allow = ["-c", "protocol.file.allow=always"]
    project.git(*allow, "submodule", "add", "-q", str(library), "lib")
    project.commit()
    project.git("config", "submodule.recurse", "true")
    project.git("submodule", "deinit", "-q", "lib")
    assert "lacks the submodules lib" in project.loop("doctor").out
    project.write({"loop.toml": f'setup = "git {" ".join(allow)} submodule update --init"'})
    agent = by_attempt(f"{FIX}; touch lib/new", "grep -q 'lib is a submodule' && rm lib/new")
    project.run(agent, "--yes", check=f"test -e lib/answer && {CHECK}").expect(0)
    assert project.worktrees() == []
    assert list((project.root / "lib").iterdir()) == []


def test_a_nested_repository_fails_the_attempt_with_the_reason(project):
    first = f"{FIX}; git init -q app; touch app/index.js"
    run = project.run(by_attempt(first, "grep -q 'Delete app/.git' && rm -rf app/.git")).expect(0)
    assert run.attempts[0]["ending"] == "failed"
    assert "app/index.js" in project.files(run.json["head"])


def test_a_branch_that_the_user_has_checked_out_is_not_moved_under_them(project):
    project.run(FIX, "--dry-run").expect(0)
    project.git("checkout", "-q", "loop/fix-it")
    assert "checked out" in project.loop("resume").expect(7).err
    assert project.git("status", "--porcelain") == ""
    project.git("checkout", "-q", "trunk")
    assert len(project.loop("resume", "--json").expect(0).attempts) == 1


def test_a_persons_commit_on_the_branch_is_not_overwritten(project):
    project.run(FIX, "--dry-run").expect(0)
    theirs = project.commit({"mine": ""})
    project.git("branch", "-f", "loop/fix-it", theirs)
    assert "has moved" in project.loop("resume").expect(7).err
    project.git("branch", "-m", "loop/fix-it", "saved")
    project.loop("resume").expect(0)


def test_a_new_ignored_file_survives_the_worktree(project):
    project.commit({".gitignore": ".env\n"})
    said = project.run(f"{FIX}; echo KEY=1 > .env").expect(0).err
    left = said.partition("the builder made are in ")[2].splitlines()[0]
    assert project.sh(f"cat {left}/*/.env").out == "KEY=1\n"


def test_changes_to_shared_config_and_refs_are_reported_and_the_stash_is_left_alone(project):
    project.write({"answer": "1"})
    project.git("stash")
    project.git("branch", "release")
    meddling = f"cd {project.root}; git config alias.x status; git branch -D release"
    said = project.run(f"{FIX}; {meddling}").expect(0).err
    assert "config alias.x, refs/heads/release" in said
    assert len(project.git("stash", "list").splitlines()) == 1


def test_the_users_stale_worktree_is_not_pruned(project, tmp_path):
    project.git("worktree", "add", "-q", "--detach", str(tmp_path / "on-a-usb-stick"))
    shutil.rmtree(tmp_path / "on-a-usb-stick")
    project.run(FIX).expect(0)
    project.loop("clean", "--abandon").expect(0)
    assert project.worktrees() == [tmp_path / "on-a-usb-stick"]


@pytest.mark.parametrize(
    ("branch", "ours"), [("loop", "loop-fix-it"), ("loop/fix-it/x", "loop/fix-it-2")]
)
def test_a_branch_in_the_way_is_avoided(project, branch, ours):
    project.git("branch", branch)
    assert project.run(FIX).expect(0).json["branch"] == ours


def test_all_checkouts_of_a_repository_share_its_runs(project, tmp_path):
    project.git("worktree", "add", "-q", "--detach", str(tmp_path / "linked"))
    project.run(FIX, cwd=tmp_path / "linked").expect(0)
    for place in (project.root, project.root / ".git/refs"):
        assert project.loop("status", "--json", cwd=place).json["status"] == "passed"
    project.git("clone", "-q", ".", str(tmp_path / "clone/shop"))
    assert project.loop("runs", "--json", cwd=tmp_path / "clone/shop").json == []


def test_an_unfinished_merge_is_refused_with_the_reason(project):
    project.git("checkout", "-qb", "side")
    project.commit({"answer": "1"})
    project.git("checkout", "-q", "trunk")
    project.commit({"answer": "2"})
    project.sh("git -c user.name=T -c user.email=t@example.com merge side").expect(1)
    assert "middle of a merge" in project.run(FIX).expect(2).err
    project.run(FIX, "--from", "trunk").expect(0)


def test_intent_to_add_and_the_users_index_lock(project):
    project.write({"planned": "text"})
    project.git("add", "-N", "planned")
    project.write({".git/index.lock": ""})
    project.run(FIX, check=f"{CHECK} && grep text planned").expect(0)
    project.loop("apply").expect(0)
    assert (project.root / ".git/index.lock").exists()


def test_more_paths_than_a_command_line_holds(project):
    many = "mkdir d; seq 1 3000 | sed \"s|^|d/$(printf '%0200d' 0)|\" | xargs touch"
    assert len(project.files(project.run(f"{FIX}; {many}").expect(0).json["head"])) == 3001


def test_a_shallow_detached_clone(project, tmp_path):
    project.commit()
    clone = tmp_path / "clone"
    project.git("clone", "-q", "--depth=1", f"file://{project.root}", str(clone))
    project.git("checkout", "-q", "--detach", cwd=clone)
    project.run(FIX, cwd=clone).expect(0)
    assert "shallow" in project.loop("doctor", cwd=clone).out
    project.loop("apply", cwd=clone).expect(0)


def test_snapshots_survive_garbage_collection(project):
    project.write({"wip": ""})
    commits = [
        a["commit"] for a in project.run("echo $LOOP_ATTEMPT > answer", "--attempts", "2").attempts
    ]
    project.git("gc", "-q", "--prune=now")
    assert [project.git("show", f"{commit}:answer") for commit in commits] == ["1", "2"]


def test_a_snapshot_is_synced_although_git_would_not(project):
    (traces := project.notes / "traces").mkdir()
    project.git("config", "--global", "trace2.eventTarget", traces)
    project.run(FIX).expect(0)
    for command in ("add", "write-tree", "commit-tree", "update-ref"):
        calls = (text for f in traces.iterdir() if f'"name":"{command}"' in (text := f.read_text()))
        assert any("hardware-flush" in text for text in calls), command
