"""A small project in each language, and steps that rename things in it."""

import re

from support.shop import edited

PYTHON = {
    "pyproject.toml": """\
[tool.pytest.ini_options]
pythonpath = ["."]
[tool.coverage.run]
source = ["shop"]
""",
    "coins.py": "def smallest():\n    return 1\n",
    "shop/__init__.py": "",
    "shop/shelf.py": """\
class Shelf:
    def get(self):
        return 1
    def peek(self):
        return 1
""",
    "shop/cart.py": """\
import enum
LIMIT = 10
HUGE = 99
LABEL = "none"
SUM = "sum"
class State(enum.Enum):
    OPEN = 1
    PAID = 2
def rate():
    return 1
def total(prices, discount=0):
    return sum(prices) - discount
def tax(cents):
    return cents // 5
class Cart:
    def __init__(self, prices):
        self.prices = prices
        self.state = State(1)
    def get(self, index):
        return self.prices[index] * rate()
""",
    "tests/a.snap": "1\n",
    "tests/test_cart.py": """\
import unittest
from unittest.mock import patch
import pytest
import coins
from shop import cart
from shop.cart import HUGE, LIMIT, Cart, State, tax, total
from shop.shelf import Shelf
WANT = 2
OTHER = 5
def test_total():
    assert total([1, 2]) == 3
    assert total([3], discount=1) == WANT
    assert total([8]) < LIMIT
def test_tax():
    assert tax(5) == 1 == coins.smallest()
    assert str(tax(cents=5)) == "{cents}".format(cents=1)
    assert cart.tax(10) == 2
    assert cart.SUM != cart.LABEL
def test_label():
    with patch("shop.cart.LABEL", "total"):
        from shop.cart import LABEL
        assert LABEL == "total"
def test_mocked(monkeypatch):
    monkeypatch.setattr(cart, "rate", lambda: 2)
    with patch("shop.cart.rate", lambda: 3):
        assert Shelf().get() == 1
class TestCart(unittest.TestCase):
    def test_get(self):
        cart = Cart(prices=[4])
        self.assertEqual(cart.get(0), {"a": 4}.get("a"))
        assert cart.prices == [4]
        assert cart.state == State.OPEN
        assert State(2) == State.PAID
""",
}
JAVASCRIPT = {
    "lib/cart.js": """\
exports.total = prices => prices.reduce((a, b) => a + b, 0);
exports.tax = cents => cents / 5;
exports.summary = prices => ({count: prices.length});
""",
    "test/cart.test.js": """\
const {describe, it, mock} = require('node:test');
const assert = require('assert');
const {total, tax} = require('../lib/cart');
const cart = require('../lib/cart');
describe('total', () => {
  it('gives the total of two', () => { assert.strictEqual(total([1, 2]), 3); });
});
it('taxes', () => { assert.strictEqual(tax(5), 1); });
it('counts', () => {
  mock.method(cart, 'total');
  assert.deepStrictEqual(cart.summary([1]), {count: 1});
});
""",
}
TYPESCRIPT = {
    "src/till.ts": """\
export enum Way { Cash, Card }
export interface Sale { way: Way }
export class Till {
  constructor(public cents: number) {}
  ring(price: number): Sale {
    this.cents += price;
    return {way: Way.Card};
  }
}
""",
    "src/till.test.ts": """\
import {type Sale, Till, Way} from './till';
describe('Till', () => {
  it('takes a price', () => {
    const till = new Till(1);
    const sale: Sale = till.ring(2);
    expect(sale.way).toBe(Way.Card);
    expect(till.cents).toBe(3);
  });
});
""",
}
GO = {
    "go.mod": "module example.com/shop\n\ngo 1.19\n",
    "cart/cart.go": """\
package cart

const Limit = 10

type Cart struct{ Prices []int }

func (c Cart) Equal(other Cart) bool { return len(c.Prices) == len(other.Prices) }
func Total(c Cart) (sum int) {
	for _, price := range c.Prices {
		sum += price
	}
	return sum
}
func Tax(cents int) int { return cents / 5 }
""",
    "cart/cart_test.go": """\
package cart

import "testing"

func TestTotal(t *testing.T) {
	t.Run("Total of two", func(t *testing.T) {
		if got := Total(Cart{Prices: []int{1, 2}}); got != 3 {
			t.Errorf("got %d", got)
		}
	})
}
func TestEqual(t *testing.T) { assert.Equal(t, true, Cart{}.Equal(Cart{})) }
""",
    "cart/assert_test.go": """\
package cart

import "testing"

type asserter struct{}

var assert asserter

func (asserter) Equal(t *testing.T, want, got bool) {
	if want != got {
		t.Fail()
	}
}
""",
    "cart/api_test.go": """\
package cart_test

import (
	"example.com/shop/cart"
	"testing"
)

func TestTax(t *testing.T) {
	if cart.Tax(10) != 2 || cart.Limit < 1 {
		t.Fail()
	}
}
""",
}
RUST = {
    "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"\n',
    "src/lib.rs": "pub mod cart;\n",
    "src/cart.rs": """\
#[derive(Debug, PartialEq)]
pub enum State { Open, Paid }
pub struct Cart { pub prices: Vec<i32>, pub state: State }
/// ```
/// assert_eq!(shop::cart::total(&[7]), 7);
/// ```
pub fn total(prices: &[i32]) -> i32 { prices.iter().sum() }
pub fn tax(cents: i32) -> i32 { cents / 5 }
#[cfg(test)]
mod tests {
    use super::*;
    #[test]
    fn adds() { assert_eq!(total(&[1, 2]), 3); }
    #[test]
    fn opens() {
        let one = Cart { prices: vec![1], state: State::Open };
        assert_eq!((one.prices.len(), one.state), (1, State::Open));
    }
}
""",
    "tests/api.rs": """\
use shop::cart::{tax, total};
#[test]
fn taxes() { assert_eq!(tax(total(&[10])), 2); }
""",
}


def rename(old, new, ending):
    """Rename a word in the files whose paths end so, but not where a string is just that value."""
    word = rf'(?<!== ")(?<!LABEL", ")\b{old}\b'
    return lambda files: {
        path: re.sub(word, new, text) if path.endswith(ending) else text
        for path, text in files.items()
    }


def edit(path, *pairs):
    return lambda files: files | {path: edited(files.get(path, ""), *pairs)}


def move(old, new):
    """Move a file or a folder."""
    return lambda files: {re.sub(f"^{old}", new, path): text for path, text in files.items()}


def remove(gone):
    return lambda files: {path: text for path, text in files.items() if path != gone}


def changed(files, *steps):
    """Return the files that differ after the steps. None stands for one that is gone."""
    after = files
    for step in steps:
        after = step(after)
    return {path: after.get(path) for path in files | after if files.get(path) != after.get(path)}
