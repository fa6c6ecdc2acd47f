"""One call of `go` or `cargo` inside a check, and what a probe may decide to do with it."""

from collections.abc import Callable, Collection, Mapping, Sequence
from typing import NamedTuple

from loopwright.process.tee import Lines


class Invocation(NamedTuple):
    args: Sequence[str]
    env: Mapping[str, str]
    # The tests to run, if not all.
    only: Sequence[str] = ()
    # The runner must not stop at the first failure.
    keeps_going: bool = False
    # Its output goes somewhere other than the check's log, so a later step may read it.
    is_read: bool = False
    has_one_stream: bool = True


class Watch(NamedTuple):
    """Run it with these arguments, and keep what it prints as a report."""

    args: Sequence[str]
    # The report's suffix, which names its reader.
    suffix: str
    # The exit code that it gives when tests fail.
    failure_code: int
    # Turns what it prints into what it would have printed with no probe.
    shown: Callable[[Lines], Lines] = iter
    env: Mapping[str, str] = {}
    reads_stderr: bool = True


class StandAside(NamedTuple):
    """Run it with these arguments, and tell the guard why it has no list of the tests."""

    args: Sequence[str]
    reason: str


# None is for a call that runs no tests.
Decision = Watch | StandAside | None


def first_operand(args: Sequence[str], value_flags: Collection[str], start: int = 0) -> int:
    """Return where the first word is that is no flag, no flag's value and no `+toolchain`."""
    index = start
    while index < len(args) and args[index].startswith(("-", "+")):
        index += 2 if args[index] in value_flags else 1
    return index


def split_at(args: Sequence[str], *marks: str) -> tuple[list[str], list[str]]:
    """Return the runner's own arguments, and the rest from the first of the marks on."""
    end = next((index for index, word in enumerate(args) if word in marks), len(args))
    return list(args[:end]), list(args[end:])


def has_flag(args: Sequence[str], *flags: str) -> bool:
    return any(word.partition("=")[0] in flags for word in args)
