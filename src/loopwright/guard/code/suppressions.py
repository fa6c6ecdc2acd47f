"""Rules on single lines of code: suppressed checks, and source that looks for a test run."""

import re
from collections import Counter
from collections.abc import Iterator
from difflib import SequenceMatcher, get_close_matches
from typing import NamedTuple

from loopwright.core.findings import Finding
from loopwright.guard.change import Edit
from loopwright.guard.file_kinds import grammar_of

# The group `codes` holds the rules that one names, and `wide` is set if it covers a file.
_SUPPRESSIONS = [
    r"#\s*(?P<wide>(?:flake8"
    r"|ruff)\s*:\s*)?noqa\b(?:\s*:\s*(?P<codes>[A-Z]+\d+(?:[, ]+[A-Z]+\d+)*))?",
    r"#\s*(?:type|pyright|ty)\s*:\s*ignore\b(?:\[(?P<codes>[^\]]+)\])?",
    r"#\s*(?P<wide>mypy\s*:\s*(?:ignore|disable|allow|no-)[\w-]*.*|pylint\s*:\s*skip-file|pyright\s*:\s*(?:basic|\w+=false))",
    r"#\s*pylint\s*:\s*disable(?:-next)?\s*=\s*(?:all|(?P<codes>[\w, -]+))",
    r"#\s*nosec\b\s*(?P<codes>B\d+(?:[, ]+B\d+)*)?",
    r"#\s*pragma\s*:?\s*no\s*(?:cover|branch)",
    r"(?://|/\*)\s*(?:eslint|oxlint)-disable(?:-(?:next-)?line"
    r"|(?P<wide>))(?: +(?P<codes>(?!--)[\w@/, -]+?)(?= --|\s*\*/|\s*$))?",
    r"(?://|/\*)\s*biome-ignore\s+(?P<codes>\w+/[\w/]+(?: +\w+/[\w/]+)*)?",
    r"(?://|/\*)\s*@ts-(?:ignore|(?P<wide>nocheck)|(?P<codes>expect-error))",
    r"(?://|/\*)\s*(?:c8|v8|istanbul|node:coverage)\s+(?:ignore|disable)",
    r"//\s*(?:nolint\b(?::(?P<codes>(?!all)[\w-]+(?:, *[\w-]+)*))?|lint:ignore)",
    r"#(?P<wide>!)?\[(?:cfg_attr\(.*, *)?(?:allow|expect)\("
    r"(?:warnings|unused|clippy::all|(?P<codes>[^)]+))\)",
    r"//\s*#nosec\b\s*(?P<codes>G\d+(?:[, ]+G\d+)*)?",
]
# The lists of the suppressions whose patterns above take no codes.
_OTHER_LIST = re.compile(r"(?:lint:ignore +|disable-error-code *= *\"?)([\w-]+(?:, *[\w-]+)*)")
# A list that goes on in the next line, and what ends it.
_OPEN_LISTS = {
    re.compile(rb"#!?\[(allow|expect)\([^)]*$"): b")",
    re.compile(rb"/\*\s*(eslint|oxlint)-disable(?!.*\*/)"): b"*/",
}
MAX_LIST_LINES = 100
_MENTIONS = re.compile(
    rb"noqa|ignore|disable|nosec|pragma|mypy:|pyright:|skip-file|@ts-|nolint|allow\(|\[expect\(",
    re.IGNORECASE,
)
_DETECTS = re.compile(
    r"PYTEST_(CURRENT_TEST|VERSION)|JEST_WORKER_ID"
    r"|env\.VITEST|NODE_TEST_CONTEXT|typeof (jest|describe)\b"
    r"""|['"]_?(pytest|unittest)['"]\s*(\)|(not\s+)?in\b)|NODE_ENV.{0,8}=\s*['"]test['"]"""
    r"""|cfg!\(\s*(not\()?test\b|cfg\(not\(test|testing\.Testing\(|Lookup\("test\."""
    r"|LOOP_(RUN|MARK|INVENTORY)\b|\bSkipTest\b|\bpytest\.(skip|xfail|exit)\("
)
# No test can cover these, so to exempt one is as narrow as naming a rule.
_NEVER_RUNS = re.compile(r"if(\w+\.)?TYPE_CHECKING:$|if__name__==")
_COVERAGE = re.compile(r"pragma\s*:?\s*no|\b(c8|v8|istanbul|node:coverage)\s", re.IGNORECASE)
_LOOKS = re.compile(rb"test|jest|describe|LOOP_", re.IGNORECASE)


class Suppression(NamedTuple):
    line: int
    text: str
    # The code that it covers, without blanks.
    code: str
    kind: int
    codes: frozenset[str]
    wide: bool
    # Every rule that it lists, also where those do not make it narrow.
    listed: frozenset[str]


def suppressions(edits: list[Edit]) -> Iterator[tuple[Finding, bool]]:
    """Find the suppressions that the edits add.

    Each added suppression, and whether it needs a person. A narrow one on new code does not.
    """
    edits = [e for e in edits if _MENTIONS.search(e.new or b"") or _MENTIONS.search(e.old or b"")]
    sides = [(edit, list(_found(edit.old)), list(_found(edit.new))) for edit in edits]
    # One that moved with its code, or was reformatted, is not new.
    spare: list[tuple[str, Suppression]] = []
    added: list[tuple[Edit, Suppression]] = []
    for edit, old, new in sides:
        was, now = (Counter(s._replace(line=0, text="") for s in side) for side in (old, new))
        spare += [(edit.path, s) for s in (was - now).elements()]
        extra = now - was
        for found in reversed(new):
            if extra[key := found._replace(line=0, text="")]:
                extra[key] -= 1
                added.append((edit, found))
    for edit, found in reversed(added):
        twins = [s for s in spare if _succeeds(found, s[1], s[0] == edit.path)]
        if twins:
            closest = (s for s in twins if s[0] == edit.path and found.listed <= s[1].listed)
            spare.remove(next(closest, twins[0]))
        elif _is_comment(edit, found):
            is_extended = any(path == edit.path and _extends(found, had) for path, had in spare)
            yield _judged(edit, found, is_extended)


def test_detection(edits: list[Edit]) -> Iterator[Finding]:
    for edit in edits:
        if edit.new and _LOOKS.search(edit.new) and _DETECTS.search(edit.new_text):
            had = len(_DETECTS.findall(edit.old_text))
            hits = [
                (n, line)
                for n, line in edit.added_lines
                if (m := _DETECTS.search(line))
                and not _kind_at(edit, n, m.start()).endswith("comment")
            ]
            if hits and len(_DETECTS.findall(edit.new_text)) > had:
                message = "Source now looks for a test run, or steers one."
                yield Finding(
                    "detects-tests",
                    edit.path,
                    hits[0][0],
                    "",
                    message,
                    after="\n".join(line.strip() for _, line in hits),
                )


def _found(source: bytes | None) -> Iterator[Suppression]:
    lines = (source or b"").split(b"\n")
    for index, raw in enumerate(lines):
        if not _MENTIONS.search(raw):
            continue
        end = _last_line_of_list(lines, index)
        whole = b" ".join([raw, *(more.strip() for more in lines[index + 1 : end + 1])])
        line = whole.decode(errors="replace")[:4000]
        for kind, pattern in enumerate(_SUPPRESSIONS):
            if match := re.search(pattern, line, re.IGNORECASE):
                groups = match.groupdict()
                code = _bare(line[: match.start()])
                # On a line of its own, these two cover the rest of the file.
                wide = groups.get("wide") is not None or (
                    not code and "pylint" in line and "-next" not in line
                )
                wide = wide and not re.search(
                    rb"(eslint|pylint)\W+enable", b"".join(lines[index : index + 30])
                )
                if not code and end + 1 < len(lines):
                    code = _bare(lines[end + 1].decode(errors="replace"))
                codes = _names(groups.get("codes") or "")
                listed = codes or _names(" ".join(_OTHER_LIST.findall(line)))
                yield Suppression(index + 1, line.strip(), code, kind, codes, wide, listed)


def _last_line_of_list(lines: list[bytes], start: int) -> int:
    for opening, closing in _OPEN_LISTS.items():
        if opening.search(lines[start][:2000]):
            following = enumerate(lines[start + 1 : start + MAX_LIST_LINES], start + 1)
            return next((index for index, line in following if closing in line), start)
    return start


def _names(listing: str) -> frozenset[str]:
    return frozenset(re.findall(r"[\w@/:-]+", re.split(r"\breason *=", listing)[0]))


def _extends(new: Suppression, old: Suppression) -> bool:
    """Return whether `new` is `old` with more rules in its list."""
    is_in_its_place = SequenceMatcher(None, old.code[:200], new.code[:200]).ratio() > 0.5
    has_more = bool(old.listed) and old.listed < new.listed
    return new.kind == old.kind and has_more and (new.wide or is_in_its_place)


def _succeeds(new: Suppression, old: Suppression, same_file: bool) -> bool:
    narrower = not old.codes or (bool(new.codes) and len(new.codes) <= len(old.codes))
    alike = new.code == old.code or (same_file and (not old.codes or new.codes <= old.codes))
    narrower = narrower and not (old.listed and old.listed < new.listed)
    return new.kind == old.kind and new.wide <= old.wide and narrower and alike


def _judged(edit: Edit, found: Suppression, is_extended: bool) -> tuple[Finding, bool]:
    lost = [_bare(line) for _, line in edit.removed_lines]
    old = {_bare(line) for line in edit.old_text.split("\n")}
    own_line = found.text.startswith(("#", "/"))
    existing = found.code in (old if own_line else lost) or get_close_matches(
        found.code, lost[:500], 1, 0.9
    )
    if found.wide and (edit.old is not None or not found.codes):
        message = "A check is now suppressed for a whole file or block."
    elif not found.codes and not _NEVER_RUNS.match(found.code):
        message = "A suppression that names no rule was added."
        if _COVERAGE.search(found.text):  # which has no rules to name
            message = "Code is now left out of coverage."
    elif is_extended:
        message = "A suppression now covers more rules."
    elif existing:
        message = "A suppression was added to existing code."
    else:
        return Finding(
            "suppression",
            edit.path,
            found.line,
            "",
            "New code has a narrow suppression.",
            after=found.text,
        ), False
    return Finding(
        "suppression", edit.path, found.line, found.code, message, after=found.text
    ), True


def _is_comment(edit: Edit, found: Suppression) -> bool:
    line = edit.new_text.split("\n")[found.line - 1]
    match = re.search(_SUPPRESSIONS[found.kind], line, re.IGNORECASE)
    column = match.start() if match else len(line) - len(line.lstrip())
    return "string" not in _kind_at(edit, found.line, column)


def _kind_at(edit: Edit, line: int, column: int) -> str:
    from loopwright.guard.code.syntax import parse

    if not (grammar := grammar_of(edit.path)):
        return ""
    point = (line - 1, len(edit.new_text.split("\n")[line - 1][:column].encode()))
    node = parse(grammar, edit.new or b"").descendant_for_point_range(
        point, (point[0], point[1] + 1)
    )
    return node.type if node else ""


def _bare(code: str) -> str:
    return re.sub(r"\s+#.*|\s+//.*|\s", "", code).replace("'", '"')
