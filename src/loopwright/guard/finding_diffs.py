"""Show each finding with the lines of the real patch that it is about."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from loopwright.core.findings import Finding, grouped
from loopwright.formats.text import escape_invalid_utf8, strip_controls
from loopwright.git.repo import Repo

LARGEST_FILE = 2 * 1024 * 1024
MAX_FINDING_LINES = 24
MAX_CHANGE_LINES = 200
MAX_WIDTH = 200
CONTEXT = 1
MAX_WITH_DIFFS = 50
_HUNK = re.compile(r"@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@")


class Line(NamedTuple):
    sign: str
    text: str
    # Where it is, or would be, in the old file and in the new one.
    old: int
    new: int


def with_diffs(repo: Repo, old: str, new: str, findings: Sequence[Finding]) -> tuple[Finding, ...]:
    """Return the findings, each that is shown in full with its part of the patch."""
    shown = {finding for group in grouped(findings) for finding in group.shown}
    shown.update(findings[:MAX_WITH_DIFFS])  # these are shown once others are approved
    shown = {finding for finding in shown if finding.before or finding.after}
    if not shown:
        return tuple(findings)
    paths = sorted({finding.path for finding in shown}.intersection(repo.changed(old, new)))
    patches = _patches(repo, old, new, paths)
    return tuple(
        replace(finding, diff=_about(finding, patches[finding.path]))
        if finding in shown and finding.path in patches
        else finding
        for finding in findings
    )


def whole_diff(repo: Repo, old: str, new: str) -> str:
    """Return the start of a change's patch, in the same form."""
    rows = []
    paths = repo.changed(old, new)[:MAX_CHANGE_LINES]
    for path, lines in _patches(repo, old, new, paths).items():
        rows += [f"@ {escape_invalid_utf8(path)}", *_rows(lines)]
    return _cut(rows, MAX_CHANGE_LINES)


def _patches(repo: Repo, old: str, new: str, paths: Sequence[str]) -> dict[str, list[Line]]:
    patches = repo.patches(old, new, paths, LARGEST_FILE) if paths else []
    return {path: _lines(patch) for path, patch in zip(paths, patches, strict=True)}


def _lines(patch: bytes) -> list[Line]:
    lines = []
    old = new = None
    for row in patch.decode(errors="replace").split("\n"):
        if hunk := _HUNK.match(row):
            old = int(hunk[1])
            new = int(hunk[2])
        elif old is not None and new is not None and row.startswith((" ", "-", "+")):
            lines.append(Line(row[0], row[1:].rstrip(), old, new))
            old += row[0] != "+"
            new += row[0] != "-"
    return lines


def _about(finding: Finding, lines: list[Line]) -> str:
    """Return the run of changed lines nearest to the finding, and any other that it quotes."""
    blocks = _blocks(lines)
    if not blocks:
        return ""

    def distance(block: range) -> int:
        # What was removed has its line in the old file.
        numbers = (lines[n].new if finding.after else lines[n].old for n in block)
        return min(abs(number - finding.line) for number in numbers)

    quoted = {("-", text.strip()) for text in finding.before.splitlines()}
    quoted |= {("+", text.strip()) for text in finding.after.splitlines()}
    hits = [n for n, line in enumerate(lines) if (line.sign, line.text.strip()) in quoted]
    chosen = []
    for block in sorted(blocks, key=distance):
        # The same line may have changed in another test too, which is not this finding's.
        if found := quoted.intersection((lines[n].sign, lines[n].text.strip()) for n in block):
            chosen.append(block)
            quoted -= found
    chosen = chosen or [min(blocks, key=distance)]
    wanted = {n for block in chosen for n in _trimmed(block, hits)}
    near = {n + step for n in wanted for step in range(-CONTEXT, CONTEXT + 1)}
    shown = [line for n, line in enumerate(lines) if n in near]
    return _cut(_rows(_dedented(shown)), MAX_FINDING_LINES)


def _dedented(lines: list[Line]) -> list[Line]:
    """Move the lines left, until a changed one stands beside its sign."""

    def margin(line: Line) -> int:
        return len(line.text) - len(line.text.lstrip())

    least = min((margin(line) for line in lines if line.sign != " " and line.text), default=0)

    def moved(line: Line) -> Line:
        if line.text and margin(line) < least:  # it encloses the change
            return line._replace(sign="@", text=line.text.lstrip())
        return line._replace(text=line.text[least:])

    return [moved(line) for line in lines]


def _blocks(lines: list[Line]) -> list[range]:
    signs = "".join(line.sign for line in lines)
    return [range(*found.span()) for found in re.finditer(r"[-+]+", signs)]


def _trimmed(block: range, hits: list[int]) -> Sequence[int]:
    """Of a long run of changes, only the quoted lines."""
    inside = [n for n in hits if n in block]
    return inside if inside and len(block) > MAX_FINDING_LINES // 2 else block


def _rows(lines: list[Line]) -> list[str]:
    rows = []
    for before, line in zip([None, *lines], lines, strict=False):
        if before and (line.old > before.old + 1 or line.new > before.new + 1):
            rows.append("...")
        rows.append(f"{line.sign} {strip_controls(line.text)[:MAX_WIDTH]}")
    return rows


def _cut(rows: list[str], most: int) -> str:
    if len(rows) > most:
        rows = [*rows[:most], f"... and {len(rows) - most} more lines"]
    return "\n".join(rows)
