"""Decide how to watch `go test`, which names its tests only with `-v` or `-json`."""

import os
import re
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from loopwright.guard.probes.invocation import (
    Decision,
    Invocation,
    StandAside,
    Watch,
    first_operand,
    split_at,
)
from loopwright.process.tee import Lines

_VALUE_FLAGS = {
    *("C", "asmflags", "bench", "benchtime", "blockprofile", "blockprofilerate", "buildmode"),
    *("compiler", "count", "covermode", "coverpkg", "coverprofile", "cpu", "cpuprofile", "exec"),
    *("fuzz", "fuzzminimizetime", "fuzztime", "gccgoflags", "gcflags", "installsuffix", "ldflags"),
    *("list", "memprofile", "memprofilerate", "mod", "modfile", "mutexprofile", "o", "outputdir"),
    *("mutexprofilefraction", "overlay", "p", "parallel", "pgo", "pkgdir", "run", "shuffle"),
    *("skip", "tags", "timeout", "toolexec", "trace", "vet"),
}
_RUN_NO_TESTS = ("c", "n", "list", "h", "help")
_OFF = ("false", "False", "FALSE", "f", "F", "0", "")
_DEPENDS_ON_VERBOSE = re.compile(rb"testing\.Verbose\(\).*\{\s*\w+\.(Skip|Fatal|Error|Fail)")
_ADDED_BY_VERBOSE = re.compile(rb"=== [A-Z]+ |\s*--- (PASS|SKIP): ")
_END_OF_PACKAGE = re.compile(rb"(ok  |FAIL|\?   )\t|\t.*coverage:")


def decide(call: Invocation) -> Decision:
    args = call.args
    verb = first_operand(args, ("-C", "--C"))
    if list(args[verb : verb + 1]) != ["test"]:
        return None
    start = _after_folder_flag(args, verb + 1)
    own, for_the_tests = split_at(args[start:], "-args", "--args", "--")
    flags, _ = _parsed([*call.env.get("GOFLAGS", "").split(), *args[:verb]])
    typed, packages = _parsed([*args[verb + 1 : start], *own])
    flags |= typed
    if any(_is_on(flags, name) for name in _RUN_NO_TESTS):
        return None
    # Go's cache of results is shared by all trees, and does not know all that a test reads.
    added = [] if "count" in flags else ["-count=1"]
    is_verbose = _is_on(flags, "v") or _is_on(flags, "json")
    if not is_verbose and (reason := _why_not_verbose(call, flags)):
        return StandAside([*args[:start], *added, *args[start:]], reason)
    if call.only and "run" not in flags:
        added.append(f"-run=^({'|'.join(dict.fromkeys(call.only))})$")
    if call.keeps_going or not call.is_read:  # else a base that fails would list only some tests
        own = [word for word in own if word not in ("-failfast", "--failfast")]
    if is_verbose:
        return Watch([*args[:start], *added, *own, *for_the_tests], "go", 1)
    shown = partial(_without_verbose, streams=not packages)
    return Watch([*args[:start], "-v", *added, *own, *for_the_tests], "go", 1, shown)


def _after_folder_flag(args: Sequence[str], index: int) -> int:
    """Return where flags may be added. Go takes `-C` only as the first."""
    name, equals, _ = "".join(args[index : index + 1]).partition("=")
    if name not in ("-C", "--C"):
        return index
    return index + (1 if equals else 2)


def _parsed(args: Sequence[str]) -> tuple[dict[str, str], list[str]]:
    """Return each flag's value by its name, and the other words."""
    flags = {}
    operands = []
    words = iter(args)
    for word in words:
        name, equals, value = word.lstrip("-").removeprefix("test.").partition("=")
        if not word.startswith("-"):
            operands.append(word)
        elif equals:
            flags[name] = value
        else:
            flags[name] = next(words, "") if name in _VALUE_FLAGS else "true"
    return flags, operands


def _is_on(flags: dict[str, str], name: str) -> bool:
    return flags.get(name, "") not in _OFF


def _why_not_verbose(call: Invocation, flags: dict[str, str]) -> str:
    """Return how adding `-v` could change what the command means, if it could."""
    if "v" in flags:
        return "`go test` is told not to name its tests"
    if call.is_read:
        return "the output of `go test` is piped or redirected, and names no tests without -v"
    if "bench" in flags or "fuzz" in flags:
        return "`go test` benchmarks or fuzzes, and names no tests without -v"
    if _a_test_depends_on_verbose(flags.get("C", ".")):
        return "a test would come out otherwise under `go test -v`"
    return ""


def _a_test_depends_on_verbose(top: str) -> bool:
    for folder, folders, names in os.walk(top):
        folders[:] = [n for n in folders if n[0] != "." and n not in ("vendor", "node_modules")]
        for file in (Path(folder, name) for name in names if name.endswith("_test.go")):
            with suppress(OSError):
                if file.is_file() and _DEPENDS_ON_VERBOSE.search(file.read_bytes()):
                    return True
    return False


def _without_verbose(lines: Lines, *, streams: bool) -> Lines:
    """Leave out what `-v` adds.

    Go hides the output of a package that passes, unless it was given no package and so `streams`.
    """
    held: list[bytes] = []
    is_in_a_package = False
    for line in lines:
        is_in_a_package = is_in_a_package or line.startswith((b"=== ", b"PASS", b"testing: "))
        if _ADDED_BY_VERBOSE.match(line):
            continue
        if line.startswith(b"ok  \t"):
            held.clear()
        held.append(line)
        if _END_OF_PACKAGE.match(line):
            is_in_a_package = False
        if streams or not is_in_a_package:
            yield from held
            held.clear()
    yield from held
