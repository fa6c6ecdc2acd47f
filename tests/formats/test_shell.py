"""The shell parser, and what the sandbox and the check for missing programs read with it."""

import subprocess
import sys
from pathlib import Path

import pytest

from loopwright.formats import shell
from loopwright.project.missing_program import _programs
from loopwright.workspace.sandbox_policy import _paths_in


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("""A=1 a -k "b $c" 'd'e f\\ g # h""", [["A=1", "a", "-k", "b $c", "de", "f g"]]),
        ("a '#' '&&' \"é\\\"\"", [["a", "#", "&&", 'é"']]),
        ("a \\\n  b\nc", [["a", "b"], ["c"]]),
        ("# a \\\nb", [["b"]]),
        ("a > out 2>&1 b < in", [["a", "b"]]),
        ("a $(b; c) `d`", [["a", "$(b; c)", "`d`"]]),
        ("a 'b\nc'", [["a", "b\nc"]]),
        ("cat <<END\na\nEND\nb", [["cat"], ["b"]]),
        ("[[ a && b ]]", [["[[", "a", "&&", "b", "]]"]]),
        ("'if' a", [["if", "a"]]),
        # The grammar joins these lines.
        ("a | b | c\nd\ne > f\n", [["a"], ["b"], ["c"], ["d"], ["e"]]),
        ("a\n\\b", [["a"], ["b"]]),
    ],
)
def test_the_words_of_each_command(script, words):
    assert [command.words for command in shell.parse(script)] == words


def test_the_operator_after_each_command():
    commands = shell.parse("a &&\n b | c > f || d & e |& f\ng")
    assert [command.operator for command in commands] == ["&&", "|", "||", "&", "|", ";", ";"]


def test_keywords_are_not_words():
    commands = shell.parse("if ! a; then (b); fi; case c in d|e) f;; esac; g() { h; }")
    assert [(command.keywords, command.words) for command in commands] == [
        (["if", "!"], ["a"]),
        (["then", "("], ["b"]),
        (["fi"], []),
        (["case", ")"], ["f"]),
        (["esac"], []),
        ([")", "{"], ["h"]),
        (["}"], []),
    ]


@pytest.mark.parametrize("broken", ['echo "a', "if (", "a \udcff (", "a | " * 50_000], ids=range(4))
def test_a_line_that_cannot_be_parsed_hides_no_other(broken):
    script = f"{broken}\npytest -q"
    assert not shell.is_valid(script)
    assert shell.parse(script)[-1].words == ["pytest", "-q"]


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("A=1 env a | b && (cd x; ! c) > out", ["a", "b", "c"]),
        ("a -c 'print() || 1'", ["a"]),
        ("a || b", []),
        ("a\nb", []),
        ("a 'b", []),
        ("a; . env; b", ["a"]),
        ("a; if b; then c; fi", ["a"]),
        ("f() { a; }; f", []),
        ("(( a > 1 )) && b", []),
        ("PATH=x a", []),
        ("$A && b", []),
        ("pip install b && b", ["pip"]),
    ],
)
def test_the_programs_that_a_command_is_sure_to_need(command, programs):
    assert _programs(command) == programs


@pytest.mark.parametrize(
    "command",
    [
        "pytest '/x/y'::test_a",
        "a --file=/x/y",
        "a</x/y",
        "a $HIDDEN/y",
        'a "$(cat /x/y)"',
        "diff - <(cat /x/z/../y)",
        "for f in /x/y; do a; done",
        "[ -f /x/y ]",
        "sh <<END\ncat /x/y\nEND",
        "python <<END\nexec(open('/x/y').read())\nEND",
    ],
)
def test_the_paths_that_a_command_names(command, monkeypatch):
    monkeypatch.setenv("HIDDEN", "/x")
    assert set(_paths_in(command)) == {Path("/x/y")}


@pytest.mark.parametrize("argument", ["--help", "status"])
def test_quick_commands_load_no_slow_library(project, argument):
    project.run("true", check="true")
    argv = [sys.executable, "-X", "importtime", "-m", "loopwright", argument]
    done = subprocess.run(argv, cwd=project.root, env=project.env, capture_output=True, text=True)
    assert "loopwright.cli" in done.stderr
    for library in ("tree_sitter", "filelock", "http.client"):
        assert library not in done.stderr
