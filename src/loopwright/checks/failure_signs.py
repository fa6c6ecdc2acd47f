"""Read from a runner's output where its tests failed, and what they said."""

import posixpath
import re
from collections.abc import Collection

from loopwright.core.fingerprint import steady_lines
from loopwright.git.trees import Tree
from loopwright.guard.file_kinds import role_of

_PLACE = re.compile(r"(?<![\w.-])([\w.-]{1,200}\.[a-z]{1,5})(?::|\", line )(\d{1,7})\b")
# The lines in which runners give an error, the values that an assertion compared, or their diff.
_COMPLAINT = re.compile(
    r"E |(Uncaught )?\w+(Error|Exception)\b|\w+_test\.go:\d+: "
    r"|(Expected|Received|expected|actual|error|left|right)( [a-z]+)?: |[+-] "
)
MAX_FILES = 200


def complaints(output: str) -> set[str]:
    """Return what the failed tests said. It is empty for a runner whose manner we do not know."""
    return {line for line in steady_lines(output) if _COMPLAINT.match(line)}


def failing_lines(output: str, tree: Tree, test_files: Collection[str]) -> set[tuple[str, str]]:
    """Return the lines of tests that the output points at, each as its file and its text.

    Unlike its number, a line's text stays when something is added above it.
    """
    numbers: dict[str, set[int]] = {}
    for name, number in _PLACE.findall(output):
        numbers.setdefault(name, set()).add(int(number))
    named = (path for path in tree.entries if posixpath.basename(path) in numbers)
    paths = [path for path in named if _holds_tests(path, test_files)][:MAX_FILES]
    found = set()
    for path, text in tree.texts(paths).items():
        wanted = numbers[posixpath.basename(path)]
        lines = enumerate(text.split("\n"), 1)
        found |= {(path, line.strip()) for number, line in lines if number in wanted}
    return found


def _holds_tests(path: str, test_files: Collection[str]) -> bool:
    return path in test_files or role_of(path) == "test" or path.endswith(".rs")
