"""Read what `go test`, `cargo test` and cargo-nextest print."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from loopwright.guard.inventory import Case
from loopwright.guard.reports.cases import make_case, printed, with_ending

# Not parsed as JSON, which the output of a test can break. `#2` marks a second try.
_NEXTEST_EVENT = re.compile(
    r'\{"type":"test","event":"(\w+)","name":"([^"$]*)\$(.*?)(?:#\d+)?"[,}]'
)
# What a test printed with no line break comes before its result.
_GO_RESULT = re.compile(r"--- (PASS|FAIL|SKIP): (\S+) \(")
_GO_PACKAGE = re.compile(r"(ok  |FAIL)\t(\S+)\s")
_CARGO_TARGET = re.compile(r"\s+(?:Running (?:unittests )?(\S+) \(|Doc-tests )")
_CARGO_COUNT = re.compile(r"running (\d+) tests?$")
_CARGO_RESULT = re.compile(r"test (.+?) \.\.\. (.*)")


def read_go(report: Path, tree: Path) -> list[Case]:
    lines, code = printed(report)
    # Only with `-json` do the lines of packages mix, and each then names its own.
    by_package: dict[str, list[str]] = defaultdict(list)
    for line in lines:
        event = json.loads(line) if line.startswith('{"Time"') else {"Output": line}
        by_package[event.get("Package", "")].append(event.get("Output", ""))
    return with_ending([case for part in by_package.values() for case in _go_cases(part)], code)


def _go_cases(lines: list[str]) -> Iterator[Case]:
    parent = ""
    pending: list[tuple[str, str]] = []
    for line in lines:
        if test := _GO_RESULT.search(line):
            if not line[0].isspace():
                parent = test[2]
            # Any other that is indented is from a `go test` whose output a test has logged.
            if not line[0].isspace() or test[2].startswith(f"{parent}/"):
                pending.append((test[2], test[1]))
        elif package := _GO_PACKAGE.match(line):
            # A parent fails with its subtest, and is no second failure.
            parents = {name.rpartition("/")[0] for name, word in pending if word == "FAIL"}
            found = [
                make_case(package[2], name.split("/"), word, name.partition("/")[0])
                for name, word in pending
                if name not in parents
            ]
            yield from with_ending(found, int(package[1] == "FAIL"), package[2])
            pending = []


def read_cargo(report: Path, tree: Path) -> list[Case]:
    lines, code = printed(report)
    cases = [case for target, part in _targets(lines) for case in _cargo_cases(target, part)]
    return with_ending(cases, code)


def unlisted_targets(report: Path) -> Iterator[str]:
    """Yield those that ran under a harness of their own, or in a format that names no tests."""
    for target, lines in _targets(printed(report)[0]):
        counts = [int(count[1]) for count in map(_CARGO_COUNT.match, lines) if count]
        has_own_harness = bool(target) and not counts
        if has_own_harness or (any(counts) and not any(map(_CARGO_RESULT.match, lines))):
            yield target or "`cargo test`"


def _targets(lines: list[str]) -> list[tuple[str, list[str]]]:
    """Return each target with what it printed. Doctests, and what comes first, have no name."""
    targets: list[tuple[str, list[str]]] = [("", [])]
    for line in lines:
        if start := _CARGO_TARGET.match(line):
            targets.append((start[1] or "", []))
        else:
            targets[-1][1].append(line)
    return targets


def _cargo_cases(target: str, lines: list[str]) -> list[Case]:
    started = sum(1 for line in lines if _CARGO_COUNT.match(line))
    has_crashed = started > sum(1 for line in lines if line.startswith("test result: "))
    failed = {_cargo_name(name) for name in _listed_failures(lines)}
    cases = []
    for test in filter(None, map(_CARGO_RESULT.match, lines)):
        name = _cargo_name(test[1])
        # With `--nocapture`, what a test prints takes the place of its result.
        if test[2].startswith("FAILED") or (name in failed and test[2] != "ok"):
            word = "fail"
        elif test[2].startswith("ignored") or (has_crashed and test[2] != "ok"):
            word = "skip"
        else:
            word = "pass"
        cases.append(make_case(target, [name], word, name.rpartition("::")[2]))
    if has_crashed:
        return [*cases, make_case(target, [], "fail")]
    is_blamed = any(re.match(r"error: (doc)?test failed", line) for line in lines)
    return with_ending(cases, int(is_blamed), target)


def _listed_failures(lines: list[str]) -> Iterator[str]:
    is_in_the_list = False
    for line in lines:
        if is_in_the_list and line.startswith("    "):
            yield line.strip()
        else:
            is_in_the_list = line == "failures:"


def _cargo_name(written: str) -> str:
    return re.sub(r"(?<=.)(?: \(line \d+\).*| - should panic$)", "", written)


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
