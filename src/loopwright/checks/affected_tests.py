"""Choose which of the base's tests the guard must run again on the new source."""

import posixpath

from loopwright.checks.check import is_slow
from loopwright.checks.proof import with_enclosing_tests
from loopwright.checks.trials import Result
from loopwright.guard.inventory import Case
from loopwright.guard.mixed_commits import Hybrids
from loopwright.guard.static import StaticPass


def affected_tests(result: Result, static: StaticPass, hybrids: Hybrids) -> list[Case]:
    """Return those that the change to the tests could affect, or none where that may be any.

    The check itself has run all the others, as they were, on the new source.
    """
    before = result.before
    if not is_slow(result.seconds) or result.criterion.report or static.renames:
        return []
    if static.tests is None or before.unseen or not all(case.names for case in before.cases):
        return []
    paths = set(hybrids.changed_paths)
    if not paths <= static.tests.contained:  # config, data, or code that other tests may feel
        return []
    changed = paths & static.change.old.entries.keys()
    if not all(_tests_in(path, before.cases) for path in changed - static.tests.only_added):
        return []  # it is a helper, or the runner does not say which tests are its own
    files = changed | _users_of(changed, static)
    tests = [case for path in sorted(files) for case in _tests_in(path, before.cases)]
    # To get these past their failure is what an edit elsewhere might be for.
    tests += [case for case in before.cases if case.outcome == "fail"]
    chosen = with_enclosing_tests(tests, before)
    return chosen if len(chosen) < len(before.cases) else []


def _tests_in(path: str, cases: list[Case]) -> list[Case]:
    if path.endswith("_test.go"):  # its runner names the package
        folder = posixpath.dirname(path)
        return [case for case in cases if case.file.endswith(folder)]
    return [case for case in cases if case.file == path]


def _users_of(paths: set[str], static: StaticPass) -> set[str]:
    """Return the other test files that may import one of those, directly or not."""
    others = static.change.untouched_tests
    users: set[str] = set()
    while paths:
        stems = {posixpath.splitext(posixpath.basename(path))[0] for path in paths}
        names = [stem.encode(errors="replace") for stem in stems]
        paths = {p for p in others.keys() - users if any(name in others[p] for name in names)}
        users |= paths
    return users
