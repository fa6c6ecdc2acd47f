"""Shorten a failed check's output for a prompt, so that every failure is still in it."""

import re
from collections.abc import Iterator

from loopwright.formats.text import strip_controls

# A few such lines may be a check's own way to say how far it came.
FEW_PASSES = 5
SMALLEST_SHARE = 300
_PASSED = re.compile(
    r"\s*(?:ok\b(?! *[:=(])|[✓✔√] |--- PASS: |=== (?:RUN|PAUSE|CONT|NAME) |PASS(?:ED)?\s|\(pass\) "
    r"|# Subtest: |\[ +(?:RUN|OK) +\] )"
    r"|.*(?: \.\.\. ok| PASSED(?: +\[ *\d+%\])?| \.* +Passed +[\d.]+ sec)$"
)
# The line with which a runner begins its account of one failure.
_FAILURE = re.compile(
    r"\s*(?:not ok\b|[✖✕✗●] |--- FAIL: |FAIL\s|(?:FAIL|ERROR): |\(fail\) |\d+\) \S|\[ +FAILED +\] )"
    r"|_+ .+ _+$|---- .+ stdout ----$|error(?:\[\w+\])?: "
)


def digest(output: str, limit: int) -> tuple[str, bool]:
    """Return about `limit` bytes of it at most, and whether that is all of it."""
    output = strip_controls(output)
    lines = output.splitlines()
    kept = list(_without_passes(lines))
    is_whole = len(lines) - len(kept) <= FEW_PASSES and len(output.encode()) <= limit
    if is_whole:
        return output, True
    parts = [part.encode() for part in _parts(kept)[: limit // SMALLEST_SHARE]]
    share = _equal_share([len(part) for part in parts], limit)
    return "\n".join(_ends(part, share) for part in parts), False


def _without_passes(lines: list[str]) -> Iterator[str]:
    follows_a_pass = False
    in_details = False
    for line in lines:
        if in_details:  # TAP gives each test a block from `---` to `...`
            in_details = line.strip() != "..."
        elif follows_a_pass and line.strip() == "---":
            in_details = True
        elif _PASSED.match(line[:1000]):
            follows_a_pass = True
        else:
            follows_a_pass = False
            yield line


def _parts(lines: list[str]) -> list[str]:
    """Return what comes before the first failure, and then each failure."""
    parts: list[list[str]] = [[]]
    for line in lines:
        if _FAILURE.match(line[:1000]):
            parts.append([])
        parts[-1].append(line)
    return ["\n".join(part) for part in parts if part]


def _equal_share(sizes: list[int], limit: int) -> int:
    """Return the most that each may have, once the short ones have left the rest their room."""
    for n, size in enumerate(sorted(sizes)):
        share = limit // (len(sizes) - n)
        if size > share:
            return share
        limit -= size
    return max(sizes, default=0)


def _ends(part: bytes, limit: int) -> str:
    if len(part) <= limit:
        return part.decode()
    half = limit // 2
    start, end = (text.decode(errors="ignore") for text in (part[:half], part[-half:]))
    return f"{start}\n[... {len(part) - 2 * half:,} bytes left out ...]\n{end}"
