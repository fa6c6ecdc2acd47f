"""The tests that failed last time run first. A pass, and a gate, take the whole check."""

import pytest

from support.project import KEEP_PROMPT, by_attempt
from support.shop import writing
from support.slow_suite import (
    CHECK,
    TESTS,
    answers,
    partial,
    run_after_the_base,
    whole_runs,
    with_slow_suite,
)
from support.tools import with_node_tools

pytestmark = pytest.mark.slow


def attempts(project, *scripts, args=()):
    agent = f"{KEEP_PROMPT}\n{by_attempt(*scripts)}"
    return run_after_the_base(project, agent, "--prove", "off", *args)


def test_the_rest_runs_only_once_the_failed_tests_pass(repo):
    run = attempts(with_slow_suite(repo), answers(1), answers(2), answers(42)).expect(0)
    assert partial(run) == [True, True, False]
    assert whole_runs(repo) == [0, 42]
    assert "The rest did not run" in repo.note("main-2")
    assert "test_lib.py::test_answer" in repo.note("main-2")
    assert "so the rest did not run" in run.err
    for command in ("status", "report"):
        assert "only the tests that failed before were run" in repo.loop(command).out
    assert f"the tests that failed before, on {run.json['base'][:7]}" in repo.loop("logs").out


def test_a_set_up_that_an_attempt_broke_is_tried_once_for_its_verdict(repo):
    setup = 'test -s requirements.txt || { basename "$PWD" >> "$NOTES/failed"; exit 1; }'
    with_slow_suite(repo).commit({"requirements.txt": "a", "loop.toml": f"setup = '{setup}'"})
    mended = f"echo a > requirements.txt; {answers(42)}"
    run = attempts(repo, ": > requirements.txt", mended, args=["--yes"]).expect(0)
    assert "set-up" in run.attempts[0]["verdicts"][0]["detail"]
    assert repo.note("failed").count("check-") == 1


def test_a_break_elsewhere_behind_a_mended_test_still_fails(repo):
    scripts = (answers(42, name="broken"), answers(42, name="still"), answers(42))
    run = attempts(with_slow_suite(repo), *scripts).expect(0)
    assert [attempt["verdicts"][0]["failed"] for attempt in run.attempts] == [
        ["test_lib.py::test_name"],
        ["test_lib.py::test_name"],
        [],
    ]
    assert partial(run) == [False, True, False]
    assert "did not run" not in repo.note("main-2")


IN_ORDER = """\
import lib

seen = []


def test_first():
    seen.append(lib.ANSWER)


def test_second():
    {}
"""


@pytest.mark.parametrize(
    "assertion",
    ["assert seen == [42]", "assert lib.ANSWER == 42\n    assert seen"],
    ids=["it fails otherwise alone", "it gets further, and then fails alone"],
)
@pytest.mark.every_row
def test_a_test_that_needs_the_one_before_it_costs_no_attempt(repo, assertion):
    run = attempts(with_slow_suite(repo, IN_ORDER.format(assertion)), answers(42)).expect(0)
    assert partial(run) == [False]


IN_ORDER_IN_JAVASCRIPT = """\
const lib = require("./lib");
const seen = [];
test("first", () => { seen.push(lib.ANSWER); });
test("second", () => { expect(seen).toEqual([42]); });
test("slow", () => new Promise((done) => setTimeout(done, 3100)));
"""


@pytest.mark.parametrize("check", ["jest", "vitest run --globals"])
@pytest.mark.every_row
def test_a_javascript_test_that_needs_the_one_before_it_costs_no_attempt(repo, check):
    with_node_tools(repo, check.split()[0])
    tests = {"lib.test.js": IN_ORDER_IN_JAVASCRIPT, "package.json": "{}"}
    repo.commit({"lib.js": "exports.ANSWER = 0;\n", **tests})
    agent = writing({"lib.js": "exports.ANSWER = 42;\n"})
    run = run_after_the_base(repo, agent, "--prove", "off", checks=[check]).expect(0)
    assert partial(run) == [False]
    assert "the tests that failed before" in repo.loop("logs").out


def test_a_misjudged_part_is_put_right_before_any_gate(repo):
    """Nothing in its output shows that it lacks the test before it."""
    silent = IN_ORDER.format("if seen != [42]:\n        raise ValueError")
    run = attempts(with_slow_suite(repo, silent), answers(42)).expect(0)
    assert partial(run) == [True, False]
    assert run.json["gates"] == []


def test_a_stuck_gate_has_the_whole_check_of_its_tree(repo):
    scripts = (answers(1), f"{answers(1)}; touch more")
    run = attempts(with_slow_suite(repo), *scripts).expect(6)
    assert (run.gate["kind"], partial(run)) == ("stuck", [True, False])
    assert whole_runs(repo) == [0, 1]


def test_a_budget_gate_has_the_whole_check_after_those_before_it(repo):
    spends = """echo '{"usage": {"tokens": 100}}' > "$LOOP_RESULT_FILE\""""
    needs_the_build = "import os\n\n\ndef test_built():\n    assert os.path.exists('built')\n"
    with_slow_suite(repo, test_built=needs_the_build)
    agent = f"{answers(1)}; {spends}"
    checks = ["touch built", CHECK]
    run = run_after_the_base(repo, agent, "--max-tokens", "50", checks=checks).expect(6)
    assert run.gate["kind"] == "budget"
    verdicts = run.attempts[0]["verdicts"]
    assert [one["criterion"] for one in verdicts[:2]] == [verdicts[0]["criterion"]] * 2
    assert [(one["partial"], one["failed"]) for one in verdicts] == [
        (False, []),
        (False, []),
        (False, ["test_lib.py::test_answer"]),
    ]


def test_a_known_failure_is_left_out(repo):
    broken = "\n\ndef test_broken():\n    assert not 'ran'\n"
    with_slow_suite(repo, TESTS + broken)
    run = attempts(repo, answers(1), answers(42), args=("--known-failure", "test_broken")).expect(0)
    assert partial(run) == [True, False]
    assert "assert not 'ran'" not in repo.note("main-2")


def test_a_quick_check_always_runs_whole(repo):
    with_slow_suite(repo).commit({"test_slow.py": None})
    run = attempts(repo, answers(1), answers(42)).expect(0)
    was_slow = run.json["baseline"][0]["seconds"] > 3  # on a machine that is very busy
    assert partial(run) == [was_slow, False]
