"""Make a suggested command reach the same project and run as the command that was typed."""

import re
import shlex
from pathlib import Path
from typing import ClassVar

from loopwright.cli.menu import COMMANDS

# A command stands in backticks, or goes from the start of a line, a colon or `&&` to the end.
_COMMAND = re.compile(r"(?m)(?<=`)loop [^`\n]+(?=`)|(?:^|(?<=: )|(?<=&& ))loop [^`\n]+?(?= &&|$)")
_NAMES_THE_RUN_FIRST = (
    *("status", "logs", "diff", "report", "ratify", "decline", "stop", "resume"),
    *("clean", "recover", "apply", "merge", "pr", "preview"),
)
_NAMES_THE_RUN_BY_OPTION = ("resolve", "note", "also", "takeover", "handback", "piece")
_TAKES_NO_FOLDER = ("serve", "completion")


class Typed:
    """What the command line named."""

    # The project's folder, if it is not the current one.
    folder: Path | None = None
    runs: ClassVar[set[str]] = set()


def completed(text: str) -> str:
    """Add the run's name and `--dir` to each command in the text that would need them."""
    return _COMMAND.sub(lambda match: with_folder(_with_run(match[0])), text)


def with_folder(command: str) -> str:
    verb = _verb(command)
    is_ours = verb in COMMANDS or verb.startswith('"')
    # The other half of a pipe would still run in this folder.
    if not Typed.folder or not is_ours or verb in _TAKES_NO_FOLDER or " | " in command:
        return command
    if " --dir " in command:
        return command
    return f"{command} --dir {shlex.quote(str(Typed.folder))}"


def _with_run(command: str) -> str:
    if len(Typed.runs) != 1:
        return command
    [name] = map(shlex.quote, Typed.runs)
    verb = _verb(command)
    rest = command.removeprefix(f"loop {verb}")
    if verb in _NAMES_THE_RUN_FIRST and (not rest or rest.startswith(" --")):
        return f"loop {verb} {name}{rest}"
    if verb in _NAMES_THE_RUN_BY_OPTION and " --run " not in rest:
        return f"{command} --run {name}"
    return command


def _verb(command: str) -> str:
    return command.split(" ")[1]
