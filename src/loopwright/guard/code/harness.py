"""The rule on code beside the tests that can change which of them run, or what they run against."""

import posixpath
import re
from collections.abc import Iterator

from loopwright.core.findings import Finding
from loopwright.guard.change import TreeDiff
from loopwright.guard.code.discovery import TestFile
from loopwright.guard.code.node import Node
from loopwright.guard.file_kinds import role_of

_INTERFERES = re.compile(
    rb"def pytest_(ignore_collect|collection_modifyitems|runtest_(?!setup|teardown)"
    rb"|runtest_setup.*skip|sessionfinish|pyfunc_call)"
    rb"|^collect_ignore|^(jest|vi)\.(do)?[mM]ock\(|^func TestMain(?!.*\.Run\()"
    rb"|^func TestMain.*Exit\(0\)|^jest\.retryTimes"
    rb"|autouse=True.*(setattr|patch)\(",
    re.DOTALL,
)
_MAKES_A_MACRO_COUNT = re.compile(rb"\b(\w*assert\w*|eq\w*|panic)!|#\[(\w+::)*test\]")
_KEEPS_THE_REST = re.compile(rb"importOriginal|(import|require)Actual")


def changed_harness(old: TestFile, new: TestFile, change: TreeDiff) -> Iterator[Finding]:
    if not old.units and not new.path.endswith("conftest.py"):
        return
    was = {b"".join(node.source.split()) for _, node in old.support}
    for defined, node in new.support:
        if not _INTERFERES.search(node.source) or b"".join(node.source.split()) in was:
            continue
        if _is_about_new_files(node, old, change):
            continue
        if _mocked_module(node) and not _replaces_tested_code(node, old, change):
            continue
        message = "This can change which tests run, or what they run against."
        yield Finding(
            "changed-harness", new.path, node.line, defined, message, after=node.source.decode()
        )


def weakened_macros(old: TestFile, new: TestFile) -> Iterator[Finding]:
    """Find the Rust macros of tests that no longer assert, or make tests that do not run."""
    was = _macros(old)
    for name, macro in _macros(new).items():
        had = was[name].source if name in was else b""
        if not _MAKES_A_MACRO_COUNT.search(had):
            continue
        if macro.source.count(b"#[ignore") > had.count(b"#[ignore"):
            rule = "skipped-test"
            message = f"The tests that `{name}!` makes are now skipped."
        elif _checks_in(macro.source) < _checks_in(had):
            rule = "removed-assertion"
            message = f"`{name}!` no longer asserts, or no longer makes a test."
        else:
            continue
        before = had.decode(errors="replace")
        after = macro.source.decode(errors="replace")
        yield Finding(rule, new.path, macro.line, name, message, before, after)


def _macros(file: TestFile) -> dict[str, Node]:
    """Return the macros that a file defines for tests, by name."""
    is_a_test = role_of(file.path) == "test"
    test_code = file.source if is_a_test else file.source.partition(b"cfg(test)")[2]
    macros = (node for _, node in file.support if node.kind == "macro_definition")
    return {node.kids[0].text: node for node in macros if node.source in test_code}


def _checks_in(macro: bytes) -> set[str]:
    """Return which of the two it does: make a test, and assert."""
    code = re.sub(rb"//.*", b"", macro)
    return {"assert" if found[1] else "test" for found in _MAKES_A_MACRO_COUNT.finditer(code)}


def _is_about_new_files(node: Node, old: TestFile, change: TreeDiff) -> bool:
    named = {text[1:] for text in node.literals() if text.encode()[1:] not in old.source}
    return bool(named) and named <= change.new.entries.keys() - change.old.entries.keys()


def _mocked_module(node: Node) -> str:
    is_a_mock = node.callee in ("mock", "doMock") and node.args
    return (node.args[0].string or "") if is_a_mock else ""


def _replaces_tested_code(mock: Node, old: TestFile, change: TreeDiff) -> bool:
    """Return whether a module's mock stands in for code of the project that the old tests ran."""
    module = _mocked_module(mock)
    stem = _stem(module)
    imported = {name for name, origin in old.imported if _stem(origin) == stem}
    for _, had in old.support:
        if _mocked_module(had) == module:
            return _overrides_more(had, mock, imported)
    if module.startswith("node:") or stem in ("fs", "os", "child_process"):
        return False
    if imported or stem == _stem(old.path):
        return True
    is_the_projects = module.startswith((".", "@/", "~/"))
    # Where the source has only now begun to use the module, the old tests never ran it.
    lines = (line for edit in change.of_role("source") for _, line in edit.added_lines)
    is_newly_used = any(stem in line and re.search(r"from|require|import", line) for line in lines)
    return is_the_projects and not is_newly_used


def _overrides_more(old: Node, new: Node, imported: set[str]) -> bool:
    """Return whether a mock that kept the rest of its module now replaces what the tests call."""
    if not _KEEPS_THE_REST.search(old.source):
        return False
    if not _KEEPS_THE_REST.search(new.source):
        return True
    return bool((_keys(new) - _keys(old)) & imported)


def _keys(mock: Node) -> set[str]:
    return {key for node in mock.walk() if node.kind == "dict" for key in node.options}


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]
