"""Tell when two attempts failed in the same way."""

import math
import re

from loopwright.core.piece import Attempt
from loopwright.formats.text import strip_controls

# What differs between two runs of one failure. Bare numbers stay: `3 != 4` is not `3 != 5`.
_NOISE = "|".join(
    [
        r"(?:/private)?/(?:var/)?(?:tmp|folders)/[^\s'\":,)]*",
        r"\b(?:pytest-\d+|tmp[._]?\w{6,10}|check-\d+(?=/))\b",
        r"\S*/reports/[\d-]+\.json|, estimated",
        r"\b0x[0-9a-f]{5,}\b",
        r"@[0-9a-f]{6,8}\b|\bid=.?\d{9,}",
        r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b",
        r"(?:localhost|\b\d{1,3}(?:\.\d{1,3}){3}|\[::1?\])(?::|', )\d+",
        r"\b\d{4}-\d\d-\d\d[t ]\d\d[:_]\d\d[:_]\d\d(?:[._,]\d+)?z?",
        r"\b\d{1,2}:\d\d:\d\d(?:[.,]\d+)?\b",
        r"\b(?:\d+[hm] ?)*\d+(?:[.,]\d+)? ?(?:[nuµm]?s|(?:milli)?sec(?:ond)?s?|min(?:ute)?s?)\b",
        r"\b(?:duration\w*|elapsed|took|real|user|sys|pid|port|seed|goroutine)\W{1,3}[\d.:]+",
        r"\(node:\d+\)|(?<=') \(\d+\)(?= panicked)",
        r"^ +(?:Compiling|Checking|Downloaded) \S+ v\d.*",  # Cargo, only while its cache is cold
        r"^[-=_]+|[-=_]+$",  # rules stretch to fill the line around a timing
    ]
)
_DURATION = r"\b(\d+(?:\.\d+)?) ?(ns|[uµ]s|ms|s|(?:milli)?sec(?:ond)?s?)\b"
_SECONDS = {"n": 1e-9, "u": 1e-6, "µ": 1e-6, "m": 1e-3, "s": 1.0}
# What a check says when it holds a duration against a limit.
_COMPARES = (
    r"\b(?:want|expect|need|requir|exceed|assert|limit|budget|threshold|target|allow)\w*"
    r"|\b(?:under|over|below|above|than|within|at most|max|maximum|must|too slow)\b"
    r"|\b(?:latency|median|p\d\d)\b|\s[<>]=?\s"
)
# A runner's line about a test, whose name may hold any of those words; or its summary.
_RUNNERS_LINE = (
    r"\s*(?:[✓✔√✕✖✗×❯▶ℹ]"  # noqa: RUF001 - their marks
    r"|--- \w+:|(?:not )?ok\s|\((?:pass|fail)\)|(?:PASS|FAIL)\s.*[(\t][\d.]+ ?m?s\)?$"
    r"|[\d.]+s (?:call|setup|teardown)\b|\d+/\d+ Test|\[ +\w+ +\]|=+ .* =+$|test result:)"
    r"|\s*Finished .*target\(s\) in "
)
MAX_TIMINGS = 20
# Timings that are this close differ by chance.
TIMING_NOISE = 0.03


def fingerprint(output: str) -> str:
    import hashlib

    # Some runners shuffle or parallelise their tests.
    return hashlib.sha256("\n".join(sorted(steady_lines(output))).encode()).hexdigest()[:16]


def steady_lines(output: str) -> list[str]:
    """Return the lines, without what differs between two runs of one failure."""
    steady = re.sub(_NOISE, "", strip_controls(output), flags=re.IGNORECASE | re.MULTILINE)
    # Some runners print a timing, in brackets, only for slow tests.
    lines = (" ".join(line.replace("()", "").split()) for line in steady.splitlines())
    return list(filter(None, lines))


def timings(output: str) -> tuple[float, ...]:
    """Return, in seconds, the durations that a check measured. A runner's own are left out."""
    found = []
    for line in strip_controls(output).splitlines():
        durations = re.findall(_DURATION, line[:1000], re.IGNORECASE)
        if durations and re.search(_COMPARES, line, re.I) and not re.match(_RUNNERS_LINE, line):
            found += [float(n) * _SECONDS.get(unit[0].lower(), 1e-6) for n, unit in durations]
    return tuple(sorted(found[:MAX_TIMINGS]))


def failed_alike(first: Attempt, second: Attempt) -> bool:
    """Whether both failed in the same way. A measured time that has changed is progress."""
    if not signature(first) or signature(first) != signature(second):
        return False
    before, after = ([t for v in one.failures for t in v.timings] for one in (first, second))
    # An earlier release recorded no timings.
    pairs = zip(before, after, strict=False)
    return all(math.isclose(old, new, rel_tol=TIMING_NOISE) for old, new in pairs)


def signature(attempt: Attempt) -> list[tuple[str, str]]:
    """Return how the attempt failed, but for its timings. It is empty if it did not fail."""
    if attempt.result and attempt.result.ending == "failed":
        return [("", fingerprint(attempt.result.detail))]
    if attempt.red and attempt.red.fault:
        return [("", fingerprint(f"{attempt.red.id} {attempt.red.fault}"))]
    return [(verdict.criterion, verdict.fingerprint) for verdict in attempt.failures]
