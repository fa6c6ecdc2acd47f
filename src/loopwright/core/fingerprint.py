"""Tell when two attempts failed in the same way."""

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


def fingerprint(output: str) -> str:
    import hashlib

    steady = re.sub(_NOISE, "", strip_controls(output), flags=re.IGNORECASE | re.MULTILINE)
    # Some runners print a timing only for slow tests, and shuffle or parallelise the rest.
    lines = sorted(" ".join(line.replace("()", "").split()) for line in steady.splitlines())
    return hashlib.sha256("\n".join(filter(None, lines)).encode()).hexdigest()[:16]


def signature(attempt: Attempt) -> list[tuple[str, str]]:
    """Equal for two attempts that failed alike; empty for one that did not fail."""
    if attempt.result and attempt.result.ending == "failed":
        return [("", fingerprint(attempt.result.detail))]
    return [(verdict.criterion, verdict.fingerprint) for verdict in attempt.failures]
