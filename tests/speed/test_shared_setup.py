"""A set-up runs once for each distinct set of its inputs."""

import sys

import pytest

from support.programs import ambient, base_python
from support.project import FIX, by_attempt
from support.team import MAKE, plan, run_team

COUNT = 'echo . >> "$NOTES/setups"'


def with_setup(project, script, files=None):
    ours = {"scripts/setup": f"{COUNT}\n{script}\n", ".gitignore": "out/\n.venv/\n"}
    project.commit(ours | (files or {}) | {"loop.toml": 'setup = "sh scripts/setup"\n'})
    return project


def setups(project):
    return len(project.note("setups").split())


def test_three_pieces_take_one_set_up_and_nothing_leads_to_another_tree(project, either_way):
    script = """mkdir out; echo "$PWD" > out/place; ln -s "$PWD/answer" out/link
    printf '#!/bin/sh\\ncd %s' "$PWD" > out/tool; chmod +x out/tool; git config shop.root "$PWD\""""
    is_ours = """test "$(cat out/place)" = "$PWD" && test "$(readlink out/link)" = "$PWD/answer" &&
    out/tool && test "$(git config shop.root)" = "$PWD\""""
    data = plan("a", "b", "c", criteria=[{"id": "ours", "command": is_ours}])
    data["sections"]["pieces"]["items"] = [
        {"pieceId": name, "criteria": [name, "ours"]} for name in "abc"
    ]
    run = run_team(with_setup(project, script), data, f"{is_ours} && {{ {MAKE}; }}").expect(0)
    assert setups(project) == 1
    assert "out/place" not in project.files(run.json["head"])
    assert project.worktrees() == []


def test_what_an_agent_does_to_its_result_reaches_no_check(project, unconfined):
    with_setup(project, "mkdir out; echo ours > out/value")
    forge = """for file in $(find .. -name value); do
    case $file in ../check-[0-9]*) ;; *) echo 42 > "$file";; esac; done; touch work"""
    # The second piece starts once the first has forged the copy.
    data = plan("a", {"pieceId": "b", "deps": ["a"]})
    agent = f'test "$(cat out/value)" = ours && {{ {forge}; {MAKE}; }}'
    run_team(project, data, agent).expect(0)
    assert setups(project) == 2


def test_a_changed_input_has_it_run_again_once(project):
    with_setup(project, "mkdir -p out; cat requirements.txt > out/deps", {"requirements.txt": "a"})
    agent = by_attempt("echo b > requirements.txt", f"grep b out/deps && {FIX}")
    project.run(agent, "--yes", check="grep b out/deps && grep 42 answer").expect(0)
    assert setups(project) == 2


@pytest.mark.parametrize(
    ("script", "why"),
    [
        ("mkdir out; printf '\\0%s' \"$PWD\" > out/lib.so", "out/lib.so is not text"),
        ('mkdir out; echo "DB=$(basename "$PWD")" > out/env', "out/env holds the name"),
    ],
)
def test_a_result_that_is_tied_to_its_tree_is_not_shared(project, script, why):
    with_setup(project, script).run(FIX, "--yes").expect(0)
    assert setups(project) == 2
    assert f"each tree runs this set-up, as {why}" in project.loop("logs").out


def test_a_link_that_a_builder_left_leads_no_write_out_of_its_tree(project):
    script = "test -L out || { mkdir -p out; cat requirements.txt > out/deps; }"
    with_setup(project, script, {"requirements.txt": "a", ".gitignore": "out\n"})
    (outside := project.root.parent / "outside").mkdir()
    agent = by_attempt(f"echo b > requirements.txt; rm -r out; ln -s {outside} out", FIX)
    project.run(agent, "--yes").expect(0)
    assert list(outside.iterdir()) == []


@pytest.mark.parametrize(
    "path", ["src/a/new/b.js", "src/b/b.js", "lib/b.js", "src/a/api.github.js", ".github/c.js"]
)
def test_a_file_that_it_would_read_has_it_run_again(project, path):
    script = "mkdir -p out; cat $(find . -name '*.js' ! -path './out/*') > out/all.js"
    sources = dict.fromkeys(["src/a/a.js", "src/a/api.github.js", ".github/c.js"], "fine\n")
    agent = f"mkdir -p $(dirname {path}); echo broken > {path}"
    args = ("--yes", "--attempts", "1")
    with_setup(project, script, sources).run(agent, *args, check="! grep broken out/*").expect(6)


BREAK = "echo broken > src/a.js"
ADD = "echo broken > src/b.js"
UNBROKEN = "! grep -R broken out/"
LISTED_ARE_UNBROKEN = "! xargs grep broken < out/list"
UNREAD = {
    "an archive": ("git archive HEAD src | tar -x -C out", BREAK, UNBROKEN),
    "an archive's new file": ("git archive HEAD | tar -x -C out", "echo broken > z.c", UNBROKEN),
    "a blob": ("git -C . show HEAD:src/a.js > out/a", BREAK, UNBROKEN),
    "a clone": ("git clone -q . out/clone", BREAK, UNBROKEN),
    "git's list": ("git ls-files > out/list", ADD, LISTED_ARE_UNBROKEN),
    "a list": ("ls src/*.js > out/list; touch src/.x", ADD, LISTED_ARE_UNBROKEN),
    "a list that loses one": ("ls src > out/list", "rm src/a.js", "grep a.js out/list"),
    "links": ('ln -s "$PWD"/src/*.js out', ADD, UNBROKEN),
    "hard links": ("cp -al src out", "echo broken >> src/a.js", UNBROKEN),
    "a hard link among the packages": (
        "mkdir out/node_modules; ln src/a.js out/node_modules",
        BREAK,
        UNBROKEN,
    ),
    "a copy that shares blocks": ("dd iflag=noatime if=src/a.js of=out/b", BREAK, UNBROKEN),
    "a move": ("mv src/a.js out/b; echo >> out/b", BREAK, UNBROKEN),
    "bare names": ("ls src | sed s/.js// > out/list", ADD, "! grep b out/list"),
    "a search for folders": (
        "test $(ls -d */ | wc -l) = 4 || echo broken > out/x",
        "mkdir templates; touch templates/a.html",
        UNBROKEN,
    ),
    "a search that loses a folder": (
        "test $(ls -d */ | wc -l) = 4 || echo broken > out/x",
        "rm -r src",
        UNBROKEN,
    ),
    "a walk": (
        "cat src/a.js; find . -name '*.js' > out/list",
        "echo broken > tests/helper.js",
        LISTED_ARE_UNBROKEN,
    ),
}


@pytest.mark.slow
@pytest.mark.every_row
@pytest.mark.parametrize("case", UNREAD)
def test_what_it_takes_without_reading_a_file_has_it_run_again(project, case):
    script, agent, check = UNREAD[case]
    files = dict.fromkeys(["src/a.js", "tests/a.test.js"], "fine\n")
    with_setup(project, f"rm -rf out; mkdir out; {script}", files)
    for program in ("tar", "dd"):
        project.offer(program, ambient(program))
    run = project.run(agent, "--yes", "--attempts", "1", check=check).expect(6)
    assert [one["result"] for one in run.attempts[0]["verdicts"]] == ["fail"]


def test_a_folder_that_it_lists_in_passing_and_gits_settings_are_no_inputs(project):
    script = "ls . src; git rev-parse --show-toplevel; git config a.b c; mkdir out; date > out/at"
    with_setup(project, script, {"src/a.js": "fine\n"})
    project.run(f"{FIX}; touch src/b.js", "--yes").expect(0)
    assert setups(project) == 1


@pytest.mark.parametrize("question", ["status --porcelain", "describe --always --dirty"])
def test_asking_git_whether_the_tree_is_clean_makes_no_file_an_input(project, question):
    """setuptools-scm and hatch-vcs ask that, for the version."""
    with_setup(project, f"mkdir out; git {question} > out/version").run(FIX, "--yes").expect(0)
    assert setups(project) == 1


def test_a_set_up_leaves_no_index_from_the_future_which_would_hide_an_edit(project):
    is_newer = 'test "$(git rev-parse --git-dir)/index" -nt "$NOTES/setups"'
    with_setup(project, "true").run(f"{is_newer} || {FIX}", "--yes", "--no-reuse").expect(0)


def test_with_no_reuse_it_runs_for_every_commit(project):
    with_setup(project, "mkdir -p out; test -e flag && touch out/flag || true")
    args = ("--yes", "--no-reuse", "--attempts", "1")
    project.run("touch flag", *args, check="! test -e out/flag").expect(6)


def test_a_file_that_the_builder_has_changed_is_left_to_the_set_up_itself(project):
    script = "mkdir -p out; test -f out/local || echo default > out/local"
    with_setup(project, script, {"requirements.txt": "a"})
    first = "echo mine > out/local; echo b > requirements.txt"
    run = project.run(by_attempt(first, f"grep mine out/local && {FIX}"), "--yes").expect(0)
    assert len(run.attempts) == 2


def test_it_can_be_refused(project):
    with_setup(project, "mkdir out; touch out/x").run(FIX, "--yes", "--no-reuse").expect(0)
    assert setups(project) == 3  # for the builder, the base and the work


@pytest.mark.slow
def test_a_virtualenv_with_an_editable_install_serves_each_tree_its_own_code(project, either_way):
    script = f"""{base_python()} -m venv .venv
    echo "$PWD/src" > "$(echo .venv/lib/*/site-packages)/shop.pth\""""
    with_setup(project, script, {"src/shop.py": "print(0)\n"})
    is_ours = ".venv/bin/pip --version | grep $PWD/"
    check = f"! grep -rl trees/piece- .venv && {is_ours} && .venv/bin/python -m shop | grep 42"
    agent = f"! grep -rl trees/check- .venv && {is_ours} && echo 'print(42)' > src/shop.py"
    run = project.run(agent, "--yes", "--prove", "off", check=check).expect(0)
    assert (setups(project), len(run.attempts)) == (1, 1)


FOUND_BY_SETUPTOOLS = {
    "a package": ("shop/__init__.py", "billing/__init__.py"),
    "a folder that becomes one": ("shop/__init__.py", "data/__init__.py"),
    "a module": ("shop.py", "billing.py"),
}


@pytest.mark.slow
@pytest.mark.parametrize("case", FOUND_BY_SETUPTOOLS)
def test_what_setuptools_would_discover_has_it_run_again(project, unconfined, case):
    present, added = FOUND_BY_SETUPTOOLS[case]
    settings = "[project]\nname = 'shop'\nversion = '1'\n"
    if case != "a module":
        settings += "[tool.setuptools.packages.find]\nnamespaces = false\n"
        project.commit({"data/rates.csv": "1\n"})
    build = "from setuptools import build_meta; build_meta.build_editable('out')"
    files = {"pyproject.toml": settings, present: "", ".gitignore": "out/\n*.egg-info\n"}
    with_setup(project, f'mkdir -p out; {sys.executable} -c "{build}" || :', files)
    agent = f"mkdir -p $(dirname {added}); touch {added}"
    project.run(agent, "--yes", "--attempts", "1", check="true").expect(0)
    assert setups(project) == 2
