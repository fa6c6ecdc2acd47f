"""Prompts that a capable model can use."""

import sys

import pytest

from loopwright.agents.prompts.failure_digest import digest

from support.project import FIX, KEEP_PROMPT, by_attempt
from support.team import MAKE, critic, plan, run_team

RUNNERS = {
    "tap": ("ok {n} - fine\n  ---\n  duration_ms: 1\n  ...", "not ok {n} - broken"),
    "pytest": ("tests/a.py::fine_{n} PASSED [ 10%]", "_____ broken_{n} _____"),
    "unittest": ("fine_{n} (a.A.fine) ... ok", "FAIL: broken_{n} (a.A)"),
    "go": ("=== RUN   fine{n}\n--- PASS: fine{n} (0.00s)", "--- FAIL: Broken{n} (0.00s)"),
    "cargo": ("test fine_{n} ... ok", "---- broken_{n} stdout ----"),
    "jest": ("    ✓ fine {n} (1 ms)", "  ● broken {n}"),
    "mocha": ("    ✔ fine {n}", "  {n}) broken"),
}


@pytest.mark.parametrize(("passed", "failed"), RUNNERS.values(), ids=RUNNERS)
def test_every_failure_survives_the_cut_and_no_pass_does(passed, failed):
    lines = []
    for n in range(324):
        is_failure = n % 47 == 1
        stack = "    at some frame\n" * 2000
        failure = f"{failed.format(n=n)}\n  wanted {n} apples\n{stack}  raised at line {n}."
        lines.append(failure if is_failure else passed.format(n=n))
    shown, is_whole = digest("\n".join(lines), 32_000)
    for n in range(1, 324, 47):
        assert f"wanted {n} apples" in shown
        assert f"raised at line {n}." in shown
    assert ("fine" in shown, is_whole, len(shown) < 33_000) == (False, False, True)


def test_a_short_output_is_left_as_it_is():
    assert digest("ok 1\nnot ok 2\n", 1000) == ("ok 1\nnot ok 2\n", True)


def test_colours_are_left_out_of_a_short_output_too():
    assert digest("\x1b[31mFAIL\x1b[39m a.test.ts", 1000) == ("FAIL a.test.ts", True)


@pytest.mark.slow
def test_the_builder_is_told_which_failures_the_base_has_too(project):
    tests = "\n".join(
        f"    def test_{name}(self): assert open('answer').read().strip() in {good}"
        for name, good in (("old", ["42"]), ("new", ["0", "42"]))
    )
    project.commit({"test_a.py": f"import unittest\nclass A(unittest.TestCase):\n{tests}\n"})
    agent = f"{KEEP_PROMPT}; {by_attempt('echo 1 > answer', FIX)}"
    project.run(agent, check=f"{sys.executable} -m unittest").expect(0)
    listed = project.note("main-2").partition("These tests fail:\n")[2].splitlines()[:2]
    assert listed[0].endswith("test_new")
    assert listed[1].endswith("test_old (fails on the base too)")


def test_the_builder_is_offered_only_the_keys_that_apply(project):
    taste = {"id": "taste", "label": "It is tidy", "detail": "No stray files."}
    data = plan({"pieceId": "a", "criteria": ["a", "taste"]}, criteria=[taste])
    data["sections"]["criteria"]["items"].append({"id": "a", "command": "test -e a"})
    judge = f'cat > "$NOTES/critic-$LOOP_ATTEMPT"; {critic("grep -q 2 a", "Mind the cache")}'
    flags = ("--critic-cmd", judge, "--attempts", "2")
    done = run_team(project, data, f"{KEEP_PROMPT}; {MAKE}", *flags).expect(0)
    keys = ('"commit"', '"lesson"', '"dispute"')
    assert [key in project.note("a-1") for key in keys] == [True, True, False]
    assert [key in project.note("a-2") for key in keys] == [True, False, True]
    for told in ("- taste: It is tidy\n  No stray files.", "regression test", "conventions"):
        assert told in project.note("a-1")

    assert "`test -e a`" in project.note("critic-1").partition("Checks that have passed")[2]
    assert "Mind the cache" in project.note("critic-2").partition("failed last time")[2]
    for said in (done.err, project.loop("report").out):
        assert "notes: Mind the cache" in said
