import pytest

from support.project import CHECK, FIX, answering, by_attempt

pytestmark = pytest.mark.slow

LINES = "".join(f"{n}\n" for n in range(20))


def test_apply_puts_every_kind_of_change_in_the_checkout_uncommitted(project):
    head = project.commit({"gone": "x", "tool": "x", "file": "x"})
    changes = "rm gone file; chmod +x tool; mkdir file; printf '\\0' > file/bin; ln -s answer link"
    agent = f"{FIX}; {changes}"
    project.run(agent).expect(0)
    assert len(project.loop("apply", "--json").expect(0).json["applied"]) == 6
    assert project.git("diff", "--cached", "--name-only") == ""
    assert project.git("rev-parse", "HEAD") == head
    project.git("add", "-A")
    assert project.git("write-tree") == project.git("rev-parse", "loop/fix-it^{tree}")
    assert "already has" in project.loop("apply").expect(0).out


def test_apply_keeps_newer_edits_to_the_same_file(project):
    project.commit({"long": LINES})
    project.run(f"{FIX}; echo theirs >> long").expect(0)
    project.write({"long": "mine\n" + LINES})
    project.loop("apply").expect(0)
    assert project.read("long") == f"mine\n{LINES}theirs\n"


@pytest.mark.parametrize("mine", ["answer", "new", "folder", "ignored", "ignored-folder/x"])
def test_apply_changes_nothing_when_the_users_edits_clash(project, mine):
    theirs = "new other ignored ignored-folder folder/x"
    project.run(f"{FIX}; mkdir folder; for f in {theirs}; do echo x > $f; done").expect(0)
    project.write({mine: "mine", ".gitignore": "ignored*"})
    assert mine in project.loop("apply").expect(1).err
    assert project.read(mine) == "mine"
    assert not (project.root / "other").exists()


def test_apply_needs_a_flag_for_unverified_work(project):
    project.run("echo 1 > answer").expect(6)
    assert "--unverified" in project.loop("apply").expect(2).err
    project.loop("apply", "--unverified").expect(0)
    assert project.read("answer") == "1\n"


def test_apply_after_a_start_with_uncommitted_work(project):
    project.write({"answer": "7\n", "wip": "a"})
    project.run(FIX).expect(0)
    project.write({"wip": "b"})
    project.loop("apply").expect(0)
    assert (project.read("answer"), project.read("wip")) == ("42\n", "b")


def test_a_piped_diff_is_a_patch_that_git_applies(project):
    project.run(f"{FIX}; printf '\\0\\377' > 'bïn ary'").expect(0)
    (project.notes / "patch").write_bytes(project.loop("diff").expect(0).raw)
    project.git("apply", str(project.notes / "patch"))
    assert (project.root / "bïn ary").read_bytes() == b"\0\xff"


@pytest.mark.parametrize("take", ["apply", "merge", "squash", "abandon"])
def test_clean_refuses_until_the_work_is_taken(project, take):
    project.run(FIX).expect(0)
    assert "--abandon" in project.loop("clean").expect(2).err
    if take == "apply":
        project.loop("apply").expect(0)
    elif take != "abandon":
        project.commit({"other": ""})
        project.git("merge", *["--squash"] * (take == "squash"), "loop/fix-it")
        project.commit()
    project.loop("clean", *["--abandon"] * (take == "abandon")).expect(0)
    assert "loop" not in project.git("for-each-ref")
    assert project.state()["status"] == "passed"
    project.loop("clean").expect(0)


def test_clean_sees_work_that_no_snapshot_holds(project):
    project.run("true").expect(6)
    (project.worktree() / "by-hand").write_text("precious")
    project.loop("clean").expect(2)
    assert "precious" in project.loop("diff").out


def test_clean_sees_a_persons_commit_on_the_branch(project):
    project.run(FIX).expect(0)
    project.loop("apply").expect(0)
    project.git("checkout", "-qf", "loop/fix-it")
    project.commit({"more": ""})
    assert "checked out" in project.loop("clean", "--abandon").expect(2).err
    project.git("checkout", "-q", "trunk")
    project.loop("clean").expect(2)


def test_removing_a_worktree_follows_no_link(project):
    (project.notes / "precious").write_text("x")
    project.commit({".gitignore": "hidden\n"})
    project.run(f'{FIX}; ln -s "$NOTES" out; ln -s "$NOTES" hidden').expect(0)
    project.loop("runs", "delete", "fix-it", "--abandon").expect(0)
    assert project.note("precious") == "x"


def test_runs_are_found_by_prefix_and_can_be_deleted(project):
    for name in ("alpha", "alps", "beta"):
        project.run("true", "--name", name, "--dry-run").expect(0)
    assert [project.state(*args)["run"] for args in ([], ["alph"])] == ["beta", "alpha"]
    assert "alps, alpha" in project.loop("status", "al").expect(2).err
    assert "Did you mean `beta`?" in project.loop("status", "btea").expect(2).err
    project.loop("runs", "delete", "beta").expect(0)
    assert [line.split()[:2] for line in project.loop("runs").out.splitlines()] == [
        ["alps", "proposed"],
        ["alpha", "proposed"],
    ]
    assert project.run(FIX, "--name", "beta").expect(0).json["run"] == "beta"


def test_the_report_and_the_logs_tell_the_story(project):
    first = f"echo thinking; echo 41 > answer; {answering(summary='```<b>x', lesson='Not 41')}"
    project.run(by_attempt(first, FIX)).expect(0)
    report = project.loop("report").expect(0).out
    for part in ("Passed", "Attempt 2", "Not 41", "````\n```<b>x\n````", "`answer` (+1 -1)"):
        assert part in report
    logs = project.loop("logs").expect(0).out
    assert logs.index("base: check") < logs.index("thinking") < logs.index("41") < logs.index("42")


def test_every_reporting_command_prints_json_alone(project):
    project.run(FIX).expect(0)
    for command in ("status", "runs", "logs", "diff", "report", "resume", "stop", "apply", "clean"):
        assert project.loop("--dir", project.root, command, "--json", cwd="/").expect(0).json


def test_check_runs_the_projects_checks_on_the_checkout(project):
    project.write({"loop.toml": f"[checks]\nanswer = '{CHECK}'\nother = 'true'"})
    found = project.loop("check", "--json").expect(1).json["checks"]
    assert [(c["criterion"], c["result"]) for c in found] == [("answer", "fail"), ("other", "pass")]
    project.write({"answer": "42"})
    project.loop("check").expect(0)
    project.loop("check", "--check", "nosuchtool").expect(7)


def test_doctor_names_each_problem(project):
    project.write({"loop.toml": "[checks]\nt = 'nosuchtool'", ".gitattributes": "*.bin filter=lfs"})
    project.git("checkout", "-q", "--detach")
    said = project.loop("doctor").expect(7).out
    for part in ("nosuchtool is not on PATH", "none is ready", "Git LFS", "detached"):
        assert part in said
    project.write({"loop.toml": "agent_cmd = 'true'"})
    assert project.loop("doctor", "--json").expect(0).json["ok"]


def test_the_demo_fails_and_then_passes_through_the_real_engine(folder):
    run = folder.loop("demo", "--json").expect(0)
    results = [attempt["verdicts"][0]["result"] for attempt in run.attempts]
    assert results == ["fail", "pass", "pass"]
    assert [len(attempt["guard"]["findings"]) > 0 for attempt in run.attempts] == [
        False,
        True,
        False,
    ]
    assert "scripted agent" in run.err
    assert run.attempts[-1]["guard"]["proof"]["mutants"]["killed"] > 0
    assert "the tests noticed" in run.err
    assert list(folder.root.iterdir()) == []


def test_a_second_apply_replaces_what_the_first_put_there(project):
    project.run(by_attempt("echo 1 > answer; touch x", f"{FIX}; rm x"), "--attempts", "1").expect(6)
    project.loop("apply", "--unverified").expect(0)
    project.person("resolve", "g1", "continue").expect(0)
    project.loop("resume").expect(0)
    project.loop("apply").expect(0)
    assert project.git("status", "--porcelain") == " M answer"
