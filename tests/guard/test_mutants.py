"""Mutants and the proof, with real runners."""

import os
from typing import NamedTuple

import pytest

from loopwright.checks import mutants
from loopwright.checks.check import Check, log_for
from loopwright.checks.proof import red_on_the_base
from loopwright.checks.runner import LocalChecker
from loopwright.checks.trials import Result, Trials
from loopwright.core.findings import GuardReport, Mutant, Mutants, Proof
from loopwright.core.plan import Criterion
from loopwright.git.repo import Repo
from loopwright.project.config import Config
from loopwright.project.settings import settings_from
from loopwright.views.proof import mutants_text, without_contradictions
from loopwright.workspace.config import Halted, WorkspaceConfig

from support.programs import ambient, go
from support.shop import with_python_tools

AMBIENT = dict(os.environ)
PYTEST = "PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 pytest -q"
UNITTEST = "python -m unittest"


class Sample(NamedTuple):
    """The work adds `tax` with a good test, and `fee` with one that asks for any answer."""

    check: str
    base: dict[str, str]
    work: dict[str, str]
    survivor: tuple[str, int, str, str]


SAMPLES = {
    "pytest": Sample(
        PYTEST,
        {"lib.py": ""},
        {
            "lib.py": "def tax(a, b):\n    return a * b\ndef fee(a, b):\n    return a + b\n",
            "test_lib.py": "from lib import fee, tax\n"
            "def test_tax():\n    assert tax(3, 2) == 6\n"
            "def test_fee():\n    assert fee(1, 2) is not None\n",
        },
        ("lib.py", 4, "return a + b", "return a - b"),
    ),
    "node": Sample(
        "node --test",
        {"lib.js": ""},
        {
            "lib.js": "exports.tax = (a, b) => a * b;\nexports.fee = (a, b) => a + b;\n",
            "lib.test.js": "const test = require('node:test');\nconst assert = require('assert');\n"
            "const lib = require('./lib');\n"
            "test('tax', () => assert.equal(lib.tax(3, 2), 6));\n"
            "test('fee', () => assert.ok(lib.fee(1, 2)));\n",
        },
        ("lib.js", 2, "exports.fee = (a, b) => a + b;", "exports.fee = (a, b) => a - b;"),
    ),
    "go": Sample(
        "go test ./...",
        {"go.mod": "module example.com/lib\n\ngo 1.19\n", "lib.go": "package lib\n"},
        {
            # Strings cannot be subtracted, so the mutant of `Join` does not build.
            "lib.go": "package lib\nfunc Tax(a, b int) int { return a * b }\n"
            "func Fee(a, b int) int { return a + b }\n"
            "func Join(a, b string) string { return a + b }\n",
            "lib_test.go": 'package lib\nimport "testing"\n'
            "func TestTax(t *testing.T) { if Tax(3, 2) != 6 { t.Fail() } }\n"
            "func TestFee(t *testing.T) { if Fee(1, 2) == 0 { t.Fail() } }\n",
        },
        (
            "lib.go",
            3,
            "func Fee(a, b int) int { return a + b }",
            "func Fee(a, b int) int { return a - b }",
        ),
    ),
    "cargo": Sample(
        "cargo test --lib --offline",
        {
            "Cargo.toml": '[package]\nname = "lib"\nversion = "0.1.0"\nedition = "2021"\n',
            "src/lib.rs": "",
        },
        {
            "src/lib.rs": "pub fn tax(a: i32, b: i32) -> i32 { a * b }\n"
            "pub fn fee(a: i32, b: i32) -> i32 {\n    a + b\n}\n"
            "#[cfg(test)]\nmod tests {\nuse super::*;\n"
            "#[test]\nfn taxes() { assert_eq!(tax(3, 2), 6); }\n"
            "#[test]\nfn fees() { let sum = fee(1, 2); assert!(sum != 0); }\n}\n",
        },
        ("src/lib.rs", 3, "a + b", "a - b"),
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("runner", SAMPLES)
def test_a_weak_test_leaves_a_survivor_and_a_good_one_none(repo, runner, go_cache):
    sample = SAMPLES[runner]
    with_python_tools(repo)
    if runner == "node":
        repo.offer("node", ambient("node"))
    if runner == "go":
        repo.offer("go", go())
        repo.env.update(GOCACHE=str(go_cache), GOTOOLCHAIN="local", GOPROXY="off", CGO_ENABLED="0")
    if runner == "cargo":
        for program in ("cargo", "rustc", "cc", "ld", "as"):
            repo.offer(program, ambient(program))
        repo.env["RUSTUP_HOME"] = AMBIENT.get("RUSTUP_HOME", f"{AMBIENT['HOME']}/.rustup")
    repo.commit(sample.base)
    repo.write(sample.work)
    arguments = ("--base", "HEAD", "--check", sample.check, "--prove", "report", "--json")
    proof = repo.loop("guard", *arguments).expect(0).json["proof"]
    survivor = dict(zip(("path", "line", "before", "after"), sample.survivor, strict=True))
    assert proof["mutants"] == {"killed": 1, "survived": [survivor], "untried": 0}
    assert (len(proof["missingImport"]), proof["redToGreen"], proof["greenBefore"]) == (2, [], [])


def unit_tests(**bodies):
    methods = "".join(f"    def test_{name}(self): {body}\n" for name, body in bodies.items())
    return {"test_lib.py": f"import unittest\nimport lib\nclass T(unittest.TestCase):\n{methods}"}


def function(body):
    return {"lib.py": f"def f(a, b):\n    {body}\n"}


@pytest.mark.slow
def test_the_ending_shows_survivors_and_tells_a_missing_name_from_a_red_test(repo):
    with_python_tools(repo).commit(function("return a") | unit_tests(old="pass"))
    source = {"lib.py": "def f(a, b):\n    return b\ndef tax(a, b):\n    return a * b\n"}
    repo.write(source | unit_tests(old="pass", tax="assert lib.tax(1, 2) is not None"))
    arguments = ("guard", "--base", "HEAD", "--check", UNITTEST)
    said = " ".join(repo.loop(*arguments, "--prove", "report").expect(0).out.split())
    assert "only as it uses a new name: test_lib.py::T::test_tax" in said
    assert "no new test is red" not in said
    assert "the tests noticed 0 of 2 breakages" in said
    assert "lib.py:4 - return a * b + return a / b" in said

    repo.write(unit_tests(old="pass", tax="lib.tax(1, 2)", f="assert lib.f(1, 2) == 2", g="pass"))
    assert repo.loop(*arguments, "--json").expect(0).json["proof"] == {
        "redToGreen": ["test_lib.py::T::test_f"],
        "greenBefore": ["test_lib.py::T::test_g"],
        "missingImport": ["test_lib.py::T::test_tax"],
        "mutants": None,
    }


def test_prove_needs_a_check(project):
    assert "--check" in project.loop("guard", "--base", "HEAD", "--prove", "report").expect(2).err


class Work:
    """A change whose check has run on both sides, in this process."""

    def __init__(self, project, folder, base, work, check):
        project.commit(base)
        project.commit(work)
        repo = Repo.find(project.root)
        self.commits = (repo.resolve("HEAD~"), repo.resolve("HEAD"))
        config = WorkspaceConfig(repo, folder, self.commits[0], settings_from(Config()), "")
        self.announced = []
        self.trials = Trials(
            config, LocalChecker(config), lambda: False, lambda why, *_: self.announced.append(why)
        )
        before, now = (self._run(check, commit) for commit in self.commits)
        self.results = [Result(check, before.passed, before.inventory, now.passed, now.inventory)]
        assert now.passed

    def _run(self, criterion, commit):
        check = Check(criterion)
        with self.trials.checker.checking(commit, [check], lambda: False) as run:
            return run(check, log_for(self.trials.workspace_config, criterion))

    def mutants(self):
        return mutants.try_mutants(self.trials, *self.commits, self.results, Proof())


@pytest.fixture
def work(repo, tmp_path_factory, monkeypatch):
    for name, value in with_python_tools(repo).env.items():
        monkeypatch.setenv(name, value)
    monkeypatch.setattr(mutants, "MIN_SECONDS", 600)  # however busy the machine is

    def make(base, changed, command=UNITTEST, **options):
        check = Criterion("tests", command, **options)
        return Work(repo, tmp_path_factory.mktemp("work"), base, changed, check)

    return make


BASE = function("return a") | unit_tests(old="pass")
PRODUCT = function("return a * b")
WEAK = PRODUCT | unit_tests(old="pass", new="assert lib.f(3, 2)")
GOOD = PRODUCT | unit_tests(old="pass", new="assert lib.f(3, 2) == 6")
DIVIDED = Mutant("lib.py", 2, "return a * b", "return a / b")


@pytest.mark.slow
class TestWhatCountsAsNoticed:
    def test_an_old_test_is_not_asked(self, work):
        old = "assert type(lib.f(3, 1)) is int"
        weak = PRODUCT | unit_tests(old=old, new="assert lib.f(3, 2)")
        assert work(BASE | unit_tests(old=old), weak).mutants() == Mutants(0, (DIVIDED,))

    def test_a_rewritten_test_is(self, work):
        stronger = PRODUCT | unit_tests(old="assert lib.f(3, 2) == 6")
        assert work(BASE, stronger).mutants() == Mutants(killed=1)

    def test_a_hidden_check_is_never_run(self, work):
        hidden = work(BASE, GOOD, hidden=True)
        assert (hidden.mutants(), hidden.announced) == (None, [])

    def test_a_later_step_that_fails_kills_nothing(self, work):
        linted = work(BASE, WEAK, f"{UNITTEST} && ! grep -q / lib.py")
        assert linted.mutants() == Mutants(0, (DIVIDED,))

    def test_a_test_that_needs_an_old_one_runs_with_the_whole_check(self, work):
        first = "lib.ready = True"
        needy = PRODUCT | unit_tests(first=first, second="assert lib.ready and lib.f(3, 2)")
        assert work(BASE | unit_tests(first=first), needy).mutants() == Mutants(0, (DIVIDED,))

    def test_a_mutant_that_does_not_load_counts_for_nothing(self, work):
        source = {"lib.py": "a = b = [1]\nc = a + b\n"}
        base = BASE | {"lib.py": "a = b = [1]\n"}
        loads = source | unit_tests(old="pass", new="assert lib.c == [1, 1]")
        assert work(base, loads).mutants() == Mutants()

    def test_a_mutant_that_hangs_is_ended(self, work):
        loop = "def f(a, b):\n    while a < 9:\n        a %s b\n    return a\n"
        base = BASE | {"lib.py": loop % "*="}
        steps = {"lib.py": loop % "+="} | unit_tests(old="pass", new="lib.f(1, 2)")
        assert work(base, steps).mutants() == Mutants(killed=1)

    def test_a_check_with_no_inventory_runs_whole(self, work):
        source = {"lib.py": "a = b = []\nc = a + b\ndef f(a, b):\n    return a * b\n"}
        script = {"test_lib.py": "import lib\nassert lib.f(3, 2) == 6\n"}
        base = {"lib.py": "a = b = []\n", "test_lib.py": ""}
        assert work(base, source | script, "python test_lib.py").mutants() == Mutants(killed=1)


@pytest.mark.slow
def test_the_cap_and_the_time_leave_breakages_untried_and_a_halt_is_passed_on(work, monkeypatch):
    files = {"a.py": "x = 1\ny = 2\nz = 3\n", "b.py": "x = 4\n"}
    many = work(BASE, files | unit_tests(old="pass", new="pass"))
    monkeypatch.setattr(mutants, "MAX_MUTANTS", 2)
    capped = many.mutants()
    assert ([mutant.path for mutant in capped.survived], capped.untried) == (["a.py", "b.py"], 2)
    assert len(many.announced) == 3
    monkeypatch.setattr(mutants, "MIN_SECONDS", 0)
    assert many.mutants() == Mutants(untried=4)
    many.trials = many.trials._replace(halted=lambda: True)
    with pytest.raises(Halted):
        many.mutants()


@pytest.mark.slow
def test_red_on_the_base_names_only_the_tests_that_find_a_fault_there(work):
    source = {"lib.py": "def f(a, b):\n    return a * b\ndef g(): pass\n"}
    tests = unit_tests(old="assert lib.f(3, 1) == 3", red="assert lib.f(3, 2) == 6", g="lib.g()")
    done = work(BASE, source | tests)
    cases = done.results[0].now.cases
    red = red_on_the_base(done.trials, *done.commits, done.results, cases)
    assert red == {"test_lib.py::T::test_red"}


@pytest.mark.parametrize(
    ("found", "text"),
    [
        (Mutants(7, (DIVIDED,)), "the tests noticed 7 of 8 breakages"),
        (Mutants(1, (), 30), "the tests noticed 1 of 1 breakage; 30 more went untried"),
        (
            Mutants(untried=3),
            "3 breakages could not be tried: "
            "the tests took too long, or did not pass when run again",
        ),
    ],
)
def test_the_sentence(found, text):
    assert mutants_text(found) == text


def test_a_survivor_cannot_steer_the_terminal():
    dropped = Mutant("a.js", 3, "f('\x1b[2J');", "")
    assert str(dropped) == "a.js:3\n- f('<U+001B>[2J');"


def test_a_test_that_one_piece_made_green_is_not_called_green_before_by_the_next():
    second = GuardReport(proof=Proof(green_before=("a", "b")))
    proofs = [Proof(red_to_green=("a",)), second.proof]
    assert without_contradictions(second, proofs).proof.green_before == ("b",)
