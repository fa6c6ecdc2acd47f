"""Tell a command whose program is missing from one that merely fails."""

import os
import re
import shlex
import shutil
from collections.abc import Mapping
from pathlib import Path

from loopwright.core.errors import Unready
from loopwright.core.text import one_line

_BUILTINS = {
    *("cd", "echo", "exit", "false", "kill", "printf", "pwd", "read", "set", "shift", "test"),
    *("trap", "true", "type", "ulimit", "umask", "unset", "wait", "[", ":", "getopts", "times"),
}
_PREFIXES = {"!", "exec", "env", "command", "nohup"}
# After one of these we cannot tell what will run, or where it will be found.
_OPAQUE = {
    *(".", "source", "eval", "export", "alias", "hash", "local", "readonly", "time", "[["),
    *("if", "for", "while", "until", "case", "function", "{"),
}


def need_programs(command: str, env: Mapping[str, str], cwd: Path, what: str) -> None:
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
    """The program that the shell failed to find, if the command itself names it."""
    named = set(re.split(r"""[\s;&|()'"`]+""", command))
    reported = re.findall(r"([^\s:'‘]+)['’]?: (?:(?:command )?not found|No such file)", output)  # noqa: RUF001
    programs = [word for word in reported if word in named and not re.search(r"[/.]", word)]
    return programs[-1] if code == 127 and programs else None


def _programs(command: str) -> list[str]:
    """The programs that the command is sure to need. In doubt, none."""
    if re.search(r"\|\||<<|\(\s*\)|\n", command.strip()):
        return []
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    try:
        words = list(lexer)
    except ValueError:
        return []
    found, expecting = [], True
    for word in words:
        if word in ("&&", ";", "|", "&"):
            expecting = True
        elif word == "(" and expecting:
            continue
        elif word in ("(", ")") or "`" in word or word.startswith("#"):
            break
        elif not expecting or word in _PREFIXES or re.match(r"(?!PATH=)\w+=", word):
            continue
        elif word in _OPAQUE or not re.fullmatch(r"(?!-|\d+$)[\w./+@-]+|[\[:]", word):
            break
        else:
            found += [] if word in _BUILTINS else [word]
            expecting = False
            if {"install", "sync"} & set(words) and found:
                break  # it may install what comes next
    return found
