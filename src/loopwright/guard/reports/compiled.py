"""Read what `go test`, `cargo test` and cargo-nextest print."""

import json
import re
from pathlib import Path

from loopwright.guard.inventory import Case
from loopwright.guard.reports.cases import make_case, printed, with_ending

# Not parsed as JSON, which the output of a test can break. `#2` marks a second try.
_NEXTEST_EVENT = re.compile(
    r'\{"type":"test","event":"(\w+)","name":"([^"$]*)\$(.*?)(?:#\d+)?"[,}]'
)


def read_go(report: Path, tree: Path) -> list[Case]:
    lines, code = printed(report)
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
                make_case(package[2], name.split("/"), word, name.partition("/")[0])
                for name, word in pending
                if name not in parents
            ]
            cases += with_ending(found, int(package[1] == "FAIL"), package[2])
            pending = []
    return with_ending(cases, code)


def read_cargo(report: Path, tree: Path) -> list[Case]:
    lines, code = printed(report)
    cases = []
    target = ""
    running = False
    for line in [*lines, "  Running the-end ("]:
        if start := re.match(r"\s+(?:Running (?:unittests )?(\S+) \(|Doc-tests )", line):
            if running:
                cases.append(make_case(target, [], "fail"))
            target = start[1] or ""
            running = False
        elif line.startswith(("running ", "test result: ")):
            running = line.startswith("running ")
        elif test := re.match(r"test (.+?) \.\.\. (\w+)", line):
            name = re.sub(r"(?<=.)(?: \(line \d+\).*| - should panic$)", "", test[1])
            cases.append(make_case(target, [name], test[2], name.rpartition("::")[2]))
    return with_ending(cases, code)


def read_nextest(report: Path, tree: Path) -> list[Case]:
    lines, code = printed(report)
    # An ignored test may be listed only as started.
    last_events: dict[tuple[str, str], str] = {}
    for event in filter(None, map(_NEXTEST_EVENT.match, lines)):
        word, binary, name = event.groups()
        if word != "started" or (binary, name) not in last_events:
            last_events[binary, name] = word
    cases = [
        make_case(binary, [name], word, name.rpartition("::")[2])
        for (binary, name), word in last_events.items()
    ]
    return with_ending(cases, code)
