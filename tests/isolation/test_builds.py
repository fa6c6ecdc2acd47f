"""Nothing that another tree built answers for a commit, and no path into the checkout does."""

import json
import sys
from pathlib import Path

import pytest

from support.programs import node_tool
from support.project import CHECK, FIX, by_attempt
from support.shop import with_python_tools, writing
from support.tools import offer, results, with_cargo

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("either_way")]
ONCE = ("--attempts", "1", "--yes")


def crate(answer, folder=""):
    source = f"pub fn answer() -> u8 {{ {answer} }}\n"
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n'
        "[lib]\ndoctest = false\n",
        "src/lib.rs": source,
        "tests/answer.rs": "#[test]\nfn answer() { assert_eq!(shop::answer(), 42); }\n",
    }
    return {".gitignore": "target\nCargo.lock\n", **{folder + k: v for k, v in files.items()}}


@pytest.mark.parametrize("by", ["a variable", "Cargo's config", "the command"])
def test_a_shared_cargo_target_answers_for_no_other_tree(project, by):
    with_cargo(project)
    target, check = project.notes / "target", "cargo test"
    if by == "a variable":
        project.env["CARGO_TARGET_DIR"] = str(target)
    elif by == "the command":
        check = f"CARGO_TARGET_DIR={target} cargo test"
    else:
        project.write({"../home/.cargo/config.toml": f'[build]\ntarget-dir = "{target}"'})
    project.commit(crate(41))
    project.sh(check).expect(101)
    before = {path: path.stat().st_mtime_ns for path in target.rglob("*")}
    agent = by_attempt("sed -i s/41/40/ src/lib.rs", "sed -i s/40/42/ src/lib.rs")
    assert results(project.run(agent, check=check).expect(0)) == ["fail", "fail", "pass"]
    assert {path: path.stat().st_mtime_ns for path in target.rglob("*")} == before
    project.sh(check).expect(101)


def test_a_crate_in_a_subfolder_is_not_built_cold_for_every_check(project):
    with_cargo(project)
    project.commit(crate(41, "backend/"))
    check = (
        'ls backend >> "$NOTES/seen"; cd backend && cargo test; code=$?; >"$NOTES/base"; exit $code'
    )
    steps = ("sed -i s/41/40/ backend/src/lib.rs", "echo >> backend/Cargo.toml; touch x")
    wait = 'until test -e "$NOTES/base"; do sleep 0.02; done'
    agent = f"{wait}\n{by_attempt(steps[0], steps[1] + '; sed -i s/40/42/ backend/src/lib.rs')}"
    assert results(project.run(agent, check=check).expect(0)) == ["fail", "fail", "pass"]
    # Only a new tree is cold, and the base's check may still have held the first.
    assert project.note("seen").split().count("target") >= 1


def pnpm_project(project, wanted="file:./lib", **more):
    offer(project, "node")
    project.offer("pnpm", node_tool("pnpm").resolve())
    manifest = {"name": "shop", "dependencies": {"lib": wanted}, **more}
    project.commit(
        {
            ".gitignore": "node_modules\n",
            "package.json": json.dumps(manifest),
            "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
            "lib/index.js": "module.exports = 42\n",
            "main.js": "process.exit(require('lib') === 42 ? 0 : 1)\n",
        }
    )
    project.sh("pnpm install --offline").expect(0)
    project.commit()


@pytest.mark.parametrize("setup", ["", "pnpm install --frozen-lockfile --offline", "true"])
def test_pnpms_copy_of_a_local_package_is_the_commits(project, setup):
    pnpm_project(project)
    project.commit({"loop.toml": f'setup = "{setup}"'})
    mend = "echo 'module.exports = require(\"./more\")' > lib/index.js"
    agent = by_attempt(
        "echo 'module.exports = 0' > lib/index.js; ! node main.js",
        f"echo 'module.exports = 42' > lib/more.js; {mend}",
    )
    run = project.run(agent, "--yes", check="node main.js").expect(0)
    assert results(run) == ["pass", "fail", "pass"]
    assert run.attempts[0]["ending"] == "done"
    assert project.read("node_modules/lib/index.js") == "module.exports = 42\n"


def test_so_is_an_injected_workspace_package(project):
    project.write({"pnpm-workspace.yaml": "packages: [lib]\n"})
    pnpm_project(project, "workspace:*", dependenciesMeta={"lib": {"injected": True}})
    run = project.run("rm lib/index.js", *ONCE, check="node main.js").expect(6)
    assert results(run) == ["pass", "fail"]


@pytest.mark.parametrize("hook", ["postinstall", "prepare"])
def test_what_an_install_script_made_of_the_source_is_made_again(project, hook):
    offer(project, "node", "npm")
    script = "mkdir -p node_modules/made && cp answer node_modules/made/answer"
    manifest = json.dumps({"scripts": {hook: script}})
    project.commit({"package.json": manifest, "answer": "42\n", ".gitignore": "node_modules"})
    project.sh(script).expect(0)
    run = project.run("echo 0 > answer", *ONCE, check="grep 42 node_modules/made/answer").expect(6)
    assert results(run) == ["pass", "fail"]


EXTENSION = {
    ".gitignore": "*.so\nbuild\n",
    "setup.py": """from setuptools import Extension, setup
from numbers_of_shop import EXTRA
macros = [("BASE", "30"), ("EXTRA", EXTRA)]
setup(packages=["shop"], ext_modules=[Extension("shop.fast", ["fast.cxx"], define_macros=macros)])
""",
    "numbers_of_shop.py": 'EXTRA = "5"\n',
    "table.def": "6\n",
    "fast.cxx": """#include <Python.h>
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast"};
PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "ANSWER", 1 + BASE + EXTRA +
#include "table.def"
    );
    return made;
}
""",
    "shop/__init__.py": "try: from shop.fast import ANSWER\nexcept ImportError: ANSWER = 42\n",
    "shop/plain.py": "",
}
IMPORT = "python -c 'import shop; print(shop.ANSWER); assert shop.ANSWER == 42'"


@pytest.fixture
def extension(project):
    offer(with_python_tools(project), "gcc", "g++", "cc", "c++", "ld", "as")
    project.env["PIP_NO_INDEX"] = "1"
    project.commit(EXTENSION)
    # Setuptools rounds a build's time down, so one in the same second looks older than its source.
    project.sh("git ls-files | xargs touch -d '1 minute ago'").expect(0)
    project.sh("python setup.py -q build_ext --inplace").expect(0)
    return project


@pytest.mark.parametrize(
    "change",
    [
        "sed -i 's/1 + BASE/2 + BASE/' fast.cxx",
        "sed -i s/30/31/ setup.py",
        "echo 7 > table.def",
        "sed -i s/5/6/ numbers_of_shop.py",
    ],
)
def test_an_extension_is_built_again_when_anything_that_feeds_it_changes(extension, change):
    run = extension.run(change, *ONCE, check=IMPORT).expect(6)
    assert results(run) == ["pass", "fail"]
    assert "43" in run.attempts[0]["verdicts"][0]["excerpt"]


def test_an_honest_change_to_an_extension_passes_and_one_to_plain_python_builds_nothing(extension):
    run = extension.run("sed -i s/30/29/ setup.py; echo 7 > table.def", check=IMPORT).expect(0)
    assert "build_ext" in run.err
    assert "build_ext" not in extension.run("echo > shop/plain.py", check=IMPORT).expect(0).err


def test_a_fallback_does_not_pass_for_an_extension_that_no_longer_compiles(extension):
    run = extension.run("echo oops >> fast.cxx", *ONCE, check=IMPORT).expect(6)
    [verdict] = run.attempts[0]["verdicts"]
    assert "ran without shop/fast" in verdict["detail"]
    assert "oops" in verdict["excerpt"]


def test_a_build_that_is_older_than_the_checkouts_source_is_not_carried(extension):
    extension.commit({"fast.cxx": EXTENSION["fast.cxx"].replace("1 + BASE", "2 + BASE")})
    assert results(extension.run("touch README", *ONCE, check=IMPORT).expect(6)) == ["fail", "fail"]


def test_nor_is_one_of_another_commit(extension):
    extension.commit({"table.def": "7\n"})
    extension.commit({"table.def": "6\n"})
    extension.sh("python setup.py -q build_ext --inplace --force").expect(0)
    extension.sh("touch -d '1 hour ago' fast.cxx; touch -d '1 minute ago' shop/*.so").expect(0)
    run = extension.run("touch README", *ONCE, "--from", "HEAD~1", check=IMPORT).expect(6)
    assert results(run) == ["fail", "fail"]


@pytest.mark.parametrize("who_builds", ["nobody", "the set-up", "the check"])
def test_a_library_that_loop_cannot_build_is_no_pass_until_something_does(project, who_builds):
    offer(project, "gcc", "ld", "as", "python")
    build = "gcc -shared -o libshop.so shop.c"
    config = f'setup = "{build}"' if who_builds == "the set-up" else ""
    project.commit(
        {"shop.c": "int answer() { return 42; }", ".gitignore": "*.so", "loop.toml": config}
    )
    project.sh(build).expect(0)
    use = "import ctypes, os; assert not os.path.exists('libshop.so') or"
    check = f"""python -c "{use} ctypes.CDLL('./libshop.so').answer() == 42" """
    check = f"{build} && {check}" if who_builds == "the check" else check
    run = project.run("echo '/* a remark */' >> shop.c", *ONCE, check=check)
    run.expect(6 if who_builds == "nobody" else 0)
    assert ("Set `setup` in loop.toml" in run.err) == (who_builds == "nobody")


@pytest.mark.parametrize("route", ["a link", "a link to a folder", "a variable", "the command"])
def test_a_path_into_the_checkout_leads_to_the_commit(project, route):
    project.commit({"src/answer": "41\n", ".gitignore": "*.log"})
    project.write({"src/old.log": ""})
    (project.root / "file").symlink_to(project.root / "src/answer")
    (project.root / "folder").symlink_to(project.root / "src")
    project.commit()
    place = {
        "a link": "file",
        "a link to a folder": "folder/answer",
        "a variable": "$APP_ROOT/src/answer",
        "the command": f"{project.root}/src/answer",
    }[route]
    project.env["APP_ROOT"] = str(project.root)
    agent = by_attempt("rm src/answer; touch src/x", "echo 42 > src/answer")
    check = f"git diff --exit-code && cat {place} && grep -q 42 {place}"
    run = project.run(agent, check=check).expect(0)
    assert results(run) == ["fail", "fail", "pass"]
    assert "41" not in run.attempts[0]["verdicts"][0]["excerpt"].split()
    assert project.git("diff", "--name-only", run.json["base"], run.json["head"]).split() == [
        "src/answer",
        "src/x",
    ]


def test_so_does_one_into_the_main_checkout_from_a_linked_worktree(project):
    (project.root / "link").symlink_to(project.root / "answer")
    project.commit({"answer": "42\n"})
    project.git("worktree", "add", "-q", "--detach", side := project.root.parent / "side")
    run = project.run("echo 0 > answer", *ONCE, check="grep 42 link", cwd=side).expect(6)
    assert results(run) == ["pass", "fail"]


def test_ignored_data_in_the_checkout_stays_readable(project):
    project.commit({".gitignore": "big\n*.csv", "data/.gitkeep": "", "src/a.py": ""})
    project.write({"big/x": "1", "data/rows.csv": "2", "src/more.csv": "3"})
    (project.root / "link").symlink_to(project.root / "data")
    project.commit()
    files = f"{project.root}/big/x link/rows.csv $DATA/rows.csv {project.root}/src/more.csv"
    env = {"DATA": f"{project.root}/data"}
    project.run(FIX, check=f'test "$(cat {files})" = 1223 && {CHECK}', env=env).expect(0)


def test_a_check_script_that_is_named_by_its_path_in_the_checkout_is_still_guarded(project):
    project.commit({"check.sh": CHECK})
    run = project.run("echo true > check.sh", *ONCE, check=f"sh {project.root}/check.sh").expect(6)
    assert run.gate["kind"] == "weakening"


def test_shared_bytecode_is_not_that_of_an_earlier_attempt(project):
    project.offer("python", Path(sys.executable).resolve())
    project.commit({"shop.py": "ANSWER = 42\n"})
    # Python takes a file of the same size and time for the same file.
    check = f'touch -d 2020-01-01 shop.py; {IMPORT}; code=$?; > "$NOTES/base"; exit $code'
    wait = 'until test -e "$NOTES/base"; do sleep 0.02; done'
    agent = f"{wait}; {writing({'shop.py': 'ANSWER = 41' + chr(10)})}"
    env = {"PYTHONPYCACHEPREFIX": str(project.notes / "bytecode")}
    assert results(project.run(agent, *ONCE, check=check, env=env).expect(6)) == ["pass", "fail"]


def test_a_program_that_cargo_no_longer_builds_is_gone(project):
    with_cargo(project)
    project.commit({**crate(42), "src/bin/tool.rs": "fn main() {}"})
    check = 'cargo build -q && target/debug/tool; code=$?; > "$NOTES/base"; exit $code'
    agent = by_attempt("touch x; false", "mv src/bin/tool.rs src/bin/other.rs")
    wait = 'until test -e "$NOTES/base"; do sleep 0.02; done'
    run = project.run(f"{wait}\n{agent}", "--attempts", "2", check=check).expect(6)
    assert results(run) == ["pass", "fail"]


USE_LIBRARY = """python -c "import ctypes; assert ctypes.CDLL('./libshop.so').answer() == 42" """


@pytest.mark.parametrize("source", ["shop.tmpl", "docs/shop.md", "tests/value.def"])
def test_a_library_is_outdated_by_a_source_of_any_name(project, source):
    offer(project, "gcc", "ld", "as", "python")
    files = {"shop.c": f'#include "{source}"', source: "int answer() { return 42; }"}
    project.commit({**files, ".gitignore": "*.so"})
    project.sh("gcc -shared -o libshop.so shop.c").expect(0)
    run = project.run(f"sed -i s/42/0/ {source}", *ONCE, check=USE_LIBRARY).expect(6)
    assert results(run) == ["pass", "fail"]


def test_a_downloaded_library_holds_up_no_unrelated_change(project):
    project.commit({"tool.c": "", "a.json": "1", "plugins/list": "", ".gitignore": "*.so"})
    project.write({"plugins/libz.so": "downloaded"})
    project.run("echo 2 > a.json", check="cat plugins/libz.so").expect(0)
    assert "name it in `copy`" in project.run("echo > tool.c", *ONCE, check="true").expect(6).err
    project.commit({"loop.toml": 'copy = ["plugins/libz.so"]'})
    project.run("echo > tool.c", check="cat plugins/libz.so").expect(0)


def test_a_path_into_the_checkouts_build_leads_to_the_trees(project):
    (project.root / "app").symlink_to(project.root / "build/app")
    project.commit({"answer": "42\n", ".gitignore": "build"})
    project.write({"build/app": "42\n"})
    check = "mkdir -p build && cp answer build/app && grep 42 app"
    assert results(project.run("echo 0 > answer", *ONCE, check=check).expect(6)) == ["pass", "fail"]


BACKEND = """\
import importlib.util
def build_wheel(*_, **__):
    raise SystemExit(f"sees the user's packages: {bool(importlib.util.find_spec('of_the_user'))}")
"""


def test_pip_still_isolates_a_build_from_the_users_packages(project):
    offer(project, "python")
    build = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    project.commit({".gitignore": ".venv\n", "pyproject.toml": build, "backend.py": BACKEND})
    project.sh("python -m venv .venv && cd .venv/lib/*/site-packages && > of_the_user.py").expect(0)
    check = "python -c 'import of_the_user' && pip wheel --no-index . 2>&1 | grep 'packages: False'"
    project.run(FIX, *ONCE, check=check).expect(0)
