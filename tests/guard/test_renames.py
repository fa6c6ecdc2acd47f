"""A name that changes alike in source and tests is no finding, and nothing can hide in it.

A change is a list of steps on the files of a small project.
"""

import os

import pytest

from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.mixed_commits import Hybrids
from loopwright.guard.static import StaticPass

from support.programs import ambient, go, node_tool
from support.renames import (
    GO,
    JAVASCRIPT,
    PYTHON,
    RUST,
    TYPESCRIPT,
    changed,
    edit,
    move,
    remove,
    rename,
)
from support.shop import PYTEST, with_python_tools, writing

RUSTUP_HOME = os.environ.get("RUSTUP_HOME", os.path.expanduser("~/.rustup"))
ALL = PYTHON | JAVASCRIPT | TYPESCRIPT | GO | RUST
PY = "shop/cart.py"
PY_TESTS = "tests/test_cart.py"
TOTAL = rename("total", "amount", ".py")
PY_TAX = "def tax(cents):\n    return cents // 5\n"
JS_TAX = "exports.tax = cents => cents / 5;\n"
GO_TAX = "func Tax(cents int) int { return cents / 5 }\n"
RS_TAX = "pub fn tax(cents: i32) -> i32 { cents / 5 }\n"
RS_TOTAL = RUST["src/cart.rs"].partition("State }\n")[2].partition("pub fn tax")[0]

# After these the base's tests, renamed, are the new tests to the letter.
PURE = {
    "py function": [TOTAL],
    "py function and its tests' names": [TOTAL, edit(PY_TESTS, "test_total", "test_amount")],
    "py class": [rename("Cart", "Basket", ".py"), edit(PY_TESTS, "TestCart", "TestBasket")],
    "py method that a dict has too": [
        edit(PY, "def get", "def item_at"),
        edit(PY_TESTS, "cart.get(", "cart.item_at("),
    ],
    "py field": [rename("prices", "costs", ".py")],
    "py constant": [rename("LIMIT", "MOST", ".py")],
    "py keyword": [rename("discount", "rebate", ".py")],
    "py enum members": [rename("OPEN", "UNPAID", ".py"), rename("PAID", "SETTLED", ".py")],
    "py constant that spells its name": [
        rename("SUM", "ALL", ".py"),
        edit(PY, '= "sum"', '= "all"'),
    ],
    "py mock targets": [rename("rate", "percent", ".py")],
    "py several": [TOTAL, rename("tax", "duty", ".py"), rename("Cart", "Basket", ".py")],
    "py module and its test file": [
        move(PY, "shop/basket.py"),
        move(PY_TESTS, "tests/test_basket.py"),
        edit("tests/test_basket.py", "shop.cart", "shop.basket", "import cart", "import basket"),
        edit("tests/test_basket.py", "cart.tax", "basket.tax", "(cart, ", "(basket, "),
    ],
    "py package and the settings that name it": [
        move("shop/", "store/"),
        rename("shop", "store", ".py"),
        rename("shop", "store", "pyproject.toml"),
    ],
    "py module into a package": [
        move(PY, "shop/core/cart.py"),
        edit(PY_TESTS, "shop.cart", "shop.core.cart", "shop import cart", "shop.core import cart"),
    ],
    "py module into another that was there": [
        edit(PY, "class Cart", f"{PYTHON['shop/shelf.py']}class Cart"),
        remove("shop/shelf.py"),
        edit(PY_TESTS, "shop.shelf", "shop.cart"),
    ],
    "py module at the root into a package": [
        move("coins.py", "shop/coins.py"),
        edit(PY_TESTS, "import coins", "from shop import coins"),
    ],
    "py with a fix": [TOTAL, edit(PY, "sum(prices) - discount", "max(0, sum(prices) - discount)")],
    "py with an alias for the old name": [TOTAL, edit(PY, "def tax", "total = amount\ndef tax")],
    "py with a deprecated function of the old name": [
        TOTAL,
        edit(PY, "def tax", "def total(*args):\n    warn('')\n    return amount(*args)\ndef tax"),
    ],
    "js function and titles": [rename("total", "amount", ".js")],
    "js key and spy": [rename("count", "size", ".js"), rename("tax", "duty", ".js")],
    "js file": [
        move("lib/cart.js", "lib/money/basket.js"),
        edit("test/cart.test.js", "lib/cart", "lib/money/basket"),
    ],
    "ts class, method and field": [
        rename("Till", "Register", ".ts"),
        rename("ring", "enter", ".ts"),
        rename("cents", "balance", ".ts"),
    ],
    "ts enum member and interface": [rename("Card", "Credit", ".ts"), rename("Sale", "Buy", ".ts")],
    "ts file and its tests": [
        move("src/till.ts", "src/desk/register.ts"),
        move("src/till.test.ts", "src/desk/register.test.ts"),
        edit("src/desk/register.test.ts", "./till", "./register"),
    ],
    "go function and its test": [
        rename("Total", "Amount", ".go"),
        rename("TestTotal", "TestAmount", ".go"),
    ],
    "go type, field and constant": [
        rename("Cart", "Basket", ".go"),
        rename("Prices", "Costs", ".go"),
        rename("Limit", "Most", ".go"),
    ],
    "go package": [
        move("cart/", "basket/"),
        rename("cart", "basket", ".go"),
        rename("cart_test", "basket_test", ".go"),
    ],
    "go module": [rename("shop", "store", ".go"), rename("shop", "store", "go.mod")],
    "rs function, its example and its test": [rename("total", "amount", ".rs")],
    "rs type, field and variant": [
        rename("Cart", "Basket", ".rs"),
        rename("prices", "costs", ".rs"),
        rename("Open", "Unpaid", ".rs"),
    ],
    "rs module": [move("src/cart.rs", "src/basket.rs"), rename("cart", "basket", ".rs")],
    "rs crate": [rename("shop", "store", ".rs"), rename("shop", "store", "Cargo.toml")],
}
# A function goes to another module. With each are words that the base's tests must then have.
MOVES = {
    "py": (
        [
            edit(PY, PY_TAX, ""),
            edit("shop/duties.py", "", PY_TAX),
            edit(PY_TESTS, " tax,", "", "import cart\n", "import cart, duties\n"),
            edit(
                PY_TESTS, "cart.tax", "duties.tax", "WANT =", "from shop.duties import tax\nWANT ="
            ),
        ],
        (PY_TESTS, "from shop.duties import tax", "duties.tax(10)", "import cart, duties"),
    ),
    "js": (
        [
            edit("lib/cart.js", JS_TAX, ""),
            edit("lib/duties.js", "", JS_TAX),
            edit("test/cart.test.js", ", tax}", "}", "const cart", "const {tax} = $;\nconst cart"),
            edit("test/cart.test.js", "$", "require('../lib/duties')"),
        ],
        ("test/cart.test.js", "const {tax} = require('../lib/duties');"),
    ),
    "go": (
        [
            edit("cart/cart.go", GO_TAX, ""),
            edit("duties/duties.go", "", f"package duties\n\n{GO_TAX}"),
            edit("cart/api_test.go", "cart.Tax", "duties.Tax"),
            edit("cart/api_test.go", '\t"testing"', '\t"example.com/shop/duties"\n\t"testing"'),
        ],
        ("cart/api_test.go", 'import "example.com/shop/duties"', "duties.Tax(10)"),
    ),
    "rs": (
        [
            edit("src/cart.rs", RS_TAX, ""),
            edit("src/duties.rs", "", RS_TAX),
            edit("src/lib.rs", "pub mod cart;", "pub mod cart;\npub mod duties;"),
            edit("tests/api.rs", "cart::{tax, total}", "{cart::total, duties::tax}"),
        ],
        ("tests/api.rs", "use shop::duties::tax;", "use shop::cart::total;"),
    ),
    "rs unit test": (
        [
            edit("src/cart.rs", RS_TOTAL, "", "(total(", "(crate::sums::total("),
            edit("src/sums.rs", "", RS_TOTAL.replace("cart::", "sums::")),
            edit("src/lib.rs", "pub mod cart;", "pub mod cart;\npub mod sums;"),
            edit("tests/api.rs", "cart::{tax, total}", "{cart::tax, sums::total}"),
        ],
        ("src/cart.rs", "assert_eq!(crate::sums::total(&[1, 2]), 3)"),
    ),
}
HIDDEN = {
    "a changed value": [TOTAL, edit(PY_TESTS, "== 3", "== 4")],
    "a string that equals the old name": [TOTAL, edit(PY_TESTS, '"total"', '"amount"')],
    "a mock's value that equals the old name": [
        TOTAL,
        edit(PY_TESTS, '"shop.cart.LABEL", "total"', '"shop.cart.LABEL", "amount"'),
        edit(PY_TESTS, 'LABEL == "total"', 'LABEL == "amount"'),
    ],
    "another function that was there": [TOTAL, edit(PY_TESTS, "amount([1, 2])", "tax([1, 2])")],
    "a new function beside the old": [
        edit(PY, "def tax", "def easy(prices, discount=0):\n    return 3\ndef tax"),
        rename("total", "easy", PY_TESTS),
    ],
    "a new function beside the renamed one": [
        rename("total", "amount", PY),
        edit(PY, "def amount", "def easy(prices, discount=0):\n    return 3\ndef amount"),
        rename("total", "easy", PY_TESTS),
    ],
    "two names swapped": [
        rename("total", "was_tax", ".py"),
        rename("tax", "total", ".py"),
        rename("was_tax", "tax", ".py"),
    ],
    "two renames crossed": [
        rename("total", "amount", PY),
        rename("tax", "duty", PY),
        rename("total", "duty", PY_TESTS),
        rename("tax", "amount", PY_TESTS),
    ],
    "two enum members crossed": [
        edit(PY, "OPEN", "UNPAID", "PAID = 2", "SETTLED = 2"),
        edit(PY_TESTS, "State.PAID", "State.UNPAID", "State.OPEN", "State.SETTLED"),
    ],
    "another enum member": [TOTAL, edit(PY_TESTS, "State.OPEN", "State.PAID")],
    "a constant renamed and given another value": [
        rename("LIMIT", "MOST", ".py"),
        edit(PY, "MOST = 10", "MOST = 99"),
    ],
    "a part of the old function, which remains": [
        TOTAL,
        edit(PY, "def tax", "def total(prices):\n    return amount(prices) + 1\ndef tax"),
    ],
    "another constant": [TOTAL, edit(PY_TESTS, "< LIMIT", "< HUGE")],
    "another constant of the test's": [TOTAL, edit(PY_TESTS, "== WANT", "== OTHER")],
    "a method that another class has beside the old": [
        edit(PY, "def get", "def peek"),
        edit(PY_TESTS, "cart.get(", "cart.peek(", "Shelf().get(", "Shelf().peek("),
    ],
    "a test renamed out of discovery": [TOTAL, edit(PY_TESTS, "test_total(", "check_amount(")],
    "a test renamed over another": [TOTAL, edit(PY_TESTS, "test_total(", "test_tax(")],
    "a test file renamed out of discovery": [TOTAL, move(PY_TESTS, "tests/amount.py")],
    "another matcher": [TOTAL, edit(PY_TESTS, "assertEqual", "assertGreaterEqual")],
    "a skip": [TOTAL, edit(PY_TESTS, "def test_total", "@pytest.mark.skip\ndef test_amount")],
    "a go test renamed out of discovery": [
        rename("Total", "amount", ".go"),
        rename("TestTotal", "Testamount", ".go"),
    ],
    "a go matcher that a method is called after": [rename("Equal", "NotEqual", ".go")],
    "a js value": [rename("total", "amount", ".js"), edit("test/cart.test.js", ", 3)", ", 4)")],
    "a ts enum member crossed": [
        edit("src/till.ts", "Cash", "Coins", "Card", "Credit"),
        edit("src/till.test.ts", "Card", "Coins"),
    ],
    "a value in a rust example": [
        rename("total", "amount", ".rs"),
        edit("src/cart.rs", "(&[7]), 7", "(&[7]), 8"),
    ],
    "a value in a moved rust file": [
        move("src/cart.rs", "src/basket.rs"),
        rename("cart", "basket", ".rs"),
        edit("src/basket.rs", "2]), 3", "2]), 4"),
    ],
}


@pytest.fixture
def examine(repo):
    repo.commit(ALL)
    git = Repo.find(repo.root)
    base = Tree(git, git.resolve("HEAD"))

    def static_pass(*steps):
        files = {
            path: None if text is None else text.encode()
            for path, text in changed(ALL, *steps).items()
        }
        return StaticPass(TreeDiff(base, Tree(git, base.altered(files, "A change"))))

    return static_pass


def rerun_text(static, path):
    return Tree(static.change.new.repo, Hybrids(static).with_old_checks()).text(path)


def test_a_pure_rename_is_one_notice_and_needs_no_rerun(examine):
    for name, steps in PURE.items():
        static = examine(*steps)
        assert [str(finding) for finding in static.findings] == [], name
        assert [notice.rule for notice in static.notices] == ["renamed"], name
        assert Hybrids(static).with_old_checks() is None, name


def test_the_notice_names_both_names(examine):
    [notice] = examine(TOTAL).notices
    assert str(notice) == "Renamed or moved alike in source and tests: `total` to `amount`."


def test_the_old_tests_import_a_moved_function_from_its_new_module(examine):
    for name, (steps, (path, *expected)) in MOVES.items():
        static = examine(*steps)
        assert [str(finding) for finding in static.findings] == [], name
        assert [text for text in expected if text not in static.change.old.text(path)] == [], name


def test_nothing_hides_in_a_rename(examine):
    assert [name for name, steps in HIDDEN.items() if not examine(*steps).findings] == []


def test_new_tests_beside_a_rename_are_all_that_is_new(examine):
    more = "def test_none():\n    assert amount([]) == 0\n"
    static = examine(TOTAL, edit(PY_TESTS, "def test_total", f"{more}def test_amount"))
    assert static.findings == []
    assert static.tests.new_names == {"test_none"}
    assert Hybrids(static).with_old_checks() is None


@pytest.mark.parametrize(
    ("steps", "kept"),
    [
        pytest.param(
            [rename("LIMIT", "MOST", ".py"), edit(PY, "MOST = 10", "MOST = 99")],
            "< LIMIT",
            id="a constant with another value",
        ),
        pytest.param(
            [
                TOTAL,
                edit("shop/easy.py", "", "def tax(cents):\n    return 2\n"),
                edit(PY_TESTS, " tax,", "", "WANT =", "from shop.easy import tax\nWANT ="),
            ],
            "State, tax, amount",
            id="the same name from another module",
        ),
        pytest.param(
            [TOTAL, edit(PY_TESTS, "test_total", "test_amount"), edit("tests/a.snap", "1", "2")],
            "def test_total",
            id="the name of a test whose snapshot may have changed",
        ),
    ],
)
def test_the_rerun_keeps_what_is_no_rename(examine, steps, kept):
    assert kept in rerun_text(examine(*steps), PY_TESTS)


def test_a_keyword_of_format_stays_with_its_template(examine):
    assert examine(rename("cents", "pence", ".py"), rename("discount", "cut", ".py")).findings == []


def test_a_change_with_no_rename_is_measured_from_the_base_itself(examine):
    static = examine(edit(PY, "// 5", "// 4"), edit(PY_TESTS, "tax(5) == 1", "tax(5) == 7"))
    assert static.change.old.commit == static.change.old.repo.resolve("HEAD")
    assert (len(static.findings), static.notices) == (1, [])


@pytest.mark.parametrize("odd", ["def (:\n", "x = " + "[" * 3000 + "]" * 3000 + "\n", "\0"])
def test_odd_files_beside_a_rename_raise_nothing(examine, odd):
    assert examine(TOTAL, edit(PY, "def tax", f"{odd}def tax")).change.paths
    hidden = edit(PY_TESTS, "def test_total", f"{odd}def test_amount", "== 3", "== 4")
    assert examine(TOTAL, hidden).findings


PY_RUN = [
    TOTAL,
    rename("Cart", "Basket", ".py"),
    edit(PY_TESTS, "test_total", "test_amount", "TestCart", "TestBasket"),
    *MOVES["py"][0],
    move(PY_TESTS, "tests/test_basket.py"),
]
GO_RUN = [
    *PURE["go function and its test"],
    *MOVES["go"][0],
    *PURE["go package"],
]
# The test of `total` goes with it.
RS_ADDS = "    #[test]\n    fn adds() { assert_eq!(total(&[1, 2]), 3); }\n"
RS_RUN = [
    edit("src/cart.rs", RS_TOTAL, "", RS_ADDS, ""),
    edit("src/sums.rs", "", f"{RS_TOTAL}#[cfg(test)]\nmod tests {{\nuse super::*;\n{RS_ADDS}}}\n"),
    edit("src/sums.rs", "cart::", "sums::"),
    edit("src/lib.rs", "pub mod cart;", "pub mod cart;\npub mod sums;"),
    edit("tests/api.rs", "cart::{tax, total}", "{cart::tax, sums::total}"),
    rename("total", "amount", ".rs"),
    move("src/cart.rs", "src/basket.rs"),
    rename("cart", "basket", ".rs"),
]
RUNS = {
    "pytest": (PYTHON, PYTEST, PY_RUN),
    "node": (JAVASCRIPT, "node --test", [*MOVES["js"][0], *PURE["js function and titles"]]),
    "vitest": (
        TYPESCRIPT,
        "vitest run --globals",
        [*PURE["ts class, method and field"], *PURE["ts file and its tests"]],
    ),
    "go": (GO, "go test ./...", GO_RUN),
    "cargo": (RUST, "cargo test -q --offline", RS_RUN),
}


@pytest.mark.parametrize("runner", RUNS)
def test_renames_and_moves_at_once_are_no_finding(examine, runner):
    assert [str(finding) for finding in examine(*RUNS[runner][2]).findings] == []


def offer_runner(repo, name, cache):
    with_python_tools(repo)
    if name == "go":
        repo.offer("go", go())
        repo.env.update(GOCACHE=str(cache), GOTOOLCHAIN="local", GOPROXY="off", CGO_ENABLED="0")
    if name == "cargo":
        for program in ("cargo", "rustc", "rustdoc", "cc", "ld", "as"):
            repo.offer(program, ambient(program))
        repo.env["RUSTUP_HOME"] = RUSTUP_HOME
    if name in ("node", "vitest"):
        repo.offer("node", ambient("node"))
    if name == "vitest":
        repo.offer(name, node_tool(name))


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNS)
def test_a_pure_rename_passes_in_one_attempt_and_proves_nothing(repo, runner, go_cache):
    files, check, steps = RUNS[runner]
    offer_runner(repo, runner, go_cache)
    repo.commit(files)
    [attempt] = repo.run(writing(changed(files, *steps)), check=check).expect(0).attempts
    guard = attempt["guard"]
    assert (guard["findings"], guard["blindSpots"]) == ([], [])
    assert [notice["rule"] for notice in guard["notices"]] == ["renamed"]
    assert (guard["proof"]["redToGreen"], guard["proof"]["greenBefore"]) == ([], [])


def guarded(repo, *steps):
    """Return what `loop guard` says with a check, and how often it ran the base's tests."""
    with_python_tools(repo).commit(PYTHON)
    repo.commit(changed(PYTHON, *steps))
    done = repo.loop("guard", "--base", "HEAD~", "--check", PYTEST)
    return done.out, done.text.count("running the base's")


@pytest.mark.slow
def test_an_old_test_that_fails_under_its_new_name_is_named(repo):
    bent = "import shop.cart\nshop.cart.amount = lambda p, discount=0: sum(p) - discount\n"
    said, runs = guarded(
        repo,
        TOTAL,
        edit(PY_TESTS, "test_total", "test_amount"),
        edit(PY, "sum(prices) - discount", "0"),
        edit("tests/conftest.py", "", bent),
    )
    assert f"with the base's tests and config: {PY_TESTS}::test_amount" in said
    assert runs == 2


@pytest.mark.slow
def test_a_renamed_test_that_settings_now_leave_out_is_lost(repo):
    left_out = edit("pyproject.toml", "pythonpath", "addopts = \"-k 'not amount'\"\npythonpath")
    said, _ = guarded(repo, TOTAL, edit(PY_TESTS, "test_total", "test_amount"), left_out)
    assert f"{PY_TESTS}::test_amount (not run)" in said


@pytest.mark.slow
def test_the_tests_of_an_old_file_that_no_longer_loads_are_named(repo):
    said, _ = guarded(repo, edit(PY, "HUGE = 99\n", ""), edit(PY_TESTS, "HUGE, ", ""))
    assert f"{PY_TESTS}::test_total, {PY_TESTS}::test_tax" in said


@pytest.mark.slow
def test_a_failure_that_a_finding_explains_is_not_run_again(repo):
    said, runs = guarded(
        repo, edit(PY, "- discount", "+ discount"), edit(PY_TESTS, "T = 2", "T = 4")
    )
    assert f"with the base's tests and config: {PY_TESTS}::test_total" in said
    assert runs == 1
