"""The tree of commands, and the reference that is generated from it."""

import inspect

import click

from loopwright.cli.main import loop
from loopwright.cli.menu import SECTIONS

HEAD = """# Commands

<!-- Generated from each command's `--help` by `make format`. -->

`loopwright` is an alias of `loop`. `RUN` is a run's name or a unique prefix, and defaults to the
project's latest. Amounts read as typed: `500k`, `2M`, `'$5'`, `90s`, `1h30m`. A value in brackets
is the default. Every command but `completion` and `serve` takes `--dir DIR` to name the project,
and `--json` to print JSON alone on stdout. See [scripting](scripting.md) for exit codes and JSON.
"""
# A command that shares this many options with `run` only names them.
MANY = 3


def contexts(name, parent=None):
    """That of a command, and then those of its subcommands."""
    parent = parent or click.Context(loop, info_name="loop")
    command = parent.command.get_command(parent, name)
    yield (context := click.Context(command, parent, name))
    for child in getattr(command, "commands", ()):
        yield from contexts(child, context)


def every_context():
    return [context for names in SECTIONS.values() for name in names for context in contexts(name)]


def reference():
    parts = [HEAD.rstrip()]
    rows_of_run = []
    for heading, names in SECTIONS.items():
        parts.append(f"## {heading}")
        for context in (context for name in names for context in contexts(name)):
            command = context.command
            arguments = (word for p in command.params for word in p.get_usage_pieces(context))
            words = [context.command_path, *arguments]
            if any(p.opts == ["--run"] for p in command.params):
                words.append("[--run RUN]")
            parts.append(f"### `{' '.join(words)}`")
            parts.append(inspect.cleandoc(command.help))
            options = (p for p in command.params if isinstance(p, click.Option))
            shown = (p for p in options if p.name not in ("folder", "as_json"))
            records = (p.get_help_record(context) for p in shown if p.opts != ["--run"])
            rows = list(filter(None, records))
            if context.command_path == "loop run":
                rows_of_run = rows
            elif len(shared := [row for row in rows if row in rows_of_run]) >= MANY:
                rows = [row for row in rows if row not in shared]
                flags = ", ".join(f"`{flag.split()[0]}`" for flag, _ in shared)
                parts.append(f"As for [`loop run`](#loop-run-goal): {flags}.")
            if rows:
                cells = (
                    (f"`{flag}`", text.replace("  [required]", " Required.")) for flag, text in rows
                )
                lines = (" | ".join(cell.replace("|", "\\|") for cell in row) for row in cells)
                parts.append(
                    "\n".join(["| Option | Meaning |", "|---|---|", *(f"| {x} |" for x in lines)])
                )
    return "\n\n".join(parts) + "\n"
