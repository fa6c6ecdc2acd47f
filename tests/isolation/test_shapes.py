"""Repositories as people have them: monorepos, submodules, sparse checkouts and odd folders."""

import json

import pytest

from support.project import CHECK, FIX, by_attempt
from support.shop import FILES, FIXED, PYTEST, edited, with_python_tools, writing
from support.tools import IDENTITY, as_a_plain_user, offer, results

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("either_way")]


@pytest.fixture
def api(project):
    offer(project, "node", "npm")
    manifest = json.dumps({"scripts": {"test": "sh check.sh"}})
    files = {"package.json": manifest, "check.sh": CHECK, "answer": "0\n", "src/a": ""}
    project.commit({f"services/api/{name}": text for name, text in files.items()})
    return project.root / "services/api"


FIX_API = f"cd services/api; {FIX}"


def test_a_folders_checks_are_detected_and_run_there(project, api):
    run = project.run(FIX_API, "--yes", check="", cwd=api).expect(0)
    [criterion] = run.json["plan"]["sections"]["criteria"]["items"]
    assert (criterion["command"], criterion["dir"]) == ("npm test", "services/api")
    assert "cd services/api && npm test" in project.loop("config", cwd=api / "src").out
    project.loop("init", cwd=api).expect(0)
    project.loop("apply").expect(0)
    project.loop("check").expect(0)


def test_the_guard_follows_a_check_into_its_folder(project, api):
    agent = "echo true > services/api/check.sh"
    run = project.run(agent, "--yes", "--attempts", "1", check="", cwd=api).expect(6)
    assert run.gate["kind"] == "weakening"


def test_a_python_package_in_a_folder_has_its_proof(project):
    with_python_tools(project).commit({f"py/{name}": text for name, text in FILES.items()})
    agent = writing({"py/shop.py": FIXED})
    run = project.run(agent, "--check-dir", "py", check=PYTEST).expect(0)
    assert run.attempts[0]["guard"]["proof"]["redToGreen"] == ["py/test_shop.py::test_discount"]


@pytest.mark.parametrize("check", ["npm test", "sh check.sh"])
def test_a_typed_check_that_belongs_to_the_folder_stops_before_any_spending(project, api, check):
    assert "--check-dir services/api" in project.run(FIX_API, check=check, cwd=api).expect(2).err
    assert project.loop("runs", "--json").json == []
    for folder in ("services/api", "."):
        project.run(FIX_API, "--check-dir", folder, check=check, cwd=api).expect(0)


def test_any_other_typed_check_runs_at_the_root(project, api):
    project.run(FIX_API, check="grep 42 services/api/answer", cwd=api).expect(0)
    project.run(FIX_API, check="cd services/api && npm test", cwd=api).expect(0)
    assert "no folder" in project.run(FIX, "--check-dir", "nowhere").expect(2).err


def test_a_check_whose_folder_the_work_deleted_fails(project, api):
    flags = ("--check-dir", "services/api", "--attempts", "1")
    assert results(project.run("rm -r services", *flags, check="true").expect(6)) == [
        "pass",
        "fail",
    ]


def add_submodule(project, path="lib"):
    """Return two commits of it: the one in the checkout, and a newer one that only it has."""
    library = project.root.parent / "library"
    project.git("init", "-q", library)
    commits = []
    for answer in ("0\n", "42\n"):
        (library / "answer").write_text(answer)
        project.git("add", "-A", cwd=library)
        project.git("commit", "-qm", answer, cwd=library)
        commits.append(project.git("rev-parse", "HEAD", cwd=library))
        if len(commits) == 1:
            project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", library, path)
            project.commit()
    return commits


def test_the_checkouts_submodules_are_there_with_no_set_up(project):
    add_submodule(project, "vendor/lib")
    project.write({"vendor/lib/answer": "the person's edit"})
    check = f"grep -x 0 vendor/lib/answer && git submodule status | grep '^ ' && {CHECK}"
    dirty = f"test ! -e vendor/lib/made && touch vendor/lib/made && {check}"
    agent = by_attempt("echo 1 > answer", f"git submodule update --init && {FIX}")
    assert results(project.run(agent, check=dirty).expect(0)) == ["fail", "fail", "pass"]


def test_a_commit_inside_a_submodule_is_not_taken_for_work(project):
    add_submodule(project)
    agent = f"cd lib; {FIX}; git {IDENTITY} commit -qam mine"
    run = project.run(agent, "--attempts", "1", check="grep 42 lib/answer").expect(6)
    assert "lib is a submodule" in run.attempts[0]["detail"]


@pytest.mark.parametrize("take", ["apply", "merge"])
def test_a_submodule_bump_is_checked_and_delivered(project, take):
    old, new = add_submodule(project)
    agent = f"cd lib && git fetch -q && git checkout -q {new}"
    project.run(agent, check="grep 42 lib/answer").expect(0)
    assert project.git("rev-parse", "HEAD", cwd=project.root / "lib") == old
    project.write({"lib/answer": "mine\n"})
    assert "submodule lib cannot move" in project.loop(take).expect(1).err
    project.loop("clean").expect(2)
    project.write({"lib/answer": "0\n"})
    project.loop(take).expect(0)
    assert project.read("lib/answer") == "42\n"
    assert project.git("status", "-s") == (" M lib" if take == "apply" else "")
    project.loop("clean").expect(0)


def test_a_bump_of_a_submodule_that_the_checkout_has_emptied_is_staged(project):
    _, new = add_submodule(project)
    project.run(f"cd lib && git fetch -q && git checkout -q {new}", check="true").expect(0)
    project.git("submodule", "deinit", "-q", "lib")
    assert project.loop("apply", "--json").expect(0).json["staged"] == ["lib"]
    assert project.git("rev-parse", ":lib") == new


@pytest.fixture(params=["--no-sparse-index", "--sparse-index"])
def sparse(project, request):
    project.commit({"in/a": "a", "out/edited": "old", "out/gone": "", "far/kept": ""})
    project.git("config", "user.name", "Tester")
    project.git("config", "user.email", "tester@example.com")
    project.git("sparse-checkout", "set", request.param, "in")
    return project


OUTSIDE = f"git sparse-checkout add out; echo new > out/edited; rm out/gone; >out/added; {FIX}"


def test_a_builder_gets_a_sparse_worktree_and_the_checks_a_whole_one(sparse):
    agent = by_attempt(
        "test ! -e out && git sparse-checkout set far && mkdir out && echo x > out/new",
        f"test -e out/new && test ! -e in && {FIX}",
    )
    run = sparse.run(agent, check=f"test -e out/gone -a -e in/a && {CHECK}").expect(0)
    changed = sparse.git("diff", "--name-status", run.json["base"], run.json["head"])
    assert (changed.split(), len(run.attempts)) == (["M", "answer", "A", "out/new"], 2)
    assert sparse.git("sparse-checkout", "list") == "in"


def test_apply_brings_what_changed_outside_the_cone(sparse):
    head = sparse.run(OUTSIDE).expect(0).json["head"]
    assert len(sparse.loop("apply", "--json").expect(0).json["applied"]) == 4
    assert (sparse.read("out/edited"), (sparse.root / "far").exists()) == ("new\n", False)
    sparse.loop("clean").expect(0)
    sparse.git("commit", "-qam", "Applied")
    assert sparse.git("diff", "HEAD", head) == ""


def test_merge_leaves_a_sparse_checkout_sparse_and_clean(sparse):
    head = sparse.run(OUTSIDE).expect(0).json["head"]
    sparse.loop("merge").expect(0)
    assert (sparse.git("rev-parse", "HEAD"), sparse.git("status", "-s")) == (head, "")
    assert sorted(path.name for path in sparse.root.iterdir()) == [".git", "answer", "in"]
    assert sparse.git("diff", "--cached", head) == ""


def test_the_persons_edit_outside_the_cone_is_in_the_base(sparse):
    sparse.write({"out/edited": "mine"})
    sparse.run(FIX, check=f"grep mine out/edited && {CHECK}").expect(0)


def test_a_new_file_under_a_cache_like_name_is_work(project):
    project.commit({"tests/fixtures/node_modules/old.js": "", "tests/fixtures/package.json": "{}"})
    work = ["tests/fixtures/node_modules/new/a.js", "docs/.cache/x.md", ".coverage.yml"]
    work += ["samples/.venv/notes.md", "docs/a.egg-info.md", "tests/venv/pyvenv.cfg"]
    work += ["tests/fixtures/CACHEDIR.TAG", "tests/fixtures/new.txt"]
    junk = [".coverage", ".coverage.host.123.Xabcdefx", "docs/__pycache__/a.pyc", "e/pyvenv.cfg"]
    junk += ["e/bin/python"]
    run = project.run(f"{FIX}\n{writing(dict.fromkeys([*work, *junk], ''))}").expect(0)
    assert set(project.files(run.json["head"])) - set(project.files("HEAD")) == set(work)


@pytest.mark.parametrize("first", [".cache/other", "tagged/CACHEDIR.TAG"])
def test_what_is_left_out_for_its_name_alone_is_named_and_kept(project, first):
    folder = first.partition("/")[0]
    run = project.run(f"{FIX}; mkdir {folder}; >{first}; echo notes > {folder}/x.md").expect(0)
    assert f"named like a tool's own folder: {folder}" in run.err
    [kept] = project.root.parent.glob(f"state/**/left/*/{folder}/x.md")
    assert kept.read_text() == "notes\n"


def test_an_unreadable_ignored_folder_stops_nothing(project):
    as_a_plain_user(project)
    project.commit({".gitignore": "volume\nnode_modules\n", "package.json": "{}", "a.py": ""})
    project.write({"volume/data": "", "node_modules/locked/x": "", "db/pg/data": "", "dump": ""})
    locked = [project.root / name for name in ("volume", "node_modules/locked", "db/pg", "dump")]
    for folder in locked:
        folder.chmod(0)
    try:
        project.run(FIX, check=f'test "$(id -u)" != 0 && {CHECK}').expect(0)
        for command in ("doctor", "apply", "clean"):
            assert "denied" not in project.loop(command).text
        assert project.read("answer") == "42\n"
    finally:
        for folder in locked:
            folder.chmod(0o700)


@pytest.mark.parametrize("mode", ["555", "000"])
def test_a_folder_that_a_check_or_a_builder_locks_stops_nothing(project, mode):
    as_a_plain_user(project)
    project.commit({".gitignore": "cache\n", "src/a": "0"})
    lock = f"mkdir -p cache/x new/y; touch cache/x/f new/y/f; chmod {mode} cache/x cache new/y src"
    agent = f"chmod -R u+rwX .; echo $LOOP_ATTEMPT > src/a; {lock}"
    run = project.run(agent, check=f"cat src/a; grep -q 3 src/a; code=$?; {lock}; exit $code")
    assert len(run.expect(0).attempts) == 3
    assert "new/y/f" in project.files(run.json["head"])
    project.loop("runs", "delete", "fix-it", "--abandon").expect(0)


def test_a_set_up_that_builds_more_files_than_a_command_line_holds(project):
    many = "seq 9000 | sed \"s|^|src/$(printf '%0240d' 0)|\" | xargs touch"
    project.commit({"src/a": "", "setup.sh": many, "loop.toml": 'setup = "sh setup.sh"'})
    check = f"test $(ls src | wc -l) = 9001 && touch src/more && {CHECK}"
    run = project.run(by_attempt("echo 1 > answer", FIX), "--yes", check=check).expect(0)
    assert len(project.files(run.json["head"])) == 4


def test_known_failures_hold_for_check_and_automations_as_for_a_run(project):
    config = f'known_failures = ["test_discount"]\n[checks]\ntests = "{PYTEST}"'
    with_python_tools(project).commit({**FILES, "loop.toml": config})
    when = ("--schedule", "07:30", "--scheduler", "none")
    project.loop("automation", "add", "nightly", *when, "--check", PYTEST).expect(0)
    [check] = project.loop("check", "--json").expect(0).json["checks"]
    assert check["excused"] == ["test_shop.py::test_discount"]
    project.loop("automation", "run", "nightly").expect(0)
    project.commit({"test_shop.py": edited(FILES["test_shop.py"], "1000", "1001")})
    project.loop("check").expect(1)
    project.loop("automation", "run", "nightly").expect(6)


def test_what_git_changes_outside_the_cone_is_work(sparse):
    blob = "$(echo made | git hash-object -w --stdin)"
    agent = f"""git mv --sparse out/gone out/moved; {FIX}
        git update-index --cacheinfo 100644,{blob},out/edited --skip-worktree out/edited"""
    head = sparse.run(agent).expect(0).json["head"]
    assert sparse.files(head) == ["answer", "far/kept", "in/a", "out/edited", "out/moved"]
    assert sparse.git("show", f"{head}:out/edited") == "made"
