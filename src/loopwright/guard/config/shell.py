"""Read a shell script for the commands that it runs, and whether their failure counts."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from loopwright.formats import shell
from loopwright.formats.shell import SimpleCommand

FAMILIES = {
    tool: family
    for family, tools in {
        "test": "pytest unittest nosetests jest vitest mocha ava tap node:--test go:test cargo:test"
        " cargo:nextest tox nox playwright mvn gradle rspec phpunit ctest bun:test deno:test"
        " gotestsum workspaces:test",
        "lint": "ruff flake8 pylint pyflakes eslint xo biome oxlint go:vet golangci-lint"
        " staticcheck cargo:clippy clippy shellcheck pre-commit prek bandit lint-imports job:lint"
        " workspaces:lint govulncheck cargo:deny cargo:audit",
        "type": "mypy pyright basedpyright tsc tsd flow ty pyre pyrefly cargo:check job:types"
        " workspaces:typecheck",
        "docs": "sphinx-build job:docs",
        "format": "black isort ruff:format prettier gofmt cargo:fmt",
        "coverage": "coverage:report coverage:html coverage:gate c8 nyc",
    }.items()
    for tool in tools.split()
}
_SHELLS = re.compile(r"(ba|da|z)?sh")
_INTERPRETERS = re.compile(rf"(python|pypy)[\d.]*|{_SHELLS.pattern}|node|tsx|ruby|perl|source|\.")
_LAUNCHERS = {"env", "exec", "time", "npx", "uvx", "bunx", "command", "cross-env", "xvfb-run"}
_TWO_WORD_LAUNCHERS = {
    *("uv run", "poetry run", "pipenv run", "pdm run", "hatch run", "pipx run", "coverage run"),
    *("pnpm exec", "yarn exec", "npm exec"),
}
_ASSIGNMENT_OR_PYTHON = re.compile(r"\w+=|\$[({]?PYTHON")
_TAKES_A_VALUE = {"--with", "--python", "--group", "--extra", "-W", "-X", "--source", "--rcfile"}
# After any other, the words are not a command (`for`), or one that is not a check (`until`).
_KEYWORDS_BEFORE_A_CHECK = {"if", "then", "else", "do", "!", "{", "("}
_BLOCK_ENDS = {"fi", "done", "}"}
# How the right side of `||` passes a failure on, and how many of its words are searched for that.
_FAILS_AGAIN = re.compile(r"\b(exit (?!0)|false\b|\w+=1\b|return 1)")
_FALLBACK_WORDS = 12
_MAX_NESTED_SHELLS = 8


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
        """Return the program's name, with its verb where FAMILIES has one, as in `go:test`."""
        program = os.path.basename(self.words[0]).replace("py.test", "pytest")
        for verb in self.words[1:3]:
            if f"{program}:{verb}" in FAMILIES:
                return f"{program}:{verb}"
        return program


class Options(NamedTuple):
    """The shell options that decide whether a failure counts."""

    errexit: bool
    pipefail: bool


def commands(script: str, *, errexit: bool = False, depth: int = 0) -> list[Command]:
    """Return the commands that a script runs, with those that it hands to another shell."""
    steps = _reachable_steps(script)
    sequence = _Sequence(steps)
    pipefail = bool(re.match(r"#!.*o pipefail", script))
    found = []
    for index, options in enumerate(_options_in_force(steps, Options(errexit, pipefail))):
        step = steps[index]
        if not step.words or not set(step.keywords) <= _KEYWORDS_BEFORE_A_CHECK:
            continue
        if sequence.is_never_run(index):
            continue
        ignored = sequence.is_failure_ignored(index, options)
        found += _commands_of(step, ignored)
        if depth < _MAX_NESTED_SHELLS:
            for inner in _handed_to_a_shell(step, depth + 1):
                found.append(inner._replace(ignored=inner.ignored or ignored))
    return found


def _reachable_steps(script: str) -> list[SimpleCommand]:
    """Parse the script, up to an `exit` that is sure to end it with success."""
    # GitHub Actions fills these in before the shell sees them.
    steps = shell.parse(re.sub(r"\$\{\{.{0,1000}?\}\}", "EXPRESSION", script))
    if any("if" in step.keywords or "case" in step.keywords for step in steps):
        return steps
    operator_before = ";"
    for index, step in enumerate(steps):
        if step.text in ("exit", "exit 0") and operator_before == ";":
            # The `exit` stays, because its status replaces that of the command before it.
            return steps[: index + 1]
        operator_before = step.operator
    return steps


def _options_in_force(steps: list[SimpleCommand], initial: Options) -> Iterator[Options]:
    """Yield the options under which each step runs. A `set` in a subshell ends with it."""
    options = initial
    outer_shells: list[Options] = []
    for step in steps:
        for _ in range(step.keywords.count("(")):
            outer_shells.append(options)
        yield options
        if step.words[:1] == ["set"]:
            options = _after_set(options, step.words[1:])
        for _ in range(min(step.closed_subshells, len(outer_shells))):
            options = outer_shells.pop()


def _after_set(options: Options, arguments: list[str]) -> Options:
    """Return the options as `set` leaves them. A `-` turns one on, and a `+` turns it off."""
    remaining = iter(arguments)
    for flags in remaining:
        if not re.fullmatch(r"[-+][a-zA-Z]+", flags):
            break  # the rest are positional parameters
        is_on = flags.startswith("-")
        long_name = next(remaining, "") if "o" in flags else ""
        if "e" in flags or long_name == "errexit":
            options = options._replace(errexit=is_on)
        if long_name == "pipefail":
            options = options._replace(pipefail=is_on)
    return options


class _Sequence:
    """Answers the questions about a step that depend on the steps around it."""

    def __init__(self, steps: list[SimpleCommand]) -> None:
        self._steps = steps
        self._last_command = -1
        self._last_reader_of_status = -1
        # For each step, the last step of the `a && b | c` list that it is in.
        self._list_ends: list[int] = []
        for index, step in enumerate(steps):
            if step.words or not set(step.keywords) <= _BLOCK_ENDS:
                self._last_command = index
            if "$?" in step.text:
                self._last_reader_of_status = index
            if step.operator not in ("&&", "|") or index == len(steps) - 1:
                while len(self._list_ends) <= index:
                    self._list_ends.append(index)

    def is_never_run(self, index: int) -> bool:
        """Return whether the step comes after `true ||`."""
        if index == 0:
            return False
        previous = self._steps[index - 1]
        return previous.operator == "||" and previous.words in (["true"], [":"])

    def is_failure_ignored(self, index: int, options: Options) -> bool:
        """Return whether the script can succeed although this step fails."""
        if not options.pipefail and self._is_hidden_by_a_pipe(index):
            return True
        end = self._list_ends[index]
        if self._steps[end].operator == "||":
            return not self._fails_again(end + 1)
        if self._steps[end].operator == "&":
            return True
        is_last = end >= self._last_command
        is_condition = self._steps[index].keywords[:1] in (["if"], ["!"])
        is_status_read = end < self._last_reader_of_status
        return not (options.errexit or is_last or is_condition or is_status_read)

    def _is_hidden_by_a_pipe(self, index: int) -> bool:
        if self._steps[index].operator != "|" or index == len(self._steps) - 1:
            return False
        # With `grep`, the output is what is checked.
        return self._steps[index + 1].words[:1] != ["grep"]

    def _fails_again(self, start: int) -> bool:
        """Return whether the right side of a `||`, which begins at `start`, fails the script."""
        words = []
        for step in self._steps[start : start + _FALLBACK_WORDS]:
            words += [word for word in step.keywords if word not in _BLOCK_ENDS]
            words += step.words
        return bool(_FAILS_AGAIN.search(" ".join(words[:_FALLBACK_WORDS]) + " "))


def _commands_of(step: SimpleCommand, ignored: bool) -> list[Command]:
    """Return the command that a step launches, and the one inside it if it measures coverage."""
    words, is_file = _without_launchers(step.words)
    if not words:
        return []
    words = [words[0], *_split_substitutions(words[1:])]
    # The text is part of a finding's id, which joining two streams should not change.
    text = re.sub(r" ?\d?>&\d", "", step.text)
    found = [Command(tuple(words), ignored, text, is_file, piped=step.operator == "|")]
    if words[0] in ("c8", "nyc"):
        for index, word in enumerate(words[1:], 1):
            if word in FAMILIES or word == "node":
                found.append(Command(tuple(words[index:]), ignored, text))
                break
    return found


def _split_substitutions(arguments: list[str]) -> Iterator[str]:
    """Yield the arguments, with each `$(...)` split at its spaces so that a flag in it is seen."""
    for argument in arguments:
        if argument.startswith(("$(", "`")):
            yield from argument.split()
        else:
            yield argument


def _handed_to_a_shell(step: SimpleCommand, depth: int) -> list[Command]:
    """Return the commands that a step gives to a shell, with `-c` or as a here-document."""
    if step.heredoc and any(_SHELLS.fullmatch(os.path.basename(word)) for word in step.words):
        errexit = any(re.fullmatch(r"-[a-z]*e[a-z]*", word) for word in step.words)
        return commands(step.heredoc, errexit=errexit, depth=depth)
    words, _ = _without_launchers(step.words)
    if step.words[0].endswith("sh") and len(words) > 1 and words[0] == "-c":
        return commands(words[1], depth=depth)
    return []


def _without_launchers(words: list[str]) -> tuple[list[str], bool]:
    """Return the words from the real program on, and whether that program is a file."""
    words = [words[0].lstrip("@") or "@", *words[1:]]
    is_interpreted = False
    while words and words[0] != "-c":
        first = words[0]
        program = os.path.basename(first) or first
        if program in _LAUNCHERS or _ASSIGNMENT_OR_PYTHON.match(first):
            words = words[1:]
        elif program == "timeout":
            words = words[2:]
        elif " ".join([program, *words[1:2]]) in _TWO_WORD_LAUNCHERS:
            is_interpreted = program == "coverage"
            words = words[2:]
        elif _INTERPRETERS.fullmatch(program) and "--test" not in words:
            is_interpreted = True
            words = words[1:]
        elif first == "-m":
            is_interpreted = False
            words = words[1:]
        elif first in _TAKES_A_VALUE:
            words = words[2:]
        elif first.startswith("-"):
            words = words[1:]
        else:
            return words, is_interpreted or "/" in first
    return words, False
