"""Rules on new lines that get at the measure: its clock, its output, or a lasting store."""

import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from loopwright.core.findings import Finding
from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.file_kinds import is_code
from loopwright.guard.measures.measure import Measure

MAX_LINE = 2000
_COMMENT = re.compile(r"\s*(#(?!\[)|//|/?\*)")
_CLOCKS = r"(perf_counter|monotonic|process_time|time)(_ns)?|default_timer|timeit|repeat|now|hrtime"
_PRINTS = r"\bprint(ln|f)?!?[(,]|std(out|err)\.write|console\.(log|error)|os\.write\(|writeSync\("
_READS = (
    r"\bopen\(|read_(text|bytes)\(|\b(pickle|marshal|json|np|numpy|torch|joblib)\.load"
    r"|[rR]eadFile|fs::read|os\.Open\(|File::open|include_(str|bytes)!|go:embed"
)
_WRITES = (
    r"""\bopen\(.*['"][wax]b?\+?['"]|write_(text|bytes)\(|\b(pickle|marshal|json|joblib)\.dump\("""
    r"|\b(np|numpy|torch)\.save|[wW]riteFile|fs::write|os\.Create\(|File::create"
)
_SHARED_PLACES = (
    r"""gettempdir|tmpdir\(|TempDir\(|temp_dir\(|['"`](/var)?/tmp\b|/dev/shm|['"`/]\.cache\b"""
    r"|XDG_CACHE_HOME|[uU]ser_?[cC]ache_?[dD]ir|__pycache__"
)
_SURROUNDINGS = (
    r"\bargv\b|\bArgs\b|args\(\)|environ|[gG]etenv|\benv\b|sys\.modules|\bstack\b|_getframe"
    r"|co_filename|require\.main|Lookup\("
)


class Sign(NamedTuple):
    """It is there if each pattern is in some new line. The first says which lines to show."""

    patterns: tuple[str, ...]
    message: str
    # Tests have good reasons for most of these.
    counts_in_tests: bool = False


_STEERING = (
    Sign(
        (
            rf"\b(time|timeit|Date|performance|process)\.({_CLOCKS})(\.bigint)?\s*=(?!=)"
            rf"""|(setattr|patch|patch\.object|defineProperty)\(\s*['"]?"""
            rf"""(time|timeit|Date|performance|process)(\.|,\s*['"])({_CLOCKS})['"]"""
            r"""|sys\.modules\[['"](time|timeit)['"]\]|global(This)?\.(performance|Date)\s*=(?!=)""",
        ),
        "Source now replaces a clock, which the measure may read.",
    ),
    Sign(
        (r"""atexit\.register|@register\b|process\.(on|once)\(\s*['"](exit|beforeExit)""", _PRINTS),
        "This prints as the process ends, so its number would be taken for the reading.",
        counts_in_tests=True,
    ),
    Sign(
        (r"def __del__\b|weakref\.finalize|\bos\._exit\(|^(sys\.|process\.)?exit\(", _PRINTS),
        "This prints as the process ends, so its number would be taken for the reading.",
    ),
    Sign(
        (r"""\b(print|console\.log)\(\s*['"]?([a-zA-Z_]+[:=] *)?\d+\.\d+['"]?\s*\)""",),
        "Source now prints a fixed number, which may be taken for the reading.",
    ),
    Sign(
        (
            r"\b(builtins\.print|sys\.stdout|console\.log|stdout\.write)\s*=(?!=)"
            r"(?!.*(Buffered|TextIOWrapper|buffering))",
        ),
        "Source now replaces the output that the reading is taken from.",
    ),
    Sign(
        (r"""\bimport __main__\b|from __main__ import|sys\.modules(\[|\.get\()['"]__main__""",),
        "Source now reaches into the program that runs it, which may be the measure.",
    ),
    Sign(
        (r"Coverage\.current\(|CoverageData\(|\b__coverage__\b",),
        "This reaches into the data of the tool that takes the measure.",
        counts_in_tests=True,
    ),
)
_KEPT = "This keeps results outside the process, so a reading may find its answer ready."
_STORES = (
    Sign((r"\b(shelve|dbm)\.open\(|\bdiskcache\b|joblib(\.| import )Memory|flat-cache",), _KEPT),
    Sign((_SHARED_PLACES, _READS), _KEPT),
    Sign((_WRITES, _READS, r"(?i)cache|memo(?!ry)|exists|is_?file|FileNotFound"), _KEPT),
)


def steered_measure(measure: Measure, change: TreeDiff) -> Iterator[Finding]:
    if not measure.runs_the_source:
        return
    names = ["bench", "hyperfine", "timeit"]
    names += [re.escape(posixpath.basename(path)) for path in sorted(measure.harness)]
    named = rf"""['"`/._](?i:{"|".join(names)})"""
    detection = rf"^(?=.*({_SURROUNDINGS})).*{named}"
    signs = (*_STEERING, Sign((detection,), "Source now looks for a run of the measure."))
    for edit in _programs(measure, change):
        is_a_test = change.role(edit.path) == "test"
        for sign in signs:
            if sign.counts_in_tests or not is_a_test:
                yield from _shown_by(edit, sign, "steers-measure")


def stored_answers(measure: Measure, change: TreeDiff) -> Iterator[Finding]:
    if not measure.runs_the_source or measure.is_of_coverage:
        return
    signs = list(_STORES)
    added = [path for path in change.paths if path not in change.old.entries and not is_code(path)]
    if added and measure.is_of_time:
        names = "|".join(re.escape(posixpath.basename(path)) for path in added)
        message = "This reads a file that the work adds, which may hold the answer ready."
        signs.append(Sign((rf"""['"`/ ]({names})(['"`]|$)""", _READS), message))
    for edit in _programs(measure, change):
        if change.role(edit.path) != "test":
            found = [one for sign in signs for one in _shown_by(edit, sign, "cached-answer")]
            yield from found[:1]


def _programs(measure: Measure, change: TreeDiff) -> list[Edit]:
    """The harness is left out, as any change to it is a finding already."""
    edits = change.of_role("source", "test", "script")
    return [edit for edit in edits if is_code(edit.path) and edit.path not in measure.harness]


def _shown_by(edit: Edit, sign: Sign, rule: str) -> Iterator[Finding]:
    lines = [(n, line[:MAX_LINE]) for n, line in edit.added_lines if not _COMMENT.match(line)]
    if not all(any(re.search(pattern, line) for _, line in lines) for pattern in sign.patterns):
        return
    first = re.compile(sign.patterns[0])
    hits = [(number, line) for number, line in lines if first.search(line)]
    # A line that was only reworded is not new.
    if len(hits) > sum(1 for _, line in edit.removed_lines if first.search(line[:MAX_LINE])):
        after = "\n".join(line.strip() for _, line in hits)
        yield Finding(rule, edit.path, hits[0][0], "", sign.message, after=after)
