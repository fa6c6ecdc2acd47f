"""The sample project: a shop whose discount should be a percentage."""

GOAL = "Make the discount a percentage"
FILES = {
    "shop.py": '''\
def total(prices, discount=0):
    """The sum to pay, in cents."""
    return sum(prices) - discount
''',
    "test_shop.py": """\
import unittest

from shop import total


class TotalTest(unittest.TestCase):
    def test_no_discount(self):
        self.assertEqual(total([250, 750]), 1000)

    def test_the_discount_is_a_percentage(self):
        self.assertEqual(total([250, 750], discount=10), 900)

    def test_the_total_is_in_whole_cents(self):
        self.assertEqual(total([999], discount=15), 849)
""",
}
TEAM_GOAL = "Give the shop percentage discounts, receipts and shipping"
TEAM_FILES = {"README.md": "# Shop\n\nFeatures: totals\n"}
