"""Read a shell script for the commands that it runs, and whether their failure counts."""

import os
import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

FAMILIES = {
    tool: family
    for family, tools in {
        "test": "pytest unittest nosetests jest vitest mocha ava tap node:--test go:test cargo:test"
        " cargo:nextest tox nox playwright mvn gradle rspec phpunit ctest bun:test deno:test",
        "lint": "ruff flake8 pylint pyflakes eslint xo biome oxlint go:vet golangci-lint"
        " staticcheck cargo:clippy clippy shellcheck pre-commit prek bandit lint-imports job:lint",
        "type": "mypy pyright basedpyright tsc tsd flow ty pyre pyrefly cargo:check job:types",
        "docs": "sphinx-build job:docs",
        "format": "black isort ruff:format prettier gofmt cargo:fmt",
        "coverage": "coverage:report coverage:html c8 nyc",
    }.items()
    for tool in tools.split()
}
_INTERPRETERS = re.compile(r"(python|pypy)[\d.]*|(ba|da|z)?sh|node|tsx|ruby|perl|source|\.")
_LAUNCHERS = {
    "env",
    "exec",
    "time",
    "npx",
    "uvx",
    "bunx",
    "command",
    "cross-env",
    "xvfb-run",
    "then",
    "do",
    "else",
    "if",
    "!",
    "{",
    "(",
}
_TWO_WORD_LAUNCHERS = {
    "uv",
    "poetry",
    "pipenv",
    "pdm",
    "hatch",
    "pipx",
    "coverage",
    "pnpm",
    "yarn",
    "npm",
}
_TAKES_A_VALUE = {"--with", "--python", "--group", "--extra", "-W", "-X", "--source", "--rcfile"}


class Command(NamedTuple):
    # Without what only launches it: `uv run python -m pytest -q` is `pytest -q`.
    words: tuple[str, ...]
    # Its failure does not fail the script.
    ignored: bool
    text: str
    # It is a file that an interpreter was given, or that was named by its path.
    is_file: bool = False
    piped: bool = False

    @property
    def tool(self) -> str:
        program = os.path.basename(self.words[0]).replace("py.test", "pytest")
        with_verb = (f"{program}:{word}" for word in self.words[1:3])
        return next((name for name in with_verb if name in FAMILIES), program)


def commands(script: str, *, errexit: bool = False) -> list[Command]:
    steps = list(_steps(script))
    found = []
    pipefail = "pipefail" in script
    for index, (words, before, after) in enumerate(steps):
        rest = steps[index + 1 :]
        if words[0] == "set" and len(words) > 1 and "e" in words[1] and words[1] != "-o":
            errexit = words[1].startswith("-")
        if (
            words in (["exit"], ["exit", "0"])
            and before == ";"
            and not re.search(r"\b(if|case)\b", script)
        ):
            break
        if before == "||" and steps[index - 1][0] in (["true"], [":"]):
            continue
        # What ends the `a && b` list that it is in decides whether anything sees it fail.
        end = next((n for n in range(index, len(steps)) if steps[n][2] not in ("&&", "|")), index)
        following = [
            w for step in steps[end + 1 :] for w in step[0] if w not in ("fi", "done", "}", ")")
        ]
        handled = any("$?" in word for word in following) or words[0] in ("if", "!")
        if steps[end][2] == "||":
            ignored = not re.search(
                r"\b(exit (?!0)|false\b|\w+=1\b|return 1)", " ".join(following[:12]) + " "
            )
        else:
            ignored = steps[end][2] == "&" or (bool(following) and not errexit and not handled)
        piped = after == "|" or any("$(" in word for word in words[:1])
        command, is_file = _unwrapped(words)
        if command:
            ignored = ignored or (
                piped and not pipefail and rest[:1] != [] and rest[0][0][0] != "grep"
            )
            found.append(Command(tuple(command), ignored, " ".join(words), is_file, piped))
            inner = next(
                (n for n, word in enumerate(command) if (n and word in FAMILIES) or word == "node"),
                0,
            )
            if command[0] in ("c8", "nyc") and inner:
                found.append(Command(tuple(command[inner:]), ignored, " ".join(words)))
            elif command[0] == "-c" and len(command) > 1 and words[0].endswith("sh"):
                found += [c._replace(ignored=c.ignored or ignored) for c in commands(command[1])]
    return found


def _steps(script: str) -> Iterator[tuple[list[str], str, str]]:
    """Each simple command, with the operators before and after it."""
    before = ";"
    for line in re.sub(r"\\\n|(?<=&&|\|\|)\s*\n", " ", script).splitlines():
        line = re.sub(r"\$\{\{.*?\}\}", "EXPRESSION", line[:5000])
        lexer = shlex.shlex(
            re.sub(r"\d?>&\d|(^|\s)#.*", " ", line), posix=True, punctuation_chars="&|;"
        )
        lexer.whitespace_split, lexer.commenters = True, ""
        try:
            tokens = list(lexer)
        except ValueError:
            tokens = line.split()
        words: list[str] = []
        for token in (*tokens, ";"):
            if token not in ("&&", "||", "|", ";", "&", ";;"):
                words.append(token)
            elif words:
                yield words, before, token
                words, before = [], token


def _unwrapped(words: list[str]) -> tuple[list[str], bool]:
    words, interpreted = [words[0].lstrip("(@") or "(", *words[1:]], False
    while words:
        program, rest = os.path.basename(words[0]) or words[0], words[1:]
        if program in _LAUNCHERS or re.match(r"\w+=|\$[({]?PYTHON", words[0]):
            words = rest
        elif program == "timeout":
            words = rest[1:]
        elif program in _TWO_WORD_LAUNCHERS and rest[:1] == [
            "exec" if program in ("pnpm", "yarn", "npm") else "run"
        ]:
            words, interpreted = rest[1:], program == "coverage"
        elif _INTERPRETERS.fullmatch(program) and "--test" not in rest:
            words, interpreted = rest, True
        elif words[0] == "-c":
            break
        elif words[0].startswith("-"):
            interpreted = interpreted and words[0] != "-m"
            words = rest[1:] if words[0] in _TAKES_A_VALUE else rest
        else:
            break
    return words, bool(words) and words[0] != "-c" and (interpreted or "/" in words[0])
