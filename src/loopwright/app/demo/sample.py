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
OPTIMIZE_GOAL = "Find returning customers faster"
OPTIMIZE_FILES = {
    "orders.py": '''\
def returning_customers(orders):
    """Those who have ordered more than once."""
    seen = []
    returning = set()
    for customer in orders:
        if customer in seen:
            returning.add(customer)
        else:
            seen.append(customer)
    return sorted(returning)
''',
    "test_orders.py": """\
import unittest

from orders import returning_customers


class ReturningTest(unittest.TestCase):
    def test_nobody_has_returned(self):
        self.assertEqual(returning_customers((1, 2)), [])

    def test_each_is_listed_once(self):
        self.assertEqual(returning_customers((3, 1, 3, 2, 1, 3)), [1, 3])
""",
    # The best of several timings, as one may be held up by whatever else the machine does.
    "bench.py": """\
import timeit

from orders import returning_customers

ORDERS = tuple(n % 550 for n in range(600))
seconds = min(timeit.repeat(lambda: returning_customers(ORDERS), number=1, repeat=5))
print(f"{seconds * 1000:.3f} ms")
""",
}
