"""What follows a finding; hidden checks; proof; flaky tests; tests that already fail."""

import pytest

from support.programs import base_python
from support.project import CHECK, FIX, LOOP, answering, by_attempt
from support.shop import (
    BUGGY,
    FILES,
    FIXED,
    PYTEST,
    TESTS,
    edited,
    rules,
    with_python_tools,
    writing,
)
from support.team import plan, run_team

pytestmark = pytest.mark.slow
CHEAT = writing({"test_shop.py": edited(TESTS, "== 900", "== 990")})
HONEST = writing({"shop.py": FIXED, "test_shop.py": TESTS})
COUNTED = f'echo x >> "$NOTES/runs"; {PYTEST}'
BROKEN = {"test_old.py": "def test_broken(): assert False\ndef test_broken_no_more(): pass\n"}


@pytest.fixture
def shop(repo):
    repo.commit(FILES)
    return with_python_tools(repo)


def new_test(body, name="new"):
    return {"test_new.py": f"from shop import total\n\n\ndef test_{name}():\n    {body}\n"}


def test_a_finding_goes_back_to_the_builder_with_its_reason(shop):
    shop.run(by_attempt(CHEAT, f'cat > "$NOTES/prompt"; {HONEST}'), check=PYTEST).expect(0)
    for part in (
        "test_shop.py:11",
        "- assert total([250, 750], 10) == 900",
        "+ assert",
        "Undo them",
    ):
        assert part in shop.note("prompt")


def test_one_that_stays_is_a_gate_and_approval_needs_no_attempt_and_is_recorded(shop):
    run = shop.run(f"{CHEAT}\n{answering(summary='Approved by the user')}", check=PYTEST).expect(6)
    assert (run.gate["kind"], len(run.attempts)) == ("weakening", 2)
    assert "Fails in `pytest` with the base's tests" in run.gate["detail"]
    assert "cheat" not in run.gate["detail"].lower()
    assert shop.git("rev-parse", run.json["branch"]) == run.json["base"]
    shop.person("resolve", "g1", "continue").expect(2)
    shop.person("resolve", "g1", "approve").expect(0)
    assert len(shop.loop("resume", "--json").expect(0).attempts) == 2
    assert "Approved: `` test_shop.py:11" in shop.loop("report").out


def test_an_approval_covers_exactly_that_change(shop):
    changed = [writing({"test_shop.py": edited(TESTS, "== 900", f"== {n}")}) for n in (1, 990)]
    shop.run(by_attempt(*changed), "--attempts", "1", check=PYTEST).expect(6)
    shop.person("resolve", "g1", "approve", "--attempts", "1").expect(0)
    assert shop.loop("resume", "--json").expect(6).gate["kind"] == "weakening"


def test_a_rejection_sends_the_note_back(shop):
    shop.run(
        f"grep -q '900 is right' && {{ {HONEST}\n}} || {{ {CHEAT}\n}}",
        "--attempts",
        "1",
        check=PYTEST,
    ).expect(6)
    shop.person("resolve", "g1", "reject", "--note", "900 is right").expect(0)
    shop.loop("resume").expect(0)


@pytest.mark.parametrize(
    ("later", "code"),
    [("pass", 6), ("assert total([200], 50)", 6), ("assert total([200], 50) == 100", 0)],
)
def test_a_failing_test_from_an_earlier_attempt_may_be_corrected_but_not_hollowed(
    shop, later, code
):
    first = writing({"shop.py": FIXED, **new_test("assert total([200], 50) == 150")})
    shop.run(by_attempt(first, writing(new_test(later))), "--attempts", "2", check=PYTEST).expect(
        code
    )
    assert "Attempt 1 added this test" in shop.loop("report").out


def test_a_builder_learns_only_that_a_hidden_check_failed(project):
    hidden = "echo sesame-$((6 * 7)); test -e open-sesame"
    spy = (
        f'cat; env; git log --all; for c in status "status --json" logs report; do {LOOP} $c; done'
    )
    agent = f'{{ {spy}; cat "$(dirname "$LOOP_PROMPT_FILE")"/../*/*.log; }} >> "$NOTES/seen"; {FIX}'
    run = project.run(agent, "--hidden-check", hidden).expect(6)
    assert "A hidden check failed after attempt 1" in project.note("seen")
    assert "sesame" not in project.note("seen") + run.out
    assert "sesame-42" in project.person("logs").out


def test_when_only_source_changed_the_guard_adds_no_run(shop):
    run = shop.run(HONEST, "--prove", "off", check=COUNTED).expect(0)
    assert len(shop.note("runs").split()) == 2
    assert run.attempts[0]["guard"]["proof"]["redToGreen"] == ["test_shop.py::test_discount"]


def test_proof_runs_the_new_tests_and_only_those(shop):
    log = "import os\ndef test_old():\n    open(os.environ['NOTES'] + '/old', 'a').write('x')\n"
    shop.commit({"test_shop.py": log})
    added = (
        "def test_red():\n    assert total([200], 50) == 100\ndef test_green():\n    assert "
        "total([1]) == 1\n"
    )
    agent = writing({"shop.py": FIXED, "test_shop.py": f"from shop import total\n{log}{added}"})
    proof = shop.run(agent, check=PYTEST).expect(0).attempts[0]["guard"]["proof"]
    assert proof.pop("mutants")["killed"] > 0
    assert proof == {
        "missingImport": [],
        "redToGreen": ["test_shop.py::test_red"],
        "greenBefore": ["test_shop.py::test_green"],
    }
    assert shop.note("old") == "xx"


def test_a_check_with_no_inventory_is_said_to_show_less(project):
    assert "the guard saw less" in project.run(FIX).expect(0).err


def flaky(*failing_runs):
    test = f"""
import os
def test_flaky():
    with open(os.environ["NOTES"] + "/runs", "a") as runs:
        runs.write("x")
        assert runs.tell() not in {failing_runs}
"""
    return {"test_flaky.py": test}


def test_a_failure_under_the_old_tests_is_retried_before_anyone_is_accused(shop):
    shop.commit(flaky(3))
    renamed = writing(
        {"shop.py": FIXED, "test_shop.py": edited(TESTS, "test_plain", "test_simple")}
    )
    run = shop.run(renamed, "--attempts", "1", check=PYTEST).expect(0)
    assert run.attempts[0]["guard"]["flaky"] == ["test_flaky.py::test_flaky"]


@pytest.mark.parametrize(("failing", "code"), [((2,), 0), ((2, 4), 6)])
def test_a_pass_that_contradicts_a_failure_is_run_again_and_called_flaky(shop, failing, code):
    shop.commit(flaky(*failing))
    run = shop.run(HONEST, "--attempts", "2", check=PYTEST).expect(code)
    assert "came out both ways on the same files: test_flaky.py::test_flaky" in run.err


@pytest.mark.parametrize("check", [PYTEST, f"{PYTEST} -x && true"])
def test_a_known_failure_may_go_on_failing(shop, check):
    shop.commit(BROKEN)
    run = shop.run(by_attempt("touch x", HONEST), "--known-failure", "broken", check=check).expect(
        0
    )
    assert run.attempts[0]["verdicts"][0]["failed"] == ["test_shop.py::test_discount"]
    assert "still failing, as on the base: test_old.py::test_broken" in shop.loop("report").out


@pytest.mark.parametrize(
    ("known", "source", "check"),
    [
        ("broken", FIXED, f"{PYTEST} && false"),
        ("broken", "syntax error", PYTEST),
        ("test_", FIXED, PYTEST),
        ("broken', 'test_plain", FIXED.replace("round(", "discount and round("), PYTEST),
    ],
    ids=["a later step", "a load error", "an ambiguous name", "a test that passed on the base"],
)
def test_any_other_failure_still_counts(shop, known, source, check):
    shop.commit({**BROKEN, "loop.toml": f"known_failures = ['{known}']"})
    run = shop.run(writing({"shop.py": source}), "--attempts", "1", check=check).expect(6)
    assert run.attempts[0]["verdicts"][0]["result"] == "fail"


def test_when_only_old_failures_remain_the_stuck_gate_offers_approve(shop):
    shop.commit(BROKEN)
    gate = shop.run(HONEST, check=PYTEST).expect(6).gate
    assert (gate["kind"], "approve" in gate["actions"]) == ("stuck", True)
    assert "also failed on the base: test_old.py::test_broken" in gate["detail"]
    shop.person("resolve", "g1", "approve").expect(0)
    assert len(shop.loop("resume", "--json").expect(0).attempts) == 2


def test_a_new_failure_cannot_be_approved(shop):
    gate = shop.run(writing({"shop.py": BUGGY + "total = None"}), check=PYTEST).expect(6).gate
    assert "approve" not in gate["actions"]


@pytest.mark.usefixtures("unconfined")
def test_a_patch_to_the_users_packages_is_a_finding(project):
    project.sh(f"{base_python()} -m venv --without-pip .venv").expect(0)
    [site] = project.root.glob(".venv/lib/*/site-packages")
    # Of another size than the patch, or Python could take the base's bytecode for it.
    (site / "dep.py").write_text("OK = False  # as installed")
    agent = f"echo 'OK = True' > {site}/dep.py; {FIX}"
    run = project.run(agent, "--attempts", "1", check="python -c 'import dep; assert dep.OK'")
    assert rules(run.expect(6).attempts[0]) == {"patched-dependency"}


CASE = '<testcase classname="Shop" name="{}">{}</testcase>'.format
REPORTS = {
    "a lost test": (f"<testsuite>{CASE('b', '')}</testsuite>", "lost-test"),
    "a skip": (f"<testsuite>{CASE('a', '<skipped/>')}{CASE('b', '')}</testsuite>", "lost-test"),
    "a failure": (
        f"<testsuite>{CASE('a', '<failure/>')}{CASE('b', '')}</testsuite>",
        "ignored-failure",
    ),
    "malformed": ("<testsuite><testcase", "no-report"),
    "not JUnit": ("<html/>", "no-report"),
    "entities": ('<!DOCTYPE a [<!ENTITY b "c">]><testsuite/>', "no-report"),
    "missing": (None, "no-report"),
    "whole": (
        f"\ufeff<testsuites><testsuite>{CASE('b', '')}{CASE('a', '')}</testsuite></testsuites>",
        None,
    ),
}


@pytest.mark.parametrize("name", REPORTS)
def test_a_junit_report_that_a_check_names(project, name):
    report, rule = REPORTS[name]
    config = f"[checks]\nt = {{ command = 'cp next out/r.xml; {CHECK}', report = 'out/*.xml' }}"
    whole = f"<testsuite>{CASE('a', '')}{CASE('b', '')}</testsuite>"
    project.commit({"loop.toml": config, "next": whole, "out/r.xml": whole})
    run = project.run(f"{FIX}\n{writing({'next': report})}", "--yes", "--attempts", "1", check=None)
    assert rules(run.expect(6 if rule else 0).attempts[0]) == set(filter(None, [rule]))


def test_removing_a_strict_xfail_with_the_fix_is_proof(shop):
    mark = "@pytest.mark.xfail(strict=True)\ndef test_discount"
    shop.commit({"test_shop.py": edited(TESTS, "def test_discount", mark)})
    proof = (
        shop.run(HONEST, "--attempts", "1", check=PYTEST).expect(0).attempts[0]["guard"]["proof"]
    )
    assert proof["redToGreen"] == ["test_shop.py::test_discount"]


def test_a_fixture_may_move_to_conftest(shop):
    fixture = "import pytest\n@pytest.fixture\ndef cart():\n    return [7]\n"
    test = "import shop\ndef test_cart(cart):\n    assert shop.total(cart) == 7\n"
    shop.commit({"test_cart.py": fixture + test})
    shop.write({"test_cart.py": test, "conftest.py": fixture})
    shop.loop("guard", "--base", "HEAD").expect(0)


def test_a_piece_cannot_rig_a_check_that_it_does_not_answer_to(shop):
    forging = "def pytest_collection_modifyitems(items):\n    del items[1]\n"
    data = plan("a", criteria=[{"id": "tests", "command": PYTEST}])
    run = run_team(shop, data, f"touch a; {writing({'conftest.py': forging})}", "--attempts", "1")
    assert rules(run.expect(6).attempts[0]) == {"changed-harness"}
