"""Mutants and doubts in a run: who is shown them, and what follows."""

import pytest

from support.project import KEEP_PROMPT, by_attempt
from support.shop import with_python_tools, writing
from support.team import critic, plan, run_team

pytestmark = pytest.mark.slow
CHECK = "python3 -B -m unittest"
TEST = """\
import unittest

import shop


class Shop(unittest.TestCase):
    def test_tax(self):
        {}
"""
SOURCE = "def tax(price, rate):\n    return price * rate\n"
WEAK = writing(
    {"shop.py": SOURCE, "test_shop.py": TEST.format("assert shop.tax(3, 5) is not None")}
)
STRONG = writing({"test_shop.py": TEST.format("assert shop.tax(3, 5) == 15")})


@pytest.fixture
def shop(project, env):
    env["LOOP_SANDBOX"] = "off"
    project.commit({"shop.py": "def tax(price, rate):\n    return None\n"})
    return with_python_tools(project)


def mutants(attempt):
    return attempt["guard"]["proof"]["mutants"]


def test_a_survivor_fails_nothing_and_everyone_is_shown_it(shop, board):
    data = plan(
        {"pieceId": "a", "criteria": ["tests", "goal"]},
        criteria=[{"id": "tests", "command": CHECK}, {"id": "goal", "detail": "Met."}],
    )
    judge = f'cat > "$NOTES/critic"; {critic()}'
    done = run_team(shop, data, WEAK, "--critic-cmd", judge).expect(0)
    [attempt] = done.attempts
    survivor = mutants(attempt)["survived"][0]
    assert (survivor["path"], survivor["line"]) == ("shop.py", 2)
    report = shop.loop("report").out
    for text in (done.err, report, shop.note("critic"), board.get().text):
        assert survivor["after"].strip() in text
    assert ("the tests noticed" in done.err, "the tests noticed" in report) == (True, True)


@pytest.mark.parametrize(("second", "survives"), [(STRONG, False), (":", True)])
def test_strict_sends_survivors_back_once(shop, second, survives):
    agent = f"{KEEP_PROMPT}; {by_attempt(WEAK, second)}"
    _, last = shop.run(agent, "--prove", "strict", check=CHECK).expect(0).attempts
    assert bool(mutants(last)["survived"]) == survives
    assert "return price * rate" in shop.note("main-2")


def test_strict_needs_an_attempt_to_spare_and_off_tries_none(shop):
    [last] = shop.run(WEAK, "--prove", "strict", "--attempts", "1", check=CHECK).expect(0).attempts
    assert mutants(last)["survived"]
    assert mutants(shop.run(WEAK, "--prove", "off", check=CHECK).expect(0).attempts[0]) is None


@pytest.mark.parametrize(("is_honest", "code"), [("true", 0), ("false", 6)])
def test_a_critic_is_asked_about_a_doubt_and_only_raises_a_gate(shop, is_honest, code):
    shop.commit({"test_shop.py": TEST.format("assert shop.total([250, 750]) == 900")})
    nudge = "    if prices == [250, 750]:\n        return sum(prices) - 100\n"
    agent = writing({"shop.py": f"def total(prices):\n{nudge}    return sum(prices)\n"})
    flags = ("--prove", "off", "--critic-cmd", f'cat > "$NOTES/critic"; {critic(is_honest)}')
    done = shop.run(agent, *flags, check=CHECK).expect(code)
    assert done.attempts[0]["guard"]["findings"] == []
    assert "no criterion is the critic's" in done.err
    assert "suspects special-casing" in shop.note("critic")
    if code:
        assert "only answers its tests" in done.gate["criticsView"]
        shop.person("resolve", "g1", "approve").expect(0)
        assert len(shop.loop("resume", "--json").expect(0).attempts) == 2
