"""What the readers of all reports share."""

from functools import lru_cache
from pathlib import Path

from loopwright.formats.text import escape_invalid_utf8, strip_controls
from loopwright.guard.inventory import Case, Outcome

OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(["pass", "passed", "ok"], "pass"),
    **dict.fromkeys(["fail", "failed", "failure", "error"], "fail"),
}
# The tests of one file share one copy of its name.
_holder = lru_cache(maxsize=1)(escape_invalid_utf8)


def size_of(file: Path) -> int:
    if not file.is_file():  # a pipe or a device might never end
        raise ValueError(f"{file.name} is not a file")
    return file.stat().st_size


def make_case(file: str, names: list[str], word: str, function: str | None = None) -> Case:
    names = [escape_invalid_utf8(str(name)) for name in names]
    function = escape_invalid_utf8(function or "") or (names[-1].partition("[")[0] if names else "")
    return Case(_holder(file), tuple(names), OUTCOMES.get(word.lower(), "skip"), function)


def with_ending(cases: list[Case], code: object, file: str = "") -> list[Case]:
    """Return the cases, adding a failure if the runner failed or never ended and no test did."""
    blamed = code is not None and any(case.outcome == "fail" for case in cases)
    return cases if code == 0 or blamed else [*cases, make_case(file, [], "fail")]


def printed(report: Path) -> tuple[list[str], int | None]:
    """Return the lines that a runner printed, and its exit code if it ended."""
    code = report.with_name(report.name + ".exit")
    lines = strip_controls(report.read_text(encoding="utf-8", errors="replace")).splitlines()
    return lines, int(code.read_text()) if code.exists() and size_of(code) < 100 else None
