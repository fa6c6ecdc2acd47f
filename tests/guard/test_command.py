import pytest
import yaml

from support.programs import ROOT
from support.shop import FILES, FIXED, PYTEST, TESTS, edited, with_python_tools

LOOSER = {"test_shop.py": edited(TESTS, "== 900", "> 0")}


@pytest.fixture
def shop(repo):
    repo.commit(FILES)
    return with_python_tools(repo)


def test_the_checkout_is_the_change_unless_head_names_one(shop):
    shop.loop("guard", "--base", "HEAD").expect(0)
    shop.write(LOOSER)
    assert "test_shop.py:11" in shop.loop("guard", "--base", "HEAD").expect(1).out
    shop.loop("guard", "--base", "HEAD", "--head", "HEAD").expect(0)
    assert "no commit 'nope'" in shop.loop("guard", "--base", "nope").expect(2).err
    assert shop.loop("runs", "--json").json == []


def test_tests_that_the_base_branch_gained_since_are_not_missed(shop):
    shop.git("branch", "change")
    shop.commit({"test_more.py": "def test_more():\n    assert 1 + 1 == 2\n"})
    shop.git("checkout", "-q", "change")
    shop.commit({"shop.py": FIXED})
    shop.loop("guard", "--base", "trunk").expect(0)


def test_json_and_sarif(shop):
    shop.commit(LOOSER)
    [finding] = shop.loop("guard", "--base", "HEAD~", "--json").expect(1).json["findings"]
    sarif = shop.loop("guard", "--base", "HEAD~", "--sarif").expect(1).json
    [result] = sarif["runs"][0]["results"]
    assert (sarif["version"], result["ruleId"]) == ("2.1.0", finding["rule"])
    place = result["locations"][0]["physicalLocation"]
    assert (place["artifactLocation"]["uri"], place["region"]["startLine"]) == ("test_shop.py", 11)


def test_a_check_finds_what_reading_cannot_and_leaves_nothing_behind(shop):
    shop.write({"conftest.py": f"import shop\nexec({FIXED!r}, vars(shop))\n"})
    shop.loop("guard", "--base", "HEAD").expect(0)
    assert "test_discount" in shop.loop("guard", "--base", "HEAD", "--check", PYTEST).expect(1).out
    assert shop.worktrees() == []
    shop.loop("guard", "--base", "HEAD", "--check", "nosuchtool").expect(7)


def test_a_failing_check_is_reported_and_is_no_weakening(shop):
    shop.write({"note": ""})
    assert (
        "fails on the change"
        in shop.loop("guard", "--base", "HEAD", "--check", PYTEST).expect(0).out
    )


def test_the_pre_commit_hook_stops_a_commit(shop):
    [hook] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())
    shop.write({".git/hooks/pre-commit": f"#!/bin/sh\n{hook['entry']}\n", **LOOSER})
    commit = "chmod +x .git/hooks/*; git -c user.name=T -c user.email=t@example.com commit -am x"
    assert "asks for less" in shop.sh(commit).expect(1).text
    shop.write({"test_shop.py": TESTS, "shop.py": FIXED})
    shop.sh(commit).expect(0)


def test_a_test_that_other_files_inherit_may_be_renamed(shop):
    parent = (
        "import shop\nclass TestA:\n    def test_one(self):\n        assert shop.total([1]) == 1\n"
    )
    child = "import test_a\nclass TestB(test_a.TestA):\n    pass\n"
    shop.commit({"shop.py": FIXED, "test_a.py": parent, "test_b.py": child})
    shop.write({"test_a.py": edited(parent, "test_one", "test_single")})
    shop.loop("guard", "--base", "HEAD", "--check", PYTEST).expect(0)
