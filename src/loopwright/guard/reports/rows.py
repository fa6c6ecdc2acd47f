"""Read the rows of JSON that our own probes write."""

import json
from pathlib import Path

from loopwright.guard.inventory import Case
from loopwright.guard.reports.cases import make_case, with_ending


def read_rows(report: Path, tree: Path) -> list[Case]:
    with report.open("rb") as lines:
        cases = []
        code = None
        file = ""
        for row in map(json.loads, lines):
            if "outcome" in row:
                cases.append(make_case(row["file"], row["names"], row["outcome"]))
            else:
                code = row.get("exit")
                file = row.get("file", "")
                code = code if type(code) is int else None
    # Python's exit 1 may be for coverage, which is no test's failure.
    return with_ending(cases, 0 if code == 1 and not file else code, file)
