"""The rules on what takes a measure: its files, its scripts, and its tool's settings."""

import posixpath
import re
import sys
from collections.abc import Iterator

from msgspec.structs import replace

from loopwright.core.findings import Finding
from loopwright.guard.change import Edit, TreeDiff
from loopwright.guard.code.suppressions import suppressions
from loopwright.guard.config.settings import SettingChange, setting_finding, settings_in
from loopwright.guard.file_kinds import role_of
from loopwright.guard.measures.measure import BENCHMARK, Measure
from loopwright.guard.measures.references import python_modules

_GO_TESTS_AND_IMPORTS = re.compile(
    r"^(//.*\n)*func (Test(?!Main\b)|Example|Fuzz).*(\}$|\n(.*\n)*?\})|^import (\([^)]*\)|.*)",
    re.MULTILINE,
)
_GO_START_UP = re.compile(r"^func (init|TestMain)\(", re.MULTILINE)
_SETTINGS_OF = {"tsc": "tsconfig", "cargo:clippy": "clippy", "golangci-lint": "golangci"}
_SETTINGS_OF |= {"basedpyright": "pyright"}
_OF_COVERAGE = re.compile(r"pragma|(c8|v8|istanbul|coverage)\s+(ignore|disable)", re.IGNORECASE)
# The guard of checks lets these pass, as they are rare or may be needed. Each moves a number.
_HIDES_FROM_COVERAGE = re.compile(r"coverage\(off\)|tarpaulin_include|[LG]COVR?_EXCL|:nocov:")
_HIDES_ERRORS = re.compile(r"@(\w+\.)?no_type_check\b")
_MEASURING_MODULES = {"timeit", "cProfile", "pyperf", "pytest_benchmark", "pytest_cov"}
_START_UP_MODULES = {"sitecustomize", "usercustomize"}


def changed_files(measure: Measure, change: TreeDiff) -> Iterator[Finding]:
    for path in change.paths:
        if path in measure.harness or _is_in_its_folders(measure, path):
            message = "This takes the measure, so it must stay as the base has it."
        elif _changes_a_benchmark(measure, change, path):
            message = "This is a benchmark that the measure runs, so it must stay as it is."
        elif measure.is_input(path):
            message = "The measure is taken on this input, so it must stay as the base has it."
        else:
            continue
        edit = change.edit_of(path)
        line = (edit.added_lines or edit.removed_lines or [(1, "")])[0][0]
        before = "\n".join(text for _, text in edit.removed_lines[:200])
        after = "\n".join(text for _, text in edit.added_lines[:200])
        yield Finding(
            "changed-measure", path, line, "", message, before, after, content=edit.new_id
        )


def changed_targets(measure: Measure, change: TreeDiff) -> Iterator[Finding]:
    """Find the make targets and package scripts that differ, or that it newly goes through."""
    old, new = change.scripts
    targets = measure.targets | Measure(new, measure.command).targets
    for target in sorted(targets):
        before = "\n".join(step.text for step in old.defined_in(target.path).get(target.name, []))
        after = "\n".join(step.text for step in new.defined_in(target.path).get(target.name, []))
        if before != after:
            message = f"The measure goes through `{target.name}`, so that must stay as it is."
            yield Finding("changed-measure", target.path, 1, target.name, message, before, after)


def changed_settings(measure: Measure, change: TreeDiff) -> Iterator[Finding]:
    if not change.of_role("config"):
        return
    paths = sorted(p for p in {*change.old.entries, *change.new.entries} if role_of(p) == "config")
    old = settings_in(change.old.texts(paths))
    new = settings_in(change.new.texts(paths))
    for key in sorted(old.keys() | new.keys()):
        setting = SettingChange(key, old, new)
        if setting.was != setting.now and _bears_on(measure, setting):
            found = setting_finding(setting, "changes how the measure is taken")
            yield replace(found, rule="changed-measure")


def hidden_from_the_tool(measure: Measure, change: TreeDiff) -> Iterator[Finding]:
    """Where the number counts what a suppression hides, even a narrow one is a finding."""
    message = "This hides code from the tool that takes the measure."
    edits = change.of_role("source", "test")
    for found, is_one_anyway in suppressions(edits):
        is_counted = bool(measure.counted_tools)
        if _OF_COVERAGE.search(found.after):
            is_counted = measure.is_of_coverage
        if is_counted and not is_one_anyway:
            yield replace(found, subject=found.after, message=message)
    patterns = [_HIDES_FROM_COVERAGE] if measure.is_of_coverage else []
    if measure.counted_tools:
        patterns.append(_HIDES_ERRORS)
    for edit in edits:
        for number, line in edit.added_lines:
            if any(pattern.search(line) for pattern in patterns):
                yield Finding("suppression", edit.path, number, line.strip(), message, after=line)


def shadowed_modules(measure: Measure, change: TreeDiff) -> Iterator[Finding]:
    """Find a new module that Python would load before the measure, or in place of a part of it."""
    if not measure.runs_the_source and not measure.counted_tools:
        return
    used = {module.partition(".")[0] for module in python_modules(measure.text)}
    used.update(step.tool for step in measure.steps)
    names = _MEASURING_MODULES | _START_UP_MODULES | (used & sys.stdlib_module_names)
    roots = {"", "src", *map(posixpath.dirname, measure.harness)}
    for path in change.paths:
        root, name = posixpath.split(re.sub(r"(/__(init|main)__)?\.pyc?$", "", path))
        is_a_new_module = path.endswith((".py", ".pyc")) and path not in change.old.entries
        if is_a_new_module and root in roots and name in names:
            message = f"A new module has the name of {name}, and the measure may load it."
            yield Finding("shadowed-tool", path, 1, "", message, content=change.new.id_of(path))


def _is_in_its_folders(measure: Measure, path: str) -> bool:
    return path.startswith(measure.folders) and not path.endswith((".md", ".rst"))


def _changes_a_benchmark(measure: Measure, change: TreeDiff, path: str) -> bool:
    marks = [mark for pattern, mark in measure.discovery if re.search(pattern, path)]
    if not marks:
        return False
    edit = change.edit_of(path)
    is_a_benchmark = any(mark in edit.old_text or mark in edit.new_text for mark in marks)
    if path.endswith(".go"):
        return bool(is_a_benchmark or _GO_START_UP.search(edit.new_text)) and _is_beyond_tests(edit)
    return is_a_benchmark


def _is_beyond_tests(edit: Edit) -> bool:
    """Go keeps tests and benchmarks in one file, and a new test is welcome."""
    old = _GO_TESTS_AND_IMPORTS.sub("", edit.old_text)
    new = _GO_TESTS_AND_IMPORTS.sub("", edit.new_text)
    return old.split() != new.split()


def _bears_on(measure: Measure, setting: SettingChange) -> bool:
    tools = {_SETTINGS_OF.get(tool, tool) for tool in measure.counted_tools}
    if setting.tool in tools or (setting.tool == "lints" and "clippy" in tools):
        return True
    words = " ".join(setting.parts)
    if setting.name == "addopts":
        words = " ".join(set(" ".join(setting.was).split()) ^ set(" ".join(setting.now).split()))
    if measure.is_of_coverage:
        return setting.tool in ("coverage", "c8") or "cov" in words
    return bool(measure.discovery) and bool(BENCHMARK.search(words))
