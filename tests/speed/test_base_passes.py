"""A base that has passed is not judged again by the next run."""

import json

import pytest

from support import tickets
from support.project import FIX

# It notes the answer of each tree that it sees.
SUITE = 'cat answer >> "$NOTES/seen"; test "$(cat answer)" != 13'
SITE = "venv/lib/python3.11/site-packages"


def on_the_base(project):
    return project.note("seen").split().count("0")


def test_the_next_run_takes_the_pass_as_its_baseline_and_says_so(project):
    first = project.run(FIX, check=SUITE).expect(0)
    second = project.run("echo 13 > answer", "--attempts", "1", check=SUITE).expect(6)
    assert project.note("seen").split() == ["0", "42", "13"]
    assert second.json["baseline"][0]["reusedFrom"] == first.json["run"]
    assert f"passed in the run {first.json['run']}" in second.err
    assert f"passed on the base in the run {first.json['run']}" in project.loop("status").out
    project.run(FIX, "--no-reuse", check=SUITE).expect(0)
    assert on_the_base(project) == 2


def test_it_is_never_a_verdict(project):
    project.commit({"loop.toml": f"[checks]\nsuite = '''{SUITE}'''\n"})
    project.run(FIX, check=SUITE).expect(0)
    project.loop("check").expect(0)
    assert on_the_base(project) == 2


def edit_the_copied_file(project):
    project.write({".env": "KEY=other\n"})


def set_a_variable(project):
    project.env["FEATURE"] = "on"


def upgrade_a_program(project):
    project.offer("tool", "exit 0 # newer")


@pytest.mark.parametrize("change", [edit_the_copied_file, set_a_variable, upgrade_a_program])
def test_another_environment_has_it_judged_again(project, change):
    project.commit({".gitignore": ".env\n", "loop.toml": 'copy = [".env"]\n'})
    project.write({".env": "KEY=one\n"})
    project.offer("tool", "exit 0")
    project.run(FIX, check=f"tool && {SUITE}").expect(0)
    change(project)
    project.run(FIX, check=f"tool && {SUITE}").expect(0)
    assert on_the_base(project) == 2


@pytest.mark.parametrize("edited", ["ci.sh", "sibling/lib.py", f"{SITE}/plugin.py", "unrelated.py"])
def test_an_edit_to_code_outside_the_project_has_it_judged_again(project, edited):
    origin = {"url": (project.notes / "sibling").as_uri(), "dir_info": {"editable": True}}
    files = dict.fromkeys(["ci.sh", "sibling/lib.py", f"{SITE}/plugin.py", "unrelated.py"], "")
    files[f"{SITE}/sibling-1.dist-info/direct_url.json"] = json.dumps(origin)
    for path, text in files.items():
        (project.notes / path).parent.mkdir(parents=True, exist_ok=True)
        (project.notes / path).write_text(text)
    project.env["VIRTUAL_ENV"] = str(project.notes / "venv")
    check = f"sh {project.notes}/ci.sh && {SUITE}"
    project.run(FIX, check=check).expect(0)
    (project.notes / edited).write_text("# edited\n")
    project.run(FIX, check=check).expect(0)
    assert on_the_base(project) == (1 if edited == "unrelated.py" else 2)


@pytest.mark.parametrize(
    ("edited", "runs"),
    [
        ("node_modules/left-pad/lib/index.js", 2),
        ("node_modules/.pnpm/ms@2/node_modules/ms/index.js", 2),
        ("node_modules/@ours/linked/index.js", 2),
        ("node_modules/.vite/results.json", 1),
    ],
)
def test_an_edit_to_a_node_package_has_it_judged_again(project, edited, runs):
    project.commit({".gitignore": "node_modules\n", "package.json": "{}"})
    (project.root / "node_modules/@ours").mkdir(parents=True)
    (project.notes / "sibling").mkdir()
    (project.root / "node_modules/@ours/linked").symlink_to(project.notes / "sibling")
    project.write({edited: "1"})
    project.run(FIX, check=SUITE).expect(0)
    project.write({edited: "2"})
    project.run(FIX, check=SUITE).expect(0)
    assert on_the_base(project) == runs


def test_a_failure_is_judged_again_after_the_check_that_builds_for_it(project):
    checks = ("--check", "touch built", "--check", SUITE, "--check", "ls built && grep 42 answer")
    project.run(FIX, *checks, check=None).expect(0)
    baseline = project.run(FIX, *checks, check=None).expect(0).json["baseline"]
    assert [one["reused"] for one in baseline] == [False, False, False]
    assert baseline[2]["excerpt"] == "built"


def test_a_queue_pays_once(project):
    for name in "abc":
        args = ("queue", "add", f"make {name}", "--name", name, "--agent-cmd", FIX)
        project.loop(*args, "--check", SUITE, "--check", "grep 42 answer").expect(0)
    tickets.run(project, 0, "--jobs", "3")
    assert on_the_base(project) == 1
