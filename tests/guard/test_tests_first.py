"""Tests are written, shown red and approved before the work starts."""

import pytest

from support.project import KEEP_PROMPT, by_attempt
from support.shop import with_python_tools
from support.team import by_piece, critic, pieces, plan, run_team, saved, tries

pytestmark = pytest.mark.slow
CHECK = "python3 -B -m unittest"
HEADER = "import unittest\n\nimport shop\n\n\nclass Shop(unittest.TestCase):\n"
OLD = HEADER + "    def test_tea(self):\n        self.assertEqual(shop.TEA, 1)\n"
NEW = HEADER + "    def test_jam(self):\n        self.assertEqual(shop.JAM, 2)\n"
WRITE = f"printf '{NEW}' > test_jam.py"
MEND = "echo 'JAM = 2' >> shop.py"


@pytest.fixture
def shop(project, env):
    env["LOOP_SANDBOX"] = "off"
    project.commit({"shop.py": "TEA = 1\n", "test_tea.py": OLD})
    return with_python_tools(project)


def agent(tests=WRITE, work=MEND):
    return f"{KEEP_PROMPT}; case $LOOP_PIECE in\n*tests) {tests}\n;;\n*) {work}\n;;\nesac"


def with_tests_first(project, script, *args):
    return project.run(script, "--tests-first", "--prove", "off", *args, check=CHECK)


def test_a_person_approves_red_tests_and_they_land_in_one_commit_with_their_fix(shop):
    done = with_tests_first(shop, agent()).expect(6)
    assert (done.gate["kind"], done.json["head"]) == ("review", done.json["base"])
    for text in ("test_jam", "+         self.assertEqual(shop.JAM, 2)"):
        assert text in done.gate["detail"]
    assert ("Write only the tests" in shop.note("tests-1"), shop.calls) == (True, ["tests"])
    shop.person("resolve", "g1", "approve").expect(0)
    run = shop.loop("resume", "--json").expect(0).json
    assert "These fail now: test_jam" in shop.note("main-1")
    assert shop.git("log", "--format=%s", f"{run['base']}..{run['head']}") == "fix it"
    assert {"test_jam.py", "shop.py"} == set(
        shop.git("diff", "--name-only", run["base"], run["head"]).split()
    )
    assert "test_jam" in pieces(run)["main"]["attempts"][0]["guard"]["proof"]["redToGreen"][0]


def test_rejected_tests_are_written_again(shop):
    with_tests_first(shop, agent(by_attempt(WRITE, WRITE.replace("JAM, 2", "JAM, 3")))).expect(6)
    shop.person("resolve", "g1", "reject", "--note", "Jam costs 3").expect(0)
    run = shop.loop("resume", "--json").expect(6).json
    assert ("JAM, 3" in run["gates"][1]["detail"], tries(run)) == (True, {"tests": 2, "main": 0})


@pytest.mark.parametrize(
    ("first", "fault"),
    [
        (f"{WRITE}; echo 'JAM = 0' >> shop.py", "this is source: shop.py"),
        (WRITE.replace("JAM, 2", "TEA, 1"), "no new test fails"),
        (f"{WRITE}; echo 'shop.TEA = 0' >> test_jam.py", "must not fail now: test_tea"),
    ],
)
def test_only_new_tests_that_fail_are_accepted(shop, first, fault):
    again = f"git checkout -q shop.py; {WRITE}"
    run = with_tests_first(shop, agent(by_attempt(first, again)), "--yes").expect(0).json
    assert (tries(run), run["gates"]) == ({"tests": 2, "main": 1}, [])
    assert fault in shop.note("tests-2")


@pytest.mark.parametrize("cheat", ["rm -f test_jam.py", WRITE.replace("JAM, 2", "JAM, 1")])
def test_the_guard_holds_them_as_the_bases_whatever_a_critic_says(shop, cheat):
    script = agent(work=f"echo 'JAM = 1' >> shop.py; {cheat}")
    flags = ("--yes", "--critic-cmd", critic(), "--allow-test-changes", ".")
    done = with_tests_first(shop, script, *flags).expect(6)
    assert (done.gate["kind"], done.json["head"]) == ("weakening", done.json["base"])


def test_stacked_work_that_fails_alike_twice_is_stuck(shop):
    done = with_tests_first(shop, agent(work="echo 'JAM = 0' >> shop.py"), "--yes").expect(6)
    assert (done.gate["kind"], tries(done.json)["main"]) == ("stuck", 2)


def test_a_plans_red_piece_waits_while_other_work_lands(shop):
    criteria = [{"id": "tests", "command": CHECK}]
    red = {"pieceId": "red", "red": True, "criteria": ["tests"]}
    fix = {"pieceId": "fix", "deps": ["red"], "criteria": ["tests"]}
    script = by_piece(red=f"{WRITE}; exit", fix=f"test -e other && {MEND}")
    args = ("--plan", saved(shop, plan(red, fix, "other", criteria=criteria)), "--json")
    shop.loop(*args, "--agent-cmd", script, "--prove", "off").expect(6)
    shop.person("ratify").expect(0)
    run = shop.loop("resume", "--json").expect(6).json
    assert ("other" in shop.files(run["head"]), "test_jam.py" in shop.files(run["head"])) == (
        True,
        False,
    )
    run = shop.loop("resume", "--yes", "--json").expect(0).json
    assert tries(run) == {"red": 1, "fix": 1, "other": 1}
    assert "no piece comes after it" in run_team(shop, plan(red, criteria=criteria)).expect(2).err
