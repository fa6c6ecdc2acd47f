"""Decide how to watch `cargo test` and `cargo nextest run`."""

import re
from collections.abc import Sequence

from loopwright.guard.probes.invocation import (
    Decision,
    Invocation,
    StandAside,
    Watch,
    first_operand,
    has_flag,
    split_at,
)
from loopwright.process.tee import Lines

# Those that may come before a subcommand.
_CARGO_VALUE_FLAGS = ("--color", "--config", "--explain", "-C", "-Z")
_NEXTEST_VALUE_FLAGS = (
    *("--color", "--manifest-path", "--profile", "-P"),
    *("--config-file", "--tool-config-file", "--user-config-file"),
)
_RUN_NO_TESTS = ("--no-run", "--list", "--help", "-h", "--version", "-V")
_QUIET = ("-q", "--quiet")
_FAIL_FAST = ("--fail-fast", "--ff", "--no-fail-fast", "--nff")
_NEXTEST_EVENTS = {
    "NEXTEST_EXPERIMENTAL_LIBTEST_JSON": "1",
    "NEXTEST_MESSAGE_FORMAT": "libtest-json",
}
_NEXTEST_EVENT = re.compile(rb'\{"type":"(suite|test)",|"\}$')


def decide(call: Invocation) -> Decision:
    args = call.args
    if has_flag(args, *_RUN_NO_TESTS):
        return None
    verb = first_operand(args, _CARGO_VALUE_FLAGS)
    if _is_one_of(args, verb, "test", "t"):
        return _test(call, verb + 1)
    action = first_operand(args, _NEXTEST_VALUE_FLAGS, verb + 1)
    if _is_one_of(args, verb, "nextest") and _is_one_of(args, action, "run", "r"):
        return _nextest(call, action + 1)
    return None


def _is_one_of(args: Sequence[str], index: int, *words: str) -> bool:
    return index < len(args) and args[index] in words


def _test(call: Invocation, start: int) -> Decision:
    if not call.has_one_stream:
        # Cargo names each target on stderr, and its tests on stdout.
        return StandAside(call.args, "the output of `cargo test` is redirected without `2>&1`")
    if call.is_read and has_flag(call.args, *_QUIET):
        reason = "the output of `cargo test` is piped or redirected, and names no tests with -q"
        return StandAside(call.args, reason)
    before = [word for word in call.args[:start] if word not in _QUIET]
    own, for_the_tests = split_at([word for word in call.args[start:] if word not in _QUIET], "--")
    # Else a base that fails would list only some tests.
    if (call.keeps_going or not call.is_read) and "--no-fail-fast" not in own:
        own.insert(0, "--no-fail-fast")
    # `--exact` may be given only once, and changes what `--skip` leaves out.
    if _are_plain(call.only) and not has_flag(for_the_tests, "--exact", "--skip"):
        for_the_tests = ["--", "--exact", *call.only, *for_the_tests[1:]]
    return Watch([*before, *own, *for_the_tests], "cargo", 101)


def _nextest(call: Invocation, start: int) -> Decision:
    """Its events come on stdout, and what a person reads on stderr, so its config stays whole."""
    if "NEXTEST_MESSAGE_FORMAT" in call.env or has_flag(call.args, "--message-format"):
        return StandAside(call.args, "nextest is given a message format of the project's own")
    if has_flag(call.args, "--no-capture", "--nocapture"):
        return StandAside(call.args, "nextest cannot list its tests while it captures no output")
    own, for_the_tests = split_at(call.args[start:], "--")
    # Which tests run before a failure stops the rest is a matter of chance.
    if (call.keeps_going or not call.is_read) and not has_flag(own, "--max-fail"):
        own = ["--no-fail-fast", *(word for word in own if word not in _FAIL_FAST)]
    # A second filter would widen the user's.
    has_a_filter = any(word.startswith(("-E", "--filterset", "--filter-expr")) for word in own)
    if _are_plain(call.only) and not has_a_filter:
        own = ["-E", " | ".join(f"test(={name})" for name in call.only), *own]
    args = [*call.args[:start], *own, *for_the_tests]
    return Watch(args, "nextest", 100, _without_events, _NEXTEST_EVENTS, reads_stderr=False)


def _are_plain(names: Sequence[str]) -> bool:
    """Return whether there are names, all of which a filter can hold. A doctest's is not one."""
    return bool(names) and all(re.fullmatch(r"[\w:]+", name, re.ASCII) for name in names)


def _without_events(lines: Lines) -> Lines:
    return (line for line in lines if not _NEXTEST_EVENT.match(line))
