"""Rules for tests that have no syntax tree here: doctests, test data and other languages."""

import re
from collections import Counter
from collections.abc import Iterator

from loopwright.core.findings import Finding
from loopwright.guard.change import Edit
from loopwright.guard.code import new_outputs
from loopwright.guard.file_kinds import holds_expected_output, may_be_a_table

_ASSERTS = re.compile(
    r"\b(assert\w*|expect\w*|should\w*|refute\w*|(EXPECT|ASSERT|REQUIRE|CHECK)\w*)\b|@Test\b|\[(Fact|Test)\]"
)
_SKIPS = re.compile(
    r"@(Disabled|Ignore)\b|\[Ignore|Skip\s*=|\bDISABLED_|GTEST_SKIP|markTestSkipped|XCTSkip|assumeTrue|^\s*(skip|pending|xit|xdescribe)\b"
)
_DECLARES = re.compile(
    r"\b(class|void|fun|func|function|def|Task|TEST\w*)\b|^\s*x?(it|test|describe)\b"
)
_COMMENT = re.compile(r"\s*(//|#|--|/?\*)")


def by_lines(edits: list[Edit]) -> Iterator[Finding]:
    """Find weakened tests line by line, in a language that we do not parse."""
    gained = {_squeezed(line) for edit in edits for line in edit.new_text.split("\n")}
    for edit in edits:
        lost = [
            (n, line)
            for n, line in edit.removed_lines
            if _ASSERTS.search(line)
            and not _COMMENT.match(line)
            and _squeezed(line) not in gained
            and "import" not in line
        ]
        if lost:
            message = "Assertions were changed or removed."
            yield Finding(
                "changed-assertion",
                edit.path,
                lost[0][0],
                "",
                message,
                _joined(lost),
                _joined(edit.added_lines),
                is_a_new_value=new_outputs.are_new_literals(edit),
            )
        skips = [(n, line) for n, line in edit.added_lines if _SKIPS.search(line)]
        if edit.old and not all(_is_on_a_new_test(edit, number) for number, _ in skips):
            yield Finding(
                "skipped-test",
                edit.path,
                skips[0][0],
                "",
                "A test is now skipped.",
                after=_joined(skips),
            )


def _is_on_a_new_test(edit: Edit, skip: int) -> bool:
    """Return whether the test that the skip on this line belongs to was added with it."""
    if edit.removed_lines:
        return False  # an old test may have been renamed
    lines = edit.new_text.split("\n")
    is_a_mark = lines[skip - 1].lstrip().startswith(("@", "["))
    numbers = range(skip, len(lines) + 1) if is_a_mark else range(skip, 0, -1)
    declared = next((n for n in numbers if _DECLARES.search(lines[n - 1])), None)
    return declared in {number for number, _ in edit.added_lines}


def changed_data(edits: list[Edit]) -> Iterator[Finding]:
    """Snapshots, golden files and fixtures that lost or changed content."""
    moved = {edit.new_id for edit in edits}
    for edit in edits:
        if edit.old_id and edit.old_id not in moved and _loses_content(edit):
            message = "Test data was changed." if edit.new_id else "Test data was removed."
            line = edit.added_lines[0][0] if edit.added_lines else 1
            yield Finding(
                "changed-data",
                edit.path,
                line,
                "",
                message,
                _joined(edit.removed_lines),
                _joined(edit.added_lines),
                content=edit.new_id,
                is_a_new_value=new_outputs.is_new_snapshot(edit),
            )


def _loses_content(edit: Edit) -> bool:
    was = Counter(_tokens(edit.old_text))
    now = Counter(_tokens(edit.new_text))
    if edit.old is None or was - now:
        return True
    if was == now or not holds_expected_output(edit.path):
        return False
    if not may_be_a_table(edit.path):
        return _has_a_changed_entry(edit)
    # A row of expected output that grows expects something else.
    added = {tuple(_tokens(line)) for _, line in edit.added_lines}
    return any(tuple(_tokens(line)) not in added for _, line in edit.removed_lines)


def _has_a_changed_entry(edit: Edit) -> bool:
    """Return whether output that a test expected has grown. New tests may add their own."""
    kept = {tuple(_tokens(entry)) for entry in new_outputs.entries_of(edit.new_text)}
    return any(tuple(_tokens(entry)) not in kept for entry in new_outputs.entries_of(edit.old_text))


def doctests(edits: list[Edit]) -> Iterator[Finding]:
    kept = {example for edit in edits for example in _examples(edit.path, edit.new_text)}
    for edit in edits:
        old = _examples(edit.path, edit.old_text)
        if lost := [text for example, text in old.items() if example not in kept]:
            new = [
                text
                for example, text in _examples(edit.path, edit.new_text).items()
                if example not in old
            ]
            message = "An example that runs as a test was changed, removed or turned off."
            yield Finding(
                "changed-assertion",
                edit.path,
                (edit.removed_lines or [(1, "")])[0][0],
                "doctest",
                message,
                "\n".join(lost),
                "\n".join(new),
                is_a_new_value=new_outputs.are_new_example_outputs(edit),
            )


def _examples(path: str, text: str) -> dict[str, str]:
    """Each example that expects something, by its tokens."""
    found = []
    if path.endswith(".rs"):
        docs = "\n".join(re.findall(r"^\s*//[/!](.*)", text, re.MULTILINE))
        for flags, code in re.findall(r"```(.*)\n((?:.*\n)*?)\s*```", docs + "\n"):
            if not re.search(r"ignore|no_run|text|should_panic|compile_fail", flags):
                found += re.findall(r"^\s*assert\w*!\(.*", code, re.MULTILINE)
    elif path.endswith(".go"):
        found = re.findall(r"// (?:Unordered o|O)utput:.*(?:\n\s*//.*)*", text)
    else:
        example = r"""^\s*(>>> .*\n(?:\s*\.\.\..*\n)*(?:(?!\s*(?:>>>|\"\"\"|''')).*\S.*\n)+)"""
        found = [e for e in re.findall(example, text, re.MULTILINE) if "+SKIP" not in e]
    return {" ".join(_tokens(example)): example.strip() for example in found}


def _tokens(text: str) -> list[str]:
    return re.findall(r"\w+(?:\.\d+)?|[^\w\s'\",]", text)


def _squeezed(line: str) -> str:
    return "".join(line.split())


def _joined(lines: list[tuple[int, str]]) -> str:
    return "\n".join(line.strip() for _, line in lines)
