"""Checks, set-up and dev servers, as a project's files give them away."""

import json

import pytest

from loopwright.project.detect import detect
from loopwright.project.files import ProjectFiles

from support.project import FIX, by_attempt
from support.shop import FILES, FIXED, with_python_tools, writing
from support.team import pieces


def package(lock=None, **scripts):
    scripts = {name.replace("_", ":"): text for name, text in scripts.items()}
    manifest = json.dumps({"scripts": scripts, "devDependencies": {"x": "1"}})
    return {"package.json": manifest, **({lock: ""} if lock else {})}


PYTEST = {"tests/test_a.py": "def test_a(): pass"}
TOOLS = '[project]\nname = "a"\n[tool.ruff]\nfix = true\n[tool.mypy]\nfiles = ["a"]\n'
CASES = [
    (PYTEST | {"requirements.txt": ""}, "pytest; python -m pip install -r requirements.txt"),
    ({"tests/test_a.py": "import unittest"}, "python -m unittest discover -s tests"),
    (
        PYTEST | {"pyproject.toml": TOOLS, "uv.lock": ""},
        "uv run pytest; uv run ruff check --no-fix .; uv run mypy; uv sync --frozen",
    ),
    (PYTEST | {"pyproject.toml": "[tool.poetry]"}, "poetry run pytest; poetry install"),
    ({"tests/unit/test_a.py": "def test_a(): pass"}, "pytest"),
    ({"test/make_data.py": "", "package.json": '{"dependencies": 5}'}, ""),
    ({"Makefile": 'test:\n\t@echo "Do this before you deploy"; ./t\n'}, "make test"),
    ({"manage.py": ""}, 'python manage.py test; python manage.py runserver "$LOOP_PORT"'),
    (
        package("package-lock.json", test="jest", lint="eslint .", typecheck="tsc", dev="vite"),
        "npm test; npm run lint; npm run typecheck; npm ci; npm run dev",
    ),
    (package("pnpm-lock.yaml", test="vitest"), "CI=true pnpm test; pnpm install --frozen-lockfile"),
    (
        package("yarn.lock", test="ng test"),
        "yarn test --watch=false; yarn install --frozen-lockfile",
    ),
    ({"go.mod": ""}, "go test ./...; go vet ./..."),
    ({"Cargo.toml": '[workspace]\nmembers = ["a"]'}, "cargo test --workspace"),
    ({"pom.xml": "", "mvnw": ""}, "./mvnw -B test"),
    ({"pom.xml": "", ".github/workflows/ci.yml": "run: mvn --batch-mode verify"}, "mvn -B verify"),
    ({"build.gradle.kts": "", "gradlew": ""}, "./gradlew test"),
    ({"makefile": "install:\n\tcp a /bin\r\ncheck: a\n\t./a\n"}, "make check"),
    (
        {"go.mod": "", "Makefile": "test:\n\tgo test -race\n", "README.md": "Run `make test`."},
        "make test; go vet ./...",
    ),
    ({"package.json": "{", "pyproject.toml": "["}, ""),
]


def ci(*commands, name="ci"):
    return {f".github/workflows/{name}.yml": "".join(f"- run: {line}\n" for line in commands)}


CHECK = package(test="vitest run", check="biome check .")
ONCE_EACH = [
    (CHECK | ci("npm run check"), "tests npm test; lint npm run check"),
    (CHECK | ci("npm test # npm run check"), "tests npm test"),
    (CHECK | ci("npm run check", name="release"), "tests npm test"),
    (package(test="ava", check="biome check --write") | ci("npm run check"), "tests npm test"),
    (
        package("pnpm-lock.yaml", format_check="prettier -c .", check_links="lychee", build="tsc")
        | ci("pnpm format:check", "pnpm check:links", "pnpm build"),
        "lint pnpm run format:check",
    ),
    (
        package(test="ava", lint="xo", check="npm run lint && npm test") | ci("npm run check"),
        "tests npm test; lint npm run lint",
    ),
    (
        package(test="ava", lint="xo", check="run-s lint test && knip") | ci("npm run check"),
        "tests npm run check",
    ),
    (package(test="tap", posttest="npm run lint", lint="eslint ."), "tests npm test"),
    (package(test="tap", pretest="eslint .", lint="npx eslint ."), "tests npm test"),
    (package(test="run-s test:*", test_a="tap", test_types="tsc"), "tests npm test"),
    (
        package(test="tap", posttest="npm run lint || true", lint="eslint ."),
        "tests npm test; lint npm run lint",
    ),
    (
        package(
            test="tap", posttest="npm run lint:js", lint="run-s lint:*", lint_js="a", lint_b="b"
        ),
        "tests npm test; lint npm run lint",
    ),
    (
        package("yarn.lock", test="tap", posttest="yarn lint", lint="xo") | {".yarnrc.yml": ""},
        "tests yarn test; lint yarn run lint",
    ),
    (package(test="npm test", lint="npm run lint"), "tests npm test; lint npm run lint"),
    (
        {
            "package.json": json.dumps(
                {"scripts": {"check": "svelte-check"}, "dependencies": {"typescript": ""}}
            ),
            "tsconfig.json": "{}",
        }
        | ci("npm run check"),
        "types npm run check",
    ),
    (
        {"go.mod": "", "Makefile": "test: a\n\tgo test\na:\n\t@go vet ./..."} | ci("make test"),
        "tests make test",
    ),
    (
        {"Makefile": "test:\n\t-$(MAKE) lint\n\t./t\nlint:\n\txo"},
        "tests make test; lint make lint",
    ),
    (
        PYTEST | {"Makefile": "check:\n\truff check"} | ci("make check"),
        "tests pytest; lint make check",
    ),
]


@pytest.mark.parametrize(("files", "checks"), ONCE_EACH)
def test_what_ci_checks_is_detected_and_nothing_twice(folder, files, checks):
    folder.write(files)
    found = (one for one in detect(ProjectFiles(folder.root)) if one.kind != "setup")
    assert "; ".join(f"{one.kind} {one.command}" for one in found) == checks


@pytest.mark.parametrize(("files", "commands"), CASES)
def test_what_is_detected(folder, files, commands):
    folder.write(files)
    assert "; ".join(found.command for found in detect(ProjectFiles(folder.root))) == commands


@pytest.mark.parametrize(
    "files",
    [
        package(test='echo "Error: no test specified" && exit 1'),
        package(test="jest --watchAll", lint="eslint --fix ."),
        package(lint="eslint --fix .") | {"Makefile": "lint:\n\tnpm run lint\n"},
        package(test="npm test --workspaces")
        | {"packages/a/package.json": '{"scripts": {"test": "jest --watch"}}'},
        {
            "Makefile": "include a.mk\nlint: fmt\ndev:\n\tkubectl apply\n",
            "a.mk": "fmt:\n\tyapf -i .\n",
        },
        package(test="jest -u", lint="prettier -w ."),
        package(test="mocha", posttest="npm publish"),
        package(test="run-s test:*", test_a="nodemon a", typecheck="tsc -w"),
        package(lint="npm run tidy && eslint .", tidy="biome check --write"),
        {"Makefile": "FMT = black .\ntest: fmt\n\tpytest\nfmt:\n\t$(FMT)\n"},
        {"Makefile": "test:\n\t$(MAKE) ship\nship:\n\t./x && \\\n\tgit push\n"},
        {"Makefile": "lint:\n\tgofmt -s -w .\n"},
    ],
)
def test_a_command_that_watches_deploys_or_rewrites_is_never_picked(folder, files):
    folder.write(files)
    assert [found for found in detect(ProjectFiles(folder.root)) if found.kind != "setup"] == []


def test_a_safe_script_is_taken_in_place_of_one_that_watches(folder):
    folder.write(package(test="jest --watch", test_ci="jest --watchAll=false"))
    assert detect(ProjectFiles(folder.root))[0].command == "npm run test:ci"


@pytest.mark.parametrize("packages", ['--filter "@shop/*"', "-F '*'", "--filter=./packages/*"])
def test_a_pattern_of_packages_is_not_one_of_scripts(folder, packages):
    build = f"pnpm {packages} run build"
    folder.write(package(test="jest", pretest="pnpm run build", build=build, tidy="biome --write"))
    assert detect(ProjectFiles(folder.root))[0].command == "npm test"


def test_a_person_is_told_when_the_tests_are_left_out(project):
    project.commit({"Makefile": "test:\n\tblack .; pytest\nlint:\n\truff check\n"})
    project.offer("make", "true")
    assert "`make test` is left out" in project.run(FIX, check=None).expect(6).err


@pytest.mark.parametrize("manager", ["uv", "poetry"])
@pytest.mark.parametrize("source", ["the lock file", "PATH", None])
def test_a_linter_that_nothing_will_install_is_left_out(project, manager, source):
    locked = "ruff" if source == "the lock file" else "ruff-lsp"
    lock = f'[[package]]\nname = "{locked}"\n'
    project.commit(PYTEST | {"pyproject.toml": "[tool.ruff]", f"{manager}.lock": lock})
    project.offer(manager, "true")
    if source == "PATH":
        project.offer("ruff", "true")
    said = project.run(FIX, check=None).expect(6).err
    assert (f"lint: {manager} run ruff check ." in said) == bool(source)
    assert ("lint: " in said) == bool(source)
    assert ("left out, as it is not installed" in said) == (source is None)


def test_detected_checks_show_their_source_and_run_nothing_until_ratified(project):
    project.commit({"Makefile": "test:\n\ttouch $$NOTES/ran; grep -q 42 answer\n"})
    project.offer("make", 'touch "$NOTES/ran"; grep -q 42 answer')
    waiting = project.run(FIX, check=None).expect(6)
    assert "tests: make test  (detected in Makefile)" in waiting.err
    assert not (project.notes / "ran").exists()
    project.person("ratify").expect(0)
    assert "already fails" not in project.loop("resume").expect(0).out
    project.run(FIX, "--yes", check=None).expect(0)


@pytest.mark.parametrize("option", ["--known", "--drop"])
def test_a_detected_check_that_fails_on_the_base_can_be_excused_or_dropped(repo, option):
    other = {"test_old.py": "def test_old(): assert 0\n"}
    if option == "--drop":
        other = {"ruff.toml": "", "old.py": "import os\n"}
    with_python_tools(repo).commit(FILES | other)
    run = repo.run(writing({"shop.py": FIXED}), "--yes", "--attempts", "1", check=None).expect(6)
    name = "tests" if option == "--known" else "lint"
    assert f"check {name} already fails on the base" in run.err
    assert f"loop ratify fix-it {option} {name}" in run.err
    repo.person("ratify", option, name).expect(0)
    if option == "--drop":
        repo.person("resolve", "g1", "continue").expect(0)
    [attempt] = pieces(repo.loop("resume", "--json").expect(0).json)["main"]["attempts"]
    assert attempt["guard"]["proof"] is not None


def test_init_writes_what_was_detected_and_config_names_each_source(project):
    users = "../home/.config/loopwright/config.toml"
    project.write(
        package("package-lock.json", test='node "a.js"') | {users: "[budget]\ntokens = '9k'"}
    )

    def settings():
        found = project.loop("config", "--json").expect(0).json["settings"]
        return {key: (one["value"], one["source"].rpartition("/")[2]) for key, one in found.items()}

    assert settings()["checks.tests"] == ("npm test", "detected in package.json: test")
    project.loop("init").expect(0)
    assert "exists already" in project.loop("init").expect(2).err
    now = settings()
    assert (now["checks.tests"], now["setup"]) == (
        ("npm test", "loop.toml"),
        ("npm ci", "loop.toml"),
    )
    assert (now["budget.tokens"], now["budget.attempts"]) == ((9000, "config.toml"), (5, "default"))
    assert "npm ci  # loop.toml" in project.loop("config").out


def test_a_repos_own_commands_are_approved_once_and_again_when_they_change(project):
    def config(setup):
        return {"loop.toml": f"agent_cmd = '{FIX}'\nsetup = '{setup}'\n[checks]\nok = 'true'"}

    project.commit(config("touch $NOTES/first"))
    asked = project.loop("fix it").expect(6).out
    assert all(part in asked for part in ("not approved", "touch $NOTES/first", FIX))
    assert not (project.notes / "first").exists()
    project.person("ratify").expect(0)
    project.loop("fix it").expect(0)
    project.commit(config("touch $NOTES/second"))
    project.run(FIX).expect(6)
    assert not (project.notes / "second").exists()
    project.loop("fix it", "--yes").expect(0)
    project.loop("fix it").expect(0)


def test_commands_that_ran_before_approvals_were_kept_need_none(project, tmp_path):
    project.commit({"loop.toml": "setup = 'true'"})
    project.run(FIX, "--yes").expect(0)
    next(tmp_path.glob("state/**/answers.json")).unlink()
    project.run(FIX).expect(0)


def test_the_config_is_the_bases_and_never_the_builders(project):
    base = project.commit(
        {"loop.toml": "[checks]\nok = 'grep -q 42 answer'\n[budget]\nattempts = 2"}
    )
    project.commit({"loop.toml": "[checks]\nok = 'true'"})
    cheat = by_attempt("echo 1 > answer; echo '' > loop.toml", "echo 2 > answer")
    run = project.run(cheat, "--from", base, "--yes", check=None).expect(6)
    assert [attempt["verdicts"][0]["result"] for attempt in run.attempts] == ["fail", "fail"]
