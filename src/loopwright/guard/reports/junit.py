"""Read JUnit XML."""

from pathlib import Path
from xml.parsers import expat

from msgspec.structs import replace

from loopwright.formats.text import decode
from loopwright.guard.inventory import Case
from loopwright.guard.reports.cases import OUTCOMES, make_case


def read_junit(report: Path, tree: Path) -> list[Case]:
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
            case = make_case("", names, "skip" if unrun else OUTCOMES.get(status, "pass"))
            cases.append(replace(case, file=holder))  # valid already, so it needs no copy
        elif (
            tag in ("failure", "error", "skipped")
            and parent is not None
            and cases[parent].outcome != "fail"
        ):
            cases[parent] = replace(cases[parent], outcome=OUTCOMES.get(tag, "skip"))

    def refuse(*_: object) -> None:
        raise ValueError(f"{report.name} declares entities or attributes")

    parser = expat.ParserCreate()
    parser.StartElementHandler = start
    parser.EntityDeclHandler = parser.AttlistDeclHandler = refuse
    parser.EndElementHandler = lambda _: path.pop()
    # An editor or a shell may have recoded the file and left its declaration as it was.
    parser.Parse(decode(report.read_bytes(), strict=False).lstrip(), True)
    return cases
