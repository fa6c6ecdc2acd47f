"""Whether a snapshot, a doctest or an unparsed test only expects other output than it did.

As in `new_values`, every doubt is a no.
"""

import re
from collections import Counter

from loopwright.guard.change import Edit
from loopwright.guard.file_kinds import holds_expected_output

# What names an entry in the snapshot files of Jest, Vitest, syrupy, insta, snapshottest, go-snaps
# and AVA.
_ENTRY = re.compile(
    r"^(?:(?:exports|snapshots)\[.*\] =|# name: .*|expression: .*|\[Test.* - \d+\]|## .*(?=\s+> ))",
    re.MULTILINE,
)
_METADATA = re.compile(r"^(?:snapshot_kind|assertion_line): .*", re.MULTILINE)
_WILDCARD = re.compile(r"\bAny(?:<|thing)|\[\.\.\]|\.\.\.|\.[*+]|Containing|StringMatching")
_LITERAL = r"""(?:-?\d[\w.]*+|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|true|false)"""
_RUST_VALUE = re.compile(
    rf"(assert_eq!\(.*, )(?:{_LITERAL}|Some|Ok|Err|None|vec!|[][()&, ])+?(\);?)$", re.MULTILINE
)
_EXPECTED_FIRST = re.compile(
    rf"\b((?:assertEquals|assertSame|Assert\.(?:Are)?Equal)\(){_LITERAL}(?=,)"
)
_EXPECTED_ALONE = re.compile(rf"\b((?:isEqualTo|eq|shouldBe|Be)[( ]){_LITERAL}(?=\)|$)")


def entries_of(snapshot: str) -> list[str]:
    """Return each test's part of a file of expected output. Most files are one part."""
    text = _METADATA.sub("", snapshot)
    starts = [found.start() for found in _ENTRY.finditer(text)] or [0]
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


def is_new_snapshot(edit: Edit) -> bool:
    """Return whether a file of expected output was rewritten, and kept each of its entries."""
    if not holds_expected_output(edit.path) or not edit.new_id:
        return False
    if edit.new is None:
        return edit.old is None  # such as an image
    if not re.search(r"\w", edit.new_text):
        return False
    if Counter(_ENTRY.findall(edit.old_text)) - Counter(_ENTRY.findall(edit.new_text)):
        return False
    return len(_WILDCARD.findall(edit.new_text)) <= len(_WILDCARD.findall(edit.old_text))


def are_new_example_outputs(edit: Edit) -> bool:
    """Return whether every example of the file still runs the same code, and expects as much."""
    old = _examples_without_output(edit.path, edit.old_text)
    new = _examples_without_output(edit.path, edit.new_text)
    return not Counter(old) - Counter(new)


def are_new_literals(edit: Edit) -> bool:
    """Return whether the changed lines differ only in the literals that they expect."""
    old = [_without_expected(line) for line in edit.old_text.split("\n") if line.strip()]
    new = [_without_expected(line) for line in edit.new_text.split("\n") if line.strip()]
    return old == new


def _without_expected(line: str) -> str:
    return _EXPECTED_ALONE.sub(r"\1", _EXPECTED_FIRST.sub(r"\1", line.strip()))


def _examples_without_output(path: str, text: str) -> list[str]:
    if path.endswith(".rs"):
        docs = "\n".join(re.findall(r"^[ \t]*//[/!](.*)", text, re.MULTILINE))
        return [_RUST_VALUE.sub(r"\1\2", block) for block in docs.split("```")[1::2]]
    if path.endswith(".go"):
        functions = re.findall(r"^func Example.*?^}", text, re.MULTILINE | re.DOTALL)
        output = r"(?<=utput:)(?:\s*//)*+[ \t]*+\S.*(?:\n\s*//.*)*"
        return [re.sub(output, " some", function) for function in functions]
    docstrings = re.split(r"\"\"\"|'''", text)
    return [_doctest_without_output(part) for part in docstrings if ">>> " in part]


def _doctest_without_output(docstring: str) -> str:
    """Return a docstring's prompts, each with only the kind of its output."""
    kept = []
    for example in re.split(r"^[ \t]*(?=>>> )", docstring, flags=re.MULTILINE)[1:]:
        code, *rest = [line.strip() for line in re.split(r"\n[ \t]*\n", example)[0].split("\n")]
        while rest and rest[0].startswith("..."):
            code += rest.pop(0)
        output = "".join(rest)
        kept.append(f"{code} {bool(output)} {'Traceback' in output} {output.count('...')}")
        if "..." in output:
            kept.append(output)  # what is left around a wildcard may be less than it was
    return "\n".join(kept)
