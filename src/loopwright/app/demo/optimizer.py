"""The agent of the demo with a number. It has one idea for each attempt."""

import json
import os
import sys
from pathlib import Path

from loopwright.app.demo.builder import edit, step


def search_a_set() -> str:
    edit("orders.py", "seen = []", "seen = set()")
    edit("orders.py", "seen.append(customer)", "seen.add(customer)")
    return "Keep the customers seen in a set"


def sort_first() -> str:
    edit("orders.py", "if customer in seen:", "if customer in sorted(seen):")
    return "Sort the customers seen before each search"


def remember_the_answer() -> str:
    edit("orders.py", "def returning", "from functools import cache\n\n\n@cache\ndef returning")
    return "Cache the answer"


IDEAS = (search_a_set, sort_first, remember_the_answer)


def main() -> None:
    sys.stdin.read()
    step("Read orders.py")
    attempt = int(os.environ["LOOP_ATTEMPT"])
    summary = IDEAS[attempt - 1]() if attempt <= len(IDEAS) else "I have no more ideas"
    step(summary)
    result = {"summary": summary, "usage": {"tokens": 0, "costUsd": 0}}
    Path(os.environ["LOOP_RESULT_FILE"]).write_text(json.dumps(result), encoding="utf-8")


if __name__ == "__main__":
    main()
