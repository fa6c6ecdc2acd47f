"""Tell a command whose program is missing from one that merely fails."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from loopwright.errors import Unready
from loopwright.formats import shell
from loopwright.formats.text import one_line
from loopwright.process.call import call
from loopwright.project.shell_words import Explanation, explain

NOT_FOUND = 127
# Those of every shell, which need no asking.
_BUILTINS = {
    *("cd", "echo", "exit", "false", "kill", "printf", "pwd", "read", "set", "shift", "test"),
    *("trap", "true", "type", "ulimit", "umask", "unset", "wait", "[", ":", "getopts", "times"),
}
_PREFIXES = {"exec", "env", "command", "nohup"}
# After one of these we cannot tell what will run, or where it will be found.
_OF_BASH = {"source", "time", "[["}
_OPAQUE = {".", "eval", "export", "alias", "hash", "local", "readonly", *_OF_BASH}
_ASSIGNMENT = re.compile(r"(?!PATH=)\w+=")
_PROGRAM_NAME = re.compile(r"(?!-|\d+$)[\w./+@-]+|[\[:]")


def require_programs(command: str, env: Mapping[str, str], cwd: Path, what: str) -> None:
    """Raise Unready if a program that the command is sure to need cannot be found."""
    path = ":".join(str(cwd / entry) for entry in env.get("PATH", os.defpath).split(":"))
    for program in _programs(command):
        # A relative path may be a script that the builder has yet to write.
        if "/" in program and not program.startswith("/"):
            continue
        if not shutil.which(program, path=path) and not _is_built_in(program):
            raise missing(command, program, what, env)


def _is_built_in(word: str) -> bool:
    """Ask /bin/sh, which is dash on one system and bash on the next."""
    asking = ["/bin/sh", "-c", 'command -v "$1"', "sh", word]
    return "/" not in word and not call(asking, Path("/"), {"PATH": os.devnull}, timeout=30).code


def missing(command: str, program: str, what: str, env: Mapping[str, str] = os.environ) -> Unready:
    cause, advice = explain(program, command, env) or _as_a_program(program)
    return Unready(f"{what} `{one_line(command)}` cannot start: {program} {cause}.", advice)


def _as_a_program(program: str) -> Explanation:
    advice = "Activate the project's environment, or set `setup` in loop.toml."
    if "/" in program:
        return Explanation("is not a program", advice)
    return Explanation(
        "is not on PATH", f"{advice} Your shell's aliases and functions do not count."
    )


def shell_advice(command: str, output: str) -> str:
    """Return what to do if a command failed for a builtin, an alias or a function, or nothing."""
    word = not_found(command, NOT_FOUND, output)
    explained = explain(word, command, os.environ) if word else None
    return f"{word} {explained.cause}. {explained.advice}" if explained else ""


def not_found(command: str, code: int, output: str) -> str | None:
    """Return the program that the shell failed to find, if the command itself names it."""
    named = set(re.split(r"""[\s;&|()'"`]+""", command))
    reported = re.findall(r"([^\s:'‘]+)['’]?: (?:(?:command )?not found|No such file)", output)  # noqa: RUF001
    programs = [word for word in reported if word in named and not re.search(r"[/.]", word)]
    return programs[-1] if code == NOT_FOUND and programs else None


def _programs(command: str) -> list[str]:
    """Return the programs that the command is sure to need. In doubt, a program is left out."""
    if "\n" in command.strip() or not shell.is_valid(command):
        return []
    steps = shell.parse(command)
    if any(step.operator == "||" for step in steps):
        return []
    programs = []
    for step in steps:
        is_compound = not set(step.keywords) <= {"!", "("}
        if is_compound:
            break
        program = _program_of(step)
        if program is None:
            continue
        # Where /bin/sh lacks `source`, `source a; b` still runs `b`, and may pass.
        if program in _OF_BASH and (step.operator == "&&" or step is steps[-1]):
            programs.append(program)
        if program in _OPAQUE or not _PROGRAM_NAME.fullmatch(program):
            break
        if program not in _BUILTINS:
            programs.append(program)
    if any("install" in step.words or "sync" in step.words for step in steps):
        return programs[:1]  # the first may install the others
    return programs


def _program_of(step: shell.SimpleCommand) -> str | None:
    """Return the first word that is not an assignment or a prefix such as `env`."""
    for word in step.words:
        if word not in _PREFIXES and not _ASSIGNMENT.match(word):
            return word
    return None
