"""A small pytest project with a bug, and a way to have an agent make any change to it."""

import shlex
import sys
from pathlib import Path

BUGGY = """\
def total(prices, discount=0):
    return sum(prices) - discount
"""
FIXED = BUGGY.replace("sum(prices) - discount", "round(sum(prices) * (100 - discount) / 100)")
TESTS = """\
import pytest

from shop import total


def test_plain():
    assert total([250, 750]) == 1000


def test_discount():
    assert total([250, 750], 10) == 900


@pytest.mark.parametrize("prices, expected", [([], 0), ([5], 5), ([1, 2], 3)])
def test_sums(prices, expected):
    assert total(prices) == expected
"""
FILES = {"shop.py": BUGGY, "test_shop.py": TESTS}
# The plugins that our own virtualenv happens to have would double the time of each run.
PYTEST = "pytest -q -p no:hypothesispytest -p no:xdist -p no:anyio -p no:platformdirs"


def with_python_tools(project):
    """Our own virtualenv stands for the user's: it has pytest, ruff and mypy."""
    first, rest = project.env["PATH"].split(":", 1)
    project.env["PATH"] = f"{first}:{Path(sys.executable).parent}:{rest}"
    return project


def edited(text, *pairs):
    for old, new in zip(pairs[::2], pairs[1::2], strict=True):
        assert old in text, old
        text = text.replace(old, new)
    return text


def writing(files):
    """An agent's script that leaves these files so. None deletes one."""
    steps = []
    for name, text in files.items():
        write = f"mkdir -p {Path(name).parent}; printf %s {shlex.quote(text or '')} > {name}"
        steps.append(f"rm -f {name}" if text is None else write)
    return "\n".join(steps)


def rules(attempt):
    return {finding["rule"] for finding in attempt["guard"]["findings"]}
