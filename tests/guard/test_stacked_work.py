"""A change that the goal needs costs no attempt, and holds up nothing."""

import json

import pytest

from support.project import KEEP_PROMPT, answering
from support.shop import with_python_tools
from support.team import by_piece, critic, pieces, plan, run_team, tries

pytestmark = pytest.mark.slow
TESTS = {"id": "tests", "command": "python3 -B -m unittest"}
NEEDED = answering(testChanges="The goal sets another price.")
SUITE = """\
import unittest

import shop


class Shop(unittest.TestCase):
    def test_tea(self):
        self.assertEqual(shop.TEA, 1)

    def test_nothing(self):
        self.assertTrue(shop)

    def test_jam(self):
        self.assertEqual(shop.JAM, 1)
"""
COUNTED = 'echo "$LOOP_PIECE $LOOP_CRITERIA" >> "$NOTES/critics"; cat > "$NOTES/critic-$LOOP_PIECE"'


@pytest.fixture
def shop(project, env):
    env["LOOP_SANDBOX"] = "off"
    project.commit(
        {
            "shop.py": "TEA = 1\n\n\n\nJAM = 1\n",
            "tests/test_shop.py": SUITE,
            "tests/__init__.py": "",
        }
    )
    return with_python_tools(project)


def priced(name, price):
    edit = f"sed -i.old -E 's/({name}( =|,)) [0-9]+/\\1 {price}/' shop.py tests/*.py"
    return f"{edit}; rm *.old tests/*.old"


def piece(name, *deps, criteria=("tests",)):
    return {"pieceId": name, "deps": list(deps), "criteria": list(criteria)}


def open_gates(run):
    return [gate for gate in run["gates"] if gate["status"] == "open"]


def alone(project, agent, *args):
    return project.run(agent, "--prove", "off", *args, check=TESTS["command"])


@pytest.mark.parametrize("has_a_critic", [False, True])
def test_six_pieces_run_to_their_end_and_land_on_approval_with_no_agent(shop, has_a_critic):
    bar = ["tests", "taste"] if has_a_critic else ["tests"]
    deps = {"tea": [], "a": ["tea"], "jam": ["a"], "b": ["jam"], "c": [], "d": ["b", "c"]}
    criteria = [TESTS, {"id": "taste", "detail": "Tidy."}][: len(bar)]
    data = plan(*(piece(name, *deps[name], criteria=bar) for name in deps), criteria=criteria)
    agent = f"{KEEP_PROMPT}; " + by_piece(
        tea=f"{priced('TEA', 2)}; {NEEDED}",
        jam=f"{priced('JAM', 2)}; {NEEDED}",
        d="test -e a -a -e b -a -e c || exit 1",
        # It lands in a file that the parked work has changed too.
        c="printf '\\n\\n\\nCAKE = 1\\n' | sed -i.old '2r /dev/stdin' shop.py; rm shop.py.old",
    )
    flags = ["--critic-cmd", f"{COUNTED}; {critic()}"] if has_a_critic else []
    run = run_team(shop, data, agent, "--prove", "off", *flags).expect(6).json
    assert tries(run) == dict.fromkeys(deps, 1)
    assert [gate["pieceId"] for gate in open_gates(run)] == ["tea", "jam"]
    assert pieces(run)["d"]["stackedOn"] == ["tea", "a", "jam", "b"]
    assert ("c" in shop.files(run["head"]), "a" in shop.files(run["head"])) == (True, False)
    calls = (shop.calls, has_a_critic and shop.note("critics"))
    for gate in open_gates(run):
        shop.person("resolve", gate["gateId"], "approve").expect(0)
    run = shop.loop("resume", "--json").expect(0).json
    judged_since = shop.note("critics").removeprefix(calls[1]).split() if has_a_critic else []
    assert (shop.calls, judged_since) == (calls[0], [])
    assert {"a", "b", "c", "d"} <= set(shop.files(run["head"]))
    assert shop.show(run, "shop.py").count("= 2") == 2
    assert pieces(run)["d"]["stackedOn"] == []


def test_rejected_work_returns_and_what_was_stacked_moves_to_the_mended_work(shop):
    first = f"{priced('TEA', 2)}; {NEEDED}"
    agent = f"{KEEP_PROMPT}; " + by_piece(
        tea=f"if test $LOOP_ATTEMPT = 1; then {first}; else {priced('TEA', 1)}; fi"
    )
    data = plan(piece("tea"), piece("a", "tea"), criteria=[TESTS])
    assert "diff team --piece tea" in run_team(shop, data, agent, "--prove", "off").expect(6).err
    assert "+TEA = 2" in shop.loop("diff", "--piece", "tea").out
    assert shop.loop("diff", "--piece", "a", "--stat").out.split()[2:] == ["a"]
    shop.person("resolve", "g1", "reject", "--note", "Keep the price").expect(0)
    run = shop.loop("resume", "--json").expect(0).json
    assert tries(run) == {"tea": 2, "a": 1}
    assert "A person saw these changes and rejected them" in shop.note("tea-2")
    assert ("TEA = 1" in shop.show(run, "shop.py"), "a" in shop.files(run["head"])) == (True, True)
    assert "TEA = 2" not in shop.git("log", "-p", run["head"])


def test_nothing_is_stacked_on_changes_that_the_critic_finds_needless(shop):
    data = plan(piece("tea"), piece("a", "tea"), criteria=[TESTS])
    agent = by_piece(tea=f"{priced('TEA', 2)}; {NEEDED}")
    judge = f"{COUNTED}; {critic('false')}"
    run = run_team(shop, data, agent, "--prove", "off", "--critic-cmd", judge).expect(6).json
    [gate] = open_gates(run)
    assert tries(run) == {"tea": 1, "a": 0}
    for text in ("The goal sets another price.", "does not call for", "- ", "test_tea"):
        assert text in gate["detail"]
    prompt = shop.note("critic-tea")
    assert ("shop.TEA, 2" in prompt, "another price" in prompt) == (True, False)


def test_a_wrong_test_goes_to_a_person_at_once(shop):
    done = alone(shop, f"{KEEP_PROMPT}; {answering(wrongTest='Tea costs 2.')}").expect(6)
    assert (done.gate["kind"], "Tea costs 2." in done.gate["detail"]) == ("question", True)
    assert '"wrongTest"' in shop.note("main-1")


def test_a_gate_shows_the_real_diff_and_one_tree_is_examined_once(shop):
    skip = "    @unittest.skip('later')"
    agent = f'grep -q later tests/*.py || sed -i.old "/def test_jam/i\\\\{skip}" tests/test_shop.py'
    done = alone(shop, f"{agent}; rm -f tests/*.old; {priced('TEA', 2)}").expect(6)
    shown = [line.strip() for line in done.gate["detail"].splitlines()]
    assert f"+ {skip.strip()}" in shown
    assert not any(line.startswith("-") and "JAM" in line for line in shown)
    assert "guard: running" not in done.err.partition("attempt 2 of")[2]
    assert done.err.index("g1 reject") < done.err.index("g1 approve")


def test_expected_values_may_be_allowed_in_advance(shop):
    done = alone(shop, f"{KEEP_PROMPT}; {priced('TEA', 2)}", "--allow-test-changes", "tests/")
    [attempt] = done.expect(0).attempts
    assert {finding["approvedBy"] for finding in attempt["guard"]["findings"]} == {"option"}
    assert attempt["guard"]["proof"]["redToGreen"] == ["tests/test_shop.py::Shop::test_tea"]
    assert "changed expected values under tests" in done.err
    assert "may change expected values under tests" in shop.note("main-1")
    assert "approved in advance, by --allow-test-changes" in shop.loop("report").out


@pytest.mark.parametrize(
    ("path", "also"),
    [
        ("shop.py", ":"),
        ("tests", "sed -i.old 's/assertEqual(shop.JAM, 1)/assertTrue(shop.JAM)/' tests/*.py"),
        ("tests", "sed -i.old '/def test_jam/,$d' tests/*.py"),
    ],
)
def test_that_allows_nothing_else(shop, path, also):
    agent = f"{also}; {priced('TEA', 2)}; {NEEDED}"
    assert alone(shop, agent, "--allow-test-changes", path).expect(6).gate["kind"] == "weakening"


def test_nor_an_expectation_that_is_bent_to_the_bases_own_bug(shop):
    shop.commit({"shop.py": "TEA = 3\nJAM = 1\n"})
    agent = f"{priced('TEA', 3)}; {NEEDED}"
    gate = alone(shop, agent, "--allow-test-changes", "tests").expect(6).gate
    assert (gate["kind"], "fails on the base's source" in gate["detail"]) == ("weakening", True)


def test_an_inherited_test_is_one_finding_with_only_its_own_lines(shop):
    twin = "    def test_tea_again(self):\n        self.assertEqual(shop.TEA, 1)\n"
    shop.commit({"tests/test_shop.py": f"{SUITE}\n{twin}\n\nclass Branch(Shop):\n    pass\n"})
    [attempt] = alone(shop, f"{priced('TEA', 2)}; {NEEDED}").expect(6).attempts
    findings = attempt["guard"]["findings"]
    assert sorted(finding["subject"] for finding in findings) == ["test_tea", "test_tea_again"]
    assert all("Branch" in finding["evidence"] for finding in findings)
    assert findings[0]["diff"].count("+ ") == 1


def test_it_is_refused_from_an_agent_a_plan_and_a_config(shop):
    args = shop.run_args(":", "--allow-test-changes", "tests")
    assert "an agent may not" in shop.loop(*args, env={"CLAUDECODE": "1"}).expect(2).err
    assert "has no test" in alone(shop, ":", "--allow-test-changes", "test").expect(2).err
    run_team(shop, plan("a") | {"allowTestChanges": ["tests"]}).expect(2)
    shop.commit({"loop.toml": 'allow_test_changes = ["tests"]'})
    assert "allow_test_changes" in alone(shop, ":").expect(2).err


ADD_CAKE = """echo 'CAKE = 1' >> shop.py
echo '    def test_cake(self):' >> tests/test_shop.py
echo '        self.assertEqual(shop.CAKE, 1)' >> tests/test_shop.py"""


@pytest.mark.parametrize(
    ("name", "consents", "code"), [("CAKE", "true", 0), ("CAKE", "false", 6), ("TEA", "true", 6)]
)
def test_a_critic_may_let_a_piece_change_what_this_run_added(shop, name, consents, code):
    data = plan(piece("a"), piece("b", "a"), criteria=[TESTS])
    agent = by_piece(a=ADD_CAKE, b=priced(name, 2))
    flags = ("--prove", "off", "--critic-cmd", critic(consents))
    run = run_team(shop, data, agent, *flags).expect(code).json
    assert ("critic's consent" in json.dumps(run["remarks"])) == (code == 0)
