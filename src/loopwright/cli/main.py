"""Find the command, run it, and turn whatever goes wrong into a message and an exit code."""

import gc
import os
import re
import select
import stat
import sys
from importlib import import_module
from typing import NoReturn

import click

from loopwright import __version__
from loopwright.cli import output
from loopwright.cli.menu import BASICS, COMMANDS, GROUPS, SECTIONS
from loopwright.errors import Exit, LoopError, Refused, Unready
from loopwright.formats.text import nearest


class Loop(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        module = import_module(f"loopwright.cli.commands.{cmd_name}")
        command: click.Command = getattr(module, cmd_name)
        gc.freeze()
        gc.enable()
        return command

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        if ctx.resilient_parsing:
            return super().parse_args(ctx, args)
        args = _with_command(args)
        if not args:
            _show_the_basics()
            ctx.exit()
        return super().parse_args(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, rows in SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:<10}", said) for name, said in rows.items()])


@click.group(
    "loop",
    cls=Loop,
    subcommand_metavar='"GOAL" | COMMAND [ARGS]...',
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(__version__, "-V", "--version", message="loop %(version)s")
def loop() -> None:
    """Run a coding agent in a git worktree until `loop` itself has seen the checks pass.

    \b
      loop "make the discount a percentage" --check "pytest -q"
      loop demo
    """


def _show_the_basics() -> None:
    lines = [
        "Run a coding agent in a git worktree until `loop` itself has seen the checks pass.",
        "",
        *(f"  {command:<13}{said}" for command, said in BASICS.items()),
        "",
        "`loop demo` shows a run, with no account. `loop --help` lists every command.",
    ]
    click.echo("\n".join(lines))


def _with_command(args: list[str]) -> list[str]:
    """`loop "GOAL"` is `loop run "GOAL"`, and shared options may come before a command.

    Returns nothing if there is neither a command nor a goal.
    """
    lead = 0
    while lead < len(args) and re.fullmatch(r"--json|--dir(=.*)?", args[lead], re.DOTALL):
        lead += 2 if args[lead] == "--dir" else 1
    shared = args[:lead]
    rest = args[lead:]
    if not rest:
        return ["run", *shared] if _something_is_piped() else []
    first = rest[0]
    if first == "help" and (len(rest) == 1 or rest[1] in COMMANDS):
        return [*rest[1:], "--help"]
    if first in COMMANDS:
        words = 2 if rest[:2] == ["runs", "delete"] or first in GROUPS else 1
        return [*rest[:words], *shared, *rest[words:]]
    if first in ("-h", "--help", "-V", "--version"):
        return rest
    _refuse_a_typo(first, rest[1:])
    return ["run", *args]


def _refuse_a_typo(word: str, rest: list[str]) -> None:
    """One bare word is far more often a mistyped command than a goal, and a goal costs money."""
    if re.fullmatch(r"[A-Za-z][\w-]*", word, re.ASCII):
        hint = nearest(word, COMMANDS, 0.7)
        builds = any(arg.startswith(("--check", "--agent")) for arg in rest)
        if hint or not builds:
            raise Refused(
                f"there is no command {word!r}.{hint or nearest(word, COMMANDS)}",
                f"`loop --help` lists them. If it is a goal, say: loop run {word}",
            )


def _something_is_piped() -> bool:
    try:
        mode = os.fstat(0).st_mode
    except OSError:
        return False
    return (stat.S_ISFIFO(mode) or stat.S_ISREG(mode)) and bool(select.select([0], [], [], 1)[0])


def main() -> NoReturn:
    output.start(sys.argv[1:])
    try:
        code = loop.main(prog_name="loop", complete_var="_LOOP_COMPLETE", standalone_mode=False)
    except click.ClickException as error:
        context = getattr(error, "ctx", None)
        see = f"See `{context.command_path if context else 'loop'} --help`."
        code = output.fail(Refused(error.format_message(), see))
    except LoopError as error:
        code = output.fail(error)
    except (click.Abort, KeyboardInterrupt):
        code = Exit.INTERRUPTED
    except OSError as error:
        cause = f"{error.strerror}: {error.filename}." if error.filename else f"{error}."
        advice = "See that the path exists and is writable, and that the disk has room."
        code = output.fail(Unready(cause, advice))
    except Exception as error:
        code = output.fail(_bug(error))
    output.flush()
    gc.freeze()  # nothing is left to finalise, and collecting would delay the exit
    sys.exit(code or Exit.DONE)


def _bug(error: Exception) -> LoopError:
    import tempfile
    import traceback

    from loopwright.store.home import home, make

    where = "No log could be written."
    try:
        fd, path = tempfile.mkstemp(".log", "bug-", make(home() / "bugs"))
        with open(fd, "w", encoding="utf-8", errors="replace") as file:
            print(f"loop {__version__}, Python {sys.version} on {sys.platform}", file=file)
            traceback.print_exception(error, file=file)
        where = f"Please report it, and attach {path}"
    except OSError:
        pass
    bug = LoopError(f"this is a bug in Loopwright: {error!r}. No work is lost.", where)
    bug.exit = Exit.BUG
    return bug
