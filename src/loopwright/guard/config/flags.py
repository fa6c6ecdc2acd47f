"""Which changes to a tool's command line make it ask for less."""

import re
from collections.abc import Sequence

_NARROWING = re.compile(
    r"-[km]|-run|-skip|-short|--(deselect|ignore.*|exclude.*|skip.*|omit|disable.*|extend-(ignore|exclude)"
    r"|lf|last-failed|co|collect-only|no-run|no-cov|noconftest|lib|bins?|exit-zero|fix|allow|cap-lints"
    r"|pass-?with-?no-?tests|reruns|retry|retries|force-flaky|suppress-.*|no-strict.*|no-?check|allow-.*"
    r"|test-?name-?pattern|test-?path-?(ignore-?)?patterns?|test-skip-pattern|test-only|grep|match"
    r"|only-?changed|update(-?snapshots?)?|snapshot-update|shard|issues-exit-code|follow-imports)",
    re.IGNORECASE,
)
_SHORT = {"jest": "tuo", "vitest": "tu", "mocha": "gf", "ava": "u", "cargo:clippy": "A"}
_STRICT = re.compile(
    r"-race|-D|--(strict.*|check.*|deny|all-targets|all-features|workspace|doctest-modules|100|disallow.*|warn.*)"
)
_FLOOR = re.compile(r"--((cov-)?fail-under|lines|branches|functions|statements)")
_VALUED = re.compile(
    r"-[kmnpWDAtgoc]|-run|-skip|--(cov.*|fail-under|max-warnings|ignore.*|deselect|exclude|reruns|tb|config|lines|branches|reporter|env|python.*|durations)"
)


def loosening(tool: str, old: Sequence[str], new: Sequence[str]) -> str:
    """How the new arguments ask for less than the old, if they do."""
    (was, old_paths), (now, new_paths) = _split(old), _split(new)
    for flag, value in sorted(now - was):
        short = len(flag) == 2 and flag[1] in _SHORT.get(tool, "")
        if (_NARROWING.fullmatch(flag) and not (flag == "--fix" and tool == "ruff")) or short:
            return f"now has {flag} {value}".strip()
    for flag, value in sorted(was - now):
        kept = [
            v
            for f, v in now
            if f.startswith(flag) or (flag.startswith(f + "-") and f == "--strict")
        ]
        numbers = [float(v) for v in (value, *kept) if re.fullmatch(r"\d+(\.\d+)?", v)]
        if _FLOOR.fullmatch(flag) or flag == "--max-warnings":
            sign = -1 if flag == "--max-warnings" else 1
            if len(numbers) < 2 or sign * numbers[1] < sign * numbers[0]:
                return f"has a looser {flag}, or none"
        elif (
            (_STRICT.fullmatch(flag) and not kept)
            or flag == "--plugin"
            or (flag, value) == ("-W", "error")
        ):
            return f"no longer has {flag} {value}".strip()
    whole = not old_paths or any(path in (".", "./...") for path in old_paths)
    if whole and any(
        re.search(r"\.\w+$|::", path) and "*" not in path for path in new_paths - old_paths
    ):
        return "now names only some files"
    if new_paths and (
        new_paths < old_paths
        or any(
            new.startswith(old + "/")
            for new in new_paths - old_paths
            for old in old_paths - new_paths
        )
    ):
        return "now covers fewer paths"
    return ""


def _split(words: Sequence[str]) -> tuple[set[tuple[str, str]], set[str]]:
    """The flags with their values, and the other arguments."""
    options = set()
    paths = set()
    rest = list(words)
    while rest:
        flag, equals, value = rest.pop(0).partition("=")
        if not flag.startswith("-"):
            if re.fullmatch(r"[\w./*:-]+", flag) and flag not in ("run", "check", "test"):
                paths.add(flag.rstrip("/").removeprefix("./") if flag != "./..." else flag)
            continue
        if not equals and _VALUED.fullmatch(flag) and rest and not rest[0].startswith("-"):
            value = rest.pop(0)
        options.add((flag, value.strip("'\"")))
    return options, paths
