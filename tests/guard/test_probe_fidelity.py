"""Real runners, with a probe and without: a check ends the same, and prints and writes the same."""

import json
import re
from typing import NamedTuple

import pytest

from loopwright.guard.inventory import Case
from loopwright.guard.probes import probed
from loopwright.guard.reports import from_probes
from loopwright.process.run import Command, watch
from loopwright.project.python import with_probe_hook
from loopwright.system import shell

from support.programs import go, nextest
from support.project import PATIENCE
from support.shop import with_python_tools
from support.tools import with_cargo, with_node_tools

pytestmark = pytest.mark.slow


class Row(NamedTuple):
    command: str
    # The last name of each test that is listed. `!` marks a failure.
    tests: str = ""
    # A part of the reason why some are not.
    unseen: str = ""
    code: int = 0


def run(project, command, env):
    output = bytearray()
    started = Command(shell(command), project.root, env, project.notes, PATIENCE)
    ended = watch(started, lambda: False, output.extend)
    assert not ended.cut
    return ended.code, output.decode()


def run_probed(project, command, **request):
    scratch = project.notes / f"probe-{len(list(project.notes.iterdir()))}"
    env = with_probe_hook(project.env | {"LOOP_TREE": str(project.root)}, scratch)
    code, output = run(project, command, probed(env, scratch, **request))
    inventory = from_probes(scratch, project.root)
    assert not inventory.fault
    marks = {"pass": "", "fail": "!", "skip": "~"}
    names = (marks[case.outcome] + (case.names or [case.id])[-1] for case in inventory.cases)
    return code, output, " ".join(sorted(names)), "; ".join(inventory.unseen)


def kept(project):
    """Return what the command left in `out` for a later step, without its timings."""
    file = project.root / "out"
    text = file.read_text() if file.exists() else ""
    file.unlink(missing_ok=True)
    return re.sub(r"\(cached\)|\d+(\.\d+)? ?(ms|s|ns/op)\b", "", text)


def compare(project, rows):
    for row in rows:
        plain_code, output = run(project, row.command, project.env)
        assert plain_code == row.code, (row, output)
        plain = kept(project)
        code, output, tests, unseen = run_probed(project, row.command)
        assert (code, kept(project), tests) == (row.code, plain, row.tests), (row, output)
        assert row.unseen in unseen if row.unseen else not unseen, row


def go_tests(package, body, *imports):
    imported = "".join(f'import "{name}"\n' for name in ("testing", *imports))
    return f"package {package}\n{imported}{body}\n"


GO = {
    "api/go.mod": "module shop\n\ngo 1.20\n",
    "api/a_test.go": go_tests(
        "shop",
        """var mode = flag.String("mode", "", "")
func TestA(t *testing.T) { fmt.Print("FAIL to connect\\nno line break") }
func Test_test(t *testing.T) { t.Log("\\n--- FAIL: Inner (0.00s)") }
func BenchmarkA(b *testing.B) {}""",
        "flag",
        "fmt",
    ),
    "other/go.mod": "module other\n\ngo 1.20\n",
    "other/b_test.go": go_tests(
        "other", "func TestB(t *testing.T) { if testing.Verbose() { t.Fatal() } }"
    ),
}
BOTH = "TestA Test_test"
GO_ROWS = [
    Row("go test -C api ./...", BOTH),
    Row("go -C api test -run test .", "Test_test"),
    Row("go test -C=api . -args -mode test", BOTH),
    Row("go test -C api -v . > out", BOTH),
    Row('go test -C api -json . | grep -c \'"Action":"pass"\' > out', BOTH),
    Row("GOFLAGS=-count=2 go test -C api -run TestA .", "TestA TestA"),
    Row("go test -C api . 2>&1 | tee out", unseen="piped"),
    Row("cd api && go test | grep -x 'no line breakPASS'", unseen="piped"),
    Row("go test -C api -run NONE -bench . -benchtime 1x", unseen="benchmarks"),
    Row("go test -C api -list . > out"),
    Row("go test -C api -c=true -o /dev/null"),
    Row('env -i PATH="$PATH" go version > out'),
    Row("go test -C other ./...", unseen="otherwise"),
    Row("go test -C other -v ./...", "!TestB", code=1),
]


@pytest.fixture
def go_project(repo, go_cache):
    repo.offer("go", go())
    repo.env.update(GOCACHE=str(go_cache), GOTOOLCHAIN="local", GOPROXY="off", CGO_ENABLED="0")
    repo.write(GO)
    return repo


def test_go(go_project):
    compare(go_project, GO_ROWS)
    only = [Case("shop", ("TestA",), "pass")]
    assert run_probed(go_project, "go test -C api . -args -mode x", only=only)[2] == "TestA"
    # What a goal that is a number would read.
    assert "no line break" in run_probed(go_project, "go test -C api")[1]
    assert re.fullmatch(r"ok  \tshop\t\S+\n", run_probed(go_project, "go test -C api .")[1])


def test_the_guard_says_where_a_probe_stood_aside_and_still_runs_the_old_tests(go_project):
    def commit(factor):
        test = f"func TestC(t *testing.T) {{ if Factor != {factor} {{ t.Fail() }} }}"
        source = f"package c\nconst Factor = {factor}\n"
        go_project.commit({"api/c/c.go": source, "api/c/c_test.go": go_tests("c", test)})

    commit(2)
    commit(3)
    check = "go test -C api . && go test -C api ./c > /dev/null"
    guard = ("guard", "--base", "HEAD~", "--check", check)
    found = go_project.loop(*guard, "--json").expect(1).json
    [spot] = found["blindSpots"]
    assert "listed only some of its tests, so the guard saw less" in spot
    assert "old-checks-fail" in [finding["rule"] for finding in found["findings"]]
    go_project.commit({"api/README": "A shop.\n"})
    assert "piped or redirected" in " ".join(go_project.loop(*guard).expect(0).out.split())


CARGO = {
    "Cargo.toml": """[package]
name = "test"
version = "0.1.0"
edition = "2021"
[[test]]
name = "own"
harness = false
test = false
""",
    "tests/test.rs": """
#[test] fn a() { println!("hello"); }
#[test] fn test() {}
#[test] #[ignore] fn broken() { print!("oh"); panic!(); }
#[test] #[ignore] fn serves() { std::process::Command::new("sleep").arg("999").spawn().unwrap(); }
""",
    "tests/own.rs": 'fn main() { std::process::exit(std::env::var("BREAK").is_ok() as i32); }',
}
ALL = "a test ~broken ~serves"
CARGO_ROWS = [
    Row("cargo test --test test", ALL),
    Row("cargo --offline --color never t -q test", "test"),
    Row("cargo test -- --exact test", "test"),
    Row("cargo test -- --test-threads 1 2>&1 | grep ^test > out", ALL),
    Row("cargo test -- --nocapture --test-threads 1", ALL),
    Row("cargo test broken -- --ignored --nocapture --test-threads 1", "!broken", code=101),
    Row("cargo test serves -- --ignored", "serves"),
    Row("cargo test -q -- --test-threads 1 > out 2>&1", unseen="-q"),
    Row("cargo test -- --test-threads 1 > out", unseen="2>&1"),
    Row("cargo test -- --format terse", unseen="tests/test.rs does not list"),
    Row("cargo test -- --list > out"),
    Row("cargo test --test own", unseen="tests/own.rs does not list"),
    Row("cargo nextest --color never run --test test > out", ALL),
    Row("cargo nextest run --no-capture -E 'test(=a)' > out", unseen="captures no output"),
    Row("cargo nextest run --no-run"),
]


def test_cargo(folder):
    with_cargo(folder)
    folder.offer("cargo-nextest", nextest())
    folder.write(CARGO)
    compare(folder, CARGO_ROWS)
    only = [Case("tests/test.rs", ("a",), "pass")]
    assert run_probed(folder, "cargo test", only=only)[2] == "a"
    assert run_probed(folder, "cargo test -- --exact a", only=only)[2] == "a"
    # A known failure must not excuse a harness that names no tests.
    both = "BREAK=1 cargo test --test own --test test broken -- --ignored"
    assert run_probed(folder, both, forgive=True)[2] == "!broken !tests/own.rs"


PYTHON = {
    "test_a.py": """\
import os, subprocess, sys, unittest
class T(unittest.TestCase):
    def test_nests(self):
        inner = subprocess.run([sys.executable, "-m", "unittest", "inner"], capture_output=True)
        self.assertEqual(inner.returncode, 1)
""",
    "inner.py": "import unittest\nclass T(unittest.TestCase):\n    def test_x(self): self.fail()\n",
    "closes.py": """\
import os, unittest
class T(unittest.TestCase):
    def test_closes(self): os.closerange(3, 100)
""",
}
PYTHON_ROWS = [
    Row("python -m pytest -q -p no:legacypath > out", "test_nests"),
    Row("python -m pytest --markers > out"),
    Row("python -m unittest test_a closes 2> out", "test_closes test_nests"),
    Row("env -u LOOP_TREE python -m unittest closes"),
]


def test_python(folder):
    with_python_tools(folder).write(PYTHON)
    folder.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
    compare(folder, PYTHON_ROWS)


NODE = {
    "package.json": json.dumps({"jest": {"testMatch": ["**/a.test.js"], "transform": {}}}),
    "a.test.js": "it('a', () => {});",
    "own.config.mjs": "import test from './shared.mjs'; export default {test};",
    "shared.mjs": "export default {globals: true, reporters: ['junit'], outputFile: 'report.xml'};",
    "stubs.js": """\
const fs = require('fs');
const {writeFileSync} = fs;
beforeEach(() => { fs.writeFileSync = () => { throw new Error('no writing'); }; });
afterEach(() => { fs.writeFileSync = writeFileSync; });
it('a', () => {});
""",
    "emits.js": "new (require('stream').Readable)().emit('test:start');",
}
NODE_ROWS = [
    Row("jest --coverage 2> /dev/null > out && grep 'All files' out", "a"),
    Row("jest --json | grep -o '\"numPassedTests\":1' > out", "a"),
    Row("jest --listTests > out"),
    Row("vitest run --globals --reporter=json | grep -o '\"numPassedTests\":1' > out", "a"),
    Row("vitest run -c own.config.mjs && grep -c '<testcase' report.xml > out && rm report.xml",
        unseen="names reporters"),
    Row("mocha -R tap stubs.js > out", "a"),
    Row("node emits.js"),
]  # fmt: skip


def test_node(folder):
    with_node_tools(folder, "jest", "vitest", "mocha")
    folder.write(NODE)
    compare(folder, NODE_ROWS)
