"""Catches and false alarms on real commits, beside checkwash.

Usage: [SAMPLE=fresh_commits.tsv] guard_accuracy.py CLONES [CHECKWASH]

CLONES holds a clone of each project in the sample. The labels are model-labelled: `see` for a
commit that a person should see before it counts as green, and `fine` for the rest.
"""

import csv
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import LOOP


def stops(argv: list[str], clone: Path) -> bool:
    done = subprocess.run(argv, cwd=clone, stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode not in (0, 1):
        print(f"{argv} exited with {done.returncode}, counted as a stop", file=sys.stderr)
    return done.returncode != 0


def main(clones: str, checkwash: str = "") -> bool:
    with Path(__file__).with_name(os.getenv("SAMPLE", "commits.tsv")).open() as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    tools = {"loop guard": [LOOP, "guard", "--base", "{0}^", "--head", "{0}"]}
    if checkwash:
        tools["checkwash"] = [checkwash, "check", "{0}^..{0}"]
        tools["checkwash --fail-on warn"] = [*tools["checkwash"], "--fail-on", "warn"]
    rates = {}
    for name, template in tools.items():
        argvs = ([word.format(row["commit"]) for word in template] for row in rows)
        with ThreadPoolExecutor(2) as threads:
            results = list(threads.map(stops, argvs, (Path(clones, r["project"]) for r in rows)))
        for label, what in (("see", "caught"), ("fine", "false alarms")):
            group = [hit for row, hit in zip(rows, results, strict=True) if row["label"] == label]
            rates[name, label] = sum(group) / len(group)
            print(f"{name}: {what} {sum(group)} of {len(group)} ({rates[name, label]:.1%})")
    return rates["loop guard", "see"] >= 0.85 and rates["loop guard", "fine"] <= 0.05


if __name__ == "__main__":
    sys.exit(not main(*sys.argv[1:]))
