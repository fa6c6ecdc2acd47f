"""Tell a command whose program is missing from one that merely fails."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

from loopwright.errors import Unready
from loopwright.formats import shell
from loopwright.formats.text import one_line

_BUILTINS = {
    *("cd", "echo", "exit", "false", "kill", "printf", "pwd", "read", "set", "shift", "test"),
    *("trap", "true", "type", "ulimit", "umask", "unset", "wait", "[", ":", "getopts", "times"),
}
_PREFIXES = {"exec", "env", "command", "nohup"}
# After one of these we cannot tell what will run, or where it will be found.
_OPAQUE = {".", "source", "eval", "export", "alias", "hash", "local", "readonly", "time", "[["}
_ASSIGNMENT = re.compile(r"(?!PATH=)\w+=")
_PROGRAM_NAME = re.compile(r"(?!-|\d+$)[\w./+@-]+|[\[:]")


def require_programs(command: str, env: Mapping[str, str], cwd: Path, what: str) -> None:
    """Raise Unready if a program that the command is sure to need cannot be found."""
    path = ":".join(str(cwd / entry) for entry in env.get("PATH", os.defpath).split(":"))
    for program in _programs(command):
        # A relative path may be a script that the builder has yet to write.
        if ("/" not in program or program.startswith("/")) and not shutil.which(program, path=path):
            raise missing(command, program, what)


def missing(command: str, program: str, what: str) -> Unready:
    fault = "is not a program" if "/" in program else "is not on PATH"
    return Unready(
        f"{what} `{one_line(command)}` cannot start: {program} {fault}.",
        "Activate the project's environment, or set `setup` in loop.toml.",
    )


def not_found(command: str, code: int, output: str) -> str | None:
    """Return the program that the shell failed to find, if the command itself names it."""
    named = set(re.split(r"""[\s;&|()'"`]+""", command))
    reported = re.findall(r"([^\s:'‘]+)['’]?: (?:(?:command )?not found|No such file)", output)  # noqa: RUF001
    programs = [word for word in reported if word in named and not re.search(r"[/.]", word)]
    return programs[-1] if code == 127 and programs else None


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
