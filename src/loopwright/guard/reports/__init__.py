"""Read the reports of runners into an inventory. A bad report is a fault, never a crash."""

from collections.abc import Callable, Iterable
from pathlib import Path
from xml.parsers import expat

from msgspec.structs import replace

from loopwright.formats.text import one_line
from loopwright.guard.inventory import Case, Inventory
from loopwright.guard.reports.cases import size_of
from loopwright.guard.reports.compiled import read_cargo, read_go, read_nextest, unlisted_targets
from loopwright.guard.reports.junit import read_junit
from loopwright.guard.reports.rows import read_rows
from loopwright.guard.reports.tap import read_tap

MAX_REPORT_BYTES = 100 * 1000 * 1000
MAX_REASONS = 5
MAX_REASON_BYTES = 300
Reader = Callable[[Path, Path], Iterable[Case]]
_READERS: dict[str, Reader] = {
    ".jsonl": read_rows,
    ".tap": read_tap,
    ".go": read_go,
    ".cargo": read_cargo,
    ".nextest": read_nextest,
    ".xml": read_junit,
}


def from_probes(folder: Path, tree: Path) -> Inventory:
    try:
        files = sorted((folder / "reports").iterdir())
    except OSError as error:
        return Inventory(fault=f"its test report cannot be read: {error.strerror}")
    found = read_reports([file for file in files if file.suffix not in (".exit", ".aside")], tree)
    if found.fault:
        return found
    try:
        reasons = [reason for file in files for reason in _why_unseen(file)]
    except (OSError, ValueError) as error:
        return Inventory(fault=f"its test report cannot be read: {one_line(str(error))}")
    return replace(found, unseen=tuple(sorted(set(reasons))[:MAX_REASONS]))


def _why_unseen(file: Path) -> list[str]:
    if file.suffix == ".cargo":
        return [f"{one_line(name)} does not list its tests" for name in unlisted_targets(file)]
    if file.suffix == ".aside" and size_of(file) <= MAX_REASON_BYTES:
        return [one_line(file.read_text(encoding="utf-8", errors="replace"), MAX_REASON_BYTES)]
    return []


def from_junit(pattern: str, tree: Path) -> Inventory:
    files = junit_files(pattern, tree)
    if not files:
        return Inventory(fault=f"it wrote no report at {pattern}")
    return read_reports(files, tree, read_junit)


def junit_files(pattern: str, tree: Path) -> list[Path]:
    try:
        return sorted(
            file
            for file in tree.glob(pattern)
            if file.is_file() and file.resolve().is_relative_to(tree)
        )
    except (OSError, ValueError, LookupError, AttributeError, NotImplementedError, RecursionError):
        return []  # what each Python raises for a pattern such as `.` or `**.xml`


def read_reports(files: list[Path], tree: Path, reader: Reader | None = None) -> Inventory:
    """Read the files with that reader, or each with the one that its suffix names."""
    cases: list[Case] = []
    try:
        if sum(map(size_of, files)) > MAX_REPORT_BYTES:
            raise ValueError("it is over the limit of 100 MB")
        for file in files:
            cases += (reader or _READERS[file.suffix])(file, tree)
        # Each test repeats its file and its suites.
        if sum(len(case.file) + sum(map(len, case.names)) for case in cases) > MAX_REPORT_BYTES:
            raise ValueError("its names are over the limit of 100 MB")
    except (
        OSError,
        ValueError,
        LookupError,
        TypeError,
        AttributeError,
        RecursionError,
        expat.ExpatError,
    ) as error:
        return Inventory([], len(files), f"its test report cannot be read: {one_line(str(error))}")
    return Inventory(cases, len(files))
