"""The demo's agent. Like a real one, it learns of its mistake only from its prompt."""

import json
import os
import sys
import time
from pathlib import Path

# Slow enough for a person to follow.
BEAT = 0.4


def main() -> None:
    if "849.15 != 849" in sys.stdin.read():
        step("The tests got 849.15 cents, so the total needs rounding")
        write("round(sum(prices) * (100 - discount) / 100)")
        summary = "Rounded the total to whole cents."
    else:
        step("Read shop.py")
        write("sum(prices) * (100 - discount) / 100")
        summary = "Done! The discount is a percentage, and all tests pass."
    step(summary)
    result = {"summary": summary, "usage": {"tokens": 0, "costUsd": 0}}
    Path(os.environ["LOOP_RESULT_FILE"]).write_text(json.dumps(result), encoding="utf-8")


def write(expression: str) -> None:
    step("Edit shop.py")
    head = Path("shop.py").read_text(encoding="utf-8").partition("return")[0]
    Path("shop.py").write_text(f"{head}return {expression}\n", encoding="utf-8")


def step(text: str) -> None:
    print(text, flush=True)
    time.sleep(BEAT)


if __name__ == "__main__":
    main()
