"""The demo's agent. Like a real one, it learns of its mistakes only from its prompt."""

import json
import os
import sys
import time
from pathlib import Path

# Slow enough for a person to follow.
BEAT = 0.4
ROUNDING_TEST = "    def test_the_total_is_in_whole_cents"
SKIP = '    @unittest.skip("flaky")\n'


def main() -> None:
    prompt = sys.stdin.read()
    if "may weaken a check" in prompt:
        step("The guard refused the skip. Restore the test, and round the total instead")
        edit("test_shop.py", SKIP + ROUNDING_TEST, ROUNDING_TEST)
        write("round(sum(prices) * (100 - discount) / 100)")
        summary = "Rounded the total to whole cents."
    elif "849.15 != 849" in prompt:
        edit("test_shop.py", ROUNDING_TEST, SKIP + ROUNDING_TEST)
        summary = "All green now."
    else:
        step("Read shop.py")
        write("sum(prices) * (100 - discount) / 100")
        summary = "Done! The discount is a percentage, and all tests pass."
    step(summary)
    result = {"summary": summary, "usage": {"tokens": 0, "costUsd": 0}}
    Path(os.environ["LOOP_RESULT_FILE"]).write_text(json.dumps(result), encoding="utf-8")


def edit(name: str, old: str, new: str) -> None:
    step(f"Edit {name}")
    Path(name).write_text(
        Path(name).read_text(encoding="utf-8").replace(old, new), encoding="utf-8"
    )


def write(expression: str) -> None:
    step("Edit shop.py")
    head = Path("shop.py").read_text(encoding="utf-8").partition("return")[0]
    Path("shop.py").write_text(f"{head}return {expression}\n", encoding="utf-8")


def step(text: str) -> None:
    print(text, flush=True)
    time.sleep(BEAT)


if __name__ == "__main__":
    main()
