"""Words that a person's own shell knows and /bin/sh does not: builtins, aliases and functions."""

import re
import shlex
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from loopwright.formats.text import one_line

_BUILTINS = {
    "bash": {
        *("[[", "bind", "builtin", "caller", "compgen", "complete", "coproc", "declare", "dirs"),
        *("disown", "enable", "history", "let", "mapfile", "popd", "pushd", "readarray", "select"),
        *("shopt", "source", "time", "typeset"),
    },
    "zsh": {"autoload", "noglob", "print", "rehash", "setopt", "unsetopt", "whence"},
}
_PORTABLE_FORMS = {"source": "`.`", "[[": "`[ ... ]`", "pushd": "`cd`", "popd": "`cd -`"}
# Functions that their makers' start-up scripts define, and how to do without each.
_FUNCTIONS = {
    "nvm": "Run `nvm use` before `loop`, whose commands get your PATH.",
    "sdk": "Run `sdk use` before `loop`, whose commands get your PATH.",
    "workon": "Run `workon` before `loop`, whose commands get your PATH.",
    "module": "Run `module load` before `loop`, whose commands get your PATH.",
    "deactivate": "Leave it out: each command has a shell of its own.",
}
_USUAL_ALIASES = ("ll", "la")
_START_UP_FILES = (
    *(".bashrc", ".bash_aliases", ".bash_profile", ".profile", ".aliases"),
    *(".zshrc", ".zprofile", ".zsh_aliases", ".config/fish/config.fish"),
)
_UNSEEN = "and commands run in /bin/sh, which does not have it"


class Explanation(NamedTuple):
    # What follows the word in a sentence.
    cause: str
    advice: str


def explain(word: str, command: str, env: Mapping[str, str]) -> Explanation | None:
    """Return why /bin/sh lacks a word of the command, unless it is simply a missing program."""
    for shell, builtins in _BUILTINS.items():
        if word in builtins:
            return Explanation(f"is a builtin of {shell}, {_UNSEEN}", _for(shell, word, command))
    if word in _FUNCTIONS:
        return Explanation(f"is a shell function, {_UNSEEN}", _FUNCTIONS[word])
    advice = "Write out what it stands for, or make it a script on PATH."
    if definition := _definition_of(word, env):
        return Explanation(f"is {definition}, {_UNSEEN}", advice)
    if word in _USUAL_ALIASES:
        return Explanation(f"is a shell alias, {_UNSEEN}", advice)
    return None


def _for(shell: str, word: str, command: str) -> str:
    wrapped = f"{shell} -c {shlex.quote(command)}"
    if wrapped != one_line(wrapped):  # it could not be copied from the message
        wrapped = f"{shell} -c '...'"
    if word in _PORTABLE_FORMS:
        return f"Write {_PORTABLE_FORMS[word]} in its place, or use: {wrapped}"
    return f"Use: {wrapped}"


def _definition_of(word: str, env: Mapping[str, str]) -> str:
    """Return what the word is and where. The files are only read, and its text is never shown."""
    name = re.escape(word)
    patterns = {
        "an alias": rf"(?m)^\s*(alias|abbr)(\s+-\S+)*\s+['\"]?{name}[=\s]",
        "a function": rf"(?m)^\s*(function\s+{name}(?![\w.-])|{name}\s*\(\))",
    }
    for file in _START_UP_FILES if env.get("HOME") else ():
        with suppress(OSError):
            text = Path(env["HOME"], file).read_text(encoding="utf-8-sig", errors="replace")
            for kind, pattern in patterns.items():
                if re.search(pattern, text):
                    return f"{kind} in ~/{file}"
    return ""
