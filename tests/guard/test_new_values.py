"""Which findings are only a new expected value. A case is a file, then old and new texts."""

import pytest

from support.changes import Base

PY, TS, GO, RS = "test_a.py", "a.test.ts", "a_test.go", "src/lib.rs"
SNAP = "__snapshots__/a.snap"
FILES = {
    PY: """\
import pytest
from unittest import mock
from shop import total, Money, Color, PriceError
WANT = 7
@pytest.fixture
def cart():
    cart = Cart()
    cart.add(1)
    return cart
def test_values():
    basket = Cart()
    basket.add(2)
    receipt = basket.pay(5)
    assert basket.total() == 3
    assert total([8]) < 10
    assert "two items" in str(basket)
    assert total([0.1]) == pytest.approx(0.1, abs=0.01)
    assert basket.state() == {"open": True, "color": Color.RED}
    assert basket.price() == Money(3)
    assert basket.size() != 0
def test_constant(cart):
    assert cart.total() == WANT
def test_error():
    with pytest.raises(PriceError, match="negative"):
        total([-1])
    with pytest.raises(KeyError):
        total({})
@pytest.mark.parametrize(("items", "cents"), [([4], 4), ([5], 5)])
def test_table(items, cents):
    assert total(items) == cents
def test_mock(mailer):
    mailer.send.assert_called_once_with("ann", copies=1)
""",
    TS: """\
import {total} from './shop';
beforeEach(() => { setRate(1); });
it('gives a', () => { expect(label(1)).toBe('a'); });
it('has parts', () => {
  expect(order()).toMatchObject({id: 1, buyer: {name: 'ann', age: 3}});
  expect(order()).toEqual(expect.objectContaining({paid: true, cents: 5}));
  expect(order().note).toMatch(/^paid in full/);
  expect(order().lines).toHaveLength(2);
  expect(send).toHaveBeenCalledWith('bob', 6);
  expect(print()).toMatchInlineSnapshot(`"7 cents"`);
  expect(rate()).toStrictEqual([8]);
});
""",
    GO: """\
package shop
func TestTotal(t *testing.T) {
	cases := []struct{ name string; in, want int }{{"one", 1, 1}, {"two", 2, 2}}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if got := Total(c.in); got != c.want { t.Errorf("got %d", got) }
		})
	}
}
func TestLabel(t *testing.T) {
	want := "a"
	if got := Label(9); got != want { t.Fatal(got) }
	assert.Equal(t, 3, Total(3))
	path := filepath.Join(home, "old")
	if Where(home) != path { t.Fail() }
	if !strings.Contains(Help(), "usage") { t.Fatal("no help") }
}
func ExampleTotal() {
	fmt.Println(Total(4))
	// Output: 4
}
""",
    RS: """\
/// ```
/// let n = 6;
/// assert_eq!(shop::total(n), 7);
/// ```
pub fn total(n: u8) -> u8 { n }
#[cfg(test)]
mod tests {
    #[test]
    fn adds() { assert_eq!(total(1), 1); assert_eq!(parse("2"), Some(2)); }
}
""",
    "shop.py": '''\
class ShopError(Exception): pass
class PriceError(ShopError): pass
def double(n):
    """
    >>> n = 2
    >>> double(n)
    4
    """
''',
    "pytest.ini": "[pytest]\naddopts = --doctest-modules\n",
    "ATest.java": "class ATest {\n@Test\nvoid a() {\nassertEquals(1, total(2));\n}\n}\n",
    SNAP: "exports[`a 1`] = `3`;\nexports[`b 1`] = `4`;\n",
    "testdata/a.golden": "total: 3\n",
    "testdata/golden/input.txt": "1 2\n",
    "tests/fixtures/cart.json": "[1, 2]",
}
NEW_VALUES = [
    (PY, "total() == 3", "total() == 4"),
    (PY, "total() == 3", "total() == 4\n    assert basket.is_open()"),
    (PY, "total() == 3", "total() == 4", "< 10", "< 9"),
    (PY, "WANT = 7", "WANT = 8"),
    (PY, '"two items"', '"three items"'),
    (PY, "approx(0.1,", "approx(0.2,"),
    (PY, "Color.RED", "Color.BLUE"),
    (PY, '"open": True, ', ""),
    (PY, "Money(3)", "Money(4)"),
    (PY, "raises(PriceError", "raises(TypeError"),
    (PY, '"negative"', '"is below zero"'),
    (PY, "([5], 5)", "([5], 6)"),
    (PY, "copies=1", "copies=2"),
    (TS, "toBe('a')", "toBe('b')"),
    (TS, "toBe('a')", "toBe('b')", "gives a", "gives b"),
    (TS, "age: 3", "age: 4"),
    (TS, "cents: 5", "cents: 6"),
    (TS, "Length(2)", "Length(3)"),
    (TS, "'bob', 6", "'bob', 7"),
    (TS, "7 cents", "8 cents"),
    (GO, '"two", 2, 2', '"two", 2, 3'),
    (GO, 'want := "a"', 'want := "b"'),
    (GO, "t, 3,", "t, 4,"),
    (GO, '"old"', '"new", "place"'),
    (GO, '"usage"', '"options"'),
    (GO, "Output: 4", "Output: 5"),
    (RS, "total(1), 1", "total(1), 2"),
    (RS, "Some(2)", "None"),
    (RS, "(n), 7", "(n), 8"),
    ("shop.py", "    4\n", "    5\n"),
    ("ATest.java", "(1,", "(3,"),
    (SNAP, "`3`", "`5`"),
    ("testdata/a.golden", "3", "4"),
    ("testdata/a.golden", "3", "3 cents"),
]
ANOTHER_TOTAL = (PY, "total() == 3", "total() == 4")
MORE_THAN_THAT = [
    (PY, "< 10", "< 11"),
    (PY, "!= 0", "!= 99"),
    (PY, "abs=0.01", "abs=0.5"),
    (PY, "0.1, abs=0.01", "100, rel=0.01"),
    (PY, '"two items"', '"two"'),
    (PY, '"two items"', '"a"'),
    (PY, '"negative"', '"negative|anything else"'),
    (PY, "raises(PriceError", "raises(Exception"),
    (PY, "raises(PriceError", "raises(ShopError"),
    (PY, "KeyError", "LookupError"),
    (PY, "KeyError", "(TypeError, ValueError)"),
    (PY, "total() == 3", "total() == mock.ANY"),
    (PY, "Color.RED", "mock.ANY"),
    (PY, "total() == 3", "total() == total([1, 2])"),
    (PY, "total() == 3", "total() == shop.TOTAL"),
    (PY, "Money(3)", "Money(basket.total())"),
    (PY, "copies=1", "copies=mock.ANY"),
    (PY, "([5], 5)", "([6], 6)"),
    (PY, "([4], 4), ([5], 5)", "([5], 6)"),
    (PY, "WANT = 7", "WANT = 8", "cart.add(1)", "cart.add(2)"),
    (*ANOTHER_TOTAL, "< 10", "< 11"),
    (*ANOTHER_TOTAL, "add(2)", "add(3)"),
    (*ANOTHER_TOTAL, "pay(5)", "pay(6)"),
    (*ANOTHER_TOTAL, "    assert total([8]) < 10\n", ""),
    (*ANOTHER_TOTAL, "    assert total([8])", "    return\n    assert total([8])"),
    (*ANOTHER_TOTAL, "    assert total([8])", "    patch_tax()\n    assert total([8])"),
    (*ANOTHER_TOTAL, "assert basket.total()", "with patch('tax'): assert basket.total()"),
    (*ANOTHER_TOTAL, "def test_values", "@pytest.mark.xfail\ndef test_values"),
    (*ANOTHER_TOTAL, "def test_values", "@mock.patch('shop.tax', 0)\ndef test_values"),
    (*ANOTHER_TOTAL, "from shop import", "from fake import"),
    (TS, "toBe('a')", "toEqual(expect.anything())"),
    (TS, "toBe('a')", "toBe('b')", "setRate(1)", "setRate(2)"),
    (TS, "(1)).toBe('a')", "(2)).toBe('b')"),
    (TS, ", age: 3", ""),
    (TS, "paid: true, cents: 5", "cents: 6"),
    (TS, "'bob', 6", "'bob', expect.any(Number)"),
    (TS, "^paid in full", "^paid in .* or not at all"),
    (TS, "toStrictEqual([8])", "toEqual([9])"),
    (TS, '`"7 cents"`', ""),
    (GO, '"two", 2, 2', '"two", 3, 2'),
    (GO, 'want := "a"', "want := Label(9)"),
    (GO, "3, Total(3)", "3, Total(4)"),
    (GO, '"usage"', '"u"'),
    (GO, "// Output: 4", ""),
    (RS, "total(1), 1", "total(2), 1"),
    (RS, "(n), 7", "(n), 8", "n = 6", "n = 7"),
    (RS, "(n), 7", "(n), total(n)"),
    ("shop.py", "    4\n", "    6\n", "n = 2", "n = 3"),
    ("shop.py", "    4\n", ""),
    ("ATest.java", "(2)", "(3)"),
    (SNAP, "exports[`b 1`] = `4`;\n", ""),
    (SNAP, "`3`", "`Any<Number>`"),
    ("testdata/a.golden", "total: 3", ""),
    ("testdata/golden/input.txt", "2", "3"),
    ("tests/fixtures/cart.json", "2", "3"),
]


@pytest.fixture
def base(repo):
    return Base(repo, FILES)


def others_than(expected, base, cases):
    verdicts = {case: {f.is_a_new_value for f in base.findings(*case)} for case in cases}
    return {case: verdict for case, verdict in verdicts.items() if verdict != {expected}}


def test_another_value_for_the_same_question_is_a_new_value(base):
    assert others_than(True, base, NEW_VALUES) == {}


def test_what_may_be_looser_is_no_new_value(base):
    assert others_than(False, base, MORE_THAN_THAT) == {}


def test_a_deleted_snapshot_is_no_new_value(base):
    [finding] = base.findings_with({SNAP: None})
    assert not finding.is_a_new_value


def test_one_new_value_does_not_stand_for_two_old_tests(repo):
    test = "it('has {0}', () => {{ expect(label()).toContain('{0}'); }});\n".format
    found = Base(repo, {TS: test("a") + test("b")}).findings_with({TS: test("c")})
    assert [finding.is_a_new_value for finding in found] == [True, False]
