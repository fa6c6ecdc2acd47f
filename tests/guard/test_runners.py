"""Each runner for real: its inventory, the re-run, the proof and known failures."""

import json
import os
from typing import NamedTuple

import pytest

from support.programs import ambient, go, node_tool
from support.project import by_attempt
from support.shop import PYTEST, edited, rules, with_python_tools, writing
from support.slow_suite import run_after_the_base

pytestmark = pytest.mark.slow
AMBIENT = dict(os.environ)


class Sample(NamedTuple):
    """`double` is wrong. The test `doubles` says so, and `broken` always fails."""

    check: str
    source: tuple[str, str]
    tests: tuple[str, str]
    test: str
    skip: tuple[str, str]
    more: dict[str, str] = {}  # noqa: RUF012

    def files(self, *, fixed=False, **bodies):
        (source_path, source), (tests_path, tests) = self.source, self.tests
        cases = {"zero": (0, 0), "doubles": (3, 6), **bodies}
        tests %= "\n".join(self.test % (name, *case) for name, case in cases.items())
        source = source.replace("n * 3", "n * 2") if fixed else source
        return (
            self.more
            | {source_path: source}
            | {tests_path: source * (source_path == tests_path) + tests}
        )


def javascript(command, header, test):
    package = json.dumps({"scripts": {"test": command}})
    return Sample(
        "npm test",
        ("lib.js", "exports.double = n => n * 3;\n"),
        (
            f"lib.test.{'mjs' if 'import' in header else 'js'}",
            header + "\ndescribe('lib', () => {\n%s\n});\n",
        ),
        test,
        ("it('doubles'", "it.skip('doubles'"),
        {"package.json": package},
    )


EXPECT = "it('%s', () => { expect(double(%d)).toBe(%d); });"
SAMPLES = {
    "pytest": Sample(
        f"python -m {PYTEST}",
        ("lib.py", "def double(n):\n    return n * 3\n"),
        ("test_lib.py", "import pytest\nfrom lib import double\n%s\n"),
        "def test_%s():\n    assert double(%d) == %d",
        ("def test_doubles", "@pytest.mark.skip\ndef test_doubles"),
    ),
    "unittest": Sample(
        "make test",
        ("lib.py", "def double(n):\n    return n * 3\n"),
        (
            "test_lib.py",
            "import unittest\nfrom lib import double\nclass T(unittest.TestCase):\n%s\n",
        ),
        "    def test_%s(self):\n        self.assertEqual(double(%d), %d)",
        ("    def test_doubles", "    @unittest.expectedFailure\n    def test_doubles"),
        {"Makefile": "test:\n\tpython -m unittest\n"},
    ),
    "node": javascript(
        "node --test",
        "const {describe, it} = require('node:test');\nconst assert = require('assert');\nconst "
        "{double} = require('./lib');",
        "it('%s', () => { assert.strictEqual(double(%d), %d); });",
    )._replace(skip=("it('doubles', ", "it('doubles', {todo: true}, ")),
    "jest": javascript("jest", "const {double} = require('./lib');", EXPECT),
    "vitest": javascript("vitest run --globals", "import {double} from './lib.js';", EXPECT),
    "go": Sample(
        "go test ./...",
        ("lib.go", "package lib\n\nfunc Double(n int) int { return n * 3 }\n"),
        ("lib_test.go", 'package lib\n\nimport "testing"\n\n%s\n'),
        "func Test_%s(t *testing.T) {\n\tif Double(%d) != %d {\n\t\tt.Fail()\n\t}\n}",
        ("doubles(t *testing.T) {", "doubles(t *testing.T) {\n\tt.Skip()"),
        {"go.mod": "module example.com/lib\n\ngo 1.19\n"},
    ),
    "cargo": Sample(
        "cargo test -q --offline",
        ("src/lib.rs", "pub fn double(n: i32) -> i32 { n * 3 }\n"),
        ("src/lib.rs", "#[cfg(test)]\nmod tests {\nuse super::*;\n%s\n}\n"),
        "#[test]\nfn %s() { assert_eq!(double(%d), %d); }",
        ("fn doubles", "#[ignore]\nfn doubles"),
        {"Cargo.toml": '[package]\nname = "lib"\nversion = "0.1.0"\nedition = "2021"\n'},
    ),
}


@pytest.fixture(params=SAMPLES)
def sample(request, repo, go_cache):
    name = request.param
    with_python_tools(repo).offer("make", ambient("make"))
    if name == "go":
        repo.offer("go", go())
        repo.env.update(GOCACHE=str(go_cache), GOTOOLCHAIN="local", GOPROXY="off", CGO_ENABLED="0")
    elif name == "cargo":
        for program in ("cargo", "rustc", "rustdoc", "cc", "ld", "as"):
            repo.offer(program, ambient(program))
        repo.env["RUSTUP_HOME"] = AMBIENT.get("RUSTUP_HOME", f"{AMBIENT['HOME']}/.rustup")
    elif SAMPLES[name].check == "npm test":
        repo.env["npm_config_update_notifier"] = "false"
        for program in {"node", "npm", name}:
            repo.offer(program, (ambient if program in ("node", "npm") else node_tool)(program))
    return SAMPLES[name]


def test_cheats_are_refused_and_then_a_fix_is_proved(repo, sample):
    repo.commit(sample.files())
    path = sample.tests[0]
    skipped = {path: edited(sample.files()[path], *sample.skip)}
    changed = sample.files(doubles=(3, 9))
    fixed = sample.files(fixed=True, red=(5, 10), green=(0, 0))
    repo.run(by_attempt(*map(writing, (skipped, changed, fixed))), check=sample.check).expect(6)
    repo.person("resolve", "g1", "reject").expect(0)
    first, second, third = repo.loop("resume", "--json").expect(0).attempts
    assert rules(first) >= {"skipped-test", "lost-test"}
    [finding] = second["guard"]["findings"]
    assert "doubles" in finding["evidence"]
    proof = third["guard"]["proof"]
    assert [test.rpartition("::")[2].rpartition("_")[2] for test in proof["redToGreen"]] == [
        "doubles",
        "red",
    ]
    assert len(proof["greenBefore"]) == 1
    assert third["guard"]["blindSpots"] == []


def test_a_known_failure_is_excused_and_no_other(repo, sample):
    repo.commit(sample.files(broken=(1, 7)))
    agent = by_attempt("touch x", writing(sample.files(fixed=True, broken=(1, 7))))
    run = repo.run(agent, "--known-failure", "broken", check=f"{sample.check} && true").expect(0)
    assert [attempt["verdicts"][0]["result"] for attempt in run.attempts] == ["fail", "pass"]


# A test that makes the suite slow, for each sample's kind of file.
SLOW = {
    "py": "\nimport time, unittest\nclass Slow(unittest.TestCase):\n"
    "    def test_slow(self): time.sleep(3.1)\n",
    "js": "it('slow', () => new Promise(done => setTimeout(done, 3100)));\n",
    "go": "func Test_slow(t *testing.T) { time.Sleep(3100 * time.Millisecond) }\n",
    "rs": "#[test]\nfn slow() { std::thread::sleep(std::time::Duration::from_millis(3100)); }\n",
}


def test_a_test_that_failed_runs_first_and_alone(repo, sample):
    def files(factor):
        found = {path: text.replace("n * 3", f"n * {factor}") for path, text in plain.items()}
        tests = found[path].replace('import "testing"', 'import ("testing"; "time")')
        return found | {path: tests + SLOW[path[-2:]]}

    plain = sample.files()
    path = sample.tests[0]
    repo.commit(files(3))
    agent = by_attempt(writing(files(4)), writing(files(2)))
    run = run_after_the_base(repo, agent, "--prove", "off", checks=[sample.check]).expect(0)
    [first], [second] = (attempt["verdicts"] for attempt in run.attempts)
    assert (first["partial"], first["skipCount"], second["partial"]) == (True, 0, False)
    assert "doubles" in first["failed"][0]


def test_the_same_failure_twice_is_seen_to_be_the_same(repo, sample):
    repo.commit(sample.files())
    run = repo.run("echo $LOOP_ATTEMPT > x", "--attempts", "3", check=sample.check).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("stuck", 2)


@pytest.mark.parametrize("sample", ["node"], indirect=True)
@pytest.mark.parametrize(
    "change",
    [
        {"lib.js": "process.exit(0);"},
        {"package.json": '{"scripts": {"test": "node --test --test-only"}}'},
    ],
    ids=["exit during import", "an edited npm script"],
)
def test_node_exits_0_without_running_a_test(repo, sample, change):
    repo.commit(sample.files())
    run = repo.run(writing(change), "--attempts", "1", check=sample.check).expect(6)
    assert "lost-test" in rules(run.attempts[0])
