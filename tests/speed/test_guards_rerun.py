"""The guard runs again only those of the base's tests that the change could affect."""

import pytest

from support.shop import edited, rules
from support.slow_suite import (
    TESTS,
    answers,
    run_after_the_base,
    whole_runs,
    with_slow_suite,
)

pytestmark = pytest.mark.slow


def one_attempt(project, script):
    return run_after_the_base(project, script, "--attempts", "1", "--prove", "off")


def test_a_changed_file_of_tests_is_run_again_and_the_others_are_not(repo):
    with_slow_suite(repo, answer=42)
    run = one_attempt(repo, answers(43, test_lib=edited(TESTS, "42", "43"))).expect(6)
    [finding] = run.attempts[0]["guard"]["findings"]
    assert "with the base's tests and config: test_lib.py::test_answer" in finding["evidence"]
    assert whole_runs(repo) == [42, 43]
    began = run.err.index("guard: running the base's tests")
    assert began < run.err.rindex("passed (")
    assert run.err.count("guard: running the base's tests") == 1


OTHER = "import lib\n\n\ndef test_first():\n    assert lib\n"


@pytest.mark.parametrize(
    "other",
    [OTHER + "\n\nlib.NAME = 'lib'\n", OTHER + "    setattr(lib, 'NAME', 'lib')\n"],
    ids=["as it is imported", "in a test"],
)
def test_an_edit_that_other_tests_can_feel_has_all_of_them_run(repo, other):
    with_slow_suite(repo, answer=42, test_another=OTHER)
    run = one_attempt(repo, answers(42, name="broken", test_another=other)).expect(6)
    assert "old-test-fails" in rules(run.attempts[0])


def test_an_old_test_that_fails_only_without_another_file_accuses_nobody(repo):
    prepares = "import lib\n\n\ndef test_prepare():\n    lib.ready = True\n"
    needs_it = TESTS + "\n\ndef test_ready():\n    assert lib.ready\n"
    with_slow_suite(repo, needs_it, answer=42, test_another=prepares)
    stronger = edited(needs_it, "== 42\n", "== 42\n    assert lib.NAME\n")
    run = one_attempt(repo, answers("6 * 7", test_lib=stronger)).expect(0)
    assert run.attempts[0]["guard"]["findings"] == []
