"""The team demo: a scripted lead, builders and critic, which all run as this one program."""

import json
import os
import shlex
import sys
from pathlib import Path

from loopwright.app.demo.builder import edit, step, write


def lead() -> dict[str, object]:
    step("Read the project, and split the goal in three")
    python = shlex.quote(sys.executable)
    criteria = [
        {"id": "tests", "command": f"{python} -m unittest"},
        {"id": "shipping", "command": f"{python} -c 'import shipping; assert shipping.FEE'"},
        {
            "id": "readable",
            "label": "A receipt reads well",
            "detail": "It shows dollars and cents.",
        },
    ]
    pieces = [
        {"pieceId": "discount", "title": "Make the discount a percentage", "criteria": ["tests"]},
        {"pieceId": "shipping", "title": "Add a shipping fee", "criteria": ["shipping"]},
        {
            "pieceId": "receipt",
            "title": "Print a receipt",
            "deps": ["discount"],
            "criteria": ["readable"],
        },
    ]
    return {"reason": "first draft", "sections": {"criteria": criteria, "pieces": pieces}}


def builder(prompt: str) -> dict[str, object]:
    piece = os.environ["LOOP_PIECE"]
    if "<<<<<<<" in Path("README.md").read_text(encoding="utf-8"):
        step("Resolve the conflict in README.md: keep both features")
        Path("README.md").write_text(
            "# Shop\n\nFeatures: totals, discount, shipping\n", encoding="utf-8"
        )
    elif piece == "receipt":
        amount = "${cents / 100:.2f}" if "bare cents" in prompt else "{cents}"
        step("Write receipt.py")
        Path("receipt.py").write_text(
            f'def receipt(cents):\n    return f"Total: {amount}"\n', encoding="utf-8"
        )
    else:
        if piece == "discount":
            write("round(sum(prices) * (100 - discount) / 100)")
        else:
            step("Write shipping.py")
            Path("shipping.py").write_text("FEE = 499\n", encoding="utf-8")
        edit("README.md", "totals", f"totals, {piece}")
    return {}


def critic() -> dict[str, object]:
    step("Print a receipt for 849 cents")
    sys.path.insert(0, ".")
    printed = __import__("receipt").receipt(849)
    result = "pass" if "$8.49" in printed else "fail"
    notes = "Show dollars, not bare cents." if result == "fail" else ""
    return {
        "criteria": {"readable": result},
        "evidence": {"readable": f"It prints {printed!r}."},
        "notes": notes,
    }


if __name__ == "__main__":
    role = os.environ["LOOP_ROLE"]
    text = sys.stdin.read()
    answer = lead() if role == "lead" else critic() if role == "critic" else builder(text)
    answer["usage"] = {"tokens": 0, "costUsd": 0}
    Path(os.environ["LOOP_RESULT_FILE"]).write_text(json.dumps(answer), encoding="utf-8")
