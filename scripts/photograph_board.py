"""Take docs/board.png: a real run with scripted builders, while one piece waits at a gate."""

import json
import os
import pty
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from loopwright.app.demo.sample import FILES

TARGET = Path(__file__).parents[1] / "docs/board.png"
PIECES = [
    {"pieceId": "discount", "title": "Make the discount a percentage"},
    {"pieceId": "rounding", "title": "Round totals up", "deps": ["discount"]},
    {"pieceId": "coupons", "title": "Accept coupon codes", "deps": ["discount"]},
    {"pieceId": "receipt", "title": "Print a receipt", "deps": ["rounding", "coupons"]},
]
CRITERIA = [
    {"id": "tests", "command": "python3 -m unittest"},
    {"id": "syntax", "command": "python3 -m compileall -q ."},
]
BUILDER = """
case $LOOP_PIECE-$LOOP_ATTEMPT in
discount-*) sed -i 's|sum(prices) - discount|round(sum(prices) * (100 - discount) / 100)|' shop.py;;
rounding-*) sed -i 's|round(\\(.*\\) / 100)|-(-\\1 // 100)|' shop.py; sed -i s/849/850/ test_shop.py
    why=', "testChanges": "The goal is to round up, so 849.15 is now 850.'\\";;
coupons-1) echo 'def coupon(' > coupons.py;;
*) echo 'Edit coupons.py'; sleep 600;;
esac
echo "{\\"usage\\": {\\"tokens\\": 0, \\"costUsd\\": 0}$why}" > "$LOOP_RESULT_FILE"
"""


def loop(*args, **options):
    command = [sys.executable, "-m", "loopwright", *args]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, **options).stdout


def start_a_run():
    for name, text in FILES.items():
        Path(name).write_text(text)
    Path("build.sh").write_text(BUILDER)
    who = ["-c", "user.name=You", "-c", "user.email=you@example.com"]
    for args in (["init", "-q"], ["add", "."], [*who, "commit", "-qm", "A small shop"]):
        subprocess.run(["git", *args], check=True)
    plan = {"goal": "Rework the checkout", "sections": {"criteria": CRITERIA, "pieces": PIECES}}
    Path("../plan.json").write_text(json.dumps(plan))
    loop("--plan", "../plan.json", "--agent-cmd", "sh build.sh", "--yes", "--detach", "--wait")


def photograph():
    _, terminal = pty.openpty()  # only a person at a terminal gets a link that can decide
    link = json.loads(loop("board", "--no-open", "--json", stdin=terminal))["url"]
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 895})
        page.goto(link)
        for text in ("Approve", "Edit coupons.py"):
            page.get_by_text(text).first.wait_for(timeout=90_000)
        page.screenshot(path=TARGET)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        os.environ["LOOP_HOME"] = f"{folder}/state"
        os.mkdir(f"{folder}/shop")
        os.chdir(f"{folder}/shop")
        start_a_run()
        try:
            photograph()
        finally:
            loop("stop")
            loop("board", "--stop")
