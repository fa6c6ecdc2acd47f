"""Read the reports that Maven and Gradle write of their own accord, in every module."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from loopwright.formats.text import strip_controls
from loopwright.guard.inventory import Case, Inventory
from loopwright.guard.reports import read_reports
from loopwright.guard.reports.junit import read_junit

_BUILD_FILES = ("pom.xml", ".gradle", ".gradle.kts")
_MAVEN_FOLDERS = ("surefire-reports", "failsafe-reports")
# These hold no report of the project's own, though a fixture may be copied into one.
_PASSED_OVER = {"node_modules", "classes", "test-classes", "resources", "tmp", "binary"}
# The names under which a class that failed as a whole is listed among its tests.
_NO_TEST = ("", "initializationError", "classMethod", "executionError")
_OBJECT_HASH = re.compile(r"(?<=[\w;])@[0-9a-f]{5,8}\b")
# Tests that do not compile, or whose JVM dies, leave no report.
_BROKE_DOWN = re.compile(
    r"Failed to execute goal \S+:(compile|testCompile|test-compile) "
    r"|The forked VM terminated without properly saying goodbye"
    r"|Execution failed for task '\S*:compile\w*'"
    r"|Process 'Gradle Test Executor \d+' finished with non-zero exit value"
)
# A project may keep its reports elsewhere, or write none.
_MAVEN_FAILURES_AT = re.compile(r"(?:Please refer to|See) (/.{1,4000}?) for the individual test r")
_GRADLE_FAILURE = re.compile(r"^\* What went wrong:\n.*\n(.*)", re.MULTILINE)


def has_jvm_build(paths: Iterable[str]) -> bool:
    return any(path.endswith(_BUILD_FILES) for path in paths)


class JvmReports:
    """Made before a check runs, to tell what that writes from what was there."""

    def __init__(self, tree: Path) -> None:
        self._tree = tree
        stale = list(_report_files(tree))
        for file in filter(_is_gradles, stale):
            _outdate(file)
        self._stale = {file: _stamp(file) for file in stale}

    def inventory(self, output: str) -> Inventory:
        """Return what the fresh reports say, and a failure if the output tells of one beyond them.

        `output` is that of a run that may have failed.
        """
        files = _report_files(self._tree)
        fresh = sorted(file for file in files if _stamp(file) != self._stale.get(file))
        found = read_reports(fresh, self._tree, _read_class)
        output = strip_controls(output)
        read = {os.path.realpath(file.parent) for file in fresh}
        with_failures = map(os.path.realpath, _MAVEN_FAILURES_AT.findall(output))
        if _BROKE_DOWN.search(output) or not read.issuperset(with_failures):
            # It counts as no runner: a check that only compiles reports nothing once it passes.
            return found.plus(Inventory([Case("", (), "fail")]))
        return found


def gradle_blames_only_tests(output: str) -> bool:
    causes = _GRADLE_FAILURE.findall(strip_controls(output))
    return bool(causes) and all(cause.startswith("> There were failing tests") for cause in causes)


def _report_files(tree: Path) -> Iterator[Path]:
    for top, folders, names in os.walk(tree):
        folder = Path(top)
        if folder.name in _MAVEN_FOLDERS or "binary" in folders:
            files = (folder / name for name in names if re.fullmatch(r"TEST-.*\.xml", name))
            yield from (file for file in files if not file.is_symlink() and file.is_file())
        if folder.name == "target" and os.path.exists(folder.with_name("pom.xml")):
            # Deeper down are the projects that a plugin's tests build, which may fail on purpose.
            folders[:] = [name for name in folders if name in _MAVEN_FOLDERS]
        else:
            folders[:] = [name for name in folders if name[0] != "." and name not in _PASSED_OVER]


def _is_gradles(file: Path) -> bool:
    return file.parent.name not in _MAVEN_FOLDERS


def _outdate(file: Path) -> None:
    """Gradle writes no report for a task that is up to date, which it is not once one changed.

    A blank line does that, and leaves the file of use to any other reader.
    """
    with suppress(OSError), file.open("ab") as report:
        report.write(b"\n")


def _stamp(file: Path) -> tuple[int, ...]:
    with suppress(OSError):
        status = file.stat()
        return (status.st_ino, status.st_size, status.st_mtime_ns)
    return ()


def _read_class(report: Path, tree: Path) -> list[Case]:
    cases: list[Case] = []
    # Where each test that failed is listed. Gradle lists a test again for each retry.
    failed_at: dict[str, int] = {}
    for listed in read_junit(report, tree):
        case = _steady(listed, tree)
        place = failed_at.pop(case.id, len(cases))
        cases[place : place + 1] = [case]
        # The rows of two parametrised tests can have the same name, such as `[1] true`.
        if case.outcome == "fail" and case.function:
            failed_at[case.id] = place
    return cases


def _steady(case: Case, tree: Path) -> Case:
    """Return the case under a name that is the same in every run and tree."""
    name = case.names[-1]
    if name in (*_NO_TEST, case.file):
        return Case(case.file, (), case.outcome)
    name = _OBJECT_HASH.sub("", name).replace(str(tree), "<tree>")
    return replace(case, names=(name,), function=re.split(r"[(\[{]", name)[0])
