"""Read the cases in documentation: Python's and Rust's doctests, and Go's examples."""

import re
from collections.abc import Iterator

from loopwright.guard.special_cases.cases import Case, cases_in_code
from loopwright.guard.special_cases.source import words_in

_GO_EXAMPLE = re.compile(r"^func (Example\w*)\(\) ?\{(.*?)^\}", re.MULTILINE | re.DOTALL)
_RUST_DOC = re.compile(r"\s*//[/!] ?(?:# )?(.*)")


def python_doctests(path: str, text: str) -> Iterator[Case]:
    import doctest  # slow to load, and seldom needed

    # A docstring's closing quotes are no part of the last example's output.
    unquoted = re.sub(r'"""|\'\'\'', "", text)
    for example in doctest.DocTestParser().get_examples(unquoted):
        if example.want:
            code = f"assert ({example.source}) == ({example.want})"
            yield from _snippet(path, example.lineno + 1, "a doctest", "x.py", code)


def rust_doctests(path: str, text: str) -> Iterator[Case]:
    code: list[str] = []
    start = 0
    for number, line in enumerate(text.split("\n"), 1):
        comment = _RUST_DOC.match(line)
        if comment and comment[1].startswith("```"):
            if start:
                body = "\n".join(code)
                yield from _snippet(path, start, "a doctest", "x.rs", f"fn test() {{{body}}}")
            code = []
            start = 0 if start else number + 1
        elif comment:
            code.append(comment[1])


def go_examples(path: str, text: str) -> Iterator[Case]:
    """Pair what each `Example` function prints with the lines after its `// Output:`."""
    for example in _GO_EXAMPLE.finditer(text):
        code, _, output = example[2].partition("// Output:")
        wanted = [line.strip("/ \t") for line in output.strip().split("\n")]
        line = text.count("\n", 0, example.start()) + 1
        for call, want in zip(re.findall(r"fmt\.Println\((.*)\)", code), wanted, strict=False):
            claim = f"package p; func Test() {{ check({call}, `{want}`) }}"
            yield from _snippet(path, line, example[1], "x.go", claim)


def _snippet(path: str, line: int, test: str, language: str, code: str) -> Iterator[Case]:
    for case in cases_in_code(language, code, lambda _: True):
        yield Case(path, line + case.line - 1, test, case.sides, words_in(code))
