"""Read the reports of runners into an inventory. A bad report is a fault, never a crash."""

import json
import os
import re
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from xml.parsers import expat

from msgspec.structs import replace

from loopwright.formats.text import decode, escape_invalid_utf8, one_line, strip_controls
from loopwright.guard.inventory import Case, Inventory, Outcome

MAX_REPORT_BYTES = 100 * 1000 * 1000
_OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(["pass", "passed", "ok"], "pass"),
    **dict.fromkeys(["fail", "failed", "failure", "error"], "fail"),
}


def from_probes(folder: Path, tree: Path) -> Inventory:
    try:
        files = sorted((folder / "reports").iterdir())
    except OSError as error:
        return Inventory(fault=f"its test report cannot be read: {error.strerror}")
    return _read([file for file in files if file.suffix != ".exit"], tree)


def from_junit(pattern: str, tree: Path) -> Inventory:
    files = junit_files(pattern, tree)
    return (
        _read(files, tree, ".xml") if files else Inventory(fault=f"it wrote no report at {pattern}")
    )


def junit_files(pattern: str, tree: Path) -> list[Path]:
    try:
        return sorted(
            file
            for file in tree.glob(pattern)
            if file.is_file() and file.resolve().is_relative_to(tree)
        )
    except (OSError, ValueError, LookupError, AttributeError, NotImplementedError, RecursionError):
        return []  # what each Python raises for a pattern such as `.` or `**.xml`


def _read(files: list[Path], tree: Path, kind: str = "") -> Inventory:
    readers = {".jsonl": _lines, ".json": _jest, ".go": _go, ".cargo": _cargo, ".xml": _junit}
    cases: list[Case] = []
    try:
        if sum(map(_size, files)) > MAX_REPORT_BYTES:
            raise ValueError("it is over the limit of 100 MB")
        for file in files:
            cases += readers[kind or file.suffix](file, tree)
        if sum(len(case.file) for case in cases) > MAX_REPORT_BYTES:  # each test repeats its file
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


def _size(file: Path) -> int:
    if not file.is_file():  # a pipe or a device might never end
        raise ValueError(f"{file.name} is not a file")
    return file.stat().st_size


# The tests of one file share one copy of its name.
_holder = lru_cache(maxsize=1)(escape_invalid_utf8)


def _case(file: str, names: list[str], word: str, function: str | None = None) -> Case:
    names = [escape_invalid_utf8(str(name)) for name in names]
    function = escape_invalid_utf8(function or "") or (names[-1].partition("[")[0] if names else "")
    return Case(_holder(file), tuple(names), _OUTCOMES.get(word.lower(), "skip"), function)


def _ended(cases: list[Case], code: object, file: str = "") -> list[Case]:
    """Return the cases, adding a failure if the runner failed or never ended and no test did."""
    blamed = code is not None and any(case.outcome == "fail" for case in cases)
    return cases if code == 0 or blamed else [*cases, _case(file, [], "fail")]


def _lines(report: Path, tree: Path) -> list[Case]:
    with report.open("rb") as lines:
        cases = []
        code = None
        file = ""
        for row in map(json.loads, lines):
            if "outcome" in row:
                cases.append(_case(row["file"], row["names"], row["outcome"]))
            else:
                code = row.get("exit")
                file = row.get("file", "")
                code = code if type(code) is int else None
    # Python's exit 1 may be for coverage, which is no test's failure.
    return _ended(cases, 0 if code == 1 and not file else code, file)


def _jest(report: Path, tree: Path) -> Iterator[Case]:
    for suite in json.loads(report.read_bytes())["testResults"]:
        file = os.path.relpath(suite["name"], tree)
        cases = [
            _case(file, [*filter(None, test["ancestorTitles"]), test["title"]], test["status"])
            for test in suite["assertionResults"]
        ]
        yield from _ended(cases, int(suite["status"].lower() == "failed"), file)


def _printed(report: Path) -> tuple[list[str], int | None]:
    code = report.with_name(report.name + ".exit")
    lines = strip_controls(report.read_text(encoding="utf-8", errors="replace")).splitlines()
    return lines, int(code.read_text()) if code.exists() and _size(code) < 100 else None


def _go(report: Path, tree: Path) -> list[Case]:
    lines, code = _printed(report)
    cases: list[Case] = []
    pending: list[tuple[str, str]] = []
    for line in lines:
        if line.startswith('{"Time"'):
            line = json.loads(line).get("Output", "")
        if test := re.match(r"\s*--- (PASS|FAIL|SKIP): (\S+)", line):
            pending.append((test[2], test[1]))
        elif package := re.match(r"(ok|FAIL)\s+(\S+)\s", line):
            # A parent fails with its subtest, and is no second failure.
            parents = {name.rpartition("/")[0] for name, word in pending if word == "FAIL"}
            found = [
                _case(package[2], name.split("/"), word, name.partition("/")[0])
                for name, word in pending
                if name not in parents
            ]
            cases += _ended(found, int(package[1] == "FAIL"), package[2])
            pending = []
    return _ended(cases, code)


def _cargo(report: Path, tree: Path) -> list[Case]:
    lines, code = _printed(report)
    cases = []
    target = ""
    running = False
    for line in [*lines, "  Running the-end ("]:
        if start := re.match(r"\s+(?:Running (?:unittests )?(\S+) \(|Doc-tests )", line):
            if running:
                cases.append(_case(target, [], "fail"))
            target = start[1] or ""
            running = False
        elif line.startswith(("running ", "test result: ")):
            running = line.startswith("running ")
        elif test := re.match(r"test (.+?) \.\.\. (\w+)", line):
            name = re.sub(r"(?<=.)(?: \(line \d+\).*| - should panic$)", "", test[1])
            cases.append(_case(target, [name], test[2], name.rpartition("::")[2]))
    return _ended(cases, code)


def _junit(report: Path, tree: Path) -> list[Case]:
    cases: list[Case] = []
    # For each open element: the suite that it is in, and its place in `cases` if it is one.
    path: list[tuple[str, int | None]] = []

    def start(tag: str, attributes: dict[str, str]) -> None:
        if not path and tag not in ("testsuites", "testsuite"):
            raise ValueError(f"{report.name} is not JUnit XML")
        suite, parent = path[-1] if path else ("", None)
        suite = attributes.get("name", "") if tag == "testsuite" else suite
        path.append((suite, len(cases) if tag == "testcase" else None))
        if tag == "testcase":
            holder = attributes.get("file") or attributes.get("classname") or suite
            names = [attributes.get("name", "")]
            if attributes.get("file"):
                names[:0] = filter(None, [attributes.get("classname", "").rpartition(".")[2]])
            status = attributes.get("status", "")
            unrun = status in ("notrun", "disabled", "skipped")
            case = _case("", names, "skip" if unrun else _OUTCOMES.get(status, "pass"))
            cases.append(replace(case, file=holder))  # valid already, so it needs no copy
        elif (
            tag in ("failure", "error", "skipped")
            and parent is not None
            and cases[parent].outcome != "fail"
        ):
            cases[parent] = replace(cases[parent], outcome=_OUTCOMES.get(tag, "skip"))

    def refuse(*_: object) -> None:
        raise ValueError(f"{report.name} declares entities or attributes")

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    parser.EndElementHandler = lambda _: path.pop()
    # An editor or a shell may have recoded the file and left its declaration as it was.
    parser.Parse(decode(report.read_bytes(), strict=False).lstrip(), True)
    return cases
