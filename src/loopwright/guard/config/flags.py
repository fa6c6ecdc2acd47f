"""Which changes to a tool's command line make it ask for less.

A flag counts by what it means. Those that only stop at the first failure, such as `-x` and
`--maxfail`, let nothing pass that failed before.
"""

import re
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from loopwright.guard.config import arguments
from loopwright.guard.config.arguments import Arguments
from loopwright.guard.config.shell import FAMILIES

# Only the tests that match these run.
_FILTERS = re.compile(
    r"-[km]|-run|--(test-?name-?pattern|test-?path-?patterns?|f?grep|match|filter|selectprojects)"
)
# What these list is left out.
_EXCLUSIONS = re.compile(
    r"-skip|--(deselect|ignore.*|exclude.*|skip.*|omit|disable.*|allow|per-file-ignores"
    r"|test-?path-?ignore-?patterns?|test-skip-pattern|grep-invert)"
)
# What these list is checked.
_SELECTIONS = re.compile(r"-tags|--(select|enable.*|deny|forbid|features|plugin|ext)")
_LAX_SWITCHES = re.compile(
    r"-short|-list|--(lf|last-failed|co|collect-only|no-run|no-cov|noconftest|exit-zero|fix"
    r"|cap-lints|pass-?with-?no-?tests|force-flaky|suppress-.*|no-strict.*|no-?check|allow-.*"
    r"|test-only|only-?(changed|failures)|changed(since)?|findrelatedtests|testmon|invert"
    r"|update(-?snapshots?)?|snapshot-update|shard|issues-exit-code|follow-imports|errors-only"
    r"|no-default-features|new(-from-.*)?|fast(-only)?|list(tests)?|no-warn-.*|no-tests)"
)
# These look lax, and change only what is shown or fetched, or are stricter.
_HARMLESS = re.compile(
    r"--(disable-(pytest-)?warnings|disable-socket|disable-pip-version-check|ignore-scripts"
    r"|skip-(covered|empty|pkg-install)|allow-(dirty|staged|hosts|unix-socket))"
)
_STRICT_SWITCHES = re.compile(
    r"-race|--(strict.*|check.*|all-targets|all-features|workspace|doctest-.*|100|disallow.*"
    r"|warn-.*|include-ignored|run-?(slow|integration)|forbid-.*|report-unused-.*|all-files"
    r"|cov-branch|exit-non-zero-on-fix|error-on-warnings|noimplicit.*|nounused.*|enable-all)"
)
_FLOORS = re.compile(r"--((cov-)?fail-under(-\w+)?|lines|branches|functions|statements)")
_RETRIES = re.compile(r"--(reruns|retry|retries)")
_CARGO_TARGETS = {"--lib", "--bins", "--bin", "--tests", "--test", "--doc", "--examples"}
_EVERYTHING = {".", "..."}


class Change(NamedTuple):
    tool: str
    old: Arguments
    new: Arguments


def loosening(tool: str, old: Sequence[str], new: Sequence[str]) -> str:
    """Return how the new arguments ask for less than the old, or "" if they do not."""
    change = Change(tool, arguments.read(tool, old), arguments.read(tool, new))
    return next((how for rule in FLAG_RULES for how in rule(change)), "")


def narrower_filter(change: Change) -> Iterator[str]:
    """`-k` and its like must not appear, and may only change so as to match more."""
    _, old, new = change
    for flag in _matching(_FILTERS, new):
        now = new.flags[flag]
        if set(now) <= {"", ".", ".*"}:
            continue
        if flag not in old.flags or not _matches_as_much(old.flags[flag], now):
            yield f"now has {new.shown(flag)}"


def more_exclusions(change: Change) -> Iterator[str]:
    """A list of what is left out must not gain anything."""
    _, old, new = change
    for flag in _matching(_EXCLUSIONS, new):
        was = _alternatives(old.items(flag))
        for item in sorted(_alternatives(new.items(flag)) - was):
            if not any(_is_within(item, had) for had in was):
                yield f"now has {new.shown(flag, item)}"


def lax_switch(change: Change) -> Iterator[str]:
    """A switch that runs or demands less must not appear."""
    tool, old, new = change
    for flag in _matching(_LAX_SWITCHES, new):
        still_fails = flag == "--fix" and tool == "ruff"
        if new.flags[flag] != old.flags.get(flag) and not still_fails:
            yield f"now has {new.shown(flag)}"
    for flag, value in (("-count", "0"), ("-vet", "off"), ("-W", "ignore")):
        for item in sorted(new.items(flag) - old.items(flag)):
            if item.partition(":")[0] == value:
                yield f"now has {new.shown(flag, item)}"


def lost_switch(change: Change) -> Iterator[str]:
    """A switch that runs or demands more must stay, unless another implies it."""
    tool, old, new = change
    for flag in _matching(_STRICT_SWITCHES, old):
        is_implied = "--strict" in new.flags and (
            flag.startswith("--strict-") or (tool == "mypy" and flag != "--warn-unreachable")
        )
        if not is_implied and not any(kept.startswith(flag) for kept in new.flags):
            yield f"no longer has {old.shown(flag)}"
    if "error" in old.items("-W") - new.items("-W"):
        yield "no longer has -W error"


def lost_selection(change: Change) -> Iterator[str]:
    """A list of the lints, features or build tags that are on must not lose anything."""
    _, old, new = change
    for flag in _matching(_SELECTIONS, old):
        now = new.items(flag)
        if "ALL" in now or f"--all-{flag.lstrip('-')}" in new.flags:
            continue
        for item in sorted(old.items(flag) - now):
            if flag != "--select" or not item.startswith(tuple(now)):
                yield f"no longer has {old.shown(flag, item)}"


def looser_limit(change: Change) -> Iterator[str]:
    """A minimum must not fall, and warnings and retries must not be allowed more."""
    _, old, new = change
    for flag in _matching(_FLOORS, old):
        if _number(new, flag, 0) < _number(old, flag, 0):
            yield f"has a looser {flag}, or none"
    unlimited = float("inf")
    if _number(new, "--max-warnings", unlimited) > _number(old, "--max-warnings", unlimited):
        yield "has a looser --max-warnings, or none"
    for flag in _matching(_RETRIES, new):
        is_changed = new.flags[flag] != old.flags.get(flag)
        if is_changed and _number(new, flag, unlimited) > _number(old, flag, 0):
            yield f"now has {new.shown(flag)}"


def fewer_cargo_targets(change: Change) -> Iterator[str]:
    """With no target named, `cargo test` takes them all, and other commands only the main ones."""
    tool, old, new = change
    if not tool.startswith(("cargo", "clippy")):
        return
    packages = new.items("--package")
    has_fewer = not old.items("--package") or old.items("--package") - packages
    if packages and has_fewer and "--workspace" not in new.flags:
        yield f"now has {new.shown('--package')}"
    if "--all-targets" in new.flags:
        return
    was, now = (
        {(flag, value) for flag in _CARGO_TARGETS for value in side.flags.get(flag, ())}
        for side in (old, new)
    )
    if FAMILIES.get(tool) != "test":
        if {flag for flag, _ in was - now} - {"--lib", "--bins"}:
            yield "now covers fewer targets"
    elif now and (not was or any((flag + "s", "") not in now for flag, _ in was - now)):
        yield f"now has {new.shown(min(now)[0])}"


def fewer_paths(change: Change) -> Iterator[str]:
    """The files, folders and packages that were named must still be covered."""
    tool, old, new = change
    gained = new.paths - old.paths
    lost = {p for p in old.paths - new.paths if not any(_covers(tool, n, p) for n in new.paths)}
    if not old.paths or old.paths & _EVERYTHING:
        if new.paths & _EVERYTHING and not lost:
            return
        if any(re.search(r"\.\w+$|::", path) and "*" not in path for path in gained):
            yield "now names only some files"
        is_a_part = any("/" in path and "*" not in path for path in gained)
        is_a_name_filter = tool == "cargo:test" and bool(gained)
        if FAMILIES.get(tool) == "test" and tool != "go:test" and (is_a_part or is_a_name_filter):
            yield "now covers fewer paths"
    if not new.paths and not tool.startswith("go:"):
        return  # with no path, a tool takes them all
    if lost and not gained:
        yield "now covers fewer paths"
    if any(_covers(tool, had, path) for had in lost for path in gained):
        yield "now covers fewer paths"


# The first that finds something says how.
FLAG_RULES = (
    narrower_filter,
    more_exclusions,
    lax_switch,
    lost_switch,
    lost_selection,
    looser_limit,
    fewer_cargo_targets,
    fewer_paths,
)


def _matching(pattern: re.Pattern[str], given: Arguments) -> list[str]:
    return sorted(f for f in given.flags if pattern.fullmatch(f) and not _HARMLESS.fullmatch(f))


def _matches_as_much(old: list[str], new: list[str]) -> bool:
    """Return whether a filter only gained alternatives, or lost conditions."""
    if _alternatives(old) <= _alternatives(new):
        return True
    if any(re.search(r"\bor\b|[(|]", value) for value in (*old, *new)):
        return False
    was, now = (set(" and ".join(side).split(" and ")) for side in (old, new))
    return now <= was


def _alternatives(values: Iterable[str]) -> set[str]:
    """Return the parts of `a or b` and of `a|b`. Brackets would change what they mean."""
    found: set[str] = set()
    for value in values:
        bare = re.sub(r"^\^?\(([^()]*)\)\$?$", r"\1", value)
        found |= {value} if "(" in bare else set(re.split(r" or |\|", bare))
    return found


def _is_within(item: str, excluded: str) -> bool:
    return bool(excluded) and item.startswith((excluded + "/", excluded + "::"))


def _covers(tool: str, folder: str, path: str) -> bool:
    if tool.startswith("go") or folder.endswith("..."):
        # A Go package is one folder, and only `/...` takes those under it.
        return folder.endswith("...") and (path + "/").startswith(folder.removesuffix("..."))
    return folder == "." or _is_within(path, folder)


def _number(given: Arguments, flag: str, otherwise: float) -> float:
    value = given.flags.get(flag, [""])[-1]
    return float(value) if re.fullmatch(r"\d+(\.\d+)?", value) else otherwise
