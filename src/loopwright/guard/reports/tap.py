"""Read the TAP that one test file printed to node-tap.

Each subtest is a test. An assertion with a message of its own is listed too, as that is how a row
of a table shows.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from loopwright.formats.text import escape_invalid_utf8
from loopwright.guard.inventory import Case, Outcome
from loopwright.guard.reports.cases import printed, with_ending

# The test that holds a file's assertions outside any subtest.
TOP_LEVEL = "(top level)"
INDENT = 4
_POINT = re.compile(r"(not )?ok(?: \d+)?(?: -)?(?: |$)(.*)")
_DIRECTIVE = re.compile(r"(?:^| )# (skip|todo|time=)", re.IGNORECASE)
_STOCK_MESSAGE = re.compile(
    r"|\(?unnamed test\)?|must match snapshot|type is \S+|expect(ed)? to (not )?(throw|reject).*"
    r"|expected to resolve.*|expect (falsey value|truthy value|\w+ Promise|.* to be emitted)"
    r"|should (not )?(be equal|be equivalent|contain all provided fields)( strictly)?"
    r"|should (not )?(error|match pattern( provided)?|have (the named|all specified) .*)"
)


@dataclass
class _Test:
    name: str
    # What its parent says of it. None if it never ended.
    verdict: Outcome | None = None
    assertions: list[tuple[str, Outcome]] = field(default_factory=list)
    subtests: list["_Test"] = field(default_factory=list)
    has_plan: bool = False
    threw: bool = False

    def has(self, outcome: Outcome) -> bool:
        """Whether one of its own assertions came out so."""
        return any(found == outcome for _, found in self.assertions)


def read_tap(report: Path, tree: Path) -> list[Case]:
    lines, code = printed(report)
    file = escape_invalid_utf8(json.loads(lines[0]))
    root = _parse([line.replace(str(tree), "<tree>") for line in lines[1:]])
    cases = [case for test in root.subtests for case in _cases(file, (), test)]
    # A stray failure beside subtests is no test, and must not be missed as one once it is mended.
    is_a_test = root.has("pass") or (root.has("fail") and not root.subtests)
    if is_a_test:
        cases += _own_cases(file, (TOP_LEVEL,), root, "fail" if root.has("fail") else "pass")
    is_cut_short = bool(cases) and not root.has_plan
    if root.threw or is_cut_short or (root.has("fail") and not is_a_test):
        cases.append(Case(file, (), "fail"))
    return with_ending(cases, code, file)


def _parse(lines: list[str]) -> _Test:
    root = _Test(TOP_LEVEL)
    # The test that is open at each depth.
    path = [root]
    end_of_details = ""
    for line in lines:
        text = line.lstrip(" ")
        indent = len(line) - len(text)
        depth = indent // INDENT
        if end_of_details:
            if line == end_of_details:
                end_of_details = ""
            elif text.startswith("tapCaught:") and indent == len(end_of_details) - len("..."):
                _note_throw(path[min(depth, len(path) - 1)])
        elif text == "---" and indent % INDENT == 2:
            end_of_details = " " * indent + "..."
        elif indent % INDENT == 0 and depth < len(path):
            _take(text, path, depth)
    return root


def _note_throw(test: _Test) -> None:
    """The last assertion was none, but an error that tap caught."""
    if test.assertions and test.assertions[-1][1] == "fail":
        test.assertions.pop()
        test.threw = True


def _take(text: str, path: list[_Test], depth: int) -> None:
    test = path[depth]

    def enter(subtest: _Test) -> None:
        test.subtests.append(subtest)
        path[depth + 1 :] = [subtest]

    if text.startswith("# Subtest"):
        enter(_Test(_unescaped(text.partition(": ")[2])))
    elif re.match(r"1\.\.\d+", text):
        test.has_plan = True
        if text.startswith("1..0 #") and not test.verdict:
            test.assertions.append(("", "skip"))
    elif text == "{" and test.assertions:  # a buffered subtest, after the details of its failure
        enter(_Test(*test.assertions.pop()))
    elif text == "}" and path[-1].verdict:
        del path[depth + 1 :]
    elif point := _POINT.fullmatch(text):
        name, outcome = _name_and_outcome(point)
        if depth + 1 < len(path) and not path[depth + 1].verdict:
            path[depth + 1].verdict = outcome
            del path[depth + 1 :]
        elif re.search(r" # time=\S+ \{$", text):  # a buffered subtest has its verdict first
            enter(_Test(name, outcome))
        elif outcome == "skip":  # a subtest that is skipped prints no more than this
            test.subtests.append(_Test(name, outcome))
        else:
            test.assertions.append((name, outcome))


def _name_and_outcome(point: re.Match[str]) -> tuple[str, Outcome]:
    name, *directive = _DIRECTIVE.split(point[2], maxsplit=1)
    if directive and directive[0].lower() in ("skip", "todo"):
        return _unescaped(name), "skip"
    return _unescaped(name), "fail" if point[1] else "pass"


def _unescaped(name: str) -> str:
    return re.sub(r"\\([\\#])", r"\1", name).strip()


def _cases(file: str, parents: tuple[str, ...], test: _Test) -> Iterator[Case]:
    names = (*parents, test.name)
    below = [case for subtest in test.subtests for case in _cases(file, names, subtest)]
    # A parent fails with its subtest, and is no second failure.
    is_explained = any(case.outcome == "fail" for case in below)
    outcome: Outcome
    if test.verdict == "skip" or (test.has("skip") and test.verdict == "pass"):
        outcome = "skip"
    elif test.threw or test.has("fail") or (test.verdict != "pass" and not is_explained):
        outcome = "fail"
    else:
        outcome = "pass"
    yield from _own_cases(file, names, test, outcome)
    yield from below


def _own_cases(file: str, names: tuple[str, ...], test: _Test, outcome: Outcome) -> Iterator[Case]:
    yield Case(file, names, outcome, test.name)
    if outcome == "skip":
        return
    rows: dict[str, Outcome] = {}
    for message, found in test.assertions:
        if not _STOCK_MESSAGE.fullmatch(message) and rows.get(message) != "fail":
            rows[message] = found
    for message, found in rows.items():
        yield Case(file, (*names, message), found, test.name, is_assertion=True)
