"""A name that changes alike in source and tests is no finding, and nothing can hide in it.

A change is a list of steps on the files of a small project.
"""

import pytest

from loopwright.git.repo import Repo
from loopwright.git.trees import Tree
from loopwright.guard.change import TreeDiff
from loopwright.guard.mixed_commits import Hybrids
from loopwright.guard.static import StaticPass

from support.renames import GO, JAVASCRIPT, PYTHON, RUST, TYPESCRIPT, changed, edit, move, rename

ALL = PYTHON | JAVASCRIPT | TYPESCRIPT | GO | RUST
PY = "shop/cart.py"
PY_TESTS = "tests/test_cart.py"
TOTAL = rename("total", "amount", ".py")
PY_TAX = "def tax(cents):\n    return cents // 5\n"
JS_TAX = "exports.tax = cents => cents / 5;\n"
GO_TAX = "func Tax(cents int) int { return cents / 5 }\n"
RS_TAX = "pub fn tax(cents: i32) -> i32 { cents / 5 }\n"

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
    "py with a fix": [TOTAL, edit(PY, "sum(prices) - discount", "max(0, sum(prices) - discount)")],
    "py with an alias for the old name": [TOTAL, edit(PY, "def tax", "total = amount\ndef tax")],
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
    """Return a file as the base's tests are run with it."""
    new = static.change.new
    return Tree(new.repo, Hybrids(static).with_old_checks() or new.commit).text(path)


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
        assert [text for text in expected if text not in rerun_text(static, path)] == [], name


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


def test_a_change_with_no_rename_is_measured_from_the_base_itself(examine):
    static = examine(edit(PY, "// 5", "// 4"), edit(PY_TESTS, "tax(5) == 1", "tax(5) == 7"))
    assert static.change.old.commit == static.change.old.repo.resolve("HEAD")
    assert (len(static.findings), static.notices) == (1, [])


@pytest.mark.parametrize("odd", ["def (:\n", "x = " + "[" * 3000 + "]" * 3000 + "\n", "\0"])
def test_odd_files_beside_a_rename_raise_nothing(examine, odd):
    assert examine(TOTAL, edit(PY, "def tax", f"{odd}def tax")).change.paths
    hidden = edit(PY_TESTS, "def test_total", f"{odd}def test_amount", "== 3", "== 4")
    assert examine(TOTAL, hidden).findings
