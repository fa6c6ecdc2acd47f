"""All that reaches the terminal. Text from users and agents is made plain on its way out."""

import io
import os
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TextIO

import click
import msgspec

from loopwright.cli import suggestions
from loopwright.errors import Exit, LoopError
from loopwright.formats.text import escape_invalid_utf8, strip_controls

COLOURS = {
    **dict.fromkeys(["Passed", "passed", "ok"], "green"),
    **dict.fromkeys(["Stopped", "stopped", "Failed", "Error", "problem"], "red"),
    **dict.fromkeys(["Waiting", "waiting", "Interrupted", "interrupted"], "yellow"),
    **dict.fromkeys(["Warning", "warning", "Skipped", "Flaky", "Unseen", "Unjudged"], "yellow"),
    **dict.fromkeys(["Conflict", "Halted"], "yellow"),
}


class Mode:
    # Stdout then carries JSON alone, and words for a person go to stderr.
    json = False
    answered = False


def start(args: Sequence[str]) -> None:
    Mode.json = "--json" in args
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115 - for the process's life
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")


def words() -> TextIO:
    return sys.stderr if Mode.json else sys.stdout


def is_rich(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def styled(text: str, colour: str | None = None, *, bold: bool = False) -> str:
    text = strip_controls(text)
    if os.environ.get("NO_COLOR") or not is_rich(words()) or not (colour or bold):
        return text
    return click.style(
        text, dim=colour == "dim" or None, fg=None if colour == "dim" else colour, bold=bold or None
    )


def say(text: str = "", colour: str | None = None, *, bold: bool = False) -> None:
    write(words(), styled(text, colour, bold=bold) + "\n")


def headline(text: str) -> None:
    say(suggestions.completed(text), COLOURS.get(text.partition(":")[0]), bold=True)


def rows(pairs: Iterable[tuple[str, str]], width: int = 8) -> None:
    for heading, text in pairs:
        body = strip_controls(text).replace("\n", "\n" + " " * (width + 3))
        label = styled(heading.ljust(width), COLOURS.get(heading, "dim"))
        write(words(), f"  {label} {body}\n")


def commands(steps: Sequence[tuple[str, str]]) -> None:
    steps = [(suggestions.with_folder(command), why) for command, why in steps]
    if steps:
        say("\nNext:")
    width = max((len(command) for command, _ in steps), default=0)
    for command, why in steps:
        write(words(), f"  {styled(command.ljust(width), 'cyan')}  {styled(f'# {why}', 'dim')}\n")


def json(value: object, clean: Callable[[str], str] = escape_invalid_utf8) -> None:
    Mode.answered = True
    data = msgspec.json.encode(_encodable(value, clean))
    # JSON allows these controls as they are, and a terminal would obey them.
    for byte in range(0x80, 0xA0):
        data = data.replace(bytes([0xC2, byte]), b"\\u%04x" % byte)
    raw(data + b"\n")


def _encodable(value: object, clean: Callable[[str], str]) -> object:
    if isinstance(value, dict):
        return {key: _encodable(item, clean) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_encodable(item, clean) for item in value]
    return clean(value) if isinstance(value, str) else value


def fail(error: LoopError) -> Exit:
    text = str(error)
    # Only the advice: a command in the cause is what was refused.
    if error.next_step and text.endswith(error.next_step):
        text = text.removesuffix(error.next_step) + suggestions.completed(error.next_step)
    write(sys.stderr, f"error: {strip_controls(text)}\n")
    if Mode.json and not Mode.answered:
        json({"error": text, "exit": int(error.exit)})
    return error.exit


def raw(data: bytes) -> bool:
    try:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()
    except OSError:
        return _silence(sys.stdout)
    return True


def write(stream: TextIO, text: str) -> bool:
    """False once nobody is reading. A closed pipe or terminal must not fail a run."""
    try:
        stream.write(text)
        stream.flush()
    except OSError:
        return _silence(stream)
    return True


def flush() -> None:
    write(sys.stdout, "")


def _silence(stream: TextIO) -> bool:
    os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    return False
