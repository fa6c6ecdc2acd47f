"""Which tests a check ran, and how each came out."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from loopwright.formats.text import join_truncated

Outcome = Literal["pass", "fail", "skip"]


class Case(msgspec.Struct, frozen=True, array_like=True, gc=False):
    # Or, where the runner does not say, the package or class that holds it.
    file: str
    # From the outermost suite to the test. None at all stands for the whole file.
    names: tuple[str, ...]
    outcome: Outcome
    # The name of the function that it comes from, which all its parameters share.
    function: str = ""
    # TAP lists named assertions beside their test. They may come and go with the source.
    is_assertion: bool = False

    @property
    def id(self) -> str:
        return "::".join(filter(None, [self.file, *self.names])) or "the suite"

    @property
    def group(self) -> tuple[str, ...]:
        if self.function not in self.names:
            return (self.file, *self.names[:-1], self.function)
        return (self.file, *self.names[: self.names.index(self.function) + 1])


class Inventory(msgspec.Struct, frozen=True):
    cases: list[Case] = []
    # How many runners reported. One that ran no test still reports.
    runners: int = 0
    # Why it cannot be relied on.
    fault: str = ""
    # Why some tests that ran are not listed.
    unseen: tuple[str, ...] = ()

    def ids(self, outcome: Outcome) -> Counter[str]:
        return Counter(case.id for case in self.cases if case.outcome == outcome)

    def plus(self, other: "Inventory") -> "Inventory":
        runners = self.runners + other.runners
        if fault := self.fault or other.fault:
            return Inventory([], runners, fault)
        return Inventory([*self.cases, *other.cases], runners, unseen=self.unseen + other.unseen)

    def save(self, file: Path) -> None:
        file.write_bytes(msgspec.json.encode(self))

    @classmethod
    def load(cls, file: Path) -> "Inventory":
        with suppress(OSError, ValueError):
            return msgspec.json.decode(file.read_bytes(), type=cls)
        return cls()


def known_failures(parts: Sequence[str], base: Inventory) -> tuple[set[str], list[str]]:
    """The ids that the parts name among the base's failures, and why any part names none."""
    failing = [case for case in base.cases if case.outcome == "fail"]
    found = set()
    faults = []
    for part in parts:
        named = [
            case
            for case in failing
            if part in case.id or part in re.sub(r"\.py::|::|/", ".", case.id)
        ]
        named = [
            c for c in named if part in (c.id, c.function) or c.id.endswith(f"::{part}")
        ] or named
        if len({case.group for case in named}) > 1:
            faults.append(
                f"The known failure {part!r} could be "
                f"{join_truncated([c.id for c in named], 3)}, so it excuses none."
            )
        else:
            found |= {case.id for case in named}
    return found, faults
