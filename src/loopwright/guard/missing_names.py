"""Tell a test that fails for want of a name that the work adds from one that finds a fault."""

import re
from collections.abc import Sequence

from loopwright.guard.change import TreeDiff
from loopwright.guard.inventory import Case

# Each captures the name, or the path of the module, that was not there.
_ERRORS = [
    re.compile(pattern)
    for pattern in (
        # Python. A built-in value that lacks an attribute is a wrong answer.
        r"No module named '([\w.]+)'",
        r"cannot import name '(\w+)'",
        r"NameError: name '(\w+)' is not defined",
        r"AttributeError: (?!'(?:NoneType|bool|int|float|str|list|dict|tuple)' )"
        r".* (?:has no|does not have the) attribute '(\w+)'",
        # JavaScript and TypeScript
        r"(?:Cannot find (?:module|package)|Failed to resolve import|load url) ['\"]?([^'\"\s]+)",
        r"(?:export named|Named export|no exported member(?: named)?) '([\w$]+)'",
        r"Property '([\w$]+)' does not exist",
        r"([\w$]+)\)? is not (?:a function|a constructor|defined)",
        # Go
        r"undefined: ([\w.]+)",
        r"(?:has no field or method|unknown field) '?(\w+)",
        r"(?:provides package|no non-test Go files in) ([\w./-]+)",
        r"package ([\w./-]+) is not in ",
        # Rust
        r"error\[E\d+\]: (?:cannot find|unresolved import|failed to resolve|no )[^`]*`([\w:]+)`",
        r"error\[E\d+\]: .* has no field named `(\w+)`",
    )
]
# The line with which a runner begins to speak of one failed test.
_HEADING = re.compile(r"\s*(_+ |FAIL|ERROR|not ok |[\u25cf\u2716\u2718\u00d7] |\d+\) )")
_WORD = re.compile(r"[\w$]+")
# Not the `map` of `items.map(...)`, which a line uses and does not define.
_OWN_WORD = re.compile(r"(?:\b(?:exports|prototype|self|this)\.|(?<![\w$.]))([\w$]+)")
_EXTENSION = re.compile(r"\.[cm]?[jt]sx?$")
MAX_LINE = 1000


class MissingNames:
    """Reads the output of the work's tests on the base's source."""

    def __init__(self, change: TreeDiff, output: str) -> None:
        self._lines = [line[:MAX_LINE] for line in output.splitlines()]
        sources = change.of_role("source")
        new_files = [edit.path for edit in sources if not edit.old_id]
        self._new_modules = set(_WORD.findall(" ".join(new_files)))
        added = [line for edit in sources for _, line in edit.added_lines]
        defined = self._new_modules.union(_OWN_WORD.findall("\n".join(added)))
        # A name that only the source asks for is a fault of the source.
        tests = change.of_role("test") + [edit for edit in sources if edit.path.endswith(".rs")]
        self._wanted = defined.intersection(_WORD.findall("\n".join(e.new_text for e in tests)))

    def stopped_a_file(self) -> bool:
        """Return whether a missing name is why tests did not load or compile."""
        return any(map(self._tells_of_one, self._lines))

    def is_in_a_new_module(self, case: Case) -> bool:
        """Return whether it is a Rust unit test, in a module that the base does not have."""
        modules = case.names[0].split("::")[:-1] if case.names else []
        return not self._new_modules.isdisjoint(set(modules) - {"tests", "test"})

    def failed_by_one(self, failed: Sequence[Case]) -> set[Case]:
        """Return the tests under whose heading the output tells of a missing name."""
        found: set[Case] = set()
        current: list[Case] = []
        follows_a_heading = False
        for line in self._lines:
            is_a_heading = bool(_HEADING.match(line))
            is_missing = self._tells_of_one(line)
            if is_a_heading:
                # Vitest lists the tests that share an error, and then gives it once.
                shares = follows_a_heading and not is_missing
                current = (current if shares else []) + _named_in(line, failed)
            if is_missing:
                found.update(current)
            follows_a_heading = is_a_heading
        return found

    def _tells_of_one(self, line: str) -> bool:
        for error in _ERRORS:
            if match := error.search(line):
                words = _WORD.findall(_EXTENSION.sub("", match[1]))
                if words and words[-1] in self._wanted:
                    return True
        return False


def _named_in(heading: str, cases: Sequence[Case]) -> list[Case]:
    """Return the tests that the heading names most fully."""

    def fit(case: Case) -> int:
        names = (case.file, *case.names, case.function)
        return sum(len(name) for name in names if name in heading)

    named = [case for case in cases if case.names and case.function in heading]
    best = max(map(fit, named), default=0)
    return [case for case in named if fit(case) == best]
