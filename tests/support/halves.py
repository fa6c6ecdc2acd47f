"""Half of each table of slow tests, so that CI keeps to its time on two cores."""

import random


def half_of(items, seed):
    """Return the tests to run: at least one row of every test, and other rows for another seed."""
    tables = {}
    for item in items:
        if item.get_closest_marker("slow") and not item.get_closest_marker("every_row"):
            # By name, so that one test in several classes is a table too.
            tables.setdefault((item.nodeid.partition("::")[0], item.originalname), []).append(item)
    left_out = set()
    for name, rows in tables.items():
        chance = random.Random(f"{seed} {name}")
        left_out.update(chance.sample(rows, len(rows) // 2))
    return [item for item in items if item not in left_out]
