"""Which breakages a change gives, and in what order. Nothing is run."""

import pytest

from loopwright.guard.code.syntax import parse
from loopwright.guard.file_kinds import grammar_of
from loopwright.guard.mutants.breakages import breakages_in

BODIES = {
    "py": "def f(a, b):\n    %s\n",
    "js": "function f(a, b) {\n    %s\n}\n",
    "ts": "function f(a: number, b: 1 | 2): number {\n    %s\n}\n",
    "go": "package p\n\nfunc f(a, b int) int {\n    %s\n}\n",
    "rs": "fn f(a: i32, b: i32) -> i32 {\n    %s\n}\n",
}
BROKEN = [
    (
        "py",
        "return a * b / 100",
        ["return a * b * 100", "return a / b / 100", "return a * b / 200"],
    ),
    ("py", "return a < b", ["return a <= b", "return a >= b"]),
    ("py", "return a is not b", ["return a is b"]),
    ("py", "return a not in b", ["return a in b"]),
    ("py", "return a or not b", ["return a and not b", "return a or b"]),
    ("py", "return g(a)", ["return 0"]),
    ("py", "return max(a)", ["return min(a)", "return 0"]),
    ("py", "return True", ["return False"]),
    ("py", "return 'hi ' + a", ["return '' + a"]),
    ("py", "a += 0.5", ["a -= 0.5", "a += 1.5"]),
    ("py", "a.log.append(b)", ["pass"]),
    ("py", "a = g(a)", ["pass"]),
    ("py", "c = a.strip()", ["c = a"]),
    ("go", "c := new(T).Set(a)", ["c := a"]),
    ("py", "c = a if b else None", ["c = a if not b else None"]),
    ("py", "raise ValueError('no ' + a, 1)", ["pass"]),
    ("py", "c = b if a < b else a", ["c = b if a >= b else a"]),
    ("js", "return a === b;", ["return a !== b;"]),
    ("js", "return a in b;", []),
    ("js", "if (a) throw new Error('x');", ["if (!a) throw new Error('x');"]),
    ("js", "a.b = b;", [""]),
    ("js", "const c = /a+/g;", ["const c = /(?:)/g;"]),
    ("js", "if (a > b) { a = b; }", ["if (a <= b) { a = b; }", "if (a > b) {  }"]),
    ("ts", "return g<1>(a as 2);", ["return 0 as never;"]),
    ("ts", "return a % b;", ["return a * b;"]),
    ("go", "return g(a)", ["return g(a) + 1"]),
    ("go", "return a << 2", ["return a >> 2", "return a << 3"]),
    ("go", "a++", [""]),
    ("go", "if g(a) { panic(1) }", ["if !g(a) { panic(1) }", "if g(a) {  }"]),
    ("rs", "g(a)", ["g(a) + 1"]),
    ("rs", "a - 1_0i32", ["a + 1_0i32", "a - 11i32"]),
    ("rs", "a.push(b.0);", [""]),
    ("rs", "if let Some(c) = a {};", []),
]
SPARED = [
    ("py", '"""Adds 1 + 1."""'),
    ("py", "# a + b"),
    ("py", "import g"),
    ("py", "c: Literal[1] | None"),
    ("py", "logger.info('%d', a + 1)"),
    ("py", "if a > 1: log.debug(a)"),
    ("py", "_warn_once(a, 3)"),
    ("py", "c = cast('list[int]', a)"),
    ("py", "assert a > 0"),
    ("py", "if __name__ == '__main__': g(1)"),
    ("py", "__version__ = '1'"),
    ("py", "c = list(a)"),
    ("py", "a.close()"),
    ("js", "'use strict';"),
    ("js", "console.log(a + 1);"),
    ("js", "const g = require('g');"),
    ("ts", "type C = 1 | true;"),
    ("go", 'log.Printf("%d", a+1)'),
    ("go", "c := make([]int, 0, a+1)"),
    ("rs", 'log::warn!("{}", a + 1);'),
    ("rs", "#[cfg(test)] /* why */ #[inline] fn g() -> i32 { 1 + 1 }"),
    ("rs", "#[tokio::test] async fn g() { h(1); }"),
]


def broken_lines(extension, line):
    path = f"lib.{extension}"
    old = BODIES[extension] % ""
    new = BODIES[extension] % line
    found = breakages_in(path, old.encode(), new.encode())
    for breakage in found:
        assert not parse(grammar_of(path), breakage.broken_source()).has_error
        assert breakage.as_mutant().before == line
    return [breakage.as_mutant().after for breakage in found]


@pytest.mark.parametrize(("extension", "line", "broken"), BROKEN)
def test_a_changed_line_is_broken_in_these_ways(extension, line, broken):
    assert broken_lines(extension, line) == broken


@pytest.mark.parametrize(("extension", "line"), SPARED)
def test_what_is_no_behaviour_is_spared(extension, line):
    assert broken_lines(extension, line) == []


def test_a_line_that_was_only_indented_is_not_broken():
    found = breakages_in("a.py", b"x = 1\n", b"if y:\n    x = 1\n")
    assert [breakage.as_mutant().after for breakage in found] == ["if not y:"]


def test_every_hunk_and_line_has_a_turn_before_any_has_two():
    first = "".join(f"a{n} = x + 1\n" for n in range(8))
    found = breakages_in("a.py", b"kept()\n", f"{first}kept()\nb = x + 1\n".encode())
    assert [breakage.line for breakage in found[:9]] == [1, 10, 5, 3, 7, 2, 6, 4, 8]
    assert len(found) == 18


def test_the_rest_of_the_file_keeps_its_bytes():
    source = b"\xef\xbb\xbfx = y + z  # caf\xe9\r\nkept()\r\n"
    [breakage] = breakages_in("a.py", b"kept()\n", source)
    assert breakage.broken_source() == source.replace(b"+", b"-")
    assert breakage.as_mutant().after == "x = y - z  # caf\ufffd"


@pytest.mark.parametrize(
    "source",
    [b"def (:\n", b"x = " + b"(\n" * 5000 + b"1" + b")\n" * 5000, "x = 1".encode("utf-16")],
    ids=["a syntax error", "deep nesting", "UTF-16"],
)
def test_odd_source_gives_no_breakage(source):
    assert breakages_in("a.py", b"", source) == []
