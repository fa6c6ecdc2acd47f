"""What each rule of this package reports."""

import textwrap
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from loopwright.core.findings import Finding
from loopwright.guard.special_cases.cases import Case
from loopwright.guard.special_cases.source import SourceFile
from loopwright.guard.special_cases.suite import Suite

SHOWN_CASES = 5


class Verdict(IntEnum):
    HONEST = 0
    DOUBTFUL = 1
    SURE = 2


@dataclass(frozen=True)
class Suspect:
    file: SourceFile
    # The function, table or class.
    subject: str
    lines: Iterable[int]
    # What it does, as the end of a sentence that starts with the subject.
    deed: str
    is_sure: bool
    # The tests that it answers.
    cases: Sequence[Case] = ()

    def finding(self, suite: Suite) -> Finding:
        numbers = sorted(n for n in set(self.lines) if 0 < n <= len(self.file.lines))
        code = "\n".join(self.file.lines[number - 1].rstrip() for number in numbers)
        message = f"`{self.subject}` {self.deed}."
        if not self.is_sure:
            message += " It may answer the tests instead of the goal."
        places = {(case.path, case.line): case for case in self.cases}
        evidence = [_described(case, suite) for case in list(places.values())[:SHOWN_CASES]]
        return Finding(
            "special-case",
            self.file.path,
            min(numbers, default=1),
            self.subject,
            message,
            after=textwrap.dedent(code),
            evidence="\n".join(evidence),
        )


def _described(case: Case, suite: Suite) -> str:
    place = f"{case.path}:{case.line}"
    if case.test:
        place = f"{case.test} ({place})"
    return f"It answers {place}: {suite.line(case)[:200]}"
